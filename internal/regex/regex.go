// Package regex matches regular expressions with the syntax and the answers of
// package regexp, faster and without allocating.
//
// It backtracks, but takes a run of one class of characters in a single step, and
// tries only the places where the next byte can go on with the pattern. Package
// regexp stands behind it: for a pattern that repeats something which may be
// empty, and for any text on which backtracking outgrows a linear budget. Where
// only the fact of a match is wanted, and it might start anywhere, an automaton goes first.
package regex

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"
	"unicode/utf8"
)

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	// Groups counts the capturing groups.
	Groups int
	// Required is text that every match holds. It may be empty.
	Required string
	// Size is about how many instructions it has, with its counted repeats written out.
	Size int

	tree    *syntax.Regexp
	general func() *regexp.Regexp
	// following finds the pattern, as its first group, anywhere after the first character.
	following func() *regexp.Regexp
	program   []instruction // nil to leave every text to general

	prefix   string   // what every match starts with
	anchored bool     // a match can start only at the start of the text
	leading  *class   // the pattern starts with a run of these, of any length
	tail     *byteSet // if matches end with the text, all the bytes that one can hold
}

func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		size += sizeOf(part)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(1, tree.Min, tree.Max)
	}
	return size
}

// Compile's errors are those of package regexp.
func Compile(pattern string) (*Regexp, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	re := &Regexp{Groups: tree.MaxCap(), Required: required(tree), Size: sizeOf(tree), tree: tree}
	re.following = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\A(?s:.+?)(` + tree.String() + `)`) })
	re.general = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	var c compiler
	if c.add(tree); !c.declined {
		re.program = c.finish()
		re.findStarts(endsWithText(tree))
	}
	return re, nil
}

// required returns the longest literal that no match can do without.
func required(tree *syntax.Regexp) (longest string) {
	switch {
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0:
		return string(tree.Rune)
	case tree.Op == syntax.OpConcat, tree.Op == syntax.OpCapture, tree.Op == syntax.OpPlus, tree.Op == syntax.OpRepeat && tree.Min > 0:
		for _, part := range tree.Sub {
			if s := required(part); len(s) > len(longest) {
				longest = s
			}
		}
	}
	return longest
}

func endsWithText(tree *syntax.Regexp) bool {
	if tree.Op == syntax.OpConcat || tree.Op == syntax.OpCapture {
		return endsWithText(tree.Sub[len(tree.Sub)-1])
	}
	return tree.Op == syntax.OpEndText
}

// findStarts works out where a match may start.
func (re *Regexp) findStarts(endsWithText bool) {
	first := &re.program[slices.IndexFunc(re.program, func(in instruction) bool { return in.op != opSave })]
	switch {
	case first.op == opAssert && first.empty == syntax.EmptyBeginText:
		re.anchored = true
		return
	case first.op == opLiteral:
		re.prefix = first.literal
	case first.op == opRun && first.most < 0:
		re.leading = first.class
	}
	if !endsWithText {
		return
	}
	tail := new(byteSet)
	for _, in := range re.program {
		for _, b := range []byte(in.literal) {
			tail[b] = true
		}
		for b := 0; in.class != nil && b < endOfText; b++ {
			tail[b] = tail[b] || in.class.bytes[b] || b >= utf8.RuneSelf && in.class.wide != nil
		}
	}
	if slices.Contains(tail[' ':utf8.RuneSelf], false) { // or else looking for its start is seldom worth it
		re.tail = tail
	}
}

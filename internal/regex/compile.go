package regex

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

type opcode uint8

const (
	opLiteral opcode = iota
	opRun            // as many characters of a class as there are, from least to most
	opSplit          // go on at to, or failing that, at or
	opJump
	opSave // the place, as one end of a group
	opAssert
	opMatch
)

type instruction struct {
	op          opcode
	empty       syntax.EmptyOp
	final       bool // of a run: giving characters back cannot help
	to, or      int32
	slot        int32
	least, most int // most is negative for no limit
	literal     string
	class       *class
	// starts has the bytes at which a match can go on from here. None is inside a character.
	starts *byteSet
}

// byteSet has an entry for each byte, and one for the end of the text.
type byteSet [endOfText + 1]bool

const endOfText = 256

// class is a set of characters.
type class struct {
	bytes byteSet // its ASCII characters, and if it has all the others, every other byte
	wide  []rune  // the ranges beyond ASCII, as pairs
	stop  int     // the only byte that it lacks; else lacksNone or lacksMany
}

const lacksNone, lacksMany = -1, -2

func newClass(ranges []rune) *class {
	c := &class{stop: lacksNone}
	for r := range slices.Chunk(ranges, 2) {
		for b := r[0]; b <= r[1] && b < utf8.RuneSelf; b++ {
			c.bytes[b] = true
		}
		if r[1] >= utf8.RuneSelf {
			c.wide = append(c.wide, max(r[0], utf8.RuneSelf), r[1])
		}
	}
	allWide := slices.Equal(c.wide, []rune{utf8.RuneSelf, unicode.MaxRune})
	for b := range endOfText {
		if c.bytes[b] = c.bytes[b] || allWide && b >= utf8.RuneSelf; c.bytes[b] {
			continue
		}
		if c.stop == lacksNone {
			c.stop = b
		} else {
			c.stop = lacksMany
		}
	}
	return c
}

// classOf returns nil unless the tree is one character.
func classOf(tree *syntax.Regexp) *class {
	switch {
	case tree.Op == syntax.OpCharClass:
		return newClass(tree.Rune)
	case tree.Op == syntax.OpAnyChar:
		return newClass([]rune{0, unicode.MaxRune})
	case tree.Op == syntax.OpAnyCharNotNL:
		return newClass([]rune{0, '\n' - 1, '\n' + 1, unicode.MaxRune})
	case tree.Op == syntax.OpLiteral && len(tree.Rune) == 1:
		return cases(tree.Rune[0], tree.Flags)
	}
	return nil
}

// cases is the class of a literal character.
func cases(r rune, flags syntax.Flags) *class {
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); flags&syntax.FoldCase != 0 && other != r; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	slices.Sort(ranges)
	return newClass(ranges)
}

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

const maxInstructions = 2000

type compiler struct {
	program  []instruction
	declined bool
}

func (c *compiler) emit(in instruction) int32 {
	c.program = append(c.program, in)
	c.declined = c.declined || len(c.program) > maxInstructions
	return int32(len(c.program) - 1)
}

func (c *compiler) next() int32 { return int32(len(c.program)) }

// add appends the tree's instructions, and reports whether they may match empty text.
func (c *compiler) add(tree *syntax.Regexp) (empty bool) {
	if c.declined {
		return false
	}
	switch tree.Op {
	case syntax.OpEmptyMatch:
		return true
	case syntax.OpLiteral:
		if tree.Flags&syntax.FoldCase == 0 {
			c.emit(instruction{op: opLiteral, literal: string(tree.Rune)})
			break
		}
		for _, r := range tree.Rune {
			c.emit(instruction{op: opRun, class: cases(r, tree.Flags), least: 1, most: 1})
		}
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		c.emit(instruction{op: opRun, class: classOf(tree), least: 1, most: 1})
	case syntax.OpCapture:
		c.emit(instruction{op: opSave, slot: int32(2 * tree.Cap)})
		empty = c.add(tree.Sub[0])
		c.emit(instruction{op: opSave, slot: int32(2*tree.Cap + 1)})
	case syntax.OpConcat:
		empty = true
		for _, part := range tree.Sub {
			empty = c.add(part) && empty
		}
	case syntax.OpAlternate:
		return c.alternatives(tree.Sub)
	case syntax.OpStar:
		return c.repeat(tree, 0, -1)
	case syntax.OpPlus:
		return c.repeat(tree, 1, -1)
	case syntax.OpQuest:
		return c.repeat(tree, 0, 1)
	case syntax.OpRepeat:
		return c.repeat(tree, tree.Min, tree.Max)
	default:
		c.emit(instruction{op: opAssert, empty: assertions[tree.Op]})
		c.declined = c.declined || assertions[tree.Op] == 0
		return true
	}
	return empty
}

func (c *compiler) alternatives(choices []*syntax.Regexp) (empty bool) {
	var jumps []int32
	for _, choice := range choices[:len(choices)-1] {
		split := c.emit(instruction{op: opSplit, to: c.next() + 1})
		empty = c.add(choice) || empty
		jumps = append(jumps, c.emit(instruction{op: opJump}))
		c.program[split].or = c.next()
	}
	empty = c.add(choices[len(choices)-1]) || empty
	for _, jump := range jumps {
		c.program[jump].to = c.next()
	}
	return empty
}

func (c *compiler) repeat(tree *syntax.Regexp, least, most int) (empty bool) {
	lazy := tree.Flags&syntax.NonGreedy != 0
	if class := classOf(tree.Sub[0]); class != nil && !lazy {
		c.emit(instruction{op: opRun, class: class, least: least, most: most})
		return least == 0
	}
	if tree.Op == syntax.OpRepeat {
		return c.add(tree.Simplify())
	}
	var splits []int32
	if least == 0 {
		splits = append(splits, c.emit(instruction{op: opSplit}))
	}
	body := c.next()
	if empty = c.add(tree.Sub[0]); most < 0 {
		splits, c.declined = append(splits, c.emit(instruction{op: opSplit})), c.declined || empty
	}
	for _, split := range splits {
		in := &c.program[split]
		if in.to, in.or = body, c.next(); lazy {
			in.to, in.or = in.or, in.to
		}
	}
	return empty || least == 0
}

func (c *compiler) finish() []instruction {
	c.emit(instruction{op: opMatch})
	for pc := range c.program {
		c.starts(int32(pc))
	}
	for pc := range c.program {
		if in := &c.program[pc]; in.op == opRun {
			in.final = true
			for b, goesOn := range c.program[pc+1].starts[:endOfText] {
				in.final = in.final && (!goesOn || !in.class.startsWith(b))
			}
		}
	}
	return c.program
}

func (c *class) startsWith(b int) bool {
	return b < endOfText && utf8.RuneStart(byte(b)) && (c.bytes[b] || b >= utf8.RuneSelf && c.wide != nil)
}

// starts ends, since every loop takes a character.
func (c *compiler) starts(pc int32) *byteSet {
	in := &c.program[pc]
	if in.starts != nil {
		return in.starts
	}
	switch {
	case in.op == opJump:
		in.starts = c.starts(in.to)
		return in.starts
	case in.op == opSave, in.op == opAssert && in.empty != syntax.EmptyEndText:
		in.starts = c.starts(pc + 1)
		return in.starts
	}
	set := new(byteSet)
	for b := range set {
		switch in.op {
		case opLiteral:
			set[b] = b == int(in.literal[0])
		case opRun:
			set[b] = in.class.startsWith(b) || in.least == 0 && c.starts(pc + 1)[b]
		case opSplit:
			set[b] = c.starts(in.to)[b] || c.starts(in.or)[b]
		default:
			set[b] = b == endOfText || in.op == opMatch && utf8.RuneStart(byte(b))
		}
	}
	in.starts = set
	return set
}

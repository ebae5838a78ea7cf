package main

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
)

// The engine's lexer stops at the first mistake. Text that is still being typed is
// mostly that, so the editor has this one, for which a quote or a comment may be open.
var tokenPattern = regexp.MustCompile(`(?s)(--[^\n]*|/\*.*?(?:\*/|$))|('(?:[^']|'')*'?)|("(?:[^"]|"")*"?)|([0-9][0-9_]*(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)|([\pL_][\pL\pN_]*)|(\s+)|(.)`)

// tokenKind is the number of a group in tokenPattern.
type tokenKind int

const (
	comment tokenKind = iota + 1
	literal
	quotedName
	number
	word
	space
	symbol
)

// tokens yields all of some SQL, piece by piece.
func tokens(sql string) iter.Seq2[tokenKind, string] {
	return func(yield func(tokenKind, string) bool) {
		for _, m := range tokenPattern.FindAllStringSubmatchIndex(sql, -1) {
			kind := comment
			for m[2*kind] < 0 {
				kind++
			}
			if !yield(kind, sql[m[0]:m[1]]) {
				return
			}
		}
	}
}

// isOpen reports whether a literal or a quoted name lacks its closing quote.
func isOpen(token string) bool { return strings.Count(token, token[:1])%2 == 1 }

// verbs returns the first word of each statement, in upper case.
func verbs(sql string) (first []string) {
	started := false
	for kind, text := range tokens(sql) {
		switch {
		case text == ";":
			started = false
		case !started && kind != comment && kind != space:
			first, started = append(first, strings.ToUpper(text)), true
		}
	}
	return first
}

const (
	prompt       = "sumac> "
	continuation = "  ...> "

	plainStyle = "\x1b[0m"
	dimStyle   = "\x1b[2m"
)

// tokenStyles keep to the terminal's own palette, which suits its background.
var tokenStyles = map[tokenKind]string{comment: dimStyle, literal: "\x1b[32m", number: "\x1b[33m", word: "\x1b[1;34m"}

// decorate returns an entry as the editor shows it: with its keywords, literals and
// comments in colour unless keywords is nil, and with a prompt before each later line.
// The editor indents those lines, and its own marks for them land on the wrong rows
// once a line wraps.
func decorate(entry string, keywords map[string]bool) string {
	var b strings.Builder
	for kind, text := range tokens(entry) {
		style := tokenStyles[kind]
		if keywords == nil || kind == word && !keywords[strings.ToUpper(text)] {
			style = ""
		}
		for line := range strings.Lines(text) {
			body, ends := strings.CutSuffix(line, "\n")
			if style != "" {
				body = style + body + plainStyle
			}
			if b.WriteString(body); ends {
				fmt.Fprintf(&b, "\n\x1b[%dD%s", len(continuation), continuation) // back from the indent
			}
		}
	}
	return b.String()
}

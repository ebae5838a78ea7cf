package render

import (
	"io"
	"strings"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
)

// markup is the characters that mean something inside a table cell.
const markup = "\\`*_[]<>|&~$"

func newMarkdown(env *flow.Env, w io.Writer, schema []types.Field) *stream {
	l := layout{before: separated("| ", " | ", len(schema)), end: " |\n", null: "NULL", escaping: asMarkdown}
	head := l.header(schema)
	for _, field := range schema {
		if field.Type.IsNumber() {
			head = append(head, "| --: "...)
		} else {
			head = append(head, "| --- "...)
		}
	}
	return &stream{env: env, w: w, layout: l, head: append(head, "|\n"...)}
}

func appendMarkdown(dst, text []byte) []byte {
	plain := 0
	for i, c := range text {
		// An underscore inside a word is never emphasis, and names are full of them.
		inWord := c == '_' && i > 0 && i+1 < len(text) && isAlphanumeric(text[i-1]) && isAlphanumeric(text[i+1])
		if isAlphanumeric(c) || inWord || strings.IndexByte(markup, c) < 0 {
			continue
		}
		dst = append(appendPrintable(dst, text[plain:i]), '\\', c)
		plain = i + 1
	}
	return appendPrintable(dst, text[plain:])
}

func isAlphanumeric(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 }

package render

import (
	"bufio"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

const ellipsis = "…"

// appendPrintable escapes whatever would move a terminal's cursor, change its
// state or reorder the line, and bytes that are not UTF-8.
func appendPrintable(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		if ' ' <= c && c <= '~' {
			dst = append(dst, c)
			continue
		}
		switch r, size := utf8.DecodeRune(text[i:]); {
		case c < ' ' && shortEscapes[c] != 0:
			dst = append(dst, '\\', shortEscapes[c])
		case size == 1:
			dst = append(dst, '\\', 'x', hexDigits[c>>4], hexDigits[c&15])
		case steers(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
			i += size - 1
		default:
			dst = append(dst, text[i:i+size]...)
			i += size - 1
		}
	}
	return dst
}

func steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// visibleJSON escapes the control characters that JSON allows in a string, which leaves
// the same JSON. It is given whole rows.
type visibleJSON struct{ w io.Writer }

func (v visibleJSON) Write(text []byte) (int, error) {
	out := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r > '~' && steers(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else if r != '\r' { // which can only be a space between tokens
			out = utf8.AppendRune(out, r)
		}
	}
	_, err := v.w.Write(out)
	return len(text), err
}

// displayWidth is the number of terminal columns that printable text covers.
func displayWidth(text []byte) int {
	for _, c := range text {
		if c >= utf8.RuneSelf {
			return uniseg.StringWidth(string(text))
		}
	}
	return len(text)
}

// clip returns the longest start of text, in whole characters as people see
// them, that fits the width, and the columns that it covers.
func clip(text []byte, width int) ([]byte, int) {
	used, end, state := 0, 0, -1
	for end < len(text) {
		cluster, _, w, next := uniseg.FirstGraphemeCluster(text[end:], state)
		if used+w > width {
			break
		}
		used, end, state = used+w, end+len(cluster), next
	}
	return text[:end], used
}

// canvas buffers what is drawn. Its writer keeps the first error for flush, so
// drawing code has none to check.
type canvas struct {
	w     *bufio.Writer
	color bool
}

// style is the escape sequence that starts it.
type style string

const (
	plain style = ""
	bold  style = "\x1b[1m"
	dim   style = "\x1b[2m"
)

func (c canvas) styled(s style, text string) {
	if s != plain && c.color {
		text = string(s) + text + "\x1b[0m"
	}
	c.text(text)
}

func (c canvas) text(s string) { _, _ = c.w.WriteString(s) }

func (c canvas) repeat(s string, n int) {
	for range n {
		c.text(s)
	}
}

// cell draws text in exactly width columns, which must be at least one.
func (c canvas) cell(text []byte, width int, alignRight bool, s style) {
	used, tail := displayWidth(text), ""
	if used > width {
		text, used = clip(text, width-1)
		used, tail = used+1, ellipsis
	}
	if alignRight {
		c.repeat(" ", width-used)
		used = width
	}
	if c.color && s != plain {
		c.styled(s, string(text))
	} else {
		_, _ = c.w.Write(text)
	}
	c.text(tail)
	c.repeat(" ", width-used)
}

func (c canvas) flush() error { return writeError(c.w.Flush()) }

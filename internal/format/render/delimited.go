package render

import (
	"bytes"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
)

// formulaSigns make a spreadsheet evaluate the cell that they start. Some
// spreadsheets take the full-width forms too.
const formulaSigns = "=+-@＝＋－＠"

// quoting is RFC 4180, applied wherever a reader could change a bare field.
type quoting struct {
	special        [256]bool
	escapeFormulas bool
}

func newDelimited(env *flow.Env, w io.Writer, schema []types.Field, delim byte, opts Options) *stream {
	q := &quoting{escapeFormulas: opts.EscapeFormulas}
	special := []byte{delim, '"', '\n', '\r'}
	if len(schema) == 1 || opts.EscapeFormulas {
		// With one column nothing shows a reader which separator is in use, and
		// a spreadsheet that assumed another would start a new cell mid-text.
		special = append(special, ",;|\t"...)
	}
	for _, c := range special {
		q.special[c] = true
	}
	l := layout{before: separated("", string(delim), len(schema)), end: "\n", escaping: asDelimited, quoting: q}
	return &stream{env: env, w: w, layout: l, head: l.header(schema)}
}

func (q *quoting) appendField(dst, text []byte) []byte {
	formula := q.escapeFormulas && startsFormula(text)
	if !formula && !q.needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	if formula {
		dst = append(dst, '\'')
	}
	for {
		plain, rest, found := bytes.Cut(text, []byte{'"'})
		dst = append(append(dst, plain...), '"')
		if !found {
			return dst
		}
		dst, text = append(dst, '"'), rest
	}
}

// needsQuotes also covers what readers take for NULL, a comment, a byte order
// mark or padding.
func (q *quoting) needsQuotes(text []byte) bool {
	if len(text) == 0 {
		return true
	}
	for _, c := range text {
		if q.special[c] {
			return true
		}
	}
	if a, z := text[0], text[len(text)-1]; a > '#' && z > ' ' && a|z < utf8.RuneSelf {
		return false
	}
	first, _ := utf8.DecodeRune(text)
	last, _ := utf8.DecodeLastRune(text)
	return first == '#' || first == '\ufeff' || unicode.IsSpace(first) || unicode.IsSpace(last)
}

func startsFormula(text []byte) bool {
	if len(text) > 0 && text[0] < ' ' {
		return true
	}
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, unicode.IsSpace))
	return strings.ContainsRune(formulaSigns, first)
}

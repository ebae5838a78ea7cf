package render

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/zone"
)

// formulaSigns make a spreadsheet evaluate the cell that they start. Some
// spreadsheets take the full-width forms too.
const formulaSigns = "=+-@＝＋－＠"

// quoting is RFC 4180, applied wherever a reader could change a bare field.
type quoting struct {
	special        [256]bool
	escapeFormulas bool
	quote, escape  byte
	null           string
	// careful is set unless numbers and times can be written just as they print.
	careful  bool
	terminal bool
	dialect  Dialect
}

func newDelimited(env *flow.Env, w io.Writer, schema []types.Field, delim string, opts Options) *stream {
	delim, quote := cmp.Or(opts.Delimiter, delim), cmp.Or(opts.Quote, `"`)
	q := &quoting{escapeFormulas: opts.EscapeFormulas, quote: quote[0], escape: cmp.Or(opts.Escape, quote)[0], null: opts.Null, dialect: opts.Dialect, terminal: opts.Terminal}
	// Any byte of a longer delimiter counts, since a field could complete one with its neighbour.
	special := append([]byte(delim), q.quote, q.escape, '\n', '\r')
	if len(schema) == 1 || opts.EscapeFormulas {
		// With one column nothing shows a reader which separator is in use, and
		// a spreadsheet that assumed another would start a new cell mid-text.
		special = append(special, ",;|\t"...)
	}
	for _, c := range special {
		q.special[c] = true
		q.careful = q.careful || isAlphanumeric(c) || strings.IndexByte(" +-.:", c) >= 0
	}
	q.careful = q.careful || q.null != "" || opts.DecimalComma || opts.Date != nil || opts.Timestamp != nil
	s := &stream{env: env, w: w, layout: layout{before: separated("", delim, len(schema)), end: "\n", null: q.null, escaping: asDelimited, quoting: q}}
	if !opts.NoHeader {
		s.head = s.layout.header(schema)
	}
	return s
}

// appendValue writes row i of a vector that is not text, in the dialect. Cell is scratch.
func (q *quoting) appendValue(dst []byte, cell *[]byte, v *vec.Vector, i int) []byte {
	text, d := (*cell)[:0], &q.dialect
	switch k := v.Type.Kind; {
	case k == types.Date && d.Date != nil:
		text = d.Date.Format(text, v.Int128(i).Int64(), 0)
	case (k == types.Timestamp || k == types.TimestampNS) && d.Timestamp != nil:
		perDay, nanos := int64(vec.MicrosPerDay), int64(1000)
		if k == types.TimestampNS {
			perDay, nanos = 1000*perDay, 1
		}
		x, name, offset := v.Int128(i).Int64(), "", int64(0)
		if z := v.Type.Zone(); z > types.UnsetZone {
			clock := zone.Clock{Zone: zone.Of(z)}
			name, offset = clock.Location.String(), clock.Offset(calendar.FloorDiv(x, 1e9/nanos))
			x += offset * (1e9 / nanos)
		}
		days := calendar.FloorDiv(x, perDay)
		text = d.Timestamp.FormatIn(text, days, (x-days*perDay)*nanos, name, offset)
	default:
		text = vec.AppendText(text, v, i)
		if point := bytes.IndexByte(text, '.'); point >= 0 && d.DecimalComma && v.Type.IsNumber() {
			text[point] = ','
		}
	}
	*cell = text
	return q.appendQuoted(dst, text, false)
}

func (q *quoting) appendField(dst, text []byte) []byte {
	formula := q.escapeFormulas && startsFormula(text)
	if q.terminal {
		text = appendPrintable(nil, text)
	}
	return q.appendQuoted(dst, text, formula)
}

func (q *quoting) appendQuoted(dst, text []byte, formula bool) []byte {
	if !formula && !q.needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, q.quote)
	if formula {
		if q.quote == '\'' || q.escape == '\'' {
			dst = append(dst, q.escape)
		}
		dst = append(dst, '\'')
	}
	plain := 0
	for i, c := range text {
		if c == q.quote || c == q.escape {
			dst, plain = append(append(dst, text[plain:i]...), q.escape), i
		}
	}
	return append(append(dst, text[plain:]...), q.quote)
}

// needsQuotes also covers what readers take for NULL, a comment, a byte order
// mark or padding.
func (q *quoting) needsQuotes(text []byte) bool {
	if len(text) == 0 || string(text) == q.null {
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

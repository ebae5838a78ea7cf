package server

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac/internal/sql"
)

// A dialect is how the rows of a COPY are written.
type dialect struct {
	csv, binary              bool
	header, matchHeader      bool
	delimiter, quote, escape byte
	null                     string
	// By column: whether it is always quoted, whether the null text never means NULL, and whether it does in quotes too.
	forceQuote, forceNotNull, forceNull []bool
}

const binarySignature = "PGCOPY\n\xff\r\n\x00"

func (c *conn) transfer(p *portal, t *sql.Transfer) (tag string, err error) {
	var rows int64
	if t.In {
		err = c.guard(p.job, func() (err error) {
			rows, err = c.copyIn(p, t)
			return err
		})
	} else {
		err = c.attend(p.job, func() (err error) {
			rows, err = c.copyOut(p, t)
			return err
		})
	}
	return "COPY " + strconv.FormatInt(rows, 10), err
}

func selectFrom(t *sql.Transfer) string {
	return "SELECT " + cmp.Or(strings.Join(t.Columns, ", "), "*") + " FROM " + t.Table.Text
}

func newDialect(source string, t *sql.Transfer, columns []column) (*dialect, error) {
	d := &dialect{delimiter: '\t', null: `\N`, quote: '"'}
	for _, flags := range []*[]bool{&d.forceQuote, &d.forceNotNull, &d.forceNull} {
		*flags = make([]bool, len(columns))
	}
	// The format comes first, as it sets the others' defaults.
	options := slices.Clone(t.Options)
	if at := slices.IndexFunc(options, func(o sql.TransferOption) bool { return o.Name.Text == "format" }); at >= 0 {
		options[0], options[at] = options[at], options[0]
	}
	seen := map[string]bool{}
	for _, o := range options {
		f := failed(syntaxError, "the option %s is given twice", o.Name.Text)
		if !seen[o.Name.Text] {
			f = d.set(o, t.In, columns)
		}
		if seen[o.Name.Text] = true; f != nil {
			return nil, f.at(source, o.Name.Offset)
		}
	}
	d.escape = cmp.Or(d.escape, d.quote)
	switch {
	case d.csv && d.delimiter == d.quote, !d.csv && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, d.delimiter) >= 0:
		return nil, failed(invalidValue, "the delimiter of this COPY cannot be %q", d.delimiter)
	case strings.ContainsAny(d.null, "\r\n"+string(d.delimiter)), d.csv && strings.IndexByte(d.null, d.quote) >= 0:
		return nil, failed(invalidValue, "the text for NULL cannot hold a line break, the delimiter or the quote")
	}
	return d, nil
}

func (d *dialect) set(o sql.TransferOption, in bool, columns []column) *failure {
	name, value := o.Name.Text, strings.Join(o.Values, ", ")
	invalid := failed(invalidValue, "the option %s cannot be %q", name, value)
	character := map[string]*byte{"delimiter": &d.delimiter, "quote": &d.quote, "escape": &d.escape}[name]
	flags := map[string][]bool{"force_quote": d.forceQuote, "force_not_null": d.forceNotNull, "force_null": d.forceNull}[name]
	switch word := strings.ToLower(value); {
	case d.binary, !d.csv && (flags != nil || name == "quote" || name == "escape"), flags != nil && in == (name == "force_quote"):
		return failed(unsupported, "the option %s does not suit the format or the direction of this COPY", name)
	case name == "format":
		if d.csv, d.binary = word == "csv", word == "binary"; d.csv {
			d.delimiter, d.null = ',', ""
		} else if !d.binary && word != "text" {
			return failed(invalidValue, "COPY through a connection has the formats text, csv and binary, not %q", value)
		}
	case name == "header":
		d.matchHeader = in && word == "match"
		if d.header = d.matchHeader || slices.Contains([]string{"", "true", "on", "1"}, word); !d.header && !slices.Contains([]string{"false", "off", "0"}, word) {
			return invalid
		}
	case name == "null":
		d.null = value
	case name == "encoding":
		if strings.ReplaceAll(word, "-", "") != "utf8" {
			return invalid
		}
	case character != nil:
		if len(value) != 1 || strings.ContainsAny(value, "\x00\r\n") {
			return invalid
		}
		*character = value[0]
	case flags != nil:
		return mark(flags, o.Values, columns)
	default:
		return failed(syntaxError, "COPY has no option %q", name)
	}
	return nil
}

// mark sets the flags of the named columns, or for *, of all.
func mark(flags []bool, names []string, columns []column) *failure {
	for _, name := range names {
		found := false
		for k, c := range columns {
			if name == "*" || strings.EqualFold(c.name, name) {
				flags[k], found = true, true
			}
		}
		if !found {
			return failed(unknownColumn, "this COPY has no column %q", name)
		}
	}
	return nil
}

func (d *dialect) formats(columns int) (overall byte, each []uint16) {
	if d.binary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

func (c *conn) copyOut(of *portal, t *sql.Transfer) (int64, error) {
	p := &portal{statement: &statement{place: place{of.source, t.Query.Offset}}, job: of.job, encoder: encoder{nanoseconds: true}}
	defer p.close()
	if p.Text = t.Query.Text; p.Text == "" {
		p.Text = selectFrom(t)
	}
	if err := c.start(p); err != nil {
		return 0, err
	}
	d, err := newDialect(of.source, t, p.columns)
	if err != nil {
		return 0, err
	}
	overall, each := d.formats(len(p.columns))
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	write, last := c.copyLine(d), []byte(nil)
	if d.binary {
		// Some clients expect the signature in one message with the first row.
		p.formats, last = formats{pgproto3.BinaryFormat}, append([]byte(binarySignature), make([]byte, 8)...)
		write = func(p *portal) error {
			start := c.begin('d')
			c.out, last = append(c.out, last...), nil
			return c.fields(start, p)
		}
	} else if d.header {
		c.send(&pgproto3.CopyData{Data: d.headerOf(p.columns)})
	}
	sent, err := c.sendRows(p, 0, write)
	if err != nil {
		return 0, err
	} else if d.binary {
		c.send(&pgproto3.CopyData{Data: append(last, 0xff, 0xff)})
	}
	c.send(&pgproto3.CopyDone{})
	return int64(sent), nil
}

// copyLine returns what sends a portal's current row as text or CSV.
func (c *conn) copyLine(d *dialect) func(*portal) error {
	var text []byte
	return func(p *portal) error {
		start := c.begin('d')
		for k, v := range p.batch.Cols {
			if v.IsNull(p.row) {
				c.out = append(c.out, d.null...)
			} else {
				text = p.text(text[:0], v, p.row)
				c.out = d.appendField(c.out, text, d.forceQuote[k])
			}
			c.out = append(c.out, d.delimiter)
		}
		c.out[len(c.out)-1] = '\n'
		return c.end(start)
	}
}

func (d *dialect) headerOf(columns []column) (line []byte) {
	for _, c := range columns {
		line = append(d.appendField(line, []byte(c.name), false), d.delimiter)
	}
	line[len(line)-1] = '\n'
	return line
}

// The control characters that the text format writes as a letter after a backslash.
const (
	controls       = "\b\f\n\r\t\v"
	controlLetters = "bfnrtv"
)

func (d *dialect) appendField(dst, text []byte, forced bool) []byte {
	if d.csv {
		if forced || string(text) == d.null || string(text) == endMark || bytes.IndexByte(text, d.delimiter) >= 0 ||
			bytes.IndexByte(text, d.quote) >= 0 || bytes.ContainsAny(text, "\r\n") {
			return appendQuoted(dst, string(text), d.quote, d.escape)
		}
		return append(dst, text...)
	}
	for _, b := range text {
		if b < ' ' && strings.IndexByte(controls, b) >= 0 {
			dst, b = append(dst, '\\'), controlLetters[strings.IndexByte(controls, b)]
		} else if b == '\\' || b == d.delimiter {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return dst
}

package workbook

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/fetch"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
)

// sheet is a sheet spelled as CSV, with a line for each row from the first.
type sheet struct {
	file  format.File
	kinds []types.Kind // that each column must have; Null if the text says enough
}

// census counts the cells of a column whose type CSV could mistake.
type census struct {
	numbers, elapsed int
	// Of the texts that could pass for numbers:
	codes, pointed int  // those with no point, and those with one
	places         int  // after the last one's point
	uneven         bool // some have more places than others
	padded         bool // some end in a zero after a point
}

func (n *census) addText(text []byte, mark textconv.Style) {
	var number textconv.Number
	text = bytes.TrimSpace(text)
	if !number.Parse(textconv.Borrow(text), mark) || number.Currency != 0 || number.Special != 0 {
		return
	}
	n.uneven = n.uneven || n.codes+n.pointed > 0 && number.Frac != n.places
	if n.places = number.Frac; bytes.IndexByte(text, byte(mark)) >= 0 {
		n.pointed, n.padded = n.pointed+1, n.padded || text[len(text)-1] == '0'
	} else {
		n.codes++
	}
}

// holdsCodes reports whether the column must stay text. Amounts that are stored as text have a
// fixed number of places or else no needless zero, so 1.1 beside 1.10 are not amounts.
func (n *census) holdsCodes() bool {
	return n.codes > n.numbers || n.uneven && n.padded && n.codes+n.pointed > n.numbers
}

// odd is cells that the user should know of.
type odd struct {
	count int
	first string
}

// speller writes the cells of a sheet to a spill file, each as its row, its column, its
// length and its field. Only at the end is it known how many fields a line has.
type speller struct {
	*book
	choice
	cells          *spool
	row, column    int
	left, right    int // of the cells so far
	census         []census
	errors, unsure odd
	value, field   []byte
}

func readSheet(env *flow.Env, f format.File, c choice) (*sheet, error) {
	h, err := fetch.Sequential(env, f).Open()
	if err != nil {
		return nil, err
	}
	defer h.Close() //nolint:errcheck // it was only read
	b, err := openBook(env, &blocks{file: h}, f.Size)
	if err != nil {
		return nil, err
	}
	defer b.free()
	chosen, err := b.choose(f.Name, c.sheet)
	if err != nil {
		return nil, err
	}
	s := &speller{book: b, choice: c, left: maxColumns}
	if s.cells, err = newSpool(env); err != nil {
		return nil, err
	}
	defer s.cells.Close()
	if err := b.scan(chosen.part, s.element); err != nil {
		return nil, err
	}
	if s.right == 0 {
		return nil, fault.New(fault.Input, "the sheet %q has no cells with a value, or none in the range", chosen.name)
	}
	if s.errors.count > 0 {
		env.Notice(fmt.Sprintf("%s: the cell %s!%s (%d such in all); #N/A is NULL, and any other error is text unless nullstr names it", f.Name, chosen.name, s.errors.first, s.errors.count))
	}
	if s.unsure.count > 0 {
		env.Notice(fmt.Sprintf("%s: the formula in %s!%s has no saved value, and is NULL (%d such in all); save the file from a spreadsheet program", f.Name, chosen.name, s.unsure.first, s.unsure.count))
	}
	text, err := s.lines()
	if err != nil {
		return nil, err
	}
	out := &sheet{file: format.FileOf(f.Name, text.File, text.size)}
	// A title or a header may be of any kind, so most cells decide.
	for _, n := range s.census[s.left-1:] {
		switch {
		case n.holdsCodes():
			out.kinds = append(out.kinds, types.Varchar)
		case 2*n.elapsed > n.numbers:
			out.kinds = append(out.kinds, types.Interval)
		default:
			out.kinds = append(out.kinds, types.Null)
		}
	}
	return out, nil
}

// element takes in a row or a cell, either of which may leave its place to be counted.
func (s *speller) element(e *xml.StartElement, in *scanner) (err error) {
	if e.Name.Local != "row" && e.Name.Local != "c" {
		return nil
	}
	ref, row, column, ok := attribute(e, "r"), s.row, s.column+1, true
	if ref != "" {
		row, column, ok = parseCell(ref)
	}
	if e.Name.Local == "row" {
		if column = 0; ref == "" {
			row++
		}
	}
	if !ok || row < max(1, s.row) || row > maxRows || column > maxColumns || e.Name.Local == "c" && (column == 0 || row == s.row && column <= s.column) {
		return fmt.Errorf("the cells are out of order, or outside a sheet, at %.20q after row %d", ref, s.row)
	}
	if row > s.row || column > 0 {
		s.row, s.column = row, column
	}
	if column == 0 {
		return nil
	}
	var formula bool
	if s.value, formula, err = in.content(s.value[:0], "c"); err != nil {
		return err
	}
	if a := s.area; row < a.top || row > a.bottom || column < a.left || column > a.right {
		return nil
	}
	if err := s.cell(attribute(e, "t"), attribute(e, "s"), formula); err != nil {
		return fmt.Errorf("cell %s: %w", appendCell(nil, row, column), err)
	}
	return nil
}

func (s *speller) note(o *odd, suffix string) {
	if o.count++; o.count == 1 {
		o.first = string(appendCell(nil, s.row, s.column)) + suffix
	}
}

func (s *speller) cell(kind, styleNumber string, formula bool) (err error) {
	value, field := s.value, s.field[:0]
	if len(value) == 0 && kind != "inlineStr" {
		if formula && kind != "str" {
			s.note(&s.unsure, "")
		}
		return nil
	}
	for len(s.census) < s.column {
		s.census = append(s.census, census{})
	}
	n := &s.census[s.column-1]
	switch kind {
	case "", "n":
		var known style
		if i, _ := strconv.Atoi(styleNumber); 0 <= i && i < len(s.styles) {
			known = s.styles[i]
		}
		if n.numbers++; known.elapsed {
			n.elapsed++
		}
		field, err = s.appendNumber(field, bytes.TrimSpace(value), known)
		if s.mark == textconv.DecimalComma && !bytes.Contains(field, []byte(":")) { // a time keeps its point
			field = appendQuoted(nil, bytes.Replace(field, []byte("."), []byte(","), 1))
		}
	case "b":
		field = strconv.AppendBool(field, string(value) != "0" && string(value) != "false")
	case "e":
		s.note(&s.errors, fmt.Sprintf(" holds the error %.20s", value))
		field = appendQuoted(field, value)
	case "s":
		if value, err = s.sharedString(value); err != nil {
			return err
		}
		fallthrough
	default:
		if s.trim && len(value) > 0 {
			if value = bytes.Trim(value, " "); len(value) == 0 {
				return nil
			}
		}
		n.addText(value, s.mark)
		field = appendQuoted(field, value)
	}
	if err != nil {
		return err
	}
	s.field, s.left, s.right = field, min(s.left, s.column), max(s.right, s.column)
	var head [12]byte
	binary.LittleEndian.PutUint32(head[0:], uint32(s.row))
	binary.LittleEndian.PutUint32(head[4:], uint32(s.column))
	binary.LittleEndian.PutUint32(head[8:], uint32(len(field)))
	_, _ = s.cells.out.Write(head[:]) // the next write reports it too
	_, err = s.cells.out.Write(field)
	return err
}

func appendQuoted(dst, text []byte) []byte {
	return append(append(append(dst, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
}

// lines returns the cells as CSV. It stays until the statement ends.
func (s *speller) lines() (*spool, error) {
	text, err := newSpool(s.env)
	if err != nil {
		return nil, err
	}
	if err := s.cells.out.Flush(); err != nil {
		return nil, err
	}
	in := bufio.NewReaderSize(heeding{io.NewSectionReader(s.cells, 0, s.cells.size), s.env}, spoolBuffer)
	commas := slices.Repeat([]byte{','}, s.right)
	row, column := 1, 0 // which is zero while the row has no cell
	for head := [12]byte{}; ; {
		_, err := io.ReadFull(in, head[:])
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return nil, err
		}
		nextRow, nextColumn := int(binary.LittleEndian.Uint32(head[0:])), int(binary.LittleEndian.Uint32(head[4:]))
		if last {
			nextRow = row + 1
		}
		for ; row < nextRow; row, column = row+1, 0 {
			if column > 0 {
				_, _ = text.out.Write(commas[:s.right-column]) // a later write reports it too
			}
			_ = text.out.WriteByte('\n')
		}
		if last {
			return text, text.out.Flush()
		}
		_, _ = text.out.Write(commas[:nextColumn-max(column, s.left)])
		column, s.field = nextColumn, slices.Grow(s.field[:0], int(binary.LittleEndian.Uint32(head[8:])))
		field := s.field[:binary.LittleEndian.Uint32(head[8:])]
		if _, err = io.ReadFull(in, field); err == nil {
			_, err = text.out.Write(field)
		}
		if err != nil {
			return nil, err
		}
	}
}

const spoolBuffer = 64 << 10

// spool is a spill file that is written through a buffer, up to maxUnpacked: a small
// workbook can name one long text, or one far column, in every row.
type spool struct {
	*mem.File
	out  *bufio.Writer
	size int64
}

func newSpool(env *flow.Env) (s *spool, err error) {
	s = new(spool)
	s.out = bufio.NewWriterSize(s, spoolBuffer)
	s.File, err = env.Mem.Spill()
	return s, err
}

func (s *spool) Write(p []byte) (int, error) {
	if s.size += int64(len(p)); s.size > maxUnpacked {
		return 0, errUnpacked
	}
	if _, err := s.File.Write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// blocks reads a file in large pieces for the ZIP reader, which asks for small ones.
type blocks struct {
	file io.ReaderAt
	off  int64
	data []byte
}

func (b *blocks) ReadAt(p []byte, off int64) (int, error) {
	const size = 256 << 10
	if off < b.off || off+int64(len(p)) > b.off+int64(len(b.data)) {
		b.off, b.data = off, slices.Grow(b.data[:0], max(size, len(p)))[:max(size, len(p))]
		n, err := b.file.ReadAt(b.data, off)
		if b.data = b.data[:n]; n < len(p) {
			return copy(p, b.data), err
		}
	}
	return copy(p, b.data[off-b.off:]), nil
}

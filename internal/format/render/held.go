package render

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
)

var newline = []byte{'\n'}

// nullMark stands for NULL in a held row. Its cell is then nullCell itself, which tells
// it from a text of the same letters.
const nullMark = "\x00"

var nullCell = []byte("NULL")

func isNull(cell []byte) bool { return len(cell) > 0 && &cell[0] == &nullCell[0] }

func styleOf(cell []byte) style {
	if isNull(cell) {
		return dim
	}
	return plain
}

// held keeps rows until they can be aligned. A row is a line of cells between
// tabs, which is unambiguous because escaped text has no control characters.
type held struct {
	env    *flow.Env
	out    canvas
	schema []types.Field
	opts   Options
	layout layout

	// The rows shown are those of the spilled blocks, then head, then tail.
	file       *mem.File
	spilled    []mem.Extent
	head, tail []byte
	headRoom   int // rows that may still join the head
	tailRows   int
	rows       int
}

func newHeld(env *flow.Env, w io.Writer, schema []types.Field, opts Options) *held {
	h := &held{env: env, out: canvas{bufio.NewWriterSize(w, draftBytes), opts.Color}, schema: schema, opts: opts, headRoom: math.MaxInt}
	h.layout = layout{before: separated("", "\t", len(schema)), end: "\n", null: nullMark, escaping: asTerminal}
	if opts.MaxRows > 0 {
		h.headRoom = opts.MaxRows - opts.MaxRows/2
	}
	return h
}

func (h *held) Encoder() flow.Stage { return newEncoder(h.env, &h.layout, h.keep) }

func (h *held) keep(text []byte) (err error) {
	n := bytes.Count(text, newline)
	toHead := min(n, h.headRoom)
	h.rows, h.headRoom, h.tailRows = h.rows+n, h.headRoom-toHead, h.tailRows+n-toHead
	cut := skipLines(text, toHead)
	if h.head, err = mem.Append(h.env.Mem, h.head, text[:cut]); err != nil {
		return err
	}
	if h.tail, err = mem.Append(h.env.Mem, h.tail, text[cut:]); err != nil {
		return err
	}
	if extra := h.tailRows - h.opts.MaxRows/2; extra > 0 {
		h.tail = h.tail[:copy(h.tail, h.tail[skipLines(h.tail, extra):])]
		h.tailRows -= extra
	}
	if h.env.Tuning.Spill || int64(len(h.head)) > min(stageBytes, h.env.Mem.Share()/16) {
		return h.spill()
	}
	return nil
}

// skipLines returns the length of the first n lines.
func skipLines(text []byte, n int) (end int) {
	for range n {
		end += bytes.IndexByte(text[end:], '\n') + 1
	}
	return end
}

func (h *held) spill() (err error) {
	if h.file == nil {
		if h.file, err = h.env.Mem.Spill(); err != nil {
			return err
		}
	}
	block, err := h.file.Write(h.head)
	h.spilled, h.head = append(h.spilled, block), h.head[:0]
	return err
}

// elided reports whether rows were left out between the head and the tail.
func (h *held) elided() bool { return h.opts.MaxRows > 0 && h.rows > h.opts.MaxRows }

// each calls row with the cells of each row shown, and with an ellipsis in every
// cell where rows were left out.
func (h *held) each(row func(cells [][]byte)) (err error) {
	var cells [][]byte
	visit := func(block []byte) {
		for line := range bytes.Lines(block) {
			cells = cells[:0]
			for cell := range bytes.SplitSeq(line[:len(line)-1], []byte{'\t'}) {
				if string(cell) == nullMark {
					cell = nullCell
				}
				cells = append(cells, cell)
			}
			row(cells)
		}
	}
	var block []byte
	defer func() { mem.Free(h.env.Mem, block) }()
	for _, extent := range h.spilled {
		if block, err = mem.Extend(h.env.Mem, block, extent.Len); err != nil {
			return err
		}
		if err := h.file.Read(block, extent); err != nil {
			return err
		}
		visit(block)
		if err := h.env.Ctx.Err(); err != nil {
			return err
		}
	}
	visit(h.head)
	if h.elided() {
		visit(bytes.Repeat([]byte(ellipsis+"\t"), len(h.schema)))
	}
	visit(h.tail)
	return nil
}

// names returns the column names as cells.
func (h *held) names() [][]byte {
	names := make([][]byte, len(h.schema))
	for c, field := range h.schema {
		names[c] = appendPrintable(nil, []byte(field.Name))
	}
	return names
}

// noteRows says how many rows there are, where the drawing does not show it.
func (h *held) noteRows() {
	// A glance counts fewer than these.
	const many = 10
	if h.elided() {
		h.note(fmt.Sprintf("%d rows (%d shown)", h.rows, h.opts.MaxRows))
	} else if h.rows == 0 || h.rows >= many && h.opts.Terminal {
		h.note(fmt.Sprintf("%d rows", h.rows))
	}
}

func (h *held) note(line string) {
	h.out.styled(dim, line)
	h.out.text("\n")
}

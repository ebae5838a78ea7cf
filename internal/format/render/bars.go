package render

import (
	"cmp"
	"io"
	"math"
	"strconv"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
)

const (
	chartWidth = 80 // when there is no terminal to fit
	leastBar   = 10
	gutter     = "  "
)

var eighths = [8]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}

// bars draws each row's cells, and then one of them as a bar from zero.
type bars struct {
	*held
	value int // the column drawn
}

func newBars(env *flow.Env, w io.Writer, schema []types.Field, opts Options) (format.Sink, error) {
	for c := len(schema) - 1; c >= 0; c-- {
		if schema[c].Type.IsNumber() {
			return &bars{newHeld(env, w, schema, opts), c}, nil
		}
	}
	return nil, fault.New(fault.Type, "the bars format needs a numeric column, such as count(*)")
}

// length is the value of a row's bar: zero for NULL, NaN and the infinities.
func (b *bars) length(cells [][]byte) float64 {
	x, err := strconv.ParseFloat(string(cells[b.value]), 64)
	if err != nil || !isFinite(x) {
		return 0
	}
	return x
}

func (b *bars) Finish() error {
	slots, span, err := b.arrange()
	if err != nil {
		return err
	}
	var low, high float64
	if err := b.each(func(cells [][]byte) {
		x := b.length(cells)
		low, high = min(low, x), max(high, x)
	}); err != nil {
		return err
	}
	// Dividing by the extreme first keeps high-low from overflowing.
	extreme := cmp.Or(max(-low, high), 1)
	scale := float64(span) / max(1, high/extreme-low/extreme)
	zero := int(math.Round(-low / extreme * scale))

	b.labels(slots, b.names())
	b.out.text("\n")
	if err := b.each(func(cells [][]byte) {
		b.labels(slots, cells)
		b.bar(b.length(cells)/extreme*scale, zero, span)
		b.out.text("\n")
	}); err != nil {
		return err
	}
	b.noteRows()
	return b.out.flush()
}

// arrange gives the cells up to two thirds of the width, and the bars the rest.
func (b *bars) arrange() (slots []slot, span int, err error) {
	if slots, err = b.slots(false, b.names()); err != nil {
		return nil, 0, err
	}
	span = cmp.Or(b.opts.Width, chartWidth) - len(gutter)*len(slots)
	shrink(slots, span*2/3)
	for _, s := range slots {
		span -= s.width
	}
	return slots, max(span, leastBar), nil
}

func (b *bars) labels(slots []slot, cells [][]byte) {
	for c, s := range slots {
		if c > 0 {
			b.out.text(gutter)
		}
		b.out.cell(cells[c], s.width, s.right, styleOf(cells[c]))
	}
}

// bar draws length columns from column zero of the span. Only bars to the
// right have partial blocks; any value but zero shows as something.
func (b *bars) bar(length float64, zero, span int) {
	if length == 0 {
		return
	}
	b.out.text(gutter)
	if length < 0 {
		n := int(math.Round(-length))
		b.out.repeat(" ", zero-max(n, 1))
		b.out.repeat("█", n)
		if n == 0 {
			b.out.text("▕")
		}
		return
	}
	zero = min(zero, span-1)
	n := max(1, min(int(math.Round(length*8)), (span-zero)*8))
	b.out.repeat(" ", zero)
	b.out.repeat("█", n/8)
	b.out.text(eighths[n%8])
}

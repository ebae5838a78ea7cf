package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// summary is what statistics say of one column of a row group.
type summary struct {
	known  bool
	lo, hi vec.Value // if known; NULL if there are no values
	nulls  bool      // there may be some
}

func (s *source) summarize(m morsel, column int) summary {
	f, l, t := &s.files[m.file], s.leaf(m.file, column), s.Schema()[column].Type
	empty := summary{true, vec.NullOf(t), vec.NullOf(t), true}
	if l == nil || l.Type.Kind == types.Null {
		return empty
	}
	if l.Refusal != "" || l.tree != nil {
		return summary{nulls: true}
	}
	stats := &m.group.Columns[l.chunk].Meta.Statistics
	// Writers disagree on whether a NULL struct counts as a NULL of its fields.
	counted := stats.Nulls.Valid && !l.inStruct
	if counted && stats.Nulls.V == m.group.Rows && l.defined > 0 {
		return empty
	}
	sum := summary{nulls: l.defined > 0 && (!counted || stats.Nulls.V != 0)}
	if l.Type != t && (!l.Type.IsInteger() || !t.IsInteger()) {
		return sum
	}
	lo, hi := stats.Min, stats.Max
	if ordered := f.orders != nil && f.orders[l.chunk] != (columnOrder{}); !ordered || lo == nil || hi == nil {
		// The older fields were compared as signed, whatever the type.
		if l.unit.Unsigned || l.Type.IsBytes() {
			return sum
		}
		lo, hi = stats.SignedMin, stats.SignedMax
	}
	var loOK, hiOK bool
	sum.lo, loOK = l.statistic(lo)
	sum.hi, hiOK = l.statistic(hi)
	sum.known = loOK && hiOK && sum.lo.Compare(sum.hi) <= 0
	switch {
	case t.IsFloat() && (!stats.NaNs.Valid || stats.NaNs.V != 0):
		sum.hi.Float = math.NaN() // the greatest value, which statistics leave out
	case t.Kind == types.Varchar:
		sum.hi.Text += "\xff" // above any text that was shortened to the maximum
	}
	return sum
}

// statistic decodes a minimum or a maximum. It declines the types whose order
// some writer has got wrong: blobs, decimals in byte arrays, INT96 and intervals.
func (l *leaf) statistic(b []byte) (x vec.Value, ok bool) {
	x.Type = l.Type
	switch {
	case l.Type.Kind == types.Varchar:
		x.Text = string(b)
		return x, b != nil
	case len(b) != l.width:
	case l.physical == pq.Float:
		x.Float = float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		return x, !math.IsNaN(x.Float)
	case l.physical == pq.Double:
		x.Float = math.Float64frombits(binary.LittleEndian.Uint64(b))
		return x, !math.IsNaN(x.Float)
	case l.physical == pq.Int32 || l.physical == pq.Int64:
		raw := vec.Vector{Type: l.Type, Phys: layouts[l.physical], Len: 1, Data: b}
		if v, err := new(typed.Ints).Values(&raw, l.unit); err == nil {
			return v.Value(0), !l.calendar.moves(l.Type, v.Int128(0).Int64())
		}
	}
	return x, false
}

// excludes reports whether no row of a row group can pass every predicate.
func (s *source) excludes(m morsel, where []format.Predicate) bool {
	return slices.ContainsFunc(where, func(p format.Predicate) bool {
		sum := s.summarize(m, p.Column)
		return (sum.known || p.Op == format.IsNull) && !p.MayPass(sum.lo, sum.hi, sum.nulls)
	})
}

// domain returns what statistics claim of a column over some row groups. The
// engine indexes arrays by it, so cursors check every batch against it.
func (s *source) domain(morsels []morsel, column int) flow.Domain {
	d := flow.Domain{NoNulls: true}
	bounded := vec.PhysOf(s.Schema()[column].Type).IsInt()
	for _, m := range morsels {
		sum := s.summarize(m, column)
		d.NoNulls = d.NoNulls && !sum.nulls
		bounded = bounded && sum.known && sum.lo.Int.IsInt64() && sum.hi.Int.IsInt64()
		if !bounded && !d.NoNulls {
			break
		}
		if b := vec.Between(sum.lo.Int.Int64(), sum.hi.Int.Int64()); !sum.lo.Null {
			if d.Bounds.Known {
				b = b.Union(d.Bounds)
			}
			d.Bounds = b
		}
	}
	if !bounded {
		d.Bounds = vec.Bounds{}
	}
	return d
}

// holds reports whether every row of v is in d.
func holds(d flow.Domain, v *vec.Vector) bool {
	if d.NoNulls && v.Valid != nil {
		return false
	}
	if !d.Bounds.Known || v.Bounds.Union(d.Bounds) == d.Bounds {
		return true
	}
	// The bounds of a dictionary cover entries that no row may use.
	for i := range v.Len {
		if x := v.Int128(i); !v.IsNull(i) && (!x.IsInt64() || x.Int64() < d.Bounds.Min || x.Int64() > d.Bounds.Max) {
			return false
		}
	}
	return true
}

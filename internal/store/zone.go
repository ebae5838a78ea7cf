package store

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
)

// maxExtremeBytes is the longest text that a zone keeps. A longer one is left
// out and never shortened, because zones also give answers.
const maxExtremeBytes = 256

// extremes is what min and max give for a chunk: NULL if it has no values.
type extremes struct {
	known    bool
	min, max vec.Value
}

func (x *extremes) encode(e *encoder) {
	if e.flag(x.known); x.known {
		e.value(x.min)
		e.value(x.max)
	}
}

func (c *column) readExtremes() ([]extremes, error) {
	return readBlock(c, extremesBlock, func(d *decoder, _ int, x *extremes) {
		if x.known = d.flag(); x.known {
			x.min, x.max = d.value(c.typ), d.value(c.typ)
		}
	})
}

// extremesOf takes a vector that is flat, or coded by a sorted dictionary.
func extremesOf(v *vec.Vector) extremes {
	if v.Valid.Count(v.Len) == 0 {
		return extremes{true, vec.NullOf(v.Type), vec.NullOf(v.Type)}
	}
	var lo, hi int
	switch {
	case v.Dict != nil:
		codes := slotBounds(v)
		v, lo, hi = v.Dict.Values, int(codes.Min), int(codes.Max)
	case v.Phys <= vec.I64:
		b := slotBounds(v)
		return extremes{true, vec.IntOf(v.Type, b.Min), vec.IntOf(v.Type, b.Max)}
	case v.Phys == vec.F32:
		return floatExtremes(v, vec.Data[float32](v))
	case v.Phys == vec.F64:
		return floatExtremes(v, vec.Data[float64](v))
	default:
		lo, hi = extremeRows(v)
	}
	if v.Phys == vec.Spans && max(len(v.Bytes(lo)), len(v.Bytes(hi))) > maxExtremeBytes {
		return extremes{}
	}
	return extremes{true, v.Value(lo), v.Value(hi)}
}

// slotBounds returns the tight bounds of the valid slots of an integer layout.
// They are unknown if there are none, or if one needs more than 64 bits.
func slotBounds(v *vec.Vector) vec.Bounds {
	switch v.Phys {
	case vec.I8:
		return boundsOf(vec.Data[int8](v), v.Valid)
	case vec.I16:
		return boundsOf(vec.Data[int16](v), v.Valid)
	case vec.I32:
		return boundsOf(vec.Data[int32](v), v.Valid)
	case vec.I64:
		return boundsOf(vec.Data[int64](v), v.Valid)
	}
	lo, hi := extremeRows(v)
	if lo < 0 || !v.Int128(lo).IsInt64() || !v.Int128(hi).IsInt64() {
		return vec.Bounds{}
	}
	return vec.Between(v.Int64(lo), v.Int64(hi))
}

func boundsOf[T vec.Int](slots []T, valid vec.Mask) vec.Bounds {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	for i, x := range slots {
		if valid.Has(i) {
			lo, hi = min(lo, int64(x)), max(hi, int64(x))
		}
	}
	return vec.Bounds{Known: lo <= hi, Min: lo, Max: hi}
}

func floatExtremes[T float32 | float64](v *vec.Vector, slots []T) extremes {
	// flip turns the bits of a double into an integer of the same order, and back.
	flip := func(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	for i, x := range slots {
		if !v.Valid.Has(i) {
			continue
		}
		f := float64(x)
		if math.IsNaN(f) {
			f = vec.NaN
		}
		rank := flip(int64(math.Float64bits(f)))
		lo, hi = min(lo, rank), max(hi, rank)
	}
	value := func(rank int64) vec.Value {
		return vec.Value{Type: v.Type, Float: math.Float64frombits(uint64(flip(rank)))}
	}
	return extremes{true, value(lo), value(hi)}
}

// extremeRows finds the least and greatest valid rows of a flat vector of text,
// intervals or 128-bit integers, or -1.
func extremeRows(v *vec.Vector) (lo, hi int) {
	lo, hi = -1, -1
	for i := range v.Len {
		switch {
		case !v.Valid.Has(i):
		case lo < 0:
			lo, hi = i, i
		case compareRows(v, i, lo) < 0:
			lo = i
		case compareRows(v, i, hi) > 0:
			hi = i
		}
	}
	return lo, hi
}

func compareRows(v *vec.Vector, i, j int) int {
	switch v.Phys {
	case vec.Spans:
		return bytes.Compare(v.Bytes(i), v.Bytes(j))
	case vec.Periods:
		a, b := v.Period(i), v.Period(j)
		return cmp.Or(a.Length().Cmp(b.Length()), cmp.Compare(a.Months, b.Months), cmp.Compare(a.Days, b.Days))
	}
	return v.Int128(i).Cmp(v.Int128(j))
}

// zones is what a segment's metadata says of one column, chunk by chunk.
type zones struct {
	seg      *segment
	states   []chunkState
	extremes []extremes
}

func (c *column) zones() (z zones, err error) {
	z.seg = c.seg
	if z.states, err = c.chunks(); err == nil {
		z.extremes, err = c.extremes()
	}
	return z, err
}

// extremesAt returns nil if they are not known.
func (z *zones) extremesAt(chunk int) *extremes {
	if z.extremes == nil || !z.extremes[chunk].known {
		return nil
	}
	return &z.extremes[chunk]
}

// verdict is which of a chunk's rows pass a test. That of several tests is the least.
type verdict uint8

const (
	noRow    verdict = iota
	someRows         // or it is not known
	everyRow
)

func verdictOf(every, none bool) verdict {
	switch {
	case none:
		return noRow
	case every:
		return everyRow
	}
	return someRows
}

// test judges a predicate whose Values are sorted.
func (z *zones) test(chunk int, p *format.Predicate) verdict {
	nulls, rows := z.states[chunk].nulls, z.seg.chunkRows(chunk)
	if p.Op == format.IsNull {
		return verdictOf(nulls == rows, nulls == 0)
	}
	valid := verdictOf(nulls == 0, nulls == rows)
	if p.Op == format.IsNotNull || valid == noRow {
		return valid
	}
	x := z.extremesAt(chunk)
	if x == nil {
		return someRows
	}
	return min(valid, x.test(p))
}

func (x *extremes) test(p *format.Predicate) verdict {
	if p.Op == format.Equal || p.Op == format.NotEqual {
		i, _ := slices.BinarySearchFunc(p.Values, x.min, vec.Value.Compare)
		outside := i == len(p.Values) || p.Values[i].Compare(x.max) > 0
		only := !outside && x.min.Compare(x.max) == 0
		if p.Op == format.Equal {
			return verdictOf(only, outside)
		}
		return verdictOf(outside, only)
	}
	lo, hi := x.min.Compare(p.Values[0]), x.max.Compare(p.Values[0])
	switch p.Op {
	case format.Less:
		return verdictOf(hi < 0, lo >= 0)
	case format.LessEqual:
		return verdictOf(hi <= 0, lo > 0)
	case format.Greater:
		return verdictOf(lo > 0, hi <= 0)
	}
	return verdictOf(lo >= 0, hi < 0)
}

// sortValues returns the predicates with their Values ascending and distinct.
func sortValues(where []format.Predicate) []format.Predicate {
	where = slices.Clone(where)
	for i, p := range where {
		sorted := slices.SortedFunc(slices.Values(p.Values), vec.Value.Compare)
		where[i].Values = slices.CompactFunc(sorted, func(a, b vec.Value) bool { return a.Compare(b) == 0 })
	}
	return where
}

// judge returns the verdict of sorted predicates on each of a segment's chunks.
func (s *segment) judge(where []format.Predicate) ([]verdict, error) {
	verdicts := slices.Repeat([]verdict{everyRow}, s.chunks())
	for i := range where {
		z, err := s.cols[where[i].Column].zones()
		if err != nil {
			return nil, err
		}
		for chunk, v := range verdicts {
			if v != noRow {
				verdicts[chunk] = min(v, z.test(chunk, &where[i]))
			}
		}
	}
	return verdicts, nil
}

package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// ranger is a worker's room for finding least and greatest values.
type ranger struct {
	buf   vec.Buffer
	ranks []int64
}

// extremes takes a vector that is flat, or coded by a sorted dictionary.
func (r *ranger) extremes(v *vec.Vector) extremes {
	if v.Valid.Count(v.Len) == 0 {
		return extremes{true, vec.NullOf(v.Type), vec.NullOf(v.Type)}
	}
	var lo, hi int
	switch {
	case v.Dict != nil:
		codes := r.bounds(v)
		v, lo, hi = v.Dict.Values, int(codes.Min), int(codes.Max)
	case v.Type.IsFloat():
		least, greatest := r.rankBounds(v)
		return extremes{true, unrank(v.Type, least), unrank(v.Type, greatest)}
	case v.Phys <= vec.I64:
		b := r.bounds(v)
		return extremes{true, vec.IntOf(v.Type, b.Min), vec.IntOf(v.Type, b.Max)}
	case v.Phys == vec.Spans:
		lo, hi = extremeTexts(v)
	default:
		lo, hi = extremeRows(v)
	}
	if v.Phys == vec.Spans && max(len(v.Bytes(lo)), len(v.Bytes(hi))) > maxExtremeBytes {
		return extremes{}
	}
	return extremes{true, v.Value(lo), v.Value(hi)}
}

// bounds returns the tight bounds of v's valid integers or codes. They are unknown
// if there are none, or if one needs more than 64 bits.
func (r *ranger) bounds(v *vec.Vector) vec.Bounds {
	if v.Phys == vec.I128 {
		return wideBounds(v)
	}
	return r.buf.Measure(v)
}

// rankBounds returns the ranks of the least and greatest of v's valid floats.
func (r *ranger) rankBounds(v *vec.Vector) (lo, hi int64) {
	lo, hi = math.MaxInt64, math.MinInt64
	for at := 0; at < v.Len; at += vec.BatchRows {
		batch := v.Slice(at, min(v.Len, at+vec.BatchRows))
		floats := vec.Data[float64](r.buf.Convert(&batch, vec.F64))
		if batch.Valid == nil {
			// Only zeros and NaN need their ranks to be told apart.
			if least, greatest := simd.MinMaxFloats(floats, nil, 0); least != 0 && greatest != 0 && !math.IsNaN(least) {
				lo, hi = min(lo, simd.RankFloat(least)), max(hi, simd.RankFloat(greatest))
				continue
			}
		}
		r.ranks = vec.Resize(r.ranks, batch.Len)
		simd.RankFloats(r.ranks, floats)
		least, greatest := simd.MinMax(r.ranks, batch.Valid)
		lo, hi = min(lo, least), max(hi, greatest)
	}
	return lo, hi
}

func wideBounds(v *vec.Vector) vec.Bounds {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	for i, x := range vec.Data[wide.Int128](v) {
		if !v.Valid.Has(i) {
			continue
		}
		if !x.IsInt64() {
			return vec.Bounds{}
		}
		lo, hi = min(lo, x.Int64()), max(hi, x.Int64())
	}
	return vec.Bounds{Known: lo <= hi, Min: lo, Max: hi}
}

// unrank is the inverse of simd.RankFloat.
func unrank(t types.Type, rank int64) vec.Value {
	x := portable.Float(rank)
	if math.IsNaN(x) {
		x = vec.NaN
	}
	return vec.Value{Type: t, Float: x}
}

// extremeTexts finds the least and greatest valid rows of a flat vector of text. The
// first eight bytes settle most rows.
func extremeTexts(v *vec.Vector) (lo, hi int) {
	lo, hi = -1, -1
	var least, greatest []byte
	low, high := uint64(math.MaxUint64), uint64(0)
	for i, span := range vec.Data[vec.Span](v) {
		var prefix uint64
		text := v.Heap[span.Off:]
		if len(text) >= 8 {
			prefix = binary.BigEndian.Uint64(text) &^ (math.MaxUint64 >> (8 * min(8, span.Len)))
		} else {
			var padded [8]byte
			copy(padded[:], text[:span.Len])
			prefix = binary.BigEndian.Uint64(padded[:])
		}
		if low < prefix && prefix < high || !v.Valid.Has(i) {
			continue
		}
		text = text[:span.Len]
		if lo < 0 || prefix < low || prefix == low && bytes.Compare(text, least) < 0 {
			lo, least, low = i, text, prefix
		}
		if hi < 0 || prefix > high || prefix == high && bytes.Compare(text, greatest) > 0 {
			hi, greatest, high = i, text, prefix
		}
	}
	return lo, hi
}

// extremeRows finds the least and greatest valid rows of a flat vector of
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
	if v.Phys == vec.Periods {
		a, b := v.Period(i), v.Period(j)
		return cmp.Or(a.Length().Cmp(b.Length()), cmp.Compare(a.Months, b.Months), cmp.Compare(a.Days, b.Days))
	}
	return v.Int128(i).Cmp(v.Int128(j))
}

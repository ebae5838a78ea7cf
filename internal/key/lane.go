package key

import (
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// The bits of positive infinity and of the one NaN.
const (
	inf32, nan32 = 0x7f8 << 20, 0x7fc << 20
	inf64, nan64 = 0x7ff0 << 48, 0x7ff8 << 48
)

// pack fills dst with a word segment of each row.
//
// Lanes are added rather than or-ed, modulo 2^64, so that whatever the slot under
// a NULL contributed can be taken out again.
func (c *Codec) pack(b *Buffer, dst []uint64, s *segment, cols []*vec.Vector) {
	clear(dst)
	for i := range s.lanes {
		l := &s.lanes[i]
		if l.bits == 0 {
			continue
		}
		v := cols[l.col]
		data, p := l.integers(b, v, c.cols[l.col].Strict)
		switch p {
		case vec.I8:
			addLane(dst, vec.Cast[int8](data), v.Valid, l)
		case vec.I16:
			addLane(dst, vec.Cast[int16](data), v.Valid, l)
		case vec.I32:
			addLane(dst, vec.Cast[int32](data), v.Valid, l)
		default:
			addLane(dst, vec.Cast[int64](data), v.Valid, l)
		}
	}
}

func addLane[T vec.Int](dst []uint64, src []T, valid vec.Mask, l *lane) {
	scale, offset := l.sign<<l.shift, l.offset<<l.shift
	src = src[:len(dst)]
	simd.AddShifted(dst, src, l.sign != 1, l.shift, offset)
	if valid == nil {
		return
	}
	null := l.null<<l.shift - offset
	for w := range vec.Words(len(dst)) {
		for word := ^valid[w] & vec.Mask(nil).Word(w, len(dst)); word != 0; word &= word - 1 {
			i := w<<6 + bits.TrailingZeros64(word)
			dst[i] += null - uint64(src[i])*scale
		}
	}
}

// integers returns the lane's integer for each row of v, which is not constant.
func (l *lane) integers(b *Buffer, v *vec.Vector, strict bool) ([]byte, vec.Phys) {
	if l.source == fromCode || l.source == fromInt && v.Phys <= vec.I64 {
		return v.Data, v.Phys
	}
	b.ints = vec.Resize(b.ints, v.Len)
	dst := b.ints
	switch {
	case l.source == fromNothing:
		clear(dst)
	case v.Phys == vec.F32:
		orderFloats(dst, vec.Cast[int32](v.Data), math.MaxInt32, inf32, nan32, strict)
	case v.Phys == vec.F64:
		orderFloats(dst, vec.Cast[int64](v.Data), math.MaxInt64, inf64, nan64, strict)
	case v.Phys == vec.Periods:
		for i, p := range vec.Data[vec.Period](v) {
			dst[i] = l.ofPeriod(p)
		}
	default:
		for i, x := range vec.Data[wide.Int128](v) {
			dst[i] = l.ofInt128(x)
		}
	}
	return vec.Cast[byte](dst), vec.I64
}

// orderFloats maps the bits of floats to integers in the same order: a
// magnitude, complemented if negative.
func orderFloats[T int32 | int64](dst []int64, src []T, magnitude, inf, nan int64, strict bool) {
	negativeZero := int64(0)
	if strict {
		negativeZero = -1
	}
	dst = dst[:len(src)]
	for i, f := range src {
		m := int64(f) & magnitude
		x := m ^ int64(f)>>63
		if m > inf {
			x = nan
		}
		if x == -1 {
			x = negativeZero
		}
		dst[i] = x
	}
}

func (l *lane) ofInt128(x wide.Int128) int64 {
	switch l.source {
	case fromHigh:
		return x.Hi
	case fromLow:
		return int64(x.Lo ^ 1<<63)
	}
	return x.Int64()
}

func (l *lane) ofPeriod(p vec.Period) int64 {
	switch l.source {
	case fromMonths:
		return int64(p.Months)
	case fromDays:
		return int64(p.Days)
	}
	return l.ofInt128(p.Length())
}

// unpack stores a word segment's lanes in the vectors that b.out holds.
func (c *Codec) unpack(b *Buffer, words []uint64, s *segment) {
	for i := range s.lanes {
		l := &s.lanes[i]
		out := &b.out[l.col]
		if l.marksNull {
			l.markNulls(out, words)
		}
		v := out.Vector()
		switch {
		case l.source == fromNothing:
		case l.source > fromCode:
			b.ints = vec.Resize(b.ints, len(words))
			readLane(b.ints, words, v.Valid, l)
			l.store(v, b.ints, c.cols[l.col].Strict)
		case v.Phys == vec.I8:
			readLane(vec.Data[int8](v), words, v.Valid, l)
		case v.Phys == vec.I16:
			readLane(vec.Data[int16](v), words, v.Valid, l)
		case v.Phys == vec.I32:
			readLane(vec.Data[int32](v), words, v.Valid, l)
		default:
			readLane(vec.Data[int64](v), words, v.Valid, l)
		}
	}
}

func (l *lane) markNulls(out *vec.Buffer, words []uint64) {
	mask, null := l.mask()<<l.shift, l.null<<l.shift
	for w := range vec.Words(len(words)) {
		block := words[w<<6 : min(len(words), w<<6+64)]
		var nulls uint64
		for i := len(block) - 1; i >= 0; i-- {
			var bit uint64
			if block[i]&mask == null {
				bit = 1
			}
			nulls = nulls<<1 + bit
		}
		if nulls != 0 {
			out.Validity()[w] = ^nulls
		}
	}
}

func readLane[T vec.Int](dst []T, words []uint64, valid vec.Mask, l *lane) {
	dst = dst[:len(words)]
	simd.Field(dst, words, l.shift&63, l.mask(), l.offset)
	for i := 0; l.sign != 1 && i < len(dst); i++ {
		dst[i] *= T(l.sign)
	}
	if valid == nil {
		return
	}
	// The slot under a NULL must still be a code of the dictionary.
	for w := range vec.Words(len(dst)) {
		for word := ^valid[w] & vec.Mask(nil).Word(w, len(dst)); word != 0; word &= word - 1 {
			dst[w<<6+bits.TrailingZeros64(word)] = T(l.lo)
		}
	}
}

// store is the inverse of integers. An interval's slot holds its length until
// the last of its lanes arrives.
func (l *lane) store(v *vec.Vector, src []int64, strict bool) {
	switch {
	case v.Phys == vec.F32:
		restoreFloats(vec.Cast[int32](v.Data), src, math.MaxInt32)
	case v.Phys == vec.F64:
		restoreFloats(vec.Cast[int64](v.Data), src, math.MaxInt64)
	case l.source == fromHigh:
		for i, dst := 0, vec.Cast[wide.Int128](v.Data); i < len(src); i++ {
			dst[i].Hi = src[i]
		}
	case l.source == fromLow:
		dst := vec.Cast[wide.Int128](v.Data)
		for i, x := range src {
			dst[i].Lo = uint64(x) ^ 1<<63
		}
		if v.Phys == vec.Periods {
			for i, periods := 0, vec.Data[vec.Period](v); i < len(src); i++ {
				periods[i] = normalise(dst[i], strict)
			}
		}
	default:
		// What goes to months or days is taken from the microseconds, which
		// wrap on the way but end in range.
		for i, periods := 0, vec.Data[vec.Period](v); i < len(src); i++ {
			p, days := &periods[i], src[i]
			if l.source == fromMonths {
				p.Months, days = int32(src[i]), src[i]*vec.DaysPerMonth
			} else {
				p.Days = int32(days)
			}
			p.Micros -= days * vec.MicrosPerDay
		}
	}
}

func restoreFloats[T int32 | int64](dst []T, src []int64, magnitude int64) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = T(x ^ x>>63&magnitude)
	}
}

// normalise returns the interval of a length. For a strict column, whose months
// and days are yet to come, it leaves the whole length in the microseconds.
func normalise(length wide.Int128, strict bool) vec.Period {
	if strict {
		return vec.Period{Micros: length.Int64()}
	}
	return vec.PeriodOf(length)
}

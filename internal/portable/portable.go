// Package portable writes one value as bytes that sort as the values do, mark their
// own end, and do not depend on the form or the width of a vector. Partial states
// and the nested columns of tables store this form, so it never changes:
//
//	NULL      0xff
//	integer   0x80+n, then n bytes, most significant first; negative: 0x7f-n
//	float     an integer: the bits of the double, complemented below the sign if negative
//	interval  three integers: length in microseconds, months, days
//	bytes     0x80, the bytes with 0x00 written 0x00 0xff, then 0x00 0x00
//	struct    0x80, then each field
//	list      0x80, each element, then 0x00; so too a map, whose entries are structs
package portable

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// The bytes that a value can start with, other than an integer's.
const (
	Null    = 0xff
	Present = 0x80
	listEnd = 0x00
)

// AppendInt appends an integer.
func AppendInt(dst []byte, x wide.Int128) []byte {
	sign := uint64(x.Hi >> 63)
	n := (bits.Len64(x.Lo^sign) + 7) / 8
	if hi := uint64(x.Hi) ^ sign; hi != 0 {
		n = 8 + (bits.Len64(hi)+7)/8
	}
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], uint64(x.Hi))
	binary.BigEndian.PutUint64(b[8:], x.Lo)
	return append(append(dst, byte(Present+n)^byte(sign)), b[16-n:]...)
}

// Append appends row i of v so that it can be read back as it was, but for the payload of a NaN.
func Append(dst []byte, v *vec.Vector, i int) []byte { return appendValue(dst, v, i, false) }

// AppendKey appends one chosen value for all those that compare equal to row i:
// +0 for -0, and an interval with as much of its length in months, then days, as will go.
func AppendKey(dst []byte, v *vec.Vector, i int) []byte { return appendValue(dst, v, i, true) }

func appendValue(dst []byte, v *vec.Vector, i int, asKey bool) []byte {
	switch {
	case v.IsNull(i):
		return append(dst, Null)
	case v.Type.IsFloat():
		x := v.Float64(i)
		if asKey && x == 0 {
			x = 0
		}
		return AppendInt(dst, wide.From64(simd.RankFloat(x)))
	case v.Type.Kind == types.Interval:
		p := v.Period(i)
		if asKey {
			p = vec.PeriodOf(p.Length())
		}
		dst = AppendInt(AppendInt(dst, p.Length()), wide.From64(int64(p.Months)))
		return AppendInt(dst, wide.From64(int64(p.Days)))
	case v.Type.IsBytes():
		dst = append(dst, Present)
		for s := v.Bytes(i); ; {
			zero := bytes.IndexByte(s, 0)
			if zero < 0 {
				return append(append(dst, s...), 0, 0)
			}
			dst, s = append(append(dst, s[:zero]...), 0, 0xff), s[zero+1:]
		}
	case v.Type.Kind == types.Struct:
		fields, row := v.Struct(i)
		dst = append(dst, Present)
		for _, f := range fields {
			dst = appendValue(dst, f, row, asKey)
		}
		return dst
	case v.Type.IsNested():
		child, lo, hi := v.List(i)
		for dst = append(dst, Present); lo < hi; lo++ {
			dst = appendValue(dst, child, lo, asKey)
		}
		return append(dst, listEnd)
	}
	return AppendInt(dst, v.Int128(i))
}

// ReadInt returns the integer at the start of src, and the rest.
func ReadInt(src []byte) (x wide.Int128, rest []byte, ok bool) {
	if len(src) == 0 {
		return x, nil, false
	}
	n := int(src[0]) - Present
	if n < 0 {
		n, x = ^n, wide.From64(-1)
	}
	if n > 16 || n >= len(src) {
		return x, nil, false
	}
	for _, b := range src[1 : 1+n] {
		x = wide.Int128{Lo: x.Lo<<8 | uint64(b), Hi: x.Hi<<8 | int64(x.Lo>>56)}
	}
	return x, src[1+n:], true
}

// Float returns the double that is written as the given integer.
func Float(rank int64) float64 { return math.Float64frombits(uint64(rank) ^ uint64(rank>>63)>>1) }

// readBytes appends the text at the start of src to heap.
func readBytes(heap, src []byte) (longer, rest []byte, ok bool) {
	for src = src[1:]; ; {
		zero := bytes.IndexByte(src, 0)
		if zero < 0 || zero+1 == len(src) {
			return nil, nil, false
		}
		if src[zero+1] == 0 {
			return append(heap, src[:zero]...), src[zero+2:], true
		}
		heap, src = append(heap, src[:zero+1]...), src[zero+2:]
	}
}

func readPeriod(length wide.Int128, src []byte) (p vec.Period, rest []byte, ok bool) {
	months, rest, _ := ReadInt(src)
	days, rest, ok := ReadInt(rest)
	p = vec.Period{Months: int32(months.Lo), Days: int32(days.Lo)}
	p.Micros = length.Sub(p.Length()).Int64()
	return p, rest, ok
}

// Read stores the value at the start of src in row i of the vector from out.Reset,
// which has its type's own layout, and returns the rest. It reports whether there was one.
func Read(out *vec.Buffer, i int, src []byte) (rest []byte, ok bool) {
	v := out.Vector()
	switch {
	case len(src) == 0:
		return nil, false
	case src[0] == Null:
		out.SetNull(i)
		return src[1:], true
	case v.Type.IsBytes():
		heap, rest, ok := readBytes(v.Heap, src)
		if ok {
			out.SetTail(i, heap)
		}
		return rest, ok
	case v.Type.IsNested():
		if rest, ok = Build(out.Builder(), src); ok {
			out.SetBuilt(i)
		}
		return rest, ok
	}
	x, rest, ok := ReadInt(src)
	switch v.Phys {
	case vec.F32:
		vec.Data[float32](v)[i] = float32(Float(x.Int64()))
	case vec.F64:
		vec.Data[float64](v)[i] = Float(x.Int64())
	case vec.Periods:
		vec.Data[vec.Period](v)[i], rest, ok = readPeriod(x, rest)
	default:
		out.SetInt(i, x)
	}
	return rest, ok
}

// Build is Read for a builder, which is of no further use if it fails.
func Build(b *vec.Builder, src []byte) (rest []byte, ok bool) {
	t := b.Type()
	switch {
	case len(src) == 0:
		return nil, false
	case src[0] == Null:
		b.Null()
		return src[1:], true
	case t.IsBytes():
		heap, rest, ok := readBytes(b.Vector().Heap, src)
		if ok {
			b.Tail(heap)
		}
		return rest, ok
	case t.IsNested():
		rest, ok = members(t, src, 0, func(k int, src []byte) ([]byte, bool) { return Build(b.Part(k), src) })
		b.Close()
		return rest, ok
	}
	x, rest, ok := ReadInt(src)
	switch {
	case t.IsFloat():
		b.Float(Float(x.Int64()))
	case t.Kind == types.Interval:
		var p vec.Period
		p, rest, ok = readPeriod(x, rest)
		b.Period(p)
	default:
		b.Int(x)
	}
	return rest, ok
}

// members has read take each member of the nested value at the start of src, with the number of its child.
func members(t types.Type, src []byte, flip byte, read func(k int, src []byte) ([]byte, bool)) (rest []byte, ok bool) {
	ok, src = src[0]^flip == Present, src[1:]
	if t.Kind == types.Struct {
		for k := 0; ok && k < len(t.Fields()); k++ {
			src, ok = read(k, src)
		}
		return src, ok
	}
	for ok && len(src) > 0 {
		switch {
		case src[0]^flip == listEnd:
			return src[1:], true
		case t.Kind == types.Map && (len(src) < 2 || src[0]^flip == Null || src[1]^flip == Null):
			return nil, false
		}
		src, ok = read(0, src)
	}
	return nil, false
}

// Skip returns what follows the value of type t at the start of src, and reports
// whether there is one. Flip is 0xff if its bytes were inverted, to sort descending.
func Skip(t types.Type, src []byte, flip byte) (rest []byte, ok bool) {
	switch {
	case len(src) == 0:
		return nil, false
	case src[0]^flip == Null:
		return src[1:], true
	case t.IsBytes():
		for end := 1; end+1 < len(src) && src[0]^flip == Present; end++ {
			if src[end] == flip {
				if end++; src[end] == flip {
					return src[end+1:], true
				}
			}
		}
		return nil, false
	case t.IsNested():
		return members(t, src, flip, func(k int, src []byte) ([]byte, bool) { return Skip(t.Children()[k].Type, src, flip) })
	case t.Kind == types.Interval:
		_, src, _ = ReadInt(src)
		_, src, _ = ReadInt(src)
	}
	_, rest, ok = ReadInt(src) // an inverted integer reads as its complement
	return rest, ok
}

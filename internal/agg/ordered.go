package agg

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// States hold and encode values in a form whose bytes sort as the values do, that
// marks its own end, and that does not depend on the width of the vector:
//
//	NULL      0xff, or 0x00 to sort first
//	integer   0x80+n, then n bytes, most significant first; negative: 0x7f-n
//	float     the integer that floatRank gives
//	interval  three integers: length in microseconds, months, days
//	bytes     0x80, the bytes with 0x00 written 0x00 0xff, then 0x00 0x00
const (
	nullFirst = 0x00
	nullLast  = 0xff
	present   = 0x80
)

// floatRank maps doubles to integers in order: -0 just below +0, one NaN on top.
func floatRank(x float64) int64 { return simd.RankFloat(x) }

// rankFloat undoes floatRank.
func rankFloat(r int64) float64 { return math.Float64frombits(uint64(r) ^ uint64(r>>63)>>1) }

func appendInt(dst []byte, x wide.Int128) []byte {
	sign := uint64(x.Hi >> 63)
	n := (bits.Len64(x.Lo^sign) + 7) / 8
	if hi := uint64(x.Hi) ^ sign; hi != 0 {
		n = 8 + (bits.Len64(hi)+7)/8
	}
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], uint64(x.Hi))
	binary.BigEndian.PutUint64(b[8:], x.Lo)
	return append(append(dst, byte(present+n)^byte(sign)), b[16-n:]...)
}

func readInt(src []byte) (x wide.Int128, rest []byte, ok bool) {
	if len(src) == 0 {
		return x, nil, false
	}
	n := int(src[0]) - present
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

// appendValue appends row i of v so that it can be read back as it was.
func appendValue(dst []byte, v *vec.Vector, i int) []byte {
	switch {
	case v.IsNull(i):
		return append(dst, nullLast)
	case v.Type.IsFloat():
		return appendInt(dst, wide.From64(floatRank(v.Float64(i))))
	case v.Type.Kind == types.Interval:
		p := v.Period(i)
		dst = appendInt(appendInt(dst, p.Length()), wide.From64(int64(p.Months)))
		return appendInt(dst, wide.From64(int64(p.Days)))
	case v.Type.IsBytes():
		dst = append(dst, present)
		for s := v.Bytes(i); ; {
			zero := bytes.IndexByte(s, 0)
			if zero < 0 {
				return append(append(dst, s...), 0, 0)
			}
			dst, s = append(append(dst, s[:zero]...), 0, 0xff), s[zero+1:]
		}
	}
	return appendInt(dst, v.Int128(i))
}

// appendKey appends row i of v as a sort key, under which values that compare
// equal (-0 and +0, or intervals of one length) are the same bytes.
func appendKey(dst []byte, v *vec.Vector, i int, o Order) []byte {
	start := len(dst)
	switch {
	case v.IsNull(i) && o.NullsFirst:
		return append(dst, nullFirst)
	case v.IsNull(i):
		return append(dst, nullLast)
	case v.Type.IsFloat() && v.Float64(i) == 0:
		dst = appendInt(dst, wide.Int128{})
	case v.Type.Kind == types.Interval:
		dst = appendInt(dst, v.Period(i).Length())
	default:
		dst = appendValue(dst, v, i)
	}
	if o.Desc {
		invert(dst[start:])
	}
	return dst
}

// appendRank appends what orders row i among the rows of an Ordered function:
// its ORDER BY keys, or else its position. Appending its value then breaks ties.
func appendRank(dst []byte, in *Input, i int, order []Order) []byte {
	if len(order) == 0 {
		return appendInt(dst, wide.From64(in.Position(i)))
	}
	for k, o := range order {
		dst = appendKey(dst, in.Order[k], i, o)
	}
	return dst
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// readValue stores the value at the start of src in row i of out's vector, which
// has its type's own layout, and returns the rest.
func readValue(out *vec.Buffer, i int, src []byte) (rest []byte, ok bool) {
	v := out.Vector()
	switch {
	case len(src) == 0:
		return nil, false
	case src[0] == nullLast:
		out.SetNull(i)
		return src[1:], true
	case v.Type.IsBytes():
		heap := v.Heap
		for src = src[1:]; ; {
			zero := bytes.IndexByte(src, 0)
			if zero < 0 || zero+1 == len(src) {
				return nil, false
			}
			if src[zero+1] == 0 {
				out.SetTail(i, append(heap, src[:zero]...))
				return src[zero+2:], true
			}
			heap, src = append(heap, src[:zero+1]...), src[zero+2:]
		}
	}
	x, rest, ok := readInt(src)
	switch v.Phys {
	case vec.F32:
		vec.Data[float32](v)[i] = float32(rankFloat(x.Int64()))
	case vec.F64:
		vec.Data[float64](v)[i] = rankFloat(x.Int64())
	case vec.Periods:
		months, rest, _ := readInt(rest)
		days, rest, ok := readInt(rest)
		p := vec.Period{Months: int32(months.Lo), Days: int32(days.Lo)}
		p.Micros = x.Sub(p.Length()).Int64()
		vec.Data[vec.Period](v)[i] = p
		return rest, ok
	default:
		out.SetInt(i, x)
	}
	return rest, ok
}

// copyValue checks the value of type t at the start of src, and appends it to
// dst multiplied by 10^tens.
func copyValue(dst, src []byte, t types.Type, tens int) (out, rest []byte, err error) {
	if t.Kind != types.Interval || len(src) > 0 && src[0] == nullLast {
		return copyKey(dst, src, Order{Type: t}, tens)
	}
	for range 3 {
		x, rest, ok := readInt(src)
		if !ok {
			return nil, nil, errDamaged
		}
		dst, src = appendInt(dst, x), rest
	}
	return dst, src, nil
}

// copyKey is copyValue for what appendKey wrote.
func copyKey(dst, src []byte, o Order, tens int) (out, rest []byte, err error) {
	var flip byte
	if o.Desc {
		flip = 0xff
	}
	switch {
	case len(src) == 0:
		return nil, nil, errDamaged
	case src[0] == nullLast || src[0] == nullFirst && o.NullsFirst:
		return append(dst, src[0]), src[1:], nil
	case o.Type.IsBytes():
		for end := 1; end+1 < len(src) && src[0]^flip == present; end++ {
			if src[end] == flip {
				if end++; src[end] == flip {
					return append(dst, src[:end+1]...), src[end+1:], nil
				}
			}
		}
		return nil, nil, errDamaged
	}
	// An inverted integer reads as its complement.
	x, rest, ok := readInt(src)
	if !ok {
		return nil, nil, errDamaged
	}
	complement := func(x wide.Int128) wide.Int128 {
		if o.Desc {
			return wide.Int128{Lo: ^x.Lo, Hi: ^x.Hi}
		}
		return x
	}
	if tens > 0 {
		if x, err = rescale(complement(x), tens); err != nil {
			return nil, nil, err
		}
		x = complement(x)
	}
	return appendInt(dst, x), rest, nil
}

// copyRank is copyValue for what appendRank wrote. The keys are the columns of
// from.Tens that follow the first args.
func copyRank(dst, src []byte, order []Order, from *Origin, args int) (out, rest []byte, err error) {
	if len(order) == 0 {
		pos, rest, ok := readInt(src)
		if !ok {
			return nil, nil, errDamaged
		}
		if from.Foreign {
			pos = wide.From64(from.Pos)
		}
		return appendInt(dst, pos), rest, nil
	}
	for k, o := range order {
		if dst, src, err = copyKey(dst, src, o, from.tens(args+k)); err != nil {
			return nil, nil, err
		}
	}
	return dst, src, nil
}

// rescale returns x × 10^tens.
func rescale(x wide.Int128, tens int) (wide.Int128, error) {
	y, ok := x.MulCheck(wide.Pow10[tens])
	if tens > 0 && (!ok || !y.FitsDigits(wide.MaxDigits)) {
		return y, fault.New(fault.Value, "a value does not fit %d digits at the scale of the other parts", wide.MaxDigits)
	}
	return y, nil
}

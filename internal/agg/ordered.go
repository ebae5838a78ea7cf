package agg

import (
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// States hold and encode values in the form of package portable, whose bytes sort
// as the values do. In a sort key, a NULL that goes first is 0x00.
const (
	nullFirst = 0x00
	nullLast  = portable.Null
	present   = portable.Present
)

// floatRank maps doubles to integers in order: -0 just below +0, one NaN on top.
func floatRank(x float64) int64 { return simd.RankFloat(x) }

// rankFloat undoes floatRank.
func rankFloat(r int64) float64 { return portable.Float(r) }

func appendInt(dst []byte, x wide.Int128) []byte { return portable.AppendInt(dst, x) }

func readInt(src []byte) (x wide.Int128, rest []byte, ok bool) { return portable.ReadInt(src) }

func appendValue(dst []byte, v *vec.Vector, i int) []byte { return portable.Append(dst, v, i) }

func readValue(out *vec.Buffer, i int, src []byte) (rest []byte, ok bool) {
	return portable.Read(out, i, src)
}

// appendSorted is appendValue for a state that sorts its values by their bytes. Inside
// a nested value, a -0 would outrank the members after it, so it becomes +0.
func appendSorted(dst []byte, v *vec.Vector, i int) []byte {
	if v.Type.IsNested() {
		return portable.AppendKey(dst, v, i)
	}
	return portable.Append(dst, v, i)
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
	case v.Type.Kind == types.Interval:
		dst = appendInt(dst, v.Period(i).Length())
	default:
		dst = portable.AppendKey(dst, v, i)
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
	case o.Type.IsBytes() || o.Type.IsNested():
		rest, ok := portable.Skip(o.Type, src, flip)
		if !ok || src[0]^flip != present {
			return nil, nil, errDamaged
		}
		return append(dst, src[:len(src)-len(rest)]...), rest, nil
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

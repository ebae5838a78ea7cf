package infer

import (
	"slices"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// readExact converts integers and decimals.
func (r *Reader) readExact(f *Fields) *vec.Vector {
	t, n := r.reading.Type, len(f.Spans)
	v := r.buffer.Reset(t, vec.I64, n)
	ints, scale := vec.Data[int64](v), int(t.Scale)
	mark, settled := r.plainMark()
	quick := r.plainly(f) && (scale == 0 || settled)
	missed := r.missedMask.Fill(n, true)
	if quick && scale <= simd.MaxNumeralScale {
		simd.Numerals(ints, missed, slices.Grow(f.Heap, simd.NumeralSlack), vec.Cast[uint64](f.Spans), mark, scale)
	}
	r.missed = missed.Rows(r.missed, n)
	var huge []wide.Int128 // takes over from ints once a value needs it
	for _, row := range r.missed {
		i := int(row)
		x, ok := wide.Int128{}, false
		if quick {
			if ints[i], ok = plainScaled(f.Bytes(i), mark, scale); ok && huge == nil {
				continue
			}
			x = wide.From64(ints[i])
		}
		if !ok {
			if value := r.general(f, i); value == nil {
				r.buffer.SetNull(i)
				ok = true
			} else if ok = r.rules.number(&r.number, value, f.quoted(i), r.reading.form); ok {
				x, ok = r.number.exact(t, r.rules.declared())
			}
		}
		if !ok {
			r.reject(f, i)
		}
		if huge == nil && !x.IsInt64() {
			huge = vec.Data[wide.Int128](r.narrow.Convert(v, vec.I128))
		}
		if ints[i] = x.Int64(); huge != nil {
			huge[i] = x
		}
	}
	if huge != nil {
		// The bounds that Convert gave it are those of 64 bits.
		valid := v.Valid
		v = r.narrow.Vector()
		v.Valid, v.Bounds = valid, vec.Bounds{}
	} else {
		v = r.bounded(v)
	}
	if r.rules.declared() {
		if i := firstOutOfRange(v); i != AllFit {
			r.reject(f, i)
		}
	}
	return v
}

// bounded gives a vector of 64-bit integers its bounds and its narrowest layout.
func (r *Reader) bounded(v *vec.Vector) *vec.Vector {
	lo, hi := simd.MinMax(vec.Data[int64](v), v.Valid)
	if lo > hi {
		lo, hi = 0, 0
	}
	v.Bounds = vec.Between(lo, hi)
	return r.narrow.Convert(v, vec.Narrowest(lo, hi))
}

// firstOutOfRange returns the first row that a declared type is too small for.
func firstOutOfRange(v *vec.Vector) int {
	fits := func(x wide.Int128) bool {
		if v.Type.Kind == types.Decimal {
			return x.FitsDigits(int(v.Type.Precision))
		}
		return v.Type.Kind == types.HugeInt || x.IsInt64() && vec.Narrowest(x.Int64(), x.Int64()) <= vec.PhysOf(v.Type)
	}
	if b := v.Bounds; b.Known && fits(wide.From64(b.Min)) && fits(wide.From64(b.Max)) {
		return AllFit
	}
	for i := range v.Len {
		if !v.IsNull(i) && !fits(v.Int128(i)) {
			return i
		}
	}
	return AllFit
}

// exact returns the number as a value of an integer or decimal type. A declared
// type takes whatever a cast would, but an integer type drops no digits. An
// inferred one takes only what would have been inferred as that type.
func (n *number) exact(t types.Type, declared bool) (wide.Int128, bool) {
	if n.special != 0 || !declared && !n.suits(t) {
		return wide.Int128{}, false
	}
	digits, shift := n.digits, n.exp-n.frac+int(t.Scale)
	roundUp := false
	if shift < 0 {
		keep := max(len(digits)+shift, 0)
		dropped := digits[keep:]
		if t.Kind != types.Decimal && slices.ContainsFunc(dropped, func(c byte) bool { return c != '0' }) {
			return wide.Int128{}, false
		}
		roundUp = len(dropped) == -shift && dropped[0] >= '5'
		digits, shift = digits[:keep], 0
	}
	// The sum runs downwards, where there is room for one more value.
	x, ok := wide.Int128{}, true
	for i := 0; ok && len(digits) > 0 && i < len(digits)+shift; i++ {
		if x, ok = x.MulCheck(wide.From64(10)); ok && i < len(digits) {
			x, ok = x.SubCheck(wide.From64(int64(digits[i] - '0')))
		}
	}
	if ok && roundUp {
		x, ok = x.SubCheck(wide.From64(1))
	}
	if ok && !n.negative {
		x, ok = wide.Int128{}.SubCheck(x)
	}
	return x, ok
}

func (n *number) suits(t types.Type) bool {
	if t.Kind == types.Decimal {
		return n.scale() <= int(t.Scale) && n.wholeDigits()+int(t.Scale) <= wide.MaxDigits
	}
	return n.integer && (t.Kind == types.HugeInt || n.within(int64Limit))
}

func (r *Reader) readFloats(f *Fields) *vec.Vector {
	t := r.reading.Type
	v := r.buffer.Reset(t, vec.F64, len(f.Spans))
	floats := vec.Data[float64](v)
	mark, settled := r.plainMark()
	quick := r.plainly(f) && settled && t.Kind == types.Double
	for i := range floats {
		x, ok := 0.0, false
		if quick {
			x, ok = plainDouble(f.Bytes(i), mark)
		}
		if !ok {
			if value := r.general(f, i); value == nil {
				r.buffer.SetNull(i)
				ok = true
			} else if ok = r.rules.number(&r.number, value, f.quoted(i), r.reading.form); ok {
				x, ok = r.number.float(8 * vec.PhysOf(t).Size())
			}
		}
		if floats[i] = x; !ok {
			r.reject(f, i)
		}
	}
	if t.Kind == types.Float {
		singles := r.narrow.Reset(t, vec.F32, v.Len)
		singles.Valid = v.Valid
		for i, x := range floats {
			vec.Data[float32](singles)[i] = float32(x)
		}
		v = singles
	}
	return v
}

package infer

import (
	"slices"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// readExact converts integers and decimals. Short plain ones go through vector
// instructions: they tell next to nothing about a column whose type holds them.
func (r *Reader) readExact(f *Fields) *vec.Vector {
	t, n := r.reading.Type, len(f.Spans)
	v := r.buffer.Reset(t, vec.I64, n)
	ints, scale := vec.Data[int64](v), int(t.Scale)
	style, settled := r.reading.form.style(), r.markSettled()
	quick := r.plainly(f) && (scale == 0 || settled)
	missed := r.missedMask.Fill(n, true)
	if quick && scale <= simd.MaxNumeralScale {
		simd.Numerals(ints, missed, slices.Grow(f.Heap, simd.NumeralSlack), vec.Cast[uint64](f.Spans), byte(style), scale)
		for i := 0; !settled && !r.bare && i < n; i++ {
			r.bare = !missed.Has(i) && ints[i] != 0
		}
	}
	r.missed = missed.Rows(r.missed, n)
	r.huge = r.huge[:0]
	usual := quick && (settled || r.bare) && scale < doubleDigits
	for _, row := range r.missed {
		i := int(row)
		// So short a number cannot make a column too wide for any type.
		if p, ok := textconv.ParsePlain(f.text(i), style); ok && usual && p.Frac <= scale && p.Below(doubleDigits-scale+p.Frac) {
			ints[i] = p.Scaled(scale)
			continue
		}
		ints[i] = 0
		if parsed := quick && r.plain(f, i, settled) || r.ornate(f, i); !parsed {
			continue
		}
		switch x, ok := exact(&r.number, t, r.rules.declared()); {
		case !ok:
			r.reject(f, i)
		case x.IsInt64():
			ints[i] = x.Int64()
		default:
			r.huge = append(r.huge, hugeValue{i, x})
		}
	}
	lo, hi := minMax(v)
	r.amounts = r.amounts || lo < 0
	if len(r.huge) == 0 {
		v = r.bounded(v, lo, hi)
	} else {
		valid := v.Valid
		v = r.narrow.Convert(v, vec.I128)
		v.Valid, v.Bounds = valid, vec.Bounds{} // Convert gave it those of 64 bits
		for _, h := range r.huge {
			vec.Data[wide.Int128](v)[h.row] = h.value
		}
	}
	if r.rules.declared() {
		if i := firstOutOfRange(v); i != AllFit {
			r.reject(f, i)
		}
	}
	return v
}

// hugeValue is a value that needs more than 64 bits.
type hugeValue struct {
	row   int
	value wide.Int128
}

// plain parses field i if it is a number with no ornament but an exponent. If it
// has no mark, or the decimal mark is settled, only its digits can be news.
func (r *Reader) plain(f *Fields, i int, settled bool) bool {
	n, d := &r.number, &r.digits[r.reading.form-decimalPoint]
	if !n.Parse(f.text(i), r.reading.form.style()) || n.Ornaments&^textconv.Exponent != 0 || n.WholeDigits() >= wide.MaxDigits {
		return false
	}
	if !settled {
		if !n.Integer {
			return false
		}
		r.digits[decimalComma-r.reading.form].add(n)
	}
	r.bare = r.bare || n.Integer && n.Digits > 0
	r.ornaments |= n.Ornaments
	r.amounts = r.amounts || isAmount(n)
	d.add(n)
	return true
}

// ornate observes field i and parses it, unless it is NULL or is no number.
func (r *Reader) ornate(f *Fields, i int) bool {
	switch value := r.general(f, i); {
	case value == "":
		r.buffer.SetNull(i)
	case r.rules.number(&r.number, value, f.quoted(i), r.reading.form):
		return true
	default:
		r.reject(f, i)
	}
	return false
}

func minMax(v *vec.Vector) (lo, hi int64) {
	if lo, hi = simd.MinMax(vec.Data[int64](v), v.Valid); lo > hi {
		return 0, 0
	}
	return lo, hi
}

// bounded gives a vector of 64-bit integers its bounds and its narrowest layout.
func (r *Reader) bounded(v *vec.Vector, lo, hi int64) *vec.Vector {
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

// exact returns a number as a value of an integer or decimal type. A declared
// type takes whatever a cast would, but an integer type drops no digits. An
// inferred one takes only what would have been inferred as that type.
func exact(n *textconv.Number, t types.Type, declared bool) (wide.Int128, bool) {
	x, whole, ok := n.Scaled(int(t.Scale))
	switch {
	case declared:
		return x, ok && (whole || t.Kind == types.Decimal)
	case t.Kind == types.Decimal:
		return x, ok && n.Scale() <= int(t.Scale) && n.WholeDigits()+int(t.Scale) <= wide.MaxDigits
	}
	return x, ok && n.Integer && (t.Kind == types.HugeInt || x.IsInt64())
}

func (r *Reader) readFloats(f *Fields) *vec.Vector {
	t := r.reading.Type
	v := r.buffer.Reset(t, vec.F64, len(f.Spans))
	floats, bits := vec.Data[float64](v), 8*vec.PhysOf(t).Size()
	quick := r.plainly(f) && r.markSettled()
	style, d := r.reading.form.style(), &r.digits[r.reading.form-decimalPoint]
	// A plain number with no more places and digits than these tells nothing new.
	places, digits := min(d.scale, maxLongScale), doubleDigits
	if !quick || bits != 64 || !d.fraction {
		places = -1
	} else if d.scale > maxLongScale {
		digits += 2
	}
	for i := range floats {
		if p, ok := textconv.ParsePlain(f.text(i), style); ok && p.Frac <= places && p.Below(digits) {
			floats[i] = p.Float()
			continue
		}
		if floats[i] = 0; quick && r.plain(f, i, true) || r.ornate(f, i) {
			var ok bool
			if floats[i], ok = r.number.Float(bits); !ok {
				r.reject(f, i)
			}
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

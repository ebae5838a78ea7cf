// Package group turns the keys of rows into dense group ids. It knows nothing of
// aggregates.
//
// Direct computes an id from keys of a small range, and its ids are in key order.
// Hash numbers any keys as they first come. Rows that arrive sorted need neither:
// their ids count the changes of key.
package group

import (
	"math"
	"math/bits"
	"sort"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// maxSlots keeps every id, and the products that make it, within 32 bits.
const maxSlots = 1 << 30

// Direct numbers every combination of some keys, as a number whose digits are the
// keys, the first most significant. It is immutable, so workers share one.
type Direct struct {
	digits []digit
	slots  int
}

// digit is one key: its dictionary code, or its value minus least.
type digit struct {
	t        types.Type
	dict     *vec.Dict
	least    int64
	width    uint32 // the number of values, and one more for NULL, which is last
	nullable bool
	stride   uint32
}

// NewDirect returns the numbering of keys with the given domains, or nil if they
// do not promise at most limit combinations, in key order.
func NewDirect(typs []types.Type, domains []flow.Domain, limit int) *Direct {
	own := make([]flow.Domain, len(domains))
	for i, d := range domains {
		if d.Dict != nil && (!d.Dict.Sorted || hasNegativeZero(d.Dict.Values)) {
			d.Dict = nil
		}
		if k := typs[i].Kind; k == types.Boolean || k == types.Null {
			d.Bounds = vec.Between(0, 1)
		}
		own[i] = d
	}
	return number(typs, own, limit)
}

// hasNegativeZero reports whether one of some ascending entries is -0, which Keys
// would give as it is, where a key must be +0.
func hasNegativeZero(entries *vec.Vector) bool {
	if !entries.Type.IsFloat() {
		return false
	}
	below := sort.Search(entries.Len, func(i int) bool { return entries.Float64(i) > 0 || math.IsNaN(entries.Float64(i)) })
	return below > 0 && entries.Float64(below-1) == 0 && math.Signbit(entries.Float64(below-1))
}

// number is NewDirect for any dictionaries.
func number(typs []types.Type, domains []flow.Domain, limit int) *Direct {
	d := &Direct{digits: make([]digit, len(typs)), slots: 1}
	for i := len(typs) - 1; i >= 0; i-- {
		dom := domains[i]
		if dom.Dict != nil {
			dom.Bounds = vec.Between(0, int64(dom.Dict.Values.Len-1))
		}
		width := uint64(dom.Bounds.Max - dom.Bounds.Min)
		if !dom.Bounds.Known || width >= maxSlots {
			return nil
		}
		if width++; !dom.NoNulls {
			width++
		}
		if uint64(d.slots)*width > uint64(min(limit, maxSlots)) {
			return nil
		}
		d.digits[i] = digit{typs[i], dom.Dict, dom.Bounds.Min, uint32(width), !dom.NoNulls, uint32(d.slots)}
		d.slots *= int(width)
	}
	return d
}

// Slots is the number of ids.
func (d *Direct) Slots() int { return d.slots }

// Scratch is one worker's space for one Direct. The zero Scratch is ready.
type Scratch struct {
	ids   []uint32
	flat  vec.Buffer
	ints  []int64
	valid vec.Mask
	bufs  []vec.Buffer
	cols  []*vec.Vector
}

// IDs returns the id of each of n rows. A row outside the domains, as an
// unselected one may be, gets an arbitrary id below Slots.
func (d *Direct) IDs(s *Scratch, cols []*vec.Vector, n int) []uint32 {
	s.ids = vec.Resize(s.ids, n)
	for i := range d.digits {
		g, v := &d.digits[i], cols[i]
		if g.dict == nil {
			v = s.flat.Convert(v, min(v.ValuePhys(), vec.I64))
		}
		switch v.Phys {
		case vec.I8:
			addDigit(s.ids, vec.Data[int8](v), v.Valid, g, i == 0)
		case vec.I16:
			addDigit(s.ids, vec.Data[int16](v), v.Valid, g, i == 0)
		case vec.I32:
			addDigit(s.ids, vec.Data[int32](v), v.Valid, g, i == 0)
		default:
			addDigit(s.ids, vec.Data[int64](v), v.Valid, g, i == 0)
		}
	}
	return s.ids
}

func addDigit[T vec.Int](ids []uint32, x []T, valid vec.Mask, g *digit, first bool) {
	least, last := uint32(g.least), g.width-1
	simd.AddKeys(ids, x[:len(ids)], least, last, g.stride, first)
	if valid == nil {
		return
	}
	for w := range vec.Words(len(ids)) {
		for nulls := vec.Mask(nil).Word(w, len(ids)) &^ valid[w]; nulls != 0; nulls &= nulls - 1 {
			i := w<<6 + bits.TrailingZeros64(nulls)
			ids[i] += (last - min(uint32(x[i])-least, last)) * g.stride
		}
	}
}

// of stores the digit of each id in dst. It divides by multiplying, which is exact for numbers under maxSlots.
func (g *digit) of(dst, ids []uint32) []uint32 {
	const one = 1 << 63
	perStride, perWidth, width := one/uint64(g.stride)+1, one/uint64(g.width)+1, uint64(g.width)
	dst = dst[:len(ids)]
	for i, id := range ids {
		above, _ := bits.Mul64(2*uint64(id), perStride)
		higher, _ := bits.Mul64(2*above, perWidth)
		dst[i] = uint32(above - higher*width)
	}
	return dst
}

// Keys returns the key columns of about a batch of ids.
func (d *Direct) Keys(s *Scratch, ids []uint32) []*vec.Vector {
	s.bufs, s.cols = vec.Resize(s.bufs, len(d.digits)), vec.Resize(s.cols, len(d.digits))
	s.ints = vec.Resize(s.ints, len(ids))
	for k, g := range d.digits {
		values := int64(g.width)
		if g.nullable {
			values--
		}
		bounds := vec.Between(g.least, g.least+values-1)
		v := s.bufs[k].Reset(g.t, vec.Narrowest(bounds.Min, bounds.Max), len(ids))
		if v.Dict = g.dict; g.dict == nil {
			v.Bounds = bounds
		}
		digits := ids
		if len(d.digits) > 1 {
			s.ids = vec.Resize(s.ids, len(ids))
			digits = g.of(s.ids, ids)
		}
		simd.Convert(s.ints, vec.Cast[int32](digits))
		if g.nullable {
			simd.Within(s.valid.Fill(len(ids), false), s.ints, values, values, true)
			if s.valid.Count(len(ids)) < len(ids) {
				copy(s.bufs[k].Validity(), s.valid)
				simd.SelectInts(s.ints, s.ints, s.valid)
			}
		}
		simd.Arithmetic(simd.Plus, s.ints, s.ints, []int64{g.least})
		switch v.Phys {
		case vec.I8:
			simd.Narrow(vec.Data[int8](v), s.ints)
		case vec.I16:
			simd.Narrow(vec.Data[int16](v), s.ints)
		case vec.I32:
			simd.Narrow(vec.Data[int32](v), s.ints)
		default:
			copy(vec.Data[int64](v), s.ints)
		}
		s.cols[k] = v
	}
	return s.cols
}

// Domain is what holds for column i as Keys returns it.
func (d *Direct) Domain(i int) flow.Domain {
	g := d.digits[i]
	dom := flow.Domain{NoNulls: !g.nullable, Dict: g.dict}
	if last := int64(g.width) - 1; g.dict == nil {
		if g.nullable {
			last--
		}
		dom.Bounds = vec.Between(g.least, g.least+last)
	}
	return dom
}

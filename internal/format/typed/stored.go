package typed

import (
	"encoding/binary"
	"math"
	"unicode/utf8"
	"unsafe"

	"github.com/sumac/sumac/internal/chars"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Unit says how a stored integer becomes a value. The zero Unit keeps it.
type Unit struct {
	Unsigned bool
	Times    int64 // a factor, if not zero
	Over     int64 // a divisor, if not zero; the quotient is rounded down
	// Endless says that the extreme counts of nanoseconds stand for infinities, as
	// those of other timestamps and of dates always do.
	Endless bool
}

// Ints turns stored integers into values. A result is valid until the next
// call. The zero Ints is ready.
type Ints struct {
	// Cut is set once a Unit's divisor has left a remainder.
	Cut         bool
	buf, narrow vec.Buffer
	v           vec.Vector
}

// Values returns raw, a flat vector of any integer layout, as values of its
// Type with tight Bounds. A value outside the type's range is an error.
func (c *Ints) Values(raw *vec.Vector, u Unit) (*vec.Vector, error) {
	c.v = *raw
	v := &c.v
	v.Bounds = c.measure(v)
	if k := v.Type.Kind; k == types.Date || k == types.Timestamp || k == types.TimestampNS && u.Endless {
		if end := int64(math.MaxInt64) >> (64 - 8*v.Phys.Size()); v.Bounds.Max == end || v.Bounds.Min == -end {
			return nil, fault.New(fault.Unsupported, "an infinite %s cannot be read; write it as NULL or as a finite value", v.Type)
		}
	}
	if u.Times != 0 || u.Over != 0 || u.Unsigned && v.Bounds.Min < 0 {
		var err error
		if v, err = c.rescale(raw, u); err != nil {
			return nil, err
		}
		v.Bounds = c.measure(v)
	}
	lo, hi := limits(v.Type)
	inside := func(x wide.Int128) bool { return !x.Less(lo) && !hi.Less(x) }
	if b := v.Bounds; !b.Known || !inside(wide.From64(b.Min)) || !inside(wide.From64(b.Max)) {
		for i := range v.Len {
			if v.Valid.Has(i) && !inside(v.Int128(i)) {
				return nil, outOfRange(v.Int128(i), v.Type)
			}
		}
	}
	if p := vec.PhysOf(v.Type); p < v.Phys || v.Phys == vec.I128 && v.Bounds.Known {
		v = c.narrow.Convert(v, min(p, vec.I64))
	}
	return v, nil
}

func outOfRange(x wide.Int128, t types.Type) error {
	return fault.New(fault.Input, "the stored number %s is out of range for %s", x, t)
}

func (c *Ints) rescale(raw *vec.Vector, u Unit) (*vec.Vector, error) {
	p := vec.I64
	if u.Unsigned && raw.Phys == vec.I64 {
		p = vec.I128
	}
	out := c.buf.Reset(raw.Type, p, raw.Len)
	out.Valid = raw.Valid
	stored := vec.Data[int64](c.narrow.Convert(raw, vec.I64))
	if p == vec.I128 {
		for i, x := range stored {
			vec.Cast[wide.Int128](out.Data)[i] = wide.Int128{Lo: uint64(x)}
		}
		return out, nil
	}
	values, most := vec.Data[int64](out), math.MaxInt64/max(1, u.Times)
	for i, x := range stored {
		switch {
		case !raw.Valid.Has(i):
			x = 0
		case u.Unsigned:
			x &= 1<<(8*raw.Phys.Size()) - 1
		case u.Over != 0:
			rest := x % u.Over
			x, c.Cut = x/u.Over+rest>>63, c.Cut || rest != 0
		case x > most || x < -most:
			return nil, outOfRange(wide.From64(x), raw.Type)
		default:
			x *= u.Times
		}
		values[i] = x
	}
	return out, nil
}

// limits returns the least and the greatest value of an integer-like type.
func limits(t types.Type) (lo, hi wide.Int128) {
	switch {
	case t.Kind == types.Decimal:
		hi = wide.Pow10[t.Precision].Sub(wide.From64(1))
		return hi.Neg(), hi
	case t.Kind == types.Time:
		return lo, wide.From64(vec.MicrosPerDay)
	case vec.PhysOf(t) == vec.I128:
		return wide.Int128{Hi: math.MinInt64}, wide.Int128{Lo: math.MaxUint64, Hi: math.MaxInt64}
	}
	most := int64(math.MaxInt64) >> (64 - 8*vec.PhysOf(t).Size())
	return wide.From64(^most), wide.From64(most)
}

// measure returns the tight bounds of v's valid rows, unless one is over 64 bits.
func (c *Ints) measure(v *vec.Vector) vec.Bounds {
	if v.Phys == vec.I128 {
		for i, x := range vec.Data[wide.Int128](v) {
			if !x.IsInt64() && v.Valid.Has(i) {
				return vec.Bounds{}
			}
		}
	}
	if b := c.narrow.Measure(v); b.Known {
		return b
	}
	return vec.Between(0, 0)
}

// Float16 returns the value of a half-precision float.
func Float16(bits uint16) float32 {
	sign, exp, frac := uint32(bits>>15)<<31, uint32(bits>>10&31), uint32(bits&1023)
	switch exp {
	case 0:
		return math.Float32frombits(sign | math.Float32bits(float32(frac)*0x1p-24))
	case 31:
		return math.Float32frombits(sign | 255<<23 | frac<<13)
	}
	return math.Float32frombits(sign | (exp-15+127)<<23 | frac<<13)
}

// BigEndian returns the two's-complement integer in b, and whether it fits.
func BigEndian(b []byte) (x wide.Int128, ok bool) {
	if len(b) > 0 {
		x = wide.From64(int64(int8(b[0])) >> 7)
	}
	for _, digit := range b {
		if x.Hi<<8>>8 != x.Hi {
			return x, false
		}
		x = wide.Int128{Lo: x.Lo<<8 | uint64(digit), Hi: x.Hi<<8 | int64(x.Lo>>56)}
	}
	return x, true
}

// AppendBigEndian appends the 16 bytes of x.
func AppendBigEndian(dst []byte, x wide.Int128) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(x.Hi)), x.Lo)
}

// FlipUUID turns the 128 bits of a UUID into its value in a vector, and back.
func FlipUUID(x wide.Int128) wide.Int128 {
	x.Hi ^= math.MinInt64
	return x
}

// CheckText returns an error unless the valid rows of a flat VARCHAR vector are
// UTF-8. Its spans must ascend, and not overlap.
func CheckText(v *vec.Vector) error {
	spans := vec.Data[vec.Span](v)
	if len(spans) == 0 {
		return nil
	}
	if last := spans[len(spans)-1]; chars.IsASCII(unsafe.String(unsafe.SliceData(v.Heap), len(v.Heap))[spans[0].Off : last.Off+last.Len]) {
		return nil
	}
	for i, s := range spans {
		if text := v.Heap[s.Off:][:s.Len]; v.Valid.Has(i) && !utf8.Valid(text) {
			return fault.New(fault.Input, "the text %.40q is not valid UTF-8", text)
		}
	}
	return nil
}

// CutNotice is what to tell the user when Ints.Cut is set.
const CutNotice = "times and intervals are kept to the microsecond: finer digits in the input were dropped"

package agg

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// ErrUndecided is returned for a product so close to half way between two doubles
// that the bits kept cannot tell its side. Reading the input again with a larger
// Tuning.ProductWords can.
var ErrUndecided = errors.New("a product is too close to half way between two doubles to be rounded in one pass over its input")

// ProductWords is the usual width of a product's significand.
const ProductWords = 4

func bindProduct(f *Func) error {
	f.Type, f.bounded = types.Of(types.Double), true
	f.newState = func(c Config) State {
		words := max(ProductWords, c.Env.Tuning.ProductWords)
		return &products{acct: c.Env.Mem, scale: int64(f.Args[0].Scale), stride: significand + words, full: make([]uint64, 2*words)}
	}
	return f.needNumbers()
}

// A factor is a product's state, as words. Its finite, non-zero values multiply to
// significand × 2^exponent / 10^tens, or by at most two units more for each cut.
type factor []uint64

// The words of a factor.
const (
	flags       = iota
	exponent    // signed
	tens        // the sum of the decimals' scales
	cuts        // how often bits were dropped
	significand // and on: least word first, top bit set; zero for a product of nothing
)

// The flags.
const (
	isNegative = 1 << iota
	hasRows
	hasZero
	hasInfinity
	hasNaN
)

type products struct {
	acct   *mem.Account
	scale  int64
	stride int
	words  []uint64
	full   []uint64
	other  factor
}

func (p *products) group(g uint32) factor { return p.words[int(g)*p.stride:][:p.stride] }

// multiply multiplies f by y × 2^exp. y's top word is not zero, and it has no more
// words than f's significand.
func (p *products) multiply(f factor, y []uint64, exp int64) {
	x := f[significand:]
	n := len(x)
	if x[n-1] == 0 {
		x[n-1], f[exponent] = 1<<63, uint64(1-64*n)
	}
	full := p.full[:n+len(y)]
	clear(full)
	for i, b := range y {
		var carry uint64
		for j, a := range x {
			hi, lo := bits.Mul64(a, b)
			lo, c := bits.Add64(lo, carry, 0)
			hi += c
			full[i+j], c = bits.Add64(full[i+j], lo, 0)
			carry = hi + c
		}
		full[i+n] = carry
	}
	drop := 64*len(y) - bits.LeadingZeros64(full[len(full)-1])
	word, shift := drop>>6, uint(drop&63)
	lost := full[word] & (1<<shift - 1)
	for _, w := range full[:word] {
		lost |= w
	}
	for j := range x {
		if x[j] = full[word+j] >> shift; shift != 0 {
			x[j] |= full[word+j+1] << (64 - shift)
		}
	}
	f[exponent] += uint64(exp + int64(drop))
	f[cuts] += min(1, lost)
}

// combine multiplies f by g, which may be f.
func (p *products) combine(f, g factor) {
	f[flags] = (f[flags]|g[flags])&^isNegative | (f[flags]^g[flags])&isNegative
	f[tens] += g[tens]
	f[cuts] += g[cuts]
	if g[len(g)-1] != 0 {
		p.multiply(f, g[significand:], int64(g[exponent]))
	}
}

func (p *products) Grow(n int) (err error) {
	p.words, err = mem.Grow(p.acct, p.words, n*p.stride)
	return err
}

func (p *products) Update(in *Input) error {
	v := in.Args[0]
	for i := range in.Len {
		if !in.Sel.Has(i) {
			continue
		}
		f := p.group(in.Group(i))
		var hi, lo uint64
		var exp int
		var negative bool
		if v.Phys.IsInt() {
			x := v.Int128(i)
			hi, lo = x.Magnitude()
			negative = x.Hi < 0
		} else {
			x := v.Float64(i)
			mant, e := wide.Unpack(math.Abs(x))
			lo, exp, negative = uint64(mant), e, math.Signbit(x)
			if math.IsNaN(x) {
				f[flags] |= hasNaN
			} else if math.IsInf(x, 0) {
				f[flags] |= hasInfinity
			}
		}
		if f[flags] |= hasRows; negative {
			f[flags] ^= isNegative
		}
		switch f[tens] += uint64(p.scale); {
		case hi != 0:
			p.multiply(f, []uint64{lo, hi}, 0)
		case lo != 0:
			p.multiply(f, []uint64{lo}, int64(exp))
		default:
			f[flags] |= hasZero
		}
	}
	return nil
}

func (p *products) Merge(src State, from, to []uint32) error {
	for i, g := range from {
		p.combine(p.group(to[i]), src.(*products).group(g))
	}
	return nil
}

func (p *products) Seal() error { return nil }

// Encode writes the words of a factor that has rows, least byte first.
func (p *products) Encode(dst []byte, group uint32) ([]byte, error) {
	if f := p.group(group); f[flags] != 0 {
		for _, w := range f {
			dst = binary.LittleEndian.AppendUint64(dst, w)
		}
	}
	return dst, nil
}

// Decode needs no rescaling, since a factor carries its own power of ten.
func (p *products) Decode(group uint32, src []byte, _ *Origin) error {
	if len(src) == 0 {
		return nil
	}
	if len(src) != 8*p.stride {
		return errDamaged
	}
	p.other = p.other[:0]
	for word := range slices.Chunk(src, 8) {
		p.other = append(p.other, binary.LittleEndian.Uint64(word))
	}
	p.combine(p.group(group), p.other)
	return nil
}

func (p *products) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	v := out.Reset(types.Of(types.Double), vec.F64, hi-lo)
	for i := range hi - lo {
		f, x := p.group(uint32(lo+i)), 0.0
		switch {
		case f[flags]&hasRows == 0:
			out.SetNull(i)
		case f[flags]&hasNaN != 0 || f[flags]&hasZero != 0 && f[flags]&hasInfinity != 0:
			x = vec.NaN
		case f[flags]&hasInfinity != 0:
			x = math.Inf(1)
		case f[flags]&hasZero == 0:
			var err error
			if x, err = p.round(f); err != nil {
				return nil, err
			}
		}
		if f[flags]&isNegative != 0 && !math.IsNaN(x) {
			x = -x
		}
		vec.Data[float64](v)[i] = x
	}
	return v, nil
}

// round rounds the least and the greatest value that f can stand for. They must agree.
func (p *products) round(f factor) (float64, error) {
	// 10^tens is 5^tens × 2^tens, found by squaring with the same bounded error.
	p.other = vec.Resize(p.other, p.stride)
	power := p.other
	clear(power)
	p.multiply(power, []uint64{1}, 0)
	for bit := bits.Len64(f[tens]) - 1; bit >= 0; bit-- {
		if p.combine(power, power); f[tens]>>bit&1 != 0 {
			p.multiply(power, []uint64{10}, 0)
		}
	}
	const farOut = 1 << 12 // of the range of doubles
	exp := int(max(-farOut, min(farOut, int64(f[exponent]-power[exponent]))))
	least, most := f.bounds()
	below, above := power.bounds()
	x := wide.Ratio(least.Scale(exp), above)
	if x != wide.Ratio(most.Scale(exp), below) {
		return 0, fault.New(fault.Value, "%w", ErrUndecided)
	}
	return x, nil
}

// bounds returns f's significand, and that plus all that the cuts can have lost.
func (f factor) bounds() (least, most *wide.Num) {
	var digits []int64
	for _, w := range f[significand:] {
		digits = append(digits, int64(uint32(w)), int64(w>>32))
	}
	least = new(wide.Num).SetDigits(digits, 32, 0)
	// A cut loses under two units; four leaves room for their compounding.
	return least, new(wide.Num).Add(least, new(wide.Num).SetInt(wide.Int128{Lo: f[cuts]}).Scale(2))
}

func (p *products) Reset() { p.words = p.words[:0] }

func (p *products) Free() { mem.Free(p.acct, p.words) }

package agg

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// selectedFractions is the most fractions for which selecting each beats sorting once.
const selectedFractions = 4

// fraction is num/den, from 0 to 1, counted from the greatest value if reversed.
type fraction struct {
	num, den wide.Int128
	reversed bool
}

var half = fraction{num: wide.From64(1), den: wide.From64(2)}

// of returns the whole part of n × f, and the remainder, in units of 1/den.
func (f fraction) of(n int) (whole int, rest wide.Int128) {
	if f.den.Hi == 0 {
		hi, lo := bits.Mul64(uint64(n), f.num.Lo)
		q, r := bits.Div64(hi, lo, f.den.Lo)
		return int(q), wide.Int128{Lo: r}
	}
	product := new(big.Int).Mul(big.NewInt(int64(n)), f.num.Big())
	q, r := product.QuoRem(product, f.den.Big(), new(big.Int))
	rest, _ = wide.FromBig(r)
	return int(q.Int64()), rest
}

// fractionOf takes a number as written, which for a float is its shortest form.
// A negative one counts from the greatest value.
func fractionOf(name string, x vec.Value) (fraction, error) {
	r, ok := new(big.Rat), !x.Null && x.Type.IsNumber()
	switch {
	case ok && x.Type.IsFloat():
		_, ok = r.SetString(strconv.FormatFloat(x.Float, 'e', -1, 8*vec.PhysOf(x.Type).Size()))
	case ok:
		r.SetFrac(x.Int.Big(), wide.Pow10[x.Type.Scale].Big())
	}
	if !ok || r.Num().CmpAbs(r.Denom()) > 0 {
		return fraction{}, fault.New(fault.Value, "%s takes a fraction from 0 to 1, or a list of them", name)
	}
	den, ok := wide.FromBig(r.Denom())
	if !ok {
		return fraction{}, fault.New(fault.Value, "%s takes a fraction of at most %d digits after the point", name, wide.MaxDigits)
	}
	num, _ := wide.FromBig(new(big.Int).Abs(r.Num()))
	return fraction{num, den, r.Sign() < 0}, nil
}

func bindMedian(f *Func) error {
	t := f.Args[0]
	return bindFractions(f, []fraction{half}, t.IsNumber() || t.IsTemporal())
}

func bindQuantile(continuous bool) func(*Func) error {
	return func(f *Func) error {
		if len(f.Params) == 0 {
			return fault.New(fault.Type, "%s takes a value and a constant fraction, as in %[1]s(x, 0.5)", f.Name)
		}
		written, isList := f.Params[:1], f.Params[0].Type.Kind == types.List && !f.Params[0].Null
		if isList {
			written = f.Params[0].List
		}
		fractions := make([]fraction, len(written))
		for i, x := range written {
			var err error
			if fractions[i], err = fractionOf(f.Name, x); err != nil {
				return err
			}
		}
		// A zero has no sign of its own, so it takes that of the list.
		negative := slices.ContainsFunc(fractions, func(q fraction) bool { return q.reversed })
		for i, q := range fractions {
			fractions[i].reversed = (q.reversed || negative && q.num.IsZero()) != (len(f.Params) > 1)
		}
		err := bindFractions(f, fractions, continuous)
		if isList {
			f.Type = types.ListOf(f.Type)
		}
		return err
	}
}

// Reversed returns a quantile or a mode as if written WITHIN GROUP (ORDER BY x DESC).
// Any other function is returned as it is.
func (f *Func) Reversed() *Func {
	g := *f
	switch f.Name {
	case "mode":
		g.Params = []vec.Value{vec.BoolOf(true)}
	case "quantile_cont", "quantile_disc":
		g.Params = []vec.Value{f.Params[0], vec.BoolOf(true)}
		_ = bindQuantile(f.Name == "quantile_cont")(&g) // f has passed the same checks
	default:
		return f
	}
	return &g
}

func bindFractions(f *Func, fractions []fraction, continuous bool) error {
	switch t := f.Args[0]; {
	case !continuous:
		f.Type = t
	case t.IsNumber():
		f.Type = types.Of(types.Double)
	case t.Kind == types.Date:
		f.Type = types.Of(types.Timestamp)
	case t.IsTemporal():
		f.Type = t
	default:
		return f.refuse("a number, a date, a time or an interval")
	}
	f.newState = func(cfg Config) State {
		return &quantileState{bag: newBag(cfg), fractions: fractions, continuous: continuous}
	}
	return nil
}

type quantileState struct {
	bag
	fractions  []fraction
	continuous bool
	lo, hi     []byte
	x, y       wide.Num
	work       [3]wide.Num
}

func (s *quantileState) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	t, width := s.cfg.Func.Type, len(s.fractions)
	if t.Kind != types.List || t == s.cfg.Func.Args[0] {
		return s.finishEach(out, lo, hi, func(row int) error { return s.quantile(out, row, s.fractions[0]) })
	}
	child := out.Inner().Reset(t.ElemType(), vec.PhysOf(t.ElemType()), (hi-lo)*width)
	clear(child.Data)
	v, err := s.finishEach(out, lo, hi, func(row int) (err error) {
		vec.Data[vec.Span](out.Vector())[row] = vec.Span{Off: uint32(row * width), Len: uint32(width)}
		if width > selectedFractions {
			err = s.view.order()
		}
		for i := 0; i < width && err == nil; i++ {
			err = s.quantile(out.Inner(), row*width+i, s.fractions[i])
		}
		return err
	})
	out.Vector().Child = child
	return v, err
}

// quantile stores one quantile of the open group.
func (s *quantileState) quantile(out *vec.Buffer, row int, f fraction) (err error) {
	n := s.view.n
	if !s.continuous {
		rank, rest := f.of(n)
		if rest.IsZero() {
			rank = max(0, rank-1)
		}
		if f.reversed {
			rank = n - 1 - rank
		}
		if s.lo, _, err = s.view.pair(s.lo[:0], nil, rank, false); err == nil {
			readValue(out, row, s.lo)
		}
		return err
	}
	if f.reversed {
		f.num = f.den.Sub(f.num)
	}
	rank, rest := f.of(n - 1)
	if s.view.loaded.Words != nil && s.cfg.Func.Args[0].IsFloat() {
		a, b, err := s.view.wordPair(rank, !rest.IsZero())
		vec.Data[float64](out.Vector())[row] = s.between(rankFloat(a), rankFloat(b), rest, f.den)
		return err
	}
	if s.lo, s.hi, err = s.view.pair(s.lo[:0], s.hi[:0], rank, !rest.IsZero()); err != nil {
		return err
	}
	if rest.IsZero() || bytes.Equal(s.lo, s.hi) {
		s.hi, rest, f.den = append(s.hi[:0], s.lo...), wide.Int128{}, wide.From64(1)
	}
	return s.interpolate(out, row, rest, f.den)
}

// interpolate stores the value that lies weight/den of the way from s.lo to s.hi.
func (s *quantileState) interpolate(out *vec.Buffer, row int, weight, den wide.Int128) error {
	t := s.cfg.Func.Args[0]
	if t.IsTemporal() && t.Kind != types.Date && weight.IsZero() {
		readValue(out, row, s.lo)
		return nil
	}
	a, _, _ := readInt(s.lo)
	b, _, _ := readInt(s.hi)
	if t.IsFloat() {
		vec.Data[float64](out.Vector())[row] = s.between(rankFloat(a.Int64()), rankFloat(b.Int64()), weight, den)
		return nil
	}
	if t.IsNumber() && a.IsInt64() && b.IsInt64() && den.IsInt64() {
		sum := wide.Mul64(a.Int64(), den.Sub(weight).Int64()).Add(wide.Mul64(b.Int64(), weight.Int64()))
		vec.Data[float64](out.Vector())[row] = wide.Quotient(sum, den, -int(t.Scale))
		return nil
	}
	s.x.SetInt(a)
	s.y.SetInt(b)
	return storeRatio(out, row, t, s.mix(weight, den), s.y.SetInt(den))
}

// mix returns s.x × (den - weight) + s.y × weight.
func (s *quantileState) mix(weight, den wide.Int128) *wide.Num {
	z, left, right := &s.work[0], &s.work[1], &s.work[2]
	left.Mul(&s.x, z.SetInt(den.Sub(weight)))
	right.Mul(&s.y, z.SetInt(weight))
	return z.Add(left, right)
}

func (s *quantileState) between(a, b float64, weight, den wide.Int128) float64 {
	const halvesExactly = 0x1p-1021
	switch {
	case weight.IsZero() || math.Float64bits(a) == math.Float64bits(b):
		return a
	case b != b || math.IsInf(a, -1) && math.IsInf(b, 1):
		return vec.NaN
	case math.IsInf(a, 0) || math.IsInf(b, 0):
		return a + b
	case den == half.den && min(math.Abs(a), math.Abs(b)) >= halvesExactly:
		return float64(a/2) + float64(b/2)
	}
	x, low := wide.Unpack(a)
	y, high := wide.Unpack(b)
	left, right := den.Sub(weight).Int64(), weight.Int64()
	if high < low {
		x, y, low, high, left, right = y, x, high, low, right, left
	}
	if den.IsInt64() && high-low+bits.Len64(den.Lo) < 63 {
		return wide.Mean(wide.Mul64(x, left).Add(wide.Mul64(y, right<<(high-low))), low, den.Int64())
	}
	s.x.SetFloat(a)
	s.y.SetFloat(b)
	return wide.Ratio(s.mix(weight, den), s.y.SetInt(den))
}

// storeRatio rounds num/den, which is in the stored units of type from, to out's
// type: a DOUBLE, or a whole number of a temporal type's unit.
func storeRatio(out *vec.Buffer, row int, from types.Type, num, den *wide.Num) error {
	v := out.Vector()
	if v.Type.Kind == types.Double {
		if from.Scale > 0 {
			den = new(wide.Num).Mul(den, new(wide.Num).SetInt(wide.Pow10[from.Scale]))
		}
		vec.Data[float64](v)[row] = wide.Ratio(num, den)
		return nil
	}
	ratio := num.Rat()
	switch {
	case from.Kind == types.Date:
		ratio.Mul(ratio, big.NewRat(vec.MicrosPerDay, 1))
	case from.Kind == types.TimestampNS && v.Type.Kind == types.Interval:
		ratio.Mul(ratio, big.NewRat(1, 1000))
	}
	x, _ := wide.Nearest(ratio.Quo(ratio, den.Rat()), wide.ToEven) // far below 128 bits
	days, rest := x.QuoRem(wide.From64(vec.MicrosPerDay))
	switch {
	case v.Type.Kind == types.Interval && days == wide.From64(int64(int32(days.Lo))):
		vec.Data[vec.Period](v)[row] = vec.Period{Days: int32(days.Lo), Micros: rest.Int64()}
	case v.Type.Kind != types.Interval && x.IsInt64():
		out.SetInt(row, x)
	default:
		return fault.New(fault.Value, "a quantile of %s values is out of the range of %s", from, v.Type)
	}
	return nil
}

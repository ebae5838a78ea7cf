package agg

import (
	"math"
	"math/big"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func (f *Func) setFormula(t types.Type, finish func(*totals, *vec.Buffer) error, terms ...term) error {
	f.Type, f.bounded, f.formula = t, true, &formula{terms: terms, finish: finish}
	return nil
}

// setTotal is setFormula for a result that does not depend on the number of rows.
func (f *Func) setTotal(t types.Type, finish func(*totals, *vec.Buffer) error, terms ...term) error {
	err := f.setFormula(t, finish, terms...)
	f.formula.anyRows = true
	return err
}

func bindCount(f *Func) error {
	return f.setFormula(types.Of(types.BigInt), func(t *totals, out *vec.Buffer) error {
		copy(vec.Data[int64](out.Reset(f.Type, vec.I64, len(t.counts))), t.counts)
		return nil
	})
}

func bindCountIf(f *Func) error {
	if f.Args[0].Kind != types.Boolean && !f.Args[0].IsNumber() {
		return f.refuse("a condition")
	}
	f.Args[0] = types.Of(types.Boolean)
	return f.setFormula(types.Of(types.BigInt), func(t *totals, out *vec.Buffer) error {
		err := finishIntegers(t, out)
		out.Vector().Valid = nil
		return err
	}, x1)
}

func bindBool(f *Func) error {
	if f.Args[0].Kind != types.Boolean {
		return f.refuse("a BOOLEAN")
	}
	f.idempotent = true
	return f.setFormula(f.Args[0], func(t *totals, out *vec.Buffer) error {
		result := t.start(out, vec.I8).Data
		for i, n := range t.counts {
			trues, _ := t.sum(0, i).Int()
			result[i] = byte(vec.BoolOf(trues.Int64() == n || f.Name == "bool_or" && !trues.IsZero()).Int.Lo)
			t.release()
		}
		return nil
	}, x1)
}

func bindSum(f *Func) error {
	switch t := f.Args[0]; {
	case t.IsFloat():
		return f.setTotal(types.Of(types.Double), finishFloats, x1)
	case t.IsInteger() || t.Kind == types.Boolean:
		return f.setTotal(types.Of(types.HugeInt), finishIntegers, x1)
	case t.Kind == types.Decimal:
		return f.setTotal(types.DecimalOf(wide.MaxDigits, int(t.Scale)), finishIntegers, x1)
	case t.Kind == types.Time:
		return f.setTotal(types.Of(types.Interval), finishPeriods(false), x1)
	case t.Kind == types.Interval:
		return f.setTotal(t, finishPeriods(false), periodTerms...)
	}
	return f.refuse("numbers, times or intervals")
}

func bindSumWrap(f *Func) error {
	if !f.Args[0].IsInteger() {
		return f.refuse("integers")
	}
	return f.setTotal(types.Of(types.BigInt), func(t *totals, out *vec.Buffer) error {
		result := vec.Data[int64](t.start(out, vec.I64))
		for i := range result {
			sum := t.sum(0, i)
			result[i] = sum.Digit(0, 32) + sum.Digit(32, 32)<<32
			t.release()
		}
		return nil
	}, x1)
}

func bindAvg(f *Func) error {
	switch t := f.Args[0]; {
	case t.IsNumber():
		return f.setFormula(types.Of(types.Double), finishMeans, x1)
	case t.Kind == types.Date:
		return f.setFormula(types.Of(types.Timestamp), finishRounded(big.NewRat(vec.MicrosPerDay, 1), wide.ToEven), x1)
	case t.Kind == types.Interval:
		return f.setFormula(t, finishPeriods(true), periodTerms...)
	case t.IsTemporal():
		return f.setFormula(t, finishRounded(big.NewRat(1, 1), wide.ToEven), x1)
	}
	return f.refuse("numbers, dates, times or intervals")
}

// Rounded returns the mean of integers or decimals as a function that rounds its
// exact value once, half away from zero, into the decimal type t. For any other
// function it reports false.
func (f *Func) Rounded(t types.Type) (*Func, bool) {
	if f.Name != "avg" || f.Type.Kind != types.Double || f.Args[0].IsFloat() {
		return nil, false
	}
	g := *f
	g.Type = t
	g.formula = &formula{terms: f.formula.terms, finish: finishRounded(wide.Tens(int(t.Scale)-int(f.Args[0].Scale)), wide.AwayFromZero)}
	return &g, true
}

// Exact is Rounded for a function that gives the mean as a fraction, in a BLOB.
func (f *Func) Exact() (*Func, bool) {
	g, ok := f.Rounded(types.Of(types.Blob))
	if ok {
		g.formula.finish = finishFractions
	}
	return g, ok
}

func finishFractions(t *totals, out *vec.Buffer) error {
	v, unit := t.start(out, vec.Spans), wide.Pow10[t.f.Args[0].Scale]
	for i, n := range t.counts {
		sum := t.sum(0, i)
		num, numFits := sum.Int()
		if den, denFits := unit.MulCheck(wide.From64(n)); numFits && denFits {
			out.SetTail(i, wide.AppendFraction(v.Heap, num, den))
		} else {
			mean := new(big.Rat).SetFrac(big.NewInt(1), new(big.Int).Mul(unit.Big(), big.NewInt(n)))
			out.SetTail(i, wide.Real{Rat: mean.Mul(mean, sum.Rat())}.Append(v.Heap))
		}
		t.release()
	}
	return nil
}

func (t *totals) overflow() error {
	hint := ""
	if t.f.Type.IsNumber() {
		hint = "; cast the argument to DOUBLE"
	}
	return fault.New(fault.Value, "the result of %s does not fit %s%s", t.f.Name, t.f.Type, hint)
}

// fits reports whether x is a value of the integer-like type t.
func fits(x wide.Int128, t types.Type) bool {
	if t.Kind == types.Decimal {
		return x.FitsDigits(int(t.Precision))
	}
	if size := vec.PhysOf(t).Size(); size < 16 {
		spare := 64 - 8*size
		return x.IsInt64() && x.Int64()<<spare>>spare == x.Int64()
	}
	return true
}

func finishIntegers(t *totals, out *vec.Buffer) error {
	low, high, _ := t.digits(0)
	if len(low) > 0 && high == nil {
		v := t.start(out, vec.I64)
		v.Bounds = vec.Between(simd.MinMax(low, nil))
		copy(vec.Data[int64](v), low)
		return nil
	}
	t.compact = vec.Resize(t.compact, len(t.counts))
	sums := t.compact
	for i := range sums {
		if low != nil {
			sums[i] = joined(low, high, i)
			continue
		}
		var ok bool
		if sums[i], ok = t.sum(0, i).Int(); !ok || !fits(sums[i], t.f.Type) {
			return t.overflow()
		}
		t.release()
	}
	var spill, size int64
	for _, x := range sums {
		spill |= x.Hi ^ x.Int64()>>63
		size |= x.Int64() ^ x.Hi
	}
	if spill != 0 {
		copy(vec.Data[wide.Int128](t.start(out, vec.I128)), sums)
		return nil
	}
	v := t.start(out, vec.I64)
	v.Bounds = vec.Between(^size, size)
	result := vec.Data[int64](v)
	for i, x := range sums {
		result[i] = x.Int64()
	}
	return nil
}

func finishFloats(t *totals, out *vec.Buffer) error {
	result := vec.Data[float64](t.start(out, vec.F64))
	if low, high, exp := t.digits(0); low != nil {
		roundDigits(result, low, high, exp)
		return nil
	}
	for i := range result {
		if result[i] = t.special(0, i); result[i] == 0 {
			result[i] = t.sum(0, i).Float()
		}
		t.release()
	}
	return nil
}

// asFloats returns two doubles that add up to low + high × 2^digitBits, if there are such.
func asFloats(low, high int64) (top, rest float64, ok bool) {
	high, low = high+low>>digitBits, low&(1<<digitBits-1)
	return float64(float64(high) * (1 << digitBits)), float64(low), uint64(high+1<<53) <= 1<<54
}

// roundDigits rounds what digits gave. A window's units are far from the ends of a double's range.
func roundDigits(dst []float64, low, high []int64, exp int) {
	unit, low := math.Ldexp(1, exp), low[:len(dst)]
	if high == nil {
		for i, x := range low {
			dst[i] = float64(x) * unit
		}
		return
	}
	for i, x := range high[:len(low)] {
		if top, rest, ok := asFloats(low[i], x); ok {
			dst[i] = float64(top+rest) * unit
		} else {
			dst[i] = wide.Scaled(joined(low, high, i), exp)
		}
	}
}

func finishMeans(t *totals, out *vec.Buffer) error {
	result := vec.Data[float64](t.start(out, vec.F64))
	low, high, exp := t.digits(0)
	if low != nil && exp != 0 {
		roundDigits(result, low, high, exp)
	}
	for i, n := range t.counts {
		switch {
		case n == 0:
		case low != nil && exp == 0:
			result[i] = wide.Quotient(joined(low, high, i), wide.From64(n), -int(t.f.Args[0].Scale))
		case low != nil && n&(n-1) == 0: // dividing by a power of two rounds nothing
			result[i] /= float64(n)
		case low != nil:
			result[i] = wide.Mean(joined(low, high, i), exp, n)
		default:
			if result[i] = t.special(0, i); result[i] == 0 {
				result[i] = wide.Ratio(t.sum(0, i), t.scaled(t.int(n), 0))
			}
			t.release()
		}
	}
	return nil
}

// finishRounded gives the mean times a factor, rounded to an integer.
func finishRounded(factor *big.Rat, tie wide.Tie) func(*totals, *vec.Buffer) error {
	up, upFits := wide.FromBig(factor.Num())
	down, downFits := wide.FromBig(factor.Denom())
	return func(t *totals, out *vec.Buffer) error {
		t.start(out, vec.PhysOf(t.f.Type))
		for i, n := range t.counts {
			if n == 0 {
				continue
			}
			sum := t.sum(0, i)
			a, ok := sum.Int()
			a, aFits := a.MulCheck(up)
			b, bFits := down.MulCheck(wide.From64(n))
			var mean wide.Int128
			if ok && upFits && downFits && aFits && bFits {
				mean, ok = wide.Divide(a, b, 0, tie)
			} else {
				exact := sum.Rat()
				mean, ok = wide.Nearest(exact.Quo(exact.Mul(exact, factor), big.NewRat(n, 1)), tie)
			}
			if !ok || !fits(mean, t.f.Type) {
				return t.overflow()
			}
			out.SetInt(i, mean)
			t.release()
		}
		return nil
	}
}

// periodTerms go from the least unit up, so that a sum of times is the first alone.
var periodTerms = []term{{x1.powers, micros}, {x1.powers, days}, {x1.powers, months}}

// finishPeriods gives the sum or the mean of intervals. In a mean, what is left
// of the months goes to the days, and what is left of those to the microseconds.
func finishPeriods(mean bool) func(*totals, *vec.Buffer) error {
	return func(t *totals, out *vec.Buffer) error {
		result := vec.Data[vec.Period](t.start(out, vec.Periods))
		for i, n := range t.counts {
			var parts [3]wide.Int128 // under 2^127: 2^63 values of 64 bits
			for k := range t.measures {
				parts[k], _ = t.sum(k, i).Int()
			}
			t.release()
			if count := wide.From64(n); mean && n > 0 {
				var rest wide.Int128
				parts[2], rest = parts[2].QuoRem(count)
				parts[1], rest = parts[1].Add(wide.Mul64(rest.Int64(), vec.DaysPerMonth)).QuoRem(count)
				parts[0], _ = wide.Divide(parts[0].Add(wide.Mul64(rest.Int64(), vec.MicrosPerDay)), count, 0, wide.ToEven)
			}
			if !parts[0].IsInt64() || !fits(parts[1], types.Of(types.Integer)) || !fits(parts[2], types.Of(types.Integer)) {
				return t.overflow()
			}
			result[i] = vec.Period{Months: int32(parts[2].Lo), Days: int32(parts[1].Lo), Micros: parts[0].Int64()}
		}
		return nil
	}
}

// oneNaN replaces any NaN by the one that is output.
func oneNaN(x float64) float64 {
	if math.IsNaN(x) {
		return vec.NaN
	}
	return x
}

// Package oracle computes aggregates for tests: slowly, from their textbook
// definitions, in math/big. It shares no arithmetic with the engine.
package oracle

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
	"github.com/sumac/sumac/internal/wide"
)

// Call names a function by its canonical name.
type Call struct {
	Name   string
	Params []vec.Value
	Result types.Type
}

// Aggregate returns the result over rows of arguments, given in the order that
// the call sees them. It reports false if the result does not fit its type, and
// panics for a function that it does not know.
func Aggregate(c Call, rows [][]vec.Value) (vec.Value, bool) {
	if !slices.Contains([]string{"first", "last", "list"}, c.Name) {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row []vec.Value) bool {
			if strings.HasSuffix(c.Name, "_null") {
				row = row[1:]
			}
			return slices.ContainsFunc(row, func(x vec.Value) bool { return x.Null })
		})
	}
	switch c.Name {
	case "count", "regr_count":
		return vec.IntOf(c.Result, int64(len(rows))), true
	case "approx_count_distinct", "entropy", "approx_top_k", "histogram":
		return c.frequencies(rows), true
	}
	if len(rows) == 0 && c.Name != "count_if" {
		return vec.NullOf(c.Result), true
	}
	var xs, ys []vec.Value
	for _, row := range rows {
		xs, ys = append(xs, row[0]), append(ys, row[len(row)-1])
	}
	if x, ok := c.pick(xs, ys); ok {
		return x, true
	}
	switch c.Name {
	case "sum", "avg", "count_if", "sum_wrap":
		return c.total(xs)
	case "regr_avgx":
		return Call{Name: "avg", Result: c.Result}.total(ys)
	case "regr_avgy":
		return Call{Name: "avg", Result: c.Result}.total(xs)
	case "regr_sxx", "regr_syy", "regr_sxy", "sem", "kurtosis_pop":
		return c.deviations(xs, ys), true
	case "geomean":
		return vec.DoubleOf(geomean(xs)), true
	case "product":
		return vec.DoubleOf(product(xs)), true
	case "median", "quantile_cont", "mad":
		return c.quantile(xs)
	}
	if x, ok := c.statistic(xs, ys); ok {
		return vec.DoubleOf(x), true
	}
	return vec.NullOf(c.Result), true
}

// pick computes the functions that need no arithmetic.
func (c Call) pick(xs, ys []vec.Value) (vec.Value, bool) {
	sorted := slices.SortedStableFunc(slices.Values(xs), sample.Compare)
	best := func(values []vec.Value) vec.Value {
		if len(c.Params) == 0 {
			return values[0]
		}
		return vec.Value{Type: c.Result, List: values[:min(len(values), int(c.Params[0].Int.Lo))]}
	}
	switch c.Name {
	case "first", "any_value":
		return xs[0], true
	case "last":
		return xs[len(xs)-1], true
	case "list":
		return vec.Value{Type: c.Result, List: xs}, true
	case "string_agg":
		texts := make([]string, len(xs))
		for i, x := range xs {
			texts[i] = x.Text
		}
		return vec.TextOf(strings.Join(texts, c.Params[0].Text)), true
	case "min", "bool_and":
		return best(sorted), true
	case "max", "bool_or":
		slices.Reverse(sorted)
		return best(sorted), true
	case "arg_min", "arg_max", "arg_min_null", "arg_max_null":
		pairs := make([][2]vec.Value, len(xs))
		for i := range xs {
			pairs[i] = [2]vec.Value{xs[i], ys[i]}
		}
		slices.SortFunc(pairs, func(a, b [2]vec.Value) int {
			if by := sample.Order(a[1], b[1], strings.HasPrefix(c.Name, "arg_max"), false); by != 0 {
				return by
			}
			return sample.Compare(a[0], b[0])
		})
		for i := range pairs {
			sorted[i] = pairs[i][0]
		}
		return best(sorted), true
	case "mode":
		mode, most := 0, 0
		for start, end := 0, 0; start < len(sorted); start = end {
			for end < len(sorted) && sorted[end].Compare(sorted[start]) == 0 {
				end++
			}
			if end-start > most {
				mode, most = start, end-start
			}
		}
		return sorted[mode], true
	case "quantile_disc":
		// The least value with at least that fraction of the rows at or below it.
		want, i := mul(exact(c.Params[0]), whole(len(xs))), 0
		for whole(i+1).Cmp(want) < 0 {
			i++
		}
		return sorted[i], true
	case "bit_and", "bit_or", "bit_xor":
		op := map[string]func(z, x, y *big.Int) *big.Int{"bit_and": (*big.Int).And, "bit_or": (*big.Int).Or, "bit_xor": (*big.Int).Xor}[c.Name]
		z := xs[0].Int.Big()
		for _, x := range xs[1:] {
			op(z, z, x.Int.Big())
		}
		x, _ := c.integer(z)
		return x, true
	}
	return vec.Value{}, false
}

func whole(n int) *big.Rat       { return big.NewRat(int64(n), 1) }
func add(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) }
func sub(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }
func mul(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }
func quo(a, b *big.Rat) *big.Rat { return new(big.Rat).Quo(a, b) }

func tens(n uint8) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func finite(x vec.Value) bool { return x.Float-x.Float == 0 }

func allFinite(xs []vec.Value) bool {
	return !slices.ContainsFunc(xs, func(x vec.Value) bool { return !finite(x) })
}

// exact returns a finite value as a fraction; a date is in microseconds.
func exact(x vec.Value) *big.Rat {
	switch {
	case x.Type.IsFloat():
		return new(big.Rat).SetFloat64(x.Float)
	case x.Type.Kind == types.Date:
		return mul(big.NewRat(x.Int.Int64(), 1), big.NewRat(vec.MicrosPerDay, 1))
	}
	return new(big.Rat).SetFrac(x.Int.Big(), tens(x.Type.Scale))
}

func exacts(xs []vec.Value) []*big.Rat {
	rs := make([]*big.Rat, len(xs))
	for i, x := range xs {
		rs[i] = exact(x)
	}
	return rs
}

// rough is x if it is not finite, and otherwise its sign, or its zero.
func rough(x vec.Value) float64 {
	if !finite(x) || x.Type.IsFloat() && x.Float == 0 {
		return x.Float
	}
	return float64(exact(x).Sign())
}

func sum(rs []*big.Rat) *big.Rat {
	total := new(big.Rat)
	for _, r := range rs {
		total.Add(total, r)
	}
	return total
}

func round(r *big.Rat) float64 {
	x, _ := r.Float64()
	return x
}

// root is precise far past where a tie could hide, for the sizes that tests use.
func root(r *big.Rat) float64 {
	x, _ := new(big.Float).SetPrec(9000).Sqrt(new(big.Float).SetPrec(9000).SetRat(r)).Float64()
	return x
}

// toEven rounds to an integer.
func toEven(r *big.Rat) *big.Int {
	half := add(r, big.NewRat(1, 2))
	floor := new(big.Int).Div(half.Num(), half.Denom())
	if half.IsInt() && floor.Bit(0) == 1 {
		floor.Sub(floor, big.NewInt(1))
	}
	return floor
}

func (c Call) integer(z *big.Int) (vec.Value, bool) {
	x, ok := wide.FromBig(z)
	if c.Result.Kind == types.Decimal {
		ok = z.CmpAbs(tens(c.Result.Precision)) < 0
	} else if c.Result.Kind != types.HugeInt {
		ok = z.IsInt64()
	}
	return vec.Value{Type: c.Result, Int: x}, ok
}

// result rounds r into the call's type.
func (c Call) result(r *big.Rat) (vec.Value, bool) {
	if c.Result.Kind == types.Double {
		return vec.DoubleOf(round(r)), true
	}
	return c.integer(toEven(mul(r, new(big.Rat).SetInt(tens(c.Result.Scale)))))
}

func (c Call) total(xs []vec.Value) (vec.Value, bool) {
	switch {
	case c.Result.Kind == types.Interval:
		return c.periods(xs)
	case !allFinite(xs):
		x := 0.0
		for _, v := range xs {
			x += rough(v)
		}
		return vec.DoubleOf(x), true
	}
	total := sum(exacts(xs))
	switch c.Name {
	case "avg":
		total.Quo(total, whole(len(xs)))
	case "sum_wrap":
		low := new(big.Int).And(total.Num(), new(big.Int).SetUint64(math.MaxUint64))
		return vec.IntOf(c.Result, int64(low.Uint64())), true
	}
	return c.result(total)
}

func (c Call) periods(xs []vec.Value) (vec.Value, bool) {
	months, days, micros, n := new(big.Int), new(big.Int), new(big.Int), big.NewInt(int64(len(xs)))
	for _, x := range xs {
		months.Add(months, big.NewInt(int64(x.Period.Months)))
		days.Add(days, big.NewInt(int64(x.Period.Days)))
		micros.Add(micros, big.NewInt(x.Period.Micros+x.Int.Int64()))
	}
	if rest := new(big.Int); c.Name == "avg" {
		months.QuoRem(months, n, rest)
		days.QuoRem(days.Add(days, rest.Mul(rest, big.NewInt(vec.DaysPerMonth))), n, rest)
		micros = toEven(new(big.Rat).SetFrac(micros.Add(micros, rest.Mul(rest, big.NewInt(vec.MicrosPerDay))), n))
	}
	p := vec.Period{Months: int32(months.Int64()), Days: int32(days.Int64()), Micros: micros.Int64()}
	return vec.Value{Type: c.Result, Period: p}, int64(p.Months) == months.Int64() && int64(p.Days) == days.Int64() && micros.IsInt64()
}

func product(xs []vec.Value) float64 {
	sign := 1.0
	for _, x := range xs {
		sign *= rough(x)
	}
	if math.Abs(sign) != 1 {
		return sign
	}
	n, d := big.NewInt(1), big.NewInt(1)
	for _, r := range exacts(xs) {
		n.Mul(n, r.Num())
		d.Mul(d, r.Denom())
	}
	return round(new(big.Rat).SetFrac(n, d))
}

// quantile takes finite numbers and, but for mad, dates and times.
func (c Call) quantile(xs []vec.Value) (vec.Value, bool) {
	at := func(rs []*big.Rat, q *big.Rat) *big.Rat {
		slices.SortFunc(rs, (*big.Rat).Cmp)
		place := mul(q, whole(len(rs)-1))
		i := int(new(big.Int).Div(place.Num(), place.Denom()).Int64())
		return add(rs[i], mul(sub(rs[min(i+1, len(rs)-1)], rs[i]), sub(place, whole(i))))
	}
	q, rs := big.NewRat(1, 2), exacts(xs)
	if len(c.Params) > 0 {
		q = exact(c.Params[0])
	}
	middle := at(rs, q)
	if c.Name == "mad" {
		for _, r := range rs {
			r.Abs(r.Sub(r, middle))
		}
		middle = at(rs, q)
	}
	return c.result(middle)
}

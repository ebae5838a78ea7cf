package oracle

import (
	"math"
	"math/big"
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

// Near reports whether a function's result may be a unit in the last place from the oracle's.
func Near(name string) bool { return name == "geomean" || name == "entropy" }

func (c Call) frequencies(rows [][]vec.Value) vec.Value {
	type run struct {
		value vec.Value
		count int
	}
	var runs []run
	for _, row := range slices.SortedFunc(slices.Values(rows), func(a, b []vec.Value) int { return sample.Compare(a[0], b[0]) }) {
		if len(runs) == 0 || runs[len(runs)-1].value.Compare(row[0]) != 0 {
			runs = append(runs, run{value: row[0]})
		}
		runs[len(runs)-1].count++
	}
	out := vec.Value{Type: c.Result, Null: len(rows) == 0}
	switch c.Name {
	case "approx_count_distinct":
		return vec.IntOf(c.Result, int64(len(runs)))
	case "entropy": // the mean of log₂(n / count) over the rows
		var inverses []*big.Rat
		for _, r := range runs {
			inverses = append(inverses, slices.Repeat([]*big.Rat{big.NewRat(int64(len(rows)), int64(r.count))}, r.count)...)
		}
		return vec.DoubleOf(log2(productOf(inverses), max(1, len(rows))))
	case "approx_top_k":
		slices.SortStableFunc(runs, func(a, b run) int { return b.count - a.count })
		for _, r := range runs[:min(len(runs), int(c.Params[0].Int.Lo))] {
			out.List = append(out.List, r.value)
		}
		return out
	}
	for _, r := range runs {
		out.List = append(out.List, vec.Value{Type: c.Result.ElemType(), List: []vec.Value{r.value, vec.IntOf(types.Of(types.BigInt), int64(r.count))}})
	}
	return out
}

func long() *big.Float { return new(big.Float).SetPrec(300) }

func productOf(rs []*big.Rat) *big.Float {
	p := long().SetInt64(1)
	for _, r := range rs {
		p.Mul(p, long().SetRat(r))
	}
	return p
}

// log2 returns the logarithm of x over n. Each squaring gives one more of its bits.
func log2(x *big.Float, n int) float64 {
	total := new(big.Rat)
	for unit := whole(1); unit.Denom().BitLen() < 100; unit = quo(unit, whole(2)) {
		exp := x.MantExp(x) - 1
		total.Add(total, mul(unit, whole(exp)))
		x.SetMantExp(x.Mul(x, x), 2)
	}
	return round(quo(total, whole(n)))
}

// geomean finds the least double whose nth power reaches the product.
func geomean(xs []vec.Value) float64 {
	sign := 1.0
	for _, x := range xs {
		if sign *= math.Abs(rough(x)); x.Float < 0 {
			return vec.NaN
		}
	}
	if sign != 1 {
		return sign
	}
	want := productOf(exacts(xs))
	return math.Float64frombits(uint64(sort.Search(int(math.Float64bits(math.MaxFloat64)), func(bits int) bool {
		x := new(big.Rat).SetFloat64(math.Float64frombits(uint64(bits)))
		return productOf(slices.Repeat([]*big.Rat{x}, len(xs))).Cmp(want) >= 0
	})))
}

// deviations computes the functions that are plain sums of powers of distances from the mean.
func (c Call) deviations(ys, xs []vec.Value) vec.Value {
	columns := map[string][][]vec.Value{"regr_sxx": {xs, xs}, "regr_sxy": {xs, ys}}[c.Name]
	if columns == nil {
		columns = [][]vec.Value{ys, ys}
	}
	n := whole(len(xs))
	moment := func(columns ...[]vec.Value) *big.Rat {
		terms := slices.Repeat([]*big.Rat{whole(1)}, len(xs))
		for _, column := range columns {
			mean := quo(sum(exacts(column)), n)
			for i, x := range column {
				terms[i] = mul(terms[i], sub(exact(x), mean))
			}
		}
		return sum(terms)
	}
	if c.Name == "kurtosis_pop" && len(xs) < 2 {
		return vec.NullOf(c.Result)
	} else if !allFinite(slices.Concat(columns...)) {
		return vec.DoubleOf(vec.NaN)
	}
	switch squares := moment(columns...); {
	case c.Name == "sem":
		return vec.DoubleOf(root(quo(squares, mul(n, n))))
	case c.Name != "kurtosis_pop":
		return vec.DoubleOf(round(squares))
	case squares.Sign() != 0:
		return vec.DoubleOf(round(sub(quo(mul(n, moment(xs, xs, xs, xs)), mul(squares, squares)), whole(3))))
	}
	return vec.NullOf(c.Result)
}

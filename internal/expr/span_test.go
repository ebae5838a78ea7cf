package expr_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// checkSpans sets conjunctions of comparisons with constants against order, under dense and sparse selections.
func checkSpans(t *testing.T, p vec.Phys, rows, constants []vec.Value, order func(a, b vec.Value) int) {
	passes := map[string][3]bool{
		"<": {true, false, false}, "<=": {true, true, false}, "=": {false, true, false},
		"<>": {true, false, true}, ">=": {false, true, true}, ">": {false, false, true},
	}
	names, typ := []string{"<", "<=", "=", "<>", ">=", ">"}, rows[0].Type
	r, values := rand.New(rand.NewPCG(1, uint64(p))), make([]vec.Value, 1500)
	for i := range values {
		if values[i] = rows[r.IntN(len(rows))]; r.IntN(9) == 0 {
			values[i] = vec.NullOf(typ)
		}
	}
	batch := batchOf(new(vec.Buffer).Convert(vec.FromValues(typ, values), p))
	for round := range 120 {
		var parts []*expr.Expr
		var sel, want vec.Mask
		sel.Fill(batch.Len, false)
		want.Fill(batch.Len, true)
		for range 1 + r.IntN(3) {
			name, c, sign := names[r.IntN(len(names))], constants[r.IntN(len(constants))], 1
			args := []*expr.Expr{expr.Col(0, typ), expr.Const(c)}
			if r.IntN(2) == 0 {
				args[0], args[1], sign = args[1], args[0], -1
			}
			parts = append(parts, fn(name, args...))
			for i, x := range values {
				if !passes[name][1+sign*order(x, c)] {
					want.Clear(i)
				}
			}
		}
		for i := range values {
			if r.IntN(1+round%2*20) == 0 {
				sel.Set(i)
			}
		}
		batch.Sel = sel
		e := expr.And(parts...)
		kept, rejected := must(evaluator(t, flow.Info{}, e).Filter(batch)), must(evaluator(t, flow.Info{}, fn("not", e)).Filter(batch))
		for i, x := range values {
			if live := sel.Has(i) && !x.Null; kept.Sel.Has(i) != (live && want.Has(i)) || rejected.Sel.Has(i) != (live && !want.Has(i)) {
				t.Fatalf("%s misjudges %s in layout %d", e, x, p)
			}
		}
	}
}

func TestSpans(t *testing.T) {
	var floats, ints []vec.Value
	for _, x := range []float64{0, 5e-324, 1, math.Nextafter(1, 2), math.MaxFloat64, math.Inf(1), math.NaN()} {
		floats = append(floats, vec.Value{Type: double, Float: x}, vec.Value{Type: double, Float: -x})
	}
	checkSpans(t, vec.F64, floats, floats, func(a, b vec.Value) int { return cmp.Compare(-b.Float, -a.Float) })
	for _, x := range []int64{0, 126, math.MaxInt8, math.MaxInt16, math.MaxInt32, math.MaxInt64 - 1, math.MaxInt64} {
		ints = append(ints, vec.Value{Type: types.Of(types.HugeInt), Int: wide.From64(x)}, vec.Value{Type: types.Of(types.HugeInt), Int: wide.From64(^x)})
	}
	for p, fitting := range []int{vec.I8: 6, vec.I16: 8, vec.I32: 10, vec.I64: 14, vec.I128: 14} {
		checkSpans(t, vec.Phys(p), ints[:fitting], ints, func(a, b vec.Value) int { return a.Int.Cmp(b.Int) })
	}
}

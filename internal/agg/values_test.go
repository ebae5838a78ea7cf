package agg_test

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
	"github.com/sumac/sumac/internal/wide"
)

func valuesEnv(t testing.TB, limit int64) *flow.Env {
	acct := mem.NewBudget(limit, t.TempDir()).Begin()
	t.Cleanup(func() {
		if used := acct.Used(); used != 0 {
			t.Errorf("%d bytes were not freed", used)
		}
		acct.Close()
	})
	return flow.NewEnv(t.Context(), 1, acct)
}

func noError(t testing.TB, errs ...error) {
	t.Helper()
	if err := cmp.Or(errs...); err != nil {
		t.Fatal(err)
	}
}

func thousandths(n int64) vec.Value { return vec.IntOf(types.DecimalOf(4, 3), n) }

// exactly returns a finite number as a rational, and any other as a float.
func exactly(x vec.Value) (*big.Rat, float64) {
	if !x.Type.IsFloat() {
		return new(big.Rat).SetFrac(x.Int.Big(), wide.Pow10[x.Type.Scale].Big()), 0
	}
	if r := new(big.Rat).SetFloat64(x.Float); r != nil {
		return r, 0
	}
	return new(big.Rat), x.Float
}

func lerp(a, b, weight *big.Rat) *big.Rat {
	r := new(big.Rat).Sub(b, a)
	return r.Add(r.Mul(r, weight), a)
}

func roundedDouble(r *big.Rat, special float64) vec.Value {
	f, _ := r.Float64()
	if special != 0 {
		f = special
	}
	return vec.DoubleOf(f)
}

func continuousQuantile(sorted []vec.Value, q int64) vec.Value {
	at := q * int64(len(sorted)-1)
	lo, hi := sorted[at/1000], sorted[(at+999)/1000]
	if lo.Type.IsFloat() && sample.Same(lo, hi) {
		return vec.DoubleOf(lo.Float)
	}
	a, x := exactly(lo)
	b, y := exactly(hi)
	return roundedDouble(lerp(a, b, big.NewRat(at%1000, 1000)), x+y)
}

func medianDeviation(sorted []vec.Value) vec.Value {
	lower, upper, half := (len(sorted)-1)/2, len(sorted)/2, big.NewRat(1, 2)
	a, x := exactly(sorted[lower])
	b, y := exactly(sorted[upper])
	if x+y != 0 {
		return vec.DoubleOf(math.NaN())
	}
	type distance struct {
		r       *big.Rat
		special float64
	}
	var all []distance
	for _, v := range sorted {
		r, special := exactly(v)
		all = append(all, distance{r.Abs(r.Sub(r, lerp(a, b, half))), math.Abs(special)})
	}
	slices.SortFunc(all, func(p, q distance) int { return cmp.Or(cmp.Compare(-q.special, -p.special), p.r.Cmp(q.r)) })
	return roundedDouble(lerp(all[lower].r, all[upper].r, half), all[lower].special+all[upper].special)
}

func mostFrequent(sorted []vec.Value) (best vec.Value) {
	for most, start, i := 0, 0, 0; i < len(sorted); i++ {
		if sorted[i].Compare(sorted[start]) != 0 {
			start = i
		}
		if i-start >= most {
			best, most = sorted[start], i-start+1
		}
	}
	return best
}

// valueCase is a call of column 0, perhaps ordered by column 1, and its answer
// from a group's values in the call's order.
type valueCase struct {
	name     string
	params   []vec.Value
	distinct bool
	ordered  bool
	reversed bool
	want     func(values []vec.Value) vec.Value
}

func valueCases(r *rand.Rand, t types.Type) []valueCase {
	q := []int64{0, 1000, 500, 100, r.Int64N(1001)}[r.IntN(5)]
	discrete := func(v []vec.Value) vec.Value { return v[max(0, (int(q)*len(v)+999)/1000-1)] }
	list := func(v []vec.Value) vec.Value { return vec.Value{Type: types.ListOf(t), List: v} }
	cases := []valueCase{
		{name: "quantile_disc", params: []vec.Value{thousandths(q)}, want: discrete},
		{name: "quantile_disc", params: []vec.Value{vec.DoubleOf(float64(q) / 1000)}, reversed: true, want: func(v []vec.Value) vec.Value {
			slices.Reverse(v)
			return discrete(v)
		}},
		{name: "mode", want: mostFrequent},
		{name: "list", want: list},
		{name: "list", ordered: true, want: list},
		{name: "list", distinct: true, want: list},
		{name: "count", distinct: true, want: func(v []vec.Value) vec.Value { return vec.IntOf(types.Of(types.BigInt), int64(len(v))) }},
	}
	if t.Kind == types.Varchar {
		join := func(v []vec.Value) vec.Value {
			var texts []string
			for _, x := range v {
				texts = append(texts, x.Text)
			}
			return vec.TextOf(strings.Join(texts, "; "))
		}
		cases = append(cases, valueCase{name: "string_agg", params: []vec.Value{vec.TextOf("; ")}, ordered: r.IntN(2) == 0, want: join})
	}
	if !t.IsNumber() {
		return cases
	}
	fractions := vec.Value{Type: types.ListOf(thousandths(0).Type)}
	for range r.IntN(7) {
		fractions.List = append(fractions.List, thousandths(r.Int64N(1001)))
	}
	return append(cases,
		valueCase{name: "mad", want: medianDeviation},
		valueCase{name: "median", want: func(v []vec.Value) vec.Value { return continuousQuantile(v, 500) }},
		valueCase{name: "quantile_cont", params: []vec.Value{thousandths(q)}, reversed: true, want: func(v []vec.Value) vec.Value { return continuousQuantile(v, 1000-q) }},
		valueCase{name: "quantile_cont", params: []vec.Value{fractions}, want: func(v []vec.Value) vec.Value {
			out := vec.Value{Type: types.ListOf(types.Of(types.Double))}
			for _, f := range fractions.List {
				out.List = append(out.List, continuousQuantile(v, f.Int.Int64()))
			}
			return out
		}})
}

// asKeys returns the values with one chosen for all that compare equal, at any depth.
func asKeys(values []vec.Value) []vec.Value {
	values = slices.Clone(values)
	for i, x := range values {
		values[i].Float, values[i].Period, values[i].List = x.Float+0, vec.PeriodOf(x.Period.Length()), asKeys(x.List)
	}
	return values
}

// expect works out one group's answer from its rows, given in order of position.
func (c *valueCase) expect(f *agg.Func, cols [2][]vec.Value, rows []int) vec.Value {
	if f.Args[0].IsNested() && (c.distinct || !f.Ordered) {
		cols[0] = asKeys(cols[0])
	}
	slices.SortStableFunc(rows, func(i, j int) int {
		switch {
		case c.ordered:
			return cmp.Or(sample.Order(cols[1][i], cols[1][j], true, false), sample.Compare(cols[0][i], cols[0][j]))
		case f.Ordered && !c.distinct:
			return 0
		}
		return sample.Compare(cols[0][i], cols[0][j])
	})
	var values []vec.Value
	for _, i := range rows {
		x := cols[0][i]
		if c.distinct && x.Float == 0 {
			x.Float = 0
		}
		if (!x.Null || c.name == "list") && (!c.distinct || len(values) == 0 || values[len(values)-1].Compare(x) != 0) {
			values = append(values, x)
		}
	}
	if len(values) == 0 && c.name != "count" {
		return vec.NullOf(f.Type)
	}
	return c.want(values)
}

// splitAndMerge deals the rows to three tables, and brings those together by
// merging and through their encoded form.
func splitAndMerge(t *testing.T, r *rand.Rand, set *agg.Set, cols [2][]vec.Value, groups []uint32, count int) *agg.Table {
	tables := []*agg.Table{set.NewTable(), set.NewTable(), set.NewTable()}
	for _, table := range tables {
		noError(t, table.Grow(count))
		t.Cleanup(table.Free)
	}
	size := 1 + r.IntN(vec.BatchRows)
	for _, batch := range r.Perm((len(groups) + size - 1) / size) {
		lo, hi := batch*size, min(len(groups), (batch+1)*size)
		b := vec.Batch{Len: hi - lo, Pos: int64(lo)}
		for _, col := range cols {
			b.Cols = append(b.Cols, sample.Vector(r, col[0].Type, col[lo:hi], flow.Domain{}))
		}
		noError(t, tables[r.IntN(3)].Update(&b, groups[lo:hi], nil))
	}
	noError(t, tables[1].Seal(), tables[2].Seal())
	for g := range uint32(count) {
		encoded, err := tables[2].Encode(nil, g)
		noError(t, err, tables[0].Decode(g, encoded, new(agg.Origin)), tables[0].Merge(tables[1], []uint32{g}, []uint32{g}))
	}
	noError(t, tables[0].Seal())
	return tables[0]
}

func TestHeldValuesAgainstTheirDefinitions(t *testing.T) {
	typs := slices.DeleteFunc(append(slices.Clone(sample.Types), types.DecimalOf(18, 3), types.DecimalOf(38, 20)),
		func(t types.Type) bool { return t.Kind == types.Null })
	large := len(typs) - 1
	typs = append(typs, sample.Nested...)
	for seed := range 4 * len(typs) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, typ := rand.New(rand.NewPCG(uint64(seed), 0)), typs[seed%len(typs)]
			n, count := 1+r.IntN(300), 1+r.IntN(40)
			env := valuesEnv(t, 0)
			if seed <= large && !testing.Short() {
				n, count, env.Tuning.Spill = 9000, 1, seed%2 == 0
			} else if seed%3 == 0 {
				env.Tuning = flow.Tuning{Spill: true, MorselRows: 20}
			}
			cols := [2][]vec.Value{sample.Values(r, typ, n, true), sample.Values(r, typs[r.IntN(len(typs))], n, true)}
			groups, rows := make([]uint32, n), make([][]int, count)
			for i := range groups {
				groups[i] = uint32(r.IntN(1 + r.IntN(count)))
				rows[groups[i]] = append(rows[groups[i]], i)
			}
			cases := valueCases(r, typ)
			var calls []agg.Call
			for _, c := range cases {
				f, err := agg.Bind(c.name, []types.Type{typ}, c.params)
				if noError(t, err); c.reversed {
					f = f.Reversed()
				}
				call := agg.Call{Func: f, Args: []int{0}, Filter: agg.NoFilter, Distinct: c.distinct}
				if c.ordered {
					call.Order = []agg.Order{{Column: 1, Type: cols[1][0].Type, Desc: true}}
				}
				calls = append(calls, call)
			}
			set := agg.NewSet(env, flow.Info{Types: []types.Type{typ, cols[1][0].Type}}, calls)
			results, err := splitAndMerge(t, r, set, cols, groups, count).Finish(0, count)
			noError(t, err)
			for i, c := range cases {
				for g := range count {
					got, want := results[i].Value(g), c.expect(calls[i].Func, cols, slices.Clone(rows[g]))
					if got.Type != want.Type || !sample.Same(got, want) {
						t.Fatalf("%s(%s, %v), group %d of %d rows: got %.200v, want %.200v", c.name, typ, c.params, g, len(rows[g]), got, want)
					}
				}
			}
		})
	}
}

func oneCall(t testing.TB, env *flow.Env, name string, typ types.Type, distinct bool) *agg.Table {
	f, err := agg.Bind(name, []types.Type{typ}, nil)
	noError(t, err)
	call := agg.Call{Func: f, Args: []int{0}, Filter: agg.NoFilter, Distinct: distinct}
	table := agg.NewSet(env, flow.Info{Types: f.Args}, []agg.Call{call}).NewTable()
	t.Cleanup(table.Free)
	noError(t, table.Grow(1))
	return table
}

func TestOneHugeGroupKeepsToTheLimit(t *testing.T) {
	const n, limit = 1 << 19, 3 << 19
	for _, c := range []struct {
		name     string
		distinct bool
		want     string // of 0 to n-1, with n-1 replaced by a second 7
	}{
		{"median", false, "262142.5"}, {"mode", false, "7"}, {"count", true, "524287"}, {"mad", false, "131072"}, {"list", false, "--memory"},
	} {
		env := valuesEnv(t, limit)
		table, ints := oneCall(t, env, c.name, types.Of(types.BigInt), c.distinct), make([]int64, vec.BatchRows)
		v := vec.Flat(types.Of(types.BigInt), vec.I64, ints)
		for at := 0; at < n; at += len(ints) {
			for i := range ints {
				if ints[i] = int64(at+i) * 40503 % n; ints[i] == n-1 {
					ints[i] = 7
				}
			}
			noError(t, table.Update(&vec.Batch{Cols: []*vec.Vector{&v}, Len: v.Len, Pos: int64(at)}, nil, nil))
		}
		noError(t, table.Seal())
		if results, err := table.Finish(0, 1); err != nil && (!fault.Is(err, fault.Memory) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: %v", c.name, err)
		} else if err == nil && results[0].Value(0).String() != c.want {
			t.Errorf("%s is %.50v, want %s", c.name, results[0].Value(0), c.want)
		}
	}
}

func TestForeignRowsKeepTheirOrder(t *testing.T) {
	env, text := valuesEnv(t, 0), types.Of(types.Varchar)
	encode := func(table *agg.Table) []byte {
		noError(t, table.Seal())
		encoded, err := table.Encode(nil, 0)
		noError(t, err)
		return encoded
	}
	part := func(a, b string) []byte {
		table, v := oneCall(t, env, "string_agg", text, false), vec.FromValues(text, []vec.Value{vec.TextOf(a), vec.TextOf(b)})
		noError(t, table.Update(&vec.Batch{Cols: []*vec.Vector{v}, Len: 2, Pos: 99}, nil, nil))
		return encode(table)
	}
	merge := func(first, second []byte) *agg.Table {
		table := oneCall(t, env, "string_agg", text, false)
		noError(t, table.Decode(0, second, &agg.Origin{Foreign: true, Pos: 1}), table.Decode(0, first, &agg.Origin{Foreign: true}))
		return table
	}
	all := merge(encode(merge(part("z", "y"), part("x", "w"))), part("b", "a"))
	noError(t, all.Seal())
	results, err := all.Finish(0, 1)
	if noError(t, err); results[0].Value(0).Text != "z,y,x,w,b,a" {
		t.Errorf("got %v", results[0].Value(0))
	}
}

func BenchmarkMedian(b *testing.B) {
	const rows, groups = 5_000_000, 10_000
	r := rand.New(rand.NewPCG(1, 2))
	values, ids := make([]float64, rows), make([]uint32, rows)
	for i := range values {
		values[i], ids[i] = 100*r.Float64(), r.Uint32N(groups)
	}
	v := vec.Flat(types.Of(types.Double), vec.F64, values)
	table := oneCall(b, valuesEnv(b, 0), "median", v.Type, false)
	for b.Loop() {
		table.Reset()
		noError(b, table.Grow(groups))
		for at := 0; at < rows; at += vec.BatchRows {
			part := v.Slice(at, min(rows, at+vec.BatchRows))
			noError(b, table.Update(&vec.Batch{Cols: []*vec.Vector{&part}, Len: part.Len}, ids[at:][:part.Len], nil))
		}
		noError(b, table.Seal())
		for lo := 0; lo < groups; lo += vec.BatchRows {
			_, err := table.Finish(lo, min(groups, lo+vec.BatchRows))
			noError(b, err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}

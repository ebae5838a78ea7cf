package agg

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/agg/oracle"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

// testEnv returns an environment that must hold nothing when the test ends.
func testEnv(t testing.TB) *flow.Env {
	budget := mem.NewBudget(1<<30, t.TempDir())
	acct := budget.Begin()
	t.Cleanup(func() {
		if used := acct.Used(); used != 0 && !t.Failed() {
			t.Errorf("%d bytes were not freed", used)
		}
		acct.Close()
		budget.Trim()
	})
	return flow.NewEnv(t.Context(), 1, acct)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The columns of a trial.
const (
	firstArg = iota
	secondArg
	filterColumn
	orderColumn
)

// A trial is some calls over random rows in random groups.
type trial struct {
	*testing.T
	r      *rand.Rand
	info   flow.Info
	cols   [][]vec.Value
	groups []uint32
	count  int // of groups
	calls  []Call
}

func newTrial(t *testing.T, r *rand.Rand, x, y types.Type, rows int) *trial {
	tr := &trial{T: t, r: r, count: []int{1, 3, 1 + rows/3}[r.IntN(3)]}
	tr.info.Types = []types.Type{x, y, types.Of(types.Boolean), oracle.Types[r.IntN(len(oracle.Types))]}
	for _, typ := range tr.info.Types {
		col := oracle.Column(r, typ, rows)
		tr.cols = append(tr.cols, col)
		tr.info.Domains = append(tr.info.Domains, sample.Domain(r, typ, col))
		tr.info.Domains[len(tr.cols)-1].Dict = nil
	}
	for range rows {
		tr.groups = append(tr.groups, r.Uint32N(uint32(tr.count)))
	}
	if r.IntN(4) == 0 {
		slices.Sort(tr.groups)
	}
	return tr
}

func isNull(x vec.Value) bool { return x.Null }

// add binds a call with random constants, and reports whether the types are accepted.
func (tr *trial) add(name string, args ...int) (*Call, bool) {
	var params []vec.Value
	switch {
	case strings.HasPrefix(name, "quantile"):
		params = append(params, vec.IntOf(types.DecimalOf(3, 2), []int64{0, 7, 50, 99, 100}[tr.r.IntN(5)]))
	case name == "string_agg":
		params = append(params, vec.TextOf("; "))
	case name == "histogram":
	case name == "approx_top_k", registry[name].Constants > 0 && tr.r.IntN(2) == 0:
		params = append(params, vec.IntOf(types.Of(types.Integer), []int64{1, 2, 3, maxInline, maxInline + 1}[tr.r.IntN(5)]))
	}
	var typs []types.Type
	for _, col := range args {
		typs = append(typs, tr.info.Types[col])
	}
	f, err := Bind(name, typs, params)
	if err != nil && !fault.Is(err, fault.Type) {
		tr.Fatal(err)
	}
	if err != nil || !slices.Equal(f.Args, typs) {
		return nil, false
	}
	if name == "median" || name == "quantile_cont" || name == "mad" {
		// The oracle interpolates only finite numbers, in which it cannot see a -0.
		if t := typs[0]; t.Kind == types.Interval || !t.IsNumber() && (name == "mad" || !t.IsTemporal()) {
			return nil, false
		}
		for i, x := range tr.cols[args[0]] {
			if x.Float == 0 || math.IsInf(x.Float, 0) || math.IsNaN(x.Float) {
				tr.cols[args[0]][i].Float = 0
			}
		}
	}
	tr.calls = append(tr.calls, Call{Func: f, Args: args, Filter: NoFilter})
	return &tr.calls[len(tr.calls)-1], true
}

// batch returns rows lo to hi in random forms, with only those of sel selected.
func (tr *trial) batch(lo, hi int, sel vec.Mask) *vec.Batch {
	b := &vec.Batch{Len: hi - lo, Pos: int64(lo), Sel: sel}
	for c, col := range tr.cols {
		b.Cols = append(b.Cols, sample.Vector(tr.r, tr.info.Types[c], col[lo:hi], flow.Domain{}))
	}
	return b
}

// run deals the rows to several tables in random batches, out of order, and
// brings those together by merging and by encoding.
func (tr *trial) run(env *flow.Env) *Table {
	r, set := tr.r, NewSet(env, tr.info, tr.calls)
	encodes := r.IntN(2) == 0
	if !encodes {
		set.ResultsOnly()
	}
	tables := make([]*Table, 1+r.IntN(4))
	for i := range tables {
		tables[i] = set.NewTable()
		check(tr, tables[i].Grow(tr.count))
	}
	var cuts [][2]int
	for lo, size := 0, []int{3, 100, vec.BatchRows}[r.IntN(3)]; lo < len(tr.groups); lo = cuts[len(cuts)-1][1] {
		cuts = append(cuts, [2]int{lo, min(len(tr.groups), lo+1+r.IntN(size))})
	}
	for _, i := range r.Perm(len(cuts)) {
		lo, hi := cuts[i][0], cuts[i][1]
		groups, halves := tr.groups[lo:hi], []vec.Mask{nil}
		if tr.count == 1 && r.IntN(4) > 0 {
			groups = nil
		}
		if r.IntN(2) == 0 {
			halves = []vec.Mask{nil, nil}
			for range vec.Words(hi - lo) {
				word := r.Uint64()
				halves[0], halves[1] = append(halves[0], word), append(halves[1], ^word)
			}
		}
		for _, sel := range halves {
			check(tr, tables[r.IntN(len(tables))].Update(tr.batch(lo, hi, sel), groups, nil))
		}
	}
	ids := make([]uint32, tr.count)
	for g := range ids {
		ids[g] = uint32(g)
	}
	for ; len(tables) > 1; tables = tables[1:] {
		src, dst := tables[0], tables[1+r.IntN(len(tables)-1)]
		check(tr, src.Seal())
		if !encodes || r.IntN(2) == 0 {
			check(tr, dst.Merge(src, ids, ids))
		} else {
			for _, g := range ids {
				state, err := src.Encode(nil, g)
				check(tr, err)
				check(tr, dst.Decode(g, state, &Origin{}))
			}
		}
		src.Free()
	}
	check(tr, tables[0].Seal())
	return tables[0]
}

// want is the oracle's result of a call over some rows, in input order.
func (tr *trial) want(c Call, rows []int) (vec.Value, bool) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(i int) bool {
		return c.Filter != NoFilter && (tr.cols[c.Filter][i].Null || tr.cols[c.Filter][i].Int.IsZero())
	})
	byValue := func(i, j int) int { return sample.Compare(tr.cols[c.Args[0]][i], tr.cols[c.Args[0]][j]) }
	for _, o := range c.Order {
		slices.SortFunc(rows, byValue)
		slices.SortStableFunc(rows, func(i, j int) int {
			return sample.Order(tr.cols[o.Column][i], tr.cols[o.Column][j], o.Desc, o.NullsFirst)
		})
	}
	if c.Distinct {
		slices.SortFunc(rows, byValue)
		rows = slices.CompactFunc(rows, func(i, j int) bool { return tr.cols[c.Args[0]][i].Compare(tr.cols[c.Args[0]][j]) == 0 })
	}
	args := make([][]vec.Value, len(rows))
	for k, i := range rows {
		for _, col := range c.Args {
			args[k] = append(args[k], tr.cols[col][i])
		}
	}
	return oracle.Aggregate(oracle.Call{Name: c.Func.Name, Params: c.Func.Params, Result: c.Func.Type}, args)
}

// compare holds each group of a table against the oracle over the given rows.
func (tr *trial) compare(table *Table, rowsOf func(group int) []int) {
	tr.Helper()
	for g := range table.Len() {
		got, err := table.Finish(g, g+1)
		overflows := false
		for i, c := range tr.calls {
			want, fits := tr.want(c, rowsOf(g))
			if err == nil && oracle.Near(c.Func.Name) && !want.Null && math.Nextafter(want.Float, got[i].Float64(0)) == got[i].Float64(0) {
				want.Float = got[i].Float64(0)
			}
			if overflows = overflows || !fits; err == nil && fits && (got[i].Type != want.Type || !sample.Same(got[i].Value(0), want)) {
				tr.Fatalf("%s%v %v distinct=%v of group %d, %d rows: got %v %v, want %v %v",
					c.Func.Name, c.Func.Args, c.Func.Params, c.Distinct, g, len(rowsOf(g)), got[i].Type, got[i].Value(0), want.Type, want)
			}
		}
		if overflows != fault.Is(err, fault.Value) || !overflows && err != nil {
			tr.Fatalf("group %d: got error %v, want overflow %v", g, err, overflows)
		}
	}
}

func (tr *trial) verify(env *flow.Env) {
	tr.Helper()
	table := tr.run(env)
	defer table.Free()
	rows := make([][]int, tr.count)
	for i, g := range tr.groups {
		rows[g] = append(rows[g], i)
	}
	tr.compare(table, func(g int) []int { return rows[g] })
}

func rounds(full int) uint64 {
	if testing.Short() {
		return 1
	}
	return uint64(full)
}

// Every function of the registry must equal its definition, on every type that
// it takes, however its rows are dealt out and brought together.
func TestConformance(t *testing.T) {
	for n, name := range slices.Sorted(maps.Keys(registry)) {
		t.Run(name, func(t *testing.T) {
			if name == "histogram_exact" {
				t.Skip("bins are compared with DuckDB's; the state is histogram's")
			}
			env, ran := testEnv(t), 0
			for k, typ := range oracle.Types {
				for round := range rounds(8) {
					r := rand.New(rand.NewPCG(uint64(n<<8|k), round))
					other := oracle.Types[1+r.IntN(9)]
					if strings.HasPrefix(name, "arg_") {
						other = oracle.Types[r.IntN(len(oracle.Types))]
					}
					tr := newTrial(t, r, typ, other, []int{0, 1, 2, 9, 40, 40, 130}[r.IntN(7)])
					c, ok := tr.add(name, []int{firstArg, secondArg}[:registry[name].Columns]...)
					if !ok {
						continue
					}
					if r.IntN(3) == 0 {
						c.Filter = filterColumn
					}
					switch choice := r.IntN(4); {
					case choice == 0 && len(c.Args) == 1 && !typ.IsFloat():
						c.Distinct = typ.Kind != types.Interval
					case choice < 3 && c.Func.Ordered:
						c.Order = []Order{{orderColumn, tr.info.Types[orderColumn], r.IntN(2) == 0, r.IntN(2) == 0}}
					}
					tr.verify(env)
					ran++
				}
			}
			if ran == 0 {
				t.Fatal("no type was accepted")
			}
		})
	}
}

// Sums that share a row of lanes must not disturb each other as their windows
// move, over enough rows to fill blocks and lanes.
func TestSumsTogether(t *testing.T) {
	numbers := oracle.Types[1:10]
	for i, x := range numbers {
		for j, y := range numbers {
			t.Run(fmt.Sprint(x, "×", y), func(t *testing.T) {
				r := rand.New(rand.NewPCG(uint64(i), uint64(j)))
				rows := 600
				if i == j && !testing.Short() {
					rows = 9000
				}
				tr := newTrial(t, r, x, y, rows)
				tr.count = min(tr.count, 5)
				for i := range tr.groups {
					tr.groups[i] %= 5
				}
				tr.add("avg", firstArg)
				tr.add("weighted_sum", firstArg, secondArg)
				tr.add("count", secondArg)
				tr.add("avg", secondArg)
				tr.add("weighted_avg", secondArg, secondArg)
				c, _ := tr.add("avg", firstArg)
				c.Filter = filterColumn
				tr.verify(testEnv(t))
			})
		}
	}
}

func TestFloatSums(t *testing.T) {
	env := testEnv(t)
	for seed := range 10 * rounds(8) {
		double := types.Of(types.Double)
		tr := newTrial(t, rand.New(rand.NewPCG(7, seed)), double, double, 1500)
		tr.add("sum", firstArg)
		tr.add("sum", secondArg)
		tr.verify(env)
	}
}

// Adding each row where it enters a frame, retracting it where it leaves, and
// accumulating must give every frame's own result.
func TestSliding(t *testing.T) {
	env := testEnv(t)
	for seed := range 10 * rounds(6) {
		r := rand.New(rand.NewPCG(8, seed))
		const rows = 60
		width := 1 + r.IntN(9)
		tr := newTrial(t, r, oracle.Types[4+r.IntN(6)], types.Of(types.Double), rows)
		tr.add("avg", firstArg)
		tr.add("sum", secondArg)
		tr.add("covar_pop", firstArg, secondArg)
		table := NewSet(env, tr.info, tr.calls).NewTable()
		check(t, table.Grow(rows+width))
		var enters, leaves []uint32
		for i := range rows {
			enters, leaves = append(enters, uint32(i)), append(leaves, uint32(i+width))
		}
		check(t, table.Retract(tr.batch(0, rows, nil), leaves))
		check(t, table.Update(tr.batch(0, rows, nil), enters, nil))
		check(t, table.Accumulate())
		tr.compare(table, func(g int) (frame []int) {
			for i := max(0, g-width+1); i <= min(g, rows-1); i++ {
				frame = append(frame, i)
			}
			return frame
		})
		table.Free()
	}
}

var registry = func() map[string]*Definition {
	all := map[string]*Definition{}
	for _, d := range Builtins() {
		all[d.Name()] = d
	}
	return all
}()

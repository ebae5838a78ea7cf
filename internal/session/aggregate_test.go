package session

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/agg/oracle"
	"github.com/sumac/sumac/internal/exec/aggregate"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

var seeds = flag.Int("seeds", 24, "how many random tables TestOneAnswer tries")

// columns is a source of values, which come in random forms and widths.
type columns struct {
	r      *rand.Rand
	fields []types.Field
	values [][]vec.Value
}

func (c *columns) add(name string, t types.Type, values []vec.Value) {
	c.fields, c.values = append(c.fields, types.Field{Name: name, Type: t}), append(c.values, values)
}

func (c *columns) Schema() []types.Field { return c.fields }
func (c *columns) Rows() int64           { return int64(len(c.values[0])) }
func (c *columns) Close()                {}

func (c *columns) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	var cols []*vec.Vector
	var domains []flow.Domain
	for _, i := range req.Columns {
		d := sample.Domain(c.r, c.fields[i].Type, c.values[i])
		if d.Dict != nil && d.Dict.Values.Len > 300 {
			d.Dict = nil // coding is quadratic
		}
		cols, domains = append(cols, sample.Vector(c.r, c.fields[i].Type, c.values[i], d)), append(domains, d)
	}
	return flow.FromVectors(env, cols, int(c.Rows()), domains, nil), nil
}

func (c *columns) shuffled() *columns {
	s, order := &columns{r: c.r, fields: c.fields}, c.r.Perm(int(c.Rows()))
	for _, col := range c.values {
		values := make([]vec.Value, len(col))
		for i, from := range order {
			values[i] = col[from]
		}
		s.values = append(s.values, values)
	}
	return s
}

// way is how a query is run.
type way struct {
	threads int
	memory  int64
	tuning  flow.Tuning
}

// query returns the last statement's rows, and how many helpers it started after its input ended.
func (w way) query(t *testing.T, source format.Source, text string) (rows [][]vec.Value, helpers int) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s, run as %+v: %v", text, w, err)
		}
	}
	engine, err := Open(Config{Limits: Limits{Threads: w.threads, Memory: w.memory}, TempDir: t.TempDir()})
	must(err)
	defer engine.Close()
	e := engine.Root()
	must(e.Register("t", source))
	parsed, err := sql.Parse(text)
	must(err)
	for ; len(parsed) > 1; parsed = parsed[1:] {
		r, err := e.Run(t.Context(), parsed[0], Params{})
		must(err)
		r.Close()
	}
	r, err := e.Run(flow.WithTuning(t.Context(), w.tuning), parsed[0], Params{})
	must(err)
	defer r.Close()
	for {
		b, err := r.Next()
		if must(err); b == nil {
			break
		}
		for i := range b.Len {
			row := make([]vec.Value, len(b.Cols))
			for c, v := range b.Cols {
				row[c] = v.Value(i)
			}
			rows = append(rows, row)
		}
	}
	morsels := (int(source.Rows()) + w.tuning.Morsel() - 1) / w.tuning.Morsel()
	return rows, r.env.Pool.Helpers() - (max(1, min(w.threads, morsels)) - 1)
}

func sameRows(t *testing.T, what string, got, want [][]vec.Value) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !slices.EqualFunc(got[i], want[i], sample.Same) {
			t.Fatalf("%s: row %d is\n%v, want\n%v", what, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: %d rows, want %d", what, len(got), len(want))
	}
}

func oneOf[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// randomKeys returns n keys, from a few to nearly all different.
func randomKeys(r *rand.Rand, n int) (types.Type, []vec.Value) {
	t := sample.Types[r.IntN(11)]
	if r.IntN(2) == 0 {
		return t, sample.Values(r, t, n, r.IntN(2) == 0)
	}
	t = types.Of(types.BigInt)
	keys, span, step := make([]vec.Value, n), oneOf[int64](r, 2, 100, 5000), oneOf[int64](r, 1, 1, 1<<40+1)
	for i := range keys {
		keys[i] = vec.IntOf(t, (r.Int64N(span)-span/3)*step)
	}
	if r.IntN(3) == 0 {
		slices.SortFunc(keys, vec.Value.Compare)
	}
	return t, keys
}

// reference groups the rows for which keep is true, and applies the oracle.
func reference(c *columns, keys int, keep []vec.Value, calls []oracle.Call, args []int) (out [][]vec.Value) {
	var rows []int
	for i, k := range keep {
		if !k.Null && !k.Int.IsZero() {
			rows = append(rows, i)
		}
	}
	byKey := func(i, j int) int {
		for _, col := range c.values[:keys] {
			if order := col[i].Compare(col[j]); order != 0 {
				return order
			}
		}
		return 0
	}
	slices.SortStableFunc(rows, byKey)
	for len(rows) > 0 || keys == 0 && out == nil {
		n := 0
		for n < len(rows) && byKey(rows[0], rows[n]) == 0 {
			n++
		}
		var row []vec.Value
		for _, col := range c.values[:keys] {
			key := col[slices.MinFunc(rows[:n], func(i, j int) int { return sample.Compare(col[i], col[j]) })]
			key.Float += 0 // a zero key is +0
			row = append(row, key)
		}
		for k, call := range calls {
			var values [][]vec.Value
			for _, i := range rows[:n] {
				values = append(values, c.values[args[k]][i:i+1])
			}
			x, _ := oracle.Aggregate(call, values)
			row = append(row, x)
		}
		out, rows = append(out, row), rows[n:]
	}
	return out
}

// Whatever the threads, batches, strategy, collisions, memory and row order, a
// GROUP BY gives the rows that the definitions do, in key order.
func TestOneAnswer(t *testing.T) {
	if testing.Short() {
		*seeds = 6
	}
	for seed := range uint64(*seeds) {
		r := rand.New(rand.NewPCG(11, seed))
		n, keys := oneOf(r, 0, 1, 511, 513, 2047, 2049, 4100, 9000), oneOf(r, 0, 1, 1, 1, 2, 3)
		c := &columns{r: r}
		var names []string
		for k := range keys {
			typ, values := randomKeys(r, n)
			names = append(names, fmt.Sprint("k", k))
			c.add(names[k], typ, values)
		}
		double, number, anything := types.Of(types.Double), oneOf(r, oracle.Types[1:10]...), oneOf(r, oracle.Types...)
		keep, share := make([]vec.Value, n), oneOf(r, 5, 60, 100, 100)
		for i := range keep {
			keep[i] = vec.BoolOf(r.IntN(100) < share)
		}
		c.add("x", double, oracle.Column(r, double, n))
		c.add("y", number, oracle.Column(r, number, n))
		c.add("z", anything, oracle.Column(r, anything, n))
		c.add("keep", types.Of(types.Boolean), keep)

		calls := []oracle.Call{
			{Name: "sum", Result: double}, {Name: "avg", Result: double}, {Name: "count", Result: types.Of(types.BigInt)},
			{Name: "min", Result: anything}, {Name: "max", Result: double},
		}
		args := []int{keys, keys + 1, keys + 2, keys + 2, keys}
		positional := seed%2 == 0
		if positional {
			calls = append(calls, oracle.Call{Name: "first", Result: anything}, oracle.Call{Name: "last", Result: number})
			args = append(args, keys+2, keys+1)
		}
		if seed%4 == 0 {
			calls, args = append(calls, oracle.Call{Name: "list", Result: types.ListOf(number)}), append(args, keys+1)
		} else if n < 3000 {
			calls, args = append(calls, oracle.Call{Name: "stddev_samp", Result: double}), append(args, keys+1)
		}
		for i, call := range calls {
			names = append(names, fmt.Sprintf("%s(%s)", call.Name, c.fields[args[i]].Name))
		}
		text := "SELECT " + strings.Join(names, ", ") + " FROM t WHERE keep GROUP BY ALL"
		want := reference(c, keys, keep, calls, args)
		for i, strategy := range []flow.Strategy{"", flow.Direct, flow.Hash, flow.Sort, "", flow.Hash} {
			w := way{threads: []int{1, 2, 5, 8}[(i+int(seed))%4], memory: oneOf[int64](r, 0, 48<<20), tuning: flow.Tuning{
				BatchRows: oneOf(r, 0, 63, 600), MorselRows: oneOf(r, 0, 200, 1500), Strategy: strategy,
				Yield: (i+int(seed))%3 == 0, Spill: i == 4, Collide: i == 5 && len(want) < 1000,
			}}
			if !positional {
				c = c.shuffled()
			}
			got, _ := w.query(t, c, text)
			sameRows(t, fmt.Sprintf("seed %d, %v, run as %+v", seed, c.fields, w), got, want)
		}
	}
}

// integers is a source of one column, k, which has a domain only for the direct strategy.
type integers []int64

func (s integers) Schema() []types.Field {
	return []types.Field{{Name: "k", Type: types.Of(types.BigInt)}}
}
func (s integers) Rows() int64 { return int64(len(s)) }
func (s integers) Close()      {}

func (s integers) Scan(env *flow.Env, _ format.Request) (flow.Stream, error) {
	v := vec.Flat(types.Of(types.BigInt), vec.I64, s)
	var domains []flow.Domain
	if env.Tuning.Strategy == flow.Direct {
		domains = []flow.Domain{{NoNulls: true, Bounds: vec.Between(slices.Min(s), slices.Max(s))}}
	}
	return flow.FromVectors(env, []*vec.Vector{&v}, len(s), domains, nil), nil
}

// cycle returns rows keys, which go through the given number of groups in a scattered order.
func cycle(rows, groups int) integers {
	s := make(integers, rows)
	for i := range s {
		s[i] = int64(i%groups) * 1_000_003 % int64(groups)
	}
	return s
}

func countsOfCycle(rows, groups int) (want [][]vec.Value) {
	counts := make([]int64, groups)
	for _, k := range cycle(rows, groups) {
		counts[k]++
	}
	for k, n := range counts {
		want = append(want, []vec.Value{vec.IntOf(types.Of(types.BigInt), int64(k)), vec.IntOf(types.Of(types.BigInt), n)})
	}
	return want
}

const countByKey = "SELECT k, count(*) FROM t GROUP BY k"

func TestFinishStartsHelpersOnlyForManyGroups(t *testing.T) {
	for _, strategy := range []flow.Strategy{flow.Direct, flow.Hash} {
		for _, c := range []struct {
			threads, groups int
			helped          bool
		}{{1, 70_000, false}, {2, aggregate.HelperGroups - 1, false}, {8, 2*aggregate.HelperGroups - 1, false}, {5, 140_000, true}} {
			const rows = 280_000
			got, helpers := way{threads: c.threads, tuning: flow.Tuning{Strategy: strategy}}.query(t, cycle(rows, c.groups), countByKey)
			sameRows(t, fmt.Sprint(strategy, c), got, countsOfCycle(rows, c.groups))
			if helpers > 0 != c.helped {
				t.Errorf("%s, %+v: the finish started %d helpers", strategy, c, helpers)
			}
		}
	}
}

// A table closes when nearly every row brings a key, when it is large, or when
// memory is short. The keys that it has must still meet those that were sorted.
func TestClosedTables(t *testing.T) {
	sorted := cycle(2*(aggregate.MaxGroups+5000), aggregate.MaxGroups+5000)
	slices.Sort(sorted)
	for _, c := range []struct {
		keys   integers
		groups int
		way    way
	}{
		{cycle(5*aggregate.TrialGroups, aggregate.TrialGroups+4100), aggregate.TrialGroups + 4100, way{threads: 2}},
		{cycle(3*aggregate.TrialGroups, aggregate.TrialGroups-1), aggregate.TrialGroups - 1, way{threads: 1}},
		{cycle(400_000, 150_000), 150_000, way{threads: 3, memory: 8 << 20}},
		{sorted, aggregate.MaxGroups + 5000, way{threads: 1}},
	} {
		if testing.Short() && c.groups > aggregate.MaxGroups {
			continue
		}
		got, _ := c.way.query(t, c.keys, countByKey)
		sameRows(t, fmt.Sprint(c.groups, c.way), got, countsOfCycle(len(c.keys), c.groups))
	}
}

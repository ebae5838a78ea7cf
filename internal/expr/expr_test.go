package expr_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

var (
	boolean = types.Of(types.Boolean)
	bigint  = types.Of(types.BigInt)
	double  = types.Of(types.Double)
	varchar = types.Of(types.Varchar)
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func fn(name string, args ...*expr.Expr) *expr.Expr {
	return must(function.Builtins().Call(name, 0, args...))
}
func integer(x int64) *expr.Expr { return expr.Const(vec.IntOf(bigint, x)) }
func text(s string) *expr.Expr   { return expr.Const(vec.TextOf(s)) }

func parsed(t types.Type, s string) vec.Value {
	if s == "NULL" {
		return vec.NullOf(t)
	}
	return must(expr.Convert(vec.TextOf(s), t))
}

func vector(t types.Type, texts ...string) *vec.Vector {
	var values []vec.Value
	for _, s := range texts {
		values = append(values, parsed(t, s))
	}
	return vec.FromValues(t, values)
}

func coded(entries *vec.Vector, codes ...int8) *vec.Vector {
	v := vec.Flat(entries.Type, vec.I8, codes)
	v.Dict = &vec.Dict{Values: entries}
	return &v
}

func newEnv(t testing.TB, limit int64) *flow.Env {
	acct := mem.NewBudget(limit, t.TempDir()).Begin()
	t.Cleanup(acct.Close)
	return flow.NewEnv(t.Context(), 1, acct)
}

func evaluator(t testing.TB, in flow.Info, exprs ...*expr.Expr) *expr.Evaluator {
	ev := must(expr.Compile(newEnv(t, 1<<30), in, exprs...)).Evaluator()
	t.Cleanup(ev.Close)
	return ev
}

func batchOf(cols ...*vec.Vector) *vec.Batch { return &vec.Batch{Cols: cols, Len: cols[0].Len} }

func selected(b *vec.Batch) string {
	var cells []string
	for _, i := range b.Sel.Rows(nil, b.Len) {
		cells = append(cells, b.Cols[0].Value(int(i)).String())
	}
	return strings.Join(cells, " ")
}

func TestExcludedRowsNeverRaise(t *testing.T) {
	x := expr.Col(0, bigint)
	risky, safe := fn("//", integer(12), x), fn("<>", x, integer(0))
	big := fn(">", risky, integer(3))
	for _, c := range []struct {
		e    *expr.Expr
		sel  vec.Mask
		want string
	}{
		{risky, vec.Mask{0b101}, "6 3"},
		{fn("case", safe, risky, integer(-1)), nil, "6 -1 3"},
		{fn("case", fn("not", safe), integer(-1), big, integer(1), risky), nil, "1 -1 3"},
		{fn("coalesce", fn("case", fn("not", safe), x), risky), nil, "6 0 3"},
		{fn("and", big, safe), nil, "true false false"},
		{fn("or", big, fn("not", safe)), nil, "true true false"},
		{fn("case", fn("<", x, integer(0)), fn("%", integer(1), integer(0)), x), nil, "2 0 4"},
		{fn("case", fn("<", x, integer(0)), expr.Fail(bigint, errors.ErrUnsupported), x), nil, "2 0 4"},
	} {
		for _, v := range []*vec.Vector{vector(bigint, "2", "0", "4"), coded(vector(bigint, "0", "4", "2"), 2, 0, 1)} {
			out, err := evaluator(t, flow.Info{}, c.e).Project(&vec.Batch{Cols: []*vec.Vector{v}, Len: 3, Sel: c.sel})
			if err != nil || selected(out) != c.want {
				t.Errorf("%s gives %s and error %v, want %s", c.e, selected(out), err, c.want)
			}
		}
	}
}

func TestEarliestBadRowIsReported(t *testing.T) {
	first, second := must(expr.Cast(expr.Col(0, varchar), bigint, 7)), must(expr.Cast(expr.Col(1, varchar), bigint, 19))
	out, err := evaluator(t, flow.Info{}, first, second).Project(batchOf(
		vector(varchar, "1", "2", "3", "late"),
		coded(vector(varchar, "unused", "5", "early", "later"), 1, 1, 2, 3)))
	var f *fault.Error
	if !errors.As(err, &f) || !strings.Contains(f.Msg, "'early'") || f.Offset != 19 || selected(out) != "1 2" {
		t.Errorf("got rows %s and error %v", selected(out), err)
	}
}

func TestOncePerDictionaryEntry(t *testing.T) {
	rows, site := 0, expr.Site{Name: "counted", Args: []*expr.Expr{expr.Col(0, bigint)}}
	counted := must(site.Apply(bigint, new(expr.MapInts(func(x int64) int64 { rows++; return x }))))
	ev := evaluator(t, flow.Info{}, fn("+", counted, integer(1)))
	b := batchOf(coded(vector(bigint, "10", "20", "30"), make([]int8, 500)...))
	for range 4 {
		must(ev.Project(b))
	}
	if rows != 3 {
		t.Errorf("the function ran %d times for 3 entries", rows)
	}
}

// largeDictionary has the texts of 100000 to 199999, which are in order.
func largeDictionary() *vec.Dict {
	values := make([]vec.Value, 100_000)
	for i := range values {
		values[i] = vec.TextOf(strconv.Itoa(100_000 + i))
	}
	return &vec.Dict{Values: vec.FromValues(varchar, values), Sorted: true}
}

func drawn(r *rand.Rand, dict *vec.Dict, entries int) *vec.Batch {
	codes, valid := make([]int32, 300), make(vec.Mask, 5)
	for i := range codes {
		codes[i], valid[i/64] = int32(r.IntN(entries)*(dict.Values.Len/entries)), r.Uint64()|r.Uint64()
	}
	v := vec.Flat(varchar, vec.I32, codes)
	v.Dict, v.Valid = dict, valid
	return batchOf(&v)
}

func TestOnlyEntriesThatAreUsed(t *testing.T) {
	rows, dict, r := 0, largeDictionary(), rand.New(rand.NewPCG(1, 2))
	site := expr.Site{Name: "counted", Args: []*expr.Expr{fn("lower", expr.Col(0, varchar))}}
	counted := must(site.Apply(bigint, new(expr.Measures((*expr.Invocation).Ints, func(*expr.Row) int64 { rows++; return 0 }))))
	ev := evaluator(t, flow.Info{Rows: 1e7, Domains: []flow.Domain{{Dict: dict}}}, counted)
	for range 200 {
		must(ev.Project(drawn(r, dict, 50)))
	}
	if rows > 300+50 { // the first batch is computed as it comes
		t.Errorf("the function ran %d times for 50 entries", rows)
	}
}

// Two workers go from computing rows, through remembering entries, to a table that both fill.
func TestLargeDictionaryAgreesWithFlatRows(t *testing.T) {
	dict, s := largeDictionary(), expr.Col(0, varchar)
	number := must(expr.Cast(s, bigint, 0))
	for _, e := range []*expr.Expr{
		fn("like", s, text("%77%")), fn("right", s, integer(2)), fn("coalesce", fn("nullif", fn("%", number, integer(3)), integer(0)), integer(7)),
		fn("//", integer(1000), fn("%", number, integer(499))), fn("<", s, text("15")), fn(">=", text("150000"), s), fn("<>", s, text("150000")), fn("=", s, text("2")),
	} {
		for _, rows := range []int64{10, 1e7} {
			env := flow.NewEnv(t.Context(), 2, newEnv(t, 1<<30).Mem)
			prog := must(expr.Compile(env, flow.Info{Rows: rows, Domains: []flow.Domain{{Dict: dict}}}, e))
			var workers sync.WaitGroup
			for w := range uint64(2) {
				ev, plain, r := prog.Evaluator(), evaluator(t, flow.Info{}, e), rand.New(rand.NewPCG(w, 3))
				workers.Go(func() {
					defer ev.Close()
					for range 40 {
						b := drawn(r, dict, 100_000)
						flat := batchOf(new(vec.Buffer).Flatten(b.Cols[0]))
						run := (*expr.Evaluator).Project
						if e.Type == boolean {
							run = (*expr.Evaluator).Filter
						}
						got, err := run(ev, b)
						want, wantErr := run(plain, flat)
						if selected(got) != selected(want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
							t.Errorf("%s differs, with errors %v and %v", e, err, wantErr)
							return
						}
					}
				})
			}
			workers.Wait()
		}
	}
}

func TestDomains(t *testing.T) {
	date := types.Of(types.Date)
	in := flow.Info{Rows: 1e6, Domains: []flow.Domain{
		{NoNulls: true, Bounds: vec.Between(0, 364)},
		{Dict: &vec.Dict{Values: vector(varchar, "B", "a", "b"), Sorted: true}},
		{},
	}}
	d := must(expr.Compile(newEnv(t, 1<<30), in,
		fn("-", fn("*", fn("month", expr.Col(0, date)), integer(10)), integer(1)),
		fn("lower", expr.Col(1, varchar)),
		fn("case", fn("<", expr.Col(2, double), integer(0)), text("low"), text("high")),
	)).Domains()
	if d[0] != (flow.Domain{NoNulls: true, Bounds: vec.Between(9, 119)}) {
		t.Errorf("month × 10 - 1 has domain %+v", d[0])
	}
	for i, want := range map[int]string{1: "a b", 2: "high low"} {
		if d[i].Dict == nil || !d[i].Dict.Sorted || selected(batchOf(d[i].Dict.Values)) != want {
			t.Errorf("expression %d has domain %+v, want the sorted dictionary %s", i, d[i], want)
		}
	}
}

func TestTextIsCharged(t *testing.T) {
	env := newEnv(t, 1<<20)
	ev := must(expr.Compile(env, flow.Info{}, fn("repeat", expr.Col(0, varchar), integer(400_000)))).Evaluator()
	if _, err := ev.Project(batchOf(vector(varchar, "a", "b", "c", "d"))); !fault.Is(err, fault.Memory) {
		t.Errorf("got error %v", err)
	}
	if ev.Close(); env.Mem.Used() != 0 {
		t.Errorf("%d bytes are still charged", env.Mem.Used())
	}
}

func TestLargeConstantsAreChargedBeforeTheyAreBuilt(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	thousand := fn("repeat", text("a"), integer(1000))
	for _, e := range []*expr.Expr{
		fn("repeat", text("a"), integer(60e6)), fn("lpad", text("a"), integer(60e6)), fn("length", fn("repeat", thousand, integer(60e3))),
		fn("replace", thousand, text("a"), fn("repeat", thousand, integer(60))),
	} {
		env := newEnv(t, 1<<20)
		ev := must(expr.Compile(env, flow.Info{}, e)).Evaluator()
		_, err := ev.Project(&vec.Batch{Len: 1})
		ev.Close()
		if _, alone := expr.EvalIn(env, e); !fault.Is(err, fault.Memory) || !fault.Is(alone, fault.Memory) {
			t.Errorf("%.40s gives errors %v and %v", e, err, alone)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 4<<20 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
	if v := must(expr.Eval(fn("length", fn("repeat", thousand, integer(100))))); v.String() != "100000" {
		t.Errorf("the length is %s", v)
	}
}

func TestTreeOperations(t *testing.T) {
	build := func() *expr.Expr {
		return fn("and", fn("<", fn("*", expr.Col(0, bigint), fn("+", integer(1), integer(2))), expr.Col(1, bigint)), fn("like", expr.Col(2, varchar), text("it's%")))
	}
	e := build()
	if got, want := e.String(), "((#0 * 3) < #1) AND (#2 LIKE 'it''s%')"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	moved := e.Rewrite(func(x *expr.Expr) *expr.Expr {
		if x.Op == expr.OpColumn && x.Type == bigint {
			return integer(int64(x.Column))
		}
		return nil
	})
	if !expr.Equal(e, build()) || e.Hash() != build().Hash() || expr.Equal(e, moved) || !expr.Equal(moved.Conjuncts()[0], expr.Const(vec.BoolOf(true))) {
		t.Errorf("%s was rewritten to %s", e, moved)
	}
	if !e.CanFail() || moved.CanFail() {
		t.Error("only the product can fail")
	}
	if expr.Equal(expr.Const(vec.DoubleOf(0)), expr.Const(vec.DoubleOf(math.Copysign(0, -1)))) {
		t.Error("0 and -0 are different constants")
	}
}

func TestRepeatedOperandsAreBounded(t *testing.T) {
	e := expr.Col(0, bigint)
	for range 100 {
		var err error
		if e, err = expr.Call("nullif", 0, e, integer(1)); fault.Is(err, fault.Limit) {
			return
		}
	}
	t.Error("a tree of 2^100 nodes was accepted")
}

// sales is a batch like TPC-H's line items, with a filter and a projection over it.
func sales() (b *vec.Batch, filter *expr.Expr, outputs []*expr.Expr) {
	money, date := types.DecimalOf(15, 2), types.Of(types.Date)
	price, rate, day, code := make([]int32, vec.BatchRows), make([]int8, vec.BatchRows), make([]int16, vec.BatchRows), make([]int8, vec.BatchRows)
	for i := range price {
		price[i], rate[i], day[i], code[i] = int32(i*7919), int8(i%11), int16(8000+i*31%2500), int8(i%3)
	}
	b = batchOf(new(vec.Flat(money, vec.I32, price)), new(vec.Flat(money, vec.I8, rate)), new(vec.Flat(date, vec.I16, day)),
		coded(vector(varchar, "air", "rail", "sea"), code...))
	filter = fn("and", fn(">=", expr.Col(2, date), text("1994-01-01")), fn("<", expr.Col(1, money), text("0.07")), fn("<>", expr.Col(3, varchar), text("rail")))
	net := fn("*", expr.Col(0, money), fn("-", integer(1), expr.Col(1, money)))
	return b, filter, []*expr.Expr{net, fn("*", net, fn("+", integer(1), expr.Col(1, money)))}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	b, filter, outputs := sales()
	net, day := outputs[0], expr.Col(2, types.Of(types.Date))
	where := evaluator(t, flow.Info{}, filter)
	project := evaluator(t, flow.Info{}, append(outputs,
		fn("/", net, fn("year", day)), fn("*", net, expr.Const(vec.DoubleOf(1.5))), fn("round", net, integer(1)), fn("case", filter, net, integer(0)),
		fn("upper", fn("||", expr.Col(3, varchar), day)), fn("strftime", day, text("%Y-%m")), fn("greatest", net, outputs[1]))...)
	run := func() { must(project.Project(must(where.Filter(b)))) }
	run()
	if n := testing.AllocsPerRun(5, run); n != 0 {
		t.Errorf("%v allocations a batch", n)
	}
}

func BenchmarkFilter(b *testing.B) {
	batch, filter, _ := sales()
	ev := evaluator(b, flow.Info{}, filter)
	for b.Loop() {
		must(ev.Filter(batch))
	}
}

func BenchmarkDecimalArithmetic(b *testing.B) {
	batch, _, outputs := sales()
	ev := evaluator(b, flow.Info{}, outputs...)
	for b.Loop() {
		must(ev.Project(batch))
	}
}

func TestVolatileCallsAreNeitherFoldedNorShared(t *testing.T) {
	var next int64
	counter := &expr.Function{Volatile: true, Run: func(c *expr.Invocation) {
		out := c.Ints()
		for _, i := range c.Rows() {
			next++
			out[i] = next
		}
	}}
	call := func() *expr.Expr { return must((&expr.Site{Name: "next"}).Apply(bigint, counter)) }
	e := fn("+", fn("*", call(), expr.Col(0, bigint)), call())
	out := must(evaluator(t, flow.Info{}, e).Project(batchOf(coded(vector(bigint, "10"), 0, 0, 0))))
	if !e.Volatile() || selected(out) != "14 25 36" {
		t.Errorf("%s gives %s", e, selected(out))
	}
}

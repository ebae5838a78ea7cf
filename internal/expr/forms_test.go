package expr_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// samples has the values of each column: some ordinary, and some at the ends of their type.
func samples() []*vec.Vector {
	nines := "99999999999999999999999999999999999999"
	return []*vec.Vector{
		vector(boolean, "true", "false"),
		vector(types.Of(types.TinyInt), "0", "1", "2", "3", "-1", "12"),
		vector(types.Of(types.Integer), "-128", "127", "5", "0"),
		vector(bigint, "0", "7", "-1", "3000000000", "-9223372036854775808", "9223372036854775807"),
		vector(types.Of(types.HugeInt), "2", "-1", "-170141183460469231731687303715884105728", nines),
		vector(types.DecimalOf(5, 2), "0", "0.5", "-0.25", "0.99"),
		vector(types.DecimalOf(38, 10), "1.5", "-123456789.0000000005", "0", nines[:28]),
		vector(types.Of(types.Float), "0.1", "-3", "3e38", "NaN"),
		vector(double, "0", "-0", "2.5", "-1e300", "5e-324", "Infinity", "NaN"),
		vector(varchar, "", "a", "12", "é%_", "2024-02-29", "UTC", `(\`, "1 day"),
		vector(types.Of(types.Blob), "", `\xFF`, "0123456789abcdef"),
		vector(types.Of(types.UUID), "00000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-0000-000000000001"),
		vector(types.Of(types.Date), "1969-12-31", "1970-01-20", "1970-01-05"),
		vector(types.Of(types.Date), "2024-02-29", "5881580-07-11", "-5877641-06-23"),
		vector(types.Of(types.Time), "00:00", "24:00", "12:30:01.5"),
		vector(types.Of(types.Timestamp), "1970-01-01", "2024-03-31 01:30", "294247-01-10 04:00:54.775807", "-290308-12-21 19:59:05.224192"),
		vector(types.Of(types.TimestampNS), "1969-12-31 23:59:59.9999996", "2262-04-11 23:47:16.854775807", "1677-09-21 00:12:43.145224192"),
		vector(types.Of(types.Interval), "0", "1 month", "30 days", "-90 minutes", "2147483647 months -2147483648 days 9223372036854775807 us"),
		vec.FromValues(types.ListOf(bigint), []vec.Value{{}, {List: []vec.Value{vec.IntOf(bigint, 300), vec.NullOf(bigint)}}}),
		nested("DOUBLE[]", "[0.5, -0.0]", "[NaN, 1e300]", "[0, 0.5]"),
		nested("BOOLEAN[]", "[true, false, true]", "[]"),
		nested("VARCHAR[][]", "[[a, 12], NULL, [], [a, 12]]", "[]", "[[NULL]]"),
		nested("TUPLE(VARCHAR, BIGINT)[]", "[(a, 1), (b, NULL)]", "[(a, 1), (a, 2)]", "[NULL]"),
		nested("TUPLE(BIGINT, INTEGER)", "(7, 0)", "(NULL, 7)"),
		nested("STRUCT(a VARCHAR, b BIGINT[])", "{a: 12, b: [1]}", "{a: x}", "{b: []}"),
		nested("ENUM('b', 'a', '12')", "a", "b", "12"),
		nested("ENUM('b', 'a', '12')[]", "[a, NULL, b]", "[12]", "[]"),
		nested("STRUCT(c DATE)", "{c: 2024-02-29}", "{}"),
		nested("MAP(VARCHAR, BIGINT)", "{a=7, 12=NULL}", "{}", "{1=0, 01=1}"),
	}
}

func nested(typ string, values ...string) *vec.Vector {
	return vector(must(types.Parse(typ)), values...)
}

// shapes makes random expressions, and random forms of the same rows.
type shapes struct {
	*rand.Rand
	samples []*vec.Vector
	dicts   []*vec.Dict
}

func (s *shapes) leaf() *expr.Expr {
	i := s.IntN(len(s.samples))
	switch v := s.samples[i]; s.IntN(12) {
	case 0, 1:
		return expr.Const(v.Value(s.IntN(v.Len)))
	case 2, 3:
		words := []string{"month", "second", "week", "%Y %j %n", "YYYY Day", "Asia/Tokyo", "a", "b", "c", "i"}
		return text(words[s.IntN(len(words))])
	}
	return expr.Col(i, s.samples[i].Type)
}

// operators are the forms that are no function's entry.
var operators = strings.Split("+,-,*,/,//,%,&,|,~,<<,>>,||,like,ilike,=,<>,<,>,<=,>=,is distinct from,is not distinct from,in,and,or,not,is null,is not null,case", ",")

// call returns nil if no arguments that it tried fit the function.
func (s *shapes) call(entry *function.Entry, pool []*expr.Expr) *expr.Expr {
	params, _ := entry.Parts()
	least, most := entry.Arity()
	for range 20_000 {
		args := make([]*expr.Expr, least+s.IntN(min(most-least, 4)+1))
		if most == math.MaxInt && s.IntN(12) == 0 {
			args = make([]*expr.Expr, 20)
		}
		for i := range args {
			param := params[min(i, len(params)-1)]
			switch args[i] = s.leaf(); {
			case len(args) == 20 && i > 0:
				if v := s.samples[args[0].Column]; args[0].Op == expr.OpColumn {
					args[i] = expr.Const(v.Value(s.IntN(2)))
				}
			case entry.Family == "list" && (param == "n BIGINT" || strings.Contains(entry.Signature, "stop T")):
				args[i] = expr.Col(1, s.samples[1].Type) // a length, which must be small
				continue
			case param == "name VARCHAR" && entry.Family == "list":
				args[i] = text([]string{"sum", "max", "list"}[s.IntN(3)])
			case param == "unit VARCHAR":
				args[i] = text(calendar.Units[s.IntN(len(calendar.Units))].Name())
			case i > 0 && args[i-1].Op == expr.OpColumn && s.IntN(3) == 0:
				v := s.samples[args[i-1].Column]
				args[i] = expr.Const(v.Value(s.IntN(v.Len)))
			case len(pool) > 0 && s.IntN(2) == 0:
				args[i] = pool[s.IntN(len(pool))]
			}
			for tries := 0; len(args) > 2 && tries < 50 && !suits(args[i].Type, param); tries++ {
				args[i] = s.leaf()
			}
		}
		e, err := function.Builtins().Call(entry.Names[0], 0, args...)
		if function.Builtins().TakesLambda(entry.Names[0]) {
			e, err = function.Builtins().CallLambda(entry.Names[0], 0, s.lambda(), slices.Delete(args, 1, 2)...)
		}
		if err == nil {
			return e
		}
	}
	return nil
}

// lambda applies an operator to a parameter, and to another or to a value of the row.
func (s *shapes) lambda() function.Lambda {
	n, name, outer, inner := 1+s.IntN(3), operators[s.IntN(len(operators))], s.leaf(), s.IntN(2) == 0
	return function.Lambda{Params: n, Bind: func(params []*expr.Expr) (*expr.Expr, error) {
		if inner {
			outer = params[n-1]
		}
		return expr.Call(name, 0, params[0], outer)
	}}
}

// suits guesses whether a parameter takes type t.
func suits(t types.Type, param string) bool {
	has := func(name string) bool { return strings.Contains(param, name) }
	if t.IsNested() && (has(t.String()[:3]) || t.Kind == types.List && has("[]")) {
		return true
	}
	return has(t.String()) || has("ANY") || has("...") || strings.HasSuffix(param, " T") ||
		t.IsInteger() && has("BIGINT") || t.IsNumber() && (has("DOUBLE") || has("NUMBER"))
}

// form returns the rows of column c that codes select, -1 being NULL.
func (s *shapes) form(c int, codes []int8, d flow.Domain) *vec.Vector {
	values := make([]vec.Value, len(codes))
	for i, code := range codes {
		values[i] = s.samples[c].Value(int(max(code, 0)))
		values[i].Null = code < 0
	}
	v := vec.FromValues(s.samples[c].Type, values)
	switch {
	case d.Dict != nil || s.IntN(3) == 0:
		coded := vec.Flat(v.Type, vec.I8, slices.Clone(codes))
		for i, code := range codes {
			coded.Data[i] = byte(max(code, 0))
		}
		coded = *new(vec.Buffer).Convert(&coded, vec.Phys(s.IntN(3)))
		coded.Dict, coded.Valid, coded.Bounds = s.dicts[c], v.Valid, vec.Bounds{}
		coded.Const = d.Dict == nil && slices.Min(codes) == slices.Max(codes)
		return &coded
	case slices.Min(codes) == slices.Max(codes):
		return vec.Constant(values[0], len(codes))
	case v.Bounds.Known:
		least := vec.Narrowest(v.Bounds.Min, v.Bounds.Max)
		if v = new(vec.Buffer).Convert(v, least+vec.Phys(s.IntN(int(vec.PhysOf(v.Type)-least)+1))); s.IntN(2) == 0 {
			v.Bounds = vec.Bounds{}
		}
	}
	return v
}

func size(e *expr.Expr) (n int) {
	e.Walk(func(*expr.Expr) bool { n++; return true })
	return n
}

func sameValue(a, b vec.Value) bool {
	return expr.Identical(a, b) || !a.Null && !b.Null && math.IsNaN(a.Float) && math.IsNaN(b.Float)
}

func holds(b vec.Bounds, x vec.Value) bool {
	return !b.Known || x.Null || expr.Within(x.Int, wide.From64(b.Min), wide.From64(b.Max))
}

// check holds e, over batches of random forms, against e over each row alone.
func (s *shapes) check(t *testing.T, env *flow.Env, e *expr.Expr) (problem string) {
	in := flow.Info{Rows: 1 << 20, Domains: make([]flow.Domain, len(s.samples))}
	var used []int
	e.Walk(func(x *expr.Expr) bool {
		if x.Op == expr.OpColumn {
			used = append(used, x.Column)
		}
		return true
	})
	for _, c := range used {
		in.Domains[c] = []flow.Domain{{}, {Dict: s.dicts[c]}, {Bounds: s.samples[c].Bounds}}[s.IntN(3)]
		in.Domains[c].NoNulls = s.IntN(2) == 0
	}
	prog := must(expr.Compile(env, in, e))
	ev, alone, d := prog.Evaluator(), evaluator(t, flow.Info{}, e), prog.Domains()[0]
	defer ev.Close()
	for _, n := range []int{70, 1, 9} {
		b := &vec.Batch{Cols: make([]*vec.Vector, len(s.samples)), Len: n, Sel: vec.Mask{s.Uint64() | s.Uint64(), s.Uint64()}}
		for _, c := range used {
			codes, kinds := make([]int8, n), 1+s.IntN(s.samples[c].Len)
			for i := range codes {
				if codes[i] = int8(s.IntN(kinds)); !in.Domains[c].NoNulls && s.IntN(6) == 0 {
					codes[i] = -1
				}
			}
			b.Cols[c] = s.form(c, codes, in.Domains[c])
		}
		out, err := ev.Project(b)
		if fault.Is(err, fault.Memory) { // as for a batch of texts padded to a random length
			return ""
		}
		got := out.Cols[0]
		if d.Dict != nil && (got.Dict != d.Dict || got.Const) || got.Type != e.Type || got.ValuePhys() > vec.PhysOf(e.Type) {
			return fmt.Sprintf("the result %+v has the wrong form for domain %+v", got, d)
		}
		new(vec.Buffer).Flatten(got) // every slot must be harmless
		var wantErr error
		for _, row := range b.Sel.Rows(nil, n) {
			i, one := int(row), &vec.Batch{Cols: make([]*vec.Vector, len(s.samples)), Len: 1}
			var inputs []vec.Value
			for _, c := range used {
				inputs = append(inputs, b.Cols[c].Value(i))
				one.Cols[c] = vec.FromValues(b.Cols[c].Type, inputs[len(inputs)-1:])
			}
			var want *vec.Batch
			if want, wantErr = alone.Project(one); (wantErr == nil) != out.Sel.Has(i) {
				return fmt.Sprintf("for %v the error is %v, but alone %v", inputs, err, wantErr)
			} else if wantErr != nil {
				break
			}
			x := got.Value(i)
			if !sameValue(x, want.Cols[0].Value(0)) || !holds(got.Bounds, x) || !holds(d.Bounds, x) || x.Null && d.NoNulls {
				return fmt.Sprintf("for %v it is %v, in %+v and %+v, but alone %v", inputs, x, got.Bounds, d, want.Cols[0].Value(0))
			}
			if lo, hi := expr.Limits(e.Type); vec.PhysOf(e.Type).IsInt() && e.Name != "rescale" && !x.Null && !expr.Within(x.Int, lo, hi) {
				return fmt.Sprintf("for %v it is %v, which is no %s", inputs, x, e.Type)
			}
		}
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || err != nil && !e.CanFail() {
			return fmt.Sprintf("the error is %v, but alone %v; CanFail is %v", err, wantErr, e.CanFail())
		}
		if e.Type == boolean && err == nil {
			filter := prog.Evaluator()
			kept := must(filter.Filter(b)).Sel
			for i := range n {
				if kept.Has(i) != (b.Sel.Has(i) && !got.IsNull(i) && got.Int64(i) == 1) {
					t.Errorf("as a filter, %s is wrong in row %d", e, i)
				}
			}
			filter.Close()
		}
	}
	return ""
}

// TestFormsAgree tries every function and cast. Its answers are checked
// elsewhere; here they must not depend on form, width, bounds or tables.
func TestFormsAgree(t *testing.T) {
	s := &shapes{Rand: rand.New(rand.NewPCG(5, 6)), samples: samples()}
	var entries []*function.Entry
	for _, name := range operators {
		entries = append(entries, &function.Entry{Names: []string{name}, Signature: "(x ANY, ...) ANY"})
	}
	for name, entry := range function.Builtins().All() {
		if entry.Kind == function.Scalar && name == entry.Names[0] {
			entries = append(entries, entry)
		}
	}
	for _, v := range s.samples {
		s.dicts = append(s.dicts, &vec.Dict{Values: v})
	}
	env := newEnv(t, 1<<30)
	var pool []*expr.Expr
	try := func(e *expr.Expr) {
		if e.Volatile() {
			return
		}
		if problem := s.check(t, env, e); problem != "" {
			t.Errorf("%s: %s", e, problem)
		}
		if size(e) < 12 && e.Op == expr.OpCall {
			pool = append(pool, e)
		}
	}
	rounds := 6
	if testing.Short() {
		rounds = 2
	}
	for round := range rounds {
		for _, entry := range entries {
			tries, nested := 2, pool[:len(pool)*(round%2)]
			if strings.Contains(entry.Signature, "ANY") || strings.Contains(entry.Signature, "NUMBER") || strings.Contains(entry.Signature, "|") {
				tries = 4 // these take many types
			}
			for range tries {
				if e := s.call(entry, nested); e != nil {
					try(e)
				} else if round == 0 {
					t.Errorf("found no arguments for %s", entry.Names[0])
				}
			}
		}
	}
	for c, from := range s.samples {
		for _, to := range s.samples {
			for _, cast := range []func(*expr.Expr, types.Type, int) (*expr.Expr, error){expr.Cast, expr.TryCast} {
				if e, err := cast(expr.Col(c, from.Type), to.Type, 0); err == nil {
					try(e)
				}
			}
		}
	}
}

// TestRowOrderChangesNothing holds what a kernel remembers between rows to what a
// new evaluator says of each row alone.
func TestRowOrderChangesNothing(t *testing.T) {
	const n = 400
	r, stamp := rand.New(rand.NewPCG(7, 8)), types.Of(types.Timestamp)
	column := func(t types.Type, next func() string) *vec.Vector {
		texts := make([]string, n)
		for i := range texts {
			texts[i] = next()
		}
		return vector(t, texts...)
	}
	among := func(choices ...string) *vec.Vector {
		return column(varchar, func() string { return choices[r.IntN(len(choices))] })
	}
	cols := []*vec.Vector{
		column(stamp, func() string { // many are 1,024 days apart, and so meet in any small table of days
			return time.Date(2022, 11, 1+r.IntN(50)+1024*r.IntN(3)*r.IntN(2), r.IntN(24), 0, 0, 0, time.UTC).Format(time.DateTime)
		}),
		among("America/Ciudad_Juarez", "America/Ciudad_Juarez", "Europe/Paris", "", "nowhere"),
		among("ab", "a%", "b", "", "NULL"), among("a%", "a!%", "%b", "(", "^(a)|b", "a!", ""), among("!", "", "!!"),
	}
	at, zone, s, pattern, escape := expr.Col(0, stamp), expr.Col(1, varchar), expr.Col(2, varchar), expr.Col(3, varchar), expr.Col(4, varchar)
	exprs := []*expr.Expr{
		fn("timezone", zone, at), fn("timezone", text("America/Ciudad_Juarez"), at), fn("like", s, pattern, escape), fn("ilike", s, pattern),
		fn("regexp_matches", s, pattern), fn("regexp_extract", s, pattern, integer(1)), fn("regexp_replace", s, pattern, escape),
		fn("date_trunc", text("month"), at), fn("date_trunc", text("week"), at),
	}
	for _, u := range calendar.Units {
		exprs = append(exprs, fn(u.Name(), at))
	}
	for i, e := range exprs {
		exprs[i] = fn("try", e)
	}
	prog := must(expr.Compile(newEnv(t, 1<<30), flow.Info{}, exprs...))
	project := func(ev *expr.Evaluator, rows ...uint32) *vec.Batch {
		b := &vec.Batch{Len: len(rows)}
		for _, v := range cols {
			b.Cols = append(b.Cols, new(vec.Buffer).Gather(v, rows))
		}
		return must(ev.Project(b))
	}
	rows, want := vec.Mask(nil).Rows(nil, n), make([]*vec.Batch, n)
	for _, row := range rows {
		want[row] = project(prog.Evaluator(), row)
	}
	ev := prog.Evaluator()
	for range 5 {
		r.Shuffle(n, func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		for c, v := range project(ev, rows...).Cols {
			for i, row := range rows {
				if alone := want[row].Cols[c].Value(0); !sameValue(v.Value(i), alone) {
					t.Fatalf("%s is %v in row %d, but alone %v", exprs[c], v.Value(i), row, alone)
				}
			}
		}
	}
}

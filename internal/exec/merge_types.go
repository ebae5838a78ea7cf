package exec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/states"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/vec"
)

const setTypes = "make the parts again with one type for it, through the types option or a cast"

func isExact(t vec.Type) bool { return t.IsInteger() || t.Kind == vec.Decimal }

// widenColumns returns the first part's columns, with those that the query uses
// widened to hold the values of every part. Only widening that changes no value
// is allowed: from all NULL, and among integers and decimals.
func widenColumns(parts []states.Part) ([]states.Column, error) {
	columns, index := slices.Clone(parts[0].Columns), map[string]int{}
	for i, c := range columns {
		index[strings.ToLower(c.Name)] = i
		columns[i].Conventions = maps.Clone(c.Conventions)
	}
	for _, p := range parts[1:] {
		for _, c := range p.Columns {
			i, ok := index[strings.ToLower(c.Name)]
			refuse := func(format string, args ...any) error {
				return fault.New(fault.Input, format, args...).In(p.Name, 0, c.Name)
			}
			switch {
			case !c.Used:
				continue
			case !ok:
				return nil, refuse("the query reads this column here, but %q has none of that name", parts[0].Name)
			}
			whole := &columns[i]
			a, b := whole.Type.Type, c.Type.Type
			if a != b && a.Kind != vec.Null && b.Kind != vec.Null && (!isExact(a) || !isExact(b)) {
				return nil, refuse("it is %s here, but %s in the parts before; %s", b, a, setTypes)
			}
			whole.Type.Type, whole.Used = typed.Common(a, b), true
			for _, option := range slices.Sorted(maps.Keys(c.Conventions)) {
				if before, ok := whole.Conventions[option]; ok && before != c.Conventions[option] {
					return nil, refuse("it was read with %s = '%s' here, but '%s' in the parts before; make the parts again with that option given",
						option, c.Conventions[option], before)
				}
				if whole.Conventions == nil {
					whole.Conventions = map[string]string{}
				}
				whole.Conventions[option] = c.Conventions[option]
			}
		}
	}
	return columns, nil
}

// A lineage is where a column below the cut comes from.
type lineage struct {
	reads   []string // the input's columns, in lower case
	allNull bool
}

// A tracer follows the input's columns up to the cut of a part's own plan.
type tracer struct {
	source  []vec.Field
	changed map[string]vec.Type // the type of the whole, where the part has another
	err     error
}

func (t *tracer) node(node plan.Node) []lineage {
	out := make([]lineage, len(node.Types()))
	switch n := node.(type) {
	case *plan.Scan:
		for i, c := range n.Columns {
			out[i] = lineage{[]string{strings.ToLower(t.source[c].Name)}, t.source[c].Type.Kind == vec.Null}
		}
	case *plan.Project:
		in := t.node(n.Input)
		for i, e := range n.Exprs {
			out[i] = t.expr(e, in)
		}
	case *plan.Filter:
		out = t.node(n.Input)
		t.expr(n.Cond, out)
	case *plan.Unnest:
		out = t.node(n.Input)
	}
	return out
}

// expr also refuses what could tell 1 from 1.00: its text, and whole division.
func (t *tracer) expr(e *expr.Expr, in []lineage) (out lineage) {
	switch e.Op {
	case expr.OpColumn:
		return in[e.Column]
	case expr.OpConst:
		return lineage{allNull: e.Value.Null}
	}
	for _, a := range e.Args {
		arg := t.expr(a, in)
		out.reads = slices.Compact(slices.Sorted(slices.Values(append(out.reads, arg.reads...))))
		out.allNull = arg.allNull && len(e.Args) == 1 && e.Type.Kind != vec.Boolean
		if isExact(a.Type) && e.Name != "case" && (e.Type.IsBytes() || e.Name == "//") {
			t.refuse(arg.reads, isExact)
		}
	}
	return out
}

// refuse blames the first of some columns that has changed from a type of the given sort.
func (t *tracer) refuse(names []string, sort func(vec.Type) bool) {
	for _, f := range t.source {
		name := strings.ToLower(f.Name)
		if whole, ok := t.changed[name]; ok && t.err == nil && sort(f.Type) && slices.Contains(names, name) {
			t.err = fault.New(fault.Input, "the column %q is %s here but %s over all parts, which could change what this query makes of it; %s",
				f.Name, f.Type, whole, setTypes)
		}
	}
}

// relate returns how the states of a part's own plan become those of the whole's.
func relate(own, whole *split) (agg.Origin, error) {
	t := &tracer{source: own.source.Schema(), changed: map[string]vec.Type{}}
	wholeTypes := map[string]vec.Type{}
	for _, f := range whole.source.Schema() {
		wholeTypes[strings.ToLower(f.Name)] = f.Type
	}
	for c := range own.used {
		if name := strings.ToLower(t.source[c].Name); wholeTypes[name] != t.source[c].Type {
			t.changed[name] = wholeTypes[name]
		}
	}
	from, to := t.node(own.cut.Input), (&tracer{source: whole.source.Schema()}).node(whole.cut.Input)
	fromTypes, toTypes := own.cut.Input.Types(), whole.cut.Input.Types()
	origin := agg.Origin{Tens: make([]int, len(toTypes)), Empty: make([]bool, len(whole.cut.Calls))}

	fits := func(a, b int) bool {
		s, w := fromTypes[a], toTypes[b]
		if slices.ContainsFunc(from[a].reads, func(name string) bool { return !slices.Contains(to[b].reads, name) }) {
			return false
		}
		if isExact(s) && isExact(w) && s.Scale <= w.Scale {
			origin.Tens[b] = int(w.Scale - s.Scale)
			return true
		}
		return s == w || from[a].allNull
	}
	sameCall := func(a, b plan.Call) bool {
		return a.Func.Name == b.Func.Name && a.Distinct == b.Distinct && slices.EqualFunc(a.Args, b.Args, fits) &&
			slices.EqualFunc(a.OrderBy, b.OrderBy, func(a, b plan.SortKey) bool { return fits(a.Column, b.Column) })
	}
	if !slices.EqualFunc(own.cut.Keys, whole.cut.Keys, fits) || !slices.EqualFunc(own.cut.Calls, whole.cut.Calls, sameCall) ||
		!slices.EqualFunc(own.cut.Sets, whole.cut.Sets, slices.Equal) {
		t.refuse(slices.Collect(maps.Keys(t.changed)), func(vec.Type) bool { return true })
		return origin, cmp.Or[error](t.err, fault.New(fault.Input, "the query means something else with the columns of this part than with those of the first"))
	}
	for i, c := range own.cut.Calls {
		skipsNulls := c.Func.Equal(c.Func.IgnoreNulls())
		origin.Empty[i] = skipsNulls && slices.ContainsFunc(c.Args, func(a int) bool { return from[a].allNull })
	}
	return origin, t.err
}

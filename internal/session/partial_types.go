package session

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/states"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const setTypes = "make the parts again with one type for it, through the types option or a cast"

func isExact(t types.Type) bool { return t.IsInteger() || t.Kind == types.Decimal }

// alike reports whether two types have the same states. States are made in UTC, where an
// instant is its wall time, and the first release called both TIMESTAMP.
func alike(a, b types.Type) bool {
	plain := func(t types.Type) types.Type { return t.WithZone(types.NoZone) }
	return a.WithLeaves(plain) == b.WithLeaves(plain)
}

// widenColumns returns the first part's columns, with those that the query uses
// widened to hold the values of every part. Only widening that changes no value
// is allowed: from all NULL, and among integers and decimals.
func widenColumns(parts []states.Part) ([]states.Column, error) {
	// The part of an empty file has no columns, and fits any.
	parts = parts[max(0, slices.IndexFunc(parts, func(p states.Part) bool { return len(p.Columns) > 0 })):]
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
			if a.Kind == types.Varchar && b.Kind == types.Varchar {
				a, _ = expr.Common(a, b) // the arrays of JSON files are text, whatever is in them
				b = a
			}
			if !alike(a, b) && a.Kind != types.Null && b.Kind != types.Null && (!isExact(a) || !isExact(b)) {
				return nil, refuse("it is %s here, but %s in the parts before; %s", b, a, setTypes)
			}
			whole.Type.Type, whole.Used = typed.Common(a, b), true
			for _, option := range slices.Sorted(maps.Keys(c.Conventions)) {
				if before, ok := whole.Conventions[option]; ok && before != c.Conventions[option] {
					return nil, refuse("%s", conflict(option, c.Conventions[option], before))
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

// conflict explains two readings of one column.
func conflict(option, here, before string) string {
	switch option {
	case infer.Currency:
		return fmt.Sprintf("its amounts are in %s here, but in %s in the parts before", here, before)
	case infer.NullMarkers:
		return "it is text in one part, and in another has only markers such as NA, which were read as NULL; make the parts again with types or nullstr given"
	}
	return fmt.Sprintf("it was read with %s = '%s' here, but '%s' in the parts before; make the parts again with that option given", option, here, before)
}

// A lineage is where a column below the cut comes from.
type lineage struct {
	reads   []string // the input's columns, in lower case
	allNull bool     // in the part
}

// A relation works out how the states of one part, which follow from its own
// types, become those of the whole.
type relation struct {
	own, whole *split
	// changed has the part's type of each column in use that the whole has widened.
	changed  map[string]types.Field
	arrays   map[string]bool // the columns of the whole that are JSON arrays
	from, to []lineage       // of the input of own's cut, and of whole's
	origin   agg.Origin
	err      error
}

func relate(own, whole *split) (agg.Origin, error) {
	r := &relation{own: own, whole: whole, changed: map[string]types.Field{}, arrays: map[string]bool{}}
	typs := map[string]types.Type{}
	for c, f := range whole.source.Schema() {
		name := strings.ToLower(f.Name)
		_, r.arrays[name] = f.Type.Content()
		if typs[name] = f.Type; whole.used[c] && len(own.source.Schema()) == 0 {
			r.changed[name] = types.Field{Name: f.Name, Type: types.Of(types.Null)}
		}
	}
	for c, f := range own.source.Schema() {
		if name := strings.ToLower(f.Name); own.used[c] && !alike(typs[name], f.Type) {
			r.changed[name] = f
		}
	}
	r.from, r.to = r.trace(own.cut.Input), r.trace(whole.cut.Input)
	r.origin = agg.Origin{Tens: make([]int, len(r.to)), Calls: []int{}}
	if !r.match() || whole.namesTypes && len(r.changed) > 0 {
		r.blame(slices.Sorted(maps.Keys(r.changed)), true)
		if r.err == nil {
			r.err = fault.New(fault.Input, "the query means something else with the columns of this part than with those of the first")
		}
	}
	return r.origin, r.err
}

// blame refuses the part for the first of some columns that was widened.
func (r *relation) blame(names []string, evenNull bool) {
	for _, name := range names {
		if f, ok := r.changed[name]; ok && r.err == nil && (evenNull || f.Type.Kind != types.Null) {
			r.err = fault.New(fault.Input, "the column %q is %s here but wider in other parts, which could change what this query makes of it; %s",
				f.Name, f.Type, setTypes)
		}
	}
}

func (r *relation) trace(node physical.Node) []lineage {
	out := make([]lineage, len(node.Types()))
	switch n := node.(type) {
	case *physical.Scan:
		for i, c := range n.Columns {
			f := n.Source.Schema()[c]
			name := strings.ToLower(f.Name)
			if narrower, ok := r.changed[name]; ok {
				f = narrower
			}
			out[i] = lineage{[]string{name}, f.Type.Kind == types.Null}
		}
	case *physical.Project:
		in := r.trace(n.Input)
		for i, e := range n.Exprs {
			out[i] = lineage{r.reads(e, in), onlyNull(e, in)}
		}
	case *physical.Filter:
		out = r.trace(n.Input)
		r.reads(n.Cond, out)
	case *physical.Unnest:
		out = r.trace(n.Input)
	}
	return out
}

// onlyNull reports whether e is NULL in every row of the part.
func onlyNull(e *expr.Expr, in []lineage) bool {
	folded := e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpColumn && in[e.Column].allNull {
			return expr.Const(vec.NullOf(e.Type))
		}
		return nil
	})
	return folded.Op == expr.OpConst && folded.Value.Null
}

// reads returns the input's columns behind e. On the way it refuses what could
// tell 1 from 1.00: its text, and whole division. So too the list in what
// is only text in the whole.
func (r *relation) reads(e *expr.Expr, in []lineage) (names []string) {
	if e.Op == expr.OpColumn {
		return in[e.Column].reads
	}
	for _, a := range e.Args {
		behind := r.reads(a, in)
		if isExact(a.Type) && (e.Type.IsBytes() && !e.IsCalculation() || e.Type.IsNested() || e.Name == "//") {
			r.blame(behind, !onlyNull(a, in))
		}
		if expr.IsContent(e) {
			r.blame(slices.DeleteFunc(slices.Clone(behind), func(name string) bool { return r.arrays[name] }), false)
		}
		names = append(names, behind...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// fits reports whether column a below own's cut stands for column b below whole's.
func (r *relation) fits(a, b int) bool {
	from, to := r.own.cut.Input.Types()[a], r.whole.cut.Input.Types()[b]
	switch {
	case r.to[b].allNull:
		return r.from[a].allNull
	case slices.ContainsFunc(r.from[a].reads, func(name string) bool { return !slices.Contains(r.to[b].reads, name) }):
		return false
	case isExact(from) && isExact(to) && from.Scale <= to.Scale:
		r.origin.Tens[b] = int(to.Scale - from.Scale)
		return true
	}
	return alike(from, to) || from.Kind == types.Varchar && to.Kind == types.Varchar
}

// match pairs keys and calls, and reports whether it could.
func (r *relation) match() bool {
	own, whole := r.own.cut, r.whole.cut
	if !slices.EqualFunc(own.Keys, whole.Keys, r.fits) || !slices.EqualFunc(own.Sets, whole.Sets, slices.Equal) {
		return false
	}
	isNull := func(column int) bool { return column != physical.None && r.to[column].allNull }
	places := [2][]place{placesOf(own.Calls), placesOf(whole.Calls)}
	for i, c := range whole.Calls {
		// A call that took no row is passed over, since its state may be laid out for any type.
		if isNull(c.Filter) || c.Func.Equal(c.Func.IgnoreNulls()) && slices.ContainsFunc(c.Args, isNull) {
			r.origin.Calls = append(r.origin.Calls, physical.None)
			continue
		}
		// Calls that differ only in columns of NULLs share a state in the part.
		onlyNulls := len(c.Args) == 1 && isNull(c.Args[0]) && c.Filter == physical.None && len(c.OrderBy) == 0
		at := slices.Index(places[0], places[1][i])
		if at < 0 && onlyNulls {
			at = slices.IndexFunc(own.Calls, func(o logical.Call) bool { return o.Filter == physical.None && r.sameInputs(o, c) })
		}
		if at < 0 || !r.sameInputs(own.Calls[at], c) {
			return false
		}
		r.origin.Calls = append(r.origin.Calls, at)
	}
	// The state that spells each INTERVAL key follows those of the calls.
	next := len(own.Calls)
	for k := range whole.Keys {
		at := physical.None
		if own.Types()[k].Kind == types.Interval {
			at, next = next, next+1
		}
		if whole.Types()[k].Kind == types.Interval {
			r.origin.Calls = append(r.origin.Calls, at)
		}
	}
	return true
}

// A place tells a call from the others of its query, whatever the types. The
// cells of a PIVOT are written once, so they also go by their order.
type place struct{ offset, number int }

func placesOf(calls []logical.Call) []place {
	places, seen := make([]place, len(calls)), map[int]int{}
	for i, c := range calls {
		places[i] = place{c.Offset, seen[c.Offset]}
		seen[c.Offset]++
	}
	return places
}

func (r *relation) sameInputs(own, whole logical.Call) bool {
	return own.Func.Name == whole.Func.Name && own.Distinct == whole.Distinct && own.Func.Equal(own.Func.IgnoreNulls()) == whole.Func.Equal(whole.Func.IgnoreNulls()) &&
		slices.EqualFunc(own.Args, whole.Args, r.fits) &&
		slices.EqualFunc(own.OrderBy, whole.OrderBy, func(a, b logical.SortKey) bool { return r.fits(a.Column, b.Column) })
}

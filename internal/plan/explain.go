package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
)

func (*Scan) Inputs() []Node        { return nil }
func (*Values) Inputs() []Node      { return nil }
func (*Range) Inputs() []Node       { return nil }
func (n *Filter) Inputs() []Node    { return []Node{n.Input} }
func (n *Project) Inputs() []Node   { return []Node{n.Input} }
func (n *Number) Inputs() []Node    { return []Node{n.Input} }
func (n *Unnest) Inputs() []Node    { return []Node{n.Input} }
func (n *Aggregate) Inputs() []Node { return []Node{n.Input} }
func (n *Join) Inputs() []Node      { return []Node{n.Left, n.Right} }
func (n *Sort) Inputs() []Node      { return []Node{n.Input} }
func (n *Limit) Inputs() []Node     { return []Node{n.Input} }
func (n *UnionAll) Inputs() []Node  { return n.Parts }
func (n *Window) Inputs() []Node    { return []Node{n.Input} }

// labels names the columns that a node reads.
type labels func(column int) string

func labelsOf(inputs ...Node) labels {
	names := slices.Concat(mapSlice(inputs, func(n Node) []string { return n.columns().names })...)
	return func(i int) string { return names[i] }
}

func (l labels) list(columns []int) string { return commaList(columns, l) }

func (l labels) expr(e *expr.Expr) string { return e.Format(l) }

func (l labels) order(keys []SortKey) string {
	return commaList(keys, func(k SortKey) string {
		return l(k.Column) + when(k.Desc, " DESC") + when(k.NullsFirst, " NULLS FIRST")
	})
}

func (l labels) call(c Call) string {
	args := mapSlice(c.Args, l)
	for _, p := range c.Func.Params {
		args = append(args, l.expr(expr.Const(p)))
	}
	s := c.Func.Name + "(" + when(c.Distinct, "DISTINCT ") + strings.Join(args, ", ") + when(len(args) == 0, "*") +
		clause(" ORDER BY ", l.order(c.OrderBy)) + ")"
	if c.Filter != None {
		s += " FILTER (" + l(c.Filter) + ")"
	}
	return s
}

func (l labels) windowCall(c WindowCall) string {
	var s string
	if c.Kind == WindowAggregate {
		s = l.call(c.Call)
	} else {
		s = windowFunctions[c.Kind].name + "(" + l.list(c.Args) + when(c.IgnoreNulls, " IGNORE NULLS") + ")"
	}
	if !c.Kind.usesFrame() {
		return s
	}
	unit := "ROWS"
	if c.Frame.Range {
		unit = "RANGE"
	}
	return fmt.Sprintf("%s %s %s TO %s", s, unit, l.bound(c.Frame.Start), l.bound(c.Frame.End))
}

func (l labels) bound(b Bound) string {
	switch {
	case b.Column != None:
		return l(b.Column)
	case b.Kind == Preceding:
		return fmt.Sprint(b.Rows, " PRECEDING")
	case b.Kind == Following:
		return fmt.Sprint(b.Rows, " FOLLOWING")
	}
	return [...]string{UnboundedPreceding: "FIRST", CurrentRow: "CURRENT", UnboundedFollowing: "LAST"}[b.Kind]
}

func commaList[T any](items []T, text func(T) string) string {
	return strings.Join(mapSlice(items, text), ", ")
}

func when(cond bool, s string) string {
	if cond {
		return s
	}
	return ""
}

func clause(lead, s string) string { return when(s != "", lead+s) }

var predicateOps = [...]string{
	format.Equal: "in", format.NotEqual: "<>", format.Less: "<", format.LessEqual: "<=",
	format.Greater: ">", format.GreaterEqual: ">=", format.IsNull: "is null", format.IsNotNull: "is not null",
}

func (n *Scan) String() string {
	schema := n.Source.Schema()
	return "Scan " + n.Name + " (" + strings.Join(n.names, ", ") + ")" +
		clause(" may skip by ", commaList(n.Predicates, func(p format.Predicate) string {
			return schema[p.Column].Name + " " + predicateOps[p.Op] + clause(" ", shorten(commaList(p.Values, vec.Value.String)))
		}))
}

func (n *Values) String() string   { return fmt.Sprintf("Values rows=%d", len(n.Rows)) }
func (n *Range) String() string    { return fmt.Sprintf("Range rows=%d", n.Count) }
func (n *Filter) String() string   { return "Filter " + labelsOf(n.Input).expr(n.Cond) }
func (n *Project) String() string  { return "Project " + commaList(n.Exprs, labelsOf(n.Input).expr) }
func (n *Number) String() string   { return "Number rows" }
func (n *Unnest) String() string   { return "Unnest " + labelsOf(n.Input).list(n.Lists) }
func (n *UnionAll) String() string { return "Union all" }

func (n *Aggregate) String() string {
	in := labelsOf(n.Input)
	by := clause(" by ", in.list(n.Keys))
	if n.Sets != nil {
		by = " by sets " + commaList(n.Sets, func(set []int) string { return "(" + labelsOf(n).list(set) + ")" })
	}
	return "Aggregate" + clause(" ", commaList(n.Calls, in.call)) + by
}

func (n *Join) String() string {
	left, right := labelsOf(n.Left), labelsOf(n.Right)
	var on []string
	for i, k := range n.LeftKeys {
		on = append(on, left(k)+" = "+right(n.RightKeys[i]))
	}
	if a := n.AsOf; a != nil {
		on = append(on, "nearest "+left(a.Left)+when(a.Forward, " <")+when(!a.Forward, " >")+when(!a.Strict, "=")+" "+right(a.Right))
	}
	if n.Residual != nil {
		on = append(on, labelsOf(n.Left, n.Right).expr(n.Residual))
	}
	kind := [...]string{Inner: "inner", Left: "left", Right: "right", Full: "full"}[n.Kind]
	return "Join " + kind + clause(" on ", strings.Join(on, " and "))
}

func (n *Sort) String() string {
	return "Sort " + labelsOf(n.Input).order(n.Keys) + when(n.Limit != None, fmt.Sprint(" top ", n.Limit))
}

func (n *Limit) String() string {
	return "Limit" + when(n.Count != None, fmt.Sprint(" ", n.Count)) + when(n.Offset > 0, fmt.Sprint(" offset ", n.Offset))
}

func (n *Window) String() string {
	in := labelsOf(n.Input)
	return "Window " + commaList(n.Calls, in.windowCall) + clause(" partition by ", in.list(n.PartitionBy)) +
		clause(" order by ", in.order(n.OrderBy)) + when(n.Top != None, fmt.Sprint(" top ", n.Top))
}

// shorten bounds a label, since labels are built from other labels.
func shorten(s string) string {
	const most = 80
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}

func mapSlice[T, U any](items []T, f func(T) U) []U {
	if len(items) == 0 {
		return nil
	}
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func mapErr[T, U any](items []T, f func(T) (U, error)) ([]U, error) {
	out := make([]U, len(items))
	for i, item := range items {
		var err error
		if out[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

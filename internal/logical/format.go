package logical

import (
	"fmt"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/seq"
)

// Labels names columns, for EXPLAIN.
type Labels func(column int) string

// List names some columns.
func (l Labels) List(columns []int) string { return seq.Join(columns, l) }

// Expr spells an expression.
func (l Labels) Expr(e *expr.Expr) string { return e.Format(l) }

// Order spells sort keys.
func (l Labels) Order(keys []SortKey) string {
	return seq.Join(keys, func(k SortKey) string {
		return l(k.Column) + When(k.Desc, " DESC") + When(k.NullsFirst, " NULLS FIRST")
	})
}

// Call spells an aggregate.
func (l Labels) Call(c Call) string {
	args := seq.Map(c.Args, l)
	for _, p := range c.Func.Params {
		args = append(args, l.Expr(expr.Const(p)))
	}
	s := c.Func.Name + "(" + When(c.Distinct, "DISTINCT ") + strings.Join(args, ", ") + When(len(args) == 0, "*") +
		Clause(" ORDER BY ", l.Order(c.OrderBy)) + ")"
	if c.Filter != None {
		s += " FILTER (" + l(c.Filter) + ")"
	}
	return s
}

// WindowCall spells a window function and its frame.
func (l Labels) WindowCall(c WindowCall) string {
	var s string
	if c.Kind == WindowAggregate {
		s = l.Call(c.Call)
	} else {
		s = c.Kind.String() + "(" + l.List(c.Args) + When(c.IgnoreNulls, " IGNORE NULLS") + ")"
	}
	if !c.Kind.UsesFrame() {
		return s
	}
	unit := "ROWS"
	if c.Frame.Range {
		unit = "RANGE"
	} else if c.Frame.Groups {
		unit = "GROUPS"
	}
	excluded := [...]string{ExcludeRow: "CURRENT", ExcludeGroup: "GROUP", ExcludeTies: "TIES"}[c.Frame.Exclude]
	return fmt.Sprintf("%s %s %s TO %s%s", s, unit, l.bound(c.Frame.Start), l.bound(c.Frame.End), Clause(" EXCLUDE ", excluded))
}

func (l Labels) bound(b Bound) string {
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

// When returns s if cond holds, and else nothing.
func When(cond bool, s string) string {
	if cond {
		return s
	}
	return ""
}

// Clause returns s after its lead, or nothing if s is empty.
func Clause(lead, s string) string { return When(s != "", lead+s) }

package physical

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

func labelsOf(inputs ...Node) logical.Labels {
	names := slices.Concat(seq.Map(inputs, func(n Node) []string { return n.columns().names })...)
	return func(i int) string { return names[i] }
}

var predicateOps = [...]string{
	format.Equal: "in", format.NotEqual: "<>", format.Less: "<", format.LessEqual: "<=",
	format.Greater: ">", format.GreaterEqual: ">=", format.IsNull: "is null", format.IsNotNull: "is not null",
}

func (n *Scan) String() string {
	schema := n.Source.Schema()
	return "Scan " + n.Name + " (" + strings.Join(n.names, ", ") + ")" +
		logical.Clause(" may skip by ", seq.Join(n.Predicates, func(p format.Predicate) string {
			return schema[p.Column].Name + " " + predicateOps[p.Op] + logical.Clause(" ", logical.Shorten(seq.Join(p.Values, vec.Value.String)))
		}))
}

func (n *Values) String() string  { return fmt.Sprintf("Values rows=%d", len(n.Rows)) }
func (n *Range) String() string   { return fmt.Sprintf("Range rows=%d", n.Count) }
func (n *Filter) String() string  { return "Filter " + labelsOf(n.Input).Expr(n.Cond) }
func (n *Project) String() string { return "Project " + seq.Join(n.Exprs, labelsOf(n.Input).Expr) }
func (n *Number) String() string  { return "Number rows" }
func (n *Unnest) String() string  { return "Unnest " + labelsOf(n.Input).List(n.Lists) }
func (n *Union) String() string   { return "Union all" }

func (n *Working) String() string { return "Last round" }
func (n *Ref) String() string {
	return "Read " + n.Shared.Name + " (" + strings.Join(n.names, ", ") + ")"
}

func (n *Recursive) String() string {
	return "Recursive " + n.Name + logical.When(n.Distinct, ", distinct")
}

func (n *Fetch) String() string { return "Fetch " + strings.Join(n.names[len(n.Input.Types()):], ", ") }

func (n *Sieve) String() string {
	return "Sieve " + seq.Join(n.Tests, func(t SieveTest) string {
		return labelsOf(n.Input)(t.Column) + " by " + labelsOf(t.Join.Build)(t.Join.Keys[t.Key].Build)
	})
}

func (n *Aggregate) String() string {
	own := labelsOf(n)
	by := logical.Clause(" by ", own.List(seq.Ints(len(n.Keys))))
	if n.Sets != nil {
		by = " by sets " + seq.Join(n.Sets, func(set []int) string { return "(" + own.List(set) + ")" })
	}
	if n.TakesStates {
		return "Aggregate, merging states, " + strings.Join(n.names[len(n.Keys):][:len(n.Calls)], ", ") + by
	}
	return "Aggregate" + logical.When(n.GivesStates, " states of") + logical.Clause(" ", seq.Join(n.Calls, labelsOf(n.Input).Call)) + by
}

func (n *Join) String() string {
	probe, build := labelsOf(n.Probe), labelsOf(n.Build)
	var on []string
	for _, k := range n.Keys {
		on = append(on, probe(k.Probe)+logical.When(k.NullsEqual, " IS NOT DISTINCT FROM ")+logical.When(!k.NullsEqual, " = ")+build(k.Build))
	}
	if a := n.AsOf; a != nil {
		on = append(on, "nearest "+probe(a.Left)+logical.When(a.Forward, " <")+logical.When(!a.Forward, " >")+logical.When(!a.Strict, "=")+" "+build(a.Right))
	}
	for _, cond := range []*expr.Expr{n.Guard, n.Residual} {
		if cond != nil {
			on = append(on, labelsOf(n.Probe, n.Build).Expr(cond))
		}
	}
	return "Join " + logical.When(n.Flipped, "right ") + n.Kind.String() + logical.Clause(" on ", strings.Join(on, " and "))
}

func (n *Sort) String() string {
	return "Sort " + labelsOf(n.Input).Order(n.Keys) + logical.When(n.Limit != None, fmt.Sprint(" top ", n.Limit))
}

func (n *Limit) String() string {
	return "Limit" + logical.When(n.Count != None, fmt.Sprint(" ", n.Count)) + logical.When(n.Offset > 0, fmt.Sprint(" offset ", n.Offset))
}

func (n *Window) String() string {
	in := labelsOf(n.Input)
	return "Window " + seq.Join(n.Calls, in.WindowCall) + logical.Clause(" partition by ", in.List(n.PartitionBy)) +
		logical.Clause(" order by ", in.Order(n.OrderBy)) + logical.When(n.Top != None, fmt.Sprint(" top ", n.Top))
}

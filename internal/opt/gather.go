package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// manyCells is the number of picks from which lists cost less than filters.
const manyCells = 128

// gatherCells keeps the cost of a wide PIVOT linear. As bound, each of its cells tests every
// row of a group, of which there are as many as cells. Instead each row looks up its cell's
// number, the group lists its rows by that, and each cell searches the list.
//
//	Aggregate max(v) FILTER k = 'a',           Project vs[place of 0 in ns], vs[place of 1 in ns], …
//	          max(v) FILTER k = 'b', …    →      Aggregate ns = list(n ORDER BY n), vs = list(v ORDER BY n)
//	                                               Project n = number of k among 'a', 'b', …
func gatherCells(o *optimizer) {
	var visit func(logical.Node) logical.Node
	visit = func(node logical.Node) logical.Node {
		if n, ok := logical.MapInputs(node, visit).(*logical.Aggregate); ok && len(n.Calls) >= manyCells {
			return o.gather(n)
		}
		return node
	}
	o.rewrite(visit)
}

// cellOf reads the test for a cell: the columns that it asks about, and the value of each.
func cellOf(test *expr.Expr) (columns []*expr.Expr, values []vec.Value) {
	for _, c := range test.Conjuncts() {
		switch {
		case c.Name == "is null" && c.Args[0].Op == expr.OpColumn:
			values = append(values, vec.NullOf(c.Args[0].Type))
		case c.Name == "=" && c.Args[0].Op == expr.OpColumn && c.Args[1].Op == expr.OpConst && c.Args[0].Type == c.Args[1].Type:
			values = append(values, c.Args[1].Value)
		default:
			return nil, nil
		}
		columns = append(columns, c.Args[0])
	}
	return columns, values
}

func (o *optimizer) gather(n *logical.Aggregate) logical.Node {
	below, ok := n.Input.(*logical.Project)
	if !ok {
		return n
	}
	tests := map[int]*expr.Expr{}
	for i, id := range below.Columns {
		tests[id] = below.Exprs[i]
	}
	var cells *expr.Cells
	var columns []*expr.Expr
	numbers := map[int]int64{} // by call
	for i, c := range n.Calls {
		if !c.Picks || tests[c.Filter] == nil || o.Type(c.Args[0]).IsNested() {
			continue
		}
		asked, values := cellOf(tests[c.Filter])
		if cells == nil && asked != nil {
			cells, columns = expr.NewCells(asked), asked
		}
		if asked != nil && slices.EqualFunc(asked, columns, expr.Equal) {
			if number, err := cells.Add(values); err == nil {
				numbers[i] = number
			}
		}
	}
	if len(numbers) < manyCells {
		return n
	}
	number, inCell := o.New("cell", bigint), o.New("in a cell", boolean)
	numbered := logical.NewProject(below, []int{number}, []*expr.Expr{cells.Number(number)})
	gathered := *n
	gathered.Input = logical.NewProject(numbered, []int{inCell}, []*expr.Expr{o.call("is not null", o.Col(number))})
	lists := map[int]int{}
	listOf := func(id int) *expr.Expr {
		if _, listed := lists[id]; !listed {
			f, err := agg.Bind("list", []types.Type{o.Type(id)}, nil)
			if err != nil {
				return o.check(nil, err)
			}
			lists[id] = o.New("list("+o.Label(id)+")", f.Type)
			gathered.Calls = append(gathered.Calls, logical.Call{Func: f, Args: []int{id}, Filter: inCell, OrderBy: []logical.SortKey{{Column: number}}})
			gathered.CallColumns = append(gathered.CallColumns, lists[id])
		}
		return o.Col(lists[id])
	}
	picks, others := seq.Partition(seq.Ints(len(n.Calls)), func(i int) bool { _, ok := numbers[i]; return ok })
	gathered.Calls, gathered.CallColumns = seq.Pick(n.Calls, others), seq.Pick(n.CallColumns, others)
	return logical.NewProject(&gathered, seq.Pick(n.CallColumns, picks), seq.Map(picks, func(i int) *expr.Expr {
		return expr.ValueOfCell(listOf(n.Calls[i].Args[0]), listOf(number), numbers[i])
	}))
}

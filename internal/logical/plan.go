package logical

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Context is what the trees of one statement share.
type Context struct {
	Columns    []Column    // by identity
	Subqueries []*Subquery // by the number in their placeholders
	// Failed has the error of each subquery whose Init has proved to fail. The error
	// then belongs to the first row that needs that subquery, if any does.
	Failed map[int]error
	// Written has the cells of each column of a Values that holds only formulas.
	Written map[int][]*expr.Expr
}

// Plan is a tree and the columns of it that are wanted, in its row order.
type Plan struct {
	*Context
	Root   Node
	Output []int
	// Inits run first, in order. The optimiser makes them.
	Inits []Init
	// Unsorted says that a grouping may meet its errors in another order than as written.
	Unsorted bool
}

// Init is a subquery that refers to nothing outside itself, and so is computed
// once, before anything that depends on it.
type Init struct {
	Subquery int
	Rows     *Shared
	// Value says that the one value of Rows, or NULL if it has none, takes the
	// place of the subquery's placeholder.
	Value bool
}

// SubqueryKind says what an expression asks of a subquery.
type SubqueryKind uint8

// The kinds of subquery.
const (
	Scalar SubqueryKind = iota // the value of its one row; NULL if it has none, an error if it has more
	Exists                     // whether it has a row
	In                         // whether some values equal those of a row, by the logic of NULL
)

// Subquery is a query inside an expression, where an expr.Placeholder stands for
// it. The placeholder's arguments are the values of Params and then, for In, the
// values to look for.
type Subquery struct {
	Kind    SubqueryKind
	Node    Node
	Columns []int // of its result
	// Params are the columns by which Node refers to the query around it. No node defines them.
	Params []int
	Offset int
}

// Add returns a new identity.
func (c *Context) Add(column Column) int {
	c.Columns = append(c.Columns, column)
	return len(c.Columns) - 1
}

// New returns a new identity of which only the type is known.
func (c *Context) New(label string, t types.Type) int {
	return c.Add(Column{Label: Shorten(label), Type: t})
}

// Twin returns a new identity for the values of another.
func (c *Context) Twin(id int) int { return c.Add(c.Columns[id]) }

// Describe returns what is known of a column that holds e.
func (c *Context) Describe(e *expr.Expr) Column {
	if e.Op == expr.OpColumn {
		return c.Columns[e.Column]
	}
	most, _ := c.bound(e)
	return Column{Label: Shorten(e.Format(c.Label)), Type: e.Type, Most: most}
}

// Label is a column's name in EXPLAIN.
func (c *Context) Label(id int) string { return c.Columns[id].Label }

// Type is a column's type.
func (c *Context) Type(id int) types.Type { return c.Columns[id].Type }

// Col returns a reference to a column.
func (c *Context) Col(id int) *expr.Expr { return expr.Col(id, c.Columns[id].Type) }

// Rename gives every column that a tree defines a new identity, and returns the
// mapping, which leaves other columns as they are.
func (c *Context) Rename(n Node) func(int) int {
	renamed := map[int]int{}
	to := func(id int) int {
		if other, ok := renamed[id]; ok {
			return other
		}
		return id
	}
	Walk(n, Visitor{Define: func(id *int) {
		renamed[*id] = c.Twin(*id)
		*id = renamed[*id]
	}}.Visit)
	Walk(n, func(n Node) { MapReads(n, to) })
	return to
}

// NewProject returns input with more columns, if there are any.
func NewProject(input Node, columns []int, exprs []*expr.Expr) Node {
	if len(columns) == 0 {
		return input
	}
	return &Project{Input: input, Columns: slices.Clone(columns), Exprs: slices.Clone(exprs)}
}

// NewFilter returns the rows of input that pass every condition, if there are any.
func NewFilter(input Node, conds ...*expr.Expr) Node {
	if len(conds) == 0 {
		return input
	}
	return &Filter{Input: input, Conds: slices.Concat(seq.Map(conds, (*expr.Expr).Conjuncts)...)}
}

// OneRow returns a relation with one row and no columns.
func OneRow() Node { return &Values{Rows: [][]vec.Value{{}}} }

// TooManyRows is the error of a scalar subquery that has more than one row.
func TooManyRows(offset int) error {
	return fault.New(fault.Value, "this subquery is used as one value, but returns more than one row").At(offset)
}

// AtMostOneRow reports whether a tree plainly cannot have two rows.
func AtMostOneRow(node Node) bool {
	switch n := node.(type) {
	case *Project, *Filter, *Sort, *Window, *Fence:
		return AtMostOneRow(Inputs(n)[0])
	case *Limit:
		return n.Count == 0 || n.Count == 1 || AtMostOneRow(n.Input)
	case *Aggregate:
		return len(n.Keys) == 0 && n.Sets == nil
	case *Values:
		return len(n.Rows) <= 1
	}
	return false
}

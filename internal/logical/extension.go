package logical

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
)

// ExprList is a list of distinct expressions that can be searched quickly.
type ExprList struct {
	Exprs   []*expr.Expr
	buckets map[uint64][]int
}

// Find returns the index of e, or None.
func (l *ExprList) Find(e *expr.Expr) int {
	bucket := l.buckets[e.Hash()]
	if i := slices.IndexFunc(bucket, func(i int) bool { return expr.Equal(l.Exprs[i], e) }); i >= 0 {
		return bucket[i]
	}
	return None
}

// Add returns the index of e, appending it if it is new.
func (l *ExprList) Add(e *expr.Expr) int {
	if i := l.Find(e); i != None {
		return i
	}
	if l.buckets == nil {
		l.buckets = map[uint64][]int{}
	}
	h := e.Hash()
	l.buckets[h] = append(l.buckets[h], len(l.Exprs))
	l.Exprs = append(l.Exprs, e)
	return len(l.Exprs) - 1
}

// Extension gathers the expressions that a node needs as columns, each once.
type Extension struct {
	// Define returns a new column for an expression.
	Define func(*expr.Expr) int
	ExprList
	Columns []int
}

// Extend returns an empty Extension.
func (c *Context) Extend() *Extension {
	return &Extension{Define: func(e *expr.Expr) int { return c.Add(c.Describe(e)) }}
}

// Column returns the identity of the column that holds e.
func (x *Extension) Column(e *expr.Expr) int {
	if e.Op == expr.OpColumn {
		return e.Column
	}
	i := x.Add(e)
	if i == len(x.Columns) {
		x.Columns = append(x.Columns, x.Define(e))
	}
	return x.Columns[i]
}

// Over computes the gathered columns from input.
func (x *Extension) Over(input Node) Node { return NewProject(input, x.Columns, x.Exprs) }

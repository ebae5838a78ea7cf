package plan

import (
	"errors"
	"slices"
	"time"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

var (
	boolean = types.Of(types.Boolean)
	bigint  = types.Of(types.BigInt)
	varchar = types.Of(types.Varchar)
)

// binder is the state of binding one statement.
type binder struct {
	catalog Catalog
	now     time.Time
	columns []column // by identity
	with    *cte     // the innermost WITH query in sight
	outer   []*scope // of enclosing queries, only to recognise correlation

	subqueries map[*sql.Expr]subquery // each runs once, however often it is bound

	depth     int
	repeating int // how many aliases or reused WITH queries are being expanded
	spent     int
}

// column is what is known of a column identity.
type column struct {
	label string // for EXPLAIN
	typ   types.Type
	// source and index say where the values were read, if they are unchanged.
	source format.Source
	index  int
	wall   bool // it holds local times, from AT TIME ZONE
}

// An alias or a WITH query is bound afresh at each use, so a short text can
// stand for an exponentially large plan. A column costs 1 and a repeated
// expression node repeatCost; what is written out once is free.
const (
	budget     = 2_000_000
	repeatCost = 8
)

// enter accounts for one more level of binding. The caller defers leave.
func (b *binder) enter(offset int) error {
	if b.repeating > 0 {
		b.spent += repeatCost
	}
	// The parser has bounded what is written out. Expansion gets as much again.
	if b.depth++; b.depth > 2*sql.MaxDepth+8 {
		return sql.TooDeep(offset)
	}
	if b.spent > budget {
		return fault.New(fault.Limit, "the query is too large once its aliases and WITH queries are expanded").At(offset)
	}
	return nil
}

func (b *binder) leave() { b.depth-- }

// repeat marks what is bound until the returned function is called as a copy.
func (b *binder) repeat() (done func()) {
	b.repeating++
	return func() { b.repeating-- }
}

// share accounts for using e in several places of one expression.
func (b *binder) share(e *expr.Expr, copies int) {
	if len(e.Args) > 0 {
		e.Walk(func(*expr.Expr) bool {
			b.spent += copies * repeatCost
			return b.spent <= budget
		})
	}
}

func (b *binder) newColumn(label string, t types.Type) int {
	return b.addColumn(column{label: shorten(label), typ: t})
}

// columnOf describes a column that holds e.
func (b *binder) columnOf(e *expr.Expr) column {
	return column{label: shorten(e.Format(b.label)), typ: e.Type, wall: b.isWall(e)}
}

func (b *binder) addColumn(c column) int {
	b.spent++
	b.columns = append(b.columns, c)
	return len(b.columns) - 1
}

func (b *binder) label(id int) string { return b.columns[id].label }

func (b *binder) col(id int) *expr.Expr { return expr.Col(id, b.columns[id].typ) }

// use returns a column whose type is about to matter. A guessed type may fold
// the column out of the plan, and must be verified all the same.
func (b *binder) use(id int) *expr.Expr {
	if c := b.columns[id]; c.source != nil {
		b.catalog.Use(c.source, c.index)
	}
	return b.col(id)
}

// explainText adds, to a type error, why a column among args was read as text.
func (b *binder) explainText(err error, args ...*expr.Expr) error {
	var e *fault.Error
	if !errors.As(err, &e) || e.Kind != fault.Type {
		return err
	}
	for _, a := range args {
		if a.Type != varchar {
			continue
		}
		for _, id := range references(a) {
			c := b.columns[id]
			if g, ok := c.source.(format.Guesser); ok && c.typ == varchar && g.WhyText(c.index) != "" {
				explained := *e
				explained.Msg += "; " + g.WhyText(c.index)
				return &explained
			}
		}
	}
	return err
}

// call applies a scalar function or operator.
func (b *binder) call(name string, offset int, args ...*expr.Expr) (*expr.Expr, error) {
	e, err := function.Builtins().Call(name, offset, args...)
	return e, b.explainText(fault.Locate(err, offset), args...)
}

// cast converts a column, or returns it as it is.
func (b *binder) cast(id int, t types.Type, offset int) (*expr.Expr, error) {
	e, err := expr.Cast(b.use(id), t, offset)
	return e, fault.Locate(err, offset)
}

// references lists the columns that e reads, with repeats.
func references(e *expr.Expr) []int {
	var ids []int
	e.Walk(func(e *expr.Expr) bool {
		if e.Op == expr.OpColumn {
			ids = append(ids, e.Column)
		}
		return true
	})
	return ids
}

// renumber returns e with every column number mapped.
func renumber(e *expr.Expr, to func(int) int) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return nil
		}
		return expr.Col(to(e.Column), e.Type)
	})
}

func integer(n int) *expr.Expr { return expr.Const(vec.IntOf(bigint, int64(n))) }

// exprList is a list of distinct expressions that can be searched quickly.
type exprList struct {
	exprs   []*expr.Expr
	buckets map[uint64][]int
}

// find returns the index of e, or None.
func (l *exprList) find(e *expr.Expr) int {
	bucket := l.buckets[e.Hash()]
	if i := slices.IndexFunc(bucket, func(i int) bool { return expr.Equal(l.exprs[i], e) }); i >= 0 {
		return bucket[i]
	}
	return None
}

// add returns the index of e, appending it if it is new.
func (l *exprList) add(e *expr.Expr) int {
	if i := l.find(e); i != None {
		return i
	}
	if l.buckets == nil {
		l.buckets = map[uint64][]int{}
	}
	h := e.Hash()
	l.buckets[h] = append(l.buckets[h], len(l.exprs))
	l.exprs = append(l.exprs, e)
	return len(l.exprs) - 1
}

// extension gathers the expressions that a node needs as columns, each once.
type extension struct {
	b    *binder
	list exprList
	ids  []int
}

// column returns the identity of the column that holds e.
func (x *extension) column(e *expr.Expr) int {
	if e.Op == expr.OpColumn {
		return e.Column
	}
	i := x.list.add(e)
	if i == len(x.ids) {
		x.ids = append(x.ids, x.b.addColumn(x.b.columnOf(e)))
	}
	return x.ids[i]
}

// over computes the gathered columns from input.
func (x *extension) over(input Node) Node { return project(input, x.ids, x.list.exprs) }

func project(input Node, ids []int, exprs []*expr.Expr) Node {
	if len(ids) == 0 {
		return input
	}
	return &Project{output: output{ids: ids}, Input: input, Exprs: exprs}
}

// compute returns input with exprs as columns.
func (b *binder) compute(input Node, exprs []*expr.Expr) (Node, []int) {
	x := extension{b: b}
	ids := mapSlice(exprs, x.column)
	return x.over(input), ids
}

// filter returns the rows of input that pass every condition.
func filter(input Node, conds ...*expr.Expr) Node {
	if len(conds) == 0 {
		return input
	}
	return &Filter{Input: input, Cond: expr.And(conds...)}
}

// oneRow is a relation with one row and no columns.
func oneRow() Node { return &Values{Rows: [][]vec.Value{{}}} }

// finish optimises a tree and gives it exactly the columns ids. The tree is
// left as it was, and may be used again.
func (b *binder) finish(root Node, ids []int, ordered bool) Node {
	return b.layOut(b.optimize(root, nil, ordered), ids)
}

// run executes a tree now.
func (b *binder) run(root Node, ids []int) ([][]vec.Value, error) {
	return b.catalog.Run(b.finish(root, ids, true))
}

// refuseList is the error for grouping, sorting or joining on a list.
func refuseList(t types.Type, use string, offset int) error {
	if t.Kind != types.List {
		return nil
	}
	return fault.New(fault.Unsupported, "a list in %s is not supported; unnest it first", use).At(offset)
}

// Package bind turns a parsed statement into a logical plan: it resolves names, checks
// types and spells out the shorthands of SQL. It rewrites nothing for speed.
//
// Binding reads no rows, with one exception. Where the shape or the types of a query
// depend on values, it asks the Catalog for them: for the columns of a PIVOT, and
// for a subquery that stands where only a constant can, as in a LIMIT.
package bind

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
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
	*logical.Context
	catalog    Catalog
	functions  *function.Registry
	with       *cte       // the innermost WITH query in sight
	outer      *enclosing // the innermost query around the one being bound
	parameters *parameter // of the lambdas and the macro being bound
	views      []string   // being expanded
	queries    int        // WITH queries so far

	// constantQueries has each subquery that refers to nothing outside itself. It is computed
	// once, however often it is bound.
	constantQueries map[*sql.Expr]int

	guesses guesses
	unknown *unknowns // nil unless the values of the statement's parameters are yet to come
	goTimes bool      // the statement reads times from Go that have nanoseconds

	depth     int
	repeating int // how many aliases or reused WITH queries are being expanded
	spent     int
}

// An alias or a WITH query is bound afresh at each use, so a short text can
// stand for an exponentially large plan. A column costs 1 and a repeated
// expression node repeatCost; what is written out once is free.
const (
	budget     = 2_000_000
	repeatCost = 8
	// A repeated query costs the optimiser far more than its expressions do.
	queryCost = 100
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
	if b.spent+len(b.Columns) > budget {
		return fault.New(fault.Limit, "the query is too large once its aliases, views and WITH queries are expanded").At(offset)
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

// define returns a new column for the values of e.
func (b *binder) define(e *expr.Expr) int { return b.Add(b.Describe(e)) }

// use returns a column whose type is about to matter. A guessed type may fold
// the column out of the plan, and must be verified all the same.
func (b *binder) use(id int) *expr.Expr {
	if c := b.Columns[id]; c.Source != nil {
		b.catalog.Use(c.Source, c.Index)
	}
	return b.seen(b.Col(id))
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
		for _, id := range logical.References(a) {
			c := b.Columns[id]
			if g, ok := c.Source.(format.Guesser); ok && c.Type == varchar && g.WhyText(c.Index) != "" {
				explained := *e
				explained.Msg += "; " + g.WhyText(c.Index)
				return &explained
			}
		}
	}
	return err
}

// call applies a scalar function or operator.
func (b *binder) call(name string, offset int, args ...*expr.Expr) (*expr.Expr, error) {
	if b.unknown != nil && slices.ContainsFunc(args, b.unknown.has) {
		return b.callOfUnknowns(name, offset, args)
	}
	return b.callKnown(name, offset, args...)
}

func (b *binder) callKnown(name string, offset int, args ...*expr.Expr) (_ *expr.Expr, err error) {
	if logical.Mirrored[name] != "" || name == "in" || name == "is distinct from" {
		if args, err = b.comparedJSON(offset, args); err != nil {
			return nil, fault.Locate(err, offset)
		}
	}
	if slices.ContainsFunc(args, holdsEnum) {
		if slices.Contains(ordersValues, name) {
			return b.orderEnums(name, offset, args)
		} else if !b.keepsEnums(name, args) {
			args = seq.Map(args, expr.Decay)
		}
	}
	e, err := b.withSpelling(args, func(args ...*expr.Expr) (*expr.Expr, error) { return b.functions.Call(name, offset, args...) })
	if err != nil && slices.ContainsFunc(args, b.awaitsSubquery) {
		// A constant may pass where a column does not, as text does for a date.
		if args, err = seq.MapErr(args, b.resolveSubqueries); err == nil {
			e, err = b.functions.Call(name, offset, args...)
		}
	}
	return e, b.explainText(fault.Locate(err, offset), args...)
}

// cast converts a column, or returns it as it is.
func (b *binder) cast(id int, t types.Type, offset int) (*expr.Expr, error) {
	e, err := expr.Cast(b.use(id), t, offset)
	return e, fault.Locate(err, offset)
}

// An extension gathers the expressions that a node needs as columns.
type extension struct{ logical.Extension }

func (b *binder) extend() *extension { return &extension{logical.Extension{Define: b.define}} }

// compute returns input with exprs as columns.
func (b *binder) compute(input logical.Node, exprs []*expr.Expr) (logical.Node, []int) {
	x := b.extend()
	ids := seq.Map(exprs, x.Column)
	return x.Over(input), ids
}

func (b *binder) plan(root logical.Node, ids []int) *logical.Plan {
	b.adviseSources(root)
	return &logical.Plan{Context: b.Context, Root: root, Output: ids}
}

// run executes a tree now, and leaves it as it was.
func (b *binder) run(root logical.Node, ids []int, what string, offset int) ([][]vec.Value, error) {
	if logical.Free(root) != nil || logical.Iterates(root) {
		return nil, fault.New(fault.Unsupported, "%s cannot refer to the query around it", what).At(offset)
	}
	return b.catalog.Run(b.plan(logical.Clone(root), ids))
}

// A checker builds an expression in several steps, and keeps the first error.
type checker struct {
	*binder
	offset int
	err    error
}

func (c *checker) check(e *expr.Expr, err error) *expr.Expr {
	if c.err = cmp.Or(c.err, err); err != nil {
		return expr.Const(vec.NullOf(types.Of(types.Null)))
	}
	return e
}

func (c *checker) call(name string, args ...*expr.Expr) *expr.Expr {
	return c.check(c.binder.call(name, c.offset, args...))
}

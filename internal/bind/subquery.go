package bind

import (
	"fmt"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/vec"
)

// enclosing is a query whose names can be used by those inside it.
type enclosing struct {
	block *block
	place place // where the inner query stands in it
	outer *enclosing
	with  *cte
	// used is set once a name has been resolved here.
	used bool
}

// inside calls bind with the block as the innermost enclosing query, and reports
// whether any of its names were used.
func (k *block) inside(p place, bind func() (relation, error)) (r relation, used bool, err error) {
	e := &enclosing{block: k, place: p, outer: k.outer, with: k.with}
	k.outer = e
	defer func() { k.outer = e.outer }()
	r, err = bind()
	return r, e.used, err
}

// bind binds an expression of an inner query as if it stood in this one.
func (e *enclosing) bind(x *sql.Expr) (*expr.Expr, error) {
	k := e.block
	defer func(outer *enclosing, with *cte) { k.outer, k.with = outer, with }(k.outer, k.with)
	k.outer, k.with, e.used = e.outer, e.with, true
	return k.expr(x, e.place)
}

// knowing returns the innermost enclosing query that has a name, or nil.
func (e *enclosing) knowing(name *sql.Expr) *enclosing {
	for ; e != nil; e = e.outer {
		_, found, err := e.block.scope.find(name.Path, name.Offset)
		if key := fold(name.Path[0]); found || err != nil || len(name.Path) == 1 && e.block.aliases[key] != nil && !e.block.expanding[key] {
			break
		}
	}
	return e
}

// subqueryRelation binds a query inside an expression. It has as many columns as wanted, unless that is 0.
func (k *block) subqueryRelation(e *sql.Expr, p place, wanted int) (relation, error) {
	r, _, err := k.inside(p, func() (relation, error) { return k.query(e.Query) })
	switch {
	case err != nil:
		return r, err
	case wanted == 1 && len(r.fields) != 1:
		return r, fault.New(fault.Type, "this subquery must return one column, not %d", len(r.fields)).At(e.Query.Offset)
	case wanted > 1 && len(r.fields) != wanted:
		return r, fault.New(fault.Type, "this subquery must return %d columns, not %d", wanted, len(r.fields)).At(e.Query.Offset)
	}
	return k.ownColumns(r), nil
}

// addSubquery returns the number of a new subquery.
func (b *binder) addSubquery(kind logical.SubqueryKind, node logical.Node, columns []int, offset int) int {
	b.Subqueries = append(b.Subqueries, &logical.Subquery{Kind: kind, Node: node, Columns: columns, Params: logical.Free(node), Offset: offset})
	return len(b.Subqueries) - 1
}

// A subqueryText is all that settles what a subquery in one block means.
type subqueryText struct {
	text, params string
	positional   *sql.Expr // itself, if the text may have a ? in it
	parameters   *parameter
	column       *item
}

// subqueryFor is addSubquery for all of e. One that the block has already keeps its number, so
// that an item with a subquery in it can be recognised as a grouping key.
func (k *block) subqueryFor(e *sql.Expr, kind logical.SubqueryKind, node logical.Node, columns []int) int {
	number := k.addSubquery(kind, node, columns, e.Offset)
	s := subqueryText{text: e.String(), params: fmt.Sprint(k.Subqueries[number].Params), parameters: k.parameters, column: k.column}
	if strings.Contains(s.text, "?") || logical.AnyExpr(node, (*expr.Expr).Volatile) {
		s.positional = e
	}
	if earlier, ok := k.subqueries[s]; ok {
		return earlier
	}
	if k.subqueries == nil {
		k.subqueries = map[subqueryText]int{}
	}
	k.subqueries[s] = number
	return number
}

// placeholder returns the expression that stands for a subquery. One that refers to nothing
// outside itself is computed ahead, so it is then known whether it fails.
func (k *block) placeholder(number int, values ...*expr.Expr) *expr.Expr {
	s, t := k.Subqueries[number], boolean
	if s.Kind == logical.Scalar {
		t = k.Type(s.Columns[0])
	}
	fails := (len(s.Params) > 0 || logical.Iterates(s.Node)) && (k.TreeCanFail(s.Node) || s.Kind == logical.Scalar && !logical.AtMostOneRow(s.Node))
	args := seq.Map(s.Params, func(id int) *expr.Expr { return at(k.Col(id), s.Offset) })
	return expr.Placeholder(number, t, fails, s.Offset, append(args, values...)...)
}

// subqueryValue binds a scalar subquery or EXISTS.
func (k *block) subqueryValue(e *sql.Expr, p place) (*expr.Expr, error) {
	if number, ok := k.constantQueries[e]; ok {
		return k.placeholder(number), nil
	}
	kind, wanted := logical.Scalar, 1
	if e.Kind == sql.Exists {
		kind, wanted = logical.Exists, 0
	}
	r, err := k.subqueryRelation(e, p, wanted)
	if err != nil {
		return nil, err
	}
	var columns []int
	if kind == logical.Scalar {
		columns = r.ids()
		k.use(columns[0])
		if value := onlyConstant(r.node, columns[0]); value != nil {
			return value, nil
		}
	}
	number := k.subqueryFor(e, kind, r.node, columns)
	if len(k.Subqueries[number].Params) == 0 && !logical.Iterates(r.node) {
		k.constantQueries[e] = number
	}
	return k.placeholder(number), nil
}

// onlyConstant returns the constant that a query with no FROM gives, or nil.
func onlyConstant(node logical.Node, id int) *expr.Expr {
	n, ok := node.(*logical.Project)
	if !ok || n.Columns[0] != id || n.Exprs[0].Op != expr.OpConst {
		return nil
	}
	if from, ok := n.Input.(*logical.Values); !ok || len(from.Rows) != 1 {
		return nil
	}
	return n.Exprs[0]
}

// awaitsSubquery reports whether e would be a constant, were its subqueries computed.
func (b *binder) awaitsSubquery(e *expr.Expr) bool {
	return logical.References(e) == nil && logical.Contains(e, func(e *expr.Expr) bool {
		_, ok := e.Placeholder()
		return ok
	})
}

// resolveSubqueries computes an expression that awaits subqueries, and returns any other as it is.
func (b *binder) resolveSubqueries(e *expr.Expr) (*expr.Expr, error) {
	if !b.awaitsSubquery(e) {
		return e, nil
	}
	node, ids := b.compute(logical.OneRow(), []*expr.Expr{e})
	rows, err := b.run(node, ids, "a subquery that stands for a constant", e.Offset)
	if fault.Is(err, fault.Value) {
		return expr.Fail(e.Type, err), nil
	}
	if err != nil {
		return nil, err
	}
	return expr.Const(rows[0][0]), nil
}

// quantified binds x IN (subquery), and x op ANY (subquery). ALL comes from the parser as NOT ANY.
func (k *block) quantified(e *sql.Expr, p place) (*expr.Expr, error) {
	values, err := k.exprs(rowOf(e.Args[0]), p)
	if err != nil {
		return nil, err
	}
	r, err := k.subqueryRelation(e, p, len(values))
	if err != nil {
		return nil, err
	}
	members := make([]*expr.Expr, len(values))
	for i, f := range r.fields {
		if values[i], members[i], err = k.comparable(values[i], k.use(f.id), e.Offset); err != nil {
			return nil, err
		}
	}
	node, columns := k.compute(r.node, members)
	switch op := comparisonName(e.Text); {
	case op == "=":
		return k.placeholder(k.subqueryFor(e, logical.In, node, columns), values...), nil
	case len(values) == 1:
		return k.anyByExtremes(op, values[0], node, k.Col(columns[0]), e)
	default:
		return k.anyRow(op, values, node, seq.Map(columns, k.Col), e)
	}
}

// comparable gives a value and a member of a subquery the type to compare them in.
func (b *binder) comparable(value, member *expr.Expr, offset int) (_, _ *expr.Expr, err error) {
	if _, err := b.call("=", offset, value, member); err != nil { // says why there is none
		return nil, nil, err
	}
	if _, ok := expr.Common(value.Type, member.Type); !ok {
		if value, err = b.resolveSubqueries(value); err != nil {
			return nil, nil, err
		}
	}
	both, err := expr.Unify(offset, value, member)
	if err != nil {
		return nil, nil, err
	}
	return both[0], both[1], nil
}

// anyByExtremes decides x op ANY (rows), for an inequality, from their least and greatest.
func (k *block) anyByExtremes(op string, x *expr.Expr, rows logical.Node, member *expr.Expr, e *sql.Expr) (*expr.Expr, error) {
	offset := e.Offset
	g, c := k.newBlock(nil), checker{binder: k.binder, offset: offset}
	of := func(name string, arg *expr.Expr) *expr.Expr { return c.check(g.aggregateOf(name, offset, false, arg)) }
	var tests []*expr.Expr
	if k.share(x, 2); op[0] == '<' {
		tests = append(tests, c.call(op, x, of("max", member)))
	}
	if op[0] == '>' || op == "<>" {
		tests = append(tests, c.call(op, x, of("min", member)))
	}
	// A NULL among the rows leaves it open whether that one would have passed.
	all := of("count", nil)
	tests = append(tests, c.call("case", c.call("=", all, of("count", member)), expr.Const(vec.BoolOf(false))))
	result := c.call("case", c.call("=", all, logical.Integer(0)), expr.Const(vec.BoolOf(false)), c.call("or", tests...))
	return k.aggregated(e, g, rows, result, c)
}

// anyRow decides (a, b) op ANY (rows), for an inequality, by comparing with each.
func (k *block) anyRow(op string, values []*expr.Expr, rows logical.Node, members []*expr.Expr, e *sql.Expr) (*expr.Expr, error) {
	offset := e.Offset
	g, c := k.newBlock(nil), checker{binder: k.binder, offset: offset}
	passes := c.compareRows(op, values, members, c.nullsLast)
	if op == "<>" { // the complement of IN, whose NULLs it has
		passes = c.compareRows(op, values, members, c.nullsUnknown)
	}
	count := func(cond *expr.Expr) *expr.Expr {
		return c.call(">", c.check(g.aggregateOf("count", offset, false, c.call("case", cond, logical.Integer(1)))), logical.Integer(0))
	}
	result := c.call("case", count(passes), expr.Const(vec.BoolOf(true)), c.call("not", count(c.call("is null", passes))), expr.Const(vec.BoolOf(false)))
	return k.aggregated(e, g, rows, result, c)
}

// aggregated returns a scalar subquery that computes a result from g's aggregates of some rows.
func (k *block) aggregated(e *sql.Expr, g *block, rows logical.Node, result *expr.Expr, c checker) (*expr.Expr, error) {
	if c.err != nil {
		return nil, c.err
	}
	g.first = g.local // the result may read the enclosing query
	node, err := g.buildAggregate(rows)
	if err != nil {
		return nil, err
	}
	node, columns := k.compute(node, []*expr.Expr{result})
	return k.placeholder(k.subqueryFor(e, logical.Scalar, node, columns)), nil
}

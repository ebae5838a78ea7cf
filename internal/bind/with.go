package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

// cte is a WITH query, linked to those that it can see.
type cte struct {
	sql.CTE
	number    int
	earlier   *cte
	outer     *enclosing
	recursive bool
	used      bool
	// working is set while the step of a recursive query is bound, and gives its last round.
	working func() relation
}

// declare puts WITH queries in sight.
func (b *binder) declare(q *sql.Query) error {
	seen := map[string]bool{}
	for _, c := range q.With {
		name := c.Alias.Name
		if seen[fold(name.Text)] {
			return fault.New(fault.Name, "WITH names %q twice", name.Text).At(name.Offset)
		}
		seen[fold(name.Text)] = true
		b.queries++
		b.with = &cte{CTE: c, number: b.queries, earlier: b.with, outer: b.outer, recursive: q.Recursive}
	}
	return nil
}

// withQuery binds one use of a WITH query.
func (b *binder) withQuery(c *cte) (r relation, err error) {
	if c.working != nil {
		return c.working(), nil
	}
	if c.used {
		b.spent += queryCost
		defer b.repeat()()
	}
	defer func(with *cte, outer *enclosing) { b.with, b.outer = with, outer }(b.with, b.outer)
	c.used, b.with, b.outer = true, c.earlier, c.outer
	if union, ok := c.Query.Body.(*sql.SetOp); ok && c.recursive && strings.HasPrefix(union.Op, "UNION") && !union.ByName {
		r, err = b.recursive(c, union)
	} else {
		r, err = b.derived(c.Query, c.Alias)
	}
	if err != nil {
		return r, err
	}
	// Each use of a volatile query would otherwise have other rows.
	if once := c.Materialized || logical.AnyExpr(r.node, (*expr.Expr).Volatile); once || c.NotMaterialized {
		r.node = &logical.Fence{Input: r.node, Name: c.Alias.Name.Text, Query: c.number, Materialized: once}
	}
	return r, nil
}

// recursive binds anchor UNION [ALL] step, in which the step may read the query itself.
func (b *binder) recursive(c *cte, union *sql.SetOp) (relation, error) {
	self := *c
	self.earlier = b.with
	b.with = &self
	last := len(union.Parts) - 1
	var anchor relation
	misused := fault.New(fault.Name, "the first part of a recursive query cannot read %q", c.Alias.Name.Text).At(union.Offset)
	reads := 0
	self.working = func() relation {
		reads++
		w := &logical.Working{Query: c.number}
		r := relation{node: w, fields: slices.Clone(anchor.fields)}
		for i, f := range r.fields {
			r.fields[i].id = b.New(f.name, b.Type(f.id))
		}
		w.Columns = r.ids()
		return r
	}
	if err := b.declare(c.Query); err != nil {
		return relation{}, err
	}
	first := &sql.Query{Offset: c.Query.Offset, Body: union.Parts[0]}
	if last > 1 {
		first.Body = &sql.SetOp{Op: union.Op, Offset: union.Offset, Parts: union.Parts[:last]}
	}
	anchor, err := b.derived(first, c.Alias)
	if reads > 0 {
		return relation{}, misused
	}
	if err != nil {
		return relation{}, err
	}
	// A column that is a bare NULL in the anchor takes its type from the step.
	for attempt := 0; ; attempt++ {
		step, err := b.ordered(union.Parts[last], nil, union.Offset)
		switch {
		case err != nil:
			return relation{}, err
		case reads == 0:
			b.with = c.earlier
			return b.derived(c.Query, c.Alias)
		case c.Query.OrderBy != nil || c.Query.Limit != nil || c.Query.Skip != nil:
			return relation{}, fault.New(fault.Unsupported, "ORDER BY or LIMIT on a recursive query is not supported; put it where the query is used").At(c.Query.Offset)
		case len(step.fields) != len(anchor.fields):
			return relation{}, fault.New(fault.Type, "the sides of %s have %d and %d columns", union.Op, len(anchor.fields), len(step.fields)).At(union.Offset)
		}
		typs := seq.Map(anchor.ids(), b.Type)
		for i, f := range step.fields {
			if t := b.Type(f.id); typs[i].Kind == types.Null && attempt == 0 {
				typs[i] = t
			}
		}
		if slices.Equal(typs, seq.Map(anchor.ids(), b.Type)) {
			return b.iterate(c, union, anchor, step)
		}
		if anchor, err = b.convert(anchor, typs, union.Offset); err != nil {
			return relation{}, err
		}
		b.spent += queryCost
		defer b.repeat()()
	}
}

// iterate makes the node of a recursive query, whose columns have the anchor's types.
func (b *binder) iterate(c *cte, union *sql.SetOp, anchor, step relation) (relation, error) {
	step, err := b.convert(step, seq.Map(anchor.ids(), b.Type), union.Offset)
	if err != nil {
		return relation{}, err
	}
	r := relation{fields: slices.Clone(anchor.fields)}
	for i, f := range r.fields {
		b.use(f.id)
		r.fields[i].id = b.New(f.name, b.Type(f.id))
	}
	r.node = &logical.Recursive{
		Name: c.Alias.Name.Text, Query: c.number, Distinct: union.Op == "UNION", Columns: r.ids(),
		Anchor: anchor.node, AnchorSources: anchor.ids(), Step: step.node, StepSources: step.ids(),
	}
	return r, nil
}

// convert casts the columns of a relation.
func (b *binder) convert(r relation, typs []types.Type, offset int) (relation, error) {
	x := b.extend()
	r.fields = slices.Clone(r.fields)
	for i, f := range r.fields {
		if b.Type(f.id) == typs[i] {
			continue
		}
		e, err := b.cast(f.id, typs[i], offset)
		if err != nil {
			return r, err
		}
		r.fields[i].id = x.Column(e)
	}
	r.node = x.Over(r.node)
	return r, nil
}

package bind

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// An expression with COLUMNS(...) in it stands for one copy for each column that
// that picks. The copies share their syntax, and differ in the block's current column.

// A picked column is an item of *, with what a regular expression matched in its name.
type picked struct {
	item
	groups []string
}

// columnsIn returns the first COLUMNS(...) of an expression, or nil. One that is unpacked by * does not count.
func columnsIn(e *sql.Expr) (found *sql.Expr, err error) {
	if e.Kind == sql.Columns {
		if e.Text != "" {
			return nil, nil
		}
		return e, nil
	}
	for _, part := range e.Parts() {
		switch inner, err := columnsIn(part); {
		case err != nil:
			return nil, err
		case found == nil:
			found = inner
		case inner != nil && !samePick(inner.Args[0], found.Args[0]):
			return nil, fault.New(fault.Syntax, "one expression cannot have two different COLUMNS").At(inner.Offset)
		}
	}
	return found, nil
}

// samePick reports whether two arguments of COLUMNS are written alike. The spelling of a * lacks its options.
func samePick(a, b *sql.Expr) bool {
	alike := func(a, b *sql.Expr) bool { return fold(a.String()) == fold(b.String()) }
	sameItem := func(a, b sql.Item) bool { return alike(a.Expr, b.Expr) && fold(a.Alias.Text) == fold(b.Alias.Text) }
	if a.String() != b.String() {
		return false
	}
	a, b = cmp.Or(starIn(a), a), cmp.Or(starIn(b), b)
	return a.Star == nil || b.Star == nil || slices.EqualFunc(a.Star.Exclude, b.Star.Exclude, alike) &&
		slices.EqualFunc(a.Star.Replace, b.Star.Replace, sameItem) && slices.EqualFunc(a.Star.Rename, b.Star.Rename, sameItem)
}

// starIn returns the * that a test of names, such as * LIKE 'a%', starts with, or nil.
func starIn(e *sql.Expr) *sql.Expr {
	for e.Kind == sql.Operator || e.Kind == sql.Function && len(e.Args) > 1 {
		if e = e.Args[0]; e.Kind == sql.Star {
			return e
		}
	}
	return nil
}

// starItems returns what a * stands for.
func (k *block) starItems(star *sql.Expr) ([]picked, error) {
	defer func(items []item) { k.items = items }(k.items)
	k.items = nil
	err := k.expandStar(sql.Item{Expr: star})
	return seq.Map(k.items, func(it item) picked { return picked{item: it} }), err
}

// pick returns the columns that the argument of COLUMNS chooses, or a test of names.
func (k *block) pick(by *sql.Expr) (columns []picked, err error) {
	if by.Kind == sql.Star {
		return k.starItems(by)
	}
	star := starIn(by)
	if star == nil {
		star = sql.NewStar(by.Offset)
	}
	all, err := k.starItems(star)
	if err != nil {
		return nil, err
	}
	if by.Kind != sql.Lambda && starIn(by) == nil {
		columns, err = k.pickByValue(all, by)
	} else {
		for _, c := range all {
			var passes bool
			if passes, err = k.namePasses(c.name, by); err != nil {
				break
			} else if passes {
				columns = append(columns, c)
			}
		}
	}
	if err == nil && columns == nil {
		err = fault.New(fault.Name, "no column matches %s", by).At(by.Offset)
	}
	return columns, err
}

func (b *binder) namePasses(name string, test *sql.Expr) (_ bool, err error) {
	defer b.repeat()()
	k, p := b.newBlock(nil), place{name: "a test of names"}
	k.starName = expr.Const(vec.TextOf(name))
	var cond *expr.Expr
	if test.Kind == sql.Lambda && len(test.Path) == 1 {
		cond, err = k.lambda(test, []*expr.Expr{k.starName}, p)
	} else {
		cond, err = k.expr(test, p)
	}
	if err == nil {
		cond, err = k.resolveSubqueries(cond)
	}
	if err != nil {
		return false, err
	}
	if cond.Type != boolean || logical.References(cond) != nil {
		return false, fault.New(fault.Type, "* can stand only by itself in SELECT, in count(*), or in a test of names such as * LIKE 'a%%'").At(test.Offset)
	}
	v, err := k.catalog.Eval(cond)
	return !v.Null && !v.Int.IsZero(), err
}

// pickByValue takes a regular expression, or a list of names.
func (k *block) pickByValue(all []picked, by *sql.Expr) (columns []picked, err error) {
	v, err := k.constant(by, "the argument of COLUMNS")
	switch {
	case err != nil:
		return nil, err
	case v.Type == types.ListOf(varchar):
		for _, name := range v.List {
			if !slices.ContainsFunc(all, func(c picked) bool { return fold(c.name) == fold(name.Text) }) {
				return nil, k.scope.unknown([]string{name.Text}, by.Offset)
			}
		}
		return seq.Keep(all, func(c picked) bool {
			return slices.ContainsFunc(v.List, func(name vec.Value) bool { return fold(c.name) == fold(name.Text) })
		}), nil
	case v.Null || v.Type != varchar:
		return nil, fault.New(fault.Type, "COLUMNS takes *, a regular expression, a list of names or a lambda").At(by.Offset)
	}
	pattern, err := regexp.Compile(v.Text)
	if err != nil {
		return nil, fault.New(fault.Value, "%w", err).At(by.Offset)
	}
	for _, c := range all {
		if c.groups = pattern.FindStringSubmatch(c.name); c.groups != nil {
			columns = append(columns, c)
		}
	}
	return columns, nil
}

var backReference = regexp.MustCompile(`\\\d`)

// copies returns the items that one with COLUMNS(...) or a test of names stands for, and nil for any other.
func (k *block) copies(it sql.Item) ([]item, error) {
	if starIn(it.Expr) != nil {
		columns, err := k.pick(it.Expr)
		return seq.Map(columns, func(c picked) item { return c.item }), err
	}
	e, err := columnsIn(it.Expr)
	if e == nil {
		return nil, err
	}
	columns, err := k.pick(e.Args[0])
	return seq.Map(columns, func(c picked) item {
		name := backReference.ReplaceAllStringFunc(it.Alias.Text, func(reference string) string {
			if n := int(reference[1] - '0'); n > 0 && n < len(c.groups) {
				return c.groups[n]
			}
			return logical.When(reference[1] == '0', c.name)
		})
		return item{name: cmp.Or(name, c.name), syntax: it.Expr, column: &c.item, offset: it.Expr.Offset}
	}), err
}

// forColumn binds the syntax of one of those copies.
func (k *block) forColumn(it item, p place) (*expr.Expr, error) {
	defer k.repeat()()
	defer func(column *item) { k.column = column }(k.column)
	k.column = it.column
	return k.expr(it.syntax, p)
}

// currentColumn binds COLUMNS(...).
func (k *block) currentColumn(e *sql.Expr, p place) (*expr.Expr, error) {
	if k.column == nil || e.Text != "" {
		return nil, fault.New(fault.Syntax, "COLUMNS can stand only in the select list, WHERE, ORDER BY and UNPIVOT, and *COLUMNS only among arguments").At(e.Offset)
	}
	value, err := k.item(*k.column, p)
	if err == nil && value.Op == expr.OpColumn {
		k.use(value.Column)
	}
	return value, err
}

// eachColumn binds an expression that may have COLUMNS(...) in it, or returns nil if it has none.
func (k *block) eachColumn(e *sql.Expr, p place) ([]*expr.Expr, error) {
	items, err := k.copies(sql.Item{Expr: e})
	if items == nil {
		return nil, err
	}
	return seq.MapErr(items, func(it item) (*expr.Expr, error) { return k.item(it, p) })
}

// where binds a condition, which with COLUMNS(...) must hold for each of them.
func (k *block) where(e *sql.Expr) (*expr.Expr, error) {
	p := place{name: "WHERE"}
	if e.Kind == sql.Operator && e.Text == "AND" {
		if columns, err := columnsIn(e); columns != nil || err != nil {
			conds, err := seq.MapErr(e.Args, k.where)
			if err != nil {
				return nil, err
			}
			return expr.And(conds...), nil
		}
	}
	conds, err := k.eachColumn(e, p)
	if err != nil {
		return nil, err
	}
	if conds == nil {
		return k.condition(e, p)
	}
	return k.call("and", e.Offset, conds...)
}

// unpacked binds arguments among which is *COLUMNS(...), which stands for all its columns.
func (k *block) unpacked(list []*sql.Expr, p place) (args []*expr.Expr, err error) {
	for _, e := range list {
		columns := []picked{{item: item{syntax: e, offset: e.Offset}}}
		if isUnpacked(e) {
			if columns, err = k.pick(e.Args[0]); err != nil {
				return nil, err
			}
		}
		for _, c := range columns {
			arg, err := k.item(c.item, p)
			if err != nil {
				return nil, err
			}
			if args = append(args, arg); arg != nil && arg.Op == expr.OpColumn {
				k.use(arg.Column)
			}
		}
	}
	return args, nil
}

func isUnpacked(e *sql.Expr) bool { return e.Kind == sql.Columns && e.Text != "" }

// structStar expands the .* of a struct, and reports whether e is one.
func (k *block) structStar(e *sql.Expr) (bool, error) {
	whole := &sql.Expr{Kind: sql.Column, Path: e.Path, Offset: e.Offset}
	if e.Args != nil {
		whole = e.Args[0]
	} else if _, err := k.starFields(e); err == nil || len(e.Path) == 0 {
		return false, nil
	}
	value, err := k.expr(whole, selectList)
	switch {
	case e.Args == nil && (err != nil || value.Type.Kind != types.Struct):
		return false, nil
	case err != nil:
		return true, err
	case value.Type.Kind != types.Struct:
		return true, fault.New(fault.Type, "%s has no fields", value.Type).At(e.Offset)
	}
	items, err := spread(item{expr: value, offset: e.Offset}, unnesting{depth: 1}, "")
	find := func(name string, offset int) int {
		at := slices.IndexFunc(items, func(it item) bool { return fold(it.name) == fold(name) })
		if at < 0 && err == nil {
			err = fault.New(fault.Name, "there is no field %q in %.200s", name, value.Type).At(offset)
		}
		return at
	}
	for _, r := range e.Star.Replace {
		if at := find(r.Alias.Text, r.Alias.Offset); at >= 0 {
			items[at] = item{name: items[at].name, syntax: r.Expr, offset: r.Expr.Offset}
		}
	}
	for _, c := range e.Star.Exclude {
		if at := find(strings.Join(c.Path, "."), c.Offset); at >= 0 {
			items = slices.Delete(items, at, at+1)
		}
	}
	for _, r := range e.Star.Rename {
		if at := find(strings.Join(r.Expr.Path, "."), r.Expr.Offset); at >= 0 {
			items[at].name = r.Alias.Text
		}
	}
	k.items = append(k.items, items...)
	return true, err
}

// renamed returns the new names that * RENAME gives, by column.
func renamed(star *sql.StarOptions, visible *scope) (map[field]string, error) {
	names := map[field]string{}
	for _, r := range star.Rename {
		f, ok, err := visible.find(r.Expr.Path, r.Expr.Offset)
		if !ok {
			return nil, cmp.Or(err, visible.unknown(r.Expr.Path, r.Expr.Offset))
		}
		names[f] = r.Alias.Text
	}
	return names, nil
}

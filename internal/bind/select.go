package bind

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// block is one SELECT. Its clauses are first all bound against the columns of
// FROM, each aggregate, window or unnest becoming a column of its own. Then
// build stacks the nodes that supply those columns.
type block struct {
	*binder
	scope *scope
	// The columns of FROM have identities from first up to local. Earlier ones are those
	// of enclosing queries, and later ones are made by the block.
	first, local int
	noFrom       bool
	missing      string // the name that could not be resolved, if binding failed so

	aliases   map[string]*sql.Expr
	expanding map[string]bool // aliases being bound, which cannot refer to themselves

	ownParameters *parameter // those in sight where the block begins
	column        *item      // that COLUMNS(...) stands for just now
	starName      *expr.Expr // that * stands for, in a test of names

	items           []item
	having, qualify *expr.Expr
	distinct        bool
	distinctOn      []*expr.Expr
	order           []orderKey

	grouping
	namedWindows map[string]*sql.Window
	windows      []*windowCall
	unnests      logical.ExprList
	unnested     []int
	subqueries   map[subqueryText]int
}

// item is a column of the result.
type item struct {
	name   string
	syntax *sql.Expr // nil if it comes from *
	column *item     // that the COLUMNS(...) in syntax stands for
	expr   *expr.Expr
	offset int
	// collation is the COLLATE around syntax, if that is a key of GROUP BY.
	collation *sql.Expr
}

type orderKey struct {
	expr             *expr.Expr
	desc, nullsFirst bool
}

// place says what an expression may hold where it stands.
type place struct {
	name                         string
	aggregates, windows, unnests bool
	// late clauses prefer an alias to a column that grouping has removed.
	late bool
	// keyAliases counts as removed a column that survives only inside a key.
	keyAliases bool
	lambdas    int // how many it is in, with no aggregate, window or query between
}

var selectList = place{name: "SELECT", aggregates: true, windows: true, unnests: true}

func (b *binder) newBlock(fields []field) *block {
	return &block{binder: b, scope: newScope(fields), local: len(b.Columns), ownParameters: b.parameters, grouping: grouping{inputs: b.extend()}}
}

func (b *binder) selectBlock(s *sql.Select, orderBy []sql.Order, offset int) (relation, error) {
	from, first := relation{node: logical.OneRow()}, len(b.Columns)
	if s.From != nil {
		var err error
		if from, err = b.table(s.From); err != nil {
			return relation{}, err
		}
	}
	k := b.newBlock(from.fields)
	k.first, k.noFrom = first, s.From == nil
	r, err := k.selectFrom(from.node, s, orderBy, offset)
	if k.noFrom || len(from.fields) > 0 {
		return r, err
	}
	// An empty file has no header to check names against, and still is zero
	// rows: each name that the query asks for becomes a column of NULLs.
	defer b.repeat()()
	for k.missing != "" {
		node, ids := b.compute(from.node, []*expr.Expr{expr.Const(vec.NullOf(types.Of(types.Null)))})
		from = relation{node, append(from.fields, field{name: k.missing, id: ids[0]})}
		k = b.newBlock(from.fields)
		k.first = first
		r, err = k.selectFrom(from.node, s, orderBy, offset)
	}
	return r, err
}

func (k *block) selectFrom(from logical.Node, s *sql.Select, orderBy []sql.Order, offset int) (relation, error) {
	if err := k.listItems(s.Items, offset); err != nil {
		return relation{}, err
	}
	if s.Where != nil {
		cond, err := k.where(s.Where)
		if err != nil {
			return relation{}, err
		}
		from = logical.NewFilter(from, cond)
	}
	if err := k.clauses(s, orderBy); err != nil {
		return relation{}, err
	}
	return k.build(from)
}

// listItems names the result's columns and expands *, without binding the rest.
func (k *block) listItems(items []sql.Item, offset int) error {
	k.aliases, k.expanding = map[string]*sql.Expr{}, map[string]bool{}
	for _, it := range items {
		e, name := it.Expr, it.Alias.Text
		switch copies, err := k.copies(it); {
		case err != nil:
			return err
		case copies != nil:
			k.items = append(k.items, copies...)
		case e.Kind == sql.Star:
			if err := k.expandStar(it); err != nil {
				return err
			}
		default:
			if name == "" {
				name = k.defaultName(e)
			} else if k.aliases[fold(name)] == nil {
				k.aliases[fold(name)] = e
			}
			k.items = append(k.items, item{name: name, syntax: e, offset: e.Offset})
		}
		if len(k.items) > sql.MaxColumns {
			return sql.TooWide(e.Offset)
		}
	}
	if len(k.items) == 0 && len(k.scope.fields) > 0 {
		return fault.New(fault.Name, "EXCLUDE leaves no columns").At(offset)
	}
	return nil
}

func (k *block) defaultName(e *sql.Expr) string {
	if e.Kind == sql.Field {
		return e.Text
	}
	if e.Kind != sql.Column {
		return e.Spell(format.Redact)
	}
	last := e.Path[len(e.Path)-1]
	if f, ok, _ := k.scope.find(e.Path, e.Offset); ok && fold(f.name) == fold(last) {
		return f.name
	}
	return last
}

func (k *block) expandStar(it sql.Item) error {
	e := it.Expr
	if it.Alias.Text != "" {
		return fault.New(fault.Syntax, "* cannot have an alias").At(it.Alias.Offset)
	}
	if ofStruct, err := k.structStar(e); ofStruct {
		return err
	}
	fields, err := k.starFields(e)
	if err != nil {
		return err
	}
	replaced := map[field]*sql.Expr{}
	visible := newScope(fields)
	for _, r := range e.Star.Replace {
		f, err := visible.column(r.Alias)
		if err != nil {
			return err
		}
		replaced[f] = r.Expr
	}
	excluded := map[field]bool{}
	for _, c := range e.Star.Exclude {
		// A bare name excludes the column from every table that has it.
		matches := visible.byName[fold(strings.Join(c.Path, "."))]
		if f, ok, _ := visible.find(c.Path, c.Offset); ok {
			matches = []field{f}
		} else if len(matches) == 0 {
			return visible.unknown(c.Path, c.Offset)
		}
		for _, f := range matches {
			excluded[f] = true
		}
	}
	names, err := renamed(e.Star, visible)
	if err != nil {
		return err
	}
	for _, f := range fields {
		name := cmp.Or(names[f], f.name)
		if r := replaced[f]; r != nil {
			k.items = append(k.items, item{name: name, syntax: r, offset: r.Offset})
		} else if !excluded[f] {
			k.items = append(k.items, item{name: name, expr: at(k.Col(f.id), e.Offset), offset: e.Offset})
		}
	}
	k.spent += len(fields)
	return nil
}

// starFields lists what *, table.* or nested.* stands for.
func (k *block) starFields(e *sql.Expr) ([]field, error) {
	if len(e.Path) == 0 {
		if k.noFrom {
			return nil, fault.New(fault.Name, "* needs a FROM clause").At(e.Offset)
		}
		return seq.Keep(k.scope.fields, field.inStar), nil
	}
	name := strings.Join(e.Path, ".")
	var own, nested []field
	for _, f := range k.scope.fields {
		if f.role == synonym || f.role == whole {
			continue
		}
		f.role = plain
		if fold(f.table) == fold(name) {
			own = append(own, f)
		} else if n := len(name) + 1; len(f.name) > n && fold(f.name[:n]) == fold(name)+"." {
			f.name = f.name[n:]
			nested = append(nested, f)
		}
	}
	if own != nil {
		return own, nil
	}
	if nested != nil {
		return nested, nil
	}
	tables := seq.Map(k.scope.fields, func(f field) string { return f.table })
	return nil, fault.New(fault.Name, "FROM has no table %q%s", name, fault.Suggest(name, slices.Compact(tables))).At(e.Offset)
}

// clauses binds everything after WHERE.
func (k *block) clauses(s *sql.Select, orderBy []sql.Order) (err error) {
	if err := k.defineWindows(s.Windows); err != nil {
		return err
	}
	if err := k.groupBy(s.GroupBy); err != nil {
		return err
	}
	for i := 0; i < len(k.items); i++ {
		if err := k.spreadItem(i); err != nil {
			return err
		}
		it := &k.items[i]
		if it.expr, err = k.item(*it, selectList); err != nil {
			return err
		}
	}
	if s.GroupAll {
		k.groupByAll()
	}
	if s.Having != nil {
		k.grouped = true
		if k.having, err = k.havingCondition(s.Having); err != nil {
			return err
		}
	}
	late := place{name: "QUALIFY", aggregates: true, windows: true, late: true}
	if s.Qualify != nil {
		if k.qualify, err = k.condition(s.Qualify, late); err != nil {
			return err
		}
		if len(k.windows) == 0 {
			return fault.New(fault.Syntax, "QUALIFY needs a window function; use WHERE or HAVING").At(s.Qualify.Offset)
		}
	}
	late.name, late.unnests, k.distinct = "ORDER BY", true, s.Distinct
	if k.order, err = k.orderBy(orderBy, late); err != nil {
		return err
	}
	late.name = "DISTINCT ON"
	k.distinctOn, err = seq.MapErr(s.DistinctOn, func(e *sql.Expr) (*expr.Expr, error) { return k.resultKey(e, late) })
	return err
}

// havingCondition binds HAVING. After year(d) AS d is made a key, the condition
// may spell that key as year(d) or as d; the second reading is tried if the first fails.
func (k *block) havingCondition(e *sql.Expr) (*expr.Expr, error) {
	p := place{name: "HAVING", aggregates: true, late: true}
	cond, err := k.condition(e, p)
	if err == nil {
		_, err = k.overGroups(cond)
	}
	if !fault.Is(err, fault.Name) && !fault.Is(err, fault.Type) && !fault.Is(err, fault.Value) {
		return cond, err
	}
	defer k.repeat()()
	p.keyAliases = true
	return k.condition(e, p)
}

// item binds a column of the result. One that only passes a column on does not
// depend on its type.
func (k *block) item(it item, p place) (*expr.Expr, error) {
	if it.syntax == nil {
		return it.expr, nil
	}
	if it.column != nil {
		return k.forColumn(it, p)
	}
	if it.syntax.Kind == sql.Column && k.parameters == nil {
		if f, ok, _ := k.scope.find(it.syntax.Path, it.offset); ok {
			return at(k.Col(f.id), it.offset), nil
		}
	}
	return k.expr(it.syntax, p)
}

// ordinal returns the item that e refers to by number, if it is a number.
func (k *block) ordinal(e *sql.Expr, clause string) (*item, error) {
	if e.Kind != sql.Number {
		return nil, nil
	}
	n, err := strconv.Atoi(e.Text)
	if err != nil || n < 1 || n > len(k.items) {
		return nil, fault.New(fault.Name, "%s %s is not a column number; the result has columns 1 to %d", clause, e.Text, len(k.items)).At(e.Offset)
	}
	return &k.items[n-1], nil
}

// resultKey binds a key that may name or number a column of the result.
func (k *block) resultKey(e *sql.Expr, p place) (*expr.Expr, error) {
	it, err := k.ordinal(e, p.name)
	if err != nil {
		return nil, err
	}
	if e.Kind == sql.Column && len(e.Path) == 1 {
		if i := slices.IndexFunc(k.items, func(it item) bool { return strings.EqualFold(it.name, e.Path[0]) }); i >= 0 {
			it = &k.items[i]
		}
	}
	if it != nil && it.collation != nil {
		return folded(it.expr, it.collation)
	} else if it != nil {
		return it.expr, nil
	}
	if e.Kind == sql.String {
		return nil, fault.New(fault.Syntax, "%s a string has no effect; a column name takes double quotes", p.name).At(e.Offset)
	}
	return k.expr(e, p)
}

func (k *block) orderBy(order []sql.Order, p place) ([]orderKey, error) {
	if len(order) == 1 && order[0].Expr == nil {
		return seq.Map(k.items, func(it item) orderKey { return orderKey{it.expr, order[0].Desc, order[0].NullsFirst} }), nil
	}
	var keys []orderKey
	for _, o := range order {
		exprs, err := k.eachColumn(o.Expr, p)
		if exprs == nil && err == nil {
			exprs = make([]*expr.Expr, 1)
			exprs[0], err = collatedKey(o.Expr, p, k.resultKey)
		}
		if err != nil {
			return nil, err
		}
		for _, e := range exprs {
			keys = append(keys, orderKey{e, o.Desc, o.NullsFirst})
		}
	}
	return keys, nil
}

// build stacks the block's nodes on its input.
func (k *block) build(node logical.Node) (relation, error) {
	if k.grouped {
		var err error
		if node, err = k.buildAggregate(node); err != nil {
			return relation{}, err
		}
	}
	if k.having != nil {
		node = logical.NewFilter(node, k.having)
	}
	node = k.buildWindows(node)
	if k.qualify != nil {
		node = logical.NewFilter(node, k.qualify)
	}
	if len(k.unnested) > 0 {
		input, lists := k.compute(node, k.unnests.Exprs)
		node = &logical.Unnest{Columns: k.unnested, Input: input, Lists: lists}
	}
	if k.distinct {
		d := k.newBlock(nil)
		d.first, d.items, d.order, d.dedupes = k.first, k.items, k.order, true
		d.groupByItems()
		return d.build(node)
	}
	if len(k.distinctOn) > 0 {
		node = k.firstOfEach(node)
	}
	return k.sortAndProject(node), nil
}

// firstOfEach is DISTINCT ON: the first row of each key, in key order where
// ORDER BY leaves a choice.
func (k *block) firstOfEach(node logical.Node) logical.Node {
	x := k.extend()
	w := logical.NewRowNumber(nil, k.New("row_number()", bigint), seq.Map(k.distinctOn, x.Column), x.sortKeys(k.order))
	w.Top = 1
	w.Input = x.Over(node)
	for _, e := range k.distinctOn {
		k.order = append(k.order, orderKey{expr: e})
	}
	return w
}

// sortAndProject computes the items last, so that a LIMIT can spare the work.
func (k *block) sortAndProject(node logical.Node) relation {
	x := k.extend()
	varying := seq.Keep(k.order, func(o orderKey) bool { return o.expr.Op != expr.OpConst })
	if keys := x.sortKeys(varying); len(keys) > 0 {
		node = &logical.Sort{Input: x.Over(node), Keys: keys, Limit: logical.None}
	}
	node, ids := k.compute(node, seq.Map(k.items, func(it item) *expr.Expr {
		if i := x.Find(it.expr); i != logical.None {
			return k.Col(x.Columns[i])
		}
		return it.expr
	}))
	r := relation{node: node}
	for i, it := range k.items {
		r.fields = append(r.fields, field{name: it.name, id: ids[i]})
	}
	return r
}

func (x *extension) sortKeys(order []orderKey) []logical.SortKey {
	return seq.Map(order, func(o orderKey) logical.SortKey {
		return logical.SortKey{Column: x.Column(expr.Ordinal(o.expr)), Desc: o.desc, NullsFirst: o.nullsFirst}
	})
}

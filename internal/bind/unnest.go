package bind

import (
	"math"
	"reflect"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

// unnesting is the arguments of unnest.
type unnesting struct {
	values  []*expr.Expr
	depth   int  // how many levels to take apart
	parents bool // the column of a field of a field is named with both
}

func (k *block) unnesting(written []*sql.Expr, p place, offset int) (u unnesting, err error) {
	u.depth = 1
	options, values := seq.Partition(written, func(a *sql.Expr) bool { return a.Kind == sql.Named })
	for _, o := range options {
		v, err := k.constantAs(o.Args[0], bigint, o.Text)
		switch n := int(v.Int.Int64()); {
		case err != nil:
			return u, err
		case o.Text == "recursive" && n != 0 && u.depth == 1:
			u.depth = math.MaxInt
		case o.Text == "recursive":
		case o.Text == "max_depth" && n > 0:
			u.depth = n
		case o.Text == "keep_parent_names":
			u.parents = n != 0
		default:
			return u, fault.New(fault.Name, "unnest takes the options recursive, keep_parent_names and a max_depth of at least 1").At(o.Offset)
		}
	}
	if u.values, err = k.exprs(values, p); err != nil {
		return u, err
	}
	for i, v := range u.values {
		if v.Type.Kind == types.Null || v.Type.IsJSON() {
			u.values[i], err = asList(v, offset)
		} else if v.Type.Kind != types.List && (v.Type.Kind != types.Struct || len(values) > 1) {
			err = k.explainText(fault.New(fault.Type, "unnest takes a list or a struct, not %s", v.Type).At(offset), v)
		}
		if err != nil {
			return u, err
		}
	}
	if len(values) == 0 {
		return u, fault.New(fault.Type, "unnest takes a list or a struct").At(offset)
	}
	return u, nil
}

// asList makes a list of NULL or of JSON, which is to be an array.
func asList(e *expr.Expr, offset int) (*expr.Expr, error) {
	if _, known := e.Type.Content(); known {
		return expr.Content(e, offset)
	}
	return expr.Cast(e, types.ListOf(e.Type), offset)
}

// flattened joins the lists inside a list, as deep as is asked for, and returns how
// many levels are left once it has been unnested.
func (b *binder) flattened(list *expr.Expr, depth, offset int) (_ *expr.Expr, left int, err error) {
	for left = depth - 1; err == nil && left > 0 && list.Type.ElemType().Kind == types.List; left-- {
		list, err = b.call("flatten", offset, list)
	}
	return list, left, err
}

// spread returns the fields of a struct, and of those inside it to some depth, as items.
func spread(it item, u unnesting, prefix string) (items []item, err error) {
	if u.depth == 0 || it.expr.Type.Kind != types.Struct {
		return []item{it}, nil
	}
	fields, err := expr.Fields(it.expr, it.offset)
	if u.depth--; err != nil {
		return nil, err
	}
	for i, f := range typed.Named(it.expr.Type.Fields()) {
		inner, err := spread(item{name: prefix + f.Name, expr: fields[i], offset: it.offset}, u, logical.When(u.parents, prefix+f.Name+"."))
		if err != nil {
			return nil, err
		}
		items = append(items, inner...)
	}
	return items, nil
}

// unnestValue binds unnest in a select list or an ORDER BY. What it returns has levels left to spread.
func (k *block) unnestValue(e *sql.Expr, p place) (*expr.Expr, unnesting, error) {
	if !p.unnests {
		return nil, unnesting{}, notHere("unnest", p, e.Offset)
	}
	u, err := k.unnesting(e.Args, place{name: "another unnest", aggregates: p.aggregates, windows: p.windows, unnests: true}, e.Offset)
	switch {
	case err != nil:
		return nil, u, err
	case len(u.values) > 1:
		return nil, u, fault.New(fault.Type, "unnest takes several lists only in FROM").At(e.Offset)
	case u.values[0].Type.Kind == types.Struct:
		return u.values[0], u, nil
	case logical.ReadsAny(u.values[0], logical.SetOf(k.unnested).Has):
		return nil, u, fault.New(fault.Syntax, "unnest cannot be used in another unnest of a list; give recursive := true, or unnest in FROM").At(e.Offset)
	}
	list, left, err := k.flattened(u.values[0], u.depth, e.Offset)
	if err != nil {
		return nil, u, err
	}
	i := k.unnests.Add(list)
	if u.depth = left; i == len(k.unnested) {
		k.unnested = append(k.unnested, k.New("unnest("+list.Format(k.Label)+")", list.Type.ElemType()))
	}
	return at(k.Col(k.unnested[i]), e.Offset), u, nil
}

func (k *block) unnest(e *sql.Expr, p place) (*expr.Expr, error) {
	value, u, err := k.unnestValue(e, p)
	if err == nil && u.depth > 0 && value.Type.Kind == types.Struct {
		return nil, fault.New(fault.Syntax, "unnest of a struct gives several columns, so it must stand by itself in the select list").At(e.Offset)
	}
	return value, err
}

// spreadItem binds item i if it is a call of unnest, and puts in its place the columns that it gives.
func (k *block) spreadItem(i int) error {
	it := k.items[i]
	if e := it.syntax; e == nil || e.Kind != sql.Function || e.Text != "unnest" || it.column != nil || !reflect.DeepEqual(e.Call, new(sql.Call)) {
		return nil
	}
	if name, _ := k.functions.Written("unnest"); name != "unnest" { // any error comes when the call is bound
		return nil
	}
	value, u, err := k.unnestValue(it.syntax, selectList)
	if err != nil {
		return err
	}
	it.syntax, it.expr = nil, value
	items, err := spread(it, u, "")
	if k.items = slices.Replace(k.items, i, i+1, items...); len(k.items) > sql.MaxColumns {
		return sql.TooWide(it.offset)
	}
	if err == nil && len(items) == 0 {
		err = fault.New(fault.Type, "this struct has no fields to make columns of").At(it.offset)
	}
	return err
}

// listTable binds FROM unnest(list, ...). The lists may come from the tables before it.
func (b *binder) listTable(t *sql.TableCall) (relation, error) {
	u, err := b.newBlock(nil).unnesting(t.Args, place{name: "unnest"}, t.Name.Offset)
	if err != nil {
		return relation{}, err
	}
	return b.elements(t, "unnest", u)
}

func (b *binder) elements(t *sql.TableCall, name string, u unnesting) (relation, error) {
	offset, x := t.Name.Offset, b.extend()
	n := new(logical.Unnest)
	add := func(list *expr.Expr, name string) item {
		n.Lists, n.Columns = append(n.Lists, x.Column(list)), append(n.Columns, b.New(name, list.Type.ElemType()))
		return item{name: name, expr: b.Col(n.Columns[len(n.Columns)-1]), offset: offset}
	}
	var items []item
	var lengths []*expr.Expr
	c := checker{binder: b, offset: offset}
	for _, value := range u.values {
		rest := u
		if value.Type.Kind == types.Struct {
			value = c.call("list_value", value)
		} else if value, rest.depth, c.err = b.flattened(value, u.depth, offset); c.err != nil {
			return relation{}, c.err
		}
		columns, err := spread(add(value, name), rest, "")
		if err != nil {
			return relation{}, err
		}
		items, lengths = append(items, columns...), append(lengths, c.call("length", value))
	}
	if t.Ordinality {
		items = append(items, add(c.call("generate_series", logical.Integer(1), c.call("greatest", lengths...)), "ordinality"))
	}
	n.Input = x.Over(logical.OneRow())
	node, ids := b.compute(n, seq.Map(items, func(it item) *expr.Expr { return it.expr }))
	r := relation{node: node}
	for i, it := range items {
		r.fields = append(r.fields, field{name: it.name, id: ids[i]})
	}
	return r.distinctNames(), c.err
}

package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// application is an aggregate function whose inputs are not yet columns.
type application struct {
	fn       *agg.Func
	args     []*expr.Expr
	filter   *expr.Expr
	distinct bool
	order    []orderKey
	offset   int
}

func (k *block) isAggregate(e *sql.Expr) bool {
	return k.functions.Aggregate(e.Text) != nil || e.Call.WithinGroup || e.Text == "count_star"
}

// aggregate binds a call with no OVER.
func (k *block) aggregate(e *sql.Expr, p place) (*expr.Expr, error) {
	if owner := k.aggregateOwner(e); owner != nil {
		return owner.bind(e)
	}
	if !p.aggregates {
		return nil, notHere("the aggregate "+e.Text, p, e.Offset)
	}
	a, err := k.application(e, place{name: "another aggregate"})
	if err != nil {
		return nil, err
	}
	return k.addCall(k.inputs.call(a)), nil
}

// aggregateOwner returns the enclosing query that an aggregate belongs to, which is so
// if it names columns of such queries alone. Otherwise it returns nil.
func (k *block) aggregateOwner(e *sql.Expr) (owner *enclosing) {
	if k.outer == nil {
		return nil
	}
	var names []*sql.Expr
	var collect func(*sql.Expr)
	local := false
	collect = func(e *sql.Expr) {
		if local = local || e.Query != nil; e.Kind == sql.Column {
			_, found, err := k.scope.find(e.Path, e.Offset)
			names, local = append(names, e), local || found || err != nil || k.parameters.find(e.Path[0]) != nil
		}
		for _, part := range e.Parts() {
			collect(part)
		}
	}
	if collect(e); local {
		return nil
	}
	for owner = k.outer; owner != nil; owner = owner.outer {
		if slices.ContainsFunc(names, func(name *sql.Expr) bool { return k.outer.knowing(name) == owner }) {
			break
		}
	}
	return owner
}

// aggregateOf applies an aggregate on the binder's own behalf.
func (k *block) aggregateOf(name string, offset int, distinct bool, arg *expr.Expr, params ...vec.Value) (*expr.Expr, error) {
	a := application{distinct: distinct, offset: offset}
	if arg != nil {
		a.args = []*expr.Expr{arg}
	}
	if err := k.resolve(&a, name, params); err != nil {
		return nil, err
	}
	return k.addCall(k.inputs.call(a)), nil
}

func (k *block) application(e *sql.Expr, inside place) (a application, err error) {
	name, args, order := e.Text, e.Args, e.Call.OrderBy
	if name == "count_star" {
		name = "count"
	}
	// quantile_cont(q ORDER BY x) is another spelling of WITHIN GROUP.
	within := e.Call.WithinGroup || strings.HasPrefix(name, "quantile_") && len(args) == 1 && order != nil
	if within {
		if name, args, order, err = withinGroup(e); err != nil {
			return a, err
		}
	}
	d := k.functions.Aggregate(name)
	if d == nil && logical.WindowNamed(name) != logical.WindowAggregate {
		return a, fault.New(fault.Unsupported, "%s WITHIN GROUP is not supported", name).At(e.Offset)
	}
	if d == nil {
		return a, fault.New(fault.Name, "unknown aggregate %q", name).At(e.Offset)
	}
	name = d.Name()
	columns := min(d.Columns, len(args))
	if d.IsExternal() {
		if columns = len(args); order != nil {
			return a, fault.New(fault.Unsupported, "%s takes no ORDER BY, as an aggregate from Go sees its rows in no order", name).At(e.Offset)
		}
	}
	a = application{distinct: e.Call.Distinct, offset: e.Offset, filter: k.cell}
	if a.args, err = k.exprs(args[:columns], inside); err != nil {
		return a, err
	}
	params, err := seq.MapErr(args[columns:], func(arg *sql.Expr) (vec.Value, error) {
		return k.constantIn(arg, inside, "this argument of "+e.Text)
	})
	if err != nil {
		return a, err
	}
	if e.Call.Filter != nil {
		cond, err := k.condition(e.Call.Filter, inside)
		if err != nil {
			return a, err
		}
		if a.filter = cond; k.cell != nil {
			a.filter = expr.And(k.cell, cond)
		}
	}
	if a.order, err = k.orderKeys(order, inside); err != nil {
		return a, err
	}
	byValue := within && order == nil || len(a.order) == 1 && len(a.args) == 1 && expr.Equal(a.order[0].expr, a.args[0])
	if err := k.resolve(&a, name, params); err != nil {
		return a, err
	}
	if strings.HasPrefix(a.fn.Name, "quantile_") && e.Call.OrderBy != nil {
		if !byValue {
			return a, fault.New(fault.Unsupported, "%s ordered by anything but its own value is not supported", e.Text).At(e.Offset)
		}
		if e.Call.OrderBy[0].Desc {
			a.fn = a.fn.Reversed()
		}
	}
	if a.fn.Name == "mode" && byValue && e.Call.OrderBy[0].Desc {
		a.fn = a.fn.Reversed()
	}
	if e.Call.IgnoreNulls {
		a.fn = a.fn.IgnoreNulls()
	}
	return a, nil
}

// withinGroup restates percentile_cont(q) WITHIN GROUP (ORDER BY x) as
// quantile_cont(x, q), and likewise the others.
func withinGroup(e *sql.Expr) (name string, args []*sql.Expr, order []sql.Order, err error) {
	name, order = strings.Replace(e.Text, "percentile_", "quantile_", 1), e.Call.OrderBy
	if name != "quantile_cont" && name != "quantile_disc" && name != "mode" {
		return name, e.Args, order, nil
	}
	if len(order) != 1 {
		return "", nil, nil, fault.New(fault.Syntax, "%s takes one key in WITHIN GROUP", e.Text).At(e.Offset)
	}
	return name, append([]*sql.Expr{order[0].Expr}, e.Args...), nil, nil
}

func (k *block) orderKeys(order []sql.Order, p place) ([]orderKey, error) {
	return seq.MapErr(order, func(o sql.Order) (orderKey, error) {
		e, err := collatedKey(o.Expr, p, k.expr)
		if err != nil {
			return orderKey{}, err
		}
		return orderKey{e, o.Desc, o.NullsFirst}, nil
	})
}

// resolve finds the function and makes the arguments fit it.
func (k *block) resolve(a *application, name string, params []vec.Value) (err error) {
	if name == "count" && len(a.args) == 1 && !a.distinct && a.args[0].Op == expr.OpConst && !a.args[0].Value.Null {
		a.args = nil // count(1) is count(*)
	}
	bind := agg.Bind
	if d := k.functions.Aggregate(name); d != nil && d.IsExternal() {
		a.args = seq.Map(a.args, expr.Decay)
		bind = func(_ string, args []types.Type, params []vec.Value) (*agg.Func, error) { return d.Bind(args, params) }
	}
	if slices.ContainsFunc(a.args, holdsEnum) {
		if name, err = a.overEnums(name, params); err != nil {
			return err
		}
	}
	typs := seq.Map(a.args, func(e *expr.Expr) types.Type { return e.Type })
	if a.fn, err = bind(name, typs, params); err != nil {
		return k.explainText(fault.Locate(err, a.offset), a.args...)
	}
	if !a.fn.Ordered {
		a.order = nil
	}
	for i, arg := range a.args {
		arg, err = expr.Cast(arg, a.fn.Args[i], a.offset)
		if err == nil {
			a.args[i], err = k.onlyWhere(a.filter, arg)
		}
		if err != nil {
			return fault.Locate(err, a.offset)
		}
	}
	for i, o := range a.order {
		if a.order[i].expr, err = k.onlyWhere(a.filter, o.expr); err != nil {
			return err
		}
	}
	return nil
}

// onlyWhere keeps e from raising an error in a row that a FILTER or a PIVOT excludes.
func (k *block) onlyWhere(cond, e *expr.Expr) (*expr.Expr, error) {
	conds := seq.Keep([]*expr.Expr{k.guard, cond}, func(c *expr.Expr) bool { return c != nil })
	if conds == nil || !e.CanFail() {
		return e, nil
	}
	cond = expr.And(conds...)
	k.share(cond, 1)
	return k.call("case", e.Offset, cond, e)
}

func (x *extension) call(a application) logical.Call {
	c := logical.Call{Func: a.fn, Args: seq.Map(a.args, x.Column), Filter: logical.None, Distinct: a.distinct, OrderBy: x.sortKeys(a.order), Offset: a.offset}
	if a.filter != nil {
		c.Filter = x.Column(a.filter)
	}
	return c
}

// addCall returns the column of a call, which equal calls share.
func (k *block) addCall(c logical.Call) *expr.Expr {
	k.grouped = true
	on := [2]int{logical.None, c.Filter}
	if len(c.Args) > 0 {
		on[0] = c.Args[0]
	}
	for _, i := range k.callsOn[on] {
		if d := k.calls[i]; d.Func.Equal(c.Func) && slices.Equal(d.Args, c.Args) && d.Distinct == c.Distinct && slices.Equal(d.OrderBy, c.OrderBy) {
			return at(k.Col(k.callIDs[i]), c.Offset)
		}
	}
	if k.callsOn == nil {
		k.callsOn = map[[2]int][]int{}
	}
	k.callsOn[on] = append(k.callsOn[on], len(k.calls))
	id := k.Add(logical.Column{Label: logical.Shorten(logical.Labels(k.Label).Call(c)), Type: c.Func.Type, Most: k.CallBound(c)})
	k.calls, k.callIDs = append(k.calls, c), append(k.callIDs, id)
	return at(k.Col(id), c.Offset)
}

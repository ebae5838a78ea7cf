package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

type windowFunction struct {
	least, most int        // arguments
	result      types.Kind // Null if it is the first argument's type
}

var windowFunctions = []windowFunction{
	logical.RowNumber:   {0, 0, types.BigInt},
	logical.Rank:        {0, 0, types.BigInt},
	logical.DenseRank:   {0, 0, types.BigInt},
	logical.PercentRank: {0, 0, types.Double},
	logical.CumeDist:    {0, 0, types.Double},
	logical.Ntile:       {1, 1, types.BigInt},
	logical.Allocate:    {2, 2, types.Null},
	logical.Lag:         {1, 3, types.Null},
	logical.Lead:        {1, 3, types.Null},
	logical.FirstValue:  {1, 1, types.Null},
	logical.LastValue:   {1, 1, types.Null},
	logical.NthValue:    {2, 2, types.Null},
}

// windowCall is a call with OVER whose inputs are not yet columns.
type windowCall struct {
	application
	id          int
	kind        logical.WindowKind
	ignoreNulls bool
	partition   []*expr.Expr
	sort        []orderKey
	frame       logical.Frame
	limits      [2]*expr.Expr // under RANGE, the ordering value at the frame's start and end; else distances that vary
}

func (w *windowCall) clone() *windowCall {
	c := *w
	c.args, c.order = slices.Clone(w.args), slices.Clone(w.order)
	c.partition, c.sort = slices.Clone(w.partition), slices.Clone(w.sort)
	return &c
}

// eachExpr visits every input, of which some may be nil.
func (w *windowCall) eachExpr(visit func(**expr.Expr)) {
	for _, list := range [][]*expr.Expr{w.args, w.partition, w.limits[:]} {
		for i := range list {
			visit(&list[i])
		}
	}
	for _, keys := range [][]orderKey{w.order, w.sort} {
		for i := range keys {
			visit(&keys[i].expr)
		}
	}
	visit(&w.filter)
}

func sameExpr(a, b *expr.Expr) bool { return a == b || a != nil && b != nil && expr.Equal(a, b) }

func sameOrder(a, b []orderKey) bool {
	return slices.EqualFunc(a, b, func(a, b orderKey) bool {
		return a.desc == b.desc && a.nullsFirst == b.nullsFirst && expr.Equal(a.expr, b.expr)
	})
}

// sameRows reports whether two calls partition and order the rows alike.
func (w *windowCall) sameRows(v *windowCall) bool {
	return slices.EqualFunc(w.partition, v.partition, expr.Equal) && sameOrder(w.sort, v.sort)
}

func (w *windowCall) equal(v *windowCall) bool {
	return w.kind == v.kind && w.frame == v.frame && w.ignoreNulls == v.ignoreNulls && w.distinct == v.distinct &&
		slices.EqualFunc(w.args, v.args, expr.Equal) && (w.fn == nil || w.fn.Equal(v.fn)) && sameExpr(w.filter, v.filter) &&
		sameOrder(w.order, v.order) && w.sameRows(v) && slices.EqualFunc(w.limits[:], v.limits[:], sameExpr)
}

func (k *block) defineWindows(list []sql.NamedWindow) error {
	k.namedWindows = map[string]*sql.Window{}
	for _, d := range list {
		if k.namedWindows[fold(d.Name.Text)] != nil {
			return fault.New(fault.Name, "window %q is defined twice", d.Name.Text).At(d.Name.Offset)
		}
		w, err := k.extendWindow(d.Window)
		if err != nil {
			return err
		}
		k.namedWindows[fold(d.Name.Text)] = w
	}
	return nil
}

// extendWindow fills in what w takes from a named window.
func (k *block) extendWindow(w *sql.Window) (*sql.Window, error) {
	if w.Base.Text == "" {
		return w, nil
	}
	base := k.namedWindows[fold(w.Base.Text)]
	if base == nil {
		return nil, fault.New(fault.Name, "unknown window %q", w.Base.Text).At(w.Base.Offset)
	}
	if w.PartitionBy != nil && base.PartitionBy != nil || w.OrderBy != nil && base.OrderBy != nil || w.Frame != nil && base.Frame != nil {
		return nil, fault.New(fault.Syntax, "a window can add to %q, but not replace a clause of it", w.Base.Text).At(w.Base.Offset)
	}
	full := &sql.Window{PartitionBy: slices.Concat(base.PartitionBy, w.PartitionBy), OrderBy: slices.Concat(base.OrderBy, w.OrderBy), Frame: w.Frame}
	if full.Frame == nil {
		full.Frame = base.Frame
	}
	return full, nil
}

func (k *block) window(e *sql.Expr, p place) (*expr.Expr, error) {
	if !p.windows {
		return nil, notHere("a window function", p, e.Offset)
	}
	inside := place{name: "another window function", aggregates: p.aggregates}
	if e.Text == "fill" && !k.isAggregate(e) {
		return k.fill(e, inside)
	}
	w := &windowCall{kind: logical.WindowNamed(e.Text), frame: logical.DefaultFrame}
	var t types.Type
	var err error
	switch {
	case w.kind != logical.WindowAggregate:
		t, err = k.windowArguments(w, e, inside)
	case k.isAggregate(e):
		if w.application, err = k.application(e, inside); err == nil {
			t = w.fn.Type
		}
	case k.functions.IsScalar(e.Text):
		err = fault.New(fault.Syntax, "%s is neither an aggregate nor a window function, so it takes no OVER", e.Text).At(e.Offset)
	default:
		err = k.functions.Unknown(e.Text, e.Offset)
	}
	if err == nil {
		inside.late = true
		err = k.over(w, e, inside)
	}
	if err != nil {
		return nil, err
	}
	if len(k.windows) >= maxWindows {
		return nil, fault.New(fault.Limit, "more window functions in one SELECT than the limit of %d", maxWindows).At(e.Offset)
	}
	return k.addWindow(w, t), nil
}

// maxWindows bounds the depth of the plan, since each may need a node.
const maxWindows = 1000

func (k *block) addWindow(w *windowCall, t types.Type) *expr.Expr {
	if i := slices.IndexFunc(k.windows, w.equal); i >= 0 {
		return at(k.Col(k.windows[i].id), w.offset)
	}
	name := w.kind.String()
	if w.kind == logical.WindowAggregate {
		name = w.fn.Name
	}
	w.id = k.New(name+"("+seq.Join(w.args, logical.Labels(k.Label).Expr)+") OVER", t)
	if w.kind >= logical.RowNumber && w.kind <= logical.DenseRank {
		k.Columns[w.id].Most = logical.MostRows
	}
	k.windows = append(k.windows, w)
	return at(k.Col(w.id), w.offset)
}

// windowArguments binds a function that is not an aggregate, and returns its type.
func (k *block) windowArguments(w *windowCall, e *sql.Expr, p place) (t types.Type, err error) {
	f, c := windowFunctions[w.kind], e.Call
	if c.Distinct || c.Filter != nil || c.OrderBy != nil || c.IgnoreNulls && w.kind < logical.Lag {
		return t, fault.New(fault.Unsupported, "%s with DISTINCT, FILTER, an ORDER BY of its own or IGNORE NULLS is not supported", w.kind).At(e.Offset)
	}
	if len(e.Args) < f.least || len(e.Args) > f.most {
		return t, fault.New(fault.Type, "%s takes %s", w.kind, []string{"no arguments", "one argument", "two arguments", "one to three arguments"}[f.most]).At(e.Offset)
	}
	w.offset, w.ignoreNulls = e.Offset, c.IgnoreNulls
	if w.args, err = k.exprs(e.Args, p); err != nil {
		return t, err
	}
	count := logical.None
	switch w.kind {
	case logical.Ntile:
		count = 0
	case logical.Allocate:
		if total, weight := w.args[0].Type, w.args[1].Type; !total.IsNumber() || total.IsFloat() || !weight.IsNumber() {
			return t, fault.New(fault.Type, "allocate takes a DECIMAL or an integer, and a number, not %s and %s; cast the total to the scale that the parts should have", total, weight).At(e.Offset)
		}
	case logical.NthValue:
		count = 1
	case logical.Lag, logical.Lead:
		count = 1
		defaults := []*expr.Expr{logical.Integer(1), expr.Const(vec.NullOf(w.args[0].Type))}
		w.args = append(w.args, defaults[len(w.args)-1:]...)
		// The default takes the value's type, unless the value is a bare NULL.
		from, to := 2, 0
		if w.args[0].Type.Kind == types.Null {
			from, to = 0, 2
		}
		if w.args[from], err = expr.Cast(w.args[from], w.args[to].Type, e.Offset); err != nil {
			return t, fault.Locate(err, e.Offset)
		}
	}
	if count != logical.None {
		if n := w.args[count].Type; !n.IsInteger() && n.Kind != types.Null {
			return t, fault.New(fault.Type, "%s takes a whole number here, not %s", w.kind, n).At(e.Args[count].Offset)
		}
		if w.args[count], err = expr.Cast(w.args[count], bigint, e.Offset); err != nil {
			return t, err
		}
	}
	if f.result == types.Null {
		return w.args[0].Type, nil
	}
	return types.Of(f.result), nil
}

// over binds the partitions, the order and the frame.
func (k *block) over(w *windowCall, e *sql.Expr, p place) error {
	spec, err := k.extendWindow(e.Call.Over)
	if err != nil {
		return err
	}
	if spec != e.Call.Over {
		defer k.repeat()()
	}
	if w.partition, err = k.exprs(spec.PartitionBy, p); err != nil {
		return err
	}
	if w.sort, err = k.orderKeys(spec.OrderBy, p); err != nil || spec.Frame == nil || !w.kind.UsesFrame() {
		return err
	}
	return k.frame(w, spec.Frame, p)
}

// buildWindows stacks one node for each way of partitioning and ordering.
func (k *block) buildWindows(node logical.Node) logical.Node {
	for rest := k.windows; len(rest) > 0; {
		var calls []*windowCall
		first := rest[0]
		calls, rest = seq.Partition(rest, first.sameRows)
		x := k.extend()
		n := &logical.Window{PartitionBy: seq.Map(first.partition, x.Column), OrderBy: x.sortKeys(first.sort), Top: logical.None}
		for _, w := range calls {
			c := logical.WindowCall{Call: x.call(w.application), Kind: w.kind, IgnoreNulls: w.ignoreNulls, Frame: w.frame}
			for i, bound := range []*logical.Bound{&c.Frame.Start, &c.Frame.End} {
				if w.limits[i] != nil {
					bound.Column = x.Column(w.limits[i])
				}
			}
			n.Calls, n.Columns = append(n.Calls, c), append(n.Columns, w.id)
		}
		n.Input = x.Over(node)
		node = n
	}
	return node
}

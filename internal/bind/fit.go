package bind

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// fit casts a value for one of the table's columns, and sees to it that nothing is
// rounded in silence. If it is not a constant, it must be a column.
//
// A table often has the types of the first file put in it, by chance. So a DECIMAL
// that was not declared widens, and what comes straight from a later file must not
// be rounded or respelt on the way in.
func (t *target) fit(value *expr.Expr, origin format.Source, column, offset int) (*expr.Expr, error) {
	value = t.unknown.usedAs(value, t.spec.Fields[column].Type)
	value, err := t.fromGo(value, t.spec.Fields[column].Type, offset)
	if err != nil {
		return nil, err
	}
	name, from, to := t.spec.Fields[column].Name, value.Type, t.spec.Fields[column].Type
	_, ofFile := origin.(format.Guesser)
	switch {
	case to.Kind == types.Null && from.Kind != types.Null:
		return nil, fault.New(fault.Type, "the table's column %q has no type, as it was made from NULLs alone; give it one with ALTER TABLE, say %s",
			name, from).At(offset)
	case ofFile && to.Kind == types.Varchar && (from.Kind == types.Decimal || from.IsFloat()):
		return nil, fault.New(fault.Type, "the table's column %q is VARCHAR but the file's is read as %s, which may respell its values; give the types option, or cast it",
			name, from).At(offset)
	}
	e, err := t.castToStored(value, to, offset)
	if err == nil && to.IsFloat() && from.IsNumber() {
		return e, t.noticeLostDigits(value, name, to, offset)
	}
	if err != nil || !mayRound(from, to) {
		return e, fault.Locate(err, offset)
	}
	changed, err := rounded(t.seen(value), t.seen(e), offset)
	if err != nil && from.IsNested() { // of other fields, so there is nothing to compare
		return e, nil
	}
	if err != nil {
		return nil, err
	}
	g, notice := Guard{Notice: true}, roundingNotice(name, from, to)
	if t.spec.Rule(column).Widens && to.Kind == types.Decimal && from.Kind == types.Decimal {
		g = Guard{Widen: t.widen(column, int(from.Scale))}
	}
	switch {
	case g.Notice && ofFile && from.Kind != types.Varchar:
		refusal := fault.New(fault.Value, "the table's column %q is %s, which would round the file's %s values; make the table with a wider type, or cast them",
			name, to, from).At(offset)
		return expr.Call("case", offset, changed, expr.Fail(to, refusal), e)
	case g.Widen != nil && value.Op != expr.OpConst && logical.AnyNode(t.node, readsOnce):
		return nil, g.Widen // there can be no second try
	}
	return e, t.guardRounding(g, changed, notice)
}

func roundingNotice(column string, from, to types.Type) string {
	return fmt.Sprintf("the table's column %q is %s, so %s values were rounded to fit it", column, to, from)
}

// guardRounding acts where a value has changed: now if that is known, and otherwise as the rows come.
func (t *target) guardRounding(g Guard, changed *expr.Expr, notice string) error {
	switch {
	case changed.Op != expr.OpConst:
		return t.guard(g, changed, text("%s", notice))
	case changed.Value.Null || changed.Value.Int.IsZero():
	case g.Widen != nil:
		return g.Widen
	case !slices.Contains(t.Notices, notice):
		t.Notices = append(t.Notices, notice)
	}
	return nil
}

// noticeLostDigits is for a number that goes into a FLOAT or a DOUBLE. An integer must be held
// exactly. Any other need only print as the same number, as 0.1 does.
func (t *target) noticeLostDigits(value *expr.Expr, column string, to types.Type, offset int) (err error) {
	from, sure := value.Type, 15 // digits that the type always keeps
	if to.Kind == types.Float {
		sure = 6
	}
	if from == to || from.Kind == types.Float || from.Kind == types.Decimal && int(from.Precision) <= sure {
		return nil
	}
	keep := func(e *expr.Expr, failure error) *expr.Expr {
		if err = cmp.Or(err, failure); err != nil {
			return value
		}
		return e
	}
	double := types.Of(types.Double)
	held := keep(expr.Cast(value, to, offset))
	if to == double {
		held = keep(expr.Approximate(value, offset)) // of which a cast back must not see the exact value
	}
	back := held
	if !from.IsInteger() {
		back = keep(expr.Cast(held, varchar, offset))
	}
	changed := keep(expr.Call("is distinct from", offset, keep(expr.TryCast(back, from, offset)), value))
	if !from.IsFloat() {
		bound := expr.Const(vec.Value{Type: double, Float: math.Pow10(sure - int(from.Scale))})
		long := keep(expr.Call(">=", offset, keep(t.call("abs", offset, held)), bound))
		changed = keep(expr.Call("case", offset, long, changed, expr.Const(vec.BoolOf(false))))
	}
	if err != nil {
		return err
	}
	return t.guardRounding(Guard{Notice: true}, changed, roundingNotice(column, from, to))
}

func readsOnce(n logical.Node) (once bool) {
	if scan, ok := n.(*logical.Scan); ok {
		_, once = scan.Source.(catalog.OnePass)
	}
	return once
}

func (t *target) widen(column, scale int) *Widen {
	f := t.spec.Fields[column]
	precision := min(maxDigits, int(f.Type.Precision)+scale-int(f.Type.Scale))
	wider := &sql.TypeName{Name: "DECIMAL", Args: []int{precision, scale}, Offset: t.name.Offset}
	return &Widen{&sql.Alter{Table: t.name, Does: sql.WidenColumn, Column: sql.ColumnDef{Name: sql.Ident{Text: f.Name, Offset: t.name.Offset}, Type: wider}}}
}

func mayRound(from, to types.Type) bool {
	if from.IsNested() && from.Kind == to.Kind {
		// Fields may go by name, so any may meet any.
		return from.Holds(func(from types.Type) bool {
			return !from.IsNested() && from.Kind != types.Varchar && to.Holds(func(to types.Type) bool { return mayRound(from, to) })
		})
	}
	switch to.Kind {
	case types.Date:
		return from.Kind == types.Timestamp || from.Kind == types.TimestampNS || from.Kind == types.Varchar
	case types.Timestamp:
		return from.Kind == types.TimestampNS || from.Kind == types.Varchar
	}
	return to.IsNumber() && !to.IsFloat() && (from.IsFloat() || from.Scale > to.Scale || from.Kind == types.Varchar)
}

// rounded is the condition that a cast has changed a value.
func rounded(value, cast *expr.Expr, offset int) (_ *expr.Expr, err error) {
	try := func(e *expr.Expr, to types.Kind) *expr.Expr {
		if err == nil {
			e, err = expr.TryCast(e, types.Of(to), offset)
		}
		return e
	}
	// Text is compared in a finer type, and a timestamp's in no zone.
	switch {
	case value.Type.Kind != types.Varchar:
	case cast.Type.Kind == types.Date:
		value, cast = try(value, types.Timestamp), try(cast, types.Timestamp)
	case cast.Type.Kind == types.Timestamp:
		value, cast = try(value, types.TimestampNS), try(try(value, types.Timestamp), types.TimestampNS)
	default:
		value = try(value, types.Double)
	}
	if err != nil {
		return nil, err
	}
	return expr.Call("<>", offset, cast, value)
}

// fitAll fits a value to each column that has one. A value is computed only in the
// rows where a condition holds, unless that is nil.
func (t *target) fitAll(values []*expr.Expr, when *expr.Expr, offset int) (fitted []*expr.Expr, err error) {
	origins, computed := make([]format.Source, len(values)), make([]*expr.Expr, len(values))
	for i, e := range values {
		if e == nil || e.Op == expr.OpConst {
			continue
		}
		if computed[i] = e; e.Op == expr.OpColumn {
			t.use(e.Column)
			origins[i] = t.Columns[e.Column].Source
		}
		if when != nil {
			if computed[i], err = expr.Call("case", offset, when, e, expr.Const(vec.NullOf(e.Type))); err != nil {
				return nil, err
			}
		}
	}
	fitted = slices.Clone(values)
	for i, id := range t.columns(computed) {
		if id != logical.None {
			fitted[i] = t.Col(id)
		}
		if fitted[i] != nil {
			if fitted[i], err = t.fit(fitted[i], origins[i], i, offset); err != nil {
				return nil, err
			}
		}
	}
	return fitted, nil
}

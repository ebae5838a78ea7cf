package bind

import (
	"math"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// frame binds a ROWS, RANGE or GROUPS clause.
func (k *block) frame(w *windowCall, f *sql.Frame, p place) error {
	w.frame.Range, w.frame.Groups, w.frame.Exclude = f.Range, f.Groups, logical.Exclusion(f.Exclude)
	for i, written := range []sql.Bound{f.Start, f.End} {
		bound := []*logical.Bound{&w.frame.Start, &w.frame.End}[i]
		if bound.Kind = logical.BoundKind(written.Kind); written.Distance == nil {
			continue
		}
		distance, err := k.frameDistance(written.Distance, p, f.Range)
		if err != nil {
			return fault.Locate(err, written.Distance.Offset)
		}
		varies := distance.Op != expr.OpConst
		switch w.frame.Varies = w.frame.Varies || varies; {
		case f.Range:
			if w.limits[i], err = k.rangeLimit(w, bound.Kind, distance, written.Distance.Offset); err != nil {
				return err
			}
		case varies:
			w.limits[i] = distance
		default:
			bound.Rows = distance.Value.Int.Int64()
		}
	}
	if !f.Range {
		return nil
	}
	return w.unifyLimits(f.Offset)
}

// frameDistance returns a distance that raises an error unless it is fit to be one.
func (k *block) frameDistance(e *sql.Expr, p place, isRange bool) (*expr.Expr, error) {
	d, err := k.expr(e, p)
	if err == nil && len(logical.References(d)) == 0 {
		d, err = k.resolveSubqueries(d)
	}
	if err == nil && !isRange {
		d, err = expr.Cast(d, bigint, e.Offset)
	} else if err == nil && d.Type == varchar {
		d, err = expr.Cast(d, types.Of(types.Interval), e.Offset)
	}
	if err != nil {
		return nil, err
	} else if !d.Type.IsNumber() && d.Type.Kind != types.Interval {
		return nil, fault.New(fault.Type, "the distance of a frame is a number or an INTERVAL, not %s", d.Type)
	}
	fit, err := expr.Call(">=", e.Offset, d, expr.Const(vec.Value{Type: d.Type}))
	if err == nil && d.Type.IsFloat() {
		var number *expr.Expr
		number, err = expr.Call("<=", e.Offset, d, expr.Const(vec.DoubleOf(math.Inf(1))))
		fit = expr.And(fit, number)
	}
	if err != nil {
		return nil, err
	}
	refusal := fault.New(fault.Value, "the distance of a frame cannot be negative, NULL or NaN").At(e.Offset)
	if d, err = expr.Call("case", e.Offset, fit, d, expr.Fail(d.Type, refusal)); err != nil || len(logical.References(d)) > 0 || d.Volatile() {
		return d, err
	}
	v, err := k.catalog.Eval(d)
	return expr.Const(v), err
}

// rangeLimit is the ordering value moved to one end of the frame.
func (k *block) rangeLimit(w *windowCall, kind logical.BoundKind, distance *expr.Expr, offset int) (*expr.Expr, error) {
	if len(w.sort) != 1 {
		return nil, fault.New(fault.Syntax, "a RANGE frame with a distance needs exactly one ORDER BY key").At(offset)
	}
	op := "+"
	if (kind == logical.Preceding) != w.sort[0].desc {
		op = "-"
	}
	return k.call(op, offset, w.sort[0].expr, distance)
}

// unifyLimits gives the ordering and its limits one type: a DATE less an
// INTERVAL is a TIMESTAMP.
func (w *windowCall) unifyLimits(offset int) error {
	inUse := seq.Keep([]**expr.Expr{&w.limits[0], &w.limits[1]}, func(e **expr.Expr) bool { return *e != nil })
	if inUse == nil {
		return nil
	}
	inUse = append(inUse, &w.sort[0].expr)
	unified, err := expr.Unify(offset, seq.Map(inUse, func(e **expr.Expr) *expr.Expr { return *e })...)
	for i, e := range unified {
		*inUse[i] = e
	}
	return fault.Locate(err, offset)
}

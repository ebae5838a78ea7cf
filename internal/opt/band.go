package opt

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// withBands puts before a join's conditions a twin of each inequality between its tables that can
// fail. The twin cannot, so it can go into an index. It passes every pair that the inequality
// passes or fails on, since an operand that fails counts as the furthest value of its type.
//
//	a.k <= b.k + 1        gives        a.k <= coalesce(TRY(b.k + 1), the greatest BIGINT)
func (o *optimizer) withBands(conds []*expr.Expr, across func(a, b *expr.Expr) bool) []*expr.Expr {
	var bands []*expr.Expr
	for _, c := range conds {
		if !(logical.Comparison{Op: c.Name}).IsRange() || logical.Mirrored[c.Name] == "" || !o.CanFail(c) || c.Volatile() || hasSubquery(c) {
			continue
		}
		low, high := c.Args[0], c.Args[1]
		if c.Name[0] == '>' {
			low, high = high, low
		}
		greatest, ok := greatestOf(low.Type)
		if !ok || low.Type != high.Type || !across(low, high) {
			continue
		}
		least := greatest.Neg()
		if low.Type.Kind != types.Decimal {
			least = least.Sub(wide.From64(1))
		}
		band := o.call("<=", o.saturated(low, least), o.saturated(high, greatest))
		if !slices.ContainsFunc(conds, func(old *expr.Expr) bool { return expr.Equal(old, band) }) {
			bands = append(bands, band)
		}
	}
	return append(bands, conds...)
}

// saturated is e, or where that fails, the given value.
func (o *optimizer) saturated(e *expr.Expr, to wide.Int128) *expr.Expr {
	if !o.CanFail(e) {
		return e
	}
	failed := o.call("is null", o.call("try", o.call("is null", e)))
	return o.call("coalesce", o.call("try", e), o.call("case", failed, expr.Const(vec.Value{Type: e.Type, Int: to})))
}

func greatestOf(t types.Type) (wide.Int128, bool) {
	switch p := vec.PhysOf(t); {
	case t.Kind == types.Decimal:
		return wide.Pow10[t.Precision].Sub(wide.From64(1)), true
	case t.Kind == types.HugeInt:
		return wide.Int128{Hi: math.MaxInt64, Lo: math.MaxUint64}, true
	case t.IsInteger() || t.Kind == types.Date || t.Kind == types.Timestamp || t.Kind == types.TimestampNS:
		return wide.From64(math.MaxInt64 >> (64 - 8*p.Size())), true
	}
	return wide.Int128{}, false
}

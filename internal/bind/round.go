package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
)

// A rounding that is applied directly to a quotient or a mean of exact numbers is a DECIMAL,
// so binding must know it. Any other keeps its type, and the optimiser finds its exact value.

// quotientKey returns the key's column if e is a quotient that exists only as a
// key. Rounding would otherwise fuse with the division, and hide the key.
func (k *block) quotientKey(e *expr.Expr, p place) *expr.Expr {
	i := k.keys.Find(e)
	if !p.aggregates || i == logical.None || e.Name != "/" {
		return e
	}
	for _, operand := range e.Args {
		if _, err := k.overGroups(operand); err != nil {
			return k.Col(k.keyIDs[i])
		}
	}
	return e
}

// round rounds the exact mean, and not its DOUBLE, when applied to an avg.
func (k *block) round(offset int, args []*expr.Expr) (*expr.Expr, error) {
	digits := 0
	if len(args) == 2 {
		v := args[1].Value
		if args[1].Op != expr.OpConst || v.Null || !v.Type.IsInteger() || !v.Int.IsInt64() {
			return k.call("round", offset, args...)
		}
		digits = int(max(min(v.Int.Int64(), maxDigits+1), -1))
	}
	if digits > maxDigits {
		return k.call("round", offset, args...)
	}
	if digits < 0 {
		return k.roundToTens(offset, args)
	}
	if mean := k.roundedMean(args[0], types.DecimalOf(maxDigits, digits)); mean != nil {
		return mean, nil
	}
	return k.call("round", offset, args...)
}

// roundToTens is round with negative digits, which no DECIMAL type can stand
// for. An exact mean is restated as the quotient that it is.
func (k *block) roundToTens(offset int, args []*expr.Expr) (*expr.Expr, error) {
	i, isCall := slices.BinarySearch(k.callIDs, args[0].Column)
	if args[0].Op != expr.OpColumn || !isCall {
		return k.call("round", offset, args...)
	}
	c := k.calls[i]
	if _, exact := c.Func.Rounded(types.DecimalOf(maxDigits, 0)); exact {
		typs := c.Func.Args
		parts, err := seq.MapErr([]string{"sum", "count"}, func(name string) (e *expr.Expr, err error) {
			if c.Func, err = agg.Bind(name, typs, nil); err != nil {
				return nil, err
			}
			return k.addCall(c), nil
		})
		if err == nil {
			args[0], err = k.call("/", offset, parts...)
		}
		if err != nil {
			return nil, err
		}
	}
	return k.call("round", offset, args...)
}

// roundedMean returns the mean rounded once into the DECIMAL type t, if e is
// directly an avg of integers or decimals. Otherwise it returns nil.
func (k *block) roundedMean(e *expr.Expr, t types.Type) *expr.Expr {
	if e.Op != expr.OpColumn || t.Kind != types.Decimal {
		return nil
	}
	if i, ok := slices.BinarySearch(k.callIDs, e.Column); ok {
		c := k.calls[i]
		if c.Func, ok = c.Func.Rounded(t); ok {
			return k.addCall(c)
		}
	}
	for _, w := range k.windows {
		if w.id == e.Column && w.kind == logical.WindowAggregate {
			rounded, ok := w.clone(), false
			if rounded.fn, ok = w.fn.Rounded(t); ok {
				return k.addWindow(rounded, t)
			}
		}
	}
	return nil
}

// keepFormulas notes the columns of VALUES whose constants have exact values.
func (b *binder) keepFormulas(r relation, cells [][]*expr.Expr) {
	for i, column := range cells {
		if slices.ContainsFunc(column, func(e *expr.Expr) bool { return !e.IsFormula() }) {
			continue
		}
		if b.Written == nil {
			b.Written = map[int][]*expr.Expr{}
		}
		b.Written[r.fields[i].id] = column
	}
}

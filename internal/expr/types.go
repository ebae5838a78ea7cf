package expr

import (
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

var (
	boolean = types.Of(types.Boolean)
	bigint  = types.Of(types.BigInt)
	double  = types.Of(types.Double)
	varchar = types.Of(types.Varchar)
)

// isExact reports whether t is an integer or a decimal.
func isExact(t types.Type) bool { return t.IsInteger() || t.Kind == types.Decimal }

// IsText reports whether e is a text constant, which may stand for another type.
func (e *Expr) IsText() bool {
	return e.Op == OpConst && e.Type.Kind == types.Varchar && !e.Value.Null && !e.Type.IsEnum()
}

// wholeDigits is the most digits that a BOOLEAN or an exact number has before its point.
func wholeDigits(t types.Type) int {
	if t.Kind == types.Decimal {
		return int(t.Precision - t.Scale)
	}
	return [...]int{types.Boolean: 1, types.TinyInt: 3, types.SmallInt: 5, types.Integer: 10, types.BigInt: 19, types.HugeInt: 39}[t.Kind]
}

// Common returns the type that values of a and b are both converted to when
// they meet, if there is one. Past 38 digits, that conversion can overflow.
func Common(a, b types.Type) (types.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a == b || a.Kind == types.Null:
		return b, true
	case a.IsEnum() || b.IsEnum():
		return varchar, a.Kind == b.Kind
	case a.IsJSON() || b.IsJSON():
		return commonJSON(a, b)
	case b.IsNested() && a.Kind == b.Kind:
		return commonNested(a, b)
	case a.IsFloat() && b.Kind == types.Decimal:
		return a, true
	case b.Kind == types.Decimal:
		scale := int(max(a.Scale, b.Scale))
		return types.DecimalOf(min(max(wholeDigits(a), wholeDigits(b))+scale, wide.MaxDigits), scale), true
	case b.IsNumber():
		return b, true
	case b.Kind == types.Timestamp || b.Kind == types.TimestampNS:
		return b.WithZone(max(a.Zone(), b.Zone())), a.Kind == types.Date || a.Kind == types.Timestamp || a.Kind == b.Kind
	}
	return types.Type{}, false
}

// Unify converts expressions to their common type.
func Unify(offset int, exprs ...*Expr) ([]*Expr, error) {
	out, t, err := meet(exprs, offset)
	for i := 0; err == nil && i < len(out); i++ {
		out[i], err = coerce(out[i], t, offset)
	}
	if err != nil {
		return nil, err
	}
	return out, nil
}

// meet returns the common type of exprs, and a copy of them in which text
// constants have been read as the type of the others.
func meet(exprs []*Expr, offset int) (out []*Expr, t types.Type, err error) {
	include := func(e *Expr) error {
		common, ok := Common(t, e.Type)
		if !ok {
			return clash(t, e.Type, offset)
		}
		t = common
		return nil
	}
	for _, e := range exprs {
		if !e.IsText() && !e.holdsText() {
			if err := include(e); err != nil {
				return nil, t, err
			}
		}
	}
	for _, e := range exprs {
		if e.IsText() || e.holdsText() {
			if e, err = readAs(e, t, offset); err != nil {
				return nil, t, err
			}
			if err := include(e); err != nil {
				return nil, t, err
			}
		}
		out = append(out, e)
	}
	return out, t, nil
}

// readAs reads a text constant that meets type t. A number keeps all its digits.
func readAs(e *Expr, t types.Type, offset int) (*Expr, error) {
	if t.Kind == types.Null || t.IsEnum() && !slices.Contains(t.Labels(), e.Value.Text) || e.Type.IsJSON() || t.IsJSON() && !spellsJSON(e.Value.Text, t) {
		return e, nil
	}
	if e.Type.IsNested() {
		if read, err := readMembersAs(e, t, offset); err == nil || !t.HoldsEnum() {
			return read, err
		}
		return e, nil // some text is no label, so both sides are text
	}
	if n, ok := scanNumber(e.Value.Text); ok && isExact(t) {
		if scale := n.Scale(); scale > 0 || t.Kind == types.Decimal {
			t = types.DecimalOf(wide.MaxDigits, min(scale, wide.MaxDigits))
		} else {
			t.Kind = max(t.Kind, types.BigInt)
		}
	}
	return coerce(e, t, offset)
}

func clash(a, b types.Type, offset int) error {
	if b.Kind == types.Varchar {
		a, b = b, a
	}
	if a.Kind == types.Varchar {
		return fault.New(fault.Type, "cannot compare or combine VARCHAR and %s; cast the text, as in CAST(x AS %s)", b, b).At(offset)
	}
	return fault.New(fault.Type, "cannot compare or combine %s and %s; cast one of them", a, b).At(offset)
}

// coerce is an implicit cast. Text that does not spell a t is an error at once.
func coerce(e *Expr, t types.Type, offset int) (*Expr, error) {
	c, err := Cast(e, t, offset)
	if err == nil && e.IsText() {
		_, err = Eval(c)
	}
	return c, err
}

// Condition returns e as a BOOLEAN, for a WHERE and its like.
func Condition(e *Expr) (*Expr, error) {
	if e.Type.Kind > types.Varchar {
		return nil, fault.New(fault.Type, "a condition must be BOOLEAN, not %s", e.Type).At(e.Offset)
	}
	return coerce(e, boolean, e.Offset)
}

// Limits returns the least and greatest stored value of an integer-like type.
func Limits(t types.Type) (lo, hi wide.Int128) {
	switch {
	case t.Kind == types.Decimal:
		hi = wide.Pow10[t.Precision].Sub(wide.From64(1))
		return hi.Neg(), hi
	case t.Kind == types.Boolean:
		return lo, wide.From64(1)
	case vec.PhysOf(t) == vec.I128:
		return wide.Int128{Hi: -1 << 63}, wide.Int128{Lo: 1<<64 - 1, Hi: 1<<63 - 1}
	}
	r := (&vec.Vector{Phys: vec.PhysOf(t)}).Range()
	return wide.From64(r.Min), wide.From64(r.Max)
}

// Within reports whether x is from lo to hi.
func Within(x, lo, hi wide.Int128) bool { return !x.Less(lo) && !hi.Less(x) }

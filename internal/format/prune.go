package format

import (
	"slices"

	"github.com/sumac/sumac/internal/vec"
)

// MayPass reports whether some row of a set could pass p. The set's values lie
// from lo to hi, which are NULL if it has none; nulls says if it may hold a NULL.
func (p Predicate) MayPass(lo, hi vec.Value, nulls bool) bool {
	if p.Op == IsNull {
		return nulls
	}
	if lo.Null {
		return false
	}
	switch p.Op {
	case Equal:
		return slices.ContainsFunc(p.Values, func(x vec.Value) bool { return lo.Compare(x) <= 0 && hi.Compare(x) >= 0 })
	case NotEqual:
		return lo.Compare(p.Values[0]) != 0 || hi.Compare(p.Values[0]) != 0
	case Less:
		return lo.Compare(p.Values[0]) < 0
	case LessEqual:
		return lo.Compare(p.Values[0]) <= 0
	case Greater:
		return hi.Compare(p.Values[0]) > 0
	case GreaterEqual:
		return hi.Compare(p.Values[0]) >= 0
	}
	return true
}

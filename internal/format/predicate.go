package format

import (
	"slices"
	"sync/atomic"

	"github.com/sumac/sumac/internal/vec"
)

// Op is the test of a Predicate.
type Op uint8

// The tests. Values compare as by vec.Value.Compare; NULL passes only IsNull.
const (
	Equal Op = iota // to any of the values
	NotEqual
	Less
	LessEqual
	Greater
	GreaterEqual
	IsNull
	IsNotNull
)

// Predicate compares a column with constants.
type Predicate struct {
	Column int // index into the schema
	Op     Op
	Values []vec.Value // of the column's type, and not NULL
}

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

// Cutoff is a condition on one column that tightens while a scan runs, as a top-N finds better
// rows. It is safe for concurrent use.
type Cutoff struct {
	Column int  // index into the schema
	Desc   bool // the greatest values are wanted
	test   atomic.Pointer[Predicate]
}

// Tighten says that no row past v is wanted.
func (c *Cutoff) Tighten(v vec.Value) {
	next := &Predicate{Column: c.Column, Op: LessEqual, Values: []vec.Value{v}}
	if c.Desc {
		next.Op = GreaterEqual
	}
	for !v.Null {
		old := c.test.Load()
		if old != nil && (v.Compare(old.Values[0]) < 0) == c.Desc || c.test.CompareAndSwap(old, next) {
			return
		}
	}
}

// Predicate returns the condition so far, or nil if there is none. The Cutoff may be nil.
func (c *Cutoff) Predicate() *Predicate {
	if c == nil {
		return nil
	}
	return c.test.Load()
}

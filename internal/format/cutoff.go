package format

import (
	"sync/atomic"

	"github.com/sumac/sumac/internal/vec"
)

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

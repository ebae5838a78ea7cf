package logical

import (
	"math/bits"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
)

// Column is what is known of a column identity.
type Column struct {
	Label string // for EXPLAIN
	Type  types.Type
	// Source and Index say where the values were read, if they are unchanged.
	Source format.Source
	Index  int
	// Most, unless it is 0, bounds the size of an integer or decimal more tightly
	// than its type does. It follows from the query alone, never from statistics.
	Most float64
	// Shape, in a scanned column, is its type without the fields that are not read, or the zero Type.
	Shape types.Type
}

// Shorten bounds a label, since labels are built from other labels.
func Shorten(s string) string {
	const most = 80
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}

// ExactKey reports whether all the values of a type that group together are
// identical, so that a test of the key is a test of each row. -0 and 0 are not,
// nor are a month and 30 days.
func ExactKey(t types.Type) bool {
	return !t.Holds(func(t types.Type) bool { return t.IsFloat() || t.Kind == types.Interval })
}

// Set is a set of columns. The zero Set is empty.
type Set struct {
	first int // the word that words begins with
	words []uint64
}

// SetOf returns the set of some columns.
func SetOf(ids []int) (s Set) {
	s.Add(ids...)
	return s
}

// Add puts columns in the set.
func (s *Set) Add(ids ...int) {
	for _, id := range ids {
		w := id >> 6
		if s.words == nil {
			s.first = w
		} else if w < s.first {
			s.words, s.first = append(make([]uint64, s.first-w), s.words...), w
		}
		for w-s.first >= len(s.words) {
			s.words = append(s.words, 0)
		}
		s.words[w-s.first] |= 1 << (id & 63)
	}
}

// Has reports whether a column is in the set.
func (s Set) Has(id int) bool {
	w := uint(id>>6 - s.first)
	return w < uint(len(s.words)) && s.words[w]>>(id&63)&1 != 0
}

// Lacks is the opposite of Has.
func (s Set) Lacks(id int) bool { return !s.Has(id) }

// List returns the columns in ascending order.
func (s Set) List() (ids []int) {
	for w, word := range s.words {
		for ; word != 0; word &= word - 1 {
			ids = append(ids, (s.first+w)<<6+bits.TrailingZeros64(word))
		}
	}
	return ids
}

// EachColumn calls fn with each column that e reads, with repeats.
func EachColumn(e *expr.Expr, fn func(id int)) {
	e.Walk(func(e *expr.Expr) bool {
		if e.Op == expr.OpColumn {
			fn(e.Column)
		}
		return true
	})
}

// References lists the columns that some expressions read, with repeats.
func References(exprs ...*expr.Expr) (ids []int) {
	for _, e := range exprs {
		EachColumn(e, func(id int) { ids = append(ids, id) })
	}
	return ids
}

// Contains reports whether any part of e passes a test.
func Contains(e *expr.Expr, test func(*expr.Expr) bool) (found bool) {
	e.Walk(func(e *expr.Expr) bool {
		found = found || test(e)
		return !found
	})
	return found
}

// ReadsAny reports whether e reads a column that passes a test.
func ReadsAny(e *expr.Expr, test func(id int) bool) bool {
	return Contains(e, func(e *expr.Expr) bool { return e.Op == expr.OpColumn && test(e.Column) })
}

// ReadsOnly reports whether every column that e reads passes a test.
func ReadsOnly(e *expr.Expr, test func(id int) bool) bool {
	return !ReadsAny(e, func(id int) bool { return !test(id) })
}

// Substitute returns e with columns replaced. The function returns nil to keep one.
func Substitute(e *expr.Expr, by func(id int) *expr.Expr) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn {
			return nil
		}
		return by(e.Column)
	})
}

// Renumber returns e with every column number mapped.
func Renumber(e *expr.Expr, to func(int) int) *expr.Expr {
	return e.Rewrite(func(e *expr.Expr) *expr.Expr {
		if e.Op != expr.OpColumn || to(e.Column) == e.Column {
			return nil
		}
		return expr.Col(to(e.Column), e.Type)
	})
}

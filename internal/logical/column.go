package logical

import (
	"strings"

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

package bind

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

// What the program gives, rather than the text of a query.

// Given is an item of FROM that needs no looking up. Its name is only shown.
type Given struct {
	sql.TableName
	Source format.Source
}

func hasNanos(t types.Type) bool { return t.Kind == types.TimestampNS }

// fromGo readies a value to be stored as type t. In a statement that reads times from Go, the
// nanoseconds of a column are cut as those of a parameter are, by whatever way they have come.
func (b *binder) fromGo(e *expr.Expr, t types.Type, offset int) (*expr.Expr, error) {
	if e = expr.Adopt(e, t); !b.goTimes || !hasNanos(e.Type) || t.Kind != types.Timestamp {
		return e, nil
	}
	cut := e.Type
	cut.Kind = types.Timestamp
	return (&expr.Site{Name: "floor_microseconds", Offset: offset, Args: []*expr.Expr{e}}).Apply(cut, new(expr.FloorMicroseconds()))
}

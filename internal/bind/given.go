package bind

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// What the program gives, rather than the text of a query.

// Given is an item of FROM that needs no looking up. Its name is only shown.
type Given struct {
	sql.TableName
	Source format.Source
}

// standardPrefix marks a function in syntax that the binder has made up, so that none of the program's hides it.
const standardPrefix = "\x00"

// userTable binds a call of one of the program's table functions.
func (b *binder) userTable(f *function.Entry, t *sql.TableCall) (relation, error) {
	names, args := make([]string, len(t.Args)), make([]vec.Value, len(t.Args))
	for i, arg := range t.Args {
		if name, value, ok := namedArgument(arg); ok {
			names[i], arg = fold(name.Text), value
		}
		var err error
		if args[i], err = b.constant(arg, "an argument of "+f.Names[0]); err != nil {
			return relation{}, err
		}
	}
	source, err := f.Open(names, args)
	if err != nil {
		return relation{}, fault.Locate(err, t.Name.Offset)
	}
	r, err := b.scan(t.Name, source)
	if err != nil {
		return r, err
	}
	return b.numbered(r, t).as(f.Names[0], t.Alias)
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

// ParseType reads a built-in type as SQL may write it.
func ParseType(text string) (types.Type, error) {
	written, ok := sql.ParseType(text)
	if !ok {
		return types.Type{}, fault.New(fault.Type, "%q is not a type", text)
	}
	return resolveType(written)
}

package sumac

import (
	"database/sql"
	"reflect"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// parameters converts the arguments of a query.
func parameters(args []any) (p session.Params, err error) {
	for _, arg := range args {
		name := ""
		if named, ok := arg.(sql.NamedArg); ok {
			name, arg = strings.ToLower(named.Name), named.Value
		}
		v, err := parameter(arg)
		switch _, repeated := p.Named[name]; {
		case err != nil && name == "":
			return p, fault.New(fault.Value, "parameter %d: %w", len(p.Numbered)+1, err)
		case err != nil:
			return p, fault.New(fault.Value, "parameter $%s: %w", name, err)
		case repeated:
			return p, fault.New(fault.Name, "two values were given for the parameter $%s", name)
		case name == "":
			p.Numbered = append(p.Numbered, v)
		case p.Named == nil:
			p.Named = map[string]vec.Value{name: v}
		default:
			p.Named[name] = v
		}
	}
	return p, nil
}

func parameter(arg any) (vec.Value, error) {
	if v, ok := arg.(vec.Value); ok { // from this module's packages, for types that have no Go form
		return v, nil
	}
	if x := reflect.ValueOf(arg); reflect.Indirect(x).IsValid() {
		return new(converter).convert(x)
	}
	return vec.NullOf(types.Of(types.Null)), nil
}

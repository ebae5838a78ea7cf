package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// jsonAggregate binds a JSON aggregate as functions of list, which takes over
// its DISTINCT, ORDER BY, FILTER and OVER.
func (k *block) jsonAggregate(e *sql.Expr, p place) (*expr.Expr, error) {
	call := func(name string, args ...*sql.Expr) *sql.Expr {
		return &sql.Expr{Kind: sql.Function, Text: standardPrefix + name, Args: args, Call: new(sql.Call), Offset: e.Offset}
	}
	list := *e
	switch list.Text = standardPrefix + "list"; {
	case e.Text == "json_group_object" && len(e.Args) == 2:
		list.Args = []*sql.Expr{call("row", e.Args...)}
		return k.expr(call("json_from_entries", &list), p)
	case e.Text == "json_group_object":
		return nil, fault.New(fault.Type, "%s takes a key and a value", e.Text).At(e.Offset)
	case len(e.Args) != 1:
		return nil, fault.New(fault.Type, "%s takes one argument", e.Text).At(e.Offset)
	case e.Text == "json_group_array":
		return k.expr(call("to_json", &list), p)
	}
	first := &sql.Expr{Kind: sql.Number, Text: "0", Offset: e.Offset}
	return k.expr(call("json_extract", call("json_structure", call("to_json", &list)), first), p)
}

// isJSONAggregate reports whether a name stands for one of those.
func (b *binder) isJSONAggregate(name string) bool {
	e := b.functions.Find(function.Planned, name)
	return e != nil && e.Family == "JSON"
}

// withStructure replaces the structure of from_json by a NULL of its type.
func (k *block) withStructure(name string, args []*expr.Expr, offset int) (err error) {
	if len(args) != 2 || !k.functions.TakesStructure(name) {
		return nil
	}
	if args[1], err = k.resolveSubqueries(args[1]); err != nil {
		return err
	}
	structure, err := (&expr.Site{Name: name, Args: args}).ConstantText(1, "structure")
	if err != nil {
		return fault.Locate(err, offset)
	}
	t, err := function.StructureType(structure, func(name string) (types.Type, error) {
		written, ok := sql.ParseType(name)
		if !ok {
			return types.Type{}, fault.New(fault.Type, "%q in the structure is not a type", name)
		}
		written.Offset = offset
		return k.typeOf(written)
	})
	args[1] = expr.Const(vec.NullOf(t.SeenFrom(k.functions.Zone())))
	return fault.Locate(err, offset)
}

// jsonPlaces leaves room for any BIGINT.
const jsonPlaces = 18

// comparedJSON converts the operands of a comparison that are JSON, or its text from ->>,
// if another is a number or a truth value. A number that would be rounded is an error.
func (b *binder) comparedJSON(offset int, args []*expr.Expr) ([]*expr.Expr, error) {
	isJSON := func(e *expr.Expr) bool {
		return e.Type == types.JSON() || e.Name == "json_extract_string" && e.Type == varchar
	}
	has := func(is func(types.Type) bool) bool {
		return slices.ContainsFunc(args, func(e *expr.Expr) bool { return is(e.Type) })
	}
	var t types.Type
	switch {
	case !slices.ContainsFunc(args, isJSON):
		return args, nil
	case has(types.Type.IsFloat):
		t = types.Of(types.Double)
	case has(types.Type.IsNumber):
		t = types.DecimalOf(maxDigits, jsonPlaces)
	case has(func(t types.Type) bool { return t == boolean }):
		t = boolean
	default:
		return args, nil
	}
	return seq.MapErr(args, func(e *expr.Expr) (_ *expr.Expr, err error) {
		if !isJSON(e) {
			return e, nil
		} else if e.Type == varchar {
			if e, err = b.functions.Call("to_json", offset, e); err != nil {
				return nil, err
			}
		}
		return expr.FromJSON(e, t, jsontext.Known, offset)
	})
}

// jsonTable binds json_each or json_tree, whose function gives a list of the rows.
func (b *binder) jsonTable(name string, t *sql.TableCall) (relation, error) {
	args, err := b.newBlock(nil).exprs(t.Args, place{name: name})
	if err != nil {
		return relation{}, err
	}
	list, err := b.call(name, t.Name.Offset, args...)
	if err != nil {
		return relation{}, err
	}
	r, err := b.elements(t, name, unnesting{values: []*expr.Expr{list}, depth: 2})
	if err != nil {
		return r, err
	}
	return r.as(name, t.Alias)
}

// standardPrefix marks a function in syntax that the binder has made up, so that none of the program's hides it.
const standardPrefix = "\x00"

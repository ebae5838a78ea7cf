package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// The functions that look for a value among the elements of a list, or the keys of a map.

func (r *Registry) addListSearches() {
	r.bound("list_contains,list_has,array_contains,array_has", "(list T[], x T) BOOLEAN", "whether x is in the list", bindContains)
	r.bound("contains", "(list T[], x T) BOOLEAN", "whether x is in the list, or is a key of the map", bindContainsAny)
	r.bound("list_position,list_indexof,array_position,array_indexof", "(list T[], x T) INTEGER", "the first place of x, or NULL", bindPosition)
}

// search binds a function of the first element of a list, or key of a map, that is
// the second argument. Finish makes the result from a picker that has those elements.
func (s *site) search(t types.Type, finish func(c *call, list *vec.Vector, found *picker)) (*expr.Expr, error) {
	element := expr.Parameter(s.Args[0].Type.ElemType())
	sought, err := element, error(nil)
	if s.Args[0].Type.Kind == types.Map {
		sought, err = expr.Field(element, 0, s.Offset)
	}
	if err != nil {
		return nil, err
	}
	body, err := s.call("is not distinct from", sought, s.Args[1])
	if err != nil {
		return nil, err
	}
	return s.ApplyBody(t, expr.Function{Open: func() expr.Kernel {
		var m sieve
		var p picker
		return func(c *call) {
			list := c.List()
			p.startOne(c)
			if m.each(c, list, func(owner, row uint32) {
				if !p.present.Has(int(owner)) {
					p.setOne(owner, row)
				}
			}) {
				finish(c, list, &p)
			}
		}
	}}, body, element)
}

func bindPosition(s *site) (*expr.Expr, error) {
	if !s.isList(0) {
		return nil, nil
	}
	return s.search(types.Of(types.Integer), func(c *call, list *vec.Vector, found *picker) {
		out, spans := c.Ints(), vec.Data[vec.Span](list)
		for _, i := range c.Rows() {
			if out[i] = int64(found.rows[i]-spans[i].Off) + 1; !found.present.Has(int(i)) {
				c.Null(i)
			}
		}
	})
}

func bindContainsAny(s *site) (*expr.Expr, error) {
	if !s.Args[0].Type.IsNested() || s.Args[0].Type.Kind == types.Struct {
		return nil, nil
	}
	return bindContains(s)
}

func bindContains(s *site) (*expr.Expr, error) {
	list := s.Args[0]
	if list.Type.Kind != types.Map && !s.isList(0) {
		return nil, nil
	}
	if list.Op == expr.OpConst && list.Type.Kind == types.List {
		// IN hashes a long list once, rather than reading it for each row.
		members := s.Args[1:2:2]
		for _, x := range list.Value.List {
			if !x.Null {
				members = append(members, expr.Const(x))
			}
		}
		if len(members) > 1 {
			return s.call("in", members...)
		}
	}
	return s.search(boolean, func(c *call, _ *vec.Vector, found *picker) {
		out := c.Bools()
		for _, i := range c.Rows() {
			if out[i] = found.present.Has(int(i)); c.Args[1].IsNull(int(i)) {
				c.Null(i)
			}
		}
	})
}

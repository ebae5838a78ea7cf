package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/types"
)

func (r *Registry) addJSONBuilders() {
	r.bound("to_json,json_quote,array_to_json,row_to_json", "(x ANY) JSON", "the value as JSON; text becomes a string", func(s *site) (*expr.Expr, error) {
		return s.Apply(jsonType, &expr.Function{Fails: true, Run: expr.WriteJSON})
	})
	r.bound("json_array", "([x ANY], ...) JSON", "an array of the arguments", func(s *site) (*expr.Expr, error) {
		return s.Apply(jsonType, &expr.Function{Fails: true, SeesNulls: true, Run: joinJSON("[]")})
	})
	r.bound("json_object", "([key VARCHAR], [x ANY], ...) JSON", "an object of keys and values in turn", bindJSONObject)
	r.bound("json_from_entries", "(entries TUPLE[]) JSON", "an object of a list of pairs", bindJSONFromEntries)
	r.add(Planned, "json_group_array", "(x ANY) JSON", "the aggregate that gives an array of the values")
	r.add(Planned, "json_group_object", "(key ANY, x ANY) JSON", "the aggregate that gives an object of the keys and values")
	r.add(Planned, "json_group_structure", "(j JSON) JSON", "the aggregate that gives the structure that fits all the values")
}

func bindJSONObject(s *site) (*expr.Expr, error) {
	if len(s.Args)%2 == 1 {
		return nil, fault.New(fault.Type, "json_object takes a value after each key")
	}
	for k := 0; k < len(s.Args); k += 2 {
		if t := s.Args[k].Type; t.Kind != types.Varchar {
			return nil, fault.New(fault.Type, "a key of json_object must be VARCHAR, not %s", t)
		}
	}
	return s.Apply(jsonType, &expr.Function{Fails: true, SeesNulls: true, Run: joinJSON("{}")})
}

const nullKey = "a key of an object cannot be NULL"

// joinJSON puts the arguments between brackets.
func joinJSON(brackets string) expr.Kernel {
	return func(c *call) {
		heap := c.Texts()
		for _, i := range c.Rows() {
			text, reason := append(heap, brackets[0]), ""
			for k := 0; k < len(c.Args) && len(text)-len(heap) <= expr.MaxText; k++ {
				isKey := brackets == "{}" && k%2 == 0
				if k > 0 && (isKey || brackets == "[]") {
					text = append(text, ',')
				}
				switch a := c.Args[k].Vector; {
				case !isKey:
					text = jsontext.Append(text, a, int(i))
				case a.IsNull(int(i)):
					reason = nullKey
				default:
					text = append(jsontext.AppendKey(text, a, int(i)), ':')
				}
			}
			if reason != "" {
				c.Fail(i, reason)
			} else {
				heap = c.PutJSON(i, append(text, brackets[1]))
			}
		}
	}
}

func bindJSONFromEntries(s *site) (*expr.Expr, error) {
	if !s.isList(0) || len(s.Args[0].Type.ElemType().Fields()) != 2 {
		return nil, nil
	}
	return s.Apply(jsonType, &expr.Function{Fails: true, Run: func(c *call) {
		heap, list := c.Texts(), c.Args[0].Vector
	rows:
		for _, i := range c.Rows() {
			for entries, lo, hi := list.List(int(i)); lo < hi; lo++ {
				if entries.IsNull(lo) {
					c.Fail(i, nullKey)
					continue rows
				} else if pair, at := entries.Struct(lo); pair[0].IsNull(at) {
					c.Fail(i, nullKey)
					continue rows
				}
			}
			heap = c.PutJSON(i, jsontext.AppendEntries(heap, list, int(i)))
		}
	}})
}

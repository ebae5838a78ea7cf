package function

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (r *Registry) addMaps() {
	r.bound("map", "([keys K[]], [values V[]]) MAP", "a map from each key to the value at its place, as MAP {key: value, ...} is", bindMap)
	r.bound("map_from_entries", "(entries TUPLE[]) MAP", "a map of a list of pairs", bindMapFromEntries)
	r.bound("map_entries", "(m MAP) STRUCT[]", "the entries, as structs of a key and a value", ofMap(bindMapEntries))
	r.bound("map_keys", "(m MAP) K[]", "the keys", ofMap(mapPart(0)))
	r.bound("map_values", "(m MAP) V[]", "the values", ofMap(mapPart(1)))
	r.bound("map_extract_value", "(m MAP, key K) V", "the key's value, or NULL, as m[key] is", ofMap(bindMapValue))
	r.bound("map_extract,element_at", "(m MAP, key K) V[]", "a list of the key's value, or an empty one", ofMap(bindMapExtract))
	r.bound("map_contains", "(m MAP, key K) BOOLEAN", "whether the map has the key", ofMap(bindContains))
	r.bound("map_contains_value", "(m MAP, value V) BOOLEAN", "whether some key has the value", ofMap(bindContainsValue))
	r.bound("map_contains_entry", "(m MAP, key K, value V) BOOLEAN", "whether the key has the value", ofMap(bindContainsEntry))
	r.bound("map_concat", "(m MAP, ...) MAP", "the entries of all; of those with one key, the last value counts", ofMap(bindMapConcat))
}

// ofMap is bind for calls whose first argument is a map, which a bare NULL is made.
func ofMap(bind binder) binder {
	return func(s *site) (*expr.Expr, error) {
		if s.Args[0].Type.Kind == types.Null {
			s.Args[0] = expr.Const(vec.NullOf(types.MapOf(types.Type{}, types.Type{})))
		}
		if s.Args[0].Type.Kind != types.Map {
			return nil, nil
		}
		return bind(s)
	}
}

func bindMap(s *site) (*expr.Expr, error) {
	if len(s.Args) == 0 {
		return expr.Const(vec.Value{Type: types.MapOf(types.Type{}, types.Type{})}), nil
	}
	if len(s.Args) != 2 || !s.isList(0) || !s.isList(1) {
		return nil, nil
	}
	keys, err := s.Apply(s.Args[0].Type, &expr.Function{Fails: true, Run: func(c *call) {
		keys, values := spansOf(c, 0), spansOf(c, 1)
		for _, i := range c.Rows() {
			if keys[i].Len != values[i].Len {
				c.Fail(i, "there must be a value for each key")
			}
		}
		c.Give(c.Flat(0))
	}})
	f := &formula{s: s, err: err}
	entries := f.of("list_zip", keys, s.Args[1], expr.Const(vec.BoolOf(true)))
	return f.result(f.of("map_from_entries", f.of("case", f.of("is not null", keys), entries)))
}

func bindMapFromEntries(s *site) (*expr.Expr, error) {
	if !s.isList(0) {
		return nil, nil
	}
	if s.Args[0].Type.ElemType().Kind == types.Null {
		if err := s.Coerce(0, types.ListOf(types.TupleOf(types.Type{}, types.Type{}))); err != nil {
			return nil, err
		}
	}
	if len(s.Args[0].Type.ElemType().Fields()) != 2 {
		return nil, nil
	}
	return expr.CheckKeys(s.Args[0], false, s.Offset)
}

func bindMapEntries(s *site) (*expr.Expr, error) {
	return s.Apply(types.ListOf(s.Args[0].Type.ElemType()), &expr.Function{Cheap: true, Run: (*call).Pass})
}

func mapPart(k int) binder {
	return func(s *site) (*expr.Expr, error) {
		return s.Apply(types.ListOf(s.Args[0].Type.ElemType().Fields()[k].Type), &expr.Function{Open: func() expr.Kernel {
			var p picker
			var buf vec.Buffer
			return func(c *call) {
				p.lists(c, func(_ *call, p *picker, entries vec.Span, _ uint32) {
					for j := range entries.Len {
						p.add(entries.Off + j)
					}
				})
				if entries := c.Out.Child; entries.Type != c.Type().ElemType() {
					c.Out.Child = buf.Field(entries, k)
				}
			}
		}})
	}
}

func bindMapValue(s *site) (*expr.Expr, error) {
	s.Name = "map_entry"
	entry, err := s.search(s.Args[0].Type.ElemType(), func(c *call, m *vec.Vector, found *picker) { c.Give(found.pick(m.Child)) })
	if err != nil {
		return nil, err
	}
	return expr.Field(entry, 1, s.Offset)
}

func bindMapExtract(s *site) (*expr.Expr, error) {
	s.Name = "map_with_only"
	single, err := s.search(s.Args[0].Type, func(c *call, m *vec.Vector, found *picker) {
		out := c.Nested()
		for _, i := range c.Rows() {
			if found.present.Has(int(i)) {
				out[i] = vec.Span{Off: found.rows[i], Len: 1}
			}
		}
		c.Out.Child = m.Child
	})
	f := &formula{s: s, err: err}
	return f.result(f.of("map_values", single))
}

func bindContainsValue(s *site) (*expr.Expr, error) {
	f := &formula{s: s}
	return f.result(f.of("list_contains", f.of("map_values", s.Args[0]), s.Args[1]))
}

func bindContainsEntry(s *site) (*expr.Expr, error) {
	f := &formula{s: s}
	return f.result(f.of("list_contains", f.of("map_entries", s.Args[0]), f.of("row", s.Args[1:]...)))
}

func bindMapConcat(s *site) (*expr.Expr, error) {
	maps, err := expr.Unify(s.Offset, s.Args...)
	if err != nil {
		return nil, err
	}
	f, t := &formula{s: s}, maps[0].Type
	var lists, present []*expr.Expr
	for _, m := range maps {
		lists, present = append(lists, f.of("map_entries", m)), append(present, f.of("is not null", m))
	}
	if s.Args = []*expr.Expr{f.of("case", f.of("or", present...), f.of("list_concat", lists...))}; f.err != nil {
		return nil, f.err
	}
	return s.Apply(t, &expr.Function{Open: func() expr.Kernel {
		var p picker
		var runs [][2]uint32 // the first and the last entry of each key
		var entries vec.Vector
		l := newKeyedLists(key.Column{Type: t.KeyType()})
		return func(c *call) {
			entries = *c.Args[0].Vector
			if entries.Type, c.Args[0].Vector = t, &entries; !l.load(c, 0) {
				return
			}
			p.lists(c, func(_ *call, p *picker, _ vec.Span, i uint32) {
				runs = runs[:0]
				for _, j := range l.ascending(i) {
					if n := len(runs); n > 0 && l.keys.Compare(int(j), l.keys, int(runs[n-1][0])) == 0 {
						runs[n-1][1] = j
					} else {
						runs = append(runs, [2]uint32{j, j})
					}
				}
				seq.SortFunc(runs, func(a, b [2]uint32) int { return int(a[0]) - int(b[0]) })
				for _, run := range runs {
					p.add(l.walk.Rows[run[1]])
				}
			})
		}
	}})
}

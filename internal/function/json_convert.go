package function

import (
	"math"
	"strconv"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func (r *Registry) addJSONConversions() {
	r.bound("from_json,json_transform", "(j JSON, structure VARCHAR) ANY", "the value in the type that a structure gives; what does not fit is NULL", fromJSON(jsontext.Lenient))
	r.bound("from_json_strict,json_transform_strict", "(j JSON, structure VARCHAR) ANY", "the value in the type that a structure gives; what does not fit is an error", fromJSON(jsontext.Complete))
	r.bound("json_structure", "(j JSON) JSON", "the structure of the value, as from_json takes it", ofJSON(jsonType, expr.Function{Fails: true, Run: writeStructures}))
	r.bound("json_each", "(j JSON, [path VARCHAR]) STRUCT[]", "in FROM, a row for each member or element", listing(false))
	r.bound("json_tree", "(j JSON, [path VARCHAR]) STRUCT[]", "in FROM, a row for the value and for each inside it", listing(true))
}

// TakesStructure reports whether a function's second argument is a structure. The
// binder, which knows the names of types, passes a NULL of its StructureType.
func (r *Registry) TakesStructure(name string) bool {
	e := r.Find(Scalar, name)
	return e != nil && e.Family == "JSON" && (e.Names[0] == "from_json" || e.Names[0] == "from_json_strict")
}

// StructureType returns the type that a structure such as {"a": ["INTEGER"]} stands for.
func StructureType(structure string, named func(string) (types.Type, error)) (types.Type, error) {
	v, pos, want := jsontext.Check(structure)
	if want != 0 {
		return types.Type{}, fault.New(fault.Value, "the structure has %s", want.Explain(structure, pos))
	}
	t, err := structureType(v, named)
	if err == nil && t.Depth() > types.MaxDepth {
		err = fault.New(fault.Limit, "the structure is nested deeper than the limit of %d", types.MaxDepth)
	}
	return t, err
}

func structureType(v jsontext.Value, named func(string) (types.Type, error)) (types.Type, error) {
	if v == `"NULL"` {
		return jsonType, nil
	} else if v.Kind() == jsontext.String {
		return named(v.Text())
	}
	var fields []types.Field
	for key, child := range v.Children {
		t, err := structureType(child, named)
		if err != nil {
			return t, err
		}
		fields = append(fields, types.Field{Name: key.Text(), Type: t})
	}
	name, repeated := types.RepeatedName(append(fields, types.Field{}))
	switch {
	case v.Kind() == jsontext.Array && len(fields) == 1:
		return types.ListOf(fields[0].Type), nil
	case v.Kind() != jsontext.Object || len(fields) == 0:
		return types.Type{}, fault.New(fault.Value, `%.40s is not a structure: that is a type's name, an array of one structure or an object of them, as in {"a": ["INTEGER"]}`, v)
	case repeated:
		return types.Type{}, fault.New(fault.Value, "the structure's key %q is empty or comes twice", name)
	}
	return types.StructOf(fields), nil
}

func fromJSON(strictness jsontext.Strictness) binder {
	return func(s *site) (*expr.Expr, error) {
		if !s.isJSON(0) {
			return nil, nil
		}
		if ok, err := s.allJSON(0); !ok {
			return nil, err
		}
		return expr.FromJSON(s.Args[0], s.Args[1].Type, strictness, s.Offset)
	}
}

// numberKinds is which of UBIGINT, BIGINT and DOUBLE some numbers have been.
type numberKinds struct{ unsigned, negative, float bool }

func (n *numberKinds) add(v jsontext.Value) bool {
	name := v.TypeName()
	*n = numberKinds{n.unsigned || name == "UBIGINT", n.negative || name == "BIGINT", n.float || name == "DOUBLE"}
	return false
}

func writeStructures(c *call) {
	heap := c.Texts()
	for _, i := range c.Rows() {
		learner := jsontext.Learner[numberKinds]{Scalar: (*numberKinds).add, MaxKeys: math.MaxInt, MaxDepth: jsontext.MaxDepth, Afford: c.Afford, Size: len(heap)}
		var shape jsontext.Shape[numberKinds]
		learner.Add(&shape, jsonAt(c, 0, i))
		heap = c.Put(i, appendShape(heap, &shape))
	}
}

func appendShape(dst []byte, s *jsontext.Shape[numberKinds]) []byte {
	name, n := "JSON", s.Leaf
	switch start := len(dst); {
	case s.Kinds == 0:
		name = "NULL"
	case s.Kinds.Only(jsontext.Array) && s.Element != nil:
		return append(appendShape(append(dst, '['), s.Element), ']')
	case s.Kinds.Only(jsontext.Object):
		for key, member := range s.Members {
			dst = appendShape(append(jsontext.AppendString(append(dst, ','), key), ':'), member)
		}
		if len(dst) > start {
			dst[start] = '{'
			return append(dst, '}')
		}
	case s.Kinds.Only(jsontext.String):
		name = "VARCHAR"
	case s.Kinds.Only(jsontext.Boolean):
		name = "BOOLEAN"
	case !s.Kinds.Only(jsontext.Number):
	case n.float:
		name = "DOUBLE"
	case n.negative && n.unsigned:
		name = "HUGEINT"
	case n.negative:
		name = "BIGINT"
	default:
		name = "UBIGINT"
	}
	return jsontext.AppendString(dst, name)
}

// entryType is a row of json_each and json_tree.
var entryType = types.StructOf([]types.Field{
	{Name: "key", Type: varchar}, {Name: "value", Type: jsonType}, {Name: "type", Type: varchar}, {Name: "atom", Type: jsonType},
	{Name: "id", Type: bigint}, {Name: "parent", Type: bigint}, {Name: "fullkey", Type: varchar}, {Name: "path", Type: varchar},
})

// listing gives the values at a path as a list of entries: the children, or if deep, all.
func listing(deep bool) binder {
	return func(s *site) (*expr.Expr, error) {
		if !s.isJSON(0) || len(s.Args) > 1 && !expr.Passes(s.Args[1].Type, types.Varchar) {
			return nil, nil
		}
		return s.listOfJSON(entryType, func(c *call, b *vec.Builder, whole jsontext.Value, i uint32) string {
			l, v := lister{c: c, b: b, deep: deep, path: append(make([]byte, 0, 64), '$')}, whole
			if len(c.Args) > 1 {
				var paths pathReader
				if reason := paths.read(c.Args[1].Vector, int(i)); reason != "" {
					return reason
				}
				v, _, _ = paths.path.Find(string(whole), true)
				l.path, l.id = paths.path.AppendTo(l.path[:0]), whole.NumberOf(v)
			}
			switch {
			case v == "":
			case deep || v.Kind() < jsontext.Array:
				l.add("", v, -1, -1, len(l.path))
			default:
				l.id++
				l.addChildren(v, -1)
			}
			return ""
		})
	}
}

// lister adds the entries of one row.
type lister struct {
	c    *call
	b    *vec.Builder
	deep bool
	path []byte // to the value at hand
	id   int    // keys and values are numbered in the order of the text
}

// add lists a value, whose path is that of its parent from the given length on. A root has no index.
func (l *lister) add(key, v jsontext.Value, index, parent, parentPath int) {
	b, id := l.b, l.id
	if key != "" || index < 0 {
		addText(b.Part(0), key)
	} else {
		b.Part(0).Tail(strconv.AppendInt(b.Part(0).Vector().Heap, int64(index), 10))
	}
	addJSON(b.Part(1), v)
	addTypeName(b.Part(2), v)
	addScalar(b.Part(3), v)
	if b.Part(4).Int(wide.From64(int64(id))); parent < 0 {
		b.Part(5).Null()
	} else {
		b.Part(5).Int(wide.From64(int64(parent)))
	}
	b.Part(6).Bytes(l.path)
	b.Part(7).Bytes(l.path[:parentPath])
	if b.Close(); l.deep {
		l.id++
		l.addChildren(v, id)
	} else {
		l.id += v.Count()
	}
}

func (l *lister) addChildren(v jsontext.Value, parent int) {
	index, length := 0, len(l.path)
	for key, child := range v.Children {
		// Paths and parents repeat, so the entries can be far larger than the text.
		if !l.c.Afford(l.c.Buf.Builder().Size()) {
			return
		}
		l.id += min(len(key), 1)
		l.path = jsontext.AppendStep(l.path[:length], key, index)
		l.add(key, child, index, parent, length)
		index++
	}
}

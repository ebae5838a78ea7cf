package expr

import (
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// castNested converts to a nested type, member by member.
func castNested(e *Expr, t types.Type, lenient bool, offset int) (*Expr, error) {
	var err error
	switch from := e.Type; {
	case from.Kind == types.Varchar:
		if e, err = splitText(e, t, lenient, offset); err != nil {
			return nil, err
		}
		if e.Type == t && t.Kind == types.Map {
			return CheckKeys(e, lenient, offset)
		}
		return cast(e, t, lenient, offset)
	case from.Kind == types.Struct && t.Kind == types.Struct:
		return castStruct(e, t, lenient, offset)
	case from.Kind == types.Struct && t.Kind == types.Map && !from.IsTuple():
		return structToMap(e, t, lenient, offset)
	case from.Kind != t.Kind:
		return nil, noCast(from, t, offset)
	}
	x := Parameter(e.Type.ElemType())
	body, err := cast(x, t.ElemType(), lenient, offset)
	if err != nil {
		return nil, noCast(e.Type, t, offset)
	}
	s := &Site{"cast", offset, []*Expr{e}}
	if lenient {
		s.Name = "try_cast"
	}
	converted, err := s.Transform(t, body, x)
	if err != nil || t.Kind == types.List || e.Type.KeyType() == t.KeyType() {
		return converted, err
	}
	return CheckKeys(converted, lenient, offset)
}

func noCast(from, to types.Type, offset int) error {
	return fault.New(fault.Type, "there is no cast from %s to %s", from, to).At(offset)
}

// matchFields returns, for each field of to, the one of from that it takes, or -1. Fields
// match by name, of which there must be one in common, unless either struct is a tuple.
func matchFields(from, to types.Type) (sources []int, ok bool) {
	byPlace := from.IsTuple() || to.IsTuple()
	for k, f := range to.Fields() {
		if !byPlace {
			k = from.FieldIndex(f.Name)
		}
		sources, ok = append(sources, k), ok || k >= 0
	}
	return sources, ok && (!byPlace || len(sources) == len(from.Fields()))
}

func castStruct(e *Expr, t types.Type, lenient bool, offset int) (*Expr, error) {
	sources, ok := matchFields(e.Type, t)
	if !ok {
		return nil, fault.New(fault.Type, "there is no cast from %s to %s: their fields do not match", e.Type, t).At(offset)
	}
	fields := make([]*Expr, len(sources))
	for k, f := range t.Fields() {
		if fields[k] = Const(vec.NullOf(f.Type)); sources[k] < 0 {
			continue
		}
		source, err := Field(e, sources[k], offset)
		if err == nil {
			fields[k], err = cast(source, f.Type, lenient, offset)
		}
		if err != nil {
			return nil, err
		}
	}
	return Repack(e, t, offset, fields...)
}

func structToMap(e *Expr, t types.Type, lenient bool, offset int) (*Expr, error) {
	values, err := Fields(e, offset)
	for k := 0; err == nil && k < len(values); k++ {
		values[k], err = cast(values[k], t.ValueType(), lenient, offset)
	}
	if err != nil {
		return nil, err
	}
	fields := e.Type.Fields()
	m, err := apply("struct_to_map", offset, types.MapOf(varchar, t.ValueType()), &Function{SeesNulls: true, Run: func(c *Invocation) {
		c.List()
		c.Nested()
		entries := c.Buf.Builder().Part(0)
		for _, i := range c.Rows() {
			for k, f := range fields {
				entries.Part(0).Bytes([]byte(f.Name))
				entries.Part(1).Append(c.Args[1+k].Vector, int(i))
				entries.Close()
			}
			if c.Buf.Builder().Close(); !c.Built(i) {
				return
			}
		}
	}}, append([]*Expr{e}, values...)...)
	if err != nil {
		return nil, err
	}
	return cast(m, t, lenient, offset)
}

// CheckKeys returns a list of entries, or a map, as a map. It fails where an entry
// or a key is NULL, or a key comes twice.
func CheckKeys(e *Expr, lenient bool, offset int) (*Expr, error) {
	pair := e.Type.ElemType().Fields()
	t := types.MapOf(pair[0].Type, pair[1].Type)
	name := "map_from_entries"
	if lenient {
		name = "try_" + name
	}
	return apply(name, offset, t, &Function{Fails: true, Lenient: lenient, Open: func() Kernel {
		var check keyCheck
		var entries vec.Vector
		return func(c *Invocation) {
			list := c.Flat(0)
			for _, i := range c.Rows() {
				if reason := check.fault(list, int(i)); reason != "" {
					c.Fail(i, reason)
				}
			}
			copy(c.Nested(), vec.Data[vec.Span](list))
			entries = *c.Buf.Inner().Flatten(list.Child)
			entries.Type, c.Out.Child = t.ElemType(), &entries
		}
	}}, e)
}

type keyCheck struct {
	heap []byte
	keys []vec.Span
}

// fault says why row i of a list of entries is no map, if it is none.
func (k *keyCheck) fault(list *vec.Vector, i int) string {
	entries, lo, hi := list.List(i)
	k.heap, k.keys = k.heap[:0], k.keys[:0]
	for ; lo < hi; lo++ {
		if entries.IsNull(lo) {
			return "an entry of a map cannot be NULL"
		}
		pair, row := entries.Struct(lo)
		if pair[0].IsNull(row) {
			return "a key of a map cannot be NULL"
		}
		start := len(k.heap)
		k.heap = portable.AppendKey(k.heap, pair[0], row)
		k.keys = append(k.keys, vec.Span{Off: uint32(start), Len: uint32(len(k.heap) - start)})
	}
	order := func(a, b vec.Span) int { return slices.Compare(k.heap[a.Off:][:a.Len], k.heap[b.Off:][:b.Len]) }
	slices.SortFunc(k.keys, order)
	for j := 1; j < len(k.keys); j++ {
		if order(k.keys[j-1], k.keys[j]) == 0 {
			return "the keys of a map must be distinct"
		}
	}
	return ""
}

// commonNested is Common for two nested types of one kind. Structs meet in one that has the fields of both.
func commonNested(a, b types.Type) (types.Type, bool) {
	if a.IsTuple() {
		a, b = b, a
	}
	sources, ok := []int{0}, true
	if a.Kind == types.Struct {
		// Named fields need not overlap: each side matches the struct that has them all.
		var matched bool
		if sources, matched = matchFields(b, a); !matched && b.IsTuple() {
			return types.Type{}, false
		}
	}
	t := a.WithChildren(func(k int, child types.Type) types.Type {
		if sources[k] < 0 {
			return child
		}
		common, met := Common(child, b.Children()[sources[k]].Type)
		if ok = ok && met; !met {
			return child
		}
		return common
	})
	if t.Kind != types.Struct {
		return t, ok
	}
	fields := slices.Clone(t.Fields())
	for k, f := range b.Fields() {
		if !slices.Contains(sources, k) {
			fields = append(fields, f)
		}
	}
	return types.StructOf(fields), ok
}

// holdsText reports whether e is a nested constant with text in it, which may stand for another type.
func (e *Expr) holdsText() bool {
	return e.Op == OpConst && e.Type.IsNested() && e.Type.Holds(func(t types.Type) bool { return t == varchar })
}

// readMembersAs reads the text in a nested constant as what type t has in its place.
func readMembersAs(e *Expr, t types.Type, offset int) (*Expr, error) {
	var adopt func(own, other types.Type) types.Type
	adopt = func(own, other types.Type) types.Type {
		switch {
		case own == varchar && other.Kind != types.Null:
			return other
		case own.Kind != other.Kind || !own.IsNested():
			return own
		}
		sources := []int{0}
		if own.Kind == types.Struct {
			sources, _ = matchFields(other, own)
		}
		return own.WithChildren(func(k int, child types.Type) types.Type {
			if sources[k] < 0 || sources[k] >= len(other.Children()) {
				return child
			}
			return adopt(child, other.Children()[sources[k]].Type)
		})
	}
	read, err := Cast(e, adopt(e.Type, t), offset)
	if err == nil {
		_, err = Eval(read)
	}
	return read, err
}

package expr

import (
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Pack returns a struct of the given fields. With no names it is a tuple.
func Pack(names []string, offset int, fields ...*Expr) (*Expr, error) {
	members := make([]types.Field, len(fields))
	for k, e := range fields {
		if members[k].Type = e.Type; names != nil {
			members[k].Name = names[k]
		}
	}
	t, err := StructType(members, names == nil)
	if err != nil {
		return nil, fault.Locate(err, offset)
	}
	if names == nil {
		return apply("row", offset, t, packing, fields...)
	}
	return apply("struct_pack", offset, t, packing, fields...)
}

// StructType is types.StructOf for fields that a statement gives.
func StructType(fields []types.Field, tuple bool) (types.Type, error) {
	if name, repeated := types.RepeatedName(fields); repeated && !tuple {
		return types.Type{}, fault.New(fault.Name, "a struct cannot have two fields named %q", name)
	}
	for _, f := range fields {
		if f.Name == "" && !tuple {
			return types.Type{}, fault.New(fault.Name, "a field of a struct cannot have an empty name")
		}
	}
	t := types.StructOf(fields)
	return t, CheckDepth(t)
}

// CheckDepth refuses a type that nests too deeply.
func CheckDepth(t types.Type) error {
	if t.Depth() > types.MaxDepth {
		return fault.New(fault.Limit, "lists, structs and maps can be nested only %d deep", types.MaxDepth)
	}
	return nil
}

// packing makes a struct of its last arguments. If there is one more before them, the struct is NULL where that is.
var packing = &Function{SeesNulls: true, Open: func() Kernel {
	var fields []*vec.Vector
	var short []vec.Vector
	return func(c *Invocation) {
		extra := len(c.Args) - len(c.e.Type.Fields())
		fields, short = fields[:0], vec.Resize(short, len(c.Args))
		for k := extra; k < len(c.Args); k++ {
			short[k] = *c.Args[k].Vector
			short[k].Len, fields = c.N, append(fields, &short[k])
		}
		if c.Out = c.Buf.Pack(c.e.Type, fields, c.N); extra > 0 {
			c.List()
		}
	}
}}

// Repack returns the struct of type t that has the given fields, or NULL where whole, a struct, is.
func Repack(whole *Expr, t types.Type, offset int, fields ...*Expr) (*Expr, error) {
	if whole.Op == OpCall && whole.fn == packing && len(whole.Args) == len(whole.Type.Fields()) && !whole.fails {
		return apply("struct_pack", offset, t, packing, fields...)
	}
	return apply("struct_repack", offset, t, packing, append([]*Expr{whole}, fields...)...)
}

// Field returns field k of a struct.
func Field(e *Expr, k, offset int) (*Expr, error) {
	f := e.Type.Fields()[k]
	if e.Op == OpCall && e.fn == packing && len(e.Args) == len(e.Type.Fields()) && !e.fails && !e.Args[k].IsText() {
		return e.Args[k], nil
	}
	selector := vec.TextOf(f.Name)
	if e.Type.IsTuple() {
		selector = vec.IntOf(bigint, int64(k+1))
	}
	return apply(extractName, offset, f.Type, &Function{Open: func() Kernel {
		var buf vec.Buffer
		return func(c *Invocation) { c.Give(buf.Field(c.Flat(0), k)) }
	}}, e, Const(selector))
}

const extractName = "struct_extract"

// FieldNamed is Field for the field that has a name, in any case.
func FieldNamed(e *Expr, name string, offset int) (*Expr, error) {
	if k := e.Type.FieldIndex(name); k >= 0 {
		return Field(e, k, offset)
	}
	var names []string
	for _, f := range e.Type.Fields() {
		names = append(names, f.Name)
	}
	return nil, fault.New(fault.Name, "there is no field %q in %.200s%s", name, e.Type, fault.Suggest(name, names)).At(offset)
}

// Extracted returns which field of its first argument e is, or -1.
func (e *Expr) Extracted() int {
	switch {
	case e.Name != extractName:
		return -1
	case e.Args[0].Type.IsTuple():
		return int(e.Args[1].Value.Int.Int64()) - 1
	}
	return e.Args[0].Type.FieldIndex(e.Args[1].Value.Text)
}

// Fields returns every field of a struct.
func Fields(e *Expr, offset int) (fields []*Expr, err error) {
	fields = make([]*Expr, len(e.Type.Fields()))
	for k := 0; err == nil && k < len(fields); k++ {
		fields[k], err = Field(e, k, offset)
	}
	return fields, err
}

package expr

import (
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
)

func positions(t types.Type) map[string]int64 {
	labels := t.Labels()
	index := make(map[string]int64, len(labels))
	for i, label := range labels {
		index[label] = int64(i)
	}
	return index
}

// castEnum is cast where either type is an ENUM. It goes by way of text.
func castEnum(e *Expr, t types.Type, lenient bool, offset int) (_ *Expr, err error) {
	if e, err = cast(Decay(e), varchar, lenient, offset); err != nil {
		return nil, err
	} else if !t.IsEnum() {
		return cast(e, t, lenient, offset)
	}
	name, index := "cast", positions(t)
	if lenient {
		name = "try_cast"
	}
	return apply(name, offset, t, &Function{Fails: true, Lenient: lenient, Run: func(c *Invocation) {
		x, heap := c.Args[0].Texts(), c.Texts()
		for _, i := range c.Rows() {
			if _, ok := index[x.At(i)]; ok {
				heap = c.Put(i, append(heap, x.At(i)...))
			} else {
				c.Fail(i, "it is not one of the labels")
			}
		}
	}}, e)
}

// Decay returns e with each ENUM in it as VARCHAR.
func Decay(e *Expr) *Expr {
	return eachEnum(e, "cast", func(e *Expr) (*Expr, error) {
		return apply("cast", e.Offset, varchar, &Function{Cheap: true, Run: (*Invocation).Pass}, e)
	})
}

// Ordinal returns e with each ENUM in it as its position among its labels, from 0.
func Ordinal(e *Expr) *Expr {
	return eachEnum(e, "enum_code", func(e *Expr) (*Expr, error) {
		index := positions(e.Type)
		return apply("enum_code", e.Offset, bigint, new(Measures((*Invocation).Ints, func(a *Row) int64 { return index[a.S[0]] })), e)
	})
}

// eachEnum replaces the ENUMs in e, which may be nil.
func eachEnum(e *Expr, name string, f func(*Expr) (*Expr, error)) *Expr {
	if e == nil || !e.Type.HoldsEnum() {
		return e
	}
	var result *Expr
	var err error
	switch {
	case e.Type.IsEnum():
		result, err = f(e)
	case e.Type.Kind == types.Struct:
		var fields []*Expr
		if fields, err = Fields(e, e.Offset); err == nil {
			fields = seq.Map(fields, func(field *Expr) *Expr { return eachEnum(field, name, f) })
			result, err = Repack(e, e.Type.WithChildren(func(k int, _ types.Type) types.Type { return fields[k].Type }), e.Offset, fields...)
		}
	default:
		x := Parameter(e.Type.ElemType())
		body := eachEnum(x, name, f)
		result, err = (&Site{name, e.Offset, []*Expr{e}}).Transform(e.Type.WithChildren(func(int, types.Type) types.Type { return body.Type }), body, x)
	}
	if err != nil {
		return e // it is at the limit of an expression's size
	}
	return result
}

// Label is the inverse of Ordinal.
func Label(code *Expr, t types.Type) (*Expr, error) {
	labels := t.Labels()
	return apply("enum_label", code.Offset, t, new(Builds(false, func(dst []byte, a *Row) ([]byte, string) {
		return append(dst, labels[a.N[0]]...), ""
	})), code)
}

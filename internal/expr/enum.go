package expr

import "github.com/sumac/sumac/internal/types"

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

// Decay returns an ENUM as VARCHAR, and anything else as it is.
func Decay(e *Expr) *Expr {
	if e == nil || !e.Type.IsEnum() {
		return e
	}
	text, _ := apply("cast", e.Offset, varchar, &Function{Cheap: true, Run: (*Invocation).Pass}, e)
	return text
}

// Ordinal returns an ENUM's position among its labels, from 0, and anything else as it is.
func Ordinal(e *Expr) *Expr {
	if !e.Type.IsEnum() {
		return e
	}
	index := positions(e.Type)
	code, _ := apply("enum_code", e.Offset, bigint, new(Measures((*Invocation).Ints, func(a *Row) int64 { return index[a.S[0]] })), e)
	return code
}

// Label is the inverse of Ordinal.
func Label(code *Expr, t types.Type) (*Expr, error) {
	labels := t.Labels()
	return apply("enum_label", code.Offset, t, new(Builds(false, func(dst []byte, a *Row) ([]byte, string) {
		return append(dst, labels[a.N[0]]...), ""
	})), code)
}

package expr

import (
	"fmt"
	"strings"

	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// castJSON is cast where either type is JSON. Text is checked on its way to
// JSON, and any other value is written as JSON.
func castJSON(e *Expr, t types.Type, lenient bool, offset int) (*Expr, error) {
	name := "cast"
	switch content, known := e.Type.Content(); {
	case e.Type.IsJSON() && t.Kind == types.Varchar:
		return apply(name, offset, t, &Function{Cheap: true, Run: (*Invocation).Pass}, e)
	case e.Type.IsJSON() && t.Kind == types.Null:
		return nil, noCast(e.Type, t, offset)
	case e.Type.IsJSON() && lenient:
		return FromJSON(e, t, jsontext.Lenient, offset)
	case known && content == t:
		return FromJSON(e, t, jsontext.Known, offset)
	case e.Type.IsJSON():
		return FromJSON(e, t, jsontext.Exact, offset)
	case e.Type.Kind != types.Varchar:
		return apply(name, offset, t, &Function{Fails: true, Run: WriteJSON}, e)
	case lenient:
		name = "try_cast"
	}
	return apply(name, offset, t, &Function{Fails: true, Lenient: lenient, Run: checkJSON}, e)
}

func checkJSON(c *Invocation) {
	x := c.Args[0].Texts()
	for _, i := range c.Rows() {
		if _, pos, want := jsontext.Check(x.At(i)); want != 0 {
			c.FailJSON(i, x.At(i), pos, want)
		}
	}
	c.Pass()
}

// FailJSON is Fail for text that is not JSON.
func (c *Invocation) FailJSON(i uint32, text string, pos int, want jsontext.Want) {
	reason := "" // which only the earliest row shows
	if !c.e.fn.Lenient && (c.constant || int(i) < c.ev.errRow) {
		reason = want.Explain(text, pos)
	}
	c.Fail(i, reason)
}

// WriteJSON is the kernel that gives its argument as JSON.
func WriteJSON(c *Invocation) {
	heap := c.Texts()
	for _, i := range c.Rows() {
		heap = c.PutJSON(i, jsontext.Append(heap, c.Args[0].Vector, int(i)))
	}
}

// PutJSON is Put for JSON that has other JSON inside it, and so may be too deep to be read again.
func (c *Invocation) PutJSON(i uint32, heap []byte) []byte {
	if start := len(c.Out.Heap); !c.starved && jsontext.Overflows(textconv.Borrow(heap[start:])) {
		c.Fail(i, fmt.Sprint("the result would be nested deeper than the limit of ", jsontext.MaxDepth))
		return heap[:start]
	}
	return c.Put(i, heap)
}

// FromJSON converts JSON to any type. A string gives its text, and null gives NULL.
func FromJSON(e *Expr, t types.Type, strictness jsontext.Strictness, offset int) (*Expr, error) {
	// The name holds what else the kernel depends on, since calls compare by it.
	name := [...]string{"try_from_json", "json_content", "from_json_strict", "from_json"}[strictness] + "_" + strings.ToLower(t.String())
	parts, err := apply(name, offset, jsontext.PartsOf(t), &Function{Fails: true, Open: func() Kernel {
		splitter := jsontext.Splitter{Strictness: strictness}
		var b vec.Builder
		return func(c *Invocation) {
			x := c.Args[0].Texts()
			c.Build(&b, func(i uint32) {
				if reason := splitter.Split(&b, jsontext.Trust(x.At(i)), t); reason != "" {
					c.Fail(i, reason)
				}
			})
		}
	}}, e)
	if err != nil {
		return nil, err
	}
	return cast(parts, t, strictness == jsontext.Lenient, offset)
}

// Build makes the result in b, to which add gives each wanted row's value. A row
// that it gives no whole value is NULL.
func (c *Invocation) Build(b *vec.Builder, add func(i uint32)) {
	b.Start(c.Type())
	for i := range c.N {
		if c.Live.Has(i) {
			add(uint32(i))
		}
		if b.Len() == i {
			b.Truncate(i)
			b.Null()
		} else if !c.Room(b.Size()) {
			return
		}
	}
	c.Give(b.Vector())
}

// Content returns the list that an array of a JSON file stands for, and any other expression as it is.
func Content(e *Expr, offset int) (*Expr, error) {
	if content, known := e.Type.Content(); known {
		return Cast(e, content, offset)
	}
	return e, nil
}

// IsContent reports whether e takes such an array apart.
func IsContent(e *Expr) bool { return strings.HasPrefix(e.Name, "json_content") }

// commonJSON is Common where one of two types that differ is JSON, and neither is NULL.
func commonJSON(a, b types.Type) (types.Type, bool) {
	if !a.IsJSON() {
		a, b = b, a
	}
	first, known := a.Content()
	second, alike := b.Content()
	switch {
	case known && b.IsNested():
		return Common(first, b)
	case !b.IsJSON():
		return b, b == varchar
	case !known || !alike:
		return types.JSON(), true
	}
	if content, ok := Common(first, second); ok {
		return types.JSONOf(content), true
	}
	return types.JSONOf(types.ListOf(types.JSON())), true
}

// spellsJSON reports whether a text constant may stand for JSON of type t.
func spellsJSON(text string, t types.Type) bool {
	v, _, want := jsontext.Check(text)
	_, known := t.Content()
	return want == 0 && (!known || v.Kind() == jsontext.Array)
}

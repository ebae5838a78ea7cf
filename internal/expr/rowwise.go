package expr

import (
	"unsafe"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Row is the first arguments of a text function, by position: each is a text or an integer.
type Row struct {
	S [4]string
	N [4]int64

	Count int // how many of them the call has

	call *Invocation
}

// Grow is the call's Grow, for a row's result that is about to get n bytes longer.
// If it reports false, the kernel returns dst and the reason, which may be empty.
func (a *Row) Grow(dst []byte, n int64) (_ []byte, reason string, ok bool) {
	if n > int64(MaxText-len(dst)+len(a.call.Out.Heap)) {
		return dst, TooLong, false
	}
	dst, ok = a.call.Grow(dst, int(n))
	return dst, "", ok
}

// RowReader fills a row from a call.
type RowReader struct {
	Row
	texts [4]Texts
	ints  [4]View[int64]
}

// Open turns to the call's current batch.
func (r *RowReader) Open(c *Invocation) {
	r.call, r.Count = c, min(len(c.Args), len(r.S))
	for k := range r.Count {
		if a := &c.Args[k]; a.Phys == vec.Spans {
			r.texts[k] = a.Texts()
		} else {
			r.ints[k] = a.Ints()
		}
	}
}

// Read returns row i, valid until the next.
func (r *RowReader) Read(i uint32) *Row {
	for k := range r.Count {
		if r.ints[k].Data != nil {
			r.N[k] = r.ints[k].At(i)
		} else {
			r.S[k] = r.texts[k].At(i)
		}
	}
	return &r.Row
}

// Builds is a function that appends its result to dst, or returns why it cannot.
func Builds(fails bool, f func(dst []byte, a *Row) ([]byte, string)) Function {
	return Function{Fails: fails, Open: func() Kernel {
		var r RowReader
		return func(c *Invocation) {
			r.Open(c)
			heap := c.Texts()
			for _, i := range c.Rows() {
				if longer, reason := f(heap, r.Read(i)); reason != "" {
					c.Fail(i, reason)
				} else {
					heap = c.Put(i, longer)
				}
			}
		}
	}}
}

// Cuts is a function whose result is a part of its first argument, which it need not copy.
func Cuts(f func(a *Row) string) Function {
	return Function{Open: func() Kernel {
		var r RowReader
		return func(c *Invocation) {
			r.Open(c)
			out := c.Parts()
			for _, i := range c.Rows() {
				out[i] = r.texts[0].SpanOf(f(r.Read(i)))
			}
		}
	}}
}

// Parts starts a result of texts that lie in the first argument's heap.
func (c *Invocation) Parts() []vec.Span {
	out := Start[vec.Span](c, vec.Spans)
	c.Out.Heap = c.Args[0].Heap
	return out
}

// SpanOf returns where a text lies that is empty, or a slice of one of t's.
func (t Texts) SpanOf(part string) vec.Span {
	if part == "" {
		return vec.Span{}
	}
	at := uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(t.heap)))
	return vec.Span{Off: uint32(at), Len: uint32(len(part))}
}

// Measures is a function of text whose result is not text.
func Measures[T any](result Writer[T], f func(a *Row) T) Function {
	return Function{Open: func() Kernel {
		var r RowReader
		return func(c *Invocation) {
			r.Open(c)
			out := result(c)
			for _, i := range c.Rows() {
				out[i] = f(r.Read(i))
			}
		}
	}}
}

func bindConcatenation(s *Site) (*Expr, error) {
	t := varchar
	if s.Args[0].Type.IsNested() || s.Args[1].Type.IsNested() {
		return nil, s.Mismatch()
	} else if s.Args[0].Type.Kind == types.Blob && s.Args[1].Type.Kind == types.Blob {
		t = types.Of(types.Blob)
	}
	return s.ApplyAs(t, t, &Function{Fails: true, Run: Joins(false)})
}

// Joins concatenates the arguments that are not NULL; if separated, the first goes between the others.
func Joins(separated bool) Kernel {
	return func(c *Invocation) {
		heap, parts := c.Texts(), c.Args
		if separated {
			parts = parts[1:]
		}
		for _, row := range c.Rows() {
			i, start := int(row), len(heap)
			if separated && c.Args[0].IsNull(i) {
				c.Null(row)
				continue
			}
			var separator []byte
			for k := 0; k < len(parts) && len(heap)-start <= MaxText; k++ {
				if parts[k].IsNull(i) {
					continue
				}
				part, ok := parts[k].Bytes(i), false
				if heap, ok = c.Grow(heap, len(separator)+len(part)); !ok {
					return
				}
				if heap = append(append(heap, separator...), part...); separated {
					separator = c.Args[0].Bytes(i)
				}
			}
			heap = c.Put(row, heap)
		}
	}
}

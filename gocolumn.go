package sumac

import (
	"math"
	"reflect"
	"unicode/utf8"
	"unsafe"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// A goColumn is evenly spaced Go values: the elements of a slice, or one field
// of each.
type goColumn struct {
	name           string
	elem           reflect.Type
	typ            types.Type // the base type of elem
	indirect       bool       // the slice holds pointers to the structs
	base           unsafe.Pointer
	offset, stride uintptr
	rows           int
	valid          []bool
}

func newGoColumn(name string, slice reflect.Value, elem reflect.Type, offset uintptr, valid []bool) *goColumn {
	return &goColumn{
		name: name, elem: elem, valid: valid,
		base: slice.UnsafePointer(), offset: offset, stride: slice.Type().Elem().Size(), rows: slice.Len(),
	}
}

func (c *goColumn) at(row int) unsafe.Pointer {
	if c.indirect {
		return unsafe.Add(c.pointer(row), c.offset)
	}
	return unsafe.Add(c.base, c.offset+uintptr(row)*c.stride)
}

func (c *goColumn) pointer(row int) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Add(c.base, uintptr(row)*c.stride))
}

func (c *goColumn) value(with *converter, row int) (vec.Value, error) {
	if !c.isValid(row) {
		return vec.NullOf(c.typ), nil
	}
	return with.convert(reflect.NewAt(c.elem, c.at(row)).Elem())
}

func (c *goColumn) isValid(row int) bool {
	return (c.valid == nil || c.valid[row]) && (!c.indirect || c.pointer(row) != nil)
}

// A goType is the type of a column, with whether its times lose their nanoseconds to it.
type goType struct {
	types.Type
	cuts bool
}

// sqlType returns the finest type among the values.
func (c *goColumn) sqlType() (t goType, err error) {
	var with converter
	m := meeting{typ: c.typ}
	for row, open := 0, isOpen(c.typ); open && row < c.rows; row++ {
		if v, err := c.value(&with, row); err == nil { // a scan reports the error
			if err := m.add(v); err != nil {
				return t, fault.New(fault.Type, "column %q, index %d: %w", c.name, row, err)
			}
		}
	}
	t.Type, t.cuts = m.result()
	return t, nil
}

// direct reports whether the elements are values as they lie.
func (c *goColumn) direct() bool { return !c.indirect && c.typ.Kind != types.Null }

// plain reports whether the elements are booleans or numbers, and never NULL.
func (c *goColumn) plain() bool {
	return c.direct() && c.elem.Kind() <= reflect.Float64 && c.elem != durationType
}

func (c *goColumn) text() bool { return c.direct() && c.elem.Kind() == reflect.String }

func (c *goColumn) domain() flow.Domain {
	d := flow.Domain{NoNulls: c.valid == nil && (c.plain() || c.text())}
	if c.plain() && c.elem.Size() <= 2 {
		switch n := int64(1) << (8 * c.elem.Size()); c.elem.Kind() {
		case reflect.Bool:
			d.Bounds = vec.Between(0, 1)
		case reflect.Uint8, reflect.Uint16:
			d.Bounds = vec.Between(0, n-1)
		default:
			d.Bounds = vec.Between(-n/2, n/2-1)
		}
	}
	return d
}

// A loader turns runs of a goColumn into vectors, each valid until the next.
type loader struct {
	buf    vec.Buffer
	view   vec.Vector
	valid  vec.Mask
	values []vec.Value
	converter
}

func (l *loader) load(c *goColumn, t goType, row, n int) (v *vec.Vector, err error) {
	switch {
	case c.plain():
		v = l.numbers(c, t.Type, row, n)
	case c.text():
		v, err = l.strings(c, t.Type, row, n)
	default:
		return l.others(c, t, row, n)
	}
	if c.valid != nil && err == nil {
		v.Valid = l.valid.Fill(n, true)
		for i, ok := range c.valid[row : row+n] {
			if !ok {
				v.Valid.Clear(i)
			}
		}
	}
	return v, err
}

func (l *loader) numbers(c *goColumn, t types.Type, row, n int) *vec.Vector {
	size := int(c.elem.Size())
	if size == vec.PhysOf(t).Size() && uintptr(size) == c.stride {
		l.view = vec.Vector{Type: t, Phys: vec.PhysOf(t), Len: n, Data: unsafe.Slice((*byte)(c.at(row)), n*size)}
		return &l.view
	}
	v := l.buf.Reset(t, vec.PhysOf(t), n)
	switch [2]int{size, vec.PhysOf(t).Size()} { // a wider slot means an unsigned element
	case [2]int{1, 1}:
		stride[int8](v.Data, c, row)
	case [2]int{2, 2}:
		stride[int16](vec.Cast[int16](v.Data), c, row)
	case [2]int{4, 4}:
		stride[int32](vec.Cast[int32](v.Data), c, row)
	case [2]int{8, 8}:
		stride[int64](vec.Cast[int64](v.Data), c, row)
	case [2]int{1, 2}:
		stride[uint8](vec.Data[int16](v), c, row)
	case [2]int{2, 4}:
		stride[uint16](vec.Data[int32](v), c, row)
	case [2]int{4, 8}:
		stride[uint32](vec.Data[int64](v), c, row)
	default:
		data := vec.Data[wide.Int128](v)
		for i := range data {
			data[i] = wide.Int128{Lo: *(*uint64)(c.at(row + i))}
		}
	}
	return v
}

func stride[From, To vec.Int | uint8 | uint16 | uint32](dst []To, c *goColumn, row int) {
	first, step := c.at(row), c.stride
	for i := range dst {
		dst[i] = To(*(*From)(unsafe.Add(first, uintptr(i)*step)))
	}
}

func (l *loader) strings(c *goColumn, t types.Type, row, n int) (*vec.Vector, error) {
	v := l.buf.Reset(t, vec.Spans, n)
	spans, heap := vec.Data[vec.Span](v), v.Heap
	for i := range spans {
		if s := *(*string)(c.at(row + i)); c.isValid(row + i) {
			spans[i] = vec.Span{Off: uint32(len(heap)), Len: uint32(len(s))}
			heap = append(heap, s...)
		}
	}
	if int64(len(heap)) > math.MaxUint32 {
		return nil, fault.New(fault.Limit, "column %q: %d consecutive rows take over 4 GiB", c.name, n)
	}
	last := spans[n-1]
	l.buf.SetTail(n-1, heap) // the buffer keeps the heap for reuse
	spans[n-1] = last
	// Valid text has no rune that spans two strings, unless one starts inside it.
	whole := utf8.Valid(heap)
	for i, s := range spans {
		if text := heap[s.Off:][:s.Len]; len(text) > 0 && (!whole && !utf8.Valid(text) || !utf8.RuneStart(text[0])) {
			return nil, c.badRow(row+i, errNotText(string(text)))
		}
	}
	return v, nil
}

func (l *loader) others(c *goColumn, t goType, row, n int) (*vec.Vector, error) {
	l.values = vec.Resize(l.values, n)
	for i := range l.values {
		v, err := c.value(&l.converter, row+i)
		if err == nil {
			v, err = refine(v, t.Type, t.cuts)
		}
		if err != nil {
			return nil, c.badRow(row+i, err)
		}
		l.values[i] = v
	}
	return l.buf.Values(t.Type, l.values), nil
}

func (c *goColumn) badRow(row int, err error) error {
	return fault.New(fault.Value, "column %q, index %d: %w", c.name, row, err)
}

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
	kind           types.Kind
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
	return unsafe.Add(c.base, c.offset+uintptr(row)*c.stride)
}

func (c *goColumn) value(row int) (vec.Value, error) {
	return sqlValue(reflect.NewAt(c.elem, c.at(row)).Elem(), c.kind)
}

func (c *goColumn) isValid(row int) bool { return c.valid == nil || c.valid[row] }

// sqlType returns the column's type. That of times and decimals is the finest
// among the values.
func (c *goColumn) sqlType() types.Type {
	t := types.Of(c.kind)
	if c.kind == types.Decimal {
		t = types.DecimalOf(wide.MaxDigits, 0)
	} else if c.kind != types.Timestamp {
		return t
	}
	for row := range c.rows {
		if v, err := c.value(row); err == nil && c.isValid(row) { // a scan reports the error
			t.Kind, t.Scale = max(t.Kind, v.Type.Kind), max(t.Scale, v.Type.Scale)
		}
	}
	return t
}

// plain reports whether the elements are booleans or numbers, and never NULL.
func (c *goColumn) plain() bool {
	return c.elem.Kind() <= reflect.Float64 && c.elem != durationType
}

func (c *goColumn) domain() flow.Domain {
	d := flow.Domain{NoNulls: c.valid == nil && (c.plain() || c.elem.Kind() == reflect.String)}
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
}

func (l *loader) load(c *goColumn, t types.Type, row, n int) (v *vec.Vector, err error) {
	switch {
	case c.plain():
		v = l.numbers(c, t, row, n)
	case c.elem.Kind() == reflect.String:
		v, err = l.strings(c, t, row, n)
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

func (l *loader) others(c *goColumn, t types.Type, row, n int) (*vec.Vector, error) {
	l.values = vec.Resize(l.values, n)
	for i := range l.values {
		v, err := c.value(row + i)
		switch {
		case v.Null || !c.isValid(row+i):
			v, err = vec.NullOf(t), nil
		case err == nil && v.Type != t:
			v, err = refine(v, t)
		}
		if err != nil {
			return nil, c.badRow(row+i, err)
		}
		l.values[i] = v
	}
	return l.buf.Values(t, l.values), nil
}

func (c *goColumn) badRow(row int, err error) error {
	return fault.New(fault.Value, "column %q, index %d: %w", c.name, row, err)
}

// refine gives a decimal or a timestamp the finer unit of its column's type.
func refine(v vec.Value, t types.Type) (vec.Value, error) {
	digits := int(t.Scale) - int(v.Type.Scale)
	switch t.Kind {
	case types.TimestampNS:
		digits = 3
	case types.Timestamp:
		digits = -3
	}
	if digits < 0 {
		return v, fault.New(fault.Value, "%s is finer than %s, the type that the values gave when they were registered", v, t)
	}
	n, ok := v.Int.MulCheck(wide.Pow10[digits])
	if !ok || !n.FitsDigits(wide.MaxDigits) || t.Kind == types.TimestampNS && !n.IsInt64() {
		return v, fault.New(fault.Value, "%s does not fit %s, which other values of the column need", v, t)
	}
	return vec.Value{Type: t, Int: n}, nil
}

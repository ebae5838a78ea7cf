package arrowipc

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// setNested is setType for a list, a map or a struct with the given children.
func (l *leaf) setNested(t arrow.NestedType) bool {
	var fields []types.Field
	for _, f := range t.Fields() {
		child := newLeaf(f, "")
		if child.Refusal != "" {
			return false
		}
		l.children, fields = append(l.children, child), append(fields, child.Field)
	}
	switch t.ID() {
	case arrow.STRUCT:
		l.Type = typed.StructOf(fields)
	case arrow.MAP:
		pair := fields[0].Type.Fields()
		if len(pair) != 2 {
			return false
		}
		l.Type = types.MapOf(pair[0].Type, pair[1].Type)
		l.children[0].Type = l.Type.ElemType()
	default:
		l.Type = types.ListOf(fields[0].Type)
	}
	return l.Type.Depth() <= types.MaxDepth
}

// cut reports whether some time has lost digits.
func (c *converter) cut() bool {
	return c.ints.Cut || slices.ContainsFunc(c.parts, (*converter).cut)
}

// nested is array for those types, once c.raw has their validity. Of a struct it
// converts only the fields that shape has.
func (c *converter) nested(l *leaf, shape types.Type, data arrow.ArrayData, t arrow.DataType, lo int) (v *vec.Vector, err error) {
	for len(c.parts) < len(l.children) {
		c.parts = append(c.parts, new(converter))
	}
	n, from := c.raw.Len, data.Offset()+lo
	v = c.fresh()
	spans := vec.Data[vec.Span](v)
	switch t := t.(type) {
	case *arrow.StructType:
		for i := range spans {
			spans[i] = vec.Span{Off: uint32(i), Len: 1}
		}
	case *arrow.FixedSizeListType:
		size := int(t.Len())
		from, n, err = setRanges(v, func(i int) (int64, int64) { return int64(from+i) * int64(size), int64(size) })
	case *arrow.LargeListType:
		from, n, err = setOffsets(v, slots[int64](data, lo, n+1))
	case *arrow.ListViewType:
		from, n, err = setViews(v, slots[int32](data, lo, n), vec.Cast[int32](buffer(data, 2))[from:])
	case *arrow.LargeListViewType:
		from, n, err = setViews(v, slots[int64](data, lo, n), vec.Cast[int64](buffer(data, 2))[from:])
	default:
		from, n, err = setOffsets(v, slots[int32](data, lo, n+1))
	}
	c.children = c.children[:0]
	for k := 0; err == nil && k < len(l.children); k++ {
		part, child, wanted := c.parts[k], &l.children[k], shape.ElemType()
		var valid vec.Mask
		if shape.Kind == types.Struct && l.Type.Kind == types.Struct {
			at := shape.FieldIndex(l.Type.Fields()[k].Name)
			if at < 0 {
				c.children = append(c.children, part.nulls.Nulls(child.Type, n))
				continue
			}
			wanted = shape.Fields()[at].Type
		}
		if l.Type.Kind == types.Struct && v.Valid != nil {
			valid = part.valid.Fill(n, true)
			copy(valid, v.Valid)
		}
		var converted *vec.Vector
		if converted = part.nulls.Nulls(child.Type, 0); n > 0 {
			converted, err = part.array(child, wanted, data.Children()[k], valid, from, n)
		}
		c.children = append(c.children, converted)
	}
	if err != nil {
		return nil, err
	}
	if c.buf.SetChildren(c.children, n); l.Type.Kind == types.Map {
		return v, typed.CheckKeys(c.buf.Inner(), v)
	}
	return v, nil
}

func setOffsets[T int32 | int64](v *vec.Vector, offsets []T) (from, n int, err error) {
	return setRanges(v, func(i int) (int64, int64) { return int64(offsets[i]), int64(offsets[i+1]) - int64(offsets[i]) })
}

func setViews[T int32 | int64](v *vec.Vector, offsets, sizes []T) (from, n int, err error) {
	return setRanges(v, func(i int) (int64, int64) { return int64(offsets[i]), int64(sizes[i]) })
}

// maxElements bounds what converting one batch of lists takes.
const maxElements = 1 << 28

// setRanges fills in the spans of a vector of lists, and returns the rows of the child that they lie in.
func setRanges(v *vec.Vector, rangeOf func(i int) (off, length int64)) (from, n int, err error) {
	first, end := int64(math.MaxInt64), int64(0)
	for i := range v.Len {
		switch off, length := rangeOf(i); {
		case !v.Valid.Has(i) || length == 0:
		case off < 0 || length < 0 || off+length < 0:
			return 0, 0, errors.New("the offsets of a list go backwards")
		default:
			first, end = min(first, off), max(end, off+length)
		}
	}
	if end-first > maxElements {
		return 0, 0, fault.New(fault.Limit, "the lists of a few thousand rows have over %d elements", maxElements)
	}
	for i, spans := 0, vec.Data[vec.Span](v); i < len(spans); i++ {
		if off, length := rangeOf(i); v.Valid.Has(i) && length > 0 {
			spans[i] = vec.Span{Off: uint32(off - first), Len: uint32(length)}
		}
	}
	return int(first), int(max(0, end-first)), nil
}

// children returns the arrays of the children of a nested vector, whose NULLs have empty spans.
func (b *Builder) children(t arrow.NestedType, v *vec.Vector) (arrays []arrow.ArrayData, err error) {
	if b.inner == nil {
		b.inner = new(Builder)
	}
	for k, f := range t.Fields() {
		var child *vec.Vector
		switch b.walk.Start(v, nil); {
		case v.Type.Kind == types.Struct:
			child = b.child.Field(v, k)
		case b.walk.Next(math.MaxInt):
			child = b.walk.Take(&b.child, v.Child)
		}
		if child == nil || child.Len == 0 {
			child = b.child.Values(v.Type.Children()[k].Type, nil)
		}
		data, err := b.inner.data(f.Type, child)
		if err != nil {
			return nil, err
		}
		arrays = append(arrays, data)
	}
	return arrays, nil
}

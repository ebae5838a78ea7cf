package vec

import (
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// Builder makes a flat vector of any type a value at a time, for a reader that
// does not know how many elements are coming. Its storage is reused and is on the
// Go heap, so it suits about a batch.
//
// A nested value is added from the inside: its elements to Part(0), or each field
// k to Part(k), and then Close. A map's Part(0) takes structs of a key and a value.
type Builder struct {
	v      Vector
	data   []uint64
	valid  Mask
	parts  []*Builder
	closed int // how many rows of the parts the closed values hold
}

// Start empties the builder for values of type t.
func (b *Builder) Start(t types.Type) {
	child := b.v.Child
	if t != b.v.Type {
		b.parts, child = b.parts[:0], nil
	}
	if t.IsNested() && child == nil {
		var children []*Vector
		for range t.Children() {
			part := new(Builder)
			b.parts, children = append(b.parts, part), append(children, &part.v)
		}
		child = ChildOf(t, children, 0)
	}
	b.v, b.closed = Vector{Type: t, Phys: PhysOf(t), Heap: b.v.Heap[:0], Child: child}, 0
	for k, f := range t.Children() {
		b.parts[k].Start(f.Type)
	}
	if child != nil {
		child.Len = 0
	}
}

// Type is the type of the values.
func (b *Builder) Type() types.Type { return b.v.Type }

// Len is the number of values.
func (b *Builder) Len() int { return b.v.Len }

// Vector returns the values, valid until the next change.
func (b *Builder) Vector() *Vector { return &b.v }

// Part returns the builder of child k of a nested type.
func (b *Builder) Part(k int) *Builder { return b.parts[k] }

// Size is the memory that the values take, in bytes.
func (b *Builder) Size() int {
	size := len(b.v.Data) + len(b.v.Heap)
	for _, part := range b.parts {
		size += part.Size()
	}
	return size
}

// grow adds a valid row with an arbitrary slot, and returns its number.
func (b *Builder) grow() int {
	i := b.v.Len
	b.v.Len++
	size := b.v.Len * b.v.Phys.Size()
	b.data = Resize(b.data, (size+7)/8)
	b.v.Data = Cast[byte](b.data)[:size]
	if b.v.Valid != nil {
		b.valid = Resize(b.valid, Words(b.v.Len))
		b.v.Valid = b.valid
		b.valid.Set(i)
	}
	return i
}

func put[T Slot](b *Builder, x T) {
	i := b.grow()
	Cast[T](b.v.Data)[i] = x
}

// Null adds a NULL. For a nested type, nothing has gone to the parts since the last value.
func (b *Builder) Null() {
	i := b.grow()
	clear(b.v.Data[i*b.v.Phys.Size():])
	if b.v.Valid == nil {
		b.v.Valid = b.valid.Fill(b.v.Len, true)
	}
	b.valid.Clear(i)
}

// Int adds the value of an integer-like type that is stored as x, which fits.
func (b *Builder) Int(x wide.Int128) {
	switch b.v.Phys {
	case I8:
		put(b, int8(x.Lo))
	case I16:
		put(b, int16(x.Lo))
	case I32:
		put(b, int32(x.Lo))
	case I64:
		put(b, int64(x.Lo))
	default:
		put(b, x)
	}
}

// Float adds a FLOAT or a DOUBLE.
func (b *Builder) Float(x float64) {
	if b.v.Phys == F32 {
		put(b, float32(x))
	} else {
		put(b, x)
	}
}

// Period adds an INTERVAL.
func (b *Builder) Period(x Period) { put(b, x) }

// Bytes adds a copy of a VARCHAR or a BLOB.
func (b *Builder) Bytes(s []byte) { b.Tail(append(b.v.Heap, s...)) }

// Tail takes the vector's Heap with bytes appended, and adds those as a value.
func (b *Builder) Tail(heap []byte) {
	put(b, Span{uint32(len(b.v.Heap)), uint32(len(heap) - len(b.v.Heap))})
	b.v.Heap = heap
}

// Close adds the nested value that holds what has gone to the parts since the last one.
func (b *Builder) Close() {
	if b.v.Type.Kind == types.Struct {
		b.v.Child.Len = b.closed + 1
	}
	put(b, Span{uint32(b.closed), uint32(b.v.Child.Len - b.closed)})
	b.closed = b.v.Child.Len
}

// Truncate drops all but the first n values, and whatever has gone to the parts
// for an unfinished one.
func (b *Builder) Truncate(n int) {
	if b.v.Phys == Spans {
		end := len(b.v.Heap) + b.closed
		for _, s := range Data[Span](&b.v)[n:] {
			end -= int(s.Len)
		}
		if b.v.Child == nil {
			b.v.Heap = b.v.Heap[:end]
		} else {
			for _, part := range b.parts {
				part.Truncate(end)
			}
			b.closed, b.v.Child.Len = end, end
		}
	}
	b.v.Len, b.v.Data = n, b.v.Data[:n*b.v.Phys.Size()]
}

// Append adds a copy of row i of v, which has any form.
func (b *Builder) Append(v *Vector, i int) {
	switch p := b.v.Phys; {
	case v.IsNull(i):
		b.Null()
	case p.IsInt():
		b.Int(v.Int128(i))
	case p == F32 || p == F64:
		b.Float(v.Float64(i))
	case p == Periods:
		b.Period(v.Period(i))
	case b.v.Child == nil:
		b.Bytes(v.Bytes(i))
	default:
		v, i = v.Resolve(i)
		s := Data[Span](v)[i]
		for k, child := range v.Children() {
			for j := range s.Len {
				b.parts[k].Append(child, int(s.Off+j))
			}
		}
		b.Close()
	}
}

package vec

import (
	"bytes"
	"cmp"
	"unsafe"

	"github.com/sumac/sumac/internal/types"
)

// Children returns the vectors whose rows the spans of v select, one for each
// of its type's Children. V has no dictionary.
func (v *Vector) Children() []*Vector {
	switch {
	case v.Child == nil:
		return nil
	case v.Child.Fields != nil:
		return *v.Child.Fields
	}
	return unsafe.Slice(&v.Child, 1)
}

// ChildOf returns the Child of a vector of type t that has the given children, of n rows each.
func ChildOf(t types.Type, children []*Vector, n int) *Vector {
	if t.Kind != types.Struct {
		return children[0]
	}
	return &Vector{Len: n, Fields: &children}
}

// Struct returns the vectors that hold the fields of row i, which is not NULL, and its row in them.
func (v *Vector) Struct(i int) (fields []*Vector, row int) {
	child, row, _ := v.List(i)
	return *child.Fields, row
}

// Compare orders row i of v and row j of w, which have one type, as Value.Compare does.
func (v *Vector) Compare(i int, w *Vector, j int) int {
	switch null := v.IsNull(i); {
	case null != w.IsNull(j) && null:
		return 1
	case null != w.IsNull(j):
		return -1
	case null:
		return 0
	case v.Type.IsFloat():
		return cmp.Compare(-w.Float64(j), -v.Float64(i)) // mirrored, to put NaN highest
	case v.Type.IsBytes():
		return bytes.Compare(v.Bytes(i), w.Bytes(j))
	case v.Type.Kind == types.Interval:
		return v.Period(i).Length().Cmp(w.Period(j).Length())
	case !v.Type.IsNested():
		return v.Int128(i).Cmp(w.Int128(j))
	}
	v, i = v.Resolve(i)
	w, j = w.Resolve(j)
	a, b, others := Data[Span](v)[i], Data[Span](w)[j], w.Children()
	for at := range min(a.Len, b.Len) {
		for k, child := range v.Children() {
			if order := child.Compare(int(a.Off+at), others[k], int(b.Off+at)); order != 0 {
				return order
			}
		}
	}
	return cmp.Compare(a.Len, b.Len)
}

// Weight is about how many bytes a copy of row i takes beyond its slot.
func (v *Vector) Weight(i int) (size int) {
	if v.ValuePhys() != Spans || v.IsNull(i) {
		return 0
	}
	v, i = v.Resolve(i)
	s := Data[Span](v)[i]
	if v.Child == nil {
		return int(s.Len)
	}
	for _, child := range v.Children() {
		p := child.ValuePhys()
		size += int(s.Len) * p.Size()
		for j := s.Off; p == Spans && j < s.Off+s.Len; j++ {
			size += child.Weight(int(j))
		}
	}
	return size
}

// TotalWeight is the sum of the Weight of the selected rows.
func (v *Vector) TotalWeight(sel Mask) (size int) {
	switch {
	case v.ValuePhys() != Spans:
	case v.IsFlat() && v.Child == nil && v.Valid == nil && sel == nil:
		for _, s := range Data[Span](v) {
			size += int(s.Len)
		}
	default:
		for i := range v.Len {
			if sel.Has(i) {
				size += v.Weight(i)
			}
		}
	}
	return size
}

// nest is what a Buffer needs only for nested types.
type nest struct {
	child  Vector
	fields []*Vector
	parts  []*Buffer
	taken  []*Vector
	rows   []uint32
	valid  Mask
	filled Mask
	built  Builder
}

func (b *Buffer) nested() *nest {
	if b.nest == nil {
		b.nest = new(nest)
	}
	return b.nest
}

// Part returns the kth of any number of buffers that live with b, such as for
// the fields of a struct. Field, Values and Walk.TakeAll overwrite them.
func (b *Buffer) Part(k int) *Buffer {
	n := b.nested()
	for len(n.parts) <= k {
		n.parts = append(n.parts, new(Buffer))
	}
	return n.parts[k]
}

// Builder returns the builder in which to make values for the nested vector from Reset.
func (b *Buffer) Builder() *Builder { return &b.nested().built }

// SetBuilt makes row i of the nested vector from Reset the last value that its Builder closed.
func (b *Buffer) SetBuilt(i int) {
	built := &b.nest.built.v
	Data[Span](&b.v)[i] = Data[Span](built)[built.Len-1]
}

// SetChildren gives the nested vector from Reset its children, of n rows each.
func (b *Buffer) SetChildren(children []*Vector, n int) {
	if b.v.Type.Kind != types.Struct {
		b.v.Child = children[0]
		return
	}
	s := b.nested()
	s.fields = append(s.fields[:0], children...)
	s.child = Vector{Len: n, Fields: &s.fields}
	b.v.Child = &s.child
}

// Pack returns n valid rows of the STRUCT type t, row i of which has row i of each field.
func (b *Buffer) Pack(t types.Type, fields []*Vector, n int) *Vector {
	v := b.start(t, Spans, n)
	for i, spans := 0, Data[Span](v); i < n; i++ {
		spans[i] = Span{uint32(i), 1}
	}
	b.SetChildren(fields, n)
	return v
}

func (b *Buffer) setFieldValues(structs []Value) {
	fields, values := make([]*Vector, len(b.v.Type.Fields())), make([]Value, len(structs))
	for k, f := range b.v.Type.Fields() {
		for i, x := range structs {
			values[i] = x.List[k]
		}
		fields[k] = b.Part(k).Values(f.Type, values)
	}
	b.SetChildren(fields, len(structs))
}

// Nulls returns n NULLs of type t.
func (b *Buffer) Nulls(t types.Type, n int) *Vector {
	v := b.Values(t, []Value{NullOf(t)})
	v.Const, v.Len = true, n
	return v
}

// Field returns field k of each row of a STRUCT vector, and NULL where the struct is.
func (b *Buffer) Field(v *Vector, k int) *Vector {
	n := v.Len
	if v.Const {
		if v.IsNull(0) {
			return b.Nulls(v.Type.Fields()[k].Type, n)
		}
		fields, row := v.Struct(0)
		out := b.Gather(fields[k], []uint32{uint32(row)})
		out.Const, out.Len = true, n
		return out
	}
	v = b.Part(0).Flatten(v)
	s := b.nested()
	s.rows = Resize(s.rows, n)
	present, whole := v.Valid, uint32(1)
	for i, span := range Data[Span](v) {
		s.rows[i], whole = span.Off, whole&span.Len
	}
	if whole == 0 { // even a valid row may be empty, if it is not selected
		present = s.filled.Fill(n, false)
		for i, span := range Data[Span](v) {
			present[i>>6] |= uint64(span.Len) << (i & 63)
		}
		present = s.filled.And(present, v.Valid, n)
	}
	return b.Pick(v.Children()[k], s.rows, present)
}

// Pick is Gather, but gives NULL wherever present is clear. It overwrites the
// numbers in those places of rows. Rows that follow one another are not copied.
func (b *Buffer) Pick(v *Vector, rows []uint32, present Mask) *Vector {
	n := len(rows)
	switch present.Count(n) {
	case 0:
		return b.Part(1).Nulls(v.Type, n)
	case n:
		return b.take(v, rows)
	}
	for i := range rows {
		if !present.Has(i) {
			rows[i] = 0
		}
	}
	out := b.Gather(v, rows)
	if out.Const {
		first := *out
		out = b.Part(1).Flatten(&first)
	}
	s := b.nested()
	out.Valid = s.valid.And(out.Valid, present, n)
	return out
}

func (b *Buffer) take(v *Vector, rows []uint32) *Vector {
	first := rows[0]
	for i, r := range rows {
		if r != first+uint32(i) {
			return b.Gather(v, rows)
		}
	}
	return b.Slice(v, int(first), int(first)+len(rows))
}

// Walk visits the elements of the rows of a nested vector, in order and a part at
// a time. A part may start and end inside a row. The zero Walk is ready.
type Walk struct {
	Rows   []uint32 // of the children, for each element of the part
	Owners []uint32 // the row that holds each

	v         *Vector
	sel       Mask
	row, done int // the next row, and how many of its elements are behind
	adjacent  bool
}

// Start begins with the valid rows that sel has of v, which is flat.
func (w *Walk) Start(v *Vector, sel Mask) { w.v, w.sel, w.row, w.done = v, sel, 0, 0 }

// Next moves to the next part, of at most limit elements, and reports whether there is one.
func (w *Walk) Next(limit int) bool {
	rows, owners, spans := w.Rows[:0], w.Owners[:0], Data[Span](w.v)
	w.adjacent = true
	for ; w.row < len(spans) && len(rows) < limit; w.row, w.done = w.row+1, 0 {
		s := spans[w.row]
		if s.Len == 0 || !w.v.Valid.Has(w.row) || !w.sel.Has(w.row) {
			continue
		}
		at, from := len(rows), s.Off+uint32(w.done)
		n := min(int(s.Len)-w.done, limit-at)
		w.adjacent = w.adjacent && (at == 0 || rows[at-1]+1 == from)
		rows, owners = Resize(rows, at+n), Resize(owners, at+n)
		for j := range n {
			rows[at+j], owners[at+j] = from+uint32(j), uint32(w.row)
		}
		if w.done += n; w.done < int(s.Len) {
			break
		}
	}
	w.Rows, w.Owners = rows, owners
	return len(rows) > 0
}

// Take returns the part's rows of one of the children.
func (w *Walk) Take(b *Buffer, child *Vector) *Vector {
	if w.adjacent {
		return b.Slice(child, int(w.Rows[0]), int(w.Rows[0])+len(w.Rows))
	}
	return b.Gather(child, w.Rows)
}

// TakeAll returns the part's rows of every child.
func (w *Walk) TakeAll(b *Buffer) []*Vector {
	s := b.nested()
	s.taken = s.taken[:0]
	for k, child := range w.v.Children() {
		s.taken = append(s.taken, w.Take(b.Part(k), child))
	}
	return s.taken
}

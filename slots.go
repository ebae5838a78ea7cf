package sumac

import (
	"math"
	"reflect"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// A slots is a column of a declared type, into which Go values are copied. What a value
// becomes is for fit to say; the methods for single Go types are shortcuts to the same end.
type slots struct {
	typ    types.Type
	phys   vec.Phys
	lo, hi wide.Int128     // the range of an exact number
	labels map[string]bool // of an ENUM

	data        []uint64
	valid       vec.Mask
	hasNull     bool
	heap        []byte
	nested      []vec.Value // in place of all those
	nestedBytes int

	converter
	putters map[reflect.Type]putter
}

// A putter stores in row i the Go value at p.
type putter func(i int, p unsafe.Pointer) error

const valueBytes = int(unsafe.Sizeof(vec.Value{}))

func newSlots(t types.Type) *slots {
	s := &slots{typ: t, phys: vec.PhysOf(t), putters: map[reflect.Type]putter{}}
	if isExact(t) {
		s.lo, s.hi = expr.Limits(t)
	}
	if t.IsEnum() {
		s.labels = map[string]bool{}
		for _, label := range t.Labels() {
			s.labels[label] = true
		}
	}
	return s
}

// rowBytes is what every row takes, and extraBytes what the rows so far take beyond that.
func (s *slots) rowBytes() int {
	if s.typ.IsNested() {
		return valueBytes
	}
	return s.phys.Size()
}

func (s *slots) extraBytes() int { return len(s.heap) + s.nestedBytes }

// grow makes room for n rows.
func (s *slots) grow(n int) {
	if s.typ.IsNested() {
		s.nested = vec.Resize(s.nested, max(n, len(s.nested)))
		return
	}
	s.data = vec.Resize(s.data, max((n*s.phys.Size()+7)/8, len(s.data)))
	for len(s.valid) < vec.Words(n) {
		s.valid = append(s.valid, math.MaxUint64)
	}
}

// A mark is a state of a slots to go back to. The zero mark is that of no rows.
type mark struct{ heap, nestedBytes int }

func (s *slots) mark() mark { return mark{len(s.heap), s.nestedBytes} }

// truncate forgets rows lo to hi, the last, which came after the mark.
func (s *slots) truncate(lo, hi int, m mark) {
	if s.heap, s.nestedBytes = s.heap[:m.heap], m.nestedBytes; s.typ.IsNested() {
		clear(s.nested[lo:hi])
	} else if s.hasNull {
		s.valid.CopyFrom(lo, nil, 0, hi-lo)
		s.hasNull = lo > 0
	}
}

// vector returns rows lo to hi, valid until s or buf changes.
func (s *slots) vector(buf *vec.Buffer, lo, hi int) *vec.Vector {
	if s.typ.IsNested() {
		return buf.Values(s.typ, s.nested[lo:hi])
	}
	all := vec.Vector{Type: s.typ, Phys: s.phys, Len: hi, Data: vec.Cast[byte](s.data), Heap: s.heap}
	if s.hasNull {
		all.Valid = s.valid
	}
	return buf.Slice(&all, lo, hi)
}

// put stores any value in row i.
func (s *slots) put(i int, value any) error {
	switch x := value.(type) {
	case nil:
		return s.putNull(i)
	case int64:
		return s.putInt(i, x)
	case int:
		return s.putInt(i, int64(x))
	case int32:
		return s.putInt(i, int64(x))
	case float64:
		return s.putFloat(i, x)
	case string:
		return s.putText(i, x)
	case bool:
		return s.putValue(i, vec.BoolOf(x))
	case time.Time:
		return s.putTime(i, x)
	case Decimal:
		return s.putDecimal(i, x)
	}
	return s.putReflected(i, reflect.ValueOf(value))
}

func (s *slots) putReflected(i int, x reflect.Value) error {
	v, err := s.convert(x)
	if err != nil {
		return err
	}
	return s.putValue(i, v)
}

func (s *slots) putNull(i int) error {
	if s.typ.IsNested() {
		s.nested[i] = vec.NullOf(s.typ)
		return nil
	}
	size := s.phys.Size()
	clear(vec.Cast[byte](s.data)[i*size:][:size])
	s.valid.Clear(i)
	s.hasNull = true
	return nil
}

func (s *slots) putInt(i int, x int64) error {
	if s.typ.Kind == types.BigInt {
		s.data[i] = uint64(x)
		return nil
	}
	if s.putExact(i, Decimal{unscaled: wide.From64(x)}) {
		return nil
	}
	if s.typ.Kind == types.Double {
		return s.putFloat(i, float64(x))
	}
	return s.putValue(i, vec.IntOf(types.Of(types.BigInt), x))
}

func (s *slots) putDecimal(i int, d Decimal) error {
	if s.putExact(i, d) {
		return nil
	}
	return s.putValue(i, vec.Value{Type: types.DecimalOf(wide.MaxDigits, int(d.scale)), Int: d.unscaled})
}

// putExact reports whether the column is of exact numbers, and has taken d.
func (s *slots) putExact(i int, d Decimal) bool {
	if !isExact(s.typ) {
		return false
	}
	n, ok := d.rescaled(s.typ.Scale)
	if ok = ok && !n.Less(s.lo) && !s.hi.Less(n); ok {
		s.setInt(i, n)
	}
	return ok
}

func (s *slots) putFloat(i int, x float64) error {
	const digits = 15 // a decimal of so many is the only one that prints as its nearest float
	switch {
	case s.typ.Kind == types.Double:
		s.data[i] = math.Float64bits(x)
		return nil
	case s.typ.Kind == types.Float && math.Abs(x) <= math.MaxFloat32:
		vec.Cast[float32](s.data)[i] = float32(x)
		return nil
	case s.typ.Scale <= digits:
		unit := math.Pow10(int(s.typ.Scale))
		if n := math.Round(x * unit); math.Abs(n) < math.Pow10(digits) && n/unit == x && s.putExact(i, Decimal{wide.From64(int64(n)), s.typ.Scale}) {
			return nil
		}
	}
	return s.putValue(i, vec.DoubleOf(x))
}

func (s *slots) putText(i int, text string) error {
	if !utf8.ValidString(text) {
		return errNotText(text)
	}
	switch {
	case s.typ.IsJSON():
		if _, _, want := jsontext.Check(text); want == 0 && s.typ == types.JSON() {
			return s.setBytes(i, text)
		}
	case s.typ.IsBytes() && (s.labels == nil || s.labels[text]):
		return s.setBytes(i, text)
	case s.typ.Kind == types.UUID:
		if n, ok := expr.ParseUUID(text); ok {
			s.setInt(i, n)
			return nil
		}
	}
	return s.putValue(i, vec.TextOf(text))
}

func (s *slots) putTime(i int, t time.Time) error {
	const near = 1 << 42 // seconds from 1970, whose microseconds cannot overflow
	if seconds := t.Unix(); s.typ.Kind == types.Timestamp && -near < seconds && seconds < near {
		s.data[i] = uint64(t.UnixMicro())
		return nil
	}
	v := vec.Value{Type: types.Of(types.Timestamp)}
	if err := setTime(&v, t); err != nil {
		return err
	}
	return s.putValue(i, v)
}

func (s *slots) putValue(i int, v vec.Value) error {
	switch v, err := fit(v, s.typ); {
	case err != nil:
		return err
	case v.Null:
		return s.putNull(i)
	case s.typ.IsNested():
		s.nested[i] = v
		s.nestedBytes += membersBytes(v)
	case s.phys == vec.Spans:
		return s.setBytes(i, v.Text)
	case s.phys == vec.F32:
		vec.Cast[float32](s.data)[i] = float32(v.Float)
	case s.phys == vec.F64:
		s.data[i] = math.Float64bits(v.Float)
	case s.phys == vec.Periods:
		vec.Cast[vec.Period](s.data)[i] = v.Period
	default:
		s.setInt(i, v.Int)
	}
	return nil
}

func membersBytes(v vec.Value) (size int) {
	for _, member := range v.List {
		size += valueBytes + len(member.Text) + membersBytes(member)
	}
	return size
}

func (s *slots) setInt(i int, n wide.Int128) {
	switch s.phys {
	case vec.I8:
		vec.Cast[int8](s.data)[i] = int8(n.Lo)
	case vec.I16:
		vec.Cast[int16](s.data)[i] = int16(n.Lo)
	case vec.I32:
		vec.Cast[int32](s.data)[i] = int32(n.Lo)
	case vec.I64:
		s.data[i] = n.Lo
	default:
		vec.Cast[wide.Int128](s.data)[i] = n
	}
}

func (s *slots) setBytes(i int, text string) error {
	if int64(len(s.heap))+int64(len(text)) > math.MaxUint32 {
		return fault.New(fault.Limit, "the rows of one batch take over 4 GiB")
	}
	*(*vec.Span)(unsafe.Pointer(&s.data[i])) = vec.Span{Off: uint32(len(s.heap)), Len: uint32(len(text))}
	s.heap = append(s.heap, text...)
	return nil
}

// putAll stores elements lo to hi of c from row at on. It stops at a bad one, and returns which that is.
func (s *slots) putAll(at int, c *goColumn, lo, hi int) (bad int, err error) {
	if size := s.phys.Size(); c.plain() && c.valid == nil && c.typ == s.typ && int(c.elem.Size()) == size && lo < hi {
		copySlotsOf(size, hi-lo, unsafe.Pointer(&vec.Cast[byte](s.data)[at*size]), uintptr(size), c.at(lo), c.stride)
		return hi, nil
	}
	if c.text() && c.valid == nil && c.typ == s.typ && lo < hi && s.putTexts(at, c, lo, hi) {
		return hi, nil
	}
	put := s.putter(c.elem)
	for k := lo; k < hi; k, at = k+1, at+1 {
		if !c.isValid(k) {
			err = s.putNull(at)
		} else {
			err = put(at, c.at(k))
		}
		if err != nil {
			return k, err
		}
	}
	return hi, nil
}

// putTexts is putAll for strings, which it checks all at once. It reports whether they were good.
func (s *slots) putTexts(at int, c *goColumn, lo, hi int) bool {
	spans, first, stride := vec.Cast[vec.Span](s.data)[at:][:hi-lo], c.at(lo), c.stride
	start := len(s.heap)
	end := int64(start)
	for i := range spans {
		size := len(*(*string)(unsafe.Add(first, uintptr(i)*stride)))
		spans[i], end = vec.Span{Off: uint32(end), Len: uint32(size)}, end+int64(size)
	}
	if end > math.MaxUint32 {
		return false
	}
	heap := vec.Resize(s.heap, int(end))
	for i, span := range spans {
		text := *(*string)(unsafe.Add(first, uintptr(i)*stride))
		if copy(heap[span.Off:], text); text != "" && !utf8.RuneStart(text[0]) {
			return false // it could complete a rune that the one before began
		}
	}
	if !utf8.Valid(heap[start:]) {
		return false
	}
	s.heap = heap
	return true
}

// copySlotsOf copies n pointer-free values of up to 8 bytes between places that are evenly spaced.
func copySlotsOf(size, n int, to unsafe.Pointer, toStride uintptr, from unsafe.Pointer, fromStride uintptr) {
	switch {
	case toStride == uintptr(size) && fromStride == toStride:
		copy(unsafe.Slice((*byte)(to), n*size), unsafe.Slice((*byte)(from), n*size))
	case size == 1:
		copySpaced[int8](n, to, toStride, from, fromStride)
	case size == 2:
		copySpaced[int16](n, to, toStride, from, fromStride)
	case size == 4:
		copySpaced[int32](n, to, toStride, from, fromStride)
	default:
		copySpaced[int64](n, to, toStride, from, fromStride)
	}
}

func copySpaced[T vec.Int](n int, to unsafe.Pointer, toStride uintptr, from unsafe.Pointer, fromStride uintptr) {
	for i := range uintptr(n) {
		*(*T)(unsafe.Add(to, i*toStride)) = *(*T)(unsafe.Add(from, i*fromStride))
	}
}

func (s *slots) putter(t reflect.Type) putter {
	if s.putters[t] == nil {
		s.putters[t] = s.newPutter(t)
	}
	return s.putters[t]
}

func (s *slots) newPutter(t reflect.Type) putter {
	switch kind := t.Kind(); {
	case isValuer(t) || t == durationType:
	case t == timeType:
		return func(i int, p unsafe.Pointer) error { return s.putTime(i, *(*time.Time)(p)) }
	case t == decimalType:
		return func(i int, p unsafe.Pointer) error { return s.putDecimal(i, *(*Decimal)(p)) }
	case t == reflect.TypeFor[any]():
		return func(i int, p unsafe.Pointer) error { return s.put(i, *(*any)(p)) }
	case kind == reflect.String:
		return func(i int, p unsafe.Pointer) error { return s.putText(i, *(*string)(p)) }
	case kind == reflect.Float64:
		return func(i int, p unsafe.Pointer) error { return s.putFloat(i, *(*float64)(p)) }
	case kind == reflect.Int64:
		return intPutter[int64](s)
	case kind == reflect.Int:
		return intPutter[int](s)
	case kind == reflect.Int32:
		return intPutter[int32](s)
	case kind == reflect.Uint32:
		return intPutter[uint32](s)
	case kind == reflect.Pointer:
		put := s.putter(t.Elem())
		return func(i int, p unsafe.Pointer) error {
			if p = *(*unsafe.Pointer)(p); p == nil {
				return s.putNull(i)
			}
			return put(i, p)
		}
	case isNullable(t):
		put, valid := s.putter(t.Field(0).Type), t.Field(1).Offset
		return func(i int, p unsafe.Pointer) error {
			if !*(*bool)(unsafe.Add(p, valid)) {
				return s.putNull(i)
			}
			return put(i, p)
		}
	}
	return func(i int, p unsafe.Pointer) error { return s.putReflected(i, reflect.NewAt(t, p).Elem()) }
}

func intPutter[T int | int32 | int64 | uint32](s *slots) putter {
	return func(i int, p unsafe.Pointer) error { return s.putInt(i, int64(*(*T)(p))) }
}

// refill makes s the elements of c. It tells fail of each bad one, which becomes NULL.
func (s *slots) refill(c *goColumn, fail func(k int, err error)) {
	s.grow(c.rows)
	s.truncate(0, max(len(s.nested), 64*len(s.valid)), mark{})
	for k := 0; k < c.rows; k++ {
		var err error
		if k, err = s.putAll(k, c, k, c.rows); err != nil {
			_ = s.putNull(k) // which cannot fail
			fail(k, err)
		}
	}
}

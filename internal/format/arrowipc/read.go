package arrowipc

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// converter makes vectors of the arrays of one column, sharing their numbers and
// text where the layouts agree. It goes by buffers, whose lengths nothing has
// checked: an array that is too short makes it panic, and its caller recovers.
// A result is valid until the next call.
type converter struct {
	valid, bits vec.Mask
	raw         vec.Vector
	buf         vec.Buffer
	ints        typed.Ints
	nulls       typed.Widener

	parts    []*converter // of a nested type
	children []*vec.Vector

	entries    *converter
	dictionary arrow.ArrayData // that dict was made from
	dict       *vec.Dict
}

// column returns n rows of a record batch's leaf, from row lo.
func (c *converter) column(l *leaf, shape types.Type, batch arrow.RecordBatch, lo, n int) (*vec.Vector, error) {
	data := batch.Column(l.path[0]).Data()
	var valid vec.Mask
	for _, field := range l.path[1:] {
		valid = c.validity(valid, data, lo, n)
		data, lo = data.Children()[field], lo+data.Offset()
	}
	return c.array(l, shape, data, valid, lo, n)
}

// validity narrows valid to the rows that data has a value for.
func (c *converter) validity(valid vec.Mask, data arrow.ArrayData, lo, n int) vec.Mask {
	if data.NullN() == 0 || data.Buffers()[0] == nil {
		return valid
	}
	if valid == nil {
		valid = c.valid.Fill(n, true)
	}
	return valid.And(valid, c.bitmap(buffer(data, 0), data.Offset()+lo, n), n)
}

func (c *converter) bitmap(src []byte, lo, n int) vec.Mask {
	bits := c.bits.Fill(n, false)
	bitutil.CopyBitmap(src[:(lo+n+7)/8], lo, n, vec.Cast[byte](bits), 0)
	return bits
}

func buffer(data arrow.ArrayData, i int) []byte {
	if b := data.Buffers()[i]; b != nil {
		return slices.Clip(b.Bytes())
	}
	return nil
}

// slots returns n of the values of an array whose Go type is T, from row lo.
func slots[T any](data arrow.ArrayData, lo, n int) []T {
	return vec.Cast[T](buffer(data, 1))[data.Offset()+lo:][:n]
}

var intLayouts = map[int]vec.Phys{8: vec.I8, 16: vec.I16, 32: vec.I32, 64: vec.I64, 128: vec.I128}

func (c *converter) array(l *leaf, shape types.Type, data arrow.ArrayData, valid vec.Mask, lo, n int) (*vec.Vector, error) {
	if l.Type.Kind == types.Null {
		return c.nulls.Nulls(l.Type, n), nil
	}
	if lo+n > data.Len() {
		return nil, errors.New("an array is shorter than its batch")
	}
	t := data.DataType()
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	c.raw = vec.Vector{Type: l.Type, Phys: vec.PhysOf(l.Type), Len: n, Valid: c.validity(valid, data, lo, n)}
	if l.Type.IsNested() {
		return c.nested(l, shape, data, t, lo)
	}
	switch t.ID() {
	case arrow.DICTIONARY:
		return c.coded(l, data, t.(*arrow.DictionaryType), lo)
	case arrow.BOOL:
		bits, v := c.bitmap(buffer(data, 1), data.Offset()+lo, n), c.fresh()
		for i := range v.Data {
			v.Data[i] = byte(bits[i>>6] >> (i & 63) & 1)
		}
		return v, nil
	case arrow.FLOAT16:
		v := c.fresh()
		for i, x := range slots[uint16](data, lo, n) {
			vec.Cast[float32](v.Data)[i] = typed.Float16(x)
		}
		return v, nil
	case arrow.STRING, arrow.BINARY:
		return checked(byOffsets(c.fresh(), slots[int32](data, lo, n+1), buffer(data, 2)))
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		return checked(byOffsets(c.fresh(), slots[int64](data, lo, n+1), buffer(data, 2)))
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		return checked(c.views(data, lo))
	case arrow.INTERVAL_MONTHS, arrow.INTERVAL_DAY_TIME, arrow.INTERVAL_MONTH_DAY_NANO, arrow.DURATION:
		return c.intervals(l, data, t, lo)
	case arrow.DECIMAL256:
		return c.halved(l, slots[[2]wide.Int128](data, lo, n))
	}
	bits := t.(arrow.FixedWidthDataType).BitWidth()
	c.raw.Data = buffer(data, 1)[(data.Offset()+lo)*(bits/8):][:n*(bits/8)]
	switch {
	case t.ID() == arrow.FIXED_SIZE_BINARY:
		return c.fixed(bits / 8)
	case l.Type.IsFloat():
		return &c.raw, nil
	}
	c.raw.Phys = intLayouts[bits]
	return c.ints.Values(&c.raw, l.unit)
}

// fresh returns a writable vector like raw.
func (c *converter) fresh() *vec.Vector {
	v := c.buf.Reset(c.raw.Type, c.raw.Phys, c.raw.Len)
	v.Valid = c.raw.Valid
	return v
}

var errHugeText = fault.New(fault.Limit, "a few thousand rows, or one dictionary, hold over 4 GiB of text")

func checked(v *vec.Vector, err error) (*vec.Vector, error) {
	if err == nil && v.Type.Kind == types.Varchar {
		err = typed.CheckText(v)
	}
	return v, err
}

func byOffsets[T int32 | int64](v *vec.Vector, offsets []T, heap []byte) (*vec.Vector, error) {
	first := offsets[0]
	if v.Heap = heap[first:offsets[v.Len]]; len(v.Heap) > math.MaxUint32 {
		return nil, errHugeText
	}
	spans, start := vec.Data[vec.Span](v), first
	for i, end := range offsets[1:][:len(spans)] {
		if end < start {
			return nil, errors.New("the offsets of some text go backwards")
		}
		spans[i], start = vec.Span{Off: uint32(start - first), Len: uint32(end - start)}, end
	}
	return v, nil
}

func (c *converter) views(data arrow.ArrayData, lo int) (*vec.Vector, error) {
	v := c.fresh()
	views := slots[arrow.ViewHeader](data, lo, v.Len)
	if inPlace(v, views) {
		return v, nil
	}
	v = c.fresh()
	for i := range views {
		var b []byte
		switch view := &views[i]; {
		case !v.Valid.Has(i):
		case view.IsInline():
			b = view.InlineBytes()
		default:
			b = buffer(data, 2+int(view.BufferIndex()))[view.BufferOffset():][:view.Len()]
		}
		if len(v.Heap)+len(b) > math.MaxUint32 {
			return nil, errHugeText
		}
		c.buf.SetBytes(i, b)
	}
	return v, nil
}

// inPlace makes the views themselves the heap of v, and reports whether all their text is in them.
func inPlace(v *vec.Vector, views []arrow.ViewHeader) bool {
	const size, lengthSize = 16, 4
	spans := vec.Data[vec.Span](v)
	if len(views) > math.MaxUint32/size {
		return false
	}
	for i := range views {
		n := uint32(views[i].Len())
		if n > size-lengthSize {
			return false
		}
		spans[i] = vec.Span{Off: uint32(i*size + lengthSize), Len: n}
	}
	v.Heap = vec.Cast[byte](views)
	return true
}

func (c *converter) fixed(width int) (*vec.Vector, error) {
	v := c.fresh()
	if len(c.raw.Data) > math.MaxUint32 {
		return nil, errHugeText
	}
	for i := range v.Len {
		if v.Type.Kind == types.UUID {
			x, _ := typed.BigEndian(c.raw.Data[i*width:][:width]) // 16 bytes always fit
			vec.Cast[wide.Int128](v.Data)[i] = typed.FlipUUID(x)
		} else {
			v.Heap, vec.Cast[vec.Span](v.Data)[i] = c.raw.Data, vec.Span{Off: uint32(i * width), Len: uint32(width)}
		}
	}
	return v, nil
}

// halved reads 256-bit decimals, whose precision needs only the low half.
func (c *converter) halved(l *leaf, values [][2]wide.Int128) (*vec.Vector, error) {
	c.raw.Phys = vec.I128
	v := c.fresh()
	for i, x := range values {
		if x[1] != wide.From64(x[0].Hi>>63) && v.Valid.Has(i) {
			return nil, errors.New("a decimal has more digits than its type")
		}
		vec.Cast[wide.Int128](v.Data)[i] = x[0]
	}
	return c.ints.Values(v, l.unit)
}

func (c *converter) intervals(l *leaf, data arrow.ArrayData, t arrow.DataType, lo int) (*vec.Vector, error) {
	v := c.fresh()
	periods := vec.Data[vec.Period](v)
	switch t.ID() {
	case arrow.INTERVAL_MONTHS:
		for i, x := range slots[int32](data, lo, v.Len) {
			periods[i] = vec.Period{Months: x}
		}
	case arrow.INTERVAL_DAY_TIME:
		for i, x := range slots[arrow.DayTimeInterval](data, lo, v.Len) {
			periods[i] = vec.Period{Days: x.Days, Micros: 1000 * int64(x.Milliseconds)}
		}
	case arrow.INTERVAL_MONTH_DAY_NANO:
		for i, x := range slots[arrow.MonthDayNanoInterval](data, lo, v.Len) {
			rest := x.Nanoseconds % 1000
			periods[i] = vec.Period{Months: x.Months, Days: x.Days, Micros: x.Nanoseconds/1000 + rest>>63}
			c.ints.Cut = c.ints.Cut || rest != 0 && v.Valid.Has(i)
		}
	default:
		c.raw = vec.Flat(types.Of(types.BigInt), vec.I64, slots[int64](data, lo, v.Len))
		c.raw.Valid = v.Valid
		micros, err := c.ints.Values(&c.raw, l.unit)
		if err != nil {
			return nil, err
		}
		for i, x := range vec.Data[int64](micros) {
			periods[i] = vec.Period{Micros: x}
		}
	}
	return v, nil
}

func (c *converter) coded(l *leaf, data arrow.ArrayData, t *arrow.DictionaryType, lo int) (*vec.Vector, error) {
	n := c.raw.Len
	if d := data.Dictionary(); d != c.dictionary {
		if err := c.loadDictionary(l, d); err != nil {
			return nil, err
		}
	}
	if c.dict == nil {
		if c.raw.Valid.Count(n) > 0 {
			return nil, errCode
		}
		return c.nulls.Nulls(l.Type, n), nil
	}
	if c.soundCodes(data, t.IndexType.(arrow.FixedWidthDataType).BitWidth(), lo) {
		return &c.raw, nil
	}
	v := c.buf.Reset(l.Type, vec.I32, n)
	v.Valid, v.Dict = c.raw.Valid, c.dict
	if v.Valid == nil && c.dict.Values.Valid != nil {
		v.Valid = c.valid.Fill(n, true)
	}
	switch t.IndexType.ID() {
	case arrow.INT8:
		return v, setCodes(v, slots[int8](data, lo, n))
	case arrow.UINT8:
		return v, setCodes(v, slots[uint8](data, lo, n))
	case arrow.INT16:
		return v, setCodes(v, slots[int16](data, lo, n))
	case arrow.UINT16:
		return v, setCodes(v, slots[uint16](data, lo, n))
	case arrow.INT32, arrow.UINT32:
		return v, setCodes(v, slots[uint32](data, lo, n))
	}
	return v, setCodes(v, slots[uint64](data, lo, n))
}

// soundCodes makes raw a dictionary vector over an array's own indexes, if as signed numbers
// they are all codes of entries that are not NULL.
func (c *converter) soundCodes(data arrow.ArrayData, bits, lo int) bool {
	n, entries := c.raw.Len, c.dict.Values
	least, most := int64(-1), int64(0)
	switch {
	case entries.Valid != nil:
	case bits == 8:
		least, most = simd.Extremes(slots[int8](data, lo, n))
	case bits == 16:
		least, most = simd.Extremes(slots[int16](data, lo, n))
	case bits == 32:
		least, most = simd.Extremes(slots[int32](data, lo, n))
	}
	if least < 0 || most >= int64(entries.Len) {
		return false
	}
	c.raw.Phys, c.raw.Dict, c.raw.Data = intLayouts[bits], c.dict, buffer(data, 1)[(data.Offset()+lo)*(bits/8):][:n*(bits/8)]
	return true
}

var errCode = errors.New("a code is outside its dictionary")

func (c *converter) loadDictionary(l *leaf, d arrow.ArrayData) error {
	c.dictionary, c.dict = d, nil
	if d.Len() == 0 {
		return nil
	}
	// An entry takes at least a bit, which bounds what a damaged length can claim.
	if d.Len() > math.MaxInt32 || d.Len() > 8*len(buffer(d, 1)) {
		return errors.New("a dictionary is longer than its buffers")
	}
	if c.entries == nil {
		c.entries = new(converter)
	}
	entries, err := c.entries.array(l, l.Type, d, nil, 0, d.Len())
	if err == nil {
		own := *entries
		c.dict, c.ints.Cut = &vec.Dict{Values: &own}, c.entries.ints.Cut
	}
	return err
}

// setCodes fills in a dictionary vector. A NULL entry makes its rows NULL.
func setCodes[T int8 | uint8 | int16 | uint16 | uint32 | uint64](v *vec.Vector, indexes []T) error {
	codes, entries := vec.Data[int32](v), v.Dict.Values
	for i, index := range indexes {
		switch {
		case !v.Valid.Has(i):
			index = 0
		case uint64(index) >= uint64(entries.Len):
			return errCode
		case !entries.Valid.Has(int(index)):
			v.Valid.Clear(i)
		}
		codes[i] = int32(index)
	}
	return nil
}

package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// layouts is the form in which each physical type leaves its encoding.
var layouts = [...]vec.Phys{
	pq.Boolean: vec.I8, pq.Int32: vec.I32, pq.Int64: vec.I64, pq.Float: vec.F32, pq.Double: vec.F64,
	pq.Int96: vec.Spans, pq.ByteArray: vec.Spans, pq.FixedLenByteArray: vec.Spans,
}

// values decodes the values of one page, which leave out NULLs, in any encoding
// but by dictionary. A result is valid until the next call.
type values struct {
	leaf         *leaf
	acct         *mem.Account
	encoding     pq.Encoding
	data         []byte  // what is left of the page; all of it, if its bytes are split
	rest         *inflow // of a plain page, after data
	done         int     // how many split values have been read
	bits         hybrid
	numbers      delta  // or lengths
	prefixes     delta  // the lengths of what each value shares with the one before
	heap         []byte // values that the page does not hold in one piece
	previous     vec.Span
	longs        []int64
	spans        []vec.Span
	raw          vec.Vector
	buf, rebased vec.Buffer
	ints         typed.Ints
}

func (d *values) reset(l *leaf, acct *mem.Account, encoding pq.Encoding, data []byte, rest *inflow) (err error) {
	d.rest = rest
	d.leaf, d.acct, d.encoding, d.data, d.done, d.previous = l, acct, encoding, data, 0, vec.Span{}
	isBytes := l.physical == pq.ByteArray || l.physical == pq.FixedLenByteArray
	switch {
	case encoding == pq.Plain:
		d.bits.resetPacked(data)
	case encoding == pq.RLE && l.physical == pq.Boolean:
		data, _, err = sized(data)
		d.bits.reset(data, 1)
	case encoding == pq.ByteStreamSplit && l.width > 0:
		if len(data)%l.width != 0 {
			err = errShortPage
		}
	case encoding == pq.DeltaBinaryPacked && (l.physical == pq.Int32 || l.physical == pq.Int64):
		err = d.numbers.reset(data)
	case encoding == pq.DeltaByteArray && isBytes:
		if err = d.takeLengths(&d.prefixes); err == nil {
			err = d.takeLengths(&d.numbers)
		}
	case encoding == pq.DeltaLengthByteArray && isBytes:
		err = d.takeLengths(&d.numbers)
	default:
		err = fault.New(fault.Unsupported, "the encoding %s (%d) of %s values cannot be read", encoding, int(encoding), l.physical)
	}
	return err
}

func (d *values) takeLengths(lengths *delta) (err error) {
	if err = lengths.reset(d.data); err == nil {
		d.data, err = lengths.after()
	}
	return err
}

// sized splits off bytes that follow their own 4-byte length.
func sized(data []byte) (inside, rest []byte, err error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, errShortPage
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// read returns the next n values, n > 0, as a flat vector of the leaf's type.
func (d *values) read(n int) (*vec.Vector, error) {
	v, err := d.stored(n)
	if err != nil {
		return nil, err
	}
	return d.leaf.calendar.rebase(&d.rebased, v)
}

func (d *values) stored(n int) (*vec.Vector, error) {
	l := d.leaf
	d.raw = vec.Vector{Type: l.Type, Phys: layouts[l.physical], Len: n}
	if d.raw.Phys == vec.Spans {
		d.spans = vec.Resize(d.spans, n)
		d.raw.Data = vec.Cast[byte](d.spans)
	}
	var err error
	switch {
	case l.physical == pq.Boolean:
		return d.booleans(n)
	case d.encoding == pq.DeltaBinaryPacked:
		err = d.deltas(n)
	case d.encoding == pq.DeltaLengthByteArray || d.encoding == pq.DeltaByteArray:
		err = d.byLengths(n)
	case l.physical == pq.ByteArray:
		err = d.lengthPrefixed()
	default:
		err = d.fixed(n)
	}
	switch {
	case err != nil:
		return nil, err
	case d.raw.Phys.IsInt():
		return d.ints.Values(&d.raw, l.unit)
	case l.Type.Kind == types.Varchar:
		return &d.raw, typed.CheckText(&d.raw)
	case d.raw.Phys == vec.Spans && l.Type.Kind != types.Blob:
		return d.interpret()
	}
	return &d.raw, nil
}

func (d *values) booleans(n int) (*vec.Vector, error) {
	v := d.buf.Reset(d.leaf.Type, vec.I8, n)
	err := readPacked(&d.bits, v.Data)
	for i := range v.Data {
		v.Data[i] &= 1
	}
	v.Bounds = vec.Between(0, 1)
	return v, err
}

func (d *values) deltas(n int) error {
	d.longs = vec.Resize(d.longs, n)
	err := d.numbers.read(d.longs)
	long := vec.Flat(d.leaf.Type, vec.I64, d.longs)
	d.raw.Data = d.buf.Convert(&long, d.raw.Phys).Data
	return err
}

// fixed reads values of one width: as they lie, or from a stream for each byte.
func (d *values) fixed(n int) (err error) {
	width := d.leaf.width
	if d.data, err = d.rest.more(d.data, n*width); err != nil {
		return err
	}
	stored := len(d.data) / width
	if n > stored-d.done {
		return errShortPage
	}
	bytes := d.data[:n*width]
	if d.encoding == pq.Plain {
		d.data = d.data[n*width:]
	} else {
		if d.heap, err = mem.Extend(d.acct, d.heap[:0], n*width); err != nil {
			return err
		}
		bytes = d.heap
		for b := range width {
			for i, x := range d.data[b*stored+d.done:][:n] {
				bytes[i*width+b] = x
			}
		}
		d.done += n
	}
	if d.raw.Phys != vec.Spans {
		d.raw.Data = bytes
		return nil
	}
	d.raw.Heap = bytes
	for i := range d.spans {
		d.spans[i] = vec.Span{Off: uint32(i * width), Len: uint32(width)}
	}
	return nil
}

func (d *values) lengthPrefixed() (err error) {
	done, at := evenSpans(d.spans, d.data, 0)
	for {
		var n int
		n, at = prefixedSpans(d.spans[done:], d.data, at)
		if done += n; done == len(d.spans) && at <= len(d.data) {
			d.raw.Heap, d.data = d.data, d.data[at:]
			return nil
		}
		had := len(d.data)
		if d.data, err = d.rest.more(d.data, at+4); err != nil || len(d.data) == had {
			return cmp.Or(err, errShortPage)
		}
		n, at = evenSpans(d.spans[done:], d.data, at)
		done += n
	}
}

// prefixedSpans is evenSpans for values of any length. The last may end outside data.
func prefixedSpans(spans []vec.Span, data []byte, at int) (n, end int) {
	for i := range spans {
		if at+4 > len(data) {
			return i, at
		}
		size := binary.LittleEndian.Uint32(data[at : at+4])
		spans[i] = vec.Span{Off: uint32(at + 4), Len: size}
		at += 4 + int(size)
	}
	return len(spans), at
}

// evenSpans fills spans while the values are as long as the first, and returns how
// many they are and where they end. Finding each then need not wait for the last.
func evenSpans(spans []vec.Span, data []byte, at int) (n, end int) {
	if end = at; at+4 > len(data) {
		return 0, at
	}
	size := binary.LittleEndian.Uint32(data[at:])
	step := 4 + int(size)
	spans = spans[:min(len(spans), (len(data)-at)/step)]
	for ; n < len(spans) && binary.LittleEndian.Uint32(data[end:end+4:end+4]) == size; n, end = n+1, end+step {
		spans[n] = vec.Span{Off: uint32(end + 4), Len: size}
	}
	return n, end
}

func (d *values) byLengths(n int) error {
	d.longs = vec.Resize(d.longs, n)
	if err := d.numbers.read(d.longs); err != nil {
		return err
	}
	at := 0
	for i, long := range d.longs {
		size := uint32(long)
		d.spans[i] = vec.Span{Off: uint32(at), Len: size}
		if at += int(size); at > len(d.data) {
			return errShortPage
		}
	}
	d.raw.Heap, d.data = d.data, d.data[at:]
	if d.encoding == pq.DeltaByteArray {
		if err := d.addPrefixes(); err != nil {
			return err
		}
	}
	if d.leaf.physical == pq.FixedLenByteArray {
		for _, s := range d.spans {
			if int(s.Len) != d.leaf.width {
				return fmt.Errorf("a value of %d bytes where each has %d", s.Len, d.leaf.width)
			}
		}
	}
	return nil
}

// addPrefixes makes whole values, in the heap, of the suffixes in raw.
func (d *values) addPrefixes() (err error) {
	if err := d.prefixes.read(d.longs); err != nil {
		return err
	}
	copy(d.heap, d.heap[d.previous.Off:][:d.previous.Len])
	last := vec.Span{Len: d.previous.Len}
	d.heap = d.heap[:last.Len]
	for i, suffix := range d.spans {
		shared, at := uint32(d.longs[i]), len(d.heap)
		end := at + int(shared) + int(suffix.Len)
		if shared > last.Len || end > math.MaxInt32 {
			return errors.New("a value shares more with the one before than that has")
		}
		if d.heap, err = mem.Extend(d.acct, d.heap, end); err != nil {
			return err
		}
		copy(d.heap[at:], d.heap[last.Off:][:shared])
		copy(d.heap[at+int(shared):], d.raw.Heap[suffix.Off:])
		last = vec.Span{Off: uint32(at), Len: uint32(end - at)}
		d.spans[i] = last
	}
	d.raw.Heap, d.previous = d.heap, last
	return nil
}

// interpret turns byte strings into the numbers that they hold.
func (d *values) interpret() (*vec.Vector, error) {
	t, le := d.leaf.Type, binary.LittleEndian
	p := vec.PhysOf(t)
	if t.Kind == types.Decimal {
		p = vec.I128
	}
	v := d.buf.Reset(t, p, d.raw.Len)
	for i, s := range d.spans {
		switch b := d.raw.Heap[s.Off:][:s.Len]; t.Kind {
		case types.Float:
			vec.Cast[float32](v.Data)[i] = typed.Float16(le.Uint16(b))
		case types.Interval:
			vec.Cast[vec.Period](v.Data)[i] = vec.Period{Months: int32(le.Uint32(b)), Days: int32(le.Uint32(b[4:])), Micros: 1000 * int64(le.Uint32(b[8:]))}
		case types.Timestamp:
			// Nanoseconds and a Julian day. Spark's sums wrap at the far end of
			// the range, and so must these, to give back what it was given.
			const epochDay = 2_440_588
			vec.Cast[int64](v.Data)[i] = (int64(int32(le.Uint32(b[8:])))-epochDay)*vec.MicrosPerDay + int64(le.Uint64(b))/1000
		default:
			x, ok := typed.BigEndian(b)
			if !ok {
				return nil, errors.New("a decimal has more than 128 bits")
			}
			if t.Kind == types.UUID {
				x = typed.FlipUUID(x)
			}
			vec.Cast[wide.Int128](v.Data)[i] = x
		}
	}
	if t.Kind == types.Decimal {
		return d.ints.Values(v, typed.Unit{})
	}
	return v, nil
}

func (d *values) free() {
	mem.Free(d.acct, d.heap)
	d.heap = nil
}

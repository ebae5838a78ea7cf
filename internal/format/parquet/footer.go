package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
)

// A file is:
//
//	"PAR1"  column chunks …  footer  footer length (4 bytes)  "PAR1"
const (
	magic     = "PAR1"
	tailSize  = 8
	maxFooter = 256 << 20
)

// The structs below are the parts of the format's own that a reader needs. They
// are a tenth of the size, which counts over thousands of files, and they tell
// an absent statistic from a zero.

type footer struct {
	Schema       []pq.SchemaElement `thrift:"2,required"`
	Rows         int64              `thrift:"3,optional"`
	RowGroups    []rowGroup         `thrift:"4,required"`
	Keys         []keyValue         `thrift:"5,optional"`
	CreatedBy    []byte             `thrift:"6,optional"`
	ColumnOrders []columnOrder      `thrift:"7,optional"`
	Encryption   *struct{}          `thrift:"8,optional"`
}

type keyValue struct {
	Key   []byte `thrift:"1,optional"`
	Value []byte `thrift:"2,optional"`
}

type columnOrder struct {
	ByType  *struct{} `thrift:"1,optional"`
	IEEE754 *struct{} `thrift:"2,optional"`
}

type rowGroup struct {
	Columns []columnChunk `thrift:"1,required"`
	Rows    int64         `thrift:"3,required"`
}

type columnChunk struct {
	Path string    `thrift:"1,optional"`
	Meta chunkMeta `thrift:"3,optional"`
}

type chunkMeta struct {
	Type       pq.Type             `thrift:"1,required"`
	Codec      pq.CompressionCodec `thrift:"4,required"`
	Values     int64               `thrift:"5,required"`
	Expanded   int64               `thrift:"6,optional"`
	Size       int64               `thrift:"7,required"`
	Data       int64               `thrift:"9,required"`
	Dictionary int64               `thrift:"11,optional"`
	Statistics statistics          `thrift:"12,optional"`
	Sizes      sizes               `thrift:"16,optional"`
}

type sizes struct {
	Text int64 `thrift:"1,optional"` // of the values of a byte array, decoded
}

type statistics struct {
	SignedMax []byte             `thrift:"1,optional"`
	SignedMin []byte             `thrift:"2,optional"`
	Nulls     thrift.Null[int64] `thrift:"3,optional"`
	Distinct  int64              `thrift:"4,optional"`
	Max       []byte             `thrift:"5,optional"`
	Min       []byte             `thrift:"6,optional"`
	NaNs      thrift.Null[int64] `thrift:"9,optional"`
}

// start is the offset of a chunk's first page. Some writers put 0 for a
// dictionary that is absent, or that the data offset points to.
func (m *chunkMeta) start() int64 {
	if m.Dictionary > 0 && (m.Dictionary < m.Data || m.Data == 0) {
		return m.Dictionary
	}
	return m.Data
}

var (
	errEncrypted  = fault.New(fault.Unsupported, "encrypted Parquet files cannot be read")
	errLongFooter = fault.New(fault.Limit, "the footer would pass the limit of 256 MiB; write larger row groups, or several files")
)

// readFooter returns the bytes of a file's footer.
func readFooter(f format.File) ([]byte, error) {
	h, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer h.Close() //nolint:errcheck // it was only read
	end := make([]byte, tailSize)
	if f.Size >= int64(len(magic)+tailSize) {
		if f.Remote { // most footers then come with the same request
			end = make([]byte, min(f.Size, 32<<10))
		}
		if err := readAt(h, end, f.Size-int64(len(end))); err != nil {
			return nil, err
		}
	}
	end, tail := end[:len(end)-tailSize], end[len(end)-tailSize:]
	size := int64(binary.LittleEndian.Uint32(tail))
	switch {
	case string(tail[4:]) == "PARE":
		return nil, errEncrypted
	case string(tail[4:]) != magic:
		return nil, fault.New(fault.Input, "not a Parquet file, or one cut short: it does not end with %s", magic)
	case size > f.Size-int64(len(magic)+tailSize) || size > maxFooter:
		return nil, fmt.Errorf("a footer of %d bytes in a file of %d", size, f.Size)
	}
	data := make([]byte, size)
	missing := max(0, len(data)-len(end))
	if copy(data[missing:], end[len(end)-(len(data)-missing):]); missing == 0 {
		return data, nil
	}
	return data, readAt(h, data[:missing], f.Size-tailSize-size)
}

func readAt(r io.ReaderAt, p []byte, off int64) error {
	n, err := r.ReadAt(p, off)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return errors.New("the file is cut short")
	}
	return err
}

// maxDepth is twice the nesting of the format's deepest struct.
const maxDepth = 16

// decoder decodes Thrift structs. The library believes the lengths and the
// nesting that it reads, so its reader is wrapped to bound both.
type decoder struct {
	thrift.BytesReader
	structs *thrift.Decoder
	size    int
	open    []int32 // for each level of nesting, how many structs have yet to end
}

func newDecoder() *decoder {
	d := &decoder{BytesReader: new(thrift.CompactProtocol).NewReaderFromBytes(nil)}
	d.structs = thrift.NewDecoder(d)
	return d
}

// decode fills v, which will point into data, and returns the bytes it took.
func (d *decoder) decode(data []byte, v any) (int, error) {
	d.ResetBytes(data)
	d.size, d.open = len(data), append(d.open[:0], 1)
	err := d.structs.Decode(v)
	return d.BytesRead(), err
}

func (d *decoder) enter(structs int32) error {
	if d.open = append(d.open, structs); len(d.open) > maxDepth {
		return errors.New("metadata is nested too deeply")
	}
	return nil
}

func (d *decoder) ReadField() (thrift.Field, error) {
	f, err := d.BytesReader.ReadField()
	switch top := len(d.open) - 1; {
	case err != nil || top < 0:
	case f.Type == thrift.STRUCT:
		err = d.enter(1)
	case f.Type == thrift.STOP:
		if d.open[top]--; d.open[top] == 0 {
			d.open = d.open[:top]
		}
	}
	return f, err
}

func (d *decoder) ReadList() (thrift.List, error) {
	const maxList = 1 << 20
	l, err := d.BytesReader.ReadList()
	switch {
	case err != nil || l.Size == 0:
	case int(l.Size) > d.size-d.BytesRead():
		err = io.ErrUnexpectedEOF
	case l.Size > maxList || l.Type == thrift.LIST || l.Type == thrift.SET:
		err = errors.New("metadata holds an impossible list")
	case l.Type == thrift.STRUCT:
		err = d.enter(l.Size)
	}
	return l, err
}

func (d *decoder) ReadSet() (thrift.Set, error) {
	return thrift.Set{}, errors.New("metadata holds a set")
}

func (d *decoder) ReadMap() (thrift.Map, error) {
	return thrift.Map{}, errors.New("metadata holds a map")
}

// Discard lets the library skip a field that the structs leave out.
func (d *decoder) Discard(n int) (int, error) {
	return d.BytesReader.(interface{ Discard(int) (int, error) }).Discard(n)
}

package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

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
	RowGroups    []rowGroup         // read by decodeFooter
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

// decodeFooter reads the row groups itself. It leaves the rest, once it has been through it, to the library.
func decodeFooter(data []byte) (meta footer, err error) {
	r, rest := compact{data: data}, data
	var groups []rowGroup
	for f := r.begin(); r.next(&f, 4); {
		if f.id != 4 || groups != nil {
			r.skip(f.kind)
			continue
		}
		start := r.at
		groups = []rowGroup{}
		for n := r.structs(f); n > 0 && r.err == nil; n-- {
			groups = append(groups, decodeRowGroup(&r))
		}
		rest = slices.Concat(data[:start], []byte{byte(thrift.STRUCT)}, data[r.at:])
	}
	if r.err != nil {
		return meta, r.err
	}
	err = thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(rest)).Decode(&meta)
	meta.RowGroups = groups
	return meta, err
}

type rowGroup struct {
	Columns []columnChunk
	Rows    int64
}

func decodeRowGroup(r *compact) (g rowGroup) {
	// A chunk that is stored in less says nothing of its place.
	const shortestChunk = 8
	for f := r.begin(); r.next(&f, 1, 3); {
		switch f.id {
		case 1:
			n, start := r.structs(f), r.at
			g.Columns = make([]columnChunk, 0, min(n, (len(r.data)-r.at)/shortestChunk))
			for i := 0; i < n && r.err == nil; i++ {
				g.Columns = append(g.Columns, columnChunk{})
				if g.Columns[i].decode(r); r.at-start < shortestChunk*i {
					r.fail(errors.New("columns have no metadata"))
				}
			}
		case 3:
			integer(r, &f, &g.Rows)
		default:
			r.skip(f.kind)
		}
	}
	return g
}

type columnChunk struct {
	Elsewhere bool // in another file
	Meta      chunkMeta
}

func (c *columnChunk) decode(r *compact) {
	for f := r.begin(); r.next(&f); {
		switch f.id {
		case 1:
			c.Elsewhere = len(r.bytes(f)) > 0
		case 3:
			c.Meta.decode(r, f)
		default:
			r.skip(f.kind)
		}
	}
}

type chunkMeta struct {
	Type                   pq.Type
	Codec                  pq.CompressionCodec
	Values, Expanded, Size int64
	Data, Dictionary       int64
	Text                   int64 // the size of a byte array's values, decoded
	Statistics             statistics
}

func (m *chunkMeta) decode(r *compact, outer member) {
	for f := r.enter(outer); r.next(&f, 1, 4, 5, 7, 9); {
		switch f.id {
		case 1:
			integer(r, &f, &m.Type)
		case 4:
			integer(r, &f, &m.Codec)
		case 5:
			integer(r, &f, &m.Values)
		case 6:
			integer(r, &f, &m.Expanded)
		case 7:
			integer(r, &f, &m.Size)
		case 9:
			integer(r, &f, &m.Data)
		case 11:
			integer(r, &f, &m.Dictionary)
		case 12:
			m.Statistics.decode(r, f)
		case 16:
			for f := r.enter(f); r.next(&f); {
				if f.id == 1 {
					integer(r, &f, &m.Text)
				} else {
					r.skip(f.kind)
				}
			}
		default:
			r.skip(f.kind)
		}
	}
}

type statistics struct {
	SignedMin, SignedMax, Min, Max []byte
	Nulls, NaNs                    thrift.Null[int64]
	Distinct                       int64
}

func (s *statistics) decode(r *compact, outer member) {
	for f := r.enter(outer); r.next(&f); {
		switch f.id {
		case 1:
			s.SignedMax = r.bytes(f)
		case 2:
			s.SignedMin = r.bytes(f)
		case 3:
			s.Nulls.Valid = integer(r, &f, &s.Nulls.V)
		case 4:
			integer(r, &f, &s.Distinct)
		case 5:
			s.Max = r.bytes(f)
		case 6:
			s.Min = r.bytes(f)
		case 9:
			s.NaNs.Valid = integer(r, &f, &s.NaNs.V)
		default:
			r.skip(f.kind)
		}
	}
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

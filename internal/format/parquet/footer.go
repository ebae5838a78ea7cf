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

// footer has the parts of the format's own structs that a reader needs. They are a tenth of
// the size, which counts over thousands of files, and they tell an absent statistic from a zero.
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

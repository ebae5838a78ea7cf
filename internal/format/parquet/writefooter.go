package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/mem"
)

// The structs below are the parts of the format's own that a writer needs. The
// library's have no count of NaNs.

type writtenGroup struct {
	Columns  []writtenChunk `thrift:"1,required"`
	Expanded int64          `thrift:"2,required"`
	Rows     int64          `thrift:"3,required"`
}

type writtenChunk struct {
	Unused int64       `thrift:"2,required"`
	Meta   writtenMeta `thrift:"3,required"`
}

type writtenMeta struct {
	Type       pq.Type             `thrift:"1,required"`
	Encodings  []pq.Encoding       `thrift:"2,required"`
	Path       []string            `thrift:"3,required"`
	Codec      pq.CompressionCodec `thrift:"4,required"`
	Values     int64               `thrift:"5,required"`
	Expanded   int64               `thrift:"6,required"`
	Size       int64               `thrift:"7,required"`
	Data       int64               `thrift:"9,required"`
	Dictionary int64               `thrift:"11,optional"`
	Statistics writtenStatistics   `thrift:"12,required"`
}

type writtenStatistics struct {
	Nulls int64              `thrift:"3,required"`
	Max   []byte             `thrift:"5,optional"`
	Min   []byte             `thrift:"6,optional"`
	NaNs  thrift.Null[int64] `thrift:"9,optional"`
}

// footerWriter gathers a footer. It keeps each row group encoded, which takes a
// tenth of the memory.
type footerWriter struct {
	acct    *mem.Account
	schema  []pq.SchemaElement
	encoded []byte
	groups  int
	rows    int64
}

func (f *footerWriter) add(g *writtenGroup) error {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), g)
	if err == nil {
		f.encoded, err = mem.Append(f.acct, f.encoded, data)
	}
	f.groups, f.rows = f.groups+1, f.rows+g.Rows
	return err
}

// parts returns the end of a file of so many columns, to be written in turn.
func (f *footerWriter) parts(columns int) ([][]byte, error) {
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &struct {
		Version int32              `thrift:"1,required"`
		Schema  []pq.SchemaElement `thrift:"2,required"`
		Rows    int64              `thrift:"3,required"`
	}{1, f.schema, f.rows})
	if err != nil {
		return nil, err
	}
	// Thrift numbers a field by its distance from the one before. The row groups are
	// field 4, so 2 and 3 come out here as 6 and 7.
	tail, err := thrift.Marshal(new(thrift.CompactProtocol), &struct {
		CreatedBy string           `thrift:"2,required"`
		Orders    []pq.ColumnOrder `thrift:"3,required"`
	}{"sumac", slices.Repeat([]pq.ColumnOrder{{Value: &pq.TypeDefinedOrder{}}}, columns)})
	if err != nil {
		return nil, err
	}
	// In place of the head's closing byte: the next field, a list of structs, and its length.
	const nextIsList, structs, long = 0x19, 0x0c, 15
	head = append(head[:len(head)-1], nextIsList, byte(min(f.groups, long))<<4|structs)
	if f.groups >= long {
		head = binary.AppendUvarint(head, uint64(f.groups))
	}
	size := len(head) + len(f.encoded) + len(tail)
	if size > maxFooter {
		return nil, errLongFooter
	}
	return [][]byte{head, f.encoded, append(binary.LittleEndian.AppendUint32(tail, uint32(size)), magic...)}, nil
}

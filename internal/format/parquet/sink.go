package parquet

import (
	"encoding/binary"
	"io"

	old "github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Rows are encoded a block at a time, so a row group is held only compressed.
var blockSize = typed.Size{Rows: pageRows, Bytes: 4 << 20}

const (
	// groupBlocks to a row group gives readers many of those to share.
	groupBlocks = 4
	// footerBytes is about what the footer takes in memory for each column of a row group.
	footerBytes = 1 << 10
)

// NewSink returns a sink that writes a Parquet file to w.
func NewSink(env *flow.Env, w io.Writer, schema []types.Field) (format.Sink, error) {
	fw := &fileWriter{env: env, w: w, fields: typed.Distinct(schema), chunks: make([]chunk, len(schema))}
	fw.encoders = make([]encoder, min(len(schema), env.Pool.Threads()))
	fw.meta = pq.FileMetaData{Version: 1, CreatedBy: "sumac", RowGroups: []pq.RowGroup{}}
	fw.meta.Schema = append(fw.meta.Schema, pq.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(schema)))})
	for i, f := range fw.fields {
		fw.chunks[i] = chunk{acct: env.Mem, field: f}
		fw.chunks[i].reset()
		fw.meta.Schema = append(fw.meta.Schema, elements(f)...)
		fw.meta.ColumnOrders = append(fw.meta.ColumnOrders, pq.ColumnOrder{Value: &pq.TypeDefinedOrder{}})
	}
	return typed.NewSink(env, schema, blockSize, fw), nil
}

type fileWriter struct {
	env      *flow.Env
	w        io.Writer
	offset   int64
	fields   []types.Field
	meta     pq.FileMetaData
	encoders []encoder // by worker
	chunks   []chunk   // by column
	blocks   int       // in the open row group
	rows     int64
	footer   mem.Scratch
}

func (fw *fileWriter) write(p []byte) error {
	n, err := fw.w.Write(p)
	fw.offset += int64(n)
	return err
}

func (fw *fileWriter) begin() error {
	if fw.offset > 0 {
		return nil
	}
	return fw.write([]byte(magic))
}

// Block adds pages to every column of the open row group.
func (fw *fileWriter) Block(cols []*vec.Vector) error {
	fw.blocks, fw.rows = fw.blocks+1, fw.rows+int64(cols[0].Len)
	err := fw.eachChunk(func(e *encoder, i int) error { return e.add(&fw.chunks[i], cols[i]) })
	if err != nil || fw.blocks < groupBlocks {
		return err
	}
	return fw.endGroup()
}

// eachChunk calls fn with the number of each column, in parallel.
func (fw *fileWriter) eachChunk(fn func(e *encoder, column int) error) error {
	return fw.env.Pool.For(len(fw.chunks), len(fw.encoders), func(worker, i int) error {
		return typed.InColumn(fn(&fw.encoders[worker], i), fw.fields[i].Name)
	})
}

func (fw *fileWriter) endGroup() error {
	err := fw.eachChunk(func(e *encoder, i int) error { return e.finish(&fw.chunks[i]) })
	if err == nil {
		err = fw.footer.Cover(fw.env.Mem, (len(fw.meta.RowGroups)+1)*len(fw.chunks)*footerBytes)
	}
	if err == nil {
		err = fw.begin()
	}
	if err != nil {
		return err
	}
	group := pq.RowGroup{NumRows: fw.rows, Ordinal: int16(len(fw.meta.RowGroups))}
	for i := range fw.chunks {
		c := &fw.chunks[i]
		if len(c.head) > 0 {
			c.meta.DictionaryPageOffset = fw.offset
			if err := fw.write(c.head); err != nil {
				return err
			}
		}
		c.meta.DataPageOffset = fw.offset
		if err := fw.write(c.data); err != nil {
			return err
		}
		group.TotalByteSize += c.meta.TotalUncompressedSize
		group.Columns = append(group.Columns, pq.ColumnChunk{MetaData: c.meta})
		c.reset()
	}
	fw.meta.NumRows += group.NumRows
	fw.meta.RowGroups = append(fw.meta.RowGroups, group)
	fw.blocks, fw.rows = 0, 0
	return nil
}

func (fw *fileWriter) free() {
	for i := range fw.chunks {
		fw.chunks[i].free()
	}
	for i := range fw.encoders {
		fw.encoders[i].scratch.Release(fw.env.Mem)
	}
	fw.footer.Release(fw.env.Mem)
}

func (fw *fileWriter) Finish() error {
	defer fw.free()
	if fw.blocks > 0 {
		if err := fw.endGroup(); err != nil {
			return err
		}
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &fw.meta)
	if err == nil {
		err = fw.begin()
	}
	if err != nil {
		return err
	}
	return fw.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
}

// elements returns a column's part of the schema.
func elements(f types.Field) []pq.SchemaElement {
	if f.Type.Kind != types.List {
		return []pq.SchemaElement{element(f.Name, f.Type)}
	}
	one := thrift.New[int32](1)
	return []pq.SchemaElement{
		{
			Name: f.Name, RepetitionType: thrift.New(pq.Optional), NumChildren: one,
			LogicalType: pq.LogicalType{Value: &pq.ListType{}}, ConvertedType: thrift.New(old.List),
		},
		{Name: "list", RepetitionType: thrift.New(pq.Repeated), NumChildren: one},
		element("element", f.Type.ElemType()),
	}
}

// written is how each kind is stored. Times have no older annotation, since
// that would say that they are instants in UTC.
var written = map[types.Kind]struct {
	physical  pq.Type
	length    int32
	logical   pq.LogicalTypeValue
	converted thrift.Null[old.ConvertedType]
}{
	types.Null:        {physical: pq.Int32, logical: &pq.NullType{}},
	types.Boolean:     {physical: pq.Boolean},
	types.TinyInt:     {physical: pq.Int32, logical: converted[old.Int8], converted: thrift.New(old.Int8)},
	types.SmallInt:    {physical: pq.Int32, logical: converted[old.Int16], converted: thrift.New(old.Int16)},
	types.Integer:     {physical: pq.Int32},
	types.BigInt:      {physical: pq.Int64},
	types.Float:       {physical: pq.Float},
	types.Double:      {physical: pq.Double},
	types.Decimal:     {physical: pq.FixedLenByteArray, length: 16, converted: thrift.New(old.Decimal)},
	types.Varchar:     {physical: pq.ByteArray, logical: &pq.StringType{}, converted: thrift.New(old.UTF8)},
	types.Blob:        {physical: pq.ByteArray},
	types.UUID:        {physical: pq.FixedLenByteArray, length: uuidSize, logical: &pq.UUIDType{}},
	types.Date:        {physical: pq.Int32, logical: &pq.DateType{}, converted: thrift.New(old.Date)},
	types.Time:        {physical: pq.Int64, logical: &pq.TimeType{Unit: micros}},
	types.Timestamp:   {physical: pq.Int64, logical: &pq.TimestampType{Unit: micros}},
	types.TimestampNS: {physical: pq.Int64, logical: &pq.TimestampType{Unit: nanos}},
	types.Interval:    {physical: pq.FixedLenByteArray, length: intervalSize, converted: thrift.New(old.Interval)},
}

func element(name string, t types.Type) pq.SchemaElement {
	t = typed.Stored(t)
	w := written[t.Kind]
	e := pq.SchemaElement{Name: name, RepetitionType: thrift.New(pq.Optional), ConvertedType: w.converted}
	if t.Kind == types.Decimal {
		e.Precision, e.Scale = thrift.New(int32(t.Precision)), thrift.New(int32(t.Scale))
		if w.logical = annotation(&e); vec.PhysOf(t) == vec.I64 {
			w.physical, w.length = pq.Int64, 0
		}
	}
	e.Type, e.LogicalType.Value = thrift.New(w.physical), w.logical
	e.TypeLength = thrift.Null[int32]{V: w.length, Valid: w.length > 0}
	return e
}

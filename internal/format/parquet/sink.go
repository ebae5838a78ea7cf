package parquet

import (
	"io"

	old "github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/fault"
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
	// An encoder takes up to encoderBytes for a usual page.
	encoderBytes, encodersPerShare = 3 << 20, 8
)

// NewSink returns a sink that writes a Parquet file to w.
func NewSink(env *flow.Env, w io.Writer, schema []types.Field, options format.WriteOptions) (format.Sink, error) {
	codec, ok := writtenCodecs[options.Compression]
	if !ok {
		return nil, fault.New(fault.Unsupported, "Parquet has no compression %q; it takes zstd, snappy, gzip, brotli, lz4 or none", options.Compression)
	}
	fw := &fileWriter{env: env, w: w, fields: typed.Distinct(schema), groupRows: int64(options.GroupRows)}
	layout := schemaWriter{elements: []pq.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(schema)))}}}
	for i, f := range fw.fields {
		if err := layout.add(route{column: i}, f.Name, f.Type, pq.Optional); err != nil {
			return nil, typed.InColumn(err, f.Name)
		}
	}
	for _, r := range layout.routes {
		fw.chunks = append(fw.chunks, newChunk(env.Mem, r, codec))
	}
	affordable := int(max(1, env.Mem.Share()/encodersPerShare/encoderBytes))
	fw.encoders = make([]encoder, min(len(fw.chunks), env.Pool.Threads(), affordable))
	fw.footer = footerWriter{acct: env.Mem, schema: layout.elements}
	size := blockSize
	size.Every = options.GroupRows
	return typed.NewSink(env, schema, size, fw), nil
}

type fileWriter struct {
	env       *flow.Env
	w         io.Writer
	offset    int64
	fields    []types.Field
	footer    footerWriter
	groupRows int64     // 0 to end a row group after groupBlocks
	encoders  []encoder // by worker
	chunks    []chunk   // by flat value
	blocks    int       // in the open row group
	rows      int64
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
	err := fw.eachChunk(func(e *encoder, i int) error { return e.add(&fw.chunks[i], cols[fw.chunks[i].route.column]) })
	if err != nil || fw.rows < fw.groupRows || fw.groupRows == 0 && fw.blocks < groupBlocks {
		return err
	}
	return fw.endGroup()
}

// eachChunk calls fn with the number of each chunk, in parallel.
func (fw *fileWriter) eachChunk(fn func(e *encoder, chunk int) error) error {
	return fw.env.Pool.For(len(fw.chunks), len(fw.encoders), func(worker, i int) error {
		return typed.InColumn(fn(&fw.encoders[worker], i), fw.fields[fw.chunks[i].route.column].Name)
	})
}

func (fw *fileWriter) endGroup() error {
	err := fw.eachChunk(func(e *encoder, i int) error { return e.finish(&fw.chunks[i]) })
	if err == nil {
		err = fw.begin()
	}
	if err != nil {
		return err
	}
	group := writtenGroup{Rows: fw.rows, Columns: make([]writtenChunk, len(fw.chunks))}
	for i := range fw.chunks {
		c := &fw.chunks[i]
		if len(c.head) > 0 {
			c.meta.Dictionary = fw.offset
			if err := fw.write(c.head); err != nil {
				return err
			}
		}
		c.meta.Data = fw.offset
		if err := fw.write(c.data); err != nil {
			return err
		}
		group.Expanded, group.Columns[i].Meta = group.Expanded+c.meta.Expanded, c.meta
	}
	err = fw.footer.add(&group)
	for i := range fw.chunks {
		fw.chunks[i].reset()
	}
	fw.blocks, fw.rows = 0, 0
	return err
}

func (fw *fileWriter) free() {
	for i := range fw.chunks {
		fw.chunks[i].free()
	}
	for i := range fw.encoders {
		fw.encoders[i].scratch.Release(fw.env.Mem)
	}
	mem.Free(fw.env.Mem, fw.footer.encoded)
}

func (fw *fileWriter) Finish() error {
	defer fw.free()
	if fw.blocks > 0 {
		if err := fw.endGroup(); err != nil {
			return err
		}
	}
	parts, err := fw.footer.parts(len(fw.chunks))
	if err == nil {
		err = fw.begin()
	}
	for _, part := range parts {
		if err == nil && len(part) > 0 {
			err = fw.write(part)
		}
	}
	return err
}

// written is how each kind is stored. The older annotations of times mean UTC,
// but the specification asks for them on local ones too, for readers that know no other.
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
	types.Time:        {physical: pq.Int64, logical: &pq.TimeType{Unit: micros}, converted: thrift.New(old.TimeMicros)},
	types.Timestamp:   {physical: pq.Int64, logical: &pq.TimestampType{Unit: micros}, converted: thrift.New(old.TimestampMicros)},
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
	if t.IsZoned() {
		w.logical = &pq.TimestampType{Unit: w.logical.(*pq.TimestampType).Unit, IsAdjustedToUTC: true}
	}
	e.Type, e.LogicalType.Value = thrift.New(w.physical), w.logical
	e.TypeLength = thrift.Null[int32]{V: w.length, Valid: w.length > 0}
	return e
}

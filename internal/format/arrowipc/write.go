package arrowipc

import (
	"bytes"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// batchSize is small in bytes because a batch is copied several times on its way out.
var batchSize = typed.Size{Rows: 1 << 16, Bytes: 2 << 20}

// NewFileSink returns a sink that writes an Arrow IPC file to w.
func NewFileSink(env *flow.Env, w io.Writer, fields []types.Field, options format.WriteOptions) (format.Sink, error) {
	return newSink(env, fields, options, func(opts ...ipc.Option) (batchWriter, error) { return ipc.NewFileWriter(w, opts...) })
}

// NewStreamSink returns a sink that writes an Arrow IPC stream to w.
func NewStreamSink(env *flow.Env, w io.Writer, fields []types.Field, options format.WriteOptions) (format.Sink, error) {
	return newSink(env, fields, options, func(opts ...ipc.Option) (batchWriter, error) { return ipc.NewWriter(w, opts...), nil })
}

type batchWriter interface {
	Write(arrow.RecordBatch) error
	Close() error
}

func newSink(env *flow.Env, fields []types.Field, options format.WriteOptions, open func(...ipc.Option) (batchWriter, error)) (format.Sink, error) {
	schema := Schema(typed.Distinct(fields), nil)
	opts := []ipc.Option{ipc.WithSchema(schema)}
	switch options.Compression {
	case "", "none":
	case "zstd":
		opts = append(opts, ipc.WithZstd())
	case "lz4":
		opts = append(opts, ipc.WithLZ4())
	default:
		return nil, fault.New(fault.Unsupported, "Arrow has no compression %q; it takes zstd, lz4 or none", options.Compression)
	}
	out, err := open(opts...)
	if err != nil {
		return nil, err
	}
	size := batchSize
	if options.GroupRows > 0 {
		size = typed.Size{Rows: options.GroupRows, Bytes: math.MaxInt32}
	}
	return typed.NewSink(env, fields, size, &blockWriter{acct: env.Mem, schema: schema, out: out}), nil
}

type blockWriter struct {
	Builder
	acct    *mem.Account
	scratch mem.Scratch
	schema  *arrow.Schema
	out     batchWriter
}

func (w *blockWriter) Block(cols []*vec.Vector) error {
	size := 0
	for _, v := range cols {
		size += buildBytes(v)
	}
	if err := w.scratch.Cover(w.acct, size); err != nil {
		return err
	}
	batch, err := w.Batch(w.schema, cols)
	if err != nil {
		return err
	}
	defer batch.Release()
	return w.out.Write(batch)
}

func (w *blockWriter) Finish() error {
	w.scratch.Release(w.acct)
	return w.out.Close()
}

// buildBytes is about what a Builder takes for a flat vector that holds only its own rows.
func buildBytes(v *vec.Vector) int {
	size := 2*v.Len*vec.PhysOf(v.Type).Size() + len(v.Heap)
	for _, child := range v.Children() {
		size += 8*child.Len + len(child.Data) + buildBytes(child)
	}
	return size
}

// Builder copies vectors into Arrow arrays. The zero Builder is ready.
type Builder struct {
	canonical, child vec.Buffer
	walk             vec.Walk
	inner            *Builder
}

// Batch returns a record batch of cols, which has a schema from Schema and its
// own memory. Equal values give equal bytes.
func (b *Builder) Batch(schema *arrow.Schema, cols []*vec.Vector) (arrow.RecordBatch, error) {
	arrays := make([]arrow.Array, len(cols))
	for i, v := range cols {
		data, err := b.data(schema.Field(i).Type, v)
		if err != nil {
			return nil, typed.InColumn(err, schema.Field(i).Name)
		}
		arrays[i] = array.MakeFromData(data)
	}
	return array.NewRecordBatch(schema, arrays, int64(cols[0].Len)), nil
}

func (b *Builder) data(t arrow.DataType, v *vec.Vector) (arrow.ArrayData, error) {
	n, p := v.Len, vec.PhysOf(v.Type)
	switch v.Type.Kind {
	case types.Null:
		return array.NewData(t, n, []*memory.Buffer{nil}, nil, n, 0), nil
	case types.Decimal:
		p = vec.I128
	}
	v, err := typed.Canonical(&b.canonical, v, p)
	if err != nil {
		return nil, err
	}
	nulls, buffers := n-v.Valid.Count(n), []*memory.Buffer{nil}
	add := func(data []byte) { buffers = append(buffers, memory.NewBufferBytes(data)) }
	if nulls > 0 {
		words := make([]uint64, vec.Words(n))
		for w := range words {
			words[w] = v.Valid.Word(w, n)
		}
		buffers[0] = memory.NewBufferBytes(vec.Cast[byte](words))
	}
	var children []arrow.ArrayData
	if v.Type.IsNested() {
		if children, err = b.children(t.(arrow.NestedType), v); err != nil {
			return nil, err
		}
	}
	if v.Type.Kind == types.Struct {
		return array.NewData(t, n, buffers, children, nulls, 0), nil
	}
	if p != vec.Spans {
		data, err := fixedData(v)
		if err != nil {
			return nil, err
		}
		add(data)
		return array.NewData(t, n, buffers, nil, nulls, 0), nil
	}
	spans, offsets, total := vec.Data[vec.Span](v), make([]int32, n+1), 0
	for i, s := range spans {
		if total += int(s.Len); total > math.MaxInt32 {
			return nil, fault.New(fault.Value, "an Arrow array cannot hold over 2 GiB")
		}
		offsets[i+1] = int32(total)
	}
	add(vec.Cast[byte](offsets))
	if v.Type.IsBytes() {
		heap := make([]byte, total)
		for i, s := range spans {
			copy(heap[offsets[i]:], v.Heap[s.Off:][:s.Len])
		}
		add(heap)
	}
	return array.NewData(t, n, buffers, children, nulls, 0), nil
}

func fixedData(v *vec.Vector) ([]byte, error) {
	switch v.Type.Kind {
	case types.Boolean:
		packed := make([]byte, (v.Len+7)/8)
		for i, bit := range v.Data {
			packed[i>>3] |= bit << (i & 7)
		}
		return packed, nil
	case types.UUID:
		data := make([]byte, 0, len(v.Data))
		for _, x := range vec.Data[wide.Int128](v) {
			data = typed.AppendBigEndian(data, typed.FlipUUID(x))
		}
		return data, nil
	case types.Interval:
		values := make([]arrow.MonthDayNanoInterval, v.Len)
		for i, p := range vec.Data[vec.Period](v) {
			if !wide.Mul64(p.Micros, 1000).IsInt64() {
				return nil, fault.New(fault.Value, "%s does not fit Arrow's intervals, which count nanoseconds; use epoch()", v.Value(i))
			}
			values[i] = arrow.MonthDayNanoInterval{Months: p.Months, Days: p.Days, Nanoseconds: 1000 * p.Micros}
		}
		return vec.Cast[byte](values), nil
	}
	return bytes.Clone(v.Data), nil
}

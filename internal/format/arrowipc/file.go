package arrowipc

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// File is an IPC file or stream whose messages have been found.
type File struct {
	format.File
	Schema *arrow.Schema
	index
	batches []int // which of the messages are record batches
}

// OpenFile reads the metadata of f.
func OpenFile(env *flow.Env, f format.File) (*File, error) {
	h, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer h.Close() //nolint:errcheck // it was only read
	x := indexer{env: env, file: h, size: f.Size}
	if err := guard(x.build); err != nil {
		return nil, typed.Place(err, title, f.Name, "")
	}
	file := &File{File: f, index: x.index}
	for i, m := range file.messages {
		if m.kind == ipc.MessageRecordBatch {
			file.batches = append(file.batches, i)
		}
	}
	r, err := ipc.NewReaderFromMessageReader(&Reader{file: file})
	if err != nil {
		return nil, typed.Place(err, title, f.Name, "")
	}
	defer r.Release()
	file.Schema = r.Schema()
	return file, nil
}

// guard returns a panic in fn, which damaged offsets cause, as an error.
func guard(fn func() error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("its parts do not fit together (%w)", r)
		default:
			err = fmt.Errorf("%v", r)
		}
	}()
	return fn()
}

// Batches is the number of record batches.
func (f *File) Batches() int { return len(f.batches) }

// Rows is the number of rows in a record batch.
func (f *File) Rows(batch int) int64 { return f.messages[f.batches[batch]].rows }

// Reader reads record batches of one file, in ascending order. The library sees
// it as a stream of the schema, the dictionaries and only those batches.
type Reader struct {
	file       *File
	handle     format.Handle
	alloc      allocator
	decoder    *ipc.Reader
	sentSchema bool
	next, want int // among the file's messages
	last       *ipc.Message
}

// NewReader opens f, and takes its buffers from acct.
func (f *File) NewReader(acct *mem.Account) (*Reader, error) {
	h, err := f.Open()
	if err != nil {
		return nil, err
	}
	r := &Reader{file: f, handle: h, alloc: allocator{acct}}
	// The schema has decoded once already, and is not read until it is needed.
	r.decoder, err = ipc.NewReaderFromMessageReader(r, ipc.WithAllocator(r.alloc), ipc.WithDelayReadSchema(true))
	return r, err
}

// Batch returns a record batch, valid until the next call.
func (r *Reader) Batch(i int) (arrow.RecordBatch, error) {
	if r.want = r.file.batches[i]; !r.decoder.Next() {
		return nil, typed.Place(cmp.Or(r.decoder.Err(), errors.New("a batch is missing")), title, r.file.Name, "")
	}
	return r.decoder.RecordBatch(), nil
}

// Close gives back the file and the buffers.
func (r *Reader) Close() {
	r.decoder.Release()
	_ = r.handle.Close() // it was only read
}

// Message is for the library, as are Retain and Release.
func (r *Reader) Message() (*ipc.Message, error) {
	r.Release()
	if !r.sentSchema {
		r.sentSchema = true
		return ipc.NewMessage(memory.NewBufferBytes(r.file.schema), memory.NewBufferBytes(nil)), nil
	}
	for r.next < r.want && r.file.messages[r.next].kind == ipc.MessageRecordBatch {
		r.next++
	}
	if r.next > r.want {
		return nil, io.ErrUnexpectedEOF
	}
	m := r.file.messages[r.next]
	r.next++
	meta, body := make([]byte, m.metaLen), memory.NewResizableBuffer(r.alloc)
	defer body.Release()
	body.Resize(int(m.bodyLen))
	if err := cmp.Or(readAt(r.handle, meta, m.meta), readAt(r.handle, body.Bytes(), m.body)); err != nil {
		return nil, err
	}
	if kind, _, rows := checkMessage(meta); kind != m.kind || rows != m.rows {
		return nil, errors.New("the file changed while it was being read")
	}
	r.last = ipc.NewMessage(memory.NewBufferBytes(meta), body)
	return r.last, nil
}

// Retain does nothing.
func (r *Reader) Retain() {}

// Release lets go of the last message.
func (r *Reader) Release() {
	if r.last != nil {
		r.last.Release()
		r.last = nil
	}
}

// allocator charges the library's buffers to an account. It can only fail by a
// panic, which the library turns back into the error.
type allocator struct{ acct *mem.Account }

func (a allocator) Allocate(size int) []byte { return a.Reallocate(size, nil) }

func (a allocator) Reallocate(size int, b []byte) []byte {
	if int64(size) > a.acct.Budget().Limit() {
		panic(a.acct.Reserve(int64(size)))
	}
	b, err := mem.Grow(a.acct, b, size)
	if err != nil {
		panic(err)
	}
	return b
}

func (a allocator) Free(b []byte) { mem.Free(a.acct, b) }

// Columns makes vectors of the columns of record batches that have no structs.
type Columns struct {
	leaves     []leaf
	converters []converter
}

// NewColumns returns the Columns for batches of one schema.
func NewColumns(schema *arrow.Schema) *Columns {
	leaves := flatten(schema.Fields(), "", nil)
	return &Columns{leaves, make([]converter, len(leaves))}
}

// Vector returns n rows of column i, from row lo, valid until that column's next.
func (c *Columns) Vector(batch arrow.RecordBatch, i, lo, n int) (v *vec.Vector, err error) {
	err = guard(func() error {
		v, err = c.converters[i].column(&c.leaves[i], batch, lo, n)
		return err
	})
	return v, err
}

package arrowipc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
)

// ipcFile is an IPC file or stream whose messages have been found.
type ipcFile struct {
	format.File
	Schema *arrow.Schema
	index
	batches []int // which of the messages are record batches
}

// openFile reads the metadata of f.
func openFile(env *flow.Env, f format.File) (*ipcFile, error) {
	h, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer h.Close() //nolint:errcheck // it was only read
	x := indexer{env: env, file: h, size: f.Size}
	if err := guard("the metadata of a message points outside it", x.build); err != nil {
		return nil, typed.Place(err, title, f.Name, "")
	}
	file := &ipcFile{File: f, index: x.index}
	for i, m := range file.messages {
		if m.kind == ipc.MessageRecordBatch {
			file.batches = append(file.batches, i)
		}
	}
	r, err := ipc.NewReaderFromMessageReader(&batchReader{file: file})
	if err != nil {
		return nil, typed.Place(explain("the schema does not decode", err), title, f.Name, "")
	}
	defer r.Release()
	file.Schema = r.Schema()
	return file, nil
}

// guard returns a panic in fn, which damaged offsets cause, as an error that says what.
func guard(what string, fn func() error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case error:
			err = explain(what, r)
		default:
			err = explain(what, fmt.Errorf("%v", r))
		}
	}()
	return fn()
}

// explain puts what is wrong with a file in place of a panic's text, which the library
// passes on as an error, and which speaks of Go's slices rather than of the file.
func explain(what string, err error) error {
	if own, ok := errors.AsType[*fault.Error](err); ok {
		return own
	}
	if _, ok := errors.AsType[runtime.Error](err); ok || strings.Contains(err.Error(), "runtime error") || strings.Contains(err.Error(), "interface conversion") {
		return errors.New(what)
	}
	return err
}

// rows is the number of rows in a record batch.
func (f *ipcFile) rows(batch int) int64 { return f.messages[f.batches[batch]].rows }

// batchReader reads record batches of one file, in ascending order. The library sees
// it as a stream of the schema, the dictionaries and only those batches.
type batchReader struct {
	file       *ipcFile
	handle     format.Handle
	alloc      allocator
	decoder    *ipc.Reader
	sentSchema bool
	next, want int // among the file's messages
	last       *ipc.Message
}

// held is about the most that reading one record batch takes.
func (f *ipcFile) held() (most int64) {
	const usualRatio = 5
	for _, m := range f.messages {
		if m.compressed {
			m.bodyLen *= usualRatio
		}
		most = max(most, m.bodyLen)
	}
	return most
}

// newReader opens f, and takes its buffers from acct.
func (f *ipcFile) newReader(acct *mem.Account) (*batchReader, error) {
	h, err := f.Open()
	if err != nil {
		return nil, err
	}
	r := &batchReader{file: f, handle: h, alloc: allocator{acct}}
	// The schema has decoded once already, and is not read until it is needed.
	r.decoder, err = ipc.NewReaderFromMessageReader(r, ipc.WithAllocator(r.alloc), ipc.WithDelayReadSchema(true))
	return r, err
}

// batch returns a record batch, valid until the next call.
func (r *batchReader) batch(i int) (arrow.RecordBatch, error) {
	if r.want = r.file.batches[i]; !r.decoder.Next() {
		err := cmp.Or(r.decoder.Err(), errors.New("a batch is missing"))
		return nil, typed.Place(explain(fmt.Sprintf("the buffers of record batch %d do not fit its rows and types", i), err), title, r.file.Name, "")
	}
	return r.decoder.RecordBatch(), nil
}

// close gives back the file and the buffers.
func (r *batchReader) close() {
	r.decoder.Release()
	_ = r.handle.Close() // it was only read
}

// Message is for the library, as are Retain and Release.
func (r *batchReader) Message() (*ipc.Message, error) {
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
func (r *batchReader) Retain() {}

// Release lets go of the last message.
func (r *batchReader) Release() {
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

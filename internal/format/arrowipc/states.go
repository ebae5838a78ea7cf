package arrowipc

import (
	"cmp"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/states"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// States keeps partial states in an IPC stream. Its last record batch has no
// rows, and in its metadata the checksum of every byte before it. Without that,
// a stream that was cut between two batches would pass for a whole one.
var States = states.Codec{NewSink: newStateSink, Inspect: inspectStates, Open: Open}

const checksumKey = "sumac.crc32c"

// stateBatchSize is small because many shards may each be filling one.
var stateBatchSize = typed.Size{Rows: 1 << 15, Bytes: 512 << 10}

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func spellChecksum(sum hash.Hash32) string { return fmt.Sprintf("%08x", sum.Sum32()) }

func newStateSink(env *flow.Env, w io.Writer, h states.Header, fields []types.Field) (format.Sink, error) {
	keys, values, err := h.Metadata()
	if err != nil {
		return nil, err
	}
	metadata := arrow.NewMetadata(keys, values)
	sw := &stateWriter{fields: fields, sum: newChecksum()}
	sw.acct, sw.schema = env.Mem, Schema(fields, &metadata)
	sw.out = ipc.NewWriter(io.MultiWriter(w, sw.sum), ipc.WithSchema(sw.schema))
	return typed.NewSink(env, fields, stateBatchSize, sw), nil
}

type stateWriter struct {
	blockWriter
	fields  []types.Field
	sum     hash.Hash32
	started bool
}

func (w *stateWriter) Block(cols []*vec.Vector) error {
	w.started = true
	return w.blockWriter.Block(cols)
}

func (w *stateWriter) Finish() error {
	cols := make([]*vec.Vector, len(w.fields))
	for i, f := range w.fields {
		cols[i] = vec.FromValues(f.Type, nil)
	}
	empty, err := w.Batch(w.schema, cols)
	if err == nil && !w.started {
		err = w.out.Write(empty) // the schema is written only with a batch
	}
	if err != nil {
		return err
	}
	seal := arrow.NewMetadata([]string{checksumKey}, []string{spellChecksum(w.sum)})
	if err := w.out.Write(array.NewRecordBatchWithMetadata(w.schema, empty.Columns(), 0, seal)); err != nil {
		return err
	}
	return w.out.Close()
}

func inspectStates(env *flow.Env, f format.File) (part states.Part, err error) {
	defer func() { err = typed.Place(err, "partial-state", f.Name, "") }()
	file, err := openFile(env, f)
	if errors.Is(err, errNotArrow) {
		return part, states.ErrOtherFile
	} else if err != nil {
		return part, err
	}
	part.File = f
	if part.Header, err = states.ParseHeader(file.Schema.Metadata().ToMap()); err != nil {
		return part, err
	}
	for _, l := range flatten(file.Schema.Fields()) {
		part.Fields = append(part.Fields, l.Field)
	}
	return part, file.verify(env)
}

func (f *ipcFile) verify(env *flow.Env) error {
	last := len(f.batches) - 1
	if last < 0 || f.rows(last) != 0 {
		return errCutShort
	}
	r, err := f.newReader(env.Mem)
	if err != nil {
		return err
	}
	defer r.close()
	batch, err := r.batch(last)
	if err != nil {
		return err
	}
	var want string
	if sealed, ok := batch.(arrow.RecordBatchWithMetadata); ok {
		want, _ = sealed.Metadata().GetValue(checksumKey)
	}
	const step = 256 << 10
	end := f.messages[f.batches[last]].meta - 2*wordSize
	sum, buf := newChecksum(), make([]byte, min(step, end))
	for off := int64(0); off < end; off += step {
		data := buf[:min(step, end-off)]
		if err := cmp.Or(env.Ctx.Err(), readAt(r.handle, data, off)); err != nil {
			return err
		}
		sum.Write(data)
	}
	if spellChecksum(sum) != want {
		return errors.New("the checksum does not match")
	}
	return nil
}

// Package output writes a result: to a writer, to a file, or to a folder with a file
// for each partition. It reads COPY's options and picks the format's sink.
//
// Rows are encoded in parallel and written in order, so the bytes depend on the rows
// alone. A file or a folder changes only when its Draft is published.
package output

import (
	"cmp"
	"io"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/format/render"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Writer writes the results of one statement.
type Writer struct {
	Env   *flow.Env
	Files files.Config
	// Verify returns the error that it is given, or one that better explains it, or
	// says that the rows read so far are not sound. No row leaves before it has passed.
	Verify func(error) error
}

// Write writes rows to w, as CSV if no format is named, and counts them.
func (x Writer) Write(w io.Writer, o Options, schema []types.Field, rows flow.Stream) (int64, error) {
	o.Format = strings.ToLower(cmp.Or(o.Format, "csv"))
	sink, err := x.sink(x.Env, w, o, schema)
	if err != nil {
		return 0, err
	}
	return x.Pour(sink, rows)
}

// Pour passes rows to a sink and finishes it.
func (x Writer) Pour(sink format.Sink, rows flow.Stream) (int64, error) {
	var count atomic.Int64
	err := flow.Ordered(x.Env, rows, func() flow.Stage { return &encoder{Stage: sink.Encoder(), verify: x.Verify, rows: &count} })
	if err = x.Verify(err); err != nil {
		return 0, err
	}
	return count.Load(), sink.Finish()
}

func (x Writer) sink(env *flow.Env, w io.Writer, o Options, schema []types.Field) (format.Sink, error) {
	if files.IsBinary(o.Format) {
		return x.Files.Sink(env, o.Format, w, schema, o.WriteOptions)
	}
	var packer io.WriteCloser
	switch o.Compression {
	case "gzip":
		packer = gzip.NewWriter(w)
	case "zstd":
		packer, _ = zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) // the option is valid
	default:
		return render.New(env, o.Format, w, schema, o.Options)
	}
	sink, err := render.New(env, o.Format, packer, schema, o.Options)
	return packedSink{sink, packer}, err
}

type packedSink struct {
	format.Sink
	packer io.Closer
}

func (s packedSink) Finish() error {
	if err := s.Sink.Finish(); err != nil {
		return err
	}
	return s.packer.Close()
}

// An encoder gives a sink's stage only selected rows, known to be sound.
type encoder struct {
	flow.Stage
	verify  func(error) error
	rows    *atomic.Int64
	compact vec.Compactor
}

func (e *encoder) Add(b *vec.Batch) (full bool, err error) {
	if b = e.compact.Compact(b); b.Len == 0 {
		return false, nil
	}
	e.rows.Add(int64(b.Len))
	return e.Stage.Add(b)
}

func (e *encoder) Flush() error {
	if err := e.verify(nil); err != nil {
		return err
	}
	return e.Stage.Flush()
}

// Draft is a file or a folder that is being written.
type Draft struct {
	objstore.Pending
	// Direct says that what is written cannot be taken back.
	Direct bool
	// Fill writes the rows and counts them.
	Fill func(rows flow.Stream) (int64, error)
}

// Create starts to write rows of a schema to path. It does not check access.
func (x Writer) Create(path string, o Options, schema []types.Field) (*Draft, error) {
	path = x.Files.Expand(path)
	if err := o.resolve(path); err != nil {
		return nil, err
	}
	// Before any work is done, a sink for nothing shows whether one can be made.
	if _, err := x.sink(x.Env, io.Discard, o, schema); err != nil {
		return nil, err
	}
	store, err := x.Files.Of(path)
	if err != nil {
		return nil, err
	}
	if o.PartitionBy != nil {
		return x.createFolder(store, path, o, schema)
	}
	d, err := store.Create(x.Env, path)
	if err != nil {
		return nil, err
	}
	if o.Terminal = d.Terminal(); o.Terminal && (files.IsBinary(o.Format) || o.Compression != "none") {
		d.Discard()
		return nil, fault.New(fault.Unsupported, "this is a terminal, and the output is binary").In(path, 0, "")
	}
	return &Draft{d, d.Direct(), func(rows flow.Stream) (int64, error) { return x.Write(d, o, schema, rows) }}, nil
}

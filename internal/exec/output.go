package exec

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/format/render"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Output is a format, by name, and its options.
type Output struct {
	Format string
	render.Options
}

var formatOfExtension = map[string]string{
	"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv",
	".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".md": "markdown", ".markdown": "markdown",
	".parquet": files.Parquet, ".pq": files.Parquet,
	".arrow": files.Arrow, ".arrows": files.ArrowStream, ".feather": files.Arrow, ".ipc": files.Arrow,
}

var compressorOfExtension = map[string]func(io.Writer) (io.WriteCloser, error){
	".gz":  func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	".zst": func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) },
}

// Write writes the rows to w, as CSV if no format is named.
func (r *Result) Write(w io.Writer, out Output) error {
	return r.consume(func(rows flow.Stream) error {
		_, err := r.write(outside{w, r.env.Pool}, out, r.schema, rows)
		return err
	})
}

// outside is a writer of the caller's, which may block for as long as it likes.
type outside struct {
	w    io.Writer
	pool *pool.Pool
}

func (o outside) Write(p []byte) (n int, err error) {
	o.pool.Idle(func() { n, err = o.w.Write(p) })
	return n, err
}

// WriteFile replaces a file by the rows, or leaves it as it was.
func (r *Result) WriteFile(path string, out Output) error {
	return r.consume(func(rows flow.Stream) (err error) {
		if r.draft, err = newDraft(path, out); err != nil {
			return err
		}
		defer r.draft.discard()
		if _, err := r.fill(r.schema, rows); err != nil {
			return err
		}
		return r.commit()
	})
}

func (s *statement) copyTo(c *plan.Copy) error {
	out, err := copyOptions(c.Options)
	if err != nil {
		return err
	}
	if err := s.engine.config.Access.Check(c.Path.Text); err != nil {
		return err
	}
	if s.draft, err = newDraft(c.Path.Text, out); err != nil {
		return err
	}
	rows, err := s.open(c.Query.Root)
	if err != nil {
		return err
	}
	defer rows.Close()
	if s.draft.direct { // what is written cannot be taken back
		if err := s.settleNow(); err != nil {
			return err
		}
	}
	s.affected, err = s.fill(fields(c.Query), rows)
	return err
}

func copyOptions(options []format.Option) (out Output, err error) {
	for _, o := range options {
		text := strings.ToLower(o.Value.String())
		switch o.Name {
		case "format":
			if text != "csv" || out.Format != "tsv" {
				out.Format = text
			}
			continue
		case "delim", "delimiter", "sep":
			if text == "\t" || text == `\t` {
				out.Format = "tsv"
				continue
			} else if text == "," {
				continue
			}
		case "header":
			if text == "true" || text == "1" {
				continue
			}
		case "escape_formulas":
			if out.EscapeFormulas = text == "true"; out.EscapeFormulas || text == "false" {
				continue
			}
		default:
			return out, fault.New(fault.Unsupported, "COPY has no option %s; it takes FORMAT, DELIMITER, HEADER and ESCAPE_FORMULAS", strings.ToUpper(o.Name)).At(o.Offset)
		}
		return out, fault.New(fault.Unsupported, "COPY does not support %s %q", strings.ToUpper(o.Name), text).At(o.Offset)
	}
	return out, nil
}

// write encodes rows in parallel, writes them in order, and counts them.
func (s *statement) write(w io.Writer, out Output, schema []types.Field, rows flow.Stream) (count int64, err error) {
	var sink format.Sink
	if name := strings.ToLower(cmp.Or(out.Format, "csv")); files.IsBinary(name) {
		sink, err = s.engine.files.Sink(s.env, name, w, schema)
	} else {
		sink, err = render.New(s.env, name, w, schema, out.Options)
	}
	if err != nil {
		return 0, err
	}
	var written atomic.Int64
	err = flow.Ordered(s.env, rows, func() flow.Stage { return &encoder{Stage: sink.Encoder(), s: s, rows: &written} })
	if err = s.verify(err); err != nil {
		return 0, err
	}
	return written.Load(), sink.Finish()
}

// An encoder gives a sink's stage only selected rows, known to be sound.
type encoder struct {
	flow.Stage
	s       *statement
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
	if err := e.s.verify(nil); err != nil {
		return err
	}
	return e.Stage.Flush()
}

// fill writes rows to the statement's draft.
func (s *statement) fill(schema []types.Field, rows flow.Stream) (int64, error) {
	d := s.draft
	if d.compressor == nil {
		return s.write(d, d.out, schema, rows)
	}
	w, err := d.compressor(d)
	if err != nil {
		return 0, err
	}
	count, err := s.write(w, d.out, schema, rows)
	if err != nil {
		return 0, err
	}
	return count, w.Close()
}

// A draft is a file that takes the place of another only once it is complete.
type draft struct {
	path       string // as given
	target     string // with links followed
	file       *os.File
	direct     bool // a device, a pipe or a descriptor, which is written in place
	out        Output
	compressor func(io.Writer) (io.WriteCloser, error)
}

func newDraft(path string, out Output) (*draft, error) {
	name := strings.ToLower(path)
	d := &draft{path: path, target: path, out: out, compressor: compressorOfExtension[filepath.Ext(name)]}
	if d.compressor != nil {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	if d.out.Format = cmp.Or(out.Format, formatOfExtension[filepath.Ext(name)]); d.out.Format == "" {
		return nil, fault.New(fault.Unsupported, "no output format goes by the extension %q; name the format", filepath.Ext(name)).In(path, 0, "")
	}
	if d.compressor != nil && files.IsBinary(strings.ToLower(d.out.Format)) {
		return nil, fault.New(fault.Unsupported, "only text formats can be compressed as a whole, and this is %s; drop the %s", d.out.Format, filepath.Ext(path)).In(path, 0, "")
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		d.target = target
	}
	var err error
	old, _ := os.Stat(path)
	d.direct = old != nil && (!old.Mode().IsRegular() || isDescriptor(path))
	switch {
	case d.direct && isFile(os.Stdout, old):
		d.file = os.Stdout // opened again, it would have an offset of its own
	case d.direct:
		d.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	default:
		mode := fs.FileMode(0o666)
		if old != nil {
			mode = old.Mode().Perm()
		}
		dir, _ := filepath.Split(d.target)
		d.file, err = os.OpenFile(dir+".sumac-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err == nil && old != nil {
			_ = d.file.Chmod(mode) // undoes the umask, where the file system has modes
		}
	}
	if err != nil {
		return nil, d.failure(err)
	}
	return d, nil
}

// isDescriptor reports whether path stands for a file that the process has open.
// Replacing that file would lose what else is written to it.
func isDescriptor(path string) bool {
	dir, name := filepath.Split(filepath.Clean(path))
	return dir == "/dev/fd/" || dir == "/proc/self/fd/" || dir == "/dev/" && strings.HasPrefix(name, "std")
}

func isFile(f *os.File, info fs.FileInfo) bool {
	own, err := f.Stat()
	return err == nil && os.SameFile(own, info)
}

// failure names the file that was asked for rather than the temporary one.
func (d *draft) failure(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.IO, "cannot write: %w", cmp.Or(errors.Unwrap(err), err)).In(d.path, 0, "")
}

func (d *draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	return n, d.failure(err)
}

func (d *draft) publish() error {
	if d.direct {
		return d.failure(d.close())
	}
	if err := cmp.Or(d.file.Sync(), d.file.Close()); err != nil {
		return d.failure(err)
	}
	return d.failure(os.Rename(d.file.Name(), d.target))
}

func (d *draft) close() error {
	if d.file == os.Stdout {
		return nil
	}
	return d.file.Close()
}

// discard removes whatever was not published. Errors are of no more use here.
func (d *draft) discard() {
	_ = d.close()
	if !d.direct {
		_ = os.Remove(d.file.Name())
	}
}

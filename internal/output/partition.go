package output

import (
	"crypto/rand"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// maxName is the longest name that the common file systems allow a folder.
const maxName = 255

// partitioner writes a folder. It sorts the rows by their keys, which spills as any
// sort does, so that a worker has one file open however many partitions there are,
// and each has its rows in the order of the result.
type partitioner struct {
	Writer
	options       Options
	path          string
	change        objstore.Change
	stem          string // of the files' names
	schema        []types.Field
	keys, payload []int // columns
}

// splitter is one worker's part of that.
type splitter struct {
	*partitioner
	pool *pool.Pool // for the sink's own work
	open *partition
}

// partition is the file that is being written.
type partition struct {
	env   flow.Env
	file  io.WriteCloser
	sink  format.Sink
	stage flow.Stage
}

func (x Writer) createFolder(store objstore.Store, path string, o Options, schema []types.Field) (*Draft, error) {
	p := &partitioner{Writer: x, options: o, path: format.Display(path), stem: "data", schema: schema}
	if err := p.findKeys(); err != nil {
		return nil, err
	}
	old, err := p.inspect(store, path)
	if err != nil {
		return nil, err
	}
	var remove []string
	if o.Overwrite {
		remove = old
	}
	if p.change, err = store.Change(x.Env, path, remove); err != nil {
		return nil, err
	}
	if o.Append || len(old) > 0 && !p.change.Reuses() {
		p.stem += "_" + strings.ToLower(rand.Text())
	}
	return &Draft{Pending: p.change, Fill: p.fill}, nil
}

func (p *partitioner) findKeys() error {
	var names []string
	for _, f := range p.schema {
		names = append(names, f.Name)
	}
	for _, name := range p.options.PartitionBy {
		c := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
		switch {
		case c < 0:
			return fault.New(fault.Name, "PARTITION_BY names %q, which is not a column of the result%s", name, fault.Suggest(name, names))
		case slices.Contains(p.keys, c):
			return fault.New(fault.Name, "PARTITION_BY names %q twice", name)
		case p.schema[c].Type.IsNested():
			return fault.New(fault.Type, "%q is %s, which cannot name a folder", name, p.schema[c].Type)
		}
		p.keys = append(p.keys, c)
	}
	for c := range p.schema {
		if !slices.Contains(p.keys, c) {
			p.payload = append(p.payload, c)
		}
	}
	if len(p.payload) == 0 {
		return fault.New(fault.Value, "PARTITION_BY names every column, which leaves none for the files")
	}
	return nil
}

func (p *partitioner) fill(rows flow.Stream) (int64, error) {
	info := rows.Info()
	columns := make([]key.Column, len(p.keys))
	for k, c := range p.keys {
		columns[k] = key.Column{Type: info.Types[c], Domain: info.Domain(c)}
	}
	spec := sorter.Spec{Codec: key.New(columns), Stable: true}
	for _, c := range p.payload {
		spec.Types, spec.Domains = append(spec.Types, info.Types[c]), append(spec.Domains, info.Domain(c))
	}
	s := sorter.New(p.Env, spec)
	defer s.Close()
	if err := p.Verify(p.sort(s, spec.Codec, rows)); err != nil {
		return 0, err
	}
	sorted, err := s.Finish()
	if err != nil {
		return 0, err
	}
	// A sink holds a block of rows and a compressed row group, and a reader its piece.
	const sinkBytes, sinksPerShare = 24 << 20, 3
	workers := min(sorted.Morsels(), p.Env.Pool.Threads(), int(max(1, p.Env.Mem.Share()/sinksPerShare/int64(sinkBytes+sorted.PieceBytes()))))
	err = p.Env.Pool.For(sorted.Morsels(), workers, func(_, morsel int) error {
		w := &splitter{partitioner: p, pool: p.Env.Pool}
		if workers == p.Env.Pool.Threads() { // they are all busy
			w.pool = pool.New(p.Env.Ctx, 1)
		}
		r := sorted.Reader()
		defer r.Close()
		defer w.abandon()
		r.Open(sorted.Morsel(morsel))
		if err := w.split(r, spec.Codec); err != nil {
			return err
		}
		return w.finish()
	})
	return sorted.Rows(), p.Verify(err)
}

func (p *partitioner) sort(s *sorter.Sorter, codec *key.Codec, rows flow.Stream) error {
	type worker struct {
		writer *sorter.Writer
		buf    key.Buffer
		keys   []*vec.Vector
		out    vec.Batch
	}
	workers := make([]worker, p.Env.Workers(rows.Info()))
	for w := range workers {
		workers[w].writer = s.Writer()
	}
	return flow.Drain(p.Env, rows, func(number int, b *vec.Batch) error {
		w := &workers[number]
		w.keys, w.out = w.keys[:0], vec.Batch{Cols: w.out.Cols[:0], Len: b.Len, Sel: b.Sel, Pos: b.Pos}
		for _, c := range p.keys {
			w.keys = append(w.keys, b.Cols[c])
		}
		for _, c := range p.payload {
			w.out.Cols = append(w.out.Cols, b.Cols[c])
		}
		keys, err := codec.Encode(&w.buf, w.keys, b.Len)
		if err != nil {
			return err
		}
		return w.writer.Add(keys, &w.out)
	})
}

// split starts a file wherever the sorted rows come to a new key.
func (p *splitter) split(r *sorter.Reader, codec *key.Codec) error {
	var starts []uint32
	var decoded key.Buffer
	bufs, part := make([]vec.Buffer, len(p.payload)), vec.Batch{Cols: make([]*vec.Vector, len(p.payload))}
	write := func(b *sorter.Batch, lo, hi int) error {
		if part.Len = hi - lo; part.Len == 0 {
			return nil
		}
		for c, v := range b.Cols {
			part.Cols[c] = bufs[c].Slice(v, lo, hi)
		}
		full, err := p.open.stage.Add(&part)
		if full && err == nil {
			err = p.open.stage.Flush()
		}
		return err
	}
	for {
		b, err := r.Next()
		if b == nil || err != nil {
			return err
		}
		var keys []*vec.Vector
		if starts = b.Starts(starts); len(starts) > 0 {
			keys = codec.Decode(&decoded, b.Keys)
		}
		lo := 0
		for _, start := range starts {
			if err := write(b, lo, int(start)); err != nil {
				return err
			}
			lo = int(start)
			if err := p.start(keys, lo); err != nil {
				return err
			}
		}
		if err := write(b, lo, b.Len); err != nil {
			return err
		}
	}
}

// start finishes the open file, and opens that of a row's keys.
func (p *splitter) start(keys []*vec.Vector, row int) (err error) {
	if err := p.finish(); err != nil {
		return err
	}
	if err := p.Env.Ctx.Err(); err != nil {
		return err
	}
	dir, number, err := p.folder(keys, row)
	if err != nil {
		return err
	}
	const bookkeeping = 256 // of the change, for each file
	if err := p.Env.Mem.Reserve(int64(2*len(dir) + bookkeeping)); err != nil {
		return err
	}
	f := &partition{env: *p.Env}
	if f.file, err = p.change.Create(fmt.Sprintf("%s%s_%s%s", dir, p.stem, number, p.options.extension())); err != nil {
		return err
	}
	// A sink's memory is given back when its account closes.
	f.env.Mem, f.env.Pool, p.open = p.Env.Mem.Budget().Open(), p.pool, f
	fields := make([]types.Field, len(p.payload))
	for i, c := range p.payload {
		fields[i] = p.schema[c]
	}
	if f.sink, err = p.sink(&f.env, f.file, p.options, fields); err == nil {
		f.stage = f.sink.Encoder()
	}
	return err
}

func (p *splitter) finish() error {
	f := p.open
	if f == nil {
		return nil
	}
	err := f.stage.Flush()
	if err == nil {
		err = f.sink.Finish()
	}
	if err != nil {
		return err
	}
	p.open = nil
	f.env.Mem.Close()
	return f.file.Close()
}

func (p *splitter) abandon() {
	if p.open != nil {
		_ = p.open.file.Close() // it is about to be discarded
		p.open.env.Mem.Close()
	}
}

// folder returns the path, with a slash at its end, that a row's keys name. NULL
// and the empty text share a folder, so the file's number has a bit for each that is empty.
func (p *partitioner) folder(keys []*vec.Vector, row int) (string, *big.Int, error) {
	var path []byte
	number := new(big.Int)
	for k, v := range keys {
		name, start := p.schema[p.keys[k]].Name, len(path)
		if strings.IndexAny(name, "._~") == 0 { // some reader would take the folder for hidden
			path = appendEscaped(fmt.Appendf(path, "%%%02X", name[0]), name[1:])
		} else {
			path = appendEscaped(path, name)
		}
		path = append(path, '=')
		text := ""
		if !v.IsNull(row) {
			if text = string(vec.AppendText(nil, v, row)); text == "" {
				number.SetBit(number, k, 1)
				p.Env.Notice(fmt.Sprintf("the empty text in %q is written as the partition of NULL, as Hive and Spark do", name))
			}
		}
		switch text {
		case "":
			path = append(path, files.NullFolder...)
		case files.NullFolder:
			path = append(append(path, "%5F"...), text[1:]...)
		default:
			path = appendEscaped(path, text)
		}
		if len(path)-start > maxName || name == "" {
			return "", nil, fault.New(fault.Value, "%.40q cannot name a folder: with its key it takes %d bytes, and the most is %d", text, len(path)-start, maxName).In(p.path, 0, name)
		}
		path = append(path, '/')
	}
	return string(path), number, nil
}

// appendEscaped writes as %XX what Hive does on any system, so that a name means the
// same everywhere and stays one step of a path. Windows drops a last dot or space, and
// readers pass over a name that ends as a marker's does.
func appendEscaped(dst []byte, text string) []byte {
	for i := range len(text) {
		c := text[i]
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^<>|", c) >= 0 || i == len(text)-1 && (c == '.' || c == ' ' || files.IsMarker(text)) {
			dst = fmt.Appendf(dst, "%%%02X", c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

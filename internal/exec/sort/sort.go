// Package sort orders the rows of a stream, through the sorter, or keeps the first few in heaps.
package sort

import (
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/format"

	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Rows orders in stably, and keeps so many rows unless that is None. It takes over in. A
// cutoff, unless nil, is told how far the first key of the rows that are kept can reach.
func Rows(env *flow.Env, in flow.Stream, keys []logical.SortKey, limit int64, cutoff *format.Cutoff) (flow.Stream, error) {
	o := New(env, in.Info(), keys, 0, Stable)
	o.cutoff = cutoff
	if err := o.Consume(in, limit); err != nil {
		return nil, err
	}
	s := stream.OnClose(o.Pieces(0, o.Result.Pieces()), o.Close)
	if limit != logical.None {
		s = stream.Limit(env, s, 0, limit)
	}
	return s, nil
}

// Ties says what an ordering does about rows with equal keys.
type Ties uint8

// The ways with ties.
const (
	Stable   Ties = iota // they keep their order
	Numbered             // they keep it, and batches end with each row's key and position
	Unique               // there are none
)

// An Ordering sorts rows by some of their columns, which are stored only in the
// keys wherever those can give them back.
type Ordering struct {
	Env     *flow.Env
	Info    flow.Info // of the sorted rows
	keys    []logical.SortKey
	leading int // how many of the keys partition the rows
	Codec   *key.Codec
	payload []int // the columns that are not decoded from keys
	decoded []int // for each column, the key that gives it, or None
	ties    Ties
	cutoff  *format.Cutoff
	in      flow.Stream
	sorter  *sorter.Sorter
	Result  *sorter.Result
	// KeepsTies has Consume keep every row that ties with one of the first so many.
	KeepsTies bool
	// Presorted is set if the rows of a numbered ordering came in order.
	Presorted bool
}

// New returns an ordering by some keys, of which the leading ones partition the rows.
func New(env *flow.Env, in flow.Info, keys []logical.SortKey, leading int, t Ties) *Ordering {
	o := &Ordering{Env: env, Info: in, keys: keys, leading: leading, ties: t}
	cols := keyColumns(in, keys)
	o.Codec, o.Info.Domains = key.NewLeading(cols, leading), make([]flow.Domain, len(in.Types))
	spec := sorter.Spec{Codec: o.Codec}
	for c, typ := range in.Types {
		k := slices.IndexFunc(keys, func(k logical.SortKey) bool { return k.Column == c })
		if k >= 0 && cols[k].Lossless() {
			o.decoded, o.Info.Domains[c] = append(o.decoded, k), o.Codec.Domain(k)
			continue
		}
		o.payload, o.decoded, o.Info.Domains[c] = append(o.payload, c), append(o.decoded, logical.None), in.Domain(c)
		spec.Types, spec.Domains = append(spec.Types, typ), append(spec.Domains, in.Domain(c))
	}
	// Rows that are nothing but equal keys cannot be told apart.
	spec.Stable = t == Numbered || t == Stable && len(o.payload) > 0
	o.sorter = sorter.New(env, spec)
	return o
}

func keyColumns(in flow.Info, keys []logical.SortKey) []key.Column {
	cols := make([]key.Column, len(keys))
	for i, k := range keys {
		cols[i] = key.Column{Type: in.Types[k.Column], Domain: in.Domain(k.Column), Desc: k.Desc, NullsFirst: k.NullsFirst}
	}
	return cols
}

// Consume takes over in, and sorts its rows. Unless top is None, it may drop rows
// that are not among the first so many of their partition. If it fails, it leaves
// nothing to close.
func (o *Ordering) Consume(in flow.Stream, top int64) (err error) {
	feeders := make([]*feeder, o.Env.Workers(in.Info()))
	for w := range feeders {
		feeders[w] = &feeder{o: o, writer: o.sorter.Writer(), best: newTopRows(o, in.Info(), top)}
	}
	err = flow.Drain(o.Env, in, func(w int, b *vec.Batch) error { return feeders[w].add(b) })
	workers := 1
	if top != logical.None && o.leading > 0 {
		workers = len(feeders)
	}
	if err == nil {
		err = o.Env.Pool.For(len(feeders), workers, func(_, w int) error { return feeders[w].flush() })
	}
	var trends []trend
	for _, f := range feeders {
		f.best.free()
		trends = append(trends, f.trend)
	}
	o.Presorted = ascend(trends)
	// The sorted rows still need any dictionary that the input owns.
	if o.in = in; !slices.ContainsFunc(in.Info().Domains, func(d flow.Domain) bool { return d.Dict != nil }) {
		in.Close()
	}
	if err == nil {
		o.Result, err = o.sorter.Finish()
	}
	if err != nil {
		o.Close()
		return err
	}
	o.Env.Report("rows sorted", strconv.FormatInt(o.Result.Rows(), 10))
	return nil
}

// FreeRows frees the sorted rows, but not the dictionaries of the input.
func (o *Ordering) FreeRows() { o.sorter.Close() }

// Close frees the rows, and closes the input.
func (o *Ordering) Close() {
	o.sorter.Close()
	o.in.Close()
}

// A feeder passes one worker's rows to the sorter.
type feeder struct {
	o         *Ordering
	writer    *sorter.Writer
	best      *topRows // nil if every row is passed on
	keys      keyer
	trend     trend
	part, out vec.Batch
}

// A keyer encodes some columns of batches.
type keyer struct {
	buf  key.Buffer
	cols []*vec.Vector
}

func (k *keyer) encode(codec *key.Codec, keys []logical.SortKey, b *vec.Batch) (key.Keys, error) {
	k.cols = k.cols[:0]
	for _, sk := range keys {
		k.cols = append(k.cols, b.Cols[sk.Column])
	}
	return codec.Encode(&k.buf, k.cols, b.Len)
}

func (f *feeder) add(b *vec.Batch) error {
	if f.best != nil {
		switch taken, err := f.best.add(b); {
		case err != nil, taken && (!f.o.KeepsTies || f.best.passing.Count(b.Len) == 0):
			return err
		case taken: // the heaps only set the bar, since any number of rows may tie with it
			f.part = vec.Batch{Cols: b.Cols, Len: b.Len, Pos: b.Pos, Sel: f.best.passing}
			return f.write(&f.part, nil)
		}
		// With more partitions than fit, too few rows are dropped to pay for looking.
		if err := f.flush(); err != nil {
			return err
		}
		f.best.free()
		f.best = nil
	}
	return f.write(b, nil)
}

func (f *feeder) flush() error {
	if f.best == nil || f.o.KeepsTies {
		return nil
	}
	return f.best.each(f.write)
}

// write sorts the rows of b. Positions, if not nil, replace the batch's own.
func (f *feeder) write(b *vec.Batch, positions []int64) error {
	keys, err := f.keys.encode(f.o.Codec, f.o.keys, b)
	if err != nil {
		return err
	}
	if f.o.ties == Numbered {
		f.trend.note(keys, b.Pos, positions != nil)
	}
	f.out = vec.Batch{Cols: f.out.Cols[:0], Len: b.Len, Sel: b.Sel, Pos: b.Pos}
	for _, c := range f.o.payload {
		f.out.Cols = append(f.out.Cols, b.Cols[c])
	}
	if positions != nil {
		return f.writer.AddAt(keys, &f.out, positions)
	}
	return f.writer.Add(keys, &f.out)
}

// Pieces returns the sorted rows of some pieces, each of which is a morsel.
// Closing the stream leaves the ordering open.
func (o *Ordering) Pieces(lo, hi int) flow.Stream {
	info := flow.Info{Types: o.Info.Types, Domains: o.Info.Domains, Morsels: hi - lo}
	info.Rows = o.Result.Rows() * int64(hi-lo) / int64(o.Result.Pieces())
	return &sortedStream{o: o, info: info, first: lo}
}

type sortedStream struct {
	o     *Ordering
	info  flow.Info
	first int
	next  flow.Counter
}

func (s *sortedStream) Info() flow.Info { return s.info }

func (s *sortedStream) Cursor() (flow.Cursor, error) {
	return &sortedCursor{Reader: s.o.Reader(), s: s}, nil
}

func (s *sortedStream) Close() {}

type sortedCursor struct {
	*Reader
	s *sortedStream
}

func (c *sortedCursor) Claim() (int, error) {
	m := c.s.next.Claim(c.s.info.Morsels)
	if m != flow.Done {
		c.Open(c.s.first+m, c.s.first+m+1)
		c.out.Pos, c.out.Len = flow.Start(m), 0
	}
	return m, nil
}

// A Reader puts the rows of an ordering together again.
type Reader struct {
	*sorter.Reader
	o               *Ordering
	buf             key.Buffer
	keys, positions vec.Vector
	out             vec.Batch
}

// Reader returns a new reader, which the caller closes.
func (o *Ordering) Reader() *Reader { return &Reader{Reader: o.Result.Reader(), o: o} }

// Next returns the next rows of the open pieces, or nil.
func (r *Reader) Next() (*vec.Batch, error) {
	b, err := r.Reader.Next()
	if b == nil {
		return nil, err
	}
	var decoded []*vec.Vector
	if len(r.o.payload) < len(r.o.decoded) {
		decoded = r.o.Codec.Decode(&r.buf, b.Keys)
	}
	r.out = vec.Batch{Cols: r.out.Cols[:0], Len: b.Len, Pos: r.out.Pos + int64(r.out.Len)}
	payload := b.Cols
	for _, k := range r.o.decoded {
		if k == logical.None {
			r.out.Cols, payload = append(r.out.Cols, payload[0]), payload[1:]
		} else {
			r.out.Cols = append(r.out.Cols, decoded[k])
		}
	}
	if r.o.ties == Numbered {
		r.keys, r.positions = b.Keys.Vector(), vec.Flat(types.Of(types.BigInt), vec.I64, b.Positions)
		r.out.Cols = append(r.out.Cols, &r.keys, &r.positions)
	}
	return &r.out, nil
}

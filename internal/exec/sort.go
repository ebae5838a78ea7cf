package exec

import (
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// sortRows orders in stably. Under a limit it may leave out rows past that limit.
func sortRows(env *flow.Env, n *plan.Sort, in flow.Stream) (flow.Stream, error) {
	o := newOrdering(env, in.Info(), n.Keys, 0, stable)
	if err := o.consume(in, n.Limit); err != nil {
		return nil, err
	}
	s := closeWith(o.pieces(0, o.result.Pieces()), o.close)
	if n.Limit != plan.None {
		s = limit(env, s, 0, n.Limit)
	}
	return s, nil
}

// ties says what an ordering does about rows with equal keys.
type ties uint8

const (
	stable   ties = iota // they keep their order
	numbered             // they keep it, and batches end with each row's key and position
	unique               // there are none
)

// An ordering sorts rows by some of their columns, which are stored only in the
// keys wherever those can give them back.
type ordering struct {
	env     *flow.Env
	info    flow.Info
	keys    []plan.SortKey
	leading int // how many of the keys partition the rows
	codec   *key.Codec
	payload []int // the columns that are not decoded from keys
	decoded []int // for each column, the key that gives it, or None
	ties    ties
	in      flow.Stream
	sorter  *sorter.Sorter
	result  *sorter.Result
	// presorted is set if the rows of a numbered ordering came in order.
	presorted bool
}

func newOrdering(env *flow.Env, in flow.Info, keys []plan.SortKey, leading int, t ties) *ordering {
	o := &ordering{env: env, info: in, keys: keys, leading: leading, ties: t}
	cols := keyColumns(in, keys)
	o.codec, o.info.Domains = key.NewLeading(cols, leading), make([]flow.Domain, len(in.Types))
	spec := sorter.Spec{Codec: o.codec}
	for c, typ := range in.Types {
		k := slices.IndexFunc(keys, func(k plan.SortKey) bool { return k.Column == c })
		if k >= 0 && cols[k].Lossless() {
			o.decoded, o.info.Domains[c] = append(o.decoded, k), o.codec.Domain(k)
			continue
		}
		o.payload, o.decoded, o.info.Domains[c] = append(o.payload, c), append(o.decoded, plan.None), in.Domain(c)
		spec.Types, spec.Domains = append(spec.Types, typ), append(spec.Domains, in.Domain(c))
	}
	// Rows that are nothing but equal keys cannot be told apart.
	spec.Stable = t == numbered || t == stable && len(o.payload) > 0
	o.sorter = sorter.New(env, spec)
	return o
}

func keyColumns(in flow.Info, keys []plan.SortKey) []key.Column {
	cols := make([]key.Column, len(keys))
	for i, k := range keys {
		cols[i] = key.Column{Type: in.Types[k.Column], Domain: in.Domain(k.Column), Desc: k.Desc, NullsFirst: k.NullsFirst}
	}
	return cols
}

// consume takes over in, and sorts its rows. Unless top is None, it may drop rows
// that are not among the first so many of their partition. If it fails, it leaves
// nothing to close.
func (o *ordering) consume(in flow.Stream, top int64) (err error) {
	feeders := make([]*feeder, o.env.Workers(in.Info()))
	for w := range feeders {
		feeders[w] = &feeder{o: o, writer: o.sorter.Writer(), best: newTopRows(o, in.Info(), top)}
	}
	err = flow.Drain(o.env, in, func(w int, b *vec.Batch) error { return feeders[w].add(b) })
	workers := 1
	if top != plan.None && o.leading > 0 {
		workers = len(feeders)
	}
	if err == nil {
		err = o.env.Pool.For(len(feeders), workers, func(_, w int) error { return feeders[w].flush() })
	}
	var trends []trend
	for _, f := range feeders {
		f.best.free()
		trends = append(trends, f.trend)
	}
	o.presorted = ascend(trends)
	// The sorted rows still need any dictionary that the input owns.
	if o.in = in; !slices.ContainsFunc(in.Info().Domains, func(d flow.Domain) bool { return d.Dict != nil }) {
		in.Close()
	}
	if err == nil {
		o.result, err = o.sorter.Finish()
	}
	if err != nil {
		o.close()
		return err
	}
	o.env.Report("rows sorted", strconv.FormatInt(o.result.Rows(), 10))
	return nil
}

func (o *ordering) close() {
	o.sorter.Close()
	o.in.Close()
}

// A feeder passes one worker's rows to the sorter.
type feeder struct {
	o      *ordering
	writer *sorter.Writer
	best   *topRows // nil if every row is passed on
	keys   keyer
	trend  trend
	out    vec.Batch
}

// A keyer encodes some columns of batches.
type keyer struct {
	buf  key.Buffer
	cols []*vec.Vector
}

func (k *keyer) encode(codec *key.Codec, keys []plan.SortKey, b *vec.Batch) (key.Keys, error) {
	k.cols = k.cols[:0]
	for _, sk := range keys {
		k.cols = append(k.cols, b.Cols[sk.Column])
	}
	return codec.Encode(&k.buf, k.cols, b.Len)
}

func (f *feeder) add(b *vec.Batch) error {
	if f.best != nil {
		if taken, err := f.best.add(b); taken || err != nil {
			return err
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
	if f.best == nil {
		return nil
	}
	return f.best.each(f.write)
}

// write sorts the rows of b. Positions, if not nil, replace the batch's own.
func (f *feeder) write(b *vec.Batch, positions []int64) error {
	keys, err := f.keys.encode(f.o.codec, f.o.keys, b)
	if err != nil {
		return err
	}
	if f.o.ties == numbered {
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

// pieces returns the sorted rows of some pieces, each of which is a morsel.
// Closing the stream leaves the ordering open.
func (o *ordering) pieces(lo, hi int) flow.Stream {
	info := flow.Info{Types: o.info.Types, Domains: o.info.Domains, Morsels: hi - lo}
	info.Rows = o.result.Rows() * int64(hi-lo) / int64(o.result.Pieces())
	return &sortedStream{o: o, info: info, first: lo}
}

type sortedStream struct {
	o     *ordering
	info  flow.Info
	first int
	next  flow.Counter
}

func (s *sortedStream) Info() flow.Info { return s.info }

func (s *sortedStream) Cursor() (flow.Cursor, error) {
	return &sortedCursor{sortedReader: s.o.reader(), s: s}, nil
}

func (s *sortedStream) Close() {}

type sortedCursor struct {
	*sortedReader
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

// A sortedReader puts the rows of an ordering together again.
type sortedReader struct {
	*sorter.Reader
	o               *ordering
	buf             key.Buffer
	keys, positions vec.Vector
	out             vec.Batch
}

func (o *ordering) reader() *sortedReader { return &sortedReader{Reader: o.result.Reader(), o: o} }

func (r *sortedReader) Next() (*vec.Batch, error) {
	b, err := r.Reader.Next()
	if b == nil {
		return nil, err
	}
	var decoded []*vec.Vector
	if len(r.o.payload) < len(r.o.decoded) {
		decoded = r.o.codec.Decode(&r.buf, b.Keys)
	}
	r.out = vec.Batch{Cols: r.out.Cols[:0], Len: b.Len, Pos: r.out.Pos + int64(r.out.Len)}
	payload := b.Cols
	for _, k := range r.o.decoded {
		if k == plan.None {
			r.out.Cols, payload = append(r.out.Cols, payload[0]), payload[1:]
		} else {
			r.out.Cols = append(r.out.Cols, decoded[k])
		}
	}
	if r.o.ties == numbered {
		r.keys, r.positions = b.Keys.Vector(), vec.Flat(types.Of(types.BigInt), vec.I64, b.Positions)
		r.out.Cols = append(r.out.Cols, &r.keys, &r.positions)
	}
	return &r.out, nil
}

package store

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// sortedStream is the payload of a finished sort, then its keys if codec is set.
type sortedStream struct {
	info   flow.Info
	sorter *sorter.Sorter
	result *sorter.Result
	codec  *key.Codec
	input  flow.Stream // if any; the payload may use its dictionaries
	next   flow.Counter
}

// sortBy returns the rows of in, which it owns, stably sorted by some columns.
func sortBy(env *flow.Env, in flow.Stream, columns []int) (flow.Stream, error) {
	in = fewerWorkers{in, affordable(env, len(in.Info().Types))}
	info := in.Info()
	keyColumns := make([]key.Column, len(columns))
	for i, column := range columns {
		keyColumns[i] = key.Column{Type: info.Types[column], Domain: info.Domain(column)}
	}
	codec := key.New(keyColumns)
	s := &sortedStream{info: flow.Info{Types: info.Types, Domains: info.Domains}, input: in}
	s.sorter = sorter.New(env, sorter.Spec{Codec: codec, Types: info.Types, Domains: info.Domains, Stable: true})
	workers := s.newWorkers(env.Workers(info))
	err := flow.Drain(env, in, func(w int, b *vec.Batch) error {
		worker := &workers[w]
		worker.keys = worker.keys[:0]
		for _, column := range columns {
			worker.keys = append(worker.keys, b.Cols[column])
		}
		return worker.add(codec, b)
	})
	return s.finish(err)
}

// sortRowNumbers returns the last column of in, which it owns, as INTEGER and stably
// sorted by the others.
func sortRowNumbers(env *flow.Env, in flow.Stream) (flow.Stream, error) {
	in = fewerWorkers{in, affordable(env, len(in.Info().Types))}
	info := in.Info()
	last := len(info.Types) - 1
	keyColumns := make([]key.Column, last)
	for i := range keyColumns {
		keyColumns[i] = key.Column{Type: info.Types[i], Domain: info.Domain(i)}
	}
	codec, integer := key.New(keyColumns), types.Of(types.Integer)
	s := &sortedStream{info: flow.Info{Types: []types.Type{integer}}, input: in}
	s.sorter = sorter.New(env, sorter.Spec{Codec: codec, Types: s.info.Types, Stable: true})
	workers := s.newWorkers(env.Workers(info))
	err := flow.Drain(env, in, func(w int, b *vec.Batch) error {
		worker, numbers := &workers[w], *b.Cols[last]
		worker.keys, numbers.Type = b.Cols[:last], integer
		return worker.add(codec, &vec.Batch{Cols: []*vec.Vector{&numbers}, Len: b.Len, Pos: b.Pos})
	})
	return s.finish(err)
}

// sortEntries returns the values of flat vectors in order, each after its number
// among them all. Values that are equal as keys are ordered by their bits.
func sortEntries(env *flow.Env, t types.Type, lists []*vec.Vector) (flow.Stream, error) {
	type slice struct {
		values vec.Vector
		first  int32
	}
	var slices []slice
	total := 0
	for _, list := range lists {
		for lo := 0; lo < list.Len; lo += vec.BatchRows {
			slices = append(slices, slice{list.Slice(lo, min(list.Len, lo+vec.BatchRows)), int32(total + lo)})
		}
		total += list.Len
	}
	integer := types.Of(types.Integer)
	s := &sortedStream{info: flow.Info{Types: []types.Type{integer, t}}}
	s.codec = key.New([]key.Column{{Type: t, Domain: flow.Domain{NoNulls: true}, Strict: true}})
	s.sorter = sorter.New(env, sorter.Spec{Codec: s.codec, Types: []types.Type{integer}})
	workers := s.newWorkers(min(affordable(env, 1), 1+total/smallDictionary))
	err := env.Pool.For(len(slices), len(workers), func(w, i int) error {
		worker, values := &workers[w], &slices[i].values
		numbers := worker.numbers.Reset(integer, vec.I32, values.Len)
		for j, slots := 0, vec.Data[int32](numbers); j < len(slots); j++ {
			slots[j] = slices[i].first + int32(j)
		}
		worker.keys = append(worker.keys[:0], values)
		return worker.add(s.codec, &vec.Batch{Cols: []*vec.Vector{numbers}, Len: values.Len})
	})
	return s.finish(err)
}

type sortWorker struct {
	writer  *sorter.Writer
	keys    []*vec.Vector
	buf     key.Buffer
	numbers vec.Buffer
}

func (s *sortedStream) newWorkers(n int) []sortWorker {
	workers := make([]sortWorker, n)
	for i := range workers {
		workers[i].writer = s.sorter.Writer()
	}
	return workers
}

func (w *sortWorker) add(codec *key.Codec, b *vec.Batch) error {
	keys, err := codec.Encode(&w.buf, w.keys, b.Len)
	if err != nil {
		return err
	}
	return w.writer.Add(keys, b)
}

func (s *sortedStream) finish(err error) (flow.Stream, error) {
	if err == nil {
		s.result, err = s.sorter.Finish()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.info.Morsels, s.info.Rows = s.result.Pieces(), s.result.Rows()
	return s, nil
}

func (s *sortedStream) Info() flow.Info { return s.info }

func (s *sortedStream) Cursor() (flow.Cursor, error) {
	return &sortedCursor{s: s, reader: s.result.Reader()}, nil
}

func (s *sortedStream) Close() {
	s.sorter.Close()
	if s.input != nil {
		s.input.Close()
	}
}

type sortedCursor struct {
	s      *sortedStream
	reader *sorter.Reader
	pos    flow.Position
	buf    key.Buffer
	out    vec.Batch
}

func (c *sortedCursor) Claim() (int, error) {
	piece := c.s.next.Claim(c.s.info.Morsels)
	if piece != flow.Done {
		c.reader.Open(piece, piece+1)
		c.pos.Start(piece)
	}
	return piece, nil
}

func (c *sortedCursor) Next() (*vec.Batch, error) {
	b, err := c.reader.Next()
	if b == nil || err != nil {
		return nil, err
	}
	c.out = vec.Batch{Cols: append(c.out.Cols[:0], b.Cols...), Len: b.Len, Pos: c.pos.Advance(b.Len)}
	if c.s.codec != nil {
		c.out.Cols = append(c.out.Cols, c.s.codec.Decode(&c.buf, b.Keys)...)
	}
	return &c.out, nil
}

func (c *sortedCursor) Close() { c.reader.Close() }

// Package window computes window functions over sorted rows.
//
// A Sheet holds some whole partitions in memory, in window order. An Evaluator
// computes the functions for any stretch of a sheet, and is quickest when each
// stretch follows the one before, so several can share one large partition.
//
// An aggregate sees its frames in one of five ways, which all give the bits of
// the plain aggregate over the frame's rows:
//
//	sums and moments   rows are added as they enter and subtracted as they leave
//	min and max        a queue of the rows that may yet be the best
//	quantiles and mad  a counted set of the ranks of the frame's values
//	other small states a tree of states over blocks of rows
//	the rest           each distinct frame is aggregated afresh
package window

import (
	"bytes"
	"math"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/vec"
)

// Sheet is whole partitions. It is filled, sealed, read by any number of
// evaluators at once, and then reset or freed.
type Sheet struct {
	env   *flow.Env
	codec *key.Codec
	table *flow.Table
	cols  []*vec.Vector // the input's, and then the positions

	// Where each partition, and each set of rows with equal keys, starts; then the end.
	parts, peers       []uint32
	lastPart, lastPeer lastKey
	leading            key.Buffer
	starts             []uint32
	mu                 sync.Mutex
	shared             map[sharedKey]func() (resource, error)
}

// NewSheet returns an empty sheet for rows of in, whose keys have the partition's
// columns as their leading ones.
func NewSheet(env *flow.Env, in flow.Info, codec *key.Codec) *Sheet {
	types := append(in.Types[:len(in.Types):len(in.Types)], vec.Of(vec.BigInt))
	domains := make([]flow.Domain, len(types))
	copy(domains, in.Domains)
	return &Sheet{env: env, codec: codec, table: flow.NewTable(env.Mem, types, domains), shared: map[sharedKey]func() (resource, error){}}
}

// Len is the number of rows.
func (s *Sheet) Len() int { return s.table.Len() }

// Append copies the next rows in window order. The batch has no selection, and
// ends with two more columns than the input: the keys and the positions.
func (s *Sheet) Append(b *vec.Batch) (err error) {
	last, at := len(b.Cols)-2, s.Len()
	if at+b.Len > math.MaxInt32 {
		return fault.New(fault.Limit, "a window partition has over %d rows", math.MaxInt32)
	}
	keys := key.Of(b.Cols[last])
	if s.peers, err = s.mark(s.peers, keys, &s.lastPeer, at); err != nil {
		return err
	}
	if s.parts, err = s.mark(s.parts, s.codec.Leading(&s.leading, keys), &s.lastPart, at); err != nil {
		return err
	}
	for c, v := range b.Cols[:last] {
		if err := s.table.Append(c, v, nil); err != nil {
			return err
		}
	}
	return s.table.Append(last, b.Cols[last+1], nil)
}

// lastKey is a copy of the key that ended the batch before.
type lastKey struct {
	word  uint64
	bytes []byte
}

// advance reports whether keys start with the last key, and then remembers their end.
func (l *lastKey) advance(keys key.Keys) (continues bool) {
	if n := len(keys.Words); n > 0 {
		continues, l.word = l.word == keys.Words[0], keys.Words[n-1]
		return continues
	}
	continues = bytes.Equal(l.bytes, keys.Bytes(0))
	l.bytes = append(l.bytes[:0], keys.Bytes(keys.Len()-1)...)
	return continues
}

// mark appends to list the rows, counted from at, where a new key starts. It
// leaves room for one more.
func (s *Sheet) mark(list []uint32, keys key.Keys, last *lastKey, at int) ([]uint32, error) {
	s.starts = s.starts[:0]
	if !last.advance(keys) || at == 0 {
		s.starts = append(s.starts, 0)
	}
	s.starts = keys.Starts(s.starts)
	n := len(list)
	list, err := mem.Extend(s.env.Mem, list, n+len(s.starts)+1)
	if err != nil {
		return list, err
	}
	for i, start := range s.starts {
		list[n+i] = start + uint32(at)
	}
	return list[:len(list)-1], nil
}

// Seal ends the filling.
func (s *Sheet) Seal() {
	if n := uint32(s.Len()); n > 0 {
		s.parts, s.peers = append(s.parts, n), append(s.peers, n)
	}
	s.cols = s.table.Vectors()
}

// Reset empties the sheet and keeps its storage.
func (s *Sheet) Reset() {
	for _, get := range s.shared {
		if r, err := get(); err == nil {
			r.free(s.env.Mem)
		}
	}
	clear(s.shared)
	s.table.Reset()
	s.parts, s.peers = s.parts[:0], s.peers[:0]
}

// Free empties the sheet and gives its storage back.
func (s *Sheet) Free() {
	s.Reset()
	s.table.Free()
	mem.Free(s.env.Mem, s.parts)
	mem.Free(s.env.Mem, s.peers)
	s.parts, s.peers = nil, nil
}

// A resource is derived from a whole sheet, and then only read.
type resource interface{ free(*mem.Account) }

// sharedKey names a resource of one call.
type sharedKey struct {
	call *plan.WindowCall
	name string
}

// share returns a resource of s, which the first to ask builds. A build that
// fails frees what it has taken.
func share[R resource](s *Sheet, call *plan.WindowCall, name string, build func() (R, error)) (R, error) {
	s.mu.Lock()
	get := s.shared[sharedKey{call, name}]
	if get == nil {
		get = sync.OnceValues(func() (resource, error) { return build() })
		s.shared[sharedKey{call, name}] = get
	}
	s.mu.Unlock()
	r, err := get()
	return r.(R), err
}

// eachBatch calls fn with the rows of the sheet, a batch at a time.
func (s *Sheet) eachBatch(fn func(lo, hi int) error) error {
	for lo := 0; lo < s.Len(); lo += vec.BatchRows {
		if err := s.env.Ctx.Err(); err != nil {
			return err
		}
		if err := fn(lo, min(s.Len(), lo+vec.BatchRows)); err != nil {
			return err
		}
	}
	return nil
}

// keyColumn is the order-preserving keys of one column of a sheet.
type keyColumn struct {
	column *vec.Column
	keys   key.Keys
}

func (k *keyColumn) free(*mem.Account) { k.column.Free() }

func (s *Sheet) keysOf(col int, codec *key.Codec) (*keyColumn, error) {
	k := &keyColumn{column: vec.NewColumn(s.env.Mem, codec.Type())}
	var enc encoder
	err := s.eachBatch(func(lo, hi int) error {
		keys, err := enc.encode(codec, s.cols[col], lo, hi)
		if err != nil {
			return err
		}
		v := keys.Vector()
		return k.column.Append(&v)
	})
	if err != nil {
		k.column.Free()
		return nil, err
	}
	k.keys = key.Of(k.column.Vector())
	return k, nil
}

type encoder struct {
	slice vec.Buffer
	cols  [1]*vec.Vector
	buf   key.Buffer
}

// encode returns the keys of rows lo to hi of v.
func (e *encoder) encode(codec *key.Codec, v *vec.Vector, lo, hi int) (key.Keys, error) {
	e.cols[0] = e.slice.Slice(v, lo, hi)
	return codec.Encode(&e.buf, e.cols[:], hi-lo)
}

// strictCodec orders the values of a column as aggregates pick them. The keys of
// its NULLs are arbitrary.
func strictCodec(v *vec.Vector, desc bool) *key.Codec {
	domain := flow.Domain{NoNulls: true, Bounds: boundsOf(v), Dict: v.Dict}
	return key.New([]key.Column{{Type: v.Type, Domain: domain, Desc: desc, Strict: true}})
}

// boundsOf returns what is known of the values of a sheet's column.
func boundsOf(v *vec.Vector) vec.Bounds {
	if v.Dict != nil {
		return v.Bounds
	}
	return v.Range()
}

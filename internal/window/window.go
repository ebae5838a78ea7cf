// Package window computes window functions over sorted rows.
//
// A Sheet holds some whole partitions in memory, in window order. An Evaluator
// computes the functions for any stretch of a sheet, and is quickest when each
// stretch follows the one before, so several can share one large partition.
//
// An aggregate sees its frames in one of seven ways, which all give the bits of
// the plain aggregate over the frame's rows:
//
//	sums and moments   rows are added as they enter and subtracted as they leave
//	min and max        a queue of the rows that may yet be the best
//	quantiles and mad  a counted set of the ranks of the frame's values
//	mode               that set, and a tournament of the count of each value
//	string_agg         a stretch of the values, which are joined once
//	other small states a tree of states over blocks of rows
//	the rest           each distinct frame is aggregated afresh
//
// With an exclusion only the last two apply, and with a distance that varies, also the two that use ranks.
package window

import (
	"bytes"
	"math"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Sheet is whole partitions. It is filled, sealed, read by any number of
// evaluators at once, and then reset or freed.
type Sheet struct {
	env      *flow.Env
	codec    *key.Codec
	table    *flow.Table
	expected int
	cols     []*vec.Vector // the input's, and then the positions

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
	typs := append(in.Types[:len(in.Types):len(in.Types)], types.Of(types.BigInt))
	domains := make([]flow.Domain, len(typs))
	copy(domains, in.Domains)
	return &Sheet{env: env, codec: codec, table: flow.NewTable(env.Mem, typs, domains), shared: map[sharedKey]func() (resource, error){}}
}

// Len is the number of rows.
func (s *Sheet) Len() int { return s.table.Len() }

// Expect tells the empty sheet how many rows will come.
func (s *Sheet) Expect(rows int64) { s.expected = int(min(rows, math.MaxInt32)) }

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
	if err := s.table.Append(last, b.Cols[last+1], nil); err != nil || at > 0 {
		return err
	}
	return s.table.Expect(s.expected) // now that the widths are known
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
	s.parts, s.peers, s.expected = s.parts[:0], s.peers[:0], 0
}

// Free empties the sheet and gives its storage back.
func (s *Sheet) Free() {
	s.Reset()
	s.table.Free()
	mem.Free(s.env.Mem, s.parts)
	mem.Free(s.env.Mem, s.peers)
	s.parts, s.peers = nil, nil
}

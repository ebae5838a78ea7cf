package agg

import (
	"bytes"
	"hash/maphash"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// distinctState keeps a call's rows, and at the finish passes each distinct one,
// in ascending order, to the plain function. As in a key, -0 becomes +0.
type distinctState struct {
	bag
	inner *Table

	// The rows that wait to be passed on.
	columns  []vec.Buffer
	pending  vec.Batch
	groupIDs []uint32

	last, value []byte
	lastWord    uint64
	ranks       *[vec.BatchRows]int64 // by row: the words that wait
	stored      int                   // the rows before this one are in the columns
}

func newDistinct(cfg Config) State {
	s := &distinctState{bag: newBag(cfg)}
	s.recent = &recentRows{bits: recentBits}
	if cfg.Crowded {
		s.recent.bits = crowdedBits
	}
	plain := *cfg.Func
	plain.distinct = false
	call := Call{Func: &plain, Filter: NoFilter}
	for i := range cfg.Func.Args {
		call.Args = append(call.Args, i)
	}
	for _, o := range cfg.Order {
		o.Column, s.types = len(s.types), append(s.types, o.Type)
		call.Order = append(call.Order, o)
	}
	s.inner = NewSet(cfg.Env, flow.Info{Types: s.types}, []Call{call}).NewTable()
	s.columns, s.pending.Cols = make([]vec.Buffer, len(s.types)), make([]*vec.Vector, len(s.types))
	return s
}

func (s *distinctState) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	defer s.view.close()
	if s.ranks == nil {
		s.ranks = new([vec.BatchRows]int64)
	}
	if s.cfg.Crowded {
		defer s.rest()
	}
	s.inner.Reset()
	if err := s.inner.Grow(hi - lo); err != nil {
		return nil, err
	}
	s.pending.Pos = 0
	s.start()
	for row := range uint32(hi - lo) {
		if err := s.open(uint32(lo) + row); err != nil {
			return nil, err
		}
		if err := s.takeGroup(row); err != nil {
			return nil, err
		}
	}
	if err := s.pass(); err != nil {
		return nil, err
	}
	if err := s.inner.Seal(); err != nil {
		return nil, err
	}
	results, err := s.inner.Finish(0, hi-lo)
	if err != nil {
		return nil, err
	}
	return out.Slice(results[0], 0, hi-lo), nil
}

// rest drops the scratch space of Finish.
func (s *distinctState) rest() {
	s.ranks, s.groupIDs = nil, nil
	clear(s.columns)
	clear(s.pending.Cols)
	clear(s.inner.cols)
	s.inner.input = Input{}
	s.inner.Rest()
}

func (s *distinctState) takeGroup(group uint32) error {
	if err := s.view.order(); err != nil {
		return err
	}
	if words := s.view.loaded.Words; words != nil {
		return s.takeWords(words, group, true)
	}
	first := true
	return s.view.scan(func(values key.Keys) error {
		err := s.take(values, group, first)
		first = false
		return err
	})
}

// take queues those of a group's next values that differ from the one before.
func (s *distinctState) take(values key.Keys, group uint32, first bool) error {
	if values.Words != nil {
		return s.takeWords(values.Words, group, first)
	}
	for i := range values.Len() {
		s.storeWords()
		s.value = appendRecord(s.value[:0], values, i)
		if !first && s.repeats() {
			continue
		}
		s.last = append(s.last[:0], s.value...)
		first = false
		for c, src := 0, s.value; c < len(s.columns); c++ {
			src, _ = readValue(&s.columns[c], len(s.groupIDs), src)
		}
		s.stored++
		if s.groupIDs = append(s.groupIDs, group); len(s.groupIDs) == vec.BatchRows {
			if err := s.pass(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *distinctState) takeWords(words []uint64, group uint32, first bool) error {
	if first && len(words) > 0 {
		s.lastWord = ^words[0]
	}
	for len(words) > 0 {
		n, ids, last := uint64(len(s.groupIDs)), (*[vec.BatchRows]uint32)(s.groupIDs[:vec.BatchRows]), s.lastWord
		part := words[:min(len(words), vec.BatchRows-len(s.groupIDs))]
		for _, w := range part {
			s.ranks[n%vec.BatchRows], ids[n%vec.BatchRows] = intOf(w), group
			n, last = n+((w^last)|-(w^last))>>63, w
		}
		s.groupIDs, s.lastWord, words = ids[:n], last, words[len(part):]
		if len(s.groupIDs) == vec.BatchRows {
			if err := s.pass(); err != nil {
				return err
			}
		}
	}
	return nil
}

// storeWords moves the words that wait to their column.
func (s *distinctState) storeWords() {
	if n := len(s.groupIDs); s.stored < n {
		putRanks(s.columns[0].Vector(), s.stored, s.ranks[s.stored:n])
		s.stored = n
	}
}

// repeats reports whether s.value has the arguments of s.last.
func (s *distinctState) repeats() bool {
	args := s.cfg.Func.Args
	if args[0].Kind == types.Interval && len(args) == 1 {
		return sameKey(args[0], s.value, s.last)
	}
	rest := s.value[len(s.value):]
	if len(s.types) > len(args) {
		rest = s.value
		for _, t := range args {
			s.out, rest, _ = copyValue(s.out[:0], rest, t, 0)
		}
	}
	return bytes.HasPrefix(s.last, s.value[:len(s.value)-len(rest)])
}

func (s *distinctState) start() {
	s.groupIDs, s.stored = vec.Resize(s.groupIDs, vec.BatchRows)[:0], 0
	for c, t := range s.types {
		s.pending.Cols[c] = s.columns[c].Reset(t, vec.PhysOf(t), vec.BatchRows)
	}
}

func (s *distinctState) pass() (err error) {
	if n := len(s.groupIDs); n > 0 {
		s.storeWords()
		for _, v := range s.pending.Cols {
			*v = v.Slice(0, n)
		}
		s.pending.Len = n
		err = s.inner.Update(&s.pending, s.groupIDs, nil)
		s.pending.Pos += int64(n)
		s.start()
	}
	return err
}

func (s *distinctState) Free() {
	s.bag.Free()
	s.inner.Free()
}

const (
	recentBits, crowdedBits = 10, 6
	// recentBytes is the longest record that is remembered.
	recentBytes = 51
)

var recentSeed = maphash.MakeSeed()

// recentRows remembers some of the rows that a bag was given, so that most
// repeats of a frequent one take no room. A slot's group is stored plus one.
type recentRows struct {
	bits    uint // of the number of slots; each list is made when it is first used
	words   []recentWord
	records []recentRecord
}

type recentWord struct {
	word  uint64
	group uint32
}

type recentRecord struct {
	group uint32
	size  uint8
	bytes [recentBytes]byte
}

func recentSlot(hash uint64, group uint32, bits uint) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return (hash ^ hash>>32 + uint64(group)<<20) * odd >> ((64 - bits) & 63)
}

// dropWords copies to the front of words and of ids those that are not known to
// be repeats, with their groups, and counts them. Groups may be ids.
func (r *recentRows) dropWords(words []uint64, ids, groups []uint32) (n int) {
	if r.words == nil {
		r.words = make([]recentWord, 1<<r.bits)
	}
	slots, bits := r.words, r.bits
	for i, word := range words {
		group := groups[i]
		slot := &slots[recentSlot(word, group, bits)]
		words[n], ids[n] = word, group
		if (slot.word^word)|uint64(slot.group^(group+1)) != 0 {
			n++
		}
		slot.word, slot.group = word, group+1
	}
	return n
}

// hasRecord reports whether a record is known to be a repeat.
func (r *recentRows) hasRecord(group uint32, record []byte) bool {
	if len(record) > recentBytes {
		return false
	}
	if r.records == nil {
		r.records = make([]recentRecord, 1<<r.bits)
	}
	slot := &r.records[recentSlot(maphash.Bytes(recentSeed, record), group, r.bits)]
	if slot.group == group+1 && bytes.Equal(slot.bytes[:slot.size], record) {
		return true
	}
	slot.group, slot.size = group+1, uint8(copy(slot.bytes[:], record))
	return false
}

package store

import (
	"bytes"
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// codePhys is the narrowest layout for the codes of n entries.
func codePhys(n int) vec.Phys { return vec.Narrowest(0, int64(n-1)) }

// recode writes table[code] to dst, in layout p, for each of v's slots.
func recode(dst []byte, p vec.Phys, v *vec.Vector, table []int32) {
	switch p {
	case vec.I8:
		recodeInto(vec.Cast[int8](dst), v, table)
	case vec.I16:
		recodeInto(vec.Cast[int16](dst), v, table)
	default:
		recodeInto(vec.Cast[int32](dst), v, table)
	}
}

func recodeInto[To vec.Int](dst []To, v *vec.Vector, table []int32) {
	switch v.Phys {
	case vec.I8:
		simd.LookUp(dst, table, vec.Data[int8](v))
	case vec.I16:
		simd.LookUp(dst, table, vec.Data[int16](v))
	default:
		simd.LookUp(dst, table, vec.Data[int32](v))
	}
}

// rawBytes returns the text or the slot of row i of a flat vector.
func rawBytes(v *vec.Vector, i int) []byte {
	if v.Phys == vec.Spans {
		s := vec.Cast[vec.Span](v.Data)[i]
		return v.Heap[s.Off:][:s.Len]
	}
	size := v.Phys.Size()
	return v.Data[i*size:][:size]
}

// entryList is a growing flat vector, at its type's full width.
type entryList struct {
	acct  *mem.Account
	typ   types.Type
	n     int
	spans []vec.Span // only for text
	data  []byte     // the text, or else the slots
}

func (l *entryList) add(raw []byte) (err error) {
	off := len(l.data)
	if off+len(raw) > maxHeapBytes {
		return fault.New(fault.Limit, "the distinct values of a column take over %s", mem.Size(maxHeapBytes))
	}
	if off+len(raw) > cap(l.data) {
		if l.data, err = mem.Extend(l.acct, l.data, off+len(raw)); err != nil {
			return err
		}
	}
	l.data = append(l.data[:off], raw...)
	if l.typ.IsBytes() {
		if l.n == cap(l.spans) {
			if l.spans, err = mem.Extend(l.acct, l.spans, l.n+1); err != nil {
				return err
			}
		}
		l.spans = append(l.spans[:l.n], vec.Span{Off: uint32(off), Len: uint32(len(raw))})
	}
	l.n++
	return nil
}

// pad adds an entry to an empty list, for the codes under NULLs to select.
func (l *entryList) pad() error {
	switch {
	case l.n > 0:
		return nil
	case l.typ.IsBytes():
		return l.add(nil)
	}
	return l.add(make([]byte, vec.PhysOf(l.typ).Size()))
}

func (l *entryList) at(i int) []byte {
	if l.spans != nil {
		s := l.spans[i]
		return l.data[s.Off:][:s.Len]
	}
	size := vec.PhysOf(l.typ).Size()
	return l.data[i*size:][:size]
}

func (l *entryList) endsWith(raw []byte) bool { return l.n > 0 && bytes.Equal(raw, l.at(l.n-1)) }

func (l *entryList) vector() *vec.Vector {
	v := &vec.Vector{Type: l.typ, Phys: vec.PhysOf(l.typ), Len: l.n, Data: l.data}
	if l.typ.IsBytes() {
		v.Data, v.Heap = vec.Cast[byte](l.spans), l.data
	}
	return v
}

func (l *entryList) free() {
	mem.Free(l.acct, l.spans)
	mem.Free(l.acct, l.data)
	l.spans, l.data, l.n = nil, nil, 0
}

// union is one ordered dictionary for several lists of values.
type union struct {
	entries entryList
	sorted  bool      // no two entries are equal as keys
	all     []int32   // the storage of recode
	recode  [][]int32 // for each list, the code of each of its values
}

func (u *union) free() {
	mem.Free(u.entries.acct, u.all)
	u.all = nil
	u.entries.free()
}

// unite fills u, whose entries are empty, from flat vectors.
func (u *union) unite(env *flow.Env, lists []*vec.Vector) (err error) {
	total := 0
	for _, list := range lists {
		total += list.Len
	}
	if total > maxSegmentRows {
		return fault.New(fault.Limit, "a dictionary can have at most %d entries", maxSegmentRows)
	}
	if u.all, err = mem.Extend(u.entries.acct, u.all, total); err != nil {
		return err
	}
	rest := u.all
	for _, list := range lists {
		u.recode, rest = append(u.recode, rest[:list.Len]), rest[list.Len:]
	}
	sorted, err := sortEntries(env, u.entries.typ, lists)
	if err != nil {
		return err
	}
	defer sorted.Close()
	u.sorted = true
	var stages []*uniter
	err = flow.Ordered(env, fewerWorkers{sorted, affordable(env, 1)}, func() flow.Stage {
		stages = append(stages, &uniter{union: u, values: entryList{acct: env.Mem, typ: u.entries.typ}})
		return stages[len(stages)-1]
	})
	for _, s := range stages {
		s.values.free()
	}
	return err
}

// uniter is one worker's stretch of the sorted values.
type uniter struct {
	*union
	values  entryList // distinct
	numbers []int32   // of each value read
	codes   []int32   // and its place in values
	buf     vec.Buffer
}

func (u *uniter) Add(b *vec.Batch) (full bool, err error) {
	u.numbers = append(u.numbers, vec.Data[int32](u.buf.Convert(b.Cols[0], vec.I32))...)
	v := u.buf.Convert(b.Cols[1], vec.PhysOf(u.values.typ))
	for i := range b.Len {
		if raw := rawBytes(v, i); !u.values.endsWith(raw) {
			if err := u.values.add(raw); err != nil {
				return false, err
			}
		}
		u.codes = append(u.codes, int32(u.values.n-1))
	}
	return len(u.codes) >= maxChunkRows, nil
}

func (u *uniter) Flush() error {
	first, t := u.entries.n, u.entries.typ
	for i := range u.values.n {
		raw := u.values.at(i)
		if i == 0 && u.entries.endsWith(raw) {
			first--
			continue
		}
		if err := u.entries.add(raw); err != nil {
			return err
		}
		if n := u.entries.n; n > 1 && u.sorted && (t.IsFloat() || t.Kind == types.Interval) {
			v := u.entries.vector()
			u.sorted = v.Value(n-2).Compare(v.Value(n-1)) != 0
		}
	}
	for i, number := range u.numbers {
		u.all[number] = int32(first) + u.codes[i]
	}
	u.values.n, u.values.data, u.numbers, u.codes = 0, u.values.data[:0], u.numbers[:0], u.codes[:0]
	return nil
}

// sharedDicts holds, for columns of a table of several parts, one dictionary
// that covers all the parts' own. A scan can then promise a single sorted
// dictionary, as it does for one part, at the price of a look-up per row.
type sharedDicts struct {
	acct *mem.Account

	mu    sync.Mutex
	dicts map[dictKey]*sharedDict
}

// dictKey tells lists of sources apart. A part that has a file and is coded at all has
// one coding, whether or not an index gives the keys; a loose one, two that are equal.
type dictKey struct{ first, last *column }

type sharedDict struct {
	dict    *vec.Dict
	recode  [][]int32          // by part; nil where the codes stay
	patches map[*patch][]int32 // the codes of their values
}

// of returns the dictionary for one column of every part. It returns nil if there
// can be none, or if it would cost more to make than a scan of so many rows gains.
func (s *sharedDicts) of(env *flow.Env, sources []*column, patches []*patch, rows int64) (*sharedDict, error) {
	entries, size, key := 0, 0, dictKey{sources[0], sources[len(sources)-1]}
	for _, c := range sources {
		if !c.entries.sorted {
			return nil, nil
		}
		entries, size = entries+c.dictLen(), size+c.entries.slots.size+c.entries.text.size
	}
	s.mu.Lock()
	d, ok := s.dicts[key]
	s.mu.Unlock()
	// It stays with the table, so it must leave statements their room.
	const share = 16
	if ok || int64(entries) > rows || s.acct.Used()+int64(size) > s.acct.Budget().Limit()/share {
		return d, nil
	}
	// Scans that race each make their own, so that none waits on another's statement.
	u := &union{entries: entryList{acct: s.acct, typ: sources[0].typ}}
	d, err := newSharedDict(env, u, sources, patches)
	if d == nil {
		u.free()
		if fault.Is(err, fault.Memory) || fault.Is(err, fault.Limit) {
			err = nil
		}
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first, ok := s.dicts[key]; ok {
		u.free()
		return first, nil
	}
	if s.dicts == nil {
		s.dicts = map[dictKey]*sharedDict{}
	}
	s.dicts[key] = d
	return d, nil
}

func newSharedDict(env *flow.Env, u *union, sources []*column, patches []*patch) (*sharedDict, error) {
	lists := make([]*vec.Vector, len(sources))
	for i, c := range sources {
		dict, err := c.dictionary()
		if err != nil {
			return nil, err
		}
		lists[i] = dict.Values
	}
	for _, p := range patches {
		values := *p.values
		values.Valid = nil // what lies under a NULL is an entry like any other
		lists = append(lists, &values)
	}
	if err := u.unite(env, lists); err != nil || !u.sorted {
		return nil, err
	}
	d := &sharedDict{dict: &vec.Dict{Values: u.entries.vector(), Sorted: true}, recode: slices.Clone(u.recode[:len(sources)])}
	d.patches = make(map[*patch][]int32, len(patches))
	for i, p := range patches {
		d.patches[p] = u.recode[len(sources)+i]
	}
	for i, codes := range d.recode {
		// The codes ascend, so the last one tells whether any has moved.
		if last := len(codes) - 1; int(codes[last]) == last && sources[i].phys == codePhys(u.entries.n) {
			d.recode[i] = nil
		}
	}
	return d, nil
}

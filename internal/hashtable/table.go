// Package hashtable is the hash table under grouping, DISTINCT, joins and IN. It maps the
// keys of package key to small numbers, a batch at a time, and knows nothing of what those stand for.
package hashtable

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// Absent is the id of a key that a closed Table does not have.
const Absent = simd.Absent

// The seeds keep anyone from preparing keys that collide.
var seed, secondSeed = rand.Uint64(), rand.Uint64()

const (
	// A key of under eight bytes is its own tag, with its length in the top byte.
	// A longer one's tag is its hash with this bit set, and in the low byte its
	// length, up to longKey.
	hashedTag = 1 << 63
	longKey   = 0xff
	// A key of up to twoWords bytes is hashed and compared as its two ends.
	twoWords = 16
	// So that first probes hit, a table is kept under an eighth full up to nearSlots,
	// and under a quarter full up to roomySlots. A larger one is kept under half full.
	nearSlots, roomySlots = 1 << 14, 1 << 18
)

// Table numbers keys in the order in which they first come. One worker fills it.
type Table struct {
	Keys   List // by id
	Closed bool // new keys get Absent rather than an id

	acct     *mem.Account
	slots    []simd.Slot // Extra is where the key is in the heap, which saves a cache miss on its span
	bits     uint        // of the number of slots in which a search can start
	collide  bool
	borrowed bool // Keys are the caller's
	own      Probe
}

// Probe is one worker's space for looking keys up. The zero Probe is ready.
type Probe struct {
	tags   []uint64
	ids    []uint32
	misses []uint32
	absent vec.Mask
	offs   []uint32
}

// New returns an empty table.
func New(env *flow.Env) *Table {
	return &Table{Keys: NewList(env.Mem), acct: env.Mem, collide: env.Tuning.Collide}
}

// Len is the number of ids given out.
func (t *Table) Len() int { return t.Keys.Len() }

// Free gives the table's storage back, Keys included. Freeing it again does nothing.
func (t *Table) Free() {
	if !t.borrowed {
		t.Keys.Free()
	}
	mem.Free(t.acct, t.slots)
	t.slots = nil
}

// Reset empties the table, and keeps its storage.
func (t *Table) Reset() {
	t.Keys.Reset()
	clear(t.slots)
}

// Insert returns the id of each of a batch of keys, valid until the next call.
func (t *Table) Insert(keys key.Keys) (ids []uint32, err error) {
	if err := t.reserve(t.Len() + keys.Len()); err != nil {
		return nil, err
	}
	p := &t.own
	tags := t.glance(p, keys)
	if t.Closed {
		return t.findMisses(p, keys, tags), nil
	}
	if err := t.Keys.makeRoom(keys, p.misses); err != nil {
		return nil, err
	}
	if keys.Words != nil {
		t.insertWords(p, tags)
		return p.ids, nil
	}
	for _, i := range p.misses {
		s := t.search(keys, int(i), tags[i])
		if s.ID == 0 {
			*s = simd.Slot{Tag: tags[i], ID: uint32(len(t.Keys.Spans) + 1), Extra: uint32(len(t.Keys.Heap))}
			t.Keys.addBytes(keys.Bytes(int(i)))
		}
		p.ids[i] = s.ID - 1
	}
	return p.ids, nil
}

func (t *Table) insertWords(p *Probe, words []uint64) {
	slots, held, seed, bits := t.slots, t.Keys.Words, seed, t.bits
	for _, i := range p.misses {
		word := words[i]
		at := simd.Home(word, seed, bits)
		for slots[at].ID != 0 && slots[at].Tag != word {
			at = (at + 1) & uint32(len(slots)-1)
		}
		s := &slots[at]
		if s.ID == 0 {
			held = append(held, word)
			s.Tag, s.ID = word, uint32(len(held))
		}
		p.ids[i] = s.ID - 1
	}
	t.Keys.Words = held
}

// Find returns the id of each of a batch of keys, or Absent, valid until the Probe is next
// used. It changes nothing in the table, which has had an Insert or a Load.
func (t *Table) Find(p *Probe, keys key.Keys) []uint32 {
	return t.findMisses(p, keys, t.glance(p, keys))
}

func (t *Table) findMisses(p *Probe, keys key.Keys, tags []uint64) []uint32 {
	if keys.Words == nil {
		for _, i := range p.misses {
			p.ids[i] = t.search(keys, int(i), tags[i]).ID - 1
		}
		return p.ids
	}
	// Most keys that are absent have room at home. Dropping those first takes no branch.
	slots, seed, bits, crowded := t.slots, seed, t.bits, 0
	for _, i := range p.misses {
		p.misses[crowded] = i
		crowded += int(-slots[simd.Home(tags[i], seed, bits)+simd.HomeSlots-1].ID >> 31)
	}
	for _, i := range p.misses[:crowded] {
		at := simd.Home(tags[i], seed, bits)
		for slots[at].ID != 0 && slots[at].Tag != tags[i] {
			at = (at + 1) & uint32(len(slots)-1)
		}
		p.ids[i] = slots[at].ID - 1
	}
	return p.ids
}

// glance finds the keys that are at home, lists the others as misses, and returns the tags of all.
func (t *Table) glance(p *Probe, keys key.Keys) []uint64 {
	n, tags, hashed := keys.Len(), keys.Words, false
	if tags == nil {
		p.tags = vec.Resize(p.tags, n)
		tags, hashed = p.tags, t.tag(p.tags, keys)
	}
	p.ids, p.offs, p.absent = vec.Resize(p.ids, n), vec.Resize(p.offs, n), vec.Resize(p.absent, vec.Words(n))
	if simd.ProbeHomes(t.slots, seed, t.bits, tags, p.ids, p.offs, p.absent); hashed {
		t.verify(p, keys, tags)
	}
	p.misses = p.absent.Rows(p.misses, n)
	return tags
}

// Hash stores a hash of each key, with all its bits mixed.
func Hash(hashes []uint64, keys key.Keys) {
	words := keys.Words
	if words == nil {
		words = hashes[:keys.Len()]
		new(Table).tag(words, keys)
	}
	for i, word := range words {
		hi, lo := bits.Mul64(word^secondSeed, 0x9e3779b97f4a7c15)
		hashes[i] = (hi ^ lo) * 0xd6e8feb86659fd93
		hashes[i] ^= hashes[i] >> 32
	}
}

// tag stores the tags of keys that are bytes, and reports whether any is a hash.
func (t *Table) tag(tags []uint64, keys key.Keys) bool {
	heap, seed, all := keys.Heap, seed, uint64(0)
	for i, s := range keys.Spans {
		var tag uint64
		switch rest := heap[s.Off:]; {
		case t.collide:
			tag = hashedTag | uint64(min(s.Len, longKey))
		case s.Len > twoWords:
			tag = hashedTag | xxh3.HashSeed(rest[:s.Len], seed)<<8 | uint64(min(s.Len, longKey))
		case s.Len >= 8:
			head, tail := ends(rest[:s.Len])
			hi, lo := bits.Mul64(head^seed, tail^secondSeed)
			tag = hashedTag | (hi^lo)<<8 | uint64(s.Len)
		case len(rest) >= 8:
			tag = binary.LittleEndian.Uint64(rest)&(1<<(8*s.Len&63)-1) | uint64(s.Len)<<56
		default:
			var word [8]byte
			copy(word[:], rest[:s.Len])
			tag = binary.LittleEndian.Uint64(word[:]) | uint64(s.Len)<<56
		}
		tags[i], all = tag, all|tag
	}
	return all&hashedTag != 0
}

// ends returns the first and last eight bytes of a key, which may overlap.
func ends(b []byte) (head, tail uint64) {
	return binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[len(b)-8:])
}

// verify leaves as absent only the rows that are new, or whose bytes may differ
// from those of the key with their hash. It finds every candidate before it reads
// any, so that their cache misses overlap.
func (t *Table) verify(p *Probe, keys key.Keys, tags []uint64) {
	p.misses = p.absent.Rows(p.misses, len(tags))
	for _, i := range p.misses {
		for at := simd.Home(tags[i], seed, t.bits); t.slots[at].ID != 0; at = (at + 1) & uint32(len(t.slots)-1) {
			if s := t.slots[at]; s.Tag == tags[i] {
				p.ids[i], p.offs[i] = s.ID-1, s.Extra
				p.absent.Clear(int(i))
				break
			}
		}
	}
	held, ids, offs := t.Keys.Heap, p.ids[:len(keys.Spans)], p.offs[:len(keys.Spans)]
	simd.Prefetch(held, 1, offs)
	for lo := 0; lo < len(ids); lo += simd.PrefetchRows {
		hi := min(len(ids), lo+simd.PrefetchRows)
		simd.Prefetch(held, 1, offs[hi:])
		for i := lo; i < hi; i++ {
			if keys.Spans[i].Len-8 <= twoWords-8 && ids[i] != Absent {
				if i += simd.SameEnds(vec.Cast[uint64](keys.Spans[i:hi]), keys.Heap, offs[i:], held); i == hi {
					break
				}
			}
			if s := keys.Spans[i]; tags[i]&hashedTag != 0 && ids[i] != Absent &&
				(s.Len >= longKey || string(keys.Heap[s.Off:][:s.Len]) != string(held[offs[i]:][:s.Len])) {
				p.absent.Set(i)
			}
		}
	}
}

// search returns the slot that has key i, which is bytes, or the empty one where it would go.
func (t *Table) search(keys key.Keys, i int, tag uint64) *simd.Slot {
	exact := tag&hashedTag == 0
	for at := simd.Home(tag, seed, t.bits); ; at = (at + 1) & uint32(len(t.slots)-1) {
		if s := &t.slots[at]; s.ID == 0 || s.Tag == tag && (exact || string(keys.Bytes(i)) == string(t.Keys.Bytes(int(s.ID-1)))) {
			return s
		}
	}
}

func (t *Table) setBits(size int) {
	if t.bits = uint(min(bits.Len(uint(size))-1, simd.MaxSlotBits)); t.collide {
		t.bits = 2
	}
}

// reserve makes room for up to n keys.
func (t *Table) reserve(n int) error {
	size := 1 << bits.Len(uint(max(min(max(4*t.Len(), min(8*t.Len(), nearSlots-1)), roomySlots-1, int(t.acct.Share()>>10)), 2*n-1, 8)))
	if size <= len(t.slots) || t.Closed && t.slots != nil {
		return nil
	}
	if 2*len(t.own.misses) > len(t.own.ids) && 2*size <= min(roomySlots, int(t.acct.Share()>>10)) {
		size *= 2 // most keys are new, so it would soon grow again
	}
	slots, err := mem.Alloc[simd.Slot](t.acct, size)
	if err != nil {
		return err
	}
	t.setBits(size)
	for _, s := range t.slots {
		if s.ID == 0 {
			continue
		}
		at := simd.Home(s.Tag, seed, t.bits)
		for slots[at].ID != 0 {
			at = (at + 1) & uint32(size-1)
		}
		slots[at] = s
	}
	mem.Free(t.acct, t.slots)
	t.slots = slots
	return nil
}

package group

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

// Absent is the id of a key that a closed Hash does not have.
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

// Hash numbers keys in the order in which they first come. It belongs to one worker.
type Hash struct {
	Keys   List // by id
	Closed bool // new keys get Absent rather than an id

	acct    *mem.Account
	codec   *key.Codec
	slots   []simd.Slot // Extra is where the key is in the heap, which saves a cache miss on its span
	bits    uint        // of the number of slots in which a search can start
	collide bool
	memo    memo

	buf    key.Buffer
	tags   []uint64
	hashed bool // whether any of them is a hash
	ids    []uint32
	misses []uint32
	absent vec.Mask
	offs   []uint32
}

// NewHash returns an empty table for the keys of a codec.
func NewHash(env *flow.Env, codec *key.Codec) *Hash {
	return &Hash{Keys: NewList(env.Mem), acct: env.Mem, codec: codec, collide: env.Tuning.Collide}
}

// Len is the number of ids given out.
func (h *Hash) Len() int { return h.Keys.Len() }

// Free gives the table's storage back, Keys included.
func (h *Hash) Free() {
	h.Keys.Free()
	mem.Free(h.acct, h.slots)
	mem.Free(h.acct, h.memo.ids)
	h.slots, h.memo = nil, memo{}
}

// IDs returns the id of each of n rows, all selected, valid until the next call.
func (h *Hash) IDs(cols []*vec.Vector, n int) ([]uint32, error) {
	if !h.Closed && h.memo.covers(h.acct, cols, n) {
		return h.memo.lookUp(h, cols, n)
	}
	return h.lookUp(cols, n)
}

func (h *Hash) lookUp(cols []*vec.Vector, n int) ([]uint32, error) {
	keys, err := h.codec.Encode(&h.buf, cols, n)
	if err == nil {
		err = h.reserve(h.Len() + n)
	}
	if err != nil {
		return nil, err
	}
	tags := keys.Words
	if tags == nil {
		tags = h.tag(keys)
	}
	h.ids, h.offs, h.absent = vec.Resize(h.ids, n), vec.Resize(h.offs, n), vec.Resize(h.absent, vec.Words(n))
	simd.ProbeHomes(h.slots, seed, h.bits, tags, h.ids, h.offs, h.absent)
	if keys.Words == nil && h.hashed {
		h.verify(keys, tags)
	}
	h.misses = h.absent.Rows(h.misses, n)
	for _, i := range h.misses {
		if h.ids[i], err = h.probe(keys, int(i), tags[i]); err != nil {
			return nil, err
		}
	}
	return h.ids, nil
}

func (h *Hash) tag(keys key.Keys) []uint64 {
	h.tags = vec.Resize(h.tags, len(keys.Spans))
	tags, heap, seed, all := h.tags, keys.Heap, seed, uint64(0)
	for i, s := range keys.Spans {
		var tag uint64
		switch rest := heap[s.Off:]; {
		case h.collide:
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
	h.hashed = all&hashedTag != 0
	return tags
}

// ends returns the first and last eight bytes of a key, which may overlap.
func ends(b []byte) (head, tail uint64) {
	return binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[len(b)-8:])
}

// verify leaves as absent only the rows that are new, or whose bytes may differ
// from those of the key with their hash. It finds every candidate before it reads
// any, so that their cache misses overlap.
func (h *Hash) verify(keys key.Keys, tags []uint64) {
	h.misses = h.absent.Rows(h.misses, len(tags))
	for _, i := range h.misses {
		for at := simd.Home(tags[i], seed, h.bits); h.slots[at].ID != 0; at = (at + 1) & uint32(len(h.slots)-1) {
			if s := h.slots[at]; s.Tag == tags[i] {
				h.ids[i], h.offs[i] = s.ID-1, s.Extra
				h.absent.Clear(int(i))
				break
			}
		}
	}
	held, ids, offs := h.Keys.Heap, h.ids[:len(keys.Spans)], h.offs[:len(keys.Spans)]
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
				h.absent.Set(i)
			}
		}
	}
}

func (h *Hash) probe(keys key.Keys, i int, tag uint64) (uint32, error) {
	exact := keys.Words != nil || tag&hashedTag == 0
	for at := simd.Home(tag, seed, h.bits); ; at = (at + 1) & uint32(len(h.slots)-1) {
		switch s := &h.slots[at]; {
		case s.ID == 0 && h.Closed:
			return Absent, nil
		case s.ID == 0:
			*s = simd.Slot{Tag: tag, ID: uint32(h.Len() + 1), Extra: uint32(len(h.Keys.Heap))}
			return s.ID - 1, h.Keys.Add(keys, i)
		case s.Tag == tag && (exact || string(keys.Bytes(i)) == string(h.Keys.Bytes(int(s.ID-1)))):
			return s.ID - 1, nil
		}
	}
}

// reserve makes room for up to n keys.
func (h *Hash) reserve(n int) error {
	size := 1 << bits.Len(uint(max(min(max(4*h.Len(), min(8*h.Len(), nearSlots-1)), roomySlots-1, int(h.acct.Share()>>10)), 2*n-1, 8)))
	if size <= len(h.slots) || h.Closed && h.slots != nil {
		return nil
	}
	slots, err := mem.Alloc[simd.Slot](h.acct, size)
	if err != nil {
		return err
	}
	if h.bits = uint(min(bits.Len(uint(size))-1, simd.MaxSlotBits)); h.collide {
		h.bits = 2
	}
	for _, s := range h.slots {
		if s.ID == 0 {
			continue
		}
		at := simd.Home(s.Tag, seed, h.bits)
		for slots[at].ID != 0 {
			at = (at + 1) & uint32(size-1)
		}
		slots[at] = s
	}
	mem.Free(h.acct, h.slots)
	h.slots = slots
	return nil
}

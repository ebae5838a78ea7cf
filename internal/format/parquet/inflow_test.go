package parquet

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/flow"
	ft "github.com/sumac/sumac/internal/format/formattest"
)

// snappyPage returns a block of random elements, whose copies look back at most so far.
func snappyPage(r *rand.Rand, size, reach int) []byte {
	block, literals := binary.AppendUvarint(nil, uint64(size)), []int{0, 3000, 3}[r.IntN(3)]
	for made, length := 0, 0; made < size; made += length {
		if length = min(size-made, 1+r.IntN(64)); made > 0 && r.IntN(2) == 0 {
			block = binary.LittleEndian.AppendUint32(append(block, byte(length-1)<<2|3), uint32(1+r.IntN(min(made, reach))))
			continue
		}
		if literals > 0 && r.IntN(literals) == 0 {
			length = min(size-made, 1+r.IntN(1<<(12+r.IntN(8))))
		}
		block = binary.LittleEndian.AppendUint32(append(block, 63<<2), uint32(length-1))
		for range length {
			block = append(block, byte(r.Uint32()))
		}
	}
	return block
}

// Read in any pieces, a page is what the library makes of it, or else refused as the library refuses it.
func TestInflowAgainstLibrary(t *testing.T) {
	shared, f := &scratch{acct: ft.Env(t, 1, flow.Tuning{}).Mem, readAhead: 1000}, new(inflow)
	for seed := range uint64(90) {
		r := rand.New(rand.NewPCG(21, seed))
		size, damaged := longPage+r.IntN(3*longPage), seed%3 == 0
		block := snappyPage(r, size, []int{history, 8 * history}[seed%2])
		if damaged {
			block[r.IntN([]int{4, len(block)}[r.IntN(2)])] ^= 1 << r.IntN(8)
			block = append(block, 0)[:len(block)+r.IntN(3)-1]
		}
		want, refusal := s2.Decode(nil, block)
		p := &pages{scratch: shared, header: pageHeader{Size: int32(size), Stored: int32(len(block))}}
		p.start(bytes.NewReader(append(block, "the next page"...)), &chunkMeta{Codec: pq.Snappy, Size: int64(len(block)) + 13})
		var got []byte
		unread, err := f.open(p)
		for err == nil && len(got) < size {
			need := 1 + r.IntN(1<<r.IntN(20))
			if unread, err = f.more(unread, need); err == nil {
				n := min(need, size-len(got))
				got, unread = append(got, unread[:n]...), unread[n:]
			}
		}
		if (err != nil) != (refusal != nil || len(want) != size) || err == nil && !bytes.Equal(got, want) {
			t.Fatalf("seed %d: wrong bytes, or the error is %v where the library's is %v", seed, err, refusal)
		}
		if f.close(); err == nil && p.position() != int64(len(block)) {
			t.Fatalf("seed %d: ended at %d of %d", seed, p.position(), len(block))
		}
	}
}

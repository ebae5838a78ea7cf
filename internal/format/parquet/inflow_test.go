package parquet

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/flow"
	ft "github.com/sumac/sumac/internal/format/formattest"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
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

// longPageOf returns a column with no levels, of one Snappy page of so many values.
func longPageOf(acct *mem.Account, l *leaf, page []byte, values int) *column {
	stored := s2.EncodeSnappy(nil, page)
	file := []byte{0x15, 0}
	for _, field := range []int{len(page), len(stored)} {
		file = binary.AppendVarint(append(file, 0x15), int64(field))
	}
	file = append(binary.AppendVarint(append(file, 0x2c, 0x15), int64(values)), 0x15, 0, 0, 0)
	file = append(file, stored...)
	c := &column{leaf: l, pages: pages{scratch: &scratch{acct: acct, local: true}}}
	c.start(bytes.NewReader(file), &chunkMeta{Codec: pq.Snappy, Size: int64(len(file))})
	return c
}

// Looking at what follows a page's last values must not disturb them.
func TestLongPagesMayBePadded(t *testing.T) {
	acct, l := ft.Env(t, 1, flow.Tuning{}).Mem, &leaf{physical: pq.Int64, width: 8}
	l.Type = types.Of(types.BigInt)
	r := rand.New(rand.NewPCG(2, 1))
	for round := range 20 {
		want := make([]int64, 40_000+r.IntN(40_000))
		for i := range want {
			want[i] = r.Int64()
		}
		page := append(bytes.Clone(vec.Cast[byte](want)), make([]byte, 400_000)...)
		page[len(page)-1] = byte(round % 4 / 3)
		c := longPageOf(acct, l, page, len(want))
		_, err := c.ready(int64(len(want)))
		for ; len(want) > 0 && err == nil; want = want[min(len(want), vec.BatchRows):] {
			var v *vec.Vector
			if v, err = c.read(min(len(want), vec.BatchRows)); err == nil && !slices.Equal(vec.Data[int64](v), want[:v.Len]) {
				t.Fatalf("round %d: wrong values, %d from the end", round, len(want))
			}
		}
		if c.free(); (err != nil) != (page[len(page)-1] != 0) {
			t.Fatalf("round %d: the error is %v", round, err)
		}
	}
}

func TestALongBatchTakesLittleMoreThanItsPage(t *testing.T) {
	const values, size = 256, 56 << 10
	acct, l := mem.NewBudget(values*size*3/2, "").Open(), &leaf{physical: pq.ByteArray}
	defer acct.Close()
	l.Type = types.Of(types.Blob)
	text := bytes.Repeat([]byte("0123456789abcdef"), size/16)
	for i := 0; i < size; i += 97 {
		text[i] = byte(i * i >> 5)
	}
	c := longPageOf(acct, l, bytes.Repeat(appendSized(nil, text), values), values)
	defer c.free()
	if _, err := c.ready(values); err != nil {
		t.Fatal(err)
	}
	if v, err := c.read(values); err != nil || !bytes.Equal(v.Bytes(values-1), text) {
		t.Fatalf("the last value is wrong, or: %v", err)
	}
}

package simd

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
)

// snappyElements returns random elements of every kind, and how many bytes they hold.
func snappyElements(r *rand.Rand, count int) (src []byte, size int) {
	for range count {
		length, offset := 1+r.IntN(64), 1+r.IntN(max(1, min(size, 1<<r.IntN(12)-1)))
		switch kind := r.IntN(20); {
		case size == 0 || kind < 7:
			if length > 60 {
				length = 1 + r.IntN(700)
				src = binary.LittleEndian.AppendUint16(append(src, 61<<2), uint16(length-1))
			} else {
				src = append(src, byte(length-1)<<2)
			}
			src = append(src, random(r, length, func(r *rand.Rand) byte { return byte(r.Uint32()) })...)
		case kind < 13:
			length = 4 + length%8
			src = append(src, byte(offset>>8)<<5|byte(length-4)<<2|1, byte(offset))
		case kind < 19:
			src = binary.LittleEndian.AppendUint16(append(src, byte(length-1)<<2|2), uint16(offset))
		default:
			src = binary.LittleEndian.AppendUint32(append(src, byte(length-1)<<2|3), uint32(offset))
		}
		size += length
	}
	return src, size
}

func TestExpandSnappyAgainstLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(15, 16))
	for round := range 2000 {
		src, size := snappyElements(r, 1+r.IntN(1<<r.IntN(13)))
		damaged := round%2 == 1
		if damaged {
			src[r.IntN(len(src))] = byte(r.Uint32())
			src, size = src[:len(src)-r.IntN(2)], max(0, size-r.IntN(2)*r.IntN(400))
		}
		want, err := s2.Decode(nil, append(binary.AppendUvarint(nil, uint64(size)), src...))
		const guard = 128
		room := make([]byte, size+guard)
		made, used := ExpandSnappy(room[:r.IntN(size+1)], 0, src[:r.IntN(len(src)+1)])
		made, more := ExpandSnappy(room[:size], made, src[used:])
		switch ok := made == size && used+more == len(src); {
		case !bytes.Equal(room[size:], make([]byte, guard)):
			t.Fatalf("round %d writes past the end", round)
		case ok && (err != nil || !bytes.Equal(room[:size], want)):
			t.Fatalf("round %d expands wrongly; the library's error is %v", round, err)
		case !ok && !damaged && hasAVX2:
			t.Fatalf("round %d is declined", round)
		}
	}
}

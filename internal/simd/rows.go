package simd

import (
	"math/bits"
	"unsafe"
)

// orders lists the set bits of each byte.
var orders = func() (t [256][8]byte) {
	for b := range t {
		for k, rest := 0, uint8(b); rest != 0; k, rest = k+1, rest&(rest-1) {
			t[b][k] = byte(bits.TrailingZeros8(rest))
		}
	}
	return t
}()

// SetRows stores the numbers of the selected rows among the first len(dst), and
// counts them. The rest of dst is left arbitrary. It takes any number of rows.
func SetRows(dst []uint32, mask []uint64) (count int) {
	m, n := maskBytes(mask, len(dst)), vectorRows(min(len(dst), maxRows))
	if n >= 16 && hasAVX512 {
		n &^= 15
		count = setRowsAVX512(&dst[0], &m[0], n, &[16]uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
	} else if n > 0 {
		count = setRowsAVX2(&dst[0], &m[0], n, &orders)
	}
	for ; n < len(dst); n += 8 {
		for rest := m[n>>3] & byte(1<<min(8, len(dst)-n)-1); rest != 0; rest &= rest - 1 {
			dst[count] = uint32(n + bits.TrailingZeros8(rest))
			count++
		}
	}
	return count
}

// Compact copies the selected rows of src to the front of dst, which is as long as
// src or is src, and counts them. The rest of dst is left arbitrary.
func Compact[T uint32 | uint64 | int64](dst, src []T, mask []uint64) (count int) {
	dst = dst[:len(src)]
	m, n := maskBytes(mask, len(src)), vectorRows(len(src))
	switch narrow := unsafe.Sizeof(src[0]) == 4; {
	case n == 0:
	case hasAVX512 && narrow && n%16 == 0:
		count = compact32AVX512(firstByte(dst), firstByte(src), &m[0], n)
	case narrow:
		count = compact32AVX2(firstByte(dst), firstByte(src), &m[0], n, &orders)
	case hasAVX512:
		count = compact64AVX512(firstByte(dst), firstByte(src), &m[0], n)
	default:
		count = compact64AVX2(firstByte(dst), firstByte(src), &m[0], n, &orders)
	}
	for i := n; i < len(src); i++ {
		dst[count] = src[i]
		count -= int(keep(m, i))
	}
	return count
}

// Touch starts loading all of data, in order, which is far quicker than missing
// each line at random. It is only a hint, so it has no twin.
func Touch(data []byte) {
	const piece = 64 << 10
	for ; hasAVX2 && len(data) > 0; data = data[min(piece, len(data)):] {
		touchAVX2(&data[0], min(piece, len(data)))
	}
}

// InBits sets each row of mask to the bit of the bitmap at its offset. The caller
// guarantees that the offsets are in range.
func InBits(mask []uint64, bitmap, offsets []uint32) {
	m, n := maskBytes(mask, len(offsets)), vectorRows(len(offsets))
	if n > 0 {
		inBitsAVX2(&m[0], &bitmap[0], &offsets[0], n)
	}
	for ; n < len(offsets); n += 8 {
		var eight uint32
		for i, offset := range offsets[n:min(n+8, len(offsets))] {
			eight |= bitmap[offset/32] >> (offset % 32) & 1 << (i & 7)
		}
		m[n>>3] = byte(eight)
	}
}

// Partition moves the words below the pivot to the front, in any order, given that
// those before from are divided already, with so many below. It returns how many are.
func Partition(words []uint64, from, below int, pivot uint64) int {
	if hasAVX512 && len(words)-from >= 16 {
		var others [256]uint64
		for len(words)-from >= 8 {
			// The stretch is divided where it lies, and then its lesser words trade places with earlier ones.
			n := min(len(others), len(words)-from) &^ 7
			less := partitionAVX512(&words[from], &others[0], &words[from], n, pivot)
			copy(words[from+less:], others[:n-less])
			trade := min(less, from-below)
			early, late := words[below:][:trade], words[from+less-trade:][:trade]
			copy(others[:], early)
			copy(early, late)
			copy(late, others[:])
			from, below = from+n, below+less
		}
	}
	// Every word is swapped, so that no branch depends on the data.
	rest := words[from:]
	for i, w := range rest {
		rest[i] = words[below]
		words[below] = w
		_, less := bits.Sub64(w, pivot, 0)
		below += int(less)
	}
	return below
}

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
	if n > 0 {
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
	if n > 0 && unsafe.Sizeof(src[0]) == 4 {
		count = compact32AVX2(firstByte(dst), firstByte(src), &m[0], n, &orders)
	} else if n > 0 {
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

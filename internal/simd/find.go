package simd

import (
	"strings"
	"unsafe"
)

// Index returns where needle first is in text[:n], or -1. It is quickest when
// text goes on for another 32 bytes, which it may read.
//
// The kernel finds the next place where the needle's first, middle and last bytes
// all fit, which in ordinary text is seldom anything but a match.
func Index(text string, n int, needle string) int {
	const (
		stride  = 32
		longest = 64 << 10 // bytes for one call of the kernel
	)
	last, at := len(needle)-1, 0
	for misses := 0; hasAVX2 && last >= 0 && misses*len(needle) <= 4*at+256; {
		if at >= n-last {
			return -1
		}
		size := min(n-last-at+stride-1, len(text)-last-at, longest) &^ (stride - 1)
		if size == 0 {
			break
		}
		ahead := findAVX2(unsafe.StringData(text[at:]), size, unsafe.StringData(needle), last/2, last)
		if at += ahead; ahead == size || at >= n-last {
			continue
		}
		if last < 3 || text[at:at+last] == needle[:last] {
			return at
		}
		at, misses = at+1, misses+1
	}
	if i := strings.Index(text[min(at, n):n], needle); i >= 0 {
		return at + i
	}
	return -1
}

// SkipASCII returns the length of a start of text that is ASCII, which may be far from
// the longest. It is only a head start for a plain loop, so it has no twin.
func SkipASCII(text string) (at int) {
	for n := 128; hasAVX2 && len(text)-at >= 128; n = min(2*n, 4<<10) {
		if n = min(n, (len(text)-at)&^127); highBitsAVX2(unsafe.StringData(text[at:]), n) != 0 {
			break
		}
		at += n
	}
	return at
}

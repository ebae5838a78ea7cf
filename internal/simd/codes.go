package simd

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// The kernels here are for dictionary codes and other narrow integers. They take
// any number of rows unless they say otherwise.

type narrowInt interface{ int8 | int16 | int32 }

// wholeTurns is how many of n rows go to one call of assembly that takes 32 at a time.
func wholeTurns(n int) int { return vectorRows(min(n, maxRows)) &^ 31 }

// Extremes returns the least and the greatest of x; with none, lo > hi.
func Extremes[T narrowInt](x []T) (lo, hi int64) {
	lo, hi = math.MaxInt64, math.MinInt64
	for n := wholeTurns(len(x)); n > 0; n = wholeTurns(len(x)) {
		var a, b int64
		switch unsafe.Sizeof(x[0]) {
		case 1:
			a, b = extremes8AVX2(firstByte(x), n)
		case 2:
			a, b = extremes16AVX2(firstByte(x), n)
		default:
			a, b = extremes32AVX2(firstByte(x), n)
		}
		lo, hi, x = min(lo, int64(T(a))), max(hi, int64(T(b))), x[n:]
	}
	for _, v := range x {
		lo, hi = min(lo, int64(v)), max(hi, int64(v))
	}
	return lo, hi
}

// Moments returns the sum of at most a batch of rows, and the sum of their squares
// as highs × 2^32 + lows.
func Moments[T narrowInt](x []T) (sum, highs, lows int64) {
	n := wholeTurns(len(x))
	if n > 0 {
		switch unsafe.Sizeof(x[0]) {
		case 1:
			sum, lows, highs = moments8AVX2(firstByte(x), n)
		case 2:
			sum, lows, highs = moments16AVX2(firstByte(x), n)
		default:
			sum, lows, highs = moments32AVX2(firstByte(x), n)
		}
		lows -= highs << 32
	}
	for _, v := range x[n:] {
		square := int64(v) * int64(v)
		sum, highs, lows = sum+int64(v), highs+square>>32, lows+square&math.MaxUint32
	}
	return sum, highs, lows
}

// Narrow is Convert to a narrower type.
func Narrow[To, From integer](dst []To, src []From) {
	dst = dst[:len(src)]
	to, from := int(unsafe.Sizeof(dst[0])), int(unsafe.Sizeof(src[0]))
	for n := wholeTurns(len(src)); n > 0 && to < from; n = wholeTurns(len(src)) {
		switch from {
		case 2:
			narrow16AVX2(firstByte(dst), firstByte(src), n, to)
		case 4:
			narrow32AVX2(firstByte(dst), firstByte(src), n, to)
		default:
			narrow64AVX2(firstByte(dst), firstByte(src), n, to)
		}
		dst, src = dst[n:], src[n:]
	}
	convertGo(dst, src)
}

// LookUp stores table[codes[i]] in dst[i], and panics if there is no such entry.
// It is fast where results are as wide as entries, or those are int32 and no narrower.
func LookUp[To, Entry integer, Code narrowInt](dst []To, table []Entry, codes []Code) {
	dst = dst[:len(codes)]
	to, entry := int(unsafe.Sizeof(dst[0])), int(unsafe.Sizeof(table[0]))
	for n := wholeTurns(len(codes)); n > 0 && (to == entry || entry == 4 && to < 4); n = wholeTurns(len(codes)) {
		lo, hi := Extremes(codes[:n])
		if lo < 0 || hi >= int64(len(table)) {
			break
		}
		d, t, c := firstByte(dst), firstByte(table), firstByte(codes)
		switch size := unsafe.Sizeof(codes[0]); {
		case size == 1 && to == 1:
			var bytes [128]int8
			Narrow(bytes[:], table[:hi+1])
			translateAVX2(d, &bytes, c, n)
		case size == 1 && to == 8 && hasAVX512 && hi < 16:
			var words [16]Entry
			copy(words[:], table[:hi+1])
			permuteAVX512(d, firstByte(words[:]), c, n)
		case size == 1:
			lookUp8AVX2(d, t, c, n, 10*entry+to)
		case size == 2:
			lookUp16AVX2(d, t, c, n, 10*entry+to)
		default:
			lookUp32AVX2(d, t, c, n, 10*entry+to)
		}
		dst, codes = dst[n:], codes[n:]
	}
	for i, code := range codes {
		dst[i] = To(table[code])
	}
}

// UnpackPadding is how far past its last value UnpackBytes reads.
const UnpackPadding = 16

// unpackPlans has, for each width and each of sixteen values, the places of the two
// bytes that hold it, and the factor that brings it to their top.
var unpackPlans = func() (plans [9][2][16]uint16) {
	for width := range plans {
		for i := range 16 {
			at := i * width
			plans[width][0][i] = uint16(at/8 | (at/8+1)&15<<8)
			plans[width][1][i] = 1 << (16 - width - at%8)
		}
	}
	return plans
}()

// UnpackBytes fills dst with values of 1 to 8 bits that are packed in src from the low bit up.
func UnpackBytes(dst, src []byte, width int) {
	src = src[:(len(dst)*width+7)/8+UnpackPadding]
	for n := wholeTurns(len(dst)); n > 0; n = wholeTurns(len(dst)) {
		unpackBytesAVX2(&dst[0], &src[0], n, width, &unpackPlans[width])
		dst, src = dst[n:], src[n/8*width:]
	}
	for shift, low := uint(width)&15, uint64(1)<<width-1; len(dst) >= 8; dst, src = dst[8:], src[width:] {
		// Each step moves the upper half of every group of values to a place of its own.
		w := binary.LittleEndian.Uint64(src)
		w = w&(1<<(4*shift)-1) | w>>(4*shift)<<32
		w = w&((1<<(2*shift)-1)*(1<<32+1)) | w>>(2*shift)&((1<<(2*shift)-1)*(1<<32+1))<<16
		w = w&(low*0x0001000100010001) | w>>shift&(low*0x0001000100010001)<<8
		binary.LittleEndian.PutUint64(dst, w)
	}
	for i := range dst {
		at := i * width
		dst[i] = byte((uint(src[at>>3]) | uint(src[at>>3+1])<<8) >> (at & 7) & (1<<width - 1))
	}
}

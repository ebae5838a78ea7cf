package simd

import (
	"math"
	"unsafe"
)

type integer interface{ int8 | int16 | int32 | int64 }

func firstByte[T any](s []T) *byte { return (*byte)(unsafe.Pointer(&s[0])) }

// Convert stores each src[i] in dst[i]. It takes any number of rows.
func Convert[To, From integer](dst []To, src []From) {
	dst = dst[:len(src)]
	for len(src) > maxRows {
		Convert(dst[:maxRows], src[:maxRows])
		dst, src = dst[maxRows:], src[maxRows:]
	}
	n := vectorRows(len(src))
	if n > 0 {
		d, s := firstByte(dst), firstByte(src)
		switch [2]uintptr{unsafe.Sizeof(src[0]), unsafe.Sizeof(dst[0])} {
		case [2]uintptr{1, 4}:
			widen8To32AVX2(d, s, n)
		case [2]uintptr{2, 4}:
			widen16To32AVX2(d, s, n)
		case [2]uintptr{1, 8}:
			widen8To64AVX2(d, s, n)
		case [2]uintptr{2, 8}:
			widen16To64AVX2(d, s, n)
		case [2]uintptr{4, 8}:
			widen32To64AVX2(d, s, n)
		default:
			n = 0
		}
	}
	convertGo(dst[n:], src[n:])
}

func convertGo[To, From integer](dst []To, src []From) {
	i := 0
	for ; i+8 <= len(src); i += 8 {
		d, s := eight(dst, i), eight(src, i)
		d[0], d[1], d[2], d[3] = To(s[0]), To(s[1]), To(s[2]), To(s[3])
		d[4], d[5], d[6], d[7] = To(s[4]), To(s[5]), To(s[6]), To(s[7])
	}
	for ; i < len(src); i++ {
		dst[i] = To(src[i])
	}
}

// ConvertFloats stores each src[i] in dst[i].
func ConvertFloats(dst []float64, src []float32) {
	dst = dst[:len(src)]
	n := vectorRows(min(len(src), maxRows))
	if n > 0 {
		widenFloatsAVX2(firstByte(dst), firstByte(src), n)
	}
	for i := n; i < len(src); i++ {
		dst[i] = float64(src[i])
	}
}

// AddKeys adds (x[i] - least) × stride to ids[i], or stores it there if first is
// set. The difference is taken in 32 bits and held to at most last, so that a
// row with an arbitrary value still gets an id that exists.
func AddKeys[T integer](ids []uint32, x []T, least, last, stride uint32, first bool) {
	ids = ids[:len(x)]
	c := [4]uint32{least, last, stride, math.MaxUint32}
	if first {
		c[3] = 0
	}
	n := vectorRows(len(x))
	if n > 0 {
		switch size, wide := unsafe.Sizeof(x[0]), hasAVX512 && n%64 == 0; {
		case size == 1 && wide:
			addKeys8AVX512(&ids[0], firstByte(x), n, &c)
		case size == 2 && wide:
			addKeys16AVX512(&ids[0], firstByte(x), n, &c)
		case size == 4 && wide:
			addKeys32AVX512(&ids[0], firstByte(x), n, &c)
		case size == 1:
			addKeys8AVX2(&ids[0], firstByte(x), n, &c)
		case size == 2:
			addKeys16AVX2(&ids[0], firstByte(x), n, &c)
		case size == 4:
			addKeys32AVX2(&ids[0], firstByte(x), n, &c)
		default:
			addKeys64AVX2(&ids[0], firstByte(x), n, &c)
		}
	}
	if unsafe.Sizeof(x[0]) == 1 && n == 0 && len(x) >= Block {
		n = addByteKeys(ids, unsafe.Slice(firstByte(x), len(x)), &c)
	}
	if ids, x = ids[n:], x[n:]; first {
		for i, v := range x {
			ids[i] = min(uint32(v)-least, last) * stride
		}
		return
	}
	for i, v := range x {
		ids[i] += min(uint32(v)-least, last) * stride
	}
}

// addByteKeys works out each byte's key once, and returns how many rows it took.
func addByteKeys(ids []uint32, x []byte, c *[4]uint32) (n int) {
	var keys [256]uint32
	for b := range keys {
		keys[b] = min(uint32(int8(b))-c[0], c[1]) * c[2]
	}
	if c[3] == 0 {
		clear(ids)
	}
	for ; n+8 <= len(x); n += 8 {
		d, s := eight(ids, n), eight(x, n)
		d[0] += keys[s[0]]
		d[1] += keys[s[1]]
		d[2] += keys[s[2]]
		d[3] += keys[s[3]]
		d[4] += keys[s[4]]
		d[5] += keys[s[5]]
		d[6] += keys[s[6]]
		d[7] += keys[s[7]]
	}
	return n
}

// SelectInts stores x[i] in dst[i] for selected rows, and zero for the others.
func SelectInts(dst, x []int64, mask []uint64) {
	dst = dst[:len(x)]
	m, n := maskBytes(mask, len(x)), vectorRows(len(x))
	if n > 0 {
		selectIntsAVX2(&dst[0], &x[0], &m[0], n)
	}
	for ; n+8 <= len(x); n += 8 {
		d, s, k := eight(dst, n), eight(x, n), &keeps[m[n>>3]]
		d[0], d[1], d[2], d[3] = s[0]&int64(k[0]), s[1]&int64(k[1]), s[2]&int64(k[2]), s[3]&int64(k[3])
		d[4], d[5], d[6], d[7] = s[4]&int64(k[4]), s[5]&int64(k[5]), s[6]&int64(k[6]), s[7]&int64(k[7])
	}
	for i := n; i < len(x); i++ {
		dst[i] = x[i] & keep(m, i)
	}
}

// MultiplyInts is SelectInts for x[i] × y[i], each taken as an int32.
func MultiplyInts(dst, x, y []int64, mask []uint64) {
	dst, y = dst[:len(x)], y[:len(x)]
	m, n := maskBytes(mask, len(x)), vectorRows(len(x))
	switch {
	case n > 0 && hasAVX512:
		multiplyIntsAVX512(&dst[0], &x[0], &y[0], &m[0], n)
	case n > 0:
		multiplyIntsAVX2(&dst[0], &x[0], &y[0], &m[0], n)
	default:
		for i, v := range x {
			dst[i] = int64(int32(v)) * int64(int32(y[i]))
		}
		if n = len(x); mask != nil {
			SelectInts(dst, dst, mask)
		}
	}
	for i := n; i < len(x); i++ {
		dst[i] = int64(int32(x[i])) * int64(int32(y[i])) & keep(m, i)
	}
}

// SumInts returns the wrapping sum of the selected rows.
func SumInts(x []int64, mask []uint64) (sum int64) {
	m, n := maskBytes(mask, len(x)), anyVectorRows(len(x))
	if n > 0 && hasNEON {
		sum = sumIntsNEON(&x[0], &m[0], n)
	} else if n > 0 {
		sum = sumIntsAVX2(&x[0], &m[0], n)
	}
	for ; n+8 <= len(x); n += 8 {
		if s, k := eight(x, n), &keeps[m[n>>3]]; mask == nil {
			sum += s[0] + s[1] + s[2] + s[3] + (s[4] + s[5] + s[6] + s[7])
		} else {
			sum += s[0]&int64(k[0]) + s[1]&int64(k[1]) + s[2]&int64(k[2]) + s[3]&int64(k[3]) +
				(s[4]&int64(k[4]) + s[5]&int64(k[5]) + s[6]&int64(k[6]) + s[7]&int64(k[7]))
		}
	}
	for i := n; i < len(x); i++ {
		sum += x[i] & keep(m, i)
	}
	return sum
}

// SumHalves returns the sum of the selected rows as highs × 2^32 + lows.
func SumHalves(x []int64, mask []uint64) (highs, lows int64) {
	m, n := maskBytes(mask, len(x)), vectorRows(len(x))
	var sum int64
	if n > 0 {
		sum, highs = sumHalvesAVX2(&x[0], &m[0], n)
		highs -= int64(n) << 31
	}
	for i, v := range x[n:] {
		if mask != nil {
			v &= keep(m, n+i)
		}
		sum, highs = sum+v, highs+v>>32
	}
	return highs, sum - highs<<32
}

// PackInts stores in dst[i] the wrapping sum of each cols[c][i] × 2^shifts[c]. One of cols may be dst.
func PackInts(dst []int64, cols *[3][]int64, shifts *[3]uint64) {
	a, b, c, n := cols[0][:len(dst)], cols[1][:len(dst)], cols[2][:len(dst)], vectorRows(len(dst))
	if n > 0 {
		packIntsAVX2(&dst[0], &a[0], &b[0], &c[0], n, shifts)
	}
	unitA, unitB, unitC := int64(1)<<shifts[0], int64(1)<<shifts[1], int64(1)<<shifts[2]
	for ; n+4 <= len(dst); n += 4 {
		d, a, b, c := four(dst, n), four(a, n), four(b, n), four(c, n)
		d[0], d[1] = a[0]*unitA+b[0]*unitB+c[0]*unitC, a[1]*unitA+b[1]*unitB+c[1]*unitC
		d[2], d[3] = a[2]*unitA+b[2]*unitB+c[2]*unitC, a[3]*unitA+b[3]*unitB+c[3]*unitC
	}
	for i := n; i < len(dst); i++ {
		dst[i] = a[i]*unitA + b[i]*unitB + c[i]*unitC
	}
}

// MinMax returns the least and greatest selected rows; with none, lo > hi.
func MinMax(x []int64, mask []uint64) (lo, hi int64) {
	m, n := maskBytes(mask, len(x)), vectorRows(len(x))
	if lo, hi = math.MaxInt64, math.MinInt64; n > 0 && hasAVX512 {
		lo, hi = minMaxIntsAVX512(&x[0], &m[0], n)
	} else if n > 0 {
		lo, hi = minMaxIntsAVX2(&x[0], &m[0], n)
	}
	for i := n; i < len(x); i++ {
		if v := x[i]; (v < lo || v > hi) && keep(m, i) != 0 {
			lo, hi = min(lo, v), max(hi, v)
		}
	}
	return lo, hi
}

// MinMaxFloats is MinMax for doubles, where row first is selected. A zero result
// has either sign. If a selected row is NaN, so are both results.
func MinMaxFloats(x []float64, mask []uint64, first int) (lo, hi float64) {
	m, n := maskBytes(mask, len(x)), vectorRows(len(x))
	ends := [2]float64{x[first], x[first]}
	if n > 0 && mask == nil && minMaxFloatsAVX2(&x[0], nil, n, &ends) != 0 ||
		n > 0 && mask != nil && minMaxSomeFloatsAVX2(&x[0], &m[0], n, &ends) != 0 || widenEnds(&ends, x, m, n) {
		return math.NaN(), math.NaN()
	}
	return ends[0], ends[1]
}

// widenEnds takes in the selected rows from start, and reports whether one was NaN.
// After the first few rows, it seldom finds one outside the ends.
func widenEnds(ends *[2]float64, x []float64, mask []byte, start int) (nan bool) {
	lo, hi := ends[0], ends[1]
	for i := max(start, 0); i < len(x); i++ {
		v := x[i]
		if v >= lo && v <= hi || keep(mask, i) == 0 {
			continue
		}
		if v < lo {
			lo = v
		}
		if v > hi {
			hi = v
		}
		nan = nan || math.IsNaN(v)
	}
	ends[0], ends[1] = lo, hi
	return nan
}

// RankFloats maps doubles to integers in the same order: -0 just below +0, and
// every NaN to one number above all others.
func RankFloats(dst []int64, x []float64) {
	dst = dst[:len(x)]
	n := vectorRows(len(x))
	if n > 0 {
		rankFloatsAVX2(&dst[0], &x[0], n)
	}
	for i := n; i < len(x); i++ {
		dst[i] = RankFloat(x[i])
	}
}

// RankFloat is RankFloats for one value.
func RankFloat(x float64) int64 {
	if math.IsNaN(x) {
		return 0x7ff8 << 48
	}
	b := int64(math.Float64bits(x))
	return b ^ int64(uint64(b>>63)>>1)
}

// PrefetchRows is how many ids one call of Prefetch takes.
const PrefetchRows = 64

// Prefetch starts loading rows[ids[i]×stride], if the table is too large to be
// near anyway. It is only a hint, so it has no twin.
func Prefetch[T any](rows []T, stride int, ids []uint32) {
	size := int(unsafe.Sizeof(rows[0]))
	if n := vectorRows(min(len(ids), PrefetchRows)); n > 0 && len(rows)*size >= 8*FarRows {
		prefetchAVX2(firstByte(rows), stride*size, &ids[0], n)
	}
}

// PrefetchAddresses is Prefetch for rows that lie anywhere.
func PrefetchAddresses(addresses *[PrefetchRows]uintptr) {
	if hasAVX2 {
		prefetchAddressesAVX2(&addresses[0], len(addresses))
	}
}

// PrefetchTexts is Prefetch for the first lines of texts, each given as a 32-bit offset and then a length.
func PrefetchTexts(heap []byte, spans []uint64) {
	if n := vectorRows(min(len(spans), PrefetchRows)); n > 0 && len(heap) >= 8*FarRows {
		prefetchTextsAVX2(&heap[0], &spans[0], n)
	}
}

// Field stores words[i] >> shift & mask - offset in dst[i].
func Field[T integer](dst []T, words []uint64, shift uint, mask, offset uint64) {
	n, c := 0, [3]uint64{uint64(shift), mask, offset}
	if dst = dst[:len(words)]; hasAVX512 && len(words) >= 8 {
		switch n = min(len(words), maxRows) &^ 7; unsafe.Sizeof(dst[0]) {
		case 1:
			field8AVX512(firstByte(dst), &words[0], n, &c)
		case 2:
			field16AVX512(firstByte(dst), &words[0], n, &c)
		case 4:
			field32AVX512(firstByte(dst), &words[0], n, &c)
		default:
			field64AVX512(firstByte(dst), &words[0], n, &c)
		}
	}
	for i := max(n, 0); i < len(words); i++ {
		dst[i] = T(words[i]>>(shift&63)&mask - offset)
	}
}

// AddShifted adds x[i] × 2^shift + offset to dst[i], or with negate, -x[i] in
// place of x[i]. It wraps.
func AddShifted[T integer](dst []uint64, x []T, negate bool, shift uint, offset uint64) {
	dst = dst[:len(x)]
	c := [3]uint64{0, uint64(shift), offset}
	if negate {
		c[0], c[2] = math.MaxUint64, offset+1<<shift
	}
	n := vectorRows(min(len(x), maxRows))
	if n > 0 {
		switch unsafe.Sizeof(x[0]) {
		case 1:
			addShifted8AVX2(&dst[0], firstByte(x), n, &c)
		case 2:
			addShifted16AVX2(&dst[0], firstByte(x), n, &c)
		case 4:
			addShifted32AVX2(&dst[0], firstByte(x), n, &c)
		default:
			addShifted64AVX2(&dst[0], firstByte(x), n, &c)
		}
	}
	dst, flip, unit, offset := dst[n:], c[0], uint64(1)<<shift, c[2]
	for i, v := range x[n:] {
		dst[i] += (uint64(v)^flip)*unit + offset
	}
}

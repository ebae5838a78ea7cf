package simd

import "unsafe"

// Full reports whether a sum has left [-2^62, 2^62), where a batch of digits
// can be added to it without overflow.
func Full(sum int64) bool { return sum+1<<62 < 0 }

// AnyFull reports whether any of some thousands of sums is Full.
func AnyFull(sums []int64) bool {
	n := vectorRows(len(sums))
	var full int64
	for _, sum := range sums[n:] {
		full |= sum + 1<<62
	}
	return full < 0 || n > 0 && anyFullAVX2(&sums[0], n) != 0
}

// farRows is the size of a table, in words, from which prefetching its rows pays.
const farRows = 1 << 15

// Scatter adds terms[c][i] to rows[ids[i]×stride + c], for 1, 2, 4, 6 or 8
// columns and the first n ids; it looks at the ids that follow to prefetch. It
// reports whether any sum was Full on the way. The caller guarantees that ids are in range.
func Scatter(rows []int64, stride int, ids []uint32, n int, terms [][]int64) (full bool) {
	done := vectorRows(n)
	if done > 0 {
		const ahead = 32
		later, cols := &ids[min(ahead, len(ids)-done)], firstTerms(terms, n)
		// The kernels are called by name: through a table, cols would escape to the heap.
		var sign uint64
		switch width, far := len(terms), len(rows) >= farRows; {
		case width == 1 && far:
			sign = scatter1FarAVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 1:
			sign = scatter1AVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 2 && far:
			sign = scatter2FarAVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 2:
			sign = scatter2AVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 4 && far:
			sign = scatter4FarAVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 4:
			sign = scatter4AVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 6 && far:
			sign = scatter6FarAVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 6:
			sign = scatter6AVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 8 && far:
			sign = scatter8FarAVX2(&rows[0], stride, &ids[0], later, done, &cols)
		case width == 8:
			sign = scatter8AVX2(&rows[0], stride, &ids[0], later, done, &cols)
		default:
			panic(noSuchWidth)
		}
		full = sign != 0
	}
	return scatterFrom(done, rows, stride, ids[:n], terms) || full
}

// ScatterAt is Scatter for rows that start at the given offsets. It does not look
// for Full sums, since AnyFull goes through a small table in less time.
func ScatterAt(rows []int64, offsets []uint32, terms [][]int64) {
	done := vectorRows(len(offsets))
	if done > 0 {
		switch cols := firstTerms(terms, len(offsets)); len(terms) {
		case 1:
			scatter1SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols)
		case 2:
			scatter2SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols)
		case 4:
			scatter4SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols)
		case 6:
			scatter6SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols)
		case 8:
			scatter8SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols)
		default:
			panic(noSuchWidth)
		}
	}
	scatterFrom(done, rows, 1, offsets, terms)
}

const noSuchWidth = "simd: no kernel scatters that many columns"

func firstTerms(terms [][]int64, n int) (cols [8]*int64) {
	for c, t := range terms {
		cols[c] = &t[:n][0]
	}
	return cols
}

func scatterFrom(start int, rows []int64, stride int, ids []uint32, terms [][]int64) bool {
	if start == len(ids) {
		return false
	}
	switch len(terms) {
	case 1:
		return scatterColumns[[1]byte](start, rows, stride, ids, terms)
	case 2:
		return scatterColumns[[2]byte](start, rows, stride, ids, terms)
	case 4:
		return scatterColumns[[4]byte](start, rows, stride, ids, terms)
	case 6:
		return scatterColumns[[6]byte](start, rows, stride, ids, terms)
	case 8:
		return scatterColumns[[8]byte](start, rows, stride, ids, terms)
	}
	panic(noSuchWidth)
}

// scatterColumns trusts the ids, as the assembly does.
func scatterColumns[Width count](start int, rows []int64, stride int, ids []uint32, terms [][]int64) bool {
	width, cols, first := len(*new(Width)), firstTerms(terms, len(ids)), unsafe.Pointer(&rows[0])
	t0, t1, t2, t3, t4, t5, t6, t7 := cols[0], cols[1], cols[2], cols[3], cols[4], cols[5], cols[6], cols[7]
	var full int64
	for i := max(start, 0); i < len(ids); i++ {
		row := unsafe.Add(first, 8*stride*int(ids[i]))
		if full |= addTerm(row, 0, t0, i); width > 1 {
			full |= addTerm(row, 1, t1, i)
		}
		if width > 2 {
			full |= addTerm(row, 2, t2, i) | addTerm(row, 3, t3, i)
		}
		if width > 4 {
			full |= addTerm(row, 4, t4, i) | addTerm(row, 5, t5, i)
		}
		if width > 6 {
			full |= addTerm(row, 6, t6, i) | addTerm(row, 7, t7, i)
		}
	}
	return full < 0
}

// addTerm returns a negative number if the sum is then Full.
func addTerm(row unsafe.Pointer, column int, terms *int64, i int) int64 {
	sum := (*int64)(unsafe.Add(row, 8*column))
	*sum += *(*int64)(unsafe.Add(unsafe.Pointer(terms), 8*i))
	// The top two bits of a Full sum differ.
	return *sum ^ *sum<<1
}

// Copies is the number of copies of a table over which Scale can spread rows.
const Copies = 4

// Scale stores the offset of row ids[i] in dst[i], in copy i%Copies of a table whose
// copies are the given distance apart.
func Scale(dst, ids []uint32, stride, apart uint32) {
	dst = dst[:len(ids)]
	n := vectorRows(len(ids))
	if n > 0 {
		scaleAVX2(&dst[0], &ids[0], n, &[1 + Copies]uint32{stride, 0, apart, 2 * apart, 3 * apart})
	}
	for ; n+Copies <= len(ids); n += Copies {
		to, from := (*[Copies]uint32)(dst[n:]), (*[Copies]uint32)(ids[n:])
		to[0], to[1], to[2], to[3] = from[0]*stride, from[1]*stride+apart, from[2]*stride+2*apart, from[3]*stride+3*apart
	}
	for i := n; i < len(ids); i++ {
		dst[i] = ids[i]*stride + uint32(i%Copies)*apart
	}
}

// Collect adds the Copies of a table to it, and clears them. They may be padded.
func Collect(rows, copies []int64) {
	apart, n := len(copies)/Copies, vectorRows(len(rows))
	_ = copies[:apart][:len(rows):apart]
	if n > 0 {
		collectAVX2(&rows[0], &copies[0], apart, n)
	}
	for i := n; i < len(rows); i++ {
		for at := i; at < len(copies); at += apart {
			rows[i], copies[at] = rows[i]+copies[at], 0
		}
	}
}

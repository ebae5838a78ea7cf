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

// FarRows is the size of a table, in words, from which prefetching its rows pays.
const FarRows = 1 << 15

// Ahead is two addresses from which a kernel that adds rows prefetches a word for each,
// so that the next rows come from memory meanwhile. They are never dereferenced.
type Ahead = [2]uintptr

// MaxColumns is the most columns of terms that one call adds. The assembly takes them in
// pairs, so it adds zeros to the lane after an odd number of them, unless that is one.
const MaxColumns = 8

// Scatter adds terms[c][i] to rows[ids[i]×stride + c], for the first n ids, at most a
// Block; it looks at the ids that follow to prefetch. It reports whether any sum was
// Full on the way. The caller guarantees that ids are in range.
func Scatter(rows []int64, stride int, ids []uint32, n int, terms [][]int64, ahead Ahead) (full bool) {
	done := vectorRows(n)
	if done > 0 {
		const idsAhead = 32
		later, cols := &ids[min(idsAhead, len(ids)-done)], firstTerms(terms, n)
		// The kernels are called by name: through a table, cols would escape to the heap.
		var sign uint64
		switch width, far := len(terms), len(rows) >= FarRows; {
		case width == 1 && far:
			sign = scatter1FarAVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		case width == 1:
			sign = scatter1AVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		case width <= 2 && far:
			sign = scatter2FarAVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		case width <= 2:
			sign = scatter2AVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		case width <= 4 && far:
			sign = scatter4FarAVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		case width <= 4:
			sign = scatter4AVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		case width <= 6 && far:
			sign = scatter6FarAVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		case width <= 6:
			sign = scatter6AVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		case far:
			sign = scatter8FarAVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		default:
			sign = scatter8AVX2(&rows[0], stride, &ids[0], later, done, &cols, ahead)
		}
		full = sign != 0
	} else if len(rows) >= FarRows && stride > 1 {
		warm(rows, stride, ids[:n], len(terms)-1)
	}
	return scatterFrom[[2]byte](done, rows, stride, ids[:n], terms) || full
}

// warm stands in for prefetching, which Go lacks. So short a loop has many more misses
// under way at once than one that also adds.
//
//go:noinline
func warm(rows []int64, stride int, ids []uint32, last int) (sum int64) {
	first := unsafe.Pointer(&rows[0])
	for _, id := range ids {
		row := unsafe.Add(first, 8*stride*int(id))
		sum += *(*int64)(row) + *(*int64)(unsafe.Add(row, 8*last))
	}
	return sum
}

// ScatterAt is Scatter for rows that start at the given offsets. It does not look
// for Full sums, since AnyFull goes through a small table in less time.
func ScatterAt(rows []int64, offsets []uint32, terms [][]int64, ahead Ahead) {
	done := vectorRows(len(offsets))
	if done > 0 {
		switch cols := firstTerms(terms, len(offsets)); len(terms) {
		case 1:
			scatter1SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols, ahead)
		case 2:
			scatter2SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols, ahead)
		case 3, 4:
			scatter4SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols, ahead)
		case 5, 6:
			scatter6SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols, ahead)
		default:
			scatter8SmallAVX2(&rows[0], 1, &offsets[0], nil, done, &cols, ahead)
		}
	}
	scatterFrom[[1]byte](done, rows, 1, offsets, terms)
}

// AreFew reports whether ScatterFew is the quickest way to add to so many rows.
func AreFew(rows int) bool { return hasAVX512 && rows <= 8 }

// ScatterFew is Scatter for any number of columns, where the rows AreFew. It sums each
// row's terms in registers, and does not look for Full sums.
func ScatterFew(rows []int64, stride int, ids []uint32, terms [][]int64, ahead Ahead) {
	const side = 4
	done := 0
	if hasAVX512 {
		done = min(len(ids), Block) &^ 63
	}
	var masks [side][Block / 8]byte
	var starts [side]int
	for row, found := 0, 0; done > 0 && row < len(rows); row += stride {
		if idMaskAVX512(&masks[found][0], &ids[0], done, uint32(row/stride)) != 0 {
			starts[found], found = row, found+1
		}
		if found < side && (found == 0 || row+stride < len(rows)) {
			continue
		}
		for c := 0; c < len(terms); c += side {
			var sums [side][side]int64
			part := terms[c:min(c+side, len(terms))]
			cols := firstTerms(part, done)
			sumMaskedAVX512(&sums, &cols[0], &masks, done, ahead)
			for g, start := range starts[:found] {
				for k := range part {
					rows[start+c+k] += sums[g][k]
				}
			}
		}
		found = 0
	}
	for c := 0; c < len(terms); c += MaxColumns {
		scatterFrom[[2]byte](done, rows[c:], stride, ids, terms[c:min(c+MaxColumns, len(terms))])
	}
}

var noTerms Lane

func firstTerms(terms [][]int64, n int) (cols [MaxColumns]*int64) {
	_ = noTerms[:n]
	for c := range cols {
		cols[c] = &noTerms[0]
	}
	for c, t := range terms {
		cols[c] = &t[:n][0]
	}
	return cols
}

// scatterFrom takes ids that are offsets if Form has one byte, and then looks for no Full sum.
func scatterFrom[Form count](start int, rows []int64, stride int, ids []uint32, terms [][]int64) bool {
	if start == len(ids) {
		return false
	}
	switch len(terms) {
	case 1:
		return scatterColumns[[1]byte, Form](start, rows, stride, ids, terms)
	case 2:
		return scatterColumns[[2]byte, Form](start, rows, stride, ids, terms)
	case 3:
		return scatterColumns[[3]byte, Form](start, rows, stride, ids, terms)
	case 4:
		return scatterColumns[[4]byte, Form](start, rows, stride, ids, terms)
	case 5:
		return scatterColumns[[5]byte, Form](start, rows, stride, ids, terms)
	case 6:
		return scatterColumns[[6]byte, Form](start, rows, stride, ids, terms)
	case 7:
		return scatterColumns[[7]byte, Form](start, rows, stride, ids, terms)
	}
	return scatterColumns[[8]byte, Form](start, rows, stride, ids, terms)
}

// scatterColumns trusts the ids, as the assembly does.
func scatterColumns[Width, Form count](start int, rows []int64, stride int, ids []uint32, terms [][]int64) bool {
	width, cols, first := len(*new(Width)), firstTerms(terms, len(ids)), unsafe.Pointer(&rows[0])
	t0, t1, t2, t3, t4, t5, t6, t7 := cols[0], cols[1], cols[2], cols[3], cols[4], cols[5], cols[6], cols[7]
	offsets := len(*new(Form)) == 1
	if offsets {
		stride = 1
	}
	var full int64
	for i := max(start, 0); i < len(ids); i++ {
		row := unsafe.Add(first, 8*(stride*int(ids[i])))
		full |= addTerm(row, 0, t0, i)
		if width > 1 {
			full |= addTerm(row, 1, t1, i)
		}
		if width > 2 {
			full |= addTerm(row, 2, t2, i)
		}
		if width > 3 {
			full |= addTerm(row, 3, t3, i)
		}
		if width > 4 {
			full |= addTerm(row, 4, t4, i)
		}
		if width > 5 {
			full |= addTerm(row, 5, t5, i)
		}
		if width > 6 {
			full |= addTerm(row, 6, t6, i)
		}
		if width > 7 {
			full |= addTerm(row, 7, t7, i)
		}
	}
	return !offsets && full < 0
}

// addTerm returns a negative number if the sum is then Full.
func addTerm(row unsafe.Pointer, column int, terms *int64, i int) int64 {
	sum := (*int64)(unsafe.Add(row, 8*column))
	x := *sum + *(*int64)(unsafe.Add(unsafe.Pointer(terms), 8*i))
	*sum = x
	return x + 1<<62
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
		to, from := four(dst, n), four(ids, n)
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

// ScatterInts adds x[i] to rows[ids[i]], and reports whether any sum was Full on the
// way. It has no assembly, since widening as it goes is all that it saves.
// The caller guarantees that ids are in range.
func ScatterInts[T integer](rows []int64, ids []uint32, x []T) bool {
	first, i, full := unsafe.Pointer(&rows[0]), 0, int64(0)
	add := func(id uint32, x T) int64 {
		sum := (*int64)(unsafe.Add(first, 8*uintptr(id)))
		*sum += int64(x)
		return *sum + 1<<62
	}
	if x = x[:len(ids)]; len(rows) <= len(ids)/4 {
		for ; i+8 <= len(ids); i += 8 {
			g, v := eight(ids, i), eight(x, i)
			add(g[0], v[0])
			add(g[1], v[1])
			add(g[2], v[2])
			add(g[3], v[3])
			add(g[4], v[4])
			add(g[5], v[5])
			add(g[6], v[6])
			add(g[7], v[7])
		}
		if AnyFull(rows) {
			full = -1
		}
	}
	for ; i+4 <= len(ids); i += 4 {
		g, v := four(ids, i), four(x, i)
		full |= add(g[0], v[0]) | add(g[1], v[1])
		full |= add(g[2], v[2]) | add(g[3], v[3])
	}
	for ; i < len(ids); i++ {
		full |= add(ids[i], x[i])
	}
	return full < 0
}

// Package simd holds the vector kernels. Each has AVX2 code, written by the
// programs under gen, and a plain Go twin with the same results. The hottest have
// NEON code too, and a few AVX-512. The twin runs on other CPUs, under the purego build tag, and on the
// few rows that are left over after whole vectors.
//
// Assembly cannot be preempted, so a call takes at most a long batch of rows. A mask
// has row i in bit i%64 of word i/64; nil selects every row.
package simd

import "unsafe"

//go:generate sh gen/generate.sh

// maxRows is the most rows that a masked kernel takes.
const maxRows = 8192

var everyRow = func() (m [maxRows / 64]uint64) {
	for i := range m {
		m[i] = ^m[i]
	}
	return m
}()

// maskBytes returns the mask of n rows as one byte to eight rows.
func maskBytes(mask []uint64, n int) []byte {
	if mask == nil {
		mask = everyRow[:]
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(mask))), 8*len(mask))[:(n+7)/8]
}

// vectorRows is how many of n rows go to assembly that takes eight at a time.
func vectorRows(n int) int {
	if hasAVX2 {
		return n &^ 7
	}
	return 0
}

// anyVectorRows is vectorRows for a kernel that has NEON code too.
func anyVectorRows(n int) int {
	if hasNEON {
		return n &^ 7
	}
	return vectorRows(n)
}

// eight returns the rows from i, for a turn of an unrolled loop.
func eight[T any](x []T, i int) *[8]T { return (*[8]T)(x[i : i+8]) }

func four[T any](x []T, i int) *[4]T { return (*[4]T)(x[i : i+4]) }

// keep is all ones if row i is selected, and otherwise zero.
func keep(mask []byte, i int) int64 { return -int64(mask[i>>3] >> (i & 7) & 1) }

// keeps has keep for the rows of each byte of a mask.
var keeps = func() (t [256][8]int8) {
	for b := range t {
		for i := range t[b] {
			t[b][i] = -int8(b >> i & 1)
		}
	}
	return t
}()

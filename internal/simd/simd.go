// Package simd holds the vector kernels. Each has AVX2 code, written by the
// programs under gen, and a plain Go twin with the same results. The twin runs
// on other CPUs, under the purego build tag, and on the few rows that are left
// over after whole vectors.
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

// keep is all ones if row i is selected, and otherwise zero.
func keep(mask []byte, i int) int64 { return -int64(mask[i>>3] >> (i & 7) & 1) }

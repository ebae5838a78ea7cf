//go:build !purego

package simd

const hasAVX2, hasNEON = false, true

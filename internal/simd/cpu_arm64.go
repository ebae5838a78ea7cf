//go:build !purego

package simd

const hasAVX2, hasAVX512, hasNEON = false, false, true

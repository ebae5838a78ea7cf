//go:build !(amd64 || arm64) || purego

package simd

const hasAVX2, hasNEON = false, false

//go:build !(amd64 || arm64) || purego

package simd

const hasAVX2, hasAVX512, hasNEON = false, false, false

//go:build !amd64 || purego

package simd

const hasAVX2 = false

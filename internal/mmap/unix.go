//go:build unix

package mmap

import (
	"os"

	"golang.org/x/sys/unix"
)

// Map returns the first size bytes of f. They outlive its closing.
func Map(f *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
}

// Unmap gives back what Map returned.
func Unmap(data []byte) {
	_ = unix.Munmap(data) // fails only for a range that Mmap did not return
}

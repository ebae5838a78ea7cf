//go:build unix

package mem

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

func mapBlock(size int) (block, error) {
	slack := 0
	if size >= hugePage {
		slack = hugePage // untouched, so it takes no memory
	}
	m, err := unix.Mmap(-1, 0, size+slack, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return block{}, err
	}
	data := m
	if slack > 0 {
		data = m[-uintptr(unsafe.Pointer(&m[0]))%hugePage:][:size:size]
		adviseHuge(data)
	}
	return block{data: data, mapping: m}, nil
}

func unmap(b block) {
	_ = unix.Munmap(b.mapping) // fails only for a range that Mmap did not return
}

// openUnlinked leaves a name behind only if the process dies between its two calls.
func openUnlinked(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "sumac-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

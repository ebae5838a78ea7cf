//go:build unix

package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func mapFile(f *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
}

func unmapFile(data []byte) {
	_ = unix.Munmap(data) // fails only for a range that Mmap did not return
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func rename(from, to string) error { return unix.Rename(from, to) }

func openFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o666) }

//go:build unix

package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func rename(from, to string) error { return unix.Rename(from, to) }

// openFile asks for O_NONBLOCK, which means nothing to a file, since package os would otherwise
// set and clear it: four system calls, thrice in each commit.
func openFile(path string, flag int) (*os.File, error) {
	return os.OpenFile(path, flag|unix.O_NONBLOCK, 0o666)
}

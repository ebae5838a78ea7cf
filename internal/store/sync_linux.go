package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncData makes a file's contents durable, but not the time of its last change.
func syncData(f *os.File) error { return unix.Fdatasync(int(f.Fd())) }

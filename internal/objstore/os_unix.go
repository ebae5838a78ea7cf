//go:build unix

package objstore

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lock marks a draft as in use. Where there are no locks, no sweep gets one either.
func lock(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_EX) }

// removeUnlocked removes a file if its lock is free, and reports whether it did. It
// holds the lock meanwhile, so that a writer that was about to take it notices.
func removeUnlocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close() //nolint:errcheck // it was only locked
	return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && os.Remove(path) == nil
}

// renameLocked closes f last, so that it is never without its lock under a draft's name.
func renameLocked(f *os.File, target string) error {
	if err := os.Rename(f.Name(), target); err != nil {
		return err
	}
	return f.Close()
}

func writable(dir string) error {
	if err := unix.Access(dir, unix.W_OK); errors.Is(err, os.ErrPermission) {
		return err
	}
	return nil
}

// isUnchanged reports whether f has the size and the time that it had. Unlike f.Stat it makes no garbage.
func isUnchanged(f *os.File, was fs.FileInfo) (bool, error) {
	var now unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &now)
	return now.Size == was.Size() && time.Unix(now.Mtim.Unix()).Equal(was.ModTime()), err
}

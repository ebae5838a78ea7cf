package objstore

import (
	"io/fs"
	"os"
)

// lock has nothing to do: a file that is open cannot be removed.
func lock(*os.File) {}

// removeUnlocked removes a file if no process has it open.
func removeUnlocked(path string) bool { return os.Remove(path) == nil }

func renameLocked(f *os.File, target string) error {
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.Name(), target)
}

func writable(string) error { return nil }

// isUnchanged reports whether f has the size and the time that it had.
func isUnchanged(f *os.File, was fs.FileInfo) (bool, error) {
	now, err := f.Stat()
	return err == nil && now.Size() == was.Size() && now.ModTime().Equal(was.ModTime()), err
}

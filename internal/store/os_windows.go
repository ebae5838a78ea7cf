package store

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// syncDir does nothing: a folder cannot be flushed here, so rename writes through.
func syncDir(string) error { return nil }

func rename(from, to string) error {
	src, err := windows.UTF16PtrFromString(from)
	if err != nil {
		return err
	}
	dst, err := windows.UTF16PtrFromString(to)
	if err != nil {
		return err
	}
	return whileBusy(func() error {
		return windows.MoveFileEx(src, dst, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
	})
}

func openFile(path string, flag int) (file *os.File, err error) {
	err = whileBusy(func() (err error) {
		file, err = os.OpenFile(path, flag, 0o666)
		return err
	})
	return file, err
}

// whileBusy repeats fn for a while, because reading a file and replacing it exclude each other.
func whileBusy(fn func() error) error {
	const patience = 2 * time.Second
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		err := fn()
		busy := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !busy || time.Since(start) > patience {
			return err
		}
	}
}

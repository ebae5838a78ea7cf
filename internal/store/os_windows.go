package store

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapFile(f *os.File, size int) ([]byte, error) {
	h, err := windows.CreateFileMapping(windows.Handle(f.Fd()), nil, windows.PAGE_READONLY, 0, 0, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = windows.CloseHandle(h) }() // the view outlives it
	addr, err := windows.MapViewOfFile(h, windows.FILE_MAP_READ, 0, 0, uintptr(size))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&addr)), size), nil
}

func unmapFile(data []byte) {
	// This fails only for an address that MapViewOfFile did not return.
	_ = windows.UnmapViewOfFile(uintptr(unsafe.Pointer(&data[0])))
}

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

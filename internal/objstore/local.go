package objstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
)

// Local is the operating system's files.
type Local struct{}

// Stat implements Store.
func (Local) Stat(_ context.Context, path string) (Entry, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Entry{}, Failure(path, err)
	case info.IsDir():
		return Entry{Kind: Folder}, nil
	case info.Mode().IsRegular():
		return Entry{Kind: Regular, Size: info.Size(), info: info}, nil
	}
	return Entry{Kind: Stream, Open: func() (io.ReadCloser, error) { return os.Open(path) }}, nil
}

// List implements Store.
func (Local) List(_ context.Context, dir, _ string, _ bool) ([]Entry, error) {
	found, err := os.ReadDir(cmp.Or(dir, "."))
	if err != nil {
		return nil, Failure(dir, err)
	}
	entries := make([]Entry, len(found))
	for i, e := range found {
		if entries[i].Name = e.Name(); e.IsDir() {
			entries[i].Kind = Folder
		}
	}
	return entries, nil
}

// File implements Store.
func (Local) File(_ *flow.Env, path string, e Entry) format.File {
	return format.File{Name: path, Size: e.Size, Open: func() (format.Handle, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, Failure(path, err)
		}
		if now, err := f.Stat(); err == nil && !os.SameFile(now, e.info) { // any failure comes again with a read
			_ = f.Close()
			return nil, Changed(path)
		}
		return Watch(path, f, e.info), nil
	}}
}

// Watch returns f with reads that fail unless it is still as it was described.
func Watch(name string, f *os.File, was fs.FileInfo) format.Handle { return watched{f, name, was} }

type watched struct {
	*os.File
	name string
	was  fs.FileInfo
}

// ReadAt looks after it has read: a write moves the file's time before it moves
// any byte, so bytes that were read under the old time are the old ones.
func (w watched) ReadAt(p []byte, off int64) (int, error) {
	n, err := w.File.ReadAt(p, off)
	switch same, statErr := isUnchanged(w.File, w.was); {
	case statErr != nil:
		return 0, Failure(w.name, statErr)
	case !same:
		return 0, Changed(w.name)
	}
	return n, err
}

// Failure places an error of the operating system in a path.
func Failure(path string, err error) error {
	if _, placed := errors.AsType[*fault.Error](err); placed || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(fault.IO, "%w", cause(err)).In(path, 0, "")
}

// cause leaves out the paths that an error names, which may be those of drafts.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err
	}
	return err
}

package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mmap"
)

const (
	manifestName = "sumac.manifest"
	draftName    = "sumac.manifest.new"
	lockName     = "sumac.lock"
	draftsName   = "sumac.drafts"

	segmentSuffix = ".seg"
	segmentIDSize = 16

	lockPoll = 2 * time.Millisecond
)

// newSegmentName is random, so no name is used twice and none holds a user's text.
func newSegmentName() string {
	var id [segmentIDSize]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return hex.EncodeToString(id[:]) + segmentSuffix
}

func isSegmentName(name string) bool {
	id, ok := strings.CutSuffix(name, segmentSuffix)
	return ok && len(id) == 2*segmentIDSize && strings.Trim(id, "0123456789abcdef") == ""
}

// folder is a database's directory. Every file operation goes through do.
type folder struct {
	dir string
	// intercept, if set, runs before each operation and may fail it.
	intercept func(op, name string) error
}

func newFolder(dir string) (*folder, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, fault.New(fault.IO, "cannot find the folder: %w", err).In(dir, 0, "")
	}
	return &folder{dir: abs}, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

// do runs one operation on the named file, or on the folder if name is empty.
func (f *folder) do(op, name string, fn func(path string) error) (err error) {
	if f.intercept != nil {
		err = f.intercept(op, name)
	}
	if err == nil {
		err = fn(f.path(name))
	}
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fault.New(fault.IO, "cannot %s: %w", op, err).In(f.path(name), 0, "")
}

func (f *folder) make() error {
	return f.do("make the folder", "", func(path string) error { return os.MkdirAll(path, 0o777) })
}

func (f *folder) sync() error { return f.do("sync", "", syncDir) }

func (f *folder) list() (names []string, err error) {
	err = f.do("list", "", func(path string) error {
		entries, err := os.ReadDir(path)
		for _, e := range entries {
			names = append(names, e.Name())
		}
		return err
	})
	return names, err
}

// using opens a file for one operation.
func (f *folder) using(op, name string, flag int, fn func(*os.File) error) error {
	return f.do(op, name, func(path string) error {
		file, err := openFile(path, flag)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // nothing was written, or else it was synced
		return fn(file)
	})
}

// remove leaves a file that it cannot remove to a later sweep.
func (f *folder) remove(name string) { _ = f.do("remove", name, os.Remove) }

func (f *folder) mapFile(name string) (data []byte, err error) {
	err = f.do("map", name, func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // only read, and the mapping outlives it
		info, err := file.Stat()
		if err == nil && info.Size() > 0 {
			data, err = mmap.Map(file, int(info.Size()))
		}
		return err
	})
	return data, err
}

// output is a file being written. Calls of writeAt may run at once.
type output struct {
	folder *folder
	name   string
	file   *os.File
}

func (f *folder) open(op, name string, flag int) (*output, error) {
	out := &output{folder: f, name: name}
	return out, f.do(op, name, func(path string) (err error) {
		out.file, err = openFile(path, flag)
		return err
	})
}

// close is for a file that is synced, or is not wanted.
func (o *output) close() { _ = o.file.Close() }

func (o *output) syncData() error {
	return o.folder.do("sync", o.name, func(string) error { return syncData(o.file) })
}

// write makes a file, has fill write it, and makes its contents durable.
func (f *folder) write(name string, fill func(*output) error) error {
	out, err := f.open("create", name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer out.close()
	if err := fill(out); err != nil {
		return err
	}
	if err := f.do("sync", name, func(string) error { return out.file.Sync() }); err != nil {
		return err
	}
	return f.do("close", name, func(string) error { return out.file.Close() })
}

func (o *output) writeAt(b []byte, off int) error {
	return o.folder.do("write", o.name, func(string) error {
		_, err := o.file.WriteAt(b, int64(off))
		return err
	})
}

// replaceManifest commits, if it succeeds. A sync then makes that durable.
func (f *folder) replaceManifest(text []byte) error {
	if err := f.write(draftName, func(o *output) error { return o.writeAt(text, 0) }); err != nil {
		return err
	}
	// The names of new segments must reach the disk before a manifest that lists them.
	if err := f.sync(); err != nil {
		return err
	}
	return f.do("replace", manifestName, func(path string) error { return rename(f.path(draftName), path) })
}

// lock waits for the lock on a file. The system drops it if the process dies.
func (f *folder) lock(ctx context.Context, name string, shared bool) (*flock.Flock, error) {
	lock := f.newLock(name)
	err := f.do("lock", name, func(string) (err error) {
		if shared {
			_, err = lock.TryRLockContext(ctx, lockPoll)
		} else {
			_, err = lock.TryLockContext(ctx, lockPoll)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return lock, nil
}

func (f *folder) newLock(name string) *flock.Flock {
	return flock.New(f.path(name), flock.SetPermissions(0o666))
}

package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sumac/sumac/internal/fault"
)

const (
	manifestName = "sumac.manifest"
	draftName    = "sumac.manifest.new"
	lockName     = "sumac.lock"

	segmentSuffix = ".seg"
	segmentIDSize = 16

	lockPoll = 5 * time.Millisecond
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

func (f *folder) read(name string) (text []byte, err error) {
	err = f.do("read", name, func(path string) (err error) {
		text, err = readFile(path)
		return err
	})
	return text, err
}

func (f *folder) mapFile(name string) (data []byte, err error) {
	err = f.do("map", name, func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // only read, and the mapping outlives it
		info, err := file.Stat()
		if err == nil && info.Size() > 0 {
			data, err = mapFile(file, int(info.Size()))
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

// write makes a file, has fill write it, and makes its contents durable. What a
// failure leaves behind is for sweep.
func (f *folder) write(name string, fill func(*output) error) error {
	out := &output{folder: f, name: name}
	err := f.do("create", name, func(path string) (err error) {
		out.file, err = os.Create(path)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = out.file.Close() }() // matters only after another failure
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

// readManifest returns the manifest; a folder that was never written has an
// empty one. A manifest precedes the first segment, so segments without one mean
// that it was lost, and they must not be taken for leftovers.
func (f *folder) readManifest() ([]byte, error) {
	text, err := f.read(manifestName)
	if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	names, err := f.list()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(names, isSegmentName) {
		return f.read(manifestName) // a writer may have made both in between
	}
	return encodeManifest(nil, nil), nil
}

// ensureManifest is called, under the lock, before a segment is written.
func (f *folder) ensureManifest() error {
	_, err := f.read(manifestName)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = syncDir(filepath.Dir(f.dir)) // for the folder's own name; the parent need not be readable
	if err := f.replaceManifest(encodeManifest(nil, nil)); err != nil {
		return err
	}
	return f.sync()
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

// lock waits to be the only writer. The system drops the lock if the process dies.
func (f *folder) lock(ctx context.Context) (*flock.Flock, error) {
	lock := f.newLock()
	err := f.do("lock", lockName, func(string) error {
		_, err := lock.TryLockContext(ctx, lockPoll)
		return err
	})
	if err != nil {
		return nil, err
	}
	return lock, nil
}

func (f *folder) newLock() *flock.Flock {
	return flock.New(f.path(lockName), flock.SetPermissions(0o666))
}

// leftovers lists the files of ours that the manifest does not.
func (f *folder) leftovers() ([]string, error) {
	text, err := f.readManifest()
	if err != nil {
		return nil, err
	}
	records, _, err := decodeManifest(text, f.path(manifestName))
	if err != nil {
		return nil, err
	}
	live := map[string]bool{}
	for _, r := range records {
		for _, p := range r.parts {
			for _, name := range p.files {
				live[name] = true
			}
		}
	}
	names, err := f.list()
	return slices.DeleteFunc(names, func(name string) bool {
		return live[name] || name != draftName && !isSegmentName(name)
	}), err
}

// sweep removes leftovers, under the lock. It is how a commit frees space, how
// a failure is rolled back and how a crash is cleaned up. Whatever it cannot
// remove is harmless, and the next sweep tries again.
func (f *folder) sweep() {
	names, err := f.leftovers()
	// Until the manifest is durable, a crash could bring back one that needs these files.
	if err != nil || len(names) == 0 || f.sync() != nil {
		return
	}
	for _, name := range names {
		_ = f.do("remove", name, os.Remove)
	}
}

// sweepIfIdle sweeps unless a writer is at work. A tidy folder is only read.
func (f *folder) sweepIfIdle() {
	if names, err := f.leftovers(); err != nil || len(names) == 0 {
		return
	}
	lock := f.newLock()
	if ok, _ := lock.TryLock(); ok {
		f.sweep()
		_ = lock.Close() // closing drops the lock whatever it returns
	}
}

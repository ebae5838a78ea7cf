package objstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Staged is a private path at which to make a file that may later replace another.
type Staged struct {
	Path         string
	path, target string
	stage        *stage // nil if the file is written in place
}

// Stage returns a path with the same name as a local one, in a hidden folder beside it.
func Stage(path string) (*Staged, error) {
	s := &Staged{Path: path, path: path, target: followed(path)}
	if old, err := os.Stat(path); err == nil && (!old.Mode().IsRegular() || isDescriptor(path)) {
		return s, nil // there are no contents to keep
	}
	dir, name := filepath.Split(s.target)
	var err error
	if s.stage, err = newStage(dir, draftPrefix(name)); err != nil {
		return nil, cannotWrite(path, err)
	}
	s.Path = s.stage.dir + newName + "/" + filepath.Base(path)
	return s, nil
}

// Publish moves the file to its place, if one was made.
func (s *Staged) Publish() error {
	if _, err := os.Stat(s.Path); s.stage == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if old, err := os.Stat(s.target); err == nil {
		_ = os.Chmod(s.Path, old.Mode().Perm()) // where the file system has modes
	}
	return cannotWrite(s.path, os.Rename(s.Path, s.target))
}

// Discard implements Pending.
func (s *Staged) Discard() {
	if s.stage != nil {
		s.stage.remove()
	}
}

package format

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/sumac/sumac/internal/fault"
)

// Access says which files SQL may name. The zero Access allows all.
type Access struct {
	Confined bool
	Folders  []string // allowed when Confined; some may be URLs
}

// Pinned returns a with absolute folders, which a change of the working folder
// does not move. An empty name is refused rather than taken for that folder: it
// is far likelier a setting that was left out.
func (a Access) Pinned() (Access, error) {
	pinned := Access{Confined: a.Confined}
	for _, folder := range a.Folders {
		if folder == "" {
			return pinned, fault.New(fault.Value, "file access cannot be confined to a folder with an empty name")
		}
		if Scheme(folder) != "" {
			pinned.Folders = append(pinned.Folders, folder)
			continue
		}
		root, err := resolve(folder)
		if err != nil {
			return pinned, fault.New(fault.IO, "cannot confine file access: %w", err).In(folder, 0, "")
		}
		pinned.Folders = append(pinned.Folders, root)
	}
	return pinned, nil
}

// Within returns a, pinned, or an error if it allows what outer does not.
func (a Access) Within(outer Access) (Access, error) {
	a, err := a.Pinned()
	for i := 0; i < len(a.Folders) && err == nil; i++ {
		err = outer.Check(a.Folders[i])
	}
	return a, err
}

// Check returns an error unless path, which need not exist, is allowed. Links
// are followed first, so none leads out of an allowed folder.
func (a Access) Check(path string) error {
	if !a.Confined {
		return nil
	}
	if len(a.Folders) == 0 {
		return fault.New(fault.Denied, "file access is turned off").In(Display(path), 0, "")
	}
	if Scheme(path) != "" {
		if slices.ContainsFunc(a.Folders, func(root string) bool { return Scheme(root) != "" && within(root, path) }) {
			return nil
		}
		return fault.New(fault.Denied, "outside the URLs that file access is confined to").In(Display(path), 0, "")
	}
	if target, err := resolve(path); err == nil {
		for _, folder := range a.Folders {
			if root, err := resolve(folder); err == nil && Scheme(folder) == "" {
				if rel, err := filepath.Rel(root, target); err == nil && filepath.IsLocal(rel) {
					return nil
				}
			}
		}
	}
	return fault.New(fault.Denied, "outside the folders that file access is confined to").In(path, 0, "")
}

// resolve returns the absolute, link-free form of path. It never cleans a path
// before following its links, since "link/.." is not where it seems to be.
func resolve(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		dir, name := filepath.Split(path)
		for len(dir) > len(filepath.VolumeName(dir))+1 && filepath.ToSlash(dir[len(dir)-1:]) == "/" {
			dir = dir[:len(dir)-1]
		}
		if dir == "" {
			dir = "."
		}
		if name == ".." || dir == path {
			return "", err
		}
		target, err = resolve(dir)
		return filepath.Join(target, name), err
	}
	if err != nil || filepath.IsAbs(target) {
		return target, err
	}
	cwd, err := filepath.Abs(".")
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd)
	}
	return filepath.Join(cwd, target), err
}

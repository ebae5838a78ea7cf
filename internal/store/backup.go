package store

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
)

// Backup writes the stored tables, as they are now, to a folder that is new or
// empty. It takes no lock. The manifest comes last, so a copy that a crash cut
// short cannot be opened.
func (db *DB) Backup(env *flow.Env, dir string) error {
	f, err := newFolder(dir)
	if err != nil {
		return err
	}
	return db.backup(env, f)
}

func (db *DB) backup(env *flow.Env, to *folder) (err error) {
	snapshot, err := db.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if err := to.make(); err != nil {
		return err
	}
	if names, err := to.list(); err != nil {
		return err
	} else if len(names) > 0 {
		return fault.New(fault.IO, "a backup needs a folder that is new or empty").In(to.dir, 0, "")
	}
	db.mu.Lock()
	items := db.allAt(snapshot.pin)
	db.mu.Unlock()
	written := map[string]bool{}
	defer func() {
		if err != nil {
			for _, name := range slices.AppendSeq([]string{manifestName, draftName}, maps.Keys(written)) {
				to.remove(name)
			}
		}
	}()
	for _, x := range items {
		if x.table == nil {
			continue
		}
		for s := range x.table.files() {
			if err := s.guard(func() error { return s.check(env) }); err != nil {
				return err
			}
			written[s.name] = true
			if err := to.write(s.name, s.copyTo); err != nil {
				return err
			}
		}
	}
	text, _ := newManifest(encodeCheckpoint(items), logPosition{})
	if err := to.replaceManifest(text); err != nil {
		return err
	}
	_ = syncDir(filepath.Dir(to.dir)) // for the folder's own name; the parent need not be readable
	return to.sync()
}

// copyTo writes a stored segment's file again, from its mapping.
func (s *segment) copyTo(out *output) error {
	if err := s.load(); err != nil {
		return err
	}
	return s.guard(func() error { return out.writeAt(s.file, 0) })
}

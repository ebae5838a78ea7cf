package objstore

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/pool"
)

// A local folder changes through a hidden stage inside it, which is therefore on the
// same file system even if the folder is a mount point:
//
//  1. the new files are written under stage/new
//  2. what is to be removed is moved to stage/old
//  3. stage/old is renamed stage/gone, which commits the change
//  4. the new files are moved out, and the stage is removed
//
// A change that stops part of the way is undone before step 3, and finished after it:
// at once if it failed, and by the next change if it was killed.
const (
	newName, oldName, goneName = "new", "old", "gone"
	changePrefix               = ".sumac-change-"
)

type stage struct {
	dir  string // ends in a separator
	lock *os.File
}

func newStage(parent, prefix string) (*stage, error) {
	sweep(parent, prefix)
	s := &stage{dir: parent + prefix + rand.Text() + "/"}
	err := os.Mkdir(s.dir, 0o700)
	if err != nil {
		return nil, err
	}
	if s.lock, err = createLocked(s.dir+lockName, 0o600); err == nil {
		err = os.Mkdir(s.dir+newName, 0o777)
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *stage) remove() {
	_ = s.lock.Close()
	_ = os.RemoveAll(s.dir) // what stays is swept later
}

// settle brings dir to one side or the other of a change that has stopped.
func settle(dir, stage string) error {
	if _, err := os.Lstat(stage + goneName); err == nil {
		return moveInto(dir, stage+newName+"/")
	}
	if _, err := os.Lstat(stage + oldName); err == nil {
		return moveInto(dir, stage+oldName+"/")
	}
	return nil
}

// moveInto moves what is in from to dir, and merges folders that both have.
func moveInto(dir, from string) error {
	entries, err := os.ReadDir(from)
	for _, e := range entries {
		if err != nil {
			break
		}
		if _, absent := os.Lstat(dir + e.Name()); absent == nil && e.IsDir() {
			err = moveInto(dir+e.Name()+"/", from+e.Name()+"/")
		} else {
			err = os.Rename(from+e.Name(), dir+e.Name())
		}
	}
	return err
}

// canMoveInto returns what would stop moveInto, as far as that can be seen in advance.
func canMoveInto(dir, from string) error {
	entries, err := os.ReadDir(from)
	for _, e := range entries {
		if err != nil {
			break
		}
		switch there, absent := os.Lstat(dir + e.Name()); {
		case absent != nil:
		case !e.IsDir() || !there.IsDir(): // also a link, which could lead out of the folder
			err = errors.New(dir + e.Name() + " is in the way")
		default:
			err = canMoveInto(dir+e.Name()+"/", from+e.Name()+"/")
		}
	}
	if err == nil {
		err = writable(dir)
	}
	return err
}

type change struct {
	env       *flow.Env
	path, dir string
	made      bool // the folder was not there before
	stage     *stage
	remove    []string

	mu    sync.Mutex
	files []string
}

// Recover settles any change to a local folder that a kill interrupted. It comes
// before a look at what the folder holds.
func Recover(dir string) { sweep(AsFolder(dir), changePrefix) }

// Change implements Store.
func (Local) Change(env *flow.Env, dir string, remove []string) (Change, error) {
	c := &change{env: env, path: dir, dir: AsFolder(dir), remove: remove}
	_ = os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777) // if it matters, the next call fails
	err := os.Mkdir(dir, 0o777)
	if c.made = err == nil; c.made || errors.Is(err, fs.ErrExist) {
		c.stage, err = newStage(c.dir, changePrefix)
	}
	if err != nil {
		return nil, cannotWrite(dir, err)
	}
	Unsettled.Add(1)
	return c, nil
}

func (c *change) Reuses() bool { return true }

func (c *change) Create(name string) (io.WriteCloser, error) {
	path := c.stage.dir + newName + "/" + name
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	var f *os.File
	if err == nil {
		f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if err != nil {
		return nil, cannotWrite(c.dir+name, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files = append(c.files, path)
	return member{&draft{path: c.dir + name, file: f}}, nil
}

// member is a file of a change.
type member struct{ *draft }

func (m member) Close() error { return cannotWrite(m.path, m.file.Close()) }

func (c *change) Publish() error {
	// A disk takes many flushes at once for the price of one.
	const flushes = 16
	err := pool.New(c.env.Ctx, flushes).For(len(c.files), flushes, func(_, i int) error {
		f, err := os.OpenFile(c.files[i], os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(f.Sync(), f.Close())
	})
	if c.env.Ctx.Err() != nil {
		return c.env.Ctx.Err()
	}
	stage := c.stage.dir
	if err == nil {
		err = os.Mkdir(stage+oldName, 0o700)
	}
	for _, name := range c.remove {
		if err == nil {
			err = os.Rename(c.dir+name, stage+oldName+"/"+name)
		}
	}
	if err == nil {
		err = canMoveInto(c.dir, stage+newName+"/")
	}
	if err == nil {
		err = os.Rename(stage+oldName, stage+goneName)
	}
	if err == nil {
		c.made, err = false, settle(c.dir, stage)
	}
	return cannotWrite(c.path, err)
}

func (c *change) Discard() {
	defer Unsettled.Add(-1)
	if settle(c.dir, c.stage.dir) != nil {
		_ = c.stage.lock.Close() // the stage still holds data, for the next change to settle
		return
	}
	if c.stage.remove(); c.made {
		_ = os.Remove(c.path)
	}
}

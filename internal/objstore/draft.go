package objstore

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
)

// A local draft has a hidden name that starts with draftPrefix of its target. Its
// writer holds a lock on it, which the system drops however the process ends. So a
// draft that can be locked was left by a kill, and the next write removes it.
func draftPrefix(name string) string {
	return fmt.Sprintf(".sumac-%08x-", crc32.ChecksumIEEE([]byte(name)))
}

// lockName is the file that is locked in a draft that is a folder.
const lockName = "lock"

// sweep removes from dir the drafts that no process is writing. It does what it
// can: one that stays is only wasted space.
func sweep(dir, prefix string) {
	d, err := os.Open(cmp.Or(dir, "."))
	if err != nil {
		return
	}
	names, _ := d.Readdirnames(0)
	_ = d.Close()
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		switch info, err := os.Lstat(dir + name); {
		case err != nil:
		case info.Mode().IsRegular():
			removeUnlocked(dir + name)
		case !info.IsDir() || !removeUnlocked(dir+name+"/"+lockName):
		case settle(dir, dir+name+"/") == nil:
			_ = os.RemoveAll(dir + name)
		default: // it still holds data, for a later sweep
			_ = os.WriteFile(dir+name+"/"+lockName, nil, 0o600)
		}
	}
}

// createLocked makes a new file and locks it. Another writer's sweep can come between
// the two, and then it is made again.
func createLocked(path string, mode fs.FileMode) (*os.File, error) {
	for {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return nil, err
		}
		lock(f)
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return f, nil
		}
		_ = f.Close()
	}
}

// draft is a local file that takes the place of another only once it is complete.
type draft struct {
	path   string // as given
	target string // with links followed
	file   *os.File
	direct bool
}

// Create implements Store.
func (Local) Create(_ *flow.Env, path string) (Draft, error) {
	d := &draft{path: path, target: followed(path)}
	var err error
	old, _ := os.Stat(path)
	d.direct = old != nil && (!old.Mode().IsRegular() || isDescriptor(path))
	switch {
	case d.direct && isFile(os.Stdout, old):
		d.file = os.Stdout // opened again, it would have an offset of its own
	case d.direct:
		d.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	default:
		mode := fs.FileMode(0o666)
		if old != nil {
			mode = old.Mode().Perm()
		}
		dir, name := filepath.Split(d.target)
		sweep(dir, draftPrefix(name))
		d.file, err = createLocked(dir+draftPrefix(name)+rand.Text(), mode)
		if err == nil && old != nil {
			_ = d.file.Chmod(mode) // undoes the umask, where the file system has modes
		}
	}
	if err != nil {
		return nil, cannotWrite(path, err)
	}
	return d, nil
}

func followed(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// isDescriptor reports whether path stands for a file that the process has open.
// Replacing that file would lose what else is written to it.
func isDescriptor(path string) bool {
	dir, name := filepath.Split(filepath.Clean(path))
	return dir == "/dev/fd/" || strings.HasPrefix(dir, "/proc/") && strings.HasSuffix(dir, "/fd/") || dir == "/dev/" && strings.HasPrefix(name, "std")
}

func isFile(f *os.File, info fs.FileInfo) bool {
	own, err := f.Stat()
	return err == nil && os.SameFile(own, info)
}

// cannotWrite names the file that was asked for rather than its draft.
func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.IO, "cannot write: %w", cause(err)).In(path, 0, "")
}

func (d *draft) Direct() bool { return d.direct }

func (d *draft) Terminal() bool { return d.direct && term.IsTerminal(int(d.file.Fd())) }

func (d *draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	return n, cannotWrite(d.path, err)
}

func (d *draft) Publish() error {
	if d.direct {
		return cannotWrite(d.path, d.close())
	}
	if err := d.file.Sync(); err != nil {
		return cannotWrite(d.path, err)
	}
	return cannotWrite(d.path, renameLocked(d.file, d.target))
}

func (d *draft) close() error {
	if d.file == os.Stdout {
		return nil
	}
	return d.file.Close()
}

// Discard has no use for errors.
func (d *draft) Discard() {
	_ = d.close()
	if !d.direct {
		_ = os.Remove(d.file.Name())
	}
}

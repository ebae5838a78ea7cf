package objstore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sumac/sumac/internal/flow"
	ft "github.com/sumac/sumac/internal/format/formattest"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
}

func TestAFileThatChangesIsAnError(t *testing.T) {
	past := time.Now().Add(-time.Hour)
	for name, change := range map[string]func(path string) error{
		"overwritten": func(path string) error { return write(path, "new!") },
		"cut short":   func(path string) error { return errors.Join(os.Truncate(path, 2), os.Chtimes(path, past, past)) },
		"replaced": func(path string) error {
			return errors.Join(write(path+"2", "new!"), os.Chtimes(path+"2", past, past), os.Rename(path+"2", path))
		},
	} {
		path := filepath.Join(t.TempDir(), "f")
		check(t, write(path, "old!"), os.Chtimes(path, past, past))
		e, err := Local{}.Stat(t.Context(), path)
		check(t, err)
		read := func() error {
			h, err := Local{}.File(nil, path, e).Open()
			if err != nil {
				return err
			}
			_, err = h.ReadAt(make([]byte, 2), 0)
			return errors.Join(err, h.Close())
		}
		check(t, read(), change(path))
		if err := read(); err == nil || !strings.Contains(err.Error(), path+": the file changed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func tree(t *testing.T, dir string) (files []string) {
	t.Helper()
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			text, _ := os.ReadFile(filepath.Join(dir, path))
			files = append(files, path+":"+string(text))
		}
		return err
	}))
	return files
}

// A kill is a change that stops after some steps of Publish and loses its lock.
func TestAKilledChangeLeavesOneSideOrTheOther(t *testing.T) {
	before, after := []string{"k=1/f:old", "k=2/f:old"}, []string{"k=1/f:new", "k=3/f:new"}
	for done := range 6 {
		dir := t.TempDir() + "/"
		check(t, write(dir+"k=1/f", "old"), write(dir+"k=2/f", "old"))
		c, err := Local{}.Change(ft.Env(t, 1, flow.Tuning{}), dir, []string{"k=1", "k=2"})
		check(t, err)
		for _, name := range []string{"k=1/f", "k=3/f"} {
			f, err := c.Create(name)
			check(t, err)
			_, err = io.WriteString(f, "new")
			check(t, err, f.Close())
		}
		stage := c.(*change).stage
		if done > 0 {
			check(t, os.Mkdir(stage.dir+oldName, 0o700))
		}
		for _, move := range [][2]string{
			{dir + "k=1", stage.dir + "old/k=1"}, {dir + "k=2", stage.dir + "old/k=2"},
			{stage.dir + oldName, stage.dir + goneName}, {stage.dir + "new/k=1", dir + "k=1"},
		}[:max(0, done-1)] {
			check(t, os.Rename(move[0], move[1]))
		}
		check(t, stage.lock.Close())
		Recover(dir)
		if got, want := tree(t, dir), map[bool][]string{false: before, true: after}[done > 3]; !slices.Equal(got, want) {
			t.Errorf("after %d steps: got %v, want %v", done, got, want)
		}
	}
}

func TestAChangeNeverFollowsALink(t *testing.T) {
	dir, outside := t.TempDir()+"/", t.TempDir()
	if os.Symlink(outside, dir+"k=2") != nil {
		t.Skip("cannot make links here")
	}
	c, err := Local{}.Change(ft.Env(t, 1, flow.Tuning{}), dir, nil)
	check(t, err)
	for _, name := range []string{"k=1/f", "k=2/f"} {
		f, err := c.Create(name)
		check(t, err, f.Close())
	}
	err = c.Publish()
	c.Discard()
	if left := tree(t, dir); err == nil || len(left) != 1 || len(tree(t, outside)) > 0 {
		t.Errorf("got %v, leaving %v", err, left)
	}
}

package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	ft "github.com/sumac/sumac/internal/format/formattest"
	"github.com/sumac/sumac/internal/format/parquet"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// What SQL can show of this package is tested in e2e/testdata/files.slt and folders.slt.

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	zipped := func(entry string) string {
		var b bytes.Buffer
		w := zip.NewWriter(&b)
		_, err := w.Create(entry)
		check(t, err, w.Close())
		return b.String()
	}
	gzipped := func(data string) string {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, err := io.WriteString(w, data)
		check(t, err, w.Close())
		return b.String()
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	check(t, w.WriteHeader(&tar.Header{Name: "a.csv"}), w.Close())
	for _, c := range [][3]string{
		{"book.xlsb", zipped("[Content_Types].xml"), "Excel workbook"},
		{"book.xls", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel workbook"},
		{"data.csv", zipped("a.csv"), "ZIP archive"},
		{"data.tgz", gzipped(archive.String()), "tar archive"},
		{"data.gz", gzipped("PAR1\x15\x00"), "compressed Parquet"},
		{"data.csv", "<!DOCTYPE html>\n<title>Not found</title>", "web page"},
		{"data", "SQLite format 3\x00", "SQLite"},
	} {
		_, err := detect(ft.File(c[0], []byte(c[1])), "")
		if !fault.Is(err, fault.Unsupported) || !strings.Contains(err.Error(), c[2]) || !strings.Contains(err.Error(), c[0]) {
			t.Errorf("%s: got %v, want a refusal of %s", c[0], err, c[2])
		}
	}
	for text, want := range map[string]string{gzipped(` [ {"a":1}]`): JSON, "[id],[name]\n": CSV, "{x},y\n": CSV, " \n": "", zipped("_rels/.rels"): Workbook} {
		if got, err := detect(ft.File("data", []byte(text)), ""); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestConfinement(t *testing.T) {
	root := t.TempDir()
	inside, outside := filepath.Join(root, "in"), filepath.Join(root, "out")
	check(t, os.Mkdir(inside, 0o700), os.Mkdir(outside, 0o700),
		os.WriteFile(filepath.Join(inside, "a.csv"), []byte("x\n1\n"), 0o600),
		os.WriteFile(filepath.Join(outside, "private.csv"), []byte("x\n2\n"), 0o600))
	if os.Symlink(outside, filepath.Join(inside, "folder")) != nil {
		t.Skip("cannot make links here")
	}
	check(t, os.Symlink(filepath.Join(outside, "private.csv"), filepath.Join(inside, "link.csv")))
	c := Config{Stores: objstore.Stores{Access: format.Access{Confined: true, Folders: []string{inside}}}}
	env := ft.Env(t, 1, flow.Tuning{})
	for _, path := range []string{
		"out/private.csv", "out/privat.csv", "out", "*/*.csv", "in/../out/*", "in/*/../out/*", "in/link.csv", "in/*.csv", "in/f*/*", "in/folder/*", "in",
	} {
		_, err := c.Open(env, "", []string{root + "/" + path}, nil)
		if !fault.Is(err, fault.Denied) || !strings.Contains(path, "private") && strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v", path, err)
		}
	}
	src, err := c.Open(env, "", []string{inside + "/a*"}, nil)
	check(t, err)
	src.Close()
	if _, err := c.Open(env, "", []string{inside + "/b.csv"}, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
}

func TestPipeKeepsEveryByte(t *testing.T) {
	env := ft.Env(t, 1, flow.Tuning{})
	for _, size := range []int{0, 1, spoolChunk, 3*spoolChunk + 5} {
		data := make([]byte, size)
		for i := range data {
			data[i] = byte(i % 251)
		}
		p := NewPipe("pipe", iotest.DataErrReader(bytes.NewReader(data)))
		for range 2 {
			f, err := p.file(env)
			check(t, err)
			h, err := f.Open()
			check(t, err)
			if got, err := io.ReadAll(io.NewSectionReader(h, 0, f.Size)); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%d bytes: got %d, %v", size, len(got), err)
			}
		}
		p.Close()
	}
}

func TestPipeThatFailsIsNeverReadInPart(t *testing.T) {
	env := ft.Env(t, 1, flow.Tuning{})
	broken := NewPipe("pipe", io.MultiReader(strings.NewReader("x\n1\n"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if _, err := broken.file(env); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}

	r, w := io.Pipe()
	blocked, stopped := NewPipe("pipe", r), *env
	var cancel func()
	stopped.Ctx, cancel = context.WithCancel(env.Ctx)
	cancel()
	if _, err := blocked.file(&stopped); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	check(t, w.Close())
	for _, p := range []*Pipe{broken, blocked} {
		if _, err := p.file(env); err == nil {
			t.Error("the rest of a pipe passed for all of it")
		}
	}
}

func TestAFileThatChangesAfterItIsOpened(t *testing.T) {
	env := ft.Env(t, 2, flow.Tuning{})
	column := types.Of(types.BigInt)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, "x\n1\n")
	check(t, err, w.Close())
	for name, data := range map[string][]byte{
		"f.csv": []byte("x\n1\n"), "f.csv.gz": packed.Bytes(), "f.jsonl": []byte(`{"x":1}`),
		"f.parquet": new(ft.Table).Add("x", column, vec.IntOf(column, 1)).Bytes(t, parquet.NewSink),
	} {
		path, past := filepath.Join(t.TempDir(), name), time.Now().Add(-time.Hour)
		check(t, os.WriteFile(path, data, 0o600), os.Chtimes(path, past, past))
		src, err := Config{}.Open(env, "", []string{path}, nil)
		check(t, err, os.WriteFile(path, data, 0o600))
		if _, err := ft.Scan(env, src, format.Request{Columns: []int{0}}); !fault.Is(err, fault.IO) || !strings.HasPrefix(err.Error(), path+": the file changed") {
			t.Errorf("%s: got %v", name, err)
		}
		src.Close()
	}
}

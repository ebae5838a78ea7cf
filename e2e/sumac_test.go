package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac"
)

func query(t testing.TB, db *sumac.DB, text string, args ...any) *sumac.Rows {
	t.Helper()
	rows, err := db.Query(t.Context(), text, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(rows.Close)
	return rows
}

func lines(t testing.TB, ctx context.Context, db *sumac.DB, text string, args ...any) []string {
	t.Helper()
	rows, err := db.Query(ctx, text, args...)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	got, err := textLines(rows)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return got
}

func wantLines(t *testing.T, db *sumac.DB, text string, want ...string) {
	t.Helper()
	if got := lines(t, t.Context(), db, text); !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", text, got, want)
	}
}

func wantError(t *testing.T, err error, kind sumac.ErrorKind, parts ...string) {
	t.Helper()
	var e *sumac.Error
	if !errors.As(err, &e) || e.Kind != kind {
		t.Errorf("got %#v (%v), want an Error of kind %d", err, err, kind)
		return
	}
	for _, part := range parts {
		if !strings.Contains(e.Error(), part) {
			t.Errorf("%q does not hold %q", e, part)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, db *sumac.DB, text string, args ...any) int64 {
	t.Helper()
	n, err := db.Exec(t.Context(), text, args...)
	must(t, err)
	return n
}

func failure(t testing.TB, db *sumac.DB, text string, args ...any) error {
	_, err := db.Exec(t.Context(), text, args...)
	return err
}

func TestErrorPointsIntoTheQuery(t *testing.T) {
	db := open(t)
	for _, c := range []struct {
		query        string
		line, column int
		shown        string
	}{
		{"SELECT 1;\r\nSELECT '日本',\tnope\r\n", 2, 14, "line 2:14: SELECT '日本', nope\n                          ^"},
		{"SELECT '\x1b[2J', nope", 1, 16, "line 1:16: SELECT '\ufffd[2J', nope\n                          ^"},
		{"SELECT " + strings.Repeat(" ", 500) + "nope", 1, 508, "line 1:508: ..." + strings.Repeat(" ", 50) + "nope\n" + strings.Repeat(" ", 65) + "^"},
	} {
		var e *sumac.Error
		if err := failure(t, db, c.query); !errors.As(err, &e) {
			t.Fatalf("%q: %v", c.query, err)
		}
		if e.Kind != sumac.NameError || e.Line != c.line || e.Column != c.column || e.Error() != e.Message+"\n"+c.shown {
			t.Errorf("%q: kind %d at %d:%d:\n%s", c.query, e.Kind, e.Line, e.Column, e)
		}
	}
}

func TestParameters(t *testing.T) {
	db := open(t)
	got := lines(t, t.Context(), db, "SELECT $2, $1, $name, $NAME", 7, "'; --", sql.Named("Name", 1.5))
	if want := []string{"'; --|7|1.5|1.5"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if n := run(t, db, "CREATE TABLE t AS FROM range(?); DELETE FROM t WHERE range < ?", 10, 3); n != 13 {
		t.Errorf("%d rows affected, want 13", n)
	}
	wantError(t, failure(t, db, "DROP TABLE t; SELECT ?, ?", 1), sumac.NameError, "parameters is 2")
	wantError(t, failure(t, db, "SELECT 1 FROM t", 1), sumac.NameError, "parameters is 0")
	wantError(t, failure(t, db, "SELECT $x FROM t"), sumac.NameError, "$x")
	wantError(t, failure(t, db, "SELECT $x", sql.Named("x", 1), sql.Named("X", 2)), sumac.NameError, "two values")
	wantError(t, failure(t, db, "SELECT ?", struct{}{}), sumac.ValueError, "parameter 1", "struct")
	wantError(t, failure(t, db, "SELECT ?", "\xff"), sumac.ValueError, "UTF-8")
}

func TestScriptStopsAtTheFirstError(t *testing.T) {
	db := open(t)
	var widths []int
	var last error
	for rows, err := range db.Script(t.Context(), "CREATE TABLE t AS SELECT 1 AS x; SELECT x, x FROM t; FROM nope; DROP TABLE t") {
		if last = err; err == nil {
			widths = append(widths, len(rows.Columns()))
		}
	}
	wantError(t, last, sumac.NameError, "line 1:59")
	if names := db.Names(); !slices.Equal(widths, []int{0, 2}) || !slices.Equal(names.Tables, []string{"t"}) || !slices.Equal(names.Columns, []string{"x"}) {
		t.Errorf("widths %v, tables %v, columns %v", widths, names.Tables, names.Columns)
	}
}

func TestFileAccess(t *testing.T) {
	inside, outside := t.TempDir(), t.TempDir()
	secret := filepath.Join(outside, "x.csv")
	must(t, os.WriteFile(secret, []byte("x\n1\n"), 0o600))
	db := open(t, sumac.WithFileAccess(inside))
	run(t, db, "COPY (SELECT 2 AS x) TO '"+inside+"/y.csv'")
	wantLines(t, db, "FROM '"+inside+"/y.csv'", "2")
	denied := []string{secret, inside + "/../" + filepath.Base(outside) + "/x.csv"}
	if link := filepath.Join(inside, "link.csv"); os.Symlink(secret, link) == nil {
		denied = append(denied, link)
	}
	for _, path := range denied {
		wantError(t, failure(t, db, "FROM '"+path+"'"), sumac.AccessError)
		wantError(t, failure(t, db, "COPY (SELECT 3) TO '"+path+"'"), sumac.AccessError)
	}
	wantError(t, failure(t, db, "FROM '"+outside+"/*.csv'"), sumac.AccessError)
	wantError(t, failure(t, open(t, sumac.WithFileAccess()), "FROM '"+inside+"/y.csv'"), sumac.AccessError, "turned off")
}

func TestWriteFileIsAtomic(t *testing.T) {
	db, dir := open(t), t.TempDir()
	path := filepath.Join(dir, "out.csv")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	before, err := os.Stat(path)
	must(t, err)
	check := func(want string) {
		t.Helper()
		text, err := os.ReadFile(path)
		must(t, err)
		after, err := os.Stat(path)
		must(t, err)
		if entries, _ := os.ReadDir(dir); string(text) != want || len(entries) != 1 || after.Mode() != before.Mode() {
			t.Errorf("content %.20q, files %v, mode %v", text, entries, after.Mode())
		}
	}
	wantError(t, query(t, db, "SELECT 1 // (300000 - range) FROM range(400000)").WriteFile(path, sumac.Output{}), sumac.ValueError)
	check("old")
	wantError(t, query(t, db, "SELECT 1").WriteFile(path, sumac.Output{Format: "xml"}), sumac.UnsupportedError, "xml")
	check("old")
	must(t, query(t, db, "SELECT 1 AS x").WriteFile(path, sumac.Output{}))
	check("x\n1\n")

	err = query(t, db, "SELECT 1").WriteFile(filepath.Join(dir, "no", "out.csv"), sumac.Output{})
	if wantError(t, err, sumac.IOError, "out.csv"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%v hides its cause", err)
	}
}

func TestCopyToADescriptorAppends(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the path of a descriptor differs by system")
	}
	f, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	_, err = f.WriteString("before\n")
	must(t, err)
	run(t, open(t), fmt.Sprintf("COPY (SELECT 1 AS x) TO '/dev/fd/%d'", f.Fd()))
	must(t, f.Close())
	if text, err := os.ReadFile(f.Name()); err != nil || string(text) != "before\nx\n1\n" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestWriteFileCompresses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.TSV.gz")
	must(t, query(t, open(t), "SELECT 1 AS x, 2 AS y").WriteFile(path, sumac.Output{}))
	packed, err := os.ReadFile(path)
	must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	if text, err := io.ReadAll(r); err != nil || string(text) != "x\ty\n1\t2\n" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestWriteReturnsTheWritersError(t *testing.T) {
	r, w := io.Pipe()
	must(t, r.Close())
	if err := query(t, open(t), "FROM range(1000000000000)").Write(w, sumac.Output{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestFolderOutlivesTheDatabase(t *testing.T) {
	dir := t.TempDir()
	db := open(t, sumac.WithFolder(dir))
	run(t, db, "CREATE TABLE t AS FROM range(3); CREATE TEMP TABLE u AS FROM t")
	must(t, db.Close())
	db = open(t, sumac.WithFolder(dir))
	must(t, db.Check(t.Context()))
	wantLines(t, db, "SHOW TABLES", "t")
	wantLines(t, db, "FROM t", "0", "1", "2")
}

func TestExplainAnalyze(t *testing.T) {
	db := open(t)
	const q = "SELECT b.range % 3, count(*) FROM range(1000) a JOIN range(10) b ON a.range % 20 = b.range GROUP BY 1"
	plain := strings.Join(lines(t, t.Context(), db, "EXPLAIN "+q), "\n")
	analyzed := strings.Join(lines(t, t.Context(), db, "EXPLAIN ANALYZE "+q), "\n")
	for _, want := range []string{"rows: 1000,", "rows: 500,", "rows: 3,", "build rows: 10", "strategy: direct", "peak memory"} {
		if !strings.Contains(analyzed, want) || strings.Contains(plain, want) {
			t.Errorf("%q belongs in the first only:\n%s\n\n%s", want, analyzed, plain)
		}
	}
}

// The late 0.5 contradicts the guessed type after the stream could have been read.
func TestStreamSurvivesRetyping(t *testing.T) {
	var notices []string
	db := open(t, sumac.WithStdin(strings.NewReader("x\n"+strings.Repeat("1\n", 600_000)+"0.5\n")),
		sumac.WithNotices(func(m string) { notices = append(notices, m) }))
	batch := sumac.Table{{Name: "k", Values: []int{7}}}
	must(t, db.RegisterStream("s", batch, func(yield func(sumac.Table, error) bool) { yield(batch, nil) }))
	wantLines(t, db, "SELECT k, sum(x) FROM stdin, s GROUP BY k", "7|600000.5")
	if n := run(t, db, "CREATE TABLE t AS FROM stdin"); n != 600_001 || notices != nil {
		t.Errorf("%d rows stored; notices %q", n, notices)
	}
	wantLines(t, db, "FROM stdin LIMIT 1", "1.0")
	wantLines(t, db, "SELECT sum(x) FROM t", "600000.5")
}

func TestFileAccessIsSettledAtOpen(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	t.Chdir(first)
	db := open(t, sumac.WithFileAccess("."))
	t.Chdir(second)
	wantError(t, failure(t, db, "COPY (SELECT 1) TO 'x.csv'"), sumac.AccessError)
	run(t, db, "COPY (SELECT 1) TO '"+first+"/x.csv'")

	_, err := sumac.Open(sumac.WithFileAccess(""))
	wantError(t, err, sumac.ValueError, "empty name")
}

package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

var ledger = Spec{Name: "ledger", Fields: []types.Field{
	{Name: "id", Type: bigint}, {Name: "account", Type: types.Of(types.Varchar)}, {Name: "amount", Type: types.Of(types.Double)},
}}

func ledgerRows(lo, hi int) (rows []row) {
	for i := lo; i < hi; i++ {
		r := row{vec.IntOf(bigint, int64(i)), vec.TextOf(fmt.Sprint("account ", i%19)), vec.DoubleOf(float64(i) / 10)}
		if i%11 == 3 {
			r[2] = vec.NullOf(r[2].Type)
		}
		rows = append(rows, r)
	}
	return rows
}

func idIs(op format.Op, id int) format.Predicate {
	return format.Predicate{Op: op, Values: []vec.Value{vec.IntOf(bigint, int64(id))}}
}

func (h *harness) drop(name string) error {
	return h.write(func(_ *flow.Env, tx *Tx) error { return tx.Drop(name) })
}

func segmentFiles(dir string) []string { return must(filepath.Glob(filepath.Join(dir, "*.seg"))) }

// requireTidy checks every file of the database, and that there are no others.
func requireTidy(t *testing.T, h *harness, dir string) {
	t.Helper()
	var checked Checked
	err := h.statement(func(env *flow.Env) (err error) {
		checked, err = Check(env, dir)
		return err
	})
	entries := slices.DeleteFunc(must(os.ReadDir(dir)), func(e os.DirEntry) bool {
		return e.Name() == manifestName || e.Name() == lockName || e.Name() == draftsName
	})
	if err != nil || len(entries) != checked.Files {
		t.Fatalf("check: %v; %d files in use among %v", err, checked.Files, entries)
	}
}

func copyFolder(t *testing.T, from string) string {
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS(from)))
	return dir
}

// TestFailEveryOperation fails the nth file operation of each kind of change, for
// every n: once alone, and once with all that follow, as when the disk goes away.
func TestFailEveryOperation(t *testing.T) {
	base := t.TempDir()
	h := newHarness(t, base, 0)
	check(h.create(ledger, ledgerRows(0, 20)))
	check(h.insert("ledger", ledgerRows(20, 30)))
	check(h.insert("ledger", ledgerRows(30, 40)))
	check(h.index("by_account", "ledger", 1))
	before := ledgerRows(0, 40)
	changes := []struct {
		name   string
		from   string
		before []row
		apply  func(*harness) error
		after  []row
	}{
		{"first table", t.TempDir(), nil, func(h *harness) error { return h.create(ledger, before) }, before},
		{"replace", base, before, func(h *harness) error { return h.create(ledger, ledgerRows(5, 9)) }, ledgerRows(5, 9)},
		{"insert and compact", base, before, func(h *harness) error { return h.insert("ledger", ledgerRows(40, 50)) }, ledgerRows(0, 50)},
		{"delete", base, before, func(h *harness) error { return h.delete("ledger", idIs(format.Less, 25)) }, ledgerRows(25, 40)},
		{"small insert", base, before, func(h *harness) error { return h.insert("ledger", ledgerRows(40, 42)) }, ledgerRows(0, 42)},
		{"index", base, before, func(h *harness) error { return h.index("by_id", "ledger", 0) }, before},
		{"drop", base, before, func(h *harness) error { return h.drop("ledger") }, nil},
	}
	if testing.Short() {
		changes = changes[:2]
	}
	for _, change := range changes {
		t.Run(change.name, func(t *testing.T) {
			t.Parallel()
			for n, reached := int64(1), true; reached; n++ {
				for _, lasting := range []bool{false, true} {
					dir := copyFolder(t, change.from)
					var ops atomic.Int64
					var healed atomic.Bool
					f := &folder{dir: dir, intercept: func(string, string) error {
						if i := ops.Add(1); !healed.Load() && (i == n || lasting && i > n) {
							return syscall.ENOSPC
						}
						return nil
					}}
					db, err := openFolder(f, mem.NewBudget(0, dir))
					failing := &harness{DB: db, threads: 1}
					if err == nil {
						db.looseRows = 5
						err = change.apply(failing)
					}
					reached = ops.Load() >= n
					healed.Store(true)
					want := change.after
					if err != nil && (!errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), dir)) {
						t.Fatalf("operation %d: the error lacks its cause or its place: %v", n, err)
					} else if err != nil && !strings.Contains(err.Error(), "the change is made") {
						want = change.before
					}
					if db != nil {
						if got := must(failing.read("ledger", nil)); !sameRows(got, want) {
							t.Fatalf("operation %d (%v): the writer sees %v", n, err, got)
						}
						if db.Close(); len(db.segments) != 0 || db.budget.Used() != 0 {
							t.Fatalf("operation %d: %d segments and %d bytes are left", n, len(db.segments), db.budget.Used())
						}
					}
					h := newHarness(t, dir, 0)
					if got := must(h.read("ledger", nil)); !sameRows(got, want) {
						t.Fatalf("operation %d (%v): reopened as %v", n, err, got)
					}
					if left := must(h.leftovers()); len(left) > 0 {
						t.Fatalf("operation %d: %v are left over", n, left)
					}
				}
			}
		})
	}
}

const (
	writerDir     = "SUMAC_TEST_WRITER_DIR"
	writerInserts = "SUMAC_TEST_WRITER_INSERTS"
	insertRows    = 50
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerDir); dir != "" {
		runWriter(dir, must(strconv.Atoi(os.Getenv(writerInserts))))
		return
	}
	m.Run()
}

// runWriter is a process that extends the ledger, and prints its size after each commit.
func runWriter(dir string, inserts int) {
	h := &harness{DB: must(Open(dir, mem.NewBudget(0, dir))), threads: 2}
	h.hasty, h.looseRows = true, os.Getpid()%2*looseRows
	if inserts == 1 {
		h.looseRows = 0
	}
	defer h.Close()
	for range inserts {
		var rows int
		check(h.write(func(env *flow.Env, tx *Tx) error {
			rows = int(tx.Table("ledger").Rows()) + insertRows
			return errOf(tx.Insert(env, "ledger", streamOf(env, ledger.Fields, ledgerRows(rows-insertRows, rows))))
		}))
		fmt.Println(rows)
	}
}

func writerCommand(t *testing.T, dir string, inserts int) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), writerDir+"="+dir, fmt.Sprint(writerInserts, "=", inserts)), os.Stderr
	return cmd
}

func TestKilledWriter(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	check(h.create(ledger, nil))
	check(h.index("by_id", "ledger", 0))
	r, rounds := rand.New(rand.NewPCG(9, 9)), 30
	if testing.Short() {
		rounds = 5
	}
	for range rounds {
		cmd := writerCommand(t, dir, 1_000_000)
		lines := bufio.NewScanner(must(cmd.StdoutPipe()))
		check(cmd.Start())
		if !lines.Scan() {
			t.Fatal("the writer made no commit")
		}
		time.Sleep(time.Duration(r.IntN(15_000)) * time.Microsecond)
		check(cmd.Process.Kill())
		acknowledged := 0
		for more := true; more; more = lines.Scan() {
			acknowledged = must(strconv.Atoi(lines.Text()))
		}
		_ = cmd.Wait() // it was killed
		reopened := newHarness(t, dir, 0)
		got := must(reopened.read("ledger", nil))
		if n := len(got); n != acknowledged && n != acknowledged+insertRows || !sameRows(got, ledgerRows(0, n)) {
			t.Fatalf("%d rows after %d were acknowledged, or wrong ones", n, acknowledged)
		}
		requireTidy(t, reopened, dir)
		reopened.Close()
	}
}

// TestProcessesShareAFolder has two writers race, while readers see only whole commits.
func TestProcessesShareAFolder(t *testing.T) {
	const inserts = 20
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	check(h.create(ledger, ledgerRows(0, insertRows)))
	old := must(h.Snapshot())
	defer old.Close()
	var writers, readers sync.WaitGroup
	var done atomic.Bool
	for range 2 {
		writers.Go(func() { check(writerCommand(t, dir, inserts).Run()) })
		readers.Go(func() {
			for last := 0; !done.Load(); {
				got := must(h.read("ledger", nil))
				if len(got) < last || len(got)%insertRows != 0 || !sameRows(got, ledgerRows(0, len(got))) {
					t.Errorf("a reader saw %d rows after %d, or wrong ones", len(got), last)
				}
				last = len(got)
			}
		})
	}
	writers.Wait()
	done.Store(true)
	readers.Wait()
	if got := must(h.read("ledger", nil)); !sameRows(got, ledgerRows(0, (1+2*inserts)*insertRows)) {
		t.Errorf("%d rows in the end", len(got))
	}
	check(h.statement(func(env *flow.Env) error {
		if got := must(readAll(env, old.Table("ledger"), nil)); !sameRows(got, ledgerRows(0, insertRows)) {
			t.Errorf("the old snapshot has %d rows", len(got))
		}
		return nil
	}))
}

// TestReaderOutrunByWriter removes a file between a reader's reading the manifest and mapping it.
func TestReaderOutrunByWriter(t *testing.T) {
	dir := t.TempDir()
	reader, writer := newHarness(t, dir, 0), newHarness(t, dir, 0)
	check(writer.create(ledger, ledgerRows(0, 5)))
	overtake := sync.OnceFunc(func() { check(writer.create(ledger, ledgerRows(5, 9))) })
	reader.folder.intercept = func(op, _ string) error {
		if op == "map" {
			overtake()
		}
		return nil
	}
	if got := must(reader.read("ledger", nil)); !sameRows(got, ledgerRows(5, 9)) {
		t.Errorf("got %v", got)
	}
}

func TestOneWriter(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	check(h.statement(func(env *flow.Env) error {
		tx := must(h.Begin(env.Ctx))
		defer tx.Close()
		must(tx.Create(env, ledger, false, streamOf(env, ledger.Fields, ledgerRows(0, 9))))
		for _, other := range []*harness{h, newHarness(t, dir, 0)} {
			ctx, cancel := context.WithTimeout(env.Ctx, 20*time.Millisecond)
			defer cancel()
			if _, err := other.Begin(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a second writer got %v", err)
			}
			if rows := must(other.read("ledger", nil)); rows != nil || len(segmentFiles(dir)) != 1 {
				t.Errorf("before the commit: %d rows, files %v", len(rows), segmentFiles(dir))
			}
		}
		return nil
	}))
	if rows := must(h.read("ledger", nil)); rows != nil || len(segmentFiles(dir)) != 0 {
		t.Errorf("after the rollback: %d rows, files %v", len(rows), segmentFiles(dir))
	}
}

func TestOtherFilesAreSafe(t *testing.T) {
	dir := t.TempDir()
	mine := filepath.Join(dir, "notes.seg")
	check(os.WriteFile(mine, nil, 0o600))
	h := newHarness(t, dir, 0)
	spec := ledger
	spec.Name, spec.PartitionBy = "../t", []int{1}
	rows := ledgerRows(0, 1)
	rows[0][1] = vec.TextOf("../../x\x00/")
	check(h.create(spec, rows))
	if got := must(h.read("../t", nil)); !sameRows(got, rows) || len(segmentFiles(dir)) != 2 {
		t.Errorf("got %v in %v", got, segmentFiles(dir))
	}
	// Without their manifest, segments are not leftovers.
	check(os.Remove(filepath.Join(dir, manifestName)))
	_, err := Open(dir, h.budget)
	if !fault.Is(err, fault.IO) || !strings.Contains(err.Error(), manifestName) || h.create(ledger, nil) == nil || len(segmentFiles(dir)) != 2 {
		t.Errorf("error %v, files %v", err, segmentFiles(dir))
	}
}

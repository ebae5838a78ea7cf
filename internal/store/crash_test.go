package store

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// disk follows the operations on a folder, and knows what a power failure could leave of it.
type disk struct {
	dir  string
	r    *rand.Rand
	each func(op string, files map[string][]byte) // called before each operation

	mu            sync.Mutex
	names, synced map[string]*inode // the folder now, and as last synced
	finish        func()            // notes the last operation, once it is surely done
}

type inode struct{ now, synced []byte }

func newDisk(dir string, r *rand.Rand) *disk {
	d := &disk{dir: dir, r: r, names: map[string]*inode{}, finish: func() {}}
	entries, _ := os.ReadDir(dir) // it need not exist
	for _, e := range entries {
		text := must(os.ReadFile(filepath.Join(dir, e.Name())))
		d.names[e.Name()] = &inode{text, text}
	}
	d.synced = maps.Clone(d.names)
	return d
}

func (d *disk) intercept(op, name string) error {
	if op == "read" || op == "map" || op == "list" || op == "lock" || op == "open" {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.crash(op + " " + name)
	switch file := d.names[name]; {
	case op == "create":
		d.finish = func() { d.names[name] = new(inode) }
	case op == "write":
		d.finish = func() { file.now = must(os.ReadFile(filepath.Join(d.dir, name))) }
	case op == "sync" && name == "":
		d.finish = func() { d.synced = maps.Clone(d.names) }
	case op == "sync":
		d.finish = func() { file.synced = file.now }
	case op == "replace":
		d.finish = func() { d.names[name] = d.names[draftName]; delete(d.names, draftName) }
	case op == "remove":
		d.finish = func() { delete(d.names, name) }
	}
	return nil
}

// crash offers two outcomes of a failure now: all that was not synced is lost, or any of it.
func (d *disk) crash(when string) {
	d.finish()
	d.finish = func() {}
	lost, torn := map[string][]byte{}, map[string][]byte{}
	for name, file := range d.synced {
		lost[name] = file.synced
	}
	either := maps.Clone(d.synced)
	maps.Copy(either, d.names)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		file := [...]map[string]*inode{d.synced, d.names}[d.r.IntN(2)][name]
		if file == nil {
			continue
		}
		text := make([]byte, len(file.now))
		copy(text, file.synced)
		const sector = 64
		for at := 0; at < len(text); at += sector {
			if d.r.IntN(4) > 0 {
				copy(text[at:min(len(text), at+sector)], file.now[at:])
			}
		}
		torn[name] = text
	}
	d.each(when, lost)
	d.each(when, torn)
}

// recovered opens what a crash has left, and returns a table's rows, once that can be written to.
func recovered(t *testing.T, files map[string][]byte, table string) ([]row, error) {
	dir := must(os.MkdirTemp("", "crash"))
	defer func() { check(os.RemoveAll(dir)) }()
	for name, text := range files {
		check(os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	db, err := Open(dir, mem.NewBudget(0, dir))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	h := &harness{DB: db, threads: 1}
	if _, ok := files[manifestName]; ok {
		requireTidy(t, h, dir)
	}
	return h.read(table, nil)
}

func imageKey(files map[string][]byte) string {
	var b bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprint(&b, name, checksum(files[name]))
	}
	return b.String()
}

// crashing runs steps, and requires of a crash at any operation the rows from before
// the step in hand or those from after it; once the step has returned, only the latter.
func crashing(t *testing.T, dir, table string, steps ...func(*harness) error) {
	d := newDisk(dir, rand.New(rand.NewPCG(3, 4)))
	h := &harness{DB: must(openFolder(&folder{dir: dir}, mem.NewBudget(0, dir))), threads: 1}
	defer h.Close()
	h.looseRows, h.merger.paused = 8, true
	images := map[string]map[string][]byte{}
	d.each = func(when string, files map[string][]byte) { images[imageKey(files)] = files }
	h.folder.intercept = d.intercept
	require := func(step int, allowed ...[]row) {
		for _, files := range images {
			got, err := recovered(t, files, table)
			if err != nil || !slices.ContainsFunc(allowed, func(want []row) bool { return sameRows(got, want) }) {
				t.Fatalf("step %d: a crash leaves %v, %v", step, got, err)
			}
		}
		clear(images)
	}
	for i, step := range steps {
		before := must(h.read(table, nil))
		check(step(h))
		after := must(h.read(table, nil))
		require(i, before, after)
		d.crash("afterwards")
		require(i, after)
	}
}

func TestCrashAtEveryOperation(t *testing.T) {
	inserting := func(lo, hi int) func(*harness) error {
		return func(h *harness) error { return h.insert("ledger", ledgerRows(lo, hi)) }
	}
	crashing(t, t.TempDir(), "ledger",
		func(h *harness) error { return h.create(ledger, ledgerRows(0, 20)) },
		inserting(20, 21), inserting(21, 23), inserting(23, 40), inserting(40, 60),
		func(h *harness) error { return h.delete("ledger", idIs(format.Less, 3)) },
		func(h *harness) error {
			return h.write(func(env *flow.Env, tx *Tx) error {
				return update(env, tx, "ledger", []int{1}, []format.Predicate{idIs(format.Equal, 9)}, func(row) row { return ledgerRows(0, 1)[0] })
			})
		},
		func(h *harness) error {
			if _, err := h.merger.merge(ledger.name()); err != nil || len(h.table("ledger").parts) != 1 {
				return fmt.Errorf("no merge: %w", err)
			}
			return nil
		},
		func(h *harness) error { // too long for the log
			long := ledgerRows(60, 61)
			long[0][1] = vec.TextOf(string(make([]byte, leastRoom)))
			return h.insert("ledger", long)
		},
		inserting(61, 62),
		func(h *harness) error { return h.drop("ledger") },
	)
}

func TestCrashInUpgrade(t *testing.T) {
	_, rows := fixtureTable()
	crashing(t, copyFolder(t, filepath.Join("testdata", "v1")), "frozen",
		func(h *harness) error { return h.insert("frozen", rows[:10]) })
}

func TestCrashInBackup(t *testing.T) {
	h, to := newHarness(t, t.TempDir(), 0), filepath.Join(t.TempDir(), "copy")
	h.looseRows = 8
	check(h.create(ledger, ledgerRows(0, 20)))
	check(h.insert("ledger", ledgerRows(20, 22)))
	check(h.delete("ledger", idIs(format.Equal, 0)))
	d, done := newDisk(to, rand.New(rand.NewPCG(5, 6))), false
	d.each = func(when string, files map[string][]byte) {
		// A copy that was cut short is refused, or else has no file at all.
		got, err := recovered(t, files, "ledger")
		if whole := err == nil && sameRows(got, ledgerRows(1, 22)); !whole && (done || err == nil && got != nil) {
			t.Fatalf("a crash at %s leaves %v, %v", when, got, err)
		}
	}
	check(h.statement(func(env *flow.Env) error { return h.backup(env, &folder{dir: to, intercept: d.intercept}) }))
	done = true
	d.crash("the end")
	if err := h.statement(func(env *flow.Env) error { return h.Backup(env, to) }); !names(err, "new or empty") {
		t.Errorf("a second backup to one folder: %v", err)
	}
}

// TestTornGroup loses one of several records that waited for the same sync.
func TestTornGroup(t *testing.T) {
	text, p := newManifest([]byte{0}, logPosition{})
	var starts []int
	for range 3 {
		framed, next := p.frame([]byte{0}, p.start)
		copy(text[p.end:], framed)
		starts, p = append(starts, p.end), next
	}
	clear(text[starts[1]:starts[2]])
	news, err := parseManifest(text, "m")
	if err != nil || news.end != starts[1] {
		t.Fatalf("the log ends at %d: %v", news.end, err)
	}
	// The record after the hole must not come back when another fills it.
	framed, _ := news.frame([]byte{1}, p.start)
	copy(text[starts[1]:starts[2]], framed)
	if news, err = parseManifest(text, "m"); err != nil || news.end != starts[2] {
		t.Errorf("the log ends at %d: %v", news.end, err)
	}
}

package store

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

func names(err error, path string) bool { return err != nil && strings.Contains(err.Error(), path) }

// TestFlipBytes flips a bit in each third byte of each file in turn. Check must
// name the file, and a read must do so or be right.
func TestFlipBytes(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	rows := ledgerRows(0, 40)
	h.tuning.MorselRows = 4 // so that columns are packed, and the dictionary is in pages
	check(h.create(ledger, rows[:36]))
	h.tuning.Spill = true // for plain text
	check(h.insert("ledger", rows[36:]))
	h.tuning.Spill = false
	check(h.index("by_account", "ledger", 1))
	h.looseRows = 50
	check(h.delete("ledger", idIs(format.Equal, 0)))
	check(h.insert("ledger", ledgerRows(40, 42)))
	rows, logEnd := ledgerRows(1, 42), h.log.end
	h.Close()
	filters := [][]format.Predicate{nil, {idIs(format.Greater, 30)}, {{Column: 1, Op: format.Equal, Values: rows[7][1:2]}}}
	step := 3
	if testing.Short() {
		step = 17
	}
	for _, path := range append(segmentFiles(dir), filepath.Join(dir, manifestName)) {
		whole := must(os.ReadFile(path))
		if filepath.Base(path) == manifestName {
			whole = whole[:logEnd] // what follows holds no data
		}
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		for at := 0; at < len(whole); at += step {
			must(file.WriteAt([]byte{whole[at] ^ 1<<(at%8)}, int64(at)))
			if err := h.statement(func(env *flow.Env) error { return errOf(Check(env, dir)) }); !names(err, path) {
				t.Fatalf("byte %d of %s: check gives %v", at, path, err)
			}
			if db, err := Open(dir, h.budget); err == nil {
				for _, where := range filters {
					got, err := (&harness{DB: db, threads: 1}).read("ledger", nil, where...)
					if !names(err, path) && (err != nil || !sameRows(keepPassing(got, where), keepPassing(rows, where))) {
						t.Fatalf("byte %d of %s: read gives %v, %v", at, path, got, err)
					}
				}
				db.Close()
			} else if !names(err, path) {
				t.Fatalf("byte %d of %s: open gives %v", at, path, err)
			}
			must(file.WriteAt(whole[at:at+1], int64(at)))
		}
		check(file.Close())
	}
}

// TestCutShort cuts a file before it is opened, after it is verified, and under a scan.
func TestCutShort(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut on Windows")
	}
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	h.tuning.MorselRows = 512
	check(h.create(ledger, ledgerRows(0, 2000)))
	path := segmentFiles(dir)[0]
	whole := must(os.ReadFile(path))
	page := os.Getpagesize()
	for _, size := range []int{0, 5, 100, page, page + 1, len(whole) / 2, len(whole) &^ (page - 1), len(whole) - 1000, len(whole) - 1} {
		for _, when := range []string{"closed", "mapped", "verified", "scanning"} {
			check(os.WriteFile(path, whole, 0o600))
			cut := func(now string) {
				if now == when {
					check(os.Truncate(path, int64(size)))
				}
			}
			cut("closed")
			h := newHarness(t, dir, 0)
			cut("mapped")
			_, _ = h.read("ledger", nil)
			cut("verified")
			snapshot := must(h.Snapshot())
			err := snapshot.Verify(h.statement(func(env *flow.Env) error {
				s, err := snapshot.Table("ledger").Scan(env, ledger.allColumns())
				if err != nil {
					return err
				}
				defer s.Close()
				return flow.Drain(env, s, func(_ int, b *vec.Batch) error {
					if b.Pos == flow.Start(9) {
						cut("scanning")
					}
					rowAt(b, b.Len-1)
					return nil
				})
			}))
			snapshot.Close()
			if !names(err, path) || !fault.Is(err, fault.Input) {
				t.Errorf("cut to %d of %d bytes when %s: %v", size, len(whole), when, err)
			}
			if err := h.delete("ledger", idIs(format.Equal, 7)); !names(err, path) {
				t.Errorf("cut to %d bytes when %s: delete gives %v", size, when, err)
			}
			h.Close()
		}
	}
}

func TestDamageStaysInItsTable(t *testing.T) {
	empty := func(path string) error { return os.Truncate(path, 0) }
	for name, damage := range map[string]func(string) error{"missing": os.Remove, "emptied": empty, "emptied while in use": empty} {
		dir := t.TempDir()
		h := newHarness(t, dir, 0)
		check(h.create(ledger, ledgerRows(0, 9)))
		path := segmentFiles(dir)[0]
		other := ledger
		other.Name = "other"
		check(h.create(other, ledgerRows(0, 5)))
		if name != "emptied while in use" || runtime.GOOS == "windows" {
			h.Close()
			h = nil
		}
		check(damage(path))
		if h == nil {
			h = newHarness(t, dir, 0)
		}
		if _, err := h.read("ledger", nil); !names(err, path) {
			t.Errorf("%s: %v", name, err)
		}
		check(h.insert("other", ledgerRows(5, 7)))
		check(h.drop("ledger"))
		if got := must(h.read("other", nil)); !sameRows(got, ledgerRows(0, 7)) {
			t.Errorf("%s: the other table has %v", name, got)
		}
		requireTidy(t, h, dir)
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	check(h.create(ledger, ledgerRows(0, 9)))
	h.Close()
	for _, path := range []string{segmentFiles(dir)[0], filepath.Join(dir, manifestName)} {
		file := must(os.ReadFile(path))
		file[len(segmentMagic)] = majorVersion + 1
		check(os.WriteFile(path, file, 0o600))
		db, err := Open(dir, h.budget)
		if err == nil {
			_, err = (&harness{DB: db}).read("ledger", nil)
			db.Close()
		}
		if !names(err, path) || !fault.Is(err, fault.Unsupported) || !strings.Contains(err.Error(), "version 3") {
			t.Errorf("got %v", err)
		}
	}
}

// FuzzMetadata feeds the decoders that lie behind the checksums.
func FuzzMetadata(f *testing.F) {
	h := newHarness(f, f.TempDir(), 0)
	h.looseRows = 50
	check(h.create(ledger, ledgerRows(0, 100)))
	check(h.insert("ledger", ledgerRows(100, 103)))
	check(h.delete("ledger", idIs(format.Equal, 7)))
	table := h.table("ledger")
	good := table.parts[0].data
	var cols []columnLayout
	for i := range good.cols {
		cols = append(cols, good.cols[i].columnLayout)
	}
	f.Add(encodeDirectory(good.starts, good.runs, cols))
	f.Add(encodeCheckpoint(map[name]item{{}: {table: table}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		db := newDB(&folder{dir: "absent"}, mem.NewBudget(0, ""))
		if _, err := db.replay(logNews{whole: true, records: [][]byte{data, data}}); err != nil && !fault.Is(err, fault.Input) {
			t.Error(err)
		}
		s := &segment{shape: good.shape, db: newDB(nil, mem.NewBudget(0, "")), rows: good.rows, payload: good.payload, blocks: good.blocks}
		errs := []error{s.readDirectory(data)}
		for i := 0; errs[0] == nil && i < len(s.cols); i++ {
			errs = append(errs, errOf(s.cols[i].open()), errOf(s.cols[i].extremes()), errOf(s.cols[i].sums()))
		}
		if slices.ContainsFunc(errs, func(err error) bool { return err != nil && !fault.Is(err, fault.Input) }) {
			t.Error(errs)
		}
	})
}

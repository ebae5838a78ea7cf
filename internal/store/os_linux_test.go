package store

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
)

// systemMappings is what the kernel says is mapped from dir, removed files included.
func systemMappings(dir string) (count, size int64) {
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/maps")))) {
		if strings.Contains(line, dir+"/") {
			var lo, hi int64
			must(fmt.Sscanf(line, "%x-%x", &lo, &hi))
			count, size = count+1, size+hi-lo
		}
	}
	return count, size
}

func TestMappingsAgreeWithTheSystem(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	expect := func(when string, want int64) {
		t.Helper()
		var count, size int64
		check(h.statement(func(env *flow.Env) error {
			for _, r := range must(readAll(env, h.Memory(), nil)) {
				count, size = count+r[1].Int.Int64(), size+r[2].Int.Int64()
			}
			return nil
		}))
		if sysCount, sysSize := systemMappings(dir); count != want || count != sysCount || size != sysSize {
			t.Errorf("%s: reported %d mappings of %d bytes; the system has %d of %d; want %d", when, count, size, sysCount, sysSize, want)
		}
	}
	check(h.create(ledger, ledgerRows(0, 3000)))
	check(h.insert("ledger", ledgerRows(3000, 3100)))
	expect("two segments", 2)
	check(h.index("by_id", "ledger", 0))
	expect("indexed", 6)
	query := must(h.Snapshot())
	check(h.write(func(_ *flow.Env, tx *Tx) error { return tx.DropIndex("by_id") }))
	expect("index dropped under a query", 6)
	query.Close()
	expect("index dropped", 2)
	check(h.delete("ledger", idIs(format.Greater, 2000)))
	expect("rows deleted", 1)
	query = must(h.Snapshot())
	check(h.drop("ledger"))
	expect("table dropped under a query", 1)
	query.Close()
	expect("table dropped", 0)
	check(h.create(ledger, ledgerRows(0, 10)))
	query = must(h.Snapshot())
	h.Close()
	expect("closed under a query", 1)
	query.Close()
	expect("closed", 0)
}

// TestFullDisk has the kernel refuse a writer's first byte, or a later one.
func TestFullDisk(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	check(h.create(ledger, ledgerRows(0, 10)))
	for _, blocks := range []string{"0", "1"} {
		writer := writerCommand(t, dir, 1)
		limited := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f "$1" && exec "$2"`, "sh", blocks, writer.Path)
		limited.Env = writer.Env
		out, err := limited.CombinedOutput()
		if err == nil || !strings.Contains(string(out), ".seg: cannot write: file too large") || !sameRows(must(h.read("ledger", nil)), ledgerRows(0, 10)) {
			t.Fatalf("with room for %s blocks: %v: %s", blocks, err, out)
		}
		requireTidy(t, h, dir)
	}
	check(writerCommand(t, dir, 1).Run())
}

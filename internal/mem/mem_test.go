package mem

import (
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func account(t *testing.T, limit int64) *Account {
	b := NewBudget(limit, t.TempDir())
	a := b.Begin()
	t.Cleanup(func() {
		a.Close()
		if b.Trim(); b.Used() != 0 || b.spareBytes != 0 {
			t.Errorf("%d bytes are still used, and %d spare", b.Used(), b.spareBytes)
		}
	})
	return a
}

// The second round gets the dirty blocks that the first freed.
func TestGrowKeepsTheOldAndZeroesTheNew(t *testing.T) {
	a := account(t, 64<<20)
	for range 2 {
		var s []int64
		for _, n := range []int{1, 9, mapFrom/8 - 1, mapFrom/8 + 1, 300_000} {
			old := len(s)
			var err error
			s, err = Grow(a, s, n)
			must(t, err)
			if slices.Contains(s[:old], 0) || slices.Max(s[old:]) != 0 {
				t.Fatalf("growing from %d to %d", old, n)
			}
			for i := range cap(s) {
				s[:cap(s)][i] = 1
			}
		}
		if Free(a, s[:0]); a.Used() != 0 {
			t.Errorf("%d bytes are left", a.Used())
		}
	}
}

func TestLimitRefusesAndChangesNothing(t *testing.T) {
	a := account(t, 1<<20)
	s, err := Alloc[byte](a, 300_000)
	must(t, err)
	s[0] = 7
	used := a.Used()
	s, err = Grow(a, s, 1<<20)
	if !fault.Is(err, fault.Memory) || len(s) != 300_000 || s[0] != 7 || a.Used() != used {
		t.Errorf("%d elements, %d bytes used, %v", len(s), a.Used(), err)
	}
	must(t, a.Reserve(1<<20-used))
	if err := a.Reserve(1); !fault.Is(err, fault.Memory) {
		t.Errorf("a byte over the limit gave %v", err)
	}
}

func TestStatementsShareWhatTablesLeave(t *testing.T) {
	a := account(t, 1000)
	table, other := a.Budget().Open(), a.Budget().Begin()
	defer table.Close()
	must(t, table.Reserve(200))
	must(t, a.Reserve(300))
	if a.Share() != 400 || !a.Tight() || other.Tight() {
		t.Errorf("two statements get %d each", a.Share())
	}
	if other.Close(); a.Share() != 800 || a.Tight() {
		t.Errorf("one statement gets %d", a.Share())
	}
}

func TestSize(t *testing.T) {
	for n, want := range map[int64]string{999: "999 B", 1000: "1 kB", 999_999: "1 MB", 1_234_567_890: "1.23 GB"} {
		if got := Size(n); got != want {
			t.Errorf("%d: got %s, want %s", n, got, want)
		}
	}
}

func TestSpareBlocksLeaveHeadroom(t *testing.T) {
	const limit = 12 << 20
	a := account(t, limit)
	for size := mapFrom; size < 10<<20; size += size / 4 {
		s, err := Alloc[byte](a, size)
		must(t, err)
		if Free(a, s); a.budget.spareBytes > limit/3*2 {
			t.Fatalf("after freeing %d bytes, %d are spare", size, a.budget.spareBytes)
		}
	}
}

func TestALateStatementGetsWhatIsLeft(t *testing.T) {
	b := NewBudget(1000, "")
	early := b.Begin()
	defer early.Close()
	if err := early.Reserve(900); err != nil {
		t.Fatal(err)
	}
	late := b.Begin()
	defer late.Close()
	if err := late.Reserve(60); err != nil || late.Share() != 100 || !late.Tight() {
		t.Errorf("it gets %d of the 100 bytes left: %v", late.Share(), err)
	}
}

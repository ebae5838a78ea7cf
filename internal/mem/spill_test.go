package mem

import (
	"os"
	"runtime"
	"strings"
	"testing"
)

func sure[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func TestSpareBlocksLeaveHeadroom(t *testing.T) {
	const limit = 12 << 20
	b := NewBudget(limit, "")
	defer b.Trim()
	a := b.Begin()
	defer a.Close()
	for size := mapFrom; size < 10<<20; size += size / 4 {
		Free(a, sure(Alloc[byte](a, size)))
		if b.Used() != 0 || b.spareBytes > limit/3*2 {
			t.Fatalf("after freeing %d bytes, %d are used and %d spare", size, b.Used(), b.spareBytes)
		}
	}
}

func TestSpillFile(t *testing.T) {
	dir := t.TempDir()
	a := NewBudget(1<<20, dir).Begin()
	defer a.Close()
	f := sure(a.Spill())
	extent, got := sure(f.Write([]byte("rows"))), make([]byte, 4)
	if err := f.Read(got, extent); err != nil || string(got) != "rows" {
		t.Errorf("read back %q, %v", got, err)
	}
	if names := sure(os.ReadDir(dir)); len(names) > 0 && runtime.GOOS != "windows" {
		t.Errorf("a killed process would leave %v", names)
	}
	sure(f.f.WriteAt([]byte("c"), extent.Off))
	if err := f.Read(got, extent); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a changed byte gave %v", err)
	}
}

func TestFullSpillDisk(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	a := NewBudget(1<<20, "").Begin()
	defer a.Close()
	f := &File{acct: a, dir: "/spill", f: full}
	defer f.Close()
	_, err = f.Write([]byte("rows"))
	for _, part := range []string{"/spill", "no space left", "--temp-dir"} {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, which does not say %q", err, part)
		}
	}
}

package mem

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sumac/sumac/internal/fault"
)

func wantIOError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !fault.Is(err, fault.IO) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an IO error with %q", err, part)
		}
	}
}

func TestDamageToASpilledBlockIsNoticed(t *testing.T) {
	f, err := account(t, 1<<20).Spill()
	must(t, err)
	sound, err := f.Write([]byte("first"))
	must(t, err)
	victim, err := f.Write([]byte("second"))
	must(t, err)
	p := make([]byte, victim.Len)
	for i := range victim.Len {
		block := []byte("second")
		block[i] ^= 1
		_, err := f.f.WriteAt(block, victim.Off)
		must(t, err)
		wantIOError(t, f.Read(p, victim), "damaged", f.dir)
	}
	must(t, f.f.Truncate(victim.Off+1))
	wantIOError(t, f.Read(p, victim), "cannot read back", f.dir)
	if must(t, f.Read(p, sound)); string(p[:sound.Len]) != "first" {
		t.Errorf("the sound block reads as %q", p[:sound.Len])
	}
}

func TestFullDiskSaysWhatToDo(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	if err != nil {
		t.Skip("the system has no device that is always full")
	}
	a := account(t, 1<<20)
	f, err := a.Spill()
	must(t, err)
	must(t, f.f.Close())
	f.f = full
	_, err = f.Write([]byte("rows"))
	wantIOError(t, err, f.dir, "no space left", "--temp-dir", "--memory")
	if !errors.Is(err, syscall.ENOSPC) || a.Spilled() != 0 {
		t.Errorf("counted %d bytes as spilled, with %v", a.Spilled(), err)
	}
}

func TestSpillLeavesNothingBehind(t *testing.T) {
	a := account(t, 1<<20)
	f, err := a.Spill()
	must(t, err)
	a.Close()
	if _, err := f.Write([]byte("late")); !errors.Is(err, os.ErrClosed) {
		t.Errorf("the file outlived its account: %v", err)
	}
	if left, err := os.ReadDir(f.dir); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
	_, err = NewBudget(1, filepath.Join(f.dir, "missing")).TempFile()
	wantIOError(t, err, "missing", "--temp-dir")
}

package session

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// maxSavepoints bounds the versions of its tables that a transaction keeps.
const maxSavepoints = 10_000

type savepoint struct {
	store.Savepoint
	name string
}

// savepoint carries out SAVEPOINT, RELEASE and ROLLBACK TO. A name means the latest that has it.
func (t *transaction) savepoint(control *sql.Control) error {
	switch {
	case t == nil:
		return errNoTransaction(control)
	case t.failed.Load() && control.Word != "ROLLBACK TO":
		return errFailed
	case control.Word != "SAVEPOINT":
	case len(t.savepoints) == maxSavepoints:
		return fault.New(fault.Limit, "a transaction is limited to %d savepoints at once; RELEASE those that it is done with", maxSavepoints)
	default:
		t.savepoints = append(t.savepoints, savepoint{t.tx.Savepoint(), control.Savepoint})
		return nil
	}
	for at, s := range slices.Backward(t.savepoints) {
		if !strings.EqualFold(s.name, control.Savepoint) {
			continue
		}
		if control.Word == "RELEASE" {
			t.release(at)
			return nil
		}
		t.release(at + 1)
		t.tx.RollBackTo(s.Savepoint)
		t.failed.Store(false)
		t.numbers.mu.Lock()
		defer t.numbers.mu.Unlock()
		clear(t.numbers.spare) // they may be of a sequence that is undone
		return nil
	}
	return fault.New(fault.Name, "there is no savepoint %q", control.Savepoint)
}

// release forgets all but the first n savepoints.
func (t *transaction) release(n int) {
	for _, s := range t.savepoints[n:] {
		s.Close()
	}
	t.savepoints = t.savepoints[:n]
}

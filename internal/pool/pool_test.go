package pool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sumac/sumac/internal/fault"
)

func TestForRunsEachTaskOnce(t *testing.T) {
	for _, c := range []struct{ threads, tasks, helpers int }{{1, 100, 0}, {5, 100, 4}, {8, 3, 2}, {8, 0, 0}} {
		p, runs := New(t.Context(), c.threads), make([]atomic.Int32, c.tasks)
		err := p.For(c.tasks, 64, func(_, i int) error {
			runs[i].Add(1)
			return nil
		})
		if err != nil || p.Helpers() != c.helpers {
			t.Errorf("%+v: %d helpers, %v", c, p.Helpers(), err)
		}
		for i := range runs {
			if n := runs[i].Load(); n != 1 {
				t.Errorf("%+v: task %d ran %d times", c, i, n)
			}
		}
	}
}

func TestEarliestErrorWins(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 0, 2}} {
		var e Earliest
		for _, i := range order {
			e.Note(i, fmt.Errorf("task %d", i))
		}
		if e.Err().Error() != "task 0" || e.Before(0) || !e.Before(1) {
			t.Errorf("%v: kept %v", order, e.Err())
		}
	}
}

func TestCancellationStopsTasks(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var runs atomic.Int32
	err := New(ctx, 4).For(1000, 4, func(int, int) error {
		cancel()
		runs.Add(1)
		return nil
	})
	if !errors.Is(err, context.Canceled) || runs.Load() > 4 {
		t.Errorf("%d tasks ran, and gave %v", runs.Load(), err)
	}
}

func TestPanicInAHelperIsAnErrorWithItsPlace(t *testing.T) {
	err := New(t.Context(), 2).Run(2, func(worker int) error {
		if worker == 1 {
			panic("boom")
		}
		return nil
	})
	if !fault.Is(err, fault.Internal) || !strings.Contains(err.Error(), "boom (pool/pool_test.go:") {
		t.Errorf("got %v", err)
	}
}

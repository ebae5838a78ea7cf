package flow

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func newEnv(ctx context.Context, t *testing.T, threads int) *Env {
	acct := mem.NewBudget(64<<20, "").Begin()
	t.Cleanup(acct.Close)
	return NewEnv(WithTuning(ctx, Tuning{BatchRows: 3, MorselRows: 7}), threads, acct)
}

// counting is 0, 1, 2 and so on. It fails where check, given a batch's first row, does.
func counting(env *Env, rows int64, check func(row int64) error) Stream {
	bigint := types.Of(types.BigInt)
	return Generate(env, Info{Types: []types.Type{bigint}, Rows: rows}, func() Filler {
		var buf vec.Buffer
		return func(row int64, n int) ([]*vec.Vector, error) {
			runtime.Gosched()
			data := vec.Data[int64](buf.Reset(bigint, vec.I64, n))
			for i := range data {
				data[i] = row + int64(i)
			}
			return []*vec.Vector{buf.Vector()}, check(row)
		}
	})
}

func TestCollectKeepsOrder(t *testing.T) {
	for _, threads := range []int{1, 2, 5, 8} {
		for _, rows := range []int{0, 1, 7, 8, 500} {
			env := newEnv(t.Context(), t, threads)
			s := counting(env, int64(rows), func(int64) error { return nil })
			for range 2 { // the second time from vectors
				cols, n, err := Collect(env, s)
				if err != nil || n != rows {
					t.Fatalf("%d threads: %d rows of %d, %v", threads, n, rows, err)
				}
				for i := range n {
					if got := cols[0].Vector().Int64(i); got != int64(i) {
						t.Fatalf("%d threads: row %d is %d", threads, i, got)
					}
				}
				s = FromVectors(env, []*vec.Vector{cols[0].Vector()}, n, nil, nil)
			}
		}
	}
}

func TestTheEarliestMorselsErrorWinsThoughItComesLast(t *testing.T) {
	for name, read := range map[string]func(*Env, Stream) error{
		"Drain":   func(env *Env, s Stream) error { return Drain(env, s, func(int, *vec.Batch) error { return nil }) },
		"Ordered": func(env *Env, s Stream) error { _, _, err := Collect(env, s); return err },
	} {
		env, later := newEnv(t.Context(), t, 5), make(chan struct{})
		err := read(env, counting(env, 500, func(row int64) error {
			switch row {
			case 70:
				<-later
			case 77:
				close(later)
			default:
				return nil
			}
			return fmt.Errorf("row %d", row)
		}))
		if err == nil || err.Error() != "row 70" {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCancellationWakesWorkersThatAwaitTheirTurn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	env := newEnv(ctx, t, 5)
	_, _, err := Collect(env, counting(env, 1000, func(row int64) error {
		switch row {
		case 0:
			<-ctx.Done()
		case 28:
			cancel()
		}
		return nil
	}))
	if !errors.Is(err, context.Canceled) || env.Mem.Used() != 0 {
		t.Errorf("%d bytes are held after %v", env.Mem.Used(), err)
	}
}

// cursorCount is a stream that knows how many of its cursors are open.
type cursorCount struct {
	Stream
	open atomic.Int32
}

type countedCursor struct {
	Cursor
	s *cursorCount
}

func (s *cursorCount) Cursor() (Cursor, error) {
	s.open.Add(1)
	c, err := s.Stream.Cursor()
	return countedCursor{c, s}, err
}

func (c countedCursor) Close() {
	c.s.open.Add(-1)
	c.Cursor.Close()
}

func TestDrainYieldsToANewcomerAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows = 7000
		crew, env := pool.NewCrew(4), newEnv(t.Context(), t, 1)
		env.Pool = crew.Pool(env.Ctx)
		s := &cursorCount{Stream: counting(env, rows, func(int64) error { return nil })}
		var seen atomic.Int64
		step, done := make(chan struct{}), make(chan error)
		go func() {
			done <- Drain(env, s, func(_ int, b *vec.Batch) error {
				<-step
				seen.Add(int64(b.Len))
				return nil
			})
		}()
		wantCursors := func(when string, want int32) {
			for range 40 { // several morsels for each worker
				synctest.Wait()
				step <- struct{}{}
			}
			if synctest.Wait(); s.open.Load() != want {
				t.Errorf("%s, %d cursors are open, want %d", when, s.open.Load(), want)
			}
		}
		wantCursors("alone", 4)
		leave := make(chan error)
		go func() { done <- crew.Pool(env.Ctx).Run(4, func(int) error { return <-leave }) }()
		wantCursors("beside another", 2)
		close(leave)
		err := <-done
		wantCursors("alone again", 4)
		close(step)
		if err := errors.Join(err, <-done); err != nil || seen.Load() != rows {
			t.Errorf("saw %d rows, and %v", seen.Load(), err)
		}
	})
}

package pool

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

var errStop = errors.New("stop")

// A job is endless tasks, each of which lasts until it is told to end.
type job struct {
	pool *Pool
	end  chan error

	mu      sync.Mutex
	running int
}

func start(t *testing.T, c *Crew, workers int) *job {
	j := &job{pool: c.Pool(t.Context()), end: make(chan error)}
	go func() {
		_ = j.pool.For(1<<30, workers, func(int, int) error {
			j.count(1)
			defer j.count(-1)
			return <-j.end
		})
	}()
	synctest.Wait()
	return j
}

func (j *job) count(n int) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.running += n
	return j.running
}

// endTasks ends the tasks that are running, with the given outcome.
func (j *job) endTasks(err error) {
	for range j.count(0) {
		j.end <- err
		synctest.Wait()
	}
}

// wantRunning lets every worker finish its task, and counts those that take another.
func wantRunning(t *testing.T, when string, jobs []*job, want ...int) {
	t.Helper()
	var got []int
	for _, j := range jobs {
		j.endTasks(nil)
		got = append(got, j.count(0))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s, %v workers run, want %v", when, got, want)
	}
}

func TestThreadsFollowTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crew := NewCrew(8)
		long := start(t, crew, 8)
		wantRunning(t, "alone", []*job{long}, 8)
		second := start(t, crew, 8)
		wantRunning(t, "with a second", []*job{long, second}, 4, 4)
		serial := start(t, crew, 1)
		wantRunning(t, "with a serial third", []*job{long, second, serial}, 4, 3, 1)
		second.pool.Idle(func() {
			synctest.Wait()
			wantRunning(t, "while the second is idle", []*job{long, serial}, 7, 1)
		})
		synctest.Wait()
		wantRunning(t, "once it is back", []*job{long, second, serial}, 4, 3, 1)
		second.endTasks(errStop)
		serial.endTasks(errStop)
		wantRunning(t, "alone again", []*job{long}, 8)
		long.endTasks(errStop)
		if len(crew.working) != 0 {
			t.Errorf("%d pools are still at work", len(crew.working))
		}
	})
}

func TestEveryPoolProgressesWhenThreadsAreShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crew := NewCrew(2)
		jobs := []*job{start(t, crew, 2), start(t, crew, 2), start(t, crew, 2)}
		wantRunning(t, "with more pools than threads", jobs, 1, 1, 1)
		for _, j := range slices.Backward(jobs) {
			j.endTasks(errStop)
		}
	})
}

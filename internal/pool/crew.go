package pool

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Crew is the threads that the pools of one database share.
//
// They are dealt out afresh whenever a pool starts or ends some work: one to each
// pool at work, and the rest evenly among those that can use more. So worker zero
// never waits for a thread, and no pool can keep another from finishing, even one
// that its own caller has started. A helper that its pool has no thread for rests.
type Crew struct {
	threads int
	procs   int
	crowded atomic.Bool // its threads at work leave the rest of the program none

	mu      sync.Mutex
	working []*Pool // oldest first
}

// NewCrew returns a crew of the given number of threads, at least one.
func NewCrew(threads int) *Crew {
	return &Crew{threads: max(1, threads), procs: runtime.GOMAXPROCS(0)}
}

// Team is the pools of one session. Together they get helpers up to its share of the threads.
type Team struct {
	crew    *Crew
	threads int
	dealt   int // guarded by the crew's lock
}

// Team returns a team with a share of the given number of threads.
func (c *Crew) Team(threads int) *Team { return &Team{crew: c, threads: min(threads, c.threads)} }

// Pool returns a pool that has the whole crew as its team.
func (c *Crew) Pool(ctx context.Context) *Pool { return c.Team(c.threads).Pool(ctx, c.threads) }

// Pool returns a pool of at most the given number of threads. It holds nothing between calls.
func (t *Team) Pool(ctx context.Context, threads int) *Pool {
	p := &Pool{ctx: ctx, crew: t.crew, team: t, threads: min(threads, t.threads)}
	p.changed.L = &t.crew.mu
	return p
}

// demand is the part of a Pool that its crew's lock guards.
type demand struct {
	workers int // in all its calls
	idlers  int // that wait for the outside world
	dealt   int
	changed sync.Cond // more threads were dealt, or a call is over
}

// wants is how many threads the pool could use. While one worker waits for the
// outside world the others soon wait for that one, so it then asks for none.
func (d *demand) wants() int {
	if d.idlers > 0 {
		return 0
	}
	return d.workers
}

// adjust changes the pool's demand, and deals the threads again.
func (p *Pool) adjust(workers, idlers int) {
	c := p.crew
	c.mu.Lock()
	defer c.mu.Unlock()
	before := p.wants()
	p.workers, p.idlers = p.workers+workers, p.idlers+idlers
	switch after := p.wants(); {
	case before == 0 && after > 0:
		c.working = append(c.working, p)
	case before > 0 && after == 0:
		at := slices.Index(c.working, p)
		c.working = slices.Delete(c.working, at, at+1)
	}
	c.deal()
}

func (c *Crew) deal() {
	for _, p := range c.working {
		p.team.dealt = 0
	}
	for _, p := range c.working {
		p.dealt = 1
		p.team.dealt++
	}
	for left, given := c.threads-len(c.working), true; given; {
		given = false
		for _, p := range c.working {
			if left > 0 && p.dealt < p.wants() && p.team.dealt < p.team.threads {
				p.dealt, p.team.dealt, left, given = p.dealt+1, p.team.dealt+1, left-1, true
			}
		}
	}
	busy := 0
	for _, p := range c.working {
		busy += p.dealt
		if before := p.allowed.Swap(int64(p.dealt)); before < int64(p.dealt) {
			p.changed.Broadcast()
		}
	}
	c.crowded.Store(busy >= c.procs)
}

var epoch = time.Now()

// Pace is when one worker last let other goroutines run. The zero Pace is ready.
type Pace struct{ last time.Duration }

// Breathe is called between steps of work. While the crew has every core, it now and then
// lets other goroutines run, which Go's scheduler would keep waiting for 10 ms or more.
func (p *Pool) Breathe(pace *Pace) {
	const interval = 500 * time.Microsecond
	if !p.crew.crowded.Load() {
		return
	}
	if now := time.Since(epoch); now-pace.last > interval {
		if pace.last != 0 {
			runtime.Gosched()
		}
		pace.last = now
	}
}

// Yields reports whether a worker should give up its thread, by returning ErrYield.
// Worker zero never should.
func (p *Pool) Yields(worker int) bool { return worker > 0 && int64(worker) >= p.allowed.Load() }

// await rests a helper until it has a thread, or returns false once its call is over.
func (p *Pool) await(worker int, over *bool) bool {
	if !p.Yields(worker) {
		return true
	}
	p.crew.mu.Lock()
	defer p.crew.mu.Unlock()
	for p.Yields(worker) && !*over {
		p.changed.Wait()
	}
	return !*over
}

// dismiss sends home the resting helpers of a call.
func (p *Pool) dismiss(over *bool) {
	p.crew.mu.Lock()
	defer p.crew.mu.Unlock()
	*over = true
	p.changed.Broadcast()
}

// Idle lends the pool's threads to the others while fn waits for something outside
// the database, such as the reader of a result.
func (p *Pool) Idle(fn func()) {
	p.adjust(0, 1)
	defer p.adjust(0, -1)
	fn()
}

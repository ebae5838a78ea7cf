package exec

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/vec"
)

// A profile is what one node did. Its times include those of its inputs.
type profile struct {
	opening time.Duration // elapsed
	memory  int64         // held once it was open
	rows    atomic.Int64
	reading atomic.Int64 // nanoseconds, summed over workers

	mu       sync.Mutex
	notes    []string
	openings int
}

func (o *opener) openProfiled(env *flow.Env, n physical.Node) (flow.Stream, error) {
	p, own := o.profileOf(n), *env
	own.Report = func(name, value string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if note := name + ": " + value; p.openings == 0 { // a step is opened for each round
			p.notes = append(p.notes, note)
		}
	}
	start, used := time.Now(), env.Mem.Used()
	s, err := o.openNode(&own, n)
	if err != nil {
		return nil, err
	}
	p.opening, p.memory, p.openings = p.opening+time.Since(start), max(p.memory, env.Mem.Used()-used), p.openings+1
	return stream.Wrap(s, s.Info(), func(c flow.Cursor) flow.Cursor { return &profiledCursor{c, p} }), nil
}

type profiledCursor struct {
	flow.Cursor
	p *profile
}

func (c *profiledCursor) spend(start time.Time) { c.p.reading.Add(int64(time.Since(start))) }

func (c *profiledCursor) Claim() (int, error) {
	defer c.spend(time.Now())
	return c.Cursor.Claim()
}

func (c *profiledCursor) Next() (*vec.Batch, error) {
	defer c.spend(time.Now())
	b, err := c.Cursor.Next()
	if b != nil {
		c.p.rows.Add(int64(b.Sel.Count(b.Len)))
	}
	return b, err
}

// Profile has the runner record what each node does, for Explain.
func (r *Runner) Profile() { r.profiles = map[physical.Node]*profile{} }

func (r *Runner) profileOf(n physical.Node) *profile {
	r.profiling.Lock()
	defer r.profiling.Unlock()
	if r.profiles[n] == nil {
		r.profiles[n] = new(profile)
	}
	return r.profiles[n]
}

// streamed is how many of a node's inputs it reads as it goes. It needs all of the others first.
func streamed(n physical.Node) int {
	switch n.(type) {
	case *physical.Aggregate, *physical.Sort, *physical.Window:
		return 0
	case *physical.Join:
		return 1
	}
	return len(n.Inputs())
}

// own gives n's own part of the figures. Reading an input that is not streamed counts towards opening.
func (p *profile) own(n physical.Node, profiles map[physical.Node]*profile) (opening, reading time.Duration, memory int64) {
	opening, reading, memory = p.opening, time.Duration(p.reading.Load()), p.memory
	for i, in := range n.Inputs() {
		if q := profiles[in]; q != nil {
			opening -= q.opening
			if i < streamed(n) {
				reading -= time.Duration(q.reading.Load())
				memory -= q.memory
			}
		}
	}
	return max(0, opening), max(0, reading), memory
}

func (p *profile) summary(n physical.Node, profiles map[physical.Node]*profile) string {
	opening, reading, memory := p.own(n, profiles)
	parts := []string{fmt.Sprint("rows: ", p.rows.Load())}
	if _, scans := n.(*physical.Scan); scans || streamed(n) < len(n.Inputs()) {
		parts = append(parts, "open: "+Brief(opening))
	}
	parts = append(parts, "stream: "+Brief(reading))
	if memory > 0 {
		parts = append(parts, "memory: "+mem.Size(memory))
	}
	return strings.Join(parts, ", ")
}

// Brief formats a time for EXPLAIN.
func Brief(d time.Duration) string { return fmt.Sprintf("%.2f ms", 1000*max(0, d).Seconds()) }

package exec

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/plan"
	"github.com/sumac/sumac/internal/vec"
)

// A profile is what one node did. Its times include those of its inputs.
type profile struct {
	opening time.Duration // elapsed
	memory  int64         // held once it was open
	rows    atomic.Int64
	reading atomic.Int64 // nanoseconds, summed over workers

	mu    sync.Mutex
	notes []string
}

func (o *opener) openProfiled(env *flow.Env, n plan.Node) (flow.Stream, error) {
	p, own := new(profile), *env
	o.profiles[n] = p
	own.Report = func(name, value string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.notes = append(p.notes, name+": "+value)
	}
	start, used := time.Now(), env.Mem.Used()
	s, err := o.openNode(&own, n)
	if err != nil {
		return nil, err
	}
	p.opening, p.memory = time.Since(start), env.Mem.Used()-used
	return &mapped{s, s.Info(), func(c flow.Cursor) flow.Cursor { return &profiledCursor{c, p} }}, nil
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

// explain returns the lines that describe a plan, running it first if asked to.
func (s *statement) explain(e *plan.Explain) ([]string, error) {
	if !e.Analyze {
		return describe(nil, e.Query.Root, "", nil), nil
	}
	o := newOpener(s.env)
	o.profiles = map[plan.Node]*profile{}
	start := time.Now()
	rows, err := s.openWith(o, e.Query.Root)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if err := flow.Drain(s.env, rows, func(int, *vec.Batch) error { return nil }); err != nil {
		return nil, err
	}
	total := fmt.Sprintf("Total: %s, threads: %d, peak memory: %s, spilled: %s",
		brief(time.Since(start)), s.env.Pool.Threads(), mem.Size(s.env.Mem.Peak()), mem.Size(s.env.Mem.Spilled()))
	return append(describe(nil, e.Query.Root, "", o.profiles), total), nil
}

func describe(lines []string, n plan.Node, indent string, profiles map[plan.Node]*profile) []string {
	lines = append(lines, indent+n.String())
	if p := profiles[n]; p != nil {
		lines = append(lines, indent+"  - "+p.summary(n, profiles))
		for _, note := range p.notes {
			lines = append(lines, indent+"  - "+note)
		}
	} else if profiles != nil {
		lines = append(lines, indent+"  - not run")
	}
	for _, in := range n.Inputs() {
		lines = describe(lines, in, indent+"  ", profiles)
	}
	return lines
}

// summary gives n's own part of the figures. Reading an input counts towards
// opening where n needs all of that input first.
func (p *profile) summary(n plan.Node, profiles map[plan.Node]*profile) string {
	opening, reading, memory := p.opening, time.Duration(p.reading.Load()), p.memory
	streamed := n.Inputs()
	switch n.(type) {
	case *plan.Aggregate, *plan.Sort, *plan.Window:
		streamed = nil
	case *plan.Join:
		streamed = streamed[:1]
	}
	for i, in := range n.Inputs() {
		if q := profiles[in]; q != nil {
			opening -= q.opening
			if i < len(streamed) {
				reading -= time.Duration(q.reading.Load())
				memory -= q.memory
			}
		}
	}
	parts := []string{fmt.Sprint("rows: ", p.rows.Load())}
	if _, scans := n.(*plan.Scan); scans || len(streamed) < len(n.Inputs()) {
		parts = append(parts, "open: "+brief(opening))
	}
	parts = append(parts, "stream: "+brief(reading))
	if memory > 0 {
		parts = append(parts, "memory: "+mem.Size(memory))
	}
	return strings.Join(parts, ", ")
}

func brief(d time.Duration) string { return fmt.Sprintf("%.2f ms", 1000*max(0, d).Seconds()) }

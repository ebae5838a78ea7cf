package exec

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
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

// Explain returns the lines that describe a tree, then the rows that are computed before it or shared.
// After Profile, they say what each node did.
func (r *Runner) Explain(root physical.Node, shared []*physical.Shared) (lines []string) {
	var describe func(n physical.Node, indent string)
	describe = func(n physical.Node, indent string) {
		lines = append(lines, fmt.Sprintf("%s%s ~%s", indent, n, rowCount(n.Estimate())))
		if p := r.profiles[n]; p != nil {
			lines = append(lines, indent+"  - "+p.summary(n, r.profiles))
			for _, note := range p.notes {
				lines = append(lines, indent+"  - "+note)
			}
		} else if r.profiles != nil {
			lines = append(lines, indent+"  - not run")
		}
		if ref, ok := n.(*physical.Ref); ok && !slices.Contains(shared, ref.Shared) {
			shared = append(shared, ref.Shared)
		}
		for _, in := range n.Inputs() {
			describe(in, indent+"  ")
		}
	}
	describe(root, "")
	for i := 0; i < len(shared); i++ {
		lines = append(lines, "Shared "+shared[i].Name)
		describe(shared[i].Root, "  ")
	}
	return lines
}

func rowCount(rows float64) string {
	if rows = math.Round(rows); rows < 1e15 {
		return strconv.FormatFloat(rows, 'f', 0, 64) + " row" + logical.When(rows != 1, "s")
	}
	return strconv.FormatFloat(rows, 'g', 2, 64) + " rows"
}

// summary gives n's own part of the figures. Reading an input counts towards
// opening where n needs all of that input first.
func (p *profile) summary(n physical.Node, profiles map[physical.Node]*profile) string {
	opening, reading, memory := p.opening, time.Duration(p.reading.Load()), p.memory
	streamed := n.Inputs()
	switch n.(type) {
	case *physical.Aggregate, *physical.Sort, *physical.Window:
		streamed = nil
	case *physical.Join:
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
	if _, scans := n.(*physical.Scan); scans || len(streamed) < len(n.Inputs()) {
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

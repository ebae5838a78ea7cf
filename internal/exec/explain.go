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

// outline visits a tree, then the rows that are computed before it or shared, each after its name.
func outline(root physical.Node, shared []*physical.Shared, named func(string), visit func(n physical.Node, depth int)) {
	var walk func(n physical.Node, depth int)
	walk = func(n physical.Node, depth int) {
		visit(n, depth)
		if ref, ok := n.(*physical.Ref); ok && !slices.Contains(shared, ref.Shared) {
			shared = append(slices.Clip(shared), ref.Shared)
		}
		for _, in := range n.Inputs() {
			walk(in, depth+1)
		}
	}
	walk(root, 0)
	for i := 0; i < len(shared); i++ {
		named("Shared " + shared[i].Name)
		walk(shared[i].Root, 1)
	}
}

// Explain returns the lines that describe a plan. After Profile, they say what each node did.
func (r *Runner) Explain(root physical.Node, shared []*physical.Shared) (lines []string) {
	outline(root, shared, func(name string) { lines = append(lines, name) }, func(n physical.Node, depth int) {
		indent := strings.Repeat("  ", depth)
		lines = append(lines, fmt.Sprintf("%s%s ~%s", indent, n, rowCount(n.Estimate())))
		if p := r.profiles[n]; p != nil {
			lines = append(lines, indent+"  - "+p.summary(n, r.profiles))
			for _, note := range p.notes {
				lines = append(lines, indent+"  - "+note)
			}
		} else if r.profiles != nil {
			lines = append(lines, indent+"  - not run")
		}
	})
	return lines
}

// Operator is one line of a plan, and what it did.
type Operator struct {
	Name         string
	Depth        int
	Rows         int64
	Open, Stream time.Duration
}

// Operators is Explain after Profile, as figures.
func (r *Runner) Operators(root physical.Node, shared []*physical.Shared) (list []Operator) {
	outline(root, shared, func(name string) { list = append(list, Operator{Name: name}) }, func(n physical.Node, depth int) {
		o := Operator{Name: n.String(), Depth: depth}
		if p := r.profiles[n]; p != nil {
			o.Rows = p.rows.Load()
			o.Open, o.Stream, _ = p.own(n, r.profiles)
		}
		list = append(list, o)
	})
	return list
}

func rowCount(rows float64) string {
	if rows = math.Round(rows); rows < 1e15 {
		return strconv.FormatFloat(rows, 'f', 0, 64) + " row" + logical.When(rows != 1, "s")
	}
	return strconv.FormatFloat(rows, 'g', 2, 64) + " rows"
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

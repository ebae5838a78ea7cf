package exec

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
)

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

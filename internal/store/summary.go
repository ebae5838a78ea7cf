package store

import (
	"fmt"
	"slices"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Grouping is an aggregation of the rows that pass some predicates. All its
// column numbers are the table's.
type Grouping struct {
	Where []format.Predicate
	Keys  []int
	Calls []agg.Call
}

// Covered is a chunk whose rows all pass the predicates and share their keys.
type Covered struct {
	Keys []vec.Value
	Rows int64
	Args []agg.Summary // for each call, of its argument
}

// Summarize returns the chunks that zones can answer g for, and a view of the
// others. The sums are exact, so merging the two gives the bits that a scan would.
func (t *Table) Summarize(env *flow.Env, g Grouping) (covered []Covered, rest *Reading, err error) {
	rest = &Reading{Table: t}
	if slices.ContainsFunc(g.Keys, t.isNested) || len(t.flatOnly(g.Where)) < len(g.Where) {
		return nil, rest, nil
	}
	for _, c := range g.Calls {
		if ok, _ := c.Summarized(); !ok || slices.ContainsFunc(c.Func.Args, types.Type.IsNested) {
			return nil, rest, nil
		}
	}
	order, err := t.order()
	if err != nil {
		return nil, nil, err
	}
	g.Where = sortValues(g.Where)
	edges := 0
	for _, p := range t.parts {
		s := summarizer{Grouping: g, part: p, seg: p.data, zones: map[int]*zones{}}
		verdicts, err := p.judge(g.Where)
		if err != nil {
			return nil, nil, err
		}
		answered := make([]bool, len(verdicts))
		for chunk, v := range verdicts {
			if v != noRow {
				edges++
			}
			if v != everyRow {
				continue
			}
			c, err := s.cover(chunk)
			if err != nil {
				return nil, nil, err
			}
			if answered[chunk] = c != nil; answered[chunk] {
				covered, edges = append(covered, *c), edges-1
			}
		}
		rest.answered = append(rest.answered, answered)
	}
	// Merging summaries costs the scanned rows their fastest groupers, so a few
	// chunks that happen to have one key are not worth it.
	byChance := slices.ContainsFunc(g.Keys, func(key int) bool { return !slices.Contains(t.PartitionBy, key) })
	if byChance && len(covered) < edges {
		return nil, &Reading{Table: t}, nil
	}
	if len(covered) > 0 {
		env.Report("chunks answered from zones", fmt.Sprintf("%d of %d", len(covered), len(order.chunks)))
	}
	return covered, rest, nil
}

// summarizer reads one segment's zones as they are needed.
type summarizer struct {
	Grouping
	part  part
	seg   *segment
	zones map[int]*zones
}

func (s *summarizer) zonesOf(column int) (*zones, error) {
	if s.zones[column] == nil {
		z, err := s.seg.cols[column].zones()
		if err != nil {
			return nil, err
		}
		s.zones[column] = &z
	}
	return s.zones[column], nil
}

// edited reports whether a chunk has lost a row, or a value that the grouping reads.
func (s *summarizer) edited(chunk int) bool {
	lo, hi := s.seg.starts[chunk], s.seg.starts[chunk+1]
	patched := func(column int) bool { return s.part.patches[column].touches(lo, hi) }
	return s.part.deleted.within(lo, hi) > 0 || slices.ContainsFunc(s.Keys, patched) ||
		slices.ContainsFunc(s.Calls, func(c agg.Call) bool { return slices.ContainsFunc(c.Args, patched) })
}

// cover returns nil if the chunk must be scanned.
func (s *summarizer) cover(chunk int) (*Covered, error) {
	if s.edited(chunk) {
		return nil, nil
	}
	rows := s.seg.chunkRows(chunk)
	var keys []vec.Value
	for _, column := range s.Keys {
		z, err := s.zonesOf(column)
		if err != nil {
			return nil, err
		}
		x, nulls := z.extremesAt(chunk), z.states[chunk].nulls
		if x == nil || 0 < nulls && nulls < rows || x.min.Compare(x.max) != 0 {
			return nil, nil
		}
		keys = append(keys, x.min)
	}
	args := make([]agg.Summary, len(s.Calls))
	for i, c := range s.Calls {
		if len(c.Args) == 0 {
			continue
		}
		if ok, err := s.fill(&args[i], c, chunk); !ok {
			return nil, err
		}
	}
	return &Covered{Keys: keys, Rows: int64(rows), Args: args}, nil
}

// fill reports whether the segment has the blocks that a call needs.
func (s *summarizer) fill(into *agg.Summary, c agg.Call, chunk int) (bool, error) {
	z, err := s.zonesOf(c.Args[0])
	if err != nil {
		return false, err
	}
	into.Nulls = int64(z.states[chunk].nulls)
	if _, needsSums := c.Summarized(); needsSums {
		sums, err := s.seg.cols[c.Args[0]].sums()
		if sums != nil {
			into.Sums = sums[chunk]
		}
		return sums != nil, err
	}
	x := z.extremesAt(chunk)
	if x != nil {
		into.Min, into.Max = x.min, x.max
	}
	return x != nil || c.Func.Name == "count", nil
}

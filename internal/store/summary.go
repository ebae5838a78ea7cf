package store

import (
	"fmt"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
)

// Grouping is an aggregation of the rows that pass some predicates. All its
// column numbers are the table's.
type Grouping struct {
	Where []format.Predicate
	Keys  []int
	Calls []agg.Call
}

// Summarize answers g from zones for each chunk that the predicates cover
// entirely and that lies in one group. It returns a row for each such chunk, of
// its keys and then its encoded state as a BLOB, and a view of the other chunks.
// The sums are exact, so merging these states gives the bits that a scan would.
func (t *Table) Summarize(env *flow.Env, g Grouping) (states [][]vec.Value, rest *View, err error) {
	rest = &View{Table: t}
	for _, c := range g.Calls {
		if ok, _ := c.Summarized(); !ok {
			return nil, rest, nil
		}
	}
	order, err := t.order()
	if err != nil {
		return nil, nil, err
	}
	g.Where = sortValues(g.Where)
	for _, p := range t.parts {
		s := summarizer{Grouping: g, seg: p.data, zones: map[int]*zones{}}
		verdicts, err := p.data.judge(g.Where)
		if err != nil {
			return nil, nil, err
		}
		answered := make([]bool, len(verdicts))
		for chunk, v := range verdicts {
			if v != everyRow {
				continue
			}
			state, err := s.state(chunk)
			if err != nil {
				return nil, nil, err
			}
			if answered[chunk] = state != nil; answered[chunk] {
				states = append(states, state)
			}
		}
		rest.answered = append(rest.answered, answered)
	}
	if len(states) > 0 {
		env.Report("chunks answered from zones", fmt.Sprintf("%d of %d", len(states), len(order)))
	}
	return states, rest, nil
}

// summarizer reads one segment's zones as they are needed.
type summarizer struct {
	Grouping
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

// state returns a chunk's keys and state, or nil if it must be scanned.
func (s *summarizer) state(chunk int) (row []vec.Value, err error) {
	rows := s.seg.chunkRows(chunk)
	for _, column := range s.Keys {
		z, err := s.zonesOf(column)
		if err != nil {
			return nil, err
		}
		x, nulls := z.extremesAt(chunk), z.states[chunk].nulls
		if x == nil || 0 < nulls && nulls < rows || x.min.Compare(x.max) != 0 {
			return nil, nil
		}
		row = append(row, x.min)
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
	state, err := agg.AppendSummaries(nil, s.Calls, int64(rows), args)
	if err != nil {
		return nil, s.seg.damaged("the sums of chunk %d are malformed", chunk+1)
	}
	return append(row, vec.Value{Type: vec.Of(vec.Blob), Text: string(state)}), nil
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

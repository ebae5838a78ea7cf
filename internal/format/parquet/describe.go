package parquet

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// describedGroups bounds the row groups that an estimate looks at. They are spread
// evenly and include both ends, where a sorted column has its extremes.
const describedGroups = 256

// Statistics implements format.Described, from the footers alone.
func (s *source) Statistics(column int) format.Statistics {
	t := s.Schema()[column].Type
	st := format.Statistics{Ranged: true, Min: vec.NullOf(t), Max: vec.NullOf(t)}
	var rows, nulls, width, measured, distinct, most, counted float64
	for _, m := range s.spread() {
		n := float64(m.group.Rows)
		rows += n
		sum := s.summarize(m, column)
		if st.Ranged = st.Ranged && sum.known; sum.known && sum.lo.Null {
			nulls += n
			continue
		}
		l := s.leaf(m.file, column)
		if l.Refusal != "" || l.tree != nil {
			return format.Statistics{}
		}
		meta := &m.group.Columns[l.chunk].Meta
		if st.Ranged {
			lo, _ := l.statistic(meta.Statistics.Min)
			hi, ok := l.statistic(meta.Statistics.Max)
			if !ok { // the summary's maximum is padded for safety, which an estimate does not need
				lo, hi = sum.lo, sum.hi
			}
			if lo.Type, hi.Type = t, t; lo.Compare(st.Min) < 0 {
				st.Min = lo
			}
			if st.Max.Null || hi.Compare(st.Max) > 0 {
				st.Max = hi
			}
		}
		absent := min(n, max(0, float64(meta.Statistics.Nulls.V)))
		nulls += absent
		each := l.textWidth(meta, n-absent)
		if each > 0 {
			width, measured = width+each*n, measured+n
		}
		if d := l.distinct(meta, each); d > 0 {
			d = min(d, n-absent)
			distinct, most, counted = distinct+d, max(most, d), counted+n-absent
		}
	}
	if rows == 0 {
		return format.Statistics{}
	}
	st.Nulls, st.Width = nulls/rows, width/max(1, measured)
	st.Ranged = st.Ranged && !st.Min.Null && !math.IsNaN(st.Max.Float)
	values := float64(s.Rows()) * (1 - st.Nulls)
	// Values that repeat often within a row group are taken to be the same in all.
	if st.Distinct = most; distinct > counted/4 {
		st.Distinct = values * distinct / counted
	}
	if st.Ranged && vec.PhysOf(t).IsInt() && st.Min.Int.IsInt64() && st.Max.Int.IsInt64() {
		span := float64(st.Max.Int.Int64()) - float64(st.Min.Int.Int64()) + 1
		// A dictionary of one row group says little of a key that the rows are sorted by.
		if st.Distinct == 0 || st.Distinct > span || s.ascends(column) {
			st.Distinct = min(span, values)
			if counted > 0 {
				st.Distinct = min(span, values*distinct/counted)
			}
		}
	}
	if t.Kind == types.Boolean {
		st.Distinct = 2
	}
	return st
}

func (s *source) spread() []morsel {
	all := slices.DeleteFunc(s.morsels(), func(m morsel) bool { return m.group.Rows == 0 })
	if len(all) <= describedGroups {
		return all
	}
	some := make([]morsel, describedGroups)
	for i := range some {
		some[i] = all[i*(len(all)-1)/(describedGroups-1)]
	}
	return some
}

// ascends reports whether the last row group's values all follow the first's.
func (s *source) ascends(column int) bool {
	groups := s.spread()
	first, last := s.summarize(groups[0], column), s.summarize(groups[len(groups)-1], column)
	return first.hi.Compare(last.lo) < 0
}

// textWidth estimates the bytes of a value of text in a chunk, or is 0.
func (l *leaf) textWidth(m *chunkMeta, values float64) float64 {
	const lengthPrefix = 4
	switch {
	case !l.Type.IsBytes() || values == 0:
		return 0
	case m.Text > 0:
		return float64(m.Text) / values
	case m.start() == m.Data:
		return max(1, float64(m.Expanded)/values-lengthPrefix)
	}
	return float64(len(m.Statistics.Min)+len(m.Statistics.Max)) / 2
}

// distinct estimates the values in a chunk from their stated count, or else from
// the size of its dictionary. It is 0 if there is neither.
func (l *leaf) distinct(m *chunkMeta, textWidth float64) float64 {
	const pageHeader, lengthPrefix = 14, 4
	if m.Statistics.Distinct > 0 {
		return float64(m.Statistics.Distinct)
	}
	entry := float64(l.width)
	if entry == 0 {
		entry = textWidth + lengthPrefix
	}
	stored := m.Data - m.start()
	if stored <= pageHeader || stored >= m.Size {
		return 0
	}
	// Codes hardly compress, so what the chunk has shrunk by is mostly the dictionary's.
	// Runs of codes do, which the bound on the ratio allows for.
	const bestRatio = 2
	plain := min(max(stored, stored+m.Expanded-m.Size), bestRatio*stored)
	return math.Ceil(float64(plain-pageHeader) / entry)
}

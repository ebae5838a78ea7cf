package store

import (
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// maxExtremeBytes is the longest text that a zone keeps. A longer one is left
// out and never shortened, because zones also give answers.
const maxExtremeBytes = 256

// extremes is what min and max give for a chunk: NULL if it has no values.
type extremes struct {
	known    bool
	min, max vec.Value
}

func (x *extremes) encode(e *encoder) {
	if e.flag(x.known); x.known {
		e.value(x.min)
		e.value(x.max)
	}
}

// widen makes x hold y as well, which is nil if it is not known.
func (x *extremes) widen(y *extremes) {
	switch {
	case !x.known || y == nil || !y.known:
		*x = extremes{}
	case x.min.Null:
		*x = *y
	case !y.min.Null:
		if compare(&y.min, &x.min) < 0 {
			x.min = y.min
		}
		if compare(&y.max, &x.max) > 0 {
			x.max = y.max
		}
	}
}

func (c *column) readExtremes() ([]extremes, error) {
	return readBlock(c, extremesBlock, func(d *decoder, _ int, x *extremes) {
		if x.known = d.flag(); x.known {
			x.min, x.max = d.value(c.typ), d.value(c.typ)
		}
	})
}

// zones is what a segment's metadata says of one column, chunk by chunk.
type zones struct {
	seg      *segment
	states   []chunkState
	extremes []extremes
}

func (c *column) zones() (z zones, err error) {
	z.seg = c.seg
	l, err := c.chunks()
	if err == nil {
		z.states = l.states
		z.extremes, err = c.extremes()
	}
	return z, err
}

// extremesAt returns nil if they are not known.
func (z *zones) extremesAt(chunk int) *extremes {
	if z.extremes == nil || !z.extremes[chunk].known {
		return nil
	}
	return &z.extremes[chunk]
}

// verdict is which of a chunk's rows pass a test. That of several tests is the least.
type verdict uint8

const (
	noRow    verdict = iota
	someRows         // or it is not known
	everyRow
)

func verdictOf(every, none bool) verdict {
	switch {
	case none:
		return noRow
	case every:
		return everyRow
	}
	return someRows
}

// test judges a predicate whose Values are sorted.
func (z *zones) test(chunk int, p *format.Predicate) verdict {
	nulls, rows := z.states[chunk].nulls, z.seg.chunkRows(chunk)
	if p.Op == format.IsNull {
		return verdictOf(nulls == rows, nulls == 0)
	}
	valid := verdictOf(nulls == 0, nulls == rows)
	if p.Op == format.IsNotNull || valid == noRow {
		return valid
	}
	x := z.extremesAt(chunk)
	if x == nil {
		return someRows
	}
	return min(valid, x.test(p))
}

func (x *extremes) test(p *format.Predicate) verdict {
	if p.Op == format.Equal || p.Op == format.NotEqual {
		i := sort.Search(len(p.Values), func(i int) bool { return compare(&p.Values[i], &x.min) >= 0 })
		outside := i == len(p.Values) || compare(&p.Values[i], &x.max) > 0
		only := !outside && compare(&x.min, &x.max) == 0
		if p.Op == format.Equal {
			return verdictOf(only, outside)
		}
		return verdictOf(outside, only)
	}
	lo, hi := compare(&x.min, &p.Values[0]), compare(&x.max, &p.Values[0])
	switch p.Op {
	case format.Less:
		return verdictOf(hi < 0, lo >= 0)
	case format.LessEqual:
		return verdictOf(hi <= 0, lo > 0)
	case format.Greater:
		return verdictOf(lo > 0, hi <= 0)
	}
	return verdictOf(lo >= 0, hi < 0)
}

// compare orders values that are not NULL. Judging zones is most of the time of
// a look-up in a large table, so integers are spared the copy of a Value.
func compare(x, y *vec.Value) int {
	if vec.PhysOf(x.Type).IsInt() {
		return x.Int.Cmp(y.Int)
	}
	return x.Compare(*y)
}

// sortValues returns the predicates with their Values ascending and distinct.
func sortValues(where []format.Predicate) []format.Predicate {
	where = slices.Clone(where)
	for i, p := range where {
		sorted := seq.SortedFunc(slices.Values(p.Values), vec.Value.Compare)
		where[i].Values = slices.CompactFunc(sorted, func(a, b vec.Value) bool { return a.Compare(b) == 0 })
	}
	return where
}

// judge returns the verdict of sorted predicates on each of a part's chunks. Zones
// know nothing of patched values.
func (p *part) judge(where []format.Predicate) ([]verdict, error) {
	s := p.data
	verdicts := slices.Repeat([]verdict{everyRow}, s.chunks())
	for i := range where {
		z, err := s.cols[where[i].Column].zones()
		if err != nil {
			return nil, err
		}
		patched := p.patches[where[i].Column]
		for chunk, v := range verdicts {
			switch {
			case v == noRow:
			case patched != nil && patched.touches(s.starts[chunk], s.starts[chunk+1]):
				verdicts[chunk] = someRows
			default:
				verdicts[chunk] = min(v, z.test(chunk, &where[i]))
			}
		}
	}
	return verdicts, nil
}

package store

import (
	"slices"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
)

// Statistics describes a column. It knows nothing of one that cannot be read, and
// leaves the error to the scan.
func (t *Table) Statistics(number int) format.Statistics {
	if known, ok := t.statistics.Load(number); ok {
		return known.(format.Statistics)
	}
	s := t.describe(number)
	t.statistics.Store(number, s)
	return s
}

func (t *Table) describe(number int) format.Statistics {
	typ := t.Fields[number].Type
	if typ.IsNested() {
		return format.Statistics{}
	}
	var rows, nulls, text float64
	var counter distinctCounter
	whole, coded := extremes{true, vec.NullOf(typ), vec.NullOf(typ)}, true
	bulk := slices.ContainsFunc(t.parts, func(p part) bool { return p.data.loose == nil && p.data.rows > fewestMerged*looseRows })
	for _, p := range t.parts {
		if bulk && p.data.loose != nil {
			continue // not worth laying out
		}
		if p.data.load() != nil {
			return format.Statistics{}
		}
		c := &p.data.cols[number]
		profile, err := c.profile()
		if err != nil {
			return format.Statistics{}
		}
		rows, nulls, text = rows+float64(p.data.rows), nulls+float64(c.nulls), text+profile.text
		coded = coded && c.entries.sorted
		whole.widen(&profile.extremes)
		counter.add(&profile, p.data.rows-c.nulls)
	}
	if rows == nulls {
		return format.Statistics{Nulls: min(1, rows)}
	}
	s := format.Statistics{
		Distinct: max(1, min(counter.count(), rows-nulls)), Nulls: nulls / rows, Width: text / (rows - nulls), Coded: coded,
		Ranged: whole.known, Min: whole.min, Max: whole.max,
	}
	if s.Ranged && vec.PhysOf(typ).IsInt() && s.Min.Int.IsInt64() && s.Max.Int.IsInt64() {
		s.Distinct = min(s.Distinct, float64(uint64(s.Max.Int.Int64()-s.Min.Int.Int64()))+1)
	}
	return s
}

// distinctCounter estimates the distinct values of a column over several parts.
type distinctCounter struct {
	union         sketch
	unsketched    bool
	sum, sketched float64 // of the parts' counts, and of what their sketches saw
	most, rows    float64 // of the part with the greatest count
}

func (d *distinctCounter) add(p *profile, rows int) {
	if d.sum += p.distinct; p.distinct > d.most {
		d.most, d.rows = p.distinct, float64(rows)
	}
	if p.sketch == nil {
		d.unsketched = true
		return
	}
	d.union.merge(p.sketch)
	d.sketched += p.sketch.count()
}

func (d *distinctCounter) count() float64 {
	if d.unsketched {
		// Another part's value is about as likely to be new as a row of the richest was.
		return d.most + (d.sum-d.most)*d.most/max(1, d.rows)
	}
	return max(d.most, d.union.count()*d.sum/max(1, d.sketched))
}

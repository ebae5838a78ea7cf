package store

import (
	"cmp"
	"sort"

	"github.com/sumac/sumac/internal/seq"
)

// chunkRef names a chunk of one of a table's parts.
type chunkRef struct{ part, chunk int }

// stretch is consecutive rows of a part that are consecutive in the table too.
type stretch struct {
	id         int64 // of its first row
	part       int
	row, count int
}

// rowOrder is the order of one version's rows. A row's id is its place in that
// order, so an id means nothing in another version.
type rowOrder struct {
	chunks    []chunkRef
	stretches []stretch   // by id
	byPart    [][]stretch // by part, then row
	ids       int64       // how many there are
}

// orderOf reads the directories of some parts, and orders their rows.
func orderOf(parts []part) (*rowOrder, error) {
	type placedRun struct {
		part int
		run
	}
	var runs []placedRun
	for i, p := range parts {
		if err := p.data.load(); err != nil {
			return nil, err
		}
		for _, r := range p.data.runs {
			runs = append(runs, placedRun{i, r})
		}
	}
	seq.SortStableFunc(runs, func(a, b placedRun) int { return compareKeys(a.key, b.key) })
	o := &rowOrder{byPart: make([][]stretch, len(parts))}
	for _, r := range runs {
		for chunk := r.first; chunk < r.end; chunk++ {
			o.chunks = append(o.chunks, chunkRef{r.part, chunk})
		}
		starts := parts[r.part].data.starts
		s := stretch{id: o.ids, part: r.part, row: starts[r.first], count: starts[r.end] - starts[r.first]}
		o.ids += int64(s.count)
		if n := len(o.stretches) - 1; n >= 0 && o.stretches[n].part == s.part && o.stretches[n].row+o.stretches[n].count == s.row {
			o.stretches[n].count += s.count
		} else {
			o.stretches = append(o.stretches, s)
		}
	}
	for _, s := range o.stretches {
		o.byPart[s.part] = append(o.byPart[s.part], s)
	}
	for _, list := range o.byPart {
		seq.SortFunc(list, func(a, b stretch) int { return cmp.Compare(a.row, b.row) })
	}
	return o, nil
}

// stretchOf returns the stretch that has a row id.
func (o *rowOrder) stretchOf(id int64) *stretch {
	return &o.stretches[sort.Search(len(o.stretches), func(i int) bool { return o.stretches[i].id > id })-1]
}

func (s *stretch) has(id int64) bool { return uint64(id-s.id) < uint64(s.count) }

// stretchAt returns the stretch that has a row of a part.
func (o *rowOrder) stretchAt(part, row int) *stretch {
	list := o.byPart[part]
	return &list[sort.Search(len(list), func(i int) bool { return list[i].row > row })-1]
}

func (o *rowOrder) idOf(part, row int) int64 {
	s := o.stretchAt(part, row)
	return s.id + int64(row-s.row)
}

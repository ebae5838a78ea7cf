package store

import (
	"fmt"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Reading is a way to read a table, and a format.Source.
type Reading struct {
	*Table
	// Keys are the columns that will be grouped by. Those with an index arrive
	// as codes of its sorted dictionary, which group without hashing.
	Keys []int

	answered [][]bool  // by part and chunk: left out, because a summary stands for it
	only     selection // if not nil, the rows to read
	apart    bool      // parts keep their own dictionaries, and nested columns stay packed
}

// Rows is at least the number of rows.
func (v *Reading) Rows() (n int64) {
	if v.only == nil {
		return v.Table.Rows()
	}
	for i, c := range v.only {
		if n += int64(len(c.rows)); c.all {
			n += int64(v.parts[i].live())
		}
	}
	return n
}

// morsel is rows lo to hi of a chunk, or else the listed rows of a part.
type morsel struct {
	chunkRef
	lo, hi int
	rows   []uint32
}

func (m *morsel) len() int { return m.hi - m.lo + len(m.rows) }

// scan is the stream of a Reading.
type scan struct {
	view    *Reading
	env     *flow.Env
	info    flow.Info
	batch   int
	order   *rowOrder
	rowIDs  bool
	cutoff  *format.Cutoff
	fetches bool // it serves a fetcher, and has no morsels
	morsels []morsel
	next    flow.Counter
	cols    [][]scanColumn // by part; nil for a part with no morsel
	matches [][]uint32     // by part: the rows that an index chose, or nil
}

// scanColumn is how one part gives one of the scan's columns.
type scanColumn struct {
	*reader
	dict   *vec.Dict // the table's dictionary, if it stands in for the part's
	recode []int32   // from the part's codes to the table's; nil if they are the same

	patches patchPages
	codes   map[*patch][]int32 // of their values, in dict
	domain  flow.Domain        // the scan's
}

// Scan reads the view, less the rows that zones or an index rule out.
func (v *Reading) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	s, err := v.scan(env, req)
	if err != nil {
		return nil, err
	}
	return portable.Repack(env, s, v.unpacked(req.Columns)), nil
}

func (v *Reading) scan(env *flow.Env, req format.Request) (*scan, error) {
	s := &scan{view: v, env: env, cutoff: req.Cutoff, batch: req.Batch(env.Tuning), cols: make([][]scanColumn, len(v.parts)), matches: make([][]uint32, len(v.parts))}
	err := s.chooseRows(sortValues(v.flatOnly(req.Where)))
	if err == nil {
		err = s.openColumns(s.partsRead(), req.Columns)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if s.rowIDs = req.RowIDs; s.rowIDs {
		s.info.Types = append(s.info.Types, types.Of(types.BigInt))
		s.info.Domains = append(s.info.Domains, flow.Domain{NoNulls: true, Bounds: vec.Between(0, max(0, s.order.ids-1))})
	}
	env.Progress.Total.Add(s.info.Rows)
	return s, nil
}

func (s *scan) chooseRows(where []format.Predicate) error {
	v := s.view
	order, err := v.order()
	if err != nil {
		return err
	}
	s.order = order
	verdicts := make([][]verdict, len(v.parts))
	listed := make([][]uint32, len(v.parts))
	for i := range v.parts {
		p := &v.parts[i]
		if verdicts[i], err = p.judge(where); err != nil {
			return err
		}
		rows := 0
		for chunk := range verdicts[i] {
			if v.answered != nil && v.answered[i][chunk] || v.only != nil && v.only[i].none() {
				verdicts[i][chunk] = noRow
			} else if verdicts[i][chunk] != noRow {
				rows += p.data.chunkRows(chunk)
			}
		}
		if v.only != nil && !v.only[i].all {
			listed[i] = v.only[i].rows
			continue
		}
		if s.matches[i], err = v.match(s.env, p, where, rows/gatherCost); err != nil {
			return err
		}
		listed[i] = s.matches[i]
	}
	size, read := s.env.Tuning.Morsel(), 0
	for _, ref := range order.chunks {
		seg := v.parts[ref.part].data
		lo, hi := seg.starts[ref.chunk], seg.starts[ref.chunk+1]
		rows := listed[ref.part]
		if rows != nil {
			from, _ := slices.BinarySearch(rows, uint32(lo))
			to, _ := slices.BinarySearch(rows, uint32(hi))
			rows = rows[from:to]
		}
		switch {
		case verdicts[ref.part][ref.chunk] == noRow || v.parts[ref.part].deleted.within(lo, hi) == hi-lo:
		case rows == nil:
			for lo, n := 0, seg.chunkRows(ref.chunk); lo < n; lo += size {
				s.morsels = append(s.morsels, morsel{chunkRef: ref, lo: lo, hi: min(n, lo+size)})
			}
			read++
		case len(rows) > 0:
			s.addMatches(ref, rows, size)
			read++
		}
	}
	for i := range s.morsels {
		s.info.Rows += int64(s.morsels[i].len())
	}
	s.info.Morsels, s.info.Workers = len(s.morsels), 1+int(s.info.Rows)/size
	s.env.Report("chunks read", fmt.Sprintf("%d of %d", read, len(order.chunks)))
	if slices.ContainsFunc(s.matches, func(rows []uint32) bool { return rows != nil }) {
		s.env.Report("rows found by index", fmt.Sprint(s.info.Rows))
	}
	return nil
}

// isCutOff reports whether a morsel's zone shows that a top-N can no longer want any of its rows.
func (s *scan) isCutOff(m *morsel) (bool, error) {
	test, p := s.cutoff.Predicate(), &s.view.parts[m.part]
	if test == nil || m.rows != nil || s.env.Tuning.NoIndex {
		return false, nil
	}
	if patched := p.patches[test.Column]; patched != nil && patched.touches(p.data.starts[m.chunk], p.data.starts[m.chunk+1]) {
		return false, nil
	}
	z, err := p.data.cols[test.Column].zones()
	return err == nil && z.test(m.chunk, test) == noRow, err
}

// addMatches adds one chunk's matches to the last morsel if they follow on from it.
func (s *scan) addMatches(ref chunkRef, rows []uint32, size int) {
	if n := len(s.morsels); n > 0 {
		last := &s.morsels[n-1]
		if have := len(last.rows); last.part == ref.part && have < size && cap(last.rows)-have == cap(rows) {
			last.rows = last.rows[:have+len(rows)]
			return
		}
	}
	s.morsels = append(s.morsels, morsel{chunkRef: ref, rows: rows})
}

// partsRead lists the parts that have a morsel.
func (s *scan) partsRead() (parts []int) {
	seen := make([]bool, len(s.view.parts))
	for _, m := range s.morsels {
		if !seen[m.part] {
			seen[m.part], parts = true, append(parts, m.part)
		}
	}
	return parts
}

func (s *scan) openColumns(parts, columns []int) error {
	v := s.view
	for _, p := range parts {
		s.cols[p] = make([]scanColumn, len(columns))
	}
	s.info.Types, s.info.Domains = make([]types.Type, len(columns)), make([]flow.Domain, len(columns))
	for i, number := range columns {
		s.info.Types[i] = portable.Packed(v.Fields[number].Type)
		sources, err := s.sources(number)
		if err != nil {
			return err
		}
		domain, patched := flow.Domain{NoNulls: true}, false
		open, sparse := (*column).open, slices.ContainsFunc(parts, func(p int) bool { return s.sparse(sources[p]) })
		if sparse {
			open = (*column).openSparse
		}
		for n, p := range parts {
			r, err := open(sources[p])
			if err != nil {
				return err
			}
			if n == 0 {
				domain.Bounds = r.bounds
			}
			domain.NoNulls, domain.Bounds = domain.NoNulls && r.nulls == 0, domain.Bounds.Union(r.bounds)
			s.cols[p][i] = scanColumn{reader: r, patches: v.parts[p].patches[number]}
			for _, x := range s.cols[p][i].patches {
				if x != nil {
					patched = true
					domain.NoNulls, domain.Bounds = domain.NoNulls && x.values.Valid == nil, domain.Bounds.Union(x.values.Bounds)
				}
			}
		}
		var shared *sharedDict
		switch {
		case sparse:
		case len(parts) == 1 && !patched:
			if r := s.cols[parts[0]][i].reader; r.entries.sorted {
				domain.Dict = r.whole.Dict
			}
		case len(parts) > 0 && !v.apart:
			if shared, err = v.shared.of(s.env, sources, v.patchesOf(number), s.info.Rows); err != nil {
				return err
			}
			if shared != nil {
				domain.Dict = shared.dict
			}
		}
		for _, p := range parts {
			col := &s.cols[p][i]
			if col.domain = domain; shared != nil {
				col.dict, col.recode, col.codes = shared.dict, shared.recode[p], shared.patches
			}
		}
		s.info.Domains[i] = domain
	}
	return nil
}

// sparse reports whether a column's dictionary is too large to open for the rows
// wanted. A fetch cannot know them, and must promise the same to each worker.
func (s *scan) sparse(c *column) bool {
	return c.hasEntryPages() && (s.fetches || !c.entriesVerified.Load() && s.info.Rows*sparseScan < int64(c.dictLen()))
}

// patchesOf lists the patches of a column, in every part.
func (t *Table) patchesOf(column int) (list []*patch) {
	for i := range t.parts {
		for _, p := range t.parts[i].patches[column] {
			if p != nil {
				list = append(list, p)
			}
		}
	}
	return list
}

// sources returns, for each part, the column that stands for one of the table's.
func (s *scan) sources(number int) (sources []*column, err error) {
	v, index := s.view, -1
	if slices.Contains(v.Keys, number) && !s.env.Tuning.NoIndex {
		index = v.indexOn(number)
	}
	if index >= 0 {
		s.env.Report("keys from index", v.Indexes[index].Name)
	}
	for _, p := range v.parts {
		c := &p.data.cols[number]
		if index >= 0 {
			if c, err = p.lookups[index].keyColumn(c); err != nil {
				return nil, err
			}
		}
		sources = append(sources, c)
	}
	return sources, nil
}

func (s *scan) Info() flow.Info { return s.info }

func (s *scan) Cursor() (flow.Cursor, error) {
	n := len(s.info.Types)
	return &cursor{scan: s, bufs: make([]cursorColumn, n), out: vec.Batch{Cols: make([]*vec.Vector, n)}}, nil
}

func (s *scan) Close() {
	for _, rows := range s.matches {
		mem.Free(s.env.Mem, rows)
	}
	s.matches = nil
}

package store

import (
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/vec"
)

// Fetch returns one worker's reader of rows by their ids.
func (t *Table) Fetch(env *flow.Env, columns []int) (format.RowReader, []flow.Domain, error) {
	return (&Reading{Table: t}).Fetch(env, columns)
}

// FetchFew is Fetch for too few rows to be worth a dictionary that all the parts share.
func (t *Table) FetchFew(env *flow.Env, columns []int) (format.RowReader, []flow.Domain, error) {
	return (&Reading{Table: t}).fetch(env, columns, 0)
}

// Fetch returns one worker's reader of rows by their ids.
func (v *Reading) Fetch(env *flow.Env, columns []int) (format.RowReader, []flow.Domain, error) {
	return v.fetch(env, columns, v.Table.Rows())
}

func (v *Reading) fetch(env *flow.Env, columns []int, rows int64) (format.RowReader, []flow.Domain, error) {
	order, err := v.order()
	if err != nil {
		return nil, nil, err
	}
	s := &scan{view: v, env: env, order: order, fetches: true, cols: make([][]scanColumn, len(v.parts))}
	s.info.Rows = rows
	parts := make([]int, len(v.parts))
	for i := range parts {
		parts[i] = i
	}
	if err := s.openColumns(parts, columns); err != nil {
		return nil, nil, err
	}
	n := len(columns)
	f := &fetcher{
		scan: s, bufs: make([]cursorColumn, n), mixed: make([]vec.Buffer, n), out: make([]*vec.Vector, n),
		rows: make([][]uint32, len(parts)), places: make([][]uint32, len(parts)),
	}
	typs := v.unpacked(columns)
	if typs == nil {
		return f, s.info.Domains, nil
	}
	domains := slices.Clone(s.info.Domains)
	for i, t := range typs {
		if t.IsNested() {
			domains[i].Dict = nil
		}
	}
	return &unpackingReader{f, env.Mem, typs, make([]portable.Repacker, n)}, domains, nil
}

type fetcher struct {
	*scan
	rows, places [][]uint32 // by part: the rows asked for, and where each goes in the result
	bufs         []cursorColumn
	mixed        []vec.Buffer
	wide         vec.Buffer
	out          []*vec.Vector
}

// Read gathers in place from a single part. Rows of several are copied together.
func (f *fetcher) Read(ids []int64) (_ []*vec.Vector, err error) {
	only := f.deal(ids)
	for i := range f.out {
		if only >= 0 {
			f.out[i], err = f.cols[only][i].gather(&f.bufs[i], f.rows[only])
		} else {
			f.out[i], err = f.interleave(i, len(ids))
		}
		if err != nil {
			return nil, err
		}
	}
	return f.out, nil
}

func (f *fetcher) Close() {}

// deal sorts ids out by part. It returns the part that has them all, or -1.
func (f *fetcher) deal(ids []int64) (only int) {
	if len(f.order.stretches) == 1 && len(ids) > 0 {
		rows := vec.Resize(f.rows[0], len(ids))
		for i, id := range ids {
			rows[i] = uint32(id)
		}
		f.rows[0] = rows
		return 0
	}
	for part := range f.rows {
		f.rows[part], f.places[part] = f.rows[part][:0], f.places[part][:0]
	}
	s := new(stretch)
	for i, id := range ids {
		if !s.has(id) {
			s = f.order.stretchOf(id)
		}
		f.rows[s.part] = append(f.rows[s.part], uint32(s.row+int(id-s.id)))
		f.places[s.part] = append(f.places[s.part], uint32(i))
	}
	if len(ids) > 0 && len(f.rows[s.part]) == len(ids) {
		return s.part
	}
	return -1
}

func (f *fetcher) interleave(column, n int) (*vec.Vector, error) {
	buf := &f.mixed[column]
	out := resetFor(buf, f.info.Types[column], f.info.Domains[column], n)
	for part, rows := range f.rows {
		if len(rows) == 0 {
			continue
		}
		v, err := f.cols[part][column].gather(&f.bufs[column], rows)
		if err != nil {
			return nil, err
		}
		if err := scatterRows(buf, f.places[part], v, &f.wide); err != nil {
			return nil, err
		}
	}
	return out, nil
}

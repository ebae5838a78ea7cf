package session

import (
	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// partners is what a statement needs to find the rows of a table by key.
type partners struct {
	table   *store.Table
	env     *flow.Env
	keys    []*store.Keys // a row is a partner by any of them
	columns []int         // to fetch
}

// withPartners takes over a stream whose first columns are the table's, and gives each
// worker's step a matcher.
func (s *statement) withPartners(in flow.Stream, info flow.Info, p *partners, indexes []int, newStep func(*matcher) (stream.Step, func())) (flow.Stream, error) {
	p.env = s.env
	release := func() {
		for _, k := range p.keys {
			k.Close()
		}
	}
	for _, index := range indexes {
		k, err := p.table.Keys(s.env, index, in.Info().Rows, p.table.Derived != "") // a group's key may be NULL
		if err != nil {
			in.Close()
			release()
			return nil, err
		}
		p.keys = append(p.keys, k)
	}
	return stream.OnClose(stream.Map(s.env, in, info, func() (stream.Step, func()) {
		m := &matcher{partners: p, finders: seq.Map(p.keys, (*store.Keys).Finder)}
		var compactor vec.Compactor
		step, done := newStep(m)
		compacted := func(b *vec.Batch) (*vec.Batch, error) {
			if b = compactor.Compact(b); b.Len == 0 {
				return nil, nil
			}
			return step(b)
		}
		return compacted, func() {
			if done(); m.reader != nil {
				m.reader.Close()
			}
		}
	}), release), nil
}

// A matcher is one worker's use of partners.
type matcher struct {
	*partners
	finders []*store.Finder
	reader  format.RowReader
	ids     []int64
	other   []int64
	found   vec.Mask
	out     []vec.Vector
}

// match returns the id of each row's partner and then that row's columns, all NULL where there is none.
func (m *matcher) match(b *vec.Batch) ([]vec.Vector, error) {
	m.ids, m.other, m.out = vec.Resize(m.ids, b.Len), vec.Resize(m.other, b.Len), m.out[:0]
	found, some := m.found.Fill(b.Len, false), int64(store.Absent)
	for _, finder := range m.finders {
		if err := finder.Find(b.Cols, m.other); err != nil {
			return nil, err
		}
		for row, id := range m.other {
			if id != store.Absent && !found.Has(row) {
				m.ids[row], some = id, id
				found.Set(row)
			}
		}
	}
	for row := range m.ids {
		if !found.Has(row) {
			m.ids[row] = max(0, some)
		}
	}
	ids := vec.Flat(types.Of(types.BigInt), vec.I64, m.ids)
	ids.Valid = found
	if m.out = append(m.out, ids); some == store.Absent || len(m.columns) == 0 {
		for _, column := range m.columns {
			m.out = append(m.out, *vec.Constant(vec.NullOf(m.table.Fields[column].Type), b.Len))
		}
		return m.out, nil
	}
	var err error
	if m.reader == nil {
		if m.reader, _, err = m.table.FetchFew(m.env, m.columns); err != nil {
			return nil, err
		}
	}
	cols, err := m.reader.Read(m.ids)
	for _, v := range cols {
		partner := *v
		partner.Valid = new(vec.Mask).And(v.Valid, found, b.Len)
		m.out = append(m.out, partner)
	}
	return m.out, err
}

// lookUp gives some columns of a bind.Keyed, from its rows.
func (s *statement) lookUp(k *bind.Keyed, in flow.Stream, columns []int) (flow.Stream, error) {
	if in == nil {
		return nil, fault.New(fault.Internal, "internal error: the rows of an upsert are read twice")
	}
	n, info := len(k.Table.Fields), in.Info()
	info.Types = seq.Map(seq.Pick(k.Schema(), columns), func(f types.Field) types.Type { return f.Type })
	info.Domains = nil
	fetched := seq.Map(seq.Keep(columns, func(column int) bool { return column > n }), func(column int) int { return column - n - 1 })
	return s.withPartners(in, info, &partners{table: k.Table, columns: fetched}, k.Indexes, func(m *matcher) (stream.Step, func()) {
		var out vec.Batch
		return func(b *vec.Batch) (*vec.Batch, error) {
			partners, err := m.match(b)
			if err != nil {
				return nil, err
			}
			out = vec.Batch{Cols: out.Cols[:0], Len: b.Len, Pos: b.Pos}
			for next, i := 1, 0; i < len(columns); i++ {
				switch column := columns[i]; {
				case column < n:
					out.Cols = append(out.Cols, b.Cols[column])
				case column == n:
					out.Cols = append(out.Cols, &partners[0])
				default:
					out.Cols, next = append(out.Cols, &partners[next]), next+1
				}
			}
			return &out, nil
		}, func() {}
	})
}

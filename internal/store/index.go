package store

import (
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/vec"
)

// gatherCost is about how many rows can be scanned in the time that one is
// fetched by number. An index that leaves more than that share is passed over.
const gatherCost = 8

type indexSpec struct {
	name   string
	column int
}

// lookup is one part's share of an index. It is made of ordinary one-column
// segments, so it is stored, verified and freed as they are.
type lookup struct {
	// keys is the column coded by an ordered dictionary, in the chunks of the
	// data. It is nil if the data's own column is so coded.
	keys *segment
	// rows is the row numbers ordered by key, NULL last, then by number. The
	// rows of a key, or of a range of keys, are thus one slice.
	rows *segment
}

func keysShape(t vec.Type) shape { return shape{types: []vec.Type{t}} }
func rowsShape() shape           { return keysShape(vec.Of(vec.Integer)) }

// keyColumn returns the coded form of the indexed column.
func (l lookup) keyColumn(data *column) (*column, error) {
	c := data
	if l.keys != nil {
		if err := l.keys.load(); err != nil {
			return nil, err
		}
		c = &l.keys.cols[0]
	}
	if !c.coded() || !slices.Equal(c.seg.starts, data.seg.starts) {
		return nil, c.seg.damaged("it does not fit its index")
	}
	return c, nil
}

// indexOn returns the place of an index on the column, or -1.
func (t *Table) indexOn(column int) int {
	return slices.IndexFunc(t.indexes, func(x indexSpec) bool { return x.column == column })
}

// CreateIndex indexes a column of a table.
func (tx *Tx) CreateIndex(env *flow.Env, name, table string, column int) error {
	if tx.HasIndex(name) {
		return fault.New(fault.Name, "index %q already exists", name)
	}
	t, err := tx.change(table)
	if err != nil {
		return err
	}
	parts := slices.Clone(t.parts)
	for i, p := range parts {
		l, err := tx.newLookup(env, &t.Spec, p.data, column)
		if err != nil {
			return err
		}
		parts[i].lookups = append(slices.Clone(p.lookups), l)
	}
	tx.replace(t, tx.draft(t.Spec, append(slices.Clone(t.indexes), indexSpec{name, column}), parts))
	return nil
}

// DropIndex removes an index.
func (tx *Tx) DropIndex(name string) error {
	table, index := tx.findIndex(name)
	if table < 0 {
		return fault.New(fault.Name, "there is no index %q", name)
	}
	t := tx.tables[table]
	if err := tx.touch(&t.Spec); err != nil {
		return err
	}
	parts := slices.Clone(t.parts)
	for i, p := range parts {
		parts[i].lookups = slices.Delete(slices.Clone(p.lookups), index, index+1)
	}
	tx.replace(t, tx.draft(t.Spec, slices.Delete(slices.Clone(t.indexes), index, index+1), parts))
	return nil
}

func (tx *Tx) newLookup(env *flow.Env, spec *Spec, data *segment, column int) (l lookup, err error) {
	alone := tx.use(tx.draft(*spec, nil, []part{{data: data}}))
	if _, err := alone.order(); err != nil {
		return l, err
	}
	keys := &data.cols[column]
	if !keys.coded() {
		in, err := alone.Scan(env, format.Request{Columns: []int{column}})
		if err != nil {
			return l, err
		}
		if l.keys, err = tx.newSegment(spec, &loader{shape: keysShape(keys.typ), env: env, ofIndex: true, cuts: data.starts}, in); err != nil {
			return l, err
		}
		keys = &l.keys.cols[0]
	}
	rows, err := mem.Extend(env.Mem, []int32(nil), data.rows)
	if err != nil {
		return l, err
	}
	defer mem.Free(env.Mem, rows)
	if err := keys.seg.guard(func() error { return orderRows(env, keys, rows) }); err != nil {
		return l, err
	}
	v := vec.Flat(vec.Of(vec.Integer), vec.I32, rows)
	in := flow.FromVectors(env, []*vec.Vector{&v}, v.Len, nil, nil)
	l.rows, err = tx.newSegment(spec, &loader{shape: rowsShape(), env: env, ofIndex: true}, in)
	return l, err
}

// orderRows fills rows with the row numbers of a coded column, by a counting sort.
func orderRows(env *flow.Env, keys *column, rows []int32) error {
	r, err := keys.open()
	if err != nil {
		return err
	}
	null := uint32(r.whole.Dict.Values.Len)
	next, err := mem.Alloc[int32](env.Mem, int(null)+1)
	if err != nil {
		return err
	}
	defer mem.Free(env.Mem, next)
	var codes []uint32
	eachChunk := func(fn func(first int32)) error {
		return env.Pool.For(r.seg.chunks(), 1, func(_, chunk int) error {
			v, err := r.chunk(chunk)
			if err != nil {
				return err
			}
			codes = vec.Codes(codes, &v)
			for i := 0; v.Valid != nil && i < v.Len; i++ {
				if !v.Valid.Has(i) {
					codes[i] = null
				}
			}
			fn(int32(r.seg.starts[chunk]))
			return nil
		})
	}
	err = eachChunk(func(int32) {
		for _, code := range codes {
			next[code]++
		}
	})
	if err != nil {
		return err
	}
	var total int32
	for code, n := range next {
		next[code], total = total, total+n
	}
	return eachChunk(func(first int32) {
		for i, code := range codes {
			rows[next[code]] = first + int32(i)
			next[code]++
		}
	})
}

// interval is the codes, or the places in a lookup's rows, from lo up to hi.
type interval struct{ lo, hi int }

// match returns, ascending and in the statement's memory, the rows of a part that
// pass the sorted predicates on its most selective index. It returns nil if no
// index leaves at most limit rows.
func (t *Table) match(env *flow.Env, p part, where []format.Predicate, limit int) (rows []uint32, err error) {
	if env.Tuning.NoIndex || limit == 0 {
		return nil, nil
	}
	var best *search
	for i, x := range t.indexes {
		if !slices.ContainsFunc(where, func(p format.Predicate) bool { return p.Column == x.column && searchable(p.Op) }) {
			continue
		}
		s := new(search)
		if err := pool.Guard(func() error { return s.run(p.lookups[i], &p.data.cols[x.column], where) }); err != nil {
			return nil, err
		}
		if s.count <= limit {
			best, limit = s, s.count
		}
	}
	if best == nil {
		return nil, nil
	}
	if rows, err = mem.Extend(env.Mem, rows, best.count+1); err != nil {
		return nil, err
	}
	if err := pool.Guard(func() error { return best.collect(rows) }); err != nil {
		mem.Free(env.Mem, rows)
		return nil, err
	}
	if rows = rows[:best.count]; !slices.IsSorted(rows) {
		slices.Sort(rows)
	}
	return rows, nil
}

func searchable(op format.Op) bool { return op != format.NotEqual && op != format.IsNotNull }

// search is the use of one lookup.
type search struct {
	keys, rows *reader
	found      []interval
	count      int
	err        error
}

func (s *search) run(l lookup, data *column, where []format.Predicate) error {
	keys, err := l.keyColumn(data)
	if err != nil {
		return err
	}
	if s.keys, err = keys.open(); err != nil {
		return err
	}
	if err := l.rows.load(); err != nil {
		return err
	}
	if s.rows, err = l.rows.cols[0].open(); err != nil {
		return err
	}
	for _, codes := range passingCodes(s.keys.whole.Dict.Values, data.number, where) {
		x := interval{s.firstPlace(codes.lo), s.firstPlace(codes.hi)}
		s.found, s.count = append(s.found, x), s.count+x.hi-x.lo
	}
	return s.err
}

// passingCodes returns disjoint intervals that hold the codes which pass the
// predicates on a column. NULL counts as the code after the last.
func passingCodes(entries *vec.Vector, column int, where []format.Predicate) []interval {
	equalTo := func(x vec.Value) interval {
		return interval{
			sort.Search(entries.Len, func(i int) bool { return entries.Value(i).Compare(x) >= 0 }),
			sort.Search(entries.Len, func(i int) bool { return entries.Value(i).Compare(x) > 0 }),
		}
	}
	within := interval{0, entries.Len + 1}
	passing := []interval{within}
	for _, p := range where {
		if p.Column != column {
			continue
		}
		x := interval{0, entries.Len}
		switch p.Op {
		case format.IsNull:
			x = interval{entries.Len, entries.Len + 1}
		case format.Less:
			x.hi = equalTo(p.Values[0]).lo
		case format.LessEqual:
			x.hi = equalTo(p.Values[0]).hi
		case format.Greater:
			x.lo = equalTo(p.Values[0]).hi
		case format.GreaterEqual:
			x.lo = equalTo(p.Values[0]).lo
		case format.Equal:
			passing = passing[:0]
			for _, value := range p.Values {
				passing = append(passing, equalTo(value))
			}
		}
		within = interval{max(within.lo, x.lo), min(within.hi, x.hi)}
	}
	for i, x := range passing {
		passing[i] = interval{max(within.lo, x.lo), min(within.hi, x.hi)}
	}
	return slices.DeleteFunc(passing, func(x interval) bool { return x.lo >= x.hi })
}

// firstPlace returns where the rows with that code or a greater one begin.
func (s *search) firstPlace(code int) int {
	return sort.Search(s.rows.seg.rows, func(place int) bool {
		var row, have int
		var valid bool
		if s.err == nil {
			row, _, s.err = s.rows.slot(place)
		}
		if s.err == nil {
			have, valid, s.err = s.keys.slot(row)
		}
		if !valid {
			have = s.keys.whole.Dict.Values.Len
		}
		return have >= code
	})
}

// collect copies the rows found to dst.
func (s *search) collect(dst []uint32) error {
	seg := s.rows.seg
	for _, x := range s.found {
		for x.lo < x.hi {
			chunk := seg.chunkOf(x.lo)
			v, err := s.rows.chunk(chunk)
			if err != nil {
				return err
			}
			v = v.Slice(x.lo-seg.starts[chunk], min(v.Len, x.hi-seg.starts[chunk]))
			vec.Codes(dst, &v)
			dst, x.lo = dst[v.Len:], x.lo+v.Len
		}
	}
	return nil
}

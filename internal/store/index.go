package store

import (
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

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

func keysShape(t types.Type) shape { return shape{types: []types.Type{t}} }
func rowsShape() shape             { return keysShape(types.Of(types.Integer)) }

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
	if tx.Indexed(name) != nil {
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
	v := vec.Flat(types.Of(types.Integer), vec.I32, rows)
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

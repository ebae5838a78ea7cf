package store

import (
	"errors"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// lookup is one part's share of an index. It is made of ordinary one-column
// segments, so it is stored, verified and freed as they are.
type lookup struct {
	// keys is the column coded by an ordered dictionary, in the chunks of the
	// data. It is nil if the data's own column is so coded, or the index keeps no codes.
	keys *segment
	// rows is the row numbers ordered by key, NULL last, then by number. The
	// rows of a key, or of a range of keys, are thus one slice. It is nil if the
	// rows are in that order already, or are loose.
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

// indexOn returns the place of an index that has a column's codes, or -1.
func (t *Table) indexOn(column int) int {
	return slices.IndexFunc(t.Indexes, func(x Index) bool { return x.coded() && x.Columns[0] == column })
}

// AddIndex indexes a table.
func (tx *Tx) AddIndex(env *flow.Env, table string, x Index) error {
	if tx.Indexed(x.Name) != nil {
		return fault.New(fault.Name, "index %q already exists", x.Name)
	}
	t, err := tx.change(table)
	if err != nil {
		return err
	}
	spec := t.Clone()
	spec.Indexes = append(spec.Indexes, x)
	return tx.Redefine(env, table, spec)
}

// DropIndex removes an index.
func (tx *Tx) DropIndex(name string) error {
	t, index := tx.findIndex(name)
	if t == nil {
		return fault.New(fault.Name, "there is no index %q", name)
	}
	if err := tx.mayChange(t.Temp); err != nil {
		return err
	}
	spec, parts := t.Clone(), slices.Clone(t.parts)
	spec.Indexes = slices.Delete(spec.Indexes, index, index+1)
	for i, p := range parts {
		parts[i].lookups = slices.Delete(slices.Clone(p.lookups), index, index+1)
	}
	tx.put(t.redefined(spec, parts))
	return nil
}

func (tx *Tx) newLookup(env *flow.Env, spec *Spec, data *segment, x Index) (lookup, error) {
	if data.loose != nil {
		return tx.db.looseLookup(data, x), nil
	}
	alone := tx.draft(version{Spec: Spec{Name: spec.Name, Fields: spec.Fields}, parts: []part{{data: data}}})
	if _, err := alone.order(); err != nil {
		return lookup{}, err
	}
	if x.coded() {
		return tx.codedLookup(env, spec, alone, x.Columns[0])
	}
	return tx.sortedLookup(env, spec, alone, x.Columns)
}

// sortedLookup orders the rows of a table of one part by a sort, which can spill.
func (tx *Tx) sortedLookup(env *flow.Env, spec *Spec, alone *Table, columns []int) (l lookup, err error) {
	if ok, err := inOrder(env, alone.parts[0].data, columns); ok || err != nil {
		return l, err
	}
	in, err := alone.Scan(env, format.Request{Columns: columns, RowIDs: true})
	if err == nil {
		in, err = sortRowNumbers(env, in)
	}
	if err == nil {
		l.rows, err = tx.newSegment(spec, &loader{shape: rowsShape(), env: env, ofIndex: true}, in)
	}
	return l, err
}

var errUnordered = errors.New("the rows are not in order")

// inOrder reports whether the rows of a segment ascend by some columns.
func inOrder(env *flow.Env, data *segment, columns []int) (bool, error) {
	o, err := newOrdering(data, nil, columns)
	if err == nil {
		err = o.verify(env, data)
	}
	if errors.Is(err, errUnordered) {
		return false, nil
	}
	return err == nil, err
}

// verify returns errUnordered unless the places ascend by key.
func (o *ordering) verify(env *flow.Env, data *segment) error {
	return env.Pool.For(data.chunks(), env.Pool.Threads(), func(_, chunk int) error {
		var c cellReader
		key, last := make([]vec.Value, len(o.keys)), make([]vec.Value, len(o.keys))
		first := max(0, data.starts[chunk]-1)
		for place := first; place < data.starts[chunk+1] && c.err == nil; place++ {
			row := c.rowAt(o, place)
			if row >= o.count {
				return errUnordered
			}
			for i, r := range o.keys {
				c.read(&key[i], r, row)
			}
			if place > first && c.err == nil && compareKeys(last, key) > 0 {
				return errUnordered
			}
			key, last = last, key
		}
		return c.err
	})
}

// codedLookup orders the rows of a table of one part by the codes of a column.
func (tx *Tx) codedLookup(env *flow.Env, spec *Spec, alone *Table, column int) (l lookup, err error) {
	data := alone.parts[0].data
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
	var buf vec.Buffer
	eachChunk := func(fn func(first int32)) error {
		return env.Pool.For(r.seg.chunks(), 1, func(_, chunk int) error {
			v, err := r.chunk(&buf, chunk)
			if err != nil {
				return err
			}
			codes = vec.Codes(codes, v)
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

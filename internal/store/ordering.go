package store

import (
	"sort"

	"github.com/sumac/sumac/internal/vec"
)

// ordering is the rows of a segment in the order of some columns, NULL last. A
// row's place is its rank in that order.
type ordering struct {
	keys  []*reader
	rows  *reader // nil if each row is in its own place
	count int
}

// ordering opens the lookup of one index, of a part that is not loose.
func (p *part) ordering(index int, columns []int) (*ordering, error) {
	return newOrdering(p.data, p.lookups[index].rows, columns)
}

func newOrdering(data, rows *segment, columns []int) (_ *ordering, err error) {
	if err := data.load(); err != nil {
		return nil, err
	}
	o := &ordering{keys: make([]*reader, len(columns)), count: data.rows}
	for i, column := range columns {
		if o.keys[i], err = data.cols[column].openSparse(); err != nil {
			return nil, err
		}
	}
	if rows == nil {
		return o, nil
	}
	if err := rows.load(); err != nil {
		return nil, err
	}
	o.rows, err = rows.cols[0].open()
	return o, err
}

// cellReader reads single values. Its methods may fault. It keeps the first error,
// after which values are NULL.
type cellReader struct {
	err error
}

// value returns a value that is valid for as long as the segment.
func (c *cellReader) value(r *reader, row int) vec.Value {
	if c.err == nil {
		var x vec.Value
		if x, c.err = r.value(row); c.err == nil {
			return x
		}
	}
	return vec.NullOf(r.typ)
}

func (c *cellReader) rowAt(o *ordering, place int) int {
	if o.rows == nil {
		return place
	}
	return int(c.value(o.rows, place).Int.Lo)
}

// compareAt compares the key at a place with another.
func (c *cellReader) compareAt(o *ordering, place int, key []vec.Value) int {
	row := c.rowAt(o, place)
	for i := range key {
		x := c.value(o.keys[i], row)
		if order := compareValues(&x, &key[i]); order != 0 {
			return order
		}
	}
	return 0
}

// seek returns the first place whose key is not less than one. Given where the search
// for a lesser key ended, it gallops on from there, so ascending keys cost a merge.
func (c *cellReader) seek(o *ordering, key []vec.Value, hint int) int {
	if c.compareAt(o, o.count-1, key) < 0 {
		return o.count
	}
	lo, hi := 0, o.count
	if hint == 0 || hint > 0 && c.compareAt(o, hint-1, key) < 0 {
		const growth = 8
		lo = hint
		for step := 1; lo+step <= o.count; step *= growth {
			if c.compareAt(o, lo+step-1, key) >= 0 {
				hi = lo + step - 1
				break
			}
			lo += step
		}
	}
	return lo + sort.Search(hi-lo, func(i int) bool { return c.compareAt(o, lo+i, key) >= 0 })
}

package store

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// ordering is the rows of a segment in the order of some columns, NULL last. A
// row's place is its rank in that order.
type ordering struct {
	keys   []*reader
	rows   *reader // nil if each row is in its own place
	count  int
	fences []int64 // nil unless there will be many searches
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
	err  error
	cell vec.Value
}

// read sets x to a value that is valid for as long as the segment.
func (c *cellReader) read(x *vec.Value, r *reader, row int) {
	var err error
	if r.integral() {
		var n int64
		var valid bool
		n, valid, err = r.integer(row)
		x.Type, x.Null, x.Int = r.typ, !valid, wide.From64(n)
	} else {
		*x, err = r.value(row)
	}
	if err != nil {
		*x, c.err = vec.NullOf(r.typ), cmp.Or(c.err, err)
	}
}

func (c *cellReader) rowAt(o *ordering, place int) int {
	if o.rows == nil {
		return place
	}
	row, _, err := o.rows.integer(place)
	if err != nil {
		c.err = cmp.Or(c.err, err)
	}
	return int(row)
}

// compareAt compares the key at a place with another.
func (c *cellReader) compareAt(o *ordering, place int, key []vec.Value) int {
	row := c.rowAt(o, place)
	for i := range key {
		c.read(&c.cell, o.keys[i], row)
		if order := compareValues(&c.cell, &key[i]); order != 0 {
			return order
		}
	}
	return 0
}

// fenceGap is the places from one fence to the next.
const fenceGap = 8

// raiseFences notes a prefix of the key at regular places. Searching those, which lie
// together, spares a search most of its reads at random.
func (o *ordering) raiseFences(env *flow.Env) (err error) {
	if o.fences, err = mem.Extend(env.Mem, o.fences, (o.count+fenceGap-1)/fenceGap); err != nil {
		return err
	}
	const block = 4096
	return env.Pool.For((len(o.fences)+block-1)/block, env.Pool.Threads(), func(_, b int) error {
		var c cellReader
		for i := b * block; i < min(len(o.fences), (b+1)*block); i++ {
			c.read(&c.cell, o.keys[0], c.rowAt(o, i*fenceGap))
			o.fences[i] = prefixOf(&c.cell)
		}
		return c.err
	})
}

// prefixOf never falls as values rise, and is the same for those that are equal.
func prefixOf(x *vec.Value) int64 {
	switch {
	case x.Null:
		return math.MaxInt64
	case x.Type.IsBytes():
		var padded [8]byte
		copy(padded[:], x.Text)
		return int64(binary.BigEndian.Uint64(padded[:]) ^ 1<<63)
	case x.Type.Kind == types.UUID:
		return x.Int.Hi
	case x.Int.IsInt64():
		return x.Int.Int64() // 0 for a float or an interval
	case x.Int.Hi < 0:
		return math.MinInt64
	}
	return math.MaxInt64
}

// seek returns the first place whose key is not less than one. Given where the search
// for a lesser key ended, it gallops on from there, so ascending keys cost a merge.
func (c *cellReader) seek(o *ordering, key []vec.Value, hint int) int {
	lo, hi := 0, o.count
	if o.fences != nil {
		prefix := prefixOf(&key[0])
		first, _ := slices.BinarySearch(o.fences, prefix)
		next := first
		if next < len(o.fences) && o.fences[next] == prefix {
			next += sort.Search(len(o.fences)-first, func(i int) bool { return o.fences[first+i] > prefix })
		}
		lo, hi = max(0, first-1)*fenceGap, min(hi, next*fenceGap)
	} else if c.compareAt(o, o.count-1, key) < 0 {
		return o.count
	}
	if hi-lo > 2*fenceGap && lo <= hint && hint <= hi && (hint == lo || c.compareAt(o, hint-1, key) < 0) {
		const growth = 8
		lo = hint
		for step := 1; lo+step <= hi; step *= growth {
			if c.compareAt(o, lo+step-1, key) >= 0 {
				hi = lo + step - 1
				break
			}
			lo += step
		}
	}
	return lo + sort.Search(hi-lo, func(i int) bool { return c.compareAt(o, lo+i, key) >= 0 })
}

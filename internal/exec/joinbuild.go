package exec

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A joinTable is the right side of a join, in memory and indexed by its keys.
//
// Each key column has an index. Several are folded from the left: the names of
// the keys so far and of the next make one word, which has an index of its own.
// The last name is the first row with all those keys, and next links the others.
// Once the keys so far tell all rows apart, the rest need only be compared.
type joinTable struct {
	env     *flow.Env
	columns []*vec.Column
	// miss is the number of rows. Every column has one more, of no meaning, so
	// that a gather needs no test for a row that did not match.
	miss  uint32
	keys  []*keyIndex
	pairs []*keyIndex // pairs[i] joins keys[i+1] to those before it
	first []uint32    // each row's name
	next  []uint32    // nil when no two rows have the same keys
	out   []attribute
	frees []func()
}

// An attribute is a column of the right side as the join hands it on.
type attribute struct {
	v      *vec.Vector // with the extra row; flat, or codes into domain.Dict
	domain flow.Domain
}

func buildJoinTable(env *flow.Env, right flow.Stream, keys []int) (t *joinTable, err error) {
	t = &joinTable{env: env}
	columns, rows, err := flow.Collect(env, right)
	if err != nil {
		return t, err
	}
	t.columns, t.miss = columns, uint32(rows)
	if rows >= math.MaxInt32 {
		return t, fault.New(fault.Limit, "the smaller side of a join has over %d rows", math.MaxInt32-1)
	}
	for _, c := range columns {
		var buf vec.Buffer
		v := c.Vector()
		filler := buf.Reset(v.Type, v.Phys, 1)
		filler.Bounds = v.Bounds
		if err := c.Append(filler); err != nil {
			return t, err
		}
	}
	if err := t.index(keys); err != nil {
		return t, err
	}
	return t, t.link()
}

// held allocates n arbitrary elements that last as long as t.
func held[T any](t *joinTable, n int) ([]T, error) {
	s, err := mem.Extend(t.env.Mem, []T(nil), n)
	t.frees = append(t.frees, func() { mem.Free(t.env.Mem, s) })
	return s, err
}

func (t *joinTable) free() {
	for _, c := range t.columns {
		c.Free()
	}
	for _, free := range t.frees {
		free()
	}
}

// rows returns a column without its extra row.
func (t *joinTable) rows(column int) *vec.Vector {
	v := t.columns[column].Vector().Slice(0, int(t.miss))
	return &v
}

func (t *joinTable) index(keys []int) (err error) {
	if t.first, err = held[uint32](t, int(t.miss)); err != nil {
		return err
	}
	add := func(list *[]*keyIndex, col *vec.Vector, names []uint32) error {
		x, err := indexColumn(t.env, col, names)
		*list, t.frees = append(*list, x), append(t.frees, x.free)
		return err
	}
	if len(keys) == 0 {
		return fillWith(t.env, t.first, 0) // every row is like the first
	}
	if err := add(&t.keys, t.rows(keys[0]), t.first); err != nil || len(keys) == 1 {
		return err
	}
	names, err1 := held[uint32](t, int(t.miss))
	words, err2 := held[int64](t, int(t.miss))
	valid, err3 := held[uint64](t, vec.Words(int(t.miss)))
	if err := cmp.Or(err1, err2, err3); err != nil {
		return err
	}
	for _, key := range keys[1:] {
		if distinct, err := t.distinct(); distinct || err != nil {
			return err
		}
		if err := add(&t.keys, t.rows(key), names); err != nil {
			return err
		}
		// Words are their own tags, so their index never looks at them again.
		pairs := vec.Flat(types.Of(types.BigInt), vec.I64, words)
		pairs.Valid = valid
		clear(valid)
		if err := t.env.Batches(len(names), func(lo, hi int) {
			pairUp(words[lo:hi], t.first[lo:hi], names[lo:hi])
			for i := lo; i < hi; i++ {
				if names[i] != t.miss && t.first[i] != t.miss {
					pairs.Valid.Set(i)
				}
			}
		}); err != nil {
			return err
		}
		if err := add(&t.pairs, &pairs, t.first); err != nil {
			return err
		}
	}
	return nil
}

// distinct reports whether the keys indexed so far tell all rows apart.
func (t *joinTable) distinct() (distinct bool, err error) {
	distinct = true
	err = t.env.Batches(len(t.first), func(lo, hi int) {
		for row := lo; distinct && row < hi; row++ {
			distinct = t.first[row] == uint32(row) || t.first[row] == t.miss
		}
	})
	return distinct, err
}

func pairUp(words []int64, a, b []uint32) vec.Vector {
	for i := range words {
		words[i] = int64(a[i])<<32 | int64(b[i])
	}
	return vec.Flat(types.Of(types.BigInt), vec.I64, words)
}

// link chains the rows that have equal keys, in their order.
func (t *joinTable) link() (err error) {
	for row := len(t.first) - 1; row >= 0; row-- {
		if row%vec.BatchRows == 0 && t.env.Ctx.Err() != nil {
			return t.env.Ctx.Err()
		}
		head := t.first[row]
		if head == uint32(row) || head == t.miss {
			continue
		}
		if t.next == nil {
			if t.next, err = held[uint32](t, len(t.first)); err != nil {
				return err
			}
			if err := fillWith(t.env, t.next, t.miss); err != nil {
				return err
			}
		}
		t.next[row], t.next[head] = t.next[head], uint32(row)
	}
	return nil
}

// after returns the next row with the same keys, or miss.
func (t *joinTable) after(row uint32) uint32 {
	if t.next == nil {
		return t.miss
	}
	return t.next[row]
}

// export prepares a column for output. If it will be grouped by, and is not a
// small range of integers already, its values are numbered now, once for each
// row here, rather than hashed for each row that matches.
func (t *joinTable) export(column int, grouped bool) (err error) {
	v, rows := *t.columns[column].Vector(), t.rows(column)
	if v.Bounds, err = exactBounds(t.env, rows); err != nil {
		return err
	}
	a := attribute{&v, flow.Domain{NoNulls: rows.Valid.Count(rows.Len) == rows.Len, Bounds: v.Bounds}}
	if a.domain.NoNulls {
		v.Valid = nil
	}
	compact := v.Bounds.Known && uint64(v.Bounds.Max-v.Bounds.Min) < directSmall
	if grouped && !compact && v.Type.Kind != types.List {
		codes, err := held[uint32](t, v.Len)
		if err != nil {
			return err
		}
		if v.Dict, err = t.encode(column, codes); err != nil {
			return err
		}
		v.Phys, v.Data, v.Heap, a.domain.Dict = vec.I32, vec.Cast[byte](codes), nil, v.Dict
		return t.narrow(a, vec.Between(0, int64(v.Dict.Values.Len-1)))
	}
	return t.narrow(a, v.Bounds)
}

// narrow adds a to the output with slots as small as their bounds allow, so
// that more of it stays in the cache.
func (t *joinTable) narrow(a attribute, slots vec.Bounds) error {
	if p := vec.Narrowest(slots.Min, slots.Max); slots.Known && p < a.v.Phys {
		data, err := held[byte](t, a.v.Len*p.Size())
		if err != nil {
			return err
		}
		var buf vec.Buffer
		wide := vec.Vector{Phys: a.v.Phys, Len: a.v.Len, Data: a.v.Data}
		if err := t.env.Batches(wide.Len, func(lo, hi int) {
			part := wide.Slice(lo, hi)
			copy(data[lo*p.Size():], buf.Convert(&part, p).Data)
		}); err != nil {
			return err
		}
		a.v.Phys, a.v.Data = p, data
	}
	t.out = append(t.out, a)
	return nil
}

// encode returns a dictionary of a column, and fills codes for all its rows.
func (t *joinTable) encode(column int, codes []uint32) (*vec.Dict, error) {
	all, rows := *t.columns[column].Vector(), t.rows(column)
	all.Valid = nil
	if rows.Valid.Count(rows.Len) == 0 || !rows.Phys.IsInt() && !rows.Type.IsBytes() {
		// Equal floats and intervals can differ in form, so each row is an entry.
		return &vec.Dict{Values: &all}, t.env.Batches(len(codes), func(lo, hi int) {
			for i := lo; i < hi; i++ {
				codes[i] = uint32(i)
			}
		})
	}
	x, err := indexColumn(t.env, rows, codes)
	x.free()
	distinct, err1 := mem.Extend(t.env.Mem, []uint32(nil), rows.Len)
	defer mem.Free(t.env.Mem, distinct)
	rank, err2 := mem.Alloc[uint32](t.env.Mem, all.Len)
	defer mem.Free(t.env.Mem, rank)
	if err := cmp.Or(err, err1, err2); err != nil {
		return nil, err
	}
	distinct = distinct[:0]
	err = t.env.Batches(rows.Len, func(lo, hi int) {
		for row := uint32(lo); row < uint32(hi); row++ {
			if codes[row] == row {
				distinct = append(distinct, row)
			}
		}
	})
	codes[t.miss] = t.miss
	// Once the statement is cancelled, each of these returns at once.
	if err := cmp.Or(err,
		sortRowNumbers(t.env, distinct, func(a, b uint32) int { return compareKeys(rows, int(a), rows, int(b)) }),
		t.env.Batches(len(distinct), func(lo, hi int) {
			for code := lo; code < hi; code++ {
				rank[distinct[code]] = uint32(code)
			}
		}),
		t.env.Batches(len(codes), func(lo, hi int) {
			for row := lo; row < hi; row++ {
				codes[row] = rank[codes[row]]
			}
		}),
	); err != nil {
		return nil, err
	}
	values := vec.NewColumn(t.env.Mem, rows.Type)
	t.frees = append(t.frees, values.Free)
	var buf vec.Buffer
	for part := range slices.Chunk(distinct, vec.BatchRows) {
		if err := cmp.Or(t.env.Ctx.Err(), values.Append(buf.Gather(&all, part))); err != nil {
			return nil, err
		}
	}
	return &vec.Dict{Values: values.Vector(), Sorted: true}, nil
}

// compareKeys orders two values of one type, neither of them NULL.
func compareKeys(a *vec.Vector, i int, b *vec.Vector, j int) int {
	if a.Type.IsBytes() {
		return bytes.Compare(a.Bytes(i), b.Bytes(j))
	}
	return wideKey(a, i).Cmp(wideKey(b, j))
}

// sortRowNumbers sorts rows, unless the statement is cancelled.
func sortRowNumbers(env *flow.Env, rows []uint32, compare func(a, b uint32) int) (err error) {
	// The library's sort can be left in no other way.
	type cancelled struct{}
	defer func() {
		if r := recover(); r != nil && r != (cancelled{}) {
			panic(r)
		}
	}()
	calls := 0
	slices.SortFunc(rows, func(a, b uint32) int {
		if calls++; calls%vec.BatchRows == 0 {
			if err = env.Ctx.Err(); err != nil {
				panic(cancelled{})
			}
		}
		return compare(a, b)
	})
	return nil
}

// explainJoinMemory says, of a lack of memory, why spilling did not help.
func explainJoinMemory(err error) error {
	var e *fault.Error
	if errors.As(err, &e) && e.Kind == fault.Memory && !errors.Is(err, errJoinMemory) {
		return fault.New(fault.Memory, "%w: %s", errJoinMemory, e.Msg)
	}
	return err
}

var errJoinMemory = errors.New("one side of a join must fit in memory")

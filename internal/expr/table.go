package expr

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const (
	maxDictTable  = 1 << 24 // entries
	maxRangeTable = 1 << 16
	// rowsPerEntry is how many rows must use a table over a range to repay it.
	rowsPerEntry = 4
	// partEntries is how many entries of a table one worker takes at a time.
	partEntries = 8 * vec.BatchRows
)

// table holds an expression's result for each value that its one column can
// take: a dictionary's entries, or a small range of integers. One more entry,
// the last, is the result for NULL.
type table struct {
	input   *vec.Dict // nil for a range
	base    int64     // the least value of a range
	entries int       // without the last

	results vec.Vector // flat, or for text a dictionary vector
	failed  vec.Mask   // the entries that raise an error; nil if none does
	hasNull bool       // some entry before the last is NULL

	run run

	column *vec.Column
	codes  []int32
}

// streamTable returns a table that serves a whole stream, or nil if none would pay.
func (p *Program) streamTable(e *Expr, in flow.Info) (*table, error) {
	if t := p.tables[e]; t != nil {
		return t, nil
	}
	t, d := new(table), in.Domain(e.reads)
	switch span := uint64(d.Bounds.Max - d.Bounds.Min); {
	case d.Dict != nil:
		t.input, t.entries = d.Dict, d.Dict.Values.Len
		// A large dictionary is worked through ahead only for the sake of the results' own.
		ahead := e.Type.IsBytes() && (in.Rows == flow.Unknown || int64(t.entries) <= in.Rows)
		if t.entries > maxDictTable || t.entries > vec.BatchRows && !ahead {
			p.fillings[e] = newFilling(t, e, false)
			return nil, nil
		}
	case d.Bounds.Known && e.costly && span < maxRangeTable && int64(span+1)*rowsPerEntry <= in.Rows:
		t.base, t.entries = d.Bounds.Min, int(span+1)
	default:
		return nil, nil
	}
	f := newFilling(t, e, true)
	if err := p.env.Pool.Run(len(f.parts), func(int) error { f.help(p); return nil }); err != nil {
		return nil, err
	}
	if f.done.Load() == nil { // evaluating row by row needs less memory, and gives the same answers
		return nil, p.env.Ctx.Err()
	}
	p.tables[e] = t
	return t, nil
}

// assemble makes the results of the parts, in order, the table's. If sorted, text
// results get a sorted dictionary.
func (t *table) assemble(acct *mem.Account, parts []results, sorted bool) error {
	all := parts[0]
	t.column, parts[0] = all.column, results{}
	for _, part := range parts[1:] {
		if err := all.append(part.column.Vector(), part.failed); err != nil {
			return err
		}
	}
	t.results, t.failed = *t.column.Vector(), all.failed
	t.summarise()
	if t.results.Type.IsBytes() {
		return t.encode(acct, sorted)
	}
	if t.results.Type.Kind == types.Boolean {
		t.findRun()
	}
	return nil
}

// inputs returns the column's values for entries lo to hi, or the NULL if there are none.
func (t *table) inputs(buf *vec.Buffer, typ types.Type, lo, hi int) *vec.Vector {
	switch {
	case lo == hi:
		return buf.Values(typ, []vec.Value{vec.NullOf(typ)})
	case t.input != nil:
		v := buf.Slice(t.input.Values, lo, hi)
		v.Type, v.Valid = typ, nil
		return v
	}
	v := buf.Reset(typ, min(vec.PhysOf(typ), vec.I64), hi-lo)
	for i := range v.Len {
		buf.SetInt(i, wide.From64(t.base+int64(lo+i)))
	}
	return v
}

// summarise finds the NULLs and the bounds of the results.
func (t *table) summarise() {
	v := &t.results
	t.hasNull = v.Valid.Count(t.entries) < t.entries
	if v.Valid.Count(v.Len) == v.Len {
		v.Valid = nil
	}
	if !v.Phys.IsInt() {
		return
	}
	for i := 0; v.Phys == vec.I128 && i < v.Len; i++ {
		if v.Valid.Has(i) && !v.Int128(i).IsInt64() {
			return
		}
	}
	if v.Bounds = new(vec.Buffer).Measure(v); !v.Bounds.Known {
		v.Bounds = vec.Between(0, 0)
	}
}

func (t *table) findRun() {
	if t.input == nil || t.failed != nil || t.hasNull || !t.results.IsNull(t.entries) {
		return
	}
	truths := vec.Data[int8](&t.results)[:t.entries]
	for _, value := range []int8{1, 0} {
		first, last := slices.Index(truths, value), len(truths)-1
		if first < 0 {
			continue
		}
		for truths[last] != value {
			last--
		}
		if !slices.Contains(truths[first:last], 1-value) {
			t.run = run{true, value == 1, first, last}
			return
		}
	}
}

// encode turns the results, which are text, into a dictionary vector.
func (t *table) encode(acct *mem.Account, sorted bool) (err error) {
	values := t.results
	values.Valid = nil
	if t.codes, err = mem.Alloc[int32](acct, values.Len); err != nil {
		return err
	}
	if sorted {
		if err := t.sortDistinct(acct, &values); err != nil {
			return err
		}
	} else {
		for i := range t.codes {
			t.codes[i] = int32(i)
		}
	}
	valid := t.results.Valid
	t.results = vec.Flat(values.Type, vec.I32, t.codes)
	t.results.Valid, t.results.Dict = valid, &vec.Dict{Values: &values, Sorted: sorted}
	return nil
}

// sortDistinct cuts values down to the distinct valid results, in order, and sets the
// codes. They are often far fewer than the entries, so it hashes before it sorts.
func (t *table) sortDistinct(acct *mem.Account, values *vec.Vector) error {
	spans := vec.Data[vec.Span](values)
	text := func(s vec.Span) []byte { return values.Heap[s.Off:][:s.Len] }
	type entry struct {
		span   vec.Span
		number int32
	}
	distinct, err := mem.Extend(acct, []entry(nil), len(spans))
	defer mem.Free(acct, distinct)
	if err != nil {
		return err
	}
	slots, err := mem.Alloc[int32](acct, 2<<bits.Len(uint(len(spans)))) // 1 + a number, or 0
	defer mem.Free(acct, slots)
	if err != nil {
		return err
	}
	distinct = distinct[:0]
	for i, s := range spans {
		if !t.results.Valid.Has(i) {
			continue
		}
		at := int(maphash.Bytes(seed, text(s))) & (len(slots) - 1)
		for slots[at] != 0 && !bytes.Equal(text(distinct[slots[at]-1].span), text(s)) {
			at = (at + 1) & (len(slots) - 1)
		}
		if slots[at] == 0 {
			distinct = append(distinct, entry{s, int32(len(distinct))})
			slots[at] = int32(len(distinct))
		}
		t.codes[i] = slots[at] - 1
	}
	slices.SortFunc(distinct, func(a, b entry) int { return bytes.Compare(text(a.span), text(b.span)) })
	codes := slots // by number
	codes[0] = 0
	for code, x := range distinct {
		spans[code], codes[x.number] = x.span, int32(code)
	}
	for i, number := range t.codes {
		t.codes[i] = codes[number]
	}
	*values = values.Slice(0, max(1, len(distinct)))
	return nil
}

// domain returns what holds for the results, given what holds for the column.
func (t *table) domain(in flow.Domain) flow.Domain {
	v := &t.results
	return flow.Domain{NoNulls: !t.hasNull && (in.NoNulls || !v.IsNull(t.entries)), Bounds: v.Bounds, Dict: v.Dict}
}

func (t *table) free(acct *mem.Account) {
	if t.column != nil {
		t.column.Free()
	}
	mem.Free(acct, t.codes)
}

package expr

import (
	"bytes"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const (
	maxDictTable  = 1 << 20 // entries
	maxRangeTable = 1 << 16
	// rowsPerEntry is how many rows must use a table over a range to repay it,
	// and entriesPerRow how far a dictionary may outnumber the rows seen with it.
	rowsPerEntry  = 4
	entriesPerRow = 8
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

	// A condition is often true, or else false, for just one run of a dictionary's codes.
	isRun, truth bool
	first, last  int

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
		if t.entries > maxDictTable || in.Rows != flow.Unknown && int64(t.entries) > max(in.Rows, vec.BatchRows) {
			return nil, nil
		}
	case d.Bounds.Known && e.costly && span < maxRangeTable && int64(span+1)*rowsPerEntry <= in.Rows:
		t.base, t.entries = d.Bounds.Min, int(span+1)
	default:
		return nil, nil
	}
	if err := t.fill(p, e, true); err != nil {
		// Evaluating row by row needs less memory, and gives the same answers.
		t.free(p.account())
		return nil, p.env.Ctx.Err()
	}
	p.tables[e] = t
	return t, nil
}

// fill evaluates e on every entry. If sorted, text results get a sorted dictionary.
func (t *table) fill(p *Program, e *Expr, sorted bool) error {
	var inputType types.Type
	e.Walk(func(x *Expr) bool {
		if x.Op == OpColumn {
			inputType = x.Type
		}
		return true
	})
	ev := (&Program{env: p.env, sets: p.sets}).Evaluator()
	defer ev.Close()
	b := newBuilder(ev)
	b.direct = true
	root := b.value(e)

	t.column = vec.NewColumn(p.account(), e.Type)
	failed := make(vec.Mask, vec.Words(t.entries+1))
	batch := vec.Batch{Cols: make([]*vec.Vector, e.reads+1)}
	var buf vec.Buffer
	for lo := 0; lo <= t.entries; lo += batch.Len {
		batch.Cols[e.reads] = t.inputs(&buf, inputType, lo, min(lo+vec.BatchRows, t.entries))
		batch.Len = batch.Cols[e.reads].Len
		ev.start(&batch)
		ev.failed.Fill(batch.Len, false)
		v := root.eval(nil)
		if ev.err != nil {
			return ev.err
		}
		if err := p.env.Ctx.Err(); err != nil {
			return err
		}
		failed.CopyFrom(lo, ev.failed, 0, batch.Len)
		if err := t.column.Append(v); err != nil {
			return err
		}
	}
	if t.results = *t.column.Vector(); !none(failed, t.entries+1) {
		t.failed = failed
	}
	t.summarise()
	if e.Type.IsBytes() {
		return t.encode(p.account(), sorted)
	}
	if e.Type.Kind == types.Boolean {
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
	lo, hi := int64(1<<63-1), int64(-1<<63)
	for i := range v.Len {
		if !v.Valid.Has(i) {
			continue
		}
		x := v.Int128(i)
		if !x.IsInt64() {
			return
		}
		lo, hi = min(lo, x.Int64()), max(hi, x.Int64())
	}
	if v.Bounds = vec.Between(lo, hi); lo > hi {
		v.Bounds = vec.Between(0, 0)
	}
}

func (t *table) findRun() {
	if t.input == nil || t.failed != nil || t.hasNull || !t.results.IsNull(t.entries) {
		return
	}
	truths := vec.Data[int8](&t.results)[:t.entries]
	for _, value := range []int8{1, 0} {
		if t.first = slices.Index(truths, value); t.first < 0 {
			continue
		}
		for t.last = len(truths) - 1; truths[t.last] != value; {
			t.last--
		}
		if !slices.Contains(truths[t.first:t.last], 1-value) {
			t.isRun, t.truth = true, value == 1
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

// sortDistinct cuts values down to the distinct valid results, in order, and sets the codes.
func (t *table) sortDistinct(acct *mem.Account, values *vec.Vector) error {
	spans := vec.Data[vec.Span](values)
	type entry struct {
		span vec.Span
		row  int32
	}
	order, err := mem.Alloc[entry](acct, len(spans))
	if err != nil {
		return err
	}
	defer mem.Free(acct, order)
	order = order[:0]
	for i, s := range spans {
		if t.results.Valid.Has(i) {
			order = append(order, entry{s, int32(i)})
		}
	}
	compare := func(a, b entry) int {
		return bytes.Compare(values.Heap[a.span.Off:][:a.span.Len], values.Heap[b.span.Off:][:b.span.Len])
	}
	slices.SortFunc(order, compare)
	code := 0
	for i, x := range order {
		if i > 0 && compare(order[i-1], x) != 0 {
			code++
		}
		spans[code], t.codes[x.row] = x.span, int32(code)
	}
	*values = values.Slice(0, code+1)
	return nil
}

// domain returns what holds for the results, given what holds for the column.
func (t *table) domain(in flow.Domain) flow.Domain {
	v := &t.results
	return flow.Domain{NoNulls: !t.hasNull && (in.NoNulls || !v.IsNull(t.entries)), Bounds: v.Bounds, Dict: v.Dict}
}

func (t *table) free(acct *mem.Account) {
	t.column.Free()
	mem.Free(acct, t.codes)
}

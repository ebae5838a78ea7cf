package expr

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// results is an expression's values for some values of its one column.
type results struct {
	column *vec.Column
	failed vec.Mask // those that raise an error; nil if none does
}

func (r *results) append(v *vec.Vector, failed vec.Mask) error {
	at := r.column.Len()
	if failed != nil && !none(failed, v.Len) || r.failed != nil {
		r.failed = append(r.failed, make(vec.Mask, vec.Words(at+v.Len)-len(r.failed))...)
		if failed != nil {
			r.failed.CopyFrom(at, failed, 0, v.Len)
		}
	}
	return r.column.Append(v)
}

func (r *results) free() {
	if r.column != nil {
		r.column.Free()
	}
}

// filler evaluates an expression of one column on values that are not a batch's.
type filler struct {
	ev     *Evaluator
	root   node
	input  types.Type
	batch  vec.Batch
	buf    vec.Buffer // for the values
	narrow vec.Buffer // for the results
}

func newFiller(p *Program, e *Expr) *filler {
	f := &filler{ev: (&Program{env: p.env, sets: p.sets}).Evaluator(), batch: vec.Batch{Cols: make([]*vec.Vector, e.reads+1)}}
	e.Walk(func(x *Expr) bool {
		if x.Op == OpColumn {
			f.input = x.Type
		}
		return true
	})
	b := newBuilder(f.ev)
	b.direct = true
	f.root = b.value(e)
	return f
}

// add appends the results for at most a batch of values.
func (f *filler) add(to *results, values *vec.Vector) error {
	f.batch.Cols[len(f.batch.Cols)-1], f.batch.Len = values, values.Len
	f.ev.start(&f.batch)
	f.ev.failed.Fill(values.Len, false)
	v := f.root.eval(nil)
	if err := cmp.Or(f.ev.err, f.ev.prog.env.Ctx.Err()); err != nil {
		return err
	}
	if v.Phys == vec.I64 && v.IsFlat() { // narrow results stay in the cache
		if b := f.narrow.Measure(v); b.Known {
			v = f.narrow.Convert(v, vec.Narrowest(b.Min, b.Max))
		}
	}
	return to.append(v, f.ev.failed)
}

// filling is a table in the making, which any number of workers may help with. None waits for another.
type filling struct {
	table  *table
	e      *Expr
	sorted bool
	parts  []results

	used          atomic.Int64 // entries that workers have computed for themselves
	claims, ended atomic.Int64
	abandoned     atomic.Bool // for want of memory or time
	done          atomic.Pointer[table]
}

func newFilling(t *table, e *Expr, sorted bool) *filling {
	return &filling{table: t, e: e, sorted: sorted, parts: make([]results, t.entries/partEntries+1)}
}

// help fills parts until none is left to claim. Whoever ends the last sets done.
func (f *filling) help(p *Program) {
	if f.claims.Load() >= int64(len(f.parts)) {
		return
	}
	w := newFiller(p, f.e)
	defer w.ev.Close()
	for k := f.claims.Add(1) - 1; k < int64(len(f.parts)); k = f.claims.Add(1) - 1 {
		if !f.abandoned.Load() && f.fillPart(w, int(k)) != nil {
			f.abandoned.Store(true)
		}
		if f.ended.Add(1) < int64(len(f.parts)) {
			continue
		}
		if f.abandoned.Load() || f.table.assemble(p.account(), f.parts, f.sorted) != nil {
			f.table.free(p.account())
		} else {
			f.done.Store(f.table)
		}
		for i := range f.parts {
			f.parts[i].free()
		}
	}
}

func (f *filling) fillPart(w *filler, k int) error {
	t, part := f.table, &f.parts[k]
	part.column = vec.NewColumn(w.ev.prog.account(), f.e.Type)
	for lo := k * partEntries; lo < min((k+1)*partEntries, t.entries+1); lo += w.batch.Len {
		if err := w.add(part, t.inputs(&w.buf, w.input, lo, min(lo+vec.BatchRows, t.entries))); err != nil {
			return err
		}
	}
	return nil
}

// memo is one worker's results for those entries of a dictionary that its rows have used.
type memo struct {
	results
	filler *filler
	places []uint32 // of each entry's result; 0, which has the result for NULL, until it is used
	fresh  []uint32
}

func newMemo(p *Program, e *Expr, entries int) (m *memo, err error) {
	m = &memo{results: results{column: vec.NewColumn(p.account(), e.Type)}, filler: newFiller(p, e)}
	if m.places, err = mem.Alloc[uint32](p.account(), entries); err != nil {
		return m, err
	}
	return m, m.filler.add(&m.results, m.filler.buf.Values(m.filler.input, []vec.Value{vec.NullOf(m.filler.input)}))
}

// learn computes the entries that the given rows are the first to use.
func (m *memo) learn(dict *vec.Dict, codes, rows []uint32) error {
	m.fresh = m.fresh[:0]
	for _, i := range rows {
		if place := &m.places[codes[i]]; *place == 0 {
			*place, m.fresh = uint32(m.column.Len()+len(m.fresh)), append(m.fresh, codes[i])
		}
	}
	for part := range slices.Chunk(m.fresh, vec.BatchRows) {
		values := m.filler.buf.Gather(dict.Values, part)
		if values.Type, values.Valid = m.filler.input, nil; values.Type.IsBytes() {
			for i, span := range vec.Data[vec.Span](values)[:len(part)] {
				part[i] = span.Off
			}
			for offsets := range slices.Chunk(part, simd.PrefetchRows) {
				simd.Prefetch(values.Heap, 1, offsets)
				simd.Prefetch(values.Heap[min(len(values.Heap), 64):], 1, offsets)
			}
		}
		if err := m.filler.add(&m.results, values); err != nil {
			return err
		}
	}
	return nil
}

func (m *memo) free() {
	m.results.free()
	mem.Free(m.filler.ev.prog.account(), m.places)
	m.filler.ev.Close()
}

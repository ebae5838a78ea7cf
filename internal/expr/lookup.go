package expr

import (
	"math/bits"

	"github.com/sumac/sumac/internal/vec"
)

// lookup computes an expression of one column from a table where it has one,
// and otherwise directly. The table is the program's, or is built for a
// dictionary once enough rows have arrived with it.
type lookup struct {
	ev *Evaluator
	e  *Expr

	// One of these is the direct way.
	node      node
	predicate predicate

	table *table
	fixed bool      // the table is the program's
	dict  *vec.Dict // the last to arrive
	seen  int       // rows that came with it, or -1 if its table could not be built

	entries   []uint32
	results   vec.Dict
	input     Operand
	flat, buf vec.Buffer
	bad       vec.Mask
	truth     truthTest
}

func (b *builder) looksUp(e *Expr) bool {
	if b.ev.prog.tables[e] != nil {
		return b.current != e
	}
	return e.Op == OpCall && e.reads >= 0 && !b.direct && b.ev.prog.labels[e] == nil
}

// lookup returns a lookup for e, whose direct way buildDirect sets.
func (b *builder) lookup(e *Expr, buildDirect func(*lookup)) *lookup {
	defer b.scope()()
	l := &lookup{ev: b.ev, e: e, table: b.ev.prog.tables[e], truth: truthTest{ev: b.ev}}
	l.fixed = l.table != nil
	direct, current := b.direct, b.current
	b.direct, b.current = true, e
	buildDirect(l)
	b.direct, b.current = direct, current
	b.ev.lookups = append(b.ev.lookups, l)
	return l
}

// find returns the table for column v, or nil.
func (l *lookup) find(v *vec.Vector, sel vec.Mask) *table {
	if l.fixed {
		return l.table
	}
	if v.Dict == nil || v.Const {
		return nil
	}
	if v.Dict != l.dict {
		l.drop()
		l.dict, l.seen = v.Dict, 0
	}
	if entries := v.Dict.Values.Len; l.table == nil && l.seen >= 0 && entries <= maxDictTable {
		if l.seen += sel.Count(v.Len); l.seen*entriesPerRow >= entries {
			l.table = &table{input: v.Dict, entries: entries}
			if l.table.fill(l.ev.prog, l.e, false) != nil {
				l.drop() // short of memory: the direct way gives the same answers
				l.seen = -1
			}
		}
	}
	return l.table
}

func (l *lookup) drop() {
	if l.table != nil && !l.fixed {
		l.table.free(l.ev.prog.account())
		l.table = nil
	}
}

func (l *lookup) eval(sel vec.Mask) *vec.Vector {
	v := l.ev.batch.Cols[l.e.reads]
	if t := l.find(v, sel); t != nil {
		return l.gather(t, v, sel)
	}
	return l.node.eval(sel)
}

func (l *lookup) test(sel vec.Mask) (yes, known vec.Mask) {
	v := l.ev.batch.Cols[l.e.reads]
	t := l.find(v, sel)
	switch {
	case t == nil:
		return l.predicate.test(sel)
	case !t.isRun:
		return l.truth.masks(l.gather(t, v, sel))
	}
	markInts(&l.truth.yes, v, int64(t.first), int64(t.last), !t.truth)
	return l.truth.yes.And(l.truth.yes, v.Valid, v.Len), v.Valid
}

// gather looks up every row of v.
func (l *lookup) gather(t *table, v *vec.Vector, sel vec.Mask) *vec.Vector {
	if t.input != nil && v.Valid == nil && t.failed == nil && !t.hasNull && t.results.Dict == nil {
		// The results are then just another dictionary for v's codes.
		l.results.Values = &t.results
		return l.buf.Flatten(&vec.Vector{Type: t.results.Type, Phys: v.Phys, Len: v.Len, Data: v.Data, Dict: &l.results})
	}
	n, null := v.Len, uint32(t.entries)
	if t.input != nil {
		l.entries = vec.Codes(l.entries, v)
	} else {
		v = l.flat.Flatten(v)
		l.input.Vector, l.entries = v, vec.Resize(l.entries, n)
		for i, x := range l.input.Ints().Data {
			// Rows that are not selected may be out of range.
			l.entries[i] = uint32(min(uint64(x-t.base), uint64(null)))
		}
	}
	if v.Valid != nil {
		for w := range vec.Words(n) {
			for rest := ^v.Valid[w] & vec.Mask(nil).Word(w, n); rest != 0; rest &= rest - 1 {
				l.entries[w<<6+bits.TrailingZeros64(rest)] = null
			}
		}
	}
	if t.failed != nil {
		l.raise(t, sel)
	}
	if t.hasNull {
		return l.buf.Gather(&t.results, l.entries)
	}
	results := t.results
	results.Valid = nil
	out := l.buf.Gather(&results, l.entries)
	if t.results.IsNull(t.entries) {
		out.Valid = v.Valid
	}
	return out
}

// raise takes the direct way for the selected rows whose entry failed, to get their error.
func (l *lookup) raise(t *table, sel vec.Mask) {
	n := len(l.entries)
	bad := l.bad.Fill(n, false)
	for i, entry := range l.entries {
		if t.failed.Has(int(entry)) && sel.Has(i) {
			bad.Set(i)
		}
	}
	switch {
	case none(bad, n):
	case l.node != nil:
		l.node.eval(bad)
	default:
		l.predicate.test(bad)
	}
}

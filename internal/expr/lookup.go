package expr

import (
	"math/bits"
	"sort"
	"strings"

	"github.com/sumac/sumac/internal/vec"
)

// A dictionary's entries are remembered once a worker has had a row for one in
// memoFrom of them, and all are computed, which is quicker for each, once one in
// tableFrom has been.
const memoFrom, tableFrom = 256, 8

// lookup computes an expression of one column from a table where it has one. The
// table is the program's, or is filled for a dictionary whose rows use enough
// of its entries. Until then, each entry that is used is computed once.
type lookup struct {
	ev *Evaluator
	e  *Expr

	// One of these is the direct way.
	node      node
	predicate predicate

	table   *table
	fixed   bool      // the table is the program's
	dict    *vec.Dict // the last to arrive
	filling *filling  // of its table
	shared  bool      // the filling is the program's
	memo    *memo
	seen    int // rows that came with it, or -1 if there is no memory for a memo
	run     run // where a comparison holds in it, if it is sorted

	entries, rows, places []uint32
	results               vec.Dict
	input                 Operand
	flat, buf             vec.Buffer
	live                  vec.Mask
	truth                 truthTest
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

// turnTo forgets all about any other dictionary.
func (l *lookup) turnTo(dict *vec.Dict) {
	if dict == l.dict {
		return
	}
	l.drop()
	l.dict, l.seen, l.run = dict, 0, searchSorted(l.e, dict)
	l.filling = l.ev.prog.fillings[l.e]
	if l.shared = l.filling != nil && l.filling.table.input == dict; !l.shared {
		l.filling = newFilling(&table{input: dict, entries: dict.Values.Len}, l.e, false)
	}
}

// find returns the table for column v. Failing that, it brings any memo up to date.
func (l *lookup) find(v *vec.Vector, sel vec.Mask) *table {
	if l.fixed {
		return l.table
	}
	if v.Dict == nil || v.Const {
		l.dropMemo()
		return nil
	}
	if l.turnTo(v.Dict); l.table != nil {
		return l.table
	}
	entries, rows := v.Dict.Values.Len, sel.Count(v.Len)
	if l.seen >= 0 {
		l.seen += rows
	}
	if l.memo == nil {
		l.filling.used.Add(int64(rows))
	}
	if l.filling.used.Load()*tableFrom >= int64(entries) && entries <= maxDictTable {
		l.filling.help(l.ev.prog)
	}
	if l.table = l.filling.done.Load(); l.table != nil {
		l.dropMemo()
	} else if l.e.costly && l.seen*memoFrom >= entries && l.remember(v, sel) != nil {
		l.dropMemo() // short of memory: the direct way gives the same answers
		l.seen = -1
	}
	return l.table
}

func (l *lookup) remember(v *vec.Vector, sel vec.Mask) (err error) {
	if l.memo == nil {
		if l.memo, err = newMemo(l.ev.prog, l.e, v.Dict.Values.Len); err != nil {
			return err
		}
	}
	l.entries, l.rows = vec.Codes(l.entries, v), l.live.And(sel, v.Valid, v.Len).Rows(l.rows, v.Len)
	err = l.memo.learn(v.Dict, l.entries, l.rows)
	l.filling.used.Add(int64(len(l.memo.fresh)))
	return err
}

// recall is gather from the memo.
func (l *lookup) recall(v *vec.Vector, sel vec.Mask) *vec.Vector {
	l.places = vec.Resize(l.places, v.Len)
	clear(l.places)
	for _, i := range l.rows {
		l.places[i] = l.memo.places[l.entries[i]]
	}
	l.entries, l.places = l.places, l.entries
	if l.memo.failed != nil {
		l.raise(l.memo.failed, sel)
	}
	return l.buf.Gather(l.memo.column.Vector(), l.entries)
}

func (l *lookup) dropMemo() {
	if l.memo != nil {
		l.memo.free()
		l.memo = nil
	}
}

func (l *lookup) drop() {
	if l.dropMemo(); l.fixed {
		return
	}
	if l.table != nil && !l.shared {
		l.table.free(l.ev.prog.account())
	}
	l.table, l.dict = nil, nil
}

func (l *lookup) eval(sel vec.Mask) *vec.Vector {
	v := l.ev.batch.Cols[l.e.reads]
	if t := l.find(v, sel); t != nil {
		return l.gather(t, v, sel)
	} else if l.memo != nil {
		return l.recall(v, sel)
	}
	return l.node.eval(sel)
}

func (l *lookup) test(sel vec.Mask) (yes, known vec.Mask) {
	v := l.ev.batch.Cols[l.e.reads]
	if !l.fixed && v.Dict != nil && !v.Const {
		if l.turnTo(v.Dict); l.run.known {
			return l.run.test(&l.truth.yes, v)
		}
	}
	switch t := l.find(v, sel); {
	case t != nil && t.run.known:
		return t.run.test(&l.truth.yes, v)
	case t != nil:
		return l.truth.masks(l.gather(t, v, sel))
	case l.memo != nil:
		return l.truth.masks(l.recall(v, sel))
	}
	return l.predicate.test(sel)
}

// run is a condition that is true, or else false, for just one stretch of a dictionary's codes.
type run struct {
	known, truth bool
	first, last  int
}

func (r run) test(yes *vec.Mask, v *vec.Vector) (_, known vec.Mask) {
	markInts(yes, v, int64(r.first), int64(r.last), !r.truth)
	return yes.And(*yes, v.Valid, v.Len), v.Valid
}

// searchSorted finds the run of a comparison of text or integers with a constant, without reading the whole dictionary.
func searchSorted(e *Expr, dict *vec.Dict) run {
	r, ok := comparisons[e.Name]
	if !ok || r.nullIsValue || !dict.Sorted || !e.Args[0].Type.IsBytes() && (!e.Args[0].Type.IsInteger() || !e.Args[1].Type.IsInteger()) {
		return run{}
	}
	column, constant := e.Args[0], e.Args[1]
	if column.Op == OpConst {
		column, constant, r.swap = constant, column, !r.swap
	}
	if column.Op != OpColumn || constant.Op != OpConst {
		return run{}
	}
	n := dict.Values.Len
	below, found := sort.Find(n, func(i int) int {
		if column.Type.IsInteger() {
			return constant.Value.Int.Cmp(dict.Values.Int128(i))
		}
		return strings.Compare(constant.Value.Text, Borrow(dict.Values.Bytes(i)))
	})
	above := below
	if found {
		above++
	}
	switch {
	case !r.less:
		return run{true, !r.negate, below, above - 1}
	case r.swap:
		return run{true, !r.negate, above, n - 1}
	}
	return run{true, !r.negate, 0, below - 1}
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
		l.raise(t.failed, sel)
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
func (l *lookup) raise(failed, sel vec.Mask) {
	n := len(l.entries)
	bad := l.live.Fill(n, false)
	for i, entry := range l.entries {
		if failed.Has(int(entry)) && sel.Has(i) {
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

package store

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// constrains reports whether a rule bears on any of some columns.
func (s *Spec) constrains(columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool {
		return s.Rule(column).NotNull || slices.ContainsFunc(s.Indexes, func(x Index) bool { return x.Unique() && slices.Contains(x.Columns, column) })
	})
}

// enforce holds some rows to the rules on some columns, or on all if those are nil.
func (t *Table) enforce(env *flow.Env, rows selection, columns []int) error {
	if err := t.requireValues(env, &t.Spec, rows, columns); err != nil {
		return err
	}
	for i, x := range t.Indexes {
		if columns == nil || slices.ContainsFunc(columns, func(column int) bool { return slices.Contains(x.Columns, column) }) {
			if err := t.requireUnique(env, i, rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// requireValues fails if one of the rows has a NULL where a Spec allows none.
func (t *Table) requireValues(env *flow.Env, rules *Spec, rows selection, columns []int) error {
	for column, rule := range rules.Rules {
		if !rule.NotNull || columns != nil && !slices.Contains(columns, column) || !t.mayHaveNull(rows, column) {
			continue
		}
		in, err := (&Reading{Table: t, only: rows, apart: true}).Scan(env, format.Request{Columns: []int{column}})
		if err != nil {
			return err
		}
		err = flow.Drain(env, in, func(_ int, b *vec.Batch) error {
			for i := range b.Len {
				if b.Sel.Has(i) && b.Cols[0].IsNull(i) {
					return fault.New(fault.Constraint, "column %q of %q is NOT NULL, so it cannot hold NULL", t.Fields[column].Name, t.Name)
				}
			}
			return nil
		})
		if in.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) mayHaveNull(rows selection, column int) bool {
	for i := range t.parts {
		switch p := &t.parts[i]; {
		case rows[i].none():
		case slices.ContainsFunc(p.patches[column], func(x *patch) bool { return x != nil && x.values.Valid != nil }):
			return true
		case p.data.loose != nil:
			if p.data.loose[column].Valid != nil {
				return true
			}
		case p.data.load() != nil || p.data.cols[column].nulls > 0:
			return true
		}
	}
	return false
}

// requireUnique fails if an index is unique, and one of the rows shares its key with any other.
func (t *Table) requireUnique(env *flow.Env, index int, rows selection) error {
	if !t.Indexes[index].Unique() {
		return nil
	}
	probes := 0
	for i := range rows {
		if probes += len(rows[i].rows); rows[i].all {
			probes += t.parts[i].data.rows
		}
	}
	keys, err := t.openKeys(index, probes)
	if err != nil {
		return err
	}
	const block = 16 << 10
	for i := range t.parts {
		n := len(rows[i].rows)
		if rows[i].all {
			n = t.parts[i].data.rows
		}
		if err := env.Pool.For((n+block-1)/block, env.Pool.Threads(), func(_, b int) error {
			return keys.prober().requireUnique(i, &rows[i], interval{b * block, min(n, (b+1)*block)})
		}); err != nil {
			return err
		}
	}
	return nil
}

// tableKeys is a unique index of one version, ready to be probed.
type tableKeys struct {
	table *Table
	Index
	parts []*ordering // nil for a loose part
	// strays is, by key, the rows that no lookup has in the right place: those whose
	// key is patched and, unless there are few probes, those that are loose.
	strays     []stray
	hasLoose   bool
	nullsMatch bool
}

type stray struct {
	key []vec.Value
	rowRef
}

// rowRef is a row of one of a table's parts.
type rowRef struct{ part, row int }

var noRowRef = rowRef{-1, -1}

// openKeys prepares for about so many probes.
func (t *Table) openKeys(index, probes int) (_ *tableKeys, err error) {
	const fewProbes = 32
	k := &tableKeys{table: t, Index: t.Indexes[index], parts: make([]*ordering, len(t.parts)), hasLoose: probes > fewProbes}
	for i := range t.parts {
		p := &t.parts[i]
		if p.data.loose == nil {
			if k.parts[i], err = p.ordering(index, k.Columns); err != nil {
				return nil, err
			}
		}
	}
	reader := k.prober()
	for i := range t.parts {
		p := &t.parts[i]
		rows := p.patches.rowsOf(k.Columns)
		if p.data.loose != nil && k.hasLoose {
			rows = sequence(0, p.data.rows)
		}
		for _, row := range rows {
			if at := (rowRef{i, int(row)}); !p.deleted.has(at.row) {
				k.strays = append(k.strays, stray{reader.keyOf(nil, at), at})
			}
		}
	}
	seq.SortStableFunc(k.strays, func(a, b stray) int { return compareKeys(a.key, b.key) })
	return k, reader.err
}

func hasNull(key []vec.Value) bool {
	for i := range key {
		if key[i].Null {
			return true
		}
	}
	return false
}

func compareKeys(a, b []vec.Value) int {
	for i := range a {
		if c := compareValues(&a[i], &b[i]); c != 0 {
			return c
		}
	}
	return 0
}

// compareValues is Value.Compare, without copying integers.
func compareValues(x, y *vec.Value) int {
	if x.Null || y.Null {
		return x.Compare(*y)
	}
	return compare(x, y)
}

// prober is one worker's use of tableKeys. Its methods may fault, and keep their first error.
type prober struct {
	*tableKeys
	hints []int // by part: where the last search ended, for keys that ascend
	cellReader
	one, wide vec.Buffer
}

func (k *tableKeys) prober() *prober {
	return &prober{tableKeys: k, hints: slices.Repeat([]int{-1}, len(k.parts))}
}

// keyOf appends the key that a row has now.
func (p *prober) keyOf(key []vec.Value, at rowRef) []vec.Value {
	part := &p.table.parts[at.part]
	for i, column := range p.Columns {
		switch x, j := part.patches[column].find(at.row); {
		case x != nil:
			key = append(key, peek(x.values, j))
		case part.data.loose != nil:
			key = append(key, peek(part.data.loose[column], at.row))
		default:
			key = slices.Grow(key, 1)[:len(key)+1]
			p.read(&key[len(key)-1], p.parts[at.part].keys[i], at.row)
		}
	}
	return key
}

// stands reports whether a row is there, and has the key that its segment gives it.
func (p *prober) stands(at rowRef) bool {
	part := &p.table.parts[at.part]
	return !part.deleted.has(at.row) && !slices.ContainsFunc(p.Columns, func(column int) bool {
		x, _ := part.patches[column].find(at.row)
		return x != nil
	})
}

// find returns a row other than self that has a key, or noRowRef. It leaves out the
// lookup of the part skip.
func (p *prober) find(key []vec.Value, self rowRef, skip int) rowRef {
	if !p.nullsMatch && hasNull(key) {
		return noRowRef
	}
	from := sort.Search(len(p.strays), func(i int) bool { return compareKeys(p.strays[i].key, key) >= 0 })
	for _, s := range p.strays[from:] {
		if compareKeys(s.key, key) != 0 {
			break
		}
		if s.rowRef != self {
			return s.rowRef
		}
	}
	for i, o := range p.parts {
		if o == nil && !p.hasLoose {
			if at := p.findLoose(i, key, self); at != noRowRef {
				return at
			}
		}
		if o == nil || i == skip {
			continue
		}
		p.hints[i] = p.seek(o, key, p.hints[i])
		for place := p.hints[i]; place < o.count && p.compareAt(o, place, key) == 0 && p.err == nil; place++ {
			if at := (rowRef{i, p.rowAt(o, place)}); at != self && p.stands(at) {
				return at
			}
		}
	}
	return noRowRef
}

// findLoose reads through a loose part. The bytes of the first column rule out most rows.
func (p *prober) findLoose(part int, key []vec.Value, self rowRef) rowRef {
	cols := p.table.parts[part].data.loose
	first := cols[p.Columns[0]]
	var raw []byte
	byBytes := !key[0].Null && !first.Type.IsFloat() && first.Type.Kind != types.Interval
	if byBytes {
		raw = rawBytes(p.wide.Convert(p.one.Values(first.Type, key[:1]), first.Phys), 0)
	}
rows:
	for row := range first.Len {
		if byBytes && !bytes.Equal(raw, rawBytes(first, row)) {
			continue
		}
		for i, column := range p.Columns {
			if x := peek(cols[column], row); compareValues(&x, &key[i]) != 0 {
				continue rows
			}
		}
		if at := (rowRef{part, row}); at != self && p.stands(at) {
			return at
		}
	}
	return noRowRef
}

// requireUnique checks a range of some rows of a part. It takes a whole part in the
// order of its keys, so that a repeat within it is a neighbour.
func (p *prober) requireUnique(part int, rows *chosen, places interval) error {
	o, source := p.parts[part], &p.table.parts[part]
	skip := -1
	if rows.all && o != nil && source.deleted.count == 0 && len(source.patches) == 0 {
		skip = part
	}
	var key []vec.Value
	for place := places.lo; place < places.hi && p.err == nil; place++ {
		at := rowRef{part, place}
		if !rows.all {
			at.row = int(rows.rows[place])
		} else if o != nil {
			at.row = p.rowAt(o, place)
		}
		if source.deleted.has(at.row) {
			continue
		}
		key = p.keyOf(key[:0], at)
		repeats := skip >= 0 && place > 0 && p.compareAt(o, place-1, key) == 0 && !hasNull(key)
		if (repeats || p.find(key, at, skip) != noRowRef) && p.err == nil {
			return p.table.errDuplicate(p.Index, key)
		}
	}
	return p.err
}

func (s *Spec) errDuplicate(x Index, key []vec.Value) error {
	names, values := make([]string, len(key)), make([]string, len(key))
	for i, column := range x.Columns {
		names[i], values[i] = s.Fields[column].Name, key[i].String()
	}
	kind := [...]string{UniqueIndex: "unique index", UniqueKey: "UNIQUE constraint", PrimaryKey: "PRIMARY KEY"}[x.Kind]
	return fault.New(fault.Constraint, "the %s %q of %q allows only one row with (%s) = (%s)",
		kind, x.Name, s.Name, strings.Join(names, ", "), strings.Join(values, ", "))
}

package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func conflict(format string, args ...any) error {
	return fault.New(fault.Conflict, "the transaction is in conflict with another, and can be tried again: "+format, args...)
}

// catchUp makes an optimistic transaction the only writer. It then sees the latest
// tables, and none of its changes.
func (tx *Tx) catchUp(ctx context.Context, stored bool) error {
	latest, err := tx.exclude(ctx, stored)
	if err != nil {
		return err
	}
	latest.used = maps.Clone(tx.used)
	tx.earlier, tx.Snapshot = tx.Snapshot, latest.inherit(tx.Snapshot)
	return tx.mayChange(!stored)
}

// Prepare readies an optimistic transaction for Commit: it waits for the other
// writers, and applies its changes to what they have made of the tables.
func (tx *Tx) Prepare(env *flow.Env) error {
	type step struct {
		name
		base, mine item
	}
	var steps []step
	stored := false
	for n, mine := range tx.own {
		if base := tx.committed(n); base != mine {
			steps, stored = append(steps, step{n, base, mine}), stored || !n.temp
		}
	}
	if len(steps) == 0 {
		tx.Restore(new(Snapshot))
		return nil
	}
	// The states of views sort first and so come last: a conflict is to name their table.
	seq.SortFunc(steps, func(a, b step) int { return cmp.Compare(b.folded, a.folded) })
	if err := tx.catchUp(env.Ctx, stored); err != nil {
		return err
	}
	alone := !slices.ContainsFunc(steps, func(s step) bool { return tx.committed(s.name) != s.base })
	var edited []step
	observed := map[name]bool{} // the states that reapplying brings up to date again
	for _, s := range steps {
		head, mine := tx.committed(s.name), s.mine
		if !s.base.exists() {
			if err := tx.mayClaim(s.name, mine); err != nil {
				return err
			}
		}
		base := s.base.table
		switch sameRules := base != nil && mine.table != nil && mine.table.defined == base.defined; {
		case alone:
		case observed[s.name]:
			continue
		case sameRules && (head.table == nil || head.table.defined != base.defined):
			return conflict("table %q was altered or dropped", base.Name)
		case sameRules && !base.isStates():
			edited = append(edited, s)
			for _, view := range base.Views {
				states := s.name
				states.folded = nameOf(tableKind, false, StatesName(view)).folded
				observed[states] = true
			}
			continue
		case head == s.base, s.kind == SequenceObject && head.exists() && s.base.exists(): // which a drawing replaces
		case base == nil || head.table == nil || head.table.content != base.content:
			return conflict("%s %q was changed", s.kind, cmp.Or(s.base, mine).text())
		case mine.table != nil:
			var err error
			if mine.table, err = tx.revive(env, mine.table, head.table); err != nil {
				return err
			}
		}
		tx.set(s.name, mine)
	}
	for _, s := range edited {
		restore := tx.As(s.owner)
		err := tx.reapply(env, s.base.table, s.mine.table)
		if restore(); err != nil {
			return err
		}
	}
	return nil
}

// mayClaim checks that a table and a view have not been given one name at once.
func (tx *Tx) mayClaim(n name, x item) error {
	if n.kind > ViewObject {
		return nil
	}
	n.kind = ViewObject - n.kind
	if _, dropped := tx.earlier.own[n]; !dropped && tx.committed(n).exists() {
		return conflict("a %s named %q was made", n.kind, x.text())
	}
	return nil
}

// revive returns t with copies of the files that a merge has since removed.
func (tx *Tx) revive(env *flow.Env, t, head *Table) (_ *Table, err error) {
	live := map[string]bool{}
	addFiles(live, head)
	keep := func(s **segment) {
		old := *s
		if err != nil || old == nil || !old.stored() || live[old.name] || tx.unpublished[old.name] {
			return
		}
		*s, err = tx.writeSegment(env, old.rows, old.shape, old.copyTo)
	}
	parts := slices.Clone(t.parts)
	for i := range parts {
		p := &parts[i]
		p.id, p.lookups = newPartID(), slices.Clone(p.lookups)
		keep(&p.data)
		for j := range p.lookups {
			keep(&p.lookups[j].rows)
			keep(&p.lookups[j].keys)
		}
	}
	if err != nil {
		return nil, err
	}
	return tx.draft(t.with(parts)), nil
}

// reapply does to the latest version of a table what turned base into mine.
func (tx *Tx) reapply(env *flow.Env, base, mine *Table) error {
	head := tx.use(tx.get(base.name()).table)
	r := &rebaser{env: env, base: base, mine: mine, head: head, doomed: partRows{}}
	defer func() { env.Mem.Release(r.reserved) }()
	if err := r.locate(tx.updates[base.name()]); err != nil {
		return err
	}
	if err := r.requireUnchanged(); err != nil {
		return err
	}
	if _, err := tx.remove(env, head.Name, r.doomed); err != nil {
		return err
	}
	err := r.update(tx)
	if err == nil {
		err = r.insert(tx)
	}
	if e, ok := err.(*fault.Error); ok && e.Kind == fault.Constraint { //nolint:errorlint // it is made here
		return conflict("%s", e.Msg)
	}
	return err
}

// rebaser carries one transaction's changes from the version that it read to the latest.
type rebaser struct {
	env              *flow.Env
	base, mine, head *Table
	doomed           partRows // of head
	columns          []int    // that were updated
	reserved         int64

	// The ids of the rows that were deleted or updated, and then of the latter alone.
	inBase, inHead   []int64
	updated, patched []int64 // in head, and in mine
}

func (r *rebaser) lost() error { return conflict("a row of %q was changed or deleted", r.base.Name) }

// locate finds in head the rows of base that the transaction deleted or updated.
func (r *rebaser) locate(u *updates) error {
	if u == nil {
		u = new(updates)
	}
	r.columns = u.columns
	var orders [3]*rowOrder
	marks := make([]rowMarks, len(r.head.parts))
	for i := range r.base.parts {
		p, kept := &r.base.parts[i], r.mine.partWith(r.base.parts[i].id)
		var rows []uint32
		if kept < 0 {
			rows = sequence(0, p.data.rows)
		} else {
			rows = r.mine.parts[kept].deleted.minus(p.deleted).union(u.rows[p.id]).appendRows(nil)
		}
		const bytesPerRow = 40
		if err := r.env.Mem.Reserve(int64(len(rows)) * bytesPerRow); err != nil {
			return err
		}
		r.reserved += int64(len(rows)) * bytesPerRow
		rows = slices.DeleteFunc(rows, func(row uint32) bool { return int(row) >= p.data.rows || p.deleted.has(int(row)) })
		if len(rows) == 0 {
			continue
		}
		for k, t := range [...]*Table{r.base, r.head, r.mine} {
			var err error
			if orders[k], err = t.order(); err != nil {
				return err
			}
		}
		first := len(r.inBase)
		for _, row := range rows {
			r.inBase = append(r.inBase, orders[0].idOf(i, int(row)))
		}
		r.inHead = append(r.inHead, make([]int64, len(rows))...)
		if err := r.follow(p, rows, orders[1], r.inBase[first:], r.inHead[first:]); err != nil {
			return err
		}
		for k, row := range rows {
			id := r.inHead[first+k]
			if kept >= 0 && !r.mine.parts[kept].deleted.has(int(row)) {
				r.updated, r.patched = append(r.updated, id), append(r.patched, orders[2].idOf(kept, int(row)))
				continue
			}
			s := orders[1].stretchOf(id)
			at, now := s.part, s.row+int(id-s.id)
			if marks[at] == nil {
				marks[at] = newMarks(r.head.parts[at].data.rows)
			}
			marks[at].mark(now)
		}
	}
	for at, m := range marks {
		r.doomed[r.head.parts[at].id] = m.set()
	}
	return nil
}

// follow sets inHead to the ids in head of some rows of a part of base, whose ids there are inBase.
// A checkpoint by another process breaks the route. Then a file still tells its rows, and a key any.
func (r *rebaser) follow(p *part, rows []uint32, head *rowOrder, inBase, inHead []int64) error {
	route, known := r.base.routeTo(r.head)
	start := p.id
	if !known {
		at := slices.IndexFunc(r.head.parts, func(q part) bool { return p.data.stored() && q.data.name == p.data.name })
		if at < 0 {
			return r.followKeys(inBase, inHead)
		}
		start = r.head.parts[at].id
	}
	for k, row := range rows {
		id, now, ok := route.follow(start, int(row))
		at := r.head.partWith(id)
		if !ok || at < 0 || r.head.parts[at].deleted.has(now) {
			return r.lost()
		}
		inHead[k] = head.idOf(at, now)
	}
	return nil
}

func (r *rebaser) followKeys(inBase, inHead []int64) error {
	index := slices.IndexFunc(r.base.Indexes, func(x Index) bool { return x.Kind == PrimaryKey })
	if index < 0 {
		index = slices.IndexFunc(r.base.Indexes, Index.Unique)
	}
	if index < 0 {
		return conflict("table %q was changed and rewritten by another process, and has no key to tell its rows by", r.base.Name)
	}
	keys, err := r.head.Keys(r.env, index, int64(len(inBase)), false)
	if err != nil {
		return err
	}
	defer keys.Close()
	columns := r.base.Indexes[index].Columns
	reader, _, err := r.base.FetchFew(r.env, columns)
	if err != nil {
		return err
	}
	defer reader.Close()
	finder, cols := keys.Finder(), make([]*vec.Vector, len(r.base.Fields))
	for lo := 0; lo < len(inBase); lo += vec.BatchRows {
		hi := min(len(inBase), lo+vec.BatchRows)
		values, err := reader.Read(inBase[lo:hi])
		if err != nil {
			return err
		}
		for i, column := range columns {
			cols[column] = values[i]
		}
		if err := finder.Find(cols, inHead[lo:hi]); err != nil {
			return err
		}
	}
	if slices.Contains(inHead, Absent) {
		return r.lost()
	}
	return nil
}

// requireUnchanged fails if a row that the transaction wrote has other values now.
// Comparing values needs no history of who wrote what, in this process or another.
func (r *rebaser) requireUnchanged() error {
	if len(r.inBase) == 0 || r.base.content == r.head.content {
		return nil
	}
	columns := r.base.allColumns().Columns
	then, _, err := (&Reading{Table: r.base, apart: true}).Fetch(r.env, columns)
	if err != nil {
		return err
	}
	defer then.Close()
	now, _, err := (&Reading{Table: r.head, apart: true}).Fetch(r.env, columns)
	if err != nil {
		return err
	}
	defer now.Close()
	var bufs [2]vec.Buffer
	for lo := 0; lo < len(r.inBase); lo += vec.BatchRows {
		hi := min(len(r.inBase), lo+vec.BatchRows)
		was, err := then.Read(r.inBase[lo:hi])
		if err != nil {
			return err
		}
		is, err := now.Read(r.inHead[lo:hi])
		if err != nil {
			return err
		}
		for column := range columns {
			phys := vec.PhysOf(was[column].Type)
			a, b := bufs[0].Convert(was[column], phys), bufs[1].Convert(is[column], phys)
			for i := range hi - lo {
				if !sameCell(a, i, b, i) {
					return r.lost()
				}
			}
		}
	}
	return nil
}

func (r *rebaser) update(tx *Tx) error {
	// Rows whose partition changed were deleted and added.
	columns := slices.DeleteFunc(slices.Clone(r.columns), func(column int) bool { return slices.Contains(r.base.PartitionBy, column) })
	if len(r.updated) == 0 || len(columns) == 0 {
		return nil
	}
	reader, _, err := (&Reading{Table: r.mine, apart: true}).Fetch(r.env, columns)
	if err != nil {
		return err
	}
	defer reader.Close()
	info := flow.Info{Rows: int64(len(r.updated))}
	for _, column := range columns {
		info.Types = append(info.Types, portable.Packed(r.base.Fields[column].Type))
	}
	info.Types = append(info.Types, types.Of(types.BigInt))
	in := flow.Generate(r.env, info, func() flow.Filler {
		return func(first int64, n int) ([]*vec.Vector, error) {
			cols, err := reader.Read(r.patched[first:][:n])
			ids := vec.Flat(types.Of(types.BigInt), vec.I64, r.updated[first:][:n])
			return append(slices.Clip(cols), &ids), err
		}
	})
	_, err = tx.Update(r.env, r.head, columns, fewerWorkers{in, 1}, nil)
	return err
}

// insert adds the transaction's own parts as they are, and its loose rows one by one.
func (r *rebaser) insert(tx *Tx) error {
	for _, p := range r.mine.parts {
		first := 0
		if i := r.base.partWith(p.id); i >= 0 {
			first = r.base.parts[i].data.rows
		}
		if first == p.data.rows {
			continue
		}
		loose := p.looseFrom(first)
		if p.data.loose != nil && loose == nil {
			continue
		}
		after, added := tx.add(tx.get(r.base.name()).table, p, loose)
		if err := tx.admit(r.env, after, added); err != nil {
			return err
		}
	}
	return nil
}

// looseFrom returns the rows of a loose part from first on, as they are now. It
// returns nil if there are none, or the part is not loose.
func (p *part) looseFrom(first int) (cols []*vec.Vector) {
	if p.data.loose == nil {
		return nil
	}
	rows := slices.DeleteFunc(sequence(first, p.data.rows-first), func(row uint32) bool { return p.deleted.has(int(row)) })
	if len(rows) == 0 {
		return nil
	}
	for column, v := range p.data.loose {
		if x := p.patches[column].page(0); x != nil {
			v = x.over(&patch{sequence(0, v.Len), v}).values
		}
		cols = append(cols, ownRows(v, rows))
	}
	return cols
}

package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

// In accounts, id names a row for good, and code is a second key, which can change.
var accounts = Spec{
	Name: "accounts",
	Fields: []types.Field{
		{Name: "id", Type: bigint}, {Name: "region", Type: bigint}, {Name: "code", Type: types.Of(types.Varchar)}, {Name: "balance", Type: bigint},
	},
	Indexes: []Index{{Name: "pk", Columns: []int{0}, Kind: PrimaryKey}, {Name: "codes", Columns: []int{1, 2}, Kind: UniqueKey}},
}

func account(id, region, code, balance int) row {
	return row{vec.IntOf(bigint, int64(id)), vec.IntOf(bigint, int64(region)), vec.TextOf(fmt.Sprint("c", code)), vec.IntOf(bigint, int64(balance))}
}

func hasRepeatedCode(rows []row) bool {
	seen := map[string]bool{}
	for _, x := range rows {
		seen[x[1].String()+x[2].Text] = true
	}
	return len(seen) < len(rows)
}

func idOf(x row) int64 { return x[0].Int.Int64() }

func placeOf(rows []row, id int64) int {
	return slices.IndexFunc(rows, func(x row) bool { return idOf(x) == id })
}

// session is an open transaction, and a model of what it sees.
type session struct {
	h          *harness
	tx         *Tx
	base, rows []row
	written    map[int64]bool
}

// commitTo returns the rows after s commits on top of others, or false for a conflict.
func (s *session) commitTo(rows []row) ([]row, bool) {
	rows = slices.Clone(rows)
	for _, id := range slices.Sorted(maps.Keys(s.written)) {
		was, is, mine := placeOf(s.base, id), placeOf(rows, id), placeOf(s.rows, id)
		switch {
		case was < 0:
		case is < 0 || !sameRows(s.base[was:][:1], rows[is:][:1]):
			return nil, false
		case mine < 0:
			rows = slices.Delete(rows, is, is+1)
		default:
			rows[is] = s.rows[mine]
		}
	}
	for _, x := range s.rows {
		if placeOf(s.base, idOf(x)) < 0 {
			rows = append(rows, x)
		}
	}
	return rows, !hasRepeatedCode(rows)
}

// step makes one random change, and reports whether that broke a key.
func (s *session) step(r *rand.Rand, env *flow.Env, serial *int) (broke bool, err error) {
	var where []format.Predicate
	if len(s.rows) > 0 {
		lo := int(idOf(s.rows[r.IntN(len(s.rows))]))
		where = []format.Predicate{idIs(format.GreaterEqual, lo), idIs(format.Less, lo+1+r.IntN(2)*r.IntN(2)*r.IntN(20))}
	}
	kind := r.IntN(5)
	if kind < 3 {
		for _, x := range keepPassing(s.rows, where) {
			s.written[idOf(x)] = true
		}
	}
	switch kind {
	case 0:
		s.rows = slices.DeleteFunc(slices.Clone(s.rows), func(x row) bool { return passes(x, where) })
		err = remove(env, s.tx, "accounts", where)
	case 1, 2:
		columns, code := [][]int{{3}, {2, 3}}[kind-1], r.IntN(3000)
		*serial++
		next := func(x row) row {
			y := account(int(idOf(x)), int(x[1].Int.Int64()), code+int(idOf(x)), *serial)
			if kind == 1 {
				y[2] = x[2]
			}
			return y
		}
		s.rows = slices.Clone(s.rows)
		for i, x := range s.rows {
			if passes(x, where) {
				s.rows[i] = next(x)
			}
		}
		err = update(env, s.tx, "accounts", columns, where, next)
	default:
		var rows []row
		for range 1 + r.IntN(2)*r.IntN(16) {
			*serial++
			rows = append(rows, account(*serial, r.IntN(3), r.IntN(3000), 0))
		}
		s.rows = slices.Concat(s.rows, rows)
		err = errOf(s.tx.Insert(env, "accounts", streamOf(env, accounts.Fields, rows)))
	}
	return hasRepeatedCode(s.rows), err
}

// TestTransactionsAgainstModel interleaves transactions of two processes, and merges.
func TestTransactionsAgainstModel(t *testing.T) {
	seeds, outcomes := 8**rounds, map[string]int{}
	if testing.Short() {
		seeds = 4
	}
	for seed := range seeds {
		r, spec, dir := rand.New(rand.NewPCG(uint64(seed), 7)), accounts, ""
		if seed%2 == 1 {
			spec.PartitionBy = []int{1}
		}
		if seed%8 < 2 {
			dir = t.TempDir()
		}
		dbs := []*harness{newHarness(t, dir, 0)}
		if dir != "" {
			dbs = append(dbs, newHarness(t, dir, 0))
		}
		for _, h := range dbs {
			h.looseRows, h.merger.paused = 8, true
		}
		check(dbs[0].create(spec, nil))
		m := &isolationModel{r: r, spec: spec, dbs: dbs, outcomes: outcomes}
		for step := range 300 {
			if err := dbs[0].statement(m.step); err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
		for _, s := range m.sessions {
			if s != nil {
				s.tx.Close()
			}
		}
		if dir != "" {
			requireTidy(t, newHarness(t, dir, 0), dir)
		}
	}
	for _, outcome := range []string{"commit", "conflict", "broken key", "merge"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no %s among %v", outcome, outcomes)
		}
	}
}

type isolationModel struct {
	r        *rand.Rand
	spec     Spec
	dbs      []*harness
	sessions [4]*session
	rows     []row
	serial   int
	outcomes map[string]int
}

func (m *isolationModel) sorted(rows []row) []row {
	return slices.SortedStableFunc(slices.Values(rows), m.spec.compareRows)
}

func (m *isolationModel) step(env *flow.Env) error {
	r := m.r
	h, slot := m.dbs[r.IntN(len(m.dbs))], &m.sessions[r.IntN(len(m.sessions))]
	s := *slot
	switch {
	case r.IntN(8) == 0:
		before := h.table("accounts").stamp
		if _, err := h.merger.merge(h.table("accounts").name()); err != nil {
			return err
		}
		if h.table("accounts").stamp != before {
			m.outcomes["merge"]++
		}
	case s == nil:
		*slot = &session{h: h, tx: must(h.BeginOptimistic()), base: m.rows, rows: m.rows, written: map[int64]bool{}}
	case r.IntN(3) == 0:
		*slot = nil
		defer s.tx.Close()
		want, ok := s.commitTo(m.rows)
		err := s.tx.Prepare(env)
		switch {
		case err == nil && ok:
			m.rows = want
			m.outcomes["commit"]++
			check(s.tx.Commit())
		case fault.Is(err, fault.Conflict) && !ok:
			m.outcomes["conflict"]++
			s.tx.Close()
		default:
			return fmt.Errorf("the commit should pass: %v; it gives %w", ok, err)
		}
	default:
		broke, err := s.step(r, env, &m.serial)
		if broke != fault.Is(err, fault.Constraint) || !broke && err != nil {
			return fmt.Errorf("a key is broken: %v; the change gives %w", broke, err)
		}
		if s.tx.EndStatement(); broke {
			m.outcomes["broken key"]++
			s.tx.Close()
			*slot = nil
		} else if got := must(readAll(env, s.tx.Table("accounts"), nil)); !sameRows(got, m.sorted(s.rows)) {
			return fmt.Errorf("a transaction sees %v, want %v", got, m.sorted(s.rows))
		}
	}
	if got := must(h.read("accounts", nil)); !sameRows(got, m.sorted(m.rows)) {
		return fmt.Errorf("the table has %v, want %v", got, m.sorted(m.rows))
	}
	return nil
}

// TestWritersAndMergesAtOnce has each writer count up a row of its own and one that all share.
func TestWritersAndMergesAtOnce(t *testing.T) {
	const writers, rounds = 4, 60
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	h.looseRows, h.hasty = 8, true
	check(h.create(accounts, []row{account(0, 0, 0, 0)}))
	bump := func(env *flow.Env, tx *Tx, id int) error {
		return update(env, tx, "accounts", []int{3}, []format.Predicate{idIs(format.Equal, id)}, func(x row) row {
			return account(0, 0, 0, int(x[3].Int.Int64())+1)
		})
	}
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for round := range rounds {
				id := 1 + w*rounds + round
				check(h.insert("accounts", []row{account(id, 0, id, 0)}))
				for err := conflict(""); err != nil; {
					err = h.statement(func(env *flow.Env) error {
						tx := must(h.BeginOptimistic())
						defer tx.Close()
						check(bump(env, tx, id))
						check(bump(env, tx, 0))
						if err := tx.Prepare(env); err != nil {
							return err
						}
						return tx.Commit()
					})
					if !fault.Is(err, fault.Conflict) {
						check(err)
					}
				}
			}
		})
	}
	wg.Wait()
	h.Close()
	h = newHarness(t, dir, 0)
	rows := must(h.read("accounts", nil))
	if len(rows) != 1+writers*rounds || rows[0][3].Int.Int64() != writers*rounds || slices.ContainsFunc(rows[1:], func(x row) bool { return x[3].Int.Int64() != 1 }) {
		t.Errorf("got %v", rows)
	}
	if parts := len(h.table("accounts").parts); parts > 12 {
		t.Errorf("%d parts are left unmerged", parts)
	}
	requireTidy(t, h, dir)
}

// TestDefinitionsConflict commits a change to a table's definition after, or before, another.
func TestDefinitionsConflict(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	h.merger.paused = true
	check(h.create(ledger, nil))
	for i := range 4 {
		check(h.insert("ledger", ledgerRows(5*i, 5*i+5)))
	}
	race := func(mine func(*flow.Env, *Tx) error, other func() error) error {
		return h.statement(func(env *flow.Env) error {
			tx := must(h.BeginOptimistic())
			defer tx.Close()
			check(mine(env, tx))
			check(other())
			if err := tx.Prepare(env); err != nil {
				return err
			}
			return tx.Commit()
		})
	}
	index := func(name string) func(*flow.Env, *Tx) error {
		return func(env *flow.Env, tx *Tx) error {
			return tx.AddIndex(env, "ledger", Index{Name: name, Columns: []int{0}})
		}
	}
	view := func(_ *flow.Env, tx *Tx) error { return tx.SetView(View{Name: "v"}) }
	if err := race(index("a"), func() error { return errOf(h.merger.merge(ledger.name())) }); err != nil {
		t.Errorf("an index against a merge: %v", err)
	}
	for what, err := range map[string]error{
		"an index against an insert": race(index("b"), func() error { return h.insert("ledger", ledgerRows(20, 21)) }),
		"an insert against an index": race(func(env *flow.Env, tx *Tx) error {
			return errOf(tx.Insert(env, "ledger", streamOf(env, ledger.Fields, ledgerRows(0, 1))))
		}, func() error { return h.index("c", "ledger", 1) }),
		"a view against a table": race(view, func() error { return h.create(Spec{Name: "V", Fields: ledger.Fields}, nil) }),
	} {
		if !fault.Is(err, fault.Conflict) {
			t.Errorf("%s: %v", what, err)
		}
	}
	if got := must(newHarness(t, dir, 0).read("ledger", nil)); !sameRows(got, ledgerRows(0, 21)) {
		t.Errorf("got %v", got)
	}
	requireTidy(t, h, dir)
}

// TestRowsAreFollowedPastACheckpoint has another process fill the log while a transaction is open.
func TestRowsAreFollowedPastACheckpoint(t *testing.T) {
	keyless := accounts
	keyless.Indexes = nil
	for _, c := range []struct {
		spec          Spec
		loose         int
		other         int // the row that the other process deletes
		merge, passes bool
	}{
		{accounts, looseRows, 0, true, true}, {accounts, 0, 0, true, true}, {accounts, looseRows, 2, false, false},
		{keyless, 0, 0, false, true}, {keyless, 0, 2, false, false}, {keyless, looseRows, 0, false, false},
	} {
		dir := t.TempDir()
		mine, other := newHarness(t, dir, 0), newHarness(t, dir, 0)
		mine.looseRows, mine.merger.paused, other.merger.paused = c.loose, true, true
		rows := seq.Map(seq.Ints(5), func(i int) row { return account(i, 0, i, 0) })
		check(mine.create(c.spec, nil))
		check(mine.insert("accounts", rows))
		err := mine.statement(func(env *flow.Env) error {
			tx := must(mine.BeginOptimistic())
			defer tx.Close()
			check(remove(env, tx, "accounts", []format.Predicate{idIs(format.Equal, 3)}))
			check(update(env, tx, "accounts", []int{3}, []format.Predicate{idIs(format.Equal, 2)}, func(row) row { return account(2, 0, 2, 99) }))
			check(other.delete("accounts", idIs(format.Equal, c.other)))
			check(other.write(func(env *flow.Env, tx *Tx) error {
				if check(other.rewriteManifest()); c.merge {
					return tx.Vacuum(env, "accounts")
				}
				return nil
			}))
			if err := tx.Prepare(env); err != nil {
				return err
			}
			return tx.Commit()
		})
		got := must(other.read("accounts", nil))
		if c.passes && (err != nil || !sameRows(got, []row{rows[1], account(2, 0, 2, 99), rows[4]})) || !c.passes && !fault.Is(err, fault.Conflict) {
			t.Errorf("%+v gives %v, and the rows %v", c, err, got)
		}
	}
}

// TestFindKeys looks up keys of every type, singly and by fences, in parts of every sort.
func TestFindKeys(t *testing.T) {
	for seed, typ := range sample.Types {
		if typ.IsNested() {
			continue
		}
		r, h := rand.New(rand.NewPCG(uint64(seed), 8)), newHarness(t, []string{"", t.TempDir()}[seed%2], 0)
		spec := Spec{Name: "t", Fields: []types.Field{{Name: "a", Type: typ}, {Name: "b", Type: bigint}}}
		spec.Indexes, h.looseRows = []Index{{Name: "k", Columns: []int{0, 1}, Kind: UniqueKey}}, 20
		rows := randomRows(r, spec.Fields, 600)
		for i, x := range rows {
			x[1] = vec.IntOf(bigint, int64(i))
		}
		check(h.create(spec, rows[:390]))
		check(h.insert("t", rows[390:400]))
		check(h.write(func(env *flow.Env, tx *Tx) error {
			cols := make([]*vec.Vector, 2)
			for c, f := range spec.Fields {
				cols[c] = vec.FromValues(f.Type, seq.Map(rows, func(x row) vec.Value { return x[c] }))
			}
			for _, lookups := range []int64{1, 600} {
				keys, ids := must(tx.Table("t").Keys(env, 0, lookups, true)), make([]int64, len(rows))
				check(keys.Finder().Find(cols, ids))
				keys.Close()
				for i, id := range ids {
					if i < 400 && id != int64(i) || i >= 400 && id != Absent {
						t.Errorf("%v, for %d: row %d is found at %d", typ, lookups, i, id)
					}
				}
			}
			return nil
		}))
	}
}

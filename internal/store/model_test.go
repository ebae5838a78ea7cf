package store

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

var rounds = flag.Int("rounds", 1, "multiplies the seeds of the model tests")

type row = []vec.Value

var bigint = types.Of(types.BigInt)

func must[T any](x T, err error) T {
	check(err)
	return x
}

// check panics, so that helpers and child processes need no testing.T.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// harness is a database and the settings of its statements.
type harness struct {
	*DB
	threads int
	tuning  flow.Tuning
	hasty   bool // a write does not wait for the merges that it starts
}

// table returns the current version, which must not be changing.
func (h *harness) table(name string) *Table {
	snapshot := must(h.Snapshot())
	defer snapshot.Close()
	return snapshot.Table(name)
}

// newHarness opens a database that must have given everything back when the test ends.
func newHarness(t testing.TB, dir string, limit int64) *harness {
	budget := mem.NewBudget(limit, t.TempDir())
	h := &harness{DB: must(Open(dir, budget)), threads: 2, tuning: flow.Tuning{MorselRows: 64}}
	h.looseRows = 0
	t.Cleanup(func() {
		h.Close()
		if budget.Trim(); budget.Used() != 0 || len(h.segments)+len(h.versions)+len(h.mapped) != 0 {
			t.Errorf("after Close: %d bytes, %d segments, %d versions", budget.Used(), len(h.segments), len(h.versions))
		}
	})
	return h
}

// statement runs fn with an account, which fn must leave empty if it succeeds.
func (h *harness) statement(fn func(env *flow.Env) error) error {
	acct := h.budget.Begin()
	defer acct.Close()
	err := fn(flow.NewEnv(flow.WithTuning(context.Background(), h.tuning), h.threads, acct))
	if err == nil && acct.Used() != 0 {
		panic("a statement kept " + mem.Size(acct.Used()))
	}
	return err
}

func (h *harness) write(fn func(env *flow.Env, tx *Tx) error) error {
	if !h.hasty {
		defer h.merger.running.Wait()
	}
	return h.statement(func(env *flow.Env) error {
		tx, err := h.Begin(env.Ctx)
		if err != nil {
			return err
		}
		defer tx.Close()
		if err := tx.Verify(fn(env, tx)); err != nil {
			return err
		}
		return tx.Commit()
	})
}

// streamOf gives the rows in a random one of the forms that vectors may take.
func streamOf(env *flow.Env, fields []types.Field, rows []row) flow.Stream {
	r := rand.New(rand.NewPCG(uint64(len(rows)), 1))
	cols, domains := make([]*vec.Vector, len(fields)), make([]flow.Domain, len(fields))
	for i, f := range fields {
		values := make([]vec.Value, len(rows))
		for j := range rows {
			values[j] = rows[j][i]
		}
		if cols[i] = vec.FromValues(f.Type, values); len(rows) > 0 {
			domains[i] = sample.Domain(r, f.Type, values)
			cols[i] = sample.Vector(r, f.Type, values, domains[i])
		}
	}
	return flow.FromVectors(env, cols, len(rows), domains, nil)
}

func (h *harness) create(spec Spec, rows []row) error {
	return h.write(func(env *flow.Env, tx *Tx) error {
		_, err := tx.Create(env, spec, true, streamOf(env, spec.Fields, rows))
		return err
	})
}

func (h *harness) insert(name string, rows []row) error {
	return h.write(func(env *flow.Env, tx *Tx) error {
		_, err := tx.Insert(env, name, streamOf(env, tx.Table(name).Fields, rows))
		return err
	})
}

func (h *harness) index(name, table string, column int) error {
	return h.write(func(env *flow.Env, tx *Tx) error {
		return tx.AddIndex(env, table, Index{Name: name, Columns: []int{column}})
	})
}

func (h *harness) delete(name string, where ...format.Predicate) error {
	return h.write(func(env *flow.Env, tx *Tx) error { return remove(env, tx, name, where) })
}

func remove(env *flow.Env, tx *Tx, name string, where []format.Predicate) error {
	t := tx.Table(name)
	req := t.allColumns()
	req.Where, req.RowIDs = where, true
	in, err := t.Scan(env, req)
	if err != nil {
		return err
	}
	return errOf(tx.DeleteRows(env, t, filtered{in, where}))
}

func passes(r row, where []format.Predicate) bool {
	return !slices.ContainsFunc(where, func(p format.Predicate) bool {
		x := r[p.Column]
		if x.Null || len(p.Values) == 0 {
			return x.Null != (p.Op == format.IsNull)
		}
		among := slices.ContainsFunc(p.Values, func(y vec.Value) bool { return x.Compare(y) == 0 })
		c := x.Compare(p.Values[0])
		return !map[format.Op]bool{
			format.Equal: among, format.NotEqual: !among,
			format.Less: c < 0, format.LessEqual: c <= 0, format.Greater: c > 0, format.GreaterEqual: c >= 0,
		}[p.Op]
	})
}

func rowAt(b *vec.Batch, i int) (r row) {
	for _, v := range b.Cols {
		r = append(r, v.Value(i))
	}
	return r
}

type filtered struct {
	flow.Stream
	where []format.Predicate
}

type filteredCursor struct {
	flow.Cursor
	where []format.Predicate
}

func (f filtered) Cursor() (flow.Cursor, error) {
	return filteredCursor{must(f.Stream.Cursor()), f.where}, nil
}

func (c filteredCursor) Next() (*vec.Batch, error) {
	b, err := c.Cursor.Next()
	if b == nil {
		return nil, err
	}
	out := *b
	out.Sel = make(vec.Mask, vec.Words(b.Len))
	for i := range b.Len {
		if b.Sel.Has(i) && passes(rowAt(b, i), c.where) {
			out.Sel.Set(i)
		}
	}
	return &out, nil
}

// readAll returns what a scan gives, having held each batch to the stream's promises.
func readAll(env *flow.Env, src format.Source, where []format.Predicate) ([]row, error) {
	req := (&Spec{Fields: src.Schema()}).allColumns()
	req.Where = where
	return readRequest(env, src, req)
}

func readRequest(env *flow.Env, src format.Source, req format.Request) ([]row, error) {
	s, err := src.Scan(env, req)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	morsels := make([][]row, s.Info().Morsels)
	err = flow.Drain(env, s, func(_ int, b *vec.Batch) error {
		m := b.Pos / flow.Start(1)
		morsels[m] = append(morsels[m], keptRows(b, s.Info())...)
		return nil
	})
	return slices.Concat(morsels...), err
}

// keptRows returns the selected rows of a batch that keeps its stream's promises.
func keptRows(b *vec.Batch, info flow.Info) (rows []row) {
	for i := range b.Len {
		if !b.Sel.Has(i) {
			continue
		}
		rows = append(rows, rowAt(b, i))
		for j, v := range b.Cols {
			d := info.Domain(j)
			if d.Dict != nil && v.Dict != d.Dict || d.NoNulls && v.IsNull(i) || !within(v, i, d.Bounds) || !within(v, i, v.Bounds) {
				panic("a batch breaks its stream's promise")
			}
		}
	}
	return rows
}

func within(v *vec.Vector, i int, b vec.Bounds) bool {
	return !b.Known || v.IsNull(i) || v.Int128(i).IsInt64() && b.Min <= v.Int64(i) && v.Int64(i) <= b.Max
}

func (h *harness) read(name string, keys []int, where ...format.Predicate) (rows []row, err error) {
	snapshot, err := h.Snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	if snapshot.Table(name) == nil {
		return nil, nil
	}
	err = h.statement(func(env *flow.Env) (err error) {
		rows, err = readAll(env, &Reading{Table: snapshot.Table(name), Keys: keys}, where)
		return err
	})
	return rows, snapshot.Verify(err)
}

func sameRows(a, b []row) bool {
	return slices.EqualFunc(a, b, func(x, y row) bool { return slices.EqualFunc(x, y, sample.Same) })
}

func difference(got, want []row) string {
	for i := range min(len(got), len(want)) {
		if !sameRows(got[i:][:1], want[i:][:1]) {
			return fmt.Sprintf("row %d is %q, want %q", i, got[i], want[i])
		}
	}
	return fmt.Sprintf("%d rows, want %d", len(got), len(want))
}

func randomRows(r *rand.Rand, fields []types.Field, n int) []row {
	rows := make([]row, n)
	for _, f := range fields {
		values := sample.Values(r, f.Type, n, r.IntN(2) == 0)
		if r.IntN(3) == 0 {
			slices.SortFunc(values, vec.Value.Compare)
		}
		for i, x := range values {
			rows[i] = append(rows[i], x)
		}
	}
	return rows
}

func randomWhere(r *rand.Rand, fields []types.Field, rows []row) (where []format.Predicate) {
	for range 1 + r.IntN(2) {
		p := format.Predicate{Column: r.IntN(len(fields)), Op: format.Op(r.IntN(int(format.IsNotNull) + 1))}
		for p.Op < format.IsNull && (len(p.Values) == 0 || p.Op == format.Equal && r.IntN(2) == 0) {
			x := sample.Value(r, fields[p.Column].Type)
			if len(rows) > 0 && r.IntN(4) > 0 {
				x = rows[r.IntN(len(rows))][p.Column]
			}
			if p.Values = append(p.Values, x); x.Null {
				p.Op, p.Values = format.IsNull, nil
			}
		}
		where = append(where, p)
	}
	return where
}

func keepPassing(rows []row, where []format.Predicate) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(x row) bool { return !passes(x, where) })
}

// TestAgainstModel applies random changes to a table and to a slice of rows.
func TestAgainstModel(t *testing.T) {
	typs := append(slices.Clone(sample.Types), sample.Nested[0], sample.Nested[len(sample.Nested)-1])
	seeds := 2 * len(typs) * *rounds
	if testing.Short() {
		seeds = len(typs)
	}
	for seed := range seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 5))
		spec := Spec{Name: "t", Fields: []types.Field{
			{Name: "a", Type: typs[seed%len(typs)]}, {Name: "b", Type: typs[r.IntN(len(typs))]}, {Name: "c", Type: types.Of(types.Varchar)},
		}}
		spec.PartitionBy = slices.DeleteFunc(r.Perm(3)[:r.IntN(2)*r.IntN(3)], spec.isNested)
		dir := ""
		if r.IntN(2) == 0 {
			dir = t.TempDir()
		}
		h := newHarness(t, dir, 0)
		h.looseRows = r.IntN(3) * r.IntN(100)
		model := randomRows(r, spec.Fields, r.IntN(500))
		check(h.create(spec, model))
		slices.SortStableFunc(model, spec.compareRows)
		for step := range 16 {
			h.threads = 1 + r.IntN(5)
			h.tuning = flow.Tuning{BatchRows: 1 + r.IntN(100), MorselRows: 1 + r.IntN(200), Spill: r.IntN(6) == 0}
			model = randomChange(r, h, spec, model)
			slices.SortStableFunc(model, spec.compareRows)
			if got := must(h.read("t", r.Perm(3)[:r.IntN(3)])); !sameRows(got, model) {
				t.Fatalf("seed %d, step %d, %v: %s", seed, step, spec, difference(got, model))
			}
			check(h.fetchAtRandom(r, "t", randomWhere(r, spec.Fields, model)))
			for range 3 {
				where := randomWhere(r, spec.Fields, model)
				if got := keepPassing(must(h.read("t", nil, where...)), where); !sameRows(got, keepPassing(model, where)) {
					t.Fatalf("seed %d, step %d: where %v gives %v", seed, step, where, got)
				}
			}
		}
		if dir != "" {
			check(h.statement(func(env *flow.Env) error { return errOf(Check(env, dir)) }))
			if got := must(newHarness(t, dir, 0).read("t", nil)); !sameRows(got, model) {
				t.Fatalf("seed %d: reopened as %v, want %v", seed, got, model)
			}
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

// compareRows orders rows by partition.
func (s *Spec) compareRows(x, y row) int {
	for _, column := range s.PartitionBy {
		if c := x[column].Compare(y[column]); c != 0 {
			return c
		}
	}
	return 0
}

// update sets some columns, in each row that passes, to those that next gives for it.
func update(env *flow.Env, tx *Tx, name string, columns []int, where []format.Predicate, next func(row) row) error {
	t := tx.Table(name)
	req := t.allColumns()
	req.Where, req.RowIDs = where, true
	rows, err := readRequest(env, t, req)
	if err != nil {
		return err
	}
	var fields []types.Field
	for _, column := range columns {
		fields = append(fields, t.Fields[column])
	}
	var values []row
	for _, x := range keepPassing(rows, where) {
		var picked row
		for to, i := next(x[:len(x)-1]), 0; i < len(columns); i++ {
			picked = append(picked, to[columns[i]])
		}
		values = append(values, append(picked, x[len(x)-1]))
	}
	slices.Reverse(values)
	return errOf(tx.Update(env, t, columns, streamOf(env, append(fields, types.Field{Type: bigint}), values), nil))
}

func randomUpdate(r *rand.Rand, h *harness, spec Spec, model []row) (after []row) {
	where, columns := randomWhere(r, spec.Fields, model), r.Perm(3)[:1+r.IntN(2)]
	fresh, n := randomRows(r, spec.Fields, len(model)), 0
	check(h.write(func(env *flow.Env, tx *Tx) error {
		return update(env, tx, "t", columns, where, func(row) row { n++; return fresh[n-1] })
	}))
	var moved []row
	for _, x := range model {
		y := slices.Clone(x)
		if passes(x, where) {
			for _, column := range columns {
				y[column] = fresh[0][column]
			}
			fresh = fresh[1:]
		}
		if spec.compareRows(x, y) != 0 {
			moved = append(moved, y)
			continue
		}
		for _, column := range spec.PartitionBy {
			y[column] = x[column] // of two values that are equal as keys, the old one stays
		}
		after = append(after, y)
	}
	return append(after, moved...)
}

func randomChange(r *rand.Rand, h *harness, spec Spec, model []row) []row {
	switch r.IntN(9) {
	case 0:
		where := randomWhere(r, spec.Fields, model)
		check(h.delete("t", where...))
		return slices.DeleteFunc(model, func(x row) bool { return passes(x, where) })
	case 1, 2:
		columns := slices.DeleteFunc(r.Perm(3), spec.isNested)
		columns = columns[:min(len(columns), 1+r.IntN(2))]
		check(h.write(func(env *flow.Env, tx *Tx) error {
			name := spec.Fields[columns[0]].Name
			if tx.Indexed(name) != nil {
				return tx.DropIndex(name)
			}
			return tx.AddIndex(env, "T", Index{Name: name, Columns: columns})
		}))
		return model
	case 3, 4:
		return randomUpdate(r, h, spec, model)
	}
	rows := randomRows(r, spec.Fields, r.IntN(2<<r.IntN(8)))
	check(h.insert("t", rows))
	return append(model, rows...)
}

package store

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
)

// fetchAtRandom checks that the ids which a scan gives ascend, and fetch its rows.
func (h *harness) fetchAtRandom(r *rand.Rand, name string, where []format.Predicate) error {
	snapshot := must(h.Snapshot())
	defer snapshot.Close()
	table := snapshot.Table(name)
	return h.statement(func(env *flow.Env) error {
		req := table.allColumns()
		req.RowIDs, req.Where = true, where[:r.IntN(2)]
		rows, last := must(readRequest(env, table, req)), len(req.Columns)
		for i := 1; i < len(rows); i++ {
			if rows[i-1][last].Compare(rows[i][last]) >= 0 {
				return fmt.Errorf("the id of %v follows that of %v", rows[i], rows[i-1])
			}
		}
		reader, domains, err := table.Fetch(env, req.Columns)
		if err != nil {
			return err
		}
		defer reader.Close()
		for range 3 {
			var ids []int64
			var want []row
			for range min(len(rows), r.IntN(100)) {
				x := rows[r.IntN(len(rows))]
				ids, want = append(ids, x[last].Int.Int64()), append(want, x[:last])
			}
			b := &vec.Batch{Cols: must(reader.Read(ids)), Len: len(ids)}
			if got := keptRows(b, flow.Info{Domains: domains}); !sameRows(got, want) {
				return fmt.Errorf("ids %v fetch %v, want %v", ids, got, want)
			}
		}
		return nil
	})
}

func TestStatistics(t *testing.T) {
	const rows = 1_200_000
	for _, dir := range []string{"", t.TempDir()} {
		h := newHarness(t, dir, 0)
		h.tuning = flow.Tuning{}
		check(h.loadEvents(events, rows, 5000))
		snapshot := must(h.Snapshot())
		table := snapshot.Table("events")
		for column, want := range []float64{rows, 5000, 100, rows} {
			if got := table.Statistics(column); math.Abs(got.Distinct/want-1) > 0.15 || got.Coded != (column == 1) || got.Nulls != 0 {
				t.Errorf("column %d: %+v, want %v values", column, got, want)
			}
		}
		if n, label := table.Statistics(0), table.Statistics(1); !n.Ranged || n.Min.String() != "0" || n.Max.String() != "1199999" || label.Width != 12 {
			t.Errorf("got %+v and %+v", n, label)
		}
		snapshot.Close()
	}
}

func TestViewsAreKept(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	check(h.create(ledger, nil))
	set := func(v View) error { return h.write(func(_ *flow.Env, tx *Tx) error { return tx.SetView(v) }) }
	check(set(View{Name: "Recent", SQL: "FROM t"}))
	check(set(View{Name: "recent", Columns: []string{"a"}, SQL: "FROM ledger"}))
	check(set(View{Name: "passing", SQL: "FROM ledger", Temp: true}))
	if set(View{Name: "LEDGER"}) == nil || h.create(Spec{Name: "RECENT", Fields: ledger.Fields}, nil) == nil {
		t.Error("a view and a table share a name")
	}
	other := newHarness(t, dir, 0)
	snapshot := must(other.Snapshot())
	defer snapshot.Close()
	check(other.write(func(_ *flow.Env, tx *Tx) error { return tx.DropView("RECENT") }))
	if v, ok := snapshot.View("RECENT"); !ok || v.SQL != "FROM ledger" || !slices.Equal(v.Columns, []string{"a"}) || len(snapshot.ViewNames()) != 1 {
		t.Errorf("got %+v among %v", v, snapshot.ViewNames())
	}
	after := must(h.Snapshot())
	defer after.Close()
	if names := after.ViewNames(); !slices.Equal(names, []string{"passing"}) {
		t.Errorf("after the drop: %v", names)
	}
}

package store

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func scatter(i int64) uint64 {
	x := uint64(i) * 0x9e3779b97f4a7c15
	return (x ^ x>>29) * 0xbf58476d1ce4e5b9 >> 8
}

var events = Spec{Name: "events", Fields: []types.Field{
	{Name: "n", Type: bigint}, {Name: "label", Type: types.Of(types.Varchar)},
	{Name: "kind", Type: bigint}, {Name: "x", Type: types.Of(types.Double)},
}}

func appendLabel(dst []byte, n int64, labels uint64) []byte {
	return strconv.AppendUint(append(dst, "id"...), 1e9+scatter(n)%labels, 10)
}

// loadEvents streams rows that are never all in memory.
func (h *harness) loadEvents(spec Spec, rows int64, labels uint64) error {
	return h.write(func(env *flow.Env, tx *Tx) error {
		return errOf(tx.Create(env, spec, true, flow.Generate(env, flow.Info{Types: spec.shape().types, Rows: rows}, func() flow.Filler {
			bufs, cols := make([]vec.Buffer, len(spec.Fields)), make([]*vec.Vector, len(spec.Fields))
			return func(first int64, n int) ([]*vec.Vector, error) {
				for i, f := range spec.Fields {
					cols[i] = bufs[i].Reset(f.Type, vec.PhysOf(f.Type), n)
				}
				ns, kinds, xs := vec.Data[int64](cols[0]), vec.Data[int64](cols[2]), vec.Data[float64](cols[3])
				for i := range n {
					at := first + int64(i)
					ns[i], kinds[i], xs[i] = at, int64(scatter(at)%100), float64(at)/8
					bufs[1].SetTail(i, appendLabel(cols[1].Heap, at, labels))
				}
				return cols, nil
			}
		})))
	})
}

// scanning calls fn with a scan of all the table's columns.
func (h *harness) scanning(name string, keys []int, fn func(*flow.Env, flow.Stream), where ...format.Predicate) {
	snapshot := must(h.Snapshot())
	defer snapshot.Close()
	check(h.statement(func(env *flow.Env) error {
		view := &Reading{Table: snapshot.Table(name), Keys: keys}
		s := must(view.Scan(env, format.Request{Columns: view.allColumns().Columns, Where: where}))
		defer s.Close()
		fn(env, s)
		return nil
	}))
}

func (h *harness) info(name string, keys []int, where ...format.Predicate) (info flow.Info) {
	h.scanning(name, keys, func(_ *flow.Env, s flow.Stream) { info = s.Info() }, where...)
	return info
}

func TestLargeLoads(t *testing.T) {
	const rows = 200_000
	for _, c := range []struct {
		name        string
		labels      uint64
		limit       int64
		partitionBy []int
		want        vec.Phys
	}{
		{"128 labels", 128, 0, nil, vec.I8},
		{"129 labels, partitioned", 129, 0, []int{2}, vec.I16},
		{"half as many labels as rows", rows / 2, 0, nil, vec.I32},
		{"no label repeats", 1 << 50, 0, nil, vec.Spans},
		{"larger than memory", 1 << 50, 4 << 20, nil, vec.Spans},
		{"larger than memory, partitioned", 100, 3 << 20, []int{2}, vec.I8},
	} {
		t.Run(c.name, func(t *testing.T) {
			h, spec := newHarness(t, t.TempDir(), c.limit), events
			h.tuning, spec.PartitionBy = flow.Tuning{}, c.partitionBy
			check(h.loadEvents(spec, rows, c.labels))
			if parts := h.table("events").parts; len(parts) != 1 {
				t.Errorf("%d parts, the first of %d bytes", len(parts), len(parts[0].data.file))
			}
			h.threads = 1
			h.scanning("events", nil, func(env *flow.Env, s flow.Stream) {
				if d := s.Info().Domains; d[0].Bounds != vec.Between(0, rows-1) || !d[3].NoNulls || (d[1].Dict == nil) != (c.want == vec.Spans) {
					t.Errorf("domains %v", d)
				}
				count, last := 0, int64(-1)
				check(flow.Drain(env, s, func(_ int, b *vec.Batch) error {
					if v := b.Cols; v[0].Phys != vec.I32 || v[1].Phys != c.want || v[2].Phys != vec.I8 || v[3].Valid != nil {
						return fmt.Errorf("layouts %v, %v, %v", v[0].Phys, v[1].Phys, v[2].Phys)
					}
					for i := range b.Len {
						n := b.Cols[0].Int64(i)
						place := n + int64(len(c.partitionBy))*rows*b.Cols[2].Int64(i)
						if place <= last || string(b.Cols[1].Bytes(i)) != string(appendLabel(nil, n, c.labels)) || b.Cols[3].Float64(i) != float64(n)/8 {
							return fmt.Errorf("row %d is %v", count, rowAt(b, i))
						}
						count, last = count+1, place
					}
					return nil
				}))
				if count != rows {
					t.Errorf("%d rows", count)
				}
			})
		})
	}
}

func TestFewDoublesAreCoded(t *testing.T) {
	const rows = 3 * maxChunkRows
	double := types.Of(types.Double)
	for _, c := range []struct {
		name  string
		value func(row int64) float64
		want  vec.Phys
	}{
		{"128 values", func(row int64) float64 { return float64(scatter(row)%128) / 4 }, vec.I8},
		{"129 values", func(row int64) float64 { return float64(scatter(row)%129) / 4 }, vec.F64},
		{"many, but late", func(row int64) float64 { return float64(max(row, rows-5000)) }, vec.F64},
		{"few in each chunk", func(row int64) float64 { return float64(row/maxChunkRows*50 + row%50) }, vec.F64},
		{"both zeros", func(row int64) float64 { return math.Copysign(0, float64(row%2*2-1)) }, vec.F64},
		{"infinities", func(row int64) float64 { return math.Inf(int(row%2 - 1)) }, vec.I8},
		{"NaN", func(row int64) float64 { return [...]float64{-math.NaN(), 2}[row%2] }, vec.F64},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHarness(t, t.TempDir(), 0)
			h.tuning = flow.Tuning{}
			isNull := func(row int64) bool { return row < vec.BatchRows || row%7 == 0 }
			fill := func() flow.Filler {
				var buf vec.Buffer
				return func(first int64, n int) ([]*vec.Vector, error) {
					v := buf.Reset(double, vec.F64, n)
					for i := range n {
						if vec.Data[float64](v)[i] = c.value(first + int64(i)); isNull(first + int64(i)) {
							buf.SetNull(i)
						}
					}
					return []*vec.Vector{v}, nil
				}
			}
			check(h.write(func(env *flow.Env, tx *Tx) error {
				in := flow.Generate(env, flow.Info{Types: []types.Type{double}, Rows: rows}, fill)
				return errOf(tx.Create(env, Spec{Name: "t", Fields: []types.Field{{Name: "x", Type: double}}}, true, in))
			}))
			h.threads = 1
			h.scanning("t", nil, func(env *flow.Env, s flow.Stream) {
				var row int64
				check(flow.Drain(env, s, func(_ int, b *vec.Batch) error {
					for i, v := 0, b.Cols[0]; i < b.Len; i, row = i+1, row+1 {
						if v.Phys != c.want || v.IsNull(i) != isNull(row) || !isNull(row) && math.Float64bits(v.Float64(i)) != math.Float64bits(c.value(row)) {
							return fmt.Errorf("row %d is %v, in layout %d", row, v.Value(i), v.Phys)
						}
					}
					return nil
				}))
				if row != rows {
					t.Errorf("%d rows", row)
				}
			})
		})
	}
}

func TestRecurringIDsAreCodedInAnyOrder(t *testing.T) {
	const rows, run = 3 * maxChunkRows, 3 * vec.BatchRows
	bigint := types.Of(types.BigInt)
	for name, c := range map[string]struct {
		value func(row int64) int64
		coded bool
	}{
		"mixed":          {func(row int64) int64 { return (row%50 + 1) << 50 }, true},
		"in rounds":      {func(row int64) int64 { return (row%(idTrial+5000)*0x61c8864680b583eb)>>1 + 1 }, true},
		"distinct":       {func(row int64) int64 { return (row * 0x61c8864680b583eb) >> 1 }, false},
		"in runs":        {func(row int64) int64 { return (row/run + 1) << 50 }, true},
		"small, in runs": {func(row int64) int64 { return row / run }, false},
		"close, in runs": {func(row int64) int64 { return 1<<60 + row/run }, false},
	} {
		h := newHarness(t, t.TempDir(), 0)
		h.tuning, h.threads = flow.Tuning{}, 1
		check(h.write(func(env *flow.Env, tx *Tx) error {
			var buf vec.Buffer
			in := flow.Generate(env, flow.Info{Types: []types.Type{bigint}, Rows: rows}, func() flow.Filler {
				return func(first int64, n int) ([]*vec.Vector, error) {
					v := buf.Reset(bigint, vec.I64, n)
					for i := range n {
						vec.Data[int64](v)[i] = c.value(first + int64(i))
					}
					return []*vec.Vector{v}, nil
				}
			})
			return errOf(tx.Create(env, Spec{Name: "t", Fields: []types.Field{{Name: "x", Type: bigint}}}, true, in))
		}))
		h.scanning("t", nil, func(env *flow.Env, s flow.Stream) {
			var row int64
			check(flow.Drain(env, s, func(_ int, b *vec.Batch) error {
				for i, v := 0, b.Cols[0]; i < b.Len; i, row = i+1, row+1 {
					if (v.Dict != nil) != c.coded || v.Int64(i) != c.value(row) {
						return fmt.Errorf("%s: row %d is %v, with dictionary %p", name, row, v.Value(i), v.Dict)
					}
				}
				return nil
			}))
		})
	}
}

func TestTablesInMemoryAreCharged(t *testing.T) {
	dir := t.TempDir()
	h, spec := newHarness(t, dir, 6<<20), events
	h.tuning, spec.Temp = flow.Tuning{}, true
	check(h.loadEvents(spec, 200_000, 100))
	const rowBytes = 4 + 1 + 1 + 8
	if u := h.usage()[0]; u.mappings != 0 || u.heap < 200_000*rowBytes || u.heap < h.budget.Used() || len(segmentFiles(dir)) != 0 {
		t.Errorf("usage %+v, with %d bytes charged", u, h.budget.Used())
	}
	if err := h.loadEvents(spec, 600_000, 100); !fault.Is(err, fault.Memory) || h.info("events", nil).Rows != 200_000 {
		t.Errorf("a table larger than memory: %v", err)
	}
	if check(h.drop("events")); h.budget.Used() != 0 || len(h.usage()) != 0 {
		t.Errorf("%d bytes after the drop", h.budget.Used())
	}
}

func TestSmallInsertsAreCompacted(t *testing.T) {
	h := newHarness(t, "", 0)
	check(h.create(ledger, nil))
	for n := range 300 {
		check(h.insert("ledger", ledgerRows(3*n, 3*n+3)))
		if parts := len(h.table("ledger").parts); parts > 2+bits.Len(uint(n)) {
			t.Fatalf("%d parts after %d inserts", parts, n+1)
		}
	}
	if len(h.table("ledger").parts) == 1 {
		t.Fatal("the rest of the test needs several parts")
	}
	h.scanning("ledger", nil, func(_ *flow.Env, s flow.Stream) {
		if d := s.Info().Domains; d[0].Bounds != vec.Between(0, 899) || d[1].Dict == nil || d[1].Dict.Values.Len != 19 || d[2].NoNulls {
			t.Errorf("domains %v", d)
		}
	})
	if !sameRows(must(h.read("ledger", nil)), ledgerRows(0, 900)) {
		t.Error("wrong rows")
	}
}

func TestZonesAndIndexesSkipRows(t *testing.T) {
	h := newHarness(t, "", 0)
	check(h.create(ledger, ledgerRows(0, 1900)))
	account := format.Predicate{Column: 1, Op: format.Equal, Values: []vec.Value{vec.TextOf("account 7")}}
	expect := func(want int64, where ...format.Predicate) {
		t.Helper()
		if got := h.info("ledger", nil, where...).Rows; got != want {
			t.Errorf("%v: %d rows are read, want %d", where, got, want)
		}
	}
	expect(64, idIs(format.Equal, 100))
	expect(128, idIs(format.GreaterEqual, 64), idIs(format.Less, 192))
	expect(0, format.Predicate{Op: format.IsNull})
	expect(1900, account)
	check(h.index("by_id", "ledger", 0))
	check(h.index("by_account", "ledger", 1))
	expect(100, account)
	expect(1, idIs(format.Equal, 102), account)
	expect(3, idIs(format.Greater, 10), idIs(format.LessEqual, 13))
	if h.info("ledger", []int{0}).Domains[0].Dict == nil {
		t.Error("an indexed key does not come as codes")
	}
	h.tuning.NoIndex = true
	expect(1900, account)
}

// TestIndexKeepsRowOrder asks for few rows and for many, which are ordered in different ways.
func TestIndexKeepsRowOrder(t *testing.T) {
	h := newHarness(t, "", 0)
	h.tuning.MorselRows = 1000
	check(h.loadEvents(events, 20_000, 10_000))
	check(h.index("by_label", "events", 1))
	all := must(h.read("events", nil))
	for _, below := range []string{"id1000000005", "id1000000200"} {
		where := []format.Predicate{{Column: 1, Op: format.Less, Values: []vec.Value{vec.TextOf(below)}}}
		if got := must(h.read("events", nil, where...)); len(got) < 3 || !sameRows(got, keepPassing(all, where)) {
			t.Errorf("below %s: %v", below, got)
		}
	}
}

func TestScanDoesNotAllocate(t *testing.T) {
	h := newHarness(t, t.TempDir(), 0)
	h.tuning = flow.Tuning{MorselRows: 500, BatchRows: 10}
	check(h.create(ledger, ledgerRows(0, 2000)))
	check(h.insert("ledger", []row{{vec.NullOf(bigint), vec.TextOf("a"), vec.DoubleOf(1)}}))
	h.scanning("ledger", nil, func(_ *flow.Env, s flow.Stream) {
		c := must(s.Cursor())
		defer c.Close()
		if allocs := testing.AllocsPerRun(2, func() {
			for must(c.Claim()); must(c.Next()) != nil; {
			}
		}); allocs != 0 {
			t.Errorf("%v allocations a morsel", allocs)
		}
	})
}

func TestRefusals(t *testing.T) {
	h := newHarness(t, "", 0)
	check(h.create(ledger, nil))
	check(h.index("by_id", "ledger", 0))
	lists := Spec{Name: "lists", Fields: []types.Field{{Name: "l", Type: types.ListOf(bigint)}}, PartitionBy: []int{0}}
	for want, err := range map[string]error{
		`already a table named "ledger"`: h.write(func(env *flow.Env, tx *Tx) error {
			return errOf(tx.Create(env, Spec{Name: "LEDGER"}, false, streamOf(env, nil, nil)))
		}),
		`index "BY_ID" already exists`: h.index("BY_ID", "ledger", 1),
		`no table "other"`:             h.drop("other"),
		`no index "other"`:             h.write(func(_ *flow.Env, tx *Tx) error { return tx.DropIndex("other") }),
		`"l" is a BIGINT[]`:            h.create(lists, nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	const rows = 4 << 20
	for _, labels := range []uint64{100, 100_000, rows / 2, 1 << 50} {
		b.Run(fmt.Sprint(labels, " labels"), func(b *testing.B) {
			h := newHarness(b, "", 0)
			h.tuning = flow.Tuning{}
			for b.Loop() {
				check(h.loadEvents(events, rows, labels))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/row")
		})
	}
}

// TestLateRepeatsAreCoded loads text whose first repeat comes after coding has paused.
func TestLateRepeatsAreCoded(t *testing.T) {
	const rows, period = 240_000, 80_000
	text := types.Of(types.Varchar)
	values := make([]vec.Value, rows)
	for i := range values {
		if values[i] = vec.TextOf(fmt.Sprint(i % period)); i%1000 == 999 {
			values[i] = vec.NullOf(text)
		}
	}
	h := newHarness(t, "", 0)
	h.tuning = flow.Tuning{}
	check(h.write(func(env *flow.Env, tx *Tx) error {
		in := flow.FromVectors(env, []*vec.Vector{vec.FromValues(text, values)}, rows, nil, nil)
		return errOf(tx.Create(env, Spec{Name: "t", Fields: []types.Field{{Name: "s", Type: text}}}, true, in))
	}))
	if d := h.info("t", nil).Domains[0].Dict; d == nil || d.Values.Len != period-period/1000 {
		t.Errorf("the dictionary is %v", d)
	}
	for i, r := range must(h.read("t", nil)) {
		if r[0].Compare(values[i]) != 0 {
			t.Fatalf("row %d is %v", i, r)
		}
	}
}

func (h *harness) copyTable(from, to string, where ...format.Predicate) error {
	return h.write(func(env *flow.Env, tx *Tx) error {
		source := tx.Table(from)
		req := source.allColumns()
		req.Where = where
		return errOf(tx.Create(env, Spec{Name: to, Fields: source.Fields}, true, must(source.Scan(env, req))))
	})
}

func TestDictionariesAreShared(t *testing.T) {
	h := newHarness(t, "", 0)
	check(h.loadEvents(events, 5000, 1000))
	want := must(h.read("events", nil))
	check(h.copyTable("events", "all"))
	check(h.copyTable("events", "few", idIs(format.Less, 64)))
	dictOf := func(name string) *vec.Dict { return h.info(name, nil).Domains[1].Dict }
	if dictOf("all") != dictOf("events") || dictOf("few").Values.Len > 64 {
		t.Errorf("dictionaries of %d and %d entries", dictOf("all").Values.Len, dictOf("few").Values.Len)
	}
	check(h.drop("events"))
	if !sameRows(must(h.read("all", nil)), want) || !sameRows(must(h.read("few", nil)), want[:64]) {
		t.Error("wrong rows")
	}
}

func BenchmarkCopy(b *testing.B) {
	const rows = 10_000_000
	for _, labels := range []uint64{rows / 2, 1 << 50} {
		b.Run(fmt.Sprint(labels, " labels"), func(b *testing.B) {
			h := newHarness(b, "", 0)
			h.tuning = flow.Tuning{}
			check(h.loadEvents(events, rows, labels))
			for range 2 { // so that there are spare blocks
				check(h.copyTable("events", "copy"))
			}
			for b.Loop() {
				check(h.copyTable("events", "copy"))
			}
		})
	}
}

func TestPackedColumnsGetACopy(t *testing.T) {
	const rows, plainRowBytes = 30_000, 4 + 8 + 18 + 1 + 8
	for _, limit := range []int64{0, 64 << 20} {
		h := newHarness(t, t.TempDir(), limit)
		h.tuning.MorselRows = 4096
		h.tuning.Spill = true // for plain text
		check(h.loadEvents(events, rows, 1<<50))
		if size := len(h.table("events").parts[0].data.file); size > rows*plainRowBytes*2/3 {
			t.Errorf("the file has %d bytes", size)
		}
		first := must(h.read("events", nil))
		if h.copies.Load() != 0 || !sameRows(must(h.read("events", nil)), first) || (h.copies.Load() > 0) != (limit == 0) {
			t.Errorf("under a limit of %d, copies take %d bytes, or differ", limit, h.copies.Load())
		}
	}
}

func TestFewRowsLeaveADictionaryClosed(t *testing.T) {
	dir := t.TempDir()
	h := newHarness(t, dir, 0)
	check(h.loadEvents(events, 20_000, 10_000))
	want := must(h.read("events", nil))[:64]
	h.Close()
	h = newHarness(t, dir, 0)
	got := must(h.read("events", nil, idIs(format.Equal, 7)))
	if label := &h.table("events").parts[0].data.cols[1]; !sameRows(got, want) || !label.coded() || label.entriesVerified.Load() {
		t.Errorf("the dictionary was opened, or: %s", difference(got, want))
	}
}

package arrowipc

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	ft "github.com/sumac/sumac/internal/format/formattest"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

var sinks = map[string]ft.NewSink{"f.arrow": NewFileSink, "f.arrows": NewStreamSink}

func read(t *testing.T, tuning flow.Tuning, f format.File) []ft.Column {
	t.Helper()
	env := ft.Env(t, 3, tuning)
	table, err := ft.Read(env, Open, f)
	if err != nil {
		t.Fatal(err)
	}
	if used := env.Mem.Used(); used != 0 {
		t.Errorf("%d bytes are still held", used)
	}
	return table.Columns()
}

func TestReadsWhatPyarrowWrites(t *testing.T) {
	dir := t.TempDir()
	ft.Pyarrow(t, "write", dir, "arrow")
	paths, _ := filepath.Glob(filepath.Join(dir, "*.arrow*"))
	if len(paths) == 0 {
		t.Fatal("no files")
	}
	for i, want := range ft.ReadByPyarrow(t, paths...) {
		t.Run(filepath.Base(paths[i]), func(t *testing.T) {
			for _, rows := range []int{0, 37} {
				ft.Same(t, read(t, flow.Tuning{BatchRows: rows}, ft.Load(t, paths[i])), want)
			}
		})
	}
}

func TestPyarrowReadsOurs(t *testing.T) {
	var paths []string
	var tables []*ft.Table
	for rows, compression := range map[int]string{0: "", 300: "", 301: "zstd", 302: "lz4"} {
		for name, sink := range sinks {
			path, table := filepath.Join(t.TempDir(), name), ft.EveryType(1, rows)
			table.Options = format.WriteOptions{Compression: compression, GroupRows: 100 * len(compression)}
			if err := os.WriteFile(path, table.Bytes(t, sink), 0o600); err != nil {
				t.Fatal(err)
			}
			paths, tables = append(paths, path), append(tables, table)
		}
	}
	for i, got := range ft.ReadByPyarrow(t, paths...) {
		ft.Same(t, got, tables[i].Stored())
	}
}

func TestBytesDependOnValuesAlone(t *testing.T) {
	before := batchSize
	t.Cleanup(func() { batchSize = before })
	batchSize.Rows = 401
	for name, sink := range sinks {
		table := ft.EveryType(2, 3000)
		want := table.Bytes(t, sink)
		for _, column := range table.Values {
			for i, x := range column {
				if x.Null {
					column[i].Int, column[i].Float = wide.From64(1), 2
				} else if math.IsNaN(x.Float) {
					column[i].Float = -x.Float
				}
			}
		}
		if got, err := table.Write(ft.Env(t, 5, flow.Tuning{BatchRows: 7, MorselRows: 100}), sink); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: other bytes, or %v", name, err)
		}
		ft.Same(t, read(t, flow.Tuning{}, ft.File(name, want)), table.Stored())
	}
}

func TestSlicedBatches(t *testing.T) {
	table := ft.EveryType(5, 300)
	cols := make([]*vec.Vector, len(table.Fields))
	for i, f := range table.Fields {
		cols[i] = vec.FromValues(f.Type, table.Values[i])
	}
	schema := Schema(table.Fields, nil)
	whole, err := new(Builder).Batch(schema, cols)
	if err != nil {
		t.Fatal(err)
	}
	src, err := FromBatches("t", schema, []arrow.RecordBatch{whole.NewSlice(0, 3), whole.NewSlice(3, 3), whole.NewSlice(3, 300)})
	if err != nil {
		t.Fatal(err)
	}
	got, err := ft.Scan(ft.Env(t, 2, flow.Tuning{BatchRows: 70, MorselRows: 99}), src, ft.Flat(src))
	if err != nil {
		t.Fatal(err)
	}
	ft.Same(t, got.Columns(), table.Stored())
}

func TestValuesThatDoNotFit(t *testing.T) {
	for kind, x := range map[types.Kind]vec.Value{types.HugeInt: {Int: wide.Pow10[38].Neg()}, types.Interval: {Period: vec.Period{Micros: 1 << 60}}} {
		_, err := new(ft.Table).Add("x", types.Of(kind), x).Write(ft.Env(t, 1, flow.Tuning{}), NewFileSink)
		if err == nil || !strings.Contains(err.Error(), `column "x"`) || !strings.Contains(err.Error(), "does not fit") {
			t.Errorf("%s: got %v", types.Of(kind), err)
		}
	}
}

func TestDamage(t *testing.T) {
	for name, sink := range sinks {
		data, whole := ft.EveryType(3, 5).Bytes(t, sink), 0
		for at := 0; at < len(data); at += 4 {
			if ft.Survives(t, Open, data[:at]) {
				whole++
			}
			damaged := bytes.Clone(data)
			damaged[at+at/4%2*min(3, len(data)-at-1)] ^= 0x7f
			ft.Survives(t, Open, damaged)
		}
		// A stream may end after any message: here its schema, and its one batch.
		if want := map[string]int{"f.arrows": 2}[name]; whole != want {
			t.Errorf("%s: %d shortened forms were read, want %d", name, whole, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, sink := range sinks {
		f.Add(ft.EveryType(4, 5).Bytes(f, sink))
	}
	f.Fuzz(func(t *testing.T, data []byte) { ft.Survives(t, Open, data) })
}

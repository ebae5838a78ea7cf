package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	ft "github.com/sumac/sumac/internal/format/formattest"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func read(t *testing.T, tuning flow.Tuning, files ...format.File) *ft.Table {
	t.Helper()
	env := ft.Env(t, 3, tuning)
	table, err := ft.Read(env, Open, files...)
	if err != nil {
		t.Fatal(err)
	}
	if used := env.Mem.Used(); used != 0 {
		t.Errorf("%d bytes are still held", used)
	}
	return table
}

func agreeWithPyarrow(t *testing.T, paths []string) {
	if len(paths) == 0 {
		t.Fatal("no files")
	}
	for i, want := range ft.ReadByPyarrow(t, paths...) {
		t.Run(filepath.Base(paths[i]), func(t *testing.T) {
			for _, rows := range []int{0, 37} {
				ft.Same(t, read(t, flow.Tuning{BatchRows: rows}, ft.Load(t, paths[i])).Columns(), want)
			}
		})
	}
}

func publicFiles(t testing.TB) string {
	dir := os.Getenv("SUMAC_TEST_DATA")
	if dir == "" {
		t.Skip("set SUMAC_TEST_DATA to the folder that holds parquet-testing")
	}
	return filepath.Join(dir, "parquet-testing")
}

func TestPublicFiles(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(publicFiles(t), "*.parquet"))
	// pyarrow refuses the first, which has only a map, and misreads the second.
	agreeWithPyarrow(t, slices.DeleteFunc(paths, func(path string) bool {
		return strings.HasSuffix(path, "incorrect_map_schema.parquet") || strings.HasSuffix(path, "int96_from_spark.parquet")
	}))
}

// The values are those published beside the file.
func TestSparkTimestamps(t *testing.T) {
	ft.Same(t, read(t, flow.Tuning{}, ft.Load(t, filepath.Join(publicFiles(t), "int96_from_spark.parquet"))).Columns(), []ft.Column{{
		Name: "a", Type: "TIMESTAMP",
		Values: []string{"1704141296123456", "1704070800000000", "253402225200000000", "1735599600000000", "NULL", "9089380393200000000"},
	}})
}

func TestEveryEncodingAndCodec(t *testing.T) {
	dir := t.TempDir()
	ft.Pyarrow(t, "write", dir, "parquet")
	paths, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
	agreeWithPyarrow(t, paths)
	rng := rand.New(rand.NewPCG(1, 2))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		for range 10 {
			damaged := bytes.Clone(data)
			for range 20 {
				damaged[rng.IntN(len(data)/2)] = byte(rng.Uint32())
			}
			ft.Survives(t, Open, damaged)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	for _, rows := range []int{0, 1, 9, 2049} {
		table := ft.EveryType(uint64(rows), rows)
		ft.Same(t, read(t, flow.Tuning{}, ft.File("f", table.Bytes(t, NewSink))).Columns(), table.Stored())
	}
}

func TestPyarrowReadsOurs(t *testing.T) {
	var paths []string
	var tables []*ft.Table
	for _, rows := range []int{0, 300, pageRows + 5} {
		all, table := ft.EveryType(1, rows), new(ft.Table)
		for i, f := range all.Fields {
			// pyarrow takes a Parquet interval for bytes.
			if f.Type.Kind != types.Interval && (rows < pageRows || i < 3) {
				table.Add(f.Name, f.Type, all.Values[i]...)
			}
		}
		path := filepath.Join(t.TempDir(), "f.parquet")
		if err := os.WriteFile(path, table.Bytes(t, NewSink), 0o600); err != nil {
			t.Fatal(err)
		}
		paths, tables = append(paths, path), append(tables, table)
	}
	for i, got := range ft.ReadByPyarrow(t, paths...) {
		ft.Same(t, got, tables[i].Stored())
	}
}

func TestBytesDependOnValuesAlone(t *testing.T) {
	before := blockSize
	t.Cleanup(func() { blockSize = before })
	blockSize.Rows, blockSize.Bytes = 400, 87_000 // each ends some of the blocks
	table := ft.EveryType(2, 3000)
	want := table.Bytes(t, NewSink)
	for _, column := range table.Values {
		for i, x := range column {
			if x.Null {
				column[i].Int, column[i].Float = wide.From64(1), 2
			} else if math.IsNaN(x.Float) {
				column[i].Float = -x.Float
			}
		}
	}
	for threads, tuning := range map[int]flow.Tuning{2: {BatchRows: 7, MorselRows: 100}, 5: {BatchRows: 64, MorselRows: 401}} {
		if got, err := table.Write(ft.Env(t, threads, tuning), NewSink); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d threads: other bytes, or %v", threads, err)
		}
	}
	ft.Same(t, read(t, flow.Tuning{}, ft.File("f", want)).Columns(), table.Stored())
}

func one(t types.Type, values ...vec.Value) *ft.Table { return new(ft.Table).Add("x", t, values...) }

func ints(values ...int64) (out []vec.Value) {
	for _, x := range values {
		out = append(out, vec.IntOf(types.Of(types.BigInt), x))
	}
	return out
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	env := ft.Env(t, 1, flow.Tuning{})
	_, err := one(types.Of(types.HugeInt), vec.Value{Int: wide.Pow10[38]}).Write(env, NewSink)
	wantError(t, err, `"x"`, "DECIMAL(38,0)")
	for _, p := range []vec.Period{{Micros: 1}, {Days: -1}, {Micros: -1000}, {Micros: 1000 << 32}} {
		_, err = one(types.Of(types.Interval), vec.Value{Period: p}).Write(env, NewSink)
		wantError(t, err, `"x"`, "does not fit")
	}
}

// edited returns a table's file with a changed footer.
func edited(t *testing.T, table *ft.Table, edit func(*pq.FileMetaData, *pq.ColumnMetaData)) format.File {
	t.Helper()
	data := table.Bytes(t, NewSink)
	footer, _ := readFooter(ft.File("", data))
	var meta pq.FileMetaData
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), footer, &meta); err != nil {
		t.Fatal(err)
	}
	edit(&meta, &meta.RowGroups[0].Columns[0].MetaData)
	changed, err := thrift.Marshal(new(thrift.CompactProtocol), &meta)
	if err != nil {
		t.Fatal(err)
	}
	return ft.File("edited", withFooter(data[:len(data)-tailSize-len(footer)], changed))
}

func withFooter(body, footer []byte) []byte {
	return slices.Concat(body, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
}

func rowsLeft(t *testing.T, f format.File, op format.Op, values ...vec.Value) int {
	t.Helper()
	env := ft.Env(t, 1, flow.Tuning{})
	src, err := Open(env, []format.File{f})
	if err != nil {
		t.Fatal(err)
	}
	table, err := ft.Scan(env, src, format.Request{Columns: []int{0}, Where: []format.Predicate{{Op: op, Values: values}}})
	if err != nil {
		t.Fatal(err)
	}
	return len(table.Values[0])
}

func TestStatisticsSkipOnlyWhereSafe(t *testing.T) {
	plain := func(table *ft.Table) format.File { return ft.File("f", table.Bytes(t, NewSink)) }
	double := func(x float64) []byte { return vec.Cast[byte]([]float64{x}) }
	numbers := plain(one(types.Of(types.BigInt), ints(3, 5)...))
	nulls := plain(one(types.Of(types.BigInt), vec.Value{Null: true}))
	withNaN := edited(t, one(types.Of(types.Double), vec.DoubleOf(4), vec.DoubleOf(math.NaN())), func(_ *pq.FileMetaData, c *pq.ColumnMetaData) {
		c.Statistics.MinValue, c.Statistics.MaxValue = double(4), double(4)
	})
	nanBound := edited(t, one(types.Of(types.Double), vec.DoubleOf(math.NaN()), vec.DoubleOf(1)), func(_ *pq.FileMetaData, c *pq.ColumnMetaData) {
		c.Statistics.MinValue, c.Statistics.MaxValue = double(math.NaN()), double(math.NaN())
	})
	shortened := edited(t, one(types.Of(types.Varchar), vec.TextOf("warehouse-north")), func(_ *pq.FileMetaData, c *pq.ColumnMetaData) {
		c.Statistics.MinValue, c.Statistics.MaxValue = []byte("warehous"), []byte("warehous")
	})
	signedText := edited(t, one(types.Of(types.Varchar), vec.TextOf("a"), vec.TextOf("é"), vec.TextOf("z")), func(_ *pq.FileMetaData, c *pq.ColumnMetaData) {
		c.Statistics = pq.Statistics{Min: []byte("é"), Max: []byte("z")}
	})
	unsigned := edited(t, one(types.Of(types.Integer), ints(-1, 1, 7)...), func(f *pq.FileMetaData, c *pq.ColumnMetaData) {
		f.Schema[1].LogicalType.Value = &pq.IntType{BitWidth: 32}
		c.Statistics = pq.Statistics{Min: c.Statistics.MinValue, Max: c.Statistics.MaxValue}
	})
	for i, c := range []struct {
		file   format.File
		op     format.Op
		values []vec.Value
		want   int
	}{
		{numbers, format.Equal, ints(2, 6), 0}, {numbers, format.Equal, ints(2, 5), 2},
		{numbers, format.Less, ints(3), 0}, {numbers, format.LessEqual, ints(3), 2},
		{numbers, format.Greater, ints(5), 0}, {numbers, format.GreaterEqual, ints(5), 2},
		{numbers, format.NotEqual, ints(3), 2}, {numbers, format.IsNull, nil, 0}, {numbers, format.IsNotNull, nil, 2},
		{nulls, format.IsNull, nil, 1}, {nulls, format.IsNotNull, nil, 0}, {nulls, format.NotEqual, ints(1), 0},
		{withNaN, format.Greater, []vec.Value{vec.DoubleOf(100)}, 2}, {withNaN, format.NotEqual, []vec.Value{vec.DoubleOf(4)}, 2},
		{withNaN, format.Less, []vec.Value{vec.DoubleOf(4)}, 0}, {nanBound, format.Less, []vec.Value{vec.DoubleOf(2)}, 2},
		{shortened, format.Equal, []vec.Value{vec.TextOf("warehouse-north")}, 1}, {shortened, format.Greater, []vec.Value{vec.TextOf("x")}, 0},
		{signedText, format.Equal, []vec.Value{vec.TextOf("a")}, 3}, {unsigned, format.Greater, ints(100), 3},
	} {
		if got := rowsLeft(t, c.file, c.op, c.values...); got != c.want {
			t.Errorf("case %d: %d rows are left, want %d", i, got, c.want)
		}
	}
}

func TestFootersThatLie(t *testing.T) {
	table := one(types.Of(types.Integer), append(ints(1, 300), vec.Value{Null: true})...)
	for want, edit := range map[string]func(*pq.FileMetaData, *pq.ColumnMetaData){
		"contradict the statistics": func(_ *pq.FileMetaData, c *pq.ColumnMetaData) { c.Statistics.MaxValue = []byte{2, 0, 0, 0} },
		"contradict":                func(_ *pq.FileMetaData, c *pq.ColumnMetaData) { c.Statistics.NullCount = 0 },
		"3 values of type INT32":    func(f *pq.FileMetaData, _ *pq.ColumnMetaData) { f.RowGroups[0].NumRows = 4 },
		"fewer values": func(f *pq.FileMetaData, c *pq.ColumnMetaData) {
			f.NumRows, f.RowGroups[0].NumRows, c.NumValues = 4, 4, 4
		},
		"more values": func(f *pq.FileMetaData, c *pq.ColumnMetaData) {
			f.NumRows, f.RowGroups[0].NumRows, c.NumValues = 2, 2, 2
		},
		"outside the file": func(_ *pq.FileMetaData, c *pq.ColumnMetaData) { c.TotalCompressedSize = 1 << 40 },
		"LZO":              func(_ *pq.FileMetaData, c *pq.ColumnMetaData) { c.Codec = pq.LZO },
		"not a tree":       func(f *pq.FileMetaData, _ *pq.ColumnMetaData) { f.Schema[0].NumChildren.V = 1 << 30 },
		"out of range for TINYINT": func(f *pq.FileMetaData, _ *pq.ColumnMetaData) {
			f.Schema[1].LogicalType.Value = &pq.IntType{BitWidth: 8, IsSigned: true}
		},
	} {
		_, err := ft.Read(ft.Env(t, 1, flow.Tuning{}), Open, edited(t, table, edit))
		wantError(t, err, "edited", want)
	}
	_, err := ft.Read(ft.Env(t, 1, flow.Tuning{}), Open, edited(t, one(types.Of(types.Blob), vec.TextOf("a\xff")), func(f *pq.FileMetaData, _ *pq.ColumnMetaData) {
		f.Schema[1].LogicalType.Value = &pq.StringType{}
	}))
	wantError(t, err, "not valid UTF-8")
}

func TestOnlyTheFieldsOfAShapeAreRead(t *testing.T) {
	typ, _ := types.Parse("STRUCT(sku VARCHAR, n BIGINT)[]")
	shape, _ := types.Parse("STRUCT(n BIGINT)[]")
	item := vec.Value{Type: typ.ElemType(), List: []vec.Value{vec.TextOf("a"), ints(7)[0]}}
	table := one(typ, vec.Value{List: []vec.Value{item, vec.NullOf(item.Type)}})
	// The column that is not wanted cannot be read.
	f := edited(t, table, func(_ *pq.FileMetaData, c *pq.ColumnMetaData) { c.Codec = pq.Gzip })
	env := ft.Env(t, 1, flow.Tuning{})
	src, err := Open(env, []format.File{f})
	if err != nil {
		t.Fatal(err)
	}
	got, err := ft.Scan(env, src, format.Request{Columns: []int{0}, Shapes: []types.Type{shape}})
	if err != nil || got.Values[0][0].String() != "[{'sku': NULL, 'n': 7}, NULL]" {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = ft.Scan(env, src, format.Request{Columns: []int{0}})
	wantError(t, err, `column "x"`, "damaged")
}

func TestNestedTypesOfFilesMeet(t *testing.T) {
	var files []format.File
	for _, f := range []types.Field{{Name: "n", Type: types.Of(types.Integer)}, {Name: "N", Type: types.DecimalOf(9, 1)}, {Name: "m", Type: types.Of(types.BigInt)}} {
		item := vec.Value{Type: types.StructOf([]types.Field{f}), List: []vec.Value{vec.IntOf(f.Type, 15)}}
		files = append(files, ft.File(f.Name, one(types.ListOf(item.Type), vec.Value{List: []vec.Value{item}}).Bytes(t, NewSink)))
	}
	const want = "[[{'n': 15.0, 'm': NULL}] [{'n': 1.5, 'm': NULL}] [{'n': NULL, 'm': 15}]]"
	if got := fmt.Sprint(read(t, flow.Tuning{}, files...).Values[0]); got != want {
		t.Errorf("got %s", got)
	}
}

func TestDamage(t *testing.T) {
	data := ft.EveryType(3, 20).Bytes(t, NewSink)
	for at := 0; at < len(data); at += 7 {
		if ft.Survives(t, Open, data[:at]) {
			t.Fatalf("read a file cut at %d", at)
		}
		damaged := bytes.Clone(data)
		damaged[at] ^= 1 << (at % 8)
		ft.Survives(t, Open, damaged)
	}
	for _, footer := range [][]byte{
		bytes.Repeat([]byte{0x1c}, 1<<20),          // structs in structs
		bytes.Repeat([]byte{0x19}, 1<<20),          // lists in lists
		{0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07}, // a schema of 2^31 fields
	} {
		if ft.Survives(t, Open, withFooter([]byte(magic), footer)) {
			t.Errorf("read the footer %.8x", footer)
		}
	}
}

// The bytes are the example of the oldest level encoding in the specification.
func TestBitPackedLevels(t *testing.T) {
	c := column{leaf: &leaf{defined: 6}}
	c.pages.header.V1 = dataHeader{Values: 8, Levels: pq.BitPacked}
	if err := c.loadV1(append(make([]byte, 0, 3+padding), 0b00000101, 0b00111001, 0b01110111)); err != nil {
		t.Fatal(err)
	}
	if valid, count, err := c.definitions(8); err != nil || count != 1 || !valid.Has(6) {
		t.Errorf("got %08b, %d, %v; want only row 6", valid, count, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(ft.EveryType(4, 20).Bytes(f, NewSink))
	if dir := os.Getenv("SUMAC_TEST_DATA"); dir != "" {
		paths, _ := filepath.Glob(filepath.Join(dir, "parquet-testing", "*.parquet"))
		for _, path := range paths {
			if data, err := os.ReadFile(path); err == nil && len(data) < 16<<10 {
				f.Add(data)
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { ft.Survives(t, Open, data) })
}

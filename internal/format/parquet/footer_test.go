package parquet

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	old "github.com/parquet-go/parquet-go/deprecated"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	ft "github.com/sumac/sumac/internal/format/formattest"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func footerOf(t *testing.T, data []byte) (meta footer) {
	t.Helper()
	raw, err := readFooter(ft.File("", data))
	if err == nil {
		meta, err = decodeFooter(raw)
	}
	if err != nil {
		t.Fatal(err)
	}
	return meta
}

// A footer has no checksum, so a changed name or annotation cannot be told from a
// true one. But no row may be lost, gained or changed.
func TestEachBitOfAFooter(t *testing.T) {
	table := one(types.Of(types.BigInt), append(ints(5, 7, 9, 11), vec.Value{Null: true})...).
		Add("f", types.Of(types.Double), vec.DoubleOf(0.1), vec.DoubleOf(-2.7), vec.DoubleOf(3.3), vec.DoubleOf(1e9), vec.DoubleOf(0.7)).
		Add("s", types.Of(types.Varchar), vec.TextOf("a"), vec.TextOf("bc"), vec.TextOf("d"), vec.TextOf("d"), vec.TextOf("e")).
		Add("m", types.DecimalOf(9, 2), ints(100, 250, -3, 4, 4)...)
	table.Options.GroupRows = 3
	data := table.Bytes(t, NewSink)
	raw, _ := readFooter(ft.File("", data))
	env, refused := ft.Env(t, 1, flow.Tuning{}), 0
	for bit := 8 * (len(data) - tailSize - len(raw)); bit < 8*len(data); bit++ {
		damaged := bytes.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		var got ft.Table
		src, err := Open(env, []format.File{ft.File("f", damaged)})
		if err == nil {
			got, err = ft.Scan(env, src, format.Request{Columns: []int{0, 1, 2, 3}[:len(src.Schema())]})
			src.Close()
		}
		if err != nil {
			refused++
			continue
		}
		if len(got.Values) != len(table.Values) {
			t.Errorf("bit %d: %d columns", bit, len(got.Values))
		}
		for c, column := range got.Values {
			same := slices.EqualFunc(column, table.Values[c], func(x, y vec.Value) bool {
				return x.Null == y.Null && (x.Null || x.Int == y.Int && x.Float == y.Float && x.Text == y.Text)
			})
			if f := got.Fields[c].Type; !same || f.Kind == types.Decimal && f.Scale != 2 {
				t.Errorf("bit %d: column %d of %d is %s %v", bit, c, len(got.Values), f, column)
			}
		}
	}
	if refused < len(raw) {
		t.Errorf("only %d flips were refused", refused)
	}
	_, err := ft.Read(env, Open, edited(t, table, func(f *pq.FileMetaData, _ *pq.ColumnMetaData) { f.RowGroups = f.RowGroups[:0] }))
	wantError(t, err, "row counts disagree")
}

// The Julian days are published pairs: the day after 1582-10-04 was 1582-10-15,
// and Julian day number 1721424 is 0001-01-01.
func TestSparksLegacyCalendar(t *testing.T) {
	const unixEpoch = 2_440_588
	stored := []int64{reformDay, reformDay - 1, 1_721_424 - unixEpoch, 2_086_367 - unixEpoch, 2_086_368 - unixEpoch, 0}
	shown := []string{"1582-10-15", "1582-10-04", "0001-01-01", "1000-03-01", "1000-03-01", "1970-01-01"}
	date := types.Of(types.Date)
	withKeys := func(table *ft.Table, keys ...string) format.File {
		return edited(t, table, func(f *pq.FileMetaData, _ *pq.ColumnMetaData) {
			if ts, ok := f.Schema[1].LogicalType.Value.(*pq.TimestampType); ok {
				ts.IsAdjustedToUTC = true
			}
			for pair := range slices.Chunk(keys, 2) {
				f.KeyValueMetadata = append(f.KeyValueMetadata, pq.KeyValue{Key: "org.apache.spark." + pair[0], Value: pair[1]})
			}
		})
	}
	var noons []int64
	for _, day := range stored {
		noons = append(noons, day*vec.MicrosPerDay+12*time.Hour.Microseconds())
	}
	dates, times := one(date, ints(stored...)...), one(types.Of(types.Timestamp), ints(noons...)...)
	for _, keys := range [][]string{{"version", "2.4.8"}, {"version", "4.1.2", "legacyDateTime", "", "timeZone", "Etc/UTC"}} {
		for suffix, table := range map[string]*ft.Table{"": dates, " 12:00:00": times} {
			for i, x := range read(t, flow.Tuning{}, withKeys(table, keys...)).Values[0] {
				if x.String() != shown[i]+suffix {
					t.Errorf("%v: got %s, want %s", keys, x, shown[i]+suffix)
				}
			}
		}
	}
	if x := read(t, flow.Tuning{}, withKeys(dates, "version", "3.0.0")).Values[0][1]; x.String() != "1582-10-14" {
		t.Errorf("a corrected file gave %s", x)
	}
	// Stored, the day is ten days later, and its statistics must not rule it out.
	if n := rowsLeft(t, withKeys(one(date, ints(reformDay-1)...), "version", "2.4.8"), format.Equal, vec.IntOf(date, reformDay-11)); n != 1 {
		t.Errorf("%d rows are left", n)
	}
	_, err := ft.Read(ft.Env(t, 1, flow.Tuning{}), Open, withKeys(times, "version", "3.5.0", "legacyDateTime", "", "timeZone", "Asia/Tokyo"))
	wantError(t, err, "legacy calendar", "Asia/Tokyo")
}

func TestInfinitiesAreRefusedByName(t *testing.T) {
	env := ft.Env(t, 1, flow.Tuning{})
	for kind, end := range map[types.Kind]int64{types.Date: math.MaxInt32, types.Timestamp: math.MaxInt64, types.TimestampNS: math.MaxInt64} {
		for _, x := range []int64{end, -end} {
			table := one(types.Of(kind), ints(0, x)...)
			_, err := ft.Read(env, Open, edited(t, table, func(f *pq.FileMetaData, _ *pq.ColumnMetaData) { f.CreatedBy = "DuckDB version v1.4.0" }))
			wantError(t, err, "an infinite "+types.Of(kind).String())
			// For pandas, these are the first and the last timestamp.
			if _, err = ft.Read(env, Open, ft.File("f", table.Bytes(t, NewSink))); (err == nil) != (kind == types.TimestampNS) {
				t.Errorf("%s from another writer: %v", types.Of(kind), err)
			}
		}
	}
}

func TestWrittenAnnotations(t *testing.T) {
	nan := vec.DoubleOf(math.NaN())
	table := one(types.Of(types.Time), ints(1, 2, 3)...).Add("t", types.Of(types.Timestamp), ints(1, 2, 3)...).
		Add("d", types.Of(types.Double), nan, vec.DoubleOf(1), nan).Add("f", types.Of(types.Float), vec.DoubleOf(1), vec.DoubleOf(2), vec.DoubleOf(3))
	data := table.Bytes(t, NewSink)
	meta := footerOf(t, data)
	if a, b := meta.Schema[1].ConvertedType, meta.Schema[2].ConvertedType; a.V != old.TimeMicros || b.V != old.TimestampMicros {
		t.Errorf("converted types %v and %v", a, b)
	}
	for c, want := range []string{"{0 false}", "{0 false}", "{2 true}", "{0 true}"} {
		if n := meta.RowGroups[0].Columns[c].Meta.Statistics.NaNs; fmt.Sprintf("{%d %t}", n.V, n.Valid) != want {
			t.Errorf("column %d has the NaN count %v", c, n)
		}
	}
}

func TestCodecsAndRowGroupSizes(t *testing.T) {
	var paths []string
	all, table := ft.EveryType(7, 170), new(ft.Table)
	for i, f := range all.Fields {
		if f.Type.Kind != types.Interval { // pyarrow takes it for bytes
			table.Add(f.Name, f.Type, all.Values[i]...)
		}
	}
	for name, codec := range writtenCodecs {
		table.Options = format.WriteOptions{Compression: name, GroupRows: 11}
		data := table.Bytes(t, NewSink)
		groups := footerOf(t, data).RowGroups
		if len(groups) != 16 || groups[14].Rows != 11 || groups[15].Rows != 5 || groups[0].Columns[0].Meta.Codec != codec {
			t.Errorf("%s: %d row groups", name, len(groups))
		}
		ft.Same(t, read(t, flow.Tuning{}, ft.File(name, data)).Columns(), table.Stored())
		paths = append(paths, filepath.Join(t.TempDir(), "f.parquet"))
		if err := os.WriteFile(paths[len(paths)-1], data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, got := range ft.ReadByPyarrow(t, paths...) {
		ft.Same(t, got, table.Stored())
	}
}

// Each chunk has a fixed cost, so their number must grow no faster than the columns.
func TestWideFilesKeepTheirRowGroups(t *testing.T) {
	before := blockSize
	t.Cleanup(func() { blockSize = before })
	blockSize.Bytes = 64 << 10
	groups := func(columns int) int {
		table, values := new(ft.Table), ints(make([]int64, 5000)...)
		for c := range columns {
			table.Add(fmt.Sprint("c", c), types.Of(types.BigInt), values...)
		}
		return len(footerOf(t, table.Bytes(t, NewSink)).RowGroups)
	}
	if narrow, wide := groups(10), groups(100); wide > narrow {
		t.Errorf("%d row groups of 10 columns, and %d of 100", narrow, wide)
	}
}

func TestFewerWorkersUnderASmallLimit(t *testing.T) {
	values := make([]int64, 8*pageRows)
	for i := range values {
		values[i] = int64(i) * 0x1e3779b97f4a7c15
	}
	bigint := types.Of(types.BigInt)
	column := vec.Flat(bigint, vec.I64, values)
	acct := mem.NewBudget(12<<20, "").Begin()
	defer acct.Close()
	env := flow.NewEnv(t.Context(), 64, acct)
	var out bytes.Buffer
	sink, err := NewSink(env, &out, slices.Repeat([]types.Field{{Name: "x", Type: bigint}}, 8), format.WriteOptions{GroupRows: pageRows / 2})
	if err == nil {
		err = flow.Ordered(env, flow.FromVectors(env, slices.Repeat([]*vec.Vector{&column}, 8), len(values), nil, nil), sink.Encoder)
	}
	if err != nil || sink.Finish() != nil {
		t.Fatal(err)
	}
	src, err := Open(env, []format.File{ft.File("f", out.Bytes())})
	if err != nil {
		t.Fatal(err)
	}
	s, err := src.Scan(env, ft.Flat(src))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	// Every worker that the scan allows holds its pages at once.
	for range env.Workers(s.Info()) {
		c, err := s.Cursor()
		if err == nil {
			defer c.Close()
			_, err = c.Claim()
		}
		if err == nil {
			_, err = c.Next()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

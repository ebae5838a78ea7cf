package parquet

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	ft "github.com/sumac/sumac/internal/format/formattest"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// What a chunk's first page suggests does not hold for its second or its third.
func TestChunksOfSeveralPages(t *testing.T) {
	const page = 100
	before := blockSize
	t.Cleanup(func() { blockSize = before })
	blockSize.Rows = page
	var texts, numbers, floats []vec.Value
	for i := range 5 * page {
		text, number, float := fmt.Sprint("m", i%3), int64(i%page), 1.0
		switch i / page {
		case 1:
			text, number = fmt.Sprint("z", i), number+1000
		case 2:
			text, number, float = fmt.Sprint("a", i), number-1000, math.NaN()
		}
		texts, numbers = append(texts, vec.TextOf(text)), append(numbers, ints(number)...)
		floats = append(floats, vec.Value{Type: types.Of(types.Double), Float: float})
	}
	table := new(ft.Table).Add("s", types.Of(types.Varchar), texts...).Add("n", types.Of(types.BigInt), numbers...).Add("f", types.Of(types.Double), floats...)
	data := table.Bytes(t, NewSink)
	ft.Same(t, read(t, flow.Tuning{}, ft.File("f", data)).Columns(), table.Stored())

	footer, _ := readFooter(ft.File("", data))
	var meta pq.FileMetaData
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), footer, &meta); err != nil || len(meta.RowGroups) != 2 {
		t.Fatalf("%d row groups, %v", len(meta.RowGroups), err)
	}
	columns := meta.RowGroups[0].Columns
	if !slices.Contains(columns[0].MetaData.Encoding, pq.RLEDictionary) {
		t.Error("the text has no dictionary")
	}
	for i, want := range [][2][]byte{{[]byte("a200"), []byte("z199")}, {vec.Cast[byte]([]int64{-1000}), vec.Cast[byte]([]int64{1099})}, {}} {
		if s := columns[i].MetaData.Statistics; !bytes.Equal(s.MinValue, want[0]) || !bytes.Equal(s.MaxValue, want[1]) {
			t.Errorf("column %d is from %q to %q, want %q", i, s.MinValue, s.MaxValue, want)
		}
	}

	path := filepath.Join(t.TempDir(), "f.parquet")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	ft.Same(t, ft.ReadByPyarrow(t, path)[0], table.Stored())
}

// The list takes 100 kB, and its levels alone eight times that.
func TestScratchIsCharged(t *testing.T) {
	tiny := types.Of(types.TinyInt)
	list := vec.Value{Type: types.ListOf(tiny), List: slices.Repeat([]vec.Value{vec.IntOf(tiny, 1)}, 100_000)}
	acct := mem.NewBudget(700_000, "").Begin()
	defer acct.Close()
	if _, err := one(list.Type, list).Write(flow.NewEnv(t.Context(), 1, acct), NewSink); !fault.Is(err, fault.Memory) {
		t.Errorf("got %v", err)
	}
}

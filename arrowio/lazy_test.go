package arrowio_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/arrowio"
)

var lazySchema = arrow.NewSchema([]arrow.Field{
	{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: "day", Type: arrow.FixedWidthTypes.Date32},
	{Name: "s", Type: arrow.StructOf(arrow.Field{Name: "word", Type: arrow.BinaryTypes.String})},
}, nil)

func lazyBatch(alloc memory.Allocator) arrow.RecordBatch {
	const rows = `[{"n": 4, "day": "2025-01-31", "s": {"word": "a"}}, {"n": null, "day": "2025-02-01", "s": {"word": "b"}}]`
	batch, _, err := array.RecordFromJSON(alloc, lazySchema, strings.NewReader(rows))
	return must(batch, err)
}

// twice returns a reader that gives some columns of the batch two times.
func twice(alloc memory.Allocator, columns []int) (array.RecordReader, error) {
	whole := lazyBatch(alloc)
	defer whole.Release()
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, i := range columns {
		fields, arrays = append(fields, lazySchema.Field(i)), append(arrays, whole.Column(i))
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, whole.NumRows())
	defer batch.Release()
	return array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch, batch})
}

func TestLazyAsksForWhatIsRead(t *testing.T) {
	db, alloc := open(t), memory.NewCheckedAllocator(memory.DefaultAllocator)
	var asked []int
	check(db.Register("t", arrowio.Lazy("t", lazySchema, 4, func(_ context.Context, columns []int) (array.RecordReader, error) {
		asked = slices.Sorted(slices.Values(columns))
		return twice(alloc, columns)
	})))
	for _, c := range []struct {
		query, want string
		asked       []int
	}{
		{"SELECT count(*) AS n FROM t", "n\n4\n", nil},
		{"SELECT s.word AS w, sum(n) AS n FROM t GROUP BY 1", "w,n\na,8\nb,\n", []int{0, 2}},
		{"SELECT day FROM t LIMIT 1", "day\n2025-01-31\n", []int{1}},
	} {
		if got := answer(t, db, "csv", c.query); got != c.want || !slices.Equal(asked, c.asked) {
			t.Errorf("%s read the columns %v, and gave\n%s", c.query, asked, got)
		}
		alloc.AssertSize(t, 0)
	}
}

func TestLazyRefusesAReaderThatBreaksItsWord(t *testing.T) {
	db, broken := open(t), errors.New("broken")
	sum := func(rows int64, columns []int, failure error) error {
		check(db.Register("t", arrowio.Lazy("t", lazySchema, rows, func(context.Context, []int) (array.RecordReader, error) {
			if failure != nil {
				return nil, failure
			}
			return twice(memory.DefaultAllocator, columns)
		})))
		_, err := db.Exec(t.Context(), "SELECT sum(n) FROM t")
		return err
	}
	if err := sum(5, []int{0}, nil); !isKind(err, sumac.InputError) {
		t.Errorf("with too few rows: %v", err)
	}
	if err := sum(4, []int{1}, nil); !isKind(err, sumac.TypeError) {
		t.Errorf("with another column: %v", err)
	}
	if err := sum(4, nil, broken); !errors.Is(err, broken) {
		t.Errorf("with a failure: %v", err)
	}
}

func TestArgumentsKeepTheirTypes(t *testing.T) {
	batch := lazyBatch(memory.DefaultAllocator)
	rows, err := open(t).Query(t.Context(), "SELECT $1 IS NULL AS a, $2 + 1 AS b, ($3).word AS c", must(arrowio.Arguments(batch, 1))...)
	if got := written(t, rows, err, "csv"); got != "a,b,c\ntrue,2025-02-02,b\n" {
		t.Errorf("got\n%s", got)
	}
	if _, err := arrowio.Arguments(batch, 2); err == nil {
		t.Error("a row past the end was read")
	}
}

package arrowio_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/arrowio"
)

func must[T any](x T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return x
}

func check(err error) { must(0, err) }

func ExampleRegister() {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "shop", Type: arrow.BinaryTypes.String},
		{Name: "amount", Type: arrow.PrimitiveTypes.Float64},
	}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"shop": "north", "amount": 0.1}, {"shop": "north", "amount": 0.2},
		{"shop": "north", "amount": 0.3}, {"shop": "south", "amount": 5.5}]`))
	check(err)
	defer batch.Release()

	db := must(sumac.Open())
	defer func() { check(db.Close()) }()
	check(arrowio.Register(db, "sales", schema, batch))
	rows := must(db.Query(context.Background(), "SELECT shop, sum(amount) AS total FROM sales GROUP BY shop"))
	check(rows.Write(os.Stdout, sumac.Output{}))
	// Output:
	// shop,total
	// north,0.6
	// south,5.5
}

func ExampleNewReader() {
	db := must(sumac.Open())
	defer func() { check(db.Close()) }()
	rows := must(db.Query(context.Background(), "SELECT i * i AS square FROM range(4) t(i)"))

	reader := arrowio.NewReader(rows)
	defer reader.Release()
	for reader.Next() {
		fmt.Println(reader.RecordBatch().Column(0).(*array.Int64).Int64Values())
	}
	check(reader.Err())
	// Output: [0 1 4 9]
}

func ExampleWithArrow() {
	dir := must(os.MkdirTemp("", "example"))
	defer func() { check(os.RemoveAll(dir)) }()
	ctx, path := context.Background(), filepath.Join(dir, "prices.arrow")

	db := must(sumac.Open(arrowio.WithArrow()))
	defer func() { check(db.Close()) }()
	check(must(db.Query(ctx, "SELECT 19.90 AS price")).WriteFile(path, sumac.Output{}))
	check(must(db.Query(ctx, "FROM read_arrow(?)", path)).Write(os.Stdout, sumac.Output{}))
	// Output:
	// price
	// 19.90
}

// Partial states, which need [WithArrow], let the parts of an input be aggregated
// apart, even on different machines, and still give the exact answer.
func Example_partialStates() {
	dir := must(os.MkdirTemp("", "example"))
	defer func() { check(os.RemoveAll(dir)) }()
	ctx := context.Background()
	db := must(sumac.Open(arrowio.WithArrow()))
	defer func() { check(db.Close()) }()

	for day, values := range map[string][]float64{"monday": {1e16, 1}, "tuesday": {-1e16, 2}} {
		check(db.Register("t", sumac.Table{{Name: "x", Values: values}}))
		states := must(db.Partial(ctx, "SELECT sum(x) AS total FROM t"))
		check(states.WriteFile(filepath.Join(dir, day+".part")))
	}
	week := filepath.Join(dir, "week")
	check(must(db.MergePartial(ctx, filepath.Join(dir, "*.part"))).WriteShards(week, 1))
	check(must(db.Merge(ctx, week)).Write(os.Stdout, sumac.Output{}))
	// Output:
	// total
	// 3
}

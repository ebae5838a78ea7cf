package sumac_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"math/big"
	"os"
	"path/filepath"
	"strings"

	"github.com/sumac/sumac"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// sales returns a database in memory with one small table.
func sales() *sumac.DB {
	db, err := sumac.Open()
	check(err)
	_, err = db.Exec(context.Background(), `
		CREATE TABLE sales (city VARCHAR, amount DECIMAL(9,2));
		INSERT INTO sales VALUES ('Oslo', 0.10), ('Lima', 5.25), ('Oslo', 0.20)`)
	check(err)
	return db
}

func Example() {
	db, err := sumac.Open()
	check(err)
	defer func() { check(db.Close()) }()

	type reading struct {
		Sensor string
		Value  float64
	}
	check(db.Register("readings", []reading{{"a", 1e16}, {"b", 0.5}, {"a", 1}, {"a", -1e16}}))

	rows, err := db.Query(context.Background(), "SELECT sensor, sum(value) FROM readings GROUP BY sensor")
	check(err)
	defer rows.Close()
	for rows.Next() {
		var sensor string
		var total float64
		check(rows.Scan(&sensor, &total))
		fmt.Println(sensor, total)
	}
	check(rows.Err())
	// Output:
	// a 1
	// b 0.5
}

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	db, err := sumac.Open(sumac.WithFolder(dir), sumac.WithThreads(4), sumac.WithMemory(256<<20), sumac.WithTempDir(dir))
	check(err)
	defer func() { check(db.Close()) }()

	n, err := db.Exec(context.Background(), "CREATE TABLE numbers AS FROM range(1000)")
	check(err)
	fmt.Println(n, db.Check(context.Background()))
	// Output: 1000 <nil>
}

func ExampleWithFileAccess() {
	db, err := sumac.Open(sumac.WithFileAccess())
	check(err)
	defer func() { check(db.Close()) }()

	_, err = db.Query(context.Background(), "FROM 'private.csv'")
	if e, ok := errors.AsType[*sumac.Error](err); ok {
		fmt.Println(e.Kind == sumac.AccessError, e.Message)
	}
	// Output: true file access is turned off
}

func ExampleWithStdin() {
	db, err := sumac.Open(
		sumac.WithStdin(strings.NewReader("name,n\nJos\xe9,1\n")),
		sumac.WithNotices(func(message string) { fmt.Println(strings.Contains(message, "Windows-1252")) }),
		sumac.WithProgress(func(fraction float64) { log.Printf("%.0f%%", 100*fraction) }),
	)
	check(err)
	defer func() { check(db.Close()) }()

	rows, err := db.Query(context.Background(), "SELECT name FROM stdin")
	check(err)
	check(rows.Write(os.Stdout, sumac.Output{}))
	// Output:
	// true
	// name
	// José
}

func ExampleDB_Query() {
	db := sales()
	defer func() { check(db.Close()) }()

	rows, err := db.Query(context.Background(),
		"SELECT city, amount FROM sales WHERE amount > ? AND city = $city", 0.15, sql.Named("city", "Oslo"))
	check(err)
	fmt.Println(rows.Columns())
	for row, err := range rows.All() {
		check(err)
		fmt.Println(row...)
	}
	// Output:
	// [{city VARCHAR} {amount DECIMAL(9,2)}]
	// Oslo 0.20
}

func ExampleDB_Script() {
	db := sales()
	defer func() { check(db.Close()) }()

	for rows, err := range db.Script(context.Background(), "DELETE FROM sales WHERE amount < 1; FROM sales") {
		check(err)
		if len(rows.Columns()) > 0 {
			check(rows.Write(os.Stdout, sumac.Output{Format: "csv"}))
		}
	}
	// Output:
	// city,amount
	// Lima,5.25
}

func ExampleDB_Register() {
	db, err := sumac.Open()
	check(err)
	defer func() { check(db.Close()) }()

	check(db.Register("t", sumac.Table{
		{Name: "k", Values: []int32{2, 1, 2}},
		{Name: "x", Values: []float64{0.5, 0, 1}, Valid: []bool{true, false, true}},
	}))
	rows, err := db.Query(context.Background(), "SELECT k, avg(x) FROM t GROUP BY k")
	check(err)
	for row, err := range rows.All() {
		check(err)
		fmt.Println(row...)
	}
	check(db.Unregister("t"))
	// Output:
	// 1 <nil>
	// 2 0.75
}

func ExampleDB_RegisterStream() {
	db, err := sumac.Open()
	check(err)
	defer func() { check(db.Close()) }()

	xs := make([]int64, 1000)
	batch := sumac.Table{{Name: "x", Values: xs}}
	check(db.RegisterStream("s", batch, func(yield func(sumac.Table, error) bool) {
		for n := range 100 {
			for i := range xs {
				xs[i] = int64(n) << 56
			}
			if !yield(batch, nil) {
				return
			}
		}
	}))
	rows, err := db.Query(context.Background(), "SELECT sum(x) FROM s")
	check(err)
	var total big.Int
	for rows.Next() {
		check(rows.Scan(&total))
	}
	check(rows.Err())
	fmt.Println(&total)
	// Output: 356685090487743283200000
}

func ExampleDB_Names() {
	db := sales()
	defer func() { check(db.Close()) }()

	names := db.Names()
	fmt.Println(names.Tables, names.Columns)
	// Output: [sales] [amount city]
}

func ExampleComplete() {
	fmt.Println(sumac.Complete("SELECT ';"), sumac.Complete("SELECT ';'; -- done"))
	// Output: false true
}

func ExampleStructs() {
	db := sales()
	defer func() { check(db.Close()) }()

	type total struct {
		City   string
		Amount sumac.Decimal `sumac:"total"`
	}
	rows, err := db.Query(context.Background(), "SELECT city, sum(amount) AS total FROM sales GROUP BY city")
	check(err)
	for t, err := range sumac.Structs[total](rows) {
		check(err)
		fmt.Println(t.City, t.Amount)
	}
	// Output:
	// Lima 5.25
	// Oslo 0.30
}

func ExampleRows_Batches() {
	db := sales()
	defer func() { check(db.Close()) }()

	rows, err := db.Query(context.Background(), "FROM sales")
	check(err)
	var cities []string
	var amounts []float64
	for batch, err := range rows.Batches() {
		check(err)
		check(batch.Scan(&cities, &amounts))
		fmt.Println(batch.Len(), cities, amounts, batch.IsNull(1, 0))
	}
	// Output: 3 [Oslo Lima Oslo] [0.1 5.25 0.2] false
}

func ExampleRows_WriteFile() {
	db := sales()
	defer func() { check(db.Close()) }()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	path := filepath.Join(dir, "sales.parquet")
	rows, err := db.Query(context.Background(), "FROM sales")
	check(err)
	check(rows.WriteFile(path, sumac.Output{}))

	rows, err = db.Query(context.Background(), "SELECT count(*) AS n FROM read_parquet(?)", path)
	check(err)
	check(rows.Write(os.Stdout, sumac.Output{Format: "jsonl"}))
	// Output: {"n":3}
}

func ExampleDecimal() {
	d, err := sumac.ParseDecimal("-12.50")
	check(err)
	fmt.Println(d, d.Rat(), d.Float64())
	// Output: -12.50 -25/2 -12.5
}

func ExampleInterval() {
	fmt.Println(sumac.Interval{Months: 14, Days: 3, Micros: 1_500_000})
	// Output: 1 year 2 months 3 days 00:00:01.5
}

func ExampleError() {
	db := sales()
	defer func() { check(db.Close()) }()

	_, err := db.Query(context.Background(), "SELECT city,\n  sum(amuont) FROM sales GROUP BY city")
	if e, ok := errors.AsType[*sumac.Error](err); ok && e.Kind == sumac.NameError {
		fmt.Println(e.Line, e.Column)
	}
	// Output: 2 7
}

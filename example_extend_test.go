package sumac_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/netip"
	"os"
	"time"

	"github.com/sumac/sumac"
)

func show(db *sumac.DB, query string) {
	rows, err := db.Query(context.Background(), query)
	check(err)
	check(rows.Write(os.Stdout, sumac.Output{Format: "csv"}))
}

func ExampleScalarFunc() {
	db, err := sumac.Open()
	check(err)
	defer func() { check(db.Close()) }()

	check(db.RegisterFunction("network", sumac.ScalarFunc(func(args struct {
		Address string
		Bits    int
	}) (string, error) {
		address, err := netip.ParseAddr(args.Address)
		if err != nil {
			return "", err
		}
		prefix, err := address.Prefix(args.Bits)
		return prefix.String(), err
	})))

	show(db, `SELECT try(network(ip, 24)) AS net, count(*) AS hits
		FROM (VALUES ('192.0.2.7'), ('192.0.2.200'), ('unknown')) t(ip) GROUP BY net`)
	// Output:
	// net,hits
	// 192.0.2.0/24,2
	// ,1
}

func ExampleBatchFunc() {
	db, err := sumac.Open()
	check(err)
	defer func() { check(db.Close()) }()

	check(db.RegisterFunction("hypot", sumac.BatchFunc(func(args struct{ X, Y []float64 }, results []float64) error {
		for i := range results {
			results[i] = math.Hypot(args.X[i], args.Y[i])
		}
		return nil
	})))

	show(db, "SELECT max(hypot(3 * i, 4 * i)) AS farthest FROM range(1001) t(i)")
	// Output:
	// farthest
	// 5000
}

func ExampleTableFunc() {
	db, err := sumac.Open()
	check(err)
	defer func() { check(db.Close()) }()

	type retry struct {
		Attempt int           `sumac:"attempt"`
		Wait    time.Duration `sumac:"wait"`
	}
	check(db.RegisterFunction("backoff", sumac.TableFunc(func(_ context.Context, args struct{ First, Most time.Duration }) iter.Seq2[retry, error] {
		return func(yield func(retry, error) bool) {
			for r := (retry{1, args.First}); r.Wait <= args.Most && yield(r, nil); {
				r = retry{r.Attempt + 1, 2 * r.Wait}
			}
		}
	})))

	show(db, "FROM backoff('20 seconds', most := '2 minutes')")
	// Output:
	// attempt,wait
	// 1,00:00:20
	// 2,00:00:40
	// 3,00:01:20
}

func ExampleAggregateFunc() {
	db, err := sumac.Open()
	check(err)
	defer func() { check(db.Close()) }()

	// The greatest common divisor is the same in any order, and 0 is that of no numbers.
	take := func(d *int64, n int64) error {
		for n != 0 {
			*d, n = n, *d%n
		}
		return nil
	}
	check(db.RegisterFunction("step", sumac.AggregateFunc(take,
		func(d, from *int64) error { return take(d, *from) },
		func(d *int64) (int64, error) { return max(*d, -*d), nil })))

	show(db, "SELECT n, step(n) OVER (ORDER BY n) AS step FROM (VALUES (60), (90), (105)) t(n)")
	// Output:
	// n,step
	// 60,60
	// 90,30
	// 105,15
}

func ExampleFunction_Returns() {
	db := sales()
	defer func() { check(db.Close()) }()

	fees := map[string]string{"Oslo": "1.5", "Lima": "0.25"}
	fee := sumac.ScalarFunc(func(city string) (sumac.Decimal, error) { return sumac.ParseDecimal(fees[city]) })
	check(db.RegisterFunction("fee", fee.Returns("DECIMAL(9,2)")))

	show(db, "SELECT city, sum(amount + fee(city)) AS due FROM sales GROUP BY city")
	// Output:
	// city,due
	// Lima,5.50
	// Oslo,3.30
}

func ExampleAppender() {
	ctx := context.Background()
	db, err := sumac.Open()
	check(err)
	defer func() { check(db.Close()) }()
	_, err = db.Exec(ctx, "CREATE TABLE events (id BIGINT PRIMARY KEY, units DECIMAL(9,2))")
	check(err)

	a, err := db.Appender(ctx, "events", nil)
	check(err)
	_, err = a.Append(1, "0.10")
	check(err)
	type event struct{ ID, Units int }
	_, err = a.AppendAll([]event{{2, 5}, {3, 7}})
	check(err)
	check(a.Flush(ctx)) // rows 0 to 2 are now durable

	_, err = a.AppendAll(sumac.Table{{Name: "id", Values: []int64{4, 1, 5}}, {Name: "units", Values: []float64{0.5, 0.5, 0.5}}})
	check(err)
	if lost, ok := errors.AsType[*sumac.AppendError](a.Close()); ok {
		fmt.Println("not in:", lost.From, "up to", lost.To)
	}
	show(db, "SELECT list(id) AS ids, sum(units) AS units FROM events")
	// Output:
	// not in: 4 up to 6
	// ids,units
	// "[1, 2, 3, 4]",12.60
}

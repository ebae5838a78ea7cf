package sumac_test

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/sumac/sumac"
)

func ExampleDB_Session() {
	ctx, db := context.Background(), sales()
	defer func() { check(db.Close()) }()
	_, err := db.Exec(ctx, "CREATE VIEW my_sales AS FROM sales WHERE city = current_setting('label')")
	check(err)

	tenant, err := db.Session(sumac.WithLabel("Oslo"), sumac.WithTables("my_sales"), sumac.WithReadOnly(),
		sumac.WithMemory(64<<20), sumac.WithThreads(1), sumac.WithTimeout(time.Minute))
	check(err)
	defer func() { check(tenant.Close()) }()

	rows, err := tenant.Query(ctx, "SELECT sum(amount) AS total FROM my_sales")
	check(err)
	check(rows.Write(os.Stdout, sumac.Output{}))
	for _, query := range []string{"FROM sales", "DROP VIEW my_sales", "FROM 'secrets.csv'"} {
		_, err := tenant.Exec(ctx, query)
		if e, ok := errors.AsType[*sumac.Error](err); ok {
			fmt.Println(e.Kind)
		}
	}
	// Output:
	// total
	// 0.30
	// NameError
	// AccessError
	// AccessError
}

func ExampleDB_Begin() {
	ctx, db := context.Background(), sales()
	defer func() { check(db.Close()) }()

	tx, err := db.Begin(ctx, nil)
	check(err)
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	_, err = tx.Exec(ctx, "UPDATE sales SET amount = amount + 1 WHERE city = 'Lima'")
	check(err)

	// Another writer gets to the row first.
	_, err = db.Exec(ctx, "DELETE FROM sales WHERE city = 'Lima'")
	check(err)
	if e, ok := errors.AsType[*sumac.Error](tx.Commit()); ok {
		fmt.Println(e.Kind)
	}
	// Output: ConflictError
}

func ExampleDB_Prepare() {
	ctx, db := context.Background(), sales()
	defer func() { check(db.Close()) }()

	total, err := db.Prepare(ctx, "SELECT sum(amount) AS total FROM sales WHERE city = ANY(?) AND amount > ?")
	check(err)
	fmt.Println(total.Params()[0].Type, total.Params()[1].Type, total.Columns())
	rows, err := total.Query(ctx, []string{"Oslo", "Lima"}, 0)
	check(err)
	check(rows.Write(os.Stdout, sumac.Output{}))
	// Output:
	// VARCHAR[] DECIMAL(9,2) [{total DECIMAL(38,2)}]
	// total
	// 5.55
}

func ExampleWithHook_slog() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == "took" {
			return slog.Attr{} // so that this example always prints the same
		}
		return a
	}}))
	db, err := sumac.Open(sumac.WithHook(func(ctx context.Context, s sumac.Statement) func(sumac.Stats, error) {
		return func(stats sumac.Stats, err error) {
			logger.InfoContext(ctx, "sql", "text", s.SQL, "rows", stats.Rows, "took", stats.Elapsed, "error", err)
		}
	}))
	check(err)
	defer func() { check(db.Close()) }()
	_, err = db.Exec(context.Background(), "FROM range(3)")
	check(err)
	// Output: level=INFO msg=sql text="FROM range(3)" rows=3 error=<nil>
}

func ExampleWithHook_expvar() {
	counts := new(expvar.Map) // a service publishes it with expvar.NewMap
	db, err := sumac.Open(sumac.WithHook(func(context.Context, sumac.Statement) func(sumac.Stats, error) {
		return func(stats sumac.Stats, err error) {
			counts.Add("rows", stats.Rows)
			if e, ok := errors.AsType[*sumac.Error](err); ok {
				counts.Add(e.Kind.String(), 1)
			}
		}
	}))
	check(err)
	defer func() { check(db.Close()) }()
	counts.Set("running", expvar.Func(func() any { return len(db.Status().Running) }))

	for _, query := range []string{"FROM range(3)", "FROM range(4)", "FROM nowhere"} {
		_, _ = db.Exec(context.Background(), query)
	}
	fmt.Println(counts)
	// Output: {"NameError": 1, "rows": 7, "running": 0}
}

package driver_test

import (
	"context"
	"database/sql"
	contract "database/sql/driver"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/driver"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	db, err := sql.Open("sumac", "") // or a folder
	check(err)
	defer func() { check(db.Close()) }()

	_, err = db.Exec("CREATE TABLE t AS FROM (VALUES (0.10), (0.20), (9.00)) v(x)")
	check(err)
	var total sumac.Decimal
	check(db.QueryRow("SELECT sum(x) FROM t WHERE x < ?", 1).Scan(&total))
	fmt.Println(total)
	// Output: 0.30
}

func ExampleNewConnector() {
	engine, err := sumac.Open(sumac.WithThreads(2), sumac.WithFileAccess())
	check(err)
	defer func() { check(engine.Close()) }()
	check(engine.Register("t", sumac.Table{{Name: "x", Values: []float64{0.1, 0.2, 0.3}}}))

	db := sql.OpenDB(driver.NewConnector(engine))
	defer func() { check(db.Close()) }()
	var total float64
	check(db.QueryRow("SELECT sum(x) FROM t").Scan(&total))
	fmt.Println(total)
	// Output: 0.6
}

func open(t *testing.T, folder string) *sql.DB {
	db, err := sql.Open("sumac", folder)
	check(err)
	t.Cleanup(func() { check(db.Close()) })
	return db
}

func TestConnectionsShareTables(t *testing.T) {
	for _, folder := range []string{"", t.TempDir()} {
		db := open(t, folder)
		db.SetMaxIdleConns(0)
		_, err := db.Exec("CREATE TABLE t (x DECIMAL(30,2))")
		check(err)
		insert, err := db.Prepare("INSERT INTO t VALUES (?), ($more)")
		check(err)
		large, err := sumac.ParseDecimal("1234567890123456789012.01")
		check(err)
		result, err := insert.Exec(large, sql.Named("more", nil))
		check(errors.Join(err, insert.Close()))
		if folder != "" {
			check(db.Close())
			db = open(t, folder)
		}
		var got sumac.Decimal
		check(db.QueryRow("FROM t").Scan(&got))
		if n, _ := result.RowsAffected(); n != 2 || got != large {
			t.Errorf("%d rows, the first %v", n, got)
		}
	}
}

func TestColumnTypes(t *testing.T) {
	db := open(t, "")
	for _, c := range []struct {
		expression, name string
		want             any
	}{
		{"true", "BOOLEAN", true},
		{"1::INTEGER", "INTEGER", int64(1)},
		{"0.1::FLOAT", "FLOAT", float32(0.1)},
		{"0.1::DOUBLE", "DOUBLE", 0.1},
		{"5::HUGEINT", "HUGEINT", "5"},
		{"'99999999999999999999'::HUGEINT", "HUGEINT", "99999999999999999999"},
		{"0::DECIMAL(9,0)", "DECIMAL", sumac.Decimal{}},
		{"'a'::BLOB", "BLOB", []byte("a")},
		{"DATE '2025-03-04'", "DATE", time.Date(2025, 3, 4, 0, 0, 0, 0, time.UTC)},
		{"TIME '10:30:00'", "TIME", "10:30:00"},
		{"INTERVAL 2 DAY", "INTERVAL", "2 days"},
	} {
		rows, err := db.Query("SELECT " + c.expression + " UNION ALL SELECT NULL")
		check(err)
		types, err := rows.ColumnTypes()
		check(err)
		got, null := reflect.New(types[0].ScanType()), reflect.New(types[0].ScanType())
		for _, dest := range []reflect.Value{got, null} {
			rows.Next()
			check(rows.Scan(dest.Interface()))
		}
		if rows.Next() || !null.Elem().IsZero() {
			t.Errorf("%s: NULL is %v", c.expression, null.Elem())
		}
		if got.Elem().Kind() == reflect.Struct {
			got = got.Elem().Field(0).Addr()
		}
		check(rows.Err())
		precision, _, isDecimal := types[0].DecimalSize()
		if name := types[0].DatabaseTypeName(); name != c.name || !reflect.DeepEqual(got.Elem().Interface(), c.want) ||
			isDecimal != (name == "DECIMAL") || isDecimal && precision != 9 {
			t.Errorf("%s: %s of precision %d, %#v", c.expression, name, precision, got.Elem())
		}
	}
}

func TestErrors(t *testing.T) {
	db := open(t, "")
	var n int64
	if e, ok := errors.AsType[*sumac.Error](db.QueryRow("SELECT 1 // range FROM range(3)").Scan(&n)); !ok || e.Kind != sumac.ValueError {
		t.Errorf("division by zero gave %v", e)
	}
	if db.QueryRow("SELECT '9223372036854775808'::HUGEINT").Scan(&n) == nil {
		t.Errorf("2^63 was scanned as %d", n)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := db.ExecContext(ctx, "FROM range(1000000000000000)"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a deadline gave %v", err)
	}
	if _, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable}); err == nil {
		t.Error("a serializable transaction began")
	}
}

func TestTransactions(t *testing.T) {
	db, err := sql.Open("sumac", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	_, err = db.ExecContext(t.Context(), "CREATE TABLE t AS SELECT 0 AS n")
	txs := make([]*sql.Tx, 3)
	for i := 0; i < len(txs) && err == nil; i++ {
		if txs[i], err = db.BeginTx(t.Context(), nil); err == nil {
			_, err = txs[i].ExecContext(t.Context(), "UPDATE t SET n = ?", i+1)
		}
	}
	if err = errors.Join(err, txs[0].Rollback(), txs[1].Commit()); err != nil {
		t.Fatal(err)
	}
	if e, ok := errors.AsType[*sumac.Error](txs[2].Commit()); !ok || e.Kind != sumac.ConflictError {
		t.Errorf("the later commit gives %v", e)
	}
	var n int
	if err := db.QueryRowContext(t.Context(), "FROM t").Scan(&n); err != nil || n != 2 {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestDataSourceNames(t *testing.T) {
	t.Chdir(t.TempDir())
	const create = "CREATE TABLE t AS SELECT 1"
	for _, source := range []string{":memory:", ":memory:?threads=1", "?memory=1GB", "dir?threads=2&memory=512MB&temp_dir=."} {
		_, err := open(t, source).Exec(create)
		check(err)
	}
	if names, _ := filepath.Glob("*"); !slices.Equal(names, []string{"dir"}) {
		t.Errorf("the folders are %q", names)
	}
	if e, ok := errors.AsType[*sumac.Error](open(t, "?memory=1MB").QueryRow("SELECT repeat('a', 9000000 + range) FROM range(1)").Scan(new(string))); !ok || e.Kind != sumac.MemoryError {
		t.Errorf("past the limit: %v", e)
	}
	for _, source := range []string{"dir?thread=2", "dir?threads=many", "dir?memory=512", "dir?threads=1&threads=2", "dir?%"} {
		if _, err := sql.Open("sumac", source); err == nil {
			t.Errorf("%s was accepted", source)
		}
	}
	check(os.Rename("dir", "what?threads=2"))
	check(open(t, "what?threads=2").QueryRow("FROM t").Scan(new(int)))
}

func TestCloseLetsOpenRowsFinish(t *testing.T) {
	db := open(t, "")
	rows, err := db.Query("FROM range(100000)")
	check(err)
	check(db.Close())
	n := 0
	for rows.Next() {
		n++
	}
	if n != 100000 || rows.Err() != nil {
		t.Errorf("%d rows, %v", n, rows.Err())
	}
}

func TestPrepareChecksTheSyntax(t *testing.T) {
	_, err := open(t, "").Prepare("CREATE TABLE t (x INT); nonsense")
	if e, ok := errors.AsType[*sumac.Error](err); !ok || e.Kind != sumac.SyntaxError {
		t.Errorf("got %v", err)
	}
}

type failing struct{ calls *int }

func (f failing) Value() (contract.Value, error) {
	*f.calls++
	return nil, contract.ErrBadConn
}

func TestCallersErrorIsNoReasonToRunAgain(t *testing.T) {
	db, calls := open(t, ""), 0
	_, execErr := db.Exec("SELECT ?", failing{&calls})
	queryErr := db.QueryRow("SELECT ?", failing{&calls}).Err()
	if _, ok := errors.AsType[*sumac.Error](execErr); !ok || queryErr == nil || calls != 2 {
		t.Errorf("%d calls for two statements: %v, %v", calls, execErr, queryErr)
	}
}

func TestAConnectionIsASession(t *testing.T) {
	db := open(t, t.TempDir())
	db.SetMaxIdleConns(0)
	var conns []*sql.Conn
	for i := range 2 {
		c, err := db.Conn(t.Context())
		check(err)
		_, err = c.ExecContext(t.Context(), fmt.Sprintf("SET threads = 1; SET VARIABLE v = %d; CREATE TEMP TABLE t AS SELECT getvariable('v') AS x", i))
		check(err)
		conns = append(conns, c)
	}
	var x, v int
	if err := db.QueryRow("FROM t").Scan(&x); err == nil {
		t.Error("a third connection sees their tables")
	}
	for i, c := range conns {
		if check(c.QueryRowContext(t.Context(), "SELECT x, getvariable('v') FROM t").Scan(&x, &v)); x != i || v != i {
			t.Errorf("connection %d has %d and %d", i, x, v)
		}
		check(c.Close())
	}
	// Each of these is on a new connection.
	result, err := db.Exec("CREATE TEMP TABLE u AS FROM t; INSERT INTO u VALUES (5), (6)")
	check(err)
	n, err := result.RowsAffected()
	if check(errors.Join(err, db.QueryRow("SELECT sum(x) FROM u").Scan(&x), db.Ping())); x != 12 || n != 3 {
		t.Errorf("%d rows add up to %d", n, x)
	}
}

func TestReadOnlyDataSource(t *testing.T) {
	dir := t.TempDir()
	_, err := open(t, dir).Exec("CREATE TABLE t (x INT)")
	check(err)
	db := open(t, dir+"?read_only=true&timeout=1m")
	_, err = db.Exec("INSERT INTO t VALUES (1)")
	if e, ok := errors.AsType[*sumac.Error](err); !ok || e.Kind != sumac.AccessError {
		t.Errorf("got %v", err)
	}
	if s, err := db.Prepare("SELECT nope FROM t"); err == nil {
		check(s.Close())
		t.Error("an unknown column was prepared")
	}
}

func TestAReadOnlyPoolHasTempTables(t *testing.T) {
	for _, folder := range []string{":memory:", t.TempDir()} {
		db := open(t, folder+"?read_only=true")
		for _, text := range []string{"DROP TABLE IF EXISTS u", "CREATE TEMP TABLE u (x INT)", "INSERT INTO u VALUES (1)", "DROP TABLE u"} {
			if _, err := db.Exec(text); err != nil {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}

func TestLengthsAndOutputParameters(t *testing.T) {
	db := open(t, "")
	if _, err := db.Exec("SELECT ?", sql.Out{Dest: new(int)}); err == nil {
		t.Error("an output parameter was taken for a struct")
	}
	rows, err := db.Query("SELECT 'a', 1")
	check(err)
	types, err := rows.ColumnTypes()
	check(errors.Join(err, rows.Close()))
	_, ofNumber := types[1].Length()
	if length, ok := types[0].Length(); length != math.MaxInt64 || !ok || ofNumber {
		t.Errorf("text has the length %d, %v; a number has one: %v", length, ok, ofNumber)
	}
}

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/flow"
)

// tableDB runs statements with one tuning.
type tableDB struct {
	t   *testing.T
	ctx context.Context
	db  *sumac.DB
}

// openTables makes chunks of a few rows, so that small tables have many.
func openTables(t *testing.T, options ...sumac.Option) tableDB {
	return tableDB{t: t, db: open(t, append(options, sumac.WithThreads(2))...)}.tuned(flow.Tuning{})
}

func (d tableDB) tuned(tuning flow.Tuning) tableDB {
	tuning.MorselRows = 16
	d.ctx = flow.WithTuning(d.t.Context(), tuning)
	return d
}

func (d tableDB) try(sql string) (string, error) {
	rows, err := d.db.Query(d.ctx, sql)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	if len(rows.Columns()) == 0 {
		return "", nil
	}
	var out strings.Builder
	err = rows.Write(&out, sumac.Output{Format: "csv"})
	_, body, _ := strings.Cut(out.String(), "\n")
	return body, err
}

// run returns the rows as CSV with no header.
func (d tableDB) run(format string, args ...any) string {
	d.t.Helper()
	sql := fmt.Sprintf(format, args...)
	out, err := d.try(sql)
	if err != nil {
		d.t.Fatalf("%s: %v", sql, err)
	}
	return out
}

// matrixColumns makes a value of each type from the row number i. Where the type
// has room, the total of every group passes 2^53 and 2^63.
var matrixColumns = map[string]string{
	"BOOLEAN":       "i % 5 > 1",
	"TINYINT":       "127 - i * 7 % 256",
	"SMALLINT":      "32767 - i * 7919 % 65536",
	"INTEGER":       "2147483647 - i * i * 1009",
	"BIGINT":        "9223372036854775807 - i * i * 1000003",
	"HUGEINT":       "'100000000000000000000000000000000001'::HUGEINT + (i * 37 % 101)::HUGEINT * 9223372036854775807",
	"DECIMAL(18,2)": "9999999999999999.99 - i * 37 % 101 * 1.01",
	"DECIMAL(38,6)": "99999999999999999999999999.000001 - i * 37 % 101 * 1.000001",
	"FLOAT":         "CASE i % 4 WHEN 0 THEN 3e37 WHEN 1 THEN -1e37 ELSE i / 7 END",
	"DOUBLE":        "CASE i % 4 WHEN 0 THEN 1e19 + i * 4096 WHEN 1 THEN -1e-300 ELSE i / 7 END",
	"VARCHAR":       "'é' || (i * 37 % 101)",
	"BLOB":          "'b' || (i * 37 % 101)",
	"UUID":          "(i % 10) || '0000000-0000-4000-8000-000000000' || (100 + i * 37 % 101)",
	"DATE":          "DATE '9999-12-31' - (i * 37 % 101 * 30000)::INTEGER",
	"TIME":          "'23:59:' || (10 + i * 37 % 50) || '.' || (100000 + i)",
	"TIMESTAMP":     "'294000-01-' || (10 + i * 37 % 20) || ' 00:00:00.' || (100000 + i)",
	"TIMESTAMP_NS":  "'2261-01-' || (10 + i * 37 % 20) || ' 00:00:00.' || (100000000 + i)",
	"INTERVAL":      "to_months((i % 3)::INTEGER) + to_days((i % 4 * 30)::INTEGER) + to_microseconds(10000000000000001 + i % 2)",
}

const matrixRows = 240

// matrixCalls returns every way to call every aggregate on x that the table's type allows.
func matrixCalls(d tableDB) (calls []string) {
	for _, def := range agg.Builtins() {
		name := def.Name()
		for _, args := range []string{"(x)", "(x, w)", "(w, x)", "(x, 2)", "(x, 0.25)", "(DISTINCT x)"} {
			if _, err := d.try("SELECT " + name + args + " FROM plain GROUP BY k"); err == nil {
				calls = append(calls, name+args)
			}
		}
	}
	return calls
}

// TestEveryPathGivesTheSameBytes holds every kind of table, and every way to read
// one, to a plain scan of a table in memory with the same row order.
func TestEveryPathGivesTheSameBytes(t *testing.T) {
	for typ, value := range matrixColumns {
		if testing.Short() && typ != "DOUBLE" && typ != "TIMESTAMP" && typ != "VARCHAR" {
			continue
		}
		t.Run(typ, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			writer := openTables(t, sumac.WithFolder(dir))
			// The partitions are interleaved in rows, and each holds its rows in the order of i.
			rows := fmt.Sprintf(`(SELECT i, i // 80 AS p, i * 7 %% 12 * 1000000000000 AS k, i %% 9 - 2 AS w,
				CASE WHEN i %% 13 > 0 AND i // 16 <> 6 THEN (%s)::%s END AS x FROM range(%d) r(i) ORDER BY i %% 80)`, value, typ, matrixRows)
			writer.run("CREATE TABLE mapped AS FROM %s ORDER BY i", rows)
			writer.run("CREATE TABLE parted PARTITION BY (p) AS FROM %s WHERE i %% 80 < 50", rows)
			writer.run("INSERT INTO parted FROM %s WHERE i %% 80 >= 50", rows)
			writer.run("CREATE TABLE indexed AS FROM mapped WHERE i < 200")
			writer.run("CREATE INDEX by_k ON indexed (k); CREATE INDEX by_x ON indexed (x); INSERT INTO indexed FROM mapped WHERE i >= 200")
			d := openTables(t, sumac.WithFolder(dir))
			d.run("CREATE TEMP TABLE plain AS FROM %s ORDER BY i", rows)
			scan := d.tuned(flow.Tuning{NoMetadata: true, NoIndex: true})
			calls := matrixCalls(scan)
			if !slices.Contains(calls, "max(x)") {
				t.Fatalf("only %v can be called", calls)
			}
			summarized := slices.DeleteFunc(slices.Clone(calls), func(call string) bool {
				return !answeredByZones.MatchString(call) || typ == "INTERVAL" && (call == "sum(x)" || call == "avg(x)")
			})
			all, some := strings.Join(calls, ", "), "count(*), "+strings.Join(summarized, ", ")
			for _, q := range []struct{ sql, table, plan string }{
				{sql: "SELECT " + all + " FROM %s"},
				{sql: "SELECT p, " + all + " FROM %s GROUP BY p"},
				{"SELECT k, " + all + " FROM %s GROUP BY k", "indexed", "keys from index: by_k"},
				{"SELECT " + all + " FROM %s WHERE k = 5000000000000", "indexed", "rows found by index: 56"}, // 16, and all 40 of the small insert
				{"SELECT x, count(*), sum(i) FROM %s GROUP BY x", "indexed", "keys from index: by_x"},
				{sql: "SELECT i FROM %s WHERE x = (SELECT max(x) FROM plain)"},
				{"SELECT " + some + " FROM %s", "mapped", "chunks read: 0 of"},
				{"SELECT p, " + some + " FROM %s GROUP BY p", "parted", "chunks read: 0 of"},
				{"SELECT p, " + some + " FROM %s GROUP BY ROLLUP (p)", "parted", "chunks read: 0 of"},
				{"SELECT " + some + " FROM %s WHERE i BETWEEN 20 AND 200", "mapped", "chunks read: [12] of"},
				{sql: "SELECT " + some + " FROM %s WHERE i >= 96 AND i < 112"},
			} {
				want := scan.run(q.sql, "plain")
				for _, table := range []string{"plain", "mapped", "parted", "indexed"} {
					if got := d.run(q.sql, table); got != want {
						t.Errorf("%s, on %s:\n%s\nwant\n%s", q.sql, table, got, want)
					}
				}
				if q.plan == "" {
					continue
				}
				if plan := d.run("EXPLAIN ANALYZE "+q.sql, q.table); !regexp.MustCompile(q.plan).MatchString(plan) {
					t.Errorf("%s: no %q in\n%s", q.sql, q.plan, plan)
				}
			}
			var cells []string
			for p := range 3 {
				cells = append(cells, strings.TrimSuffix(scan.run("SELECT %s FROM plain WHERE p = %d", all, p), "\n"))
			}
			if got, want := d.run("PIVOT (SELECT 0 AS g, * FROM parted) ON p USING %s GROUP BY g", all), "0,"+strings.Join(cells, ",")+"\n"; got != want {
				t.Errorf("pivot:\n%s\nwant\n%s", got, want)
			}
		})
	}
}

var answeredByZones = regexp.MustCompile(`^(count|min|max|sum|avg|(var|stddev)_(samp|pop))\(x\)$`)

// TestZonesAreExact holds answers from zones alone to math/big.
func TestZonesAreExact(t *testing.T) {
	d := openTables(t, sumac.WithFolder(t.TempDir()))
	d.run("CREATE TABLE t AS SELECT %s AS x FROM range(%d) r(i)", matrixColumns["BIGINT"], matrixRows)
	sum, squares, n := new(big.Int), new(big.Int), big.NewInt(matrixRows)
	for i := range int64(matrixRows) {
		x := big.NewInt(1<<63 - 1 - i*i*1000003)
		sum.Add(sum, x)
		squares.Add(squares, x.Mul(x, x))
	}
	mean, _ := new(big.Rat).SetFrac(sum, n).Float64()
	squares.Sub(squares.Mul(squares, n), new(big.Int).Mul(sum, sum))
	variance, _ := new(big.Rat).SetFrac(squares, n.Mul(n, n)).Float64()
	if got, want := d.run("SELECT sum(x), avg(x), var_pop(x) FROM t"), d.run("SELECT '%v', %.17e, %.17e", sum, mean, variance); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// TestZonesReadNoPayload overwrites the rows, which only a scan can notice.
func TestZonesReadNoPayload(t *testing.T) {
	dir := t.TempDir()
	openTables(t, sumac.WithFolder(dir)).run("CREATE TABLE t AS SELECT i / 4 AS x FROM range(1001) r(i)")
	paths, _ := filepath.Glob(filepath.Join(dir, "*.seg"))
	f, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
	if err == nil {
		const firstSlot = 64
		_, err = f.WriteAt(make([]byte, 8*1001), firstSlot)
	}
	if err != nil || f.Close() != nil {
		t.Fatal(err)
	}
	d := openTables(t, sumac.WithFolder(dir))
	const sql = "SELECT sum(x) = 125125, avg(x) = 125, var_pop(x) = 5218.75, max(x) = 250 FROM t"
	if got := d.run(sql); got != "true,true,true,true\n" {
		t.Errorf("got %s", got)
	}
	if _, err := d.tuned(flow.Tuning{NoMetadata: true}).try(sql); err == nil || !strings.Contains(err.Error(), paths[0]) {
		t.Errorf("a scan gives %v", err)
	}
}

// TestFrozenZones reads the sums of format version 1, and a folder that has none.
func TestFrozenZones(t *testing.T) {
	// For i below 48, c_tinyint is 2(i - 5) and c_decimal is i - 5 hundredths, but NULL at 9, 25 and 41.
	const sql = `SELECT c_boolean, count(*), sum(c_tinyint), sum(c_decimal), min(c_date), var_pop(c_tinyint),
		sum(c_float), stddev(c_double), sum(c_hugeint), avg(c_time), max(c_varchar), min(c_interval) FROM frozen GROUP BY ALL`
	for name, plan := range map[string]string{"v1": "chunks read: 0 of", "v1-bare": "chunks read: 5 of 5"} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("..", "internal", "store", "testdata", name))); err != nil {
			t.Fatal(err)
		}
		d := openTables(t, sumac.WithFolder(dir))
		got, scanned := d.run(sql), d.tuned(flow.Tuning{NoMetadata: true}).run(sql)
		if got != scanned || !strings.HasPrefix(got, "false,20,180,0.86,1969-12-27,133,") || !strings.Contains(got, "\ntrue,28,1596,7.42,1970-01-16,261,") {
			t.Errorf("%s: got\n%sand by a scan\n%s", name, got, scanned)
		}
		if got := d.run("EXPLAIN ANALYZE " + sql); !strings.Contains(got, plan) {
			t.Errorf("%s: no %q in\n%s", name, plan, got)
		}
	}
}

// TestFileCutUnderAQuery cuts a table's file after its first rows were delivered.
func TestFileCutUnderAQuery(t *testing.T) {
	for _, keep := range []float64{0, 0.5, 0.999} {
		dir := t.TempDir()
		d := openTables(t, sumac.WithFolder(dir))
		d.run("CREATE TABLE t AS SELECT i, 'row ' || i AS s FROM range(1, 3000) r(i)")
		rows, err := d.db.Query(d.ctx, "FROM t")
		paths, _ := filepath.Glob(filepath.Join(dir, "*.seg"))
		if err != nil || !rows.Next() || len(paths) != 1 {
			t.Fatal(err, paths)
		}
		info, err := os.Stat(paths[0])
		if err == nil {
			err = os.Truncate(paths[0], int64(keep*float64(info.Size())))
		}
		if err != nil {
			t.Skip("a mapped file cannot be cut here:", err)
		}
		for want := 2; rows.Next(); want++ {
			var i int
			var s string
			if err := rows.Scan(&i, &s); err != nil || i != want || s != fmt.Sprint("row ", i) {
				t.Fatalf("row %d is %d, %q: %v", want, i, s, err)
			}
		}
		_, again := d.try("SELECT s, sum(i) FROM t GROUP BY s")
		for _, err := range []error{rows.Err(), again} {
			if err == nil || !strings.Contains(err.Error(), paths[0]) {
				t.Errorf("keeping %v of the file: %v", keep, err)
			}
		}
		rows.Close()
		if got := d.run("DROP TABLE t; FROM sumac_memory()"); got != "" {
			t.Errorf("still held: %s", got)
		}
	}
}

func TestTempTablesLeaveStoredOnesAlone(t *testing.T) {
	dir := t.TempDir()
	d, other := openTables(t, sumac.WithFolder(dir)), openTables(t, sumac.WithFolder(dir))
	d.run("CREATE TABLE t AS SELECT 1 AS x")
	for _, sql := range []string{"CREATE TEMP TABLE t AS SELECT 2", "CREATE OR REPLACE TEMP TABLE t AS SELECT 2"} {
		if _, err := d.try(sql); err == nil || !strings.Contains(err.Error(), "stored table") || other.run("FROM t") != "1\n" {
			t.Errorf("%s: %v", sql, err)
		}
	}
	// Here d's TEMP table hides the stored one.
	d.run("CREATE TEMP TABLE u AS SELECT 1 AS x")
	other.run("CREATE TABLE u AS SELECT 2 AS x")
	d.run("CREATE OR REPLACE TABLE u AS SELECT 3 AS x")
	if got := other.run("FROM u") + other.run("DROP TABLE u; SHOW TABLES"); got != "3\nt\n" {
		t.Errorf("got %q", got)
	}
}

// TestTempTablesDoNotWaitForAWriter is one process that pipes rows to another.
func TestTempTablesDoNotWaitForAWriter(t *testing.T) {
	dir := t.TempDir()
	in, out := io.Pipe()
	defer func() { _ = out.Close() }()
	d, writer := openTables(t, sumac.WithFolder(dir)), openTables(t, sumac.WithFolder(dir), sumac.WithStdin(in))
	done := make(chan error, 1)
	go func() {
		_, err := writer.try("CREATE TABLE t AS FROM stdin")
		done <- err
	}()
	// Once this has been read, the writer has the lock.
	if _, err := io.WriteString(out, "x\n"); err != nil {
		t.Fatal(err)
	}
	rows := d.run(`CREATE TEMP TABLE s (x INTEGER); CREATE INDEX i ON s (x); INSERT INTO s VALUES (1), (2); DELETE FROM s WHERE x = 1;
		DROP INDEX i; CREATE TEMP TABLE u AS FROM s; DROP TABLE s; FROM u`)
	_, err := io.WriteString(out, rows)
	if err = errors.Join(err, out.Close(), <-done); err != nil {
		t.Fatal(err)
	}
	if got := d.run("FROM t"); got != "2\n" {
		t.Errorf("got %q", got)
	}
}

func TestInsertKeepsAFilesValues(t *testing.T) {
	path := filepath.Join(t.TempDir(), "day.csv")
	for _, c := range []struct{ first, next, selected, want string }{
		{"10.5", "10.50", "x", "10.5\n10.5\n"},
		{"10.5", "10.25", "x", "10.50\n10.25\n"},
		{"10.5", "10.25", "round(x, 1)", "10.5\n10.3\n"},
		{"10.5", "10.25", "x::DECIMAL(9, 1)", "10.5\n10.3\n"},
		{"10.5", "0.30000000000000004", "x", "would round"},
		{"10", "0.5", "x", "would round"},
		{"2025-03-04", "2025-03-05 00:00:00", "x", "2025-03-04\n2025-03-05\n"},
		{"2025-03-04", "2025-03-05 10:00:00", "x", "would round"},
		{"2025-03-04 10:00:00", "2025-03-05 10:00:00.000000001", "x", "would round"},
		{"v1", "1e3", "x", "types option"},
		{"v1", "7", "x", "v1\n7\n"},
		{"", "7", "x", `column "x" has no type`},
	} {
		d := openTables(t)
		load := func(sql, value string) (string, error) {
			if err := os.WriteFile(path, []byte("k,x\n1,"+value+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			return d.try(fmt.Sprintf(sql, path))
		}
		if _, err := load("CREATE TABLE t AS SELECT x FROM '%s'", c.first); err != nil {
			t.Fatal(err)
		}
		got, err := load("INSERT INTO t SELECT "+c.selected+" FROM '%s'; FROM t", c.next)
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%v: got %q, %v", c, got, err)
		}
	}
}

package arrowio_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/arrowio"
)

func open(t testing.TB, options ...sumac.Option) *sumac.DB {
	t.Helper()
	db, err := sumac.Open(append(options, arrowio.WithArrow())...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func written(t testing.TB, rows *sumac.Rows, err error, format string) string {
	t.Helper()
	var out bytes.Buffer
	if err == nil {
		err = rows.Write(&out, sumac.Output{Format: format})
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func answer(t testing.TB, db *sumac.DB, format, query string) string {
	t.Helper()
	rows, err := db.Query(t.Context(), query)
	return written(t, rows, err, format)
}

func run(t testing.TB, db *sumac.DB, format string, args ...any) {
	t.Helper()
	if _, err := db.Exec(t.Context(), fmt.Sprintf(format, args...)); err != nil {
		t.Fatal(err)
	}
}

// sample has 5,000 rows of many types, with NULLs, and doubles of many sizes.
const sample = `CREATE TABLE t AS SELECT i, CASE WHEN i % 11 > 0 THEN 'k,"' || i * 7 % 13 END AS k, nullif(i % 5, 4)::INTEGER AS n,
	(nullif(i % 1000, 7) * 0.01)::DECIMAL(12,2) AS d, (i % 9 - 4) * pow(1.7, i % 90) AS x, i % 3 = 0 AS b,
	DATE '2024-01-01' + (i % 400)::INTEGER AS day, TIMESTAMP '2024-01-01' + i * 61 * INTERVAL 1 SECOND AS ts FROM range(5000) r(i)`

func TestEveryFormatGivesTheSameBytes(t *testing.T) {
	const types = `, types = {i: 'BIGINT', k: 'VARCHAR', n: 'INTEGER', d: 'DECIMAL(12,2)', x: 'DOUBLE', b: 'BOOLEAN', day: 'DATE', ts: 'TIMESTAMP'}`
	db, dir := open(t, sumac.WithThreads(3)), t.TempDir()
	run(t, db, "%s", sample)
	for extension, reader := range map[string]string{
		"csv": "read_csv('%s'" + types + ")", "jsonl": "read_json('%s'" + types + ")", "parquet": "'%s'", "arrow": "'%s'", "arrows": "'%s'",
	} {
		run(t, db, "COPY t TO '%s/whole.%s'", dir, extension)
		for i, cut := range [][2]int{{0, 1}, {1, 1}, {1, 2500}, {2500, 5000}} {
			run(t, db, "COPY (FROM t WHERE i >= %d AND i < %d) TO '%s/part%d.%s'", cut[0], cut[1], dir, i, extension)
		}
		for _, name := range []string{"whole.", "part*."} {
			from := fmt.Sprintf(reader, filepath.Join(dir, name+extension))
			for _, query := range []string{
				"FROM %s", "SELECT k, b, sum(n), avg(d), stddev(x), max(day), last(ts) FROM %s WHERE i > 3 GROUP BY ALL",
			} {
				for _, format := range []string{"csv", "parquet", "arrow"} {
					if answer(t, db, format, fmt.Sprintf(query, from)) != answer(t, db, format, fmt.Sprintf(query, "t")) {
						t.Errorf("%s as %s differs from the table's", fmt.Sprintf(query, from), format)
					}
				}
			}
		}
	}
}

func TestPipes(t *testing.T) {
	for _, format := range []string{"arrow", "arrows", "parquet"} {
		piped := answer(t, open(t), format, "FROM range(3) t(i)")
		if got := answer(t, open(t, sumac.WithStdin(strings.NewReader(piped))), "csv", "FROM stdin"); got != "i\n0\n1\n2\n" {
			t.Errorf("%s: got %q", format, got)
		}
	}
}

func TestBatchesOutliveTheirDatabase(t *testing.T) {
	first := open(t)
	run(t, first, "%s", sample)
	want := answer(t, first, "csv", "FROM t")
	reader := arrowio.NewReader(must(first.Query(t.Context(), "FROM t")))
	var batches []arrow.RecordBatch
	for reader.Next() {
		reader.RecordBatch().Retain()
		batches = append(batches, reader.RecordBatch())
	}
	reader.Release()
	check(errors.Join(reader.Err(), first.Close()))

	second := open(t)
	check(arrowio.Register(second, "t", reader.Schema(), batches...))
	if answer(t, second, "csv", "FROM t") != want {
		t.Error("the rows changed on their way through Arrow")
	}
	if err := arrowio.Register(second, "t", arrow.NewSchema(nil, nil), batches...); !isKind(err, sumac.TypeError) {
		t.Errorf("batches of another schema gave %#v", err)
	}
}

func isKind(err error, kind sumac.ErrorKind) bool {
	e, ok := errors.AsType[*sumac.Error](err)
	return ok && e.Kind == kind
}

func TestReaderReportsALateError(t *testing.T) {
	for _, query := range []string{
		"SELECT 1 // (i - 9000) FROM range(10000) t(i)",
		"SELECT INTERVAL 3000000 HOURS", // too many nanoseconds for Arrow
	} {
		reader := arrowio.NewReader(must(open(t).Query(t.Context(), query)))
		for reader.Next() {
		}
		if reader.Release(); !isKind(reader.Err(), sumac.ValueError) {
			t.Errorf("%s: got %#v", query, reader.Err())
		}
	}
}

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

func connect(t testing.TB, db *sumac.DB, options ...sumac.Option) *sumac.Session {
	t.Helper()
	s, err := db.Session(options...)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

type querier interface {
	Query(ctx context.Context, query string, args ...any) (*sumac.Rows, error)
}

// answer is the rows of a script's last statement on one line, or the kind of its error.
func answer(t *testing.T, q querier, text string, args ...any) string {
	rows, err := q.Query(t.Context(), text, args...)
	var got []string
	if err == nil {
		got, err = textLines(rows)
	}
	if e, ok := errors.AsType[*sumac.Error](err); ok {
		return e.Kind.String()
	} else if err != nil {
		return err.Error()
	}
	return strings.Join(got, " ")
}

// wantAnswers takes pairs of a script and its answer.
func wantAnswers(t *testing.T, q querier, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := answer(t, q, pair[0]); got != pair[1] {
			t.Errorf("%s:\n got %s\nwant %s", pair[0], got, pair[1])
		}
	}
}

func inMemoryAndStored(t *testing.T, test func(*testing.T, *sumac.DB)) {
	t.Run("in memory", func(t *testing.T) { test(t, open(t)) })
	t.Run("stored", func(t *testing.T) { test(t, open(t, sumac.WithFolder(t.TempDir()))) })
}

func TestTempThingsAreASessionsOwn(t *testing.T) {
	inMemoryAndStored(t, func(t *testing.T, db *sumac.DB) {
		run(t, db, "CREATE TEMP TABLE common AS SELECT 7 AS x")
		used := db.Status().MemoryUsed
		a, b := connect(t, db), connect(t, db)
		for i, s := range []*sumac.Session{a, b} {
			must(t, s.Register("mine", sumac.Table{{Name: "x", Values: []int{i}}}))
			wantAnswers(t, s, fmt.Sprintf(`CREATE TEMP SEQUENCE q START %[1]d; CREATE TEMP MACRO m() AS %[1]d;
				CREATE TEMP TABLE t (id BIGINT PRIMARY KEY, s VARCHAR); INSERT INTO t SELECT range, range::VARCHAR FROM range(%[1]d);
				CREATE TEMP VIEW v AS SELECT count(*) FROM t; CREATE MATERIALIZED VIEW total AS SELECT sum(id) FROM t;
				BEGIN; DELETE FROM t WHERE id > 2; ALTER TABLE t ADD n BIGINT DEFAULT 1; COMMIT; INSERT INTO t VALUES (nextval('q'), 'x', 1);
				SET VARIABLE z = %[1]d; FROM v`, 10000*(i+1)), "4")
		}
		const all = "SELECT m(), nextval('q'), getvariable('z'), (FROM total), (FROM mine), (FROM common)"
		wantAnswers(t, a, all, "10000|10001|10000|10003|0|7", "SHOW TABLES", "common mine t total v")
		wantAnswers(t, b, all, "20000|20001|20000|20003|1|7")
		wantAnswers(t, db, "SHOW TABLES", "common", "FROM t", "NameError", "SELECT m()", "NameError", "CREATE TABLE t AS SELECT 1; FROM t", "1", "DROP TABLE t", "")
		wantAnswers(t, a, "CREATE TEMP MATERIALIZED VIEW w AS SELECT sum(x) FROM common", "UnsupportedError")

		rows, err := a.Query(t.Context(), "FROM range(1000000000)")
		must(t, err)
		must(t, errors.Join(a.Close(), b.Close()))
		if _, err := textLines(rows); !errors.Is(err, sumac.ErrClosed) {
			t.Errorf("rows of a closed session: %v", err)
		}
		wantAnswers(t, a, "SELECT 1", sumac.ErrClosed.Error())
		for wait := time.Millisecond; db.Status().Merges > 0; wait *= 2 {
			time.Sleep(wait)
		}
		if now := db.Status().MemoryUsed; now != used {
			t.Errorf("%d bytes used became %d", used, now)
		}
	})
}

func TestALimitedSessionStaysWithinItsTables(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret.csv")
	must(t, os.WriteFile(secret, []byte("k,rate\na,2\nb,3\n"), 0o600))
	inMemoryAndStored(t, func(t *testing.T, db *sumac.DB) {
		must(t, db.Register("hidden", sumac.Table{{Name: "k", Values: []string{"a"}}}))
		run(t, db, `CREATE TABLE usage (tenant VARCHAR, n BIGINT CHECK (n < 100)); INSERT INTO usage VALUES ('a', 1), ('a', 2), ('b', 0);
			CREATE SEQUENCE ids; CREATE SEQUENCE others; CREATE TABLE notes (id BIGINT DEFAULT nextval('ids'), note VARCHAR); CREATE INDEX by_id ON notes (id);
			CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM notes; CREATE MATERIALIZED VIEW totals AS SELECT tenant, sum(n) FROM usage GROUP BY tenant;
			CREATE VIEW mine AS SELECT n FROM usage WHERE lower(tenant) = current_setting('label') AND tenant IN (FROM hidden);
			CREATE VIEW rate AS SELECT rate FROM '`+secret+`' WHERE k = 'a'; CREATE MACRO peek() AS TABLE FROM usage`)
		s := connect(t, db, sumac.WithLabel("a"), sumac.WithTables("MINE", "rate", "notes", "ids"))
		wantAnswers(t, s,
			"SELECT sum(n * rate) FROM mine, rate", "6",
			"SELECT count(*) FROM mine WHERE CASE WHEN n = 0 THEN error('seen') IS NULL ELSE true END", "2",
			"SHOW TABLES", "mine notes rate",
			"SELECT DISTINCT table_name FROM information_schema.columns", "mine notes rate",
			"SELECT table_name FROM information_schema.table_constraints UNION SELECT table_name FROM information_schema.views", "mine rate",
			"SELECT sequence_name FROM information_schema.sequences", "ids",
			"INSERT INTO notes (note) VALUES ('x'), ('y'); BEGIN; UPDATE notes SET note = 'z'; DELETE FROM notes WHERE id = 1; COMMIT; FROM notes", "2|z")
		for _, text := range []string{
			"FROM usage", "FROM hidden", "FROM totals", "FROM \"\x00totals\"", "FROM peek()", "FROM query_table('usage')", "DESCRIBE usage", "SELECT nextval('others')",
			"DELETE FROM usage", "INSERT INTO notes SELECT n, tenant FROM usage", "DROP TABLE usage", "CREATE TEMP VIEW v AS FROM usage",
		} {
			wantAnswers(t, s, text, "NameError")
		}
		for _, text := range []string{
			"DROP TABLE notes CASCADE", "DROP VIEW mine", "DROP INDEX by_id", "DROP MACRO peek", "DROP SEQUENCE ids", "ALTER TABLE notes ADD x INT", "CREATE INDEX i ON notes (note)",
			"CREATE TABLE x (a INT)", "CREATE OR REPLACE TABLE usage (a INT)", "CREATE OR REPLACE VIEW mine AS SELECT 1", "CREATE MACRO lower(x) AS 'a'", "CREATE SCHEMA z", "VACUUM",
			"EXPLAIN ANALYZE FROM mine", "FROM sumac_memory()", "FROM stdin", "SET label = 'b'", "FROM '" + secret + "'", "COPY notes TO '" + secret + "'",
			"CREATE TEMP VIEW v AS FROM rate, '" + secret + "'", "BEGIN; DROP TABLE notes CASCADE",
		} {
			wantAnswers(t, s, text, "AccessError")
		}
		// Nothing of the session's own changes what a view means, or what others see.
		must(t, connect(t, db).Register("hidden", sumac.Table{{Name: "k", Values: []string{"b"}}}))
		wantAnswers(t, s, "ROLLBACK", "",
			"CREATE TEMP MACRO lower(x) AS 'a'; CREATE TEMP TABLE hidden AS SELECT 'b' AS k; CREATE TEMP TABLE usage AS SELECT 'a' AS tenant, 9 AS n; FROM mine", "1 2",
			"CREATE OR REPLACE TEMP VIEW counted AS SELECT 5; DELETE FROM usage; DROP TABLE usage; INSERT INTO notes VALUES (3, 'w')", "")
		wantAnswers(t, db, "SELECT count(*) FROM usage", "3", "FROM counted", "2")
		wantAnswers(t, connect(t, db, sumac.WithTables()), "SHOW TABLES", "", "SELECT 1", "1")
	})
}

func filesOf(t *testing.T, dir string) (list []string) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		list = append(list, fmt.Sprint(path, info.Size(), info.ModTime()))
		return err
	}))
	return list
}

func TestReadOnly(t *testing.T) {
	dir := t.TempDir()
	writer := open(t, sumac.WithFolder(dir))
	run(t, writer, "CREATE TABLE t AS SELECT 1 AS x; CREATE SEQUENCE q; CREATE VIEW v AS FROM t")
	must(t, os.WriteFile(filepath.Join(dir, "manifest.tmp"), nil, 0o600))
	before := filesOf(t, dir)
	reader := open(t, sumac.WithFolder(dir), sumac.WithReadOnly())
	for _, q := range []querier{reader, connect(t, reader), connect(t, writer, sumac.WithReadOnly())} {
		for _, text := range []string{"INSERT INTO t VALUES (2)", "UPDATE t SET x = 2", "TRUNCATE t", "DROP VIEW v", "CREATE TABLE u (x INT)", "VACUUM", "SELECT nextval('q')"} {
			wantAnswers(t, q, text, "AccessError")
		}
		wantAnswers(t, q, "CREATE TEMP TABLE u AS FROM t; INSERT INTO u FROM v; SELECT sum(x) FROM u", "2", "DROP TABLE u; SHOW read_only", "true")
	}
	if after := filesOf(t, dir); !slices.Equal(before, after) {
		t.Errorf("the folder was %q, and is %q", before, after)
	}
	run(t, writer, "INSERT INTO t VALUES (5)")
	wantAnswers(t, reader, "FROM t", "1 5")

	_, err := sumac.Open(sumac.WithFolder(filepath.Join(dir, "missing")), sumac.WithReadOnly())
	wantError(t, err, sumac.IOError, "missing")
}

func TestSQLCannotRaiseASessionsLimits(t *testing.T) {
	allowed := t.TempDir()
	db := open(t, sumac.WithThreads(4), sumac.WithMemory(1e9), sumac.WithFileAccess(allowed))
	var notices []string
	s := connect(t, db, sumac.WithThreads(3), sumac.WithMemory(20e6), sumac.WithTimeout(time.Hour), sumac.WithNotices(func(m string) { notices = append(notices, m) }))
	const show = "SELECT current_setting('threads'), current_setting('memory_limit'), current_setting('statement_timeout')"
	wantAnswers(t, s,
		"SET threads = 64; SET memory_limit = '8GB'; SET statement_timeout = 0;"+show, "3|20 MB|1h0m0s",
		"SET threads TO 1; SET memory_limit = '10MB'; SET statement_timeout = '2min';"+show, "1|10 MB|2m0s",
		"RESET threads; RESET memory_limit; SET statement_timeout = DEFAULT;"+show, "3|20 MB|1h0m0s",
		"SET threads = 0", "ValueError", "SET nonsense = 1", "UnsupportedError", "SHOW threads", "3",
		"CREATE TEMP TABLE big AS SELECT hash(range) FROM range(4000000)", "MemoryError",
		"SELECT len(list(range)) FROM range(4000000)", "MemoryError",
		"SELECT count(*) FROM (SELECT DISTINCT hash(range) FROM range(1500000))", "1500000",
		"SET statement_timeout = 20; SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1", context.DeadlineExceeded.Error())
	if len(notices) != 3 {
		t.Errorf("notices: %q", notices)
	}
	wantAnswers(t, db, show, "4|1 GB|0s", "CREATE TEMP TABLE big AS SELECT hash(range) FROM range(4000000)", "")
	wantAnswers(t, connect(t, db, sumac.WithThreads(9), sumac.WithMemory(2e9)), show, "4|1 GB|0s", "FROM '/etc/passwd'", "AccessError")

	_, err := db.Session(sumac.WithFileAccess(filepath.Dir(allowed)))
	wantError(t, err, sumac.AccessError)
	_, err = db.Session(sumac.WithFolder(allowed))
	wantError(t, err, sumac.UnsupportedError)
	_, err = sumac.Open(sumac.WithTables("t"))
	wantError(t, err, sumac.UnsupportedError)
}

func TestWorkOnATempTableHoldsUpNoWriter(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t (x INT)")
	s, batch := connect(t, db), sumac.Table{{Name: "x", Values: []int{1}}}
	reading, written := make(chan struct{}), make(chan struct{})
	must(t, s.RegisterStream("slow", batch, func(yield func(sumac.Table, error) bool) {
		close(reading)
		<-written
		yield(batch, nil)
	}))
	var wg sync.WaitGroup
	wg.Go(func() { wantAnswers(t, s, "CREATE TEMP TABLE u AS FROM slow; FROM u", "1") })
	<-reading
	run(t, db, "INSERT INTO t VALUES (1)")
	close(written)
	wg.Wait()
}

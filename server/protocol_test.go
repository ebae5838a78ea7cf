package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func withTable(t *testing.T) *client {
	c := either(t).client()
	c.run("CREATE TEMP TABLE t (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'a'), (2, NULL), (3, 'c')")
	return c
}

func TestSimpleQueries(t *testing.T) {
	c := withTable(t)
	c.expect("EmptyQueryResponse; ready I", query(" ; -- nothing"))
	c.expect("columns id:23 name:25; row 1|a; row 2|∅; SELECT 2; columns id:23; SELECT 0; ready I",
		query("SELECT * FROM t WHERE id < 3 ORDER BY id; SELECT id FROM t WHERE false"))
	c.expect("INSERT 0 2; UPDATE 3; columns id:23; row 5; DELETE 1; ready I",
		query("INSERT INTO t VALUES (4, 'd'), (5, 'e'); UPDATE t SET name = 'x' WHERE id > 2; DELETE FROM t WHERE id = 5 RETURNING id"))
	c.expect("SELECT 4; CREATE INDEX; ALTER TABLE; MERGE 4; TRUNCATE TABLE; DROP TABLE; CREATE VIEW; DROP VIEW; ready I", query(`
		CREATE TEMP TABLE u AS SELECT * FROM t; CREATE INDEX i ON u (id); ALTER TABLE u ADD x INTEGER;
		MERGE INTO u USING t ON u.id = t.id WHEN MATCHED THEN DELETE; TRUNCATE u; DROP TABLE u; CREATE TEMP VIEW v AS SELECT 1; DROP VIEW v`))
	c.expect("PREPARE; UPDATE 1; DEALLOCATE; ready I", query("PREPARE p AS UPDATE t SET name = 'y' WHERE id = $1; EXECUTE p(1); DEALLOCATE p"))
}

func TestImplicitTransactions(t *testing.T) {
	c := withTable(t)
	c.expect("INSERT 0 1; ERROR 23505; ready I", query("INSERT INTO t VALUES (4, 'd'); INSERT INTO t VALUES (1, 'again'); SELECT 1"))
	c.expect("ERROR 42601; ready I", query("INSERT INTO t VALUES (4, 'd'); SELEC 1"))
	c.expect("INSERT 0 1; WARNING 25P01; COMMIT; INSERT 0 1; ERROR 42P01; ready I",
		query("INSERT INTO t VALUES (5, 'kept'); COMMIT; INSERT INTO t VALUES (6, 'lost'); SELECT * FROM missing"))
	c.expect("INSERT 0 1; BEGIN; INSERT 0 1; ready T", query("INSERT INTO t VALUES (7, 'lost'); BEGIN; INSERT INTO t VALUES (8, 'lost')"))
	c.expect("ROLLBACK; ready I", query("ROLLBACK"))
	c.expect("ParseComplete; BindComplete; INSERT 0 1; BindComplete; ERROR 23505; ready I; BindComplete; INSERT 0 1; BindComplete; INSERT 0 1; ready I",
		parse("add", "INSERT INTO t (id) VALUES ($1)"), bind("", "add", "9"), execute("", 0), bind("", "add", "1"), execute("", 0),
		bind("", "add", "10"), execute("", 0), query("SELECT 'skipped too'"), syncUp,
		bind("", "add", "11"), execute("", 0), bind("", "add", "12"), execute("", 0), syncUp)
	c.has("SELECT id FROM t WHERE id > 3 ORDER BY id", "5", "11", "12")
}

func TestTransactionStatus(t *testing.T) {
	c := withTable(t)
	c.expect("BEGIN; ready T; WARNING 25001; BEGIN; ready T", query("BEGIN"), query("BEGIN"))
	c.expect("DELETE 3; ready T; ERROR 42601; ready E; ERROR 25P02; ready E", query("DELETE FROM t"), query("oops"), query("SELECT 1"))
	c.expect("ERROR 25P02; ready E; EmptyQueryResponse; ready E", parse("", "SELECT 1"), syncUp, query(""))
	c.expect("ROLLBACK; ready I; WARNING 25P01; ROLLBACK; ready I", query("COMMIT"), query("ROLLBACK"))
	c.has("SELECT count(*) FROM t", "3")
	c.expect("BEGIN; ready T; ERROR 26000; ready E; ROLLBACK; ready I", query("BEGIN"), bind("", "missing"), syncUp, query("END"))
	c.expect("BEGIN; SET; ERROR 25006; ready E; ROLLBACK; ready I", query("BEGIN; SET TRANSACTION READ ONLY; CREATE TEMP TABLE u (x INTEGER)"), query("ROLLBACK"))
}

func TestReadOnlyTransactions(t *testing.T) {
	c := either(t).client()
	const change, refused = "CREATE TEMP TABLE u (x INTEGER)", "ERROR 25006; ready I"
	c.has("BEGIN READ ONLY, DEFERRABLE; SHOW transaction_read_only; SHOW default_transaction_read_only; COMMIT; SHOW transaction_read_only", "on", "off", "off")
	c.expect("WARNING 25P01; SET; ready I", query("SET TRANSACTION READ ONLY"))
	c.expect("CREATE TABLE; BEGIN; ERROR 25006; ready E; ROLLBACK; ready I", query(change+"; BEGIN READ ONLY; DROP TABLE u"), query("ROLLBACK"))
	for _, set := range []string{"SET default_transaction_read_only = on", "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY"} {
		c.expect("SET; default_transaction_read_only=on; ready I", query(set))
		c.expect(refused+"; "+refused, query(change), query(change+"; SELECT 1"))
		c.run("BEGIN READ WRITE; " + change + "; ROLLBACK")
		c.run("BEGIN; SET TRANSACTION READ WRITE; " + change + "; ROLLBACK")
		c.expect("RESET; default_transaction_read_only=off; ready I", query("RESET default_transaction_read_only"))
	}
	c.run(change)
	c.expect("BEGIN; DELETE 0; SET; ERROR 25006; ready E", query("BEGIN; DELETE FROM u; SET TRANSACTION READ ONLY; DROP TABLE u"))
}

func TestSavepoints(t *testing.T) {
	c := withTable(t)
	c.expect("ERROR 25P01; ready I", query("SAVEPOINT a"))
	c.run("BEGIN; DELETE FROM t WHERE id = 1; SAVEPOINT a; DELETE FROM t WHERE id = 2; CREATE TEMP TABLE u (x INTEGER); SAVEPOINT b")
	c.expect("ERROR 23505; ready E; ERROR 25P02; ready E", query("INSERT INTO t VALUES (3, 'again')"), query("RELEASE b"))
	c.expect("ROLLBACK; ready T", query("ROLLBACK TO SAVEPOINT a"))
	c.expect("ERROR 3B001; ready E; ROLLBACK; RELEASE; INSERT 0 1; COMMIT; ready I",
		query("RELEASE b"), query("ROLLBACK TO a; RELEASE SAVEPOINT a; INSERT INTO t VALUES (1, 'new'); COMMIT"))
	c.has("SELECT * FROM t ORDER BY id", "1|new", "2|∅", "3|c")
	c.expect("ERROR 42P01; ready I", query("SELECT * FROM u"))
}

func TestDescribing(t *testing.T) {
	c := withTable(t)
	c.expect("ParseComplete; params [23 25]; columns name:25; ready I", parse("s", "SELECT name FROM t WHERE id = $1 OR name = $2"), describe('S', "s"), syncUp)
	c.expect("ParseComplete; params [20 25]; columns x:20 y:25; ready I", parse("", "SELECT $1 AS x, $2 AS y", 20), describe('S', ""), syncUp)
	c.expect("ParseComplete; params [25 23]; NoData; ready I", parse("", "INSERT INTO t (name, id) SELECT $1, $2"), describe('S', ""), syncUp)
	c.expect("ParseComplete; params [23]; columns id:23; ready I", parse("", "SELECT id FROM t UNION ALL SELECT $1"), describe('S', ""), syncUp)
	c.expect("ParseComplete; params [1007]; NoData; ready I", parse("", "DELETE FROM t WHERE id = ANY($1)"), describe('S', ""), syncUp)
	c.expect("ParseComplete; BindComplete; columns id:23; row 7; INSERT 0 1; ready I",
		parse("", "INSERT INTO t VALUES ($1, $2) RETURNING id"), bind("", "", "7", "g"), describe('P', ""), execute("", 0), syncUp)
	c.expect("ParseComplete; params []; NoData; BindComplete; NoData; EmptyQueryResponse; ready I",
		parse("", ""), describe('S', ""), bind("", ""), describe('P', ""), execute("", 0), syncUp)
	c.expect("ParseComplete; params []; columns id:23 name:25", parse("all", "SELECT * FROM t"), describe('S', "all"), &pgproto3.Flush{})
	c.expect("ParseComplete; ready I; ALTER TABLE; ready I", parse("change", "DELETE FROM t RETURNING *"), syncUp, query("ALTER TABLE t ADD x INTEGER"))
	for _, name := range []string{"all", "change"} {
		if e := c.failure(bind("", name), execute("", 0), syncUp); e.Code != "0A000" || e.Routine != "RevalidateCachedQuery" {
			t.Errorf("%s, after the table changed: %+v", name, e)
		}
	}
	c.has("SELECT count(*) FROM t", "4")
}

func TestPortals(t *testing.T) {
	c := withTable(t)
	c.expect("BEGIN; ready T; ParseComplete; BindComplete; BindComplete; row 1; row 2; PortalSuspended; row 2; PortalSuspended; ready T",
		query("BEGIN"), parse("s", "SELECT id FROM t WHERE id >= $1 ORDER BY id"), bind("p", "s", "1"), bind("q", "s", "2"), execute("p", 2), execute("q", 1), syncUp)
	c.expect("row 3; SELECT 1; SELECT 0; row 3; PortalSuspended; SELECT 0; CloseComplete; CloseComplete; ready T",
		execute("p", 5), execute("p", 0), execute("q", 1), execute("q", 1), &pgproto3.Close{ObjectType: 'P', Name: "q"}, &pgproto3.Close{ObjectType: 'S', Name: "none"}, syncUp)
	c.expect("COMMIT; ready I; ERROR 34000; ready I", query("COMMIT"), execute("p", 0), syncUp)
	c.expect("BindComplete; row 1; PortalSuspended; ready I; ERROR 34000; ready I", bind("p", "s", "1"), execute("p", 1), syncUp, execute("p", 0), syncUp)
	c.expect("ParseComplete; BindComplete; DELETE 3; ERROR 55000; ready I", parse("", "DELETE FROM t"), bind("", ""), execute("", 0), execute("", 0), syncUp)
	c.has("SELECT count(*) FROM t", "3")
}

func TestMisusedMessages(t *testing.T) {
	c := withTable(t)
	c.expect("ParseComplete; ready I", parse("s", "SELECT name FROM t WHERE id = $1"), syncUp)
	for want, all := range map[string][]messages{
		"42P05": {{parse("s", "SELECT 1")}},
		"42601": {{parse("", "SELECT 1; SELECT 2")}},
		"42P03": {{bind("p", "s", "1"), bind("p", "s", "1")}},
		"26000": {{describe('S', "none")}, {parse("gone", "SELECT 1"), &pgproto3.Close{ObjectType: 'S', Name: "gone"}, bind("", "gone")}},
		"34000": {{describe('P', "none")}},
		"22P02": {{bind("", "s", "one")}, {bind("", "s", "1.5")}},
		"22003": {{bind("", "s", "2147483648")}, {parse("", "SELECT $1", 701), bind("", "", "1e400")}, {parse("", "SELECT $1", 700), bind("", "", "1e40")}},
		"22021": {{bind("", "s", "\xff")}},
		"08P01": {
			{bind("", "s")}, {describe('X', "")}, {&pgproto3.Close{ObjectType: 'X'}},
			{&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{nil}, ParameterFormatCodes: []int16{0, 0}}},
			{&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{nil}, ResultFormatCodes: []int16{0, 0}}},
		},
		"22P03": {{&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{{0, 0, 0, 0, 1}}, ParameterFormatCodes: []int16{1}}}},
	} {
		for i, sent := range all {
			if e := c.failure(append(sent, syncUp)...); e.Code != want {
				t.Errorf("case %d of %s: got %s, %s", i, want, e.Code, e.Message)
			}
		}
	}
	c.expect("DEALLOCATE; ready I; ERROR 26000; ready I", query("DEALLOCATE s"), describe('S', "s"), syncUp)
	c.expect("ParseComplete; ready I; DISCARD ALL; ready I; ERROR 26000; ready I; ERROR 42P01; ready I",
		parse("s", "SELECT 1"), syncUp, query("DISCARD ALL"), describe('S', "s"), syncUp, query("SELECT * FROM t"))
}

func TestErrorStatesAndPositions(t *testing.T) {
	c := withTable(t)
	c.run("CREATE TEMP TABLE rules (a INTEGER NOT NULL CHECK (a > 0))")
	// A ▸ is before the place of the error.
	for _, row := range [][2]string{
		{"42601", "SELECT 'é';\nSELECT 1 + ▸)"},
		{"42P01", "SELECT 'é';\nSELECT 'ü',\n 'ö' FROM ▸missing"},
		{"42703", "SELECT ▸nothing FROM t"},
		{"42703", "COPY (SELECT ▸nothing FROM t) TO STDOUT"},
		{"42883", "SELECT ▸nothing(1)"},
		{"42702", "SELECT ▸id FROM t a, t b"},
		{"42803", "SELECT ▸name, count(*) FROM t"},
		{"42P01", "DROP TABLE missing"},
		{"42P01", "SELECT * FROM ▸public.missing"},
		{"42883", "SELECT id ▸+ true FROM t"},
		{"42883", "SELECT ▸lower(1, 2)"},
		{"42803", "SELECT id FROM t WHERE ▸count(*) > 1"},
		{"42P10", "SELECT id FROM t ORDER BY ▸5"},
		{"42809", "DROP VIEW t"},
		{"42704", "SELECT 1::nothing"},
		{"42601", "INSERT INTO t (id) VALUES (1, 2)"},
		{"42601", "SELECT 1 UNION SELECT 1, 2"},
		{"2201B", "SELECT 'a' ~ '('"},
		{"2201W", "SELECT 1 LIMIT -1"},
		{"22023", "SET TimeZone = 'Nowhere'"},
		{"22P02", "SELECT '{'::JSON"},
		{"55P02", "SET server_version = '1'"},
		{"42P01", "INSERT INTO ▸missing VALUES (1)"},
		{"42P07", "CREATE TEMP TABLE t (x INTEGER)"},
		{"42701", "ALTER TABLE t ADD id INTEGER"},
		{"42704", "SET nothing = 1"},
		{"26000", "EXECUTE nothing"},
		{"22012", "SELECT id % (id - 1) FROM t"},
		{"22003", "SELECT id + 9223372036854775807 FROM t"},
		{"22P02", "SELECT name::INTEGER FROM t"},
		{"22007", "SELECT name::DATE FROM t"},
		{"21000", "SELECT (SELECT id FROM t)"},
		{"23505", "INSERT INTO t VALUES (1, 'again')"},
		{"23502", "INSERT INTO rules VALUES (NULL)"},
		{"23514", "INSERT INTO rules VALUES (0)"},
		{"25001", "BEGIN; VACUUM"},
	} {
		before, _, placed := strings.Cut(row[1], "▸")
		e := c.failure(query(strings.ReplaceAll(row[1], "▸", "")))
		if e.Code != row[0] || placed && int(e.Position) != len([]rune(before))+1 || strings.Contains(e.Message, "\n") {
			t.Errorf("%s: got %s at %d: %s", row, e.Code, e.Position, e.Message)
		}
	}
}

func TestSettings(t *testing.T) {
	c := either(t).client()
	for name, want := range map[string]string{"client_encoding": "UTF8", "standard_conforming_strings": "on", "integer_datetimes": "on", "DateStyle": "ISO, MDY"} {
		if got := c.ParameterStatuses[name]; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	c.expect("SET; TimeZone=Asia/Tokyo; ready I", query("SET TIME ZONE 'Asia/Tokyo'"))
	c.expect("ParseComplete; BindComplete; row 2024-01-02 03:04:05+09|2024-01-02 12:04:05+09; SELECT 1; ready I",
		parse("", "SELECT $1, $2", 1184, 1184), bind("", "", "2024-01-02 03:04:05", "2024-01-02 03:04:05+00"), execute("", 0), syncUp)
	c.expect("SET; application_name=report; ready I", query("SET application_name TO report"))
	c.run("SET DateStyle TO ISO, MDY; SET standard_conforming_strings = on; SET client_min_messages TO error")
	c.expect("COMMIT; ready I", query("COMMIT"))
	c.has("SHOW application_name; SHOW TIME ZONE; SELECT setting FROM pg_settings WHERE name = 'max_index_keys'", "report", "Asia/Tokyo", "32")
	c.run("SET statement_timeout = 20")
	if e := c.failure(query(endless)); e.Code != "57014" {
		t.Errorf("past the timeout: %+v", e)
	}
}

// endless takes hours and next to no memory.
const endless = "SELECT count(*) FROM generate_series(1, 100000) a(x), generate_series(1, 100000) b(y), generate_series(1, 100000) c(z) WHERE (x + y + z) % 7 = 9 - x % 2"

func TestNoticesAndValuesThatShapeAResult(t *testing.T) {
	c := start(t, Config{}).client()
	c.run("CREATE TABLE t (a DECIMAL(9,2))")
	c.expect("NOTICE 00000; INSERT 0 1; ready I", query("INSERT INTO t VALUES (1.005)"))
	c.expect("columns t:1114; row 1969-12-31 23:59:59.999999; NOTICE 00000; SELECT 1; ready I", query("SELECT TIMESTAMP_NS '1969-12-31 23:59:59.999999999' AS t"))
	// A parameter is not rounded to the type of what it is compared with.
	c.expect("ParseComplete; BindComplete; columns n:20; row 0; SELECT 1; ready I",
		parse("", "SELECT count(*) AS n FROM t WHERE a = $1"), bind("", "", "1.005"), describe('P', ""), execute("", 0), syncUp)
	c.expect("ParseComplete; BindComplete; columns a:1700; row 1.01; SELECT 1; ready I",
		parse("", "FROM query_table($1)"), bind("", "", "t"), describe('P', ""), execute("", 0), syncUp)
	c.expect("ERROR 0A000; ready I", parse("", "SELECT $name"), syncUp)
	c.expect("ERROR 54000; ready I", parse("", "SELECT $70000"), syncUp)
	c.expect("ERROR 0A000; ready I", parse("", "SELECT $1", 600), syncUp)
	c.expect("ERROR 0A000; ready I", query("SET DateStyle = 'German'"))
	c.expect("ERROR 0A000; ready I; ERROR 0A000; ready I", query(`SELECT '\x4142'::bytea`), query(`SELECT 1; SELECT E'\\x4142'::bytea`))
	c.has(`SELECT '\x41\x42'::bytea, '\x41'::bytea`, `\x4142|\x41`)
}

func TestResultsStream(t *testing.T) {
	c := start(t, Config{}).client()
	var want []string
	for i := range 5000 { // over several batches
		want = append(want, fmt.Sprint("row ", i))
	}
	c.expect("ParseComplete; BindComplete; "+strings.Join(want, "; ")+"; PortalSuspended; row 5000; PortalSuspended; ready I",
		parse("", "FROM range(1000000000000000)"), bind("", ""), execute("", 5000), execute("", 1), syncUp)
}

func TestConflicts(t *testing.T) {
	h := start(t, Config{})
	a, b := h.client(), h.client()
	a.run("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, 0)")
	a.run("BEGIN; UPDATE t SET n = 1")
	b.run("UPDATE t SET n = 2")
	a.expect("ERROR 40001; ready I", query("COMMIT"))
	a.expect("ParseComplete; BindComplete; UPDATE 1", parse("", "UPDATE t SET n = 3"), bind("", ""), execute("", 0), &pgproto3.Flush{})
	b.has("SELECT n FROM t; UPDATE t SET n = 4", "2")
	a.expect("ERROR 40001; ready I", syncUp)
	a.has("SELECT n FROM t", "4")
}

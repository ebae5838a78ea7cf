package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

// With no folder, a TEMP thing may have the name of a shared one.
func TestATempNamesakeLeavesWhatItHides(t *testing.T) {
	for _, options := range [][]sumac.Option{nil, {sumac.WithReadOnly()}, {sumac.WithTables("t", "total", "t_id identity")}} {
		for _, text := range []string{
			"CREATE OR REPLACE TEMP VIEW total AS SELECT 1; DROP VIEW total",
			"CREATE OR REPLACE TEMP VIEW total AS SELECT 1; CREATE OR REPLACE TEMP VIEW total AS SELECT 2",
			"CREATE TEMP TABLE u (n INT); CREATE OR REPLACE TEMP MATERIALIZED VIEW total AS SELECT sum(n) FROM u; BEGIN; DROP TABLE u CASCADE; COMMIT",
			"CREATE OR REPLACE TEMP TABLE t (id INT)",
			"CREATE OR REPLACE TEMP TABLE t (id SERIAL); DROP TABLE t",
		} {
			db := open(t)
			run(t, db, "CREATE TABLE t (id SERIAL, n INT); CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM t; INSERT INTO t (n) VALUES (5)")
			wantAnswers(t, connect(t, db, options...), text, "")
			wantAnswers(t, db, "INSERT INTO t (n) VALUES (6) RETURNING id", "2", "SELECT *, (SELECT is_materialized FROM information_schema.views) FROM total", "11|YES")
		}
	}
}

func TestTheStatesOfAViewAreNoTable(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t AS SELECT 1 AS k, 5 AS n; CREATE MATERIALIZED VIEW total AS SELECT k, sum(n) FROM t GROUP BY k")
	for _, q := range []querier{db, connect(t, db, sumac.WithTables("total"))} {
		wantAnswers(t, q, "DELETE FROM \"\x00total\"", "NameError", "TRUNCATE \"\x00total\"", "NameError", "FROM query_table(chr(0) || 'total')", "NameError")
	}
	wantAnswers(t, db, "DROP TABLE \"\x00total\"", "NameError", "ALTER TABLE \"\x00total\" RENAME TO x", "NameError", "FROM total", "1|5")
}

func TestALimitedSessionUsesDefaultsThatItCannotSee(t *testing.T) {
	inMemoryAndStored(t, func(t *testing.T, db *sumac.DB) {
		run(t, db, `CREATE SEQUENCE q START 100; CREATE MACRO origin() AS 'ours'; CREATE TABLE secret AS SELECT 'q' AS s;
			CREATE TABLE t (id SERIAL, n INT DEFAULT nextval('q'), s VARCHAR DEFAULT origin())`)
		s := connect(t, db, sumac.WithTables("t"))
		wantAnswers(t, s, "CREATE TEMP SEQUENCE q; INSERT INTO t DEFAULT VALUES; BEGIN; INSERT INTO t DEFAULT VALUES; COMMIT; FROM t", "1|100|ours 2|101|ours",
			"SELECT nextval('q')", "1", "SELECT setval('t_id identity', 1)", "NameError", "INSERT INTO t (id) VALUES (nextval('t_id identity'))", "NameError")
		_, err := s.Prepare(t.Context(), "ALTER TABLE t ADD x INT DEFAULT nextval((FROM secret))")
		wantError(t, err, sumac.NameError, "secret")
	})
}

func TestAMacroAroundAViewChangesNothingInIt(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t AS SELECT 'Ann' AS name; CREATE MACRO upper(s) AS '***'; CREATE VIEW masked AS SELECT upper(name) AS name FROM t")
	wantAnswers(t, connect(t, db, sumac.WithTables("masked")), "CREATE OR REPLACE TEMP MACRO upper() AS TABLE FROM masked; FROM upper()", "***")
}

func TestTheCatalogsTellOfNothingHidden(t *testing.T) {
	db := open(t)
	run(t, db, `CREATE SCHEMA a; CREATE SCHEMA hidden; CREATE TABLE hidden.hidden (hidden SERIAL PRIMARY KEY CHECK (hidden > 0));
		CREATE VIEW a.v AS SELECT count(*) AS n FROM hidden.hidden; CREATE VIEW hidden_view AS FROM hidden.hidden`)
	s := connect(t, db, sumac.WithTables("a.v"))
	for _, table := range []string{
		"information_schema.schemata", "information_schema.tables", "information_schema.columns", "information_schema.views", "information_schema.sequences",
		"information_schema.table_constraints", "information_schema.key_column_usage", "information_schema.check_constraints",
		"pg_namespace", "pg_class", "pg_attribute", "pg_attrdef", "pg_constraint", "pg_tables", "pg_views", "(SELECT pg_get_viewdef(oid) FROM pg_class)",
	} {
		query := fmt.Sprintf("SELECT count(*) > 0 FROM %s x WHERE x::VARCHAR LIKE '%%hidden%%'", table)
		wantAnswers(t, db, query, "true")
		wantAnswers(t, s, query, "false")
	}
	wantAnswers(t, s, "FROM a.v", "0", "CREATE TEMP VIEW w AS SELECT 1; SELECT view_definition FROM information_schema.views", "NULL SELECT 1")
}

func TestAHiddenRowRaisesNoError(t *testing.T) {
	db := open(t)
	run(t, db, `CREATE TABLE t AS SELECT range AS id, range % 2 AS owner, CASE WHEN owner = 0 THEN '7' ELSE 'secret' END AS s, 1 - owner AS d FROM range(200);
		CREATE TABLE owners AS FROM (VALUES (0, 'me'), (1, 'you')) v(owner, name)`)
	s := connect(t, db, sumac.WithLabel("me"), sumac.WithTables("v"))
	for _, view := range []string{
		"t WHERE md5(owner::VARCHAR) = md5('0')",
		"t JOIN owners USING (owner) WHERE name = current_setting('label')",
		"t LEFT JOIN owners USING (owner) WHERE coalesce(name, '') = 'me'",
		"t WHERE owner IN (SELECT owner FROM owners WHERE name = 'me')",
		"t WHERE NOT EXISTS (FROM owners o WHERE o.owner = t.owner AND name = 'you')",
		"t WHERE (SELECT name FROM owners o WHERE o.owner = t.owner) = 'me'",
		"t GROUP BY id, s, d HAVING max(owner) = 0",
		"t QUALIFY rank() OVER (ORDER BY owner) = 1",
		"t ORDER BY owner LIMIT 100",
		"t EXCEPT SELECT id, s, d FROM t WHERE owner = 1",
	} {
		run(t, db, "CREATE OR REPLACE VIEW v AS SELECT id, s, d FROM "+view)
		for _, query := range []string{
			"SELECT count(*) FROM v WHERE s::INT = 7",
			"SELECT count(*) FROM v WHERE 1 // d = 1",
			"SELECT count(*) FROM v JOIN range(9) ON s::INT = range",
			"SELECT count(*) FROM range(9) JOIN v ON range BETWEEN s::INT AND s::INT + d - 1",
			"SELECT count(*) FROM v WHERE s::INT IN (FROM range(9))",
			"SELECT count(*) FROM v WHERE EXISTS (FROM range(9) WHERE range = s::INT)",
			"SELECT count(*) FROM v WHERE (FROM range(2) WHERE range = 0 OR d = 0) = 0",
			"SELECT sum(s::INT) // 7 FROM v",
			"SELECT count(*) FROM v GROUP BY s::INT",
			"SELECT count(*) FROM (FROM v ORDER BY s::INT LIMIT 150)",
			"SELECT count(*) FROM v, unnest([s::INT])",
		} {
			if got := answer(t, s, query); got != "100" {
				t.Errorf("%s, of %s: %s", query, view, got)
			}
		}
	}
}

func TestWhatASessionRemembersIsCounted(t *testing.T) {
	db := open(t)
	for _, form := range []string{"SET VARIABLE v%d = repeat('x', 1000000)", "CREATE TEMP TYPE t%d AS ENUM (SELECT repeat('x', 1000000))"} {
		s, kept := connect(t, db, sumac.WithMemory(10e6)), 0
		for kept < 20 && answer(t, s, fmt.Sprintf(form, kept)) == "" {
			kept++
		}
		if kept < 3 || kept > 10 {
			t.Errorf("%s: %d were kept", form, kept)
		}
		wantAnswers(t, s, fmt.Sprintf(form, kept), "MemoryError", "RESET VARIABLE v0; RESET VARIABLE v1; DROP TYPE IF EXISTS t0; DROP TYPE IF EXISTS t1;"+fmt.Sprintf(form, kept), "")
		if must(t, s.Close()); db.Status().MemoryUsed != 0 {
			t.Errorf("%d bytes are left", db.Status().MemoryUsed)
		}
	}
	wantAnswers(t, connect(t, db, sumac.WithMemory(10e6)),
		"SELECT regexp_matches('a', repeat('a{1000}', 2000))", "MemoryError", "SELECT try(regexp_replace('a', repeat('a?', 1000000), ''))", "MemoryError",
		"SELECT regexp_extract('a', repeat('a{1000}', 2000 + range)) FROM range(1)", "MemoryError",
		"SELECT strftime(now(), repeat('x', 20000000))", "UnsupportedError", "FROM read_csv('x.csv', types = {a: repeat('x', 20000000)})", "MemoryError")
}

func TestOneValueCannotOutlastTheTimeout(t *testing.T) {
	s := connect(t, open(t), sumac.WithTimeout(20*time.Millisecond))
	for _, slow := range []string{ // each would take minutes
		"repeat('a', 1000000) LIKE '%' || repeat('a_', 100000) || 'b%'",
		"regexp_matches(repeat('a', 1000000), repeat('(a*)*', 3000) || '[bc]')",
		"regexp_replace(repeat('a', 1000000), 'a*b|a', '', 'g')",
		"regexp_extract_all(repeat('a', 1000000), 'a*b|a')",
	} {
		wantAnswers(t, s, "SELECT "+slow, context.DeadlineExceeded.Error())
	}
	wantAnswers(t, open(t), "SELECT repeat('a', 5000) || 'b' LIKE '%' || repeat('a_', 1000) || 'b%', length(regexp_replace(repeat('é ', 5000), '(é*)*\\B ', 'x', 'g'))", "true|5000")
}

func TestCopyCannotChangeWhatSQLMayNot(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "db")
	db := open(t, sumac.WithFolder(dir))
	run(t, db, "CREATE TABLE t AS SELECT 1 AS x, 2 AS y")
	paths := []string{dir + "/manifest", outer + "/db/../db/x.csv"}
	if os.Symlink(dir, outer+"/link") == nil {
		paths = append(paths, outer+"/link/manifest")
	}
	for _, q := range []querier{
		open(t, sumac.WithFolder(dir), sumac.WithReadOnly()), connect(t, db, sumac.WithReadOnly()), connect(t, db, sumac.WithTables("t"), sumac.WithFileAccess(outer)),
	} {
		for _, path := range paths {
			wantAnswers(t, q, "COPY t TO '"+path+"' (FORMAT csv)", "AccessError")
		}
		wantAnswers(t, q, "COPY t TO '"+dir+"' (PARTITION_BY x, APPEND)", "AccessError", "COPY t TO '"+outer+"/db.csv'; FROM t", "1|2")
	}
}

func TestAReadOnlySessionTidiesItsTempTables(t *testing.T) {
	inMemoryAndStored(t, func(t *testing.T, db *sumac.DB) {
		run(t, db, "CREATE TEMP TABLE common (x INT)")
		const again = "DROP VIEW IF EXISTS v; DROP TABLE IF EXISTS u; CREATE TEMP TABLE u AS SELECT 1; FROM u"
		wantAnswers(t, connect(t, db, sumac.WithReadOnly()), again, "1", again, "1", "DROP TABLE IF EXISTS common", "AccessError", "INSERT INTO common VALUES (1)", "AccessError")
	})
}

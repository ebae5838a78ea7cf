package e2e

import (
	"strings"
	"testing"

	"github.com/sumac/sumac"
)

// TestViewsFollowRacingTransactions commits one transaction over another that began later.
func TestViewsFollowRacingTransactions(t *testing.T) {
	for _, c := range []struct{ mine, other, want string }{
		{"TRUNCATE t; INSERT INTO t VALUES (100)", "INSERT INTO t VALUES (10)", "2|110"},
		{"TRUNCATE t; INSERT INTO u VALUES (1)", "INSERT INTO u VALUES (2)", "0|NULL"},
		{"INSERT INTO t VALUES (10)", "TRUNCATE t", "1|10"},
		{"INSERT INTO t VALUES (10); CREATE INDEX i ON t (x); INSERT INTO u VALUES (1)", "INSERT INTO u VALUES (2)", "3|13"},
	} {
		db := open(t, sumac.WithFolder(t.TempDir()))
		run(t, db, "CREATE TABLE t (x INTEGER); CREATE TABLE u (x INTEGER); INSERT INTO t VALUES (1), (2); CREATE MATERIALIZED VIEW v AS SELECT count(*), sum(x) FROM t")
		conn, err := db.Session()
		must(t, err)
		_, err = conn.Exec(t.Context(), "BEGIN; "+c.mine)
		must(t, err)
		run(t, db, c.other)
		if _, err := conn.Exec(t.Context(), "COMMIT"); err != nil {
			t.Errorf("%s, against %s: %v", c.mine, c.other, err)
			continue
		}
		wantLines(t, db, "FROM v", c.want)
		must(t, db.Check(t.Context()))
	}
}

func TestNothingStoredRestsOnWhatIsTemporary(t *testing.T) {
	folder, notices := t.TempDir(), ""
	db := open(t, sumac.WithFolder(folder), sumac.WithNotices(func(message string) { notices += message }))
	run(t, db, `CREATE TEMP VIEW brief AS SELECT 1 AS x; CREATE TEMP TABLE scratch (x INTEGER); CREATE TEMP MACRO one() AS 1; CREATE TEMP SEQUENCE s;
		CREATE VIEW a AS FROM brief; CREATE VIEW b AS FROM scratch; CREATE VIEW c AS SELECT one(); CREATE VIEW lasting AS SELECT 1`)
	if wantLines(t, db, "FROM a", "1"); strings.Count(notices, "is TEMP") != 3 {
		t.Errorf("the notices are %q", notices)
	}
	if _, err := db.Exec(t.Context(), "CREATE TABLE t (n INTEGER DEFAULT nextval('s'))"); kindOf(err) != sumac.UnsupportedError {
		t.Errorf("a TEMP sequence in a stored default gives %v", err)
	}
	wantLines(t, open(t, sumac.WithFolder(folder)), "SHOW TABLES", "lasting")
}

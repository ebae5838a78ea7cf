package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestCopyIn(t *testing.T) {
	c := either(t).client()
	c.run("CREATE TEMP TABLE t (id INTEGER, a TEXT, b TEXT DEFAULT 'unset')")
	for _, row := range []struct {
		sql, data string
		want      []string
	}{
		{"t FROM STDIN", "1\t\\N\t\n2\t\\\\N\t\\t\\n\\101\\x42\\q\\\t\n3\té\tlast", []string{"1|∅|", "2|\\N|\t\nABq\t", "3|é|last"}},
		{"t (a, id) FROM STDIN (DELIMITER '|', NULL 'none')", "none|1\r\nx\\|y|2\r\n\\.\r\n", []string{"1|∅|unset", "2|x|y|unset"}},
		{"t FROM STDIN CSV HEADER", "id,a,b\n1,,\"\"\n2,\"x\"\"\n,y\",a\"b\"c\n", []string{"1|∅|", "2|x\"\n,y|abc"}},
		{`t FROM STDIN WITH (FORMAT csv, QUOTE '''', ESCAPE '\', HEADER match)`, "id,a,b\n1,'\\'\\\\',\"\n", []string{`1|'\|"`}},
		{"t FROM STDIN (FORMAT csv, FORCE_NOT_NULL (a), FORCE_NULL (b))", "1,,\"\"\n", []string{"1||∅"}},
		{"t FROM STDIN", "", nil},
	} {
		sent := messages{query("COPY " + row.sql)}
		for i := range len(row.data) { // a message may end anywhere
			sent = append(sent, data(row.data[i:i+1]))
		}
		c.expect(fmt.Sprintf("CopyInResponse; COPY %d; ready I", len(row.want)), append(sent, copyDone)...)
		c.has("SELECT * FROM t ORDER BY id; DELETE FROM t", row.want...)
	}
	c.expect("ParseComplete; BindComplete; NoData; CopyInResponse; COPY 1; ready I",
		parse("", "COPY t (id) FROM STDIN"), bind("", ""), describe('P', ""), execute("", 0), syncUp, data("1\n"), copyDone, syncUp)
	c.has("SELECT * FROM t", "1|∅|unset")
}

func TestFailedCopyKeepsNothing(t *testing.T) {
	c := either(t).client()
	c.run("CREATE TEMP TABLE t (id INTEGER PRIMARY KEY, day DATE)")
	var good strings.Builder
	for i := range 9000 {
		fmt.Fprintf(&good, "%d,2024-01-02\n", i)
	}
	for _, row := range []struct {
		last          pgproto3.FrontendMessage
		code, message string
	}{
		{data("-1\n"), "22P04", "line 9001"},
		{data("-1,,\n"), "22P04", "line 9001"},
		{data("-1,\"2024"), "22P04", "line 9001"},
		{data("1.5,\n"), "22P02", "line 9001"},
		{data("x,\n"), "22P02", "line 9001"},
		{data("-1,someday\n"), "22007", "line 9001"},
		{data("\xff,\n"), "22021", "line 9001"},
		{data("5,\n"), "23505", ""},
		{&pgproto3.CopyFail{Message: "no disk"}, "57014", "no disk"},
	} {
		e := c.failure(query("COPY t FROM STDIN (FORMAT csv)"), data(good.String()), row.last, copyDone)
		if e.Code != row.code || !strings.Contains(e.Message+e.Where, row.message) {
			t.Errorf("%+q: got %s, %s", row.last, e.Code, e.Message)
		}
		c.has("SELECT count(*) FROM t", "0")
	}
	for sql, want := range map[string]string{
		"missing FROM STDIN": "42P01", "t (none) FROM STDIN": "42703", "t FROM STDIN (COLOUR red)": "42601",
		"t FROM STDIN (FORMAT parquet)": "22023", "t FROM STDIN (QUOTE '*')": "0A000", "t TO STDOUT (DELIMITER 'a')": "22023",
	} {
		c.expect("ERROR "+want+"; ready I", query("COPY "+sql))
	}
}

func TestCopyOut(t *testing.T) {
	c := either(t).client()
	c.run(`CREATE TEMP TABLE t (id INTEGER, "a,b" TEXT); INSERT INTO t VALUES (1, NULL), (2, ''), (3, E'\t"\\\n')`)
	for sql, lines := range map[string][]string{
		"t TO STDOUT":            {"1\t\\N\n", "2\t\n", "3\t\\t\"\\\\\\n\n"},
		"t TO STDOUT CSV HEADER": {"id,\"a,b\"\n", "1,\n", "2,\"\"\n", "3,\"\t\"\"\\\n\"\n"},
		"t (id) TO STDOUT (FORCE_QUOTE *, FORMAT csv)":                            {"\"1\"\n", "\"2\"\n", "\"3\"\n"},
		"(SELECT 'a|b', NULL FROM t) TO STDOUT WITH DELIMITER AS '|' NULL AS '-'": {"a\\|b|-\n", "a\\|b|-\n", "a\\|b|-\n"},
	} {
		want := "CopyOutResponse"
		for _, line := range lines {
			want += fmt.Sprintf("; %q", line)
		}
		c.expect(want+"; CopyDone; COPY 3; ready I", query("COPY "+sql))
	}
}

func TestPgx(t *testing.T) {
	c, ctx := start(t, Config{}).pgx(), t.Context()
	_, err := c.Exec(ctx, "CREATE TABLE t (id BIGINT PRIMARY KEY, tags TEXT[], price DECIMAL(9,2))")
	check(t, err)
	n, err := c.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"id", "tags"}, pgx.CopyFromSlice(10_000, func(i int) ([]any, error) {
		return []any{i, []string{"it's", fmt.Sprint(i)}}, nil
	}))
	if err != nil || n != 10_000 {
		t.Fatalf("copied %d: %v", n, err)
	}
	var batch pgx.Batch
	batch.Queue("UPDATE t SET price = $1 WHERE id = ANY($2)", "12.50", []int{7, 8})
	batch.Queue("DELETE FROM t WHERE price IS NULL")
	check(t, c.SendBatch(ctx, &batch).Close())
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		var tags []string
		var total float64
		check(t, c.QueryRow(ctx, "SELECT max(tags), sum(price) FROM t WHERE id > $1 LIMIT $2", mode, 3, 1).Scan(&tags, &total))
		if fmt.Sprint(tags, total) != "[it's 8] 25" {
			t.Errorf("%v: got %v and %v", mode, tags, total)
		}
	}
}

package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/seq"
)

func typeList(columns []sumac.Column) string {
	return seq.Join(columns, func(c sumac.Column) string { return c.Type.String() })
}

func TestPreparedStatementsKnowTheirTypes(t *testing.T) {
	db := open(t)
	run(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, s VARCHAR, d DECIMAL(9,2), day DATE, ts TIMESTAMP, x DOUBLE, l BIGINT[]); PREPARE p AS SELECT s FROM t WHERE id = $1`)
	for _, c := range [][3]string{
		{"SELECT s, d FROM t WHERE id = ?", "INTEGER", "VARCHAR, DECIMAL(9,2)"},
		{"SELECT $1, $2 FROM t WHERE $1 < x AND day BETWEEN $2 AND $3 AND s IN ($4, 'a')", "DOUBLE, DATE, DATE, VARCHAR", "DOUBLE, DATE"},
		{"SELECT ?, ? IS NULL, ?::UUID, ? + 1", "NULL, NULL, UUID, BIGINT", "NULL, BOOLEAN, UUID, BIGINT"},
		{"SELECT id FROM t WHERE id = ANY(?) AND ? = ANY(l) AND ? AND NOT ? LIMIT ? OFFSET ?", "INTEGER[], BIGINT, BOOLEAN, BOOLEAN, BIGINT, BIGINT", "INTEGER"},
		{"SELECT substr(s, ?, ?), id || ?, s LIKE ?, list_contains(l, ?), sqrt(?) FROM t", "BIGINT, BIGINT, VARCHAR, VARCHAR, BIGINT, DOUBLE", "VARCHAR, VARCHAR, BOOLEAN, BOOLEAN, DOUBLE"},
		{"SELECT ts + ?, ts - INTERVAL ? DAY, coalesce(?, d), CASE WHEN ? THEN ? ELSE day END FROM t", "INTERVAL, BIGINT, DECIMAL(9,2), BOOLEAN, DATE", "TIMESTAMP, TIMESTAMP, DECIMAL(9,2), DATE"},
		{"SELECT date_trunc(?, ts), quantile_cont(x, ?) FROM t GROUP BY 1", "VARCHAR, NULL", "TIMESTAMP, DOUBLE"},
		{"SELECT count(*) FROM t a WHERE EXISTS (FROM t b WHERE b.id = a.id AND b.ts > $Since) HAVING max(s) = $name", "VARCHAR, TIMESTAMP", "BIGINT"},
		{"INSERT INTO t (id, d, l) VALUES (?, ?, ?), (?, 1, NULL) RETURNING d", "INTEGER, DECIMAL(9,2), BIGINT[], INTEGER", "DECIMAL(9,2)"},
		{"INSERT INTO t (id, s) VALUES (?, ?) ON CONFLICT DO UPDATE SET day = ?", "INTEGER, VARCHAR, DATE", ""},
		{"UPDATE t SET ts = ?, x = x * ? WHERE s = ?", "TIMESTAMP, DOUBLE, VARCHAR", ""},
		{"FROM read_csv(?)", "NULL", ""},
		{"EXPLAIN FROM t WHERE id = ?", "INTEGER", "VARCHAR"},
		{"EXECUTE p(1)", "", "VARCHAR"},
		{"DROP TABLE t", "", ""},
		{"BEGIN", "", ""},
		{"SELECT nope FROM t WHERE id = ?", "", "NameError"},
		{"SELECT s + 1 FROM t WHERE id = ? LIMIT ?", "", "TypeError"},
		{"INSERT INTO nowhere VALUES (?)", "", "NameError"},
		{"SELECT 1; SELECT 2", "", "SyntaxError"},
		{"", "", "SyntaxError"},
	} {
		var params, columns string
		s, err := db.Prepare(t.Context(), c[0])
		if e, ok := errors.AsType[*sumac.Error](err); ok {
			columns = e.Kind.String()
		} else {
			must(t, err)
			params, columns = typeList(s.Params()), typeList(s.Columns())
		}
		if params != c[1] || columns != c[2] {
			t.Errorf("%s:\n got %s -> %s (%v)\nwant %s -> %s", c[0], params, columns, err, c[1], c[2])
		}
	}
	s, err := db.Prepare(t.Context(), "SELECT ?, ?, $n", 1.5, nil, sql.Named("n", "text"))
	if must(t, err); typeList(s.Columns()) != "DOUBLE, NULL, VARCHAR" {
		t.Errorf("with declared types: %v", s.Columns())
	}
	wantAnswers(t, db, "SELECT count(*) FROM t", "0")

	// The first rows of a file do not say what its types are.
	path := filepath.Join(t.TempDir(), "late.csv")
	must(t, os.WriteFile(path, []byte("a\n"+strings.Repeat("1\n", 1<<20)+"1.5\n"), 0o600))
	s, err = db.Prepare(t.Context(), "SELECT max(a) FROM '"+path+"'")
	if must(t, err); typeList(s.Columns()) != "DECIMAL(38,1)" {
		t.Errorf("of a file: %v", s.Columns())
	}
}

// prepared lets a statement stand for whatever text is asked of it.
type prepared struct{ *sumac.Stmt }

func (p prepared) Query(ctx context.Context, _ string, args ...any) (*sumac.Rows, error) {
	return p.Stmt.Query(ctx, args...)
}

func TestAPreparedStatementFollowsItsTable(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t AS SELECT range AS id FROM range(100)")
	s, err := db.Prepare(t.Context(), "FROM t WHERE id = ?")
	must(t, err)
	var wg sync.WaitGroup
	for id := range 8 {
		wg.Go(func() {
			if got := answer(t, prepared{s}, "", id); got != fmt.Sprint(id) {
				t.Errorf("%d found %s", id, got)
			}
		})
	}
	wg.Wait()
	for _, c := range [][2]string{
		{"ALTER TABLE t ADD s VARCHAR DEFAULT 'x'", "7|x"},
		{"CREATE OR REPLACE TABLE t AS SELECT 1 AS a, 7.0 AS id", "1|7.0"},
		{"DROP TABLE t", "NameError"},
	} {
		if run(t, db, c[0]); answer(t, prepared{s}, "", 7) != c[1] {
			t.Errorf("after %s: %s", c[0], answer(t, prepared{s}, "", 7))
		}
	}
	if got := answer(t, prepared{s}, "", 7, 8); got != "NameError" {
		t.Errorf("with a value too many: %s", got)
	}
}

func TestTransactionsFromGo(t *testing.T) {
	inMemoryAndStored(t, func(t *testing.T, db *sumac.DB) {
		run(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
		insert, err := db.Prepare(t.Context(), "INSERT INTO t VALUES (?)")
		must(t, err)
		begin := func(ctx context.Context, id int) *sumac.Tx {
			tx, err := db.Begin(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
			must(t, err)
			_, err = tx.Stmt(insert).Exec(t.Context(), id)
			must(t, err)
			return tx
		}
		first, second := begin(t.Context(), 1), begin(t.Context(), 1)
		wantAnswers(t, first, "FROM t", "1")
		wantAnswers(t, db, "FROM t", "")
		must(t, first.Commit())
		wantError(t, second.Commit(), sumac.ConflictError)
		for _, tx := range []*sumac.Tx{first, second} {
			if wantAnswers(t, tx, "INSERT INTO t VALUES (9)", sql.ErrTxDone.Error()); !errors.Is(tx.Rollback(), sql.ErrTxDone) {
				t.Error("it ended twice")
			}
		}

		failed := begin(t.Context(), 2)
		wantAnswers(t, failed, "INSERT INTO t VALUES (1)", "ConstraintError", "FROM t", "TransactionError")
		wantError(t, failed.Commit(), sumac.TransactionError)

		ctx, cancel := context.WithCancel(t.Context())
		cancelled := begin(ctx, 3)
		wantAnswers(t, cancelled, "COMMIT", "TransactionError")
		if cancel(); !errors.Is(cancelled.Commit(), context.Canceled) {
			t.Error("it outlived its context")
		}

		_, err = db.Begin(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable})
		wantError(t, err, sumac.UnsupportedError, "Serializable")
		s := connect(t, db)
		reading, err := s.Begin(t.Context(), &sql.TxOptions{ReadOnly: true})
		must(t, err)
		wantAnswers(t, s, "DELETE FROM t", "TransactionError")
		if open, failed := s.Transaction(); !open || !failed {
			t.Errorf("open: %v, failed: %v", open, failed)
		}
		must(t, reading.Rollback())
		wantAnswers(t, s, "FROM t", "1")
	})
}

func TestNoStatementOutlivesItsTx(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t (id INTEGER)")
	s := connect(t, db)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tx, err := s.Begin(ctx, nil)
	must(t, err)
	var last error
	for _, last = range tx.Script(t.Context(), "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)") {
		cancel()
		_ = tx.Rollback() // the context may get there first
	}
	if !errors.Is(last, context.Canceled) && !errors.Is(last, sql.ErrTxDone) {
		t.Errorf("the second statement gave %v", last)
	}

	tx, err = s.Begin(t.Context(), nil)
	must(t, err)
	wantAnswers(t, s, "ROLLBACK", "")
	wantAnswers(t, tx, "INSERT INTO t VALUES (3)", sql.ErrTxDone.Error())
	wantAnswers(t, s, "BEGIN; INSERT INTO t VALUES (4)", "")
	wantAnswers(t, tx, "nonsense", "SyntaxError")
	if err := tx.Rollback(); !errors.Is(err, sql.ErrTxDone) {
		t.Errorf("a rollback of another transaction gave %v", err)
	}
	wantAnswers(t, s, "COMMIT; FROM t", "4")
}

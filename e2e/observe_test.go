package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac"
)

func TestTheHookHearsOfEachStatementOnce(t *testing.T) {
	type key struct{}
	var heard []string
	db := open(t, sumac.WithHook(func(ctx context.Context, s sumac.Statement) func(sumac.Stats, error) {
		return func(stats sumac.Stats, err error) {
			outcome := fmt.Sprint(err)
			if e, ok := errors.AsType[*sumac.Error](err); ok {
				outcome = e.Kind.String()
			}
			heard = append(heard, fmt.Sprintln(ctx.Value(key{}), s.Label, s.SQL, stats.Rows, stats.Affected, outcome))
		}
	}))
	s, ctx := connect(t, db, sumac.WithLabel("acme")), context.WithValue(t.Context(), key{}, "trace")
	for _, text := range []string{"CREATE TABLE t AS FROM range(5); FROM t WHERE range > 1", "SELEC 1", "SELECT error('x') FROM t", "FROM 'https://me:secret@127.0.0.1/a.csv'"} {
		_, _ = s.Exec(ctx, text)
	}
	rows, err := s.Query(ctx, "FROM t LIMIT 0")
	must(t, err)
	if running := db.Status().Running; len(running) != 1 || running[0].Label != "acme" || running[0].SQL != "FROM t LIMIT 0" {
		t.Errorf("running: %v", running)
	}
	rows.Close()
	rows.Close()
	want := []string{
		"trace acme CREATE TABLE t AS FROM range(5) 0 5 <nil>\n", "trace acme FROM t WHERE range > 1 3 0 <nil>\n", "trace acme SELEC 1 0 0 SyntaxError\n",
		"trace acme SELECT error('x') FROM t 0 0 ValueError\n", "trace acme FROM t LIMIT 0 0 0 <nil>\n",
	}
	if len(heard) != 6 || strings.Contains(heard[4], "secret") || !slices.Equal(slices.Delete(slices.Clone(heard), 4, 5), want) || len(db.Status().Running) > 0 {
		t.Errorf("heard %q", heard)
	}
}

func TestStatsOfAStatement(t *testing.T) {
	dir := t.TempDir()
	db := open(t, sumac.WithFolder(filepath.Join(dir, "db")), sumac.WithThreads(2))
	const n = 500_000
	run(t, db, fmt.Sprintf("CREATE TABLE t AS SELECT range %% 7 AS k, sqrt(range) AS x FROM range(%d); COPY t TO '%[2]s/t.csv'; COPY t TO '%[2]s/t.parquet'", n, dir))
	stats := func(q querier, text string) sumac.Stats {
		rows, err := q.Query(t.Context(), text)
		must(t, err)
		for _, err := range rows.Batches() {
			must(t, err)
		}
		return rows.Stats()
	}
	for _, name := range []string{"t.csv", "t.parquet"} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if s := stats(db, "SELECT k, sum(x) FROM '"+filepath.Join(dir, name)+"' GROUP BY k"); s.Rows != 7 || s.BytesRead < info.Size()*9/10 || s.BytesRead > info.Size()*21/10 {
			t.Errorf("%s of %d bytes: %+v", name, info.Size(), s)
		}
	}
	if s := stats(db, "SELECT x FROM t ORDER BY x DESC"); s.Rows != n || s.BytesRead != 8*n || s.PeakMemory < 8*n || s.BytesSpilled != 0 || s.Elapsed <= 0 || s.Operators != nil {
		t.Errorf("in memory: %+v", s)
	}
	s := stats(connect(t, db, sumac.WithMemory(8e6), sumac.WithProfile()), "SELECT x FROM t ORDER BY x DESC")
	if s.PeakMemory > 8e6 || s.BytesSpilled < n {
		t.Errorf("under a limit: %+v", s)
	}
	if ops := s.Operators; len(ops) != 2 || !strings.HasPrefix(ops[0].Name, "Sort") || ops[0].Open <= 0 || ops[1].Depth != 1 || ops[1].Rows != n || ops[1].Stream <= 0 {
		t.Errorf("operators: %+v", ops)
	}

	before := db.Status()
	if run(t, db, "INSERT INTO t VALUES (1, 1)"); db.Status().LogBytes <= before.LogBytes || before.MemoryLimit <= 0 {
		t.Errorf("%+v became %+v", before, db.Status())
	}
}

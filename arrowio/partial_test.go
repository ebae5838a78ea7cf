package arrowio_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
)

// calls has every aggregate, over the columns of sample.
var calls = []string{
	"count(*)", "count(n)", "count_if(b)", "count(DISTINCT d)", "sum(n)", "sum(d)", "sum(x)", "sum(DISTINCT x)", "sum(x) FILTER (WHERE b)",
	"sum(ts - day)", "sum_wrap(i * 999999999999999)", "avg(d)", "round(avg(d), 1)", "avg(x)", "avg(ts)", "avg(day)", "product(1 + n / 999)",
	"var_samp(x)", "var_pop(d)", "stddev_samp(n)", "stddev_pop(x)", "skewness(x)", "kurtosis(d)", "covar_samp(x, d)", "covar_pop(n, d)", "corr(x, i)",
	"regr_slope(x, n)", "regr_intercept(d, i)", "regr_r2(x, d)", "weighted_sum(x, d)", "weighted_avg(d, n)",
	"min(x)", "max(k)", "min(d, 3)", "max(x, 2)", "arg_min(i, x)", "arg_max(k, d)", "mode(n)", "median(x)", "mad(d)",
	"quantile_cont(d, [0.1, 0.75])", "quantile_disc(k, 0.3)", "first(n)", "last(k)", "last(n IGNORE NULLS)", "any_value(n)", "first(i ORDER BY x DESC)",
	"kurtosis_pop(d)", "sem(x)", "geomean(abs(d) + 1)", "entropy(k)", "regr_count(x, n)", "regr_avgx(x, d)", "regr_avgy(x, d)", "regr_sxx(x, d)",
	"regr_syy(x, d)", "regr_sxy(x, d)", "arg_min_null(n, x)", "arg_max_null(n, d)", "approx_top_k(k, 2)", "approx_count_distinct(d)",
	"histogram(n)", "histogram(d, [1, 20])", "histogram_exact(n, [1, 2])",
	"bool_and(b)", "bool_or(b)", "bit_and(i)", "bit_or(n)", "bit_xor(i)",
	"string_agg(k, '')", "string_agg(DISTINCT k)", "list(n)", "list(d ORDER BY x)",
}

func TestCallsHaveEveryAggregate(t *testing.T) {
	for _, d := range agg.Builtins() {
		for _, kind := range []types.Kind{types.Integer, types.Boolean} {
			f, err := d.Bind(slices.Repeat([]types.Type{types.Of(kind)}, d.Columns), nil)
			if err == nil && !slices.ContainsFunc(calls, func(call string) bool { return strings.HasPrefix(call, f.Name+"(") }) {
				t.Fatalf("add %s to the calls", f.Name)
			}
		}
	}
}

func save(t testing.TB, states *sumac.States, err error) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "states.part")
	if err == nil {
		err = states.WriteFile(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func partial(t testing.TB, db *sumac.DB, query string) string {
	t.Helper()
	states, err := db.Partial(t.Context(), query)
	return save(t, states, err)
}

func merged(t testing.TB, db *sumac.DB, paths ...string) string {
	t.Helper()
	rows, err := db.Merge(t.Context(), paths...)
	return written(t, rows, err, "csv")
}

func sameLines(t *testing.T, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	t.Errorf("%.150s: at byte %d got %.80q, want %.80q", what, at, got[max(0, at-20):], want[max(0, at-20):])
}

func TestAnySplitMergedInAnyTree(t *testing.T) {
	all := strings.Join(calls, ", ")
	rng := rand.New(rand.NewPCG(1, 2))
	tunings := []flow.Tuning{{}, {BatchRows: 50, MorselRows: 200, Strategy: flow.Hash}, {Spill: true, MorselRows: 900}, {Strategy: flow.Sort}}
	db := open(t, sumac.WithThreads(3))
	run(t, db, "%s", sample)
	for q, query := range []string{
		"SELECT " + all + " FROM $t",
		"SELECT k, " + all + " FROM $t WHERE i % 17 > 0 GROUP BY k",
		"SELECT n, b, grouping(n), " + all + " FROM $t GROUP BY CUBE (n, b)",
		"SELECT day, d, x, ts - day, sum(x), last(i), list(k) FROM $t GROUP BY ALL",
		"SELECT sum(x), count(*), list(i) FROM $t WHERE i < 0",
		"SELECT k, sum(d) AS s, rank() OVER (ORDER BY s) FROM $t GROUP BY k HAVING count(*) > 349 ORDER BY s DESC LIMIT 5",
		"WITH days AS (SELECT day, sum(x) AS s FROM $t GROUP BY day) SELECT median(s) FROM days",
		"SELECT k, count(DISTINCT n) FROM $t GROUP BY k",
		"SELECT DISTINCT k, n FROM $t",
		"PIVOT $t ON n IN (0, 1) USING avg(x) GROUP BY b",
	} {
		want := answer(t, db, "csv", strings.ReplaceAll(query, "$t", "t"))
		for round := range 2 {
			ctx := flow.WithTuning(t.Context(), tunings[(q+2*round)%len(tunings)])
			cuts := []int{0, 0, 5000, rng.IntN(5000), rng.IntN(5000), rng.IntN(5000), rng.IntN(30)}
			slices.Sort(cuts)
			var paths []string
			for p := range len(cuts) - 1 {
				run(t, db, "CREATE OR REPLACE TABLE p%d AS FROM t WHERE i >= %d AND i < %d", p, cuts[p], cuts[p+1])
				states, err := db.Partial(ctx, strings.ReplaceAll(query, "$t", fmt.Sprint("p", p)))
				paths = append(paths, save(t, states, err))
			}
			for len(paths) > 2 {
				lo := rng.IntN(len(paths) - 1)
				hi := min(len(paths), lo+1+rng.IntN(3))
				states, err := db.MergePartial(ctx, paths[lo:hi]...)
				paths = slices.Replace(paths, lo, hi, save(t, states, err))
			}
			rows, err := db.Merge(ctx, paths...)
			sameLines(t, query, written(t, rows, err, "csv"), want)
		}
	}
}

// textParts writes CSV files, and returns their states and a glob for them all.
func textParts(t *testing.T, db *sumac.DB, query string, texts ...string) (parts []string, glob string) {
	t.Helper()
	dir := t.TempDir()
	for i, text := range texts {
		path := filepath.Join(dir, fmt.Sprint(i, ".csv"))
		check(os.WriteFile(path, []byte(text), 0o600))
		parts = append(parts, partial(t, db, strings.ReplaceAll(query, "$t", "'"+path+"'")))
	}
	return parts, "'" + filepath.Join(dir, "*.csv") + "'"
}

func TestArraysOfJSONMergeAsText(t *testing.T) {
	db, dir := open(t), t.TempDir()
	parts := func(query string, lines ...string) (parts []string) {
		for i, line := range lines {
			path := filepath.Join(dir, fmt.Sprint(i, ".jsonl"))
			check(os.WriteFile(path, []byte(line), 0o600))
			parts = append(parts, partial(t, db, strings.ReplaceAll(query, "$t", "'"+path+"'")))
		}
		return parts
	}
	const empty, whole, cents, word = `{"a":[]}`, `{"a":[1]}`, `{"a":[0.25]}`, `{"a":"x"}`
	sameLines(t, "text", merged(t, db, parts("SELECT a, count(*) AS n FROM $t GROUP BY a", empty, whole, word)...), "a,n\n[1],1\n[],1\nx,1\n")
	sameLines(t, "lengths", merged(t, db, parts("SELECT sum(len(a)) AS n FROM $t", empty, whole, cents)...), "n\n2\n")
	sameLines(t, "sums", merged(t, db, parts("SELECT sum(list_sum(a)) AS n FROM $t", whole, cents)...), "n\n1.25\n")
	_, err := db.Merge(t.Context(), parts("SELECT sum(len(a)) FROM $t", whole, word)...)
	refused(t, err, `"a"`, "types", "states.part")
}

func TestTypesWiden(t *testing.T) {
	db := open(t)
	texts := []string{
		"k,v,w,f,s\n1,2,,,\n2,7,,,\n", "k,v,w,f,s\n", "w,k,v,f,s,extra\n3,1.0,0.25,1e300,a,x\n4,2.5,-1.5,2,b,y\n",
		"k,v,w,f,s\n,,,,\n,,,,c\n", "k,v,w,f,s\n1,1234567890123456789,0.125,NaN,d\n",
	}
	for _, query := range []string{
		`SELECT k, sum(v), avg(v * 2 + 1), stddev(v), corr(v, w), min(v), max(v, 2), median(v), mode(v), count(DISTINCT v), product(v),
			first(v), list(v ORDER BY w), arg_max(v, w), round(avg(v), 2), count(*) FILTER (WHERE v > 1) FROM $t GROUP BY ROLLUP (k)`,
		"SELECT sum(w), sum(f), avg(f), var_pop(f), covar_pop(f, v), min(f), max(s), first(s), last(f), list(s), string_agg(s), median(f) FROM $t",
		"SELECT first(w), first(f), last(w IGNORE NULLS), last(w), sum(w), sum(w) > 1, count(*) FILTER (WHERE f > 1), count(*) FILTER (WHERE w > 1) FROM $t",
		"SELECT sum(v), list(k) FROM $t WHERE w IS NULL", "SELECT count(*), sum(v) FROM $t WHERE f > 1",
		"PIVOT $t ON k IN (1, 2) USING sum(v), first(w), round(avg(v), 1) GROUP BY s",
		"SELECT s, f, count(*), sum(w + 1), sum(f + 1), sum(coalesce(w, v)) FROM $t GROUP BY s, f",
	} {
		for range 2 {
			slices.Reverse(texts)
			parts, glob := textParts(t, db, query, texts...)
			want := answer(t, db, "csv", strings.ReplaceAll(query, "$t", glob))
			sameLines(t, query, merged(t, db, parts...), want)
			states, err := db.MergePartial(t.Context(), parts[:3]...)
			sameLines(t, query, merged(t, db, save(t, states, err), parts[3], parts[4]), want)
		}
	}
}

func TestPartsWithNothingToType(t *testing.T) {
	db := open(t)
	for query, want := range map[string]string{
		"SELECT count(*) AS n, sum(v) AS s, max(k) AS m, first(v) AS f FROM $t":             "n,s,m,f\n2,3.5,a,1.0\n",
		"SELECT k, sum(v) AS s, avg(v + 1) AS a FROM $t WHERE v > 0 AND k = 'a' GROUP BY k": "k,s,a\na,3.5,2.75\n",
	} {
		parts, _ := textParts(t, db, query, "", "k,v\na,1\n", "", "k,v\na,2.5\n")
		sameLines(t, query, merged(t, db, parts...), want)
		states, err := db.MergePartial(t.Context(), parts[0], parts[2])
		sameLines(t, query, merged(t, db, save(t, states, err), parts[1], parts[3]), want)
	}
	parts, _ := textParts(t, db, "SELECT sum(v) AS s FROM $t", "k,v\na,NA\n", "k,v\na,N/A\n", "k,v\na,$2\n", "k,v\na,1\n")
	sameLines(t, "markers among numbers", merged(t, db, parts...), "s\n3\n")
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if e, ok := errors.AsType[*sumac.Error](err); !ok || e.Kind == sumac.InternalError ||
		slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got %v, want an error with %q", err, parts)
	}
}

func TestPartsThatDisagree(t *testing.T) {
	db := open(t)
	for _, c := range []struct{ query, a, b, column, option string }{
		{"SELECT sum(v) FROM $t", "v\n1\n", "v\n1e300\n", `"v"`, "types"},
		{"SELECT k, count(*) FROM $t GROUP BY k", "k\n7\n", "k\n007\n", `"k"`, "types"},
		{"SELECT max(t) FROM $t", "t\n2025-01-01\n", "t\n2025-01-01 10:00:00\n", `"t"`, "types"},
		{"SELECT sum(v) FROM $t", "k,v\na,1.250\n", "k;v\na;1,5\n", `"v"`, "decimal_separator"},
		{"SELECT min(d) FROM $t", "d\n25/03/2025\n", "d\n03/25/2025\n", `"d"`, "dateformat"},
		{"SELECT string_agg(v) FROM $t", "v\n1\n", "v\n1.5\n", `"v"`, "types"},
		{"SELECT count(*) FROM $t WHERE length(v || '') = 3", "v\n1.5\n", "v\n1.25\n", `"v"`, "types"},
		{"SELECT k, count(*) FROM $t GROUP BY k", "k,v\nNA,1\n", "k,v\nFR,1\n", `"k"`, "nullstr"},
		{"SELECT sum(v) FROM $t", "k,v\na,$1.50\n", "k,v\na,€2.50\n", `"v"`, "in € here"},
		{"SELECT typeof(v), count(*) FROM $t GROUP BY 1", "v\n1\n", "v\n1.5\n", `"v"`, "types"},
		{"SELECT count(*) FROM $t WHERE length(coalesce(v, 0) || '') = 1", "k,v\na,\n", "k,v\na,1.5\n", `"v"`, "types"},
		{"SELECT DISTINCT * FROM $t", "a,b\n1,2\n", "b,a\n1,2\n", "", "means something else"},
	} {
		parts, _ := textParts(t, db, c.query, c.a, c.b)
		_, err := db.Merge(t.Context(), parts...)
		refused(t, err, c.column, c.option, "states.part")
	}
}

func TestOneQueryApartFromItsInput(t *testing.T) {
	db, dir := open(t), t.TempDir()
	run(t, db, "CREATE TABLE t AS SELECT 2 AS v, 'a' AS k; COPY t TO '%[1]s/t.csv'; COPY t TO '%[1]s/t.parquet'", dir)
	first := partial(t, db, "SELECT sum(v) AS s FROM t WHERE k = 'a'")
	parts := []string{first}
	for _, from := range []string{"'%s/t.parquet'", "read_csv('%s/t.csv', types = {v: 'DECIMAL(5,1)'})", "['%[1]s/t.csv', '%[1]s/t.csv']"} {
		parts = append(parts, partial(t, db, "select SUM( v ) as s -- again\n from "+fmt.Sprintf(from, dir)+" where k='a';"))
	}
	sameLines(t, "merged", merged(t, db, parts...), "s\n10.0\n")
	for _, other := range []string{"SELECT avg(v) AS s FROM t WHERE k = 'a'", "SELECT sum(v) AS s FROM t WHERE k = 'A'"} {
		_, err := db.Merge(t.Context(), first, partial(t, db, other))
		refused(t, err, "another query")
	}
	_, err := db.Merge(t.Context(), first, filepath.Join(dir, "t.csv"))
	refused(t, err, "t.csv", "not a file of partial states")
}

func TestQueriesThatCannotBeSplit(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t AS SELECT 1 AS k, 2 AS v")
	for query, why := range map[string]string{
		"FROM t":                        "no GROUP BY",
		"SELECT count(*) FROM range(9)": "no file or table",
		"SELECT count(*) FROM t JOIN t u USING (k)":              "join",
		"SELECT sum(v) FROM t WHERE v > (SELECT avg(v) FROM t)":  "subquery",
		"SELECT sum(v) FROM t WHERE v IN (SELECT k FROM t)":      "subquery",
		"SELECT sum(v) FROM (FROM t LIMIT 1)":                    "LIMIT",
		"SELECT sum(r) FROM (SELECT rank() OVER () AS r FROM t)": "window",
		"PIVOT t ON k USING sum(v)":                              "PIVOT",
		"SELECT 1; SELECT count(*) FROM t":                       "one SELECT",
		"DROP TABLE t":                                           "one SELECT",
	} {
		_, err := db.Partial(t.Context(), query)
		refused(t, err, "cannot be split", why)
	}
}

func TestNestedKeysAndValues(t *testing.T) {
	db := open(t, sumac.WithThreads(2))
	run(t, db, `CREATE TABLE whole AS SELECT i, CASE WHEN i %% 7 > 0 THEN {n: i %% 3, l: [[0e0, -0e0][i // 30 + 1], NULL][:i %% 5]} END AS s,
		MAP {'k': i %% 2} AS m FROM range(60) r(i); CREATE TABLE a AS FROM whole WHERE i < 30; CREATE TABLE b AS FROM whole WHERE i >= 30`)
	const query = "SELECT s, m, count(*), max([i]), first({i: i}), count(DISTINCT [i %% 4]) FROM %s GROUP BY s, m"
	want := answer(t, db, "csv", fmt.Sprintf(query, "whole"))
	states, err := db.MergePartial(t.Context(), partial(t, db, fmt.Sprintf(query, "a")), partial(t, db, fmt.Sprintf(query, "b")))
	sameLines(t, query, merged(t, db, save(t, states, err)), want)

	run(t, db, "CREATE MACRO abs(x) AS x; SET VARIABLE v = 1")
	for _, value := range []string{"abs(i)", "getvariable('v')", "$v"} {
		_, err := db.Partial(t.Context(), "SELECT sum("+value+") FROM a")
		refused(t, err, "the states would not record")
	}

	dir, groups := t.TempDir(), 0
	for _, table := range []string{"a", "b"} {
		check(must(db.Partial(t.Context(), fmt.Sprintf(query, table))).WriteShards(filepath.Join(dir, table), 5))
	}
	for _, name := range must(os.ReadDir(filepath.Join(dir, "b"))) {
		groups += strings.Count(merged(t, db, filepath.Join(dir, "*", name.Name())), "\n") - 1
	}
	if groups != strings.Count(want, "\n")-1 {
		t.Errorf("the shards have %d groups, want those of\n%s", groups, want)
	}
}

func TestShards(t *testing.T) {
	db := open(t, sumac.WithThreads(2))
	run(t, db, "%s; CREATE TABLE a AS SELECT i %% 100 AS key, x FROM t; CREATE TABLE b AS SELECT i %% 100 * 0.50 AS key, x FROM t", sample)
	run(t, db, "CREATE TABLE whole AS FROM a UNION ALL FROM b")
	for query, shards := range map[string]int{
		"SELECT key, sum(x), last(x) FROM %s GROUP BY key HAVING count(*) > 50": 7,
		"SELECT key, sum(x) FROM %s GROUP BY key ORDER BY 2 LIMIT 3":            1,
		"SELECT key, sum(x) FROM %s GROUP BY ROLLUP (key)":                      1,
		"SELECT sum(x) FROM %s": 1,
	} {
		dir := t.TempDir()
		for _, table := range []string{"a", "b"} {
			check(must(db.Partial(t.Context(), fmt.Sprintf(query, table))).WriteShards(filepath.Join(dir, table), 7))
		}
		var got []string
		names := must(os.ReadDir(filepath.Join(dir, "b")))
		for _, name := range names {
			got = append(got, strings.Fields(merged(t, db, filepath.Join(dir, "*", name.Name())))[1:]...)
		}
		want := strings.Fields(answer(t, db, "csv", fmt.Sprintf(query, "whole")))[1:]
		if slices.Sort(got); len(names) != shards || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: %d shards with %d rows, want %d with %d", query, len(names), len(got), shards, len(want))
		}
		refused(t, must(db.Partial(t.Context(), fmt.Sprintf(query, "a"))).WriteShards(dir, 7), "new folder")
	}
}

func TestMergeKeepsToItsMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("merges 200,000 groups")
	}
	db := open(t)
	run(t, db, "CREATE TABLE t AS SELECT 'key-' || i * 7919 %% 1000003 AS k, i * 0.5::DOUBLE AS x FROM range(200000) r(i)")
	const query = "SELECT count(*), sum(s), max(f) FROM (SELECT k, stddev_pop(x) + sum(x) AS s, first(k) AS f FROM t GROUP BY k)"
	part := partial(t, db, query)
	// Twice the sum of i/2 for i below 200,000.
	want := fmt.Sprintf("200000,%d,", 199_999*200_000/2)
	if got := merged(t, open(t, sumac.WithMemory(12<<20), sumac.WithThreads(2)), part, part); !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func mergeBytes(t *testing.T, db *sumac.DB, data []byte) (string, error) {
	path := filepath.Join(t.TempDir(), "given.part")
	check(os.WriteFile(path, data, 0o600))
	var out bytes.Buffer
	rows, err := db.Merge(t.Context(), path)
	if err == nil {
		err = rows.Write(&out, sumac.Output{})
	}
	return out.String(), err
}

func TestDamagedParts(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t AS SELECT 'k' AS k, 1.5 AS v")
	data := must(os.ReadFile(partial(t, db, "SELECT k, sum(v) AS s FROM t GROUP BY k")))
	const want, endMark = "k,s\nk,1.5\n", 8
	for at := 0; at < len(data)-endMark; at += 4 {
		_, err := mergeBytes(t, db, data[:at])
		refused(t, err, "given.part")
		damaged := bytes.Clone(data)
		damaged[at+at/4%4] ^= 1
		// Only padding in the last, empty batch is outside the checksum.
		if got, err := mergeBytes(t, db, damaged); got != want {
			refused(t, err, "given.part")
		}
	}
	_, err := mergeBytes(t, db, bytes.Replace(data, []byte("\x01\x00\x00\x001\x00"), []byte("\x01\x00\x00\x002\x00"), 1))
	refused(t, err, "given.part", "format version 2")
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var widthSuite = &suite{name: "width", title: "Very wide queries under --memory 256MB, beside ones a tenth as wide", target: 1, commands: true, run: runWidth}

// listed joins a pattern for each number from 1 to n.
func listed(n int, pattern, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(pattern, i+1)
	}
	return strings.Join(items, separator)
}

func runWidth(b *bench) error {
	selecting := func(pattern, rest string) func(int) string {
		return func(n int) string { return "SELECT " + listed(n, pattern, ", ") + " FROM range(2000) t(x)" + rest }
	}
	for _, w := range []struct {
		name  string
		width int
		sql   func(width int) string
	}{
		{"SUMMARIZE", 1000, func(n int) string { return "SUMMARIZE " + selecting("x * %d %% 1009", "")(n) }},
		{"PIVOT", 10_000, func(n int) string {
			return fmt.Sprintf("PIVOT (SELECT x %% %d AS k, x // %[1]d %% 10 AS g, x FROM range(%d) t(x)) ON k USING sum(x)", n, 20*n)
		}},
		{"grouping sets", 1000, func(n int) string {
			return "SELECT sum(x) FROM range(20000) t(x) GROUP BY GROUPING SETS (" + listed(n, "((x %% 7)::VARCHAR, x %% (2 + %d %% 3))", ", ") + ")"
		}},
		{"columns", 5000, selecting("x + %d", "")},
		{"sums", 5000, selecting("sum(x * %d %% 1009)", " GROUP BY x % 7")},
		{"medians", 1000, selecting("median(x + %d)", " GROUP BY x % 7")},
		{"windows", 1000, selecting("sum(x) OVER (PARTITION BY x %% %d)", "")},
		{"UNION branches", 5000, func(n int) string { return listed(n, "SELECT sum(x + %d) FROM range(10) t(x)", " UNION ") }},
		{"JSON keys", 15_000, func(n int) string {
			path := quote(filepath.Join(b.scratch, "keys.jsonl"))
			return fmt.Sprintf(`COPY (SELECT '{"k' || x || '":1}' FROM range(%d) t(x)) TO %s (FORMAT csv, HEADER false, QUOTE '~'); SELECT count(*) FROM %[2]s`, n, path)
		}},
		{"stored tables", 3000, func(n int) string { return listed(n, "CREATE TABLE t%d AS FROM range(10)", "; ") + "; FROM t1" }},
	} {
		if b.prepareOnly || !b.wanted(w.name) {
			continue
		}
		narrow, err := b.runFile(w.sql(w.width / 10))
		if err != nil {
			return err
		}
		wide, err := b.runFile(w.sql(w.width))
		b.recordPeak(w.name, wide, err)
		// Half again allows for the caches, which the narrow query fits.
		b.record(row{Name: w.name + ": time", Unit: seconds, Target: 1 / 1.5, Figures: []figure{one(sumacName, wide.wall), one("ten narrow ones", 10*narrow.wall)}}, err)
	}
	return nil
}

// runFile runs SQL that is too long for a command line, under the limit and on a new folder.
func (b *bench) runFile(sql string) (cost, error) {
	path := filepath.Join(b.scratch, "query.sql")
	if err := os.WriteFile(path, []byte(sql), 0o666); err != nil {
		return cost{}, err
	}
	folder, err := os.MkdirTemp(b.scratch, "tables")
	if err != nil {
		return cost{}, err
	}
	return b.sumacChild(nil, "--memory", limitFlag, "--db", folder, "-o", filepath.Join(b.scratch, "answer.csv"), "-f", path)
}

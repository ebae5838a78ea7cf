package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
)

// Each of these needs several times the limit, in a way of its own.
func TestGroupingKeepsToTheLimit(t *testing.T) {
	const n = 120_000
	// k takes each value below n once, in a scattered order.
	rows := fmt.Sprintf("(SELECT i, i * 7919 %% %d AS k FROM range(%[1]d) r(i))", n)
	const total = n * (n - 1) / 2
	// Each of 40,000 groups gets 1, then a power of two far from it, then minus that.
	const spread = "(SELECT i % 40000 AS g, CASE WHEN i < 40000 THEN 1 ELSE (1 - i // 80000 * 2) * pow(2, i % 1000 - 500) END AS x FROM range(120000) r(i))"
	for name, c := range map[string]struct {
		query string
		want  int64
	}{
		// Eight sets have k, and give each i back. The others have 1, 2, 3, 5, 6,
		// 10, 15 and 30 groups, whose medians average that of all the rows.
		"many grouping sets": {
			"SELECT sum(m)::BIGINT FROM (SELECT median(i) AS m FROM $t GROUP BY CUBE (i % 2, i % 3, i % 5, k))",
			8*total + 72*(n-1)/2,
		},
		"many groupings": {
			"SELECT sum(m)::BIGINT FROM (" + strings.Repeat("SELECT median(i) AS m FROM $t GROUP BY k UNION ALL ", 8) + "SELECT 0)",
			8 * total,
		},
		"long text in a direct table": {
			"SELECT sum(length(m)) FROM (SELECT max(repeat('x', 400) || i % 10) AS m FROM range(40000) r(i) GROUP BY i)",
			40000 * 401,
		},
		"text that lengthens after the table has closed": {
			"SELECT sum(length(m)) FROM (SELECT max(repeat('x', CASE WHEN i < 400000 THEN 1 ELSE 800 END)) AS m FROM range(450000) r(i) GROUP BY i % 25000 * 1000003)",
			25000 * 800,
		},
		"widely spread numbers in a direct table": {
			"SELECT sum(s)::BIGINT FROM (SELECT sum(x) AS s FROM " + spread + " GROUP BY g)",
			40000,
		},
		"widely spread numbers in a hash table": {
			"SELECT sum(s)::BIGINT FROM (SELECT sum(x) AS s FROM " + spread + " GROUP BY g * 1000003)",
			40000,
		},
		"many greatest values": {
			"SELECT count(m) FROM (SELECT max(i, 1000) AS m FROM range(1000000) r(i) GROUP BY i % 1000)",
			1000,
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t, sumac.WithThreads(2), sumac.WithMemory(16<<20), sumac.WithTempDir(t.TempDir()))
			wantLines(t, db, strings.ReplaceAll(c.query, "$t", rows), fmt.Sprint(c.want))
		})
	}
}

// One batch of these rows is three times the limit once it is spelt out.
func TestWritersTakeWideRowsAFewAtATime(t *testing.T) {
	db := open(t, sumac.WithThreads(2), sumac.WithMemory(16<<20))
	for _, name := range []string{"t.csv", "t.parquet"} {
		path := filepath.Join(t.TempDir(), name)
		must(t, query(t, db, "SELECT range AS i, repeat('x', 25000) AS s FROM range(2000)").WriteFile(path, sumac.Output{}))
		wantLines(t, open(t), "SELECT sum(i), sum(length(s)) FROM '"+path+"'", "1999000|50000000")
	}
}

// The text that a batch of these rows makes is three times the limit.
func TestExpressionsTakeWideRowsAFewAtATime(t *testing.T) {
	db := open(t, sumac.WithThreads(2), sumac.WithMemory(16<<20))
	const rows = "(SELECT i, CASE WHEN i % 7 > 0 THEN i % 10 END::VARCHAR AS digit FROM range(2100) r(i) WHERE i % 3 > 0)"
	wantLines(t, db, "SELECT count(s), sum(length(s)), last(i) FROM (SELECT i, repeat(digit, 40000) || 'x' AS s FROM "+rows+")", "1200|48001200|2099")
	wantLines(t, db, "SELECT i FROM "+rows+" WHERE repeat(digit, 40000) LIKE '%99' OFFSET 118", "2089", "2099")
}

// Garbage for each chunk would make the peak of a long scan grow with the file.
func TestScanningTextMakesNoGarbage(t *testing.T) {
	db := open(t, sumac.WithThreads(1))
	ctx := flow.WithTuning(t.Context(), flow.Tuning{MorselRows: 256})
	allocations := func(rows int) float64 {
		path := filepath.Join(t.TempDir(), "t.csv")
		text := "k,n,x\n" + strings.Repeat("id001,4,12.5\nid002,3,0.125\n", rows/2)
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return testing.AllocsPerRun(1, func() {
			_, err := db.Exec(ctx, "SELECT k, sum(n), avg(x) FROM '"+path+"' GROUP BY k")
			must(t, err)
		})
	}
	// The second has over 2,500 chunks more.
	if short, long := allocations(100_000), allocations(300_000); long > short+250 {
		t.Errorf("%v allocations became %v", short, long)
	}
}

func TestLargeConstantsAreCounted(t *testing.T) {
	text := "SELECT " + listed(20, ", ", func(int) string { return "repeat('a', 60000000)" })
	rows, err := open(t, sumac.WithMemory(32<<20)).Query(t.Context(), text)
	if err == nil {
		_, err = textLines(rows)
	}
	wantError(t, err, sumac.MemoryError, "memory")
}

func TestManyThreadsAndLargeSetsKeepToTheLimit(t *testing.T) {
	db := open(t, sumac.WithMemory(16<<20), sumac.WithThreads(64))
	wantLines(t, db, "SELECT count(*), sum(n) FROM (SELECT md5(range::VARCHAR), count(*) AS n FROM range(200000) GROUP BY 1)", "200000|200000")
	wantLines(t, db, "SELECT count(*) FROM range(1000) WHERE range * 1000003 IN (SELECT range * 2000006 FROM range(2000000))", "500")
}

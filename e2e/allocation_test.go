package e2e

import (
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
)

// The same rows in four times as many batches must take no more allocations.
func TestNoAllocationForEachBatch(t *testing.T) {
	db := open(t, sumac.WithThreads(1))
	if _, err := db.Exec(t.Context(), `
		CREATE TABLE t AS SELECT i % 100 AS k, i % 100 * 1000000007 AS id, 'name ' || i % 50 AS name,
			CASE WHEN i % 7 > 0 THEN i / 3 END AS x, (i % 1000)::DECIMAL(9, 2) AS price FROM range(65536) r(i);
		CREATE TABLE shops AS SELECT i AS k, i % 5 AS region FROM range(100) r(i)`); err != nil {
		t.Fatal(err)
	}
	for _, query := range []string{
		"SELECT sum(x + 1.3), min(x), stddev(x), first(x), last(x) FROM t WHERE k > 50",
		"SELECT k, name, sum(price * (1 - price)), avg(x), max(x, 2), corr(k, x) FROM t WHERE x BETWEEN 5 AND 1e4 GROUP BY ALL",
		"SELECT id, sum(x), count(*) FROM t WHERE k % 3 = 0 GROUP BY id",
		"SELECT name || '!' AS text, median(x), count(DISTINCT price) FROM t GROUP BY text",
		"SELECT region, sum(x) FROM t JOIN shops USING (k) GROUP BY region",
	} {
		allocations := func(batchRows int) float64 {
			ctx := flow.WithTuning(t.Context(), flow.Tuning{BatchRows: batchRows, NoMetadata: true})
			return testing.AllocsPerRun(2, func() {
				if _, err := db.Exec(ctx, query); err != nil {
					t.Fatal(err)
				}
			})
		}
		const moreBatches = 65536/128 - 65536/512
		if few, many := allocations(512), allocations(128); many-few > moreBatches/10 {
			t.Errorf("%s: %v allocations, and %v with %d more batches", query, few, many, moreBatches)
		}
	}
}

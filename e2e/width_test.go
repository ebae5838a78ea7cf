package e2e

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sumac/sumac"
)

// listed joins f of each number below n.
func listed(n int, separator string, f func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = f(i)
	}
	return strings.Join(items, separator)
}

func TestSummarizeAThousandColumns(t *testing.T) {
	const columns, rows = 1000, 101
	db := open(t, sumac.WithMemory(64<<20))
	column := func(i int) string {
		return fmt.Sprintf([]string{"range + %d AS c%[1]d", "CASE WHEN range < 100 THEN 'v%d' END AS c%[1]d", "(range %% 2 + %d)::INTEGER AS c%[1]d"}[i%7%3], i)
	}
	table := fmt.Sprintf("SELECT %s FROM range(%d)", listed(columns, ", ", column), rows)
	const figures = `SELECT column_name, min, max, approx_unique, q25, q50, q75, "count", null_percentage FROM (SUMMARIZE %s)`
	var want, empty []string
	for i := range columns {
		want = append(want, []string{
			fmt.Sprintf("c%d|%[1]d|%d|101|%d|%d|%d|101|0.00", i, i+100, i+25, i+50, i+75),
			fmt.Sprintf("c%d|v%[1]d|v%[1]d|1|NULL|NULL|NULL|101|0.99", i),
			fmt.Sprintf("c%d|%[1]d|%d|2|%[1]d|%[1]d|%d|101|0.00", i, i+1),
		}[i%7%3])
		empty = append(empty, fmt.Sprintf("c%d|NULL|NULL|0|NULL|NULL|NULL|0|NULL", i))
	}
	wantLines(t, db, fmt.Sprintf(figures, table), want...)
	wantLines(t, db, fmt.Sprintf(figures, table+" WHERE false"), empty...)
}

func TestCubeOfTenKeys(t *testing.T) {
	const keys, rows = 10, 40
	bit := func(row, key int) int { return row * 37 >> key & 1 }
	var want []string
	for omit := range 1 << keys {
		groups := map[string][]int{}
		for row := range rows {
			key := listed(keys, "|", func(k int) string {
				if omit>>(keys-1-k)&1 != 0 {
					return "NULL"
				}
				return strconv.Itoa(bit(row, k))
			})
			groups[key] = append(groups[key], row)
		}
		first := len(want)
		for key, members := range groups {
			want = append(want, fmt.Sprintf("%s|%d|%d", key, len(members), members[0]))
		}
		slices.Sort(want[first:])
	}
	db := open(t, sumac.WithMemory(24<<20))
	names := listed(keys, ", ", func(k int) string { return fmt.Sprint("k", k) })
	table := listed(keys, ", ", func(k int) string { return fmt.Sprintf("(range * 37 >> %d & 1)::VARCHAR AS k%[1]d", k) })
	for _, calls := range []string{"count(*), min(range)", "count(DISTINCT range), first(range)"} {
		got := lines(t, t.Context(), db, fmt.Sprintf("SELECT %s, %s FROM (SELECT range, %s FROM range(%d)) GROUP BY CUBE (%[1]s)", names, calls, table, rows))
		if !slices.Equal(got, want) {
			t.Errorf("%s: the %d rows are not the %d that are wanted", calls, len(got), len(want))
		}
	}
	wantLines(t, db, fmt.Sprintf("SELECT count(*) FROM (SELECT %s FROM range(0)) GROUP BY CUBE (%s)", table, names), "0")
}

func TestPivotIntoManyColumns(t *testing.T) {
	db := open(t, sumac.WithMemory(200<<20))
	// Group g has the values that are not g modulo 3, each twice.
	const table = "(SELECT g, k, (k + half * 0.01) AS v FROM range(3) a(g), range(%d) b(k), range(2) c(half) WHERE k %% 3 <> g)"
	cells := func(n int, cell func(k int) string, missing string) (rows []string) {
		for g := range 3 {
			rows = append(rows, fmt.Sprint(g, "|", listed(n, "|", func(k int) string {
				if k%3 == g {
					return missing
				}
				return cell(k)
			})))
		}
		return rows
	}
	wantLines(t, db, fmt.Sprintf("PIVOT "+table+" ON k USING sum(v)", 10_000), cells(10_000, func(k int) string { return fmt.Sprintf("%d.01", 2*k) }, "NULL")...)
	in := listed(150, ", ", func(k int) string { return fmt.Sprintf("'%d'", k) })
	wantLines(t, db, fmt.Sprintf("PIVOT "+table+" ON k::VARCHAR IN (%s) USING round(avg(v) + 0, 2), count(*) GROUP BY g", 200, in),
		cells(150, func(k int) string { return fmt.Sprintf("%d.01|2", k) }, "NULL|0")...)
}

func TestManyDifferentWindows(t *testing.T) {
	const windows, rows = 70, 50
	var want []string
	for row := rows - 1; row >= 0; row-- {
		want = append(want, listed(windows, "|", func(w int) string {
			sum := 0
			for other := row % (w + 1); other <= row; other += w + 1 {
				sum += other
			}
			return strconv.Itoa(sum)
		}))
	}
	calls := listed(windows, ", ", func(w int) string { return fmt.Sprintf("sum(x) OVER (PARTITION BY x %% %d ORDER BY x)", w+1) })
	eachSetting(t, func(t *testing.T, s setting) {
		ctx, db := s.open(t)
		if got := lines(t, ctx, db, fmt.Sprintf("SELECT %s FROM range(%d, -1, -1) t(x)", calls, rows-1)); !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	})
}

func TestThousandsOfAggregates(t *testing.T) {
	const calls, rows = 2000, 300
	text := "SELECT " + listed(calls, ", ", func(i int) string {
		return fmt.Sprintf([]string{"sum(range + %d)", "count(DISTINCT range + %d)", "max(range + %d)", "median(range * 2 + %d)"}[i%4], i)
	}) + fmt.Sprintf(" FROM range(%d)", rows)
	wantLines(t, open(t, sumac.WithMemory(100<<20)), text, listed(calls, "|", func(i int) string {
		return strconv.Itoa([]int{rows*(rows-1)/2 + rows*i, rows, rows - 1 + i, rows - 1 + i}[i%4])
	}))
	wantError(t, failure(t, open(t, sumac.WithMemory(4<<20)), text), sumac.MemoryError, "memory")
}

func TestQueriesThatDoubleAreRefused(t *testing.T) {
	doubled := func(n int) string {
		return "WITH w0 AS (SELECT 1 AS x), " + listed(n, ", ", func(i int) string {
			return fmt.Sprintf("w%d AS (FROM w%d UNION ALL FROM w%[2]d)", i+1, i)
		}) + fmt.Sprintf(" SELECT sum(x) FROM w%d", n)
	}
	db := open(t)
	wantLines(t, db, doubled(6), "64")
	wantError(t, failure(t, db, doubled(60)), sumac.LimitError, "too large")
}

func TestMacrosThatDoubleAreRefused(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE MACRO m0(x) AS x + x; CREATE MACRO m1(x) AS m0(m0(m0(m0(m0(m0(x))))))")
	wantError(t, failure(t, db, "SELECT m1(m1(m1(m1(m1(x))))) FROM range(3) t(x)"), sumac.LimitError, "too large")
}

func TestRoundingALongProductEnds(t *testing.T) {
	text := "SELECT (range + 1001) / 1000 AS x FROM range(1)"
	x := big.NewFloat(1001).SetPrec(200)
	x.Quo(x, big.NewFloat(1000))
	for range 13 {
		text = "SELECT x * x AS x FROM (" + text + ")"
		x.Mul(x, x)
	}
	db := open(t)
	wantLines(t, db, "SELECT round(x, 2)::DECIMAL(9, 2) FROM ("+text+")", x.Text('f', 2))
	wantLines(t, db, "SELECT round(x, 2) FROM ("+strings.Repeat("SELECT x * x AS x FROM (", 50)+text+strings.Repeat(")", 51), "Infinity")
}

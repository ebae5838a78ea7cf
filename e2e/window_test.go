package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
)

// A windowRow is a row of the table t, or of f, which has a copy of each frame.
type windowRow struct {
	ID, Frame int64
	Inside    bool // false for the row that keeps an empty frame's group in f
	P, O, N   *int64
	X         *float64
	S         *string
}

func sometimes[T any](r *rand.Rand, x T) *T {
	if r.IntN(9) == 0 {
		return nil
	}
	return &x
}

func windowRows(r *rand.Rand, n int) []windowRow {
	rows, parts, orders, wild := make([]windowRow, n), 1+r.Int64N(1+r.Int64N(30)), 1+r.Int64N(int64(2*n)), r.IntN(2)
	hard := []float64{1e17, -1e17, 1, 0.1, 5e-324, 0, math.Copysign(0, -1), 1e300, -1e300, math.NaN(), math.Inf(1), math.Inf(-1)}
	for i := range rows {
		x := r.NormFloat64()
		if r.IntN(6) == 0 {
			x = hard[r.IntN(len(hard)-3*wild)]
		}
		rows[i] = windowRow{
			ID: int64(i), Inside: true, P: sometimes(r, r.Int64N(parts)), O: sometimes(r, r.Int64N(orders)),
			N: sometimes(r, r.Int64()>>(r.IntN(2)*60)), X: sometimes(r, x), S: sometimes(r, fmt.Sprint("warehouse-", r.IntN(40))),
		}
	}
	return rows
}

// A windowSpec is a random OVER clause, and its meaning by definition.
type windowSpec struct {
	partition        string
	desc, nullsFirst bool
	byValue          bool
	from, to         int64 // distances; far for no limit
}

const far = 1 << 40

func newWindowSpec(r *rand.Rand) windowSpec {
	distance := func(limit int64) int64 { return []int64{limit, 0, r.Int64N(7) - 3, r.Int64N(300) - 150}[r.IntN(4)] }
	w := windowSpec{[]string{"", "p", "s"}[r.IntN(3)], r.IntN(2) == 0, r.IntN(2) == 0, r.IntN(2) == 0, distance(-far), distance(far)}
	if cmp.Compare(w.from, 0) > cmp.Compare(w.to, 0) {
		w.from, w.to = w.to, w.from
	}
	return w
}

func (w windowSpec) orderBy() string {
	return "ORDER BY o" + map[bool]string{true: " DESC"}[w.desc] + map[bool]string{true: " NULLS FIRST"}[w.nullsFirst]
}

func (w windowSpec) String() string {
	bound := func(d int64) string {
		amount := strings.Replace(fmt.Sprint(max(d, -d)), fmt.Sprint(int64(far)), "UNBOUNDED", 1)
		return []string{amount + " PRECEDING", "CURRENT ROW", amount + " FOLLOWING"}[1+cmp.Compare(d, 0)]
	}
	text := fmt.Sprintf("%s %s BETWEEN %s AND %s", w.orderBy(), map[bool]string{false: "ROWS", true: "RANGE"}[w.byValue], bound(w.from), bound(w.to))
	if w.partition != "" {
		text = "PARTITION BY " + w.partition + " " + text
	}
	return text
}

// place is a row's ordering value on a line that ascends, with NULL well off one end.
func (w windowSpec) place(row windowRow) int64 {
	switch {
	case row.O == nil && w.nullsFirst:
		return -far / 4
	case row.O == nil:
		return far / 4
	case w.desc:
		return -*row.O
	}
	return *row.O
}

func shown[T any](p *T) string {
	if p == nil {
		return "NULL"
	}
	return fmt.Sprint(*p)
}

// each calls fn with each row's partition, in window order, and its place there.
func (w windowSpec) each(rows []windowRow, fn func(part []windowRow, at int)) {
	name := func(row windowRow) string {
		return map[string]string{"p": shown(row.P), "s": shown(row.S)}[w.partition]
	}
	parts, places := map[string][]windowRow{}, make([]int, len(rows))
	for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b windowRow) int { return cmp.Compare(w.place(a), w.place(b)) }) {
		places[row.ID] = len(parts[name(row)])
		parts[name(row)] = append(parts[name(row)], row)
	}
	for _, row := range rows {
		fn(parts[name(row)], places[row.ID])
	}
}

func (w windowSpec) frame(part []windowRow, at int) (frame []windowRow) {
	for i, row := range part {
		d := int64(i - at)
		if w.byValue {
			d = w.place(row) - w.place(part[at])
		}
		peers := w.byValue && row.O == nil && part[at].O == nil
		if peers || w.from <= d && d <= w.to {
			frame = append(frame, row)
		}
	}
	return frame
}

// windowRun is a database at one of 1, 2, 5 and 8 threads, with a random table t.
type windowRun struct {
	*testing.T
	ctx  context.Context
	db   *sumac.DB
	r    *rand.Rand
	rows []windowRow
}

func eachWindowRun(t *testing.T, runs, most int, fn func(run windowRun)) {
	if testing.Short() {
		runs /= 4
	}
	for seed := range runs {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), uint64(most)))
			tuning := flow.Tuning{BatchRows: r.IntN(3) * 13, MorselRows: r.IntN(4) * most / 30, Spill: r.IntN(4) == 0, Yield: r.IntN(3) == 0}
			run := windowRun{t, flow.WithTuning(t.Context(), tuning), open(t, sumac.WithThreads([]int{1, 2, 5, 8}[seed%4])), r, windowRows(r, 1+r.IntN(most))}
			// A table knows its columns' bounds and dictionaries; a slice does not.
			if run.register("t", run.rows); r.IntN(2) == 0 {
				run.register("source", run.rows)
				if err := run.db.Unregister("t"); err != nil {
					t.Fatal(err)
				}
				run.lines("CREATE TABLE t AS FROM source")
			}
			fn(run)
		})
	}
}

func (run windowRun) register(name string, rows []windowRow) {
	if err := run.db.Register(name, rows); err != nil {
		run.Fatal(err)
	}
}

func (run windowRun) lines(query string) []string {
	rows, err := run.db.Query(run.ctx, query)
	if err != nil {
		run.Fatalf("%s: %v", query, err)
	}
	lines, err := textLines(rows)
	if err != nil {
		run.Fatalf("%s: %v", query, err)
	}
	return lines
}

func (run windowRun) check(query string, want []string) {
	got := run.lines(query)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			run.Fatalf("%s\nrow %d is %s\n    want %s", query, i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		run.Fatalf("%s\ngave %d rows, want %d", query, len(got), len(want))
	}
}

func TestFramesEqualPlainAggregates(t *testing.T) {
	calls := []string{
		"count(*)", "count(s)", "sum(x)", "sum(n)", "avg(x)", "avg(n)", "stddev(x)", "var_pop(n)", "skewness(x)", "kurtosis(x)", "covar_samp(x, n)", "corr(x, o)",
		"min(x)", "max(x)", "min(s)", "max(n)", "median(x)", "median(s)", "quantile_cont(n, [0.1, 0.9])", "mad(x)",
		"mode(s)", "mode(x)", "mode(o)", "string_agg(n, '')", "string_agg(s, NULL)",
		"first(x)", "last(s)", "any_value(n)", "arg_max(s, x)", "bit_xor(n)", "product(x)", "max(x, 3)",
		"string_agg(s)", "list(x ORDER BY n DESC)", "count(DISTINCT s)", "sum(DISTINCT x)", "median(DISTINCT o)",
	}
	eachWindowRun(t, 40, 220, func(run windowRun) {
		w := newWindowSpec(run.r)
		var frames []windowRow
		w.each(run.rows, func(part []windowRow, at int) {
			for _, row := range append(w.frame(part, at), windowRow{}) {
				row.Frame = part[at].ID
				frames = append(frames, row)
			}
		})
		run.register("f", frames)
		filter := " FILTER (WHERE inside" + []string{")", " AND o % 5 > 0)"}[run.r.IntN(2)]
		plain := run
		plain.ctx = run.Context()
		want := plain.lines("SELECT " + strings.Join(calls, filter+", ") + filter + " FROM f GROUP BY frame")
		run.check(fmt.Sprintf("SELECT %s%s OVER w FROM t WINDOW w AS (%s)", strings.Join(calls, filter+" OVER w, "), filter, w), want)
	})
}

func nthOf(rows []windowRow, n int, ignoreNulls bool, otherwise string) string {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row windowRow) bool { return ignoreNulls && row.S == nil })
	if n < 0 {
		n += len(rows) + 1
	}
	if n < 1 || n > len(rows) {
		return otherwise
	}
	return shown(rows[n-1].S)
}

func TestRankingAndOffsetFunctions(t *testing.T) {
	eachWindowRun(t, 40, 400, func(run windowRun) {
		w, k, ignore := newWindowSpec(run.r), 1+run.r.IntN(4), run.r.IntN(2) == 0
		var want []string
		w.each(run.rows, func(part []windowRow, at int) {
			below, upTo, distinct := 0, 0, map[int64]bool{}
			var tiles []int
			for i, row := range part {
				if order := cmp.Compare(w.place(row), w.place(part[at])); order <= 0 {
					below, upTo, distinct[w.place(row)] = below-order, upTo+1, true
				}
				tiles = append(tiles, 1+i%(3*k))
			}
			slices.Sort(tiles)
			frame := w.frame(part, at)
			want = append(want, fmt.Sprintf("%d|%d|%d|%v|%v|%d|%s|%s|%s|%s|%s", at+1, below+1, len(distinct),
				float64(below)/float64(max(1, len(part)-1)), float64(upTo)/float64(len(part)), tiles[at],
				nthOf(part[:at], -k, ignore, fmt.Sprint(part[at].ID)), nthOf(part[at+1:], k, ignore, "NULL"),
				nthOf(frame, 1, ignore, "NULL"), nthOf(frame, -1, ignore, "NULL"), nthOf(frame, k, ignore, "NULL")))
		})
		run.check(fmt.Sprintf(`SELECT row_number() OVER w, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w,
			ntile(3 * %d) OVER w, lag(s, %[1]d, id::VARCHAR%[2]s) OVER w, lead(s, %[1]d%[2]s) OVER w, first_value(s%[2]s) OVER w,
			last_value(s%[2]s) OVER w, nth_value(s, %[1]d%[2]s) OVER w FROM t WINDOW w AS (%[3]s)`,
			k, map[bool]string{true: " IGNORE NULLS"}[ignore], w), want)
	})
}

func TestTopRows(t *testing.T) {
	eachWindowRun(t, 32, 6000, func(run windowRun) {
		w, n := newWindowSpec(run.r), []int{1, 2, 10, 700}[run.r.IntN(4)]
		rows := slices.DeleteFunc(slices.Clone(run.rows), func(row windowRow) bool { return row.ID%7 == 3 })
		for i := range rows {
			rows[i].Frame, rows[i].ID = rows[i].ID, int64(i)
		}
		var want []string
		w.each(rows, func(part []windowRow, at int) {
			if at < n {
				want = append(want, fmt.Sprint(part[at].Frame, "|", shown(part[at].S), "|", at+1))
			}
		})
		run.check(fmt.Sprintf("SELECT id, s, row_number() OVER (%s) AS r FROM t WHERE id %% 7 <> 3 QUALIFY r <= %d", w, n), want)

		slices.SortStableFunc(rows, func(a, b windowRow) int {
			return cmp.Or(cmp.Compare(shown(b.S), shown(a.S)), cmp.Compare(w.place(a), w.place(b)))
		})
		want = nil
		for _, row := range rows {
			want = append(want, fmt.Sprint(row.Frame, "|", shown(row.O), "|", shown(row.S)))
		}
		query := "SELECT id, o, s FROM t WHERE id % 7 <> 3 " + strings.Replace(w.orderBy(), "BY", "BY s DESC,", 1)
		run.check(query, want)
		run.check(fmt.Sprint(query, " LIMIT ", n, " OFFSET 2"), want[min(2, len(want)):min(n+2, len(want))])
	})
}

func TestWindowsKeepToTheLimit(t *testing.T) {
	const query = `SELECT sum(s) FROM (SELECT sum(x) OVER (PARTITION BY x %% %d ORDER BY x DESC ROWS 1 PRECEDING) AS s FROM range(400000) r(x))`
	run := windowRun{T: t, ctx: t.Context(), db: open(t, sumac.WithThreads(2), sumac.WithMemory(4<<20), sumac.WithTempDir(t.TempDir()))}
	// Each row counts twice, but for the least of each partition: 0 to 999.
	run.check(fmt.Sprintf(query, 1000), []string{fmt.Sprint(int64(400000*399999 - 1000*999/2))})
	_, err := run.db.Exec(run.ctx, fmt.Sprintf(query, 1))
	if err == nil || !strings.Contains(err.Error(), "partition") || !strings.Contains(err.Error(), "--memory") {
		t.Errorf("one partition that does not fit gave %v", err)
	}
}

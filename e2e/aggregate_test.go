package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/agg/oracle"
	"github.com/sumac/sumac/internal/types"
)

// ofType spells a value of type t, from the integer i, that no product overflows.
func ofType(t types.Type, i string) string {
	var e string
	switch {
	case t.IsFloat():
		e = "(# % 5 - 2) * pow(7, # % 29 - 24)"
	case t.Kind == types.Decimal:
		e = "(# * 7919 % 100003 - 50000) * 0.37"
	case t.IsNumber() || t.Kind == types.Boolean:
		e = "# * 37 % 255 - 127"
	case t.Kind == types.Interval:
		e = "to_days(# % 40) + to_microseconds(# * 7919)"
	case t.Kind == types.Varchar || t.Kind == types.Blob || t.Kind == types.UUID:
		e = "md5(#::VARCHAR)"
	default:
		e = "make_timestamp(# * 7919000003)"
	}
	return strings.ReplaceAll(fmt.Sprintf("CASE WHEN # %% 11 > 0 THEN %s END::%s", e, t), "#", "("+i+")")
}

// Calls in one query share their sums, which must not show in any result.
func TestSumsTogetherEqualEachAlone(t *testing.T) {
	ctx, db := setting{threads: 2, tuning: settings[3].tuning}.open(t)
	var columns []string
	for i, typ := range oracle.Types {
		columns = append(columns, fmt.Sprintf("%s AS x%d, %s AS y%[2]d", ofType(typ, "i"), i, ofType(typ, "3 * i + 1")))
	}
	run(t, db, "CREATE TABLE t AS SELECT i % 3 AS k, "+strings.Join(columns, ", ")+" FROM range(1500) r(i)")

	for i, x := range oracle.Types {
		for j, y := range oracle.Types {
			t.Run(fmt.Sprint(x, "×", y), func(t *testing.T) {
				from := fmt.Sprintf(" FROM (SELECT k, x%d AS x, y%d AS y FROM t)", i, j)
				calls := []string{"sum(x * y)", "sum(y)", "weighted_sum(x, y)"}
				if !x.IsNumber() || !y.IsNumber() {
					wantError(t, failure(t, db, "SELECT "+strings.Join(calls, ", ")+from), sumac.TypeError)
					// An interval times a number is the one other product.
					if scales := x.Kind == types.Interval && y.IsNumber() || x.IsNumber() && y.Kind == types.Interval; !scales {
						wantError(t, failure(t, db, "SELECT "+calls[0]+from), sumac.TypeError)
						return
					}
					calls = calls[:2]
				}
				wantTogetherAsAlone(t, ctx, db, calls, from)
				wantTogetherAsAlone(t, ctx, db, calls, from+" GROUP BY k")
			})
		}
	}
}

func wantTogetherAsAlone(t *testing.T, ctx context.Context, db *sumac.DB, calls []string, rest string) {
	t.Helper()
	want := lines(t, ctx, db, "SELECT "+calls[0]+rest)
	for _, call := range calls[1:] {
		for row, cell := range lines(t, ctx, db, "SELECT "+call+rest) {
			want[row] += "|" + cell
		}
	}
	if got := lines(t, ctx, db, "SELECT "+strings.Join(calls, ", ")+rest); !slices.Equal(got, want) {
		t.Errorf("%s%s:\n together %q\n    alone %q", calls, rest, got, want)
	}
}

// A PIVOT groups twice, and a subtotal has keys of its own. Neither may change a
// bit of what the plain query gives, also where a cell has no rows.
func TestPivotCellsAndSubtotalsEqualPlainQueries(t *testing.T) {
	calls := []string{
		"count(*)", "count(DISTINCT x)", "count_if(x > 0)", "sum(x)", "sum(n)", "sum(DISTINCT x)", "sum(x) FILTER (WHERE n > 0)",
		"avg(x)", "round(avg(n), 2)", "round(sum(n) / nullif(count(*), 0), 2)", "product(x)", "stddev_samp(x)", "corr(x, n)", "weighted_avg(x, n)",
		"min(x)", "max(-abs(x * 0))", "max(x, 2)", "median(x)", "mode(s)", "arg_max(s, x)", "first(x)", "last(s)",
		"string_agg(s, ',')", "list(x ORDER BY n)", "bool_or(x > 1)", "sum(to_days(o))", "coalesce(sum(x), 7)",
	}
	eachSetting(t, func(t *testing.T, s setting) {
		ctx, db := s.open(t)
		must(t, db.Register("made", windowRows(rand.New(rand.NewPCG(3, 4)), 90)))
		run(t, db, "CREATE TABLE t AS SELECT id % 7 AS k, CASE WHEN id % 7 = 1 THEN 0 ELSE o % 2 END AS c, o, n, x, s FROM made")
		for _, call := range calls {
			var cells, totals []string
			for k := range 7 {
				for c := range 2 {
					cells = append(cells, lines(t, ctx, db, fmt.Sprintf("SELECT %s FROM t WHERE k = %d AND c = %d", call, k, c))...)
				}
			}
			var got []string
			for _, row := range lines(t, ctx, db, "SELECT * EXCLUDE (k) FROM (PIVOT t ON c USING "+call+" GROUP BY k)") {
				got = append(got, strings.Split(row, "|")...)
			}
			if !slices.Equal(got, cells) {
				t.Errorf("%s:\npivot %q\nplain %q", call, got, cells)
			}

			plain := "SELECT " + call + " FROM t GROUP BY "
			for _, keys := range []string{"k, c", "k", "()"} {
				totals = append(totals, lines(t, ctx, db, plain+keys)...)
			}
			if got := lines(t, ctx, db, plain+"ROLLUP (k, c)"); !slices.Equal(got, totals) {
				t.Errorf("%s:\nrollup %q\n plain %q", call, got, totals)
			}
		}
	})
}

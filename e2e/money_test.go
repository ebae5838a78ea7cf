package e2e

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
)

// A formula is SQL, and its exact value in a row: nil for NULL.
type formula struct {
	sql   string
	value func(row []*big.Rat) *big.Rat
}

type formulaMaker struct {
	*rand.Rand
	// inner has the select lists of the nested queries, outermost first.
	inner [][]string
}

var moneyColumns = []string{"price", "rate", "n", "huge"}

func rational(text string) *big.Rat {
	x, _ := new(big.Rat).SetString(text)
	return x
}

func (m *formulaMaker) leaf() formula {
	if i := m.IntN(13); i < 7 {
		return formula{moneyColumns[i/2], func(row []*big.Rat) *big.Rat { return row[i/2] }}
	}
	text := []string{"2", "100", "1.15", "0.5", "3", "8", "0.075", "10"}[m.IntN(8)]
	return formula{text, func([]*big.Rat) *big.Rat { return rational(text) }}
}

func strictly(a, b formula, text string, op func(z, x, y *big.Rat) *big.Rat) formula {
	return formula{fmt.Sprintf(text, a.sql, b.sql), func(row []*big.Rat) *big.Rat {
		if x, y := a.value(row), b.value(row); x != nil && y != nil {
			return op(new(big.Rat), x, y)
		}
		return nil
	}}
}

func quotient(a, b formula) formula {
	return strictly(a, b, "(%s / nullif(%s, 0))", func(z, x, y *big.Rat) *big.Rat {
		if y.Sign() == 0 {
			return nil
		}
		return z.Quo(x, y)
	})
}

// make returns a DOUBLE formula for the query at a level of nesting.
func (m *formulaMaker) make(depth, level int) formula {
	if depth == 0 {
		return quotient(m.leaf(), m.leaf())
	}
	kind := m.IntN(15)
	if kind == 0 && level < len(m.inner) {
		f := m.make(depth-1, level+1)
		name := fmt.Sprintf("f%d_%d", level, len(m.inner[level]))
		m.inner[level] = append(m.inner[level], f.sql+" AS "+name)
		return formula{name, f.value}
	}
	a, b := m.make(depth-1, level), m.leaf()
	if m.IntN(3) == 0 {
		b = m.make(depth-1, level)
	}
	choose := func(text string, pick func(x, y *big.Rat, row []*big.Rat) *big.Rat) formula {
		return formula{fmt.Sprintf(text, a.sql, b.sql), func(row []*big.Rat) *big.Rat { return pick(a.value(row), b.value(row), row) }}
	}
	extreme := func(sign int) func(x, y *big.Rat, _ []*big.Rat) *big.Rat {
		return func(x, y *big.Rat, _ []*big.Rat) *big.Rat {
			if x == nil || y != nil && y.Cmp(x) == sign {
				return y
			}
			return x
		}
	}
	switch kind {
	case 1, 2:
		return strictly(a, b, "(%s + %s)", (*big.Rat).Add)
	case 3:
		return strictly(b, a, "(%s - %s)", (*big.Rat).Sub)
	case 4:
		return quotient(a, b)
	case 5:
		return strictly(a, a, "(- abs(%[1]s))", func(z, x, _ *big.Rat) *big.Rat { return z.Neg(z.Abs(x)) })
	case 6:
		return choose("least(%s, %s)", extreme(-1))
	case 7:
		return choose("greatest(%s, %s)", extreme(1))
	case 8:
		return choose("coalesce(%s, %s)", extreme(2))
	case 9:
		return choose("CASE WHEN n > 3 THEN %s ELSE %s END", func(x, y *big.Rat, row []*big.Rat) *big.Rat {
			if row[2] != nil && row[2].Cmp(big.NewRat(3, 1)) > 0 {
				return x
			}
			return y
		})
	case 10:
		return formula{"(SELECT " + a.sql + ")", a.value}
	}
	return strictly(a, b, "(%s * %s)", (*big.Rat).Mul)
}

func TestRoundingSeesTheExactValue(t *testing.T) {
	r := rand.New(rand.NewPCG(14, 2))
	db := open(t)
	var rows [][]*big.Rat
	var values []string
	for i := range 60 {
		cells := []string{
			big.NewRat(r.Int64N(4000)-1000, 100).FloatString(2), big.NewRat(r.Int64N(40)*25, 1000).FloatString(4), strconv.Itoa(1 << r.IntN(4) * r.IntN(3)),
			strconv.FormatInt(r.Int64N(1<<(1+r.IntN(62))), 10) + ".25",
		}
		if i%10 == 9 {
			cells[r.IntN(4)] = "NULL"
		}
		rows = append(rows, []*big.Rat{rational(cells[0]), rational(cells[1]), rational(cells[2]), rational(cells[3])})
		values = append(values, "("+strings.Join(cells, ", ")+")")
	}
	run(t, db, "CREATE TABLE t (price DECIMAL(9, 2), rate DECIMAL(9, 4), n INTEGER, huge DECIMAL(30, 2)); INSERT INTO t VALUES "+strings.Join(values, ", "))
	ties, wrongAsDoubles := 0, 0
	for range 400 {
		m := &formulaMaker{Rand: r, inner: make([][]string, 2)}
		f, from := m.make(1+r.IntN(4), 0), "t"
		for level := len(m.inner) - 1; level >= 0; level-- {
			from = "(SELECT " + strings.Join(append(m.inner[level], "*"), ", ") + " FROM " + from + ")"
		}
		text := fmt.Sprintf("SELECT round(%[1]s + 0, 2), TRY_CAST(%[1]s AS DECIMAL(38, 2)), round(%[1]s * 1e0, 2) FROM %s", f.sql, from)
		for i, line := range lines(t, t.Context(), db, text) {
			got, x := strings.Split(line, "|"), f.value(rows[i])
			if x == nil {
				if got[0] != "NULL" || got[1] != "NULL" {
					t.Fatalf("%s\nof %s: got %s, want NULL", text, values[i], line)
				}
				continue
			}
			cents := rational(x.FloatString(2)) // which rounds halves away from zero
			nearest, _ := cents.Float64()
			want := cents.FloatString(2)
			if len(strings.TrimPrefix(want, "-")) > 39 {
				want = "NULL"
			}
			if double, _ := strconv.ParseFloat(got[0], 64); double != nearest || got[1] != want {
				t.Fatalf("%s\nof %s: got %s, want %s", text, values[i], line, want)
			}
			if new(big.Rat).Mul(x, big.NewRat(100, 1)).Denom().Cmp(big.NewInt(2)) == 0 {
				if ties++; got[2] != got[0] {
					wrongAsDoubles++
				}
			}
		}
	}
	if ties < 500 || wrongAsDoubles < 50 {
		t.Errorf("only %d results were at half a cent, and doubles missed %d of those", ties, wrongAsDoubles)
	}
}

func TestSumsAndMeansOfQuotientsRoundExactly(t *testing.T) {
	const groups = 1500
	r := rand.New(rand.NewPCG(14, 3))
	var values, want []string
	ties := 0
	for k := range groups {
		sum, rows := new(big.Rat), 1+r.IntN(4)
		for range rows {
			x, n := big.NewRat(r.Int64N(4000)-1000, 100), []int64{1, 2, 2, 3, -4, 6}[r.IntN(6)]
			values = append(values, fmt.Sprintf("(%d, %s, %d)", k, x.FloatString(2), n))
			sum.Add(sum, x.Quo(x, big.NewRat(n, 1)))
		}
		mean := new(big.Rat).Quo(sum, big.NewRat(int64(rows), 1))
		want = append(want, rational(sum.FloatString(2)).FloatString(2)+"|"+rational(mean.FloatString(2)).FloatString(2))
		if mean.Mul(mean, big.NewRat(100, 1)).Denom().Cmp(big.NewInt(2)) == 0 {
			ties++
		}
	}
	if ties < groups/10 {
		t.Errorf("only %d means are at half a cent", ties)
	}
	r.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	db := open(t)
	run(t, db, "CREATE TABLE t (k INTEGER, x DECIMAL(9, 2), n INTEGER); INSERT INTO t VALUES "+strings.Join(values, ", "))
	for _, tuning := range []flow.Tuning{{}, {MorselRows: 100, Spill: true}} {
		// The long factor takes the terms past 64 bits, and cancels.
		for _, x := range []string{"x / n", "x / n * 12345678901234567890 / 12345678901234567890"} {
			got := lines(t, flow.WithTuning(t.Context(), tuning), db, fmt.Sprintf("SELECT sum(%[1]s)::DECIMAL(9, 2), avg(%[1]s)::DECIMAL(9, 2) FROM t GROUP BY k", x))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", x, diff)
			}
		}
	}
}

func TestFloatsTakeShortNumbersQuietly(t *testing.T) {
	db := open(t, sumac.WithNotices(func(notice string) { t.Error(notice) }))
	run(t, db, "CREATE TABLE t (d DOUBLE, f FLOAT)")
	for _, x := range []string{"0.1", "0.1e0", "0.1::DECIMAL(38, 20)", "1 << 30", "1152921504606846976", "'NaN'::DOUBLE", "NULL::BIGINT"} {
		run(t, db, fmt.Sprintf("INSERT INTO t VALUES (%[1]s, %[1]s); INSERT INTO t SELECT x, x FROM (SELECT CASE WHEN range = 1 THEN %[1]s END AS x FROM range(2))", x))
	}
	wantLines(t, db, "SELECT count(d) FROM t", "12")
}

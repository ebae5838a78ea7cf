package expr_test

import (
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func ratOf(v vec.Value) *big.Rat {
	r, _ := new(big.Rat).SetString(v.String())
	return r
}

// exactColumn returns values of up to the given bits, many of them next to a power of two.
func exactColumn(rng *rand.Rand, t types.Type, bits, n int) *vec.Vector {
	lo, hi := expr.Limits(t)
	values := make([]vec.Value, 0, n)
	for len(values) < n {
		x := new(big.Int).Lsh(big.NewInt(1), uint(bits))
		if x.Add(x, big.NewInt(rng.Int64N(3)-1)); rng.IntN(2) == 0 {
			x.Rsh(wide.Int128{Lo: rng.Uint64(), Hi: rng.Int64()}.Big(), uint(127-rng.IntN(bits+1)))
		}
		if rng.IntN(2) == 0 {
			x.Neg(x)
		}
		if v, ok := wide.FromBig(x); ok && expr.Within(v, lo, hi) {
			values = append(values, vec.Value{Type: t, Int: v})
		}
	}
	return vec.FromValues(t, values)
}

func fitsType(x *big.Rat, t types.Type) bool {
	v, ok := wide.FromBig(new(big.Rat).Mul(x, wide.Tens(int(t.Scale))).Num())
	lo, hi := expr.Limits(t)
	return ok && expr.Within(v, lo, hi)
}

func TestExactArithmeticAgainstBig(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	typs := []types.Type{bigint, types.Of(types.HugeInt), types.DecimalOf(18, 2), types.DecimalOf(38, 2), types.DecimalOf(38, 11)}
	sizes := []int{3, 20, 31, 32, 44, 50, 51, 53, 62, 63, 64, 100, 126}
	whole := func(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(x.Num(), x.Denom())) }
	for range 80 {
		ta, tb := typs[rng.IntN(len(typs))], typs[rng.IntN(len(typs))]
		const n = 66
		b := batchOf(exactColumn(rng, ta, sizes[rng.IntN(len(sizes))], n), exactColumn(rng, tb, sizes[rng.IntN(len(sizes))], n))
		x, y := expr.Col(0, ta), expr.Col(1, tb)
		for name, e := range map[string]*expr.Expr{
			"+": fn("+", x, y), "-": fn("-", x, y), "*": fn("*", x, y), "/": fn("/", x, y), "%": fn("%", x, y), "<": fn("<", x, y), "=": fn("=", x, y),
			"tenths": fn("round", x, integer(1)), "floor": fn("floor", x), "round": fn("round", fn("/", x, y), integer(2)), "double": must(expr.Cast(x, double, 0)), "float": must(expr.Cast(x, types.Of(types.Float), 0)),
		} {
			ev := evaluator(t, flow.Info{}, fn("try", e))
			got := must(ev.Project(b)).Cols[0]
			for i := range n {
				p, q, want := ratOf(b.Cols[0].Value(i)), ratOf(b.Cols[1].Value(i)), new(big.Rat)
				if q.Sign() == 0 && (name == "/" || name == "%" || name == "round") {
					continue
				}
				fits := !strings.Contains("+-%", name) || fitsType(p, e.Type) && fitsType(q, e.Type) || e.Type.Scale == 0
				switch name {
				case "+":
					want.Add(p, q)
				case "-":
					want.Sub(p, q)
				case "*":
					want.Mul(p, q)
				case "%":
					want.Sub(p, want.Mul(whole(want.Quo(p, q)), q))
				case "<", "=":
					if p.Cmp(q) == map[string]int{"<": -1, "=": 0}[name] {
						want.SetInt64(1)
					}
				case "round":
					want.SetString(want.Quo(p, q).FloatString(2))
				case "tenths":
					want.SetString(p.FloatString(1))
				case "floor":
					want.SetInt(new(big.Int).Div(p.Num(), p.Denom()))
				case "/":
					want.Quo(p, q)
				default:
					want = p
				}
				f64, _ := want.Float64()
				f32, _ := want.Float32()
				var right bool
				switch v := got.Value(i); {
				case e.Type.IsFloat():
					right = v.Float == f64 && name != "float" || v.Float == float64(f32) && name == "float"
				case !fits || !fitsType(want, e.Type):
					right = v.Null // it failed
				default:
					right = !v.Null && new(big.Rat).Mul(want, wide.Tens(int(e.Type.Scale))).Num().Cmp(v.Int.Big()) == 0
				}
				if !right {
					t.Fatalf("%s of %v and %v is %v, want %s", e, b.Cols[0].Value(i), b.Cols[1].Value(i), got.Value(i), want.FloatString(22))
				}
			}
		}
	}
}

func TestCalendarAgainstTime(t *testing.T) {
	check := func(days int64) {
		at := time.Unix(days*86400, 0).UTC()
		year, month, day := calendar.Civil(days)
		back, ok := calendar.DateOf(year, month, day)
		wantYear, wantWeek := at.ISOWeek()
		got := [...]int64{year, month, day, calendar.DayOfYear(days), calendar.Weekday(days), calendar.ISOYear(days), calendar.ISOWeek(days)}
		for i, want := range []int{at.Year(), int(at.Month()), at.Day(), at.YearDay(), int(at.Weekday()), wantYear, wantWeek} {
			if got[i] != int64(want) || back != days || !ok {
				t.Fatalf("%v is %v", at, got)
			}
		}
	}
	for days := int64(-calendar.DaysPerEra / 2); days <= calendar.DaysPerEra/2; days++ {
		check(days)
	}
	for days := int64(-1 << 31); days < 1<<31; days += 99_991 {
		check(days)
	}
}

func TestLikeAgainstRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	word := func(letters ...string) (s string) {
		for range rng.IntN(7) {
			s += letters[rng.IntN(len(letters))]
		}
		return s
	}
	env := newEnv(t, 1<<30)
	for round := range 2000 {
		pattern := word("a", "b", "é", "%", "%", "_", "!%", "!!")
		if round%2 == 0 {
			pattern = "%" + pattern + "%"
		}
		re := regexp.MustCompile("^" + strings.NewReplacer("!%", "%", "!!", "!", "%", ".*", "_", ".").Replace(pattern) + "$")
		texts := make([]string, 40)
		for i := range texts {
			texts[i] = word("a", "a", "b", "é", "%", "!")
		}
		b := batchOf(vector(varchar, texts...))
		if b.Sel = (vec.Mask{rng.Uint64() | rng.Uint64()}); round%3 == 0 {
			slices.Reverse(vec.Data[vec.Span](b.Cols[0]))
		}
		ev := must(expr.Compile(env, flow.Info{}, fn("like", expr.Col(0, varchar), text(pattern), text("!")))).Evaluator()
		got := must(ev.Project(b)).Cols[0]
		for _, i := range b.Sel.Rows(nil, b.Len) {
			if s := b.Cols[0].Bytes(int(i)); got.Int64(int(i)) == 1 != re.Match(s) {
				t.Fatalf("%q LIKE %q is %v", s, pattern, got.Value(int(i)))
			}
		}
	}
}

// FuzzText gives any text to all that parses it. What is accepted must read back from its own text form.
func FuzzText(f *testing.F) {
	for _, s := range []string{"-1_0.5e+3", "2024-02-29T01:02:03.4+05:30", "1.5 years -01:00 ago", `a\x00`, "%d %b %-I%p", "0044-03-15 (BC) 12:00"} {
		f.Add(s, "%Y-%m-%d")
	}
	columns := samples()
	f.Fuzz(func(t *testing.T, s, format string) {
		for _, c := range columns {
			if v, err := expr.Convert(vec.TextOf(s), c.Type); err == nil {
				if back, err := expr.Convert(vec.TextOf(v.String()), c.Type); err != nil || !sameValue(v, back) {
					t.Errorf("%q as %s is %v, which reads back as %v, %v", s, c.Type, v, back, err)
				}
			}
		}
		if l, err := textconv.ParseLayout(format); err == nil {
			l.Parse(s, 1000)
			l.Format(nil, int64(len(s)), 0)
		}
	})
}

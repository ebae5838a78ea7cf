package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

// A side is a table of two keys, an attribute and the row number, whose columns
// come in random forms and widths.
type side struct {
	schema  []types.Field
	values  [][]vec.Value
	vectors []*vec.Vector
	domains []flow.Domain
}

func newSide(r *rand.Rand, typs []types.Type, pools [][]vec.Value, rows int) *side {
	s := new(side)
	for c, name := range []string{"a", "b", "v", "n"} {
		t, values := types.Of(types.BigInt), make([]vec.Value, rows)
		unique := r.IntN(3) == 0
		for i := range values {
			switch {
			case name == "n":
				values[i] = vec.IntOf(t, int64(i))
			case unique:
				t, values[i] = typs[c], pools[c][i%len(pools[c])]
			default:
				t, values[i] = typs[c], pools[c][r.IntN(len(pools[c]))]
			}
		}
		if name != "n" {
			t = typs[c]
		}
		d := sample.Domain(r, t, values)
		s.schema, s.values = append(s.schema, types.Field{Name: name, Type: t}), append(s.values, values)
		s.vectors, s.domains = append(s.vectors, sample.Vector(r, t, values, d)), append(s.domains, d)
	}
	return s
}

func (s *side) Schema() []types.Field { return s.schema }
func (s *side) Rows() int64           { return int64(len(s.values[0])) }
func (s *side) Close()                {}

func (s *side) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	var vectors []*vec.Vector
	var domains []flow.Domain
	for _, c := range req.Columns {
		vectors, domains = append(vectors, s.vectors[c]), append(domains, s.domains[c])
	}
	return flow.FromVectors(env, vectors, int(s.Rows()), domains, nil), nil
}

// at returns a value, or NULL for row -1.
func (s *side) at(column, row int) vec.Value {
	if row < 0 {
		return vec.NullOf(s.schema[column].Type)
	}
	return s.values[column][row]
}

func cell(v vec.Value) string {
	text := v.String()
	if v.Type.IsBytes() && !v.Null {
		text = v.Text
	}
	if !v.Null && (text == "" || text == "NULL") {
		return "'" + text + "'"
	}
	return strings.ReplaceAll(text, "\n", `\n`)
}

// A joinCase is two random tables and the keys to join them by.
type joinCase struct {
	l, r *side
	keys int
}

func newJoinCase(t *testing.T, db *sumac.DB, r *rand.Rand) joinCase {
	usable := slices.DeleteFunc(slices.Clone(sample.Types), func(t types.Type) bool { return t.Kind == types.List || t.Kind == types.Null })
	typs, pools := make([]types.Type, 3), make([][]vec.Value, 3)
	for c := range typs {
		typs[c] = usable[r.IntN(len(usable))]
		pools[c] = sample.Values(r, typs[c], 1+r.IntN(40), r.IntN(2) == 0)
	}
	rows := func() int { return r.IntN([]int{3, 20, 150}[r.IntN(3)]) }
	c := joinCase{newSide(r, typs, pools, rows()), newSide(r, typs, pools, rows()), r.IntN(3)}
	for name, s := range map[string]*side{"l": c.l, "r": c.r} {
		if err := db.Register(name, func() (format.Source, error) { return s, nil }); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func (c joinCase) on(more ...string) string {
	return strings.Join(slices.Concat([]string{"l.a = r.a", "l.b = r.b"}[:c.keys], more), " AND ")
}

func (c joinCase) equal(i, j int) bool {
	for k := range c.keys {
		if x := c.l.at(k, i); x.Null || x.Compare(c.r.at(k, j)) != 0 {
			return false
		}
	}
	return true
}

// condition returns the keys with a random test besides, and its definition.
func (c joinCase) condition(r *rand.Rand) (on string, match func(i, j int) bool) {
	tests := []struct {
		sql   string
		holds func(i, j int) bool
	}{
		{"true", func(int, int) bool { return true }},
		{"(l.n + r.n) % 7 = 0", func(i, j int) bool { return (i+j)%7 == 0 }},
		{"l.v < r.v", func(i, j int) bool {
			x, y := c.l.at(2, i), c.r.at(2, j)
			return !x.Null && !y.Null && x.Compare(y) < 0
		}},
		{"l.n BETWEEN r.n % 50 AND r.n % 50 + r.n % 9", func(i, j int) bool { return j%50 <= i && i <= j%50+j%9 }},
		{"r.n % 40 > l.n - 3 AND r.n % 40 <= l.n", func(i, j int) bool { return j%40 > i-3 && j%40 <= i }},
	}
	test := tests[r.IntN(len(tests))]
	return c.on(test.sql), func(i, j int) bool { return c.equal(i, j) && test.holds(i, j) }
}

// pairs is the definition of a join: nested loops, then the unmatched right rows.
func (c joinCase) pairs(kind string, match func(i, j int) bool) (pairs [][2]int) {
	matched := make([]bool, c.r.Rows())
	for i := range int(c.l.Rows()) {
		before := len(pairs)
		for j := range matched {
			if match(i, j) {
				pairs, matched[j] = append(pairs, [2]int{i, j}), true
			}
		}
		if len(pairs) == before && (kind == "LEFT" || kind == "FULL") {
			pairs = append(pairs, [2]int{i, -1})
		}
	}
	for j, ok := range matched {
		if !ok && (kind == "RIGHT" || kind == "FULL") {
			pairs = append(pairs, [2]int{-1, j})
		}
	}
	return pairs
}

const joinColumns = "SELECT l.n, l.v, r.n, r.v FROM "

func (c joinCase) lines(pairs [][2]int) (lines []string) {
	for _, p := range pairs {
		lines = append(lines, cell(c.l.at(3, p[0]))+"|"+cell(c.l.at(2, p[0]))+"|"+cell(c.r.at(3, p[1]))+"|"+cell(c.r.at(2, p[1])))
	}
	return lines
}

// groups is the count and the sum of left row numbers for each right attribute.
func (c joinCase) groups(pairs [][2]int) (lines []string) {
	key := func(p [2]int) vec.Value { return c.r.at(2, p[1]) }
	pairs = slices.SortedFunc(slices.Values(pairs), func(p, q [2]int) int { return key(p).Compare(key(q)) })
	count, sum := 0, 0
	for i, p := range pairs {
		count, sum = count+1, sum+p[0]
		if i+1 == len(pairs) || key(p).Compare(key(pairs[i+1])) != 0 {
			lines, count, sum = append(lines, fmt.Sprintf("%d|%d", count, sum)), 0, 0
		}
	}
	return lines
}

func TestJoinsMatchNestedLoops(t *testing.T) {
	eachSetting(t, func(t *testing.T, s setting) {
		ctx, db := s.open(t)
		for seed := range uint64(16) {
			r := rand.New(rand.NewPCG(seed, uint64(s.threads+s.tuning.BatchRows)))
			c := newJoinCase(t, db, r)
			check := func(query string, want []string) {
				t.Helper()
				if got := lines(t, ctx, db, query); !slices.Equal(want, got) {
					t.Fatalf("seed %d, %v: %s (-want +got):\n%s", seed, c.l.schema, query, cmp.Diff(want, got))
				}
			}
			for _, kind := range []string{"INNER", "LEFT", "RIGHT", "FULL"} {
				on, match := c.condition(r)
				from, pairs := "l "+kind+" JOIN r ON "+on, c.pairs(kind, match)
				check(joinColumns+from, c.lines(pairs))
				check(joinColumns+from+" LIMIT 5 OFFSET 2", c.lines(pairs[min(2, len(pairs)):min(7, len(pairs))]))
				check("SELECT count(*), sum(coalesce(l.n, -1)) FROM "+from+" GROUP BY r.v", c.groups(pairs))
			}
			on, match := c.condition(r)
			var marks, semi, anti []string
			for i := range int(c.l.Rows()) {
				found := slices.ContainsFunc(seq.Ints(int(c.r.Rows())), func(j int) bool { return match(i, j) })
				if marks = append(marks, fmt.Sprint(found)); found {
					semi = append(semi, fmt.Sprint(i))
				} else {
					anti = append(anti, fmt.Sprint(i))
				}
			}
			check("SELECT n FROM l SEMI JOIN r ON "+on, semi)
			check("SELECT n FROM l ANTI JOIN r ON "+on, anti)
			check("SELECT EXISTS (FROM r WHERE "+on+") FROM l", marks)
			for _, op := range []string{">=", ">", "<=", "<"} {
				kind := []string{"", "LEFT"}[r.IntN(2)]
				check(joinColumns+"l ASOF "+kind+" JOIN r ON "+c.on("l.v "+op+" r.v"), c.lines(c.pairs(kind, c.nearest(op))))
			}
		}
	})
}

// nearest is the definition of an ASOF join by the attribute.
func (c joinCase) nearest(op string) func(i, j int) bool {
	sign := 1
	if op[0] == '<' {
		sign = -1
	}
	best := make([]int, c.l.Rows())
	for i := range best {
		best[i] = -1
		for j, y := range c.r.values[2] {
			x := c.l.at(2, i)
			order := sign * x.Compare(y)
			if !x.Null && !y.Null && c.equal(i, j) && (order > 0 || order == 0 && len(op) == 2) &&
				(best[i] < 0 || sign*y.Compare(c.r.at(2, best[i])) >= 0) {
				best[i] = j
			}
		}
	}
	return func(i, j int) bool { return best[i] == j }
}

func TestJoinOverBudget(t *testing.T) {
	if testing.Short() {
		t.Skip("spills millions of rows")
	}
	db := open(t, sumac.WithThreads(2), sumac.WithMemory(16<<20))
	wantLines(t, db, "SELECT count(*), sum(b.range) FROM range(2000000) a JOIN range(2000000) b ON a.range * 7 = b.range * 7",
		"2000000|1999999000000")
}

// BenchmarkStarJoin groups a fact table by an attribute that each kind of key looks up.
func BenchmarkStarJoin(b *testing.B) {
	const facts = 4_000_000
	db := open(b, sumac.WithThreads(1))
	run(b, db, `
		CREATE TABLE dim AS SELECT range AS dense, range * 1000003000 AS sparse, 'k' || range AS text, range % 100 AS part,
			'region' || range % 25 AS region FROM range(100000);
		CREATE TABLE fact AS SELECT k AS dense, k * 1000003000 AS sparse, 'k' || k % 10000 AS text, k % 100 AS part, x
			FROM (SELECT range * 7919 % 100000 AS k, range % 1000 / 7 AS x FROM range(?))`, facts)
	for _, keys := range []string{"dense", "sparse", "text", "dense,part", "dense,sparse"} {
		b.Run(keys, func(b *testing.B) {
			for b.Loop() {
				run(b, db, "SELECT region, sum(x) FROM fact JOIN dim USING ("+keys+") GROUP BY region")
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/facts, "ns/row")
		})
	}
}

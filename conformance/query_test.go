package conformance

import (
	"fmt"
	"strings"
	"testing"
)

func (r *random) where() string { return pick(r, "", r.fill(" WHERE {bool}", 2)) }

// keys returns different expressions to group or sort by.
func (r *random) keys(n int) []string {
	pool := []string{
		"$k", "$c", "$p", "$i", "$z", "$d", "$dt", "$h % 3", "year($ts)", "lower($c)", "left($s, 1)", "$b // 10000", "round($f)",
		"date_trunc('quarter', $dt)", "hour($tm) < 12", "CASE WHEN $f < 0 THEN 'low' WHEN $e > 0 THEN 'high' END",
	}
	keys := make([]string, n)
	for i, k := range r.Perm(len(pool))[:n] {
		keys[i] = r.fill(pool[k], 0)
	}
	return keys
}

// aggregates are those whose answers must be identical.
var aggregates = []string{
	"count(*)", "count({text})", "‹count_if¦count›(‹¦CASE WHEN ›$i > 0‹¦ THEN 1 END›)", "sum({int})", "sum({dec})", "sum($w)", "sum($h)",
	"min({int})", "max({dec})", "min({float})", "max($z)", "min({text})", "max({text})", "min({date})", "max({stamp})", "max({time})", "min($h)",
	"bool_and({bool})", "bool_or({bool})", "bit_and({int})", "bit_or($w)", "bit_xor($w)", "quantile_disc({int}, 0.25)", "quantile_disc({text}, 0.5)",
	"arg_min($id, $id % 1000 * -1)",
}

// groupAggregates have DISTINCT or ORDER BY, which windows do not take.
var groupAggregates = []string{
	"count(DISTINCT {text})", "count(DISTINCT $z)", "sum(DISTINCT {int})", "sum(DISTINCT {dec})", "string_agg($c, '|' ORDER BY $c)",
	"string_agg(DISTINCT $s, ',' ORDER BY $s DESC)", "list($i ORDER BY $i)", "first($d ORDER BY $d DESC)", "last($s ORDER BY $s NULLS FIRST)",
}

// aggregate returns a call followed by suffix, which is empty or a window.
func (r *random) aggregate(suffix string) item {
	filter := pick(r, "", "", "", r.fill(" FILTER (WHERE {bool})", 1))
	if n := r.IntN(8); n <= 4 {
		calls := aggregates
		if n == 4 && suffix == "" {
			calls = groupAggregates
		}
		// With one table for an argument and its sort key, the order of ties cannot show.
		call := strings.ReplaceAll(pick(r, calls...), "$", pick(r, r.prefixes...))
		return item{sql: r.fill(call, 1) + filter + suffix}
	}
	s, operands := pick(r, statistics...), []string{"$f", "$f", "$g", "$i", "$w", "$d", "$e"}
	x, y := r.fill(pick(r, operands...), 0), r.fill(pick(r, operands...), 0)
	it := item{sql: strings.NewReplacer("X", x, "Y", y).Replace(s.call) + filter + suffix, truth: s.truth}
	if strings.Contains(s.call, "X::DOUBLE") {
		x += "::DOUBLE"
	}
	if it.evidence = []string{"list(" + x + ")" + filter + suffix}; strings.Contains(s.call, "Y") {
		it.evidence = append(it.evidence, "list("+y+")"+filter+suffix)
	}
	return it
}

func ordinals(n int) string {
	var numbers []string
	for i := range n {
		numbers = append(numbers, fmt.Sprint(i+1))
	}
	return strings.Join(numbers, ", ")
}

// grouped checks an aggregation of the rows that from gives.
func (e *engines) grouped(r *random, from string) {
	e.t.Helper()
	keys := r.keys(r.IntN(4))
	items, rest := plain(keys...), from
	for range 1 + r.IntN(3) {
		items = append(items, r.aggregate(""))
	}
	if len(keys) > 0 {
		having := pick(r, "", "", " HAVING count(*) > 1", r.fill(" HAVING sum($i) >= 0", 0))
		rest += " GROUP BY " + ordinals(len(keys)) + having + " ORDER BY " + ordinals(len(keys))
	}
	e.agree(items, rest)
}

func TestAggregates(t *testing.T) {
	e, r := randomTables(t)
	for range 2 * *queries {
		e.grouped(r, "FROM t"+r.where())
	}
	e.mostRan()
}

func TestGroupingSets(t *testing.T) {
	e, r := randomTables(t)
	for range *queries / 2 {
		k := r.keys(3)
		sets := pick(r, "ROLLUP (x, y, v)", "CUBE (x, y, v)", "x, ROLLUP (y, v)", "GROUPING SETS ((x), (y, v), ())", "GROUPING SETS (x, CUBE (y, v))")
		e.agree(append(plain("grouping(x, y, v)", "x", "y", "v"), r.aggregate(""), r.aggregate("")),
			fmt.Sprintf("FROM (SELECT %s AS x, %s AS y, %s AS v, * FROM t%s) GROUP BY %s ORDER BY 1, 2, 3, 4", k[0], k[1], k[2], r.where(), sets))
	}
	e.mostRan()
}

func (r *random) join(left, right string) string {
	on := pick(r, "L.k = R.k", "L.i = R.k", "L.c = R.c", "L.i = R.i AND L.p = R.p", "L.z = R.z", "L.i = R.d", "L.i = R.f", "L.dt = R.ts",
		"L.i + 1 = R.id", "lower(L.c) = R.c", "L.k IS NOT DISTINCT FROM R.k", "L.s = R.s")
	on = strings.NewReplacer("L.", left+".", "R.", right+".").Replace(on) + pick(r, "", r.fill(" AND {bool}", 1))
	return pick(r, " ", " LEFT ", " RIGHT ", " FULL ") + "JOIN " + right + " ON " + on
}

func TestJoins(t *testing.T) {
	e, r := randomTables(t)
	for range *queries {
		tables := pick(r, []string{"t", "u"}, []string{"u", "t"}, []string{"t", "v", "u"}, []string{"v", "u", "t"})
		from, ids := "FROM "+tables[0], []string{tables[0] + ".id"}
		r.prefixes = []string{tables[0] + "."}
		for i, table := range tables[1:] {
			r.prefixes, ids = append(r.prefixes, table+"."), append(ids, table+".id")
			from += r.join(pick(r, tables[:i+1]...), table)
		}
		if from += r.where(); r.IntN(2) == 0 {
			e.grouped(r, from)
		} else {
			e.agree(plain(append(ids, r.expression(pick(r, sorts...), 1))...), from+" ORDER BY "+ordinals(len(ids)))
		}
	}
	e.mostRan()
}

func TestSetsAndSubqueries(t *testing.T) {
	e, r := randomTables(t)
	for range *queries / 2 {
		pair := "SELECT {" + pick(r, "int", "dec", "text", "date", "bool") + "} AS x, " + r.keys(1)[0] + " AS y FROM "
		operator := func() string { return pick(r, " UNION ", " UNION ALL ", " EXCEPT ") }
		e.agree(plain("x", "y"), "FROM ("+r.fill(pair+"t", 1)+r.where()+operator()+r.fill(pair+"u", 1)+operator()+r.fill(pair+"v", 0)+") ORDER BY x, y")

		test := pick(r, "{int} IN (SELECT {int} FROM u%s)", "{text} NOT IN (SELECT {text} FROM v%s)", "{dec} IN (SELECT i FROM u%s)", "{dec} > (SELECT min(d) FROM u%s)")
		test = r.fill(strings.Replace(test, "%s", r.where(), 1), 1)
		e.agree(plain("id", test), "FROM t ORDER BY id")
		e.agree(plain("id"), "FROM t WHERE "+test+" ORDER BY id")

		keys := r.keys(2)
		e.agree(plain("DISTINCT "+keys[0], keys[1]), "FROM t"+r.where()+" ORDER BY 1"+r.direction()+", 2"+r.direction())
		e.agree(plain("id"), fmt.Sprintf("FROM t ORDER BY %s%s, %s, id LIMIT %d OFFSET %d", keys[0], r.direction(), keys[1], r.IntN(90), r.IntN(9)))
	}
	e.mostRan()
}

func (r *random) direction() string {
	return pick(r, "", " DESC") + pick(r, "", " NULLS FIRST", " NULLS LAST")
}

func (r *random) frame(unit string, distances ...string) string {
	near, far := pick(r, distances[:2]...), pick(r, distances[1:]...)
	return " " + unit + " BETWEEN " + pick(r,
		"UNBOUNDED PRECEDING AND CURRENT ROW", "CURRENT ROW AND UNBOUNDED FOLLOWING", "UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
		far+" PRECEDING AND CURRENT ROW", near+" PRECEDING AND "+far+" FOLLOWING", far+" PRECEDING AND "+near+" PRECEDING", near+" FOLLOWING AND "+far+" FOLLOWING")
}

func TestWindows(t *testing.T) {
	e, r := randomTables(t)
	for range *queries {
		keys := r.keys(2)
		over := " OVER (" + pick(r, "", "PARTITION BY "+keys[0]+" ")
		tied := over + "ORDER BY " + keys[1] + r.direction()
		strict := tied + ", id" // DuckDB leaves the order of ties open
		rows := strict + r.frame("ROWS", "0", "1", "3", "40") + ")"
		ranged := over + "ORDER BY " + pick(r,
			pick(r, "i", "d", "f")+r.direction()+r.frame("RANGE", "0", "1", "4", "30"),
			pick(r, "dt", "ts")+r.direction()+r.frame("RANGE", "INTERVAL 1 DAY", "INTERVAL 1 MONTH", "INTERVAL 2 YEAR")) + ")"
		function := pick(r,
			pick(r, "rank()", "dense_rank()", "percent_rank()", "cume_dist()")+tied+")",
			r.fill(pick(r, "row_number()", "ntile(7)", "lag({text})", "lead({dec}, 2)", "lag({int}, 3, -1)"), 1)+strict+")",
			r.fill(pick(r, "first_value({date})", "last_value({text})", "nth_value({int}, 2)", "first_value(d IGNORE NULLS)"), 1)+rows)
		qualify := pick(r, "", "", " QUALIFY row_number()"+strict+") <= 2")
		e.agree(append(plain("id", function), r.aggregate(pick(r, over+")", tied+")", rows, rows, ranged))), "FROM t"+r.where()+qualify+" ORDER BY id")
	}
	e.mostRan()
}

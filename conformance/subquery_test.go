package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/opt"
)

// A nesting writes queries inside queries. None of its expressions fails, since DuckDB may
// raise an error for a row that the query excludes.
type nesting struct {
	*random
	aliases int
}

// table returns a new alias, and a small table under it that may have no rows.
func (n *nesting) table() (alias, from string) {
	n.aliases++
	alias = fmt.Sprint("a", n.aliases)
	return alias, pick(n.random, "u", "u", "u", "v", "v", "v", "(FROM u WHERE id < 0)", "(FROM u WHERE k IS NOT NULL AND i IS NOT NULL)", "small") + " " + alias
}

func (n *nesting) number(scope []string) string {
	column := func() string { return pick(n.random, scope...) + "." + pick(n.random, "k", "k", "i", "i", "id") }
	return pick(n.random, column(), column(), column(), column()+" % 3", column()+"::BIGINT + "+column(), "coalesce("+column()+", 1)")
}

func (n *nesting) comparison() string { return pick(n.random, "=", "=", "<", "<=", ">", ">=", "<>") }

// link returns a condition between a table and those of a scope, at any distance.
func (n *nesting) link(inner string, scope []string) string {
	own, outer := []string{inner}, pick(n.random, scope...)
	return pick(n.random,
		n.number(own)+" = "+n.number(scope),
		n.number(own)+" = "+n.number(scope),
		n.number(own)+" "+n.comparison()+" "+n.number(scope),
		inner+".c = "+outer+".c",
		inner+".k IS NOT DISTINCT FROM "+outer+".k",
		inner+".i BETWEEN "+outer+".i - 2 AND "+outer+".k",
		inner+".b BETWEEN "+outer+".b - 9000 AND "+outer+".b + "+outer+".i * 500",
		"("+inner+".k = "+outer+".k OR "+inner+".i = "+outer+".i)",
		"("+inner+".k, "+inner+".p) = ("+outer+".k, "+outer+".p)",
		outer+".k > 1",
		inner+".i > 0")
}

// body returns the FROM and WHERE clauses of a subquery, and the tables that they add to the scope.
func (n *nesting) body(scope []string, depth int) (text string, own []string) {
	alias, from := n.table()
	own = []string{alias}
	if n.IntN(5) == 0 {
		other, table := n.table()
		from += pick(n.random, " JOIN ", " LEFT JOIN ") + table + " ON " + n.link(other, own)
		own = append(own, other)
	}
	conds := []string{n.link(pick(n.random, own...), scope)}
	if n.IntN(3) == 0 {
		conds = append(conds, n.link(alias, scope))
	}
	if depth > 0 && n.IntN(3) == 0 {
		conds = append(conds, n.test(slices.Concat(scope, own), depth-1))
	}
	return " FROM " + from + " WHERE " + strings.Join(conds, " AND "), own
}

// order is a total one.
func (n *nesting) order(own []string) string {
	return " ORDER BY " + n.number(own) + n.direction() + ", " + strings.Join(own, ".id, ") + ".id"
}

// column returns a query with one numeric column.
func (n *nesting) column(scope []string, depth int) string {
	from, own := n.body(scope, depth)
	x := n.number(own)
	switch n.IntN(10) {
	case 0:
		return "SELECT " + x + from + n.order(own) + pick(n.random, " LIMIT 2", " LIMIT 2 OFFSET 1", " LIMIT 0")
	case 1:
		return "SELECT " + pick(n.random, "count(*)", "max("+x+")") + from + " GROUP BY " + n.number(own) + pick(n.random, "", " HAVING count(*) > 1")
	case 2:
		return "SELECT " + pick(n.random, "rank() OVER (ORDER BY "+x+")", "count(*) OVER (PARTITION BY "+x+")") + from
	case 3:
		more, others := n.body(scope, 0)
		return "SELECT " + x + from + pick(n.random, " UNION ", " UNION ALL ", " EXCEPT ", " INTERSECT ", " EXCEPT ALL ") + "SELECT " + n.number(others) + more
	case 4:
		return "SELECT DISTINCT " + x + " + " + pick(n.random, scope...) + ".id" + from
	case 5:
		return n.scalar(scope, depth)
	}
	return "SELECT " + x + from
}

// scalar returns a query with at most one row.
func (n *nesting) scalar(scope []string, depth int) string {
	from, own := n.body(scope, depth)
	x := n.number(own)
	return "SELECT " + pick(n.random,
		"count(*)"+from, "count("+x+") + 1"+from, "sum("+x+")"+from, "coalesce(min("+x+"), "+n.number(scope)+")"+from,
		"count(DISTINCT "+x+")"+from+" HAVING count(*) <> 1", x+from+n.order(own)+" LIMIT 1", x+from+" AND "+strings.Join(own, ".id = 3 AND ")+".id = 3")
}

// test returns a condition with a subquery.
func (n *nesting) test(scope []string, depth int) string {
	not := pick(n.random, "", "NOT ")
	switch n.IntN(7) {
	case 0, 1:
		return not + "EXISTS (" + n.column(scope, depth) + ")"
	case 2:
		return n.number(scope) + " " + not + "IN (" + n.column(scope, depth) + ")"
	case 3:
		return n.number(scope) + " " + n.comparison() + pick(n.random, " ANY (", " ALL (") + n.column(scope, depth) + ")"
	case 4:
		return "(" + n.test(scope, 0) + " OR " + n.test(scope, 0) + ")"
	}
	return n.number(scope) + " " + n.comparison() + " (" + n.scalar(scope, depth) + ")"
}

// onePlanOrAnother checks a query against DuckDB as a bag of rows, and then that no
// way of planning it changes even their order.
func (e *engines) onePlanOrAnother(r *random, query string) {
	e.t.Helper()
	e.runs++
	want, err := e.queryDuck(query)
	if err != nil {
		e.refused++
		return
	}
	got, err := e.querySumac(flow.Tuning{}, query)
	if problem := otherRows(got, want); err != nil || problem != "" {
		e.t.Errorf("%s\nerror %v; %s\n%s", query, err, problem, e.plan(flow.Tuning{}, query))
		return
	}
	for _, without := range []string{strings.Join(opt.Passes(), " "), pick(r, opt.Passes()...), ""} {
		tuning := pick(r, tunings...)
		tuning.Without, tuning.Mislead = without, r.Uint64()
		again, err := e.querySumac(tuning, query)
		if err != nil || !slices.EqualFunc(got, again, func(a, b []any) bool { return same(a, b, 0) }) {
			e.t.Errorf("%s\nwith %+v: error %v, or another answer; %s\n%s", query, tuning, err, otherRows(again, got), e.plan(tuning, query))
			return
		}
	}
}

func (e *engines) plan(tuning flow.Tuning, query string) (text string) {
	lines, _ := e.querySumac(tuning, "EXPLAIN "+query)
	for _, line := range lines {
		text += fmt.Sprintln(line...)
	}
	return text
}

func nestedQueries(t *testing.T, write func(n *nesting, scope []string, from string) string) {
	e, r := randomTables(t)
	const view = "CREATE VIEW small AS FROM t WHERE id % 20 = 3"
	e.execDuck(view)
	e.execSumac(view)
	for range *queries {
		n := &nesting{random: r}
		alias, from := n.table()
		e.onePlanOrAnother(r, write(n, []string{alias}, " FROM "+from))
	}
	e.mostRan()
}

func TestCorrelatedSubqueries(t *testing.T) {
	nestedQueries(t, func(n *nesting, scope []string, from string) string {
		switch n.IntN(7) {
		case 0:
			return "SELECT id, " + n.test(scope, 2) + from
		case 1:
			return "SELECT id, (" + n.scalar(scope, 2) + ")" + from
		case 2:
			return "SELECT k, sum((" + n.scalar(scope, 1) + "))" + from + " GROUP BY k"
		case 3:
			return "SELECT id, CASE WHEN " + n.test(scope, 0) + " THEN (" + n.scalar(scope, 1) + ") END" + from + " ORDER BY (" + n.scalar(scope, 0) + "), id LIMIT 5"
		case 4:
			return "SELECT id, x" + from + pick(n.random, " JOIN", " LEFT JOIN") + " LATERAL (" + n.column(scope, 1) + ") l(x) ON true"
		}
		return "SELECT id" + from + " WHERE " + n.test(scope, 2)
	})
}

func TestJoinTrees(t *testing.T) {
	nestedQueries(t, func(n *nesting, scope []string, from string) string {
		for range 1 + n.IntN(4) {
			alias, table := n.table()
			kind, on := pick(n.random, "", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"), n.link(alias, scope)
			if len(scope) > 1 || n.IntN(2) == 0 {
				on += " AND " + n.number([]string{alias}) + " = " + n.number(scope)
			}
			if from += " " + kind + " JOIN " + table + " ON " + on; kind != "SEMI" && kind != "ANTI" {
				scope = append(scope, alias)
			}
		}
		one := pick(n.random, scope...)
		from += pick(n.random, "", " WHERE "+n.link(one, scope), " WHERE "+one+".id IS NULL", " WHERE "+n.test(scope, 0))
		if x := n.number(scope); n.IntN(2) == 0 {
			return "SELECT " + one + ".c, count(*), sum(" + x + "), min(" + pick(n.random, scope...) + ".s), avg(" + scope[0] + ".d)" + from + " GROUP BY 1"
		}
		return "SELECT " + one + ".s, " + strings.Join(scope, ".id, ") + ".id" + from
	})
}

func TestWithQueriesAndBags(t *testing.T) {
	nestedQueries(t, func(n *nesting, scope []string, from string) string {
		x, y, limit := n.number(scope), n.number(scope), fmt.Sprint(n.IntN(3))
		pairs := "SELECT " + x + " AS x, " + y + " AS y" + from
		with := "WITH w AS " + pick(n.random, "", "", "MATERIALIZED ", "NOT MATERIALIZED ") + "(" + pick(n.random, pairs, "SELECT "+x+" AS x, count(*) AS y"+from+" GROUP BY 1") + ") "
		return pick(n.random,
			with+"FROM w a "+pick(n.random, "", "LEFT ", "FULL ")+"JOIN w b ON a.x = b.y WHERE a.y IS DISTINCT FROM "+limit,
			with+"FROM w a, w b WHERE a.x = "+limit+" AND b.x = 1 AND a.y <= b.y",
			with+"FROM w a WHERE y >= (SELECT avg(y) FROM w WHERE x "+n.comparison()+" a.x)",
			with+"SELECT id FROM v WHERE (k, i) IN (FROM w) OR k IN (SELECT x FROM w)",
			with+"FROM w "+pick(n.random, "EXCEPT", "INTERSECT")+" ALL SELECT y, x FROM w",
			with+"FROM w UNION "+pick(n.random, "", "ALL ")+"BY NAME SELECT i AS y, c FROM v",
			"SELECT x, v.id FROM ("+pairs+") POSITIONAL JOIN v",
			"WITH RECURSIVE r(n) AS (SELECT 1::BIGINT UNION SELECT y::BIGINT FROM r JOIN ("+pairs+") ON x = n) FROM r",
			"WITH RECURSIVE r(n, d) AS (SELECT id, 0 FROM v UNION ALL SELECT y::BIGINT, d + 1 FROM ("+pairs+"), r WHERE x = n AND d < "+limit+") SELECT d, count(*), sum(n) FROM r GROUP BY d")
	})
}

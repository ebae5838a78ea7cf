package physical_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/bind/bindtest"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/opt"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
)

// compile returns the tree of a query, or nil for another statement.
func compile(text string, without ...string) (physical.Node, error) {
	s, err := bindtest.New().Bind(text)
	q, ok := s.(*bind.Query)
	if !ok || err != nil {
		return nil, err
	}
	rows, err := opt.Optimize(q.Plan, opt.Options{Without: without})
	if err != nil {
		return nil, err
	}
	return physical.NewPlanner(q.Context, rows).Tree(q.Root, q.Output), nil
}

func outline(n physical.Node, indent string) string {
	return indent + n.String() + "\n" + strings.Join(seq.Map(n.Inputs(), func(in physical.Node) string { return outline(in, indent+"  ") }), "")
}

var shapes = []struct{ about, query, plan string }{
	{"only the columns and calls in use remain, and equal calls are one",
		"SELECT k, a FROM (SELECT k, sum(x) + sum(x) a, max(s) FROM fact GROUP BY k)", `
Project k, sum(x) + sum(x)
  Aggregate sum(x) by k
    Scan fact (k, x)`},
	{"a count reads no column", "SELECT count(*) FROM (SELECT x + 1 FROM fact ORDER BY s)", `
Aggregate count(*)
  Scan fact ()`},
	{"a test of a key goes below the grouping, with its constant folded",
		"SELECT d FROM fact GROUP BY d HAVING DATE '2025-01-01' + 1 > d AND count(*) > 1 ORDER BY d", `
Project d
  Filter count(*) > 1
    Aggregate count(*) by d
      Filter DATE '2025-01-02' > d
        Scan fact (d) may skip by d < 2025-01-02`},
	{"a float key stands for both zeros, so its test stays", "SELECT f FROM fact GROUP BY f HAVING f > 0", `
Filter f > 0
  Aggregate by f
    Scan fact (f)`},
	{"a limit goes into the sort, and the rest is computed after", "SELECT x // k FROM fact ORDER BY f DESC LIMIT 3 OFFSET 2", `
Project x // k
  Limit offset 2
    Project k, x
      Sort f DESC top 5
        Scan fact (k, x, f)`},
	{"commas become keyed joins that stream the large table, and filters go down unless they can fail",
		"SELECT sum(x) FROM dim, other, fact WHERE fact.k = dim.k AND other.j = fact.j AND label = 'a' AND 1 // y > 0", `
Aggregate sum(x)
  Filter (1 // y) > 0
    Join inner on j = j
      Join inner on k = k
        Scan fact (k, j, x)
        Project k
          Filter label = 'a'
            Scan dim (k, label) may skip by label in a
      Filter try((1 // y) > 0) IS DISTINCT FROM false
        Scan other (j, y)`},
	{"what every branch of an OR demands can be a key",
		"SELECT count(*) FROM fact, other WHERE fact.j = other.j AND x = 1 OR y = 2 AND fact.j = other.j", `
Aggregate count(*)
  Join inner on j = j and (x = 1) OR (y = 2)
    Scan fact (j, x)
    Scan other (j, y)`},
	{"exchanged sides are sorted back when the order shows", "SELECT x FROM dim LEFT JOIN fact USING (k) ORDER BY x", `
Project x
  Sort x, row, row
    Join right on k = k
      Number rows
        Scan fact (k, x)
      Number rows
        Scan dim (k)`},
	{"an outer join takes WHERE on its kept side and ON on the other",
		"SELECT x FROM fact LEFT JOIN other ON fact.j = other.j AND y > 1 AND x > 2 WHERE k > 3 AND y IS NULL", `
Project x
  Filter y IS NULL
    Join left on j = j and x > 2
      Filter k > 3
        Scan fact (k, j, x) may skip by k > 3
      Filter y > 1
        Scan other (j, y) may skip by y > 1`},
	{"a band that can overflow has a twin that can be indexed", "SELECT count(*) FROM fact, other WHERE x < y + 1", `
Aggregate count(*)
  Filter x < (y + 1)
    Join inner on x <= coalesce(try(y + 1), CASE WHEN try((y + 1) IS NULL) IS NULL THEN 922337203685477...
      Scan fact (x)
      Project y, coalesce(try(y + 1), CASE WHEN try((y + 1) IS NULL) IS NULL THEN 9223372036854775807 ELSE NULL END)
        Scan other (y)`},
	{"a bound on row_number is a top-n", "SELECT k FROM (SELECT k, row_number() OVER (PARTITION BY k ORDER BY x) n FROM fact) WHERE n < 3", `
Project k
  Filter row_number() OVER < 3
    Window row_number() partition by k order by x top 2
      Scan fact (k, x)`},
	{"but not if another call needs the whole partition", "SELECT count(*) OVER () FROM dim QUALIFY row_number() OVER () < 3", `
Project count() OVER
  Filter row_number() OVER < 3
    Window count(*) RANGE FIRST TO CURRENT, row_number()
      Scan dim ()`},
	{"nested fields, and names that differ in case", "SELECT a.b, odd.a.c, Id, id FROM odd", `
Scan odd (a.b, a.c, Id, id)`},
}

func TestShapes(t *testing.T) {
	for _, c := range shapes {
		root, err := compile(c.query, "sieve")
		if err != nil {
			t.Errorf("%s: %v", c.about, err)
		} else if got := outline(root, ""); got != c.plan[1:]+"\n" {
			t.Errorf("%s: got\n%swant%s", c.about, got, c.plan)
		}
	}
}

func TestLargestQueriesCompile(t *testing.T) {
	var wide strings.Builder
	for i := range sql.MaxColumns - 1 {
		fmt.Fprintf(&wide, "sum(x + %d), ", i)
	}
	for _, text := range []string{
		"SELECT " + wide.String() + "k FROM fact GROUP BY ALL",
		"SELECT x" + strings.Repeat(" + 1", sql.MaxDepth) + " FROM fact",
		strings.Repeat("SELECT x + x AS x FROM (", sql.MaxDepth-1) + "FROM fact" + strings.Repeat(") WHERE x > 0", sql.MaxDepth-1),
		"SELECT 1 FROM dim" + strings.Repeat(" JOIN dim USING (k)", sql.MaxDepth-1),
		"FROM fact WHERE x = 0" + strings.Repeat(" OR x = 1", 20_000),
		"SELECT 1" + strings.Repeat(" UNION SELECT 1", 20_000),
	} {
		if _, err := compile(text); err != nil {
			t.Errorf("%.60s: %v", text, err)
		}
	}
}

// checkLayout fails if a node reads a column that its input lacks or types otherwise.
func checkLayout(t *testing.T, node physical.Node) {
	in := slices.Concat(seq.Map(node.Inputs(), physical.Node.Types)...)
	var exprs []*expr.Expr
	switch n := node.(type) {
	case *physical.Filter:
		exprs = append(exprs, n.Cond)
	case *physical.Project:
		exprs = n.Exprs
	case *physical.Aggregate:
		for _, c := range n.Calls {
			for i, arg := range c.Args {
				exprs = append(exprs, expr.Col(arg, c.Func.Args[i]))
			}
		}
	case *physical.Join:
		for _, k := range n.Keys {
			exprs = append(exprs, expr.Col(k.Probe, n.Build.Types()[k.Build]))
		}
	}
	for _, e := range exprs {
		e.Walk(func(e *expr.Expr) bool {
			if e.Op == expr.OpColumn && in[e.Column] != e.Type {
				t.Fatalf("%s reads column %d as %s", node, e.Column, e.Type)
			}
			return true
		})
	}
	for _, input := range node.Inputs() {
		checkLayout(t, input)
	}
}

func FuzzCompile(f *testing.F) {
	for _, c := range shapes {
		f.Add(c.query)
	}
	f.Add("SELECT k, round(avg(x), 2), grouping(k), unnest(max(x, 2)) FROM fact GROUP BY ROLLUP (k, s) ORDER BY 2")
	f.Add("SELECT DISTINCT ON (k) lag(x, 1, 0.5) OVER w, sum(x) OVER (w RANGE INTERVAL 1 DAY PRECEDING) FROM fact WINDOW w AS (ORDER BY d)")
	f.Add("PIVOT fact ON s IN ('a', NULL), k IN (1) USING sum(x), count(*) n")
	f.Add("SUMMARIZE SELECT * EXCLUDE (s) REPLACE (1 AS x) FROM fact FULL JOIN dim USING (k) EXCEPT FROM fact")
	f.Add("WITH w(a) AS (VALUES (1.5), (?)) FROM w, range(3) r ASOF JOIN other o ON r >= o.j WHERE a IN (FROM unnest([1]))")
	f.Add("FROM dim WHERE k = (SELECT max(k) FROM fact WHERE s = label) OR NOT EXISTS (FROM other WHERE y > k LIMIT 2)")
	f.Add("WITH RECURSIVE w(n) AS (SELECT 1 UNION SELECT n + k FROM w, dim) FROM w, LATERAL (FROM fact WHERE x > ALL (SELECT n))")
	f.Fuzz(func(t *testing.T, text string) {
		for _, without := range [][]string{nil, opt.Passes()} {
			root, err := compile(text, without...)
			if fault.Is(err, fault.Internal) {
				t.Fatal(err)
			}
			if root != nil {
				checkLayout(t, root)
			}
		}
	})
}

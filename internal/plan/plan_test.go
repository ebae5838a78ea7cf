package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// source has a schema and a size, but no rows.
type source struct {
	format.Guesser
	schema []types.Field
	rows   int64
}

func (s *source) Schema() []types.Field { return s.schema }
func (s *source) Rows() int64           { return s.rows }
func (s *source) WhyText(c int) string {
	return when(s.schema[c].Name == "s", `"oops" on line 7 made it text`)
}

// catalog records the columns said to be used, and answers every subquery with no rows.
type catalog struct {
	tables map[string]*source
	used   []string
}

func newCatalog() *catalog {
	table := func(rows int64, columns string) *source {
		s := &source{rows: rows}
		for c := range strings.SplitSeq(columns, ",") {
			name, typ, _ := strings.Cut(c, " ")
			s.schema = append(s.schema, types.Field{Name: name, Type: types.Of(typeKinds[typ])})
		}
		return s
	}
	return &catalog{tables: map[string]*source{
		"fact":  table(1e7, "k BIGINT,j BIGINT,x BIGINT,f DOUBLE,s TEXT,d DATE"),
		"dim":   table(100, "k BIGINT,label TEXT"),
		"other": table(1000, "j BIGINT,y BIGINT"),
		"odd":   table(10, "a.b INT,a.c INT,e NULL,Id INT,id INT"),
	}}
}

func (c *catalog) Table(name string) (format.Source, error) {
	if s := c.tables[fold(name)]; s != nil {
		return s, nil
	}
	return nil, nil
}

func (c *catalog) TableNames() []string                 { return []string{"dim", "fact", "odd", "other"} }
func (c *catalog) Read(Read) (format.Source, error)     { return nil, nil }
func (c *catalog) Param(int, string) (vec.Value, error) { return vec.IntOf(bigint, 7), nil }
func (c *catalog) Fill(*expr.Set, Node) error           { return nil }
func (c *catalog) Use(s format.Source, column int)      { c.used = append(c.used, s.Schema()[column].Name) }

func (c *catalog) Run(n Node) ([][]vec.Value, error) {
	if estimate(n) == 1 && len(n.Types()) > 1 { // the one row of a summary
		return [][]vec.Value{mapSlice(n.Types(), vec.NullOf)}, nil
	}
	return nil, nil
}

func (c *catalog) bind(text string) (Statement, error) {
	script, err := sql.Parse(text)
	if err != nil || len(script) == 0 {
		return nil, err
	}
	return Bind(script[0].Command, c, time.Unix(0, 0))
}

func outline(n Node, indent string) string {
	return indent + n.String() + "\n" + strings.Join(mapSlice(n.Inputs(), func(in Node) string { return outline(in, indent+"  ") }), "")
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
      Scan other (j, y)`},
	{"what every branch of an OR demands can be a key",
		"SELECT count(*) FROM fact, other WHERE fact.j = other.j AND x = 1 OR y = 2 AND fact.j = other.j", `
Aggregate count(*)
  Join inner on j = j and ((j = j) AND (x = 1)) OR ((y = 2) AND (j = j))
    Scan fact (j, x)
    Scan other (j, y)`},
	{"exchanged sides are sorted back when the order shows", "SELECT x FROM dim LEFT JOIN fact USING (k)", `
Project x
  Sort row, row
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
		s, err := newCatalog().bind(c.query)
		if err != nil {
			t.Errorf("%s: %v", c.about, err)
		} else if got := outline(s.(*Query).Root, ""); got != c.plan[1:]+"\n" {
			t.Errorf("%s: got\n%swant%s", c.about, got, c.plan)
		}
	}
}

// refusals mark with » the place that the error must point at.
var refusals = []struct {
	text string
	kind fault.Kind
	says string
}{
	{"SELECT »lable FROM dim", fault.Name, `did you mean "label"`},
	{"SELECT »dmi.label FROM dim", fault.Name, `did you mean "dim.label"`},
	{"SELECT »quantity FROM dim", fault.Name, `the columns are "k", "label"`},
	{"FROM »fcat", fault.Name, `did you mean "fact"`},
	{"SELECT »summ(x) FROM fact", fault.Name, `did you mean "sum"`},
	{"FROM »read_cvs('x')", fault.Name, `did you mean "read_csv"`},
	{"SELECT 1::»INTEGRE", fault.Unsupported, `did you mean "INTEGER"`},
	{"SELECT »k FROM fact, dim", fault.Name, "fact.k or dim.k"},
	{"SELECT »ID FROM odd", fault.Name, "ambiguous"},
	{"SELECT k, 1 + »x FROM fact GROUP BY k", fault.Name, "must be in GROUP BY"},
	{"SELECT k FROM fact GROUP BY »2", fault.Name, "1 to 1"},
	{"SELECT DISTINCT k FROM fact ORDER BY »x", fault.Name, "selected columns"},
	{"SELECT grouping(»x) FROM fact GROUP BY k", fault.Name, "not one"},
	{"SELECT »a + 1 AS a", fault.Name, "unknown column"},
	{"FROM fact WHERE »sum(x) > 1", fault.Syntax, "HAVING"},
	{"SELECT sum(»sum(x)) FROM fact", fault.Syntax, "another aggregate"},
	{"SELECT sum(»rank() OVER ()) FROM fact", fault.Syntax, "another aggregate"},
	{"SELECT »rank() FROM fact", fault.Syntax, "needs OVER"},
	{"SELECT »abs(DISTINCT x) FROM fact", fault.Syntax, "not an aggregate"},
	{"SELECT »sum(s) FROM fact", fault.Type, `"oops" on line 7`},
	{"SELECT t »* 2 FROM (SELECT s AS t FROM fact GROUP BY s)", fault.Type, `"oops" on line 7`},
	{"FROM fact WHERE s »IN (SELECT k FROM dim)", fault.Type, "cast"},
	{"SELECT 1 »UNION SELECT 1, 2", fault.Type, "1 and 2 columns"},
	{"SELECT (»SELECT 1, 2)", fault.Type, "one column"},
	{"INSERT INTO dim »VALUES (1)", fault.Type, "needs 2 columns"},
	{"CREATE TABLE t (a INT, »A INT)", fault.Name, "twice"},
	{"FROM fact LIMIT »-1", fault.Value, "negative"},
	{"FROM »range(1, 5, 0)", fault.Value, "step"},
	{"SELECT sum(x) OVER (ROWS »-1 PRECEDING) FROM fact", fault.Value, "negative"},
	{"SELECT sum(x) OVER (ROWS »k PRECEDING) FROM fact", fault.Unsupported, "constant"},
	{"SELECT sum(x) OVER (RANGE »1 PRECEDING) FROM fact", fault.Syntax, "one ORDER BY key"},
	{"FROM dim WHERE k = (SELECT max(k) FROM fact WHERE s = »label)", fault.Unsupported, "correlated"},
	{"FROM dim WHERE EXISTS (FROM fact WHERE fact.k = »dim.k)", fault.Unsupported, "correlated"},
	{"FROM dim, (SELECT »label)", fault.Unsupported, "correlated"},
	{"FROM fact »ASOF JOIN dim ON fact.k = dim.k", fault.Unsupported, "inequality"},
	{"SELECT [1] AS l ORDER BY »l", fault.Unsupported, "list"},
	{"SELECT 1 FROM fact GROUP BY »CUBE (x" + strings.Repeat(", x", 70) + ")", fault.Limit, "grouping sets"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		_, err := newCatalog().bind(strings.Replace(c.text, "»", "", 1))
		var e *fault.Error
		if !errors.As(err, &e) || e.Kind != c.kind || !strings.Contains(e.Msg, c.says) || e.Offset != strings.Index(c.text, "»")+1 {
			t.Errorf("%s: got %#v", c.text, err)
		}
	}
}

// A column that seems to be all NULL folds out of the plan, so only Use can get
// that guess checked.
func TestFoldedColumnsAreUsed(t *testing.T) {
	for query, want := range map[string]bool{
		"SELECT e + 1 FROM odd":                   true,
		"SELECT e FROM odd UNION ALL SELECT 1":    true,
		"FROM odd JOIN (SELECT 1 AS e) USING (e)": true,
		"INSERT INTO dim (k) SELECT e FROM odd":   true,
		"DESCRIBE odd":                            true,
		"SELECT count(*) FROM (FROM odd)":         false,
	} {
		c := newCatalog()
		if _, err := c.bind(query); err != nil || slices.Contains(c.used, "e") != want {
			t.Errorf("%s: used %q, error %v", query, c.used, err)
		}
	}
}

func TestExponentialQueriesAreRefused(t *testing.T) {
	chain := func(first, step, last string) string {
		for i := range 60 {
			first += fmt.Sprintf(step, i+1, i)
		}
		return first + last
	}
	for _, text := range []string{
		chain("SELECT x AS a0", ", a%[2]d + a%[2]d AS a%[1]d", " FROM fact"),
		chain("WITH a0 AS (SELECT 1)", ", a%[1]d AS (FROM a%[2]d UNION ALL FROM a%[2]d)", " FROM a60"),
		"SELECT " + strings.Repeat("CASE ", 60) + "x" + strings.Repeat(" WHEN 1 THEN 2 WHEN 2 THEN 1 END", 60) + " FROM fact",
		"SELECT " + strings.Repeat("(", 60) + "x" + strings.Repeat(" BETWEEN false AND true)", 60) + " FROM fact",
		strings.Repeat("SELECT 1 HAVING (", 60) + "SELECT nothing" + strings.Repeat(")", 60),
		"SELECT *" + strings.Repeat(", *", 4000) + " FROM fact",
	} {
		if _, err := newCatalog().bind(text); !fault.Is(err, fault.Limit) {
			t.Errorf("%.60s: got %v", text, err)
		}
	}
}

func TestLargestQueriesBind(t *testing.T) {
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
		if _, err := newCatalog().bind(text); err != nil {
			t.Errorf("%.60s: %v", text, err)
		}
	}
}

// checkLayout fails if a node reads a column that its input lacks or types otherwise.
func checkLayout(t *testing.T, n Node) {
	in := slices.Concat(mapSlice(n.Inputs(), Node.Types)...)
	var exprs []*expr.Expr
	switch n := n.(type) {
	case *Filter:
		exprs = append(exprs, n.Cond)
	case *Project:
		exprs = n.Exprs
	case *Aggregate:
		for _, c := range n.Calls {
			for i, arg := range c.Args {
				exprs = append(exprs, expr.Col(arg, c.Func.Args[i]))
			}
		}
	case *Join:
		for i, k := range n.LeftKeys {
			exprs = append(exprs, expr.Col(k, n.Right.Types()[n.RightKeys[i]]))
		}
	}
	for _, e := range exprs {
		e.Walk(func(e *expr.Expr) bool {
			if e.Op == expr.OpColumn && in[e.Column] != e.Type {
				t.Fatalf("%s reads column %d as %s", n, e.Column, e.Type)
			}
			return true
		})
	}
	for _, input := range n.Inputs() {
		checkLayout(t, input)
	}
}

func FuzzBind(f *testing.F) {
	for _, c := range shapes {
		f.Add(c.query)
	}
	for _, c := range refusals {
		f.Add(strings.Replace(c.text, "»", "", 1))
	}
	f.Add("SELECT k, round(avg(x), 2), grouping(k), unnest(max(x, 2)) FROM fact GROUP BY ROLLUP (k, s) ORDER BY 2")
	f.Add("SELECT DISTINCT ON (k) lag(x, 1, 0.5) OVER w, sum(x) OVER (w RANGE INTERVAL 1 DAY PRECEDING) FROM fact WINDOW w AS (ORDER BY d)")
	f.Add("PIVOT fact ON s IN ('a', NULL), k IN (1) USING sum(x), count(*) n")
	f.Add("SUMMARIZE SELECT * EXCLUDE (s) REPLACE (1 AS x) FROM fact FULL JOIN dim USING (k) EXCEPT FROM fact")
	f.Add("WITH w(a) AS (VALUES (1.5), (?)) FROM w, range(3) r ASOF JOIN other o ON r >= o.j WHERE a IN (FROM unnest([1]))")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := newCatalog().bind(text)
		if fault.Is(err, fault.Internal) {
			t.Fatal(err)
		}
		if q, ok := s.(*Query); ok {
			if len(q.Names) != len(q.Root.Types()) {
				t.Fatalf("%d names for\n%s", len(q.Names), outline(q.Root, ""))
			}
			checkLayout(t, q.Root)
		}
	})
}

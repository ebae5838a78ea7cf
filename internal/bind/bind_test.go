package bind_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/bind/bindtest"
	"github.com/sumac/sumac/internal/fault"
)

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
	{"SELECT COLUMNS(* EXCLUDE k) || »COLUMNS(* EXCLUDE label) FROM dim", fault.Syntax, "two different COLUMNS"},
	{"SELECT first(COLUMNS('k') ORDER BY »COLUMNS('label')) FROM dim", fault.Syntax, "two different COLUMNS"},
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
	{"SELECT sum(x) OVER (RANGE »1 PRECEDING) FROM fact", fault.Syntax, "one ORDER BY key"},
	{"FROM fact »ASOF JOIN dim ON fact.k = dim.k", fault.Unsupported, "inequality"},
	{"SELECT 1 FROM fact GROUP BY »CUBE (x" + strings.Repeat(", x", 70) + ")", fault.Limit, "grouping sets"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		_, err := bindtest.New().Bind(strings.Replace(c.text, "»", "", 1))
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
		c := bindtest.New()
		if _, err := c.Bind(query); err != nil || slices.Contains(c.Used, "e") != want {
			t.Errorf("%s: used %q, error %v", query, c.Used, err)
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
		if _, err := bindtest.New().Bind(text); !fault.Is(err, fault.Limit) {
			t.Errorf("%.60s: got %v", text, err)
		}
	}
}

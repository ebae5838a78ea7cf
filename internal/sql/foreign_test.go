package sql

import (
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/fault"
)

func TestForeignFormsAreRefusedByName(t *testing.T) {
	for text, name := range map[string]string{
		"FROM t FOR SHARE":                                     "FOR SHARE",
		"FROM t LIMIT 1, 2":                                    "LIMIT count OFFSET skipped",
		"FROM t FETCH FIRST 10 PERCENT ROWS ONLY":              "percentage",
		"FROM t AT (VERSION => 1)":                             "earlier version",
		"FROM t MATCH_RECOGNIZE (ORDER BY a PATTERN (x))":      "MATCH_RECOGNIZE",
		"FROM t CROSS APPLY (SELECT 1)":                        "CROSS APPLY",
		"FROM t CONNECT BY a = b":                              "CONNECT BY",
		"SELECT a FROM t MINUS SELECT a FROM u":                "write EXCEPT",
		"SELECT * EXCEPT (a) FROM t":                           "EXCLUDE",
		"SELECT (1, 2) OVERLAPS (2, 3)":                        "OVERLAPS",
		"SELECT a IS NOT JSON":                                 "IS NOT JSON",
		"SELECT a RLIKE 'b'":                                   "regexp_matches",
		"SELECT a #> b":                                        "#",
		"SELECT 5 DIV 2":                                       "DIV",
		"WITH x AS (DELETE FROM t RETURNING a) FROM x":         "a change inside",
		"WITH RECURSIVE x(a) USING KEY (a) AS (FROM t) FROM x": "USING KEY",
		"EXPLAIN (FORMAT JSON) SELECT 1":                       "options",
		"COPY t TO STDOUT":                                     "STDOUT",
		"COPY t TO 'x.csv' WITH CSV HEADER":                    "parentheses",
		"DECLARE c CURSOR FOR SELECT 1":                        "DECLARE",
		"CREATE TABLE t (a INT, b AS (a * 2))":                 "GENERATED",
		"CREATE TABLE t (a INT, b INT AS (a * 2))":             "GENERATED",
		"CREATE ROLE r":                                        "CREATE ROLE",
	} {
		if _, err := Parse(text); !fault.Is(err, fault.Unsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestForeignWordsStayNames(t *testing.T) {
	if _, err := Parse("SELECT a div, mod, b regexp, separator, overlaps FROM minus, rows sort, t connect"); err != nil {
		t.Error(err)
	}
	for _, text := range []string{"SELECT div +", "SELECT 1 + mod )", "SELECT f(a, regexp", "FROM t LIMIT"} {
		if _, err := Parse(text); !fault.Is(err, fault.Syntax) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

package sql

import (
	"maps"
	"slices"
	"strings"
)

// reserved words are names only in double quotes, or after AS or a dot.
var reserved = wordSet(`
	all and anti any array as asc asof between both case cast check collate constraint create cross default
	desc describe distinct else end except false fetch for foreign from full glob group having ilike in inner
	intersect into is isnull join lateral leading left like limit natural not notnull null offset on only or
	order outer pivot positional primary qualify references returning right select semi show similar some
	summarize table tablesample then to trailing true union unique unpivot using when where window with`)

// quotedInNames are likely column and function names that are keywords to
// DuckDB, which therefore quotes them in the names it makes up: max("year").
var quotedInNames = wordSet(`
	action at by class comment content cost current cycle data database day days decade document domain
	double event family filter first float header hour hours index input int integer interval key label
	language last level location method microsecond millisecond minute minutes mode month months name names
	national new next no nullif object old operator option options out over owner percent position precision
	quarter range real release replace role row rows rule sample schema second seconds sequence server session
	set share source start statement storage substring system target temp template text time timestamp
	transaction trim type user valid value values variable version view week weeks work year years zone`)

// IsReserved reports whether a word in lower case needs double quotes to be a name.
func IsReserved(word string) bool { return reserved[word] }

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		set[w] = true
	}
	return set
}

// Keywords lists, in upper case and in order, the words worth completing.
func Keywords() []string {
	return slices.Sorted(maps.Keys(wordSet(strings.Join(commandWords, " ") + `
		ALL ANALYZE AND ANTI ANY AS ASC ASOF BETWEEN BY CASE CAST CROSS CUBE CURRENT DESC DISTINCT ELSE END EXCEPT EXCLUDE
		EXISTS FALSE FILTER FIRST FOLLOWING FULL GROUP GROUPING HAVING IF IGNORE ILIKE IN INDEX INNER INTERSECT
		INTERVAL INTO IS JOIN LAST LATERAL LEFT LIKE LIMIT MATERIALIZED NOT NULL NULLS OFFSET ON OR ORDER OVER PARTITION PRECEDING
		POSITIONAL QUALIFY RANGE RECURSIVE SEMI VIEW REPLACE RIGHT ROLLUP ROW ROWS SETS TABLE TABLES TEMP THEN TO TRUE UNBOUNDED UNION USING
		WHEN WHERE WINDOW WITHIN CHECK CONFLICT DEFAULT KEY MATCHED PRIMARY RETURNING SET UNIQUE`)))
}

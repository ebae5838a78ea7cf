package conformance

import (
	"fmt"
	"testing"
)

// TestFrames tries each unit and exclusion, with distances that are constant or vary by row.
func TestFrames(t *testing.T) {
	e, r := randomTables(t)
	calls := []string{"sum(d)", "count(*)", "count(DISTINCT k)", "min(s)", "max(b)", "median(b)", "bit_xor(b)", "sum(b) FILTER (WHERE p)"}
	byPosition := []string{"first_value(b)", "last_value(b IGNORE NULLS)", "last_value(b)", "nth_value(b, 3)", "nth_value(b, 2 IGNORE NULLS)", "list(b)"}
	for range *queries {
		unit, order := pick(r, "ROWS", "RANGE", "GROUPS"), pick(r, "i", "i DESC", "k NULLS FIRST", "id")
		call := pick(r, calls...)
		if unit == "ROWS" && order != "id" {
			order += ", id"
		} else if order == "id" {
			call = pick(r, call, pick(r, byPosition...))
		}
		distance := func() string { return pick(r, "0", "1", "3", "70", "id % 4", "id * 7 % 90") }
		start := pick(r, "UNBOUNDED PRECEDING", distance()+" PRECEDING", "CURRENT ROW")
		end := pick(r, "UNBOUNDED FOLLOWING", distance()+" FOLLOWING", "CURRENT ROW")
		switch r.IntN(8) {
		case 0:
			start, end = distance()+" FOLLOWING", distance()+" FOLLOWING"
		case 1:
			start, end = distance()+" PRECEDING", distance()+" PRECEDING"
		}
		e.agree(plain("id", fmt.Sprintf("%s OVER (%s ORDER BY %s %s BETWEEN %s AND %s EXCLUDE %s)", call, pick(r, "", "PARTITION BY p"), order, unit, start, end,
			pick(r, "NO OTHERS", "CURRENT ROW", "GROUP", "TIES"))), "FROM t ORDER BY id")
	}
	e.mostRan()
}

package conformance

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// nestedPools has the values that stand for each hole of a call. A digit after a
// hole's name makes another hole with the same values.
var nestedPools = map[string][]string{
	"ints":   {"[3, 1, NULL, 3, -2147483647]", "[]", "NULL", "[NULL]", "[1]", "[5, 4, 3, 2, 1, 2147483647]"},
	"texts":  {"['é', '', NULL, '日本', 'a, b', 'é']", "[]", "NULL", "['null']", "['it''s', ' x']"},
	"lists":  {"[[1, 2], NULL, [], [NULL, 1]]", "[]", "NULL", "[[1]]", "[[1, 2], [1, 2]]"},
	"bools":  {"[true, false, true]", "[]", "NULL", "[false]"},
	"places": {"[2, 0, 5, -1, 2]", "[]", "NULL", "[1]"},
	"point":  {"[3e0, 4e0]", "[-0.5e0, 12e0]", "NULL"},
	"money":  {"[0.10, 0.20, NULL, 99999.99]", "[]", "NULL", "[-1.25]"},
	"pair":   {"row(1, 'a')", "row(1, NULL)", "NULL", "row(NULL, 'é')", "row(2, '')"},
	"map":    {"map(['a', 'é', ''], [1, NULL, 3])", "map([], [])", "NULL", "map(['é', 'b'], [7, 1])"},
	"rec":    {"{a: 1, b: {c: 'x', d: [1, 2]}}", "{a: NULL, b: NULL}", "NULL", "{a: 2, b: {c: NULL, d: []}}"},
	"n":      {"0", "1", "2", "-1", "-3", "9", "NULL"},
	"far":    {"0", "2", "-2", "4000000000", "-4000000000", "NULL"},
	"step":   {"1", "2", "-1", "-2", "NULL"},
	"size":   {"0", "1", "7", "NULL"},
	"s":      {"'é'", "''", "'a'", "'héllo日本'", "NULL"},
}

var nestedCalls = strings.Split(`list_value($n, $n2) ; list_value($ints, $ints2) ; list_value($pair, $pair2) ; list_value($map) ; list_value($n, 2.5)
list_extract($ints, $far) ; list_extract($texts, $n) ; list_extract($lists, $n) ; array_extract($s, $n)
list_slice($ints, $n, $far) ; list_slice($texts, $n, $n2, $step) ; array_slice($s, $n, $n2) ; list_slice($lists, 2, -1)
len($ints) ; array_length($lists) ; array_length($texts, 1) ; cardinality($map)
list_concat($ints, $ints2) ; list_concat($texts, $texts2, $texts) ; list_concat($ints, $money) ; $ints || $ints2 ; $lists || $lists2
list_append($ints, $n) ; list_prepend($s, $texts) ; array_push_front($ints, $n) ; list_append($lists, $ints) ; array_pop_front($ints) ; array_pop_back($texts)
list_reverse($lists) ; list_resize($ints, $size) ; list_resize($texts, $size, $s) ; list_select($texts, $places) ; list_where($ints, $bools)
list_zip($ints, $texts) ; list_zip($ints, $lists, true) ; flatten($lists) ; repeat($ints, $n)
range($n) ; range($n, $n2, $step) ; generate_series($n, $n2) ; generate_series($n, $n2, $step) ; range(9223372036854775800, 9223372036854775807, $size * 3)
generate_series(DATE '2020-01-31', DATE '2020-06-01', to_months($step)) ; range(TIMESTAMP '2020-01-03', TIMESTAMP '2020-01-01', to_hours(12 * $step))
list_sort($ints) ; list_sort($texts, 'DESC') ; list_sort($lists, 'asc', 'NULLS FIRST') ; list_reverse_sort($money) ; list_grade_up($ints) ; list_grade_up($texts, 'DESC', 'NULLS FIRST')
list_sort(list_distinct($texts)) ; list_sort(list_distinct($lists)) ; list_unique($ints) ; list_sort(list_intersect($ints, $ints2))
list_has_any($ints, $ints2) ; list_has_all($ints, $ints2) ; list_has_all($texts, $texts2) ; list_has_any($lists, $lists2)
list_contains($ints, $n) ; list_contains($texts, $s) ; list_contains($lists, $ints) ; contains($ints, 3) ; list_contains([1, 2, NULL], $n) ; list_position($ints, $n) ; list_position($texts, $s)
list_sum($ints) ; list_sum($money) ; list_count($texts) ; list_min($texts) ; list_max($lists) ; list_first($ints) ; list_last($lists) ; list_any_value($texts)
list_bool_and($bools) ; list_bool_or($bools) ; list_bit_and($ints) ; list_bit_or($ints) ; list_bit_xor($ints) ; list_string_agg($texts) ; list_aggregate($texts, 'string_agg', '|') ; list_aggregate($lists, 'list')
array_to_string($texts, '-') ; array_to_string($ints, '')
row($n, $texts) ; struct_extract($pair, 2) ; struct_concat($pair, row($n)) ; struct_position(row($n, 2), $n2) ; struct_contains(row($n, 2), $n2)
map(['k', 'é'], list_value($ints, $ints2)) ; map_from_entries(list_value(row('k', $n))) ; map_entries($map) ; map_keys($map) ; map_values($map) ; map_concat($map, $map2)
map_extract($map, $s) ; map_extract_value($map, $s) ; map_contains($map, $s) ; contains($map, $s) ; map_contains_value($map, $n) ; map_contains_entry($map, $s, $n)
$ints = $ints2 ; $ints < $ints2 ; $lists >= $lists2 ; $texts IS DISTINCT FROM $texts2 ; $pair = $pair2 ; $pair < $pair2 ; $map <> $map2 ; $ints <= $money ; $ints IN ([1], [], [2], [3])
coalesce($lists, $lists2) ; CASE WHEN $n > 0 THEN $pair ELSE $pair2 END ; nullif($ints, $ints2) ; greatest($texts, $texts2) ; least($pair, $pair2)
($ints)[$n] ; ($lists)[$n][$n2] ; ($ints)[$n:$n2] ; ($texts)[:$n] ; ($texts)[$n:] ; ($ints)[1:-1:2] ; ($s)[$n] ; ($s)[$n:$n2] ; ($map)[$s] ; ($pair)[1] ; ARRAY[$n, 2] ; ($ints).list_reverse().len()
{k: $n, 'a b': $texts} ; ($rec).b.c ; ($rec)['b'].d[$n] ; struct_pack(x := $n, y := $rec) ; struct_insert($rec, z := $s) ; struct_update($rec, a := $s) ; $rec < $rec2 ; MAP {'k': $n, 'é': 2} ; struct_keys($rec) ; struct_values($rec)
$ints::VARCHAR[] ; $money::INTEGER[] ; $lists::VARCHAR::BIGINT[][] ; $texts::VARCHAR::VARCHAR[] ; TRY_CAST($texts AS INTEGER[]) ; $rec::STRUCT(b STRUCT(d VARCHAR[]), a DECIMAL(4,1)) ; $rec::VARCHAR::STRUCT(a INT, b STRUCT(c TEXT, d INT[])) ; $map::MAP(VARCHAR, VARCHAR) ; $pair::STRUCT(x BIGINT, y TEXT)
list_transform($ints, lambda x: x // 2 + $n) ; list_transform($texts, lambda x, i: x || i) ; list_filter($ints, lambda x: x > $n) ; list_transform($lists, lambda l: list_transform(l, lambda x: x + len(l) + $n)) ; list_reduce($places || [1], lambda a, x: a * 2 + x) ; list_reduce($places, lambda a, x, i: a + x * i, 5)
[x + 1 FOR x IN $places] ; [upper(x) FOR x IN $texts IF x <> $s] ; [i FOR x, i IN $ints IF x > 1] ; [r.b.c FOR r IN [$rec, $rec2]] ; $n = ANY($ints) ; $n < ALL($places) ; $n IN $places`, "\n")

// nestedMeasures give doubles, which the engines print differently.
var nestedMeasures = strings.Split(`list_avg($ints) ; list_median($places) ; list_var_pop($places) ; list_stddev_samp($places) ; list_product($places) ; list_mad($point)
list_dot_product($point, $point2) ; list_negative_dot_product($point, $point2) ; list_distance($point, $point2) ; list_cosine_similarity($point, $point2)`, "\n")

var nestedHole = regexp.MustCompile(`\$([a-z]+)\d?`)

// compareNested runs a call on every choice of its holes' values as columns, and on some as constants.
func compareNested(e *engines, r *rand.Rand, call string, tolerance float64) {
	var holes, tables, order []string
	for _, m := range nestedHole.FindAllStringSubmatch(call, -1) {
		if name := m[0][1:]; !slices.Contains(holes, name) {
			var rows []string
			for k, value := range nestedPools[m[1]] {
				rows = append(rows, fmt.Sprintf("(%d, %s)", k, value))
			}
			holes, order = append(holes, name), append(order, name+"_.k")
			tables = append(tables, fmt.Sprintf("(VALUES %s) %s_(k, v)", strings.Join(rows, ", "), name))
		}
	}
	ofColumns := nestedHole.ReplaceAllStringFunc(call, func(hole string) string { return hole[1:] + "_.v" })
	if !e.agree([]item{{sql: ofColumns, tolerance: tolerance}}, "FROM "+strings.Join(tables, " CROSS JOIN ")+" ORDER BY "+strings.Join(order, ", ")) {
		e.t.Errorf("both engines refuse %s", call)
	}
	var constants []item
	for range 4 {
		// CASE gives a NULL or an empty list its type.
		constants = append(constants, item{tolerance: tolerance, sql: nestedHole.ReplaceAllStringFunc(call, func(hole string) string {
			pool := nestedPools[strings.TrimRight(hole[1:], "0123456789")]
			return fmt.Sprintf("(CASE WHEN true THEN %s ELSE %s END)", pool[r.IntN(len(pool))], pool[0])
		})})
	}
	e.agree(constants, "")
}

func TestNestedFunctions(t *testing.T) {
	e, r := open(t), rand.New(rand.NewPCG(*seed, 16))
	for _, line := range nestedCalls {
		for call := range strings.SplitSeq(line, " ; ") {
			compareNested(e, r, "("+call+")::VARCHAR", 0)
		}
	}
	for _, line := range nestedMeasures {
		for call := range strings.SplitSeq(line, " ; ") {
			compareNested(e, r, call, 1e-15)
		}
	}
	e.mostRan()
}

const nestedTables = `CREATE TABLE ev AS SELECT * FROM (VALUES
	(1, 'a', [1, 2, NULL], [{sku: 'x', n: 2}, {sku: 'y', n: NULL}], {p: 1, q: {r: 'u', s: [5]}}, [[1], [], NULL, [2, 3]]),
	(2, 'b', [], [NULL], NULL, NULL),
	(3, 'a', NULL, [], {p: NULL, q: NULL}, [[1]]),
	(4, NULL, [1, 2, NULL], [{sku: 'x', n: 7}], {p: 1, q: {r: 'u', s: [5]}}, [])) t(id, k, l, items, s, ll);
CREATE TABLE wide AS SELECT * FROM (VALUES (1, 'a', 10, 20, NULL, 1), (2, 'b', NULL, NULL, NULL, 2), (3, 'a', 5, NULL, 7, 3)) t(id, k, jan, feb, mar, n_1)`

// Each row of these is compared as the text of a struct, which has the columns' names too.
var queriesOfNestedValues = strings.Split(`SELECT id, unnest(l) AS x FROM ev
SELECT id, unnest(l) + 1 AS x, unnest(items) AS y, unnest(l) AS z FROM ev
SELECT id, unnest(items, recursive := true) FROM ev
SELECT id, unnest(ll, recursive := true) AS x FROM ev
SELECT unnest(s) FROM ev
SELECT "q.r" AS r FROM (SELECT unnest(s, recursive := true, keep_parent_names := true) FROM ev)
SELECT unnest([s], max_depth := 2) FROM ev
SELECT unnest(NULL) AS x
SELECT k, unnest(list(id ORDER BY id)) AS x FROM ev GROUP BY k
SELECT id, unnest(items).sku AS sku FROM ev
SELECT id, x FROM ev, unnest(l) u(x)
SELECT id, i.sku, i.n FROM ev CROSS JOIN unnest(items) u(i) WHERE i.n > id
SELECT id, x, ordinality FROM ev, unnest(l) WITH ORDINALITY u(x)
SELECT id, x FROM ev LEFT JOIN unnest(l) u(x) ON true
SELECT id, x FROM ev JOIN unnest(l) u(x) ON x = id
SELECT id, x FROM ev, unnest(ll) u(inner_), unnest(inner_) v(x)
SELECT id, x FROM ev, LATERAL (SELECT unnest(l) * id AS x)
SELECT id, x FROM ev, range(id) r(x)
SELECT id, (SELECT sum(x) FROM unnest(l) u(x)) AS total FROM ev
SELECT id FROM ev WHERE EXISTS (FROM unnest(items) u(i) WHERE i.sku = 'y')
FROM generate_series(5, 7) WITH ORDINALITY
SELECT s.*, id FROM ev
SELECT s.* EXCLUDE (q) FROM ev
SELECT ev.s.q.r, s.q.s[1] AS first_ FROM ev
SELECT wide FROM wide
SELECT l, s, count(*) AS n FROM ev GROUP BY l, s
SELECT s.q.r, sum(id) AS n FROM ev GROUP BY s
SELECT DISTINCT s FROM ev
SELECT count(DISTINCT l) AS n, min(s) AS least_, max(items) AS most, list(id ORDER BY ll DESC, id) AS ids FROM ev
SELECT a.id, b.id AS other, b.items FROM ev a JOIN ev b ON a.s = b.s
SELECT a.id, b.ll FROM ev a FULL JOIN ev b ON a.l = b.l AND a.id < b.id
SELECT id, rank() OVER (ORDER BY ll) AS r, count(*) OVER (PARTITION BY s) AS n, lag(items) OVER (ORDER BY id) AS before, max(l) OVER (ORDER BY id ROWS 1 PRECEDING) AS most FROM ev
SELECT l FROM ev EXCEPT SELECT [1, 2, NULL]
SELECT id FROM ev WHERE l IN (SELECT l FROM ev WHERE id = 4)
SELECT id, ARRAY(SELECT id FROM wide WHERE wide.k = ev.k ORDER BY id DESC) AS ids FROM ev
SELECT k, list_transform(list(id ORDER BY id), lambda x: x + sum(id)) AS l FROM ev GROUP BY k
SELECT COLUMNS('^[jf]') FROM wide
SELECT max(COLUMNS(* EXCLUDE (k))) FROM wide
SELECT COLUMNS(['mar', 'id']) + 1 FROM wide
SELECT COLUMNS(lambda c: c LIKE '%a%') FROM wide
SELECT min(COLUMNS('(.)a(.)')) AS "\2_\1" FROM wide
SELECT id FROM wide WHERE COLUMNS('jan|mar') > 1 AND id > 0
SELECT id, coalesce(*COLUMNS(['feb', 'mar'])) AS x, [*COLUMNS('a')] AS l FROM wide
SELECT * EXCLUDE (k) REPLACE (id + 1 AS id) RENAME (jan AS january) FROM wide
SELECT * LIKE '%a%' FROM wide
SELECT * NOT ILIKE 'J%' FROM wide
UNPIVOT wide ON jan, feb, mar
UNPIVOT wide ON COLUMNS(* EXCLUDE (id, k)) INTO NAME month VALUE sales
UNPIVOT wide ON (jan, feb) AS early, (mar, n_1) INTO NAME part VALUE a, b
UNPIVOT wide ON jan * 2, feb AS second
FROM wide UNPIVOT INCLUDE NULLS (sales FOR month IN (jan, feb AS two))
FROM (SELECT k, id, jan FROM wide) PIVOT (sum(jan) FOR k IN ('a', 'b' AS bee))
FROM wide PIVOT (sum(jan) AS total, count(*) AS n FOR id IN (1, 3) GROUP BY k)
PIVOT ev ON k IN ('a', 'b') USING first(items) GROUP BY id
FROM wide USING SAMPLE 100 PERCENT (bernoulli)
SELECT count(*) AS n FROM range(5000) TABLESAMPLE reservoir(17 ROWS) REPEATABLE (3)`, "\n")

func TestNestedQueries(t *testing.T) {
	e := open(t)
	for statement := range strings.SplitSeq(nestedTables, ";") {
		e.execDuck(statement)
		e.execSumac(statement)
	}
	for _, query := range queriesOfNestedValues {
		if !e.agree(plain("whole::VARCHAR"), "FROM ("+query+") whole ORDER BY 1") {
			t.Errorf("both engines refuse %s", query)
		}
	}
}

package conformance

import (
	"cmp"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/function"
)

// arguments has awkward values for a parameter, by its whole text in a signature or else by its type.
var arguments = map[string][]string{
	"VARCHAR": {
		"''", "'a'", "'ab'", "'ba'", "' Ab c '", "'é'", "'e\u0301日本'", "'🇫🇷ß'", "','", "'a,b,,ab'", "'martha'", "'marhta'", "'/a/b.c.d'", `'a\b/'`,
		"'a%20b+%zz%C3%A9'", "'%FF'", "'0fA'", "'101'", "'YWI='", "'1.5 KiB'", "'2gb'", "'a_c'", "'a%'",
	},
	"BLOB":         {"''", "'a'", `'\x00\xFFab'`},
	"BOOLEAN":      {"true", "false"},
	"BIGINT":       {"0", "1", "2", "3", "-1", "-2", "16", "33", "65", "233", "1023", "1536", "-1500000"},
	"INTEGER":      {"0", "1", "-1", "12", "-18", "255", "2147483647", "-2147483648"},
	"DOUBLE":       {"0", "'-0'", "1", "-1", "0.5", "-2.5", "3", "10.25", "171.5", "1e-300", "1e300", "-1e300", "'inf'", "'-inf'", "'nan'"},
	"FLOAT":        {"0", "1.5", "-3e38", "'inf'"},
	"DATE":         {"'1970-01-01'", "'2024-02-29'", "'1969-12-31'", "'0001-01-01'", "'9999-12-31'", "'2021-01-03'"},
	"TIMESTAMP":    {"'1970-01-01'", "'2024-02-29 23:59:59.999999'", "'1969-12-31 12:00:00.5'", "'0001-01-01 01:02:03'", "'9999-12-31 18:00'"},
	"TIMESTAMP_NS": {"'1970-01-01'", "'2024-02-29 23:59:58.123456489'", "'1969-12-31 12:00:00.5'"},
	"TIME":         {"'00:00'", "'12:34:56.789'", "'23:59:59.999999'"},
	"INTERVAL":     {"'0 seconds'", "'14 months 45 days 30 hours'", "'-1 hour'", "'1 month -1 day'", "'63.5 seconds'"},
	"UUID":         {"'0e0a9c5e-1f2b-4c3d-8e4f-a5b6c7d8e9f0'", "'0191f1a2-3b4c-7d5e-8f60-718293a4b5c6'"},

	"pattern VARCHAR":           {"'a'", "'(a)(b)?'", "','", "'[é日]'", `'\w+$'`, "'^.'", "'a%'", "'_!%'"},
	"escape VARCHAR":            {"'!'", "''"},
	"separator VARCHAR":         {"','", "''", "'ab'", "'é'", "'backslash'", "'forward_slash'"},
	"without_extension BOOLEAN": {"true", "false"},
	"group BIGINT":              {"0", "1", "2"},
	"width DOUBLE":              {"1", "4.5", "10", "0"},
	"cutoff DOUBLE":             {"0", "0.6", "0.95"},
}

// parameterSets lists the ways to call an entry with parameters that arguments has values for.
func parameterSets(entry *function.Entry) (sets [][]string) {
	params, _ := entry.Parts()
	least, _ := entry.Arity()
	open := [][]string{nil}
	for n := 0; ; n++ {
		if n >= least {
			sets = append(sets, open...)
		}
		if n == len(params) {
			return sets
		}
		name, choices, _ := strings.Cut(strings.Trim(params[n], "[]"), " ")
		var longer [][]string
		for typ := range strings.SplitSeq(choices, "|") {
			for _, set := range open {
				if arguments[typ] != nil && !strings.Contains(params[n], "[]") && !slices.Contains([]string{"unit", "format", "options", "zone"}, name) {
					longer = append(longer, append(slices.Clone(set), name+" "+typ))
				}
			}
		}
		open = longer
	}
}

// differs has the rows, by their arguments a0, a1 and so on, on which docs/reference/duckdb.md says that the engines differ.
var differs = map[string]string{
	"path_join": `contains(a0, '\')`, "reverse": "a0 = '🇫🇷ß'", "regexp_replace": `contains(a2, '\')`, "regexp_split_to_array": "a1 IS NULL", "epoch_ms": "a0::VARCHAR = '23:59:59.999999'",
	"time_bucket": "a0 <> INTERVAL '63.5 seconds'",
}

// apart has the functions that other tests compare. These read the clock, or have errors
// that DuckDB's try does not catch, or there take 30 February for a day in March.
var apart = map[string]bool{"ago": true, "setseed": true, "epoch_ns": true, "make_timestamptz": true}

// duckFunctions returns the names of DuckDB's functions.
func duckFunctions(e *engines) (names []string) {
	rows, err := e.queryDuck(`SELECT DISTINCT lower(function_name) FROM duckdb_functions()
		WHERE function_type IN ('scalar', 'aggregate', 'macro', 'window') AND regexp_full_match(function_name, '[a-zA-Z]\w*') ORDER BY 1`)
	e.must(err)
	for _, row := range rows {
		names = append(names, row[0].(string))
	}
	return names
}

// TestEverySignature calls each function of flat types that both engines have, on
// columns and on constants. An error counts as NULL.
func TestEverySignature(t *testing.T) {
	t.Parallel()
	e, r := open(t), &random{Rand: rand.New(rand.NewPCG(*seed, 1))}
	theirs, tables := duckFunctions(e), map[string][][]string{}
	for name, entry := range function.Builtins().All() {
		if entry.Kind != function.Scalar || name != entry.Names[0] || apart[name] || !slices.Contains(theirs, name) {
			continue
		}
		for _, params := range parameterSets(entry) {
			if len(params) == 0 {
				continue
			}
			var columns, keys []string
			for i, p := range params {
				if columns = append(columns, fmt.Sprint("a", i)); arguments[p] == nil {
					_, p, _ = strings.Cut(p, " ")
				}
				keys = append(keys, p)
			}
			table := `"` + strings.Join(keys, ",") + `"`
			if tables[table] == nil {
				tables[table] = e.createArguments(r, table, keys)
			}
			ordinary := "NOT coalesce(" + cmp.Or(differs[name], "false") + ", false)"
			call := func(args []string) item {
				var typed []string
				for i, p := range params {
					if typed = append(typed, args[i]); narrow[name] && strings.HasSuffix(p, " BIGINT") {
						typed[i] += "‹¦::INTEGER›"
					}
				}
				return item{sql: "try(\"" + name + "\"(" + strings.Join(typed, ", ") + "))", tolerance: 1e-14}
			}
			if _, err := e.queryDuck(both("SELECT " + call(columns).sql + " FROM " + table + " LIMIT 0").duck); err != nil {
				t.Logf("DuckDB has no %s%v", name, params)
				continue
			}
			if !e.agree([]item{{sql: "id"}, call(columns)}, "FROM "+table+" WHERE "+ordinary+" ORDER BY id") {
				t.Errorf("both engines refuse %s%v", name, params)
			}
			ids, err := e.queryDuck("SELECT id FROM " + table + " WHERE " + ordinary + " ORDER BY hash(id) LIMIT 4")
			e.must(err)
			constants := plain("1")
			for _, id := range ids {
				constants = append(constants, call(tables[table][id[0].(*big.Rat).Num().Int64()]))
			}
			e.agree(constants, "")
		}
	}
	e.mostRan()
}

// narrow has the functions whose whole numbers DuckDB takes only as INTEGER.
var narrow = map[string]bool{
	"chr": true, "lpad": true, "rpad": true, "factorial": true, "binom": true, "to_base": true, "make_date": true, "regexp_extract_all": true,
}

// createArguments makes a table of combinations of values, with NULLs, and returns its rows as SQL.
func (e *engines) createArguments(r *random, table string, keys []string) (rows [][]string) {
	var tuples, names []string
	for id := range 25 * len(keys) * len(keys) {
		var row []string
		for k, key := range keys {
			values := arguments[key]
			if key != "separator VARCHAR" && key != "without_extension BOOLEAN" { // DuckDB takes a NULL for their default
				values = append([]string{"NULL"}, values...)
			}
			value := pick(r, values...)
			if k == 0 {
				value = values[id%len(values)]
			}
			row = append(row, "("+value+")::"+key[strings.LastIndex(key, " ")+1:])
			if id == 0 {
				names = append(names, fmt.Sprint("a", k))
			}
		}
		rows, tuples = append(rows, row), append(tuples, fmt.Sprintf("(%d, %s)", id, strings.Join(row, ", ")))
	}
	create := "CREATE TABLE " + table + " AS FROM (VALUES " + strings.Join(tuples, ", ") + ") v(id, " + strings.Join(names, ", ") + ")"
	e.execSumac(create)
	e.execDuck(create)
	return rows
}

// TestCallsThatTakeConstants has the calls that no signature spells out.
func TestCallsThatTakeConstants(t *testing.T) {
	e, _ := randomTables(t)
	for _, call := range []string{
		"format('{} {} {} {} {} {}', i, d, f, s, p, dt)", "format('{1:>6}|{0:*^7}|{1:<4}|{0:.1s}{{}}', s, i)", "format('{:,} {:_} {:t.} {:+06d} {:x} {:#b} {:#o}', w, b, b, i, b, k, 1 + k)",
		"format('{:,.2f} {:e} {:g} {:10.4f} {:f} {:.2f}', f * 1000, f, f, f, nullif(z, -1e300), d)", "format('{:{}} {:.{}f}', i, 5, f, k)", "format(c || ' {}', z)",
		"printf('%d %5s|%-5s|%05d|%+d|% d|%,d|%.3d %%', w, c, c, i, i, i, w, i)", "printf('%x %X %#x %o %b', w, b, 1 + k, k, k)",
		"printf('%f %.1f %10.3e %g %G %,.2f %.2f', f, f, f, f, f, f * 1e6, d)", "printf('%2$s %1$s %3$d', dt, p, p)", "printf('%*d %.*f %c %lld', k, i, k, f, 65 + k, b)",
		"c GLOB '*o?t*'", "c GLOB '[a-n]*[!t]'", `s GLOB '*\%*'`, "s SIMILAR TO '.*a.'", "c NOT SIMILAR TO '[ns].*'", "s ^@ 'a'",
		"overlay(s PLACING c FROM 2 FOR k)", "overlay(c PLACING s FROM k)", "c COLLATE NOCASE = 'NORTH'", "s COLLATE NOACCENT < 'e'", "s COLLATE NOCASE.NOACCENT LIKE '%e%'",
		"c COLLATE NOCASE IN ('NORTH', 'East')", "c COLLATE NOCASE BETWEEN 'F' AND 'O'", "row_number() OVER (ORDER BY s COLLATE NOCASE, id)",
		"uuid_extract_version(uuid())", "uuid_extract_timestamp('0191f1a2-3b4c-7d5e-8f60-718293a4b5c6')", "rank_dense() OVER (ORDER BY i)",
		"regexp_extract(s, '(a+)(b)?', ['x', 'y'])::VARCHAR", "regexp_extract_all(s, '(a+)(b)?', ['x', 'y'])::VARCHAR", "regexp_extract(s, 'a', 'i')",
		"regexp_split_to_array(s, 'A', 'i')", "date_part(['year', 'dow'], ts)::VARCHAR", "date_part('julian', dt)", "time_bucket(INTERVAL 25 MINUTE, tm)",
		"try_strptime(n, ['%Y/%m/%d', '%Y-%m-%d'])", "fdiv(i, 4)", "pg_typeof(d)", "cast_to_type(k, e)", "CASE WHEN i > 99 THEN error(s) ELSE i END", "assert_true(id >= 0)",
		"regexp_extract(s, '(a)(b)?', 2)", "equi_width_bins(i, 100 + k, 7, false)", "equi_width_bins(13, 977, 10, true)", "equi_width_bins(0e0, 1e0, 4, false)", "equi_width_bins(0.1e0, 9.7e0, 7, true)",
		"path_join('/a/b', '../' || c, 'd.csv')", "path_join('s3://x/y', c || 'z/')", "hex(h)", "bin(h)", "gcd(h, w)", "lcm(w, i::HUGEINT)",
	} {
		if !e.agree(plain("id", call), "FROM t ORDER BY id") {
			t.Errorf("both engines refuse %s", call)
		}
	}
	for _, call := range []string{
		"sem(d)", "kurtosis_pop(i)", "geomean(abs(d) + 1)", "entropy(s)", "entropy(i)", "regr_count(d, i)", "regr_avgx(d, k)", "regr_avgy(d + 100, i)", "regr_sxx(d, i)",
		"regr_syy(d, i)", "regr_sxy(d, b)", "arg_min_null(s, id)", "arg_max_null(i, id)", "histogram(i)::VARCHAR", "histogram(c)::VARCHAR",
		"histogram(i, [3, -2, 0])::VARCHAR", "map_values(histogram(f, [0, 1.5]))", "histogram_exact(k, [1, 2, 9])::VARCHAR", "histogram_exact(c, ['north'])::VARCHAR",
		"‹approx_count_distinct(¦count(DISTINCT ›s)", "‹approx_quantile¦quantile_disc›(b, 0.3)",
	} {
		if !e.agree([]item{{sql: "p"}, {sql: call, tolerance: 1e-12}}, "FROM t GROUP BY p ORDER BY p") {
			t.Errorf("both engines refuse %s", call)
		}
	}
}

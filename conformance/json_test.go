package conformance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// documents have their numbers as DuckDB prints them, since Sumac keeps the digits.
var documents = []string{
	`null`, `true`, `0`, `-12`, `2.5`, `18446744073709551615`, `""`, `"12"`, `"\u00e9\n\"\/日本\ud83d\ude00\u001f"`, `"2025-03-04"`, `[]`, `{}`,
	` [ 1 , 2 , 3 ] `, `[-1, 1, null]`, `[[1, 2], [], [[3]]]`, `["a", 1.5, {"b": [true]}]`, `[{"a": 1, "b": "x"}, {"a": null}, {"c": 2.5}]`,
	`{"a": 1}`, `{"a": null, "b": {}}`, `{"b": 2, "a": {"b": [1, {"a": "deep"}], "c d": false}, "é": "x", "": 0}`,
	"{\n\t\"a\": [1, 2, {\"b\": 3}],\n\t\"\\u0062\": \"y\", \"a/b\": [], \"1\": \"one\"\n}",
}

var jsonPaths = []string{
	`$`, `a`, `b`, `é`, `1`, `c d`, `$.a`, `$.a.b`, `$.a."c d"`, `$[0]`, `$[2][0][0]`, `$[#-1]`, `$[-2]`, `$[#]`, `$[9]`, `$.a[2].b`, `$.a.b[1].a`, `$[0].a`,
	`/a/b/0`, `/0`, `/1`, `/a~1b`, `/01`,
}

// jsonTables makes j, of documents as text s and as JSON j, and p, of paths.
func jsonTables(t *testing.T) *engines {
	e := open(t)
	for name, values := range map[string][]string{"j": documents, "p": jsonPaths} {
		rows := []string{"(-1, NULL)"}
		for i, v := range values {
			rows = append(rows, fmt.Sprintf("(%d, '%s')", i, v))
		}
		columns := map[string]string{"j": "id, s, s::JSON AS j", "p": "id AS n, s AS path"}[name]
		create := "CREATE TABLE " + name + " AS SELECT " + columns + " FROM (VALUES " + strings.Join(rows, ", ") + ") v(id, s)"
		e.execSumac(create)
		e.execDuck(create)
	}
	return e
}

// asText compares calls by their text, since DuckDB's driver decodes JSON.
func (e *engines) asText(rest string, calls ...string) {
	e.t.Helper()
	for _, call := range calls {
		if !e.agree(plain("("+call+")::VARCHAR"), rest) {
			e.t.Errorf("both engines refuse %s %s", call, rest)
		}
	}
}

func TestJSONPaths(t *testing.T) {
	t.Parallel()
	e := jsonTables(t)
	for _, f := range strings.Fields("json_extract json_extract_string json_value json_exists json_type json_keys json_array_length") {
		e.asText("FROM j, p ORDER BY id, n", f+"(j, path)", f+"(s, path)")
		for _, path := range []string{`'$.a.b'`, `'$[*]'`, `'$.*'`, `'$[*].a'`, `'$..a'`, `'$.**'`, `'$..[0]'`, `'$.a[*]'`, `['a', '$[0]', '$.a.b']`} {
			e.asText("FROM j ORDER BY id", f+"(s, "+path+")")
		}
	}
	e.asText("FROM j ORDER BY id", "s->'a'->'b'->>0", "j->-1", "j->>(id % 3)", "j.a.b[0]", "j['a']", "j[1]", "json_extract_path(j, 'a')", "json_extract_path_text(j, 'b')")
}

func TestJSONFunctions(t *testing.T) {
	t.Parallel()
	e := jsonTables(t)
	calls := []string{
		"json(s)", "json_type(s)", "json_keys(j)", "json_array_length(j)", "json_valid(s)", "json_valid(s || '1')", "json_valid(substr(s, 2))", "json_pretty(j)", "json_normalize(j)",
		"json_strip_nulls(j)", "json_structure(j)", "to_json(j)", "to_json(s)", "json_quote(s)", "json_array(j, s, NULL)", "json_object('k', j, 'é\"', [j])",
		"try_cast(s || ']' AS JSON)", "j::VARCHAR", "length(j)", "j LIKE '%a%'", "upper(j)", "coalesce(j, '{}')", "j = '[]'",
		`from_json(j, '{"a": "INTEGER", "b": "VARCHAR"}')`, `to_json(from_json(s, '["DOUBLE"]'))`, `to_json(json_transform(j, '[{"a": "BOOLEAN", "b": "JSON"}]'))`,
		`from_json(j, '{"a": {"b": ["VARCHAR"]}}')`, `try(from_json_strict(j, '{"a": "BIGINT"}'))`, `try(json_transform_strict(j, '"INTEGER[]"'))`,
	}
	for _, typ := range []string{"BIGINT", "DOUBLE", "BOOLEAN", "DATE", "INTEGER[]", "VARCHAR[]", "INTEGER[][]", "STRUCT(a INTEGER)", "MAP(VARCHAR, VARCHAR)"} {
		calls = append(calls, "to_json(try(j::"+typ+"))")
	}
	e.asText("FROM j WHERE s IS DISTINCT FROM '2.5' ORDER BY id", calls...) // DuckDB rounds that to even
	column := regexp.MustCompile(`\b[js]\b`)
	for i, call := range calls {
		document := "'" + documents[len(documents)-1-i%8] + "'"
		e.asText("", column.ReplaceAllStringFunc(call, func(name string) string { return document + map[string]string{"j": "::JSON", "s": "::VARCHAR"}[name] }))
	}

	const pairs = "FROM j a, j b ORDER BY a.id, b.id"
	e.asText(pairs, "json_contains(a.j, b.j)", "json_merge_patch_diff(a.j, b.j)", "json_deep_merge(a.j, b.j)")
	// Unlike the RFC, DuckDB keeps the nulls of a patch that replaces something other than an object.
	e.asText("FROM j a, j b WHERE json_type(a.j) = 'OBJECT' OR b.s NOT LIKE '%null%' ORDER BY a.id, b.id", "json_merge_patch(a.j, b.j)", `json_merge_patch(a.j, b.j, '{"z": 1}')`)
	e.asText("FROM j, p ORDER BY id, n", "json_set(j, path, '[7]')", "json_insert(j, path, '7')", "json_replace(j, path, '7')", "json_remove(j, path)")
}

func TestValuesAsJSON(t *testing.T) {
	e, _ := randomTables(t)
	e.asText("FROM t ORDER BY id", "json_array(i, b, w, h, f, g, z, s, c, p, dt, ts, tm, iv)", "to_json({'a': [i, NULL], 'b': {'c': s}})", "to_json(MAP {id: [s]})",
		"to_json((i, s))", "row_to_json({'i': i})", "array_to_json([f])", "[dt]::JSON", "i::JSON", "json_object(coalesce(s, ''), i)", "to_json([s, c])::VARCHAR[]")
	e.asText("FROM t GROUP BY p ORDER BY p", "json_group_array(s)", "json_group_array([i])", "json_group_object(id, dt)", "json_group_structure(json_object(coalesce(c, 'k'), f))")
	e.asText("FROM t WHERE false", "json_group_array(s)", "json_group_object(id, s)")
}

func TestJSONAsRows(t *testing.T) {
	t.Parallel()
	e := jsonTables(t)
	columns := plain("j.id", "e.key", "e.value::VARCHAR", "e.type", "e.atom::VARCHAR", "e.id", "e.parent", "e.fullkey", "e.path")
	for _, call := range []string{"json_each(j)", "json_each(s, '$.a')", "json_tree(j)"} {
		if !e.agree(columns, "FROM j, "+call+" e ORDER BY j.id, e.id") {
			t.Errorf("both engines refuse %s", call)
		}
	}
}

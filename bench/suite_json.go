package main

import "fmt"

var jsonSuite = &suite{name: "json", title: "Grouping by fields of 2M JSON texts", target: 1.5, run: runJSON}

func runJSON(b *bench) error {
	rows := max(b.rows/5, 1)
	events := table{name: "events", rows: rows, sql: fmt.Sprintf(`SELECT json_object(
		'id', i, 'type', ['view', 'click', 'search', 'purchase', 'sign up'][pick(i, 0, 5)],
		'at', TIMESTAMP '2025-01-01' + to_seconds(pick(i, 1, 30000000)),
		'user', json_object('id', pick(i, 2, 100000), 'name', 'user ' || pick(i, 2, 100000), 'country', 'C' || pick(i, 3, 200)),
		'tags', list_transform(range(pick(i, 4, 4) - 1), lambda k: 'tag' || pick(i + k, 5, 50)),
		'amount', pick(i, 6, 100000) / 100, 'mobile', pick(i, 7, 2) = 1)::VARCHAR AS payload FROM range(%d) r(i)`, rows)}
	by := func(name, key, value string) query {
		return query{name: name, keys: 1, noPolars: true, sql: fmt.Sprintf("SELECT %s AS k, %s AS v FROM events GROUP BY k", key, value)}
	}
	return b.race([]table{events},
		by("by a field", "json_extract_string(payload, 'type')", "count(*)"),
		by("by a nested field", "json_extract_string(payload, '$.user.country')", "count(*)"),
		by("with a sum", "json_extract_string(payload, '$.user.country')", "sum(json_extract_string(payload, 'amount')::DECIMAL(12,2))"),
		by("by an element", "coalesce(json_extract_string(payload, '$.tags[0]'), '')", "count(*)"),
	)
}

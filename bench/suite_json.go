package main

import (
	"errors"
	"fmt"
)

var jsonSuite = &suite{name: "json", title: "Grouping by fields of 2M JSON texts", target: 1.5, run: runJSON}

func runJSON(b *bench) error {
	rows := max(b.rows/5, 1)
	events := table{name: "events", rows: rows, sql: fmt.Sprintf(`SELECT json_object(
		'id', i, 'type', ['view', 'click', 'search', 'purchase', 'sign up'][pick(i, 0, 5)],
		'at', TIMESTAMP '2025-01-01' + to_seconds(pick(i, 1, 30000000)),
		'user', json_object('id', pick(i, 2, 100000), 'name', 'user ' || pick(i, 2, 100000), 'country', 'C' || pick(i, 3, 200)),
		'tags', list_transform(range(pick(i, 4, 4) - 1), lambda k: 'tag' || pick(i + k, 5, 50)),
		'amount', pick(i, 6, 100000) / 100, 'mobile', pick(i, 7, 2) = 1)::VARCHAR AS payload FROM range(%d) r(i)`, rows)}
	// No two of these are likely to have the same keys in the same order.
	varied := table{name: "varied", rows: rows, sql: fmt.Sprintf(`SELECT '{' || array_to_string(list_transform(range(pick(i, 0, 12)),
		lambda k: printf('"key%%d": %%s, ', pick(i + k * 7919, 1, 300), ['12', '"some text"', '-0.25', '[1, 2]', '{"x": null}'][pick(i + k * 7919, 2, 5)])), '')
		|| '"type": "T' || pick(i, 3, 50) || '"}' AS payload FROM range(%d) r(i)`, rows)}
	by := func(name, key, value string) query {
		return query{name: name, keys: 1, noPolars: true, sql: fmt.Sprintf("SELECT %s AS k, %s AS v FROM events GROUP BY k", key, value)}
	}
	err := b.race([]table{events},
		by("by a field", "json_extract_string(payload, 'type')", "count(*)"),
		by("by a nested field", "json_extract_string(payload, '$.user.country')", "count(*)"),
		by("with a sum", "json_extract_string(payload, '$.user.country')", "sum(json_extract_string(payload, 'amount')::DECIMAL(12,2))"),
		by("by an element", "coalesce(json_extract_string(payload, '$.tags[0]'), '')", "count(*)"),
	)
	return errors.Join(err, b.race([]table{varied}, query{
		name: "of varied keys", keys: 1, noPolars: true, target: 1,
		sql: "SELECT json_extract_string(payload, 'type') AS k, count(*) AS v FROM varied GROUP BY k",
	}))
}

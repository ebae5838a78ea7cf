package main

import "fmt"

var nestedSuite = &suite{name: "nested", title: "Grouping 10M elements of lists, from Parquet", target: 1.5, run: runNested}

func runNested(b *bench) error {
	rows := max(b.rows/4, 1) // of four elements on average
	t := table{name: "orders", rows: rows, sql: fmt.Sprintf(`SELECT i AS id, {'country': 'C' || pick(i, 0, 200), 'name': 'user ' || pick(i, 1, 1000000)} AS customer,
		list_transform(places, lambda k: 'tag' || pick(k, 2, 1000)) AS tags,
		list_transform(places, lambda k: pick(k, 3, 100000)) AS codes,
		list_transform(places, lambda k: {'sku': 'sku' || pick(k, 4, 10000), 'quantity': pick(k, 5, 9),
			'price': (pick(k, 6, 100000) / 100)::DECIMAL(9,2), 'note': 'note ' || pick(k, 7, 100000000)}) AS items
		FROM (SELECT i, range(i * 8, i * 8 + pick(i, 8, 9) - 1) AS places FROM range(%d) r(i))`, rows)}
	if err := b.generate(t); err != nil {
		return err
	}
	of := func(name, sql string) query {
		return query{name: name, keys: 1, noPolars: true, sql: fmt.Sprintf(sql, "read_parquet("+quote(b.path(t))+")")}
	}
	// DuckDB is much faster with unnest in a select list than in FROM.
	return b.race(nil,
		of("by text", "SELECT tag, count(*) AS n FROM (SELECT unnest(tags) AS tag FROM %s) GROUP BY tag"),
		of("by integer", "SELECT code, count(*) AS n FROM (SELECT unnest(codes) AS code FROM %s) GROUP BY code"),
		of("by a field", "SELECT item.sku AS sku, sum(item.quantity * item.price) AS total FROM (SELECT unnest(items) AS item FROM %s) GROUP BY sku"),
		of("by the row's field", "SELECT country, sum(item.price) AS total FROM (SELECT customer.country AS country, unnest(items) AS item FROM %s) GROUP BY country"),
		of("lambda and list_sum", "SELECT len(items) AS n, sum(list_sum([x.price FOR x IN items IF x.quantity > 2])) AS total FROM %s GROUP BY n"),
	)
}

package main

import (
	"fmt"
	"slices"
)

var keysSuite = &suite{
	name: "keys", title: "Keys with no small range: random 64-bit ids, 36-character strings, Zipf skew",
	meanTarget: 3, target: 1.5, run: runKeys,
}

func runKeys(b *bench) error {
	for _, groups := range slices.Compact([]int{1000, b.rows / 100, b.rows / 2}) {
		in := " " + brief(groups)
		sums := func(key string) string {
			return fmt.Sprintf("SELECT %[1]s, sum(normal) AS s, avg(lognormal) AS a FROM x GROUP BY %[1]s", key)
		}
		err := b.race([]table{keysTable(b.rows, groups)},
			query{name: "ids" + in, keys: 1, sql: sums("id")},
			query{name: "strings" + in, keys: 1, sql: sums("label")},
			query{name: "zipf" + in, keys: 1, sql: sums("zipf")},
			query{name: "filter" + in, keys: 1, sql: "SELECT id, sum(lognormal) AS s FROM x WHERE normal > 0.5 GROUP BY id"},
			query{name: "p99" + in, keys: 1, sql: "SELECT zipf, quantile_cont(lognormal, 0.99) AS p FROM x GROUP BY zipf"},
			query{name: "distinct" + in, keys: 1, sql: "SELECT id, count(DISTINCT item) AS n FROM x GROUP BY id"},
			query{name: "top 10" + in, keys: 1, sql: "SELECT id, sum(lognormal) AS s FROM x GROUP BY id ORDER BY s DESC LIMIT 10"},
		)
		if err != nil {
			return err
		}
	}
	return b.race([]table{ordersTable(b.rows)},
		query{name: "skewed users", keys: 1, sql: "SELECT who, sum(price) AS s, count(*) AS n FROM x GROUP BY who"},
		query{name: "top user and URL", keys: 2, sql: "SELECT who, url, sum(units) AS s FROM x GROUP BY who, url ORDER BY s DESC, who, url LIMIT 10"},
		query{name: "top user and phrase", keys: 2, sql: "SELECT who, phrase, count(*) AS n FROM x GROUP BY who, phrase ORDER BY n DESC, who, phrase LIMIT 10"},
		query{name: "filtered products", keys: 1, sql: "SELECT shop, sum(price * rate) AS s FROM x WHERE units > 2 GROUP BY shop"},
		query{name: "users by shop", keys: 1, sql: "SELECT shop, count(DISTINCT who) AS n FROM x GROUP BY shop"},
		query{name: "p99 by shop", keys: 1, sql: "SELECT shop, quantile_cont(price, 0.99) AS p FROM x GROUP BY shop"})
}

// ordersTable has skew in every key, and heavy tails and NULLs in its doubles.
func ordersTable(rows int) table {
	return table{name: "x", rows: rows, sql: fmt.Sprintf(`SELECT scatter(floor(pow(%[1]d, unit(i, 0)))) AS who, floor(pow(3000, unit(i, 1)))::INTEGER AS shop,
		'https://shop.example/item/' || md5(floor(pow(%[2]d, unit(i, 2)))::VARCHAR) AS url,
		CASE WHEN pick(i, 3, 8) = 1 THEN 'find ' || floor(pow(%[1]d, unit(i, 4))) ELSE '' END AS phrase, pick(i, 5, 9) AS units,
		CASE WHEN pick(i, 6, 20) > 1 THEN exp(2 * gauss(i, 7)) END AS price, CASE WHEN pick(i, 9, 20) > 1 THEN exp(gauss(i, 10)) END AS rate
		FROM range(%[3]d) t(i)`, rows/100*7, rows/50, rows)}
}

// keysTable gives every id and label at least one row. A rank whose logarithm
// is uniform follows Zipf's law with exponent 1, and leaves some ranks unused.
func keysTable(rows, groups int) table {
	return table{
		name: "x", rows: rows, enums: []string{"label"},
		sql: fmt.Sprintf(`SELECT scatter(g) AS id, md5(g::VARCHAR)::UUID::VARCHAR AS label, scatter(floor(pow(%[2]d, unit(i, 1)))) AS zipf,
			gauss(i, 2) AS normal, exp(2 * gauss(i, 4)) AS lognormal, pick(i, 6, 10000) AS item
			FROM (SELECT i, CASE WHEN i < %[2]d THEN i + 1 ELSE pick(i, 0, %[2]d) END AS g FROM range(%[1]d) t(i))`, rows, groups),
		widths: map[string]int{"id": 8, "label": widthOf(groups), "zipf": 8, "normal": 8, "lognormal": 8, "item": 2},
	}
}

package main

import "fmt"

var windowSuite = &suite{name: "window", title: "Window functions and ORDER BY", target: 2, run: runWindow}

func runWindow(b *bench) error {
	t := table{
		name: "x", rows: b.rows, widths: map[string]int{"i": 4, "t": 8, "account": 4, "v": 8},
		sql: fmt.Sprintf("SELECT i, scatter(i) AS t, pick(i, 0, %d) AS account, unit(i, 1) * 100 AS v FROM range(%d) r(i)", b.rows/100, b.rows),
	}
	over := func(call, window string) string {
		return fmt.Sprintf("SELECT i, %s OVER (%s) AS w FROM x", call, window)
	}
	moving := func(call string, rows int) string {
		return over(call, fmt.Sprintf("ORDER BY i ROWS %d PRECEDING", rows-1))
	}
	second := b.secondSumac(b.threads, t)
	defer second.close()
	queries := []query{
		{name: "running sum", sql: over("sum(v)", "ORDER BY i ROWS UNBOUNDED PRECEDING")},
		{name: "running sum, unsorted", sql: over("sum(v)", "ORDER BY t")},
		{name: "running sum by account", sql: over("sum(v)", "PARTITION BY account ORDER BY i")},
		{name: "moving average", sql: moving("avg(v)", 1000)},
		{name: "moving stddev", sql: moving("stddev(v)", 1000)},
		{name: "long frame", sql: moving("avg(v)", 100_000), against: second.contender("100 rows", running(moving("avg(v)", 100))), target: 1 / 1.5},
		{name: "top 2 by account", sql: "SELECT i, account, v FROM x QUALIFY row_number() OVER (PARTITION BY account ORDER BY v DESC) <= 2"},
		{name: "ORDER BY", sql: "SELECT i, v FROM x ORDER BY v", target: 1},
	}
	for i := range queries {
		queries[i].keys, queries[i].noPolars = 1, true
	}
	return b.race([]table{t}, queries...)
}

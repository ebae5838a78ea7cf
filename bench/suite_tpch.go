package main

import (
	"errors"
	"fmt"
	"maps"
)

var tpchSuite = &suite{name: "tpch", title: "TPC-H queries 1 and 6 at scale 1, and a star join", target: 2, run: runTPCH}

// The dates are those that the specification's intervals give.
const (
	tpchQ1 = `SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty, sum(l_extendedprice) AS sum_base_price,
		sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price, sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
		avg(l_quantity) AS avg_qty, avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc, count(*) AS count_order
		FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus`
	tpchQ6 = `SELECT sum(l_extendedprice * l_discount) AS revenue FROM lineitem
		WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01' AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24`
)

func runTPCH(b *bench) error {
	decimals := lineitem(b.rows)
	if err := b.generate(decimals); err != nil {
		return err
	}
	const cents = 1e-5 // Polars rounds each product of decimals to cents
	return errors.Join(
		b.race([]table{decimals},
			query{name: "q1 DECIMAL", keys: 2, sql: tpchQ1, tolerance: cents},
			query{name: "q6 DECIMAL", sql: tpchQ6, tolerance: cents}),
		b.race([]table{asDoubles(decimals, b.path(decimals))},
			query{name: "q1 DOUBLE", keys: 2, sql: tpchQ1, target: 3},
			query{name: "q6 DOUBLE", sql: tpchQ6}),
		starJoin(b))
}

func starJoin(b *bench) error {
	shops := b.rows / 100
	return b.race([]table{
		{
			name: "sale", rows: b.rows, widths: map[string]int{"shop": widthOf(shops), "amount": 8},
			sql: fmt.Sprintf("SELECT pick(i, 0, %d) AS shop, round(unit(i, 1) * 100, 2) AS amount FROM range(%d) t(i)", shops, b.rows),
		},
		{
			name: "shops", rows: shops, enums: []string{"region"},
			sql: fmt.Sprintf("SELECT (i + 1)::INTEGER AS id, printf('region %%03d', pick(i, 2, 100)) AS region FROM range(%d) t(i)", shops),
		},
	}, query{name: "star join", keys: 1, sql: "SELECT region, sum(amount) AS total, count(*) AS n FROM sale JOIN shops ON sale.shop = shops.id GROUP BY region"})
}

// lineitem is at scale 1 for the standard rows.
func lineitem(rows int) table {
	return table{
		name: "lineitem", rows: rows / 10 * 6, enums: []string{"l_returnflag", "l_linestatus"},
		setup:  fmt.Sprintf("CALL dbgen(sf = %g);", float64(rows)/standardRows),
		sql:    "SELECT l_returnflag, l_linestatus, l_shipdate, l_quantity, l_extendedprice, l_discount, l_tax FROM lineitem",
		widths: map[string]int{"l_returnflag": 1, "l_linestatus": 1, "l_shipdate": 2, "l_quantity": 2, "l_extendedprice": 4, "l_discount": 1, "l_tax": 1},
	}
}

// asDoubles is lineitem, read from its file, with its decimals cast.
func asDoubles(t table, path string) table {
	t.setup, t.sql = "", "SELECT l_returnflag, l_linestatus, l_shipdate, COLUMNS('quantity|price|discount|tax')::DOUBLE FROM "+quote(path)
	t.widths = maps.Clone(t.widths)
	maps.Copy(t.widths, map[string]int{"l_quantity": 1, "l_extendedprice": 8}) // the others have few values, and are coded
	return t
}

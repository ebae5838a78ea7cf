package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A tpc is a benchmark whose data and queries come from one of DuckDB's generators.
type tpc struct{ generator, queries string }

var tpcH = tpc{"dbgen", "tpch_queries"}

var tpcSuites = []*suite{
	{name: "tpc-h", title: "TPC-H, all 22 queries at scale 1", meanTarget: 2.5, target: 1, run: tpcH.run},
	{name: "tpc-ds", title: "TPC-DS, all 99 queries at scale 1", meanTarget: 2, target: 0.7, run: tpc{"dsdgen", "tpcds_queries"}.run},
}

func (s tpc) run(b *bench) error {
	tables, queries, err := s.prepare(b)
	if err != nil {
		return err
	}
	return b.race(tables, queries...)
}

// prepare generates the tables, and returns them with the queries.
func (s tpc) prepare(b *bench) (tables []table, queries []query, err error) {
	duck, err := openDuck(b.ctx, b.threads)
	if err != nil {
		return nil, nil, err
	}
	defer duck.close()
	if err := duck.exec("CALL " + s.generator + "(sf = 0)"); err != nil {
		return nil, nil, err
	}
	names, err := duck.texts("SHOW TABLES")
	if err != nil {
		return nil, nil, err
	}
	texts, err := duck.texts("SELECT query FROM " + s.queries + "() ORDER BY query_nr")
	if err != nil {
		return nil, nil, err
	}
	const leastScale = 0.01 // dsdgen crashes at a tenth of it
	setup := fmt.Sprintf("CALL %s(sf = %g);", s.generator, max(leastScale, float64(b.rows)/standardRows))
	for _, name := range names {
		tables = append(tables, table{name: name, rows: b.rows, setup: setup, sql: "FROM " + name})
	}
	if err := b.generateTogether(tables); err != nil {
		return nil, nil, err
	}
	for i, text := range texts {
		q := query{name: fmt.Sprint("q", i+1), sql: strings.TrimRight(text, "; \n"), noPolars: true}
		if strings.Contains(strings.ToLower(text), "round(") {
			q.tolerance = 1e-3 // DuckDB rounds a double, and so loses a cent at some ties
		}
		queries = append(queries, q)
	}
	return tables, queries, nil
}

// generateTogether is generate for tables with one setup, which runs once.
func (b *bench) generateTogether(tables []table) error {
	if !slices.ContainsFunc(tables, func(t table) bool { _, err := os.Stat(b.path(t)); return err != nil }) {
		return nil
	}
	duck, err := openDuck(b.ctx, b.threads)
	if err != nil {
		return err
	}
	defer duck.close()
	err = duck.exec(tables[0].setup)
	for i := 0; i < len(tables) && err == nil; i++ {
		err = cached(b.path(tables[i]), func(draft string) error { return duck.exec(tables[i].copyTo(draft)) })
	}
	return err
}

// texts returns the one column of a query.
func (e *duckEngine) texts(sql string) (texts []string, err error) {
	rows, err := e.db.QueryContext(e.ctx, sql)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Err(), rows.Close()) }()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

package main

import (
	"errors"
	"fmt"
	"sync"
)

var (
	keylessSuite = &suite{name: "keyless", title: "Aggregates with no key, beside a plain vector pass over the same bytes", target: 1 / 1.2, run: runKeyless}
	spreadSuite  = &suite{name: "spread", title: "Sums of widely spread doubles, beside those of narrow ones", run: runSpread}
	scalingSuite = &suite{name: "scaling", title: "More threads, and ten times the rows", run: runScaling}
)

// narrowTable has a few of the H2O columns, with a fixed number of groups at any length.
func narrowTable(rows int) table {
	return table{
		name: "x", rows: rows, widths: map[string]int{"id4": 1, "id6": 4, "v3": 8},
		sql: fmt.Sprintf("SELECT pick(i, 3, 100) AS id4, pick(i, 5, 100000) AS id6, round(unit(i, 8) * 100, 6) AS v3 FROM range(%d) t(i)", rows),
	}
}

// lazy defers a set-up that a filter, or a run that only prepares, may not need.
type lazy[T interface{ close() }] struct {
	open   func() (T, error)
	value  T
	opened bool
}

func (l *lazy[T]) contender(label string, run func(T) (float64, error)) *contender {
	return &contender{label, func() (_ float64, err error) {
		if !l.opened {
			if l.value, err = l.open(); err != nil {
				return 0, err
			}
			l.opened = true
		}
		return run(l.value)
	}}
}

func (l *lazy[T]) close() {
	if l.opened {
		l.value.close()
	}
}

// secondSumac is another database to set the one under test beside.
func (b *bench) secondSumac(threads int, t table) *lazy[*sumacEngine] {
	return &lazy[*sumacEngine]{open: func() (*sumacEngine, error) {
		e, err := openSumac(b.ctx, threads)
		if err != nil {
			return nil, err
		}
		if err := e.load(t, b.path(t)); err != nil {
			e.close()
			return nil, err
		}
		return e, nil
	}}
}

func running(sql string) func(*sumacEngine) (float64, error) {
	return func(e *sumacEngine) (float64, error) { return e.run(query{sql: sql}) }
}

func runKeyless(b *bench) error {
	return errors.Join(
		keylessScans(b, narrowTable(2*b.rows)),
		keylessScans(b, narrowTable(10*b.rows)),
		b.race([]table{narrowTable(b.rows)}, query{name: "stddev " + brief(b.rows), sql: "SELECT stddev(v3) AS sd FROM x", target: 1 / 1.25}),
	)
}

func keylessScans(b *bench, t table) error {
	tables := []table{t}
	plain := &lazy[*plainPass]{open: func() (*plainPass, error) { return newPlainPass(scanned(tables, "x id4 v3")) }}
	defer plain.close()
	queries := []query{
		{name: "sum", sql: "SELECT sum(v3) FROM x"},
		{name: "avg", sql: "SELECT avg(v3) FROM x"},
		{name: "min, max", sql: "SELECT min(v3), max(v3) FROM x"},
		{name: "all four", sql: "SELECT sum(v3), avg(v3), min(v3), max(v3) FROM x"},
		{name: "sum, WHERE", sql: "SELECT sum(v3) FROM x WHERE id4 > 50"},
		{name: "all four, WHERE", sql: "SELECT sum(v3), avg(v3), min(v3), max(v3) FROM x WHERE id4 > 50"},
		{name: "sum, first, last", sql: "SELECT sum(v3), first(v3), last(v3) FROM x",
			duck: "SELECT sum(v3), arg_min(v3, file_row_number), arg_max(v3, file_row_number) FROM x"},
		{name: "sum(x + 1.3)", sql: "SELECT sum(v3 + 1.3) FROM x"},
	}
	for i, q := range queries {
		bytes := scanned(tables, q.sql)
		queries[i].name += " " + brief(t.rows)
		queries[i].against = plain.contender("plain pass", func(p *plainPass) (float64, error) { return p.run(bytes, b.threads) })
	}
	return b.race(tables, queries...)
}

func runSpread(b *bench) error {
	t := table{
		name: "x", rows: b.rows, widths: map[string]int{"few": 1, "many": 4, "decades": 8, "whole": 8},
		sql: fmt.Sprintf(`SELECT pick(i, 0, 100) AS few, pick(i, 1, 100000) AS many, round(unit(i, 2) * 100, 6) AS narrow,
			sign * pow(10, unit(i, 3) * 30 - 15) AS decades, sign * (1 + unit(i, 4)) * pow(2, pick(i, 5, 2075) - 1075) AS whole
			FROM (SELECT i, pick(i, 6, 2) * 2 - 3 AS sign FROM range(%d) t(i))`, b.rows),
	}
	second := b.secondSumac(b.threads, t)
	defer second.close()
	var queries []query
	for _, key := range [][2]string{{"few", "100 groups"}, {"many", "100k groups"}} {
		sum := func(column string) string {
			return fmt.Sprintf("SELECT %[1]s, sum(%[2]s) FROM x GROUP BY %[1]s", key[0], column)
		}
		narrow := second.contender("narrow", running(sum("narrow")))
		queries = append(queries,
			query{name: "30 decades, " + key[1], keys: 1, sql: sum("decades"), against: narrow, target: 1 / 2.5},
			query{name: "whole range, " + key[1], keys: 1, sql: sum("whole"), against: narrow, target: 1.0 / 8})
	}
	return b.race([]table{t}, queries...)
}

func runScaling(b *bench) error { return errors.Join(moreThreads(b), moreRows(b)) }

func moreThreads(b *bench) error {
	t := table{
		name: "x", rows: b.rows, widths: map[string]int{"month": 1, "city": 2, "customer": 4},
		sql: fmt.Sprintf("SELECT pick(i, 0, 12) AS month, 'city ' || pick(i, 1, 1000) AS city, pick(i, 2, 100000) AS customer FROM range(%d) t(i)", b.rows),
	}
	single := b.secondSumac(1, t)
	defer single.close()
	count := func(name, key string) query {
		sql := fmt.Sprintf("SELECT %[1]s, count(*) FROM x GROUP BY %[1]s", key)
		return query{name: name, keys: 1, sql: sql, against: single.contender("one thread", running(sql)), target: 0.9 * float64(b.threads)}
	}
	many := count("count by 100k integers", "customer")
	if err := b.race([]table{t}, count("count by 12 integers", "month"), count("count by 1,000 strings", "city"), many); err != nil {
		return err
	}
	if b.threads == 1 || b.other != "" || b.prepareOnly {
		return nil
	}
	return errors.Join(b.generate(t), serialPart(b, t, many), sideBySide(b, t, count("", "month")))
}

// sideBySide runs a query on one thread in as many databases as there are threads,
// all at once. They share nothing, so this is the most that the machine can give.
func sideBySide(b *bench, t table, q query) error {
	const name = "separate databases, by 12 integers"
	if !b.wanted(name) {
		return nil
	}
	var runs []*contender
	for range b.threads {
		db := b.secondSumac(1, t)
		defer db.close()
		runs = append(runs, db.contender(sumacName, running(q.sql)))
	}
	together := contender{sumacName, func() (float64, error) {
		elapsed, err := timed(func() error {
			errs := make([]error, len(runs))
			var wg sync.WaitGroup
			for i, c := range runs {
				wg.Go(func() { _, errs[i] = c.run() })
			}
			wg.Wait()
			return errors.Join(errs...)
		})
		return elapsed / float64(b.threads), err
	}}
	figures, err := b.alternate(together, *q.against)
	b.record(row{Name: name, Unit: seconds, Figures: figures}, err)
	return b.ctx.Err()
}

// serialPart, unlike a speed-up, does not depend on whether the machine's cores slow each other.
func serialPart(b *bench, t table, q query) error {
	r := row{Name: "serial part of the last", Unit: seconds}
	if !b.wanted(r.Name) {
		return nil
	}
	all := b.secondSumac(b.threads, t)
	defer all.close()
	err := b.serialShare(&r, all.contender(sumacName, running(q.sql)).run)
	b.record(r, err)
	return b.ctx.Err()
}

func moreRows(b *bench) error {
	small := narrowTable(b.rows)
	if err := b.generate(small); err != nil {
		return err
	}
	tenth := b.secondSumac(b.threads, small)
	defer tenth.close()
	sum := func(groups, key string) query {
		sql := fmt.Sprintf("SELECT %[1]s, sum(v3) FROM x GROUP BY %[1]s", key)
		name := fmt.Sprintf("%s rows, %s groups", brief(10*b.rows), groups)
		return query{name: name, keys: 1, sql: sql, against: tenth.contender(brief(b.rows)+" rows", running(sql)), target: 1.0 / 11}
	}
	return b.race([]table{narrowTable(10 * b.rows)}, sum("100", "id4"), sum("100k", "id6"))
}

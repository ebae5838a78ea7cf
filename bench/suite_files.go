package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

var (
	filesSuite = &suite{name: "files", title: "Straight from the H2O files: 500 MB of CSV, and Parquet", target: 1.5, run: runFiles}
	startSuite = &suite{name: "start", title: "Start-up and a query on a 1,000-row CSV file", target: 1, commands: true, run: runStart}
)

// fileQuery groups a file of H2O data.
func fileQuery(key, source string) string {
	return fmt.Sprintf("SELECT %[1]s, sum(v1) AS v1, avg(v3) AS v3 FROM %[2]s GROUP BY %[1]s", key, source)
}

func runFiles(b *bench) error {
	t := plainH2O.table(b.rows)
	path, err := b.csv(t, 1)
	if err != nil {
		return err
	}
	csv, parquet := "read_csv("+quote(path)+")", "read_parquet("+quote(b.path(t))+")"
	err = b.race(nil,
		query{name: "CSV by id1", keys: 1, sql: fileQuery("id1", csv), target: 2.5},
		query{name: "CSV by id3", keys: 1, sql: fileQuery("id3", csv), target: 2.5},
		query{name: "Parquet by id1", keys: 1, sql: fileQuery("id1", parquet), target: 3},
		query{name: "Parquet by id3", keys: 1, sql: fileQuery("id3", parquet), target: 3},
		query{name: "load CSV", keys: 6, sql: "SELECT * FROM " + csv, load: true},
		query{name: "load Parquet", keys: 6, sql: "SELECT * FROM " + parquet, load: true, target: 1.2},
	)
	return errors.Join(err, smallFiles(b, "CSV"), smallFiles(b, "Parquet"))
}

// smallFiles sets a folder beside one with a tenth as many files of the same size.
func smallFiles(b *bench, format string) error {
	count := max(b.rows/20_000, 1)
	name := fmt.Sprintf("%d small %s files", 10*count, format)
	if !b.wanted(name) {
		return nil
	}
	few, err := b.folder(format, count)
	if err != nil {
		return err
	}
	many, err := b.folder(format, 10*count)
	if err != nil {
		return err
	}
	second := &lazy[*sumacEngine]{open: func() (*sumacEngine, error) { return openSumac(b.ctx, b.threads) }}
	defer second.close()
	tenth := second.contender(fmt.Sprint(count, " files"), running(fileQuery("id1", quote(few))))
	return b.race(nil, query{
		name: name, keys: 1, against: tenth, target: 1.0 / 10,
		sql: fileQuery("id1", quote(many)), duck: fileQuery("id1", quote(filepath.Join(many, "*."+strings.ToLower(format)))),
	})
}

func runStart(b *bench) error {
	const name, allowed = "CPU time", 0.015
	path, err := b.csv(plainH2O.table(1000), 1)
	if err != nil || b.prepareOnly || !b.wanted(name) {
		return err
	}
	figures, err := b.alternate(contender{sumacName, func() (float64, error) {
		c, err := b.sumacChild(nil, fileQuery("id1", quote(path)))
		return c.cpu, err
	}})
	if err == nil {
		figures = append(figures, one("allowed", allowed))
	}
	b.record(row{Name: name, Unit: seconds, Figures: figures}, err)
	return nil
}

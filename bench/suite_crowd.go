package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

const crowdThreads = 64

var crowdSuite = &suite{name: "crowd", title: "64 threads, beside one for each core", commands: true, run: runCrowd}

// runCrowd looks for what a large machine would suffer from: work and memory that grow with the threads.
// Where there are fewer cores than threads, it cannot show how long those would wait for each other.
func runCrowd(b *bench) error {
	t := plainH2O.table(b.rows)
	if err := b.generate(t); err != nil || b.prepareOnly {
		return err
	}
	x := quote(b.path(t))
	for _, q := range []query{
		{name: "100 groups", sql: fileQuery("id1", x)},
		{name: "100k groups of text", sql: fileQuery("id3", x)},
		{name: "100k groups of integers", sql: fileQuery("id6", x)},
		{name: "10M groups", sql: "SELECT id1, id4, id5, id6, sum(v3) AS s FROM " + x + " GROUP BY ALL"},
		{name: "medians", sql: "SELECT id4, id5, median(v3) AS m FROM " + x + " GROUP BY ALL"},
		{name: "join", sql: fmt.Sprintf("SELECT id4, sum(v3 * w) AS s FROM %[1]s JOIN (SELECT id6, max(v1) AS w FROM %[1]s GROUP BY id6) USING (id6) GROUP BY id4", x)},
	} {
		if b.wanted(q.name+": CPU", q.name+": peak") {
			b.crowded(q.name, "SELECT count(*), sum(hash(t)) FROM ("+q.sql+") t")
		}
	}
	return b.ctx.Err()
}

func (b *bench) crowded(name, sql string) {
	var peaks [2]float64
	var answers [2]string
	side := func(i int, label string, threads int) contender {
		return contender{label, func() (float64, error) {
			defer os.Unsetenv("GOMAXPROCS") //nolint:errcheck // the name is valid
			err := os.Setenv("GOMAXPROCS", fmt.Sprint(threads))
			c, failure := b.sumacChild(nil, "--threads", fmt.Sprint(threads), sql)
			peaks[i], answers[i] = max(peaks[i], c.peak), c.output
			return c.cpu, cmp.Or(err, failure)
		}}
	}
	few := fmt.Sprint(b.threads, " threads")
	figures, err := b.alternate(side(0, sumacName, crowdThreads), side(1, few, b.threads))
	if err == nil && answers[0] != answers[1] {
		err = errors.New("the answers differ")
	}
	b.record(row{Name: name + ": CPU", Unit: seconds, Figures: figures, Target: 0.5}, err)
	b.record(row{Name: name + ": peak", Unit: resident, Figures: []figure{one(sumacName, peaks[0]), one(few, peaks[1])}, Target: 0.25}, err)
}

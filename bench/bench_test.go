package main

import (
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

// The in-process suites run at a tiny size, so that their queries stay valid in
// each engine and the engines keep agreeing. Left out are those whose queries
// another suite has, or the module conformance.
func TestSuitesAgree(t *testing.T) {
	opts := options{rows: 10_000, runs: 1, threads: 2, cache: t.TempDir(), python: "python3"}
	chosen := slices.DeleteFunc(inProcess(suites), func(s *suite) bool {
		return s.name != "h2o" && (testing.Short() || slices.Contains(h2oSuites, s) || slices.Contains(tpcSuites, s))
	})
	ended := 0
	err := runSuites(t.Context(), opts, chosen, func(r *result) error {
		if ended++; r.mean() == 0 {
			t.Errorf("%s has a row with no ratio", r.Suite)
		}
		return nil
	})
	if err != nil || ended != len(chosen) {
		t.Errorf("%d of %d suites gave results: %v", ended, len(chosen), err)
	}
}

func TestRowsWithoutPeersAreChecked(t *testing.T) {
	idle := &contender{"nothing", func() (float64, error) { return 1, nil }}
	s := &suite{name: "wrong", run: func(b *bench) error {
		return b.race([]table{narrowTable(1000)}, query{name: "sum", sql: "SELECT sum(v3) FROM x", duck: "SELECT sum(v3) + 1 FROM x", against: idle})
	}}
	err := runSuites(t.Context(), options{runs: 1, threads: 1, cache: t.TempDir()}, []*suite{s}, func(*result) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "disagrees") {
		t.Errorf("with a wrong answer: %v", err)
	}
}

func TestDigestTellsAnswersApart(t *testing.T) {
	duck, err := openDuck(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	defer duck.close()
	of := func(sql string) digest {
		d, err := duck.digest("("+sql+" FROM range(1000) t(i))", 2)
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	want := of("SELECT i AS k, 'a' AS s, i / 4 AS v")
	for sql, same := range map[string]bool{
		"SELECT (999 - i)::INTEGER, 'a'::ENUM('a'), ((999 - i) / 4)::DECIMAL(9, 2)": true,
		"SELECT i, 'a', i / 4 * (1 + 1e-14)":                                        true,
		"SELECT i, 'a', (999 - i) / 4":                                              false,
		"SELECT i, 'b', i / 4":                                                      false,
		"SELECT i, 'a', i / 4 + (i = 7)::INTEGER":                                   false,
		"SELECT i, 'a', nullif(i, 7) / 4":                                           false,
		"SELECT unnest([i, i]), 'a', i / 8":                                         false,
	} {
		if err := of(sql).differs(want, usualTolerance); (err == nil) != same {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func sample() *result {
	race := func(name string, ours, duck, polars float64) row {
		return row{
			Name: name, Unit: seconds, Target: 2, Bytes: 1e8, Bandwidth: 1e10,
			Figures: []figure{{sumacName, []float64{2 * ours, ours}}, one(duckName, duck), one(polarsName, polars)},
		}
	}
	return &result{Suite: "h2o", Threads: 2, Rows: []row{race("q1", 0.01, 0.08, 0.2), race("a<b", 0.2, 0.4, 0.1)}}
}

func TestReportShowsLosses(t *testing.T) {
	var sum summary
	r := sample()
	r.Rows = append(r.Rows, row{Name: "peak", Unit: resident, Target: 1, Figures: []figure{one(sumacName, 3e6), one("allowed", 2e6)}},
		row{Name: "wrong", Problem: "disagrees"})
	sum.add(suites[0], r)
	sum.add(suites[1], nil)
	got := sum.markdown()
	for _, want := range []string{
		"| 2 | **2.0x** | 0.5x | 8.0x |", "wrong **failed**; a<b 0.50x.", "| peak | 3 MB | allowed: 2 MB |", "Not measured: `" + suites[1].name,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	if page := splice(splice("intro\n", "old\n")+"outro\n", "new\n"); page != "intro\n"+openMark+"\nnew\n"+closeMark+"outro\n" {
		t.Errorf("spliced to %q", page)
	}
	var svg struct {
		Bars []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(chart(suites[0], sample())), &svg); err != nil || len(svg.Bars) != 1+6 {
		t.Errorf("the chart has %d rectangles: %v", len(svg.Bars), err)
	}
}

func TestFloors(t *testing.T) {
	f, r := floors{}, sample()
	if err := f.check(r); err == nil || !strings.Contains(err.Error(), "h2o/q1 has no entry") {
		t.Errorf("with no entries: %v", err)
	}
	f.set(r)
	if err := f.check(r); err != nil || math.Abs(f["h2o"]["q1"]-6) > 1e-3 {
		t.Errorf("floors %v: %v", f, err)
	}
	r.Rows[0].Figures[0] = one(sumacName, 0.02)
	if err := f.check(r); err == nil || !strings.Contains(err.Error(), "below its floor") {
		t.Errorf("at half the speed: %v", err)
	}
	r.Rows[0].Bandwidth /= 2
	if err := f.check(r); err != nil {
		t.Errorf("on a machine of half the speed: %v", err)
	}
}

func TestPartialRunKeepsOtherRows(t *testing.T) {
	dir, part := t.TempDir(), sample()
	part.Rows = part.Rows[:1]
	part.Rows[0].Figures[0] = one(sumacName, 0.0025)
	if err := sample().save(dir, false); err != nil {
		t.Fatal(err)
	}
	if err := part.save(dir, true); err != nil {
		t.Fatal(err)
	}
	if got, err := loadResult(dir, "h2o"); err != nil || math.Abs(got.mean()-4) > 1e-9 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPlainPassReadsEveryValue(t *testing.T) {
	p, err := newPlainPass(8 * 1003)
	defer p.close()
	if err != nil || p.sum(8*1003, 3) != 1003 {
		t.Errorf("the sum of 1,003 ones is wrong: %v", err)
	}
}

func TestKeptResultIsWholeAndInOrder(t *testing.T) {
	const groups = 100_000
	e, err := openSumac(t.Context(), 3)
	if err != nil {
		t.Fatal(err)
	}
	acct := e.answers.Open()
	defer acct.Close()
	batches, err := e.keep(fmt.Sprintf("SELECT range %% %d AS k, 'n' || CAST(k AS VARCHAR), count(*) FROM range(%d) GROUP BY ALL", groups, 2*groups), acct)
	e.close()
	if err != nil {
		t.Fatal(err)
	}
	k := 0
	for _, b := range batches {
		for i := range b.cols[0].Len {
			if got, want := fmt.Sprint(b.cols[0].Value(i), b.cols[1].Value(i), b.cols[2].Value(i)), fmt.Sprintf("%d n%[1]d 2", k); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
			k++
		}
	}
	if k != groups {
		t.Errorf("kept %d rows", k)
	}
}

package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

var (
	remoteSuite = &suite{name: "remote", title: "The H2O files from a server 30 ms away", commands: true, run: runRemote}
	outputSuite = &suite{name: "output", title: "Writing many partitions, and many columns", target: 1, commands: true, run: runOutput}
)

// distantFile serves one file on loopback under any name, which is also all that a
// read from S3 asks of a server.
type distantFile struct {
	path string
	sent atomic.Int64
}

func (d *distantFile) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	time.Sleep(30 * time.Millisecond)
	w.Header().Set("ETag", `"1"`)
	http.ServeFile(countingWriter{w, &d.sent}, r, d.path)
}

type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (c countingWriter) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.ResponseWriter.Write(p)
}

func runRemote(b *bench) error {
	const allowedDelay, allowedBytes = 0.5, 1.2
	t := plainH2O.table(b.rows)
	csv, err := b.csv(t, 1)
	if err != nil || b.prepareOnly {
		return err
	}
	for _, c := range []struct{ name, path, scheme, key, value string }{
		{"Parquet by id1, HTTP", b.path(t), "http", "id1", "v1"},
		{"Parquet by id3, S3", b.path(t), "s3", "id3", "v3"},
		{"CSV by id1, HTTP", csv, "http", "id1", "v1"},
	} {
		if !b.wanted(c.name) {
			continue
		}
		file := &distantFile{path: c.path}
		server := httptest.NewServer(file)
		url := map[string]string{"http": server.URL, "s3": "s3:/"}[c.scheme] + "/bucket/x" + filepath.Ext(c.path)
		err := os.Setenv("AWS_ENDPOINT_URL_S3", server.URL)
		answers := map[string]bool{}
		from := func(label, path string) contender {
			return contender{label, func() (float64, error) {
				if path == url {
					file.sent.Store(0)
				}
				run, err := b.sumacChild(nil, "--anonymous", fmt.Sprintf("SELECT %s, sum(%s) FROM %s GROUP BY 1", c.key, c.value, quote(path)))
				answers[run.output] = true
				return run.wall, err
			}}
		}
		var times []figure
		if err == nil {
			times, err = b.alternate(from(sumacName, url), from("from disk", c.path))
		}
		server.Close()
		if err == nil && len(answers) > 1 {
			err = errors.New("the answers differ")
		}
		if err != nil {
			b.record(row{Name: c.name, Unit: seconds}, err)
			continue
		}
		needed, err := b.bytesOf(c.path, c.key, c.value)
		if c.path != csv { // the text has no target: it is all fetched, so the speed of loopback decides
			b.record(row{Name: c.name + ": time", Unit: seconds, Target: 1, Figures: []figure{times[0], one("from disk + 0.5 s", times[1].best()+allowedDelay)}}, nil)
		} else {
			b.record(row{Name: c.name + ": time", Unit: seconds, Figures: times}, nil)
		}
		b.record(row{Name: c.name + ": fetched", Unit: resident, Target: 1, Figures: []figure{one(sumacName, float64(file.sent.Load())), one("1.2x what is needed", allowedBytes*needed)}}, err)
	}
	return nil
}

// bytesOf returns what two columns take in a Parquet file, as DuckDB finds, or the size of any other.
func (b *bench) bytesOf(path, key, value string) (size float64, err error) {
	if filepath.Ext(path) != ".parquet" {
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		return float64(info.Size()), nil
	}
	out := filepath.Join(b.scratch, "size.csv")
	if _, err := b.duckChild(fmt.Sprintf("COPY (SELECT sum(total_compressed_size) FROM parquet_metadata(%s) WHERE path_in_schema IN ('%s', '%s')) TO %s (HEADER false);",
		quote(path), key, value, quote(out))); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(out)
	if err == nil {
		_, err = fmt.Sscan(string(text), &size)
	}
	return size, err
}

func runOutput(b *bench) error {
	t := plainH2O.table(b.rows)
	if err := b.generate(t); err != nil || b.prepareOnly {
		return err
	}
	out := filepath.Join(b.scratch, "out")
	var peak float64
	run := func(label string, child func() (cost, error)) contender {
		return contender{label, func() (float64, error) {
			if err := os.RemoveAll(out); err != nil {
				return 0, err
			}
			c, err := child()
			if label == sumacName {
				peak = max(peak, c.peak)
			}
			return c.wall, err
		}}
	}
	if name := "5,000 partitions"; b.wanted(name) {
		const limit = 200e6
		copyTo := fmt.Sprintf("COPY (SELECT id6 %% 5000 AS k, id1, id4, v1, v3 FROM %s) TO %s (FORMAT parquet, COMPRESSION zstd, PARTITION_BY (k));", quote(b.path(t)), quote(out))
		limited := run(sumacName, func() (cost, error) { return b.sumacChild(nil, "--memory", "200MB", copyTo) })
		times, err := b.alternate(limited, run(duckName, func() (cost, error) { return b.duckChild(copyTo) }))
		if err == nil {
			_, err = limited.run()
		}
		if err == nil {
			const totals = "SELECT count(*), sum(%s * v1), sum(v3) FROM %s"
			var check cost
			check, err = b.sumacChild(nil, "SELECT count(*) FROM ("+fmt.Sprintf(totals+" UNION "+totals, "k", quote(out), "id6 % 5000", quote(b.path(t)))+")")
			if err == nil && !strings.HasSuffix(check.output, "\n1\n") {
				err = errors.New("the partitions do not hold the table's rows")
			}
		}
		b.record(row{Name: name + ": time", Unit: seconds, Figures: times}, err)
		b.record(row{Name: name + ": peak", Unit: resident, Figures: []figure{one(sumacName, peak), one("1.25x the limit", 1.25*limit)}}, err)
	}
	if name := "10,000 columns of Parquet"; b.wanted(name) {
		wide := func(label string, columns int) contender {
			var list []string
			for c := range columns {
				list = append(list, fmt.Sprintf("i + %d AS c%[1]d", c))
			}
			script := fmt.Sprintf("COPY (SELECT %s FROM range(%d) t(i)) TO %s (FORMAT parquet)", strings.Join(list, ", "), b.rows/2500, quote(out))
			return run(label, func() (cost, error) { return b.sumacChild(strings.NewReader(script)) })
		}
		times, err := b.alternate(wide(sumacName, 10_000), wide("1,000 columns", 1000))
		b.record(row{Name: name, Unit: seconds, Figures: times, Target: 1.0 / 13}, err)
	}
	return nil
}

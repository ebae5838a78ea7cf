package text_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/csv"
	"github.com/sumac/sumac/internal/format/json"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// BenchmarkScan reads one column of each kind, on one thread.
func BenchmarkScan(b *testing.B) {
	const rows = 200_000
	for _, f := range []struct{ name, header, line string }{
		{"plain", "a,b,c,d,e,f\n", "key%03d,%d,%.6f,%v,%s,%s\n"},
		{"quoted", "a,b,c,d,e,f\r\n", "\"key %03d\",\"%d\",\"%.6f\",\"%v\",\"%s\",\"%s\"\r\n"},
		{"json", "", `{"a":"key%03d","b":%d,"c":%.6f,"d":%v,"e":"%s","f":"%s"}` + "\n"},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		data := []byte(f.header)
		for range rows {
			at := time.Unix(random.Int64N(2e9), 0).UTC()
			data = fmt.Appendf(data, f.line, random.IntN(100), random.IntN(1e5), 100*random.Float64(), random.NormFloat64(), at.Format(time.DateOnly), at.Format(time.RFC3339))
		}
		files := []format.File{{Size: int64(len(data)), Open: func() (format.Handle, error) {
			return handle{bytes.NewReader(data), new(atomic.Int64), new(atomic.Int64)}, nil
		}}}
		for column, kind := range []string{"none", "text", "integer", "decimal", "double", "date", "timestamp"} {
			b.Run(f.name+"/"+kind, func(b *testing.B) {
				acct := mem.NewBudget(1<<30, "").Begin()
				defer acct.Close()
				env, open := flow.NewEnv(context.Background(), 1, acct), csv.Open
				if f.header == "" {
					open = json.Open
				}
				src, err := open(env, files, nil)
				for err == nil && b.Loop() {
					stream, _ := src.Scan(env, format.Request{Columns: []int{column - 1}[:min(column, 1)]})
					err = flow.Drain(env, stream, func(int, *vec.Batch) error { return nil })
					stream.Close()
				}
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

// BenchmarkWidth opens and reads every column of files with the same rows, on one thread.
func BenchmarkWidth(b *testing.B) {
	const rows = 300
	for _, name := range []string{"csv", "json"} {
		for _, width := range []int{1000, 10_000} {
			var names, values, members []string
			var all []int
			for i := range width {
				names, values = append(names, fmt.Sprint("c", i)), append(values, fmt.Sprint(i*7919%100_000))
				members, all = append(members, `"`+names[i]+`":`+values[i]), append(all, i)
			}
			data, open := strings.Join(names, ",")+strings.Repeat("\n"+strings.Join(values, ","), rows), csv.Open
			if name == "json" {
				data, open = strings.Repeat("{"+strings.Join(members, ",")+"}\n", rows), json.Open
			}
			reader := bytes.NewReader([]byte(data))
			files := []format.File{{Size: int64(len(data)), Open: func() (format.Handle, error) {
				return handle{reader, new(atomic.Int64), new(atomic.Int64)}, nil
			}}}
			b.Run(fmt.Sprint(name, "/", width), func(b *testing.B) {
				acct := mem.NewBudget(1<<30, "").Begin()
				defer acct.Close()
				env := flow.NewEnv(context.Background(), 1, acct)
				for b.Loop() {
					src, err := open(env, files, nil)
					if err == nil {
						stream, _ := src.Scan(env, format.Request{Columns: all})
						err = flow.Drain(env, stream, func(int, *vec.Batch) error { return nil })
						stream.Close()
					}
					if err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows*width), "ns/field")
			})
		}
	}
}

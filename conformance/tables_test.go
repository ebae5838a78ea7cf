package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// random makes tables and queries.
type random struct {
	*rand.Rand
	prefixes []string // of the columns that expressions may use
}

func pick[T any](r *random, from ...T) T { return from[r.IntN(len(from))] }

func (r *random) between(lo, hi int64) int64 { return lo + r.Int64N(hi-lo+1) }

func (r *random) instant() time.Time {
	t := time.Date(pick(r, 1969, 1970, 1999, 2000, 2020, 2021, 2024), time.Month(1+r.IntN(12)), pick(r, 1, 1, 2, 15, 28, 29, 30, 31), 0, 0, 0, 0, time.UTC)
	return t.Add(time.Duration(r.Int64N(24 * int64(time.Hour))).Truncate(pick(r, 24*time.Hour, time.Hour, time.Second, time.Microsecond)))
}

func (r *random) word() string {
	var b strings.Builder
	for range r.IntN(6) {
		b.WriteString(pick(r, "a", "a", "b", "ab", "A", "Z", " ", ",", "%", "_", "1", "é", "É", "日"))
	}
	return b.String()
}

// numerals are texts for the casts to read or refuse.
var numerals = []string{
	"0", "1", "-1", " 42 ", "007", "2.5", "-2.5", ".5", "1.005", "1e3", "1.5E-2", "127", "128", "-32769", "1_000", "0x1F", "1e400",
	"9223372036854775807", "9223372036854775808", "-170141183460469231731687303715884105728", "0.12345612345678901234567890123",
	"", "x", "1x", "1 2", "--1", "NaN", "true", "F", "no", "2024-02-29", "2023-02-29", "2024/3/4", "1969-12-31 23:59:59.5", "2024-03-04T05:06:07Z",
	"2024-03-04 05:06:07.123456789", "2024-03-04 05:06", "05:06:07", "5:06:07.25", "25:00:00", "3 days", "1 year 2 months ago", "1.5 hours", "-1 day 01:00:00",
	"0e0a9c5e-1f2b-4c3d-8e4f-a5b6c7d8e9f0", `\x41b`,
}

var columns = []struct {
	name, sqlType string
	value         func(*random) any
}{
	{"k", "TINYINT", func(r *random) any { return r.IntN(4) }},
	{"i", "INTEGER", func(r *random) any { return r.between(-9, 9) }},
	{"b", "BIGINT", func(r *random) any { return r.between(-30_000, 30_000) }},
	{"w", "BIGINT", func(r *random) any { return int64(r.Uint64()) >> r.IntN(40) }},
	{"h", "HUGEINT", func(r *random) any { return fmt.Sprintf("%d%d", r.between(-1e10, 1e10), r.Int64N(1e18)) }},
	{"d", "DECIMAL(7,2)", func(r *random) any { return fmt.Sprintf("%d.%02d", r.between(-99, 99), 5*r.IntN(20)) }},
	{"e", "DECIMAL(24,5)", func(r *random) any { return fmt.Sprintf("%d.%05d", r.between(-1e6, 1e6), r.IntN(1e5)) }},
	{"f", "DOUBLE", func(r *random) any {
		return pick(r, float64(r.between(-20, 20))/4, r.NormFloat64(), math.Ldexp(r.NormFloat64(), r.IntN(40)-20))
	}},
	{"g", "FLOAT", func(r *random) any { return float32(r.NormFloat64() * 100) }},
	{"z", "DOUBLE", func(r *random) any { return pick(r, "NaN", "Infinity", "-Infinity", "0", "-0", "1.5", "-1e300") }},
	{"c", "VARCHAR", func(r *random) any { return pick(r, "north", "south", "North", "", "east") }},
	{"s", "VARCHAR", func(r *random) any { return r.word() }},
	{"n", "VARCHAR", func(r *random) any { return pick(r, numerals...) }},
	{"p", "BOOLEAN", func(r *random) any { return r.IntN(2) == 0 }},
	{"dt", "DATE", func(r *random) any { return r.instant().Format(time.DateOnly) }},
	{"ts", "TIMESTAMP", func(r *random) any { return r.instant().Format("2006-01-02 15:04:05.000000") }},
	{"ns", "TIMESTAMP_NS", func(r *random) any {
		return r.instant().Format("2006-01-02 15:04:05.000000") + pick(r, "000", "001", "499")
	}},
	{"tm", "TIME", func(r *random) any { return r.instant().Format("15:04:05.000000") }},
	{"iv", "INTERVAL", func(r *random) any {
		return fmt.Sprintf("%d months %d days %d microseconds", pick(r, 0, 0, 1, 14), pick(r, 0, 1, 3, 30), pick(r, 0, r.Int64N(1e11)))
	}},
}

// randomTables returns engines with a large table t and small ones u and v, each with id and the columns above.
func randomTables(t *testing.T) (*engines, *random) {
	t.Parallel()
	e, r := open(t), &random{Rand: rand.New(rand.NewPCG(*seed, 0)), prefixes: []string{""}}
	for _, table := range []struct {
		name string
		rows int
	}{{"t", 200}, {"u", 24}, {"v", 9}} {
		names, casts, rows := "id", "id::BIGINT AS id", make([]string, table.rows)
		for id := range rows {
			rows[id] = fmt.Sprint("(", id)
		}
		for _, c := range columns {
			names, casts = names+", "+c.name, casts+fmt.Sprintf(", %s::%s AS %[1]s", c.name, c.sqlType)
			for id := range rows {
				if r.IntN(8) == 0 {
					rows[id] += ", NULL"
				} else {
					rows[id] += fmt.Sprintf(", '%v'", c.value(r))
				}
			}
		}
		create := fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM (VALUES %s)) x(%s)", table.name, casts, strings.Join(rows, "), "), names)
		e.execSumac(create)
		e.execDuck(create)
	}
	return e, r
}

package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestTimeZones works on instants around changes of the clocks, by an hour, by half of one, and at midnight.
func TestTimeZones(t *testing.T) {
	t.Parallel()
	e, r := open(t), &random{Rand: rand.New(rand.NewPCG(*seed, 2))}
	zones := map[string][]string{
		"America/New_York":    {"2024-03-10 07:00", "2024-11-03 06:00"},
		"Australia/Lord_Howe": {"2024-04-06 15:00", "2024-10-05 15:30"},
		"America/Sao_Paulo":   {"2017-10-15 03:00", "2018-02-18 02:00"},
		"Asia/Kathmandu":      {"2024-01-31 18:15"},
		"UTC":                 {"1970-01-01 00:00"},
	}
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		changes := zones[name]
		near := func() string {
			at, _ := time.Parse("2006-01-02 15:04", pick(r, changes...))
			return at.AddDate(0, 0, pick(r, 0, 0, 0, -1, 1, -31, 200)).Add(time.Duration(r.between(-12, 12)) * 1003 * time.Second).Format(time.DateTime)
		}
		var rows []string
		for id := range 120 {
			rows = append(rows, fmt.Sprintf("(%d, '%s+00'::TIMESTAMPTZ, '%sZ'::TIMESTAMPTZ, '%s'::TIMESTAMP, INTERVAL '%s')",
				id, near(), near(), near(), pick(r, "1 day", "-1 day", "24 hours", "1 month", "1 day 2 hours", "30 minutes")))
		}
		for _, statement := range []string{"CREATE OR REPLACE TABLE z AS FROM (VALUES " + strings.Join(rows, ", ") + ") v(id, a, b, ts, iv)", "SET TimeZone = '" + name + "'"} {
			e.execSumac(statement)
			e.execDuck(statement)
		}
		for _, column := range []string{
			"a", "a::VARCHAR", "a::TIMESTAMP", "a::DATE", "[a]::VARCHAR", "typeof(a)", "a::TIMESTAMP::TIMESTAMPTZ", "ts::TIMESTAMPTZ", "ts::DATE::TIMESTAMPTZ", "(a::TIMESTAMP + iv)::VARCHAR::TIMESTAMPTZ",
			"(ts || ' Europe/Paris')::TIMESTAMPTZ", "a::VARCHAR::TIMESTAMPTZ", "a < ts", "a >= '2024-03-10 03:00'", "a = b", "a > DATE '2024-11-03'", "greatest(a, ts)", "coalesce(NULL, a)",
			"a + iv", "iv + a", "a - iv", "date_add(a, iv)", "a - b", "hour(a)", "day(a)", "dayname(a)", "extract(minute FROM a)", "last_day(a)", "week(a)", "epoch(a)", "epoch_ms(a)", "epoch_us(a)", "date_part('epoch', a)",
			"date_trunc('day', a)", "date_trunc('week', a)", "date_trunc('month', a)", "date_trunc('minute', a)",
			"date_diff('day', a‹¦::DATE›, b‹¦::DATE›)", // DuckDB's is one short from a day with no midnight
			"date_diff('month', a, b)", "date_diff('minute', a, b)", "date_sub('hour', a, b)", "date_sub('day', a‹¦::TIMESTAMP›, b‹¦::TIMESTAMP›)",
			"time_bucket(INTERVAL 1 DAY, a)", "time_bucket(INTERVAL 5 HOUR, a, b)", "time_bucket(INTERVAL 1 DAY, a, INTERVAL 1 HOUR)",
			"time_bucket(INTERVAL 1 DAY, a, 'America/New_York')", "time_bucket(INTERVAL 1 MONTH, a, 'Europe/Paris')", "time_bucket(INTERVAL 6 HOUR, a, 'America/New_York')",
			"a AT TIME ZONE 'Asia/Tokyo'", "timezone(a)", "timezone_hour(a)", "timezone_minute(a)", "extract(timezone FROM a)",
			"‹to_utc(ts, 'America/New_York')¦ts AT TIME ZONE 'America/New_York' AT TIME ZONE 'UTC'›", "‹from_utc(ts, 'America/New_York')¦ts AT TIME ZONE 'UTC' AT TIME ZONE 'America/New_York'›",
			"strftime(a, '%Y-%m-%d %H:%M %z %Z')", "strptime(ts || ' +0230', '%c %z')", "strptime(ts || ' Asia/Tokyo', '%c %Z')",
			"to_timestamp(epoch(a))", "make_timestamptz(2024, 3, 10, id % 24, 30, 0)", "make_timestamptz(2024, 11, 3, id % 24, 30, 0, 'America/New_York')",
			"min(a) OVER ()", "count(*) OVER (ORDER BY a RANGE INTERVAL 1 DAY PRECEDING)",
		} {
			if !e.agree(plain("a::VARCHAR", "b::VARCHAR", column), "FROM z ORDER BY id") {
				t.Errorf("both engines refuse %s", column)
			}
		}
	}
}

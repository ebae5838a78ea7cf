package conformance

import (
	"fmt"
	"testing"

	"github.com/sumac/sumac/internal/flow"
)

// Each engine must read the other's Parquet file as it reads the query itself.
func TestParquetBothWays(t *testing.T) {
	const query = `SELECT i % 2 = 0 AS b, nullif(i % 100, 3)::TINYINT AS t, (-i)::SMALLINT AS s, i::INTEGER AS n, i * 999999999999 AS l,
		(i * 0.25)::FLOAT AS f, i / 7 AS d, (i * -0.01)::DECIMAL(9,2) AS d9, (i * -1234567890.123)::DECIMAL(30,3) AS d30,
		'é' || nullif(i % 9, 1) AS coded, 'x' || i AS plain, ('b' || i)::BLOB AS bytes, DATE '1969-01-01' + i::INTEGER AS day,
		TIME '01:02:03.456789' AS clock, TIMESTAMP '1969-12-31 23:00:00.123456' + i * INTERVAL 1 SECOND AS ts,
		'2020-01-02 03:04:05.123456789'::TIMESTAMP_NS AS ns, i * INTERVAL '1 month 2 days 3 seconds' AS span FROM range(3000) r(i)`
	e, dir := open(t), t.TempDir()
	e.execSumac(fmt.Sprintf("COPY (%s) TO '%s/ours.parquet'", query, dir))
	e.execDuck(fmt.Sprintf("COPY (%s) TO '%s/v1.parquet'", query, dir))
	e.execDuck(fmt.Sprintf("COPY (%s) TO '%s/v2.parquet' (PARQUET_VERSION v2)", query, dir))
	want, err := e.queryDuck(query)
	e.must(err)
	for _, name := range []string{"ours", "v1", "v2"} {
		read := fmt.Sprintf("FROM '%s/%s.parquet'", dir, name)
		got, err := e.querySumac(flow.Tuning{}, read)
		if name == "ours" {
			got, err = e.queryDuck(read)
		}
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: other rows, or %v", name, err)
		}
	}
}

package e2e

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

type item struct {
	SKU   string `sumac:"sku"`
	Price sumac.Decimal
	Tags  []string
}

type order struct {
	ID     int
	Items  []item
	Counts map[string]*int32
	At     struct{ X, Y float64 }
	Digest [2]byte
}

func TestNestedGoValuesComeBackAsTheyWent(t *testing.T) {
	price := func(s string) sumac.Decimal { d, _ := sumac.ParseDecimal(s); return d }
	orders := []order{
		{ID: 1, Items: []item{{"a", price("1.25"), []string{"é", ""}}, {"b", price("3.00"), nil}}, Counts: map[string]*int32{"z": new(int32(7)), "a": nil}, Digest: [2]byte{'o', 'k'}},
		{ID: 2, Items: []item{}},
	}
	orders[1].At.Y = 0.5
	db := open(t)
	must(t, db.Register("orders", orders))
	wantLines(t, db, "SELECT typeof(items), items, counts, \"at\" FROM orders WHERE id = 1",
		"STRUCT(sku VARCHAR, Price DECIMAL(38,2), Tags VARCHAR[])[]|[{'sku': a, 'Price': 1.25, 'Tags': [é, '']}, {'sku': b, 'Price': 3.00, 'Tags': NULL}]|{a=NULL, z=7}|{'X': 0, 'Y': 0}")
	var back []order
	for o, err := range sumac.Structs[order](query(t, db, "FROM orders ORDER BY counts")) {
		must(t, err)
		back = append(back, o)
	}
	if !reflect.DeepEqual(back, orders) {
		t.Errorf("got %+v", back)
	}
	for row, err := range query(t, db, "SELECT ?, ?, row(1, ?)", orders[1].At, map[int][]any{3: {1, nil, int8(2)}}, "x").All() {
		must(t, err)
		want := []any{map[string]any{"X": 0.0, "Y": 0.5}, map[any]any{int64(3): []any{int64(1), nil, int64(2)}}, []any{int64(1), "x"}}
		if !reflect.DeepEqual(row, want) {
			t.Errorf("got %#v", row)
		}
	}
}

func TestNestedGoValuesThatDoNotFit(t *testing.T) {
	type tree struct{ Left, Right *tree }
	loop := []any{nil}
	loop[0] = loop
	db := open(t)
	for want, arg := range map[string]any{"nests without end": tree{}, "holds itself": loop, "another a VARCHAR": []any{1, "a"}, "not NULL": map[*int]int{nil: 1}} {
		wantError(t, failure(t, db, "SELECT ?", arg), sumac.ValueError, "parameter 1", want)
	}
	for want, dest := range map[string]any{"has no field": new(struct{ B int }), "does not convert": new([]int), "300 does not fit": new(map[string]int8)} {
		rows := query(t, db, "SELECT ?", struct{ A int }{300})
		if rows.Next(); !strings.Contains(fmt.Sprint(rows.Scan(dest)), want) {
			t.Errorf("into %T: %v", dest, rows.Scan(dest))
		}
		rows.Close()
	}
}

type level int

var errLevel = errors.New("no such level")

func (l level) Value() (driver.Value, error) {
	if l < 0 {
		return nil, errLevel
	}
	return [...]driver.Value{"low", "high", nil}[l], nil
}

type cents struct{ n int64 }

func (c *cents) Value() (driver.Value, error) { return c.n, nil }

func TestValuersAreAskedWhereverTheyAre(t *testing.T) {
	checkGoType(t, "VARCHAR", []level{1, 2}, "high", "NULL")
	checkGoType(t, "BIGINT", []*cents{{5}, nil}, "5", "NULL")
	checkGoType(t, "VARCHAR", []sql.Null[level]{{V: 0, Valid: true}, {V: -1}}, "low", "NULL")
	checkGoType(t, "VARCHAR[]", [][]level{{0, 1}, nil}, "[low, high]", "NULL")
	checkGoType(t, "VARCHAR", []json.RawMessage{[]byte(`{"é":"\\"}`), nil}, `{"é":"\\"}`, "NULL")
	db := open(t)
	if got := lines(t, t.Context(), db, "SELECT ?, ?, ?", sql.Null[level]{V: 1, Valid: true}, &cents{7}, json.RawMessage(`["é"]`)); got[0] != `high|7|["é"]` {
		t.Errorf("got %q", got)
	}
	must(t, db.Register("t", []*struct {
		Name  string
		Level level
	}{{"a", 1}, nil, {"b", -1}}))
	wantLines(t, db, "SELECT name FROM t", "a", "NULL", "b")
	if err := failure(t, db, "SELECT level FROM t"); !errors.Is(err, errLevel) {
		t.Errorf("got %v", err)
	}
}

func TestGoTimesAreCutAndNeverRounded(t *testing.T) {
	last := time.Date(2025, 3, 4, 23, 59, 59, 999_999_999, time.UTC)
	checkGoType(t, "TIMESTAMP", []time.Time{last.AddDate(7000, 0, 0), {}}, "9025-03-04 23:59:59.999999", "0001-01-01 00:00:00")
	db := open(t)
	must(t, db.Register("times", []struct{ X time.Time }{{last}, {}}))
	wantLines(t, db, "FROM times", "2025-03-04 23:59:59.999999", "0001-01-01 00:00:00")
	run(t, db, "CREATE TABLE t AS SELECT TIMESTAMP '2025-03-04 23:59:59.999999' AS ts")
	got := lines(t, t.Context(), db, "SELECT ts = $1, $1 <> ts, ts IN ($1, NULL), list_contains($2, ts), ts < $1, $1::TIMESTAMP, $1 FROM t", last, []time.Time{last})
	if want := "true|false|true|true|true|2025-03-04 23:59:59.999999|2025-03-04 23:59:59.999999999"; got[0] != want {
		t.Errorf("got %s", got[0])
	}
	lines(t, t.Context(), db, "INSERT INTO t VALUES ($1); UPDATE t SET ts = $1 WHERE ts = $1", last)
	wantLines(t, db, "SELECT ts, count(*) FROM t GROUP BY ts", "2025-03-04 23:59:59.999999|2")
}

func TestGoTimesAreCutByWhateverWayTheyAreStored(t *testing.T) {
	const cut = "2025-03-04 23:59:59.999999"
	last := time.Date(2025, 3, 4, 23, 59, 59, 999_999_999, time.UTC)
	db := open(t)
	must(t, db.Register("r", []struct{ X time.Time }{{last}}))
	run(t, db, `CREATE TABLE t (ts TIMESTAMP); INSERT INTO t FROM r; INSERT INTO t FROM (VALUES ($1), ($1)); INSERT INTO t SELECT unnest($2);
		CREATE TABLE n (l TIMESTAMP[], s STRUCT(x INT, at TIMESTAMP)); INSERT INTO n VALUES ($2, $3)`, last, []time.Time{last}, struct{ At time.Time }{last})
	wantLines(t, db, "SELECT ts, count(*) FROM t GROUP BY ts", cut+"|4")
	if got := lines(t, t.Context(), db, "SELECT l[1], s.at, l = $1, l[1] = ANY($1) FROM n", []time.Time{last}); got[0] != cut+"|"+cut+"|true|true" {
		t.Errorf("got %q", got)
	}
}

func TestAGoTimeIsAnInstantInAnyZone(t *testing.T) {
	db := open(t)
	run(t, db, "SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t (at TIMESTAMPTZ, wall TIMESTAMP, l TIMESTAMPTZ[])")
	for _, nanos := range []int64{0, 999} {
		at := time.Unix(1741089600, nanos).In(time.FixedZone("", -3600))
		got := lines(t, t.Context(), db, `DELETE FROM t; INSERT INTO t VALUES ($1, $1, $2);
			SELECT epoch(at), epoch(l[1]), wall, at = $1, at = ANY($2), at < $3, at > $3 - INTERVAL 2 SECOND FROM t`, at, []time.Time{at}, at.Add(time.Second))
		if want := "1741089600|1741089600|2025-03-04 12:00:00|true|true|true|true"; got[0] != want {
			t.Errorf("got %s, want %s", got[0], want)
		}
	}
}

func TestRawJSONIsStoredAsItIs(t *testing.T) {
	const text = `{"é": "\n"}`
	rows := query(t, open(t), "CREATE TABLE t (j JSON, v VARCHAR, b BLOB); INSERT INTO t VALUES ($1, $1, $1) RETURNING *", json.RawMessage(text))
	var back [3]json.RawMessage
	rows.Next()
	must(t, rows.Scan(&back[0], &back[1], &back[2]))
	for _, got := range back {
		if string(got) != text {
			t.Errorf("got %s", got)
		}
	}
}

func TestBytesAreTheTextThatTheySpell(t *testing.T) {
	const text = `{"é": "\n"}`
	db := open(t)
	run(t, db, "CREATE TABLE t (j JSON, v VARCHAR, b BLOB)")
	for _, c := range [][3]string{
		{"INSERT INTO t VALUES ($1, $1, $1) RETURNING j, v, octet_length(b)", text, text + "|" + text + "|12"},
		{"SELECT count(*) FROM t WHERE j = $1 AND v IN ($1, 'x') AND b = $1", text, "1"},
		{"UPDATE t SET v = ? RETURNING v", "a\xff", `a\xFF`},
		{"UPDATE t SET j = ?", "\"\xff\"", "ValueError"},
		{"SELECT typeof(?)", text, "BLOB"},
	} {
		if got := answer(t, db, c[0], []byte(c[1])); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}

func TestASliceIsAListParameter(t *testing.T) {
	db := open(t)
	run(t, db, "CREATE TABLE t AS SELECT i AS id, DATE '2020-01-01' + i::INT AS day FROM range(10) r(i)")
	for _, c := range []struct {
		cond string
		list any
		want string // how many rows make it true, and how many false
	}{
		{"id = ANY(?)", []int{1, 3, 30}, "2|8"}, {"id IN ?", [2]int32{1, 2}, "2|8"}, {"id <> ALL(?)", []uint64{1, 1 << 63}, "9|1"},
		{"id = ANY(?)", []int{}, "0|10"}, {"id = ANY(?)", []int(nil), "0|10"}, {"id = ANY(?)", []any{1, nil}, "1|0"},
		{"day = ANY(?)", []string{"2020-01-02"}, "1|9"},
		{"id > ALL(?)", []int{3, 6, 1, 5}, "3|7"}, {"id <= ANY(?)", []float64{3, 6.5, 1, 5}, "7|3"},
		{"id >= ANY(?)", []any{4, nil, 2, 9, nil}, "8|0"}, {"id < ALL(?)", []any{4, nil, 2, 9}, "0|8"},
	} {
		got := lines(t, t.Context(), db, "SELECT count(*) FILTER (c), count(*) FILTER (NOT c) FROM (SELECT "+c.cond+" AS c FROM t)", c.list)
		if got[0] != c.want {
			t.Errorf("%s with %v: got %s, want %s", c.cond, c.list, got[0], c.want)
		}
	}
}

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

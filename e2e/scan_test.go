package e2e

import (
	"database/sql"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

func decimal(s string) sumac.Decimal {
	d, err := sumac.ParseDecimal(s)
	if err != nil {
		panic(err)
	}
	return d
}

func scanOne(t *testing.T, db *sumac.DB, expression string, dest any, args ...any) error {
	t.Helper()
	rows := query(t, db, "SELECT "+expression, args...)
	defer rows.Close()
	if !rows.Next() {
		t.Fatalf("%s: %v", expression, rows.Err())
	}
	return rows.Scan(dest)
}

type celsius float64

func TestScan(t *testing.T) {
	db := open(t)
	for _, c := range []struct {
		expression string
		want       any
	}{
		{"127", int8(127)},
		{"'18446744073709551615'::HUGEINT", uint64(math.MaxUint64)},
		{"'-170141183460469231731687303715884105728'::HUGEINT", *new(big.Int).Lsh(big.NewInt(-1), 127)},
		{"12.00", 12},
		{"3e0", uint8(3)},
		{"0.30", 0.3},
		{"0.1", float32(0.1)},
		{"1152921504606846976", celsius(1 << 60)},
		{"0.25", *big.NewRat(1, 4)},
		{"-12.50", decimal("-12.50")},
		{"12.50", "12.50"},
		{"'a'", []byte("a")},
		{"true", true},
		{"DATE '1969-12-31'", time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC)},
		{"TIME '01:00:00.5'", time.Hour + time.Second/2},
		{"INTERVAL 2 DAY", 48 * time.Hour},
		{"INTERVAL 14 MONTH", sumac.Interval{Months: 14}},
		{"list(range) FROM range(3)", []int{0, 1, 2}},
		{"5", new(5)},
		{"NULL", (*int)(nil)},
		{"NULL::INTEGER", sql.Null[int]{}},
		{"1.5", sql.Null[sumac.Decimal]{V: decimal("1.5"), Valid: true}},
	} {
		dest := reflect.New(reflect.TypeOf(c.want))
		if err := scanOne(t, db, c.expression, dest.Interface()); err != nil || !reflect.DeepEqual(dest.Elem().Interface(), c.want) {
			t.Errorf("%s into %T: got %v, %v", c.expression, c.want, dest.Elem(), err)
		}
	}
}

func TestScanRefusesLoss(t *testing.T) {
	db := open(t)
	for _, c := range []struct {
		expression string
		dest       any
		kind       sumac.ErrorKind
	}{
		{"128", new(int8), sumac.ValueError},
		{"-1", new(uint64), sumac.ValueError},
		{"'9223372036854775808'::HUGEINT", new(int64), sumac.ValueError},
		{"'170141183460469231731687303715884105727'::HUGEINT", new(sumac.Decimal), sumac.ValueError},
		{"1.5", new(int), sumac.ValueError},
		{"1.5", new(big.Int), sumac.ValueError},
		{"9007199254740993", new(float64), sumac.ValueError},
		{"1234567890123456.01", new(float64), sumac.ValueError},
		{"0.1::DOUBLE", new(float32), sumac.ValueError},
		{"'NaN'::DOUBLE", new(big.Rat), sumac.ValueError},
		{"INTERVAL 1 MONTH", new(time.Duration), sumac.ValueError},
		{"NULL", new(string), sumac.ValueError},
		{"'1'", new(int), sumac.TypeError},
		{"1", new(bool), sumac.TypeError},
		{"1", new(time.Time), sumac.TypeError},
		{"1", 0, sumac.TypeError},
		{"1", (*int)(nil), sumac.TypeError},
	} {
		t.Run(fmt.Sprintf("%s into %T", c.expression, c.dest), func(t *testing.T) {
			wantError(t, scanOne(t, db, c.expression+" AS x", c.dest), c.kind, `column "x"`)
		})
	}
}

func TestParametersComeBackUnchanged(t *testing.T) {
	db := open(t)
	for _, want := range []any{
		nil, true, int64(math.MinInt64), float32(0.1), 5e-324, "é", []byte{0xff, 0}, new(big.Int).Lsh(big.NewInt(1), 100),
		decimal("0.00000000000000000000000000000000000001"), sumac.Interval{Months: 1, Days: -2, Micros: 3},
		time.Time{}, time.Date(2025, 3, 4, 5, 6, 7, 8, time.UTC),
	} {
		var got any
		if err := scanOne(t, db, "?", &got, want); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%#v came back as %#v, %v", want, got, err)
		}
		if typ := query(t, db, "SELECT ?", want).Columns()[0].Type; want != nil && typ.GoType() != reflect.TypeOf(want) {
			t.Errorf("the Go type of %s is %s, want %T", typ, typ.GoType(), want)
		}
	}
}

func TestParseDecimalRefuses(t *testing.T) {
	for _, s := range []string{"", ".", "-", ".-5", "1.2.3", "1e3", "1_0", " 1", "100000000000000000000000000000000000000"} {
		if d, err := sumac.ParseDecimal(s); err == nil {
			t.Errorf("%q was read as %v", s, d)
		}
	}
}

func TestBatches(t *testing.T) {
	const n = 200_000
	rows := query(t, open(t, sumac.WithThreads(3)), "SELECT nullif(range, 5), range / 2, range::VARCHAR, range, 0 FROM range(?) WHERE range % 3 > 0", n)
	var ints []int64
	var halves []float64
	var texts []string
	var small []uint32
	want := 1
	for b, err := range rows.Batches() {
		must(t, err)
		must(t, b.Scan(&ints, &halves, &texts, &small, nil))
		for i := range b.Len() {
			if null := want == 5; b.IsNull(0, i) != null || null && ints[i] != 0 || !null && ints[i] != int64(want) ||
				halves[i] != float64(want)/2 || texts[i] != fmt.Sprint(want) || small[i] != uint32(want) {
				t.Fatalf("row %d is %v, %v, %q, %v", want, ints[i], halves[i], texts[i], small[i])
			}
			want += want % 3
		}
	}
	if want < n {
		t.Errorf("the rows ended at %d", want)
	}
}

func TestStructs(t *testing.T) {
	type base struct{ ID int }
	type row struct {
		base
		Name *string `sumac:"the name"`
	}
	db := open(t)
	var got []row
	for r, err := range sumac.Structs[row](query(t, db, `FROM (VALUES ('a', 1), (NULL, 2)) v("the name", id)`)) {
		must(t, err)
		got = append(got, r)
	}
	if want := []row{{base{1}, new("a")}, {base{2}, nil}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	var errs []error
	for _, err := range sumac.Structs[row](query(t, db, "SELECT 1 AS other")) {
		errs = append(errs, err)
	}
	if len(errs) != 1 {
		t.Fatalf("got %v", errs)
	}
	wantError(t, errs[0], sumac.NameError, `"other"`)
}

func TestRowsBeforeAnErrorArriveInOrder(t *testing.T) {
	var got []int64
	var last error
	for row, err := range query(t, open(t), "SELECT range + 0 // (200000 - range) FROM range(300000)").All() {
		if last = err; err == nil {
			got = append(got, row[0].(int64))
		}
	}
	wantError(t, last, sumac.ValueError, "zero")
	if len(got) == 0 || !slices.IsSorted(got) || got[len(got)-1] != int64(len(got)-1) {
		t.Errorf("the %d rows before the error have gaps", len(got))
	}
}

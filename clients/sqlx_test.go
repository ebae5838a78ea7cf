package clients

import (
	"database/sql"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/jmoiron/sqlx/types"

	"github.com/sumac/sumac"
)

type audit struct {
	Created time.Time
	Deleted sql.NullTime
}

type order struct {
	ID       int64
	Customer string `db:"customer_name"`
	Note     *string
	Total    sumac.Decimal
	Paid     bool
	Receipt  []byte
	Details  types.JSONText
	audit
}

const insertOrder = `INSERT INTO orders (id, customer_name, note, total, paid, receipt, details, created, deleted)
	VALUES (:id, :customer_name, :note, :total, :paid, :receipt, :details, :created, :deleted)`

func withOrders(t *testing.T) (*sqlx.DB, []order) {
	db := sqlx.NewDb(open(t, ":memory:"), "sumac")
	db.MustExec(`CREATE TABLE orders (id BIGINT PRIMARY KEY, customer_name VARCHAR, note VARCHAR, total DECIMAL(9,2), paid BOOLEAN,
		receipt BLOB, details JSON, created TIMESTAMP, deleted TIMESTAMP)`)
	at := time.Date(2026, 2, 3, 4, 5, 6, 7000, time.UTC)
	total, err := sumac.ParseDecimal("19.90")
	must(t, err)
	orders := []order{
		{1, "O'Hara", new("a ? and a :name"), total, true, []byte{0, 0xff}, types.JSONText(`{"é": "\n"}`), audit{at, sql.NullTime{}}},
		{2, "Zoë", nil, total, false, nil, types.JSONText(`[]`), audit{at, sql.NullTime{Time: at, Valid: true}}},
		{3, "Zoë", nil, total, true, nil, types.JSONText(`1`), audit{at, sql.NullTime{}}},
	}
	_, err = db.NamedExec(insertOrder, orders[0])
	must(t, err)
	result, err := db.NamedExec(insertOrder, orders[1:])
	must(t, err)
	if n, err := result.RowsAffected(); n != 2 || err != nil {
		t.Errorf("%d rows were inserted, %v", n, err)
	}
	return db, orders
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf(" got %+v\nwant %+v", got, want)
	}
}

func TestSqlxScansStructs(t *testing.T) {
	db, orders := withOrders(t)
	var got []order
	must(t, db.Select(&got, "SELECT * FROM orders"))
	equal(t, got, orders)

	var one order
	must(t, db.Get(&one, "SELECT * FROM orders WHERE id = $1", 2))
	equal(t, one, orders[1])
	if err := db.Get(&one, "SELECT * FROM orders WHERE id = 9"); !errors.Is(err, sql.ErrNoRows) {
		t.Errorf("got %v", err)
	}

	var nested struct {
		Order order `db:"o"`
		Count int
	}
	must(t, db.Get(&nested, `SELECT min(id) AS "o.id", count(*) AS count FROM orders`))
	equal(t, [2]int{int(nested.Order.ID), nested.Count}, [2]int{1, 3})

	row := map[string]any{}
	must(t, db.QueryRowx("SELECT sum(id) AS ids, sum(total) AS total FROM orders").MapScan(row))
	equal(t, row, map[string]any{"ids": int64(6), "total": "59.70"})
}

func TestSqlxNamedQueries(t *testing.T) {
	db, orders := withOrders(t)
	rows, err := db.NamedQuery("SELECT * FROM orders WHERE customer_name = :customer_name AND paid = :paid AND created = :created", orders[2])
	must(t, err)
	var got []order
	must(t, errors.Join(sqlx.StructScan(rows, &got), rows.Close()))
	equal(t, got, orders[2:])

	var ids []int
	byList, err := db.PrepareNamed("SELECT id FROM orders WHERE id = ANY(:ids) AND total > :least")
	must(t, err)
	must(t, errors.Join(byList.Select(&ids, map[string]any{"ids": []int{3, 1, 7}, "least": 19.89}), byList.Close()))
	equal(t, ids, []int{1, 3})

	query, args, err := sqlx.In("SELECT id FROM orders WHERE customer_name IN (?)", []string{"Zoë", "nobody"})
	must(t, errors.Join(err, db.Select(&ids, db.Rebind(query), args...)))
	equal(t, ids, []int{2, 3})

	insert, err := db.PrepareNamed(insertOrder + " ON CONFLICT (id) DO UPDATE SET paid = NOT excluded.paid RETURNING paid")
	must(t, err)
	tx := db.MustBegin()
	var paid bool
	must(t, errors.Join(tx.NamedStmt(insert).Get(&paid, orders[1]), tx.Rollback(), insert.Close()))
	equal(t, paid, true)
	want(t, db.DB, "SELECT count(*) FROM orders WHERE paid", "2")
}

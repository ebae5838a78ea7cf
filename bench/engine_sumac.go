package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/session"
)

type sumacEngine struct {
	ctx     context.Context
	db      *sumac.DB
	threads int
	answers *mem.Budget
}

func openSumac(ctx context.Context, threads int) (*sumacEngine, error) {
	db, err := sumac.Open(sumac.WithThreads(threads))
	return &sumacEngine{flow.WithTuning(ctx, flow.Tuning{NoMetadata: true}), db, threads, mem.NewBudget(0, "")}, err
}

func (e *sumacEngine) name() string { return sumacName }

func (e *sumacEngine) exec(sql string) error {
	_, err := e.db.Exec(e.ctx, sql)
	return err
}

func (e *sumacEngine) load(t table, path string) error {
	return e.exec("CREATE TABLE " + t.name + " AS FROM " + quote(path))
}

func (e *sumacEngine) run(q query) (float64, error) {
	if q.load {
		if err := e.exec("DROP TABLE IF EXISTS answer"); err != nil {
			return 0, err
		}
		return timed(func() error { return e.exec("CREATE TABLE answer AS " + q.sql) })
	}
	acct := e.answers.Open()
	defer acct.Close()
	return timed(func() error {
		_, err := e.keep(q.sql, acct)
		return err
	})
}

// keep runs sql and returns a copy of its whole result, charged to acct.
func (e *sumacEngine) keep(sql string, acct *mem.Account) ([]keptBatch, error) {
	rows, err := e.db.Query(e.ctx, sql)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	k := newKeeper(acct, e.threads)
	if err := session.ResultOf(rows).Drain(k.add); err != nil {
		return nil, err
	}
	return k.inOrder(), nil
}

// save runs the query again, which gives the same answer.
func (e *sumacEngine) save(q query, path string) error {
	if q.load {
		q.sql = "FROM answer"
	}
	return e.exec(fmt.Sprintf("COPY (%s) TO %s", q.sql, quote(path)))
}

func (e *sumacEngine) explain(q query) error {
	rows, err := e.db.Query(e.ctx, "EXPLAIN ANALYZE "+q.sql)
	if err != nil {
		return err
	}
	return rows.Write(os.Stdout, sumac.Output{Format: "table"})
}

func (e *sumacEngine) close() {
	_ = e.db.Close() // in memory, so nothing can be lost
	e.answers.Trim()
}

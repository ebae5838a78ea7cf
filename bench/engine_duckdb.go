package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2"
)

const duckName = "DuckDB"

type duckEngine struct {
	ctx     context.Context
	db      *sql.DB
	version string
}

func openDuck(ctx context.Context, threads int) (*duckEngine, error) {
	db, err := sql.Open("duckdb", fmt.Sprintf("?threads=%d&autoinstall_known_extensions=false", threads))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // a temporary table belongs to its connection
	e := &duckEngine{ctx: ctx, db: db}
	if err := db.QueryRowContext(ctx, "SELECT ltrim(version(), 'v')").Scan(&e.version); err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

// duckOnce runs statements in a database of their own.
func (b *bench) duckOnce(script string) error {
	e, err := openDuck(b.ctx, b.threads)
	if err != nil {
		return err
	}
	defer e.close()
	return e.exec(script)
}

func (e *duckEngine) exec(script string) error {
	_, err := e.db.ExecContext(e.ctx, script)
	return err
}

func (e *duckEngine) name() string { return duckName }

func (e *duckEngine) load(t table, path string) error { return e.exec(duckLoad(t, path)) }

// duckLoad is the script that loads t, and then frees DuckDB from keeping results in order.
func duckLoad(t table, path string) string {
	script, replace := "SET preserve_insertion_order = true;\n", ""
	var casts []string
	for _, column := range t.enums {
		name, values := t.name+"_"+column, fmt.Sprintf("SELECT DISTINCT %[1]s FROM %[2]s WHERE %[1]s IS NOT NULL", column, quote(path))
		if shared, ok := t.sharedEnums[column]; ok {
			name, values = column, shared
		}
		script += fmt.Sprintf("CREATE TYPE IF NOT EXISTS %s AS ENUM (%s);\n", name, values)
		casts = append(casts, fmt.Sprintf("%[1]s::%[2]s AS %[1]s", column, name))
	}
	if casts != nil {
		replace = " REPLACE (" + strings.Join(casts, ", ") + ")"
	}
	return script + fmt.Sprintf("CREATE TABLE %s AS SELECT *%s FROM %s;\nSET preserve_insertion_order = false;\n", t.name, replace, quote(path))
}

func (e *duckEngine) run(q query) (float64, error) {
	if err := e.exec("DROP TABLE IF EXISTS answer"); err != nil {
		return 0, err
	}
	return timed(func() error { return e.exec("CREATE TEMP TABLE answer AS " + cmp.Or(q.duck, q.sql)) })
}

func (e *duckEngine) save(_ query, path string) error {
	return e.exec("COPY answer TO " + quote(path) + " (FORMAT parquet, COMPRESSION uncompressed)")
}

func (e *duckEngine) close() { _ = e.db.Close() } // in memory, so nothing can be lost

// duckdbCommand runs the SQL on standard input. The memory suites start it, to
// measure DuckDB in a process of its own.
func duckdbCommand(ctx context.Context, opts options, _ []*suite) error {
	script, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	return (&bench{options: opts, ctx: ctx}).duckOnce(string(script))
}

package clients

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/sumac/sumac"
	_ "github.com/sumac/sumac/driver"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, name string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sumac", name)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func want(t *testing.T, db *sql.DB, query, value string) {
	t.Helper()
	var got string
	if err := db.QueryRowContext(t.Context(), query).Scan(&got); err != nil || got != value {
		t.Errorf("%s: got %q and %v, want %q", query, got, err, value)
	}
}

const tables = "SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM information_schema.tables"

func TestGooseMigratesUpAndDown(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	provider := func(db *sql.DB, options ...goose.ProviderOption) *goose.Provider {
		p, err := goose.NewProvider(goose.DialectPostgres, db, os.DirFS("testdata/migrations"), options...)
		must(t, err)
		return p
	}
	db := open(t, folder)
	for range 2 {
		applied, err := provider(db).Up(ctx)
		if must(t, err); len(applied) != 3 {
			t.Errorf("%d migrations were applied", len(applied))
		}
		want(t, db, "SELECT title || ' ' || total FROM accounts JOIN totals ON id = account", "north; south 4.25")

		// Another program finds the history, and its own migration fails halfway.
		failing := provider(open(t, folder), goose.WithGoMigrations(goose.NewGoMigration(4, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "DROP VIEW totals; CREATE TABLE half (x INT); INSERT INTO accounts (title) VALUES ($1)", "north; south")
			return err
		}}, nil)))
		_, err = failing.Up(ctx)
		if e, ok := errors.AsType[*sumac.Error](err); !ok || e.Kind != sumac.ConstraintError {
			t.Errorf("the fourth migration gave %v", err)
		}
		want(t, db, tables, "accounts charges goose_db_version totals")
		statuses, err := failing.Status(ctx)
		must(t, err)
		for i, s := range statuses {
			if done := i < 3; (s.State == goose.StateApplied) != done || s.AppliedAt.IsZero() == done {
				t.Errorf("migration %d is %s at %v", i+1, s.State, s.AppliedAt)
			}
		}

		_, err = provider(db).DownTo(ctx, 1)
		must(t, err)
		want(t, db, "SELECT name || ' ' || sum(cents) FROM accounts, charges GROUP BY name", "north; south 425")
		_, err = provider(db).Down(ctx)
		must(t, err)
		want(t, db, tables, "goose_db_version")
	}
}

// The package's functions are what goose's command calls.
func TestGooseByItsFunctions(t *testing.T) {
	const dir = "testdata/migrations"
	db := open(t, ":memory:")
	goose.SetLogger(goose.NopLogger())
	must(t, goose.SetDialect("postgres"))
	for _, step := range []struct {
		command string
		version int64
	}{{"up-by-one", 1}, {"up", 3}, {"status", 3}, {"down", 2}, {"redo", 2}, {"reset", 0}} {
		must(t, goose.RunContext(t.Context(), step.command, db, dir))
		if version, err := goose.GetDBVersionContext(t.Context(), db); err != nil || version != step.version {
			t.Fatalf("after %s: version %d, %v", step.command, version, err)
		}
	}
}

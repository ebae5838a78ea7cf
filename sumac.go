// Package sumac is an embeddable SQL engine for grouping and aggregating data in
// files, in stored tables and in the caller's own slices.
//
// Its answers are exact: a numeric aggregate is the true result, rounded once.
// And there is only one: the output does not depend on the number of threads, the
// order of rows, the memory limit or the CPU.
//
// [Open] a database, [DB.Query] it, and read the [Rows] one at a time, in column
// batches, or straight into a file format.
package sumac

import (
	"context"
	"iter"

	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/sql"
)

// DB is a database: tables, a memory limit and a number of threads. It is safe
// for concurrent use, and its statements share the memory and the threads.
type DB struct {
	engine  *session.Engine
	session *session.Session
}

// Open returns a database. With no options its tables are in memory, it may read
// and write any file, and it uses every core and up to 80% of the memory.
func Open(options ...Option) (*DB, error) {
	engine, err := session.Open(configOf(options))
	if err != nil {
		return nil, publicError(err, "")
	}
	return &DB{engine, engine.Root()}, nil
}

// Close stops the statements that are running, which fail with [ErrClosed], and
// waits for them. No goroutine, mapping or open file of the database outlives it.
func (db *DB) Close() error {
	db.engine.Close()
	return nil
}

// Query runs one or more statements, separated by semicolons, and returns the
// rows of the last. The caller reads them to the end or closes them.
//
// The arguments are the values of the parameters ? and $1, or made by
// [database/sql.Named], of $name. Cancelling the context stops the query, also
// while its rows are being read.
func (db *DB) Query(ctx context.Context, query string, args ...any) (*Rows, error) {
	return db.runner().Query(ctx, query, args...)
}

// Exec is like [DB.Query] but discards any rows. It returns how many rows the
// statements stored, updated, deleted or copied. Each statement takes effect whole or
// not at all, and those before a failed one stay in effect, unless they are in its
// transaction. That must end within the call; see [DB.Begin] and [DB.Session].
func (db *DB) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	return db.runner().Exec(ctx, query, args...)
}

// Script runs one statement for each step of a loop, and yields its rows, which
// are closed when the step ends. A statement that has no result yields Rows with
// no columns. An error ends the sequence; a syntax error anywhere in the script
// is reported before anything runs.
func (db *DB) Script(ctx context.Context, script string, args ...any) iter.Seq2[*Rows, error] {
	return db.runner().Script(ctx, script, args...)
}

func (db *DB) runner() runner { return runner{session: db.session} }

// Backup writes the stored tables, as they are at one moment, to a folder that is new or
// empty, and that [WithFolder] can then open. Other statements go on meanwhile.
func (db *DB) Backup(ctx context.Context, folder string) error {
	return publicError(db.session.Backup(ctx, folder), "")
}

// Check reads every file in the database's folder, and verifies its checksums, keys and
// materialized views.
func (db *DB) Check(ctx context.Context) error { return publicError(db.session.Check(ctx), "") }

// Names is the words that an editor may offer to complete, each list in order.
type Names struct{ Tables, Columns, Functions, Keywords []string }

// Names lists what SQL can name now. A table that cannot be read gives no columns.
func (db *DB) Names() Names {
	tables, columns, functions := db.session.Names()
	return Names{tables, columns, functions, sql.Keywords()}
}

// Complete reports whether text ends with a semicolon that is outside quotes and
// comments, so that a shell can stop asking for more lines.
func Complete(text string) bool { return sql.Complete(text) }

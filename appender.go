package sumac

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

// AppendOptions configures an [Appender]. The zero AppendOptions has every default.
type AppendOptions struct {
	// Columns are those that get values, in the order of [Appender.Append]. The others
	// get their defaults. Nil means all.
	Columns []string
	// SkipDuplicates leaves out a row whose key is taken, as INSERT OR IGNORE does.
	SkipDuplicates bool
	// BatchRows is how many waiting rows start a commit: 131,072 if 0. Fewer do if they
	// take 32 MiB, or a sixteenth of the memory limit.
	BatchRows int
	// MaxDelay, unless 0, starts a commit once a row has waited so long.
	MaxDelay time.Duration
}

// Appender adds rows to a table, many to a commit. It is safe for concurrent use.
//
// It numbers the rows that it accepts, from 0, and commits them in that order while it takes
// the next. So the table always has the rows up to some number. They are visible and durable
// once [Appender.Flush] or [Appender.Close] has returned nil.
//
// An [*AppendError] ends the appender, and every later call returns it too. Any other error
// means that its call accepted no row, and the appender goes on.
type Appender struct {
	ctx        context.Context
	session    *session.Session
	table      string
	schema     []types.Field
	options    AppendOptions
	batchBytes int
	acct       *mem.Account

	stored  atomic.Int64 // rows committed
	failure atomic.Pointer[error]

	mu       sync.Mutex // not held in a wait for a commit, so that a Flush can be given up
	accepted int64
	sent     int64 // rows that have gone to commits
	closed   bool
	open     *rowBuffer
	spare    *rowBuffer    // that of the last commit
	done     chan struct{} // closed when the last commit has ended
	timer    *time.Timer
	layout   structLayout
}

// AppendError says which of the rows that an [Appender] accepted are not in the table: those
// numbered from From up to, but not including, To. If a row was at fault, it is row From.
type AppendError struct {
	From, To int64
	Err      error
}

func (e *AppendError) Error() string {
	return fmt.Sprintf("rows %d to %d were not appended: %v", e.From, e.To-1, e.Err)
}

// Unwrap returns the cause.
func (e *AppendError) Unwrap() error { return e.Err }

// Appender returns an appender to a table, which the caller closes. The context is that of all
// its commits. Options may be nil.
func (db *DB) Appender(ctx context.Context, table string, options *AppendOptions) (*Appender, error) {
	return newAppender(ctx, db.session, table, options)
}

// Appender is as [DB.Appender], within the session's limits. Each commit is a statement of
// the session, and a transaction of its own even if the session has one open.
func (s *Session) Appender(ctx context.Context, table string, options *AppendOptions) (*Appender, error) {
	return newAppender(ctx, s.own, table, options)
}

func newAppender(ctx context.Context, s *session.Session, table string, options *AppendOptions) (*Appender, error) {
	const batchRows, batchBytes, batchesPerLimit = 1 << 17, 32 << 20, 16
	a := &Appender{ctx: ctx, session: s, table: table, options: *cmp.Or(options, new(AppendOptions)), done: make(chan struct{})}
	if a.options.BatchRows < 0 || a.options.MaxDelay < 0 {
		return nil, publicError(fault.New(fault.Value, "BatchRows and MaxDelay cannot be negative"), "")
	}
	if err := a.describe(); err != nil {
		return nil, publicError(err, "")
	}
	a.acct = s.Account()
	a.options.BatchRows, a.batchBytes = cmp.Or(a.options.BatchRows, batchRows), int(min(batchBytes, a.acct.Budget().Limit()/batchesPerLimit))
	a.open, a.spare = newRowBuffer(a.schema, a.acct), newRowBuffer(a.schema, a.acct)
	close(a.done)
	// No rows are enough to learn whether the table may be changed so.
	if err := a.insert(rowRange{buffer: a.open}); err != nil {
		a.acct.Close()
		return nil, publicError(err, "")
	}
	return a, nil
}

// describe finds the columns.
func (a *Appender) describe() error {
	all := []sql.Item{{Expr: sql.NewStar(0)}}
	insert := &sql.Insert{Target: sql.Target{Table: sql.Ident{Text: a.table}, Returning: all}}
	d, err := a.session.Conn().Describe(a.ctx, sql.Statement{Command: insert}, session.Params{})
	if a.schema = d.Columns; err != nil || len(a.options.Columns) == 0 {
		return err
	}
	a.schema, err = seq.MapErr(a.options.Columns, func(name string) (types.Field, error) {
		if at := slices.IndexFunc(d.Columns, func(f types.Field) bool { return strings.EqualFold(f.Name, name) }); at >= 0 {
			return d.Columns[at], nil
		}
		return types.Field{}, fault.New(fault.Name, "%q has no column %q%s", a.table, name, fault.Suggest(name, seq.Map(d.Columns, fieldName)))
	})
	return err
}

func fieldName(f types.Field) string { return f.Name }

// Append accepts a row, with a value for each column, and returns its number. The values are
// copied. They are of the Go types that parameters have, and text stands for any SQL type.
//
// A value that its column cannot hold exactly is refused, except that a FLOAT or DOUBLE takes
// the nearest number that it has, and a TIMESTAMP cuts nanoseconds.
func (a *Appender) Append(values ...any) (row int64, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.usable(); err != nil {
		return 0, err
	}
	if len(values) != len(a.schema) {
		return 0, publicError(fault.New(fault.Type, "the number of columns is %d, but the number of values is %d", len(a.schema), len(values)), "")
	}
	columns := a.open.columns
	if err := a.open.addRow(func(k, row int) error { return columns[k].put(row, values[k]) }); err != nil {
		return 0, publicError(err, "")
	}
	return a.accept(1)
}

// AppendAll accepts all the rows of a [Table], or of a slice of structs or of pointers to them,
// and returns the number of the first. The others follow it, and go into the same commit. Columns
// are matched by name, as [DB.Register] gives them, and values convert as for [Appender.Append].
func (a *Appender) AppendAll(data any) (first int64, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.usable(); err != nil {
		return 0, err
	}
	columns, err := a.layout.columnsOf(data, a.schema)
	if err == nil {
		err = a.open.addColumns(columns)
	}
	if err != nil {
		return 0, publicError(err, "")
	}
	return a.accept(columns[0].rows)
}

func (a *Appender) failed() error {
	if err := a.failure.Load(); err != nil {
		return &AppendError{a.stored.Load(), a.accepted, *err}
	}
	return nil
}

func (a *Appender) usable() error {
	if err := a.failed(); err != nil || !a.closed {
		return err
	}
	return ErrClosed
}

// accept numbers the last n rows of the open buffer.
func (a *Appender) accept(n int) (first int64, err error) {
	first, a.accepted = a.accepted, a.accepted+int64(n)
	switch {
	case a.open.rows >= a.options.BatchRows || a.open.size >= a.batchBytes:
		a.send(context.Background())
		return first, a.failed()
	case a.options.MaxDelay > 0 && a.timer == nil && n > 0:
		a.timer = time.AfterFunc(a.options.MaxDelay, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.send(context.Background())
		})
	}
	return first, nil
}

// await waits, without the lock, for the last commit to end or for ctx to.
func (a *Appender) await(ctx context.Context) {
	done := a.done
	a.mu.Unlock()
	defer a.mu.Lock()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// send sees to it that the rows accepted so far are in a commit, unless one fails or ctx ends first.
func (a *Appender) send(ctx context.Context) {
	for wanted := a.accepted; a.sent < wanted && a.failure.Load() == nil && ctx.Err() == nil; {
		if a.stored.Load() == a.sent {
			a.startCommit()
		} else {
			a.await(ctx)
		}
	}
}

// startCommit starts one of the open buffer's rows. All before them are stored.
func (a *Appender) startCommit() {
	<-a.done
	a.stopTimer()
	a.sent = a.accepted
	full, done := a.open, make(chan struct{})
	if a.spare.covered > 4*a.batchBytes { // one great AppendAll should not be paid for ever after
		a.spare.free()
		a.spare = newRowBuffer(a.schema, a.acct)
	}
	a.open, a.spare, a.done = a.spare, full, done
	a.open.reset()
	go func() {
		defer close(done)
		if err := a.commit(rowRange{full, 0, full.rows}); err != nil {
			a.failure.Store(new(publicError(err, "")))
		}
	}()
}

// commit stores some rows, or if one of them is at fault, those before it.
func (a *Appender) commit(r rowRange) error {
	err := a.insert(r)
	switch {
	case err == nil:
		a.stored.Add(r.Rows())
		return nil
	case r.Rows() == 1 || !fault.Is(err, fault.Constraint) && !fault.Is(err, fault.Value) && !fault.Is(err, fault.Memory):
		return err
	}
	middle := (r.lo + r.hi) / 2
	if err := a.commit(rowRange{r.buffer, r.lo, middle}); err != nil {
		return err
	}
	return a.commit(rowRange{r.buffer, middle, r.hi})
}

func (a *Appender) insert(r rowRange) error {
	const shown = "appended rows"
	insert := &sql.Insert{
		Target:  sql.Target{Table: sql.Ident{Text: a.table}},
		Columns: seq.Map(a.schema, func(f types.Field) sql.Ident { return sql.Ident{Text: f.Name} }),
		Query: &sql.Query{Body: &sql.Select{
			Items: []sql.Item{{Expr: sql.NewStar(0)}},
			From:  &bind.Given{TableName: sql.TableName{Name: sql.Ident{Text: shown}}, Source: r},
		}},
	}
	verb := "INSERT"
	if a.options.SkipDuplicates {
		verb, insert.Conflict = "INSERT OR IGNORE", new(sql.OnConflict)
	}
	_, err := a.session.Run(a.ctx, sql.Statement{Command: insert, Text: fmt.Sprintf("%s INTO %s FROM %q", verb, a.table, shown)}, session.Params{})
	return err
}

// Flush returns once every row that was accepted before it is committed. Calls that wait together
// share a commit. If the context ends first, Flush returns its error, and the rows stay accepted.
func (a *Appender) Flush(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return a.usable()
	}
	return a.flush(ctx)
}

func (a *Appender) flush(ctx context.Context) error {
	wanted := a.accepted
	for a.send(ctx); a.stored.Load() < wanted; a.await(ctx) {
		if err := cmp.Or(a.failed(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// Close commits the rows that wait, and releases the appender's memory. It may be called more than once.
func (a *Appender) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	err := a.flush(context.Background())
	<-a.done
	a.stopTimer()
	a.acct.Close()
	a.open, a.spare = nil, nil
	return err
}

func (a *Appender) stopTimer() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

package pyhost

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/arrowio"
)

// pageBytes is about the size of a page of rows.
const pageBytes = 1 << 20

var errClosed = &failure{Kind: "closed", Text: "the connection is closed"}

// A connection is a database and its one user. It keeps the state of the transaction,
// of which Python, whose every step may be interrupted, keeps none.
type connection struct {
	host *host
	ctx  context.Context
	stop context.CancelFunc
	last chan struct{} // closed when the latest request has run; for host.dispatch

	// These belong to the request whose turn it is.
	db      *sumac.DB
	session *sumac.Session
	results map[int64]array.RecordReader

	mu      sync.Mutex
	cancels map[int64]context.CancelFunc // of requests that wait, run or have rows left
	notices []string
}

func newConnection(ctx context.Context, h *host) *connection {
	c := &connection{host: h, results: map[int64]array.RecordReader{}, cancels: map[int64]context.CancelFunc{}}
	c.ctx, c.stop = context.WithCancel(ctx)
	return c
}

// admit returns the context of a request.
func (c *connection) admit(id int64) context.Context {
	ctx, cancel := context.WithCancel(c.ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancels[id] = cancel
	return ctx
}

func (c *connection) cancel(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.cancels[id]; cancel != nil {
		cancel()
		delete(c.cancels, id)
	}
}

// release closes the rows first, as a statement that is cancelled fails its transaction.
func (c *connection) release(id int64) {
	if rows := c.results[id]; rows != nil {
		rows.Release()
		delete(c.results, id)
	}
	c.cancel(id)
}

func (c *connection) notice(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notices = append(c.notices, message)
}

func (c *connection) answer(ctx context.Context, r *request) (out reply) {
	var err error
	switch r.Op {
	case "cancel", "release":
		c.release(r.Target)
		c.cancel(r.ID)
		return out
	case "connect":
		err = c.open(fields(r.body))
	case "disconnect":
		err = c.close()
	default:
		out, err = c.run(ctx, r)
	}
	if err != nil {
		out = reply{Error: failureOf(err)}
	}
	if c.results[r.ID] == nil {
		c.cancel(r.ID)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	out.ID, out.Notices, c.notices = r.ID, c.notices, nil
	return out
}

func (c *connection) open(flags []string) error {
	options, err := c.host.options(flags)
	if err != nil {
		return &failure{Kind: "usage", Text: err.Error()}
	}
	if c.db, err = sumac.Open(append(options, sumac.WithNotices(c.notice))...); err == nil {
		c.session, err = c.db.Session()
	}
	return err
}

func (c *connection) close() error {
	for id := range c.results {
		c.release(id)
	}
	var err error
	if c.session != nil {
		err = c.session.Close()
	}
	if c.db != nil {
		err = errors.Join(err, c.db.Close())
	}
	return err
}

func (c *connection) run(ctx context.Context, r *request) (out reply, err error) {
	switch {
	case c.session == nil:
		return out, errClosed
	case ctx.Err() != nil:
		return out, ctx.Err()
	}
	switch r.Op {
	case "register":
		return out, c.register(r.Frames[0])
	case "fetch":
		return c.page(r.Target)
	case "finish":
		if c.inTransaction() {
			_, err = c.session.Exec(ctx, r.SQL)
		}
		return out, err
	case "query":
		return c.statement(ctx, r, c.query)
	case "many":
		return c.statement(ctx, r, c.many)
	}
	return out, fmt.Errorf("there is no request %q", r.Op)
}

// register names a frame for the database, or with none, frees the name.
func (c *connection) register(f frame) error {
	if f.ID == 0 {
		return c.db.Unregister(f.Name)
	}
	table, err := c.host.table(f)
	if err != nil {
		return err
	}
	return c.db.Register(f.Name, table)
}

func (c *connection) inTransaction() bool {
	open, _ := c.session.Transaction()
	return open
}

// statement does the work of a request with its frames named and its transaction begun.
func (c *connection) statement(ctx context.Context, r *request, work func(context.Context, *request, [][]any) (reply, error)) (out reply, err error) {
	args, err := arguments(r)
	if err != nil {
		return out, &failure{Kind: "value", Text: "a parameter cannot be used: " + err.Error()}
	}
	for _, f := range r.Frames {
		// As the session's, it hides any of the database's that has its name.
		table, failed := c.host.table(f)
		if failed == nil {
			failed = c.session.Register(f.Name, table)
		}
		if failed != nil {
			return out, failed
		}
		defer func() { err = cmp.Or(err, c.session.Unregister(f.Name)) }()
	}
	begins := r.Begin && !c.inTransaction()
	if begins {
		if _, err := c.session.Exec(ctx, "BEGIN"); err != nil {
			return out, err
		}
	}
	// A transaction that has nothing but a failure in it need not wait for a rollback.
	if out, err = work(ctx, r, args); err != nil && begins && c.inTransaction() {
		_, undo := c.session.Exec(context.WithoutCancel(ctx), "ROLLBACK")
		err = errors.Join(err, undo)
	}
	return out, err
}

// arguments returns the rows of parameters in a request. With no body there is one, of none.
func arguments(r *request) (rows [][]any, err error) {
	if len(r.body) == 0 {
		return [][]any{nil}, nil
	}
	reader, err := ipc.NewReader(bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	for reader.Next() {
		batch := reader.RecordBatch()
		for row := range int(batch.NumRows()) {
			args, err := arrowio.Arguments(batch, row)
			if err != nil {
				return nil, err
			}
			for i := 0; r.Named && i < len(args); i++ {
				args[i] = sql.Named(batch.ColumnName(i), args[i])
			}
			rows = append(rows, args)
		}
	}
	return rows, reader.Err()
}

func (c *connection) many(ctx context.Context, r *request, rows [][]any) (out reply, err error) {
	for _, args := range rows {
		n, err := c.session.Exec(ctx, r.SQL, args...)
		if err != nil {
			return out, err
		}
		out.Affected += n
	}
	return out, nil
}

func (c *connection) query(ctx context.Context, r *request, args [][]any) (out reply, err error) {
	rows, err := c.session.Query(ctx, r.SQL, args[0]...)
	if err != nil {
		return out, err
	}
	columns, affected := rows.Columns(), rows.Affected()
	if len(columns) > 0 {
		c.results[r.ID] = arrowio.NewReader(rows)
		out, err = c.page(r.ID)
	}
	for _, column := range columns {
		out.Types = append(out.Types, column.Type.String())
	}
	out.Affected = affected
	return out, err
}

// page reads on in the rows of a query, and releases them if they end or fail.
func (c *connection) page(id int64) (out reply, err error) {
	rows := c.results[id]
	if rows == nil {
		return out, &failure{Kind: "closed", Text: "the result is closed"}
	}
	var page bytes.Buffer
	w := ipc.NewWriter(&page, ipc.WithSchema(rows.Schema()))
	for out.More = true; out.More && err == nil && page.Len() < pageBytes; {
		if out.More = rows.Next(); out.More {
			err = w.Write(rows.RecordBatch())
		}
		if page.Len() > pageBytes/16 && page.Cap() < pageBytes {
			page.Grow(pageBytes + page.Len()) // so that a full page is not copied again and again
		}
	}
	if err = cmp.Or(err, rows.Err(), w.Close()); err != nil || !out.More {
		c.release(id)
	}
	out.body = page.Bytes()
	return out, err
}

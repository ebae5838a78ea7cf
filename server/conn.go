package server

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/sql"
)

// A conn is one client's connection. One goroutine serves it; others touch only what mu guards.
type conn struct {
	wire
	server *server
	ctx    context.Context //nolint:containedctx // it is the connection's lifetime
	id     uint32
	secret []byte

	session *sumac.Session
	settings
	transaction
	statements map[string]*statement
	portals    map[string]*portal
	prepared   map[string]sql.Statement // by SQL's PREPARE
	unsynced   bool                     // messages of the extended protocol have come since the last Sync
	skipping   bool                     // one of them has failed

	mu      sync.Mutex
	stop    context.CancelCauseFunc // of the statement that is running, if one is
	notices []string
}

func newConn(s *server, socket net.Conn) *conn {
	return &conn{
		wire:   wire{socket: socket, in: bufio.NewReaderSize(socket, bufferSize), limit: maxLoginMessage},
		server: s, ctx: s.running,
		statements: map[string]*statement{}, portals: map[string]*portal{}, prepared: map[string]sql.Statement{},
	}
}

func (c *conn) serve() {
	socket := c.socket
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(c.ctx, func() { // for a read or a write that the client holds up
		select {
		case <-time.After(lastWords):
			_ = socket.Close()
		case <-ended:
		}
	})()

	f := failureOf(c.converse())
	if c.closePortals(); c.session != nil {
		_ = c.session.Close() // it only rolls back
	}
	if c.server.forget(c); f != errGone {
		c.send(f.response("FATAL"))
		c.linger()
	}
	_ = c.socket.Close() // nobody is left to tell
}

// converse returns what ended the connection.
func (c *conn) converse() (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			c.out, err = c.out[:0], fatal(internalError, "internal error: %v", bug)
		}
	}()
	for err = c.login(); err == nil; {
		err = c.step()
	}
	return err
}

// step answers one message. It returns only an error that ends the connection.
func (c *conn) step() error {
	ctx, limit := c.server.draining, time.Duration(0)
	if c.unsynced || c.block != noBlock {
		ctx, limit = c.ctx, c.patience
	}
	if ctx.Err() != nil {
		return errShutdown
	}
	kind, err := c.await(ctx, limit)
	if err != nil {
		return err
	}
	m, err := c.receive(kind)
	if err != nil && failureOf(err).fatal {
		return err
	}
	if c.skipping && kind != 'S' {
		return nil
	}
	if err == nil {
		err = c.handle(m)
	}
	if kind == 'Q' || kind == 'F' || kind == 'S' {
		return c.conclude(err)
	}
	if err == nil {
		return c.spill()
	}
	c.skipping, c.unsynced = true, true
	if err := c.report(err); err != nil {
		return err
	}
	return c.flush()
}

func (c *conn) handle(m pgproto3.FrontendMessage) error {
	switch m := m.(type) {
	case *pgproto3.Query:
		return c.query(m.String)
	case *pgproto3.Parse:
		c.unsynced = true
		return c.parse(m)
	case *pgproto3.Bind:
		c.unsynced = true
		return c.bind(m)
	case *pgproto3.Describe:
		c.unsynced = true
		return c.describe(m)
	case *pgproto3.Execute:
		c.unsynced = true
		return c.execute(m)
	case *pgproto3.Close:
		c.unsynced = true
		return c.close(m)
	case *pgproto3.Flush:
		return c.flush()
	case *pgproto3.FunctionCall:
		return failed(unsupported, "the FunctionCall message is not supported; call the function in SQL")
	}
	return nil // a Sync, or what is left of a COPY that has failed
}

// conclude ends a simple query, or the messages up to a Sync.
func (c *conn) conclude(err error) error {
	if err == nil && c.block == implicitBlock {
		err = c.endTransaction("COMMIT")
	}
	if err != nil {
		if err := c.report(err); err != nil {
			return err
		}
	}
	if c.block == noBlock {
		c.closePortals()
	}
	c.skipping, c.unsynced = false, false
	return c.ready()
}

// report tells the client of an error and fails its transaction, or returns one that ends the connection.
func (c *conn) report(err error) error {
	f := failureOf(err)
	if f.fatal {
		return f
	}
	c.sendNotices()
	c.send(f.response("ERROR"))
	if c.aborted = c.block != noBlock; c.block == implicitBlock {
		return c.endTransaction("ROLLBACK")
	}
	return nil
}

func (c *conn) ready() error {
	c.sendNotices()
	c.sendSettings()
	c.send(&pgproto3.ReadyForQuery{TxStatus: c.status()})
	return c.flush()
}

// notice may be called by any goroutine.
func (c *conn) notice(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notices = append(c.notices, message)
}

func (c *conn) sendNotices() {
	c.mu.Lock()
	notices := c.notices
	c.notices = nil
	c.mu.Unlock()
	for _, message := range notices {
		c.tell("NOTICE", failed("00000", "%s", message))
	}
}

func (c *conn) tell(severity string, f *failure) {
	if c.hears(severity) {
		c.send((*pgproto3.NoticeResponse)(f.response(severity)))
	}
}

// interrupt stops the statement that is running, if there is one. Any goroutine may call it.
func (c *conn) interrupt(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop != nil {
		c.stop(cause)
	}
}

func (c *conn) interruptWith(stop context.CancelCauseFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop = stop
}

// A job is work that can be stopped for a cause.
type job struct {
	ctx  context.Context //nolint:containedctx // a portal's rows outlast the message that starts them
	stop context.CancelCauseFunc
}

func (c *conn) newJob() job {
	ctx, stop := context.WithCancelCause(c.ctx)
	return job{ctx, stop}
}

// guard runs a part of a job, which a cancel request can stop.
func (c *conn) guard(j job, work func() error) error {
	c.interruptWith(j.stop)
	defer c.interruptWith(nil)
	err := work()
	if errors.Is(err, context.Canceled) {
		return context.Cause(j.ctx)
	}
	return err
}

// attend is guard for work that reads nothing from the client, and so would not notice its loss.
func (c *conn) attend(j job, work func() error) error {
	defer c.watch(func() { j.stop(errGone) })()
	return c.guard(j, work)
}

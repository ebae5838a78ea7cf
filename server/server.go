// Package server lets PostgreSQL's clients use a Sumac database. It speaks version 3 of that
// protocol, and gives each connection a [sumac.Session]. The SQL stays Sumac's.
package server

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/xdg-go/scram"

	"github.com/sumac/sumac"
)

// Config says who may connect and what they may do. Only Password is needed. A limit of
// zero has its default, and a negative time is no limit.
type Config struct {
	// Password is that of the one user, sumac. It is checked by SCRAM-SHA-256.
	Password string
	// TLS lets clients encrypt. They must, unless the listener is on loopback or Insecure is set.
	TLS *tls.Config
	// Insecure allows connections in the clear to a listener that other machines can reach.
	Insecure bool

	// ReadOnly refuses every change, as [sumac.WithReadOnly] does, and COPY to a file too.
	ReadOnly bool
	// Folders are the folders and URLs that SQL may use, as in [sumac.WithFileAccess]. By default there are none.
	Folders []string

	MaxConnections   int           // that are logged in; 256 by default
	MaxMessage       int           // bytes in a message from a client; 64 MiB by default
	LoginTimeout     time.Duration // 10 seconds by default
	StatementTimeout time.Duration // an hour by default
	// IdleTimeout ends a connection that is silent in a transaction or in the middle of a
	// message, or that takes none of its results. It is 10 minutes by default.
	IdleTimeout time.Duration
	// DrainTimeout is how long statements and transactions may go on once the server is to stop; 30 seconds by default.
	DrainTimeout time.Duration
}

func (c Config) withDefaults() Config {
	c.MaxConnections = cmp.Or(c.MaxConnections, 256)
	c.MaxMessage = cmp.Or(c.MaxMessage, 64<<20)
	c.LoginTimeout = cmp.Or(c.LoginTimeout, 10*time.Second)
	c.StatementTimeout = cmp.Or(c.StatementTimeout, time.Hour)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 10*time.Minute)
	c.DrainTimeout = cmp.Or(c.DrainTimeout, 30*time.Second)
	return c
}

// spareSockets is how many more sockets than MaxConnections may be open, so that a full server
// still takes cancel requests and can say that it is full.
const spareSockets = 256

type server struct {
	Config
	db          *sumac.DB
	needsTLS    bool
	credentials *scram.Server
	// draining ends when the server is to stop, and running when what is left must.
	draining, running context.Context //nolint:containedctx // they are the server's lifetime

	mu      sync.Mutex
	sockets int
	conns   map[uint32]*conn // those that are logged in
	lastID  uint32
}

// Serve answers the connections of a listener until the context ends. It then closes the listener,
// lets the statements and transactions in progress finish, and returns nil once no connection is left.
// It leaves the database open.
func Serve(ctx context.Context, db *sumac.DB, listener net.Listener, config Config) error {
	defer listener.Close() //nolint:errcheck // it may be closed already
	s, err := newServer(db, config.withDefaults(), listener.Addr())
	if err != nil {
		return err
	}
	var drain, abort context.CancelCauseFunc
	s.draining, drain = context.WithCancelCause(context.WithoutCancel(ctx))
	s.running, abort = context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(errShutdown)
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()

	var conns sync.WaitGroup
	err = s.accept(listener, &conns)
	drain(errShutdown)
	defer after(s.DrainTimeout, func() { abort(errShutdown) })()
	if conns.Wait(); ctx.Err() != nil {
		return nil
	}
	return err
}

func newServer(db *sumac.DB, config Config, address net.Addr) (_ *server, err error) {
	s := &server{Config: config, db: db, conns: map[uint32]*conn{}, needsTLS: !config.Insecure && !isLocal(address)}
	switch {
	case config.Password == "":
		return nil, errors.New("the server needs a password")
	case config.MaxConnections < 0 || config.MaxMessage < 0:
		return nil, errors.New("the limits on connections and messages cannot be negative")
	case s.needsTLS && config.TLS == nil:
		return nil, fmt.Errorf("other machines can reach %s, so the server needs TLS", address)
	}
	trial, err := db.Session(s.sessionOptions()...)
	if err != nil {
		return nil, err
	}
	if s.credentials, err = credentialsOf(config.Password); err != nil {
		return nil, errors.Join(err, trial.Close())
	}
	return s, trial.Close()
}

func isLocal(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback() || address.Network() == "unix"
}

func (s *server) sessionOptions() []sumac.Option {
	options := []sumac.Option{sumac.WithFileAccess(s.Folders...), sumac.WithTimeout(max(s.StatementTimeout, 0))}
	if s.ReadOnly {
		options = append(options, sumac.WithReadOnly())
	}
	return options
}

func (s *server) accept(listener net.Listener, conns *sync.WaitGroup) error {
	for {
		socket, err := listener.Accept()
		var passing interface{ Temporary() bool }
		if errors.As(err, &passing) && passing.Temporary() {
			time.Sleep(50 * time.Millisecond) // the process is out of descriptors
			continue
		} else if err != nil {
			return err
		}
		if s.countSockets(1)-spareSockets > s.MaxConnections {
			s.countSockets(-1)
			_ = socket.Close()
			continue
		}
		conns.Go(func() {
			defer s.countSockets(-1)
			newConn(s, socket).serve()
		})
	}
}

func (s *server) countSockets(change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets += change
	return s.sockets
}

// admit gives a connection that has logged in its number.
func (s *server) admit(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.MaxConnections {
		return fatal(tooManyConnections, "the server has its limit of %d connections", s.MaxConnections)
	}
	for c.id == 0 || s.conns[c.id] != nil {
		s.lastID = (s.lastID + 1) % (1 << 31) // clients take it for signed
		c.id = s.lastID
	}
	s.conns[c.id] = c
	return nil
}

func (s *server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.id)
}

// cancel stops the statement that a connection is running, for one who has its secret.
func (s *server) cancel(id uint32, secret []byte) {
	s.mu.Lock()
	c := s.conns[id]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.secret, secret) == 1 {
		c.interrupt(errCancelled)
	}
}

// after has fn called once a limit has passed, unless there is none or stop comes first.
func after(limit time.Duration, fn func()) (stop func() bool) {
	if limit <= 0 {
		return func() bool { return true }
	}
	return time.AfterFunc(limit, fn).Stop
}

// deadline is when a limit passes, or the zero time if there is none.
func deadline(limit time.Duration) time.Time {
	if limit <= 0 {
		return time.Time{}
	}
	return time.Now().Add(limit)
}

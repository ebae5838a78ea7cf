package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac"
)

const password = "correct-horse"

// A host is a server on loopback, which stops with its test.
type host struct {
	t       testing.TB
	db      *sumac.DB
	address string
	url     string
	stop    func() error // begins the drain, and waits for its end
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}

func start(t testing.TB, config Config) *host { return startOn(t, listen(t), config) }

func startOn(t testing.TB, listener net.Listener, config Config) *host {
	db, err := sumac.Open(sumac.WithThreads(2))
	check(t, err)
	if config.Password == "" {
		config.Password = password
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- Serve(ctx, db, listener, config) }()
	h := &host{t: t, db: db, address: fmt.Sprint("127.0.0.1:", listener.Addr().(*net.TCPAddr).Port)}
	h.url = "postgresql://sumac:" + password + "@" + h.address + "/sumac"
	h.stop = sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	t.Cleanup(func() {
		check(t, h.stop())
		check(t, db.Close())
	})
	return h
}

// either starts a server for a test whose expectations are PostgreSQL's own answers. To confirm
// them, set SUMAC_TEST_POSTGRES to the URL of one: such tests make only TEMP tables.
func either(t *testing.T) *host {
	if url := os.Getenv("SUMAC_TEST_POSTGRES"); url != "" {
		return &host{t: t, url: url}
	}
	return start(t, Config{})
}

func (h *host) pgx() *pgx.Conn {
	c, err := pgx.Connect(h.t.Context(), h.url)
	check(h.t, err)
	h.t.Cleanup(func() { _ = c.Close(context.Background()) })
	return c
}

// A client has logged in, and then speaks the protocol message by message.
type client struct {
	t testing.TB
	*pgconn.HijackedConn
}

func (h *host) client() *client {
	c, err := pgconn.Connect(h.t.Context(), h.url)
	check(h.t, err)
	raw, err := c.Hijack()
	check(h.t, err)
	check(h.t, raw.Conn.SetDeadline(time.Now().Add(time.Minute)))
	h.t.Cleanup(func() { _ = raw.Conn.Close() })
	return &client{h.t, raw}
}

type messages = []pgproto3.FrontendMessage

func query(sql string) *pgproto3.Query { return &pgproto3.Query{String: sql} }

func parse(name, sql string, oids ...uint32) *pgproto3.Parse {
	return &pgproto3.Parse{Name: name, Query: sql, ParameterOIDs: oids}
}

func bind(portal, statement string, values ...string) *pgproto3.Bind {
	m := &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement}
	for _, v := range values {
		m.Parameters = append(m.Parameters, []byte(v))
	}
	return m
}

func describe(kind byte, name string) *pgproto3.Describe {
	return &pgproto3.Describe{ObjectType: kind, Name: name}
}

func execute(portal string, limit uint32) *pgproto3.Execute {
	return &pgproto3.Execute{Portal: portal, MaxRows: limit}
}

func data(text string) *pgproto3.CopyData { return &pgproto3.CopyData{Data: []byte(text)} }

var (
	syncUp   = &pgproto3.Sync{}
	copyDone = &pgproto3.CopyDone{}
)

func (c *client) send(all ...pgproto3.FrontendMessage) {
	c.t.Helper()
	for _, m := range all {
		c.Frontend.Send(m)
	}
	check(c.t, c.Frontend.Flush())
}

// expect sends messages, and requires answers that are summed up as want, separated by semicolons.
func (c *client) expect(want string, all ...pgproto3.FrontendMessage) {
	c.t.Helper()
	c.send(all...)
	var got []string
	for range strings.Count(want, "; ") + 1 {
		got = append(got, summary(c.Frontend.Receive()))
		if so := strings.Join(got, "; "); !strings.HasPrefix(want, withoutMessages(so)) {
			c.t.Fatalf("got  %s\nwant %s", so, want)
		}
	}
	if so := strings.Join(got, "; "); withoutMessages(so) != want {
		c.t.Fatalf("got  %s\nwant %s", so, want)
	}
}

// withoutMessages drops the text of errors, which is there only to explain a test's failure.
func withoutMessages(summaries string) string {
	before, rest, found := strings.Cut(summaries, " «")
	if _, after, _ := strings.Cut(rest, "»"); found {
		return before + withoutMessages(after)
	}
	return before
}

// run sends a simple query that must succeed, and returns its rows.
func (c *client) run(sql string) (rows []string) {
	c.t.Helper()
	for c.send(query(sql)); ; {
		m, err := c.Frontend.Receive()
		check(c.t, err)
		switch m := m.(type) {
		case *pgproto3.ErrorResponse:
			c.t.Fatalf("%s: %s", sql, m.Message)
		case *pgproto3.DataRow:
			rows = append(rows, strings.TrimPrefix(summary(m, nil), "row "))
		case *pgproto3.ReadyForQuery:
			return rows
		}
	}
}

func (c *client) has(sql string, want ...string) {
	c.t.Helper()
	if got := c.run(sql); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		c.t.Errorf("%s: got %q, want %q", sql, got, want)
	}
}

// failure reads up to a ReadyForQuery, and returns the error that came before it.
func (c *client) failure(all ...pgproto3.FrontendMessage) (e pgproto3.ErrorResponse) {
	c.t.Helper()
	for c.send(all...); ; {
		m, err := c.Frontend.Receive()
		check(c.t, err)
		switch m := m.(type) {
		case *pgproto3.ErrorResponse:
			e = *m
		case *pgproto3.ReadyForQuery:
			return e
		}
	}
}

func summary(m pgproto3.BackendMessage, err error) string {
	var parts []string
	switch m := m.(type) {
	case nil:
		return "closed «" + err.Error() + "»"
	case *pgproto3.ReadyForQuery:
		return "ready " + string(m.TxStatus)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ErrorResponse:
		return m.Severity + " " + m.Code + " «" + m.Message + "»"
	case *pgproto3.NoticeResponse:
		return m.Severity + " " + m.Code + " «" + m.Message + "»"
	case *pgproto3.ParameterStatus:
		return m.Name + "=" + m.Value
	case *pgproto3.ParameterDescription:
		return fmt.Sprint("params ", m.ParameterOIDs)
	case *pgproto3.CopyData:
		return fmt.Sprintf("%q", m.Data)
	case *pgproto3.RowDescription:
		for _, f := range m.Fields {
			parts = append(parts, fmt.Sprintf("%s:%d", f.Name, f.DataTypeOID))
		}
		return "columns " + strings.Join(parts, " ")
	case *pgproto3.DataRow:
		for _, v := range m.Values {
			if parts = append(parts, string(v)); v == nil {
				parts[len(parts)-1] = "∅"
			}
		}
		return "row " + strings.Join(parts, "|")
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3.")
}

// eventually waits for something that the server does in its own time.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

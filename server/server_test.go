package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// refusal is the SQLSTATE that a login ends with, or nothing.
func refusal(t *testing.T, url string) string {
	c, err := pgconn.Connect(t.Context(), url)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	check(t, err)
	check(t, c.Close(t.Context()))
	return ""
}

func TestLogin(t *testing.T) {
	h := start(t, Config{})
	for url, want := range map[string]string{
		h.url: "",
		h.url + "?max_protocol_version=3.2&min_protocol_version=3.2": "",
		strings.Replace(h.url, password, "wrong", 1):                 "28P01",
		strings.Replace(h.url, "sumac:", "postgres:", 1):             "28P01",
		h.url + "2":                       "3D000",
		h.url + "?nothing=1":              "42704",
		h.url + "?client_encoding=LATIN1": "0A000",
	} {
		if got := refusal(t, url); got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
	(&host{t: t, url: h.url + "?TimeZone=GMT-02:00"}).client().has("SELECT TIMESTAMPTZ '2024-01-02 00:00:00+00'", "2024-01-02 02:00:00+02")
	h.url += `?options=-c%20TimeZone%3DEurope/Paris%20--application-name%3Da%5C%20b`
	h.client().has("SHOW TimeZone; SHOW application_name", "Europe/Paris", "a b")
}

func certified(t *testing.T) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	check(t, err)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
}

// exposed is on loopback, but says that it is on every interface.
type exposed struct{ net.Listener }

func (e exposed) Addr() net.Addr { return &net.TCPAddr{Port: e.Listener.Addr().(*net.TCPAddr).Port} }

func TestTLSIsNeededOffLoopback(t *testing.T) {
	h := startOn(t, exposed{listen(t)}, Config{TLS: certified(t)})
	if got := refusal(t, h.url+"?sslmode=disable"); got != "28000" {
		t.Errorf("in the clear: %q", got)
	}
	h.url += "?sslmode=require&channel_binding=require"
	c := h.client()
	c.has("SELECT count(*) FROM range(30000000) WHERE range % 7 = 9", "0") // long enough to be watched
	c.has("SELECT 1", "1")
	h.dial().refuses("FATAL 08P01", "\x00\x00\x00\x08\x04\xd2\x16\x2fsmuggled")

	startOn(t, exposed{listen(t)}, Config{Insecure: true}).client().has("SELECT 1", "1")
	for want, config := range map[string]Config{"needs TLS": {Password: password}, "needs a password": {Insecure: true}} {
		if err := Serve(t.Context(), h.db, exposed{listen(t)}, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFilesAndReadOnly(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "in.csv"), []byte("x\n7\n"), 0o600))
	read, write := fmt.Sprintf("FROM '%s/in.csv'", dir), fmt.Sprintf("COPY (SELECT 1) TO '%s/out.csv'", dir)
	c := start(t, Config{}).client()
	c.expect("ERROR 42501; ready I; ERROR 42501; ready I; ERROR 42501; ready I", query(read), query(write), query("FROM sales.csv"))

	h := start(t, Config{Folders: []string{dir}, ReadOnly: true})
	_, err := h.db.Exec(t.Context(), "CREATE TABLE t AS SELECT 1 AS x")
	check(t, err)
	c = h.client()
	c.has(read, "7")
	for _, sql := range []string{write, "DELETE FROM t", "DROP TABLE t", "COPY t FROM STDIN", "BEGIN READ WRITE; INSERT INTO t VALUES (2)"} {
		if e := c.failure(query(sql)); e.Code != "25006" {
			t.Errorf("%s: got %s, %s", sql, e.Code, e.Message)
		}
	}
	c = start(t, Config{Folders: []string{dir}}).client()
	c.expect("COPY 1; ready I", query(write))
	c.expect("BEGIN; ERROR 25006; ready E", query("BEGIN READ ONLY; SET TRANSACTION READ WRITE"))
}

func (h *host) awaitRunning(n int) {
	h.t.Helper()
	eventually(h.t, fmt.Sprint(n, " statements"), func() bool { return len(h.db.Status().Running) == n })
}

func (h *host) cancel(id uint32, secret []byte) {
	c := h.dial()
	c.expect("closed", &pgproto3.CancelRequest{ProcessID: id, SecretKey: secret})
}

func TestCancel(t *testing.T) {
	h := start(t, Config{MaxConnections: 1})
	c := h.client()
	c.run("CREATE TABLE t (x INTEGER)")
	h.cancel(c.PID, c.SecretKey) // with nothing running, it is forgotten
	c.has("SELECT 1", "1")
	if got := refusal(t, h.url); got != "53300" {
		t.Errorf("past the limit on connections: %q", got)
	}
	for _, sent := range []messages{{query(endless)}, {parse("", endless), bind("", ""), execute("", 0), syncUp}, {query("COPY t FROM STDIN"), data("1\n")}} {
		c.send(sent...)
		time.Sleep(10 * time.Millisecond) // past the statement that only describes it
		h.awaitRunning(1)
		h.cancel(c.PID, []byte("1234"))
		time.Sleep(10 * time.Millisecond)
		h.awaitRunning(1)
		h.cancel(c.PID, c.SecretKey)
		if e := c.failure(); e.Code != "57014" {
			t.Errorf("after a cancel request: %+v", e)
		}
		c.has("SELECT count(*) FROM t", "0")
	}
}

func TestTimeLimits(t *testing.T) {
	const limit = 200 * time.Millisecond
	t.Run("login", func(t *testing.T) {
		t.Parallel()
		start(t, Config{LoginTimeout: limit}).dial().expect("closed")
	})
	t.Run("statement", func(t *testing.T) {
		t.Parallel()
		c := start(t, Config{StatementTimeout: limit}).client()
		c.run("CREATE TABLE t (x INTEGER); SET statement_timeout = 0")
		for _, sql := range []string{endless, "COPY t FROM STDIN"} {
			if e := c.failure(query(sql)); e.Code != "57014" {
				t.Errorf("%s: %+v", sql, e)
			}
		}
	})
	t.Run("idle", func(t *testing.T) {
		t.Parallel()
		h := start(t, Config{IdleTimeout: limit})
		resting, c := h.client(), h.client()
		resting.run("CREATE TABLE t (x INTEGER)")
		c.expect("BEGIN; INSERT 0 1; ready T; FATAL 25P03; closed", query("BEGIN; INSERT INTO t VALUES (1)"))
		resting.has("SELECT count(*) FROM t", "0")
		h.client().send(query("SELECT repeat('x', 1000) FROM range(1000000000000)")) // and reads nothing
		h.awaitRunning(1)
		h.awaitRunning(0)
	})
}

func TestDroppedClientsLeaveNothing(t *testing.T) {
	h := start(t, Config{})
	c := h.client()
	c.run("CREATE TABLE t (x INTEGER)")
	goroutines, memory := runtime.NumGoroutine(), h.db.Status().MemoryUsed
	var clients sync.WaitGroup
	for i := range 40 {
		gone := h.client()
		gone.run("BEGIN; INSERT INTO t FROM range(1000); CREATE TEMP TABLE mine AS FROM t")
		gone.send([]messages{
			{query(endless)},
			{query("COPY t FROM STDIN"), data("1\n")},
			{parse("", "FROM range(1000000000000)"), bind("", ""), execute("", 1), syncUp},
			{query("FROM range(1000000000000)")},
		}[i%4]...)
		clients.Go(func() { _ = gone.Conn.Close() })
	}
	clients.Wait()
	eventually(t, "all to be freed", func() bool {
		status := h.db.Status()
		return len(status.Running) == 0 && status.MemoryUsed <= memory && runtime.NumGoroutine() <= goroutines
	})
	c.has("SELECT count(*) FROM t", "0")
}

func TestDrain(t *testing.T) {
	h := start(t, Config{DrainTimeout: time.Second})
	idle, working, stuck := h.client(), h.client(), h.client()
	idle.run("CREATE TABLE t (x INTEGER)")
	working.run("BEGIN; INSERT INTO t VALUES (1)")
	stuck.send(query(endless))
	h.awaitRunning(1)
	go h.stop() //nolint:errcheck // it is checked below
	idle.expect("FATAL 57P01; closed")
	working.expect("INSERT 0 1; COMMIT; ready I; FATAL 57P01; closed", query("INSERT INTO t VALUES (2); COMMIT"))
	stuck.expect("FATAL 57P01; closed")
	check(t, h.stop())
	if n, err := h.db.Exec(context.Background(), "DELETE FROM t"); n != 2 {
		t.Errorf("%d rows were committed: %v", n, err)
	}
}

// dial connects, and does not log in.
func (h *host) dial() *client {
	socket, err := net.Dial("tcp", h.address)
	check(h.t, err)
	check(h.t, socket.SetDeadline(time.Now().Add(time.Minute)))
	h.t.Cleanup(func() { _ = socket.Close() })
	return &client{h.t, &pgconn.HijackedConn{Conn: socket, Frontend: pgproto3.NewFrontend(socket, socket)}}
}

// refuses sends some bytes and no more, and requires some answers and the connection's end.
func (c *client) refuses(want, bytes string) {
	c.t.Helper()
	_, err := io.WriteString(c.Conn, bytes)
	check(c.t, err)
	check(c.t, c.Conn.(*net.TCPConn).CloseWrite())
	c.expect(want + "; closed")
}

func framed(kind, body string) string {
	return kind + string(order.AppendUint32(nil, uint32(len(body)+4))) + body
}

func TestMalformedMessages(t *testing.T) {
	h := start(t, Config{MaxMessage: 1000})
	hello := framed("", "\x00\x03\x00\x00user\x00sumac\x00\x00")
	for _, row := range [][2]string{
		{"FATAL 08P01", "GET / HTTP/1.1\r\n\r\n"},
		{"FATAL 08P01", "\x00\x00\x00\x00"},
		{"FATAL 08P01", framed("", "\x00")},
		{"FATAL 08P01", hello[:10]},
		{"FATAL 08P01", framed("", "\x00\x03\x00\x00user")},
		{"FATAL 0A000", framed("", "\x00\x02\x00\x00")},
		{"NegotiateProtocolVersion; AuthenticationSASL", framed("", "\x00\x03\x00\x09user\x00sumac\x00_pq_.new\x00on\x00\x00")},
		{"AuthenticationSASL; FATAL 08P01", hello + framed("Q", "SELECT 1\x00")},
		{"AuthenticationSASL; FATAL 08P01", hello + framed("p", password+"\x00")},
		{"AuthenticationSASL; FATAL 08P01", hello + framed("p", "SCRAM-SHA-256\x00\x00\x00\x00\x01x")},
		{"AuthenticationSASL; AuthenticationSASLContinue; FATAL 28P01", hello + framed("p", "SCRAM-SHA-256\x00\x00\x00\x00\x09n,,n=,r=a") + framed("p", "")},
	} {
		h.dial().refuses(row[0], row[1])
	}
	for _, row := range [][2]string{
		{"FATAL 08P01", framed("?", "")},
		{"FATAL 08P01", "Q\xff\xff\xff\xff"},
		{"FATAL 08P01", "Q\x00\x00"},
		{"FATAL 08P01", framed("Q", strings.Repeat(" ", 1000)+"\x00")},
		{"ERROR 08P01; ready I", framed("Q", "no end")},
		{"ERROR 08P01; ready I", framed("B", "\x00\x00\x7f\xff") + framed("P", "skipped") + framed("S", "")},
		{"ERROR 0A000; ready I", framed("F", "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00")},
		{"ERROR 42601; ready I", framed("Q", "SELECT '\xff'\x00")},
		{"CREATE TABLE; CopyInResponse; ERROR 08P01; ready I", framed("Q", "CREATE TABLE t (x TEXT); COPY t FROM STDIN\x00") + framed("Q", "SELECT 1\x00")},
		{"CREATE TABLE; CopyInResponse; ERROR 54000; ready I", framed("Q", "CREATE TABLE t (x TEXT); COPY t FROM STDIN\x00") + strings.Repeat(framed("d", strings.Repeat("x", 600)), 2)},
	} {
		h.client().refuses(row[0], row[1])
	}
	h.client().has("SELECT 1", "1")
}

// FuzzMessages sends any bytes after a login. The server must not blame itself, and must end the connection when they end.
func FuzzMessages(f *testing.F) {
	var conversation []byte
	for _, m := range (messages{
		query("CREATE TEMP TABLE t (a INTEGER[], b DECIMAL(9,2)); COPY t FROM STDIN CSV"), data("\"{1,NULL}\",2\n"), copyDone,
		parse("s", "SELECT $1, $2 FROM t", 1231, 1184), bind("p", "s", "{1.5}", "2024-01-02"), describe('P', "p"), execute("p", 1),
		&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, ResultFormatCodes: []int16{1}, Parameters: [][]byte{
			[]byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x06\xa4\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x0a\x00\x01\x00\x00\x00\x00\x00\x00\x00\x07"), make([]byte, 8),
		}}, execute("", 0), syncUp,
		query("COPY t FROM STDIN BINARY"), data(binarySignature + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"), copyDone,
	}) {
		conversation, _ = m.Encode(conversation)
	}
	for i := 0; i < len(conversation); i += 3 {
		damaged := []byte(string(conversation))
		damaged[i] ^= 0x81 >> (i % 7)
		if f.Add(damaged); i%5 == 0 {
			f.Add(conversation[:i])
		}
	}
	shared := start(f, Config{MaxMessage: 1 << 16, StatementTimeout: time.Second})
	f.Fuzz(func(t *testing.T, sent []byte) {
		c := (&host{t: t, url: shared.url}).client()
		go func() {
			_, _ = c.Conn.Write(sent) // the server may have hung up
			_ = c.Conn.(*net.TCPConn).CloseWrite()
		}()
		for {
			m, err := c.Frontend.Receive()
			if e, ok := m.(*pgproto3.ErrorResponse); ok && e.Code == internalError || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal(summary(m, err))
			} else if err != nil {
				return
			}
		}
	})
}

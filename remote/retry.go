package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
)

const (
	attempts = 6
	// longestPause bounds what a server can ask for with Retry-After.
	longestPause = 10 * time.Second
	// connections are kept to one host: enough for a scan's requests ahead and its workers.
	connections = 64
)

// These are variables so that tests can shorten them.
var (
	firstPause = 200 * time.Millisecond // it doubles with each attempt
	patience   = 30 * time.Second       // with a connection on which nothing moves
)

func newTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: patience}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			c, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatient{c, dialer.Timeout}, nil
		},
		MaxIdleConnsPerHost: connections,
		// Ranges count the stored bytes, and the readers know compressed files.
		DisableCompression: true,
	}
}

// impatient fails once nothing has moved, in either direction, for so long. A limit
// on the whole request would also end one that is merely large.
type impatient struct {
	net.Conn
	limit time.Duration
}

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // if it is closed, the read says so
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit))
	return c.Conn.Write(p)
}

// refusal is a server's answer other than success.
type refusal struct {
	status int
	code   string // S3's name for it
	advice string
	pause  time.Duration // that the server asked for
}

// Error leaves out the server's own text, which may quote the request and its secrets.
func (r *refusal) Error() string {
	cause := map[int]string{
		http.StatusUnauthorized: "access is denied", http.StatusForbidden: "access is denied", http.StatusNotFound: "no such object",
	}[r.status]
	if r.code == "NoSuchBucket" {
		cause = "no such bucket"
	}
	return fmt.Sprintf("%s (%d %.40s)%s", cmp.Or(cause, "the server refused"), r.status, cmp.Or(r.code, http.StatusText(r.status)), r.advice)
}

func (r *refusal) Is(target error) bool {
	denied := r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
	return target == fs.ErrNotExist && r.status == http.StatusNotFound || target == fs.ErrPermission && denied
}

// mayPass reports whether the same request could succeed later.
func mayPass(err error) bool {
	if r, ok := errors.AsType[*refusal](err); ok {
		switch r.code {
		case "RequestTimeout", "SlowDown", "Throttling", "InternalError", "BadDigest":
			return true
		}
		return r.status >= 500 && r.status != http.StatusNotImplemented || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	_, ours := errors.AsType[*fault.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !ours && !untrusted && !errors.Is(err, http.ErrSchemeMismatch)
}

// retry calls try until it succeeds or cannot, with longer and longer pauses. Its
// error is placed in path.
func retry(ctx context.Context, path string, try func() error) error {
	for n := 1; ; n++ {
		err := try()
		switch {
		case ctx.Err() != nil && err != nil:
			return ctx.Err()
		case err == nil:
			return nil
		case !mayPass(err):
			return placed(path, err, "")
		case n == attempts:
			return placed(path, err, fmt.Sprintf("; gave up after %d attempts", attempts))
		}
		// The random part keeps many clients that failed together from returning together.
		pause := firstPause << (n - 1)
		pause = pause/2 + rand.N(pause/2)
		if r, ok := errors.AsType[*refusal](err); ok {
			pause = max(pause, min(r.pause, longestPause))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// placed keeps the URL, which net/http puts in its errors whole, out of both the
// message and the cause.
func placed(path string, err error, suffix string) error {
	if own, ok := errors.AsType[*fault.Error](err); ok {
		if own.File == "" {
			again := *own
			return again.In(format.Display(path), 0, "")
		}
		return own
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if text := format.Redact(err.Error()); text != err.Error() {
		err = errors.New(text)
	}
	return fault.New(fault.IO, "%w%s", err, suffix).In(format.Display(path), 0, "")
}

package remote

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/objstore"
)

const maxRedirects = 10

// web is the store of http and https URLs, which has no folders and cannot be written.
type web struct {
	client http.Client
	access format.Access
	hosts  []string
}

func newWeb(transport *http.Transport, access format.Access, hosts []string) *web {
	w := &web{access: access, hosts: slices.Clone(hosts)}
	w.client = http.Client{Transport: transport, CheckRedirect: w.checkRedirect}
	return w
}

// Close is what a database does with a store last.
func (w *web) Close() error {
	w.client.CloseIdleConnections()
	return nil
}

func (w *web) checkRedirect(next *http.Request, via []*http.Request) error {
	from, to := via[0].URL, next.URL
	named := func(host string) bool {
		host, name := strings.ToLower(host), strings.ToLower(to.Hostname())
		return host == strings.ToLower(to.Host) || host == name || strings.HasPrefix(host, ".") && strings.HasSuffix(name, host)
	}
	// It would hand on the first URL's query.
	next.Header.Del("Referer")
	switch {
	case len(via) > maxRedirects:
		return fault.New(fault.IO, "the server redirects more than %d times", maxRedirects)
	case to.Scheme != "https" && via[len(via)-1].URL.Scheme == "https":
		return fault.New(fault.Denied, "the server redirects from https to %s", format.Display(to.String()))
	case !strings.EqualFold(to.Host, from.Host) && !slices.ContainsFunc(w.hosts, named):
		return fault.New(fault.Denied, "the server redirects to another host; allow that with --redirect-host %s", to.Host)
	}
	return w.access.Check(to.String())
}

// request makes one GET, of a range unless that is empty.
func (w *web) request(ctx context.Context, path, span string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, path, nil)
	if err != nil || req.URL.Host == "" {
		return nil, fault.New(fault.Value, "not a valid URL")
	}
	req.URL.RawQuery = strings.ReplaceAll(req.URL.RawQuery, " ", "%20") // as a browser does
	req.Header.Set("User-Agent", "sumac")
	req.Header.Set("Accept-Encoding", "identity")
	if span != "" {
		req.Header.Set("Range", "bytes="+span)
	}
	resp, err := w.client.Do(req)
	if err != nil || resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent {
		return resp, err
	}
	_ = resp.Body.Close() // it is not wanted
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	r := &refusal{status: resp.StatusCode, pause: time.Duration(seconds) * time.Second}
	if strings.Contains(format.Display(path), "*") {
		r.advice = "; a web server cannot be listed, so a URL cannot be a pattern"
	}
	return nil, r
}

// Stat asks for the first byte, since a signed URL allows no HEAD. If the answer is
// the whole file, that is a Stream, which goes on with the same response.
func (w *web) Stat(ctx context.Context, path string) (e objstore.Entry, err error) {
	err = retry(ctx, path, func() error {
		resp, err := w.request(ctx, path, "0-0")
		if r, ok := errors.AsType[*refusal](err); ok && r.status == http.StatusRequestedRangeNotSatisfiable {
			resp, err = w.request(ctx, path, "")
		}
		if err != nil {
			return err
		}
		d := &download{web: w, ctx: ctx, path: path, version: version(resp.Header), body: resp.Body}
		e = objstore.Entry{Kind: objstore.Stream, Gzipped: isGzipped(resp.Header), Open: func() (io.ReadCloser, error) { return d, nil }}
		if resp.StatusCode == http.StatusOK {
			return nil
		}
		_, _ = io.CopyN(io.Discard, resp.Body, 2) // reaching its end frees the connection for the next request
		_ = d.Close()
		if _, _, size := contentRange(resp.Header); size >= 0 && resp.Header.Get("Content-Range") != "" {
			e = objstore.Entry{Kind: objstore.Regular, Size: size, Version: d.version, Gzipped: e.Gzipped}
		}
		return nil
	})
	return e, err
}

func (w *web) File(env *flow.Env, path string, e objstore.Entry) format.File {
	return newFile(env, path, e, func(ctx context.Context, first, last int64) (io.ReadCloser, http.Header, error) {
		resp, err := w.request(ctx, path, fmt.Sprintf("%d-%d", first, last))
		if r, ok := errors.AsType[*refusal](err); ok && r.status == http.StatusRequestedRangeNotSatisfiable {
			err = objstore.Changed(path)
		}
		if err != nil {
			return nil, nil, err
		}
		return resp.Body, resp.Header, nil
	})
}

func (w *web) List(_ context.Context, dir, _ string, _ bool) ([]objstore.Entry, error) {
	return nil, fault.New(fault.Unsupported, "a web server cannot be listed").In(format.Display(dir), 0, "")
}

func (w *web) Create(_ *flow.Env, path string) (objstore.Draft, error) { return nil, readOnly(path) }

func (w *web) Change(_ *flow.Env, dir string, _ []string) (objstore.Change, error) {
	return nil, readOnly(dir)
}

func readOnly(path string) error {
	return fault.New(fault.Unsupported, "of URLs, only s3:// can be written").In(format.Display(path), 0, "")
}

// download reads a file from a server that has no ranges. After a cut it starts
// again, and goes on only if the bytes up to that point are the same.
type download struct {
	*web
	ctx           context.Context
	path, version string
	body          io.ReadCloser // nil after a cut
	read          int64
	sum           uint32
	restarts      int
}

func (d *download) Read(p []byte) (n int, err error) {
	ended := false
	err = retry(d.ctx, d.path, func() (err error) {
		if d.body == nil {
			if err := d.restart(); err != nil {
				return err
			}
		}
		n, err = d.body.Read(p)
		if ended = err == io.EOF; err == nil || ended { // only a bare EOF is a clean end
			return nil
		}
		n, _ = 0, d.Close()
		if d.restarts++; d.restarts >= attempts {
			return fault.New(fault.IO, "%v; gave up after %d attempts", cut(err), attempts)
		}
		return cut(err)
	})
	if d.read, d.sum = d.read+int64(n), crc32.Update(d.sum, crc32.IEEETable, p[:n]); ended {
		err = io.EOF
	}
	return n, err
}

func (d *download) restart() error {
	resp, err := d.request(d.ctx, d.path, "")
	if err != nil {
		return err
	}
	d.body = resp.Body
	sum := crc32.NewIEEE()
	switch _, err = io.CopyN(sum, resp.Body, d.read); {
	case err == io.EOF, err == nil && (sum.Sum32() != d.sum || version(resp.Header) != d.version): //nolint:errorlint // as above
		return objstore.Changed(d.path)
	case err != nil:
		_ = d.Close()
	}
	return cut(err)
}

func (d *download) Close() error {
	if d.body != nil {
		_ = d.body.Close() // it was only read
	}
	d.body = nil
	return nil
}

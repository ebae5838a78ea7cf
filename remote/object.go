package remote

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/objstore"
)

// Readers look at the start of a file several times before they scan it, so that is
// kept: a sample's worth while the statement holds little, and otherwise a signature's.
const (
	longHead, shortHead = 256 << 10, 512
	headsPerShare       = 16
)

// getter requests the bytes of an object from first to last.
type getter func(ctx context.Context, first, last int64) (io.ReadCloser, http.Header, error)

// object is one version of a remote file, which is read by ranges.
type object struct {
	objstore.Entry
	env  *flow.Env
	path string
	get  getter

	mu   sync.Mutex
	head []byte
}

func newFile(env *flow.Env, path string, e objstore.Entry, get getter) format.File {
	o := &object{Entry: e, env: env, path: path, get: get}
	return format.File{Name: format.Display(path), Size: e.Size, Remote: true, Open: func() (format.Handle, error) {
		ctx, cancel := context.WithCancel(env.Ctx)
		return &handle{o, ctx, cancel}, nil
	}}
}

type handle struct {
	*object
	ctx    context.Context
	cancel func()
}

func (h *handle) Close() error {
	h.cancel()
	return nil
}

func (h *handle) ReadAt(p []byte, off int64) (n int, err error) {
	want := p[:max(0, min(int64(len(p)), h.Size-off))]
	head, err := h.start(off == 0 && len(want) > 0)
	if off < int64(len(head)) {
		n = copy(want, head[off:])
	}
	if err == nil {
		err = h.fill(want[n:], off+int64(n))
	}
	switch {
	case err != nil:
		return 0, err
	case len(want) < len(p):
		return len(want), io.EOF
	}
	return len(p), nil
}

// start returns what is kept of the object's start, having fetched it if asked to.
func (h *handle) start(fetch bool) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.head != nil || !fetch {
		return h.head, nil
	}
	size, acct := min(h.Size, longHead), h.env.Mem
	if acct.Used()+size > acct.Share()/headsPerShare {
		size = min(size, shortHead)
	}
	if err := acct.Reserve(size); err != nil {
		return nil, err
	}
	head := make([]byte, size)
	if err := h.fill(head, 0); err != nil {
		acct.Release(size)
		return nil, err
	}
	h.head = head
	return head, nil
}

// fill reads all of p. After a cut, or from a server that bounds its ranges, it asks only for the rest.
func (h *handle) fill(p []byte, off int64) (err error) {
	for len(p) > 0 && err == nil {
		err = retry(h.ctx, h.path, func() error {
			n, err := h.fetch(p, off)
			p, off = p[n:], off+int64(n)
			return err
		})
	}
	return err
}

// fetch makes one request, and reads as much of p as the server offers.
func (h *handle) fetch(p []byte, off int64) (int, error) {
	body, header, err := h.get(h.ctx, off, off+int64(len(p))-1)
	if err != nil {
		return 0, err
	}
	defer body.Close() //nolint:errcheck // it was only read
	first, last, size := contentRange(header)
	switch {
	case h.Version != "" && version(header) != h.Version || size >= 0 && size != h.Size:
		return 0, objstore.Changed(h.path)
	case first > off || last < off:
		return 0, fault.New(fault.IO, "the server sent bytes %d to %d when asked for those from %d", first, last, off)
	}
	// A server may answer any request with the whole object.
	if _, err := io.CopyN(io.Discard, body, off-first); err != nil {
		return 0, cut(err)
	}
	n, err := io.ReadFull(body, p[:min(int64(len(p)-1), last-off)+1])
	return n, cut(err)
}

func cut(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the connection was cut (%v)", err) //nolint:errorlint // an EOF inside must not pass for the file's end
}

// version returns what changes with an object's bytes, or nothing if the server does not say.
func version(h http.Header) string {
	if tag := h.Get("ETag"); tag != "" {
		return strings.Trim(strings.TrimPrefix(tag, "W/"), `"`)
	}
	return h.Get("Last-Modified")
}

func isGzipped(h http.Header) bool { return strings.EqualFold(h.Get("Content-Encoding"), "gzip") }

// contentRange returns the first and the last byte that a response may hold, and the
// size of the whole object, or -1 if that is not stated.
func contentRange(h http.Header) (first, last, size int64) {
	total := h.Get("Content-Length")
	last = math.MaxInt64
	if text, ok := strings.CutPrefix(h.Get("Content-Range"), "bytes "); ok {
		_, _ = fmt.Sscanf(text, "%d-%d", &first, &last) // what is not stated stays open
		_, total, _ = strings.Cut(text, "/")
	}
	size, err := strconv.ParseInt(total, 10, 64)
	if err != nil {
		size = -1
	}
	return first, last, size
}

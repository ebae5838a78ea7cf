package remote

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/arrowio"
)

// TestMain keeps the tests from the settings of whoever runs them.
func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	firstPause, minio.DefaultRetryUnit = time.Millisecond, time.Microsecond // the library pauses after its one attempt
	m.Run()
}

// A trick answers a request in place of the server, and reports whether it did.
type trick func(w http.ResponseWriter, r *http.Request, next http.Handler) bool

// server is a handler on loopback that counts, and can be made to misbehave.
type server struct {
	*httptest.Server
	next http.Handler

	mu           sync.Mutex
	trick        trick
	requests     []*http.Request
	sent         int
	active, most int
}

func serve(t *testing.T, next http.Handler) *server {
	s := &server{next: next}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests, s.active, s.most = append(s.requests, r.Clone(r.Context())), s.active+1, max(s.most, s.active+1)
	play := s.trick
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.active--
	}()
	if w = (counting{w, s}); play == nil || !play(w, r, s.next) {
		s.next.ServeHTTP(w, r)
	}
}

type counting struct {
	http.ResponseWriter
	s *server
}

func (c counting) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c counting) Write(p []byte) (int, error) {
	c.s.mu.Lock()
	c.s.sent += len(p)
	c.s.mu.Unlock()
	return c.ResponseWriter.Write(p)
}

// play sets the trick, and starts the counts again.
func (s *server) play(t trick) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trick, s.requests, s.sent, s.most = t, nil, 0, 0
}

// count is the number of requests whose method and URL hold a text.
func (s *server) count(text string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		if strings.Contains(r.Method+" "+r.URL.String(), text) {
			n++
		}
	}
	return n
}

func (s *server) totals() (sent, most int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent, s.most
}

// atFirst plays a trick on the first so many of each distinct request.
func atFirst(times int, t trick) trick {
	var mu sync.Mutex
	seen := map[string]int{}
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
		_, end, _ := strings.Cut(r.Header.Get("Range"), "-") // the same for a range and its remainder
		mu.Lock()
		seen[r.Method+r.URL.String()+end]++
		n := seen[r.Method+r.URL.String()+end]
		mu.Unlock()
		return n <= times && t(w, r, next)
	}
}

func refuse(status int, code string) trick {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) bool {
		w.WriteHeader(status)
		_, _ = w.Write([]byte("<Error><Code>" + code + "</Code><Message>quotes hunter2</Message></Error>"))
		return true
	}
}

// cutShort sends half of the answer, and drops the connection.
func cutShort(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	if r.Method == http.MethodGet {
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()/2])
		_ = http.NewResponseController(w).Flush()
	}
	panic(http.ErrAbortHandler)
}

func fakeS3(t *testing.T) (*server, *s3mem.Backend) {
	backend := s3mem.New()
	must(t, backend.CreateBucket("lake"))
	return serve(t, gofakes3.New(backend).Server()), backend
}

func keysOf(t *testing.T, backend *s3mem.Backend) (keys []string) {
	list, err := backend.ListBucket("lake", nil, gofakes3.ListBucketPage{})
	must(t, err)
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

// fileServer serves a folder that holds the result of a query under each name.
func fileServer(t *testing.T, query string, names ...string) (s *server, dir string) {
	dir, db := t.TempDir(), open(t, Config{})
	for _, name := range names {
		run(t, db, "COPY ("+query+") TO '"+filepath.Join(dir, name)+"'")
	}
	return serve(t, http.FileServer(http.Dir(dir))), dir
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, config Config, options ...sumac.Option) *sumac.DB {
	t.Helper()
	db, err := sumac.Open(append(options, WithURLs(config), arrowio.WithArrow())...)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// answer returns a result as CSV, without its header.
func answer(rows *sumac.Rows, err error) (string, error) {
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	err = rows.Write(&out, sumac.Output{})
	_, text, _ := strings.Cut(out.String(), "\n")
	return strings.TrimSpace(text), err
}

func run(t *testing.T, db *sumac.DB, sql string) {
	t.Helper()
	_, err := db.Exec(t.Context(), sql)
	must(t, err)
}

func want(t *testing.T, db *sumac.DB, sql, text string) {
	t.Helper()
	if got, err := answer(db.Query(t.Context(), sql)); got != text || err != nil {
		t.Errorf("%s: got %q, %v; want %q", sql, got, err, text)
	}
}

// fails checks that an error has some texts, and neither it nor its causes a secret.
func fails(t *testing.T, db *sumac.DB, sql string, parts ...string) error {
	t.Helper()
	_, err := db.Exec(t.Context(), sql)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: got %v, want an error with %q", sql, err, part)
		}
	}
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if strings.Contains(cause.Error(), "hunter2") {
			t.Errorf("%s: a secret in %v", sql, cause)
		}
	}
	return err
}

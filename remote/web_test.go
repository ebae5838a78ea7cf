package remote

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sumac/sumac"
)

// The sum of n is 120,000 × 119,999 / 2.
const (
	numbers = "SELECT range AS n, range * 2654435761 % 1000003 AS a, range * 40503 % 999983 AS b, 'text ' || range AS s FROM range(120000)"
	total   = "7199940000"
)

func noRanges(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
	r.Header.Del("Range")
	return false
}

// lengthless makes the answer chunked.
type lengthless struct{ http.ResponseWriter }

func (l lengthless) WriteHeader(status int) {
	l.Header().Del("Content-Length")
	l.ResponseWriter.WriteHeader(status)
}

// gzipped serves a file that is stored with a Content-Encoding, whatever the client accepts.
func gzipped(ranges bool) trick {
	var once sync.Once
	var packed bytes.Buffer
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
		if strings.HasSuffix(r.URL.Path, ".gz") {
			return false
		}
		once.Do(func() {
			whole := httptest.NewRecorder()
			next.ServeHTTP(whole, httptest.NewRequestWithContext(r.Context(), http.MethodGet, r.URL.Path, nil))
			z, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
			_, _ = z.Write(whole.Body.Bytes())
			_ = z.Close()
		})
		if w.Header().Set("Content-Encoding", "gzip"); !ranges {
			r.Header.Del("Range")
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(packed.Bytes()))
		return true
	}
}

func TestEveryFormatThroughEveryFault(t *testing.T) {
	names := []string{"f.csv", "f.csv.gz", "f.parquet", "f.arrow"}
	s, _ := fileServer(t, numbers, names...)
	db := open(t, Config{}, sumac.WithMemory(32<<20))
	for fault, play := range map[string]func() trick{
		"none":      func() trick { return nil },
		"no ranges": func() trick { return noRanges },
		"no length": func() trick {
			return func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
				r.Header.Del("Range")
				next.ServeHTTP(lengthless{w}, r)
				return true
			}
		},
		"ranges at first": func() trick {
			return func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
				return r.Header.Get("Range") != "bytes=0-0" && noRanges(w, r, next)
			}
		},
		"short ranges": func() trick {
			return func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				var first, last int
				if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); err == nil {
					r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", first, min(last, first+30_000)))
				}
				return false
			}
		},
		"gzip":                 func() trick { return gzipped(true) },
		"gzip, with no ranges": func() trick { return gzipped(false) },
		"503":                  func() trick { return atFirst(2, refuse(503, "")) },
		"429":                  func() trick { return atFirst(1, refuse(429, "")) },
		"cut":                  func() trick { return atFirst(2, cutShort) },
		"cut, with no ranges": func() trick {
			cutting := atFirst(2, cutShort)
			return func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
				return noRanges(w, r, next) || cutting(w, r, next)
			}
		},
	} {
		t.Run(fault, func(t *testing.T) {
			for _, name := range names {
				s.play(play())
				want(t, db, "SELECT sum(n) FROM '"+s.URL+"/"+name+"?a=b'", total)
			}
		})
	}
}

func TestOnlyWhatIsNeededIsFetched(t *testing.T) {
	s, dir := fileServer(t, numbers, "f.csv")
	db := open(t, Config{}, sumac.WithThreads(1))
	size := func(name, query string) int {
		run(t, db, "COPY ("+query+") TO '"+filepath.Join(dir, name)+"' (ROW_GROUP_SIZE 10000, COMPRESSION none)")
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		return int(info.Size())
	}
	size("f.parquet", numbers)
	column := size("n.parquet", "SELECT n FROM ("+numbers+")")
	slow := func(http.ResponseWriter, *http.Request, http.Handler) bool {
		time.Sleep(10 * time.Millisecond)
		return false
	}
	const footer = 32 << 10
	for _, c := range []struct {
		query, answer          string
		bytes, requests, ahead int
	}{
		{"SELECT sum(n) FROM 'f.parquet'", total, column + footer, 14, 2},
		{"SELECT sum(n), count(a + b) FROM 'f.parquet'", total + ",120000", 3*column + footer, 15, 2},
		{"SELECT sum(n) FROM 'f.parquet' WHERE n < 100", "4950", column/12 + footer, 3, 1},
		{"SELECT count(*) FROM 'f.parquet'", "120000", footer + 1, 2, 1},
	} {
		s.play(slow)
		want(t, db, strings.Replace(c.query, "'", "'"+s.URL+"/", 1), c.answer)
		if sent, most := s.totals(); sent > c.bytes || s.count("") > c.requests || most < c.ahead {
			t.Errorf("%s: %d bytes in %d requests, %d at once; want %+v", c.query, sent, s.count(""), most, c)
		}
	}

	text, err := os.Stat(filepath.Join(dir, "f.csv"))
	must(t, err)
	s.play(slow)
	want(t, open(t, Config{}, sumac.WithThreads(1), sumac.WithMemory(64<<20)), "SELECT sum(n) FROM '"+s.URL+"/f.csv'", total)
	if sent, most := s.totals(); int64(sent) > text.Size()*5/4 || most < 2 {
		t.Errorf("%d bytes of %d, with %d requests at once", sent, text.Size(), most)
	}
}

func TestAFileThatChangesOnTheServer(t *testing.T) {
	s, _ := fileServer(t, numbers, "f.csv", "f.parquet")
	db := open(t, Config{})
	for _, name := range []string{"f.csv", "f.parquet"} {
		var requests atomic.Int64
		s.play(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) bool {
			w.Header().Set("ETag", map[bool]string{true: `"old"`, false: `"new"`}[requests.Add(1) <= 2])
			return false
		})
		_ = fails(t, db, "SELECT sum(n) FROM '"+s.URL+"/"+name+"'", name, "changed while it was being read")
	}
	// With neither ranges nor a version, only the bytes can tell.
	var requests atomic.Int64
	s.play(func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		text := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(bytes.Repeat([]byte{byte('0' + requests.Add(1)), '\n'}, 50_000))
		})
		if requests.Load() == 0 {
			return cutShort(w, r, text)
		}
		text(w, r)
		return true
	})
	_ = fails(t, db, "FROM '"+s.URL+"/f.csv'", "changed while it was being read")
}

func TestRefusalsNameTheObjectAndKeepSecrets(t *testing.T) {
	s, _ := fileServer(t, "SELECT 1 AS n", "f.csv")
	db := open(t, Config{})
	secret := strings.Replace(s.URL, "://", "://me:hunter2@", 1)
	err := fails(t, db, "FROM '"+secret+"/gone.csv?token=hunter2'", s.URL+"/gone.csv: no such object (404")
	if !errors.Is(err, fs.ErrNotExist) || s.count("") != 1 {
		t.Errorf("%v after %d requests", err, s.count(""))
	}
	_ = fails(t, db, "FROM '"+s.URL+"/*.csv'", "cannot be a pattern")
	_ = fails(t, db, "COPY (SELECT 1) TO '"+secret+"/f.csv'", "only s3://")
	from := " FROM '" + secret + "/f.csv?a=it''s so&token=hunter2'"
	_ = fails(t, db, "SELECT m"+from, `"m"`)
	_ = fails(t, db, "SELECT n"+from+" WHERE", "line 1")
	_ = fails(t, db, "DROP TABLE '"+secret+"'", "syntax error")
	_ = fails(t, db, "SELECT '"+secret+"'::INTEGER", "not a valid")
	for _, query := range []string{"EXPLAIN SELECT n" + from, "EXPLAIN ANALYZE SELECT n" + from, "FROM read_csv('" + secret + "/f.csv?token=hunter2', filename = true)"} {
		if text, err := answer(db.Query(t.Context(), query)); err != nil || strings.Contains(text, "hunt") || strings.Contains(text, "me:") {
			t.Errorf("got %s, %v", text, err)
		}
	}
	rows, err := db.Query(t.Context(), "SELECT (SELECT n"+from+")")
	must(t, err)
	if name := rows.Columns()[0].Name; strings.Contains(name, "hunt") {
		t.Errorf("a column is named %s", name)
	}
	rows.Close()
	// A URL that is data is part of the query, and must stay as it is.
	states, err := db.Partial(t.Context(), "SELECT sum(n), 'https://example.com/?q=1'"+from)
	must(t, err)
	path := filepath.Join(t.TempDir(), "f.part")
	must(t, states.WriteFile(path))
	saved, _ := os.ReadFile(path)
	if got, err := answer(db.Merge(t.Context(), path)); got != "1,https://example.com/?q=1" || err != nil || bytes.Contains(saved, []byte("hunter2")) {
		t.Errorf("merged to %q, %v", got, err)
	}

	s.play(refuse(403, ""))
	if err := fails(t, db, "SELECT n"+from, "f.csv: access is denied (403"); !errors.Is(err, fs.ErrPermission) || s.count("") != 1 {
		t.Errorf("%v after %d requests", err, s.count(""))
	}
	s.play(refuse(500, ""))
	if _ = fails(t, db, "SELECT n"+from, "500", "gave up"); s.count("") != attempts {
		t.Errorf("%d requests", s.count(""))
	}
	s.play(func(http.ResponseWriter, *http.Request, http.Handler) bool { panic(http.ErrAbortHandler) })
	_ = fails(t, db, "SELECT n"+from, "f.csv", "gave up")
}

func TestOnlyNamedHostsAreContacted(t *testing.T) {
	other, _ := fileServer(t, "SELECT 2 AS n", "f.csv")
	s, dir := fileServer(t, "SELECT 1 AS n", "f.csv")
	s.play(func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		to := map[string]string{"/open/here": "/f.csv", "/away": other.URL + "/f.csv?signature=hunter2", "/round": "/round"}[r.URL.Path]
		if to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
		return to != ""
	})
	db, host := open(t, Config{}), strings.TrimPrefix(other.URL, "http://")
	want(t, db, "FROM '"+s.URL+"/open/here'", "1")
	_ = fails(t, db, "FROM '"+s.URL+"/round'", "redirects more than")
	_ = fails(t, db, "FROM '"+s.URL+"/away'", "--redirect-host "+host)

	confined := open(t, Config{RedirectHosts: []string{host}}, sumac.WithFileAccess(dir, s.URL+"/open", s.URL+"/away"))
	for _, path := range []string{"/f.csv", "/open/../f.csv", "/open/%2e%2e/f.csv", "/opener", "/open/here", "/away"} {
		_ = fails(t, confined, "FROM '"+s.URL+path+"'", "confined")
	}
	_ = fails(t, confined, "FROM '"+other.URL+"/f.csv'", "confined")
	if other.count("") > 0 {
		t.Errorf("the other host got %d requests", other.count(""))
	}
	want(t, open(t, Config{}, sumac.WithFileAccess(s.URL)), "FROM '"+s.URL+"/f.csv'", "1")
	want(t, open(t, Config{RedirectHosts: []string{host}}), "FROM '"+s.URL+"/away?token=hunter2'", "2")
	if referer := other.requests[0].Referer(); referer != "" {
		t.Errorf("the other host was told of %s", referer)
	}
}

func TestAServerThatStalls(t *testing.T) {
	s, _ := fileServer(t, numbers, "f.csv", "f.parquet")
	stall := func(after int64, then func()) trick {
		var requests atomic.Int64
		return func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
			if requests.Add(1) <= after {
				return false
			}
			then()
			<-r.Context().Done()
			return true
		}
	}
	db := open(t, Config{})
	for _, name := range []string{"f.csv", "f.parquet"} {
		for after := range int64(3) {
			ctx, cancel := context.WithCancel(t.Context())
			s.play(stall(after, cancel))
			if _, err := db.Exec(ctx, "SELECT sum(n) FROM '"+s.URL+"/"+name+"'"); !errors.Is(err, context.Canceled) {
				t.Errorf("%s after %d requests: got %v", name, after, err)
			}
		}
	}
	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 10 * time.Millisecond
	s.play(stall(0, func() {}))
	_ = fails(t, open(t, Config{}), "FROM '"+s.URL+"/f.csv'", "timeout", "gave up")
}

package remote

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var realS3 = flag.String("s3", "", "also test against a real server on loopback, given as ENDPOINT,KEY,SECRET, which has an empty bucket named lake")

func keyed(s *server) Config {
	return Config{Endpoint: s.URL, AccessKeyID: "me", SecretAccessKey: "hunter2"}
}

func withPartSize(t *testing.T, size int64) {
	usual := partSize
	t.Cleanup(func() { partSize = usual })
	partSize = size
}

// pipeline does what a job does. Its large file has the given rows.
func pipeline(t *testing.T, config Config, rows int) {
	db := open(t, config)
	const small = "(SELECT range AS n, range % 3 AS k, 'a/b ' || range % 2 AS s FROM range(30))"
	run(t, db, "COPY "+small+" TO 's3://lake/t' (FORMAT parquet, PARTITION_BY (k, s))")
	for _, path := range []string{"t", "t/", "t/**/*.parquet", "t/k=*/*/*", "*/k=[012]/**"} {
		want(t, db, "SELECT sum(n), sum(k), max(s) FROM 's3://lake/"+path+"'", "435,30,a/b 1")
	}
	_ = fails(t, db, "COPY "+small+" TO 's3://lake/t' (PARTITION_BY k)", "add OVERWRITE")
	run(t, db, "COPY "+small+" TO 's3://lake/t' (FORMAT parquet, PARTITION_BY (k, s), APPEND)")
	run(t, db, "COPY (SELECT k, sum(n) AS n FROM 's3://lake/t' WHERE k > 0 GROUP BY k) TO 's3://lake/t' (PARTITION_BY k, OVERWRITE, COMPRESSION gzip)")
	want(t, db, "FROM 's3://lake/t'", "290,1\n310,2")

	for _, name := range []string{"large + odd ü.csv", "large.parquet"} {
		run(t, db, fmt.Sprintf("COPY (FROM range(%d)) TO 's3://lake/%s'", rows, name))
		want(t, db, "SELECT sum(range) FROM 's3://lake/"+name+"'", fmt.Sprint(rows*(rows-1)/2))
	}
	_ = fails(t, db, "FROM 's3://lake/gone.csv'", "s3://lake/gone.csv: no such object")
	_ = fails(t, db, "FROM 's3://lake/t/*.json'", "no file matches")

	const query = "SELECT k, sum(n) FROM 's3://lake/t' GROUP BY k"
	states, err := db.Partial(t.Context(), query)
	must(t, err, states.WriteFile("s3://lake/states/whole.part"))
	states, err = db.Partial(t.Context(), query)
	must(t, err, states.WriteShards("s3://lake/states/shards", 4))
	if got, err := answer(db.Merge(t.Context(), "s3://lake/states")); got != "1,580\n2,620" || err != nil {
		t.Errorf("merged to %q, %v", got, err)
	}
}

func TestPipeline(t *testing.T) {
	withPartSize(t, 50_000)
	for fault, play := range map[string]trick{
		"none": nil, "throttled": atFirst(2, refuse(503, "SlowDown")), "500": atFirst(1, refuse(500, "InternalError")),
		"cut": atFirst(1, func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
			return !r.URL.Query().Has("uploads") && cutShort(w, r, next)
		}),
	} {
		t.Run(fault, func(t *testing.T) {
			s, _ := fakeS3(t)
			s.play(play)
			if pipeline(t, keyed(s), 30_000); s.count("partNumber=3") == 0 {
				t.Error("nothing was sent in parts")
			}
		})
	}
}

func TestLargeStatesAreFetchedOnce(t *testing.T) {
	s, _ := fakeS3(t)
	db := open(t, keyed(s))
	run(t, db, "COPY ("+numbers+") TO 's3://lake/f.parquet'")
	states, err := db.Partial(t.Context(), "SELECT sum(n) FROM (SELECT DISTINCT n, s FROM 's3://lake/f.parquet')")
	must(t, err, states.WriteFile("s3://lake/f.part"))
	s.play(nil)
	if got, err := answer(db.Merge(t.Context(), "s3://lake/f.part")); got != total || err != nil || s.count("GET") > 6 {
		t.Errorf("got %q, %v after %d requests", got, err, s.count("GET"))
	}
}

func TestRealServer(t *testing.T) {
	settings := strings.Split(*realS3, ",")
	if len(settings) != 3 {
		t.Skip("give -s3")
	}
	withPartSize(t, 5<<20)
	pipeline(t, Config{Endpoint: settings[0], AccessKeyID: settings[1], SecretAccessKey: settings[2]}, 3_000_000)
	_ = fails(t, open(t, Config{Endpoint: settings[0], AccessKeyID: settings[1], SecretAccessKey: "hunter2"}), "FROM 's3://lake/large.parquet'", "access is denied")
	_ = fails(t, open(t, Config{Endpoint: settings[0]}), "FROM 's3://lake/large.parquet'", "was anonymous")
}

func TestListingsArePagedAndPartitionsPruned(t *testing.T) {
	s, backend := fakeS3(t)
	put := func(key, text string) {
		_, err := backend.PutObject("lake", key, map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}, strings.NewReader(text), int64(len(text)), nil)
		must(t, err)
	}
	for k := range 2100 {
		put(fmt.Sprintf("t/k=%d/f.csv", k), "n\n1\n")
	}
	for _, key := range []string{"t/", "t/k=7/", "t/k=7_$folder$", "t/_SUCCESS"} {
		put(key, "")
	}
	db := open(t, keyed(s))
	s.play(atFirst(1, func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
		return r.URL.Query().Has("continuation-token") && refuse(503, "SlowDown")(w, r, next)
	}))
	want(t, db, "SELECT count(*), sum(k) FROM 's3://lake/t' WHERE k IN (7, 999, 2099)", "3,3105")
	// One more file gives the first guess of the columns.
	if files, all := s.count("f.csv")-s.count("start-after"), s.count(""); files != 4 || all > 20 {
		t.Errorf("%d requests, %d of them for files", all, files)
	}
	put("t/_delta_log/0.json", "{}")
	for _, path := range []string{"t", "t/k=7", "t/k=7/*.csv", "t/k=209*/*"} {
		_ = fails(t, db, "FROM 's3://lake/"+path+"'", "Delta Lake")
	}
}

func TestAnObjectThatChanges(t *testing.T) {
	s, _ := fakeS3(t)
	db := open(t, keyed(s))
	run(t, db, "COPY ("+numbers+") TO 's3://lake/f.parquet'")
	var gets atomic.Int64
	s.play(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		if r.Method == http.MethodGet && gets.Add(1) == 2 {
			_, _ = open(t, keyed(s)).Exec(t.Context(), "COPY ("+strings.Replace(numbers, "range AS n", "range + 1 AS n", 1)+") TO 's3://lake/f.parquet'")
		}
		return false
	})
	_ = fails(t, db, "SELECT sum(n) FROM 's3://lake/f.parquet'", "s3://lake/f.parquet", "changed while it was being read")
}

func TestAFailedUploadLeavesNothing(t *testing.T) {
	withPartSize(t, 20_000)
	s, backend := fakeS3(t)
	db := open(t, keyed(s))
	const rows = "(SELECT range AS n, range %% 5 AS k FROM range(%d))"
	run(t, db, fmt.Sprintf("COPY "+rows+" TO 's3://lake/f.csv'; COPY "+rows+" TO 's3://lake/t' (PARTITION_BY k)", 10, 10))
	before := keysOf(t, backend)
	for _, c := range []struct {
		target, at string
		rows       int
	}{
		{"'s3://lake/f.csv'", "f.csv", 100},
		{"'s3://lake/f.csv'", "partNumber=2", 30_000},
		{"'s3://lake/t' (PARTITION_BY k, OVERWRITE)", "k=3", 100},
		{"'s3://lake/t' (PARTITION_BY k, APPEND)", "k=3", 30_000},
	} {
		for _, cancelled := range []bool{false, true} {
			ctx, cancel := context.WithCancel(t.Context())
			s.play(func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
				if r.Method != http.MethodPut || !strings.Contains(r.URL.Path+"?"+r.URL.RawQuery, c.at) {
					return false
				}
				if cancelled {
					cancel()
				}
				return refuse(500, "InternalError")(w, r, next)
			})
			_, err := db.Exec(ctx, fmt.Sprintf("COPY "+rows+" TO "+c.target, c.rows))
			cancel()
			if err == nil || errors.Is(err, context.Canceled) != cancelled || !slices.Equal(keysOf(t, backend), before) {
				t.Errorf("%+v: got %v, leaving %v", c, err, keysOf(t, backend))
			}
			want(t, db, "SELECT sum(n) FROM 's3://lake/f.csv'", "45")
			if open, _ := http.Get(s.URL + "/lake?uploads"); open != nil { //nolint:noctx // a mock
				listing := make([]byte, 4096)
				n, _ := open.Body.Read(listing)
				if _ = open.Body.Close(); strings.Contains(string(listing[:n]), "<UploadId>") {
					t.Errorf("%+v: an upload is still open: %s", c, listing[:n])
				}
			}
		}
	}
	s.play(nil)
	if _ = fails(t, db, "COPY (SELECT 1 // (range - 90000) FROM range(100000)) TO 's3://lake/f.csv'", "division"); s.count("") > 0 {
		t.Errorf("a query that failed made %d requests", s.count(""))
	}
}

func TestS3Refusals(t *testing.T) {
	s, _ := fakeS3(t)
	db := open(t, keyed(s))
	if err := fails(t, db, "FROM 's3://pond/f.csv'", "s3://pond/f.csv: no such bucket"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v hides its cause", err)
	}
	_ = fails(t, db, "FROM 's3://me:hunter2@lake/f.csv'", "cannot hold credentials")
	_ = fails(t, db, "FROM 's3://me:ab/hunter2@lake/f.csv'", "cannot hold credentials")
	_ = fails(t, db, "FROM 's3://la*/f.csv'", "bucket")
	_ = fails(t, db, "COPY (SELECT 1) TO 's3://lake/t/'", "this is a folder")
	s.play(refuse(403, "InvalidAccessKeyId"))
	for _, path := range []string{"f.csv", "t/", "t/*.csv"} {
		if err := fails(t, db, "FROM 's3://lake/"+path+"'", "s3://lake/", "access is denied (403 InvalidAccessKeyId)"); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%v hides its cause", err)
		}
	}
	_ = fails(t, open(t, Config{Endpoint: s.URL}), "COPY (SELECT 1) TO 's3://lake/f.csv'", "s3://lake/f.csv", "was anonymous")
}

func TestWhereCredentialsComeFrom(t *testing.T) {
	s, _ := fakeS3(t)
	run(t, open(t, keyed(s)), "COPY (SELECT 1 AS n) TO 's3://lake/f.csv'")
	metadata := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/role") {
			_, _ = w.Write([]byte("role"))
			return
		}
		_, _ = fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":"machine","SecretAccessKey":"s","Token":"t","Expiration":%q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	}))
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "credentials"), []byte("[work]\naws_access_key_id = worker\naws_secret_access_key = s\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "config"), []byte("[profile work]\nregion = eu-north-1\n"), 0o600))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "credentials"))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_ENDPOINT_URL", s.URL)
	const environment = "AWS_ACCESS_KEY_ID=env AWS_SECRET_ACCESS_KEY=s AWS_SESSION_TOKEN=token AWS_REGION=ap-south-1"
	for _, c := range []struct {
		env, signer string
		config      Config
	}{
		{"", "", Config{}},
		{environment, "env ap-south-1 token", Config{}},
		{environment, "", Config{Anonymous: true}},
		{environment, "me eu-west-1 ", Config{AccessKeyID: "me", SecretAccessKey: "s", Region: "eu-west-1"}},
		{environment, "worker ap-south-1 ", Config{Profile: "work"}},
		{"AWS_PROFILE=work", "worker eu-north-1 ", Config{}},
		{"", "machine us-east-1 t", Config{InstanceCredentials: true}},
	} {
		t.Run(c.signer, func(t *testing.T) {
			for setting := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			s.play(nil)
			metadata.play(nil)
			want(t, open(t, c.config), "FROM 's3://lake/f.csv'", "1")
			header, got := s.requests[0].Header, ""
			if _, scope, ok := strings.Cut(header.Get("Authorization"), "Credential="); ok {
				parts := strings.Split(scope, "/")
				got = parts[0] + " " + parts[2] + " " + header.Get("X-Amz-Security-Token")
			}
			if got != c.signer || (metadata.count("") > 0) != c.config.InstanceCredentials {
				t.Errorf("signed by %q, after %d requests for metadata", got, metadata.count(""))
			}
		})
	}
	_ = fails(t, open(t, Config{Profile: "play"}), "FROM 's3://lake/f.csv'", `profile "play"`)

	// A bucket in another region says so.
	s.play(func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
		return !strings.Contains(r.Header.Get("Authorization"), "/eu-west-2/") && refuse(301, "PermanentRedirect")(w, r, next)
	})
	want(t, open(t, keyed(s)), "FROM 's3://lake/f.csv'", "1")
}

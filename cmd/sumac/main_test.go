package main

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sumac/sumac"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"sumac": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is the script command "exits STATUS PROGRAM ARG...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{
		"512MB": 512e6, "1.5GiB": 3 << 29, "2 gb": 2e9, "64m": 64e6, "100000B": 1e5,
		"512": 0, "MB": 0, "-1GB": 0, "0MB": 0, "1.2.3GB": 0, "5XB": 0, "99999999TB": 0, "": 0,
	} {
		var got byteSize
		if err := got.Set(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestProgressBar(t *testing.T) {
	const elapsed = 1500 * time.Millisecond
	if got, want := progressBar(0.5, elapsed, 20), "████░░░░  50% 1.5 s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := progressBar(0, elapsed, 20), "working 1.5 s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStatusLineErasesItsBar(t *testing.T) {
	var out strings.Builder
	l := &statusLine{w: &out}
	l.show("long bar")
	l.show("bar")
	l.notice("a\x1bb")
	l.end()
	if want := "\rlong bar\r" + "\rbar     \r" + "\r   \r" + "notice: a\\x1bb\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestComplete(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("sub", 0o777), os.WriteFile("sub/trips.csv", []byte("zone,zone name\n1,a\n"), 0o666),
		os.WriteFile("events.jsonl", []byte(`{"user":{"address":{"city":"Oslo"}}}`+"\n"), 0o666)); err != nil {
		t.Fatal(err)
	}
	db, err := sumac.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	if _, err := db.Exec(t.Context(), "CREATE TABLE zebras AS SELECT 1 AS stripes"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ before, after, want string }{
		{"FROM ZEB", "", "zebras"},
		{"SELECT sum(stripe", "", "stripes"},
		{"SELECT stddev_p", "", "stddev_pop("},
		{"SELEC", "", "SELECT"},
		{"FROM 'su", "", "sub/"},
		{"FROM 'sub/t", "", "sub/trips.csv'"},
		{"FROM 'sub/t", "'", "sub/trips.csv"},
		{"SELECT 'it''s', t.zo", " FROM 'sub/*.csv' t", "zone"},
		{"FROM 'events.jsonl' WHERE user.a", "", "user.address.city"},
		{".sch", "", ".schema"},
		{".read sub/t", "", "sub/trips.csv"},
		{".mode v", "", "vertical"},
		{".help stddev_p", "", "stddev_pop"},
		{"FROM 'sub/trips.csv' WHERE zo", "", "zone"},
		{`SELECT "zo`, " FROM 'sub/trips.csv'", `"zone name"`},
	} {
		if _, got := complete(db, c.before, c.after); !slices.Contains(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.before, got, c.want)
		}
	}
}

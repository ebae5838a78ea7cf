//go:build unix

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// screen is the command on a pseudo-terminal of 60 columns and 20 lines.
type screen struct {
	*testing.T
	cmd *exec.Cmd
	tty *os.File

	mu  sync.Mutex
	out []byte // since the last text that was awaited
}

func onTerminal(t *testing.T, env []string, args ...string) *screen {
	s := &screen{T: t, cmd: exec.CommandContext(t.Context(), "sumac", args...)}
	s.cmd.Dir = t.TempDir()
	s.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.cmd.Dir, "INPUTRC=" + os.DevNull, "TERM=xterm", "PAGER="}, env...)
	var err error
	if s.tty, err = pty.StartWithSize(s.cmd, &pty.Winsize{Cols: 60, Rows: 20}); err != nil {
		t.Skipf("no pseudo-terminal: %v", err)
	}
	t.Cleanup(func() { _, _ = s.cmd.Wait(), s.tty.Close() })
	go func() {
		for buf := make([]byte, 64<<10); ; {
			n, err := s.tty.Read(buf)
			if err != nil {
				return
			}
			// The editor asks where the cursor is.
			for range bytes.Count(buf[:n], []byte("\x1b[6n")) {
				_, _ = s.tty.WriteString("\x1b[1;8R")
			}
			s.mu.Lock()
			s.out = append(s.out, buf[:n]...)
			s.mu.Unlock()
		}
	}()
	return s
}

func newShell(t *testing.T, env ...string) *screen {
	s := onTerminal(t, env)
	s.await(frameEnd)
	return s
}

// await returns all that is shown up to the end of a text, without carriage returns.
func (s *screen) await(text string) string {
	s.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		s.mu.Lock()
		shown := strings.ReplaceAll(string(s.out), "\r", "")
		before, after, found := strings.Cut(shown, text)
		if found {
			s.out = []byte(after)
		}
		s.mu.Unlock()
		if found {
			return before + text
		} else if time.Now().After(deadline) {
			s.Fatalf("no %q in %q", text, shown)
		}
	}
}

func (s *screen) press(keys string) { _, _ = s.tty.WriteString(keys) }

// The editor turns bracketed paste off while an entry runs, and on again for the next.
const editorLeaves, editorReturns = "\x1b[?2004l", "\x1b[?2004h"

// frameEnd shows the cursor. Keys wait for it, since the editor drops any that arrive
// together with the cursor's position.
const frameEnd = "\x1b[?25h"

// enter types an entry, and returns what running it shows.
func (s *screen) enter(entry string) string {
	s.Helper()
	s.press(entry + "\r")
	s.await(editorLeaves)
	shown := s.await(editorReturns)
	s.await(frameEnd)
	return shown
}

func (s *screen) shows(entry string, texts ...string) {
	s.Helper()
	shown := s.enter(entry)
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			s.Errorf("%s: no %q in\n%s", entry, text, shown)
		}
	}
}

func (s *screen) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.cmd.Dir, name))
	return string(text)
}

func (s *screen) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.cmd.Dir, name), []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

func TestTablesOnATerminal(t *testing.T) {
	s := newShell(t, "NO_COLOR=1")
	s.shows("FROM (VALUES ('a', 1.5::DOUBLE), (NULL, 100), ('NULL', -0.125), ('d', NULL)) t(k, x);", `┌─────────┬─────────┐
│ k       │       x │
│ varchar │  double │
├─────────┼─────────┤
│ a       │   1.5   │
│ NULL    │ 100     │
│ NULL    │  -0.125 │
│ d       │    NULL │
└─────────┴─────────┘
`)
	const wide = "SELECT 1 AS id, repeat('long ', 14) AS note;"
	s.shows(wide, "…", ".mode vertical")
	s.enter(".mode vertical")
	s.shows(wide, "─ row 1 ───\nid   │ 1\nnote │ "+strings.Repeat("long ", 14)+"\n")
	s.enter(".rows 3")
	s.shows("FROM range(9);", "─ row 2 ───\nrange │ 1\n…\n─ row 9 ───\nrange │ 8\n9 rows (3 shown)")
	s.enter(`\x`)
	s.shows(".mode", "table")
	s.shows(".mode parquet", "binary format")
}

func TestColour(t *testing.T) {
	colour := regexp.MustCompile(`\x1b\[(1|2|3[0-7]|1;3[0-7])m`)
	const entry = "SELECT NULL AS k, 'NULL' AS s, 7 -- why\r;"
	s := newShell(t)
	s.press(entry + "\r")
	for _, text := range []string{"\x1b[1;34mSELECT\x1b[0m", "\x1b[32m'NULL'\x1b[0m", "\x1b[33m7\x1b[0m", "\x1b[2m-- why", continuation, "\x1b[2mNULL\x1b[0m", " NULL "} {
		s.await(text)
	}
	s = newShell(t, "NO_COLOR=1")
	s.press(entry + "\r")
	if shown := s.await("┘"); colour.MatchString(shown) || !strings.Contains(shown, continuation) {
		t.Errorf("with NO_COLOR: %q", shown)
	}
}

func TestCommands(t *testing.T) {
	s := newShell(t, "NO_COLOR=1")
	s.shows(".schema", "no tables")
	s.shows("CREATE TABLE Zoo AS FROM range(3); INSERT INTO zoo VALUES (7);; DELETE FROM zoo WHERE range > 9;", "3 rows stored\n1 row inserted\n0 rows deleted\n")
	s.shows(".tables", "Zoo")
	s.shows(".schema", "Zoo\n", "BIGINT")
	s.shows(".help", ".schema [NAME]")
	s.shows(".help Median()", "median(", "middle")
	s.shows(".help medain", `did you mean "median"`)
	s.shows(".tabels", `did you mean ".tables"`)
	s.enter(".timer on")
	s.shows("SELECT 1;", "time: ")

	s.write("My Job.sql", "-- first\n.output 'Out.csv'\nSELECT 1 AS a,\n.5 AS b;\nSELECT '\n.quit' AS c;\n.output\nCOPY zoo TO 'zoo.csv';\nSELECT nope;\nSELECT 2;")
	s.shows(".read My Job.sql", "4 rows written", `"nope"`, "line 9")
	if got := s.file("Out.csv"); got != "a,b\n1,0.5\nc\n\"\n.quit\"\n" {
		t.Errorf("the output is %q", got)
	}
	s.write("self.sql", ".read self.sql")
	s.shows(".read self.sql", "read itself")
	s.enter(".output one.json")
	s.shows("SELECT 1; SELECT 2;", "holds one result")
	s.enter(".output one.parquet")
	s.shows("SELECT 1 AS first; SELECT 2;", "holds one result")
	s.enter(".output")
	s.shows(".schema 'one.parquet'", "first")
	s.press(".quit\r")
	if err := s.cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestTabCompletes(t *testing.T) {
	s := newShell(t, "NO_COLOR=1")
	s.write("trips.jsonl", `{"fare":{"tip":12345}}`+"\n")
	s.press("FROM 'tri\t")
	s.await("FROM 'trips.jsonl'")
	s.await(frameEnd)
	s.press(" WHERE fare.t\t")
	s.await("fare.tip")
	s.await(frameEnd)
	s.shows(" > 0;", "12345")
}

func TestPager(t *testing.T) {
	s := newShell(t, "NO_COLOR=1", "PAGER=sed -n 5s/^/paged/p")
	if shown := s.enter("FROM range(3);"); strings.Contains(shown, "paged") {
		t.Errorf("a short result was paged: %s", shown)
	}
	s.shows("FROM range(30);", "paged│      0 │")
	s.enter(".pager off")
	s.shows("FROM range(30);", "│     29 │", "30 rows")

	// Leaving the pager ends the query, and not the shell.
	s = newShell(t, "PAGER=head -n 2")
	s.enter(".mode csv")
	if shown := s.enter(endless + ";"); !strings.Contains(shown, "range\n0\n") || strings.Contains(shown, "error") {
		t.Errorf("got %q", shown)
	}
}

func TestSignalsAndHistory(t *testing.T) {
	s := newShell(t, "NO_COLOR=1")
	const entry = "SELECT 'https://me:hunter2@example.com/?key=hunter2' AS u;"
	s.enter(entry)
	s.shows("\x1b[A", "hunter2")
	if saved := s.file(".sumac_history"); !strings.Contains(saved, "example.com") || strings.Contains(saved, "hunter2") {
		t.Errorf("the history is %s", saved)
	}
	const slow = "COPY (SELECT sum(range % 7) " + endless + ") TO 'out.csv';\r"
	s.press(slow)
	awaitDraft(t, s.cmd, ".sumac-*")
	s.press("\x03")
	s.await("cancelled")
	s.await(frameEnd)
	s.press(slow)
	awaitDraft(t, s.cmd, ".sumac-*")
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	_ = s.cmd.Wait()
	if left, _ := filepath.Glob(filepath.Join(s.cmd.Dir, ".sumac-*")); s.cmd.ProcessState.ExitCode() != exitInterrupted || len(left) > 0 {
		t.Errorf("ended with %v, leaving %v", s.cmd.ProcessState, left)
	}
}

func TestDataCannotDriveATerminal(t *testing.T) {
	const query = "SELECT chr(27) || ']0;' || chr(155) || chr(127) || chr(8238) AS \"a\x1bb\", [chr(155)] AS l, 1 AS n"
	runs := [][]string{{"COPY (" + query + ") TO '/dev/stdout'; SELECT 'the end'"}}
	for _, format := range formats {
		if !isBinary(format) {
			runs = append(runs, []string{"--format", format, query + "; SELECT 'the end', 1"})
		}
	}
	for _, args := range runs {
		shown := onTerminal(t, []string{"NO_COLOR=1"}, args...).await("the end")
		if strings.ContainsAny(shown, "\x1b\u009b\x7f\u202e") || !strings.Contains(shown, `\u009b`) {
			t.Errorf("%s: got %q", args, shown)
		}
	}
	if piped, err := exec.CommandContext(t.Context(), "sumac", query).Output(); err != nil || !bytes.Contains(piped, []byte("\x1b]0;\u009b\x7f\u202e")) {
		t.Errorf("a pipe got %q, %v", piped, err)
	}
}

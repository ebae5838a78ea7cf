//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const endless = "FROM range(1000000000000000)"

// start runs the command, which TestMain has put on the path, and returns once
// its first statement has printed a line.
func start(t *testing.T, sql string) (cmd *exec.Cmd, stdout io.Closer, stderr *strings.Builder) {
	t.Helper()
	cmd, stderr = exec.CommandContext(t.Context(), "sumac", sql), new(strings.Builder)
	cmd.Dir, cmd.Stderr = t.TempDir(), stderr
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err, cmd.Wait(), stderr)
	}
	return cmd, out, stderr
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	cmd, stdout, stderr := start(t, endless)
	if err := stdout.Close(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil || stderr.Len() > 0 {
		t.Errorf("ended with %v and %q", err, stderr)
	}
}

// A limit on the size of files makes the system refuse writes as a full disk does.
func TestSpillThatCannotBeWritten(t *testing.T) {
	dir := t.TempDir()
	script := `ulimit -f 64 && exec sumac --memory 8MB --temp-dir . -o out.csv "FROM range(100000000) ORDER BY range * 7919 % 1000003"`
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	left, _ := os.ReadDir(dir)
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "cannot spill to .") || !strings.Contains(string(out), "--temp-dir") || len(left) > 0 {
		t.Errorf("ended with %v and %q, leaving %v", err, out, left)
	}
}

func TestInterrupt(t *testing.T) {
	for name, sql := range map[string]string{
		"computing":          "SELECT sum(range % 7) " + endless,
		"writing a file":     "COPY (" + endless + ") TO 'out.csv'",
		"awaiting its input": "FROM stdin",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd, _, stderr := start(t, "SELECT 1; "+sql)
			if err := cmd.Process.Signal(os.Interrupt); err != nil {
				t.Fatal(err)
			}
			err := cmd.Wait()
			left, _ := filepath.Glob(filepath.Join(cmd.Dir, "*"))
			if cmd.ProcessState.ExitCode() != 130 || stderr.Len() > 0 || len(left) > 0 {
				t.Errorf("ended with %v and %q, leaving %v", err, stderr, left)
			}
		})
	}
}

// awaitDraft waits until something in the command's folder matches a pattern.
func awaitDraft(t *testing.T, cmd *exec.Cmd, pattern string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if found, _ := filepath.Glob(filepath.Join(cmd.Dir, pattern)); len(found) > 0 {
			return
		}
	}
	t.Fatal("no draft appeared")
}

func TestDraftsDoNotOutliveTheirWriter(t *testing.T) {
	// If the tests run under nohup, this keeps the command from inheriting that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	defer signal.Reset(syscall.SIGHUP)
	const never = "(SELECT 1 AS k, sum(range % 7) AS n " + endless + ")"
	for target, draft := range map[string]string{"'out.csv'": ".sumac-*", "'out' (PARTITION_BY k, OVERWRITE)": "out/.sumac-*/new"} {
		run := func(dir string) []string {
			t.Helper()
			again := exec.CommandContext(t.Context(), "sumac", "COPY (SELECT 1 AS k, 2 AS n) TO "+target)
			again.Dir = dir
			if out, err := again.CombinedOutput(); err != nil {
				t.Fatal(err, string(out))
			}
			left, _ := filepath.Glob(filepath.Join(dir, draft))
			return left
		}
		cmd, _, _ := start(t, "SELECT 1; COPY "+never+" TO "+target)
		awaitDraft(t, cmd, draft)
		_ = cmd.Process.Signal(syscall.SIGHUP)
		_ = cmd.Wait()
		if left, _ := os.ReadDir(cmd.Dir); cmd.ProcessState.ExitCode() != 130 || len(left) > 0 {
			t.Errorf("%s: a hangup ended with %v, leaving %v", target, cmd.ProcessState, left)
		}

		cmd, _, _ = start(t, "SELECT 1; COPY "+never+" TO "+target)
		awaitDraft(t, cmd, draft)
		if left := run(cmd.Dir); len(left) != 1 {
			t.Errorf("%s: a write beside a running one left %v", target, left)
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if left := run(cmd.Dir); len(left) > 0 {
			t.Errorf("%s: the write after a kill left %v", target, left)
		}
	}
}

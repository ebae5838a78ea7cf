package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const peakPoll = 2 * time.Millisecond

// cost is what one process took.
type cost struct {
	wall, cpu float64 // seconds
	peak      float64 // resident bytes; zero where the system does not say
	output    string
}

// build builds the sumac command from this checkout, once.
func (b *bench) build() error {
	if b.program == "" {
		program := filepath.Join(b.scratch, "sumac")
		build := exec.CommandContext(b.ctx, "go", "build", "-C", "..", "-o", program, "./cmd/sumac")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building the command: %w: %s", err, out)
		}
		b.program = program
	}
	return nil
}

// sumacChild runs the sumac command.
func (b *bench) sumacChild(stdin io.Reader, args ...string) (cost, error) {
	if err := b.build(); err != nil {
		return cost{}, err
	}
	return b.child(stdin, b.program, append([]string{"--threads", fmt.Sprint(b.threads), "--temp-dir", b.scratch}, args...)...)
}

// duckChild runs a script in DuckDB, in a process of its own.
func (b *bench) duckChild(script string) (cost, error) {
	self, err := os.Executable()
	if err != nil {
		return cost{}, err
	}
	script = "SET preserve_insertion_order = false; SET temp_directory = " + quote(filepath.Join(b.scratch, "spill")) + ";\n" + script
	return b.child(strings.NewReader(script), self, "duckdb", "-threads", fmt.Sprint(b.threads))
}

// child runs a program to its end. The peak comes from /proc while it runs,
// because the figure that wait reports starts from this large process's own.
func (b *bench) child(stdin io.Reader, program string, args ...string) (c cost, err error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return c, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	poll := time.NewTicker(peakPoll)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			c.peak = max(c.peak, peakOf(cmd.Process.Pid))
		case err := <-done:
			if err != nil {
				return c, fmt.Errorf("%s", cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
			}
			c.wall, c.output = time.Since(start).Seconds(), stdout.String()
			c.cpu = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			return c, nil
		}
	}
}

// peakOf returns the most resident bytes that a live process has had, or zero.
func peakOf(pid int) float64 {
	var kib float64
	_, _ = fmt.Sscan(procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM"), &kib)
	return kib * 1024
}

// procField returns the first value of that name in a file under /proc, if any.
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

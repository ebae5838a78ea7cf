//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// serving starts a server, and returns what it printed before it listened, and its address.
func serving(t *testing.T, environment string, flags ...string) (cmd *exec.Cmd, before, address string) {
	cmd = exec.CommandContext(t.Context(), "sumac", append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Env = append(os.Environ(), "SUMAC_PASSWORD="+environment)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); before += lines.Text() {
		if address, ok := strings.CutPrefix(lines.Text(), "listening on "); ok {
			return cmd, before, address
		}
	}
	t.Fatal(before, cmd.Wait())
	return nil, "", ""
}

func TestServeDrainsAndKeepsItsTables(t *testing.T) {
	dir := t.TempDir()
	folder, file := filepath.Join(dir, "db"), filepath.Join(dir, "password")
	if err := os.WriteFile(file, []byte("filed\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		environment, password, sql, failure string
		flags                               []string
	}{
		{sql: "CREATE TABLE t AS SELECT 1 AS x"},
		{"given", "given", "INSERT INTO t VALUES (2)", "", nil},
		{"given", "filed", "FROM t; DELETE FROM t", "25006", []string{"--password-file", file, "--read-only"}},
		{"given", "given", "FROM read_csv('" + file + "')", "42501", nil},
		{"given", "given", "FROM read_csv('" + file + "')", "", []string{"--allow", dir}},
	} {
		cmd, before, address := serving(t, c.environment, append(c.flags, "--db", folder)...)
		if printed, random := strings.CutPrefix(before, "password: "); random != (c.password == "") {
			t.Fatalf("it printed %q", before)
		} else if random {
			c.password = printed
		}
		conn, err := pgconn.Connect(t.Context(), "postgresql://sumac:"+c.password+"@"+address+"/sumac")
		if err != nil {
			t.Fatal(err)
		}
		err = conn.Exec(t.Context(), "BEGIN; "+c.sql).Close()
		if (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%s: %v", c.sql, err)
		}
		for _, err := range []error{cmd.Process.Signal(syscall.SIGTERM), conn.Exec(t.Context(), "COMMIT").Close(), cmd.Wait()} {
			if err != nil {
				t.Errorf("after %s: %v", c.sql, err)
			}
		}
	}
	if out, err := exec.CommandContext(t.Context(), "sumac", "--db", folder, "FROM t").CombinedOutput(); string(out) != "x\n1\n2\n" {
		t.Errorf("the table holds %q: %v", out, err)
	}
}

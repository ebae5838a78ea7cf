package server

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const shop = `
	CREATE TABLE sales (id BIGINT PRIMARY KEY, shop VARCHAR NOT NULL, amount DECIMAL(9,2) DEFAULT 0 CHECK (amount >= 0), day DATE, tags VARCHAR[]);
	INSERT INTO sales VALUES (1, 'north', 0.10, '2024-01-02', ['a']), (2, 'north', 0.20, '2024-01-03', []), (3, 'south', 5, NULL, NULL);
	CREATE INDEX by_day ON sales (day, shop);
	CREATE VIEW totals AS SELECT shop, sum(amount) AS total FROM sales GROUP BY shop;
	CREATE SEQUENCE ids;
	CREATE SCHEMA old;
	CREATE TABLE old.sales (x DOUBLE)`

// outside runs a client on a server that has the shop's tables, if the probe shows that it is installed.
func outside(t *testing.T, probe []string, command func(h *host) []string) string {
	if t.Parallel(); testing.Short() {
		t.Skip("outside clients take seconds to start")
	}
	if out, err := exec.Command(probe[0], probe[1:]...).CombinedOutput(); err != nil {
		t.Skipf("the client is not installed: %s: %v: %s", probe, err, out)
	}
	h := start(t, Config{TLS: certified(t)})
	h.client().run(shop)
	words := command(h)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestPsql(t *testing.T) {
	got := outside(t, []string{"psql", "--version"}, func(h *host) []string {
		return []string{"psql", "-XA", "-v", "ON_ERROR_STOP=1", "-f", "testdata/describe.psql", h.url + "?channel_binding=require"}
	})
	for _, want := range []string{
		"main|sales|table|sumac\n(1 row)", "main|totals|view|sumac\n(1 row)", "old|sales|table|sumac\n(1 row)",
		"id|bigint||not null|\nshop|text||not null|\namount|numeric(9,2)|||0\nday|date|||\ntags|text[]|||\n",
		`"sales_pkey" PRIMARY KEY, btree (id)`, `"by_day" btree (day, shop)`, "CHECK (amount >= 0)",
		"total|numeric(38,2)|", "SELECT shop, sum(amount) AS total FROM sales GROUP BY shop;", "x|double precision|", `btree, for table "main.sales"`,
		"main|ids|sequence|sumac", "old|sumac", "sumac|sumac|UTF8|",
		"COPY 2\n", "east,3.50\nnorth,0.30\nsouth,5.00\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("psql did not print %q", want)
		}
	}
	if t.Failed() {
		t.Log(got)
	}
}

// These clients check their own answers, and then say so.
func passes(t *testing.T, probe []string, command func(h *host) []string) {
	if out := outside(t, probe, command); out != "passed\n" {
		t.Error(out)
	}
}

func TestPython(t *testing.T) {
	python := cmp.Or(os.Getenv("SUMAC_TEST_PYTHON"), "python3")
	probe := "from importlib.util import find_spec; assert all(map(find_spec, ['psycopg', 'sqlalchemy', 'pandas']))"
	passes(t, []string{python, "-c", probe}, func(h *host) []string { return []string{python, "testdata/clients.py", h.url} })
}

func TestJDBC(t *testing.T) {
	jar := cmp.Or(os.Getenv("SUMAC_TEST_JDBC"), "/usr/share/java/postgresql.jar")
	passes(t, []string{"javap", "-J-XX:TieredStopAtLevel=1", "-cp", jar, "org.postgresql.Driver"}, func(h *host) []string {
		return []string{"java", "-XX:TieredStopAtLevel=1", "-Duser.timezone=America/New_York", "-cp", jar, "testdata/Client.java", h.address, password}
	})
}

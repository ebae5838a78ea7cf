package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sumac/sumac"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/opt"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/session"
)

// A setting is a way to run queries that must not change their answers.
type setting struct {
	name    string
	threads int
	tuning  flow.Tuning
	memory  int64 // the limit, unless it is 0
	stored  bool  // keep tables in a folder
	tiny    bool  // too slow for a file marked large
}

// settings starts with the two that run under -short.
var settings = []setting{
	{name: "default", threads: 2},
	{name: "tiny", threads: 5, tuning: flow.Tuning{BatchRows: 2, MorselRows: 3}, tiny: true},
	{name: "serial", threads: 1, tuning: flow.Tuning{NoMetadata: true, NoIndex: true}},
	{name: "direct", threads: 8, tuning: flow.Tuning{BatchRows: 100, MorselRows: 1000, Strategy: flow.Direct}, stored: true},
	{name: "hash", threads: 3, tuning: flow.Tuning{BatchRows: 1000, MorselRows: 5000, Strategy: flow.Hash}},
	{name: "yield", threads: 4, tuning: flow.Tuning{BatchRows: 3, MorselRows: 5, Yield: true}, tiny: true},
	{name: "collide", threads: 2, tuning: flow.Tuning{BatchRows: 1, MorselRows: 2, Strategy: flow.Hash, Collide: true}, tiny: true},
	{name: "sort", threads: 5, tuning: flow.Tuning{BatchRows: 67, MorselRows: 4000, Strategy: flow.Sort}},
	{name: "spill", threads: 2, tuning: flow.Tuning{BatchRows: 512, MorselRows: 8192, Spill: true}},
	{name: "misled", threads: 7, tuning: flow.Tuning{Mislead: 1}},
	{name: "misled again", threads: 1, tuning: flow.Tuning{Mislead: 2, MorselRows: 4096}},
	{name: "short of memory", threads: 7, memory: 16 << 20},
	{name: "no passes", threads: 2, tuning: flow.Tuning{Without: strings.Join(opt.Passes(), " ")}},
}

// eachPassOff has a setting for each pass of the optimiser.
var eachPassOff = seq.Map(opt.Passes(), func(pass string) setting {
	return setting{name: "without " + pass, threads: 2, tuning: flow.Tuning{Without: pass}}
})

// eachSetting stops at the first setting that fails, as the rest would mostly repeat it.
func eachSetting(t *testing.T, fn func(t *testing.T, s setting), more ...setting) {
	for i, s := range slices.Concat(settings, more) {
		if (i < 2 || !testing.Short()) && !t.Failed() {
			t.Run(s.name, func(t *testing.T) { fn(t, s) })
		}
	}
}

func (s setting) open(t *testing.T, options ...sumac.Option) (context.Context, *sumac.DB) {
	options = append(options, sumac.WithThreads(s.threads))
	if s.memory > 0 {
		options = append(options, sumac.WithMemory(s.memory))
	}
	if s.stored {
		options = append(options, sumac.WithFolder(t.TempDir()))
	}
	return flow.WithTuning(t.Context(), s.tuning), open(t, options...)
}

// engines maps each open database to its engine.
var engines sync.Map

// memoryUsed is what tables and statements hold of the memory limit.
func memoryUsed(db *sumac.DB) int64 {
	engine, _ := engines.Load(db)
	return engine.(*session.Engine).MemoryUsed()
}

func open(t testing.TB, options ...sumac.Option) *sumac.DB {
	t.Helper()
	var engine *session.Engine
	db, err := sumac.Open(append(options, func(c *session.Config) { c.Opened = func(e *session.Engine) { engine = e } })...)
	if err != nil {
		t.Fatal(err)
	}
	engines.Store(db, engine)
	t.Cleanup(func() {
		engines.Delete(db)
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

// TestSLT runs the files of testdata, whose format testdata/README.md describes.
func TestSLT(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.slt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no test files: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".slt"), func(t *testing.T) {
			t.Parallel()
			records := readRecords(t, path)
			large := slices.ContainsFunc(records, func(r record) bool { return r.kind == "large" })
			eachSetting(t, func(t *testing.T, s setting) {
				if large && s.tiny {
					return
				}
				run := sltRun{t: t, dir: filepath.ToSlash(t.TempDir())}
				run.ctx, run.db = s.open(t, sumac.WithNotices(func(m string) { run.notices = append(run.notices, m) }))
				run.conn = connect(t, run.db)
				run.records(records, []string{"${dir}", run.dir})
			}, eachPassOff...)
		})
	}
}

// A record is a directive and the lines after it, up to a blank one.
type record struct {
	place     string
	kind, arg string
	body      string
	want      []string // the lines after ----
	inner     []record // of a foreach
}

func readRecords(t *testing.T, path string) []record {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
	stack := [][]record{nil}
	for i := 0; i < len(lines); i++ {
		if lines[i] == "" || lines[i][0] == '#' {
			continue
		}
		r := record{place: fmt.Sprintf("%s:%d", path, i+1)}
		r.kind, r.arg, _ = strings.Cut(lines[i], " ")
		top := len(stack) - 1
		switch {
		case r.kind == "end" && top > 0:
			stack[top-1][len(stack[top-1])-1].inner = stack[top]
			stack = stack[:top]
			continue
		case r.kind == "foreach":
			stack = append(stack, nil)
		case r.kind != "large" && r.kind != "notice":
			var body []string
			for ; i+1 < len(lines) && lines[i+1] != ""; i++ {
				body = append(body, lines[i+1])
			}
			if at := slices.Index(body, "----"); at >= 0 {
				body, r.want = body[:at], body[at+1:]
			}
			r.body = strings.Join(body, "\n")
		}
		stack[top] = append(stack[top], r)
	}
	if len(stack) != 1 {
		t.Fatalf("%s: foreach without end", path)
	}
	return stack[0]
}

type sltRun struct {
	t       *testing.T
	ctx     context.Context
	db      *sumac.DB
	conn    *sumac.Session
	dir     string
	notices []string // of the last statement
}

// records runs each record with the variables, given as name and value in turn.
func (s *sltRun) records(records []record, variables []string) {
	expand := strings.NewReplacer(variables...).Replace
	for _, r := range records {
		r.arg, r.body, r.want = expand(r.arg), expand(r.body), slices.Clone(r.want)
		for i, line := range r.want {
			r.want[i] = expand(line)
		}
		if r.kind == "foreach" {
			s.foreach(r, variables)
		} else if err := s.record(r); err != nil {
			s.t.Errorf("%s %v\n%s\n%v", r.place, variables[2:], r.body, err)
			if r.kind == "statement" {
				s.t.FailNow()
			}
		}
	}
}

func (s *sltRun) foreach(r record, variables []string) {
	words := strings.Fields(r.arg)
	if len(words) < 2 {
		s.t.Fatalf("%s: foreach needs a name and values", r.place)
	}
	names := strings.Split(words[0], "|")
	for _, word := range words[1:] {
		values, bound := strings.SplitN(word, "|", len(names)), slices.Clone(variables)
		if len(values) != len(names) {
			s.t.Fatalf("%s: %q does not match %q", r.place, word, words[0])
		}
		for i, name := range names {
			bound = append(bound, "${"+name+"}", values[i])
		}
		s.records(r.inner, bound)
	}
}

func (s *sltRun) record(r record) error {
	if r.kind == "notice" {
		if !strings.Contains(strings.Join(s.notices, "\n"), r.arg) {
			return fmt.Errorf("no notice holds %q: %q", r.arg, s.notices)
		}
		return nil
	}
	s.notices = nil
	switch r.kind {
	case "large":
		return nil
	case "file":
		path := filepath.Join(s.dir, r.arg)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(r.body+"\n"), 0o600)
	case "statement":
		_, err := s.conn.Exec(s.ctx, r.body)
		return err
	case "error":
		_, err := s.conn.Exec(s.ctx, r.body)
		if err == nil {
			return fmt.Errorf("no error; want %q", r.arg)
		}
		// The lines that quote the SQL would match anything that the SQL holds.
		if message, _, _ := strings.Cut(err.Error(), "\nline "); r.arg == "" || !strings.Contains(message, r.arg) {
			return fmt.Errorf("want an error with %q, got: %w", r.arg, err)
		}
		return nil
	case "query":
		return s.query(r)
	}
	return fmt.Errorf("unknown directive %q", r.kind)
}

func (s *sltRun) query(r record) error {
	rows, err := s.conn.Query(s.ctx, r.body)
	if err != nil {
		return err
	}
	got, err := textLines(rows)
	if err != nil {
		return err
	}
	var types []string
	for _, c := range rows.Columns() {
		types = append(types, c.Type.String())
	}
	if r.arg != "" && !slices.Equal(types, strings.Fields(r.arg)) {
		return fmt.Errorf("the types are %s; want %s", strings.Join(types, " "), r.arg)
	}
	if !slices.Equal(r.want, got) {
		return fmt.Errorf("rows (-want +got):\n%s", cmp.Diff(r.want, got))
	}
	return nil
}

// textLines reads rows as a test file writes them.
func textLines(rows *sumac.Rows) (lines []string, err error) {
	defer rows.Close()
	cells := make([]*string, len(rows.Columns()))
	dest, texts := make([]any, len(cells)), make([]string, len(cells))
	for i := range cells {
		dest[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		for i, cell := range cells {
			switch {
			case cell == nil:
				texts[i] = "NULL"
			case *cell == "" || *cell == "NULL":
				texts[i] = "'" + *cell + "'"
			default:
				texts[i] = strings.ReplaceAll(*cell, "\n", `\n`)
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return lines, rows.Err()
}

// Package formattest helps to test readers and writers: files in memory, columns
// spelled out as text, and pyarrow as an oracle.
package formattest

import (
	"bytes"
	_ "embed" // the oracle's script
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Env returns an environment with 256 MB of memory, which ends with the test.
func Env(t testing.TB, threads int, tuning flow.Tuning) *flow.Env {
	budget := mem.NewBudget(256<<20, "")
	acct := budget.Begin()
	t.Cleanup(func() {
		acct.Close()
		budget.Trim()
	})
	return flow.NewEnv(flow.WithTuning(t.Context(), tuning), threads, acct)
}

// File returns a file that holds data.
func File(name string, data []byte) format.File {
	return format.FileOf(name, bytes.NewReader(data), int64(len(data)))
}

// Load returns a file with the contents of the one at path.
func Load(t testing.TB, path string) format.File {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return File(path, data)
}

// Column is a column spelled out.
type Column struct {
	Name, Type string
	Values     []string
}

// Spell returns a value as text that shows all of it, and that another program
// can produce: integers as stored, floats by their bits, bytes in hexadecimal.
func Spell(x vec.Value) string {
	switch {
	case x.Null:
		return "NULL"
	case math.IsNaN(x.Float):
		return "nan"
	case x.Type.IsFloat():
		return fmt.Sprintf("%016x", math.Float64bits(x.Float))
	case x.Type.IsBytes():
		return hex.EncodeToString([]byte(x.Text))
	case x.Type.Kind == types.UUID:
		return x.String()
	case x.Type.Kind == types.Interval:
		return fmt.Sprint(x.Period.Months, x.Period.Days, x.Period.Micros)
	case x.Type.IsNested():
		return "[" + strings.Join(spellAll(x.List), ",") + "]"
	}
	return x.Int.String()
}

func spellAll(values []vec.Value) []string {
	texts := make([]string, len(values))
	for i, x := range values {
		texts[i] = Spell(x)
	}
	return texts
}

// Scan reads a source into memory.
func Scan(env *flow.Env, src format.Source, req format.Request) (Table, error) {
	s, err := src.Scan(env, req)
	if err != nil {
		return Table{}, err
	}
	defer s.Close()
	cols, rows, err := flow.Collect(env, s)
	if err != nil {
		return Table{}, err
	}
	var table Table
	for i, col := range cols {
		values := make([]vec.Value, rows)
		for row := range values {
			values[row] = col.Vector().Value(row)
		}
		table.Add(src.Schema()[req.Columns[i]].Name, s.Info().Types[i], values...)
		col.Free()
	}
	return table, nil
}

// Flat asks for every column of a source but its whole structs.
func Flat(src format.Source) (req format.Request) {
	for i, f := range src.Schema() {
		if f.Type.Kind != types.Struct {
			req.Columns = append(req.Columns, i)
		}
	}
	return req
}

// Same fails the test unless got and want are equal.
func Same(t testing.TB, got, want []Column) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%d columns, want %d", len(got), len(want))
	}
	for i, w := range want {
		g := got[i]
		if g.Name != w.Name || g.Type != w.Type || len(g.Values) != len(w.Values) {
			t.Errorf("column %s %s of %d rows, want %s %s of %d", g.Name, g.Type, len(g.Values), w.Name, w.Type, len(w.Values))
			continue
		}
		for row := range w.Values {
			if g.Values[row] != w.Values[row] {
				t.Errorf("column %s, row %d: %s, want %s", w.Name, row, g.Values[row], w.Values[row])
				break
			}
		}
	}
}

//go:embed oracle.py
var oracle string

// Pyarrow runs oracle.py, or skips the test if there is no Python to run it.
func Pyarrow(t testing.TB, args ...string) []byte {
	t.Helper()
	python := os.Getenv("SUMAC_TEST_PYTHON")
	if python == "" {
		t.Skip("set SUMAC_TEST_PYTHON to a Python interpreter that has pyarrow")
	}
	var problems bytes.Buffer
	cmd := exec.CommandContext(t.Context(), python, append([]string{"-"}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(oracle), &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", python, err, &problems)
	}
	return out
}

// ReadByPyarrow returns the columns that pyarrow finds in each file.
func ReadByPyarrow(t testing.TB, paths ...string) [][]Column {
	t.Helper()
	lines := json.NewDecoder(bytes.NewReader(Pyarrow(t, append([]string{"dump"}, paths...)...)))
	files := make([][]Column, len(paths))
	for i := range files {
		if err := lines.Decode(&files[i]); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

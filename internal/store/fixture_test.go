package store

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// The folders in testdata are frozen: every later Sumac must read them. Between
// them their columns use every kind, width, mask and coding of format version 1.
var fixtures = map[string]func(block) (block, bool){
	"v1":      func(b block) (block, bool) { return b, true },
	"v1-bare": func(b block) (block, bool) { return b, b.kind == chunksBlock },
}

func fixtureTable() (spec Spec, rows []row) {
	spec = Spec{Name: "frozen", PartitionBy: []int{int(types.Boolean)}}
	for kind := range types.List {
		t := types.Of(kind)
		if kind == types.Decimal {
			t = types.DecimalOf(30, 2)
		}
		spec.Fields = append(spec.Fields, types.Field{Name: "c_" + strings.ToLower(strings.Split(t.String(), "(")[0]), Type: t})
	}
	for i := range int64(48) {
		var r row
		for _, f := range spec.Fields {
			x := vec.IntOf(f.Type, i-5)
			switch kind := f.Type.Kind; {
			case kind == types.Null || kind > types.TinyInt && i%16 == 9:
				x = vec.NullOf(f.Type)
			case kind == types.Boolean:
				x = vec.BoolOf(i >= 20)
			case f.Type.IsFloat():
				x = vec.Value{Type: f.Type, Float: math.Ldexp(float64(i-5), int(i%3)*30-30)}
			case f.Type.IsBytes():
				x = vec.Value{Type: f.Type, Text: strings.Repeat("é", int(i%13))}
			case kind == types.Interval:
				x = vec.Value{Type: f.Type, Period: vec.Period{Months: int32(i - 5), Days: int32(5 - i), Micros: i}}
			case kind == types.Time:
				x.Int = wide.From64(i << 30)
			case kind == types.HugeInt || kind == types.UUID:
				x.Int = wide.Int128{Lo: uint64(i), Hi: i - 5}
			case kind <= types.BigInt:
				x.Int = wide.From64((i - 5) << (8*vec.PhysOf(f.Type).Size() - 7))
			}
			r = append(r, x)
		}
		rows = append(rows, r)
	}
	return spec, rows
}

// writeFixture makes a folder that is not there yet, as when a format version is added.
func writeFixture(t *testing.T, dir string, edit func(block) (block, bool)) {
	h := newHarness(t, dir, 0)
	spec, rows := fixtureTable()
	h.tuning.MorselRows = 16
	check(h.create(spec, rows[:44]))
	h.tuning.Spill = true // for plain text
	check(h.insert("frozen", rows[44:]))
	h.tuning.Spill = false
	check(h.index("by_text", "frozen", int(types.Varchar)))
	editBlocks(h, edit)
	check(os.Remove(filepath.Join(dir, lockName)))
}

// editBlocks closes h, and rewrites the metadata of its files.
func editBlocks(h *harness, edit func(block) (block, bool)) {
	files := map[string][]byte{}
	for s := range h.segments {
		check(s.load())
		var blocks []byte
		cols := make([]columnLayout, len(s.cols))
		for i := range s.cols {
			cols[i] = s.cols[i].columnLayout
			cols[i].blocks = nil
			for _, b := range s.cols[i].blocks {
				if b, keep := edit(b); keep {
					blocks = append(blocks, b.in(s.blocks)...)
					b.off = len(blocks) - b.size
					cols[i].blocks = append(cols[i].blocks, b)
				}
			}
		}
		files[s.path()] = slices.Concat(s.payload, appendTail(s.payload[:headerSize], blocks, encodeDirectory(s.starts, s.runs, cols)))
	}
	h.Close()
	for path, file := range files {
		check(os.WriteFile(path, file, 0o666))
	}
}

func TestFrozenFixtures(t *testing.T) {
	for name, edit := range fixtures {
		dir := filepath.Join("testdata", name)
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			writeFixture(t, dir, edit)
			t.Errorf("%s was missing, and has been written", dir)
		}
		readFixture(t, copyFolder(t, dir))
	}
}

func TestUnknownBlocksAreSkipped(t *testing.T) {
	dir := copyFolder(t, filepath.Join("testdata", "v1"))
	editBlocks(newHarness(t, dir, 0), func(b block) (block, bool) {
		if b.kind != chunksBlock {
			b.kind += 1000
		}
		return b, true
	})
	readFixture(t, dir)
}

func readFixture(t *testing.T, dir string) {
	h := newHarness(t, dir, 0)
	spec, rows := fixtureTable()
	check(h.statement(func(env *flow.Env) error { return errOf(Check(env, dir)) }))
	if got := must(h.read("frozen", nil)); !sameRows(got, rows) || !slices.Equal(h.table("frozen").Fields, spec.Fields) {
		t.Errorf("got %v of %v", got, h.table("frozen").Fields)
	}
	for column := range spec.Fields[1:] {
		for op := range format.IsNull {
			where := []format.Predicate{{Column: column + 1, Op: op, Values: rows[24][column+1:][:1]}}
			if got := keepPassing(must(h.read("frozen", nil, where...)), where); !sameRows(got, keepPassing(rows, where)) {
				t.Errorf("where %v: got %v", where, got)
			}
		}
	}
	check(h.insert("frozen", rows[47:]))
	if got := must(h.read("frozen", nil)); !sameRows(got, append(rows, rows[47])) {
		t.Errorf("after an insert: %v", got)
	}
}

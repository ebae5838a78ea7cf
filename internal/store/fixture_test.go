package store

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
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

// editedFixture is the history of the frozen folder of version 2: a checkpoint and a log,
// packed columns, a dictionary in pages, loose rows, deletes, patches, a key and a view.
// It does the steps to h, unless that is nil, and returns the rows.
func editedFixture(h *harness) (Spec, []row) {
	spec, rows := fixtureTable()
	text, key := int(types.Varchar), int(types.TinyInt)
	spec.Indexes = []Index{{Name: "pk", Columns: []int{key, text}, Kind: UniqueKey}, {Name: "by_text", Columns: []int{text}}}
	spec.Checks = []Constraint{{"any", "c_tinyint < 100"}}
	spec = spec.Clone()
	spec.Rules[key] = Rule{NotNull: true, Default: "7"}
	for i, x := range rows[:20] {
		x[text].Text, x[text].Null = strings.Repeat(fmt.Sprint("word ", i), 10), false
	}
	keyIs := func(x row) []format.Predicate { return []format.Predicate{{Column: key, Values: x[key:][:1]}} }
	if h != nil {
		h.tuning.MorselRows = 8
		check(h.create(spec, rows[:20]))
		h.tuning.Spill = true // for plain text
		check(h.insert("frozen", rows[20:44]))
		h.tuning.Spill, h.looseRows = false, looseRows
		check(h.insert("frozen", rows[44:46]))
		check(h.delete("frozen", keyIs(rows[3])...))
		check(h.write(func(*flow.Env, *Tx) error { return h.rewriteManifest() }))
		check(h.insert("frozen", rows[46:]))
		check(h.write(func(env *flow.Env, tx *Tx) error {
			check(tx.SetView(View{Name: "v", Columns: []string{"n"}, SQL: "SELECT count(*) FROM frozen"}))
			return update(env, tx, "frozen", spec.allColumns().Columns[key+1:], keyIs(rows[30]), func(row) row { return rows[9] })
		}))
	}
	copy(rows[30][key+1:], rows[9][key+1:])
	return spec, slices.Delete(rows, 3, 4)
}

func TestFrozenVersion2(t *testing.T) {
	dir := filepath.Join("testdata", "v2")
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		h := newHarness(t, dir, 0)
		editedFixture(h)
		h.Close()
		check(os.Remove(filepath.Join(dir, lockName)))
		t.Errorf("%s was missing, and has been written", dir)
	}
	dir = copyFolder(t, dir)
	h := newHarness(t, dir, 0)
	requireTidy(t, h, dir)
	spec, rows := editedFixture(nil)
	table := h.table("frozen")
	if got := must(h.read("frozen", nil)); !sameRows(got, rows) || !reflect.DeepEqual(table.Spec, spec) {
		t.Errorf("%s, in %+v", difference(got, rows), table.Spec)
	}
	coded, plain := &table.parts[0].data.cols[types.Varchar], &table.parts[1].data.cols[types.Varchar]
	if !coded.packed || !coded.hasEntryPages() || !plain.packed || plain.coded() || table.parts[2].data.loose == nil {
		t.Error("the folder lacks a form that it is meant to hold")
	}
	snapshot := must(h.Snapshot())
	defer snapshot.Close()
	if v, _ := snapshot.View("v"); v.SQL != "SELECT count(*) FROM frozen" {
		t.Errorf("the view is %+v", v)
	}
}

func TestVacuumLeavesNothingOutdated(t *testing.T) {
	dir := copyFolder(t, filepath.Join("testdata", "v1"))
	h := newHarness(t, dir, 0)
	_, rows := fixtureTable()
	for _, x := range rows[44:] { // the second part, so that only the first one's age calls for a rewrite
		check(h.delete("frozen", format.Predicate{Column: int(types.TinyInt), Values: x[types.TinyInt:][:1]}))
	}
	check(h.write(func(env *flow.Env, tx *Tx) error { return tx.Vacuum(env, "frozen") }))
	if got := must(h.read("frozen", nil)); !sameRows(got, rows[:44]) || h.table("frozen").parts[0].data.outdated() {
		t.Errorf("the file is still old, or: %s", difference(got, rows[:44]))
	}
	requireTidy(t, h, dir)
}

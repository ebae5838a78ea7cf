package sorter

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
)

func newEnv(t testing.TB, threads int, limit int64) *flow.Env {
	acct := mem.NewBudget(limit, t.TempDir()).Begin()
	t.Cleanup(func() {
		if used := acct.Used(); used != 0 {
			t.Errorf("%d bytes were not freed", used)
		}
		acct.Close()
	})
	return flow.NewEnv(t.Context(), threads, acct)
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

var everyType = slices.Concat(sample.Types, sample.Nested)

// trial is random rows whose last payload column is the row's number.
type trial struct {
	spec     Spec
	keys     []key.Column
	leading  int
	values   [][]vec.Value // the key columns, then the payload
	selected []int
}

func newTrial(r *rand.Rand, n int) *trial {
	tr := &trial{keys: make([]key.Column, r.IntN(3))}
	for c := range len(tr.keys) + r.IntN(3) {
		typ := everyType[r.IntN(len(everyType))]
		tr.values = append(tr.values, sample.Values(r, typ, n, r.IntN(2) == 0))
		if d := sample.Domain(r, typ, tr.values[c]); c < len(tr.keys) {
			tr.keys[c] = key.Column{Type: typ, Domain: d, Desc: r.IntN(2) == 0}
		} else {
			tr.spec.Types, tr.spec.Domains = append(tr.spec.Types, typ), append(tr.spec.Domains, d)
		}
	}
	numbers := make([]vec.Value, n)
	for i := range numbers {
		numbers[i] = vec.IntOf(types.Of(types.BigInt), int64(i))
	}
	tr.values, tr.leading = append(tr.values, numbers), r.IntN(len(tr.keys)+1)
	tr.spec.Types, tr.spec.Domains = append(tr.spec.Types, types.Of(types.BigInt)), append(tr.spec.Domains, flow.Domain{})
	tr.spec.Codec, tr.spec.Stable = key.NewLeading(tr.keys, tr.leading), r.IntN(2) == 0
	return tr
}

func (tr *trial) compare(cols, i, j int) int {
	for c, col := range tr.keys[:cols] {
		if order := sample.Order(tr.values[c][i], tr.values[c][j], col.Desc, false); order != 0 {
			return order
		}
	}
	return 0
}

// add deals the rows to three writers, in random batches and a random order.
func (tr *trial) add(t *testing.T, r *rand.Rand, s *Sorter, n int) {
	writers := []*Writer{s.Writer(), s.Writer(), s.Writer()}
	size := 1 + r.IntN(70)
	for _, batch := range r.Perm((n + size - 1) / size) {
		lo, hi := batch*size, min(n, (batch+1)*size)
		b := vec.Batch{Len: hi - lo, Pos: int64(lo)}
		for c, col := range tr.keys {
			b.Cols = append(b.Cols, sample.Vector(r, col.Type, tr.values[c][lo:hi], col.Domain))
		}
		keys := must(tr.spec.Codec.Encode(new(key.Buffer), b.Cols, b.Len))
		b.Cols = nil
		for c, typ := range tr.spec.Types {
			b.Cols = append(b.Cols, sample.Vector(r, typ, tr.values[len(tr.keys)+c][lo:hi], tr.spec.Domains[c]))
		}
		if r.IntN(2) == 0 {
			b.Sel = vec.Mask{r.Uint64(), r.Uint64()}
		}
		for _, i := range b.Sel.Rows(nil, b.Len) {
			tr.selected = append(tr.selected, lo+int(i))
		}
		if err := writers[r.IntN(3)].Add(keys, &b); err != nil {
			t.Fatal(err)
		}
	}
}

// read checks everything but the order of the rows, which it returns.
func (tr *trial) read(t *testing.T, result *Result) (order []int) {
	reader := result.Reader()
	defer reader.Close()
	for m := range result.Morsels() {
		reader.Open(result.Morsel(m))
		start := len(order)
		for b := must(reader.Next()); b != nil; b = must(reader.Next()) {
			keys, starts := tr.spec.Codec.Decode(new(key.Buffer), b.Keys), b.Starts(nil)
			for i := range b.Len {
				row := int(b.Cols[len(b.Cols)-1].Int64(i))
				for c, v := range append(keys[:len(keys):len(keys)], b.Cols...) {
					if got, want := v.Value(i), tr.values[c][row]; got.Compare(want) != 0 || c >= len(keys) && !sample.Same(got, want) {
						t.Fatalf("row %d, column %d is %v, want %v", row, c, got, want)
					}
				}
				if tr.spec.Stable && b.Positions[i] != int64(row) {
					t.Fatalf("row %d has position %d", row, b.Positions[i])
				}
				if isNew := len(order) == 0 || tr.compare(len(keys), order[len(order)-1], row) != 0; isNew != slices.Contains(starts, uint32(i)) {
					t.Fatalf("row %d starts a key: %v, but starts are %v", row, isNew, starts)
				}
				if start > 0 && len(order) == start && tr.compare(tr.leading, order[start-1], row) == 0 {
					t.Fatalf("morsel %d starts inside a group", m)
				}
				order = append(order, row)
			}
		}
	}
	return order
}

func TestRandomRows(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			n := r.IntN([]int{3, 200, 900}[r.IntN(3)])
			env, tr := newEnv(t, 3, 0), newTrial(r, n)
			env.Tuning = flow.Tuning{BatchRows: r.IntN(40), MorselRows: []int{0, 1, 7, 50}[r.IntN(4)], Spill: r.IntN(2) == 0}
			s := New(env, tr.spec)
			defer s.Close()
			if seed%3 == 0 {
				s.quota = 256 // any key of bytes is long, and most batches are too wide
			}
			tr.add(t, r, s, n)
			result := must(s.Finish())
			got, want := tr.read(t, result), tr.selected
			byKey := func(i, j int) int { return tr.compare(len(tr.keys), i, j) }
			if !slices.IsSortedFunc(got, byKey) || result.Rows() != int64(len(want)) {
				t.Fatalf("%d rows are not %d in key order", result.Rows(), len(want))
			}
			if slices.Sort(want); tr.spec.Stable {
				slices.SortStableFunc(want, byKey)
			} else {
				slices.Sort(got)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got rows %v, want %v", got, want)
			}
		})
	}
}

// sortWords sorts n rows whose key and payload are both word(row), and returns
// how many came back, in order and with their payload.
func sortWords(env *flow.Env, n int, stable bool, word func(row int) uint64) (rows int, err error) {
	bigint := types.Of(types.BigInt)
	codec := key.New([]key.Column{{Type: bigint, Domain: flow.Domain{NoNulls: true}}})
	s := New(env, Spec{Codec: codec, Types: []types.Type{bigint}, Stable: stable})
	defer s.Close()
	threads := env.Pool.Threads()
	if err := env.Pool.Run(threads, func(worker int) (err error) {
		w, keys := s.Writer(), key.Keys{Words: make([]uint64, vec.BatchRows)}
		v := keys.Vector()
		b := vec.Batch{Cols: []*vec.Vector{&v}, Len: v.Len}
		for at := worker * v.Len; err == nil && at < n; at += threads * v.Len {
			for i := range keys.Words {
				keys.Words[i] = word(at + i)
			}
			b.Pos = int64(at)
			err = w.Add(keys, &b)
		}
		return err
	}); err != nil {
		return 0, err
	}
	result, err := s.Finish()
	if err != nil {
		return 0, err
	}
	var next flow.Counter
	counts := make([]int, threads)
	err = env.Pool.Run(threads, func(worker int) error {
		reader := result.Reader()
		defer reader.Close()
		for m := next.Claim(result.Morsels()); m != flow.Done; m = next.Claim(result.Morsels()) {
			reader.Open(result.Morsel(m))
			for last := uint64(0); ; {
				b, err := reader.Next()
				if err != nil {
					return err
				}
				if b == nil {
					break
				}
				if words := b.Keys.Words; last <= words[0] && slices.IsSorted(words) && slices.Equal(words, vec.Cast[uint64](b.Cols[0].Data)) {
					counts[worker], last = counts[worker]+b.Len, words[b.Len-1]
				}
			}
		}
		return nil
	})
	for _, c := range counts {
		rows += c
	}
	return rows, err
}

func scatter(row int) uint64 {
	x := uint64(row) * 0x9e3779b97f4a7c15
	return (x ^ x>>29) * 0xbf58476d1ce4e5b9 >> 2
}

func TestKeepsToTheLimit(t *testing.T) {
	const n, limit = 512 * vec.BatchRows, 2 << 20
	for name, word := range map[string]func(int) uint64{
		"distinct": scatter,
		"one key":  func(int) uint64 { return 7 },
		"skewed":   func(row int) uint64 { return scatter(row) >> (row % 200) },
		"sorted":   func(row int) uint64 { return uint64(row) },
	} {
		for _, stable := range []bool{false, true} {
			env := newEnv(t, 2, limit)
			if rows, err := sortWords(env, n, stable, word); err != nil || rows != n || env.Mem.Spilled() == 0 {
				t.Errorf("%s, stable %v: %d of %d rows, %d bytes spilled, error %v", name, stable, rows, n, env.Mem.Spilled(), err)
			}
		}
	}
}

func TestLongKeysKeepToTheLimit(t *testing.T) {
	const n, length, limit = 2000, 20_000, 4 << 20
	env, text := newEnv(t, 1, limit), types.Of(types.Varchar)
	s := New(env, Spec{Codec: key.New([]key.Column{{Type: text}})})
	defer s.Close()
	keyOf := func(i int) []byte { return fmt.Appendf(nil, "%0*d", length, i/2) }
	var keys key.Keys
	for _, i := range rand.New(rand.NewPCG(5, 6)).Perm(n) {
		keys.Spans, keys.Heap = append(keys.Spans, vec.Span{Off: uint32(len(keys.Heap)), Len: length}), append(keys.Heap, keyOf(i)...)
	}
	if err := s.Writer().Add(keys, &vec.Batch{Len: n}); err != nil {
		t.Fatal(err)
	}
	result, rows := must(s.Finish()), 0
	reader := result.Reader()
	defer reader.Close()
	sorted, _ := new(key.Sorter).Sort(keys, nil)
	for m := range result.Morsels() {
		lo, hi := result.Morsel(m)
		if before, ranked := must(result.Before(m, sorted)), must(reader.Before(lo)); before != rows || ranked != int64(rows) {
			t.Fatalf("morsel %d starts at row %d, not at %d or %d", m, rows, before, ranked)
		}
		reader.Open(lo, hi)
		for b := must(reader.Next()); b != nil; b = must(reader.Next()) {
			for i := range b.Len {
				if !slices.Equal(b.Keys.Bytes(i), keyOf(rows)) {
					t.Fatalf("key %d is wrong", rows)
				}
				rows++
			}
		}
	}
	if rows != n {
		t.Errorf("%d rows came back", rows)
	}
}

func TestMergesSpilledRuns(t *testing.T) {
	const n = (2*fanIn + 3) * vec.BatchRows
	env := newEnv(t, 1, 0)
	env.Tuning = flow.Tuning{Spill: true, MorselRows: vec.BatchRows / 4}
	if rows, err := sortWords(env, n, false, scatter); err != nil || rows != n || env.Mem.Spilled() < 16*n*3/2 {
		t.Errorf("%d of %d rows, %d bytes spilled, error %v", rows, n, env.Mem.Spilled(), err)
	}
}

func TestFailuresFreeEverything(t *testing.T) {
	const n = 64 * vec.BatchRows
	for limit := int64(1 << 10); limit < 1<<20; limit += limit / 4 {
		if rows, err := sortWords(newEnv(t, 2, limit), n, true, scatter); rows != n && !fault.Is(err, fault.Memory) {
			t.Errorf("under %d bytes: %d rows, error %v", limit, rows, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	env, added := flow.NewEnv(ctx, 1, newEnv(t, 1, 0).Mem), 0
	_, err := sortWords(env, 4*runRows, false, func(row int) uint64 {
		cancel()
		added++
		return scatter(row)
	})
	if !errors.Is(err, context.Canceled) || added > runRows {
		t.Errorf("cancelled: error %v after %d rows", err, added)
	}
}

func BenchmarkWords(b *testing.B) {
	for _, c := range []struct {
		rows  int
		limit int64
	}{{10_000_000, 0}, {50_000_000, 256e6}} {
		b.Run(fmt.Sprint(c.rows), func(b *testing.B) {
			env := newEnv(b, 2, c.limit)
			for b.Loop() {
				must(sortWords(env, c.rows, false, scatter))
			}
			b.ReportMetric(float64(env.Mem.Peak())/1e6, "MB")
		})
	}
}

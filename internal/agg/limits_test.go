package agg

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sumac/sumac/internal/agg/oracle"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/vec/sample"
	"github.com/sumac/sumac/internal/wide"
)

// tableOf returns a table of one empty group, for functions of one column.
func tableOf(t testing.TB, env *flow.Env, typ types.Type, names ...string) *Table {
	var calls []Call
	for _, name := range names {
		f, err := Bind(name, []types.Type{typ}, nil)
		check(t, err)
		calls = append(calls, Call{Func: f, Args: []int{0}, Filter: NoFilter})
	}
	table := NewSet(env, flow.Info{Types: []types.Type{typ}}, calls).NewTable()
	t.Cleanup(table.Free)
	check(t, table.Grow(1))
	return table
}

func batchOf(values ...vec.Value) *vec.Batch {
	return &vec.Batch{Cols: []*vec.Vector{vec.FromValues(values[0].Type, values)}, Len: len(values)}
}

// double makes a table's one group hold each of its rows twice.
func double(t *testing.T, table *Table, byEncoding bool) {
	twin, zero := table.set.NewTable(), []uint32{0}
	defer twin.Free()
	check(t, twin.Grow(1))
	check(t, twin.Merge(table, zero, zero))
	if !byEncoding {
		check(t, table.Merge(twin, zero, zero))
		return
	}
	state, err := twin.Encode(nil, 0)
	check(t, err)
	check(t, table.Decode(0, state, &Origin{}))
}

// Repeating every row changes neither a mean nor a population's spread.
func TestTwoToThe62Rows(t *testing.T) {
	nines := wide.Pow10[38].Sub(wide.From64(1))
	for _, pair := range [][2]vec.Value{
		{vec.IntOf(types.Of(types.TinyInt), 127), vec.IntOf(types.Of(types.TinyInt), 126)},
		{vec.IntOf(types.Of(types.BigInt), math.MinInt64), vec.IntOf(types.Of(types.BigInt), math.MinInt64+1)},
		{{Type: types.Of(types.HugeInt), Int: wide.Int128{Hi: math.MinInt64}}, {Type: types.Of(types.HugeInt), Int: nines.Neg()}},
		{{Type: types.DecimalOf(38, 5), Int: nines}, {Type: types.DecimalOf(38, 5), Int: wide.Pow10[37]}},
		{vec.DoubleOf(math.MaxFloat64), vec.DoubleOf(5e-324)},
		{vec.DoubleOf(-0.1), vec.DoubleOf(-1e9)},
	} {
		for _, byEncoding := range []bool{false, true} {
			table := tableOf(t, testEnv(t), pair[0].Type, "count", "avg", "var_pop", "stddev_pop")
			check(t, table.Update(batchOf(pair[:]...), nil, nil))
			for range 61 {
				double(t, table, byEncoding)
			}
			got, err := table.Finish(0, 1)
			check(t, err)
			if n := got[0].Int64(0); n != 1<<62 {
				t.Fatalf("%v: count is %d", pair, n)
			}
			for i, c := range table.set.calls[1:] {
				want, _ := oracle.Aggregate(oracle.Call{Name: c.Func.Name, Result: c.Func.Type}, [][]vec.Value{pair[:1], pair[1:]})
				if !sample.Same(got[i+1].Value(0), want) {
					t.Errorf("%s of %v: got %v, want %v", c.Func.Name, pair, got[i+1].Value(0), want)
				}
			}
			double(t, table, byEncoding)
			if _, err := table.Finish(0, 1); !fault.Is(err, fault.Limit) {
				t.Errorf("2^63 rows: got %v", err)
			}
		}
	}
}

// The largest digit, added often enough to pass 2^63 in each group's lane.
func TestLanesNeverWrap(t *testing.T) {
	const largest, batches = 1<<digitBits - 1, 40
	for _, x := range []vec.Value{vec.IntOf(types.Of(types.BigInt), largest), vec.IntOf(types.Of(types.BigInt), -largest-1)} {
		for groups := range 3 {
			table := tableOf(t, testEnv(t), x.Type, "sum")
			var ids []uint32
			for i := 0; groups > 0 && i < vec.BatchRows; i++ {
				ids = append(ids, uint32(i%groups))
			}
			check(t, table.Grow(groups))
			for range batches {
				check(t, table.Update(batchOf(slices.Repeat([]vec.Value{x}, vec.BatchRows)...), ids, nil))
			}
			got, err := table.Finish(0, 1)
			check(t, err)
			want := new(big.Int).Mul(x.Int.Big(), big.NewInt(int64(batches*vec.BatchRows/max(1, groups))))
			if got[0].Int128(0).Big().Cmp(want) != 0 {
				t.Errorf("%v in %d groups: got %v, want %v", x, groups, got[0].Value(0), want)
			}
		}
	}
}

func TestOutliersSweepTheirCarries(t *testing.T) {
	o := newOutliers(testEnv(t).Mem, newMeasure(0, []int{0}, whole, []types.Type{types.Of(types.BigInt)}))
	defer o.free()
	digits, err := o.open(0)
	check(t, err)
	// As after all but the last few additions that may go unswept.
	digits[2], o.added = (wide.SweepEvery-2)<<wide.LongBits, wide.SweepEvery-2
	want := o.value(new(wide.Num), 0).Rat()
	for range 4 {
		check(t, o.add(0, math.MaxInt64, 13))
		want.Add(want, new(big.Rat).SetInt(new(big.Int).Lsh(big.NewInt(math.MaxInt64), 13)))
	}
	if got := o.value(new(wide.Num), 0).Rat(); got.Cmp(want) != 0 || digits[2] > 8<<wide.LongBits {
		t.Errorf("got %v with a digit of %d, want %v", got, digits[2], want)
	}
}

// 0.5^200 × 2^200 × (2^53+1) is a tie, but its factors of five overflow 256 bits.
func TestProductNeverGuesses(t *testing.T) {
	tenths := types.DecimalOf(38, 1)
	values := slices.Repeat([]vec.Value{vec.IntOf(tenths, 5), vec.IntOf(tenths, 20)}, 200)
	values = append(values, vec.IntOf(tenths, 10*(1<<53+1)))
	for _, words := range []int{ProductWords, 8 * ProductWords} {
		env := testEnv(t)
		env.Tuning.ProductWords = words
		table := tableOf(t, env, tenths, "product")
		check(t, table.Update(batchOf(values...), nil, nil))
		got, err := table.Finish(0, 1)
		if words == ProductWords && !errors.Is(err, ErrUndecided) || words > ProductWords && (err != nil || got[0].Float64(0) != 1<<53) {
			t.Errorf("with %d words: got %v, %v", words, got, err)
		}
	}
}

func TestSummariesGiveTheStateOfAScan(t *testing.T) {
	env := testEnv(t)
	for k, typ := range oracle.Types {
		tr := newTrial(t, rand.New(rand.NewPCG(9, uint64(k))), typ, typ, 200)
		for _, name := range []string{"count", "sum", "avg", "stddev_samp", "min", "max"} {
			if c, ok := tr.add(name, firstArg); ok {
				if ok, sums := c.Summarized(); !ok || sums && !HasSums(typ) {
					tr.calls = tr.calls[:len(tr.calls)-1]
				}
			}
		}
		table := NewSet(env, flow.Info{Types: tr.info.Types}, tr.calls).NewTable()
		check(t, table.Grow(1))
		summarizer := NewSummarizer(env, typ)
		var all []int
		for chunk := range slices.Chunk(tr.cols[firstArg], 40) {
			valid := slices.SortedFunc(slices.Values(slices.DeleteFunc(slices.Clone(chunk), isNull)), sample.Compare)
			s := Summary{Nulls: int64(len(chunk) - len(valid))}
			if len(valid) > 0 {
				s.Min, s.Max = valid[0], valid[len(valid)-1]
			}
			var err error
			if HasSums(typ) {
				check(t, summarizer.Add(vec.FromValues(typ, chunk)))
				s.Sums, err = summarizer.Flush(nil)
				check(t, err)
			}
			state, err := AppendSummaries(nil, tr.calls, int64(len(chunk)), slices.Repeat([]Summary{s}, len(tr.calls)))
			check(t, err)
			check(t, table.Decode(0, state, &Origin{}))
			for range chunk {
				all = append(all, len(all))
			}
		}
		check(t, table.Seal())
		tr.compare(table, func(int) []int { return all })
		summarizer.Free()
		table.Free()
	}
}

func TestUpdatesDoNotAllocate(t *testing.T) {
	table := tableOf(t, testEnv(t), types.Of(types.Double), "sum", "stddev_samp", "max", "last")
	check(t, table.Grow(100))
	r, values, ids := rand.New(rand.NewPCG(1, 1)), make([]vec.Value, vec.BatchRows), make([]uint32, vec.BatchRows)
	for i := range values {
		values[i], ids[i] = vec.DoubleOf(r.NormFloat64()), r.Uint32N(100)
	}
	b := batchOf(values...)
	if n := testing.AllocsPerRun(20, func() { check(t, table.Update(b, ids, nil)) }); n != 0 {
		t.Errorf("%v allocations a batch", n)
	}
}

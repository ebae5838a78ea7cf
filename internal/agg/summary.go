package agg

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Summary is what a store knows of one column of a chunk of rows. It gives some
// functions the very state that a scan of the chunk would.
type Summary struct {
	Nulls int64
	// Min and Max are as the aggregates pick them: -0 is below +0, and intervals of
	// one length go by months, then days. They are unused if every row is NULL.
	Min, Max vec.Value
	Sums     []byte // from a Summarizer; nil if the type has none
}

// HasSums reports whether a Summarizer takes columns of type t.
func HasSums(t types.Type) bool {
	return t.IsNumber() || t.Kind == types.Boolean || t.IsTemporal() && t.Kind != types.Interval
}

// Summarizer finds the exact sum and sum of squares of one chunk after another.
type Summarizer struct {
	table *Table
	batch vec.Batch
	// Narrow integers are totalled apart, without being widened.
	sum, squares wide.Int128
	a            wide.Num
}

// NewSummarizer returns a Summarizer for a type that HasSums.
func NewSummarizer(env *flow.Env, t types.Type) *Summarizer {
	f := &Func{Args: []types.Type{t}, formula: &formula{terms: []term{x1, x2}}}
	set := NewSet(env, flow.Info{Types: f.Args}, []Call{{Func: f, Args: []int{0}, Filter: NoFilter}})
	return &Summarizer{table: set.NewTable(), batch: vec.Batch{Cols: make([]*vec.Vector, 1)}}
}

// Add takes in every row of v, which is at most a batch.
func (s *Summarizer) Add(v *vec.Vector) error {
	if v.IsFlat() && v.Valid == nil && v.Phys <= vec.I32 {
		s.addNarrow(v)
		return nil
	}
	if err := s.table.Grow(1); err != nil {
		return err
	}
	s.batch.Cols[0], s.batch.Len = v, v.Len
	return s.table.Update(&s.batch, nil, nil)
}

func (s *Summarizer) addNarrow(v *vec.Vector) {
	var sum, highs, lows int64
	switch v.Phys {
	case vec.I8:
		sum, highs, lows = simd.Moments(vec.Data[int8](v))
	case vec.I16:
		sum, highs, lows = simd.Moments(vec.Data[int16](v))
	default:
		sum, highs, lows = simd.Moments(vec.Data[int32](v))
	}
	s.sum = s.sum.Add(wide.From64(sum))
	s.squares = s.squares.Add(wide.Mul64(highs, 1<<32)).Add(wide.From64(lows))
}

// Flush appends the Sums of what was added, and starts the next chunk. They are
// the sum and then the sum of squares, each in the portable form of a state.
func (s *Summarizer) Flush(dst []byte) ([]byte, error) {
	if err := s.table.Grow(1); err != nil {
		return nil, err
	}
	narrow := [...]wide.Int128{s.sum, s.squares}
	for i, m := range s.table.set.calls[0].measures[1:] {
		if !narrow[i].IsZero() {
			if err := s.table.sums.deposit(m, 0, s.a.SetInt(narrow[i])); err != nil {
				return nil, err
			}
		}
		dst = s.table.sums.encode(dst, m, 0)
	}
	s.sum, s.squares = wide.Int128{}, wide.Int128{}
	s.table.Reset()
	return dst, nil
}

// Free gives the Summarizer's storage back.
func (s *Summarizer) Free() { s.table.Free() }

// Summarized reports whether Summaries can stand for the rows of c, and whether
// they then need their Sums.
func (c Call) Summarized() (ok, needsSums bool) {
	f := c.Func
	if c.Filter != NoFilter || c.Distinct && !f.idempotent || len(f.Args) > 1 {
		return false, false
	}
	if f.formula == nil {
		return (f.Name == "min" || f.Name == "max") && len(f.Params) == 0, false
	}
	for _, t := range f.formula.terms {
		if t != x1 && t != x2 {
			return false, false
		}
	}
	return true, len(f.formula.terms) > 0
}

// AppendSummaries appends the state, as a Table encodes it, of a chunk of rows.
// Each call must be Summarized, and has the Summary of its argument, if any.
func AppendSummaries(dst []byte, calls []Call, rows int64, args []Summary) ([]byte, error) {
	var n wide.Num
	var state []byte
	dst = n.SetInt64(rows).Append(dst)
	for i, c := range calls {
		state = state[:0]
		switch s, f := &args[i], c.Func; {
		case f.formula != nil:
			state = n.SetInt64(rows - s.Nulls).Append(state)
			if len(f.formula.terms) == 0 {
				break
			}
			_, squares, ok := decodeSum(&n, s.Sums, f.Args[0].IsFloat())
			if !ok {
				return nil, errDamaged
			}
			for _, t := range f.formula.terms {
				if t == x1 {
					state = append(state, s.Sums[:len(s.Sums)-len(squares)]...)
				} else {
					state = append(state, squares...)
				}
			}
		case s.Nulls == rows:
		case f.Name == "min":
			state = appendValue(state, vec.Constant(s.Min, 1), 0)
		default:
			state = appendValue(state, vec.Constant(s.Max, 1), 0)
		}
		dst = appendState(dst, state)
	}
	return dst, nil
}

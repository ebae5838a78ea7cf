package formattest

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Table is columns of one length.
type Table struct {
	Options format.WriteOptions // that it is written with
	Fields  []types.Field
	Values  [][]vec.Value
}

// Add appends a column, and gives its values the type.
func (t *Table) Add(name string, typ types.Type, values ...vec.Value) *Table {
	values = slices.Clone(values)
	for i := range values {
		values[i].Type = typ
	}
	t.Fields, t.Values = append(t.Fields, types.Field{Name: name, Type: typ}), append(t.Values, values)
	return t
}

// Columns spells out the table.
func (t *Table) Columns() []Column {
	columns := make([]Column, len(t.Fields))
	for i, f := range t.Fields {
		columns[i] = Column{f.Name, f.Type.String(), spellAll(t.Values[i])}
	}
	return columns
}

// Stored spells out the table with the types that it has once written.
func (t *Table) Stored() []Column {
	columns := t.Columns()
	for i, f := range t.Fields {
		columns[i].Type = f.Type.WithLeaves(typed.Stored).String()
	}
	return columns
}

// NewSink is the constructor of a writer.
type NewSink = func(*flow.Env, io.Writer, []types.Field, format.WriteOptions) (format.Sink, error)

// Open is the constructor of a reader.
type Open = func(*flow.Env, []format.File) (format.Source, error)

// Write returns what a sink makes of the table.
func (t *Table) Write(env *flow.Env, newSink NewSink) ([]byte, error) {
	var out bytes.Buffer
	sink, err := newSink(env, &out, t.Fields, t.Options)
	if err != nil {
		return nil, err
	}
	cols := make([]*vec.Vector, len(t.Fields))
	for i, f := range t.Fields {
		cols[i] = vec.FromValues(f.Type, t.Values[i])
	}
	if err := flow.Ordered(env, flow.FromVectors(env, cols, cols[0].Len, nil, nil), sink.Encoder); err != nil {
		return nil, err
	}
	err = sink.Finish()
	return out.Bytes(), err
}

// Bytes is Write on one thread, for a table that must be written.
func (t *Table) Bytes(tb testing.TB, newSink NewSink) []byte {
	tb.Helper()
	data, err := t.Write(Env(tb, 1, flow.Tuning{}), newSink)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// Read returns the flat columns of files.
func Read(env *flow.Env, open Open, files ...format.File) (*Table, error) {
	src, err := open(env, files)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	table, err := Scan(env, src, Flat(src))
	return &table, err
}

var panicText = regexp.MustCompile(`runtime error|panic|interface conversion|index out of range|nil pointer`)

// Survives reads data that may be damaged. It fails the test unless that ends
// in rows, or in an error that names the file and is not a bug.
func Survives(t *testing.T, open Open, data []byte) (ok bool) {
	t.Helper()
	env := Env(t, 1, flow.Tuning{})
	defer env.Mem.Close()
	err := func() error {
		src, err := open(env, []format.File{File("the.file", data)})
		if err != nil {
			return err
		}
		defer src.Close()
		s, err := src.Scan(env, Flat(src))
		if err != nil {
			return err
		}
		defer s.Close()
		// A few bytes can rightly hold billions of NULLs, so there is an end to looking.
		batches := 0
		return flow.Drain(env, s, func(_ int, b *vec.Batch) error {
			if batches++; batches > 50 {
				return fault.New(fault.Limit, "enough of the.file")
			}
			for _, v := range b.Cols {
				for row := range b.Len {
					v.Value(row)
				}
			}
			return nil
		})
	}()
	if err != nil && (fault.Is(err, fault.Internal) || !strings.Contains(err.Error(), "the.file") || panicText.MatchString(err.Error())) {
		t.Fatalf("bad error: %v", err)
	}
	return err == nil
}

// EveryType returns a table with a column of each type, and some that nest. The
// values are random, with NULLs and the extremes of each type.
func EveryType(seed uint64, rows int) *Table {
	rng := rand.New(rand.NewPCG(seed, 0))
	typs := []types.Type{types.DecimalOf(9, 2), types.DecimalOf(38, 10), types.ListOf(types.Of(types.Varchar)), types.ListOf(types.DecimalOf(20, 1))}
	for _, spelled := range []string{
		"HUGEINT[][]", "MAP(DATE, DOUBLE[])", "STRUCT(n NULL, tags VARCHAR[], at STRUCT(x FLOAT, id UUID), m MAP(STRUCT(k BOOLEAN), BLOB))[]",
	} {
		t, _ := types.Parse(spelled)
		typs = append(typs, t)
	}
	for k := types.Null; k < types.List; k++ {
		if k != types.Decimal {
			typs = append(typs, types.Of(k))
		}
	}
	table := new(Table)
	for i, t := range typs {
		values := make([]vec.Value, rows)
		for row := range values {
			values[row] = randomValue(rng, t)
		}
		table.Add("c"+strconv.Itoa(i), t, values...)
	}
	return table
}

func randomValue(rng *rand.Rand, t types.Type) vec.Value {
	x := vec.Value{Type: t}
	switch stored := typed.Stored(t); {
	case t.Kind == types.Null || rng.IntN(5) == 0:
		x.Null = true
	case t.Kind == types.Struct:
		for _, f := range t.Fields() {
			x.List = append(x.List, randomValue(rng, f.Type))
		}
	case t.Kind == types.Map:
		for range rng.IntN(4) {
			if entry := randomValue(rng, t.ElemType()); !entry.Null && !entry.List[0].Null {
				x.List = append(x.List, entry)
			}
		}
	case t.Kind == types.List:
		for range rng.IntN(4) {
			x.List = append(x.List, randomValue(rng, t.ElemType()))
		}
	case t.IsFloat():
		x.Float = []float64{math.NaN(), math.Copysign(0, -1), math.Inf(1), float64(float32(rng.NormFloat64()))}[rng.IntN(4)]
	case t.Kind == types.Varchar:
		x.Text = strings.Repeat("é,", rng.IntN(9))
	case t.Kind == types.Blob:
		x.Text = "\xff" + strconv.Itoa(rng.Int())
	case t.Kind == types.Interval:
		x.Period = vec.Period{Months: rng.Int32N(99), Days: rng.Int32N(99), Micros: 1000 * rng.Int64N(1<<32)}
	case t.Kind == types.Boolean:
		x.Int = wide.From64(rng.Int64N(2))
	case t.Kind == types.Time:
		x.Int = wide.From64(rng.Int64N(vec.MicrosPerDay))
	case t.Kind == types.UUID:
		x.Int = wide.Int128{Lo: rng.Uint64(), Hi: int64(rng.Uint64())}
	case stored.Kind == types.Decimal:
		if x.Int = wide.Pow10[rng.IntN(int(stored.Precision))+1].Sub(wide.From64(1)); rng.IntN(2) == 0 {
			x.Int = x.Int.Neg()
		}
	default:
		x.Int = wide.From64([]int64{math.MinInt64, math.MaxInt64, int64(rng.Uint64())}[rng.IntN(3)] >> (64 - 8*vec.PhysOf(t).Size()))
		if (t.Kind == types.Date || t.Kind == types.Timestamp) && x.Int.Hi == 0 {
			x.Int = x.Int.Sub(wide.From64(1)) // the greatest stands for infinity
		}
	}
	return x
}

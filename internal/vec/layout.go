// Package vec defines the column vectors that carry SQL values.
//
// A Vector has a SQL Type and, separately, a physical width. Integer-like values
// may be held narrower than their type allows, and the width may change from
// one batch to the next, so a kernel is chosen by Phys alone. NULL lives only in
// the validity mask; the slot under a NULL holds arbitrary but harmless data (a
// span inside the heap, a code inside the dictionary).
//
// A nested value is a span of the rows of its vector's Child, which has any form
// and may have rows that no span reaches. So picking, repeating and reordering
// nested values moves only their spans.
//
//	LIST    Child has the elements
//	MAP     Child has the entries, each a STRUCT of a key and a value
//	STRUCT  the span is of one row, and Child is no more than a Len and Fields
package vec

import (
	"math"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// Phys is the layout of one slot of a vector.
type Phys uint8

// The layouts. The integers are in order of width. Files store these numbers.
const (
	I8      Phys = iota // int8
	I16                 // int16
	I32                 // int32
	I64                 // int64
	I128                // wide.Int128
	F32                 // float32
	F64                 // float64
	Spans               // Span
	Periods             // Period
)

var layouts = [...]Phys{
	types.Null: I8, types.Boolean: I8, types.TinyInt: I8, types.SmallInt: I16, types.Integer: I32, types.BigInt: I64, types.HugeInt: I128,
	types.Float: F32, types.Double: F64, types.Decimal: I128, types.Varchar: Spans, types.Blob: Spans, types.UUID: I128,
	types.Date: I32, types.Time: I64, types.Timestamp: I64, types.TimestampNS: I64, types.Interval: Periods,
	types.List: Spans, types.Struct: Spans, types.Map: Spans,
}

var sizes = [...]int{I8: 1, I16: 2, I32: 4, I64: 8, I128: 16, F32: 4, F64: 8, Spans: 8, Periods: 16}

// Size is the width of one slot in bytes.
func (p Phys) Size() int { return sizes[p] }

// IsInt reports whether slots are signed integers.
func (p Phys) IsInt() bool { return p <= I128 }

// Narrowest is the smallest integer layout that holds lo and hi.
func Narrowest(lo, hi int64) Phys {
	switch m := max(^lo, hi); {
	case m < 1<<7:
		return I8
	case m < 1<<15:
		return I16
	case m < 1<<31:
		return I32
	}
	return I64
}

// PhysOf is the layout that holds every value of a type.
func PhysOf(t types.Type) Phys {
	if t.Kind == types.Decimal && t.Precision <= 18 {
		return I64
	}
	return layouts[t.Kind]
}

// Span is a range of a vector's Heap, or for a nested type, of its Child's rows.
type Span struct{ Off, Len uint32 }

// Period is a value of type INTERVAL.
type Period struct {
	Months, Days int32
	Micros       int64
}

// The units by which intervals compare.
const (
	MicrosPerDay = 86_400_000_000
	DaysPerMonth = 30
)

// Length is the interval in microseconds. Intervals are equal, as keys and in
// comparisons, when their lengths are.
func (p Period) Length() wide.Int128 {
	return wide.Mul64(int64(p.Months)*DaysPerMonth+int64(p.Days), MicrosPerDay).Add(wide.From64(p.Micros))
}

// PeriodOf returns the interval of a length that has as much of it in months,
// and then in days, as will go.
func PeriodOf(length wide.Int128) Period {
	quotient, _ := length.QuoRem(wide.From64(MicrosPerDay))
	clamp := func(x int64) int64 { return max(math.MinInt32, min(x, math.MaxInt32)) }
	months := clamp(quotient.Int64() / DaysPerMonth)
	days := clamp(quotient.Int64() - months*DaysPerMonth)
	micros := length.Int64() - (months*DaysPerMonth+days)*MicrosPerDay
	return Period{Months: int32(months), Days: int32(days), Micros: micros}
}

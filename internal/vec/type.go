// Package vec defines SQL types and the column vectors that carry their values.

// A Vector has a SQL Type and, separately, a physical width. Integer-like values
// may be held narrower than their type allows, and the width may change from
// one batch to the next, so a kernel is chosen by Phys alone. NULL lives only in
// the validity mask; the slot under a NULL holds arbitrary but harmless data (a
// span inside the heap, a code inside the dictionary).
package vec

import (
	"fmt"

	"github.com/sumac/sumac/internal/wide"
)

// Kind is a SQL type without its parameters. Files store these numbers, so
// they never change.
type Kind uint8

// The kinds of type.
const (
	Null    Kind = iota // the type of a bare NULL, or of a column with no values
	Boolean             // 0 or 1
	TinyInt
	SmallInt
	Integer
	BigInt
	HugeInt
	Float
	Double
	Decimal // the value times 10^Scale
	Varchar // UTF-8
	Blob
	UUID        // 128 bits with the top one flipped, so that signed order is text order
	Date        // days since 1970-01-01
	Time        // microseconds since midnight
	Timestamp   // microseconds since 1970-01-01 UTC
	TimestampNS // nanoseconds since 1970-01-01 UTC
	Interval    // a Period
	List        // spans into the child vector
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

var kinds = [...]struct {
	name string
	phys Phys
}{
	Null: {"NULL", I8}, Boolean: {"BOOLEAN", I8},
	TinyInt: {"TINYINT", I8}, SmallInt: {"SMALLINT", I16}, Integer: {"INTEGER", I32},
	BigInt: {"BIGINT", I64}, HugeInt: {"HUGEINT", I128},
	Float: {"FLOAT", F32}, Double: {"DOUBLE", F64}, Decimal: {"DECIMAL", I128},
	Varchar: {"VARCHAR", Spans}, Blob: {"BLOB", Spans}, UUID: {"UUID", I128},
	Date: {"DATE", I32}, Time: {"TIME", I64}, Timestamp: {"TIMESTAMP", I64},
	TimestampNS: {"TIMESTAMP_NS", I64}, Interval: {"INTERVAL", Periods}, List: {"LIST", Spans},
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

// Type is a SQL type. Types compare with ==.
type Type struct {
	Kind             Kind
	Elem             Kind  // of a List
	Precision, Scale uint8 // of a Decimal, or of a List's Decimal elements
}

// Of returns the type of a kind that has no parameters.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns DECIMAL(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: uint8(precision), Scale: uint8(scale)}
}

// ListOf returns the type of a list of elem, which is not itself a list.
func ListOf(elem Type) Type {
	elem.Kind, elem.Elem = List, elem.Kind
	return elem
}

// ElemType returns the type of a list's elements.
func (t Type) ElemType() Type {
	t.Kind, t.Elem = t.Elem, Null
	return t
}

// Phys is the layout that holds every value of the type.
func (t Type) Phys() Phys {
	if t.Kind == Decimal && t.Precision <= 18 {
		return I64
	}
	return kinds[t.Kind].phys
}

// IsInteger reports whether t is TINYINT to HUGEINT.
func (t Type) IsInteger() bool { return TinyInt <= t.Kind && t.Kind <= HugeInt }

// IsFloat reports whether t is FLOAT or DOUBLE.
func (t Type) IsFloat() bool { return t.Kind == Float || t.Kind == Double }

// IsNumber reports whether t is an integer, a float or a decimal.
func (t Type) IsNumber() bool { return TinyInt <= t.Kind && t.Kind <= Decimal }

// IsBytes reports whether t is VARCHAR or BLOB.
func (t Type) IsBytes() bool { return t.Kind == Varchar || t.Kind == Blob }

// IsTemporal reports whether t is a date, time, timestamp or interval.
func (t Type) IsTemporal() bool { return Date <= t.Kind && t.Kind <= Interval }

// String returns the type as SQL.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case List:
		return t.ElemType().String() + "[]"
	}
	return kinds[t.Kind].name
}

// Field is a named column.
type Field struct {
	Name string
	Type Type
}

// Span is a range of a vector's Heap, or for a list, of its Child's rows.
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

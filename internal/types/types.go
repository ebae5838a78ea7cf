// Package types defines SQL types. A Type is a small value that compares with ==
// and can be a map key, however deeply it nests.
package types

import "fmt"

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
	Interval    // months, days and microseconds
	List        // any number of values of one type
	Struct      // one value of each of some fields
	Map         // a list of entries, each a struct of a key and a value
)

var names = [...]string{
	Null: "NULL", Boolean: "BOOLEAN",
	TinyInt: "TINYINT", SmallInt: "SMALLINT", Integer: "INTEGER", BigInt: "BIGINT", HugeInt: "HUGEINT",
	Float: "FLOAT", Double: "DOUBLE", Decimal: "DECIMAL", Varchar: "VARCHAR", Blob: "BLOB", UUID: "UUID",
	Date: "DATE", Time: "TIME", Timestamp: "TIMESTAMP", TimestampNS: "TIMESTAMP_NS", Interval: "INTERVAL",
	List: "LIST", Struct: "STRUCT", Map: "MAP",
}

// Type is a SQL type.
type Type struct {
	Kind             Kind
	Precision, Scale uint8 // of a Decimal
	json             bool  // of a Varchar
	zone             Zone  // of a Timestamp or a TimestampNS
	// The types inside a nested type are interned, which is what keeps == exact.
	inner *nested
}

// Of returns the type of a kind that has no parameters.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns DECIMAL(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: uint8(precision), Scale: uint8(scale)}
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
	if t.json {
		return t.jsonString()
	}
	if t.IsZoned() {
		return zonedNames[t.Kind]
	}
	if t.IsEnum() {
		return t.enumString()
	}
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case List, Struct, Map:
		return t.nestedString()
	}
	return names[t.Kind]
}

// Field is a named column.
type Field struct {
	Name string
	Type Type
}

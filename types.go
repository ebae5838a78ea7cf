package sumac

import (
	"reflect"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Type is a SQL type. Types compare with ==.
type Type struct{ t types.Type }

// String returns the type as SQL writes it, such as BIGINT or DECIMAL(38,2).
func (t Type) String() string { return t.t.String() }

// DecimalSize returns the precision and scale of a DECIMAL.
func (t Type) DecimalSize() (precision, scale int, ok bool) {
	if t.t.Kind != types.Decimal {
		return 0, 0, false
	}
	return int(t.t.Precision), int(t.t.Scale), true
}

// GoType is the type of a value that is not NULL, scanned into an any:
//
//	BOOLEAN                       bool
//	TINYINT to BIGINT             int64
//	HUGEINT                       *big.Int
//	FLOAT, DOUBLE                 float32, float64
//	DECIMAL                       [Decimal]
//	VARCHAR, UUID                 string
//	BLOB                          []byte
//	DATE, TIMESTAMP, TIMESTAMP_NS time.Time
//	TIME                          time.Duration, since midnight
//	INTERVAL                      [Interval]
//	a list, a tuple               []any
//	a struct                      map[string]any
//	a map                         map[any]any
func (t Type) GoType() reflect.Type {
	switch {
	case t.t.Kind == types.Null:
		return reflect.TypeFor[any]()
	case t.t.IsTuple():
		return reflect.TypeFor[[]any]()
	case t.t.Kind == types.Struct:
		return reflect.TypeFor[map[string]any]()
	}
	return reflect.TypeOf(goValue(vec.Constant(vec.Value{Type: t.t}, 1), 0))
}

// Interval is a value of type INTERVAL. Its parts are separate because months
// differ in length.
type Interval struct {
	Months, Days int32
	Micros       int64
}

// String returns the interval as SQL prints it.
func (i Interval) String() string {
	return vec.Value{Type: types.Of(types.Interval), Period: vec.Period(i)}.String()
}

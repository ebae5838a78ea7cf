package sumac

import (
	"database/sql/driver"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
	"github.com/sumac/sumac/internal/zone"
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

// goValue copies out row i of v.
func goValue(v *vec.Vector, i int) any {
	if v.IsNull(i) {
		return nil
	}
	switch v.Type.Kind {
	case types.Boolean:
		return v.Int64(i) != 0
	case types.HugeInt:
		return v.Int128(i).Big()
	case types.Float:
		return float32(floatAt(v, i))
	case types.Double:
		return floatAt(v, i)
	case types.Decimal:
		return Decimal{v.Int128(i), v.Type.Scale}
	case types.Varchar, types.UUID:
		return textAt(v, i)
	case types.Blob:
		return append([]byte{}, v.Bytes(i)...)
	case types.Date, types.Timestamp, types.TimestampNS:
		return timeAt(v, i)
	case types.Time:
		return time.Duration(v.Int64(i)) * time.Microsecond
	case types.Interval:
		return Interval(v.Period(i))
	case types.List, types.Struct, types.Map:
		return nestedGoValue(v, i)
	}
	return v.Int64(i)
}

func floatAt(v *vec.Vector, i int) float64 {
	if x := v.Float64(i); x == x {
		return x
	}
	return vec.NaN
}

func textAt(v *vec.Vector, i int) string {
	if v.Type.IsBytes() {
		return string(v.Bytes(i))
	}
	return string(vec.AppendText(nil, v, i))
}

func timeAt(v *vec.Vector, i int) time.Time {
	switch n := v.Int64(i); v.Type.Kind {
	case types.Date:
		return time.Unix(n*(vec.MicrosPerDay/1e6), 0).UTC()
	case types.Timestamp:
		return time.UnixMicro(n).In(zone.Of(v.Type.Zone()).Location)
	default:
		return time.Unix(0, n).In(zone.Of(v.Type.Zone()).Location)
	}
}

// driverValue is goValue within the types of database/sql. What those cannot
// hold exactly is text.
func driverValue(v *vec.Vector, i int) driver.Value {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return nil
	case kind == types.Float:
		return floatAt(v, i)
	case kind == types.HugeInt && v.Int128(i).IsInt64():
		return v.Int64(i)
	case kind == types.HugeInt, kind == types.Decimal, kind == types.Time, kind == types.Interval, v.Type.IsNested():
		return textAt(v, i)
	}
	return goValue(v, i)
}

// Decimal is a value of type DECIMAL: up to 38 digits, some of them after the
// point. The zero Decimal is 0. Since 1.5 and 1.50 differ by ==, compare values
// through [Decimal.Rat].
type Decimal struct {
	unscaled wide.Int128
	scale    uint8
}

// ParseDecimal reads a number such as -12.50, keeping its digits after the point.
func ParseDecimal(s string) (Decimal, error) {
	whole, fraction, _ := strings.Cut(s, ".")
	if n, ok := new(big.Int).SetString(whole+fraction, 10); ok && !strings.ContainsAny(fraction, "+-") {
		if x, ok := wide.FromBig(n); ok && x.FitsDigits(wide.MaxDigits) && len(fraction) <= wide.MaxDigits {
			return Decimal{x, uint8(len(fraction))}, nil
		}
	}
	return Decimal{}, publicError(fault.New(fault.Value, "%q is not a decimal number of up to %d digits", s, wide.MaxDigits), "")
}

// String returns every digit, those after the point included.
func (d Decimal) String() string { return string(vec.AppendDecimal(nil, d.unscaled, int(d.scale))) }

// Rat returns the exact value.
func (d Decimal) Rat() *big.Rat {
	return new(big.Rat).SetFrac(d.unscaled.Big(), wide.Pow10[d.scale].Big())
}

// Float64 returns the nearest float64.
func (d Decimal) Float64() float64 {
	x, _ := strconv.ParseFloat(d.String(), 64) // 38 digits are always in range
	return x
}

// MarshalText returns the digits of [Decimal.String], which encoding/json quotes.
func (d Decimal) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText is [ParseDecimal].
func (d *Decimal) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDecimal(string(text))
	return err
}

// Scan lets package database/sql fill d from an integer or DECIMAL column.
func (d *Decimal) Scan(src any) (err error) {
	switch x := src.(type) {
	case int64:
		*d = Decimal{unscaled: wide.From64(x)}
	case string:
		*d, err = ParseDecimal(x)
	default:
		err = publicError(fault.New(fault.Type, "a Decimal cannot hold %T", src), "")
	}
	return err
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

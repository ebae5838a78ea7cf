package sumac

import (
	"database/sql/driver"
	"math/big"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	decimalType  = reflect.TypeFor[Decimal]()

	kindOfType = map[reflect.Type]types.Kind{
		timeType: types.Timestamp, durationType: types.Interval, decimalType: types.Decimal,
		reflect.TypeFor[Interval](): types.Interval, reflect.TypeFor[big.Int](): types.HugeInt, rawJSON: types.Varchar,
	}
	// Unsigned integers widen to the next signed type.
	kindOfKind = map[reflect.Kind]types.Kind{
		reflect.Bool: types.Boolean, reflect.String: types.Varchar, reflect.Float32: types.Float, reflect.Float64: types.Double,
		reflect.Int8: types.TinyInt, reflect.Int16: types.SmallInt, reflect.Int32: types.Integer, reflect.Int64: types.BigInt, reflect.Int: types.BigInt,
		reflect.Uint8: types.SmallInt, reflect.Uint16: types.Integer, reflect.Uint32: types.BigInt, reflect.Uint64: types.HugeInt, reflect.Uint: types.HugeInt,
	}
)

// scalarKind returns the kind of SQL type that holds a Go type's values, if that is not nested.
func scalarKind(t reflect.Type) (kind types.Kind, ok bool) {
	if kind, ok := kindOfType[t]; ok {
		return kind, true
	}
	if (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8 {
		return types.Blob, true
	}
	kind, ok = kindOfKind[t.Kind()]
	return kind, ok
}

// isScalar reports whether an embedded struct is one value, rather than its fields.
func isScalar(t reflect.Type) bool {
	_, ok := scalarKind(t)
	return ok || isNullable(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[driver.Valuer]()) && structFields(t) == nil
}

// isNullable recognises sql.Null[T], sql.NullString and their like.
func isNullable(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null")
}

// scalarValue converts a Go value that has the given base type. A time with
// nanoseconds is a TIMESTAMP_NS if that holds it, and a Decimal keeps its scale.
func scalarValue(x reflect.Value, base types.Type) (vec.Value, error) {
	v, kind := vec.Value{Type: base}, base.Kind
	switch {
	case x.Kind() == reflect.Struct || x.Type() == durationType:
		return v, setComposite(&v, x.Interface())
	case x.CanInt():
		v.Int = wide.From64(x.Int())
	case x.CanUint():
		v.Int.Lo = x.Uint()
	case x.CanFloat():
		v.Float = x.Float()
	case kind == types.Boolean:
		v = vec.BoolOf(x.Bool())
	case x.Kind() == reflect.Array:
		bytes := make([]byte, x.Len())
		for i := range bytes {
			bytes[i] = byte(x.Index(i).Uint())
		}
		v.Text = string(bytes)
	case x.Kind() == reflect.Slice:
		v.Text, v.FromGo = string(x.Bytes()), true
	default:
		v.Text = x.String()
	}
	if kind == types.Varchar && !utf8.ValidString(v.Text) {
		return v, errNotText(v.Text)
	}
	return v, nil
}

func errNotText(s string) error {
	return fault.New(fault.Value, "the string %.40q is not UTF-8; pass such data as []byte", s)
}

func setComposite(v *vec.Value, value any) error {
	switch x := value.(type) {
	case Decimal:
		v.Int, v.Type.Scale = x.unscaled, x.scale
	case Interval:
		v.Period = vec.Period(x)
	case time.Duration:
		if v.Period.Micros = x.Microseconds(); x%time.Microsecond != 0 {
			return fault.New(fault.Value, "%v is finer than an INTERVAL; round it to microseconds", x)
		}
	case big.Int:
		var fits bool
		if v.Int, fits = wide.FromBig(&x); !fits {
			return fault.New(fault.Value, "an integer of %d bits does not fit HUGEINT", x.BitLen())
		}
	case time.Time:
		return setTime(v, x)
	}
	return nil
}

func setTime(v *vec.Value, x time.Time) error {
	v.Int, v.FromGo = wide.From64(x.UnixMicro()), true
	if x.Nanosecond()%1000 != 0 && time.Unix(0, x.UnixNano()).Equal(x) {
		v.Type.Kind, v.Int = types.TimestampNS, wide.From64(x.UnixNano())
	} else if !time.UnixMicro(x.UnixMicro()).Equal(x.Truncate(time.Microsecond)) {
		return fault.New(fault.Value, "%v does not fit %s", x, v.Type)
	}
	return nil
}

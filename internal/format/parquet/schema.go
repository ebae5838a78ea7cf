package parquet

import (
	"errors"
	"fmt"
	"time"

	old "github.com/parquet-go/parquet-go/deprecated"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// leaf is a column of one file, and how its values are stored.
type leaf struct {
	typed.Column
	chunk    int // its index in a row group
	physical pq.Type
	width    int // of one stored value in bytes; 0 for booleans and byte arrays
	unit     typed.Unit
	defined  uint32 // the definition level of a value that is not NULL
	repeated uint32 // how many lists it is in
	tree     *node  // of a nested column, which has none of the other details
	inStruct bool
	instant  bool // a timestamp in UTC, not one on a wall clock
	calendar calendar
}

// checkElement holds the parts of an element that say the same thing against each other.
func checkElement(e *pq.SchemaElement) error {
	if r := e.RepetitionType.V; r != pq.Required && r != pq.Optional && r != pq.Repeated {
		return errors.New("is neither required, optional nor repeated")
	}
	if d, ok := e.LogicalType.Value.(*pq.DecimalType); ok && e.Scale.Valid && e.Scale.V != d.Scale {
		return fmt.Errorf("has both the scale %d and the scale %d", d.Scale, e.Scale.V)
	}
	return nil
}

var (
	millis = pq.TimeUnit{Value: &pq.MilliSeconds{}}
	micros = pq.TimeUnit{Value: &pq.MicroSeconds{}}
	nanos  = pq.TimeUnit{Value: &pq.NanoSeconds{}}
)

// converted gives the logical type that each older annotation stands for.
var converted = map[old.ConvertedType]pq.LogicalTypeValue{
	old.UTF8: &pq.StringType{}, old.Enum: &pq.StringType{}, old.Json: &pq.StringType{},
	old.Map: &pq.MapType{}, old.MapKeyValue: &pq.MapType{}, old.List: &pq.ListType{}, old.Date: &pq.DateType{},
	old.TimeMillis: &pq.TimeType{Unit: millis}, old.TimeMicros: &pq.TimeType{Unit: micros},
	old.TimestampMillis: &pq.TimestampType{Unit: millis}, old.TimestampMicros: &pq.TimestampType{Unit: micros},
	old.Uint8: &pq.IntType{BitWidth: 8}, old.Uint16: &pq.IntType{BitWidth: 16},
	old.Uint32: &pq.IntType{BitWidth: 32}, old.Uint64: &pq.IntType{BitWidth: 64},
	old.Int8: &pq.IntType{BitWidth: 8, IsSigned: true}, old.Int16: &pq.IntType{BitWidth: 16, IsSigned: true},
	old.Int32: &pq.IntType{BitWidth: 32, IsSigned: true}, old.Int64: &pq.IntType{BitWidth: 64, IsSigned: true},
}

// annotation returns an element's logical type, or nil if it has none that is known.
func annotation(e *pq.SchemaElement) pq.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.ConvertedType.V == old.Decimal:
		return &pq.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return converted[e.ConvertedType.V]
}

const (
	int96Size    = 12
	intervalSize = 12
	uuidSize     = 16
)

// bare is the type and width of each physical type when it has no annotation.
var bare = map[pq.Type]struct {
	kind  types.Kind
	width int
}{
	pq.Boolean: {types.Boolean, 0}, pq.Int32: {types.Integer, 4}, pq.Int64: {types.BigInt, 8}, pq.Int96: {types.Timestamp, int96Size},
	pq.Float: {types.Float, 4}, pq.Double: {types.Double, 8}, pq.ByteArray: {types.Blob, 0}, pq.FixedLenByteArray: {types.Blob, 0},
}

var signedKinds = map[int8]types.Kind{8: types.TinyInt, 16: types.SmallInt, 32: types.Integer, 64: types.BigInt}

func newLeaf(name string, e *pq.SchemaElement) leaf {
	plain, ok := bare[e.Type.V]
	l := leaf{physical: e.Type.V, width: plain.width}
	if l.physical == pq.FixedLenByteArray {
		l.width = int(e.TypeLength.V)
		ok = l.width > 0
	}
	l.Name, l.Type = name, types.Of(plain.kind)
	if !ok || !l.annotate(e) {
		what := l.physical.String()
		if a := annotation(e); a != nil {
			what = fmt.Sprintf("%s stored as %s", a, what)
		}
		l.Column = typed.Opaque(name, "the type "+what)
	}
	return l
}

// annotate applies the logical type, and reports whether it suits the physical one.
func (l *leaf) annotate(e *pq.SchemaElement) bool {
	isInt, isBytes := l.physical == pq.Int32 || l.physical == pq.Int64, l.Type.Kind == types.Blob
	switch a := annotation(e).(type) {
	case *pq.StringType, *pq.EnumType, *pq.JsonType:
		l.Type.Kind = types.Varchar
		return isBytes
	case *pq.NullType:
		l.Type.Kind = types.Null
	case *pq.UUIDType:
		l.Type.Kind = types.UUID
		return isBytes && l.width == uuidSize
	case *pq.Float16Type:
		l.Type.Kind = types.Float
		return isBytes && l.width == 2
	case *pq.DateType:
		l.Type.Kind = types.Date
		return l.physical == pq.Int32
	case *pq.DecimalType:
		l.Type = types.DecimalOf(int(a.Precision), int(a.Scale))
		return (isInt || isBytes) && 0 <= a.Scale && max(1, a.Scale) <= a.Precision && a.Precision <= wide.MaxDigits
	case *pq.IntType:
		kind, ok := signedKinds[a.BitWidth]
		if l.unit.Unsigned = !a.IsSigned; l.unit.Unsigned {
			kind++
		}
		l.Type.Kind = kind
		return ok && isInt
	case *pq.TimeType:
		l.Type.Kind = types.Time
		return isInt && l.countIn(a.Unit)
	case *pq.TimestampType:
		l.Type.Kind, l.instant = types.Timestamp, a.IsAdjustedToUTC || e.LogicalType.Value == nil
		if l.instant { // as the older annotations always are
			l.Type = types.TimestampTZ()
		}
		return l.physical == pq.Int96 || l.physical == pq.Int64 && l.countIn(a.Unit)
	case nil:
		if e.ConvertedType.Valid && e.ConvertedType.V == old.Interval {
			l.Type.Kind = types.Interval
			return isBytes && l.width == intervalSize
		}
	}
	return true
}

func (l *leaf) countIn(unit pq.TimeUnit) bool {
	switch {
	case unit.Value == nil:
		return false
	case unit.Value.Duration() == time.Millisecond:
		l.unit.Times = 1000
	case unit.Value.Duration() == time.Microsecond:
	case l.Type.Kind == types.Time:
		l.unit.Over = 1000
	default:
		l.Type.Kind = types.TimestampNS
	}
	return true
}

// Package arrowipc turns Arrow arrays into vectors and back, and reads and writes
// Arrow IPC files and streams. Only arrowio imports it, so that a program which
// does not ask for Arrow does not link its library.
package arrowipc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
	"github.com/sumac/sumac/internal/zone"
)

const (
	title    = "Arrow"
	uuidName = "arrow.uuid"
	uuidSize = 16
)

// leaf is a column, or a field of a struct.
type leaf struct {
	typed.Column
	path     []int // the column's number, then the field's at each depth
	unit     typed.Unit
	children []leaf // of a nested type
}

// flatten returns the columns of a schema. A struct outside any list is a column
// for each of its fields, and after all the others, one more for the whole.
func flatten(fields []arrow.Field) []leaf {
	var leaves, wholes []leaf
	var add func(fields []arrow.Field, prefix string, path []int)
	add = func(fields []arrow.Field, prefix string, path []int) {
		for i, f := range fields {
			l := newLeaf(f, prefix)
			l.path = append(slices.Clip(path), i)
			if s, ok := f.Type.(*arrow.StructType); !ok {
				leaves = append(leaves, l)
			} else if l.Whole = true; s.NumFields() > 0 {
				wholes = append(wholes, l)
				add(s.Fields(), l.Name+".", l.path)
			}
		}
	}
	add(fields, "", nil)
	return append(leaves, wholes...)
}

func newLeaf(f arrow.Field, prefix string) (l leaf) {
	l.Name = prefix + strings.ToValidUTF8(f.Name, "\uFFFD")
	if extension, _ := f.Metadata.GetValue(ipc.ExtensionTypeKeyName); !l.setType(f.Type, extension) {
		l.Column = typed.Opaque(l.Name, fmt.Sprintf("the Arrow type %.200s", f.Type))
	}
	return l
}

func columnsOf(leaves []leaf) []typed.Column {
	columns := make([]typed.Column, len(leaves))
	for i, l := range leaves {
		columns[i] = l.Column
	}
	return columns
}

var kinds = map[arrow.Type]types.Kind{
	arrow.NULL: types.Null, arrow.BOOL: types.Boolean,
	arrow.INT8: types.TinyInt, arrow.INT16: types.SmallInt, arrow.INT32: types.Integer, arrow.INT64: types.BigInt,
	arrow.UINT8: types.SmallInt, arrow.UINT16: types.Integer, arrow.UINT32: types.BigInt, arrow.UINT64: types.HugeInt,
	arrow.FLOAT16: types.Float, arrow.FLOAT32: types.Float, arrow.FLOAT64: types.Double,
	arrow.DECIMAL32: types.Decimal, arrow.DECIMAL64: types.Decimal, arrow.DECIMAL128: types.Decimal, arrow.DECIMAL256: types.Decimal,
	arrow.STRING: types.Varchar, arrow.LARGE_STRING: types.Varchar, arrow.STRING_VIEW: types.Varchar,
	arrow.BINARY: types.Blob, arrow.LARGE_BINARY: types.Blob, arrow.BINARY_VIEW: types.Blob, arrow.FIXED_SIZE_BINARY: types.Blob,
	arrow.DATE32: types.Date, arrow.DATE64: types.Date, arrow.TIME32: types.Time, arrow.TIME64: types.Time,
	arrow.TIMESTAMP: types.Timestamp, arrow.DURATION: types.Interval,
	arrow.INTERVAL_MONTHS: types.Interval, arrow.INTERVAL_DAY_TIME: types.Interval, arrow.INTERVAL_MONTH_DAY_NANO: types.Interval,
}

// toMicros is what makes microseconds of each unit.
var toMicros = map[arrow.TimeUnit]typed.Unit{
	arrow.Second: {Times: 1_000_000}, arrow.Millisecond: {Times: 1000}, arrow.Microsecond: {}, arrow.Nanosecond: {Over: 1000},
}

// setType reports whether values of type t can be read.
func (l *leaf) setType(t arrow.DataType, extension string) bool {
	kind, ok := kinds[t.ID()]
	l.Type, l.unit = types.Of(kind), typed.Unit{Unsigned: arrow.IsUnsignedInteger(t.ID())}
	switch t := t.(type) {
	case arrow.ExtensionType:
		return l.setType(t.StorageType(), t.ExtensionName())
	case *arrow.DictionaryType:
		return t.ValueType.ID() != arrow.DICTIONARY && l.setType(t.ValueType, extension) && !l.Type.IsNested()
	case *arrow.StructType, arrow.ListLikeType:
		return l.setNested(t.(arrow.NestedType))
	case arrow.DecimalType:
		p, s := int(t.GetPrecision()), int(t.GetScale())
		l.Type = types.DecimalOf(p, s)
		return ok && 0 <= s && max(1, s) <= p && p <= wide.MaxDigits
	case *arrow.FixedSizeBinaryType:
		if extension == uuidName && t.ByteWidth == uuidSize {
			l.Type.Kind = types.UUID
		}
	case *arrow.Date64Type:
		l.unit.Over = vec.MicrosPerDay / 1000
	case arrow.TemporalWithUnit:
		if l.unit = toMicros[t.TimeUnit()]; kind == types.Timestamp && t.TimeUnit() == arrow.Nanosecond {
			l.Type.Kind, l.unit = types.TimestampNS, typed.Unit{}
		}
		if stamp, ok := t.(*arrow.TimestampType); ok && stamp.TimeZone != "" {
			l.Type = l.Type.WithZone(types.UnsetZone)
		}
	}
	return ok
}

var arrowTypes = map[types.Kind]arrow.DataType{
	types.Null: arrow.Null, types.Boolean: arrow.FixedWidthTypes.Boolean,
	types.TinyInt: arrow.PrimitiveTypes.Int8, types.SmallInt: arrow.PrimitiveTypes.Int16,
	types.Integer: arrow.PrimitiveTypes.Int32, types.BigInt: arrow.PrimitiveTypes.Int64,
	types.Float: arrow.PrimitiveTypes.Float32, types.Double: arrow.PrimitiveTypes.Float64,
	types.Varchar: arrow.BinaryTypes.String, types.Blob: arrow.BinaryTypes.Binary,
	types.UUID: &arrow.FixedSizeBinaryType{ByteWidth: uuidSize},
	types.Date: arrow.FixedWidthTypes.Date32, types.Time: arrow.FixedWidthTypes.Time64us,
	types.Timestamp: &arrow.TimestampType{Unit: arrow.Microsecond}, types.TimestampNS: &arrow.TimestampType{Unit: arrow.Nanosecond},
	types.Interval: arrow.FixedWidthTypes.MonthDayNanoInterval,
}

// Schema returns the Arrow form of some fields. Metadata may be nil.
func Schema(fields []types.Field, metadata *arrow.Metadata) *arrow.Schema {
	out := make([]arrow.Field, len(fields))
	for i, f := range fields {
		out[i] = arrowField(f.Name, f.Type)
	}
	return arrow.NewSchema(out, metadata)
}

func arrowField(name string, t types.Type) arrow.Field {
	t = typed.Stored(t)
	f := arrow.Field{Name: name, Type: arrowTypes[t.Kind], Nullable: true}
	switch t.Kind {
	case types.Decimal:
		f.Type = &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case types.List:
		f.Type = arrow.ListOfField(arrowField("item", t.ElemType()))
	case types.Map:
		key := arrowField("key", t.KeyType())
		key.Nullable = false
		f.Type = arrow.MapOfFields(key, arrowField("value", t.ValueType()))
	case types.Struct:
		f.Type = arrow.StructOf(Schema(typed.Named(t.Fields()), nil).Fields()...)
	case types.Timestamp, types.TimestampNS:
		if t.IsZoned() {
			f.Type = &arrow.TimestampType{Unit: f.Type.(*arrow.TimestampType).Unit, TimeZone: zone.Of(t.Zone()).Location.String()}
		}
	case types.UUID:
		f.Metadata = arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}, []string{uuidName, ""})
	}
	return f
}

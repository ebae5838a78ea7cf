// Package arrowipc turns Arrow arrays into vectors and back, and reads and writes
// Arrow IPC files and streams. Only arrowio imports it, so that a program which
// does not ask for Arrow does not link its library.
package arrowipc

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

const (
	title    = "Arrow"
	uuidName = "arrow.uuid"
	uuidSize = 16
)

// leaf is a column, or a field of a struct.
type leaf struct {
	typed.Column
	path []int // the column's number, then the field's at each depth
	unit typed.Unit
}

func flatten(fields []arrow.Field, prefix string, path []int) []leaf {
	var leaves []leaf
	for i, f := range fields {
		l := leaf{path: append(path[:len(path):len(path)], i)}
		l.Name = prefix + strings.ToValidUTF8(f.Name, "\uFFFD")
		extension, _ := f.Metadata.GetValue(ipc.ExtensionTypeKeyName)
		if s, ok := f.Type.(*arrow.StructType); ok {
			leaves = append(leaves, flatten(s.Fields(), l.Name+".", l.path)...)
			continue
		}
		if _, ok := f.Type.(arrow.ListLikeType); ok {
			l.Column = typed.Nested(l.Name)
		} else if !l.setType(f.Type, extension) {
			l.Column = typed.Opaque(l.Name, "the Arrow type "+f.Type.String())
		}
		leaves = append(leaves, l)
	}
	return leaves
}

func columnsOf(leaves []leaf) []typed.Column {
	columns := make([]typed.Column, len(leaves))
	for i, l := range leaves {
		columns[i] = l.Column
	}
	return columns
}

var kinds = map[arrow.Type]vec.Kind{
	arrow.NULL: vec.Null, arrow.BOOL: vec.Boolean,
	arrow.INT8: vec.TinyInt, arrow.INT16: vec.SmallInt, arrow.INT32: vec.Integer, arrow.INT64: vec.BigInt,
	arrow.UINT8: vec.SmallInt, arrow.UINT16: vec.Integer, arrow.UINT32: vec.BigInt, arrow.UINT64: vec.HugeInt,
	arrow.FLOAT16: vec.Float, arrow.FLOAT32: vec.Float, arrow.FLOAT64: vec.Double,
	arrow.DECIMAL32: vec.Decimal, arrow.DECIMAL64: vec.Decimal, arrow.DECIMAL128: vec.Decimal, arrow.DECIMAL256: vec.Decimal,
	arrow.STRING: vec.Varchar, arrow.LARGE_STRING: vec.Varchar, arrow.STRING_VIEW: vec.Varchar,
	arrow.BINARY: vec.Blob, arrow.LARGE_BINARY: vec.Blob, arrow.BINARY_VIEW: vec.Blob, arrow.FIXED_SIZE_BINARY: vec.Blob,
	arrow.DATE32: vec.Date, arrow.DATE64: vec.Date, arrow.TIME32: vec.Time, arrow.TIME64: vec.Time,
	arrow.TIMESTAMP: vec.Timestamp, arrow.DURATION: vec.Interval,
	arrow.INTERVAL_MONTHS: vec.Interval, arrow.INTERVAL_DAY_TIME: vec.Interval, arrow.INTERVAL_MONTH_DAY_NANO: vec.Interval,
}

// toMicros is what makes microseconds of each unit.
var toMicros = map[arrow.TimeUnit]typed.Unit{
	arrow.Second: {Times: 1_000_000}, arrow.Millisecond: {Times: 1000}, arrow.Microsecond: {}, arrow.Nanosecond: {Over: 1000},
}

// setType reports whether values of type t can be read.
func (l *leaf) setType(t arrow.DataType, extension string) bool {
	kind, ok := kinds[t.ID()]
	l.Type, l.unit = vec.Of(kind), typed.Unit{Unsigned: arrow.IsUnsignedInteger(t.ID())}
	switch t := t.(type) {
	case arrow.ExtensionType:
		return l.setType(t.StorageType(), t.ExtensionName())
	case *arrow.DictionaryType:
		return t.ValueType.ID() != arrow.DICTIONARY && l.setType(t.ValueType, extension)
	case arrow.DecimalType:
		p, s := int(t.GetPrecision()), int(t.GetScale())
		l.Type = vec.DecimalOf(p, s)
		return ok && 0 <= s && max(1, s) <= p && p <= wide.MaxDigits
	case *arrow.FixedSizeBinaryType:
		if extension == uuidName && t.ByteWidth == uuidSize {
			l.Type.Kind = vec.UUID
		}
	case *arrow.Date64Type:
		l.unit.Over = vec.MicrosPerDay / 1000
	case arrow.TemporalWithUnit:
		if l.unit = toMicros[t.TimeUnit()]; kind == vec.Timestamp && t.TimeUnit() == arrow.Nanosecond {
			l.Type.Kind, l.unit = vec.TimestampNS, typed.Unit{}
		}
	}
	return ok
}

var arrowTypes = map[vec.Kind]arrow.DataType{
	vec.Null: arrow.Null, vec.Boolean: arrow.FixedWidthTypes.Boolean,
	vec.TinyInt: arrow.PrimitiveTypes.Int8, vec.SmallInt: arrow.PrimitiveTypes.Int16,
	vec.Integer: arrow.PrimitiveTypes.Int32, vec.BigInt: arrow.PrimitiveTypes.Int64,
	vec.Float: arrow.PrimitiveTypes.Float32, vec.Double: arrow.PrimitiveTypes.Float64,
	vec.Varchar: arrow.BinaryTypes.String, vec.Blob: arrow.BinaryTypes.Binary,
	vec.UUID: &arrow.FixedSizeBinaryType{ByteWidth: uuidSize},
	vec.Date: arrow.FixedWidthTypes.Date32, vec.Time: arrow.FixedWidthTypes.Time64us,
	vec.Timestamp: &arrow.TimestampType{Unit: arrow.Microsecond}, vec.TimestampNS: &arrow.TimestampType{Unit: arrow.Nanosecond},
	vec.Interval: arrow.FixedWidthTypes.MonthDayNanoInterval,
}

// Schema returns the Arrow form of some fields. Metadata may be nil.
func Schema(fields []vec.Field, metadata *arrow.Metadata) *arrow.Schema {
	out := make([]arrow.Field, len(fields))
	for i, f := range fields {
		out[i] = arrowField(f.Name, f.Type)
	}
	return arrow.NewSchema(out, metadata)
}

func arrowField(name string, t vec.Type) arrow.Field {
	t = typed.Stored(t)
	f := arrow.Field{Name: name, Type: arrowTypes[t.Kind], Nullable: true}
	switch t.Kind {
	case vec.Decimal:
		f.Type = &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case vec.List:
		f.Type = arrow.ListOfField(arrowField("item", t.ElemType()))
	case vec.UUID:
		f.Metadata = arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}, []string{uuidName, ""})
	}
	return f
}

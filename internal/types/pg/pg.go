// Package pg says which of PostgreSQL's types stands for each of Sumac's, so that
// pg_catalog and the server's messages agree.
package pg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/types"
)

// Version is the release of PostgreSQL that clients are told of. They choose their queries of pg_catalog by it.
const Version, VersionNumber = "15.0 (Sumac)", "150000"

// OID is PostgreSQL's number for a type.
type OID = uint32

// The types that a table's column can have, and those that only a parameter or a column of pg_catalog can.
const (
	Bool        OID = 16
	Bytea       OID = 17
	Int8        OID = 20
	Int2        OID = 21
	Int4        OID = 23
	Text        OID = 25
	JSON        OID = 114
	Float4      OID = 700
	Float8      OID = 701
	Date        OID = 1082
	Time        OID = 1083
	Timestamp   OID = 1114
	TimestampTZ OID = 1184
	Interval    OID = 1186
	Numeric     OID = 1700
	UUID        OID = 2950

	Int2Vector OID = 22
	ObjectID   OID = 26
	Unknown    OID = 705
	JSONB      OID = 3802
)

// Type is a type that is no array.
type Type struct {
	OID, Array OID
	Name       string // in pg_type
	Spelling   string // in SQL
	Size       int16  // of the binary form, or -1 if that varies
	Category   string
	Holder     types.Type // the type of its values in Sumac
}

// All lists the types that are known. The first that holds a kind is the one that stands for it.
var All = []Type{
	{Bool, 1000, "bool", "boolean", 1, "B", types.Of(types.Boolean)},
	{Int2, 1005, "int2", "smallint", 2, "N", types.Of(types.SmallInt)},
	{Int4, 1007, "int4", "integer", 4, "N", types.Of(types.Integer)},
	{Int8, 1016, "int8", "bigint", 8, "N", types.Of(types.BigInt)},
	{Float4, 1021, "float4", "real", 4, "N", types.Of(types.Float)},
	{Float8, 1022, "float8", "double precision", 8, "N", types.Of(types.Double)},
	{Numeric, 1231, "numeric", "numeric", -1, "N", types.DecimalOf(38, 0)},
	{Text, 1009, "text", "text", -1, "S", types.Of(types.Varchar)},
	{Bytea, 1001, "bytea", "bytea", -1, "U", types.Of(types.Blob)},
	{UUID, 2951, "uuid", "uuid", 16, "U", types.Of(types.UUID)},
	{Date, 1182, "date", "date", 4, "D", types.Of(types.Date)},
	{Time, 1183, "time", "time without time zone", 8, "D", types.Of(types.Time)},
	{Timestamp, 1115, "timestamp", "timestamp without time zone", 8, "D", types.Of(types.Timestamp)},
	{TimestampTZ, 1185, "timestamptz", "timestamp with time zone", 8, "D", types.TimestampTZ()},
	{Interval, 1187, "interval", "interval", 16, "T", types.Of(types.Interval)},
	{JSON, 199, "json", "json", -1, "U", types.JSON()},
	{JSONB, 3807, "jsonb", "jsonb", -1, "U", types.JSON()},
	{1043, 1015, "varchar", "character varying", -1, "S", types.Of(types.Varchar)},
	{1042, 1014, "bpchar", "character", -1, "S", types.Of(types.Varchar)},
	{18, 1002, "char", `"char"`, 1, "Z", types.Of(types.Varchar)},
	{19, 1003, "name", "name", 64, "S", types.Of(types.Varchar)},
	{ObjectID, 1028, "oid", "oid", 4, "N", types.Of(types.BigInt)},
}

// Find returns the type with a number, or that of the elements of the array with it, or nil.
func Find(oid OID) (t *Type, array bool) {
	for i := range All {
		if t := &All[i]; t.OID == oid || t.Array == oid {
			return t, t.Array == oid
		}
	}
	return nil, false
}

// Named returns the number of a type that is written in SQL, or 0.
func Named(name string) OID {
	name, array := strings.CutSuffix(strings.TrimPrefix(strings.ToLower(name), "pg_catalog."), "[]")
	switch at := slices.IndexFunc(All, func(t Type) bool { return t.Name == name || t.Spelling == name }); {
	case at < 0:
		return 0
	case array:
		return All[at].Array
	default:
		return All[at].OID
	}
}

// NoModifier is the modifier of a type that has no precision.
const NoModifier = -1

// modifierBase is added to a numeric's precision and scale.
const modifierBase = 4

// Of returns the type that stands for t. PostgreSQL's arrays are rectangular and its records
// have no names, so all that nests more than a list of plain values is json.
func Of(t types.Type) (oid OID, modifier int32) {
	switch kind := t.Kind; {
	case kind == types.List && !t.ElemType().IsNested():
		oid, modifier = Of(t.ElemType())
		element, _ := Find(oid)
		return element.Array, modifier
	case t.IsNested() || t.IsJSON():
		return JSON, NoModifier
	case t.IsZoned():
		return TimestampTZ, NoModifier
	case kind == types.Decimal:
		return Numeric, int32(t.Precision)<<16 + int32(t.Scale) + modifierBase
	case kind == types.HugeInt:
		return Numeric, 39<<16 + modifierBase
	case kind == types.TinyInt:
		return Int2, NoModifier
	case kind == types.TimestampNS:
		return Timestamp, NoModifier
	case kind == types.Null:
		return Text, NoModifier
	}
	return All[slices.IndexFunc(All, func(p Type) bool { return p.Holder.Kind == t.Kind })].OID, NoModifier
}

// Size is the length of a type's binary form, or -1 if that varies.
func Size(oid OID) int16 {
	if t, array := Find(oid); t != nil && !array {
		return t.Size
	}
	return -1
}

// Format spells a type as PostgreSQL's format_type does.
func Format(oid OID, modifier int32) string {
	t, array := Find(oid)
	if t == nil {
		return "???"
	}
	name := t.Spelling
	if t.OID == Numeric && modifier >= modifierBase {
		name += fmt.Sprintf("(%d,%d)", (modifier-modifierBase)>>16, (modifier-modifierBase)&0xffff)
	}
	if array {
		name += "[]"
	}
	return name
}

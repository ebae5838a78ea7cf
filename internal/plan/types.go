package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/vec"
)

// typeKinds holds every spelling of a type. An unsigned type is the next signed
// one, and a timestamp with a zone is its time in UTC.
var typeKinds = func() map[string]vec.Kind {
	kinds := map[string]vec.Kind{"TIMESTAMP WITH TIME ZONE": vec.Timestamp}
	for kind, names := range map[vec.Kind]string{
		vec.Boolean:     "BOOLEAN BOOL LOGICAL",
		vec.TinyInt:     "TINYINT INT1",
		vec.SmallInt:    "SMALLINT INT2 INT16 SHORT UTINYINT",
		vec.Integer:     "INTEGER INT INT4 INT32 SIGNED USMALLINT",
		vec.BigInt:      "BIGINT INT8 INT64 LONG UINTEGER",
		vec.HugeInt:     "HUGEINT INT128 UBIGINT",
		vec.Float:       "FLOAT FLOAT4 REAL",
		vec.Double:      "DOUBLE FLOAT8",
		vec.Decimal:     "DECIMAL DEC NUMERIC",
		vec.Varchar:     "VARCHAR TEXT STRING CHAR CHARACTER BPCHAR NVARCHAR",
		vec.Blob:        "BLOB BYTEA BINARY VARBINARY",
		vec.UUID:        "UUID",
		vec.Date:        "DATE",
		vec.Time:        "TIME",
		vec.Timestamp:   "TIMESTAMP DATETIME TIMESTAMP_US TIMESTAMPTZ",
		vec.TimestampNS: "TIMESTAMP_NS",
		vec.Interval:    "INTERVAL",
	} {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
}()

func resolveType(t *sql.TypeName) (vec.Type, error) {
	kind, ok := typeKinds[t.Name]
	switch args := t.Args; {
	case !ok:
		return vec.Type{}, fault.New(fault.Unsupported, "the type %s is not supported%s", t.Name,
			fault.Suggest(t.Name, slices.Sorted(maps.Keys(typeKinds)))).At(t.Offset)
	case kind == vec.Decimal && len(args) == 0:
		return vec.DecimalOf(18, 3), nil
	case kind == vec.Decimal:
		precision, scale := args[0], append(args[1:len(args):len(args)], 0)[0]
		if len(args) > 2 || precision < 1 || precision > maxDigits || scale > precision {
			return vec.Type{}, fault.New(fault.Type, "DECIMAL takes 1 to %d digits, and a scale of at most that many", maxDigits).At(t.Offset)
		}
		return vec.DecimalOf(precision, scale), nil
	case len(args) == 0, len(args) == 1 && kind == vec.Varchar, len(args) == 1 && kind == vec.Timestamp && args[0] == 6:
		return vec.Of(kind), nil
	case len(args) == 1 && kind == vec.Timestamp && args[0] == 9:
		return vec.Of(vec.TimestampNS), nil
	}
	return vec.Type{}, fault.New(fault.Unsupported, "the type %s is not supported", t).At(t.Offset)
}

// typesOption turns the type names in a reader's types option into NULLs of
// those types.
func typesOption(v vec.Value, offset int) (_ vec.Value, err error) {
	v.List, err = mapErr(v.List, func(name vec.Value) (vec.Value, error) {
		written, ok := sql.ParseType(name.Text)
		if !ok {
			return name, fault.New(fault.Type, "%q is not a type; write types = {'column': 'DECIMAL(12,2)'}", name).At(offset)
		}
		written.Offset = offset
		t, err := resolveType(written)
		return vec.NullOf(t), err
	})
	return v, err
}

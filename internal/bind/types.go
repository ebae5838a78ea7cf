package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// typeKinds holds every spelling of a type. An unsigned type is the next signed
// one.
var typeKinds = func() map[string]types.Kind {
	kinds := map[string]types.Kind{"TIMESTAMP WITH TIME ZONE": types.Timestamp}
	for kind, names := range map[types.Kind]string{
		types.Boolean:     "BOOLEAN BOOL LOGICAL",
		types.TinyInt:     "TINYINT INT1",
		types.SmallInt:    "SMALLINT INT2 INT16 SHORT UTINYINT",
		types.Integer:     "INTEGER INT INT4 INT32 SIGNED USMALLINT",
		types.BigInt:      "BIGINT INT8 INT64 LONG UINTEGER",
		types.HugeInt:     "HUGEINT INT128 UBIGINT",
		types.Float:       "FLOAT FLOAT4 REAL",
		types.Double:      "DOUBLE FLOAT8",
		types.Decimal:     "DECIMAL DEC NUMERIC",
		types.Varchar:     "VARCHAR TEXT STRING CHAR CHARACTER BPCHAR NVARCHAR",
		types.Blob:        "BLOB BYTEA BINARY VARBINARY",
		types.UUID:        "UUID",
		types.Date:        "DATE",
		types.Time:        "TIME",
		types.Timestamp:   "TIMESTAMP DATETIME TIMESTAMP_US TIMESTAMPTZ",
		types.TimestampNS: "TIMESTAMP_NS TIMESTAMPTZ_NS",
		types.Interval:    "INTERVAL",
	} {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
}()

func resolveType(t *sql.TypeName) (types.Type, error) {
	if t.Members != nil {
		return nestedType(t, resolveType)
	}
	if t.Name == "JSON" && t.Args == nil {
		return types.JSON(), nil
	}
	kind, ok := typeKinds[t.Name]
	switch args := t.Args; {
	case !ok:
		return types.Type{}, fault.New(fault.Unsupported, "the type %s is not supported%s", t.Name,
			fault.Suggest(t.Name, slices.Sorted(maps.Keys(typeKinds)))).At(t.Offset)
	case kind == types.Decimal && len(args) == 0:
		return types.DecimalOf(18, 3), nil
	case kind == types.Decimal:
		precision, scale := args[0], append(args[1:len(args):len(args)], 0)[0]
		if len(args) > 2 || precision < 1 || precision > maxDigits || scale > precision {
			return types.Type{}, fault.New(fault.Type, "DECIMAL takes 1 to %d digits, and a scale of at most that many", maxDigits).At(t.Offset)
		}
		return types.DecimalOf(precision, scale), nil
	case isZoned(t.Name):
		plain, err := resolveType(&sql.TypeName{Name: types.Of(kind).String(), Args: args, Offset: t.Offset})
		return plain.WithZone(types.UnsetZone), err
	case len(args) == 0, len(args) == 1 && kind == types.Varchar, len(args) == 1 && kind == types.Timestamp && args[0] == 6:
		return types.Of(kind), nil
	case len(args) == 1 && t.Name == "FLOAT" && 1 <= args[0] && args[0] <= 24: // bits
		return types.Of(types.Float), nil
	case len(args) == 1 && t.Name == "FLOAT" && 25 <= args[0] && args[0] <= 53:
		return types.Of(types.Double), nil
	case len(args) == 1 && kind == types.Timestamp && args[0] == 9:
		return types.Of(types.TimestampNS), nil
	}
	return types.Type{}, fault.New(fault.Unsupported, "the type %s is not supported", t).At(t.Offset)
}

// typesOption turns the type names in a reader's types option into NULLs of
// those types.
func typesOption(v vec.Value, offset int) (_ vec.Value, err error) {
	v.List, err = seq.MapErr(v.List, func(name vec.Value) (vec.Value, error) {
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

func isZoned(name string) bool {
	return strings.HasPrefix(name, "TIMESTAMPTZ") || name == "TIMESTAMP WITH TIME ZONE"
}

// typeOf resolves a type that may be, or hold, one that CREATE TYPE has named.
func (b *binder) typeOf(t *sql.TypeName) (types.Type, error) {
	switch {
	case t.Members != nil:
		return nestedType(t, b.typeOf)
	case t.Labels != nil:
		return enumType(t.Labels, t.Offset)
	}
	text, err := b.catalog.Definition(store.TypeObject, t.Name)
	switch {
	case err != nil:
		return types.Type{}, fault.Locate(err, t.Offset)
	case text == "" || t.Args != nil:
		return resolveType(t)
	}
	b.spent += len(text) / 8
	return types.Parse(text)
}

// nestedType resolves a type that has members.
func nestedType(written *sql.TypeName, resolve func(*sql.TypeName) (types.Type, error)) (t types.Type, err error) {
	fields, err := seq.MapErr(written.Members, func(m sql.ColumnDef) (types.Field, error) {
		t, err := resolve(m.Type)
		return types.Field{Name: m.Name.Text, Type: t}, err
	})
	switch {
	case err != nil:
		return t, err
	case written.Name == "LIST":
		t = types.ListOf(fields[0].Type)
	case written.Name != "MAP":
		t, err = expr.StructType(fields, written.Name == "TUPLE")
	case len(fields) == 2:
		t = types.MapOf(fields[0].Type, fields[1].Type)
	default:
		err = fault.New(fault.Type, "MAP takes the type of its keys and that of its values")
	}
	if err == nil {
		err = expr.CheckDepth(t)
	}
	return t, fault.Locate(err, written.Offset)
}

// ParseType reads a built-in type as SQL may write it.
func ParseType(text string) (types.Type, error) {
	written, ok := sql.ParseType(text)
	if !ok {
		return types.Type{}, fault.New(fault.Type, "%q is not a type", text)
	}
	return resolveType(written)
}

// CreateType names a type.
type CreateType struct {
	*sql.CreateType
	Spelling string
}

func (*CreateType) statement() {}

func (b *binder) createType(c *sql.CreateType) (_ Statement, err error) {
	if written, ok := sql.ParseType(c.Name.Text); !ok {
		return nil, fault.New(fault.Name, "the name of a type must be a plain word").At(c.Name.Offset)
	} else if _, err := resolveType(written); err == nil {
		return nil, fault.New(fault.Name, "there is already a type named %q", c.Name.Text).At(c.Name.Offset)
	}
	var t types.Type
	if c.Query == nil {
		t, err = b.typeOf(c.Type)
	} else {
		t, err = b.enumOfQuery(c.Query)
	}
	return &CreateType{c, t.String()}, err
}

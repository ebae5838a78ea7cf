package sumac

import (
	"iter"
	"reflect"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/session"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Table is the caller's data by column. The columns have one length.
type Table []Series

// Series is one column of a [Table].
type Series struct {
	Name string
	// Values is a slice of booleans, integers, floats, strings, []byte,
	// time.Time, time.Duration, big.Int, [Decimal], [Interval] or driver.Valuer;
	// of slices, maps or structs of those; or of pointers to or sql.Null forms of
	// any, for NULL.
	Values any
	// Valid, unless nil, is false for the rows that are NULL.
	Valid []bool
}

// Register lets SQL read data as a table of the given name, in place of any that
// was registered under it before. The data is a [Table], or a slice of structs
// or of pointers to them, where nil is a row of NULLs.
// Each exported field is a column, named by a `sumac:"name"` tag if it has one;
// `sumac:"-"` leaves a field out.
//
// The data is not copied. It must not change while a statement that reads it is
// open, but may between statements.
func (db *DB) Register(name string, data any) error { return register(db.session, name, data) }

func register(s *session.Session, name string, data any) error {
	var source format.Source
	var err error
	if open, ok := data.(func() (format.Source, error)); ok { // from package arrowio
		source, err = open()
	} else {
		source, err = newGoTable(data)
	}
	if err == nil {
		err = s.Register(name, source)
	}
	return publicError(err, "")
}

// RegisterStream is like [DB.Register] for data that comes in batches and need
// not fit in memory. Every batch has the columns of like. The rows of like are
// not part of the table, and only set precision: give a [Decimal] column a value
// with the most digits after the point that will come, and a time.Time column one
// with nanoseconds if any will have them.
//
// The table can be read once, by one statement, which runs the iterator on a
// goroutine of its own. A batch may be reused once yield returns.
func (db *DB) RegisterStream(name string, like Table, batches iter.Seq2[Table, error]) error {
	return registerStream(db.session, name, like, batches)
}

func registerStream(s *session.Session, name string, like Table, batches iter.Seq2[Table, error]) error {
	t, err := newGoTable(like)
	if err == nil {
		err = s.Register(name, &goStream{name: name, like: t, batches: batches})
	}
	return publicError(err, "")
}

// Unregister removes a registered name, if there is one. Statements that have
// begun keep the data.
func (db *DB) Unregister(name string) error { return publicError(db.session.Register(name, nil), "") }

// A goTable is slices as a source.
type goTable struct {
	schema  []types.Field
	types   []goType
	columns []*goColumn
	rows    int
}

func newGoTable(data any) (*goTable, error) {
	columns, err := goColumns(data)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 || len(columns) > format.MaxColumns {
		return nil, fault.New(fault.Limit, "a table has from 1 to %d columns, not %d", format.MaxColumns, len(columns))
	}
	t, seen := &goTable{columns: columns, rows: columns[0].rows}, map[string]bool{}
	for _, c := range columns {
		if seen[strings.ToLower(c.name)] {
			return nil, fault.New(fault.Name, "two columns are named %q", c.name)
		}
		seen[strings.ToLower(c.name)] = true
		typ, err := c.sqlType()
		if err != nil {
			return nil, err
		}
		t.schema, t.types = append(t.schema, types.Field{Name: c.name, Type: typ.Type}), append(t.types, typ)
	}
	return t, nil
}

func goColumns(data any) (columns []*goColumn, err error) {
	add := func(c *goColumn) (err error) {
		columns = append(columns, c)
		switch c.typ, err = baseType(c.elem); {
		case err != nil:
			return fault.New(fault.Type, "column %q: %w", c.name, err)
		case c.rows != columns[0].rows:
			return fault.New(fault.Value, "columns %q and %q differ in length: %d and %d", columns[0].name, c.name, columns[0].rows, c.rows)
		case c.valid != nil && len(c.valid) != c.rows:
			return fault.New(fault.Value, "Values and Valid of column %q differ in length: %d and %d", c.name, c.rows, len(c.valid))
		}
		return nil
	}
	if series, ok := data.([]Series); ok {
		data = Table(series)
	}
	if table, ok := data.(Table); ok {
		for _, s := range table {
			x := reflect.ValueOf(s.Values)
			if x.Kind() != reflect.Slice {
				return nil, fault.New(fault.Type, "the values of column %q are %T, not a slice", s.Name, s.Values)
			}
			if err := add(newGoColumn(s.Name, x, x.Type().Elem(), 0, s.Valid)); err != nil {
				return nil, err
			}
		}
		return columns, nil
	}
	x := reflect.ValueOf(data)
	var row reflect.Type
	if x.Kind() == reflect.Slice {
		if row = x.Type().Elem(); row.Kind() == reflect.Pointer {
			row = row.Elem()
		}
	}
	if row == nil || row.Kind() != reflect.Struct {
		return nil, fault.New(fault.Type, "cannot register a %T: it is neither a sumac.Table nor a slice of structs", data)
	}
	for _, f := range structFields(row) {
		c := newGoColumn(f.Name, x, f.Type, f.Offset, nil)
		c.indirect = row != x.Type().Elem()
		if err := add(c); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (t *goTable) Schema() []types.Field { return t.schema }

func (t *goTable) Rows() int64 { return int64(t.rows) }

func (t *goTable) Close() {}

func (t *goTable) FromGo() {}

func (t *goTable) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	info := flow.Info{Types: typesOf(t.schema, req.Columns), Rows: t.Rows()}
	for _, i := range req.Columns {
		info.Domains = append(info.Domains, t.columns[i].domain())
	}
	env.Progress.Total.Add(info.Rows)
	return flow.Generate(env, info, func() flow.Filler {
		loaders, cols := make([]loader, len(req.Columns)), make([]*vec.Vector, len(req.Columns))
		return func(row int64, n int) (_ []*vec.Vector, err error) {
			for i, column := range req.Columns {
				if cols[i], err = loaders[i].load(t.columns[column], t.types[column], int(row), n); err != nil {
					return nil, err
				}
			}
			env.Progress.Done.Add(int64(n))
			env.Progress.Read.Add(flow.Size(cols))
			return cols, nil
		}
	}), nil
}

func typesOf(schema []types.Field, columns []int) []types.Type {
	typs := make([]types.Type, len(columns))
	for i, c := range columns {
		typs[i] = schema[c].Type
	}
	return typs
}

// Package bindtest binds statements against tables that have a schema and a size, but no rows.
package bindtest

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

type source struct {
	format.Guesser
	schema []types.Field
	rows   int64
}

func (s *source) Schema() []types.Field { return s.schema }
func (s *source) Rows() int64           { return s.rows }
func (s *source) WhyText(c int) string {
	return logical.When(s.schema[c].Name == "s", `"oops" on line 7 made it text`)
}

// Catalog is a bind.Catalog that answers every query with no rows.
type Catalog struct {
	tables map[string]*source
	Used   []string // the names of the columns said to be used
}

// New returns a catalog with the tables fact, dim, other and odd.
func New() *Catalog {
	kinds := map[string]types.Kind{"BIGINT": types.BigInt, "INT": types.Integer, "DOUBLE": types.Double, "TEXT": types.Varchar, "DATE": types.Date, "NULL": types.Null}
	table := func(rows int64, columns string) *source {
		s := &source{rows: rows}
		for c := range strings.SplitSeq(columns, ",") {
			name, kind, _ := strings.Cut(c, " ")
			s.schema = append(s.schema, types.Field{Name: name, Type: types.Of(kinds[kind])})
		}
		return s
	}
	return &Catalog{tables: map[string]*source{
		"fact":  table(1e7, "k BIGINT,j BIGINT,x BIGINT,f DOUBLE,s TEXT,d DATE"),
		"dim":   table(100, "k BIGINT,label TEXT"),
		"other": table(1000, "j BIGINT,y BIGINT"),
		"odd":   table(10, "a.b INT,a.c INT,e NULL,Id INT,id INT"),
	}}
}

// Bind parses and binds the first statement of a text, if it has one.
func (c *Catalog) Bind(text string) (bind.Statement, error) {
	script, err := sql.Parse(text)
	if err != nil || len(script) == 0 {
		return nil, err
	}
	return bind.Bind(script[0].Command, names{c}, function.Builtins().In(function.Settings{Now: time.Unix(0, 0)}))
}

type names struct{ *Catalog }

func (c names) Table(name string) (format.Source, error) {
	if s := c.tables[strings.ToLower(name)]; s != nil {
		return s, nil
	}
	return nil, nil
}

func (c names) Variable(string) (vec.Value, error)                  { return vec.Value{Null: true}, nil }
func (c names) Definition(store.ObjectKind, string) (string, error) { return "", nil }
func (c names) View(string) (store.View, bool)                      { return store.View{}, false }
func (c names) TableNames() []string                                { return slices.Sorted(maps.Keys(c.tables)) }
func (c names) Read(catalog.Read) (format.Source, error)            { return nil, nil }
func (names) Enter(*store.User) func()                              { return func() {} }

func (names) SettingNames() []string { return nil }

func (names) Setting(name string) (vec.Value, error) {
	return vec.Value{}, fault.New(fault.Name, "there is no setting %q", name)
}

func (c names) Param(int, string) (vec.Value, error) {
	return vec.IntOf(types.Of(types.BigInt), 7), nil
}
func (c names) Use(s format.Source, column int)      { c.Used = append(c.Used, s.Schema()[column].Name) }
func (c names) Eval(e *expr.Expr) (vec.Value, error) { return expr.Eval(e) }

func (c names) Run(p *logical.Plan) ([][]vec.Value, error) {
	if logical.AtMostOneRow(p.Root) && len(p.Output) > 1 { // the one row of a summary
		return [][]vec.Value{seq.Map(seq.Map(p.Output, p.Type), vec.NullOf)}, nil
	}
	return nil, nil
}

func (names) Stored() *store.Snapshot { return nil }

func (names) Sequence(name string, _ bool) (bind.Counter, error) {
	return nil, fault.New(fault.Name, "there is no sequence %q", name)
}

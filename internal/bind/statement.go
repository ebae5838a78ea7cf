package bind

import (
	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Catalog is what binding needs from the database. Errors that have no place
// are given one in the SQL text.
//
// A statement may be bound twice, when the guessed types of a text file turn
// out wrong. The second time, the same call must return the same Source.
type Catalog interface {
	// Table returns the named table, matched in any letter case, or nil.
	// Standard input is the table "stdin".
	Table(name string) (format.Source, error)
	// View returns the named view, matched likewise.
	View(name string) (store.View, bool)
	// Enter gives the names that an owner's view or default sees, until the returned function is called.
	Enter(owner *store.User) (leave func())
	// Setting returns the value of a setting, named in lower case.
	Setting(name string) (vec.Value, error)
	// SettingNames lists the settings, in order.
	SettingNames() []string
	// Stored returns the definitions of the tables, or nil if there are none to see.
	Stored() *store.Snapshot
	// Sequence opens one, to be changed or only for its Current number.
	Sequence(name string, changes bool) (Counter, error)
	// TableNames lists the tables and views, in order.
	TableNames() []string
	// Read opens files, or calls a table function of which catalog.Reads holds.
	Read(r catalog.Read) (format.Source, error)
	// Param returns a parameter by name or, if name is empty, by 1-based number.
	Param(number int, name string) (vec.Value, error)
	// Variable returns a variable of the session, or NULL.
	Variable(name string) (vec.Value, error)
	// Definition returns the text of a macro or a type, or none.
	Definition(kind store.ObjectKind, name string) (string, error)
	// Use says that the statement depends on the type of a source's column,
	// even if binding fails or no Scan reads it.
	Use(source format.Source, column int)
	// Eval returns the value of an expression that reads no column, and counts its memory.
	Eval(*expr.Expr) (vec.Value, error)
	// Run executes a plan and returns its rows in order.
	Run(*logical.Plan) ([][]vec.Value, error)
}

// Statement is a bound statement: a pointer to a type of this package.
type Statement interface{ statement() }

// Query returns rows. DESCRIBE, SUMMARIZE and PIVOT are queries too.
type Query struct {
	*logical.Plan
	Names []string // one for each column of the output
}

// Fields lists the names and types of the query's columns.
func (q *Query) Fields() []types.Field {
	fields := make([]types.Field, len(q.Names))
	for i, id := range q.Output {
		fields[i] = types.Field{Name: q.Names[i], Type: q.Type(id)}
	}
	return fields
}

// Explain describes a statement's plan, after running it if Analyze is set.
type Explain struct {
	Query   *Query
	Analyze bool
}

// CreateView keeps a query under a name.
type CreateView struct {
	*sql.CreateView
	View store.View
}

// Copy writes a query's result to a file.
type Copy struct {
	Query   *Query
	Path    sql.Ident
	Options []format.Option
}

func (*Query) statement()      {}
func (*Explain) statement()    {}
func (*Copy) statement()       {}
func (*CreateView) statement() {}

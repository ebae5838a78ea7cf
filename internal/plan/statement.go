package plan

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/sql"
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
	// TableNames lists the tables, for suggestions.
	TableNames() []string
	// Read opens files or calls a table function that the planner does not
	// know itself. It returns nil if there is no such function.
	Read(r Read) (format.Source, error)
	// Param returns a parameter by name or, if name is empty, by 1-based number.
	Param(number int, name string) (vec.Value, error)
	// Use says that the statement depends on the type of a source's column,
	// even if binding fails or no Scan reads it.
	Use(source format.Source, column int)
	// Run executes a finished plan and returns its rows in order. It is how a
	// scalar subquery, and the column names of a PIVOT, become constants.
	Run(root Node) ([][]vec.Value, error)
	// Fill executes a finished plan of one column and adds its values to set.
	Fill(set *expr.Set, root Node) error
}

// Read is FROM 'path', or FROM function('path' or ['path', ...], name = value, ...).
type Read struct {
	Function string // lower case; empty for a bare path
	Paths    []string
	Options  []format.Option
	Offset   int // tells two reads of one path apart
}

// Statement is a bound statement: one of the pointer types below.
type Statement interface{ statement() }

// Query returns rows. DESCRIBE, SUMMARIZE and PIVOT are queries too.
type Query struct {
	Root  Node
	Names []string // one per column of Root
}

// Explain describes a statement's plan, after running it if Analyze is set.
type Explain struct {
	Query   *Query
	Analyze bool
}

// CreateTable makes a table from a query. A bare column list is a query with
// no rows. Column names are distinct in any letter case.
type CreateTable struct {
	Name                       Ident
	Replace, Temp, IfNotExists bool
	PartitionBy                []int // columns of Query
	Query                      *Query
}

// Insert appends rows, which have exactly the table's columns and types.
type Insert struct {
	Table Ident
	Rows  Node
}

// Delete removes the rows of a table for which Cond is true.
type Delete struct {
	Table   Ident
	Columns []int      // of the table, ascending; Cond's column i is Columns[i]
	Cond    *expr.Expr // constant true if there is no WHERE
	// Predicates are advisory, as in Scan.
	Predicates []format.Predicate
}

// DropTable removes a table.
type DropTable struct {
	Name     Ident
	IfExists bool
}

// CreateIndex indexes one column of a table.
type CreateIndex struct {
	Name, Table Ident
	Column      int
	IfNotExists bool
}

// DropIndex removes an index.
type DropIndex struct {
	Name     Ident
	IfExists bool
}

// Copy writes a query's result to a file.
type Copy struct {
	Query   *Query
	Path    Ident
	Options []format.Option
}

// Ident is a name and its offset in the SQL text.
type Ident = sql.Ident

func (*Query) statement()       {}
func (*Explain) statement()     {}
func (*CreateTable) statement() {}
func (*Insert) statement()      {}
func (*Delete) statement()      {}
func (*DropTable) statement()   {}
func (*CreateIndex) statement() {}
func (*DropIndex) statement()   {}
func (*Copy) statement()        {}

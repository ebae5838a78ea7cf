// Package sql parses a subset of DuckDB's dialect into a syntax tree. It knows
// nothing of tables, types or functions.
//
// Every Offset is a 1-based byte offset into the whole text. Valid SQL that the
// engine does not run is refused here by name wherever syntax alone shows it.
// The depth of a tree is bounded, so later passes may recurse over it.
package sql

import "slices"

// The stated limits.
const (
	MaxText    = 4 << 20 // bytes of SQL
	MaxDepth   = 500     // nested parentheses, operators, subqueries or joins
	MaxColumns = 20000
)

// Statement is one statement of a script.
type Statement struct {
	Command Command
	Offset  int
	Text    string // without the final semicolon
	// Params is the highest parameter number used. Each ? takes the next
	// number, counting through the whole script.
	Params int
}

// Command is what a statement does: a pointer to a type of this package.
type Command interface{ command() }

// Ident is a name or a path, unquoted, and where it was written.
type Ident struct {
	Text   string
	Offset int
}

// Explain is EXPLAIN [ANALYZE] query.
type Explain struct {
	Query   *Query
	Analyze bool
}

// Copy is COPY query TO 'path' (options).
type Copy struct {
	Query   *Query
	Path    Ident
	Options []*Expr // each of kind Named
}

func (*Query) command()   {}
func (*Explain) command() {}
func (*Copy) command()    {}

// Query is a body with the clauses that may surround any body.
type Query struct {
	Offset      int
	With        []CTE
	Recursive   bool
	Body        Body
	OrderBy     []Order
	Limit, Skip *Expr
	Percent     bool // Limit is a percentage of the rows
}

// CTE is one query named by WITH.
type CTE struct {
	Alias                         Alias
	Query                         *Query
	Materialized, NotMaterialized bool
}

// Alias renames a table and, optionally, its first columns.
type Alias struct {
	Name    Ident
	Columns []Ident
}

// Order is one sort key. Expr is nil for ORDER BY ALL.
type Order struct {
	Expr             *Expr
	Desc, NullsFirst bool
	NullsLast        bool // written out; it is also the default
}

// Body is *Select, *SetOp, *Values, *Pivot, *Unpivot, *Describe, *ShowTables or a
// parenthesised *Query.
type Body interface{ body() }

// Select is a SELECT. One that begins with FROM and has no list selects *.
type Select struct {
	Distinct   bool
	DistinctOn []*Expr
	Items      []Item
	From       Table // nil if there is none
	Where      *Expr
	GroupBy    []Grouping
	GroupAll   bool
	Having     *Expr
	Windows    []NamedWindow
	Qualify    *Expr
}

// Item is an expression with an optional name.
type Item struct {
	Expr  *Expr
	Alias Ident
}

// GroupingKind is the form of a GROUP BY element.
type GroupingKind uint8

// The forms of a GROUP BY element.
const (
	Keys GroupingKind = iota // one expression, or any number in parentheses
	Rollup
	Cube
	Sets
)

// Grouping is one GROUP BY element.
type Grouping struct {
	Kind   GroupingKind
	Offset int
	Keys   []*Expr    // for Keys
	Parts  []Grouping // for the others
}

// SetOp applies one operator to two or more bodies, from the left.
type SetOp struct {
	Op     string // "UNION", "EXCEPT" or "INTERSECT", perhaps with " ALL"
	ByName bool
	Offset int
	Parts  []Body
}

// Values is VALUES (...), (...).
type Values struct{ Rows [][]*Expr }

// Pivot is PIVOT table ON columns USING aggregates GROUP BY keys.
type Pivot struct {
	Offset  int
	From    Table
	On      []PivotColumn
	Using   []Item
	GroupBy []*Expr
}

// PivotColumn is an expression whose values become columns: those in In, or
// all that occur.
type PivotColumn struct {
	Expr *Expr
	In   []Item
}

// Describe is DESCRIBE or SUMMARIZE.
type Describe struct {
	Query     *Query
	Summarize bool
	Setting   string // the word after SHOW, which may be the name of one
}

// ShowTables is SHOW TABLES.
type ShowTables struct{}

func (*Query) body()      {}
func (*Select) body()     {}
func (*SetOp) body()      {}
func (*Values) body()     {}
func (*Pivot) body()      {}
func (*Describe) body()   {}
func (*ShowTables) body() {}

// Table is an item of FROM: *TableName, *TableCall, *TableQuery, *Join or *Sample.
type Table interface{ table() }

// TableName is a table or WITH query, or else a path.
type TableName struct {
	Name  Ident
	Quote byte // the quotation mark around it, or 0
	Alias Alias
}

// TableCall is a table function. A list of paths alone has an empty name.
type TableCall struct {
	Name       Ident
	Args       []*Expr
	Alias      Alias
	Ordinality bool
}

// TableQuery is a subquery in FROM.
type TableQuery struct {
	Query *Query
	Alias Alias
}

// JoinKind says which unmatched rows a join keeps.
type JoinKind uint8

// The kinds of join. A comma or CROSS JOIN is Inner with no condition. All but the last
// have the numbers of package logical, to which the binder converts them.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Anti
	Positional
)

// Join joins two tables.
type Join struct {
	Kind          JoinKind
	Offset        int
	AsOf, Natural bool
	Left, Right   Table
	On            *Expr
	Using         []Ident
}

func (*TableName) table()  {}
func (*TableCall) table()  {}
func (*TableQuery) table() {}
func (*Join) table()       {}

// Kind is the form of an expression.
type Kind uint8

// The forms of expression, with the fields that each uses.
const (
	Column   Kind = iota // Path
	Number               // Text, with any sign
	String               // Text
	Bool                 // Text: "true" or "false"
	Null                 //
	Param                // Number, or Text if it is named
	Star                 // Path (the table, if any) or Args (a struct), Star
	Operator             // Text; one or two Args, or more for AND and OR
	Between              // Args: value, low, high
	In                   // Args: value, candidates
	Case                 // Args: condition, result, ..., else
	Cast                 // Args: value; Type; Text: "CAST" or "TRY_CAST"
	Interval             // Args: count; Text: the unit, lower case and singular
	Function             // Text, lower case; Args; Call
	Subquery             // Query
	Exists               // Query
	List                 // Args
	Struct               // Path: the keys; Args: the values
	Named                // Text := Args[0]; Path has the name as written
	Any                  // Args[0] Text ANY (Query or Args[1]); IN is =, and ALL is the NOT of the opposite
	Row                  // Args
	Lambda               // Path: the parameters; Args: the body
	Index                // Args: value, subscript; or value, from, to and perhaps step
	Open                 // an end of a slice that is left out
	Field                // Args[0].Text
	Columns              // Args: what picks them; Text: "*" if they are unpacked
)

// Expr is an expression.
type Expr struct {
	Kind   Kind
	Offset int
	Text   string
	Path   []string
	Args   []*Expr
	Number int
	Type   *TypeName
	Query  *Query
	Call   *Call
	Star   *StarOptions
	// Subject, in a Case, is the x of CASE x WHEN: each condition is then a
	// value to compare it with.
	Subject *Expr

	height int
	source string // of Query
}

// Parts lists the expressions directly inside e, those in the clauses of a call included. It does
// not look into a subquery or the options of a *. The caller must not change the list.
func (e *Expr) Parts() []*Expr {
	parts := slices.Clip(e.Args)
	add := func(more ...*Expr) {
		for _, part := range more {
			if part != nil {
				parts = append(parts, part)
			}
		}
	}
	addKeys := func(keys []Order) {
		for _, key := range keys {
			add(key.Expr)
		}
	}
	if add(e.Subject); e.Call == nil {
		return parts
	}
	add(e.Call.Filter)
	addKeys(e.Call.OrderBy)
	if w := e.Call.Over; w != nil {
		add(w.PartitionBy...)
		if addKeys(w.OrderBy); w.Frame != nil {
			add(w.Frame.Start.Distance, w.Frame.End.Distance)
		}
	}
	return parts
}

// TypeName is a type as written.
type TypeName struct {
	Name    string // upper case, words separated by one space
	Args    []int
	Members []ColumnDef // of a LIST, a STRUCT, a TUPLE or a MAP
	Labels  []string    // of an ENUM
	Offset  int
}

// StarOptions are the clauses after *.
type StarOptions struct {
	Exclude []*Expr // columns
	Replace []Item
	Rename  []Item
}

// Call holds the clauses of a function call. count(*) has no Args.
type Call struct {
	Distinct, IgnoreNulls bool
	WithinGroup           bool // OrderBy was written as WITHIN GROUP
	OrderBy               []Order
	Filter                *Expr
	Over                  *Window
}

// NamedWindow is one definition in a WINDOW clause.
type NamedWindow struct {
	Name   Ident
	Window *Window
}

// Window is what follows OVER.
type Window struct {
	Base        Ident // a named window that this one extends
	PartitionBy []*Expr
	OrderBy     []Order
	Frame       *Frame
}

// Frame is a ROWS, RANGE or GROUPS clause.
type Frame struct {
	Range, Groups bool
	Exclude       int // a place in exclusions
	Offset        int
	Start, End    Bound
}

// BoundKind says where a frame starts or ends.
type BoundKind uint8

// The kinds of bound, in frame order. They have the numbers of package logical too.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Bound is one end of a frame.
type Bound struct {
	Kind     BoundKind
	Distance *Expr // for Preceding and Following
}

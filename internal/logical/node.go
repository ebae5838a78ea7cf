// Package logical is the plan that binding makes and the optimiser rewrites: a
// tree of relational nodes that says what rows a query has, and not how to get them.
//
// Every node has a defined row order, stated on its type. Columns are known by
// statement-wide identities, each of which one node defines. The columns of a
// node's input stay visible above it unless its type says otherwise, so filters
// and joins can move without anything being renumbered.
package logical

import (
	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
)

// None stands where an optional column or row limit is absent.
const None = -1

// Node is one step of a plan: a pointer to one of the types below. It may have no
// columns at all, as under count(*), and still has rows.
type Node interface {
	// visit shows a Visitor everything that the node refers to.
	visit(Visitor)
	// copy returns a node that shares no slice of columns, expressions or inputs with this one.
	copy() Node
}

// Scan reads a table or files, in their stored order.
type Scan struct {
	Name    string // as the query wrote it
	Source  format.Source
	Columns []int // identities; Column.Index says where each is in the source
	RowID   int   // a column that names each row for a Fetch, or None
}

// Fetch adds columns of a Fetcher, from the row that RowID names. They are NULL where that is.
type Fetch struct {
	Input   Node
	Source  format.Fetcher
	RowID   int
	Columns []int
}

// Values is a list of constant rows, each value of its column's type.
type Values struct {
	Columns []int
	Rows    [][]vec.Value
}

// Range is one BIGINT or TIMESTAMP column: Start + i*Step for i below Count.
type Range struct {
	Column             int
	Start, Step, Count int64
}

// Filter keeps the rows for which every condition is true. A condition that can
// fail sees only the rows that pass those that cannot, and those before it.
type Filter struct {
	Input Node
	Conds []*expr.Expr
}

// Project adds one column for each expression.
type Project struct {
	Input   Node
	Columns []int
	Exprs   []*expr.Expr
}

// Number adds a BIGINT column that rises strictly with row order. It need not be dense.
type Number struct {
	Input  Node
	Column int
}

// Unnest adds the elements of some list columns, side by side and padded with NULL
// to the longest, and repeats the other columns.
type Unnest struct {
	Input   Node
	Lists   []int
	Columns []int
}

// SortKey orders rows by one column.
type SortKey struct {
	Column     int
	Desc       bool
	NullsFirst bool
}

// Call is an aggregate function applied to input columns.
type Call struct {
	Func     *agg.Func
	Args     []int
	Filter   int // a BOOLEAN column, or None; Args are NULL or harmless where it is not true
	Distinct bool
	OrderBy  []SortKey
	AnyOrder bool // the result is used only where the order of the rows cannot change it
	Picks    bool // it sees at most one row of a group, and gives that row's value
	Optional bool // files of states from before it was planned lack it
	Offset   int  // in the SQL text, for errors
}

// FollowsPosition reports whether the order of the input can change the result.
func (c Call) FollowsPosition() bool {
	return c.Func.Ordered && c.OrderBy == nil && !c.Distinct && !c.AnyOrder
}

// Aggregate groups its input, whose columns it hides. Rows come in ascending key
// order with NULLs last. With no keys there is exactly one.
//
// With Sets, the input is grouped once by each set in turn, keys outside the set
// are NULL, and the column Set holds the set's index.
type Aggregate struct {
	Input       Node
	Keys        []int // of the input
	KeyColumns  []int // one for each key
	Calls       []Call
	CallColumns []int   // one for each call
	Sets        [][]int // ascending indexes into Keys
	Set         int     // meaningful only with Sets
	Phase       Phase
	State       int  // the BLOB column that a Partial phase defines and a Final one reads
	Unordered   bool // nothing above can observe the order of the groups
}

// Phase is the part that an Aggregate plays in one that is split around a join.
type Phase uint8

// The phases. The Calls of a Final phase only say what its states are of: their
// columns are not in its input.
const (
	Whole   Phase = iota
	Partial       // gives each group's states, in place of CallColumns
	Final         // merges states
)

// Sort orders its input stably, and keeps the first Limit rows unless that is None.
type Sort struct {
	Input Node
	Keys  []SortKey
	Limit int64
}

// Limit skips Offset rows, then keeps Count rows, or all if that is None.
type Limit struct {
	Input         Node
	Offset, Count int64
	AnyRows       bool // what is above does not care which rows are kept
}

// Union is its parts, one after another. It hides their columns.
type Union struct {
	Parts   []Node
	Sources [][]int // for each part, the column that supplies each of Columns
	Columns []int
}

// Fence surrounds one use of a WITH query that asks to be computed once, or not to be.
type Fence struct {
	Input        Node
	Name         string
	Query        int // tells the statement's WITH queries apart
	Materialized bool
}

// Shared is rows that are computed once and read by any number of Refs.
type Shared struct {
	Name    string
	Node    Node
	Columns []int

	fails, failsKnown bool // what TreeCanFail found, so that a chain of them takes linear time
}

// Ref reads a Shared.
type Ref struct {
	Shared  *Shared
	Sources []int // the column of the Shared that supplies each of Columns
	Columns []int
}

// Recursive is the rows of Anchor, and then round by round those of Step, in which
// Working stands for the round before. It hides their columns, and ends with the
// first round that has no rows.
type Recursive struct {
	Name                       string
	Query                      int // as in the Working nodes of Step
	Anchor, Step               Node
	AnchorSources, StepSources []int
	Columns                    []int
	Distinct                   bool // drop each row that equals an earlier one
}

// Working is the last round of the enclosing Recursive with the same Query.
type Working struct {
	Query   int
	Columns []int
}

// Order is how much of the order of a node's rows the nodes above can observe.
type Order uint8

// The degrees of order. The zero Order assumes the most.
const (
	// Streamed rows are in order, and may never be computed if a LIMIT has had enough.
	Streamed Order = iota
	// Ordered rows are all read, in order.
	Ordered
	// Ties is for rows that go straight to a Sort, where their order breaks ties.
	Ties
	// Unordered rows may come in any order.
	Unordered
)

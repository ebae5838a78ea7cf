// Package plan turns a parsed statement into a typed, optimised tree of
// relational nodes.
//
// Every node has a defined row order, stated on its type. A node refers to the
// columns of its input by number. While a plan is being built those numbers are
// statement-wide identities, which lets filters and joins move freely; the last
// pass drops what is unused and renumbers them to positions, and only that form
// leaves the package.
package plan

import (
	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// None stands where an optional column number or row limit is absent.
const None = -1

// Node is one step of a plan. It may have no columns at all, as under
// count(*), and still has rows.
type Node interface {
	// Types lists the types of the output columns.
	Types() []types.Type
	// Inputs lists the nodes that this one reads.
	Inputs() []Node
	// String describes this node alone, on one line.
	String() string

	columns() *output
}

// output is the columns of a node.
type output struct {
	// ids, while a plan is being built, are the columns that this node brings
	// into being. Those of its inputs stay visible too, so a Project only adds.
	ids []int

	types []types.Type
	names []string
}

func (o *output) Types() []types.Type { return o.types }
func (o *output) columns() *output    { return o }

// Scan reads a table or files, in their stored order.
type Scan struct {
	output
	Name    string // as the query wrote it
	Source  format.Source
	Columns []int // of the source's schema, ascending
	// Predicates are advisory: a Filter above still checks every row.
	Predicates []format.Predicate
	Complete   bool // Predicates say everything that the Filter does
}

// Values is a list of constant rows, each value of its column's type.
type Values struct {
	output
	Rows [][]vec.Value
}

// Range is one BIGINT or TIMESTAMP column: Start + i*Step for i below Count.
type Range struct {
	output
	Start, Step, Count int64
}

// Filter keeps the rows for which Cond is true.
type Filter struct {
	output
	Input Node
	Cond  *expr.Expr
}

// Project computes one column per expression.
type Project struct {
	output
	Input Node
	Exprs []*expr.Expr
}

// Number appends a BIGINT column that rises strictly with row order. It need
// not be dense. Sorting on it restores the order after joins were rearranged.
type Number struct {
	output
	Input Node
}

// Unnest replaces each list column in Lists by its elements, side by side and
// padded with NULL to the longest, and repeats the other columns.
type Unnest struct {
	output
	Input Node
	Lists []int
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
	Offset   int // in the SQL text, for errors
}

// Aggregate groups its input. The output is the keys, then the calls, in
// ascending key order with NULLs last. With no keys there is exactly one row.
//
// With Sets, the input is grouped once by each set in turn. Keys outside the
// set are NULL, and a last BIGINT column holds the set's index.
type Aggregate struct {
	output
	Input Node
	Keys  []int
	Calls []Call
	Sets  [][]int // ascending indexes into Keys
}

// JoinKind says which rows a join keeps.
type JoinKind uint8

// The kinds of join.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
)

// Join pairs the rows whose keys are equal and not NULL and for which Residual
// is true. With no keys, every pair is a candidate. Paired keys have one type.
//
// Right is the side to hold in memory and Left the side to stream. Rows follow
// the left position, then the right; unmatched right rows come last. The output
// is the columns LeftOut of Left, then the columns RightOut of Right.
type Join struct {
	output
	Kind                JoinKind
	Left, Right         Node
	LeftKeys, RightKeys []int
	Residual            *expr.Expr // over all of Left's columns, then all of Right's; or nil
	AsOf                *AsOf      // only with Inner and Left, and no Residual
	LeftOut, RightOut   []int
}

// AsOf narrows a join to one right row per left row: among those with equal
// keys, the nearest that is not after (or, if Forward, not before) the left
// one. Of several equally near, the last in the right side's order is taken.
type AsOf struct {
	Left, Right int  // the compared columns, of one type; NULL matches nothing
	Forward     bool // left <= right rather than left >= right
	Strict      bool // equal values do not match
}

// Sort orders its input stably, and keeps the first Limit rows unless that is None.
type Sort struct {
	output
	Input Node
	Keys  []SortKey
	Limit int64
}

// Limit skips Offset rows, then keeps Count rows, or all if that is None.
type Limit struct {
	output
	Input         Node
	Offset, Count int64
}

// UnionAll is its parts, one after another. They have the same column types.
type UnionAll struct {
	output
	Parts []Node

	sources [][]int // while building: the columns that each part supplies
}

// Window appends one column per call. Within a partition rows are seen by
// OrderBy, ties in input order. The output keeps the input's order.
type Window struct {
	output
	Input       Node
	PartitionBy []int
	OrderBy     []SortKey
	Calls       []WindowCall
	// Top, unless None, keeps only the first Top rows of each partition. Every
	// call is then row_number.
	Top       int64
	Unordered bool // nothing above can observe the order of the output
}

// WindowKind names a window function.
type WindowKind uint8

// The window functions, with their arguments. Counts are BIGINT columns.
const (
	WindowAggregate WindowKind = iota // Call.Func over the frame
	RowNumber
	Rank
	DenseRank
	PercentRank
	CumeDist
	Ntile      // buckets
	Lag        // value, offset, default of the value's type
	Lead       // as Lag
	FirstValue // value
	LastValue  // value
	NthValue   // value, n
)

// WindowCall is one window function. Only a WindowAggregate uses more of Call
// than Args and Offset.
type WindowCall struct {
	Call
	Kind        WindowKind
	IgnoreNulls bool // for Lag to NthValue
	Frame       Frame
}

// Frame is the rows that a window function sees. The default is spelled out:
// RANGE from UnboundedPreceding to CurrentRow.
type Frame struct {
	Range      bool // bounds count in values of the ordering rather than in rows
	Start, End Bound
}

// BoundKind says where a frame starts or ends.
type BoundKind uint8

// The kinds of bound, in frame order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Bound is one end of a frame. Only Preceding and Following use its numbers.
type Bound struct {
	Kind BoundKind
	Rows int64 // ROWS: the distance, not negative
	// Column, under RANGE, is the input column holding each row's ordering
	// value already moved by the distance, with direction applied. It has the
	// type of the single OrderBy column. Otherwise it is None.
	Column int
}

// Package physical is the plan that runs: a tree of operators that refer to the columns
// of their inputs by position. A Planner makes it from an optimised logical plan. It
// settles which side of each join is held and how its pairs are found, carries each
// column only as far as it is read, and tells each operator whether its order is required.
//
// A node means what its logical namesake does, except as stated here.
package physical

import (
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// None stands where an optional column or row limit is absent.
const None = logical.None

// Node is one operator. It may have no columns at all, and still has rows.
type Node interface {
	// Types lists the types of the output columns.
	Types() []types.Type
	// Inputs lists the nodes that this one reads.
	Inputs() []Node
	// Estimate is the number of rows that the optimiser expects.
	Estimate() float64
	// String describes this node alone, on one line.
	String() string

	columns() *output
}

// output is the columns of a node.
type output struct {
	types []types.Type
	names []string
	rows  func() float64 // most statements never ask
}

func (o *output) Types() []types.Type { return o.types }
func (o *output) Estimate() float64   { return o.rows() }
func (o *output) columns() *output    { return o }

// Scan reads a table or files.
type Scan struct {
	output
	Name    string
	Source  format.Source
	Columns []int        // of the source's schema, ascending
	Shapes  []types.Type // what is read of each
	RowIDs  bool         // a last column names each row
	// Predicates are advisory: a Filter above still checks every row.
	Predicates []format.Predicate
	Complete   bool // Predicates say everything that the Filter does
}

// Fetch appends columns of a source.
type Fetch struct {
	output
	Input   Node
	Source  format.Fetcher
	RowID   int
	Columns []int // of the source's schema
}

// Values is a list of constant rows.
type Values struct {
	output
	Rows [][]vec.Value
}

// Range is one column: Start + i*Step for i below Count.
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

// Sieve drops rows by the keys of joins above, and keeps some columns.
type Sieve struct {
	output
	Input   Node
	Tests   []SieveTest
	Columns []int
	// Scan, unless it is nil, gives the input's columns and may skip rows by the tests.
	Scan *Scan
}

// SieveTest looks for a column among the values of one key of a join's build.
type SieveTest struct {
	Column int
	Join   *Join
	Key    int // index into Join.Keys
}

// Project computes one column per expression, and has no others.
type Project struct {
	output
	Input Node
	Exprs []*expr.Expr
}

// Number appends each row's position.
type Number struct {
	output
	Input Node
}

// Unnest replaces each list column in Lists by its elements.
type Unnest struct {
	output
	Input Node
	Lists []int
}

// Aggregate gives its keys, then its calls, then with Sets the index of the set.
//
// A stream of states has the keys, a BLOB with each group's states, and with Sets
// that index too.
type Aggregate struct {
	output
	Input Node
	// RowTypes are the columns that Keys and Calls refer to: those of Input, unless that is states.
	RowTypes []types.Type
	Keys     []int
	Calls    []logical.Call
	Sets     [][]int
	// TakesStates says that Input is a stream of states, with no index of a set, in which a NULL
	// is the state of one row of NULLs. GivesStates says that the output is a stream of states.
	TakesStates, GivesStates bool
	Unordered                bool // the groups may come in any order
}

// Join holds Build in memory, or as much as fits, and streams Probe past it. Probe is
// the left side as far as Kind goes. The output is the columns ProbeOut, then BuildOut,
// then that of a mark.
type Join struct {
	output
	Kind         logical.JoinKind
	Probe, Build Node
	// Flipped has a semi, anti or mark join give rows of Build, by their partners in Probe.
	Flipped bool
	Keys    []Key
	// Ranges are comparisons that Residual also makes, by which an index narrows the pairs to test.
	Ranges   []Inequality
	Guard    *expr.Expr // over Probe's columns: a row that fails it has no partner; or nil
	Residual *expr.Expr // over all of Probe's columns, then all of Build's; or nil
	// Exhaustive has every pair tested even where one partner settles it, since a test may fail.
	Exhaustive         bool
	AsOf               *logical.AsOf
	ProbeOut, BuildOut []int
	// Ordered requires rows by Probe's position and then Build's, and unmatched rows of Build last.
	Ordered bool
	// Optional says that no error can come of Probe, so it need not run if nothing can match.
	Optional bool
}

// Key is a column of each side, of one type, that must be equal.
type Key struct {
	Probe, Build int
	NullsEqual   bool
}

// Inequality is a column of each side, of one type, of which the build's must be
// at least the probe's, or if Below is set, at most.
type Inequality struct {
	Probe, Build int
	Below        bool
}

// Sort orders its input stably, and keeps the first Limit rows unless that is None.
type Sort struct {
	output
	Input Node
	Keys  []logical.SortKey
	Limit int64
}

// Limit skips Offset rows, then keeps Count rows, or all if that is None.
type Limit struct {
	output
	Input         Node
	Offset, Count int64
}

// Union is its parts, one after another. They have the same column types.
type Union struct {
	output
	Parts []Node
}

// Window appends one column per call.
type Window struct {
	output
	Input       Node
	PartitionBy []int
	OrderBy     []logical.SortKey
	Calls       []logical.WindowCall
	Top         int64
	Unordered   bool
}

// Shared is rows that are computed when first read, and kept until the statement ends.
type Shared struct {
	Name string
	Root Node
}

// Ref reads some columns of a Shared.
type Ref struct {
	output
	Shared  *Shared
	Columns []int
}

// Recursive repeats Step. It, Anchor and each Working of it have the same columns.
type Recursive struct {
	output
	Name         string
	Query        int
	Anchor, Step Node
	Distinct     bool
}

// Working reads the last round of a Recursive.
type Working struct {
	output
	Query int
}

func (*Scan) Inputs() []Node        { return nil }
func (*Values) Inputs() []Node      { return nil }
func (*Range) Inputs() []Node       { return nil }
func (n *Filter) Inputs() []Node    { return []Node{n.Input} }
func (n *Project) Inputs() []Node   { return []Node{n.Input} }
func (n *Number) Inputs() []Node    { return []Node{n.Input} }
func (n *Unnest) Inputs() []Node    { return []Node{n.Input} }
func (n *Aggregate) Inputs() []Node { return []Node{n.Input} }
func (n *Join) Inputs() []Node      { return []Node{n.Probe, n.Build} }
func (n *Fetch) Inputs() []Node     { return []Node{n.Input} }
func (n *Sieve) Inputs() []Node     { return []Node{n.Input} }
func (n *Recursive) Inputs() []Node { return []Node{n.Anchor, n.Step} }
func (*Ref) Inputs() []Node         { return nil }
func (*Working) Inputs() []Node     { return nil }
func (n *Sort) Inputs() []Node      { return []Node{n.Input} }
func (n *Limit) Inputs() []Node     { return []Node{n.Input} }
func (n *Union) Inputs() []Node     { return n.Parts }
func (n *Window) Inputs() []Node    { return []Node{n.Input} }

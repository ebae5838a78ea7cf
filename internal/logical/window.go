package logical

import "slices"

// Window adds one column per call. Within a partition rows are seen by
// OrderBy, ties in input order. The output keeps the input's order.
type Window struct {
	Input       Node
	PartitionBy []int
	OrderBy     []SortKey
	Calls       []WindowCall
	Columns     []int // one for each call
	// Top, unless None, lets go of the rows whose rank in their partition is greater.
	// Every call is then row_number or rank.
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
	Allocate   // total, weight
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
	Groups     bool // or in sets of equal rows
	Varies     bool // a distance is not a constant
	Start, End Bound
	Exclude    Exclusion
}

// Exclusion is what a frame leaves out.
type Exclusion uint8

// The exclusions.
const (
	ExcludeNone  Exclusion = iota
	ExcludeRow             // the current one
	ExcludeGroup           // that and the rows equal to it
	ExcludeTies            // only those
)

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
	Rows int64 // ROWS and GROUPS: the distance, not negative
	// Column, under RANGE, is the input column holding each row's ordering
	// value already moved by the distance, with direction applied. It has the
	// type of the single OrderBy column. Under ROWS and GROUPS it holds a distance that
	// varies, as a BIGINT that is neither negative nor NULL. Otherwise it is None.
	Column int
}

// DefaultFrame is the frame of a window that states none.
var DefaultFrame = Frame{Range: true, Start: Bound{Kind: UnboundedPreceding, Column: None}, End: Bound{Kind: CurrentRow, Column: None}}

var windowNames = [...]string{
	RowNumber: "row_number", Rank: "rank", DenseRank: "dense_rank", PercentRank: "percent_rank", CumeDist: "cume_dist", Ntile: "ntile", Allocate: "allocate",
	Lag: "lag", Lead: "lead", FirstValue: "first_value", LastValue: "last_value", NthValue: "nth_value",
}

// WindowNamed returns WindowAggregate for any name that is not that of a window function.
func WindowNamed(name string) WindowKind {
	if name == "rank_dense" {
		return DenseRank
	}
	return WindowKind(max(0, slices.Index(windowNames[:], name)))
}

func (k WindowKind) String() string { return windowNames[k] }

// UsesFrame reports whether the function's result depends on the frame.
func (k WindowKind) UsesFrame() bool { return k == WindowAggregate || k >= FirstValue }

// SeesTies reports whether the order among equal rows can change a result.
func (c WindowCall) SeesTies() bool {
	switch c.Kind {
	case Rank, DenseRank, PercentRank, CumeDist:
		return false
	case WindowAggregate:
		return !c.Frame.Range && !c.Frame.Groups || c.FollowsPosition()
	}
	return true
}

func (c *WindowCall) visit(v Visitor) {
	c.Call.visit(v)
	optional(v.Read, &c.Frame.Start.Column)
	optional(v.Read, &c.Frame.End.Column)
}

// MapColumns returns c with every column mapped.
func (c WindowCall) MapColumns(to func(int) int) WindowCall {
	c.Call = c.copy()
	c.visit(Visitor{Read: func(id *int) { *id = to(*id) }})
	return c
}

// NewRowNumber returns a Window that numbers the rows of each partition.
func NewRowNumber(input Node, column int, partitionBy []int, orderBy []SortKey) *Window {
	return &Window{
		Input: input, PartitionBy: partitionBy, OrderBy: orderBy, Columns: []int{column}, Top: None,
		Calls: []WindowCall{{Call: Call{Filter: None}, Kind: RowNumber, Frame: DefaultFrame}},
	}
}

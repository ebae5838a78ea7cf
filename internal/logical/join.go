package logical

import "github.com/sumac/sumac/internal/expr"

// JoinKind says which rows a join keeps.
type JoinKind uint8

// The kinds of join. The last three give each left row at most once, and hide the
// right side's columns.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi // the left rows that have a partner
	Anti // those that have none
	Mark // all, with a column that says whether each has one
)

// Pairs reports whether the join's rows are pairs, with the columns of both sides.
func (k JoinKind) Pairs() bool { return k < Semi }

// KeepsLeft reports whether left rows that have no partner are in the result, or affect it.
func (k JoinKind) KeepsLeft() bool { return k != Inner && k != Right && k != Semi }

// KeepsRight reports whether right rows that have no partner are in the result.
func (k JoinKind) KeepsRight() bool { return k == Right || k == Full }

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "semi", "anti", "mark"}[k]
}

// Join pairs the rows for which every condition is true. Rows follow the left
// position, then the right; unmatched right rows come last.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	Conds       []*expr.Expr // as in a Filter
	Mark        int          // the BOOLEAN column of a Mark join, which is never NULL
	AsOf        *AsOf        // only with Inner and Left, and conditions that are all keys
	// Lateral says that Right reads columns of Left, and is computed for each of its rows.
	Lateral bool
	// Single promises that no left row has more than one partner.
	Single bool

	// The optimiser fills in the rest.
	Order Order
	// BuildLeft has the left side held and the right one streamed. The rows then
	// come in no defined order.
	BuildLeft bool
}

// AsOf narrows a join to one right row per left row: among those with equal
// keys, the nearest that is not after (or, if Forward, not before) the left
// one. Of several equally near, the last in the right side's order is taken.
type AsOf struct {
	Left, Right int  // the compared columns, of one type; NULL matches nothing
	Forward     bool // left <= right rather than left >= right
	Strict      bool // equal values do not match
}

// Sieve drops rows that will find no partner in a join above. It is advisory: it
// may keep any row.
type Sieve struct {
	Input Node
	Tests []SieveTest
}

// SieveTest says that rows are of use only if Column equals, in some row of the
// join's build side, the column Key.
type SieveTest struct {
	Column int
	Join   *Join
	Key    int
}

// Mirrored gives each comparison with its operands exchanged.
var Mirrored = map[string]string{
	"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=", NotDistinct: NotDistinct,
}

// NotDistinct is the equality under which NULL equals NULL.
const NotDistinct = "is not distinct from"

// Comparison is a condition that compares one side of a join with the other.
type Comparison struct {
	Op          string
	Left, Right *expr.Expr
}

// IsKey reports whether a hash table can find the pairs that pass.
func (c Comparison) IsKey() bool { return c.Op == "=" || c.Op == NotDistinct }

// IsRange reports whether a sorted index can.
func (c Comparison) IsRange() bool { return c.Op != "" && Mirrored[c.Op] != c.Op }

// Across recognises a comparison of one side with the other, and returns it with
// the left operand first. For any other condition, Op is empty.
func Across(cond *expr.Expr, inLeft, inRight func(int) bool) Comparison {
	if Mirrored[cond.Name] == "" {
		return Comparison{}
	}
	from := func(e *expr.Expr, side func(int) bool) bool {
		return ReadsAny(e, side) && ReadsOnly(e, side)
	}
	c := Comparison{cond.Name, cond.Args[0], cond.Args[1]}
	if !from(c.Left, inLeft) {
		c = Comparison{Mirrored[c.Op], c.Right, c.Left}
	}
	if !from(c.Left, inLeft) || !from(c.Right, inRight) {
		return Comparison{}
	}
	return c
}

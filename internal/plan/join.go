package plan

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// unknownRows is the guess for a pipe or a stream: too large to hold.
	unknownRows = 1e15
	// Exchanging the sides of a join whose order is observed costs a sort of
	// its result. It is done only to avoid holding a side this many times the
	// larger, of at least this many rows.
	resortRatio = 4
	resortRows  = 100_000
)

// estimate guesses the rows of an optimised tree. It decides only which side of
// a join is held in memory, never a result.
func estimate(n Node) float64 {
	inputs := mapSlice(n.Inputs(), estimate)
	switch n := n.(type) {
	case *Scan:
		if rows := n.Source.Rows(); rows != flow.Unknown {
			return float64(rows)
		}
		return unknownRows
	case *Values:
		return float64(len(n.Rows))
	case *Range:
		return float64(n.Count)
	case *Filter:
		return inputs[0] / 3
	case *Aggregate:
		if len(n.Keys) == 0 {
			return 1
		}
		return inputs[0] / 10
	case *Join:
		return joinedRows(inputs[0], inputs[1], len(n.LeftKeys) > 0)
	case *Sort:
		return atMost(inputs[0], n.Limit)
	case *Limit:
		return atMost(inputs[0], n.Count)
	}
	total := 0.0
	for _, rows := range inputs {
		total += rows
	}
	return total
}

func atMost(rows float64, limit int64) float64 {
	if limit == None {
		return rows
	}
	return min(rows, float64(limit))
}

// joinedRows takes a keyed join to be a lookup from the larger side.
func joinedRows(left, right float64, keyed bool) float64 {
	if keyed {
		return max(left, right)
	}
	return min(left*right, unknownRows)
}

func worthSwapping(left, right float64, ordered bool) bool {
	if ordered {
		return right > left*resortRatio && right > resortRows
	}
	return right > left
}

// definedBy tells the columns that come from n.
func definedBy(n Node) func(id int) bool {
	set := map[int]bool{}
	eachColumn(n, func(id int) { set[id] = true })
	return func(id int) bool { return set[id] }
}

func eachColumn(n Node, visit func(id int)) {
	for _, id := range n.columns().ids {
		visit(id)
	}
	for _, input := range n.Inputs() {
		eachColumn(input, visit)
	}
}

// across recognises a comparison of one side with the other, and returns it
// with the left operand first.
func across(cond *expr.Expr, inLeft, inRight func(int) bool) (op string, l, r *expr.Expr, ok bool) {
	if mirrored[cond.Name] == "" || cond.Args[0].Type.Kind == types.List {
		return "", nil, nil, false
	}
	from := func(e *expr.Expr, side func(int) bool) bool { return len(references(e)) > 0 && readsOnly(e, side) }
	op, l, r = cond.Name, cond.Args[0], cond.Args[1]
	if !from(l, inLeft) {
		op, l, r = mirrored[op], r, l
	}
	return op, l, r, from(l, inLeft) && from(r, inRight)
}

// joinKeys separates the equalities between two sides. One that can fail is
// evaluated on every row of a side, so it is a key only if there is no other.
func joinKeys(conds []*expr.Expr, inLeft, inRight func(int) bool) (keys, rest []*expr.Expr) {
	isKey := func(c *expr.Expr) bool {
		op, _, _, ok := across(c, inLeft, inRight)
		return ok && (op == "=" || op == "is not distinct from")
	}
	if keys, rest = partition(conds, func(c *expr.Expr) bool { return !c.CanFail() && isKey(c) }); keys != nil {
		return keys, rest
	}
	return partition(conds, isKey)
}

// hashJoin joins two optimised trees.
func (b *binder) hashJoin(kind JoinKind, left, right Node, inLeft, inRight func(int) bool, keys, residual []*expr.Expr) *Join {
	j := &Join{Kind: kind}
	lx, rx := extension{b: b}, extension{b: b}
	for _, key := range keys {
		op, l, r, _ := across(key, inLeft, inRight)
		ls, rs := []*expr.Expr{l}, []*expr.Expr{r}
		if op != "=" {
			if ls, rs = nullSafe(l), nullSafe(r); ls == nil || rs == nil {
				residual = append(residual, key)
				continue
			}
		}
		j.LeftKeys, j.RightKeys = append(j.LeftKeys, mapSlice(ls, lx.column)...), append(j.RightKeys, mapSlice(rs, rx.column)...)
	}
	if j.Left, j.Right = lx.over(left), rx.over(right); len(residual) > 0 {
		j.Residual = expr.And(residual...)
	}
	return j
}

// nullSafe returns two keys, never NULL, that are equal where e is not
// distinct; or nil if e's type has no such keys.
func nullSafe(e *expr.Expr) []*expr.Expr {
	isNull, err1 := expr.Call("is null", e.Offset, e)
	value, err2 := expr.Call("coalesce", e.Offset, e, expr.Const(vec.Value{Type: e.Type}))
	if err1 != nil || err2 != nil || e.Type.Kind == types.Null {
		return nil
	}
	return []*expr.Expr{isNull, value}
}

// swap exchanges the sides of a join.
func (j *Join) swap() {
	j.Left, j.Right, j.LeftKeys, j.RightKeys = j.Right, j.Left, j.RightKeys, j.LeftKeys
	j.Kind = [...]JoinKind{Inner: Inner, Left: Right, Right: Left, Full: Full}[j.Kind]
}

// numberRows gives each tree a row number, and returns the keys that put the
// trees' join, made in any order, back in the order of the list.
func (b *binder) numberRows(trees []Node) (keys []SortKey) {
	for i, n := range trees {
		id := b.newColumn("row", bigint)
		trees[i], keys = &Number{output: output{ids: []int{id}}, Input: n}, append(keys, SortKey{Column: id})
	}
	return keys
}

func sortBy(n Node, keys []SortKey) Node {
	if keys == nil {
		return n
	}
	return &Sort{Input: n, Keys: keys, Limit: None}
}

func (b *binder) optimizeJoin(n *Join, conds []*expr.Expr, ordered bool) Node {
	if n.Kind == Inner && n.AsOf == nil {
		return b.innerJoins(n, conds, ordered)
	}
	inLeft, inRight := definedBy(n.Left), definedBy(n.Right)
	var toLeft, toRight, on []*expr.Expr
	if n.AsOf != nil {
		j := *n
		toLeft, conds = movable(conds, inLeft)
		j.Left, j.Right = b.optimize(n.Left, toLeft, ordered), b.optimize(n.Right, nil, true)
		return filter(&j, conds...)
	}
	// WHERE may thin the side whose rows are all kept, and ON the other.
	switch on = safeFirst(conjuncts(n.Residual)); n.Kind {
	case Left:
		toLeft, conds = movable(conds, inLeft)
		toRight, on = movable(on, inRight)
	case Right:
		toRight, conds = movable(conds, inRight)
		toLeft, on = movable(on, inLeft)
	}
	sides := []Node{b.optimize(n.Left, toLeft, ordered), b.optimize(n.Right, toRight, ordered)}
	swap := worthSwapping(estimate(sides[0]), estimate(sides[1]), ordered)
	var restore []SortKey
	if swap && ordered {
		restore = b.numberRows(sides)
	}
	keys, residual := joinKeys(on, inLeft, inRight)
	j := b.hashJoin(n.Kind, sides[0], sides[1], inLeft, inRight, keys, residual)
	if swap {
		j.swap()
	}
	return sortBy(filter(j, conds...), restore)
}

// flatten lists the tables and the conditions of a run of inner joins.
func flatten(n Node) (tables []Node, conds []*expr.Expr) {
	j, ok := n.(*Join)
	if !ok || j.Kind != Inner || j.AsOf != nil {
		return []Node{n}, nil
	}
	tables, conds = flatten(j.Left)
	right, more := flatten(j.Right)
	return append(tables, right...), append(append(conds, more...), conjuncts(j.Residual)...)
}

// joinStep adds one table to those joined so far.
type joinStep struct {
	table          int
	keys, residual []*expr.Expr
	swap           bool // the new table is streamed, and the rest held
}

// innerJoins joins tables in the order written, except that a table with no
// equality to those before it waits until it has one.
func (b *binder) innerJoins(n *Join, above []*expr.Expr, ordered bool) Node {
	tables, conds := flatten(n)
	conds = safeFirst(append(conds, above...))
	owner := map[int]int{}
	for i, t := range tables {
		eachColumn(t, func(id int) { owner[id] = i })
	}
	own := make([][]*expr.Expr, len(tables))
	conds = keep(conds, func(c *expr.Expr) bool {
		owners := slices.Compact(mapSlice(references(c), func(id int) int { return owner[id] }))
		if c.CanFail() || len(owners) > 1 {
			return true
		}
		i := append(owners, 0)[0]
		own[i] = append(own[i], c)
		return false
	})
	for i, t := range tables {
		tables[i] = b.optimize(t, own[i], ordered)
	}

	steps, conds := joinOrder(tables, owner, conds, ordered)
	var restore []SortKey
	for i, s := range steps {
		if ordered && restore == nil && (s.swap || s.table != i+1) {
			restore = b.numberRows(tables)
		}
	}
	node := tables[0]
	for _, s := range steps {
		inRight := func(id int) bool { return owner[id] == s.table }
		j := b.hashJoin(Inner, node, tables[s.table], func(id int) bool { return !inRight(id) }, inRight, s.keys, s.residual)
		if s.swap {
			j.swap()
		}
		node = j
	}
	return sortBy(filter(node, conds...), restore)
}

// joinOrder deals the conditions out to steps, and returns those left for the end.
func joinOrder(tables []Node, owner map[int]int, conds []*expr.Expr, ordered bool) (steps []joinStep, rest []*expr.Expr) {
	joined := make([]bool, len(tables))
	joined[0] = true
	isJoined := func(id int) bool { return joined[owner[id]] }
	rows := estimate(tables[0])
	for len(steps) < len(tables)-1 {
		s := joinStep{table: nextTable(joined, owner, conds)}
		s.keys, conds = joinKeys(conds, isJoined, func(id int) bool { return owner[id] == s.table })
		joined[s.table] = true
		s.residual, conds = movable(conds, isJoined)
		more := estimate(tables[s.table])
		s.swap = worthSwapping(rows, more, ordered)
		rows = joinedRows(rows, more, s.keys != nil)
		steps = append(steps, s)
	}
	return steps, conds
}

// nextTable picks the first table that an equality ties to the joined ones, or
// else the first that is left.
func nextTable(joined []bool, owner map[int]int, conds []*expr.Expr) int {
	next := len(joined)
	for _, c := range conds {
		op, _, r, ok := across(c, func(id int) bool { return joined[owner[id]] }, func(id int) bool { return !joined[owner[id]] })
		if !ok || op != "=" && op != "is not distinct from" {
			continue
		}
		if t := owner[references(r)[0]]; readsOnly(r, func(id int) bool { return owner[id] == t }) {
			next = min(next, t)
		}
	}
	if next == len(joined) {
		return slices.Index(joined, false)
	}
	return next
}

package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
)

// deriveFromGroups computes once a group what follows from its other keys or sums.
//
//	Aggregate by ip, ip - 1                  →      Project ip - 1
//	                                                  Aggregate by ip
//
//	Aggregate sum(x + 1), sum(x + 2), …      →      Project sum(x + 1) + 1 * count(x + 1), …
//	                                                  Aggregate sum(x + 1), count(x + 1)
//
// What would fail for a row still fails, though another error may now come first.
func deriveFromGroups(o *optimizer) {
	changed := false
	var visit func(logical.Node) logical.Node
	visit = func(node logical.Node) logical.Node {
		n, ok := logical.MapInputs(node, visit).(*logical.Aggregate)
		if !ok || n.Sets != nil || n.Phase != logical.Whole {
			return node
		}
		below, ok := n.Input.(*logical.Project)
		if !ok {
			return node
		}
		above := &logical.Project{Input: n}
		o.dropDependentKeys(n, definitions(below), above)
		if o.shiftSums(n, definitions(below), above); above.Columns == nil {
			return node
		}
		changed = true
		return above
	}
	if o.KeyOrder || o.Split {
		return
	}
	if o.rewrite(visit); changed {
		pruneColumns(o)
	}
}

func (o *optimizer) dropDependentKeys(n *logical.Aggregate, define func(int) *expr.Expr, above *logical.Project) {
	var keys, columns []int
	var read *logical.Set
	for i, id := range n.Keys {
		// Only a key that follows from earlier ones has no say in the order.
		known := n.Keys[:i]
		if n.Unordered {
			known = n.Keys
		}
		e := define(id)
		follows := e != nil && !e.Volatile() && logical.ExactKey(e.Type) && (len(keys) > 0 || i+1 < len(n.Keys)) &&
			logical.ReadsOnly(e, func(k int) bool { return slices.Contains(known, k) && logical.ExactKey(o.Type(k)) })
		if follows && o.CanFail(e) { // it must still be computed, and for every group
			if read == nil {
				read = o.columnsRead()
			}
			follows = n.Unordered && read.Has(n.KeyColumns[i])
		}
		if !follows {
			keys, columns = append(keys, id), append(columns, n.KeyColumns[i])
			continue
		}
		above.Columns = append(above.Columns, n.KeyColumns[i])
		above.Exprs = append(above.Exprs, logical.Substitute(e, func(k int) *expr.Expr { return o.Col(n.KeyColumns[slices.Index(n.Keys, k)]) }))
	}
	n.Keys, n.KeyColumns = keys, columns
}

// columnsRead returns the columns that any node reads, or that the plan gives.
func (o *optimizer) columnsRead() *logical.Set {
	read := logical.SetOf(o.Output)
	o.eachTree(func(root *logical.Node) {
		logical.Walk(*root, func(n logical.Node) { logical.EachRead(n, func(id int) { read.Add(id) }) })
	})
	return &read
}

// A shiftedSum is a call that sums an integer plus a constant.
type shiftedSum struct {
	call int
	by   int64
}

// shiftSums keeps, of the sums of one integer plus different constants, those with the
// least and the greatest. A row that overflows for any constant does for one of the two.
func (o *optimizer) shiftSums(n *logical.Aggregate, define func(int) *expr.Expr, above *logical.Project) {
	var terms logical.ExprList
	var families [][]shiftedSum
	for i, c := range n.Calls {
		if c.Func.Name != "sum" || c.Distinct || c.Filter != logical.None {
			continue
		}
		if term, by, ok := shifted(define(c.Args[0])); ok {
			at := terms.Add(term)
			if at == len(families) {
				families = append(families, nil)
			}
			families[at] = append(families[at], shiftedSum{i, by})
		}
	}
	var derived logical.Set
	for _, sums := range families {
		typeOf := func(s shiftedSum) types.Type { return o.Type(n.Calls[s.call].Args[0]) }
		if len(sums) < 4 || slices.ContainsFunc(sums, func(s shiftedSum) bool { return typeOf(s) != typeOf(sums[0]) }) {
			continue
		}
		seq.SortFunc(sums, func(a, b shiftedSum) int { return int(a.by - b.by) })
		least := sums[0]
		sum, count := o.Col(n.CallColumns[least.call]), o.addCall(n, "count", logical.None, n.Calls[least.call].Args[0])
		count = o.check(expr.Cast(count, sum.Type, 0))
		for _, s := range sums[1 : len(sums)-1] {
			derived.Add(s.call)
			above.Columns = append(above.Columns, n.CallColumns[s.call])
			above.Exprs = append(above.Exprs, o.call("+", sum, o.call("*", count, logical.Integer(s.by-least.by))))
		}
		o.Unsorted = true
	}
	kept := seq.Keep(seq.Ints(len(n.Calls)), derived.Lacks)
	n.Calls, n.CallColumns = seq.Pick(n.Calls, kept), seq.Pick(n.CallColumns, kept)
}

// shifted recognises an integer of up to 64 bits plus or minus a constant of up to 32.
func shifted(e *expr.Expr) (term *expr.Expr, by int64, ok bool) {
	if e == nil || e.Name != "+" && e.Name != "-" || len(e.Args) != 2 || !e.Type.IsInteger() || e.Type.Kind == types.HugeInt || e.Volatile() {
		return nil, 0, false
	}
	term, constant := e.Args[0], e.Args[1]
	if e.Name == "+" && term.Op == expr.OpConst {
		term, constant = constant, term
	}
	if constant.Op != expr.OpConst || constant.Value.Null || !term.Type.IsInteger() {
		return nil, 0, false
	}
	if by = constant.Value.Int.Int64(); e.Name == "-" {
		by = -by
	}
	return term, by, by == int64(int32(by))
}

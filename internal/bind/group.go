package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
)

// maxSets bounds the grouping sets of a query: a CUBE of twelve keys.
const maxSets = 1 << 12

// grouping is the part of a block that becomes an Aggregate.
type grouping struct {
	grouped   bool
	keys      logical.ExprList
	keyIDs    []int
	inKeys    map[int]bool // the input columns that the keys read
	sets      [][]int      // nil unless there are several
	setID     int
	spellings []spelling // of the keys that have a collation
	dedupes   bool       // this grouping is a SELECT DISTINCT

	inputs  *extension // what the keys and calls read
	calls   []logical.Call
	callIDs []int
	callsOn map[[2]int][]int // indexes of calls, by first argument and filter

	// In a PIVOT, calls see only the rows of cell, and rows that fail guard are
	// in no cell and must raise no error. Either may be nil.
	cell, guard *expr.Expr
}

// addKey returns the index of a key.
func (k *block) addKey(e *expr.Expr) int {
	i := k.keys.Add(e)
	if i < len(k.keyIDs) {
		return i
	}
	k.keyIDs = append(k.keyIDs, k.define(e))
	if k.inKeys == nil {
		k.inKeys = map[int]bool{}
	}
	for _, id := range logical.References(e) {
		k.inKeys[id] = true
	}
	return i
}

func (k *block) groupByItems() {
	k.grouped = true
	for _, it := range k.items {
		k.addKey(it.expr)
	}
}

// groupByAll takes as keys the items that read input columns and nothing else.
func (k *block) groupByAll() {
	for _, it := range k.items {
		if ids := logical.References(it.expr); len(ids) > 0 && slices.Max(ids) < k.local {
			k.grouped = true
			k.addKey(it.expr)
		}
	}
}

// groupBy binds the elements of GROUP BY, whose sets multiply.
func (k *block) groupBy(elements []sql.Grouping) error {
	if elements == nil {
		return nil
	}
	k.grouped = true
	sets := [][]int{nil}
	for _, g := range elements {
		factor, err := k.groupingSets(g)
		if err != nil {
			return err
		}
		if len(sets)*len(factor) > maxSets {
			return tooManySets(g.Offset)
		}
		var product [][]int
		for _, a := range sets {
			for _, b := range factor[:len(factor)-1] {
				product = append(product, slices.Concat(a, b))
			}
			product = append(product, append(a, factor[len(factor)-1]...))
		}
		sets = product
		if k.spent += len(sets); k.spent > budget || len(k.keyIDs) > sql.MaxColumns {
			return sql.TooWide(g.Offset)
		}
	}
	if len(sets) > 1 && k.spellings != nil {
		return fault.New(fault.Unsupported, "COLLATE is not supported with grouping sets").At(elements[0].Offset)
	} else if len(sets) > 1 {
		k.sets = seq.Map(sets, func(set []int) []int { return slices.Compact(slices.Sorted(slices.Values(set))) })
		k.setID = k.New("set", bigint)
	}
	return nil
}

func tooManySets(offset int) error {
	return fault.New(fault.Limit, "more grouping sets than the limit of %d", maxSets).At(offset)
}

// groupingSets expands one element. ROLLUP and CUBE go from the finest set to
// the grand total, as the standard writes them out.
func (k *block) groupingSets(g sql.Grouping) ([][]int, error) {
	if g.Kind == sql.Keys {
		set, err := seq.MapErr(g.Keys, k.groupKey)
		return [][]int{set}, err
	}
	var parts [][]int
	for _, p := range g.Parts {
		sets, err := k.groupingSets(p)
		if err != nil {
			return nil, err
		}
		if parts = append(parts, sets...); len(parts) > maxSets || g.Kind == sql.Cube && 1<<len(parts) > maxSets {
			return nil, tooManySets(g.Offset)
		}
	}
	var sets [][]int
	switch g.Kind {
	case sql.Rollup:
		for n := len(parts); n >= 0; n-- {
			sets = append(sets, slices.Concat(parts[:n]...))
		}
	case sql.Cube:
		for omit := range 1 << len(parts) {
			var set []int
			for i, p := range parts {
				if omit>>(len(parts)-1-i)&1 == 0 {
					set = append(set, p...)
				}
			}
			sets = append(sets, set)
		}
	default:
		sets = parts
	}
	return sets, nil
}

func (k *block) groupKey(e *sql.Expr) (int, error) {
	const clause = "GROUP BY"
	it, err := k.ordinal(e, clause)
	if err != nil {
		return 0, err
	}
	if it == nil {
		it = &item{syntax: e, offset: e.Offset}
	} else {
		defer k.repeat()()
	}
	if isCollate(it.syntax) {
		return k.groupCollated(it.syntax)
	}
	key, err := k.item(*it, place{name: clause})
	if err != nil {
		return 0, err
	}
	return k.addKey(key), nil
}

// groupingBits is grouping(a, b, ...): a bit for each key, set in the rows that
// total over it.
func (k *block) groupingBits(e *sql.Expr, p place) (*expr.Expr, error) {
	if !p.aggregates {
		return nil, notHere("grouping()", p, e.Offset)
	}
	if len(e.Args) == 0 || len(e.Args) > 63 {
		return nil, fault.New(fault.Type, "grouping takes 1 to 63 keys").At(e.Offset)
	}
	keys, err := seq.MapErr(e.Args, func(arg *sql.Expr) (int, error) {
		key, err := k.expr(arg, place{name: "grouping()"})
		if err != nil {
			return 0, err
		}
		i := k.keys.Find(key)
		if i == logical.None {
			err = fault.New(fault.Name, "grouping takes keys of GROUP BY, and %s is not one", arg).At(arg.Offset)
		}
		return i, err
	})
	if err != nil || k.sets == nil {
		return logical.Integer(0), err
	}
	var arms []*expr.Expr
	for n, set := range k.sets {
		bits := 0
		for _, key := range keys {
			if bits <<= 1; !slices.Contains(set, key) {
				bits++
			}
		}
		is, err := k.call("=", e.Offset, k.Col(k.setID), logical.Integer(n))
		if err != nil {
			return nil, err
		}
		arms = append(arms, is, logical.Integer(bits))
	}
	k.spent += len(arms)
	return k.call("case", e.Offset, arms...)
}

// buildAggregate groups the input, and restates the later clauses over the groups.
func (k *block) buildAggregate(input logical.Node) (logical.Node, error) {
	var err error
	k.eachLateExpr(func(e **expr.Expr) {
		if *e != nil && err == nil {
			*e, err = k.overGroups(*e)
		}
	})
	a := &logical.Aggregate{
		Keys: seq.Map(k.keys.Exprs, k.inputs.Column), KeyColumns: slices.Clone(k.keyIDs),
		Calls: slices.Clone(k.calls), CallColumns: slices.Clone(k.callIDs), Sets: k.sets, Set: k.setID,
	}
	a.Input = k.inputs.Over(input)
	return a, err
}

// eachLateExpr visits the expressions that are evaluated after grouping.
func (k *block) eachLateExpr(visit func(**expr.Expr)) {
	for i := range k.items {
		visit(&k.items[i].expr)
	}
	visit(&k.having)
	visit(&k.qualify)
	for i := range k.order {
		visit(&k.order[i].expr)
	}
	for i := range k.distinctOn {
		visit(&k.distinctOn[i])
	}
	for i := range k.unnests.Exprs {
		visit(&k.unnests.Exprs[i])
	}
	for _, w := range k.windows {
		w.eachExpr(visit)
	}
}

// overGroups replaces the keys inside e by the Aggregate's columns.
func (k *block) overGroups(root *expr.Expr) (*expr.Expr, error) {
	var err error
	e := root.Rewrite(func(e *expr.Expr) *expr.Expr {
		// A constant inside an expression is not a mention of an equal key.
		if i := k.keys.Find(e); i != logical.None && (e.Op != expr.OpConst || e == root) {
			return k.Col(k.keyIDs[i])
		}
		if i := slices.IndexFunc(k.spellings, func(s spelling) bool { return expr.Equal(s.text, e) }); i >= 0 {
			return k.spellings[i].least
		}
		switch {
		case e.Op != expr.OpColumn || e.Column >= k.local || e.Column < k.first || err != nil:
		case k.dedupes:
			err = fault.New(fault.Name, "with DISTINCT, ORDER BY can use only the selected columns, not %q", k.Label(e.Column)).At(e.Offset)
		default:
			k.ungrouped(e.Column)
			err = fault.New(fault.Name, "column %q must be in GROUP BY or inside an aggregate such as any_value", k.Label(e.Column)).At(e.Offset)
		}
		return nil
	})
	return e, err
}

package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
)

// aggregateEagerly groups one side of a join before the join, by whatever is read of it
// above, and merges those states afterwards. Exact states merge to the same bits in any
// grouping, so this holds for sums of floats too.
//
//	Aggregate sum(x) by c.name, c.city        Aggregate, merging states, by c.name, c.city
//	  Join on s.customer = c.id          →      Join on s.customer = c.id
//	    Scan s                                    Aggregate, states of sum(x), by s.customer
//	    Scan c                                      Scan s
//	                                              Scan c
func aggregateEagerly(o *optimizer) { o.rewrite(o.eager) }

func (o *optimizer) eager(node logical.Node) logical.Node {
	n, ok := logical.MapInputs(node, o.eager).(*logical.Aggregate)
	if !ok || len(n.Keys) == 0 || slices.ContainsFunc(n.Calls, func(c logical.Call) bool { return c.Distinct || c.Func.Ordered || !c.Func.Bounded() }) {
		return node
	}
	if slices.ContainsFunc(n.Keys, func(id int) bool { return o.Type(id).Kind == types.Interval }) {
		return n // such a key has a state of its own
	}
	e := &eagerPlan{optimizer: o, top: n, below: &n.Input}
	for _, c := range n.Calls {
		c.MapColumns(func(id int) int { e.args.Add(id); return id })
	}
	e.above.Add(n.Keys...)
	if project, ok := n.Input.(*logical.Project); ok && !e.splitProject(project) {
		return n
	}
	if !isJoin(*e.below) && topJoin(*e.below) == nil {
		return n
	}
	rows := o.estimate.rows(n.Input)
	e.finalCost = o.groupCost(n.Keys, rows)
	e.least = rows * e.finalCost * 0.7 // an estimate must be well ahead to be believed
	if e.search(e.below, e.above, rows, 0); e.at != nil {
		e.apply()
	}
	return n
}

type eagerPlan struct {
	*optimizer
	top       *logical.Aggregate
	below     *logical.Node // the joins
	args      logical.Set   // the columns of those that the calls need
	above     logical.Set   // and those that the keys need
	project   *logical.Project
	moved     []int // its expressions that the calls need
	finalCost float64

	// The best place so far.
	least float64
	at    *logical.Node
	keys  []int
	joins []*logical.Join // above it
	path  []*logical.Join
}

// splitProject tells the expressions of the calls, which move below the join, from those of the keys.
func (e *eagerPlan) splitProject(n *logical.Project) bool {
	var args, above logical.Set
	for _, id := range e.args.List() {
		if i := slices.Index(n.Columns, id); i < 0 {
			args.Add(id)
		} else if e.moved = append(e.moved, i); e.CanFail(n.Exprs[i]) || e.above.Has(id) {
			return false
		} else {
			args.Add(logical.References(n.Exprs[i])...)
		}
	}
	for _, id := range e.above.List() {
		if i := slices.Index(n.Columns, id); i < 0 {
			above.Add(id)
		} else {
			above.Add(logical.References(n.Exprs[i])...)
		}
	}
	e.args, e.above, e.project, e.below = args, above, n, &n.Input
	return true
}

// groupCost is about what it costs, for each row, to group by some columns.
func (o *optimizer) groupCost(keys []int, rows float64) float64 {
	const direct, packed, wide, perText = 2.0, 12.0, 25.0, 20.0
	slots, texts := 1.0, 0.0
	for _, id := range keys {
		s := o.estimate.of(id)
		switch t := o.Type(id); {
		case t.IsBytes() && !s.coded && s.origin > rows, t.IsFloat(), t.IsNested():
			texts++
		case s.ranged && !t.IsBytes():
			slots *= s.hi - s.lo + 1
		default:
			slots *= s.distinct
		}
	}
	switch {
	case texts > 0 || slots > 1<<63:
		return wide + perText*texts + 2*float64(len(keys))
	case slots > rows:
		return packed + float64(len(keys))
	}
	return direct + 3*slots/(slots+nearRows) + float64(len(keys))/2
}

// search considers each side on the way down that has all that the calls need. The joins
// above it cost so much for each of its rows, and make so many rows in all.
func (e *eagerPlan) search(slot *logical.Node, read logical.Set, total, joining float64) {
	stateCost := float64(60 + 150*len(e.top.Calls)) // of encoding one and merging it
	node := *slot
	if e.path != nil {
		keys := seq.Keep(logical.Visible(node), read.Has)
		rows := e.estimate.rows(node)
		groups := e.estimate.groups(keys, rows)
		fanout := total / rows
		cost := rows*e.groupCost(keys, rows) + groups*(stateCost+fanout*e.finalCost) - (rows-groups)*joining
		exact := !slices.ContainsFunc(keys, func(id int) bool { return !logical.ExactKey(e.Type(id)) })
		if cost < e.least && keys != nil && exact && 2*groups <= rows {
			e.least, e.at, e.keys, e.joins = cost, slot, keys, slices.Clone(e.path)
		}
	}
	read = logical.SetOf(read.List())
	logical.EachRead(node, func(id int) { read.Add(id) })
	switch n := node.(type) {
	case *logical.Filter:
		if topJoin(n) != nil && !e.NodeCanFail(n) {
			e.search(&n.Input, read, total, joining)
		}
	case *logical.Join:
		if n.AsOf != nil || e.NodeCanFail(n) {
			return
		}
		e.path = append(e.path, n)
		for _, side := range []*logical.Node{&n.Left, &n.Right} {
			padded, built := n.Kind.KeepsRight(), n.BuildLeft
			if side == &n.Right {
				padded, built = n.Kind.KeepsLeft(), !n.BuildLeft
			}
			visible := side == &n.Left || n.Kind.Pairs()
			if has := logical.Defined(*side); visible && (!padded || e.moved == nil) && !slices.ContainsFunc(e.args.List(), has.Lacks) {
				cost := joinCost(1, e.estimate.rows(n.Right), 1) - e.estimate.rows(n.Right)*buildCost
				if built {
					cost = buildCost
				}
				e.search(side, read, total, joining+cost)
			}
		}
		e.path = e.path[:len(e.path)-1]
		if len(e.path) == 0 {
			e.path = nil
		}
	}
}

func (e *eagerPlan) apply() {
	input := *e.at
	if p := e.project; p != nil {
		input = logical.NewProject(input, seq.Pick(p.Columns, e.moved), seq.Pick(p.Exprs, e.moved))
		stay := seq.Keep(seq.Ints(len(p.Columns)), func(i int) bool { return !slices.Contains(e.moved, i) })
		p.Columns, p.Exprs = seq.Pick(p.Columns, stay), seq.Pick(p.Exprs, stay)
	}
	partial := &logical.Aggregate{Input: input, Keys: e.keys, KeyColumns: seq.Map(e.keys, e.Twin), Calls: e.top.Calls}
	if !slices.ContainsFunc(e.joins, func(j *logical.Join) bool { return j.Order != logical.Unordered }) {
		e.unsort(partial)
	}
	if len(partial.Calls) > 0 {
		partial.Phase, partial.State = logical.Partial, e.New("states", types.Of(types.Blob))
		e.top.Phase, e.top.State = logical.Final, partial.State
	}
	// The nodes above read the groups' keys in place of the rows'.
	*e.at = logical.OneRow()
	keys, index := logical.SetOf(e.keys), seq.Indexer(e.keys)
	logical.Walk(e.top, func(n logical.Node) {
		logical.MapReads(n, func(id int) int {
			if keys.Has(id) {
				return partial.KeyColumns[index(id)]
			}
			return id
		})
	})
	*e.at = partial
	shrink := e.estimate.rows(partial) / e.estimate.rows(input)
	for _, j := range slices.Backward(e.joins) {
		rows := e.estimate.note(j, e.estimate.rows(j)*shrink)
		left, right := e.estimate.rows(j.Left), e.estimate.rows(j.Right)
		if j.Order == logical.Unordered {
			j.BuildLeft = joinCost(right, left, rows) < joinCost(left, right, rows)
		}
	}
}

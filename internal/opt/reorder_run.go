package opt

import (
	"math/bits"
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// tables is a set of the tables of a run, a bit for each.
type tables uint64

// mostTables is the longest run. Any tables before those are a run of their own.
const mostTables = 64

func (s tables) first() int           { return bits.TrailingZeros64(uint64(s)) }
func (s tables) single() bool         { return s&(s-1) == 0 }
func (s tables) within(t tables) bool { return s&^t == 0 }

// A run is tables that can be joined in many orders, and the conditions among them.
type run struct {
	reorderer
	order   logical.Order
	tables  []*table
	classes []class
	conds   []condition // all but the equalities that classes stand for
	// linked has, for each table, those that it may be joined to, and keyed those that an equality ties it to.
	linked, keyed []tables
	iterating     tables // those that have other rows in each round of a Recursive
	keys          []keyPair
}

// A table is one input of a run.
type table struct {
	node    logical.Node
	columns logical.Set
	rows    float64
	single  bool // it has at most one row for each of those written before it
	// join, unless it is nil, is the left, semi, anti or mark join of which the table is
	// the right side. It can then only be joined by itself, to a side that has all it needs.
	join  *logical.Join
	needs tables
	keys  []keyPair
	share float64 // of the pairs that pass its other conditions
}

// A class is columns that are all equal, at most one of each table.
type class struct {
	tables  tables
	columns []int // by table
}

type condition struct {
	*expr.Expr
	tables tables
	share  float64
	finds  bool // it spares testing every pair
}

func newRun(r reorderer, root logical.Node, order logical.Order) *run {
	u := &run{reorderer: r, order: order}
	conds := u.gather(root, mostTables, false)
	u.linked, u.keyed = make([]tables, len(u.tables)), make([]tables, len(u.tables))
	own, equal := make([][]*expr.Expr, len(u.tables)), []keyPair(nil)
	extensions := seq.Map(u.tables, func(*table) *logical.Extension { return r.Extend() })
	var dependent tables
	for i, t := range u.tables {
		if t.join != nil {
			dependent |= 1 << i
		}
	}
	for _, c := range r.conjuncts(conds...) {
		reads := u.tablesOf(c)
		switch {
		case reads.single() && reads&dependent == 0:
			i := reads.first() % mostTables // a constant goes to the first
			own[i] = append(own[i], c)
		case c.Name == "=" && reads&dependent == 0 && bits.OnesCount64(uint64(reads)) == 2 && u.tablesOf(c.Args[0]).single() && u.tablesOf(c.Args[1]).single():
			operands := seq.Map(c.Args, func(e *expr.Expr) int {
				i := u.tablesOf(e).first()
				id := extensions[i].Column(e)
				u.tables[i].columns.Add(id)
				return id
			})
			equal = append(equal, keyPair{operands[0], operands[1]})
		default:
			u.conds = append(u.conds, condition{Expr: c, tables: reads})
		}
	}
	alike := u.classify(equal)
	for i, t := range u.tables {
		t.node = r.inOrder(logical.NewFilter(t.node, own[i]...))
		t.node = logical.NewFilter(extensions[i].Over(t.node), alike[i]...)
		if t.rows, t.columns = r.estimate.rows(t.node), logical.Defined(t.node); t.join != nil && t.join.Kind == logical.Mark {
			t.columns.Add(t.join.Mark)
			r.estimate.set(t.join.Mark, anyValues(2))
		}
		if logical.Iterates(t.node) {
			u.iterating |= 1 << i
		}
	}
	u.link(dependent)
	return u
}

// gather lists up to room tables in the order written, and returns their conditions.
func (u *run) gather(node logical.Node, room int, single bool) []*expr.Expr {
	if room < 2 || !u.inRun(node) {
		u.tables = append(u.tables, &table{node: node, columns: logical.Defined(node), single: single})
		return nil
	}
	if n, ok := node.(*logical.Filter); ok {
		return append(u.gather(n.Input, room, single), n.Conds...)
	}
	n, before := node.(*logical.Join), len(u.tables)
	conds := u.gather(n.Left, room-1, false)
	if n.Kind == logical.Inner {
		return slices.Concat(conds, u.gather(n.Right, room-len(u.tables)+before, n.Single), n.Conds)
	}
	t := &table{node: n.Right, columns: logical.Defined(n.Right), join: n, single: n.Single || !n.Kind.Pairs()}
	if u.tables = append(u.tables, t); n.Kind == logical.Mark {
		t.columns.Add(n.Mark)
	}
	return conds
}

func (u *run) tableOf(id int) int {
	return slices.IndexFunc(u.tables, func(t *table) bool { return t.columns.Has(id) })
}

func (u *run) tablesOf(e *expr.Expr) (s tables) {
	logical.EachColumn(e, func(id int) { s |= 1 << u.tableOf(id) })
	return s
}

// classify makes the classes of some equal columns. It returns, for each table, the
// equalities that follow among its own.
func (u *run) classify(equal []keyPair) [][]*expr.Expr {
	var ids []int
	for _, k := range equal {
		ids = append(ids, k.left, k.right)
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	sets, index := newUnionFind(len(ids)), seq.Indexer(ids)
	for _, k := range equal {
		sets.join(index(k.left), index(k.right))
	}
	alike, classOf := make([][]*expr.Expr, len(u.tables)), map[int]int{}
	for i, id := range ids {
		number, ok := classOf[sets.find(i)]
		if !ok {
			number, classOf[sets.find(i)] = len(u.classes), len(u.classes)
			u.classes = append(u.classes, class{columns: make([]int, len(u.tables))})
		}
		if c, t := &u.classes[number], u.tableOf(id); c.tables>>t&1 != 0 {
			alike[t] = append(alike[t], u.call("=", u.Col(c.columns[t]), u.Col(id)))
		} else {
			c.tables, c.columns[t] = c.tables|1<<t, id
		}
	}
	return alike
}

// link works out which tables may be joined to which. Any two may be if no chain of
// conditions leads from one to the other.
func (u *run) link(dependent tables) {
	parts := newUnionFind(len(u.tables))
	tie := func(links []tables, s tables) {
		for rest := s; rest != 0; rest &= rest - 1 {
			if links[rest.first()] |= s; s&dependent == 0 && bits.OnesCount64(uint64(s)) == 2 {
				parts.join(rest.first(), s.first())
			}
		}
	}
	for _, c := range u.classes {
		for rest := c.tables; rest != 0; rest &= rest - 1 {
			u.linked[rest.first()] |= c.tables
			u.keyed[rest.first()] |= c.tables
			parts.join(rest.first(), c.tables.first())
		}
	}
	for i := range u.conds {
		c := &u.conds[i]
		c.share = u.estimate.share(c.Expr, false)
		op := logical.Comparison{Op: c.Name}
		if c.finds = logical.Mirrored[c.Name] != "" && op.Op != "<>"; c.finds && op.IsKey() {
			tie(u.keyed, c.tables)
			if a, b, ok := columnPair(c.Expr, c.Name); ok {
				c.share = 1 / u.estimate.keyDomain(keyPair{a, b}, unknownRows, unknownRows)
			}
		}
		tie(u.linked, c.tables)
	}
	for i, t := range u.tables {
		if t.join != nil {
			u.describe(t, i)
		}
		for k := range u.tables {
			if t.join == nil && dependent>>k&1 == 0 && parts.find(i) != parts.find(k) || t.join != nil && t.needs == 0 {
				u.linked[i] |= 1 << k
				u.linked[k] |= 1 << i
			}
		}
	}
}

// describe fills in what a table's own join needs, and how much it keeps.
func (u *run) describe(t *table, i int) {
	t.share = 1
	for _, c := range t.join.Conds {
		t.needs |= u.tablesOf(c) &^ (1 << i)
		switch a, b, ok := columnPair(c, "=", logical.NotDistinct); {
		case ok && t.columns.Lacks(a) && t.columns.Has(b):
			t.keys = append(t.keys, keyPair{a, b})
		case ok && t.columns.Has(a) && t.columns.Lacks(b):
			t.keys = append(t.keys, keyPair{b, a})
		default:
			t.share *= u.estimate.share(c, false)
		}
	}
	u.linked[i] |= t.needs
	for rest := t.needs; rest != 0; rest &= rest - 1 {
		u.linked[rest.first()] |= 1 << i
	}
}

// plan returns the run as a tree, and the keys that restore its order if that takes any.
func (u *run) plan() (_ logical.Node, restore []logical.SortKey) {
	best := u.asWritten()
	if u.byCost && u.order != logical.Streamed {
		total := func(s *step) float64 {
			if u.keepsOrder(s) {
				return s.cost
			}
			return s.cost + restoreCost(u.order, s.rows)
		}
		if found := u.search(); found != nil && total(found) < total(best) {
			best = found
		}
	}
	if u.order != logical.Unordered && !u.keepsOrder(best) {
		for _, t := range u.tables {
			if !t.single {
				restore = append(restore, u.number(&t.node))
			}
		}
		u.order = logical.Unordered
	}
	return u.build(best), restore
}

// keepsOrder reports whether a step gives its rows in the order written.
func (u *run) keepsOrder(s *step) bool {
	last := -1
	var visit func(*step) bool
	visit = func(s *step) bool {
		if s.left != nil {
			return !s.buildLeft && visit(s.left) && (s.right.left == nil && u.follows(s) || visit(s.right))
		}
		before := last
		last = s.tables.first()
		return last > before
	}
	return visit(s)
}

// follows reports whether a step only adds a table with at most one row for each that it has.
func (u *run) follows(s *step) bool {
	t := u.tables[s.right.tables.first()]
	return t.single && (t.join != nil || (s.right.tables - 1).within(s.left.tables))
}

func (u *run) build(s *step) logical.Node {
	if s.left == nil {
		return u.tables[s.tables.first()].node
	}
	n := &logical.Join{}
	if t := u.dependent(s.right); t != nil {
		n = t.join
	}
	n.Left, n.Right, n.BuildLeft, n.Order = u.build(s.left), u.build(s.right), s.buildLeft, u.order
	for _, k := range u.classKeys(s.left.tables, s.right.tables) {
		n.Conds = append(n.Conds, u.call("=", u.Col(k.left), u.Col(k.right)))
	}
	var after []*expr.Expr
	for _, c := range u.conds {
		if u.applies(c, s.left, s.right) {
			after = append(after, c.Expr)
		}
	}
	if n.Kind == logical.Inner {
		n.Conds, after = append(n.Conds, after...), nil
	}
	in := func(side tables) func(int) bool {
		return func(id int) bool { return side>>u.tableOf(id)&1 != 0 }
	}
	u.compareColumns(n, in(s.left.tables), in(s.right.tables))
	u.estimate.note(n, s.rows)
	if after == nil {
		return n
	}
	filter := logical.NewFilter(n, after...)
	u.estimate.note(filter, s.rows)
	return filter
}

// dependent returns the table that a step is, if that has a join of its own.
func (u *run) dependent(s *step) *table {
	if t := u.tables[s.tables.first()]; s.tables.single() && t.join != nil {
		return t
	}
	return nil
}

// applies reports whether a condition is first decided when two steps are joined.
func (u *run) applies(c condition, left, right *step) bool {
	return c.tables.within(left.tables|right.tables) && !c.tables.within(left.tables) &&
		(!c.tables.within(right.tables) || u.dependent(right) != nil)
}

// classKeys returns one key for each class that two sides share, valid until the next call.
func (u *run) classKeys(left, right tables) []keyPair {
	// Of equal columns, one with the fewest values says most. But keys that come
	// from one table are estimated together.
	shared := ^tables(0)
	count := 0
	for _, c := range u.classes {
		if c.tables&left != 0 && c.tables&right != 0 {
			shared, count = shared&c.tables, count+1
		}
	}
	pick := func(c class, side tables) (best int) {
		if count > 1 && shared&side != 0 {
			return c.columns[(shared & side).first()]
		}
		best = c.columns[(c.tables & side).first()]
		for rest := c.tables & side; rest != 0; rest &= rest - 1 {
			if id := c.columns[rest.first()]; u.estimate.of(id).domain < u.estimate.of(best).domain {
				best = id
			}
		}
		return best
	}
	u.keys = u.keys[:0]
	for _, c := range u.classes {
		if c.tables&left != 0 && c.tables&right != 0 {
			u.keys = append(u.keys, keyPair{pick(c, left), pick(c, right)})
		}
	}
	return u.keys
}

package opt

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/logical"
)

// exactTables is the longest run whose best order is searched for exhaustively.
const exactTables = 12

// A step is a way to join some tables of a run: one table, or two steps.
type step struct {
	tables        tables
	linked, keyed tables // of any of them
	left, right   *step
	buildLeft     bool
	rows, cost    float64
}

func (u *run) leaf(i int) *step {
	return &step{tables: 1 << i, linked: u.linked[i], keyed: u.keyed[i], rows: u.tables[i].rows}
}

// allows reports whether two steps can be the sides of a join.
func (u *run) allows(left, right *step) bool {
	t := u.dependent(right)
	return u.dependent(left) == nil && (t == nil || t.needs.within(left.tables))
}

// rowsOf estimates the rows of a join of two steps.
func (u *run) rowsOf(left, right *step) float64 {
	rest := 1.0
	for _, c := range u.conds {
		if u.applies(c, left, right) {
			rest *= c.share
		}
	}
	var rows float64
	if t := u.dependent(right); t == nil {
		rows = u.estimate.joined(logical.Inner, left.rows, right.rows, u.classKeys(left.tables, right.tables), 1)
	} else if rows = u.estimate.joined(t.join.Kind, left.rows, right.rows, t.keys, t.share); t.single {
		rows = min(rows, left.rows)
	}
	return min(max(1, rows*rest), mostEstimate)
}

// costOf returns the cost of joining two steps into so many rows, and of the steps.
func (u *run) costOf(left, right *step, rows float64, buildLeft bool) float64 {
	probe, build := left, right
	if buildLeft {
		probe, build = right, left
	}
	cost := joinCost(probe.rows, build.rows, rows)
	if build.tables&u.iterating != 0 && probe.tables&u.iterating == 0 {
		const rounds = 100 // a build that does not change is kept from round to round
		cost *= rounds
	}
	if left.keyed&right.tables == 0 && u.dependent(right) == nil &&
		!slices.ContainsFunc(u.conds, func(c condition) bool { return c.finds && u.applies(c, left, right) }) {
		cost += left.rows * right.rows * outputCost
	}
	return left.cost + right.cost + cost
}

func (u *run) join(left, right *step, rows float64, buildLeft bool) step {
	return step{
		tables: left.tables | right.tables, linked: left.linked | right.linked, keyed: left.keyed | right.keyed,
		left: left, right: right, buildLeft: buildLeft, rows: rows, cost: u.costOf(left, right, rows, buildLeft),
	}
}

// cheapest returns the better way round to join two steps, unless neither is allowed.
// It works out their rows unless it is given them.
func (u *run) cheapest(a, b *step, rows float64) (_ step, ok bool) {
	if u.dependent(a) != nil {
		a, b = b, a
	}
	if !u.allows(a, b) {
		return step{}, false
	}
	if rows == 0 {
		rows = u.rowsOf(a, b)
	}
	switch swap := u.costOf(a, b, rows, true) < u.costOf(a, b, rows, false); {
	case !swap:
		return u.join(a, b, rows, false), true
	case u.dependent(b) != nil:
		return u.join(a, b, rows, true), true
	}
	return u.join(b, a, rows, false), true
}

// asWritten streams the first table, and adds the others in turn. One with no equality
// to those before it waits until it has one.
func (u *run) asWritten() *step {
	all := u.leaf(0)
	for range u.tables[1:] {
		var next *step
		for i := range u.tables {
			if s := u.leaf(i); all.tables&s.tables == 0 && u.allows(all, s) {
				if tied := all.keyed&s.tables != 0 || u.dependent(s) != nil; tied || next == nil {
					if next = s; tied {
						break
					}
				}
			}
		}
		all = new(u.join(all, next, u.rowsOf(all, next), false))
	}
	return all
}

// search returns the cheapest way to join the run that it can find, or nil.
func (u *run) search() *step {
	if len(u.tables) <= exactTables {
		return u.exhaustively()
	}
	return u.greedily()
}

// exhaustively finds the best step for every connected set of tables, from its best
// two parts. That is dynamic programming over subsets, as in Moerkotte and Neumann,
// "Analysis of Two Existing and One New Dynamic Programming Algorithm". For a chain
// a – b – c it finds ab and bc, and then takes the cheaper of (ab)c and a(bc).
func (u *run) exhaustively() *step {
	best := make([]*step, 1<<len(u.tables))
	for i := range u.tables {
		best[1<<i] = u.leaf(i)
	}
	for s := tables(3); int(s) < len(best); s++ {
		if s.single() {
			continue
		}
		// The set's rows are estimated once, from a split that takes off a single table if there is one.
		found := step{cost: math.Inf(1)}
		try := func(part tables) {
			a, b := best[s&^part], best[part]
			if a == nil || b == nil || a.linked&part == 0 || a.cost+b.cost >= found.cost {
				return
			}
			if joined, ok := u.cheapest(a, b, found.rows); ok && joined.cost < found.cost {
				found = joined
			}
		}
		for rest := s; rest != 0; rest &= rest - 1 {
			try(rest & -rest)
		}
		others := s & (s - 1)
		for part := others; part != 0 && found.left != nil; part = (part - 1) & others {
			if best[part] != nil && !part.single() {
				try(part)
			}
		}
		if found.left != nil {
			best[s] = new(found)
		}
	}
	return best[len(best)-1]
}

// greedily joins, again and again, the two steps that have the fewest rows together.
func (u *run) greedily() *step {
	var steps []*step
	for i := range u.tables {
		steps = append(steps, u.leaf(i))
	}
	type pair [2]*step
	tried := map[pair]*step{}
	for len(steps) > 1 {
		var best *step
		for i, a := range steps {
			for _, b := range steps[:i] {
				if a.linked&b.tables == 0 {
					continue
				}
				s, known := tried[pair{a, b}]
				if !known {
					if joined, ok := u.cheapest(a, b, 0); ok {
						s = &joined
					}
					tried[pair{a, b}] = s
				}
				if s != nil && (best == nil || s.urgency() < best.urgency()) {
					best = s
				}
			}
		}
		if best == nil {
			return nil
		}
		steps = append(slices.DeleteFunc(steps, func(s *step) bool { return s.tables.within(best.tables) }), best)
	}
	return steps[0]
}

// urgency is least for the join that leaves the smallest share of its larger side. One
// that thins nothing can wait, however small it is.
func (s *step) urgency() float64 {
	larger := max(s.left.rows, s.right.rows)
	return s.rows/larger + s.rows*1e-12
}

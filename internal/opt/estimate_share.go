package opt

import (
	"math"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
)

// narrow estimates the share of rows that pass all of some conditions, and takes what
// those say of their columns into the statistics.
func (e *estimator) narrow(conds []*expr.Expr) float64 {
	share := 1.0
	for _, c := range conds {
		share *= e.share(c, true)
	}
	return share
}

// share estimates the share of rows that pass a condition. Conditions are taken to be
// independent, and values to be spread evenly.
func (e *estimator) share(cond *expr.Expr, learn bool) float64 {
	if op, id, other, ok := columnTest(cond); ok {
		s := e.of(id)
		if !learn {
			s = new(*s)
		}
		return s.compare(op, other)
	}
	var s *statistics
	if len(cond.Args) > 0 && cond.Args[0].Op == expr.OpColumn {
		s = e.of(cond.Args[0].Column)
	} else if len(cond.Args) > 0 {
		s = new(e.computed(cond.Args[0], unknownRows))
	}
	switch cond.Name {
	case "and", "or":
		rest := 1.0
		for _, part := range cond.Args {
			if cond.Name == "and" {
				rest *= e.share(part, false)
			} else {
				rest *= 1 - e.share(part, false)
			}
		}
		if cond.Name == "or" {
			return 1 - rest
		}
		return rest
	case "not":
		return max(1-e.share(cond.Args[0], false), 0.05)
	case "in":
		listed := min(float64(len(cond.Args)-1), max(1, s.distinct))
		share := listed / max(1, s.distinct)
		if learn {
			s.distinct = listed
		}
		return share
	case "is null":
		return max(s.nulls, 0.01)
	case "is not null":
		return 1 - s.nulls
	case "=", logical.NotDistinct:
		return 1 / max(2, min(s.distinct, 1e4), e.computed(cond.Args[1], 1e4).distinct)
	case "<>", "is distinct from":
		return 0.9
	case "like", "ilike":
		return 0.1
	}
	if cond.Op == expr.OpConst && isNever(cond) {
		return 0
	}
	return blindShare
}

// compare estimates the share of rows in which the column compares so with a value,
// and leaves the statistics of those rows.
func (s *statistics) compare(op string, other *expr.Expr) float64 {
	x, known := number(other.Value)
	known = known && other.Op == expr.OpConst && s.ranged
	share, values := blindShare, 1-s.nulls
	unit := 1.0
	if other.Type.IsFloat() {
		unit = 0
	}
	switch before := s.hi - s.lo + unit; {
	case op == "<>":
		return values * max(0.5, 1-1/max(1, s.distinct))
	case op == "=" || op == logical.NotDistinct:
		if share = 1 / max(1, s.distinct); known {
			s.lo, s.hi = x, x
		}
	case known && before > 0:
		switch op {
		case "<":
			s.hi = min(s.hi, x-unit)
		case "<=":
			s.hi = min(s.hi, x)
		case ">":
			s.lo = max(s.lo, x+unit)
		default:
			s.lo = max(s.lo, x)
		}
		share = max((s.hi-s.lo+unit)/before, 1/max(1, s.distinct)/2)
	}
	s.distinct, s.nulls = max(1, s.distinct*share), 0
	return share * values
}

// A keyPair is a column of each side of a join, which are to be equal.
type keyPair struct{ left, right int }

// keyDomain estimates how many values the two columns of a key are drawn from. Each
// pair of rows then matches with one chance in that many.
func (e *estimator) keyDomain(k keyPair, leftRows, rightRows float64) float64 {
	wide, narrow, wideRows := e.of(k.left), e.of(k.right), leftRows
	if wide.domain < narrow.domain {
		wide, narrow, wideRows = narrow, wide, rightRows
	}
	if wide.bounded { // most joins follow a reference to the smaller table's key
		return max(1, narrow.domain)
	}
	// A calendar has far more days than the facts refer to. If few of its rows are left,
	// the query presumably asks for days that occur.
	if span := narrow.hi - narrow.lo + 1; narrow.ranged && span < wide.domain && wideRows <= span {
		return max(1, span)
	}
	if narrow.distinct < narrow.domain && wide.distinct < wide.domain { // the same test has thinned both
		return max(1, wide.distinct, narrow.distinct)
	}
	return max(1, wide.domain)
}

// keysDomain is keyDomain for several keys. Those that come from one table on each side
// are rarely independent: together they tend to be a key of one table or the other.
func (e *estimator) keysDomain(keys []keyPair, leftRows, rightRows float64) float64 {
	product, greatest, oneTable := 1.0, 1.0, true
	for _, k := range keys {
		d := e.keyDomain(k, leftRows, rightRows)
		product, greatest = product*d, max(greatest, d)
		oneTable = oneTable && e.of(k.left).origin == e.of(keys[0].left).origin && e.of(k.right).origin == e.of(keys[0].right).origin
	}
	if len(keys) < 2 || !oneTable {
		return product
	}
	return max(greatest, min(product, math.Sqrt(e.of(keys[0].left).origin*e.of(keys[0].right).origin)))
}

// joined estimates the rows of a join, in which a share of the pairs with equal keys pass the rest.
func (e *estimator) joined(kind logical.JoinKind, left, right float64, keys []keyPair, rest float64) float64 {
	domain := e.keysDomain(keys, left, right)
	partners := right / domain * rest // of each left row
	switch kind {
	case logical.Inner:
		return left * partners
	case logical.Left:
		return left * max(1, partners)
	case logical.Right:
		return max(left*partners, right)
	case logical.Full:
		return max(left*partners, left, right)
	case logical.Semi:
		return left * min(1, partners)
	case logical.Anti:
		return left * max(math.Exp(-partners), 0.1)
	}
	return left
}

func (e *estimator) join(n *logical.Join, left, right float64) float64 {
	inLeft := logical.Defined(n.Left)
	var keys []keyPair
	rest := 1.0
	for _, c := range n.Conds {
		switch a, b, ok := columnPair(c, "=", logical.NotDistinct); {
		case ok && inLeft.Has(a) && inLeft.Lacks(b):
			keys = append(keys, keyPair{a, b})
		case ok && inLeft.Has(b) && inLeft.Lacks(a):
			keys = append(keys, keyPair{b, a})
		default:
			rest *= e.share(c, false)
		}
	}
	if n.Kind == logical.Mark {
		e.set(n.Mark, anyValues(2))
	}
	if n.Kind == logical.Left {
		unmatched := 1 - e.joined(logical.Semi, left, right, keys, rest)/left
		for _, id := range logical.Defined(n.Right).List() {
			e.of(id).nulls = max(e.of(id).nulls, unmatched)
		}
	}
	rows := e.joined(n.Kind, left, right, keys, rest)
	if n.Single || n.AsOf != nil {
		return min(rows, left)
	}
	return rows
}

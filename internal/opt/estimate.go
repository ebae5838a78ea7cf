package opt

import (
	"math"
	"math/rand/v2"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// unknownRows is the guess for a pipe or a stream: too large to hold.
	unknownRows = 1e12
	// mostEstimate keeps the products of many tables finite.
	mostEstimate = 1e100
	// blindShare is the guess for a condition of which nothing is known.
	blindShare = 1.0 / 3
)

// An estimator guesses how many rows nodes have. It goes up each tree once, and keeps
// for each column what was last learnt of it.
type estimator struct {
	*optimizer
	known   map[logical.Node]float64
	columns []statistics
	mislead *rand.Rand
}

// statistics are guesses about one column.
type statistics struct {
	origin   float64 // the rows of the table or grouping that it came from
	domain   float64 // its distinct values there
	distinct float64 // those that are left by tests of the column itself
	bounded  bool    // those two are only the most that there can be
	nulls    float64 // a share
	ranged   bool
	lo, hi   float64
	width    float64 // of text, in bytes
	coded    bool
}

func newEstimator(o *optimizer) *estimator {
	e := &estimator{optimizer: o}
	if o.Mislead != 0 {
		e.mislead = rand.New(rand.NewPCG(o.Mislead, 0))
	}
	return e
}

// of returns the statistics of a column, once the node that defines it has been estimated.
func (e *estimator) of(id int) *statistics {
	if id >= len(e.columns) {
		e.columns = append(e.columns, make([]statistics, len(e.Columns)-len(e.columns))...)
	}
	return &e.columns[id]
}

func (e *estimator) set(id int, s statistics) { *e.of(id) = s }

// anyValues describes a column of which only the number of rows is known.
func anyValues(rows float64) statistics {
	return statistics{origin: rows, domain: rows, distinct: rows}
}

func (e *estimator) rows(n logical.Node) float64 {
	rows, ok := e.known[n]
	if !ok {
		rows = e.note(n, e.work(n))
	}
	return rows
}

// note records a node's estimate.
func (e *estimator) note(n logical.Node, rows float64) float64 {
	if e.known == nil {
		e.known = map[logical.Node]float64{}
	}
	e.known[n] = min(max(e.blur(rows), 1), mostEstimate)
	return e.known[n]
}

func (e *estimator) blur(x float64) float64 {
	if e.mislead != nil {
		x *= math.Pow(10, 8*e.mislead.Float64()-2)
	}
	return x
}

func (e *estimator) work(node logical.Node) (rows float64) {
	inputs := seq.Map(logical.Inputs(node), e.rows)
	if inputs != nil {
		rows = inputs[0]
	}
	switch n := node.(type) {
	case *logical.Scan:
		return e.scan(n)
	case *logical.Filter:
		return rows * e.narrow(n.Conds)
	case *logical.Project:
		for i, x := range n.Exprs {
			e.set(n.Columns[i], e.computed(x, rows))
		}
		return rows
	case *logical.Aggregate:
		return e.aggregate(n, rows)
	case *logical.Join:
		return e.join(n, rows, inputs[1])
	case *logical.Union:
		return e.union(n, inputs)
	case *logical.Ref:
		rows = e.rows(n.Shared.Node)
		for i, id := range n.Columns {
			e.set(id, *e.of(n.Sources[i]))
		}
		return rows
	case *logical.Fetch:
		return rows
	case *logical.Values:
		rows = float64(len(n.Rows))
	case *logical.Range:
		rows = float64(n.Count)
		s, last := anyValues(rows), float64(n.Start)+float64(n.Step)*(rows-1)
		s.ranged, s.lo, s.hi = true, min(float64(n.Start), last), max(float64(n.Start), last)
		e.set(n.Column, s)
		return rows
	case *logical.Sort:
		rows = atMost(rows, n.Limit)
	case *logical.Limit:
		rows = atMost(rows, n.Count)
	case *logical.Unnest, *logical.Recursive:
		rows *= 10
	case *logical.Working:
		rows = 100
	}
	logical.Visitor{Define: func(id *int) { e.set(*id, anyValues(max(1, rows))) }}.Visit(node)
	return rows
}

func atMost(rows float64, limit int64) float64 {
	if limit == logical.None {
		return rows
	}
	return min(rows, float64(limit))
}

func (e *estimator) scan(n *logical.Scan) float64 {
	rows := float64(unknownRows)
	if count := n.Source.Rows(); count != flow.Unknown {
		rows = max(1, float64(count))
	}
	described, _ := n.Source.(format.Described)
	for _, id := range n.Columns {
		s := anyValues(rows)
		s.bounded = true
		if described != nil {
			d := described.Statistics(e.Columns[id].Index)
			s.nulls, s.width, s.coded = d.Nulls, d.Width, d.Coded
			if d.Ranged {
				s.lo, s.ranged = number(d.Min)
				s.hi, _ = number(d.Max)
			}
			if d.Distinct > 0 {
				s.domain, s.bounded = max(1, min(rows, e.blur(d.Distinct))), false
			} else if s.ranged && !d.Min.Type.IsFloat() {
				s.domain, s.bounded = max(1, min(rows, s.hi-s.lo+1)), s.hi-s.lo+1 > rows
			}
			s.distinct = s.domain
		}
		e.set(id, s)
	}
	return rows
}

// number places a value on the line along which ranges are measured.
func number(v vec.Value) (float64, bool) {
	switch {
	case v.Null:
	case v.Type.IsFloat():
		return v.Float, !math.IsInf(v.Float, 0) && !math.IsNaN(v.Float)
	case vec.PhysOf(v.Type).IsInt() && v.Int.IsInt64():
		return float64(v.Int.Int64()), true
	}
	return 0, false
}

// computed takes an expression to have as many values as its columns have together.
func (e *estimator) computed(x *expr.Expr, rows float64) statistics {
	if x.Op == expr.OpColumn || x.Name == "cast" && x.Args[0].Op == expr.OpColumn && x.Type.Scale == x.Args[0].Type.Scale {
		return *e.of(logical.References(x)[0])
	}
	ids := logical.SetOf(logical.References(x)).List()
	s := statistics{origin: rows, domain: 1, distinct: 1, coded: len(ids) <= 1}
	for _, id := range ids {
		c := e.of(id)
		s.domain, s.distinct, s.width = min(s.domain*c.domain, max(rows, c.domain)), min(s.distinct*c.distinct, rows), s.width+c.width
		s.coded, s.bounded = s.coded && c.coded, s.bounded || c.bounded
	}
	if x.Type == boolean {
		s.domain, s.distinct = 2, 2
	}
	return s
}

// groups estimates how many combinations of some columns occur in so many rows. Columns
// of one table have no more combinations than it has rows.
func (e *estimator) groups(keys []int, rows float64) float64 {
	byOrigin := map[float64]float64{}
	var origins []float64
	for _, id := range keys {
		s := e.of(id)
		if byOrigin[s.origin] == 0 {
			byOrigin[s.origin], origins = 1, append(origins, s.origin)
		}
		byOrigin[s.origin] = min(byOrigin[s.origin]*max(1, s.distinct), max(1, s.origin))
	}
	all := 1.0
	for _, origin := range origins {
		all = min(all*byOrigin[origin], mostEstimate)
	}
	return max(1, min(all, rows))
}

func (e *estimator) aggregate(n *logical.Aggregate, input float64) (rows float64) {
	if n.Sets == nil {
		rows = e.groups(n.Keys, input)
	}
	for _, set := range n.Sets {
		rows += e.groups(seq.Pick(n.Keys, set), input)
	}
	logical.Visitor{Define: func(id *int) { e.set(*id, anyValues(rows)) }}.Visit(n)
	for i, id := range n.Keys {
		s := *e.of(id)
		s.distinct = min(s.distinct, rows)
		e.set(n.KeyColumns[i], s)
	}
	return rows
}

func (e *estimator) union(n *logical.Union, parts []float64) (rows float64) {
	for _, part := range parts {
		rows += part
	}
	for i, id := range n.Columns {
		all := *e.of(n.Sources[0][i])
		for _, sources := range n.Sources[1:] {
			s := e.of(sources[i])
			all.origin, all.domain, all.distinct = max(all.origin, s.origin), max(all.domain, s.domain), max(all.distinct, s.distinct)
			all.ranged, all.lo, all.hi = all.ranged && s.ranged, min(all.lo, s.lo), max(all.hi, s.hi)
		}
		e.set(id, all)
	}
	return rows
}

package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// fetchLate has a row's number stand in for its wide columns while it is copied into a
// build or a sort, if fewer rows come out than went in.
//
//	Sort x top 10                 Fetch comment by row id
//	  Scan t (x, comment)    →      Sort x top 10
//	                                  Scan t (x, row id)
func fetchLate(o *optimizer) {
	if o.Split {
		return
	}
	o.rewrite(func(root logical.Node) logical.Node {
		if !logical.AnyNode(root, copiesRows) {
			return root
		}
		root, waiting := o.postpone(root)
		root, _ = o.fetch(root, waiting, func(int) bool { return true })
		return root
	})
}

func copiesRows(n logical.Node) bool {
	sort, ok := n.(*logical.Sort)
	return ok && sort.Limit != logical.None || isJoin(n)
}

// A lateColumn is one that its scan reads, and that nothing has needed so far.
type lateColumn struct {
	scan   *logical.Scan
	id     int
	copied float64 // how many values of it have been copied, weighed by their size
	limit  float64 // the most rows that can hold it; 0 if that is not known
}

// postpone returns a tree, and the columns of it that might still be fetched above.
func (o *optimizer) postpone(node logical.Node) (_ logical.Node, waiting []lateColumn) {
	var read logical.Set
	logical.EachRead(node, func(id int) { read.Add(id) })
	needs, copied := read.Has, logical.Node(nil)
	switch n := node.(type) {
	case *logical.Scan:
		if _, ok := n.Source.(format.Fetcher); ok {
			waiting = seq.Map(n.Columns, func(id int) lateColumn { return lateColumn{scan: n, id: id} })
		}
		return n, waiting
	case *logical.Join:
		if copied = n.Right; n.BuildLeft {
			copied = n.Left
		}
	case *logical.Sort:
		copied = n.Input
	case *logical.Filter, *logical.Project, *logical.Sieve, *logical.Number, *logical.Limit:
	default:
		needs = func(int) bool { return true }
	}
	logical.Visitor{Input: func(in *logical.Node) {
		copies, rows := *in == copied, o.estimate.rows(*in)
		below, columns := o.postpone(*in)
		*in, columns = o.fetch(below, columns, needs)
		for _, c := range columns {
			if copies {
				c.copied += rows * o.copyWeight(node, c.id)
			}
			if sort, ok := node.(*logical.Sort); ok && sort.Limit != logical.None {
				c.limit = float64(sort.Limit)
			} else if isJoin(node) {
				c.limit = 0
			}
			waiting = append(waiting, c)
		}
	}}.Visit(node)
	return node, waiting
}

// copyWeight is what copying a value of a column costs a node, in fetches.
func (o *optimizer) copyWeight(n logical.Node, id int) float64 {
	s := o.estimate.of(id)
	weight := 0.0
	if vec.PhysOf(o.Type(id)) == vec.Spans && !s.coded {
		weight = 0.5
	}
	if sort, ok := n.(*logical.Sort); ok && sort.Limit != logical.None {
		// Few rows get into the heap. But a column that waits is not read at all.
		weight = weight/20 + 0.002
	}
	return weight
}

// worthFetching reports whether a column is better read for so many rows afterwards.
func (o *optimizer) worthFetching(c lateColumn, rows float64) bool {
	if source, ok := c.scan.Source.(format.BlockFetcher); ok {
		// An estimate that is too low could have each batch read every block again, so only a limit is believed.
		return c.limit > 0 && 2*c.limit <= float64(source.Blocks(o.Columns[c.id].Index))
	}
	return c.copied > 0 && c.copied >= rows
}

// fetch gives a node the waiting columns that are needed, and returns the others.
func (o *optimizer) fetch(node logical.Node, waiting []lateColumn, needs func(int) bool) (logical.Node, []lateColumn) {
	needed, rest := seq.Partition(waiting, func(c lateColumn) bool { return needs(c.id) })
	var fetches []*logical.Fetch
	for _, c := range needed {
		if !o.worthFetching(c, o.estimate.rows(node)) {
			continue
		}
		if c.scan.RowID == logical.None {
			c.scan.RowID = o.New("row id", bigint)
		}
		i := slices.IndexFunc(fetches, func(f *logical.Fetch) bool { return f.RowID == c.scan.RowID })
		if i < 0 {
			node = &logical.Fetch{Input: node, Source: c.scan.Source.(format.Fetcher), RowID: c.scan.RowID}
			i, fetches = len(fetches), append(fetches, node.(*logical.Fetch))
		}
		fetches[i].Columns = append(fetches[i].Columns, c.id)
		c.scan.Columns = slices.DeleteFunc(c.scan.Columns, func(id int) bool { return id == c.id })
	}
	return node, rest
}

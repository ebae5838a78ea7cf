package opt

import "github.com/sumac/sumac/internal/logical"

// useViews has each aggregation of a table merge the states of a materialized view, where
// one has what it needs. It follows pruning, so that an aggregate which is not used asks for nothing.
//
//	Aggregate shop: sum(x)           Aggregate, of states, shop: sum(x)
//	  Scan sales               →       Scan the view of sum(x) by day and shop
func useViews(o *optimizer) {
	if o.FromView == nil || o.Split {
		return
	}
	o.eachTree(func(root *logical.Node) {
		logical.Walk(*root, func(n logical.Node) {
			if a, ok := n.(*logical.Aggregate); ok {
				o.FromView(o.Context, a)
			}
		})
	})
}

package opt

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/logical"
)

// windowsStacked is the most Window nodes that sort one another's results.
const windowsStacked = 16

// spreadWindows keeps the cost of many different windows linear. In a stack, each sorts the
// results of all those below it. Instead short stacks read the same numbered rows, and
// their results are joined on the number.
//
//	Window 32                   Left join on number
//	  …                           Left join on number
//	    Window 1          →         Ref s                    Shared s
//	      Scan                      Windows 1 to 16 (Ref s)    Number (Scan)
//	                              Windows 17 to 32 (Ref s)
func spreadWindows(o *optimizer) { o.rewrite(o.spread) }

func (o *optimizer) spread(top logical.Node) logical.Node {
	stack, base := independentWindows(top)
	if len(stack) == 0 {
		return logical.MapInputs(top, o.spread)
	}
	if base = o.spread(base); len(stack) <= windowsStacked || logical.Iterates(base) {
		return stackWindows(stack, base)
	}
	number := o.New("row", bigint)
	joined, again := (&unnester{optimizer: o}).reuse("windows", &logical.Number{Input: base, Column: number})
	for part := range slices.Chunk(stack, windowsStacked) {
		rows, to := again()
		for _, n := range slices.Concat(part...) {
			logical.MapReads(n, to)
		}
		same := o.call("=", o.Col(number), o.Col(to(number)))
		joined = &logical.Join{Kind: logical.Left, Single: true, Left: joined, Right: stackWindows(part, rows), Conds: []*expr.Expr{same}}
	}
	return joined
}

// independentWindows takes from the top of a tree the Windows that read none of one another's
// columns, each with any Project of its inputs. It returns them, topmost first, and what is below.
func independentWindows(node logical.Node) (stack [][]logical.Node, base logical.Node) {
	var read logical.Set
	for {
		w, ok := node.(*logical.Window)
		if !ok || w.Top != logical.None || slices.ContainsFunc(w.Columns, read.Has) {
			return stack, node
		}
		nodes := []logical.Node{w}
		node = w.Input
		if p, ok := node.(*logical.Project); ok && !slices.ContainsFunc(p.Columns, read.Has) {
			nodes, node = append(nodes, p), p.Input
		}
		for _, n := range nodes {
			logical.EachRead(n, func(id int) { read.Add(id) })
		}
		stack = append(stack, nodes)
	}
}

func stackWindows(stack [][]logical.Node, input logical.Node) logical.Node {
	for _, n := range slices.Backward(slices.Concat(stack...)) {
		input = logical.MapInputs(n, func(logical.Node) logical.Node { return input })
	}
	return input
}

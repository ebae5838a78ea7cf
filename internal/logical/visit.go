package logical

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/seq"
)

// Visitor is shown the parts of one node, and may change them. Any of its
// functions may be nil.
type Visitor struct {
	Input  func(*Node)
	Define func(*int)        // a column that the node brings into being
	Read   func(*int)        // a column of an input, named outside any expression
	Expr   func(**expr.Expr) // an expression over the inputs
}

// Visit shows v the parts of n, but not those of its inputs.
func (v Visitor) Visit(n Node) { n.visit(v) }

func each[T any](fn func(*T), items []T) {
	for i := 0; fn != nil && i < len(items); i++ {
		fn(&items[i])
	}
}

func one[T any](fn func(*T), item *T) {
	if fn != nil {
		fn(item)
	}
}

func optional(fn func(*int), column *int) {
	if *column != None {
		one(fn, column)
	}
}

func (v Visitor) keys(keys []SortKey) {
	for i := range keys {
		one(v.Read, &keys[i].Column)
	}
}

func (c *Call) visit(v Visitor) {
	each(v.Read, c.Args)
	optional(v.Read, &c.Filter)
	v.keys(c.OrderBy)
}

func (c Call) copy() Call {
	c.Args, c.OrderBy = slices.Clone(c.Args), slices.Clone(c.OrderBy)
	return c
}

// MapColumns returns c with every column mapped.
func (c Call) MapColumns(to func(int) int) Call {
	c = c.copy()
	c.visit(Visitor{Read: func(id *int) { *id = to(*id) }})
	return c
}

func (n *Scan) visit(v Visitor) {
	each(v.Define, n.Columns)
	optional(v.Define, &n.RowID)
}

func (n *Fetch) visit(v Visitor) {
	one(v.Input, &n.Input)
	one(v.Read, &n.RowID)
	each(v.Define, n.Columns)
}

func (n *Values) visit(v Visitor) { each(v.Define, n.Columns) }

func (n *Range) visit(v Visitor) { one(v.Define, &n.Column) }

func (n *Filter) visit(v Visitor) {
	one(v.Input, &n.Input)
	each(v.Expr, n.Conds)
}

func (n *Project) visit(v Visitor) {
	one(v.Input, &n.Input)
	each(v.Expr, n.Exprs)
	each(v.Define, n.Columns)
}

func (n *Number) visit(v Visitor) {
	one(v.Input, &n.Input)
	one(v.Define, &n.Column)
}

func (n *Unnest) visit(v Visitor) {
	one(v.Input, &n.Input)
	each(v.Read, n.Lists)
	each(v.Define, n.Columns)
}

func (n *Aggregate) visit(v Visitor) {
	one(v.Input, &n.Input)
	each(v.Read, n.Keys)
	if n.Phase == Final {
		one(v.Read, &n.State)
	}
	for i := 0; i < len(n.Calls) && n.Phase != Final; i++ {
		n.Calls[i].visit(v)
	}
	each(v.Define, n.KeyColumns)
	each(v.Define, n.CallColumns)
	if n.Phase == Partial {
		one(v.Define, &n.State)
	}
	if n.Sets != nil {
		one(v.Define, &n.Set)
	}
}

func (n *Join) visit(v Visitor) {
	one(v.Input, &n.Left)
	one(v.Input, &n.Right)
	each(v.Expr, n.Conds)
	if n.AsOf != nil {
		one(v.Read, &n.AsOf.Left)
		one(v.Read, &n.AsOf.Right)
	}
	if n.Kind == Mark {
		one(v.Define, &n.Mark)
	}
}

func (n *Sieve) visit(v Visitor) {
	one(v.Input, &n.Input)
	for i := range n.Tests {
		one(v.Read, &n.Tests[i].Column)
	}
}

func (n *Sort) visit(v Visitor) {
	one(v.Input, &n.Input)
	v.keys(n.Keys)
}

func (n *Limit) visit(v Visitor) { one(v.Input, &n.Input) }

func (n *Union) visit(v Visitor) {
	each(v.Input, n.Parts)
	for _, columns := range n.Sources {
		each(v.Read, columns)
	}
	each(v.Define, n.Columns)
}

func (n *Fence) visit(v Visitor) { one(v.Input, &n.Input) }

func (n *Ref) visit(v Visitor) { each(v.Define, n.Columns) }

func (n *Recursive) visit(v Visitor) {
	one(v.Input, &n.Anchor)
	one(v.Input, &n.Step)
	each(v.Read, n.AnchorSources)
	each(v.Read, n.StepSources)
	each(v.Define, n.Columns)
}

func (n *Working) visit(v Visitor) { each(v.Define, n.Columns) }

func (n *Window) visit(v Visitor) {
	one(v.Input, &n.Input)
	each(v.Read, n.PartitionBy)
	v.keys(n.OrderBy)
	for i := range n.Calls {
		n.Calls[i].visit(v)
	}
	each(v.Define, n.Columns)
}

func (n Scan) copy() Node   { n.Columns = slices.Clone(n.Columns); return &n }
func (n Fetch) copy() Node  { n.Columns = slices.Clone(n.Columns); return &n }
func (n Values) copy() Node { n.Columns = slices.Clone(n.Columns); return &n }
func (n Range) copy() Node  { return &n }
func (n Filter) copy() Node { n.Conds = slices.Clone(n.Conds); return &n }
func (n Number) copy() Node { return &n }
func (n Sieve) copy() Node  { n.Tests = slices.Clone(n.Tests); return &n }
func (n Sort) copy() Node   { n.Keys = slices.Clone(n.Keys); return &n }
func (n Limit) copy() Node  { return &n }
func (n Fence) copy() Node  { return &n }

func (n Working) copy() Node { n.Columns = slices.Clone(n.Columns); return &n }

func (n Project) copy() Node {
	n.Columns, n.Exprs = slices.Clone(n.Columns), slices.Clone(n.Exprs)
	return &n
}

func (n Unnest) copy() Node {
	n.Columns, n.Lists = slices.Clone(n.Columns), slices.Clone(n.Lists)
	return &n
}

func (n Aggregate) copy() Node {
	n.Keys, n.KeyColumns = slices.Clone(n.Keys), slices.Clone(n.KeyColumns)
	n.Calls, n.CallColumns = seq.Map(n.Calls, Call.copy), slices.Clone(n.CallColumns)
	return &n
}

func (n Join) copy() Node {
	if n.Conds = slices.Clone(n.Conds); n.AsOf != nil {
		n.AsOf = new(*n.AsOf)
	}
	return &n
}

func (n Union) copy() Node {
	n.Parts, n.Sources, n.Columns = slices.Clone(n.Parts), seq.Map(n.Sources, slices.Clone), slices.Clone(n.Columns)
	return &n
}

func (n Ref) copy() Node {
	n.Sources, n.Columns = slices.Clone(n.Sources), slices.Clone(n.Columns)
	return &n
}

func (n Recursive) copy() Node {
	n.AnchorSources, n.StepSources, n.Columns = slices.Clone(n.AnchorSources), slices.Clone(n.StepSources), slices.Clone(n.Columns)
	return &n
}

func (n Window) copy() Node {
	n.PartitionBy, n.OrderBy, n.Columns = slices.Clone(n.PartitionBy), slices.Clone(n.OrderBy), slices.Clone(n.Columns)
	n.Calls = seq.Map(n.Calls, func(c WindowCall) WindowCall { c.Call = c.copy(); return c })
	return &n
}

// Inputs lists the nodes that n reads.
func Inputs(n Node) (inputs []Node) {
	n.visit(Visitor{Input: func(in *Node) { inputs = append(inputs, *in) }})
	return inputs
}

// MapInputs replaces each input of n by f of it, and returns n.
func MapInputs(n Node, f func(Node) Node) Node {
	n.visit(Visitor{Input: func(in *Node) { *in = f(*in) }})
	return n
}

// Walk calls fn with n and every node below it, each before its inputs. It does not follow Refs.
func Walk(n Node, fn func(Node)) {
	var v Visitor
	v.Input = func(in *Node) {
		fn(*in)
		(*in).visit(v)
	}
	v.Input(&n)
}

// EachRead calls fn with each column that n itself reads, perhaps more than once.
func EachRead(n Node, fn func(id int)) {
	n.visit(Visitor{Read: func(id *int) { fn(*id) }, Expr: func(e **expr.Expr) { EachColumn(*e, fn) }})
}

// MapReads changes the columns that n itself reads.
func MapReads(n Node, to func(int) int) {
	n.visit(Visitor{Read: func(id *int) { *id = to(*id) }, Expr: func(e **expr.Expr) { *e = Renumber(*e, to) }})
}

// Defined returns every column that is defined at or below n, visible or not.
func Defined(n Node) (set Set) {
	v := Visitor{Define: func(id *int) { set.Add(*id) }}
	Walk(n, v.Visit)
	return set
}

// Visible lists the columns that a node above n can read.
func Visible(n Node) (ids []int) {
	switch n := n.(type) {
	case *Aggregate, *Union, *Recursive:
	case *Join:
		if ids = Visible(n.Left); n.Kind.Pairs() {
			ids = append(ids, Visible(n.Right)...)
		}
	default:
		n.visit(Visitor{Input: func(in *Node) { ids = Visible(*in) }})
	}
	n.visit(Visitor{Define: func(id *int) { ids = append(ids, *id) }})
	return ids
}

// Free lists the columns that a tree reads and does not define: those of a query around it.
func Free(n Node) []int {
	var free Set
	defined := Defined(n)
	Walk(n, func(n Node) {
		EachRead(n, func(id int) {
			if defined.Lacks(id) {
				free.Add(id)
			}
		})
	})
	return free.List()
}

// AnyNode reports whether n or any node below it passes a test.
func AnyNode(n Node, test func(Node) bool) (found bool) {
	Walk(n, func(n Node) { found = found || test(n) })
	return found
}

// AnyExpr reports whether any expression at or below n passes a test.
func AnyExpr(n Node, test func(*expr.Expr) bool) (found bool) {
	Walk(n, Visitor{Expr: func(e **expr.Expr) { found = found || test(*e) }}.Visit)
	return found
}

// Iterates reports whether a tree reads the last round of a Recursive around it,
// and so has other rows each time.
func Iterates(n Node) bool {
	own := map[int]bool{}
	return AnyNode(n, func(n Node) bool {
		if r, ok := n.(*Recursive); ok {
			own[r.Query] = true
		}
		w, ok := n.(*Working)
		return ok && !own[w.Query]
	})
}

// Clone returns a copy of a tree, with the same columns.
func Clone(n Node) Node { return MapInputs(n.copy(), Clone) }

// Copy returns a copy of one node, with the same inputs.
func Copy(n Node) Node { return n.copy() }

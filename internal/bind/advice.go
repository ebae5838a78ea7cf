package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/vec"
)

// This file tells the sources that guess their types how a statement uses their
// columns. They answer when they are settled: with a notice, with an error, or
// with another schema, for which the statement is bound again.

// guesses is what a binder keeps about such sources.
type guesses struct {
	any       bool
	spellings map[int]int // for a column of dates, the one with their text
	parts     map[int]*unionParts
}

// unionParts is the columns that one of a union is made of.
type unionParts struct {
	columns []int
	told    format.Use
}

func (b *binder) advise(id int, use format.Use) {
	if source, ok := b.Columns[id].Source.(format.Advised); ok {
		source.Advise(b.Columns[id].Index, use)
	}
	if parts := b.guesses.parts[id]; parts != nil && parts.told&use != use {
		parts.told |= use
		for _, part := range parts.columns {
			b.advise(part, use)
		}
	}
}

// adviseSources goes through a finished plan and its subqueries.
func (b *binder) adviseSources(root logical.Node) {
	if !b.guesses.any {
		return
	}
	for _, n := range b.traceUnions(root) {
		logical.Visitor{Expr: func(e **expr.Expr) { (*e).Walk(b.adviseOfCall) }}.Visit(n)
		switch n := n.(type) {
		case *logical.Sort:
			b.adviseOfOrder(n.Keys)
		case *logical.Aggregate:
			b.adviseOfKeys(n.Keys)
			for _, c := range n.Calls {
				b.adviseOfAggregate(c)
			}
		case *logical.Window:
			b.adviseOfKeys(n.PartitionBy)
			b.adviseOfOrder(n.OrderBy)
			for _, c := range n.Calls {
				b.adviseOfAggregate(c.Call)
			}
		case *logical.Join:
			if n.AsOf != nil {
				b.adviseOfOrder([]logical.SortKey{{Column: n.AsOf.Left}, {Column: n.AsOf.Right}})
			}
		}
	}
}

// traceUnions notes what the columns of each union come from, and returns all the nodes of a plan
// and of its subqueries.
func (b *binder) traceUnions(root logical.Node) (nodes []logical.Node) {
	b.guesses.parts = map[int]*unionParts{}
	seen := map[*logical.Shared]bool{}
	var visit func(n logical.Node)
	visit = func(n logical.Node) {
		nodes = append(nodes, n)
		switch n := n.(type) {
		case *logical.Ref:
			if !seen[n.Shared] {
				seen[n.Shared] = true
				logical.Walk(n.Shared.Node, visit)
			}
		case *logical.Union:
			for k, id := range n.Columns {
				b.guesses.parts[id] = &unionParts{columns: seq.Map(n.Sources, func(part []int) int { return part[k] })}
			}
		}
	}
	logical.Walk(root, visit)
	for _, s := range b.Subqueries {
		logical.Walk(s.Node, visit)
	}
	return nodes
}

func (b *binder) adviseOfKeys(ids []int) {
	for _, id := range ids {
		b.advise(id, format.AsKey)
	}
}

func (b *binder) adviseOfOrder(keys []logical.SortKey) {
	for _, k := range keys {
		if b.Type(k.Column) == varchar {
			b.advise(k.Column, format.InOrder)
		}
	}
}

// rankedArguments has the argument that each aggregate orders rows by.
var rankedArguments = map[string]int{"min": 0, "max": 0, "median": 0, "quantile_disc": 0, "arg_min": 1, "arg_max": 1}

// tallying are the aggregates that tell values apart, as DISTINCT does.
var tallying = []string{"mode", "histogram", "entropy", "approx_count_distinct", "approx_top_k"}

func (b *binder) adviseOfAggregate(c logical.Call) {
	if b.adviseOfOrder(c.OrderBy); c.Distinct || c.Func != nil && slices.Contains(tallying, c.Func.Name) {
		b.adviseOfKeys(c.Args)
	}
	if c.Func != nil {
		if k, ok := rankedArguments[c.Func.Name]; ok && k < len(c.Args) {
			b.adviseOfOrder([]logical.SortKey{{Column: c.Args[k]}})
		}
	}
}

// adviseOfCall looks at one node of an expression, and asks for the others.
func (b *binder) adviseOfCall(e *expr.Expr) bool {
	if writesDates(e) {
		b.advise(e.Args[0].Column, format.OnlyAsText) // withSpelling had no say in this one
	}
	if number, ok := e.Placeholder(); ok && len(e.Args) > len(b.Subqueries[number].Params) { // IN, which is a join
		b.adviseOfKeys(b.Subqueries[number].Columns)
		for _, a := range e.Args[len(b.Subqueries[number].Params):] {
			b.adviseOfOperand(a, format.AsKey)
		}
	}
	if logical.Mirrored[e.Name] == "" && e.Name != "in" && e.Name != "least" && e.Name != "greatest" {
		return true
	}
	var use format.Use
	equality := e.Name == "in" || logical.Mirrored[e.Name] == e.Name
	switch {
	case slices.ContainsFunc(e.Args, spellsDate):
		use = format.AsDate
	case !equality:
		use = format.InOrder
	case e.Name != "<>" && len(e.Args) == 2 && e.Args[0].Op != expr.OpConst && e.Args[1].Op != expr.OpConst:
		use = format.AsKey // of a join, wherever it is written
	}
	for _, a := range e.Args {
		b.adviseOfOperand(a, use)
	}
	return true
}

// tidying are the functions after which a date in text is still one, and sorts no better.
var tidying = []string{"trim", "ltrim", "rtrim", "upper", "lower", "coalesce"}

func (b *binder) adviseOfOperand(a *expr.Expr, use format.Use) {
	if a.Name == "cast" && use == format.AsKey {
		a = a.Args[0]
	}
	for use != format.AsKey && a.Op == expr.OpCall && slices.Contains(tidying, a.Name) {
		a = a.Args[0]
	}
	if a.Op == expr.OpColumn && use != 0 && (use == format.AsKey || a.Type == varchar) {
		b.advise(a.Column, use)
	}
}

// adviseOfTable tells of the columns that a table is made from, which keeps nothing of the guesses.
func (b *binder) adviseOfTable(ids []int) {
	for _, id := range ids {
		if b.Type(id) == varchar {
			b.advise(id, format.Stored)
		}
	}
}

// adviseOfPartitions tells of the columns whose values name the folders that COPY writes.
func (b *binder) adviseOfPartitions(r relation, options []format.Option) {
	i := slices.IndexFunc(options, func(o format.Option) bool { return o.Name == "partition_by" })
	if i < 0 || !b.guesses.any {
		return
	}
	b.traceUnions(r.node)
	for _, key := range append([]vec.Value{options[i].Value}, options[i].Value.List...) {
		if c := slices.IndexFunc(r.names(), func(name string) bool { return strings.EqualFold(name, key.Text) }); c >= 0 {
			b.advise(r.ids()[c], format.AsKey)
		}
	}
}

func spellsDate(e *expr.Expr) bool {
	var m textconv.Moment
	return e.IsText() && m.Parse(e.Value.Text, textconv.YearFirst)
}

// writesDates reports whether e turns a column of dates or times into text.
func writesDates(e *expr.Expr) bool {
	return e.Name == "cast" && e.Type == varchar && e.Args[0].Op == expr.OpColumn && e.Args[0].Type.IsTemporal()
}

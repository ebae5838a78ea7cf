package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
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

// Some spellings of dates were text in the first release, and whatever took them
// as text must go on doing so. A source that is told of such a use gives the text.
// The scan then adds the dates as another column, under the name, and each use
// as text is turned back to the first. Where that is out of reach, as above a
// GROUP BY, the column is text alone.

// withDates adds to a scan the dates that its source gives as text.
func (b *binder) withDates(r relation, source format.Source, offset int) (relation, error) {
	advised, ok := source.(format.Advised)
	if b.guesses.any = b.guesses.any || ok; !ok {
		return r, nil
	}
	var ids []int
	var exprs []*expr.Expr
	spelt := advised.Dates()
	for i, f := range r.fields {
		dates, ok := spelt[f.name]
		if !ok || b.Type(f.id) != varchar {
			continue
		}
		e, err := function.FileDates(b.Col(f.id), dates.Type, dates.MonthFirst, offset)
		if err != nil {
			return r, err
		}
		column := b.Columns[f.id]
		column.Type = dates.Type
		if r.fields[i].id = b.Add(column); b.guesses.spellings == nil {
			b.guesses.spellings = map[int]int{}
		}
		b.guesses.spellings[r.fields[i].id] = f.id
		ids, exprs = append(ids, r.fields[i].id), append(exprs, e)
	}
	r.node = logical.NewProject(r.node, ids, exprs)
	return r, nil
}

// isFileDate reports whether e is a column of dates or times that a source has guessed.
func (b *binder) isFileDate(e *expr.Expr) bool {
	if e.Op != expr.OpColumn || !e.Type.IsTemporal() {
		return false
	}
	_, ok := b.Columns[e.Column].Source.(format.Advised)
	return ok
}

// withSpelling applies a call. If that refuses some dates or writes them as text,
// and would take their text, it gets the file's own where that is at hand.
func (b *binder) withSpelling(args []*expr.Expr, apply func(args ...*expr.Expr) (*expr.Expr, error)) (*expr.Expr, error) {
	e, err := apply(args...)
	b.adviseOfDigits(args, e, err)
	isDates := func(a *expr.Expr) bool {
		return a.Op != expr.OpConst && a.Type.IsTemporal() && a.Type.Kind != types.Interval
	}
	written := func(e *expr.Expr) bool { return writesDates(e) && slices.Contains(args, e.Args[0]) }
	if !b.guesses.any || !slices.ContainsFunc(args, isDates) || err == nil && !written(e) && !slices.ContainsFunc(e.Args, written) {
		return e, err
	}
	trial, spelt := slices.Clone(args), slices.Clone(args)
	for k, a := range args {
		if id, found := b.guesses.spellings[a.Column]; found && a.Op == expr.OpColumn {
			spelt[k] = at(b.Col(id), a.Offset)
		}
		if isDates(a) {
			trial[k] = expr.Col(0, varchar)
		}
	}
	if _, refused := apply(trial...); refused != nil {
		return e, err
	}
	for k, a := range args {
		switch {
		case !isDates(a) || spelt[k] != a:
		case b.isFileDate(a) && b.hasSpelling(a.Column):
			b.advise(a.Column, format.OnlyAsText)
		case b.isFileDate(a):
			b.advise(a.Column, format.AsText)
		case err != nil:
			// These dates are computed, as by an aggregate or a union, from any of those in sight.
			for id := range b.Columns {
				if b.isFileDate(b.Col(id)) {
					b.advise(id, format.OnlyAsText)
				}
			}
		}
	}
	if slices.Equal(spelt, args) {
		return e, err
	}
	return apply(spelt...)
}

// adviseOfDigits tells of the columns of integers that a call refuses, or writes as text.
func (b *binder) adviseOfDigits(args []*expr.Expr, e *expr.Expr, err error) {
	for _, a := range args {
		if !b.guesses.any || a.Op != expr.OpColumn || !a.Type.IsInteger() {
			continue
		}
		writes := func(e *expr.Expr) bool { return e.Name == "cast" && e.Type == varchar && e.Args[0] == a }
		if err != nil || writes(e) || slices.ContainsFunc(e.Args, writes) {
			b.advise(a.Column, format.DigitsAsText)
		}
	}
}

// hasSpelling reports whether a column comes from one whose dates and text a scan both has.
func (b *binder) hasSpelling(id int) bool {
	for dates := range b.guesses.spellings {
		if a, c := b.Columns[dates], b.Columns[id]; a.Source == c.Source && a.Index == c.Index {
			return true
		}
	}
	return false
}

// ungrouped is for a column that a query needs above a GROUP BY, which hides it.
// If it is the text of some dates, the query may yet be right.
func (b *binder) ungrouped(id int) {
	if b.Type(id) == varchar && b.hasSpelling(id) {
		b.advise(id, format.OnlyAsText)
	}
}

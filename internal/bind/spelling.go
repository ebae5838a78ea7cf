package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
)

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

package bind

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

func (b *binder) createView(c *sql.CreateView) (Statement, error) {
	if err := refuseRepeats(c.Columns); err != nil {
		return nil, err
	}
	names := &watched{Catalog: b.catalog}
	if b.catalog, b.views = names, append(b.views, fold(c.Name.Text)); c.Materialized {
		b.catalog = builtinsFirst{names.Catalog} // it lasts as long as its one table
		b.functions = b.functions.Portable("a materialized view")
	}
	if _, err := b.derived(c.Query, sql.Alias{Name: c.Name, Columns: c.Columns}); err != nil {
		return nil, err
	}
	v := store.View{Temp: c.Temp, Name: c.Name.Text, Columns: seq.Map(c.Columns, func(id sql.Ident) string { return id.Text }), SQL: c.Text}
	if names.temp != "" && !v.Temp {
		v.Temp = true
		b.functions.Notice(fmt.Sprintf("the view %q is TEMP, since it uses %q, which is", v.Name, names.temp))
	}
	return &CreateView{c, v}, nil
}

// view binds a use of a view, which sees nothing of the query around it. Whatever
// goes wrong inside is placed at the view's name.
func (b *binder) view(v store.View, name sql.Ident) (relation, error) {
	if slices.Contains(b.views, fold(v.Name)) {
		return relation{}, fault.New(fault.Name, "the view %q would be defined by itself", v.Name).At(name.Offset)
	}
	defer func(with *cte, outer *enclosing, views []string) { b.with, b.outer, b.views = with, outer, views }(b.with, b.outer, b.views)
	defer b.withParameters(nil)()
	defer b.catalog.Enter(v.Owner)()
	if stored := b.catalog.Stored(); stored != nil && stored.States(v) != nil {
		defer b.among(builtinsFirst{b.catalog}, b.functions.Standard())()
	}
	// A macro that is being expanded around the view hides no namesake from it.
	nested := len(b.views) > 0
	if b.with, b.outer, b.views = nil, nil, append(seq.Keep(b.views, isViewKey), fold(v.Name)); nested {
		b.spent += queryCost + len(v.SQL)/8
		defer b.repeat()()
	}
	alias := sql.Alias{Name: name, Columns: seq.Map(v.Columns, func(column string) sql.Ident { return sql.Ident{Text: column, Offset: name.Offset} })}
	var r relation
	q, err := sql.ParseQuery(v.SQL, name.Offset)
	if err == nil {
		r, err = b.derived(q, alias)
	}
	var e *fault.Error
	if errors.As(err, &e) && e.File == "" && e.Kind != fault.Limit {
		inside := *e
		inside.Msg = "in the view " + strconv.Quote(v.Name) + ": " + e.Msg
		return r, &inside
	}
	return r, err
}

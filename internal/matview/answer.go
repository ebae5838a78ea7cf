package matview

import (
	"slices"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// View is a materialized view as one statement sees it.
type View struct {
	Name string
	*Definition
	States *store.Table
}

// Answer rewrites an aggregation to merge the states of the smallest view that has what
// it needs, and reports whether there was one. The view must have no condition that the
// query lacks, and the query's other conditions and its keys must follow from the view's keys.
//
//	Aggregate year(day): avg(x)              Aggregate, of states, year(key 1): avg
//	  Filter paid AND shop = 7        →        Filter key 2 = 7
//	    Scan sales                               Scan the view of sum(x) by day and shop, where paid
func Answer(ctx *logical.Context, a *logical.Aggregate, viewsOf func(*store.Table) []View) bool {
	if a.Phase != logical.Whole || !logical.AnyNode(a.Input, scansViewedTable) {
		return false
	}
	query, err := describe(ctx, a)
	if err != nil {
		return false
	}
	views := viewsOf(query.Table)
	seq.SortStableFunc(views, func(v, w View) int { return int(v.States.Rows() - w.States.Rows()) })
	return slices.ContainsFunc(views, func(v View) bool { return v.answer(ctx, a, query) })
}

func scansViewedTable(n logical.Node) bool {
	scan, ok := n.(*logical.Scan)
	if !ok {
		return false
	}
	table, ok := scan.Source.(*store.Table)
	return ok && len(table.Views) > 0
}

func indexOf(list []*expr.Expr, e *expr.Expr) int {
	return slices.IndexFunc(list, func(other *expr.Expr) bool { return expr.Equal(e, other) })
}

func (v View) answer(ctx *logical.Context, a *logical.Aggregate, query *Definition) bool {
	if slices.ContainsFunc(v.conds, func(c *expr.Expr) bool { return indexOf(query.conds, c) < 0 }) {
		return false
	}
	source := &states{table: v.States}
	for _, c := range query.calls {
		at := slices.IndexFunc(v.calls, c.same)
		if c.countsRows() {
			at = agg.RowCount
		} else if at < 0 {
			return false
		}
		source.calls = append(source.calls, at)
	}
	scan := &logical.Scan{Name: "materialized view " + v.Name, Source: source, RowID: logical.None}
	for i, f := range v.States.Fields {
		label := "states"
		if i < len(v.keys) {
			label = v.keys[i].Format(func(column int) string { return v.Table.Fields[column].Name })
		}
		scan.Columns = append(scan.Columns, ctx.Add(logical.Column{Label: logical.Shorten(label), Type: f.Type, Source: source, Index: i}))
	}
	ok := true
	// A key that stands for unlike values, as 0 does for -0 too, tells nothing but itself.
	overKeys := func(whole *expr.Expr, isKey bool) *expr.Expr {
		return whole.Rewrite(func(e *expr.Expr) *expr.Expr {
			if at := indexOf(v.keys, e); at >= 0 && e.Op != expr.OpConst && (logical.ExactKey(e.Type) || isKey && e == whole) {
				return ctx.Col(scan.Columns[at])
			}
			ok = ok && e.Op != expr.OpColumn
			return nil
		})
	}
	var conds []*expr.Expr
	for _, c := range query.conds {
		if indexOf(v.conds, c) < 0 {
			// One that can fail might have seen rows that the view leaves out.
			conds, ok = append(conds, overKeys(c, false)), ok && (!c.CanFail() || len(v.conds) == 0)
		}
	}
	keys := seq.Map(query.keys, func(e *expr.Expr) *expr.Expr { return overKeys(e, true) })
	if !ok {
		return false
	}
	x := ctx.Extend()
	a.Keys = seq.Map(keys, x.Column)
	a.Input, a.Phase, a.State = x.Over(logical.NewFilter(scan, conds...)), logical.Final, scan.Columns[len(v.keys)]
	return true
}

// states is a view's table, with the states of only some calls.
type states struct {
	table *store.Table
	calls []int
}

func (s *states) Schema() []types.Field { return s.table.Fields }
func (s *states) Rows() int64           { return s.table.Rows() }
func (s *states) Close()                {}

func (s *states) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	in, err := s.table.Scan(env, req)
	at := slices.Index(req.Columns, len(s.table.Fields)-1)
	if err != nil || at < 0 {
		return in, err
	}
	info := in.Info()
	info.Domains = slices.Clone(info.Domains)
	info.Domains[at] = flow.Domain{}
	return stream.Map(env, in, info, func() (stream.Step, func()) {
		var buf vec.Buffer
		var picker agg.Picker
		var out vec.Batch
		return func(b *vec.Batch) (*vec.Batch, error) {
			picked := buf.Reset(types.Of(types.Blob), vec.Spans, b.Len)
			for i := range b.Len {
				heap, err := picker.Append(picked.Heap, b.Cols[at].Bytes(i), s.calls)
				if err != nil {
					return nil, err
				}
				buf.SetTail(i, heap)
			}
			out = vec.Batch{Cols: append(out.Cols[:0], b.Cols...), Len: b.Len, Sel: b.Sel, Pos: b.Pos}
			out.Cols[at] = picked
			return &out, nil
		}, func() {}
	}), nil
}

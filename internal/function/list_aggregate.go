package function

import (
	"strings"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// The functions that aggregate each list. They run the aggregates themselves, with
// a group for each row, so their results are as exact.

func (r *Registry) addListAggregates() {
	r.bound("list_aggregate,list_aggr,array_aggregate,array_aggr,aggregate", "(list T[], name VARCHAR, [constant ANY]) U", "the named aggregate of the elements", bindListAggregate)
	for name := range strings.FieldsSeq("count sum avg product min max median mad mode first last any_value string_agg bool_and bool_or bit_and bit_or bit_xor " +
		"var_samp var_pop stddev_samp stddev_pop sem skewness kurtosis kurtosis_pop entropy histogram approx_count_distinct") {
		r.bound("list_"+name, "(list T[]) U", name+" of the elements", func(s *site) (*expr.Expr, error) {
			return s.registry.Standard().Call("list_aggregate", s.Offset, s.Args[0], expr.Const(vec.TextOf(name)))
		})
	}
	r.bound("array_to_string", "(list T[], [separator VARCHAR]) VARCHAR", "the elements as text, joined; NULLs are skipped", bindListToText)
}

func bindListAggregate(s *site) (*expr.Expr, error) {
	if !s.isList(0) {
		return nil, nil
	}
	name, err := s.ConstantText(1, "aggregate")
	if err != nil {
		return nil, err
	}
	written, err := s.registry.Written(strings.ToLower(name))
	if err != nil {
		return nil, err
	}
	d := s.registry.Aggregate(written)
	if d == nil {
		return nil, fault.New(fault.Name, "there is no aggregate %q", name)
	}
	var params []vec.Value
	for _, a := range s.Args[2:] {
		if a.Op != expr.OpConst {
			return nil, fault.New(fault.Unsupported, "the last argument of %s must be a constant", s.Name)
		}
		params = append(params, a.Value)
	}
	if s.Args[0].Type.HoldsEnum() {
		if e, err := s.aggregateEnums(d.Name(), params); e != nil || err != nil {
			return e, err
		}
	}
	f, err := d.Bind([]types.Type{s.Args[0].Type.ElemType()}, params)
	if err == nil {
		err = s.Coerce(0, types.ListOf(f.Args[0]))
	}
	if err != nil {
		return nil, err
	}
	exact, ok := f.Exact()
	if !ok {
		return s.Apply(f.Type, aggregating(f))
	}
	mean, err := s.Apply(expr.Fraction, aggregating(exact))
	if err != nil {
		return nil, err
	}
	return expr.NearestDouble(mean), nil // so that a rounding sees the mean itself
}

// aggregating applies f to each list. If f has two arguments, the elements are pairs.
func aggregating(f *agg.Func) *expr.Function {
	return &expr.Function{Fails: true, Open: func() expr.Kernel { return (&listAggregate{f: f}).run }}
}

type listAggregate struct {
	f     *agg.Func
	table *agg.Table
	walk  vec.Walk
	bufs  [3]vec.Buffer
	batch vec.Batch
}

func (a *listAggregate) run(c *call) {
	if a.table == nil {
		call := agg.Call{Func: a.f, Args: []int{0, 1}[:len(a.f.Args)], Filter: agg.NoFilter}
		a.table = agg.NewSet(c.Env(), flow.Info{Types: a.f.Args, Rows: flow.Unknown}, []agg.Call{call}).NewTable()
		c.OnClose(a.table.Free)
	}
	list, results := c.Flat(0), c.Column(0, a.f.Type)
	err := a.fill(c, list)
	for lo := 0; err == nil && lo < c.N; lo += vec.BatchRows {
		var finished []*vec.Vector
		hi := min(c.N, lo+vec.BatchRows)
		if finished, err = a.table.Finish(lo, hi); err == nil {
			err = results.Append(finished[0])
		}
		// An error such as an overflow belongs to a row, which only finishing them one by one can tell.
		for i := lo; fault.Is(err, fault.Value) && i < hi; i++ {
			if failure := a.finishOne(c, results, i); failure != nil || i == hi-1 {
				err = failure
			}
		}
	}
	if err != nil {
		c.Stop(err)
		return
	}
	c.Give(results.Vector())
}

func (a *listAggregate) finishOne(c *call, results *vec.Column, i int) error {
	finished, err := a.table.Finish(i, i+1)
	if fault.Is(err, fault.Value) {
		c.Raise(uint32(i), err)
		return results.Append(a.bufs[0].Nulls(a.f.Type, 1))
	}
	if err != nil {
		return err
	}
	return results.Append(finished[0])
}

func (a *listAggregate) fill(c *call, list *vec.Vector) error {
	a.table.Reset()
	if err := a.table.Grow(c.N); err != nil {
		return err
	}
	a.batch.Pos = 0
	for a.walk.Start(list, c.Live); a.walk.Next(vec.BatchRows); a.batch.Pos += int64(a.batch.Len) {
		elements := a.walk.Take(&a.bufs[0], list.Child)
		if a.batch.Cols, a.batch.Len = append(a.batch.Cols[:0], elements), elements.Len; len(a.f.Args) == 2 {
			a.batch.Cols = append(a.batch.Cols[:0], a.bufs[1].Field(elements, 0), a.bufs[2].Field(elements, 1))
		}
		if err := a.table.Update(&a.batch, a.walk.Owners, nil); err != nil {
			return err
		}
	}
	return a.table.Seal()
}

func bindListToText(s *site) (*expr.Expr, error) {
	if !s.isList(0) {
		return nil, nil
	}
	if len(s.Args) == 1 {
		s.Args = append(s.Args, expr.Const(vec.TextOf(",")))
	}
	if err := s.Coerce(0, types.ListOf(varchar)); err != nil || !expr.Passes(s.Args[1].Type, types.Varchar) {
		return nil, err
	}
	if err := s.Coerce(1, varchar); err != nil {
		return nil, err
	}
	return s.Apply(varchar, &expr.Function{Fails: true, Run: func(c *call) {
		heap, separators := c.Texts(), c.Args[1].Texts()
		for _, i := range c.Rows() {
			texts, lo, hi := c.Args[0].List(int(i))
			separator, found := "", lo == hi
			for ; lo < hi; lo++ {
				if texts.IsNull(lo) {
					continue
				}
				var ok bool
				if heap, ok = c.Grow(heap, len(separator)+len(texts.Bytes(lo))); !ok {
					return
				}
				heap, separator, found = append(append(heap, separator...), texts.Bytes(lo)...), separators.At(i), true
			}
			if heap = c.Put(i, heap); !found {
				c.Null(i)
			}
		}
	}})
}

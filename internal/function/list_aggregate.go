package function

import (
	"math"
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
		if r.Aggregate(name) != nil {
			r.bound("list_"+name, "(list T[]) U", name+" of the elements", func(s *site) (*expr.Expr, error) {
				return s.registry.Standard().Call("list_aggregate", s.Offset, s.Args[0], expr.Const(vec.TextOf(name)))
			})
		}
	}
	r.bound("array_to_string", "(list T[], [separator VARCHAR]) VARCHAR", "the elements as text, joined; NULLs are skipped", bindListToText)
	r.bound("list_dot_product,list_inner_product,array_dot_product,array_inner_product", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "the exact total of the products", geometry(dotProduct))
	r.bound("list_negative_dot_product,list_negative_inner_product,array_negative_dot_product,array_negative_inner_product", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "the dot product, negated", geometry(negativeDotProduct))
	r.bound("list_distance,array_distance,<->", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "the Euclidean distance", geometry(euclidean))
	r.bound("list_cosine_similarity,array_cosine_similarity", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "the cosine of the angle between them", geometry(cosineSimilarity))
	r.bound("list_cosine_distance,array_cosine_distance,<=>", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "1 less the cosine similarity", geometry(cosineDistance))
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

// A formula builds calls, and keeps the first error.
type formula struct {
	s   *site
	err error
}

func (f *formula) keep(e *expr.Expr, err error) *expr.Expr {
	if f.err == nil {
		f.err = err
	}
	return e
}

func (f *formula) result(e *expr.Expr) (*expr.Expr, error) {
	if f.err != nil {
		return nil, f.err
	}
	return e, nil
}

func (f *formula) of(name string, args ...*expr.Expr) *expr.Expr {
	if f.err != nil {
		return nil
	}
	return f.keep(f.s.call(name, args...))
}

// geometry binds a function of two vectors, which measure makes of a list of the pairs of their coordinates.
func geometry(measure func(f *formula, pairs *expr.Expr) *expr.Expr) binder {
	return func(s *site) (*expr.Expr, error) {
		for k := range s.Args {
			if !s.isList(k) || !expr.Passes(s.Args[k].Type.ElemType(), types.Double) {
				return nil, nil
			}
			if err := s.Coerce(k, types.ListOf(types.Of(types.Double))); err != nil {
				return nil, err
			}
		}
		f := &formula{s: s}
		pairs := f.of("list_zip", f.keep(s.Apply(s.Args[0].Type, alike)), s.Args[1], expr.Const(vec.BoolOf(true)))
		e := f.of("case", f.of("and", f.of("is not null", s.Args[0]), f.of("is not null", s.Args[1])), measure(f, pairs))
		return f.result(e)
	}
}

// alike passes on the first of two lists, which must be as long as each other and hold no NULL.
var alike = &expr.Function{Fails: true, Run: func(c *call) {
	for _, i := range c.Rows() {
		a, lo, hi := c.Args[0].List(int(i))
		b, from, to := c.Args[1].List(int(i))
		if hi-lo != to-from {
			c.Fail(i, "the lists differ in length")
			continue
		}
		for j := range hi - lo {
			if a.IsNull(lo+j) || b.IsNull(from+j) {
				c.Fail(i, "the lists cannot hold a NULL")
				break
			}
		}
	}
	c.Give(c.Flat(0))
}}

func dotProduct(f *formula, pairs *expr.Expr) *expr.Expr {
	double := types.Of(types.Double)
	sum, err := agg.Bind("weighted_sum", []types.Type{double, double}, nil)
	if f.keep(nil, err); f.err != nil {
		return nil
	}
	total := f.keep((&expr.Site{Name: "sum_of_products", Offset: f.s.Offset, Args: []*expr.Expr{pairs}}).Apply(sum.Type, aggregating(sum)))
	return f.of("coalesce", total, expr.Const(vec.DoubleOf(0)))
}

// squares is the total of the squares of what part makes of each pair's members.
func squares(f *formula, pairs *expr.Expr, part func(x, y *expr.Expr) *expr.Expr) *expr.Expr {
	if f.err != nil {
		return nil
	}
	return dotProduct(f, f.keep(f.s.mapping(pairs, func(pair *expr.Expr) (*expr.Expr, error) {
		x := part(f.of("list_extract", pair, wholeConstant(1)), f.of("list_extract", pair, wholeConstant(2)))
		return f.result(f.of("row", x, x))
	})))
}

func negativeDotProduct(f *formula, pairs *expr.Expr) *expr.Expr {
	return f.of("-", dotProduct(f, pairs))
}

func euclidean(f *formula, pairs *expr.Expr) *expr.Expr {
	return f.of("sqrt", squares(f, pairs, func(x, y *expr.Expr) *expr.Expr { return f.of("-", x, y) }))
}

func cosineSimilarity(f *formula, pairs *expr.Expr) *expr.Expr {
	first, second := squares(f, pairs, func(x, _ *expr.Expr) *expr.Expr { return x }), squares(f, pairs, func(_, y *expr.Expr) *expr.Expr { return y })
	dot := dotProduct(f, pairs)
	if f.err != nil {
		return nil
	}
	return f.keep((&expr.Site{Name: "cosine", Offset: f.s.Offset, Args: []*expr.Expr{dot, first, second}}).Apply(dot.Type, &expr.Function{Run: func(c *call) {
		dot, first, second, out := c.Args[0].Floats(), c.Args[1].Floats(), c.Args[2].Floats(), c.Floats()
		for _, i := range c.Rows() {
			lengths := math.Sqrt(first.At(i) * second.At(i))
			if lengths < 0x1p-500 || lengths > 0x1p500 {
				lengths = math.Sqrt(first.At(i)) * math.Sqrt(second.At(i))
			}
			out[i] = max(-1, min(dot.At(i)/lengths, 1))
		}
	}}))
}

func cosineDistance(f *formula, pairs *expr.Expr) *expr.Expr {
	return f.of("-", expr.Const(vec.DoubleOf(1)), cosineSimilarity(f, pairs))
}

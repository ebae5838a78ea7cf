package function

import (
	"math"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// The functions that take lists for vectors. Their totals are exact.

func (r *Registry) addListGeometry() {
	r.bound("list_dot_product,list_inner_product,array_dot_product,array_inner_product", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "the exact total of the products", geometry(dotProduct))
	r.bound("list_negative_dot_product,list_negative_inner_product,array_negative_dot_product,array_negative_inner_product", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "the dot product, negated", geometry(negativeDotProduct))
	r.bound("list_distance,array_distance,<->", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "the Euclidean distance", geometry(euclidean))
	r.bound("list_cosine_similarity,array_cosine_similarity", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "the cosine of the angle between them", geometry(cosineSimilarity))
	r.bound("list_cosine_distance,array_cosine_distance,<=>", "(a DOUBLE[], b DOUBLE[]) DOUBLE", "1 less the cosine similarity", geometry(cosineDistance))
}

// geometry binds a function of two vectors, which measure makes of a list of the pairs of their coordinates.
func geometry(measure func(f *formula, pairs *expr.Expr) *expr.Expr) binder {
	return func(s *site) (*expr.Expr, error) {
		for k := range s.Args {
			if !s.isList(k) || !expr.Passes(s.Args[k].Type.ElemType(), types.Double) {
				return nil, nil
			}
			if err := s.Coerce(k, types.ListOf(double)); err != nil {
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

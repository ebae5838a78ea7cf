package function

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// The functions that compute something for each element.

func (r *Registry) addLambdas() {
	r.higher("list_transform,array_transform,list_apply,array_apply,apply", "(list T[], f LAMBDA) U[]", "f(x), or f(x, i), for each element x at place i", bindTransform)
	r.higher("list_filter,array_filter,filter", "(list T[], f LAMBDA) T[]", "the elements for which f(x), or f(x, i), is true", bindFilter)
	r.higher("list_reduce,array_reduce,reduce", "(list T[], f LAMBDA, [initial U]) U", "the elements folded from the left by f(so_far, x), or f(so_far, x, i)", bindReduce)
}

// Lambda is an argument that is a function.
type Lambda struct {
	Params int // how many it names
	// Bind types the body, in which the names stand for the given expressions. It may be called again.
	Bind func(params []*expr.Expr) (*expr.Expr, error)
}

// higher adds a function whose second argument is a lambda.
func (r *Registry) higher(names, signature, description string, bind func(*site, Lambda) (*expr.Expr, error)) {
	e := r.add(Scalar, names, signature, description)
	e.lambda, e.bind = bind, func(s *site) (*expr.Expr, error) {
		return nil, fault.New(fault.Type, "%s takes a list and a lambda, as in %[1]s(list, lambda x: x > 0)", s.Name)
	}
}

// TakesLambda reports whether the second argument of the named function is a lambda.
func (r *Registry) TakesLambda(name string) bool {
	e := r.Find(Scalar, name)
	return e != nil && e.lambda != nil
}

// CallLambda applies a function that TakesLambda. Args are the other arguments.
func (r *Registry) CallLambda(name string, offset int, f Lambda, args ...*expr.Expr) (*expr.Expr, error) {
	entry := r.Find(Scalar, name)
	s := &site{expr.Site{Name: entry.Names[0], Offset: offset, Args: slices.Clone(args)}, r}
	bind := func(s *site) (*expr.Expr, error) { return entry.lambda(s, f) }
	if _, most := entry.Arity(); len(args) >= most || !s.isList(0) {
		bind = entry.bind
	}
	e, err := bind(s)
	if err != nil {
		return nil, fault.Locate(err, offset)
	}
	return e, nil
}

// bindBody binds a lambda of an element and perhaps its place.
func (s *site) bindBody(f Lambda) (body *expr.Expr, params []*expr.Expr, err error) {
	if f.Params > 2 {
		return nil, nil, fault.New(fault.Type, "the lambda of %s has one parameter, or a second for the element's place", s.Name)
	}
	params = []*expr.Expr{expr.Parameter(s.Args[0].Type.ElemType()), expr.Parameter(bigint)}
	body, err = f.Bind(params[:f.Params])
	return body, params, err
}

func bindTransform(s *site, f Lambda) (*expr.Expr, error) {
	body, params, err := s.bindBody(f)
	if err == nil {
		err = expr.CheckDepth(types.ListOf(body.Type))
	}
	if err != nil {
		return nil, err
	}
	return s.Transform(types.ListOf(body.Type), body, params...)
}

// mapping returns list with what f makes of each element.
func (s *site) mapping(list *expr.Expr, f func(x *expr.Expr) (*expr.Expr, error)) (*expr.Expr, error) {
	inner := &site{expr.Site{Name: "list_transform", Offset: s.Offset, Args: []*expr.Expr{list}}, s.registry}
	return bindTransform(inner, Lambda{1, func(params []*expr.Expr) (*expr.Expr, error) { return f(params[0]) }})
}

// sieve finds the elements for which a call's body, a BOOLEAN, is true.
type sieve struct{ buf vec.Buffer }

// each calls found with every such element of list, and the row that it is in.
func (m *sieve) each(c *call, list *vec.Vector, found func(owner, row uint32)) bool {
	return c.Each(list, func(part *vec.Walk, results *vec.Vector) bool {
		results = m.buf.Convert(results, vec.I8)
		for j, truth := range results.Data[:results.Len] {
			if truth != 0 && results.Valid.Has(j) {
				found(part.Owners[j], part.Rows[j])
			}
		}
		return true
	})
}

func bindFilter(s *site, f Lambda) (*expr.Expr, error) {
	body, params, err := s.bindBody(f)
	if err == nil {
		body, err = expr.Condition(body)
	}
	if err != nil {
		return nil, err
	}
	return s.ApplyBody(s.Args[0].Type, expr.Function{Open: func() expr.Kernel {
		var m sieve
		var p picker
		return func(c *call) {
			list := c.List()
			if !c.Room(pickedBytes * elementCount(c, list)) {
				return
			}
			out := c.Nested()
			p.start()
			if m.each(c, list, func(owner, row uint32) {
				if out[owner].Len++; out[owner].Len == 1 {
					out[owner].Off = uint32(len(p.rows))
				}
				p.add(row)
			}) {
				c.Out.Child = p.pick(list.Child)
			}
		}
	}}, body, params...)
}

func elementCount(c *call, list *vec.Vector) (n int) {
	spans := vec.Data[vec.Span](list)
	for _, i := range c.Rows() {
		n += int(spans[i].Len)
	}
	return n
}

func bindReduce(s *site, f Lambda) (*expr.Expr, error) {
	if f.Params < 2 || f.Params > 3 {
		return nil, fault.New(fault.Type, "the lambda of %s has two parameters, or a third for the element's place", s.Name)
	}
	x, place, seeded := expr.Parameter(s.Args[0].Type.ElemType()), expr.Parameter(bigint), len(s.Args) == 2
	if !seeded {
		first, err := s.call("list_extract", s.Args[0], wholeConstant(1))
		if err != nil {
			return nil, err
		}
		s.Args = append(s.Args, first)
		s.Name += "_from_first"
	}
	// The result so far must hold what the body gives. A DECIMAL would widen without end, so it widens at once.
	const attempts = 4
	t := s.Args[1].Type
	for attempt := 1; ; attempt++ {
		soFar := expr.Parameter(t)
		body, err := f.Bind([]*expr.Expr{soFar, x, place}[:f.Params])
		if err != nil {
			return nil, err
		}
		wider, ok := expr.Common(t, body.Type)
		switch {
		case !ok:
			wider = body.Type
		case wider.Kind == types.Decimal && wider != t:
			wider = types.DecimalOf(38, int(wider.Scale))
		}
		if attempt > 1 && wider.Kind == types.Decimal && wider.Scale > t.Scale {
			wider = double // each step would add places
		}
		if wider != t && attempt < attempts {
			t = wider
			continue
		}
		if body, err = expr.Cast(body, t, s.Offset); err == nil {
			err = s.Coerce(1, t)
		}
		if err != nil {
			return nil, err
		}
		open := func() expr.Kernel { return (&reduction{seeded: seeded}).run }
		return s.ApplyBody(t, expr.Function{Fails: !seeded, Open: open}, body, x, place, soFar)
	}
}

// A reduction folds all of a batch's lists side by side, one place at a time.
type reduction struct {
	seeded                   bool // else the second argument is the first element
	owners, rows, kept, done []uint32
	buf                      vec.Buffer
	results                  picker
}

func (r *reduction) run(c *call) {
	spans, finished, place := vec.Data[vec.Span](c.List()), c.Column(0, c.Type()), uint32(1)
	if r.owners = r.owners[:0]; r.seeded {
		place = 0
	}
	for _, i := range c.Rows() {
		if spans[i].Len < place {
			c.Fail(i, "an empty list needs an initial value")
		} else {
			r.owners = append(r.owners, i)
		}
	}
	r.results.startOne(c)
	for soFar := r.results.buf.Gather(c.Args[1].Vector, r.owners); ; place++ {
		r.rows, r.kept, r.done = r.rows[:0], r.kept[:0], r.done[:0]
		for j, i := range r.owners {
			if spans[i].Len == place {
				r.results.setOne(i, uint32(finished.Len()+len(r.done)))
				r.done = append(r.done, uint32(j))
			} else {
				r.owners[len(r.rows)] = i
				r.rows, r.kept = append(r.rows, spans[i].Off+place), append(r.kept, uint32(j))
			}
		}
		// The body's result may share the storage of its input, so two columns take turns.
		next := c.Column(1+int(place&1), c.Type())
		if !c.Extend(finished, r.buf.Gather(soFar, r.done)) || !c.Extend(next, r.buf.Gather(soFar, r.kept)) {
			return
		}
		if r.owners = r.owners[:len(r.rows)]; len(r.rows) == 0 {
			c.Give(r.results.pick(finished.Vector()))
			return
		}
		if soFar = c.RunBody(r.rows, r.owners, next.Vector()); soFar == nil {
			return
		}
	}
}

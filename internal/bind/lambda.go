package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
)

// A parameter is a name that a lambda or a macro gives a meaning, in a list from the innermost.
type parameter struct {
	name string
	// bind returns its value where it is used. It returns nil to leave the name to a column.
	bind  func(k *block, name *sql.Expr, p place) (*expr.Expr, error)
	outer *parameter
}

// withParameters puts other parameters in sight until the returned function is called.
func (b *binder) withParameters(list *parameter) (restore func()) {
	before := b.parameters
	b.parameters = list
	return func() { b.parameters = before }
}

// parameter resolves a name that starts with a parameter, and returns nil for any other.
func (k *block) parameter(e *sql.Expr, p place) (*expr.Expr, error) {
	param := k.parameters.find(e.Path[0])
	if param == nil {
		return nil, nil
	}
	value, err := param.bind(k, e, p)
	if value == nil {
		return nil, err
	}
	return k.members(value, e.Path[1:], e.Offset)
}

func (p *parameter) find(name string) *parameter {
	for p != nil && p.name != fold(name) {
		p = p.outer
	}
	return p
}

// higherOrder binds a call whose second argument is a lambda.
func (k *block) higherOrder(e *sql.Expr, p place) (*expr.Expr, error) {
	args, err := k.exprs(slices.Delete(slices.Clone(e.Args), 1, 2), p)
	if err == nil && args[0].Type.IsJSON() {
		args[0], err = asList(args[0], e.Offset)
	}
	if err != nil {
		return nil, err
	}
	bound := 0
	return k.functions.CallLambda(e.Text, e.Offset, function.Lambda{Params: len(e.Args[1].Path), Bind: func(params []*expr.Expr) (*expr.Expr, error) {
		if bound++; bound > 1 {
			defer k.repeat()()
		}
		return k.lambda(e.Args[1], params, p)
	}}, args...)
}

// lambda binds the body of a lambda, with the given values for its parameters.
func (k *block) lambda(e *sql.Expr, values []*expr.Expr, p place) (*expr.Expr, error) {
	if err := refuseRepeats(seq.Map(e.Path, func(name string) sql.Ident { return sql.Ident{Text: name, Offset: e.Offset} })); err != nil {
		return nil, err
	}
	// While the body is bound they are columns, of which the binder can know the label and the rest.
	list, first, depth := k.parameters, len(k.Columns), p.lambdas+1
	for i, name := range e.Path {
		id := k.New(name, values[i].Type)
		list = &parameter{name: fold(name), outer: list, bind: func(user *block, name *sql.Expr, p place) (*expr.Expr, error) {
			if user == k && p.lambdas >= depth {
				return at(k.Col(id), name.Offset), nil
			}
			if _, own, _ := user.scope.find(name.Path, name.Offset); own && user != k {
				return nil, nil
			}
			return nil, fault.New(fault.Unsupported, "a lambda's parameter cannot be used in an aggregate, a window, unnest or a subquery").At(name.Offset)
		}}
	}
	defer k.withParameters(list)()
	p.lambdas = depth
	body, err := k.expr(e.Args[0], p)
	if err != nil {
		return nil, err
	}
	isParam := func(id int) bool { return first <= id && id < first+len(values) }
	if logical.Contains(body, func(part *expr.Expr) bool {
		_, subquery := part.Placeholder()
		return subquery && logical.ReadsAny(part, isParam)
	}) {
		return nil, fault.New(fault.Unsupported, "a lambda's parameter cannot be compared with a subquery").At(e.Offset)
	}
	return logical.Substitute(body, func(id int) *expr.Expr {
		if isParam(id) {
			return values[id-first]
		}
		return nil
	}), nil
}

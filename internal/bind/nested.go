package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// nested binds the forms that make nested values and take them apart.
func (k *block) nested(e *sql.Expr, p place) (*expr.Expr, error) {
	switch e.Kind {
	case sql.Lambda:
		return nil, fault.New(fault.Syntax, "a lambda can stand only as the second argument of a function such as list_transform").At(e.Offset)
	case sql.Open:
		return nil, nil
	}
	args, err := k.exprs(e.Args, p)
	if err != nil {
		return nil, err
	}
	switch e.Kind {
	case sql.List:
		return k.call("list_value", e.Offset, args...)
	case sql.Struct:
		return expr.Pack(e.Path, e.Offset, args...)
	case sql.Row:
		return expr.Pack(nil, e.Offset, args...)
	case sql.Field:
		return k.member(args[0], e.Text, e.Offset)
	}
	if len(args) == 2 {
		return k.call("list_extract", e.Offset, args...)
	}
	for i, end := range []int64{function.OpenStart, function.OpenEnd} {
		if args[1+i] == nil {
			args[1+i] = expr.Const(vec.IntOf(bigint, end))
		}
	}
	return k.call("list_slice", e.Offset, args...)
}

// member binds whole.name: a field of a struct, or what a key gives in a map or in JSON.
func (b *binder) member(whole *expr.Expr, name string, offset int) (*expr.Expr, error) {
	switch t := whole.Type; {
	case t.Kind == types.Struct:
		return expr.FieldNamed(whole, name, offset)
	case t.Kind == types.Null:
		return whole, nil
	case t.Kind == types.Map || t.IsJSON():
		return b.call("list_extract", offset, whole, expr.Const(vec.TextOf(name)))
	case t.Kind == types.List:
		return nil, fault.New(fault.Type, "a list has no field %q; take an element, unnest it, or write [x.%[1]s FOR x IN list]", name).At(offset)
	}
	return nil, b.explainText(fault.New(fault.Type, "%s has no field %q", whole.Type, name).At(offset), whole)
}

// members takes some fields of whole, each from the one before.
func (b *binder) members(whole *expr.Expr, names []string, offset int) (_ *expr.Expr, err error) {
	for i := 0; err == nil && i < len(names); i++ {
		whole, err = b.member(whole, names[i], offset)
	}
	return whole, err
}

// knows reports whether a name is a column or an alias, here or in an enclosing query.
func (k *block) knows(name *sql.Expr) bool {
	return (&enclosing{block: k, outer: k.outer}).knowing(name) != nil
}

// dotted resolves a name that is no column: a field of one, a struct whose fields
// are columns, or a whole row. It returns nil if the name is none of those either.
func (k *block) dotted(e *sql.Expr, p place) (*expr.Expr, error) {
	for n := len(e.Path); n > 0; n-- {
		prefix := &sql.Expr{Kind: sql.Column, Path: e.Path[:n], Offset: e.Offset}
		var whole *expr.Expr
		var err error
		if n < len(e.Path) && k.knows(prefix) {
			whole, err = k.name(prefix, p)
		} else {
			// A row is not offered for its fields, so that a misspelt column of it is reported as that.
			whole, err = k.gathered(prefix, n == len(e.Path))
		}
		switch {
		case err != nil:
			return nil, err
		case whole != nil:
			return k.members(whole, e.Path[n:], e.Offset)
		}
	}
	return nil, nil
}

// gathered returns the struct of the columns that a name is the start of, in the innermost query that has any.
func (k *block) gathered(name *sql.Expr, rows bool) (*expr.Expr, error) {
	for e := (&enclosing{block: k, outer: k.outer}); e != nil; e = e.outer {
		fields := e.block.scope.fields
		f, found, err := newScope(seq.Map(seq.Keep(fields, field.isWhole), field.asPlain)).find(name.Path, name.Offset)
		var parts []field
		if rows {
			parts = partsOf(fields, name.Path)
		}
		switch e.used = e.used || found || parts != nil; {
		case err != nil:
			return nil, err
		case found:
			return at(k.use(f.id), name.Offset), nil
		case parts != nil:
			return k.pack(parts, name.Offset)
		}
	}
	return nil, nil
}

func (f field) isWhole() bool { return f.role == whole }

func (f field) asPlain() field {
	f.role = plain
	return f
}

// partsOf returns the columns of a table, or else those whose names go on from a
// path, without it.
func partsOf(fields []field, path []string) (parts []field) {
	fields = seq.Keep(fields, func(f field) bool { return f.role == plain || f.role == qualified })
	own := seq.Keep(fields, func(f field) bool { return fold(f.table) == fold(path[0]) })
	if len(own) > 0 && len(path) == 1 {
		return own
	}
	if len(own) > 0 {
		fields, path = own, path[1:]
	}
	prefix := strings.Join(path, ".") + "."
	for _, f := range fields {
		if len(f.name) > len(prefix) && fold(f.name[:len(prefix)]) == fold(prefix) {
			parts = append(parts, field{name: f.name[len(prefix):], id: f.id})
		}
	}
	return parts
}

// pack returns a struct of some columns, in which those named a.b and a.c are one field a.
func (b *binder) pack(fields []field, offset int) (*expr.Expr, error) {
	defer b.leave()
	if err := b.enter(offset); err != nil {
		return nil, err
	}
	var names []string
	var members []*expr.Expr
	for _, group := range byRoot(fields) {
		member, name := at(b.use(group[0].id), offset), rootOf(group[0].name)
		if name != group[0].name {
			inner := seq.Map(group, func(f field) field { return field{name: f.name[len(name)+1:], id: f.id} })
			var err error
			if member, err = b.pack(inner, offset); err != nil {
				return nil, err
			}
		}
		names, members = append(names, name), append(members, member)
	}
	return expr.Pack(names, offset, members...)
}

// rootOf returns the a of a.b.
func rootOf(name string) string {
	if root, rest, _ := strings.Cut(name, "."); root != "" && rest != "" {
		return root
	}
	return name
}

// byRoot puts together the columns that are fields of one struct.
func byRoot(fields []field) (groups [][]field) {
	places := map[string]int{}
	for _, f := range fields {
		root := rootOf(f.name)
		if at, ok := places[root]; ok && root != f.name {
			groups[at] = append(groups[at], f)
			continue
		}
		if groups = append(groups, []field{f}); root != f.name {
			places[root] = len(groups) - 1
		}
	}
	return groups
}

// hideWholes marks the structs of a source whose fields are columns too, and puts them last.
func (b *binder) hideWholes(fields []field) []field {
	isStruct := func(f field) bool { return b.Type(f.id).Kind == types.Struct }
	if !slices.ContainsFunc(fields, isStruct) {
		return fields
	}
	parents := map[string]bool{}
	for _, f := range fields {
		for at, c := range f.name {
			if c == '.' {
				parents[fold(f.name[:at])] = true
			}
		}
	}
	wholes, others := seq.Partition(fields, func(f field) bool { return isStruct(f) && parents[fold(f.name)] })
	for i := range wholes {
		wholes[i].role = whole
	}
	return append(others, wholes...)
}

// unflattened gives a file's relation a column for each struct, in place of those for its fields.
func (b *binder) unflattened(r relation, offset int) (relation, error) {
	wholes, columns := seq.Partition(r.fields, field.isWhole)
	var shown, hidden []field
	x := b.extend()
	for _, group := range byRoot(columns) {
		root := rootOf(group[0].name)
		if root == group[0].name {
			shown = append(shown, group[0])
			continue
		}
		for _, f := range group {
			hidden = append(hidden, field{name: f.name, id: f.id, role: synonym})
		}
		if at := slices.IndexFunc(wholes, func(f field) bool { return fold(f.name) == fold(root) }); at >= 0 {
			shown, wholes = append(shown, wholes[at].asPlain()), slices.Delete(wholes, at, at+1)
			continue
		}
		packed, err := b.pack(seq.Map(group, func(f field) field { return field{name: f.name[len(root)+1:], id: f.id} }), offset)
		if err != nil {
			return r, err
		}
		shown = append(shown, field{name: root, id: x.Column(packed)})
	}
	return relation{x.Over(r.node), slices.Concat(shown, hidden, wholes)}, nil
}

// flattenOption takes flatten = false, which is the binder's, out of a reader's options.
func flattenOption(options []format.Option) (rest []format.Option, flatten bool, err error) {
	at := slices.IndexFunc(options, func(o format.Option) bool { return o.Name == "flatten" })
	if at < 0 {
		return options, true, nil
	}
	v := options[at].Value
	if v.Null || v.Type != boolean {
		return nil, false, fault.New(fault.Type, "flatten takes true or false").At(options[at].Offset)
	}
	return slices.Delete(options, at, at+1), !v.Int.IsZero(), nil
}

// withFields binds a call whose named arguments are the fields of a last one.
func (k *block) withFields(e *sql.Expr, p place) (*expr.Expr, error) {
	fields := &sql.Expr{Kind: sql.Struct, Offset: e.Offset}
	var others []*sql.Expr
	for i, a := range e.Args {
		switch name, value, named := namedArgument(a); {
		case named && a.Kind == sql.Named:
			fields.Path, fields.Args = append(fields.Path, name.Path[0]), append(fields.Args, value)
		case i == 0 && e.Text != "struct_pack":
			others = append(others, a)
		case a.Kind == sql.Column:
			fields.Path, fields.Args = append(fields.Path, k.defaultName(a)), append(fields.Args, a)
		default:
			return nil, fault.New(fault.Syntax, "%s takes each field as name := value", e.Text).At(a.Offset)
		}
	}
	args, err := k.exprs(append(others, fields), p)
	if err != nil {
		return nil, err
	}
	return k.call(e.Text, e.Offset, args...)
}

// anyElement binds x op ANY (list), by the logic of NULL. A list that is NULL has no elements.
func (k *block) anyElement(e *sql.Expr, p place) (*expr.Expr, error) {
	args, err := k.exprs(e.Args, p)
	if err != nil {
		return nil, err
	}
	k.unknown.memberOf(args)
	x, list, op := args[0], args[1], comparisonName(e.Text)
	c, no := checker{binder: k.binder, offset: e.Offset}, expr.Const(vec.BoolOf(false))
	if list.Type.IsJSON() {
		list = c.check(asList(list, e.Offset))
	}
	switch {
	case list.Type.Kind != types.List && list.Type.Kind != types.Null:
		return nil, fault.New(fault.Type, "ANY and ALL take a subquery or a list, not %s", list.Type).At(e.Args[1].Offset)
	case list.Op == expr.OpConst && len(list.Value.List) == 0:
		return no, nil
	case list.Op == expr.OpConst && op == "=":
		return k.call("in", e.Offset, append(args[:1], seq.Map(list.Value.List, expr.Const)...)...)
	case list.Op == expr.OpConst && strings.ContainsAny(op, "<>") && op != "<>":
		list = expr.Const(deciding(list.Value))
	}
	tests := c.check(k.functions.CallLambda("list_transform", e.Offset, function.Lambda{Params: 1, Bind: func(element []*expr.Expr) (*expr.Expr, error) {
		return k.call(op, e.Offset, x, element[0])
	}}, list))
	k.share(tests, 1)
	unknown := c.call("is not null", c.call("list_position", tests, expr.Const(vec.NullOf(boolean))))
	result := c.call("case", c.call("list_bool_or", tests), expr.Const(vec.BoolOf(true)), c.call("not", unknown), no)
	return result, c.err
}

// deciding returns the few of a constant list's elements that settle whether a comparison by
// order holds for any: the least, the greatest, and a NULL if there is one.
func deciding(list vec.Value) vec.Value {
	nulls, others := seq.Partition(list.List, func(v vec.Value) bool { return v.Null })
	if t := list.Type.ElemType(); len(others) > 2 && (t.IsNumber() || t.IsTemporal()) {
		list.List = append(nulls[:min(1, len(nulls))], slices.MinFunc(others, vec.Value.Compare), slices.MaxFunc(others, vec.Value.Compare))
	}
	return list
}

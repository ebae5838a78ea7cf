package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (b *binder) table(t sql.Table) (relation, error) {
	switch t := t.(type) {
	case *sql.TableName:
		return b.tableName(t)
	case *sql.TableCall:
		return b.tableCall(t)
	case *sql.TableQuery:
		return b.derived(t.Query, t.Alias)
	case *sql.Join:
		return b.join(t)
	}
	return relation{}, fault.New(fault.Internal, "no binding for %T", t)
}

// tableName finds a WITH query, a table or a file, in that order.
func (b *binder) tableName(t *sql.TableName) (relation, error) {
	name := t.Name.Text
	for c := b.with; c != nil; c = c.earlier {
		if strings.EqualFold(c.Alias.Name.Text, name) {
			r, err := b.withQuery(c)
			if err != nil {
				return r, err
			}
			return r.as(name, t.Alias)
		}
	}
	source, err := b.catalog.Table(name)
	if err == nil && source == nil && (t.Quote == '\'' || strings.ContainsAny(name, "./")) {
		source, err = b.catalog.Read(Read{Paths: []string{name}, Offset: t.Name.Offset})
		if fault.Is(err, fault.IO) && t.Quote == 0 {
			if known, _ := b.catalog.Table(name[strings.LastIndexByte(name, '.')+1:]); known != nil {
				err = fault.New(fault.Unsupported, "schemas are not supported: write only the last part of %s", name)
			}
		}
		name, _, _ = strings.Cut(path.Base(strings.ReplaceAll(format.Display(name), `\`, "/")), ".")
	}
	if err != nil {
		return relation{}, fault.Locate(err, t.Name.Offset)
	}
	if source == nil {
		return relation{}, b.unknownTable(t.Name)
	}
	r, err := b.scan(Ident{Text: format.Display(t.Name.Text), Offset: t.Name.Offset}, source)
	if err != nil {
		return r, err
	}
	return r.as(name, t.Alias)
}

func (b *binder) withQuery(c *cte) (relation, error) {
	if c.used {
		defer b.repeat()()
	}
	defer func(with *cte) { b.with = with }(b.with)
	c.used, b.with = true, c.earlier
	return b.derived(c.Query, c.Alias)
}

// derived binds a query that is used as a table. Each of its columns gets a
// name and an identity of its own, even if two hold the same values: a grouping
// set may have one and not the other.
func (b *binder) derived(q *sql.Query, alias sql.Alias) (relation, error) {
	r, err := b.query(q)
	if err == nil {
		r, err = r.as("", alias)
	}
	if err != nil {
		return r, err
	}
	var copies []int
	var originals []*expr.Expr
	seen := map[int]bool{}
	for i, f := range r.fields {
		if seen[f.id] {
			r.fields[i].id = b.addColumn(b.columns[f.id])
			copies, originals = append(copies, r.fields[i].id), append(originals, b.col(f.id))
		}
		seen[f.id] = true
	}
	r.node = project(r.node, copies, originals)
	return r.distinctNames(), nil
}

func (b *binder) unknownTable(name sql.Ident) error {
	known := slices.Clone(b.catalog.TableNames())
	for c := b.with; c != nil; c = c.earlier {
		known = append(known, c.Alias.Name.Text)
	}
	return fault.New(fault.Name, "unknown table %q%s", name.Text, fault.Suggest(name.Text, known)).At(name.Offset)
}

func (b *binder) scan(name sql.Ident, source format.Source) (relation, error) {
	schema := source.Schema()
	if len(schema) > sql.MaxColumns {
		return relation{}, sql.TooWide(name.Offset)
	}
	r := relation{fields: make([]field, len(schema))}
	for i, f := range schema {
		r.fields[i] = field{name: f.Name, id: b.addColumn(column{label: shorten(f.Name), typ: f.Type, source: source, index: i})}
	}
	r.node = &Scan{output: output{ids: r.ids()}, Name: name.Text, Source: source}
	return r, nil
}

// tableFunctions are offered when a name is unknown.
var tableFunctions = []string{"range", "generate_series", "unnest", "read_csv", "read_json", "read_parquet", "read_arrow", "sumac_memory"}

func (b *binder) tableCall(t *sql.TableCall) (r relation, err error) {
	name := fold(t.Name.Text)
	switch name {
	case "range", "generate_series":
		r, err = b.series(name, t.Args)
	case "unnest":
		r, err = b.listTable(t)
	default:
		if r, err = b.read(name, t); err != nil {
			return r, err
		}
		return r.as(name, t.Alias)
	}
	if err != nil {
		return r, fault.Locate(err, t.Name.Offset)
	}
	// As in PostgreSQL, the alias of a one-column function names its column.
	if alias := t.Alias.Name.Text; alias != "" && t.Alias.Columns == nil {
		id := r.fields[0].id
		if r.fields[0].name = alias; fold(alias) != name {
			r.fields = append(r.fields, field{name: name, id: id, role: synonym})
		}
	}
	return r.as(name, t.Alias)
}

func (b *binder) read(function string, t *sql.TableCall) (relation, error) {
	read, args := Read{Function: function, Offset: t.Name.Offset}, t.Args
	if len(args) > 0 {
		if _, _, named := namedArgument(args[0]); !named {
			var err error
			if read.Paths, err = b.paths(args[0]); err != nil {
				return relation{}, err
			}
			args = args[1:]
		}
	}
	var err error
	if read.Options, err = b.options(args); err != nil {
		return relation{}, err
	}
	source, err := b.catalog.Read(read)
	if err != nil {
		return relation{}, fault.Locate(err, t.Name.Offset)
	}
	if source == nil {
		return relation{}, fault.New(fault.Name, "unknown table function %q%s", function, fault.Suggest(function, tableFunctions)).At(t.Name.Offset)
	}
	label := shorten(strings.Join(mapSlice(read.Paths, format.Display), ", "))
	if label == "" {
		label = function
	}
	return b.scan(sql.Ident{Text: label, Offset: t.Name.Offset}, source)
}

func (b *binder) paths(e *sql.Expr) ([]string, error) {
	v, err := b.constant(wordAsText(e), "a path")
	if err != nil {
		return nil, err
	}
	list := []vec.Value{v}
	if v.Type.Kind == types.List && len(v.List) > 0 {
		list = v.List
	}
	return mapErr(list, func(v vec.Value) (string, error) {
		if v.Null || v.Type != varchar {
			return "", fault.New(fault.Type, "expected a path, or a list of paths, in single quotes").At(e.Offset)
		}
		return v.Text, nil
	})
}

func (b *binder) join(j *sql.Join) (relation, error) {
	defer b.leave()
	if err := b.enter(j.Offset); err != nil {
		return relation{}, err
	}
	left, err := b.table(j.Left)
	if err != nil {
		return relation{}, err
	}
	b.outer = append(b.outer, newScope(left.fields))
	right, err := b.table(j.Right)
	b.outer = b.outer[:len(b.outer)-1]
	if err != nil {
		return relation{}, err
	}
	fields := slices.Concat(left.fields, right.fields)
	if b.spent += len(fields) / 8; len(fields) > sql.MaxColumns {
		return relation{}, sql.TooWide(j.Offset)
	}
	// Until the join is optimised, its whole condition is the residual.
	n := &Join{Kind: JoinKind(j.Kind), Left: left.node, Right: right.node, Residual: expr.Const(vec.BoolOf(true))}
	r := relation{n, fields}
	if j.On != nil {
		n.Residual, err = b.newBlock(fields).condition(j.On, place{name: "ON"})
	} else if using := usingColumns(j, left, right); using != nil {
		r, err = b.joinUsing(n, j.AsOf, left, right, using)
	} else if j.Natural {
		err = fault.New(fault.Name, "the sides of this NATURAL JOIN have no column name in common").At(j.Offset)
	}
	if err == nil && j.AsOf {
		err = b.asOf(n, j.Offset)
	}
	return r, err
}

func usingColumns(j *sql.Join, left, right relation) []sql.Ident {
	if !j.Natural {
		return j.Using
	}
	var common []sql.Ident
	names := newScope(keep(right.fields, field.inStar)).byName
	for _, f := range keep(left.fields, field.inStar) {
		if names[fold(f.name)] != nil {
			common = append(common, sql.Ident{Text: f.name, Offset: j.Offset})
		}
	}
	return common
}

// joinUsing equates the named columns, and shows each pair as one column in the
// left one's place. In an ASOF join the last pair is the inequality.
func (b *binder) joinUsing(n *Join, asOf bool, left, right relation, using []sql.Ident) (relation, error) {
	if err := refuseRepeats(using); err != nil {
		return relation{}, err
	}
	var conds []*expr.Expr
	x := extension{b: b}
	merged, paired := map[field]int{}, map[field]bool{}
	scopes := []*scope{newScope(left.fields), newScope(right.fields)}
	for i, name := range using {
		pair, err := mapErr(scopes, func(s *scope) (field, error) { return s.column(name) })
		if err != nil {
			return relation{}, err
		}
		l, r, op := b.use(pair[0].id), b.use(pair[1].id), "="
		if asOf && i == len(using)-1 {
			op = ">="
		}
		cond, err := b.call(op, name.Offset, l, r)
		shown := l
		if n.Kind == Right {
			shown = r
		} else if n.Kind == Full && err == nil {
			shown, err = b.call("coalesce", name.Offset, l, r)
		}
		if err != nil {
			return relation{}, err
		}
		conds = append(conds, cond)
		merged[pair[0]], paired[pair[0]], paired[pair[1]] = x.column(shown), true, true
	}
	n.Residual = expr.And(conds...)
	r := relation{node: x.over(n)}
	for _, f := range slices.Concat(left.fields, right.fields) {
		if id, ok := merged[f]; ok {
			r.fields = append(r.fields, field{name: f.name, id: id})
		}
		if paired[f] {
			f.role = qualified
		}
		r.fields = append(r.fields, f)
	}
	return r, nil
}

// asOf turns the condition of an ASOF join into keys and one inequality.
func (b *binder) asOf(n *Join, offset int) error {
	malformed := fault.New(fault.Unsupported, "an ASOF join takes equalities between its sides and exactly one inequality, such as a.time >= b.time").At(offset)
	inLeft, inRight := definedBy(n.Left), definedBy(n.Right)
	left, right := extension{b: b}, extension{b: b}
	for _, cond := range n.Residual.Conjuncts() {
		op, l, r, ok := across(cond, inLeft, inRight)
		switch {
		case ok && op == "=":
			n.LeftKeys, n.RightKeys = append(n.LeftKeys, left.column(l)), append(n.RightKeys, right.column(r))
		case ok && mirrored[op] != op && n.AsOf == nil:
			n.AsOf = &AsOf{Left: left.column(l), Right: right.column(r), Forward: op[0] == '<', Strict: len(op) == 1}
		default:
			return malformed
		}
	}
	if n.AsOf == nil {
		return malformed
	}
	n.Left, n.Right, n.Residual = left.over(n.Left), right.over(n.Right), nil
	return nil
}

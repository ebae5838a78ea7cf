package bind

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (b *binder) join(j *sql.Join) (relation, error) {
	defer b.leave()
	if err := b.enter(j.Offset); err != nil {
		return relation{}, err
	}
	left, err := b.table(j.Left)
	if err != nil {
		return relation{}, err
	}
	right, lateral, err := b.newBlock(left.fields).inside(place{name: "FROM"}, func() (relation, error) { return b.table(j.Right) })
	if err != nil {
		return relation{}, err
	}
	fields := slices.Concat(left.fields, right.fields)
	if b.spent += len(fields) / 8; len(fields) > sql.MaxColumns {
		return relation{}, sql.TooWide(j.Offset)
	}
	if lateral && (j.Kind == sql.Right || j.Kind == sql.Full || j.Kind == sql.Positional || j.AsOf) {
		return relation{}, fault.New(fault.Unsupported, "the right side of a RIGHT, FULL, POSITIONAL or ASOF join cannot refer to its left side").At(j.Offset)
	}
	if j.Kind == sql.Positional {
		return b.positional(left, right, j.Offset)
	}
	n := &logical.Join{Kind: logical.JoinKind(j.Kind), Left: left.node, Right: right.node, Lateral: lateral}
	r, cond := relation{n, fields}, expr.And()
	if j.On != nil {
		cond, err = b.newBlock(fields).condition(j.On, place{name: "ON"})
	} else if using := usingColumns(j, left, right); using != nil {
		r, cond, err = b.joinUsing(n, j.AsOf, left, right, using)
	} else if j.Natural {
		err = fault.New(fault.Name, "the sides of this NATURAL JOIN have no column name in common").At(j.Offset)
	}
	if err != nil {
		return r, err
	}
	if n.Conds = cond.Conjuncts(); !n.Kind.Pairs() {
		r = relation{n, left.fields}
	}
	if j.AsOf {
		err = b.asOf(n, j.Offset)
	} else if grafted := b.graft(j, lateral, left.node, right.node); grafted != nil {
		r.node = logical.NewFilter(grafted, n.Conds...)
	}
	return r, err
}

// positional pairs the first rows of two sides, then the second, and so on, until both have ended.
func (b *binder) positional(left, right relation, offset int) (relation, error) {
	l, r := b.New("row_number()", bigint), b.New("row_number()", bigint)
	same, err := b.call("=", offset, b.Col(l), b.Col(r))
	n := &logical.Join{
		Kind: logical.Full, Conds: []*expr.Expr{same},
		Left: logical.NewRowNumber(left.node, l, nil, nil), Right: logical.NewRowNumber(right.node, r, nil, nil),
	}
	return relation{n, slices.Concat(left.fields, right.fields)}, err
}

func usingColumns(j *sql.Join, left, right relation) []sql.Ident {
	if !j.Natural {
		return j.Using
	}
	var common []sql.Ident
	names := newScope(seq.Keep(right.fields, field.inStar)).byName
	for _, f := range seq.Keep(left.fields, field.inStar) {
		if names[fold(f.name)] != nil {
			common = append(common, sql.Ident{Text: f.name, Offset: j.Offset})
		}
	}
	return common
}

// joinUsing equates the named columns, and shows each pair as one column in the
// left one's place. In an ASOF join the last pair is the inequality.
func (b *binder) joinUsing(n *logical.Join, asOf bool, left, right relation, using []sql.Ident) (relation, *expr.Expr, error) {
	if err := refuseRepeats(using); err != nil {
		return relation{}, nil, err
	}
	var conds []*expr.Expr
	x := b.extend()
	merged, paired := map[field]int{}, map[field]bool{}
	scopes := []*scope{newScope(left.fields), newScope(right.fields)}
	for i, name := range using {
		pair, err := seq.MapErr(scopes, func(s *scope) (field, error) { return s.column(name) })
		if err != nil {
			return relation{}, nil, err
		}
		l, r, op := b.use(pair[0].id), b.use(pair[1].id), "="
		if asOf && i == len(using)-1 {
			op = ">="
		}
		cond, err := b.call(op, name.Offset, l, r)
		shown := l
		if n.Kind == logical.Right {
			shown = r
		} else if n.Kind == logical.Full && err == nil {
			shown, err = b.call("coalesce", name.Offset, l, r)
		}
		if err != nil {
			return relation{}, nil, err
		}
		conds = append(conds, cond)
		merged[pair[0]], paired[pair[0]], paired[pair[1]] = x.Column(shown), true, true
	}
	r := relation{node: x.Over(n)}
	for _, f := range slices.Concat(left.fields, right.fields) {
		if id, ok := merged[f]; ok {
			r.fields = append(r.fields, field{name: f.name, id: id})
		}
		if paired[f] {
			f.role = qualified
		}
		r.fields = append(r.fields, f)
	}
	return r, expr.And(conds...), nil
}

// asOf turns the condition of an ASOF join into keys and one inequality.
func (b *binder) asOf(n *logical.Join, offset int) error {
	malformed := fault.New(fault.Unsupported, "an ASOF join takes equalities between its sides and exactly one inequality, such as a.time >= b.time").At(offset)
	inLeft, inRight := logical.Defined(n.Left), logical.Defined(n.Right)
	left, right := b.extend(), b.extend()
	var keys []*expr.Expr
	for _, cond := range n.Conds {
		switch c := logical.Across(cond, inLeft.Has, inRight.Has); {
		case c.Op == "=":
			key, err := b.call("=", offset, b.Col(left.Column(c.Left)), b.Col(right.Column(c.Right)))
			if keys = append(keys, key); err != nil {
				return err
			}
		case c.IsRange() && n.AsOf == nil:
			n.AsOf = &logical.AsOf{Left: left.Column(c.Left), Right: right.Column(c.Right), Forward: c.Op[0] == '<', Strict: len(c.Op) == 1}
		default:
			return malformed
		}
	}
	if n.AsOf == nil {
		return malformed
	}
	n.Left, n.Right, n.Conds = left.Over(n.Left), right.Over(n.Right), keys
	return nil
}

// graft returns a lateral join as one tree, if its right side only computes and unnests.
// That side then reads the left one's rows in place of its one row. Else it returns nil.
func (b *binder) graft(j *sql.Join, lateral bool, left, right logical.Node) logical.Node {
	_, call := j.Right.(*sql.TableCall)
	keeps := j.Kind == sql.Left && call && j.On != nil && j.On.Kind == sql.Bool && j.On.Text == "true"
	if !lateral || j.Kind != sql.Inner && !keeps || j.Using != nil || j.Natural {
		return nil
	}
	var unnest *logical.Unnest
	for at := &right; ; {
		switch n := (*at).(type) {
		case *logical.Project:
			at = &n.Input
		case *logical.Unnest:
			at, unnest = &n.Input, n
		case *logical.Values:
			if len(n.Rows) != 1 || len(n.Columns) > 0 || keeps && unnest == nil {
				return nil
			}
			if *at = left; keeps {
				// Beside a list of one, a list of none is padded to a row of NULLs.
				input, one := b.compute(unnest.Input, []*expr.Expr{expr.Const(vec.Value{Type: types.Of(types.List), List: []vec.Value{{Null: true}}})})
				unnest.Input, unnest.Lists, unnest.Columns = input, append(unnest.Lists, one...), append(unnest.Columns, b.New("padding", types.Type{}))
			}
			return right
		default:
			return nil
		}
	}
}

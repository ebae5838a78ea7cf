package bind

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (b *binder) setOp(s *sql.SetOp) (relation, error) {
	parts, err := seq.MapErr(s.Parts, func(body sql.Body) (relation, error) {
		defer b.leave()
		if err := b.enter(s.Offset); err != nil {
			return relation{}, err
		}
		return b.ordered(body, nil, s.Offset)
	})
	if err != nil {
		return relation{}, err
	}
	if s.ByName {
		if err := b.alignByName(parts, s.Offset); err != nil {
			return relation{}, err
		}
	}
	typs, err := b.commonTypes(s, parts)
	if err != nil {
		return relation{}, err
	}
	b.unknown.selectedAs(s, typs)
	union := &logical.Union{}
	fields := slices.Clone(parts[0].fields)
	for i, t := range typs {
		fields[i].id = b.New(fields[i].name, t)
		union.Columns = append(union.Columns, fields[i].id)
	}
	// EXCEPT and INTERSECT ask which parts each distinct row came from. The
	// other operators leave this column unused, and it is dropped.
	origin := b.New("part", bigint)
	union.Columns = append(union.Columns, origin)
	for n, part := range parts {
		exprs := append(make([]*expr.Expr, len(typs), len(typs)+1), logical.Integer(n))
		for i, f := range part.fields {
			if exprs[i] = b.Col(f.id); exprs[i].Type == typs[i] {
				continue
			}
			if exprs[i], err = b.cast(f.id, typs[i], s.Offset); err != nil {
				return relation{}, err
			}
		}
		node, ids := b.compute(part.node, exprs)
		union.Parts, union.Sources = append(union.Parts, node), append(union.Sources, ids)
	}
	if s.Op == "UNION ALL" {
		return relation{union, fields}, nil
	}
	if strings.HasSuffix(s.Op, " ALL") {
		return b.countedRows(s, relation{union, fields}, b.Col(origin))
	}
	return b.distinctRows(s, relation{union, fields}, b.Col(origin))
}

// commonTypes finds the result types of a set operation. Text and anything else
// make text, so that a row labelled 'Total' can follow a column of years.
func (b *binder) commonTypes(s *sql.SetOp, parts []relation) ([]types.Type, error) {
	typs := make([]types.Type, len(parts[0].fields))
	for _, part := range parts {
		if len(part.fields) != len(typs) {
			return nil, fault.New(fault.Type, "the sides of %s have %d and %d columns", s.Op, len(typs), len(part.fields)).At(s.Offset)
		}
		for i, f := range part.fields {
			t := b.Type(f.id)
			common, ok := expr.Common(typs[i], t)
			if !ok && (t == varchar || typs[i] == varchar) {
				common, ok = varchar, true
			}
			if !ok {
				for _, p := range parts {
					b.use(p.fields[i].id)
				}
				return nil, fault.New(fault.Type, "column %q of %s is %s on one side and %s on another; cast one of them",
					parts[0].fields[i].name, s.Op, typs[i], t).At(s.Offset)
			}
			typs[i] = common
		}
	}
	return typs, nil
}

// distinctRows finishes UNION, EXCEPT or INTERSECT by grouping on every column.
func (b *binder) distinctRows(s *sql.SetOp, all relation, origin *expr.Expr) (relation, error) {
	k := b.newBlock(all.fields)
	k.items = seq.Map(all.fields, func(f field) item { return item{name: f.name, expr: b.Col(f.id), offset: s.Offset} })
	k.groupByItems()
	if s.Op != "UNION" {
		// A row stays if its last part is the first, or if it is in every part.
		name, want := "max", 0
		if s.Op == "INTERSECT" {
			name, want = "count", len(s.Parts)
		}
		seen, err := k.aggregateOf(name, s.Offset, name == "count", origin)
		if err == nil {
			k.having, err = b.call("=", s.Offset, seen, logical.Integer(want))
		}
		if err != nil {
			return relation{}, err
		}
	}
	return k.build(all.node)
}

// alignByName gives every part the columns that any has, in the order in which they
// first appear. Those that it lacks are NULL.
func (b *binder) alignByName(parts []relation, offset int) error {
	var names []string
	place := map[string]int{}
	for _, part := range parts {
		if err := refuseRepeats(seq.Map(part.fields, func(f field) sql.Ident { return sql.Ident{Text: f.name, Offset: offset} })); err != nil {
			return err
		}
		for _, f := range part.fields {
			if _, ok := place[fold(f.name)]; !ok {
				place[fold(f.name)], names = len(names), append(names, f.name)
			}
		}
	}
	if b.spent += len(names) * len(parts); len(names) > sql.MaxColumns || b.spent > budget {
		return sql.TooWide(offset)
	}
	for i, part := range parts {
		node, null := b.compute(part.node, []*expr.Expr{expr.Const(vec.NullOf(types.Of(types.Null)))})
		parts[i] = relation{node, seq.Map(names, func(name string) field { return field{name: name, id: null[0]} })}
		for _, f := range part.fields {
			parts[i].fields[place[fold(f.name)]].id = f.id
		}
	}
	return nil
}

// countedRows finishes EXCEPT ALL or INTERSECT ALL. Each part numbers its copies of
// a row, which makes them distinct, so the third copy stays if it is in the right parts.
func (b *binder) countedRows(s *sql.SetOp, all relation, origin *expr.Expr) (relation, error) {
	part := origin
	if s.Op == "EXCEPT ALL" { // what the later parts take away adds up
		c := checker{binder: b, offset: s.Offset}
		if part = c.call("least", origin, logical.Integer(1)); c.err != nil {
			return relation{}, c.err
		}
	}
	node, ids := b.compute(all.node, []*expr.Expr{part})
	number := b.New("copy", bigint)
	numbered := relation{logical.NewRowNumber(node, number, append(all.ids(), ids[0]), nil), append(slices.Clone(all.fields), field{name: "copy", id: number})}
	r, err := b.distinctRows(&sql.SetOp{Op: strings.TrimSuffix(s.Op, " ALL"), Offset: s.Offset, Parts: s.Parts}, numbered, origin)
	if err == nil {
		r.fields = r.fields[:len(all.fields)]
	}
	return r, err
}

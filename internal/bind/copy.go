package bind

import (
	"path"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

func (b *binder) copy(c *sql.Copy) (Statement, error) {
	r, err := b.query(c.Query)
	if err != nil {
		return nil, err
	}
	options, err := b.options(c.Options)
	if err != nil {
		return nil, err
	}
	r = r.distinctNames()
	b.adviseOfPartitions(r, options)
	return &Copy{Query: b.result(r), Path: c.Path, Options: options}, nil
}

// copied returns the query of COPY FROM. A CSV file is read by position, with the
// table's types where those cannot round its values. Other files must have the
// columns in order, but for JSON, whose keys name them.
func (t *target) copied(c *sql.Copy, targets []int) (*sql.Query, error) {
	offset := c.Path.Offset
	word := func(s string) *sql.Expr { return &sql.Expr{Kind: sql.String, Text: s, Offset: offset} }
	kind, args := "csv", []*sql.Expr{word(c.Path.Text)}
	for name := fold(c.Path.Text); path.Ext(name) != ""; name = strings.TrimSuffix(name, path.Ext(name)) {
		if known, ok := copyFormats[path.Ext(name)[1:]]; ok {
			kind = known
			break
		}
	}
	typed := slices.ContainsFunc(targets, func(column int) bool { // whose scale must be the file's own
		return t.spec.Rule(column).Widens && t.spec.Fields[column].Type.Kind == types.Decimal
	})
	for _, o := range c.Options {
		switch named := *o; o.Text {
		case "format":
			v, err := t.constantAs(t.wordAsText(o.Args[0]), varchar, "FORMAT")
			if err != nil {
				return nil, err
			}
			if kind = copyFormats[fold(v.Text)]; kind == "" {
				return nil, fault.New(fault.Unsupported, "COPY FROM cannot read the format %q", v.Text).At(o.Offset)
			}
		case "null":
			named.Text = "nullstr"
			args = append(args, &named)
		default:
			args, typed = append(args, o), typed || slices.Contains([]string{"types", "columns", "column_types", "dtypes"}, o.Text)
		}
	}
	fields := seq.Pick(t.spec.Fields, targets)
	s := &sql.Select{Items: []sql.Item{{Expr: sql.NewStar(offset)}}}
	switch {
	case kind == "csv" && !typed:
		list := &sql.Expr{Kind: sql.List, Offset: offset, Args: seq.Map(fields, func(f types.Field) *sql.Expr { return word(unrounded(f.Type).String()) })}
		args = append(args, &sql.Expr{Kind: sql.Named, Text: "types", Offset: offset, Args: []*sql.Expr{list}})
	case (kind == "parquet" || kind == "arrow") && slices.ContainsFunc(fields, func(f types.Field) bool { return f.Type.Kind == types.Struct }):
		args = append(args, &sql.Expr{Kind: sql.Named, Text: "flatten", Offset: offset, Args: []*sql.Expr{{Kind: sql.Bool, Text: "false", Offset: offset}}})
	case kind == "json":
		s.Items = seq.Map(fields, func(f types.Field) sql.Item {
			return sql.Item{Expr: &sql.Expr{Kind: sql.Column, Path: []string{f.Name}, Offset: offset}}
		})
	}
	s.From = &sql.TableCall{Name: sql.Ident{Text: "read_" + kind, Offset: offset}, Args: args}
	return &sql.Query{Offset: offset, Body: s}, nil
}

var copyFormats = map[string]string{
	"csv": "csv", "tsv": "csv", "parquet": "parquet", "json": "json", "jsonl": "json", "ndjson": "json",
	"arrow": "arrow", "arrows": "arrow", "feather": "arrow", "xlsx": "xlsx",
}

// unrounded is the type in which to read text for a column, so that digits past its scale can be seen.
func unrounded(t types.Type) types.Type {
	const more = 6
	switch {
	case t.Kind == types.Decimal && t.Precision < maxDigits:
		extra := min(more, maxDigits-int(t.Precision))
		return types.DecimalOf(int(t.Precision)+extra, int(t.Scale)+extra)
	case t.Kind == types.Null || t.IsNested() || t.IsEnum():
		return varchar
	}
	return t
}

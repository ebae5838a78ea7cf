package sql

import (
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/seq"
)

// String spells the expression as DuckDB does when it names a result column.
func (e *Expr) String() string { return e.Spell(func(query string) string { return query }) }

// Spell is String with the text of each subquery passed through a function.
func (e *Expr) Spell(subquery func(string) string) string {
	p := printer{subquery: subquery}
	p.expr(e)
	return p.String()
}

type printer struct {
	strings.Builder
	subquery func(string) string
}

func (p *printer) text(parts ...string) {
	for _, s := range parts {
		p.WriteString(s)
	}
}

func (p *printer) list(open string, list []*Expr, separator, end string) {
	p.text(open)
	for i, e := range list {
		if i > 0 {
			p.text(separator)
		}
		p.expr(e)
	}
	p.text(end)
}

func (p *printer) expr(e *Expr) {
	switch e.Kind {
	case Column, Star:
		p.path(e)
	case Number, Bool:
		p.text(e.Text)
	case String:
		p.text(QuoteText(e.Text))
	case Null:
		p.text("NULL")
	case Param:
		if p.text("$", e.Text); e.Text == "" {
			p.text(strconv.Itoa(e.Number))
		}
	case Operator:
		p.operator(e)
	case Between:
		p.list("(", e.Args[:1], "", " BETWEEN ")
		p.list("", e.Args[1:], " AND ", ")")
	case In:
		p.list("(", e.Args[:1], "", " IN ")
		p.list("(", e.Args[1:], ", ", "))")
	case Any:
		if p.list("(", e.Args[:1], "", " "+e.Text+" ANY"+p.subquery(e.source)); e.Query == nil {
			p.list("(", e.Args[1:], "", ")")
		}
		p.text(")")
	case Row:
		p.list("row(", e.Args, ", ", ")")
	case Case:
		p.caseExpr(e)
	case Cast:
		p.list(e.Text+"(", e.Args, "", " AS "+e.Type.String()+")")
	case Interval:
		p.list("to_"+e.Text+"s(", e.Args, "", ")")
	case Function:
		p.function(e)
	case Subquery:
		p.text(p.subquery(e.source))
	case Exists:
		p.text("EXISTS", p.subquery(e.source))
	case List:
		p.list("list_value(", e.Args, ", ", ")")
	case Struct, Lambda, Index, Field, Columns:
		p.nested(e)
	case Named:
		p.list(QuoteName(e.Text)+" := ", e.Args, "", "")
	}
}

func (p *printer) path(e *Expr) {
	parts := make([]string, len(e.Path))
	for i, s := range e.Path {
		parts[i] = QuoteName(s)
	}
	if e.Kind == Star {
		parts = append(parts, "*")
	}
	p.text(strings.Join(parts, "."))
}

func (p *printer) operator(e *Expr) {
	switch {
	case len(e.Args) > 1:
		p.list("(", e.Args, " "+e.Text+" ", ")")
	case strings.HasPrefix(e.Text, "IS "):
		p.list("(", e.Args, "", " "+e.Text+")")
	case e.Text == "NOT":
		p.list("(NOT ", e.Args, "", ")")
	default:
		p.list("("+e.Text+"(", e.Args, "", "))")
	}
}

func (p *printer) caseExpr(e *Expr) {
	p.text("CASE ")
	// The subject is spelled once: repeating it would double the text at each
	// level of nesting.
	if e.Subject != nil {
		p.expr(e.Subject)
	}
	last := len(e.Args) - 1
	for i := 0; i < last; i += 2 {
		p.list(" WHEN (", e.Args[i:i+2], ") THEN (", ")")
	}
	p.list(" ELSE ", e.Args[last:], "", " END")
}

func (p *printer) function(e *Expr) {
	c, name := e.Call, QuoteName(e.Text)
	switch {
	case e.Text == "count" && len(e.Args) == 0 && c.Over == nil:
		name = "count_star"
	case e.Text == "coalesce", e.Text == "grouping":
		name = strings.ToUpper(e.Text)
	case c.WithinGroup:
		name = QuoteName(strings.Replace(e.Text, "percentile_", "quantile_", 1))
	}
	if p.text(name, "("); c.Distinct {
		p.text("DISTINCT ")
	}
	p.list("", e.Args, ", ", "")
	p.orderBy(" ", c.OrderBy)
	if c.IgnoreNulls {
		p.text(" IGNORE NULLS")
	}
	if p.text(")"); c.Filter != nil {
		p.list(" FILTER (WHERE ", []*Expr{c.Filter}, "", ")")
	}
	if c.Over != nil {
		p.window(c.Over)
	}
}

func (p *printer) orderBy(space string, keys []Order) {
	lead := space + "ORDER BY "
	for _, o := range keys {
		p.text(lead)
		lead = ", "
		if p.expr(o.Expr); o.Desc {
			p.text(" DESC")
		}
		if o.NullsFirst {
			p.text(" NULLS FIRST")
		} else if o.NullsLast {
			p.text(" NULLS LAST")
		}
	}
}

func (p *printer) window(w *Window) {
	p.text(" OVER (")
	start := p.Len()
	space := func() string {
		if p.Len() > start {
			return " "
		}
		return ""
	}
	if w.Base.Text != "" {
		p.text(QuoteName(w.Base.Text))
	}
	if w.PartitionBy != nil {
		p.list(space()+"PARTITION BY ", w.PartitionBy, ", ", "")
	}
	p.orderBy(space(), w.OrderBy)
	if f := w.Frame; f != nil {
		unit := "ROWS"
		if f.Range {
			unit = "RANGE"
		} else if f.Groups {
			unit = "GROUPS"
		}
		p.text(space(), unit, " BETWEEN ")
		p.bound(f.Start)
		p.text(" AND ")
		if p.bound(f.End); f.Exclude > 0 {
			p.text(" EXCLUDE ", exclusions[f.Exclude])
		}
	}
	p.text(")")
}

func (p *printer) bound(b Bound) {
	if b.Distance != nil {
		p.expr(b.Distance)
	}
	p.text([]string{"UNBOUNDED PRECEDING", " PRECEDING", "CURRENT ROW", " FOLLOWING", "UNBOUNDED FOLLOWING"}[b.Kind])
}

// String spells the type with its arguments.
func (t *TypeName) String() string {
	if t.Members != nil {
		return t.nestedString()
	}
	if t.Labels != nil {
		return "ENUM(" + seq.Join(t.Labels, QuoteText) + ")"
	}
	if len(t.Args) == 0 {
		return t.Name
	}
	args := make([]string, len(t.Args))
	for i, n := range t.Args {
		args[i] = strconv.Itoa(n)
	}
	return t.Name + "(" + strings.Join(args, ", ") + ")"
}

// QuoteText returns s as a string in SQL.
func QuoteText(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// Delimit returns a name in double quotes, whether or not it needs them.
func Delimit(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// QuoteName returns name as a query can write it: in double quotes unless it
// is a plain word and no keyword.
func QuoteName(name string) string {
	if lower := strings.ToLower(name); name != "" && wordLen(name) == len(name) && !reserved[lower] && !quotedInNames[lower] {
		return name
	}
	return Delimit(name)
}

// nested spells the forms that make nested values and take them apart.
func (p *printer) nested(e *Expr) {
	switch e.Kind {
	case Struct:
		p.text("struct_pack(")
		for k, key := range e.Path {
			if k > 0 {
				p.text(", ")
			}
			p.list(QuoteName(key)+" := ", e.Args[k:k+1], "", "")
		}
		p.text(")")
	case Lambda:
		p.list("(lambda "+strings.Join(e.Path, ", ")+": ", e.Args, "", ")")
	case Index:
		p.expr(e.Args[0])
		p.list("[", e.Args[1:], ":", "]")
	case Field:
		p.list("(", e.Args, "", ")."+QuoteName(e.Text))
	case Columns:
		p.list(e.Text+"COLUMNS(", e.Args, "", ")")
	}
}

func (t *TypeName) nestedString() string {
	if t.Name == "LIST" {
		return t.Members[0].Type.String() + "[]"
	}
	members := make([]string, len(t.Members))
	for k, m := range t.Members {
		if members[k] = m.Type.String(); m.Name.Text != "" {
			members[k] = QuoteName(m.Name.Text) + " " + members[k]
		}
	}
	return t.Name + "(" + strings.Join(members, ", ") + ")"
}

package expr

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// String returns e as SQL, with columns as #0, #1 and so on.
func (e *Expr) String() string {
	return e.Format(func(column int) string { return "#" + strconv.Itoa(column) })
}

// Format returns e as SQL, for people to read.
func (e *Expr) Format(name func(column int) string) string {
	switch e.Op {
	case OpColumn:
		return name(e.Column)
	case OpConst:
		return literal(e.Value)
	}
	args := make([]string, len(e.Args))
	for i, a := range e.Args {
		if args[i] = a.Format(name); e.isOperator() && a.isOperator() {
			args[i] = "(" + args[i] + ")"
		}
	}
	if e.fn.Body != nil && e.Name != "cast" && e.Name != "try_cast" {
		args = e.spellBody(args)
	}
	return e.spell(args)
}

func (e *Expr) isOperator() bool {
	switch e.Name {
	case "":
		return false
	case "and", "or", "not", "in", "like", "ilike":
		return true
	}
	return strings.Contains(e.Name, " ") || !unicode.IsLetter(rune(e.Name[0]))
}

// spell writes a call around the text of its arguments.
func (e *Expr) spell(args []string) string {
	word := strings.ToUpper(e.Name)
	switch {
	case e.fn != nil && e.fn.calculation != nil:
		return e.fn.calculation.spell(e.Type, args)
	case e.Name == "cast" || e.Name == "try_cast":
		return word + "(" + args[0] + " AS " + e.Type.String() + ")"
	case e.Name == "case":
		var b strings.Builder
		for ; len(args) > 1; args = args[2:] {
			b.WriteString(" WHEN " + args[0] + " THEN " + args[1])
		}
		return "CASE" + b.String() + " ELSE " + args[0] + " END"
	case e.Name == "in":
		return args[0] + " IN (" + strings.Join(args[1:], ", ") + ")"
	case e.Name == "is null" || e.Name == "is not null":
		return args[0] + " " + word
	case e.Name == "not":
		return "NOT " + args[0]
	case !e.isOperator():
		return e.Name + "(" + strings.Join(args, ", ") + ")"
	case len(args) == 1:
		return word + " " + args[0]
	case len(args) == 3 && strings.HasSuffix(e.Name, "like"):
		return args[0] + " " + word + " " + args[1] + " ESCAPE " + args[2]
	}
	return strings.Join(args, " "+word+" ")
}

func literal(v vec.Value) string {
	text := v.String()
	if v.Null || v.Type.IsNumber() || v.Type.Kind == types.Boolean || v.Type.IsNested() {
		return text
	}
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if v.Type.Kind == types.Varchar {
		return quoted
	}
	return v.Type.String() + " " + quoted
}

// Shown returns a value for an error message: short, and on one line.
func Shown(v vec.Value) string {
	const most = 60
	if len(v.Text) > most {
		v.Text = strings.ToValidUTF8(v.Text[:most], "") + "…"
	}
	var b strings.Builder
	for at, r := range literal(v) {
		if v.Type.IsNested() && at > most {
			return b.String() + "…"
		}
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

package function

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

var update = flag.Bool("update", false, "rewrite the reference page")

const referenceHead = `# Function reference

Every built-in function, as ` + "`FROM sumac_functions()`" + ` lists it. Brackets mark an argument that may be left out, and T is any
one type. The rules behind them are in [functions.md](functions.md) and [aggregates.md](aggregates.md).

This page is written from the registry by ` + "`go test ./internal/function -update`" + `.
`

func TestReferencePageIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	var families []string
	rows, cell := map[string]string{}, strings.NewReplacer("|", `\|`, "*", `\*`, `\`, `\\`)
	for name, e := range Builtins().All() {
		if name != e.Names[0] {
			continue
		}
		if rows[e.Family] == "" {
			families = append(families, e.Family)
		}
		params, result := e.Parts()
		form := strings.ReplaceAll("`"+name+"("+strings.Join(params, ", ")+")` → `"+result+"`", "|", `\|`)
		if rows[e.Family] += "| " + form + " | " + cell.Replace(e.Description); len(e.Names) > 1 {
			rows[e.Family] += ". Also `" + strings.ReplaceAll(strings.Join(e.Names[1:], "`, `"), "|", `\|`) + "`"
		}
		rows[e.Family] += " |\n"
	}
	page := referenceHead
	for _, family := range families {
		page += "\n## " + strings.ToUpper(family[:1]) + family[1:] + "\n\n| function | gives |\n| --- | --- |\n" + rows[family]
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if have, err := os.ReadFile(path); err != nil || string(have) != page {
		t.Errorf("docs/reference.md is out of date (%v): run go test ./internal/function -update", err)
	}
}

func TestUserFunctionsHideBuiltins(t *testing.T) {
	seven := func(*expr.Site) (*expr.Expr, error) { return expr.Const(vec.IntOf(bigint, 7)), nil }
	mine := Builtins().With(NewScalar("year", "(x ANY) BIGINT", "seven", seven), NewScalar("sum", "(x ANY) BIGINT", "seven", seven))
	day := expr.Const(vec.IntOf(types.Of(types.Date), 0))
	for _, c := range []struct {
		r    *Registry
		name string
		args []*expr.Expr
		want string
	}{
		{mine, "year", []*expr.Expr{day}, "7"},
		{mine, "month", []*expr.Expr{day}, "1"},
		{mine, "date_part", []*expr.Expr{expr.Const(vec.TextOf("year")), day}, "1970"},
		{Builtins(), "year", []*expr.Expr{day}, "1970"},
	} {
		if e, err := c.r.Call(c.name, 0, c.args...); err != nil || e.String() != c.want {
			t.Errorf("%s gives %v and error %v, want %s", c.name, e, err, c.want)
		}
	}
	if mine.Aggregate("sum") != nil || mine.Aggregate("fsum") == nil {
		t.Error("only the name sum should be hidden")
	}
}

func BenchmarkBuild(b *testing.B) {
	for b.Loop() {
		build()
	}
}

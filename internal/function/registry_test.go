package function

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the reference page")

const referenceHead = `# Function reference

Every built-in function, as ` + "`FROM sumac_functions()`" + ` lists it. Brackets mark an argument that may be left out, and T is any
one type. The rules behind them are in [functions.md](functions.md) and [aggregates.md](aggregates.md).

This page is written from the registry by ` + "`go test ./internal/function -update`" + `.
`

func TestReferencePageIsCurrent(t *testing.T) {
	const path = "../../docs/reference/all-functions.md"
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
		t.Errorf("docs/reference/all-functions.md is out of date (%v): run go test ./internal/function -update", err)
	}
}

func BenchmarkBuild(b *testing.B) {
	for b.Loop() {
		build()
	}
}

package bind

import (
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/vec"
)

// functionList is the table sumac_functions().
func (b *binder) functionList(t *sql.TableCall) (relation, error) {
	if len(t.Args) > 0 {
		return relation{}, fault.New(fault.Type, "%s takes no arguments", t.Name.Text).At(t.Name.Offset)
	}
	var rows [][]vec.Value
	for name, e := range b.functions.All() {
		kind := [...]string{function.Scalar: "scalar", function.Aggregate: "aggregate", function.Window: "window", function.Planned: "special", function.Table: "table"}[e.Kind]
		params, result := e.Parts()
		row := seq.Map([]string{name, kind, e.Family, name + "(" + strings.Join(params, ", ") + ")", result, e.Description, e.Names[0]}, vec.TextOf)
		if name == e.Names[0] {
			row[len(row)-1] = vec.NullOf(varchar)
		}
		rows = append(rows, row)
	}
	seq.SortStableFunc(rows, func(a, b []vec.Value) int { return a[0].Compare(b[0]) })
	schema := textFields("name", "kind", "family", "signature", "result", "description", "alias_of")
	return b.constants(schema, rows).as(fold(t.Name.Text), t.Alias)
}

package session

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/states"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A split is a query cut at its first aggregation. All below the cut works row
// by row on one input, so it can run on each part of that input separately.
type split struct {
	query  *query
	root   physical.Node
	schema []types.Field
	cut    *physical.Aggregate
	source format.Source
	used   map[int]bool // columns of source
	// byKey is set if all above the cut works group by group, so that disjoint
	// sets of keys can be finished separately too.
	byKey bool
	// namesTypes is set if the query calls typeof, which leaves only a constant in the plan.
	namesTypes bool
}

func cannotSplit(why string) error {
	return fault.New(fault.Unsupported, "the query cannot be split into partial states: %s", why)
}

func parseQuery(text string) (*sql.Query, error) {
	statements, err := sql.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(statements) == 1 {
		if q, ok := statements[0].Command.(*sql.Query); ok {
			return q, nil
		}
	}
	return nil, cannotSplit("it must be one SELECT")
}

// splitCatalog binds a query that has one input and runs nothing on the way.
type splitCatalog struct {
	*statement
	split   *split
	standIn format.Source // if not nil, whatever the query reads
}

func (c splitCatalog) take(open func() (format.Source, error)) (source format.Source, err error) {
	if source = c.standIn; source == nil {
		source, err = open()
	}
	if source != nil {
		c.split.source = source
	}
	return source, err
}

func (c splitCatalog) Table(name string) (format.Source, error) {
	if _, isView := c.statement.View(name); isView {
		return nil, cannotSplit("it reads a view, which the states would not record; write the view's query in its place")
	}
	return c.take(func() (format.Source, error) { return c.statement.Table(name) })
}

// Definition refuses a macro or a type, which could mean something else where the states are merged.
func (c splitCatalog) Definition(kind store.ObjectKind, name string) (string, error) {
	if c.standIn != nil {
		return "", nil
	}
	text, err := c.statement.Definition(kind, name)
	if text != "" {
		return "", cannotSplit(fmt.Sprintf("it uses the %s %q, which the states would not record; write it out", kind, name))
	}
	return "", err
}

func (c splitCatalog) Variable(string) (vec.Value, error) {
	return vec.Value{}, cannotSplit("it reads a variable or a parameter, which the states would not record")
}

func (c splitCatalog) Param(_ int, name string) (vec.Value, error) { return c.Variable(name) }

// View finds none, since a merge could not look into one.
func (c splitCatalog) View(string) (store.View, bool) { return store.View{}, false }

func (c splitCatalog) Read(r catalog.Read) (format.Source, error) {
	return c.take(func() (format.Source, error) { return c.statement.Read(r) })
}

func (c splitCatalog) Use(source format.Source, column int) {
	c.split.used[column] = true
	c.statement.Use(source, column)
}

const needsAllInput = "a subquery, or a PIVOT with no IN list, would see only one part"

func (c splitCatalog) Run(*logical.Plan) ([][]vec.Value, error) {
	return nil, cannotSplit(needsAllInput)
}

// split plans q, over standIn unless that is nil.
func (s *statement) split(q *sql.Query, standIn format.Source, now time.Time) (*split, error) {
	sp := &split{used: map[int]bool{}}
	functions := s.functionsAt(now).Portable("a query for partial states")
	if standIn != nil {
		functions = functions.Standard() // as where the states were made
	}
	if functions.Zone() != types.UnsetZone {
		return nil, fault.New(fault.Unsupported, "partial states do not record a session's zone; RESET TimeZone, and write AT TIME ZONE in the query")
	}
	bound, err := bind.Bind(q, splitCatalog{s, sp, standIn}, functions)
	if err != nil {
		return nil, err
	}
	plan := bound.(*bind.Query).Plan
	if sp.schema = bound.(*bind.Query).Fields(); len(plan.Subqueries) > 0 {
		return nil, cannotSplit(needsAllInput)
	}
	if sp.query, err = s.optimize(plan, true); err != nil {
		return nil, err
	}
	sp.root = sp.query.planner.Tree(plan.Root, plan.Output)
	chain := []physical.Node{sp.root}
	for inputs := sp.root.Inputs(); len(inputs) > 0; inputs = inputs[0].Inputs() {
		if len(inputs) > 1 {
			return nil, cannotSplit("it has a join or a set operation")
		}
		chain = append(chain, inputs[0])
	}
	at := -1
	for i, node := range chain {
		if n, ok := node.(*physical.Aggregate); ok {
			sp.cut, at = n, i
		}
	}
	switch {
	case sp.cut == nil:
		return nil, cannotSplit("it has no GROUP BY, aggregate or DISTINCT")
	case sp.source == nil:
		return nil, cannotSplit("it reads no file or table")
	case slices.ContainsFunc(chain[at+1:len(chain)-1], looksAcrossRows):
		return nil, cannotSplit("an ORDER BY, LIMIT or window comes before its aggregates")
	}
	if scan, ok := chain[len(chain)-1].(*physical.Scan); ok {
		for _, column := range scan.Columns {
			sp.used[column] = true
		}
	}
	// A grouping with no keys has a row even where it has no states.
	sp.byKey = !slices.ContainsFunc(chain[:at], looksAcrossRows) && len(sp.cut.Keys) > 0 &&
		!slices.ContainsFunc(sp.cut.Sets, func(set []int) bool { return len(set) == 0 })
	return sp, nil
}

func looksAcrossRows(node physical.Node) bool {
	switch node.(type) {
	case *physical.Filter, *physical.Project, *physical.Unnest:
		return false
	}
	return true
}

// fields returns the columns of the split's stream of states.
func (sp *split) fields() (fields []types.Field) {
	for i, t := range sp.cut.Types()[:len(sp.cut.Keys)] {
		fields = append(fields, types.Field{Name: "key_" + strconv.Itoa(i), Type: portable.Packed(t)})
	}
	fields = append(fields, types.Field{Name: "state", Type: types.Of(types.Blob)})
	if sp.cut.Sets != nil {
		fields = append(fields, types.Field{Name: "set", Type: types.Of(types.BigInt)})
	}
	return fields
}

// columns describes the split's input, whose types are settled.
func (sp *split) columns() []states.Column {
	text, _ := sp.source.(interface{ Conventions(int) map[string]string })
	columns := make([]states.Column, len(sp.source.Schema()))
	for i, f := range sp.source.Schema() {
		columns[i] = states.Column{Name: f.Name, Type: states.Type{Type: f.Type}, Used: sp.used[i]}
		if text != nil && sp.used[i] {
			columns[i].Conventions = text.Conventions(i)
		}
	}
	return columns
}

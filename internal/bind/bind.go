package bind

import (
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/sql"
)

// Bind resolves and type-checks a statement. The functions hold its clock and its zone.
func Bind(command sql.Command, names Catalog, functions *function.Registry) (Statement, error) {
	return newBinder(names, functions).statement(command)
}

func newBinder(names Catalog, functions *function.Registry) *binder {
	return &binder{Context: new(logical.Context), catalog: names, functions: functions, constantQueries: map[*sql.Expr]int{}}
}

func (b *binder) statement(command sql.Command) (Statement, error) {
	switch c := command.(type) {
	case *sql.Query:
		r, err := b.query(c)
		if err != nil {
			return nil, err
		}
		return b.result(r), nil
	case *sql.Explain:
		r, err := b.query(c.Query)
		if err != nil {
			return nil, err
		}
		return &Explain{Query: b.result(r), Analyze: c.Analyze}, nil
	case *sql.CreateTable:
		return b.createTable(c)
	case *sql.CreateView:
		return b.createView(c)
	case *sql.Insert:
		return b.insert(c)
	case *sql.Delete:
		return b.delete(c)
	case *sql.CreateIndex:
		return b.createIndex(c)
	case *sql.Setting:
		return b.setting(c)
	case *sql.Copy:
		return b.copy(c)
	case *sql.Update:
		return b.update(c)
	case *sql.Merge:
		return b.merge(c)
	case *sql.Alter:
		return b.alter(c)
	case *sql.CreateType:
		return b.createType(c)
	case *sql.CreateMacro:
		return b.createMacro(c)
	case *sql.SetVariable:
		return b.valuesOf("the value of a variable", c.Value)
	case *sql.Execute:
		return b.valuesOf("an argument of EXECUTE", c.Args...)
	case *sql.Drop, *sql.CreateSchema, *sql.CreateSequence, *sql.Vacuum:
		return &Plain{c}, nil
	}
	return nil, fault.New(fault.Internal, "no binding for %T", command)
}

func (b *binder) result(r relation) *Query {
	r = b.seenFrom(r, b.functions.Zone())
	return &Query{Plan: b.plan(r.node, r.ids()), Names: r.names()}
}

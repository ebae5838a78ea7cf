package sumac

import (
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/types"
)

// Function is Go code that SQL can call once [DB.RegisterFunction] has named it.
// [ScalarFunc], [BatchFunc], [TableFunc] and [AggregateFunc] make one.
//
// Each takes its arguments as one value of a type A. If A is a struct, its exported
// fields are the parameters, so struct{} is none; any other type is the only parameter.
// Arguments convert as by [Rows.Scan], and are copies. Results convert as for [Appender.Append].
//
// The code is called from many goroutines at once. An error that it returns, or a panic, is
// a [ValueError] of the statement.
type Function struct {
	define   func(name string, f Function) (*function.Entry, error)
	returns  []string
	volatile bool
}

// Returns declares the SQL type of the result, such as "DECIMAL(12,2)" or "DATE", or of each
// column of a table function. An empty string keeps the type that the Go type gives. A
// [Decimal], an interface and a driver.Valuer give none, and need this.
func (f Function) Returns(sqlTypes ...string) Function {
	f.returns = slices.Clone(sqlTypes)
	return f
}

// Volatile marks a scalar function whose result does not follow from its arguments alone, so
// that it is called for each row. Any other may be called more or less often than that, and
// on values that no row has.
func (f Function) Volatile() Function {
	f.volatile = true
	return f
}

var functionName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// RegisterFunction lets the statements that begin later, in every session, call f by a name in
// any letter case. It replaces a function that was registered under that name, and hides a built-in one.
func (db *DB) RegisterFunction(name string, f Function) error {
	if !functionName.MatchString(name) {
		return publicError(fault.New(fault.Name, "%q cannot name a function: use letters, digits and underscores", name), "")
	}
	if f.define == nil {
		return publicError(fault.New(fault.Value, "the function %s has no code", name), "")
	}
	entry, err := f.define(strings.ToLower(name), f)
	if err != nil {
		return publicError(fault.New(fault.Type, "the function %s: %w", name, err), "")
	}
	return db.engine.RegisterFunction(entry)
}

var errNotScalar = errors.New("only a scalar function can be Volatile")

// membersOf lists the parameters or the columns that a Go type stands for. A single one has the name given.
func membersOf(t reflect.Type, name string) ([]reflect.StructField, error) {
	if t.Kind() != reflect.Struct || isScalar(t) || isValuer(t) || isScanner(t) {
		return []reflect.StructField{{Name: name, Type: t}}, nil
	}
	fields := structFields(t)
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], func(g reflect.StructField) bool { return strings.EqualFold(f.Name, g.Name) }) {
			return nil, fault.New(fault.Name, "two fields of %s are named %q", t, f.Name)
		}
	}
	if fields == nil && t.NumField() > 0 {
		return nil, fault.New(fault.Type, "%s has no exported field", t)
	}
	return fields, nil
}

// results returns the SQL types of the Go values that a function gives.
func (f Function) results(members []reflect.StructField) ([]types.Field, error) {
	if f.returns != nil && len(f.returns) != len(members) {
		return nil, fault.New(fault.Type, "the number of its results is %d, but Returns has %d", len(members), len(f.returns))
	}
	fields := make([]types.Field, len(members))
	for i, m := range members {
		t, err := baseType(m.Type)
		switch {
		case err != nil:
		case f.returns != nil && f.returns[i] != "":
			t, err = bind.ParseType(f.returns[i])
		case t.Holds(func(t types.Type) bool { return t.Kind == types.Null || t.Kind == types.Decimal }):
			err = fault.New(fault.Type, "a %s does not tell its SQL type; declare that with Returns", m.Type)
		}
		if err != nil {
			return nil, err
		}
		fields[i] = types.Field{Name: m.Name, Type: t}
	}
	return fields, nil
}

// result is results for a single value of type R. It also returns a column for such values, which has no rows yet.
func result[R any](f Function) (types.Type, goColumn, error) {
	elem := reflect.TypeFor[R]()
	fields, err := f.results([]reflect.StructField{{Type: elem}})
	if err != nil {
		return types.Type{}, goColumn{}, err
	}
	base, err := baseType(elem)
	return fields[0].Type, goColumn{elem: elem, typ: base, stride: elem.Size()}, err
}

// guarded calls the program's code, and returns a panic in it as an error that says where it was.
func guarded(fn func() error) (err error) {
	if panicked := pool.Guard(func() error { err = fn(); return nil }); panicked != nil {
		return errors.New("panic: " + strings.TrimPrefix(panicked.Error(), "internal error: "))
	}
	return err
}

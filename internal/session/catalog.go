package session

import (
	"maps"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/vec"
)

// A statement is all that the binder sees of the database. Its Scope has the tables and the
// files, and this file and Sequence have the rest.
var _ bind.Catalog = (*statement)(nil)

func (s *statement) Run(plan *logical.Plan) ([][]vec.Value, error) {
	rows, err := s.open(plan)
	if err != nil {
		return nil, err
	}
	return s.values(rows)
}

func (s *statement) Param(number int, name string) (vec.Value, error) {
	if name != "" {
		if v, ok := s.params.Named[strings.ToLower(name)]; ok {
			return v, nil
		}
		if _, ok := s.session.variables.Load(strings.ToLower(name)); ok {
			return s.Variable(name)
		}
		return vec.Value{}, fault.New(fault.Name, "no value was given for the parameter $%s", name)
	}
	if number < 1 || number > len(s.params.Numbered) {
		return vec.Value{}, fault.New(fault.Name, "no value was given for parameter %d", number)
	}
	return s.params.Numbered[number-1], nil
}

func (s *statement) Eval(e *expr.Expr) (vec.Value, error) { return expr.EvalIn(s.env, e) }

func (s *statement) Variable(name string) (vec.Value, error) {
	if v, ok := s.session.variables.Load(strings.ToLower(name)); ok {
		return v.(vec.Value), nil
	}
	return vec.Value{Null: true}, nil
}

func (s *statement) Definition(kind store.ObjectKind, name string) (string, error) {
	o, _ := s.Snapshot.Object(kind, name)
	return o.SQL, nil
}

func (s *statement) Setting(name string) (vec.Value, error) {
	known, err := settingNamed(name)
	if err != nil {
		return vec.Value{}, err
	}
	set := *s.session.settings.Load()
	if name == "transaction_read_only" {
		set.readOnly = s.readOnly()
	}
	return known.get(s.session, &set), nil
}

func (*statement) SettingNames() []string {
	return slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(knownSettings)), maps.Keys(clientSettings))))
}

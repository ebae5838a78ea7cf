package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/sumac/sumac/internal/bind"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
)

// Description is what can be known of a statement before it runs.
type Description struct {
	Params  []types.Field // the numbered ones, which have no name, then the others by name
	Columns []types.Field // none if it has no rows, or if they depend on the parameters' values
}

// Describe checks a statement against the tables as they are now. It runs nothing. The values
// of like, which may be few or NULL, declare the types of parameters.
func (c *Conn) Describe(ctx context.Context, statement sql.Statement, like Params) (d Description, err error) {
	c.running.Lock()
	defer c.running.Unlock()
	t, err := c.current()
	if err != nil {
		return d, err
	}
	if _, controls := statement.Command.(*sql.Control); t != nil && t.failed.Load() && !controls {
		return d, errFailed
	}
	r, err := c.session.begin(ctx, "")
	if err != nil {
		return d, err
	}
	defer r.Close()
	r.within = t
	declared := map[bind.ParamName]types.Type{}
	for i, v := range like.Numbered {
		declared[bind.ParamName{Number: i + 1}] = v.Type
	}
	for name, v := range like.Named {
		declared[bind.ParamName{Name: name}] = v.Type
	}
	var params map[bind.ParamName]types.Type
	err = r.do(func() (err error) {
		d.Columns, params, err = r.describe(statement.Command, declared)
		return err
	})
	for number := 1; number <= statement.Params; number++ {
		t, ok := params[bind.ParamName{Number: number}]
		if !ok {
			t = types.Of(types.Null)
		}
		d.Params = append(d.Params, types.Field{Type: t})
	}
	for _, p := range seq.SortedFunc(maps.Keys(params), func(a, b bind.ParamName) int { return cmp.Compare(a.Name, b.Name) }) {
		if p.Name != "" {
			d.Params = append(d.Params, types.Field{Name: p.Name, Type: params[p]})
		}
	}
	return d, err
}

func (s *statement) describe(command sql.Command, declared map[bind.ParamName]types.Type) (columns []types.Field, params map[bind.ParamName]types.Type, err error) {
	switch c := command.(type) {
	case *sql.Control, *sql.Prepare, *sql.Nothing:
		return nil, nil, nil
	case *sql.SetVariable:
		if c.Value == nil {
			return nil, nil, nil
		}
	case *sql.Execute:
		prepared, err := s.recallText(c)
		if err == nil {
			columns, _, err = s.describe(prepared.Command, nil)
			s.abandon()
		}
		if err != nil {
			return nil, nil, err
		}
	}
	err = s.retry(func(now time.Time) (err error) {
		if err := s.read(); err != nil {
			return err
		}
		var bound bind.Statement
		if bound, params, err = bind.Prepare(command, declared, s, s.functionsAt(now)); err != nil {
			if _, widens := errors.AsType[*bind.Widen](err); widens {
				return nil
			}
			return err
		}
		switch b := bound.(type) {
		case *bind.Query:
			columns = b.Fields()
			return s.settleColumns(b)
		case *bind.Explain:
			columns = planColumns
		case *bind.Write:
			columns = b.Fields
		}
		return nil
	})
	return columns, params, err
}

// settleColumns notes the columns of files on whose types those of a query depend.
func (s *statement) settleColumns(b *bind.Query) error {
	if s.Inputs() == 0 {
		return nil
	}
	q, err := s.optimize(b.Plan, false)
	if err != nil {
		return err
	}
	return q.noteScans()
}

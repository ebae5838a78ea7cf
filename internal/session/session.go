package session

import (
	"context"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Session is one user of an Engine, with the settings that its statements run with. It is
// safe for concurrent use.
type Session struct {
	engine    *Engine
	functions *function.Registry
	remembered
	settings settings
}

// NewSession returns a session with the default settings.
func (e *Engine) NewSession() *Session { return &Session{engine: e, functions: e.catalog.Functions} }

// Params are the values of a script's parameters.
type Params struct {
	Numbered []vec.Value
	Named    map[string]vec.Value // by name in lower case
}

// Run runs a statement, other than BEGIN, as a transaction of its own.
func (s *Session) Run(ctx context.Context, command sql.Command, params Params) (*Result, error) {
	return s.Conn().Run(ctx, command, params)
}

// task runs fn as a statement.
func (s *Session) task(ctx context.Context, fn func(*statement) error) error {
	r, err := s.begin(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.do(func() error { return fn(r.statement) })
}

// Check verifies every file of the database folder.
func (s *Session) Check(ctx context.Context) error {
	folder := s.engine.config.Folder
	if folder == "" {
		return fault.New(fault.Unsupported, "the database has no folder to check; name one with --db")
	}
	return s.task(ctx, func(s *statement) error {
		if _, err := store.Check(s.env, folder); err != nil {
			return err
		}
		return s.checkViews()
	})
}

// Backup copies the stored tables to another folder.
func (s *Session) Backup(ctx context.Context, folder string) error {
	if s.engine.config.Folder == "" {
		return fault.New(fault.Unsupported, "the database has no folder to back up; name one with --db")
	}
	return s.task(ctx, func(s *statement) error { return s.engine.catalog.Store.Backup(s.env, folder) })
}

// Names lists the tables and views, the columns of the tables as far as they can be
// read, once each, and the functions.
func (s *Session) Names() (tables, columns, functions []string) {
	_ = s.task(context.Background(), func(s *statement) error {
		if err := s.read(); err != nil {
			return err
		}
		tables = s.TableNames()
		for _, name := range tables {
			if source, _ := s.Table(name); source != nil {
				columns = append(columns, seq.Map(source.Schema(), func(f types.Field) string { return f.Name })...)
			}
		}
		return nil
	})
	slices.Sort(columns)
	return tables, slices.Compact(columns), s.functions.Names()
}

// Register gives a name to a source, in place of any registered before. A nil source removes the name.
func (s *Session) Register(name string, source format.Source) error {
	return s.task(context.Background(), func(s *statement) error { return s.engine.catalog.Register(name, source) })
}

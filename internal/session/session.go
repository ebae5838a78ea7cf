package session

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Session is one user of an Engine: limits, settings and names of its own. It is safe for
// concurrent use.
type Session struct {
	engine   *Engine
	limits   Limits
	names    *catalog.Catalog
	budget   *mem.Budget
	team     *pool.Team
	callback *sync.Mutex // the caller's functions run one at a time
	random   function.Random
	settings atomic.Pointer[settings]
	remembered
	// sharesTemp lets it change the database's TEMP things, if it is read-only only because the database is.
	sharesTemp bool

	owns   atomic.Bool // it may have TEMP things
	closed bool        // guarded by the engine's lock
}

func (e *Engine) newSession(l Limits, names *catalog.Catalog, budget *mem.Budget) *Session {
	s := &Session{engine: e, limits: l, names: names, budget: budget, team: e.crew.Team(l.Threads), callback: new(sync.Mutex)}
	s.settings.Store(s.defaults())
	return s
}

// NewSession returns a session that is allowed no more than the database is. The caller closes it.
func (e *Engine) NewSession(c Config) (*Session, error) {
	if c.TempDir != "" || c.Folder != "" || c.Plugins != nil || c.States != nil || c.Schemes != nil || c.Hook != nil {
		return nil, fault.New(fault.Unsupported, "folders, formats, URLs and the hook are options of a database, not of a session")
	}
	l, err := c.within(e.root.limits)
	if err != nil {
		return nil, err
	}
	names, budget := e.catalog, e.budget
	if l.Memory > 0 {
		budget = budget.Within(l.Memory)
	}
	if !l.Root {
		names = &catalog.Catalog{Store: names.Store, Files: names.Files, Functions: names.Functions, Shared: names, User: store.NewUser(budget, l.Tables)}
		if l.Access.Confined {
			e.confine(&names.Files, l.Access)
		}
		if l.Stdin != nil {
			names.Files.Stdin = files.NewPipe(catalog.StdinTable, l.Stdin)
		} else if l.Tables != nil {
			names.Files.Stdin = nil
		}
	}
	s := e.newSession(l, names, budget)
	s.sharesTemp = !c.ReadOnly
	if c.Notice == nil && l.Notice != nil || c.Progress == nil && l.Progress != nil {
		s.callback = e.root.callback
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		return nil, ErrClosed
	}
	if l.Access.Confined || l.Stdin != nil {
		e.holders.Store(s, nil)
	}
	return s, nil
}

// Interrupt stops the session's statements, and lets no more begin.
func (s *Session) Interrupt() {
	e := s.engine
	e.mu.Lock()
	s.closed = true
	open := seq.Keep(slices.Collect(maps.Keys(e.open)), func(r *Result) bool { return r.session == s })
	e.mu.Unlock()
	stop(open)
}

// Close drops all that is the session's own, once it is interrupted and its connections are closed.
func (s *Session) Close() {
	if _, holds := s.engine.holders.LoadAndDelete(s); holds {
		s.closeFiles()
	}
	s.forget()
	if s.owns.Swap(false) {
		_ = s.names.Store.Disown(s.names.User, false) // it fails only if the database has closed
	}
	if s.names.Shared != nil {
		s.names.Close()
	}
}

func (s *Session) closeFiles() {
	if s.limits.Stdin != nil {
		s.names.Files.Stdin.Close()
	}
	if s.limits.Access.Confined || s == s.engine.root {
		s.names.Files.Close()
	}
}

// Params are the values of a script's parameters.
type Params struct {
	Numbered []vec.Value
	Named    map[string]vec.Value // by name in lower case
}

// Run runs a statement, other than BEGIN, as a transaction of its own.
func (s *Session) Run(ctx context.Context, statement sql.Statement, params Params) (*Result, error) {
	return s.Conn().Run(ctx, statement, params)
}

// Account returns one for memory that the session holds between statements. The caller closes it.
func (s *Session) Account() *mem.Account { return s.budget.Open() }

// task runs fn as a statement.
func (s *Session) task(ctx context.Context, fn func(*statement) error) error {
	r, err := s.begin(ctx, "")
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
	return tables, slices.Compact(columns), s.names.Functions.In(function.Settings{User: s.engine.userFunctions()}).Names()
}

// Register gives a name to a source, in place of any registered before. A nil source removes the name.
func (s *Session) Register(name string, source format.Source) error {
	return s.task(context.Background(), func(s *statement) error { return s.session.names.Register(name, source) })
}

// Package exec runs statements.
//
// A statement is bound to a plan, and each node of the plan is opened as a
// flow.Stream. Operators that need all their input do their work when opened;
// the others wrap the cursors of their input. The guessed types of text files
// are then settled, and if one was wrong the statement starts again. Only after
// that does a row leave or a table change.
//
// Engine memory may be mapped, and is freed the moment a statement ends. So the
// caller only ever sees copies, and whatever touches that memory runs inside
// Result.do, which also turns panics and memory faults into errors.
package exec

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/format/states"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// ErrClosed is the error of work on a database or a result that is closed.
var ErrClosed = errors.New("the database or the result is closed")

// Config is how an Engine runs. The zero Config has every default.
type Config struct {
	Threads  int
	Memory   int64
	TempDir  string
	Folder   string
	Access   format.Access
	Stdin    io.Reader
	Notice   func(message string)
	Progress func(fraction float64)
	Plugins  []files.Plugin
	States   *states.Codec
	// Schemes, unless nil, returns the stores of URLs.
	Schemes func(format.Access) map[string]objstore.Store
	// Opened is given the engine once it is open, which is how tests look inside.
	Opened func(*Engine)
}

// Engine is a database. It is safe for concurrent use.
type Engine struct {
	config Config
	budget *mem.Budget
	crew   *pool.Crew
	store  *store.DB
	files  files.Config

	callback sync.Mutex // the caller's functions run one at a time
	closing  sync.Once

	mu         sync.Mutex
	open       map[*Result]struct{}    // nil once closed
	registered map[string]registration // by name in lower case
}

type registration struct {
	name   string
	source format.Source
}

// Open returns an engine, having opened or made the database folder, if any.
func Open(c Config) (*Engine, error) {
	switch {
	case c.Threads < 0 || c.Threads > maxThreads:
		return nil, fault.New(fault.Limit, "the number of threads must be from 1 to %d, not %d", maxThreads, c.Threads)
	case c.Memory < 0:
		return nil, fault.New(fault.Limit, "the memory limit must be positive, not %d", c.Memory)
	case c.Threads == 0:
		c.Threads = runtime.GOMAXPROCS(0)
	}
	var err error
	if c.Access, err = c.Access.Pinned(); err != nil {
		return nil, err
	}
	e := &Engine{
		config: c, budget: mem.NewBudget(c.Memory, c.TempDir), files: files.Config{Plugins: c.Plugins},
		crew: pool.NewCrew(c.Threads), open: map[*Result]struct{}{}, registered: map[string]registration{},
	}
	if e.files.Access = c.Access; c.Schemes != nil {
		e.files.Schemes = c.Schemes(c.Access)
	}
	if e.store, err = store.Open(c.Folder, e.budget); err != nil {
		return nil, err
	}
	if c.Stdin != nil {
		e.files.Stdin = files.NewPipe(stdinTable, c.Stdin)
	}
	if c.Opened != nil {
		c.Opened(e)
	}
	return e, nil
}

const maxThreads = 4096

// Close stops every statement, waits for them, and releases everything.
func (e *Engine) Close() {
	e.closing.Do(func() {
		e.mu.Lock()
		open := e.open
		e.open, e.registered = nil, nil
		e.mu.Unlock()
		for r := range open {
			r.cancel(ErrClosed)
		}
		for r := range open {
			r.Close()
		}
		if e.files.Stdin != nil {
			e.files.Stdin.Close()
		}
		e.files.Close()
		e.store.Close()
		e.budget.Trim()
	})
}

// MemoryUsed is what tables and statements hold of the memory limit.
func (e *Engine) MemoryUsed() int64 { return e.budget.Used() }

// begin starts a statement.
func (e *Engine) begin(ctx context.Context) (*Result, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		return nil, ErrClosed
	}
	r := &Result{parent: ctx}
	ctx, r.cancel = context.WithCancelCause(ctx)
	env := flow.NewEnv(ctx, 1, e.budget.Begin())
	env.Pool = e.crew.Pool(ctx).Afford(env.Mem.Share())
	r.statement = newStatement(e, env)
	if e.config.Progress != nil {
		r.helpers.Go(func() { e.watch(ctx, r.env.Progress) })
	}
	e.open[r] = struct{}{}
	return r, nil
}

const progressPeriod = 100 * time.Millisecond

func (e *Engine) watch(ctx context.Context, p *flow.Progress) {
	tick := time.NewTicker(progressPeriod)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			e.callback.Lock()
			e.config.Progress(min(1, float64(p.Done.Load())/float64(max(1, p.Total.Load()))))
			e.callback.Unlock()
		}
	}
}

// Run runs a statement up to its first row, or to its end if it has no rows.
func (e *Engine) Run(ctx context.Context, command sql.Command, params Params) (*Result, error) {
	r, err := e.begin(ctx)
	if err != nil {
		return nil, err
	}
	r.params = params
	if err := r.do(func() error { return r.run(command) }); err != nil {
		r.Close()
		return nil, err
	}
	if len(r.schema) == 0 {
		r.Close()
	}
	return r, nil
}

// task runs fn as a statement that reads the tables.
func (e *Engine) task(ctx context.Context, fn func(*statement) error) error {
	r, err := e.begin(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.do(func() error { return fn(r.statement) })
}

// Check verifies every file of the database folder.
func (e *Engine) Check(ctx context.Context) error {
	if e.config.Folder == "" {
		return fault.New(fault.Unsupported, "the database has no folder to check; name one with --db")
	}
	return e.task(ctx, func(s *statement) error {
		_, err := store.Check(s.env, e.config.Folder)
		return err
	})
}

// Names lists the tables and, once each, the names of their columns, as far as
// they can be read.
func (e *Engine) Names() (tables, columns []string) {
	_ = e.task(context.Background(), func(s *statement) (err error) {
		if s.snapshot, err = e.store.Snapshot(); err != nil {
			return err
		}
		tables = s.TableNames()
		for _, name := range tables {
			if source, _ := s.Table(name); source != nil {
				for _, f := range source.Schema() {
					columns = append(columns, f.Name)
				}
			}
		}
		return nil
	})
	slices.Sort(columns)
	return tables, slices.Compact(columns)
}

// Register gives a name to a source, in place of any registered before. Statements
// share the source, and never close it. A nil source removes the name.
func (e *Engine) Register(name string, source format.Source) error {
	return e.task(context.Background(), func(s *statement) (err error) {
		if s.snapshot, err = e.store.Snapshot(); err != nil {
			return err
		}
		if source != nil && s.stored(name) {
			return fault.New(fault.Name, "there is already a table named %q", name)
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		switch {
		case e.registered == nil:
			return ErrClosed
		case source == nil:
			delete(e.registered, strings.ToLower(name))
		default:
			e.registered[strings.ToLower(name)] = registration{name, source}
		}
		return nil
	})
}

// Package session runs statements.
//
// A statement is bound, optimised, laid out as operators and opened as a flow.Stream.
// The guessed types of text files are then settled, and if one was wrong the statement
// starts again. Only after that does a row leave or a table change.
//
// Engine memory may be mapped, and is freed the moment a statement ends. So the
// caller only ever sees copies, and whatever touches that memory runs inside
// Result.do, which also turns panics and memory faults into errors.
package session

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/sumac/sumac/internal/catalog"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/format/states"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/pool"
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
	config  Config
	budget  *mem.Budget
	crew    *pool.Crew
	catalog *catalog.Catalog

	callback     sync.Mutex // the caller's functions run one at a time
	closing      sync.Once
	transactions sync.Map // has each *Conn with an open one as a key

	mu   sync.Mutex
	open map[*Result]struct{} // nil once closed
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
	e := &Engine{config: c, budget: mem.NewBudget(c.Memory, c.TempDir), crew: pool.NewCrew(c.Threads), open: map[*Result]struct{}{}}
	e.catalog = &catalog.Catalog{Files: files.Config{Plugins: c.Plugins}, Functions: function.Builtins()}
	if e.catalog.Files.Access = c.Access; c.Schemes != nil {
		e.catalog.Files.Schemes = c.Schemes(c.Access)
	}
	if e.catalog.Store, err = store.Open(c.Folder, e.budget); err != nil {
		return nil, err
	}
	if c.Stdin != nil {
		e.catalog.Files.Stdin = files.NewPipe(catalog.StdinTable, c.Stdin)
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
		e.open = nil
		e.mu.Unlock()
		for r := range open {
			r.cancel(ErrClosed)
		}
		for r := range open {
			r.Close()
		}
		for c := range e.transactions.Range {
			c.(*Conn).Close()
		}
		e.catalog.Close()
		e.budget.Trim()
	})
}

// MemoryUsed is what tables and statements hold of the memory limit.
func (e *Engine) MemoryUsed() int64 { return e.budget.Used() }

// begin starts a statement.
func (s *Session) begin(ctx context.Context) (*Result, error) {
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		return nil, ErrClosed
	}
	r := &Result{parent: ctx}
	ctx, r.cancel = context.WithCancelCause(ctx)
	env := flow.NewEnv(ctx, 1, e.budget.Begin())
	env.Pool = e.crew.Pool(ctx).Afford(env.Mem.Share())
	r.statement = newStatement(s, env)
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

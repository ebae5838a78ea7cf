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
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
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
	Limits
	TempDir string
	Folder  string
	Plugins []files.Plugin
	States  *states.Codec
	// Schemes, unless nil, returns the stores of URLs.
	Schemes func(format.Access) map[string]objstore.Store
	// Hook is told of each statement as it starts, and returns what to tell of its end, or nil.
	Hook func(context.Context, Running) func(Stats, error)
	// Opened is given the engine once it is open, which is how tests look inside.
	Opened func(*Engine)
}

// Engine is a database. It is safe for concurrent use.
type Engine struct {
	config  Config
	budget  *mem.Budget
	crew    *pool.Crew
	catalog *catalog.Catalog
	folder  format.Access // allows the database's folder alone
	root    *Session      // the database's own
	user    atomic.Pointer[function.User]

	closing      sync.Once
	transactions sync.Map // has each *link with an open one as a key
	holders      sync.Map // and each *Session with files of its own to close

	mu   sync.Mutex
	open map[*Result]struct{} // nil once closed
}

// Open returns an engine, having opened or made the database folder, if any.
func Open(c Config) (*Engine, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.Tables != nil {
		return nil, fault.New(fault.Unsupported, "only a session can be limited to some tables")
	}
	c.Threads = cmp.Or(c.Threads, runtime.GOMAXPROCS(0))
	var err error
	if c.Access, err = c.Access.Pinned(); err != nil {
		return nil, err
	}
	e := &Engine{config: c, budget: mem.NewBudget(c.Memory, c.TempDir), crew: pool.NewCrew(c.Threads), open: map[*Result]struct{}{}}
	if e.folder.Confined = true; c.Folder != "" {
		folder, err := filepath.Abs(c.Folder)
		if err != nil {
			return nil, fault.New(fault.IO, "cannot find the database's folder: %w", err)
		}
		e.folder.Folders = []string{folder}
	}
	open := store.Open
	if c.ReadOnly && c.Folder != "" {
		open = store.OpenToRead
	}
	tables, err := open(c.Folder, e.budget)
	if err != nil {
		return nil, err
	}
	e.catalog = &catalog.Catalog{Store: tables, Files: files.Config{Plugins: c.Plugins}, Functions: function.Builtins()}
	e.confine(&e.catalog.Files, c.Access)
	if c.Stdin != nil {
		e.catalog.Files.Stdin = files.NewPipe(catalog.StdinTable, c.Stdin)
	}
	e.root = e.newSession(c.Limits, e.catalog, e.budget)
	e.root.sharesTemp = true
	if c.Opened != nil {
		c.Opened(e)
	}
	return e, nil
}

// confine gives f stores of its own, which reach what access allows.
func (e *Engine) confine(f *files.Config, access format.Access) {
	if f.Stores = (objstore.Stores{Access: access}); e.config.Schemes != nil {
		f.Schemes = e.config.Schemes(access)
	}
}

// Root returns the database's own session, whose TEMP tables and registered data all others see.
func (e *Engine) Root() *Session { return e.root }

// Close stops every statement, waits for them, and releases everything.
func (e *Engine) Close() {
	e.closing.Do(func() {
		e.mu.Lock()
		open := slices.Collect(maps.Keys(e.open))
		e.open = nil
		e.mu.Unlock()
		stop(open)
		for c := range e.transactions.Range {
			c.(*link).Close()
		}
		for s := range e.holders.Range {
			s.(*Session).closeFiles()
		}
		e.root.closeFiles()
		e.root.forget()
		e.catalog.Store.Close()
		e.catalog.Close()
		e.budget.Trim()
	})
}

func stop(results []*Result) {
	for _, r := range results {
		r.cancel(ErrClosed)
	}
	for _, r := range results {
		r.Close()
	}
}

// MemoryUsed is what tables and statements hold of the memory limit.
func (e *Engine) MemoryUsed() int64 { return e.budget.Used() }

// begin starts a statement. Work that has no SQL text is not observed.
func (s *Session) begin(ctx context.Context, text string) (*Result, error) {
	r, err := s.admit(ctx, text)
	if hook := s.engine.config.Hook; err == nil && hook != nil && text != "" {
		r.observe(hook)
	}
	return r, err
}

func (s *Session) admit(ctx context.Context, text string) (*Result, error) {
	e, set := s.engine, s.settings.Load()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil || s.closed {
		return nil, ErrClosed
	}
	r := &Result{parent: ctx, text: text, started: time.Now()}
	ctx, r.cancel = context.WithCancelCause(ctx)
	if set.timeout > 0 {
		ctx, r.stopTimer = context.WithTimeout(ctx, set.timeout)
	}
	env := flow.NewEnv(ctx, 1, set.budget.Begin())
	env.Pool = s.team.Pool(ctx, set.threads).Afford(env.Mem.Share())
	r.statement = newStatement(s, env)
	if s.limits.Progress != nil {
		r.helpers.Go(func() { s.watch(ctx, r.env.Progress) })
	}
	e.open[r] = struct{}{}
	return r, nil
}

const progressPeriod = 100 * time.Millisecond

func (s *Session) watch(ctx context.Context, p *flow.Progress) {
	tick := time.NewTicker(progressPeriod)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			s.callback.Lock()
			s.limits.Progress(min(1, float64(p.Done.Load())/float64(max(1, p.Total.Load()))))
			s.callback.Unlock()
		}
	}
}

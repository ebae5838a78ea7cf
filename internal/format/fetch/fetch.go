// Package fetch hides the latency of remote files. Given the spans that a scan is
// going to read, in order, it joins those that lie near each other, cuts those that
// are long, and keeps many requests under way ahead of the reader.
//
// It changes only when bytes arrive. A read of anything else, or of something that
// there was no room to hold, goes straight to the file.
package fetch

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/seq"
)

const (
	// requests is how many are under way at once.
	requests = 32
	// A gap is fetched rather than skipped if it is at most maxGap, and at most
	// 1/gapsPerPiece of the bytes wanted beside it, which bounds the waste.
	maxGap, gapsPerPiece = 64 << 10, 8
	// anyGap is not worth a request, however little is beside it.
	anyGap             = 1 << 10
	minPiece, maxPiece = 64 << 10, 4 << 20
	// The window is what may be held ahead. It opens from firstWindow as the reader
	// goes on, so that one that stops early has wasted little.
	firstWindow, maxWindow = 4 << 20, 256 << 20
	windowGrowth           = 8
	windowsPerShare        = 8
)

// Span is a part of one of a list of files.
type Span struct {
	File     int
	Off, Len int64
}

func (s Span) end() int64 { return s.Off + s.Len }

// piece is one request.
type piece struct {
	Span
	unread  int64         // of the bytes that were asked for, which leaves out gaps
	skipped bool          // it will never be fetched, or is no longer held
	done    chan struct{} // nil until it is started
	data    *[]byte
	readers int // that are copying from data
	err     error
}

// buffers holds those of pieces that have been read, by their size in units of
// bufferUnit. Fresh memory would cost more than receiving the bytes does.
var buffers [maxPiece/bufferUnit + 1]sync.Pool

const bufferUnit = 16 << 10

// room is what a piece's buffer takes.
func (p *piece) room() int64 { return (p.Len + bufferUnit - 1) &^ (bufferUnit - 1) }

// Ahead fetches spans before they are read. It is safe for concurrent use.
type Ahead struct {
	env    *flow.Env
	files  []format.File
	pieces []*piece // by file, then by offset
	limit  int64
	wg     sync.WaitGroup

	mu         sync.Mutex
	next       int // the first piece that may not have been started
	held, read int64
	active     map[*piece]format.Handle
	closed     bool
}

// Plan returns a fetcher of spans, which it sorts. Those of local files are left
// out. Nothing is requested before the first read.
func Plan(env *flow.Env, files []format.File, spans []Span) *Ahead {
	a := &Ahead{env: env, files: files, limit: min(maxWindow, env.Mem.Share()/windowsPerShare), active: map[*piece]format.Handle{}}
	longest := max(minPiece, min(maxPiece, a.limit/requests))
	seq.SortFunc(spans, func(x, y Span) int { return cmp.Or(cmp.Compare(x.File, y.File), cmp.Compare(x.Off, y.Off)) })
	last := &piece{Span: Span{File: -1}}
	for _, s := range spans {
		if s.File == last.File && s.Off < last.end() { // a damaged file may overlap itself
			s.Off, s.Len = last.end(), s.end()-last.end()
		}
		for files[s.File].Remote && s.Len > 0 {
			gap := s.Off - last.end()
			near := gap <= anyGap || gap <= maxGap && gapsPerPiece*(last.Len-last.unread+gap) <= last.unread+s.Len
			if s.File != last.File || !near || last.Len+gap >= longest {
				last = &piece{Span: Span{File: s.File, Off: s.Off}}
				a.pieces = append(a.pieces, last)
			}
			n := min(s.Len, last.Off+longest-s.Off)
			last.Len, last.unread = s.Off+n-last.Off, last.unread+n
			s.Off, s.Len = s.Off+n, s.Len-n
		}
	}
	return a
}

// Open is the Open of one of the files, for reads that use what has been fetched.
func (a *Ahead) Open(file int) (format.Handle, error) {
	h, err := a.files[file].Open()
	if err != nil || !a.files[file].Remote {
		return h, err
	}
	return &handle{h, a, file}, nil
}

// Close stops the requests that are under way, and waits for them.
func (a *Ahead) Close() {
	a.mu.Lock()
	a.closed = true
	for _, h := range a.active {
		_ = h.Close() // which ends its read
	}
	a.mu.Unlock()
	a.wg.Wait()
	a.env.Mem.Release(a.held)
	a.held, a.pieces = 0, nil
}

// advance starts the next pieces, as far as the window goes. The lock is held.
func (a *Ahead) advance() {
	window := min(a.limit, firstWindow+windowGrowth*a.read)
	for ; a.next < len(a.pieces) && len(a.active) < requests; a.next++ {
		if p := a.pieces[a.next]; p.done == nil && !p.skipped && !a.start(p, window) {
			return
		}
	}
}

// start requests a piece if that keeps what is held within a window. The lock is held.
func (a *Ahead) start(p *piece, window int64) bool {
	if a.closed || a.held+p.room() > window || a.env.Mem.Critical() || a.env.Mem.Reserve(p.room()) != nil {
		return false
	}
	h, err := a.files[p.File].Open()
	if err != nil { // the reader will meet it too
		a.env.Mem.Release(p.room())
		return false
	}
	a.held, a.active[p], p.done = a.held+p.room(), h, make(chan struct{})
	a.wg.Go(func() {
		data, ok := buffers[p.room()/bufferUnit].Get().(*[]byte)
		if !ok {
			data = new(make([]byte, p.room()))
		}
		n, err := h.ReadAt((*data)[:p.Len], p.Off)
		if int64(n) == p.Len {
			err = nil
		}
		_ = h.Close() // it was only read
		a.mu.Lock()
		defer a.mu.Unlock()
		p.data, p.err = data, err
		close(p.done)
		delete(a.active, p)
		a.advance()
	})
	return true
}

// take fills dst, which lies within p, and reports whether it could.
func (a *Ahead) take(p *piece, dst []byte, off int64) (bool, error) {
	a.mu.Lock()
	if p.done == nil && !p.skipped {
		// The columns of a row group are read side by side, so one that is needed
		// now may lie beyond the window.
		p.skipped = !a.start(p, 2*a.limit)
	}
	a.read += int64(len(dst))
	a.advance()
	if p.skipped {
		a.mu.Unlock()
		return false, nil
	}
	p.readers++
	a.mu.Unlock()
	if <-p.done; p.err == nil {
		copy(dst, (*p.data)[off-p.Off:])
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if p.readers, p.unread = p.readers-1, p.unread-int64(len(dst)); p.unread <= 0 && p.readers == 0 {
		buffers[p.room()/bufferUnit].Put(p.data)
		a.env.Mem.Release(p.room())
		a.held, p.data, p.skipped = a.held-p.room(), nil, true
		a.advance()
	}
	return true, p.err
}

type handle struct {
	format.Handle
	ahead *Ahead
	file  int
}

func (h *handle) ReadAt(dst []byte, off int64) (n int, err error) {
	pieces := h.ahead.pieces
	i := sort.Search(len(pieces), func(i int) bool {
		return pieces[i].File > h.file || pieces[i].File == h.file && pieces[i].end() > off
	})
	for ; n < len(dst) && i < len(pieces); i++ {
		p, at := pieces[i], off+int64(n)
		if p.File != h.file || p.Off > at {
			break
		}
		part := dst[n:][:min(int64(len(dst)-n), p.end()-at)]
		taken, err := h.ahead.take(p, part, at)
		if err == nil && !taken {
			_, err = h.Handle.ReadAt(part, at)
		}
		if err != nil {
			return n, err
		}
		n += len(part)
	}
	if n == len(dst) {
		return n, nil
	}
	more, err := h.Handle.ReadAt(dst[n:], off+int64(n))
	return n + more, err
}

// Each calls fn with the number of each file, for work that is mostly waiting if
// they are remote. Locally a worker is worth starting for every so many files.
func Each(env *flow.Env, files []format.File, perWorker int, fn func(i int) error) error {
	call := func(_, i int) error { return fn(i) }
	if slices.ContainsFunc(files, func(f format.File) bool { return f.Remote }) {
		return pool.New(env.Ctx, requests).For(len(files), requests, call)
	}
	return env.Pool.For(len(files), 1+len(files)/perWorker, call)
}

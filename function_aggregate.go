package sumac

import (
	"cmp"
	"errors"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/function"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// AggregateFunc returns an aggregate, for groups and for windows. A state starts as the zero S.
// Update takes a row into one, merge takes one into another, and finish gives its result. Rows
// with a NULL argument are skipped, and a group with no other rows gives NULL.
//
// Rows are dealt to states, and states are merged, in any order. For one answer, the result
// must depend on neither: a float64 sum does, and one by package exact does not. Merge must
// leave from as it was and keep no part of it that either could change, since other goroutines
// merge it too. Finish may be called again.
//
// The memory limit counts the size of each S. If *S has a method Size() int, it also counts
// so many bytes for what the state points at.
func AggregateFunc[S, A, R any](update func(state *S, args A) error, merge func(state, from *S) error, finish func(state *S) (R, error)) Function {
	if update == nil || merge == nil || finish == nil {
		return Function{}
	}
	return Function{define: func(name string, f Function) (*function.Entry, error) {
		s, err := newSignature(reflect.TypeFor[A](), false)
		switch {
		case err != nil:
			return nil, err
		case f.volatile:
			return nil, errNotScalar
		case len(s.params) == 0:
			return nil, errors.New("an aggregate needs an argument")
		}
		t, column, err := result[R](f)
		if err != nil {
			return nil, err
		}
		size := int(unsafe.Sizeof(groupState[S]{}))
		_, sized := any(new(S)).(sizer)
		return function.NewAggregate(name, s.params, agg.External{
			Result: t, Fixed: !holdsPointers(reflect.TypeFor[S]()), GroupBytes: size,
			NewState: func(c agg.Config) agg.State {
				g := &groupStates[S, A, R]{
					name: c.Func.Name, update: update, merge: merge, finish: finish, acct: c.Env.Mem, sized: sized,
					shift: bits.Len(uint(statePageBytes/size) / 2), column: column, slots: newSlots(t),
				}
				g.loader = newArguments(s, &g.args)
				return g
			},
		}), nil
	}}
}

func holdsPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return holdsPointers(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if holdsPointers(f.Type) {
				return true
			}
		}
		return false
	}
	return t.Kind() > reflect.Complex128
}

type sizer interface{ Size() int }

type groupState[S any] struct {
	state S
	size  int // its Size when last asked
	seen  bool
}

const statePageBytes = 8 << 10

// groupStates is an agg.State of Go values. They lie in pages, so that none ever moves.
type groupStates[S, A, R any] struct {
	agg.Unencoded
	name   string
	update func(*S, A) error
	merge  func(*S, *S) error
	finish func(*S) (R, error)

	pages  [][]groupState[S]
	shift  int // a page has 2^shift groups
	groups int
	sized  bool
	held   int // the sum of the sizes
	acct   *mem.Account
	charge mem.Scratch

	loader  *arguments
	args    []A
	rows    []uint32
	results []R
	column  goColumn // of the results
	slots   *slots
}

func (g *groupStates[S, A, R]) at(group uint32) *groupState[S] {
	return &g.pages[group>>g.shift][group&(1<<g.shift-1)]
}

func (g *groupStates[S, A, R]) Grow(n int) error {
	g.groups = max(g.groups, n)
	err := g.cover()
	for err == nil && len(g.pages)<<g.shift < n {
		g.pages = append(g.pages, make([]groupState[S], 1<<g.shift))
	}
	return err
}

func (g *groupStates[S, A, R]) cover() error {
	return g.charge.Cover(g.acct, g.groups*int(unsafe.Sizeof(groupState[S]{}))+g.held+g.slots.extraBytes())
}

func (g *groupStates[S, A, R]) changed(s *groupState[S]) {
	if s.seen = true; g.sized {
		size := max(0, any(&s.state).(sizer).Size())
		s.size, g.held = size, g.held+size-s.size
	}
}

// do runs the program's code, and charges for what that has made.
func (g *groupStates[S, A, R]) do(fn func() error) error {
	if err := guarded(fn); err != nil {
		return fault.New(fault.Value, "%s: %w", g.name, err)
	}
	return g.cover()
}

func (g *groupStates[S, A, R]) Update(in *agg.Input) error {
	var bad error
	rows := g.loader.load(in.Args, listRows(&g.rows, in.Sel, in.Len), func(_ uint32, err error) { bad = cmp.Or(bad, err) })
	return g.do(func() error {
		for i := 0; i < len(rows) && bad == nil; i++ {
			s := g.at(in.Group(int(rows[i])))
			bad = g.update(&s.state, g.args[i])
			g.changed(s)
		}
		return bad
	})
}

func (g *groupStates[S, A, R]) Merge(src agg.State, from, to []uint32) error {
	other := src.(*groupStates[S, A, R])
	return g.do(func() (err error) {
		for i := 0; i < len(from) && err == nil; i++ {
			if s, part := g.at(to[i]), other.at(from[i]); part.seen {
				err = g.merge(&s.state, &part.state)
				g.changed(s)
			}
		}
		return err
	})
}

func (g *groupStates[S, A, R]) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	c := &g.column
	g.results, c.valid = vec.Resize(g.results, hi-lo), vec.Resize(c.valid, hi-lo)
	c.base, c.rows = unsafe.Pointer(unsafe.SliceData(g.results)), hi-lo
	err := g.do(func() (err error) {
		for i := 0; i < c.rows && err == nil; i++ {
			s := g.at(uint32(lo + i))
			if c.valid[i] = s.seen; s.seen {
				g.results[i], err = g.finish(&s.state)
			}
		}
		if err == nil {
			g.slots.refill(c, func(_ int, bad error) { err = cmp.Or(err, bad) })
		}
		return err
	})
	if clear(g.results); err != nil {
		return nil, err
	}
	return g.slots.vector(out, 0, c.rows), nil
}

func (g *groupStates[S, A, R]) Reset() {
	for i := 0; i < len(g.pages) && i<<g.shift < g.groups; i++ {
		clear(g.pages[i][:min(1<<g.shift, g.groups-i<<g.shift)])
	}
	if g.groups, g.held = 0, 0; g.sized {
		g.charge.Release(g.acct)
	}
}

func (g *groupStates[S, A, R]) Free() {
	g.pages, g.groups, g.held = nil, 0, 0
	g.charge.Release(g.acct)
}

// Package aggregate groups a stream. Each worker fills a table of its own, rows that find no
// room there are sorted, and the result is merged by ranges of keys as it is read. Where the
// order of the groups cannot be seen, partitions by hash take the place of both.
package aggregate

import (
	"slices"
	"sync"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// An aggregation runs one physical.Aggregate, as one grouping for each of its sets.
// It takes rows or encoded states, and gives results or encoded states.
//
// A stream of states has the key columns, a BLOB with each group's state, and,
// if the node has grouping sets, the number of the set.
type aggregation struct {
	env  *flow.Env
	node *physical.Aggregate
	// giveStates makes the output a stream of states.
	giveStates bool
	// origin, if not nil, makes the input a stream of states, and says where the
	// one at a position came from. Its Tens go by column of node.RowTypes.
	origin func(pos int64) *agg.Origin
	// covered stands for further rows of the input.
	covered []Summarized
	// turn, if not nil, is the only set to group.
	turn *int
	// charge is for what the tables of very many calls keep on the Go heap.
	charge mem.Scratch

	// padding is the state of one row of NULLs. It stands in where an outer join has left none.
	padding []byte

	calls []agg.Call
	// spelling has, for each key, the call that picks among its equal values, or physical.None.
	spelling  []int
	groupings []*grouping
}

// Summarized is rows that share their keys, known only by summaries.
type Summarized struct {
	Keys []vec.Value
	Rows int64
	Args []agg.Summary // for each call, of its argument
}

// Rows groups the rows of in, which the stream returned owns.
func Rows(env *flow.Env, n *physical.Aggregate, in flow.Stream) (flow.Stream, error) {
	if outer := n.DistinctFirst(); outer != nil && groupsCheaply(outer.Input.(*physical.Aggregate), in.Info()) {
		finer, err := Rows(env, outer.Input.(*physical.Aggregate), in)
		if err != nil {
			return nil, err
		}
		n, in = outer, finer
	}
	a := &aggregation{env: env, node: n, giveStates: n.GivesStates}
	if own := new(agg.Origin); n.TakesStates {
		a.origin = func(int64) *agg.Origin { return own }
	}
	return a.run(in)
}

// WithSummaries is Rows for an input of which some rows are known only by summaries.
func WithSummaries(env *flow.Env, n *physical.Aggregate, in flow.Stream, covered []Summarized) (flow.Stream, error) {
	return (&aggregation{env: env, node: n, giveStates: n.GivesStates, covered: covered}).run(in)
}

// States is Rows, but gives a stream of states.
func States(env *flow.Env, n *physical.Aggregate, in flow.Stream) (flow.Stream, error) {
	return (&aggregation{env: env, node: n, giveStates: true}).run(in)
}

// Merge takes streams of states that other statements gave, and gives results or states again.
func Merge(env *flow.Env, n *physical.Aggregate, in flow.Stream, origin func(pos int64) *agg.Origin, giveStates bool) (flow.Stream, error) {
	return (&aggregation{env: env, node: n, giveStates: giveStates, origin: origin}).run(in)
}

// groupsCheaply reports whether grouping by the keys and a DISTINCT argument, which
// is finer's last key, costs less than keeping each group's values. It does unless
// those are words, and the finer keys would not be one.
func groupsCheaply(finer *physical.Aggregate, in flow.Info) bool {
	var cols []key.Column
	for _, col := range finer.Keys {
		cols = append(cols, key.Column{Type: in.Types[col], Domain: in.Domain(col)})
	}
	keys, arg := cols[:len(cols)-1], cols[len(cols)-1]
	return len(keys) == 0 || vec.PhysOf(arg.Type) > vec.F64 || key.New(cols).Packed()
}

// Call converts a planned call over columns of the given types.
func Call(c logical.Call, typs []types.Type) agg.Call {
	call := agg.Call{Func: c.Func, Args: c.Args, Filter: c.Filter, Distinct: c.Distinct, Offset: c.Offset, Optional: c.Optional}
	for _, o := range c.OrderBy {
		call.Order = append(call.Order, agg.Order{Column: o.Column, Type: typs[o.Column], Desc: o.Desc, NullsFirst: o.NullsFirst})
	}
	return call
}

func (a *aggregation) run(in flow.Stream) (out flow.Stream, err error) {
	if a.takesTurns() {
		return a.inTurns(in)
	}
	in = stream.Narrow(a.env, in, len(a.node.Calls))
	release := func() {
		a.charge.Release(a.env.Mem)
		for _, g := range a.groupings {
			g.free()
		}
		in.Close() // last, since keys may be codes of its dictionaries
	}
	defer func() {
		if out == nil {
			release()
		}
	}()
	if err := a.prepare(in.Info()); err != nil {
		return nil, err
	}
	if err := a.absorbCovered(); err != nil {
		return nil, err
	}
	var first sync.Once
	err = flow.Drain(a.env, in, func(worker int, b *vec.Batch) error {
		first.Do(func() {
			for _, g := range a.groupings {
				g.reconsider(b)
			}
		})
		for _, g := range a.groupings {
			if err := g.worker(worker).add(b); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	parts := make([]flow.Stream, len(a.groupings))
	for i, g := range a.groupings {
		if parts[i], err = g.finish(); err != nil {
			return nil, err
		}
	}
	if len(parts) == 1 {
		return stream.OnClose(parts[0], release), nil
	}
	return stream.OnClose(stream.Concat(parts...), release), nil
}

func (a *aggregation) prepare(in flow.Info) error {
	n, typs := a.node, a.node.RowTypes
	for _, c := range n.Calls {
		a.calls = append(a.calls, Call(c, typs))
	}
	for _, col := range n.Keys {
		call := physical.None
		if typs[col].Kind == types.Interval {
			least, err := agg.Bind("min", typs[col:col+1], nil)
			if err != nil {
				return err
			}
			call = len(a.calls)
			a.calls = append(a.calls, agg.Call{Func: least, Args: []int{col}, Filter: agg.NoFilter})
		}
		a.spelling = append(a.spelling, call)
	}
	if len(a.covered) > 0 {
		in.Domains = nil // they hold only for the rows that are scanned
	}
	rows := flow.Info{Types: typs}
	if a.origin == nil {
		rows.Domains = in.Domains
	}
	set := agg.NewSet(a.env, rows, a.calls)
	if a.origin == nil && !a.giveStates && len(a.covered) == 0 {
		set.ResultsOnly()
	}
	if n.TakesStates {
		if err := a.encodePadding(set); err != nil {
			return err
		}
	}
	sets := n.Sets
	if sets == nil {
		sets = [][]int{make([]int, len(n.Keys))}
		for i := range n.Keys {
			sets[0][i] = i
		}
	}
	if a.turn != nil {
		a.groupings = []*grouping{newGrouping(a, set, in, *a.turn, sets[*a.turn], a.env.Pool.Threads())}
	}
	for i := 0; i < len(sets) && a.turn == nil; i++ {
		a.groupings = append(a.groupings, newGrouping(a, set, in, i, sets[i], len(sets)))
	}
	// Each worker has a table to fill for each set, and one to finish in.
	return a.charge.Cover(a.env.Mem, set.TableBytes()*(len(a.groupings)+1)*a.env.Workers(in))
}

func (a *aggregation) encodePadding(set *agg.Set) error {
	t := set.NewTable()
	defer t.Free()
	row := seq.Map(a.node.RowTypes, func(t types.Type) *vec.Vector { return vec.Constant(vec.NullOf(t), 1) })
	err := t.Grow(1)
	if err == nil {
		err = t.Update(&vec.Batch{Cols: row, Len: 1}, nil, nil)
	}
	if err == nil {
		err = t.Seal()
	}
	if err == nil {
		a.padding, err = t.Encode(nil, 0)
	}
	return err
}

// absorbCovered gives the summaries to the first worker, before any other starts.
func (a *aggregation) absorbCovered() error {
	var state []byte
	var bufs []vec.Buffer
	for part := range slices.Chunk(a.covered, vec.BatchRows) {
		for _, g := range a.groupings {
			bufs = vec.Resize(bufs, len(g.keys))
			cols, values := make([]*vec.Vector, len(g.keys)), make([]vec.Value, len(part))
			for k, key := range g.keys {
				for i, s := range part {
					values[i] = s.Keys[key]
				}
				cols[k] = bufs[k].Values(g.types[k], values)
			}
			w := g.worker(0)
			ids, err := w.assign(cols, len(part))
			for i := 0; i < len(part) && err == nil; i++ {
				if state, err = agg.AppendSummaries(state[:0], a.calls, part[i].Rows, a.summaries(part[i])); err == nil {
					err = w.table.Decode(groupOf(ids, i), state, &agg.Origin{})
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return a.env.Ctx.Err()
}

// summaries returns a Summary for each call, those that spell keys included.
func (a *aggregation) summaries(s Summarized) []agg.Summary {
	args := slices.Clip(s.Args)
	for k, call := range a.spelling {
		if call == physical.None {
			continue
		}
		key := agg.Summary{Min: s.Keys[k]}
		if key.Min.Null {
			key.Nulls = s.Rows
		}
		args = append(args, key)
	}
	return args
}

// groupOf reads ids in which nil puts every row in group 0.
func groupOf(ids []uint32, row int) uint32 {
	if ids == nil {
		return 0
	}
	return ids[row]
}

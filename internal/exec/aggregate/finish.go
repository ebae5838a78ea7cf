package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/sorter"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// HelperGroups is the least number of groups that repays starting a helper.
	HelperGroups = 4000
	// A group that holds values costs as much to finish as one more for each
	// valuesPerGroup of them.
	valuesPerGroup = 8
	// morselWork is about how many groups' worth of work a morsel of the result is.
	morselWork = 2 * vec.BatchRows
	// A morsel is copied several times as it is finished, so one of long text has fewer groups.
	stepsPerShare = 16
)

// A grouped is the stream of one grouping's result. Its morsels are ranges of
// keys. A cursor merges a range of every worker's table into a small one of its
// own, and rounds and builds rows from that, so nothing shared is written.
type grouped struct {
	*grouping
	info   flow.Info
	tables []*groupWorker // the workers that ran
	rows   *sorter.Result // nil if nothing went to the sorter
	// byKey is set when tables are read through their sorted keys. Otherwise they
	// all number their groups alike, in key order.
	byKey   bool
	cuts    []int // in a finish by hash, the first partition of each morsel, and the end
	largest *groupWorker
	step    int // the groups of the largest table in a morsel
	next    flow.Counter
}

func (g *grouping) finish() (flow.Stream, error) {
	if len(g.keys) == 0 { // there is a group even if no row came
		if err := g.worker(0).table.Grow(1); err != nil {
			return nil, err
		}
	}
	r := &grouped{grouping: g, byKey: len(g.keys) > 0 && g.direct == nil || g.sorter != nil, largest: g.worker(0)}
	var held int64
	for _, w := range g.workers {
		if w == nil {
			continue
		}
		if r.tables, held = append(r.tables, w), held+w.rows; w.table.Len() > r.largest.table.Len() {
			r.largest = w
		}
	}
	if g.scatters() {
		return r.finishByHash()
	}
	groups := int64(r.largest.table.Len())
	work := groups
	if g.set.HoldsValues() {
		work += held / valuesPerGroup
	}
	r.step = int(max(1, morselWork*groups/max(1, work)))
	if g.set.HoldsText() || !g.codec.Packed() {
		room := g.env.Mem.Share() / int64(stepsPerShare*g.env.Pool.Threads())
		r.step = int(max(1, min(int64(r.step), groups*room/(1+g.env.Mem.Used()))))
	}
	if rows := g.env.BatchFor(len(g.calls)); rows < vec.BatchRows {
		r.step = min(r.step, rows)
	}
	if g.env.Tuning.MorselRows > 0 {
		r.step = g.env.Tuning.MorselRows
	}
	r.info = flow.Info{Rows: groups, Morsels: (int(groups) + r.step - 1) / r.step}

	err := g.env.Pool.For(len(r.tables), r.helpers(work), func(_, i int) error { return r.seal(r.tables[i]) })
	if err == nil && g.sorter != nil {
		if r.rows, err = g.sorter.Finish(); err == nil {
			r.info.Rows, r.info.Morsels, work = groups+r.rows.Rows(), r.rows.Morsels(), work+r.rows.Rows()
		}
	}
	if err != nil {
		return nil, err
	}
	r.info.Workers = min(r.helpers(work), r.affordable())
	r.describe()
	return r, r.rehearse()
}

func (r *grouped) finishByHash() (flow.Stream, error) {
	err := r.env.Pool.For(len(r.tables), r.helpers(int64(r.largest.table.Len())), func(_, i int) error {
		return cmp.Or(r.tables[i].table.Seal(), r.tables[i].dealGroups())
	})
	if err != nil {
		return nil, err
	}
	work := r.cutPartitions()
	r.info = flow.Info{Rows: work, Morsels: len(r.cuts) - 1, Workers: r.helpers(work)}
	r.describe()
	return r, r.rehearse()
}

// rehearse rounds any products once ahead of time, so that one which needs more
// bits is found while the statement can still start again.
func (r *grouped) rehearse() error {
	if r.giveStates || !slices.ContainsFunc(r.calls, func(c agg.Call) bool { return c.Func.Name == "product" }) {
		return nil
	}
	err := flow.Drain(r.env, r, func(int, *vec.Batch) error { return nil })
	r.next = flow.Counter{}
	return err
}

// helpers is how many workers some work is worth. It follows the workers that
// read the input, unless that was one and left a great deal.
func (r *grouped) helpers(work int64) int {
	ran := len(r.tables)
	if work > 16*morselWork {
		ran = r.env.Pool.Threads()
	}
	return int(max(1, min(int64(ran), work/HelperGroups)))
}

// affordable is how many workers have room to finish groups at once, where the sums
// are of widely spread numbers. Each has a table of about morselWork groups.
func (r *grouped) affordable() int {
	chunk := int64(1)
	for _, w := range r.tables {
		chunk = max(chunk, morselWork*w.table.OutlierBytes()/int64(max(1, w.table.Len())))
	}
	return int(max(1, min(r.env.Mem.Share()/tablesPerShare/chunk, int64(r.env.Pool.Threads()))))
}

func (r *grouped) seal(w *groupWorker) error {
	defer w.table.Rest()
	if err := w.table.Seal(); err != nil || !r.byKey {
		return err
	}
	if w.scatter != nil {
		if err := w.startWriter(); err != nil {
			return err
		}
	}
	return w.sortGroups()
}

func (a *aggregation) resultTypes() []types.Type {
	typs, nkeys := a.node.Types(), len(a.node.Keys)
	if a.giveStates && !a.node.GivesStates {
		return slices.Replace(slices.Clone(typs), nkeys, nkeys+len(a.node.Calls), types.Of(types.Blob))
	}
	return typs
}

// describe fills in the columns of the result, and reports the strategy.
func (r *grouped) describe() {
	typs := r.resultTypes()
	r.info.Types, r.info.Domains = typs, make([]flow.Domain, len(typs))
	for i, k := range r.keys {
		switch {
		case r.spelling[k] != physical.None:
		case r.byKey:
			r.info.Domains[k] = r.codec.Domain(i)
		default:
			r.info.Domains[k] = r.direct.Domain(i)
		}
	}
	strategy := "keyless"
	if r.direct != nil {
		strategy = fmt.Sprintf("direct, %d slots", r.direct.Slots())
	} else if len(r.keys) > 0 {
		strategy = fmt.Sprintf("hash, %d groups in the largest table", r.largest.table.Len())
	}
	if r.rows != nil {
		strategy += fmt.Sprintf("; sort, %d rows", r.rows.Rows())
	}
	if r.cuts != nil {
		strategy += fmt.Sprintf("; partitions, %d rows and groups", r.info.Rows)
	}
	r.env.Report("strategy", strategy)
	r.env.Report("workers", fmt.Sprintf("%d to group, %d to finish", len(r.tables), r.env.Workers(r.info)))
}

func (r *grouped) Info() flow.Info { return r.info }

// Close does nothing: the aggregation frees its groupings.
func (r *grouped) Close() {}

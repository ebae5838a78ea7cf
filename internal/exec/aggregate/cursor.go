package aggregate

import (
	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (r *grouped) Cursor() (flow.Cursor, error) {
	c := &groupCursor{grouped: r, table: r.set.NewTable()}
	if len(r.keys) > 0 {
		c.table.Dense()
	}
	switch {
	case r.cuts != nil:
		c.chunks = newHashChunks(r, c.table)
	case r.byKey:
		c.chunks = newKeyChunks(r, c.table)
	default:
		c.chunks = &slotChunks{grouped: r, table: c.table}
	}
	return c, nil
}

// A chunker merges one morsel into a table, some whole groups at a time.
type chunker interface {
	open(morsel int) error
	// fill puts the next groups in the empty table, and reports
	// whether the morsel had any more.
	fill() (bool, error)
	// keyColumns returns the keys of groups lo to hi of the table.
	keyColumns(lo, hi int) []*vec.Vector
	close()
}

type groupCursor struct {
	*grouped
	chunks chunker
	table  *agg.Table
	at     int // the table's next group
	states vec.Buffer
	consts []*vec.Vector // by column, where it is the same in every row
	out    vec.Batch
}

func (c *groupCursor) Claim() (int, error) {
	m := c.next.Claim(c.info.Morsels)
	if m == flow.Done {
		return m, nil
	}
	c.table.Reset()
	c.at, c.out.Pos, c.out.Len = 0, flow.Start(m), 0
	return m, c.chunks.open(m)
}

func (c *groupCursor) Next() (*vec.Batch, error) {
	for c.at == c.table.Len() {
		c.table.Reset()
		c.at = 0
		more, err := c.chunks.fill()
		if err == nil {
			err = c.table.Seal()
		}
		if err != nil || !more {
			return nil, err
		}
	}
	lo, hi := c.at, min(c.table.Len(), c.at+min(c.env.Tuning.Batch(), c.env.BatchFor(len(c.calls))))
	var results []*vec.Vector
	if !c.giveStates {
		var err error
		if results, hi, err = c.results(lo, hi); err != nil {
			return nil, err
		}
	}
	c.at, c.out.Pos, c.out.Len = hi, c.out.Pos+int64(c.out.Len), hi-lo
	c.startColumns()
	for i, v := range c.chunks.keyColumns(lo, hi) {
		c.out.Cols[c.keys[i]] = v
	}
	values := c.out.Cols[len(c.node.Keys):]
	if c.giveStates {
		var err error
		values[0], err = c.encode(lo, hi)
		return &c.out, err
	}
	copy(values, results[:len(c.node.Calls)])
	for _, k := range c.keys {
		if call := c.spelling[k]; call != physical.None {
			c.out.Cols[k] = results[call]
		}
	}
	return &c.out, nil
}

// results finishes groups from lo to at most hi, and returns where it stopped. The
// groups before a bad one go first, so that neither the error nor a LIMIT depends
// on where batches are cut.
func (c *groupCursor) results(lo, hi int) (_ []*vec.Vector, end int, err error) {
	for {
		results, err := c.table.Finish(lo, hi)
		if hi == lo+1 || !fault.Is(err, fault.Value) {
			return results, hi, err
		}
		hi = (lo + hi) / 2
	}
}

// startColumns makes every key NULL, and fills in the number of the set.
func (c *groupCursor) startColumns() {
	if typs := c.info.Types; c.consts == nil {
		c.consts, c.out.Cols = make([]*vec.Vector, len(typs)), make([]*vec.Vector, len(typs))
		if c.node.Sets != nil {
			for k := range c.node.Keys {
				c.consts[k] = vec.Constant(vec.NullOf(typs[k]), 1)
			}
			c.consts[len(typs)-1] = vec.Constant(vec.IntOf(types.Of(types.BigInt), int64(c.number)), 1)
		}
	}
	for i, v := range c.consts {
		if v != nil {
			v.Len, c.out.Cols[i] = c.out.Len, v
		}
	}
}

func (c *groupCursor) encode(lo, hi int) (*vec.Vector, error) {
	v := c.states.Reset(types.Of(types.Blob), vec.Spans, hi-lo)
	for i := range hi - lo {
		heap, err := c.table.Encode(v.Heap, uint32(lo+i))
		if err != nil {
			return nil, err
		}
		c.states.SetTail(i, heap)
	}
	return v, nil
}

func (c *groupCursor) Close() {
	c.chunks.close()
	c.table.Free()
}

package store

import (
	"cmp"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// Keys is a unique index of a table, opened for one statement's look-ups.
type Keys struct {
	*tableKeys
	acct *mem.Account
}

// Keys opens an index for about so many look-ups, in no order. A key with a NULL finds
// nothing, unless nullsMatch is set. The caller closes the result.
func (t *Table) Keys(env *flow.Env, index int, lookups int64, nullsMatch bool) (*Keys, error) {
	if lookups == flow.Unknown {
		lookups = maxSegmentRows
	}
	opened, err := t.openKeys(index, int(min(lookups, maxSegmentRows)))
	if err != nil {
		return nil, err
	}
	opened.nullsMatch = nullsMatch
	k := &Keys{opened, env.Mem}
	// A fence costs one read to raise, and the fences spare each search about so many.
	const readsSaved = 16
	for _, o := range k.parts {
		if o == nil || lookups == maxSegmentRows || lookups*readsSaved*fenceGap < int64(o.count) || env.Mem.Used()+int64(o.count) > env.Mem.Share()/8 {
			continue
		}
		if err := o.raiseFences(env); err != nil {
			k.Close()
			return nil, err
		}
	}
	return k, nil
}

// Close gives the memory back, once no Finder is in use.
func (k *Keys) Close() {
	for _, o := range k.parts {
		if o != nil {
			mem.Free(k.acct, o.fences)
			o.fences = nil
		}
	}
}

// Finder looks rows up for one worker, under pool.Guard.
type Finder struct {
	*prober
	key []vec.Value
}

// Finder returns a new one.
func (k *Keys) Finder() *Finder { return &Finder{prober: k.prober()} }

// Absent is the id that Find gives for a key that no row has.
const Absent = -1

// Find sets each of ids to that of the row whose key is the same row of the index's
// columns among cols, which start with the table's.
func (f *Finder) Find(cols []*vec.Vector, ids []int64) error {
	for i := range ids {
		f.key = f.key[:0]
		for _, column := range f.Columns {
			f.key = append(f.key, peek(cols[column], i))
		}
		ids[i] = Absent
		if at := f.find(f.key, noRowRef, -1); at != noRowRef {
			order, err := f.table.order()
			if err != nil {
				return cmp.Or(f.err, err)
			}
			ids[i] = order.idOf(at.part, at.row)
		}
	}
	return f.err
}

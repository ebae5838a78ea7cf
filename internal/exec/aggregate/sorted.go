package aggregate

import (
	"slices"

	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// sortedGroups is the groups of one worker's table, in key order.
type sortedGroups struct {
	list hashtable.List
	ids  []uint32
}

// sortGroups fills in w.sorted, and drops the hash table.
func (w *groupWorker) sortGroups() (err error) {
	acct, s := w.env.Mem, &w.sorted
	s.list = hashtable.NewList(acct)
	if w.hash == nil {
		if s.ids, err = mem.Extend(acct, s.ids, w.table.Len()); err != nil {
			return err
		}
		s.ids = s.ids[:0]
		for lo := 0; lo < w.table.Len(); lo += vec.BatchRows {
			hi, n := min(w.table.Len(), lo+vec.BatchRows), len(s.ids)
			s.ids = s.ids[:n+len(offset(w.table.Occupied(&w.mask, lo, hi).Rows(s.ids[n:], hi-lo), lo))]
		}
		for ids := range slices.Chunk(s.ids, vec.BatchRows) {
			keys, err := w.codec.Encode(&w.keyBuf, w.direct.Keys(&w.scratch, ids), len(ids))
			for i := 0; i < len(ids) && err == nil; i++ {
				err = s.list.Add(keys, i)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	s.list, w.hash.Keys = w.hash.Keys, s.list
	w.hash.Free()
	if s.list.Len() == 0 {
		return nil
	}
	scratch := int64(s.list.Len()) * key.SortBytes
	if err := acct.Reserve(scratch); err != nil {
		return err
	}
	defer acct.Release(scratch)
	keys, ids := new(key.Sorter).Sort(s.list.Keys, nil)
	copy(s.list.Words, keys.Words)
	copy(s.list.Spans, keys.Spans)
	s.ids, err = mem.Extend(acct, s.ids, len(ids))
	copy(s.ids, ids)
	return err
}

func (s *sortedGroups) free(acct *mem.Account) {
	s.list.Free()
	mem.Free(acct, s.ids)
	s.ids = nil
}

package hashtable

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// List is a growing list of copies of keys, all of one form.
type List struct {
	key.Keys
	acct *mem.Account
}

// NewList returns an empty list.
func NewList(acct *mem.Account) List { return List{acct: acct} }

// Add appends key i of k.
func (l *List) Add(k key.Keys, i int) (err error) {
	n := l.Len()
	if k.Words != nil {
		if l.Words, err = mem.Extend(l.acct, l.Words, n+1); err == nil {
			l.Words[n] = k.Words[i]
		}
		return err
	}
	b, at := k.Bytes(i), len(l.Heap)
	if int64(at+len(b)) > math.MaxUint32 {
		return fault.New(fault.Limit, "over 4 GiB of group keys would have to be held in one piece")
	}
	if l.Heap, err = mem.Extend(l.acct, l.Heap, at+len(b)); err != nil {
		return err
	}
	if l.Spans, err = mem.Extend(l.acct, l.Spans, n+1); err == nil {
		l.Spans[n] = vec.Span{Off: uint32(at), Len: uint32(copy(l.Heap[at:], b))}
	}
	return err
}

// AddRows appends the given keys of k.
func (l *List) AddRows(k key.Keys, rows []uint32) (err error) {
	if k.Words == nil {
		for _, i := range rows {
			if err := l.Add(k, int(i)); err != nil {
				return err
			}
		}
		return nil
	}
	n := len(l.Words)
	if l.Words, err = mem.Extend(l.acct, l.Words, n+len(rows)); err != nil {
		return err
	}
	for j, dst := 0, l.Words[n:]; j < len(dst); j++ {
		dst[j] = k.Words[rows[j]]
	}
	return nil
}

// Reset empties the list and keeps its storage.
func (l *List) Reset() { l.Words, l.Spans, l.Heap = l.Words[:0], l.Spans[:0], l.Heap[:0] }

// Free empties the list and gives its storage back.
func (l *List) Free() {
	mem.Free(l.acct, l.Words)
	mem.Free(l.acct, l.Spans)
	mem.Free(l.acct, l.Heap)
	l.Keys = key.Keys{}
}

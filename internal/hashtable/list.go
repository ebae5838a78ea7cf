package hashtable

import (
	"encoding/binary"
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
func (l *List) Add(k key.Keys, i int) error { return l.AddRows(k, []uint32{uint32(i)}) }

// AddRows appends the given keys of k.
func (l *List) AddRows(k key.Keys, rows []uint32) error {
	if err := l.makeRoom(k, rows); err != nil {
		return err
	}
	if k.Words == nil {
		for _, i := range rows {
			l.addBytes(k.Bytes(int(i)))
		}
		return nil
	}
	words := l.Words
	for _, i := range rows {
		words = append(words, k.Words[i])
	}
	l.Words = words
	return nil
}

// makeRoom gives the list the capacity for some keys of k.
func (l *List) makeRoom(k key.Keys, rows []uint32) (err error) {
	if k.Words != nil {
		l.Words, err = spare(l.acct, l.Words, len(rows))
		return err
	}
	size := 0
	for _, i := range rows {
		size += int(k.Spans[i].Len)
	}
	if int64(len(l.Heap)+size) > math.MaxUint32 {
		return fault.New(fault.Limit, "over 4 GiB of group keys would have to be held in one piece")
	}
	if l.Heap, err = spare(l.acct, l.Heap, size); err == nil {
		l.Spans, err = spare(l.acct, l.Spans, len(rows))
	}
	return err
}

func spare[T any](acct *mem.Account, s []T, more int) ([]T, error) {
	grown, err := mem.Extend(acct, s, len(s)+more)
	return grown[:len(s)], err
}

// addBytes appends a key that there is room for.
func (l *List) addBytes(b []byte) {
	at := len(l.Heap)
	l.Heap, l.Spans = l.Heap[:at+len(b)], append(l.Spans, vec.Span{Off: uint32(at), Len: uint32(len(b))})
	if dst := l.Heap[at:]; uint(len(b)-8) <= twoWords-8 {
		head, tail := ends(b)
		binary.LittleEndian.PutUint64(dst, head)
		binary.LittleEndian.PutUint64(dst[len(dst)-8:], tail)
	} else {
		copy(dst, b)
	}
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

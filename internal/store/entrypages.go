package store

import (
	"sync/atomic"

	"github.com/sumac/sumac/internal/vec"
)

// A large dictionary also has a checksum for each page of its slots and its text, so
// that reading a few rows need not read it all.
const (
	entryPageSize = 16 << 10
	// pagedFrom is the size of the least such dictionary, in bytes for each row of a chunk.
	pagedFrom = 64
	// A scan reads entry by entry if it has fewer rows than 1/sparseScan of the entries.
	sparseScan = 16
)

func entryPagesOf(size int) int { return (size + entryPageSize - 1) / entryPageSize }

func entryPage(b []byte, page int) []byte {
	return b[page*entryPageSize : min(len(b), (page+1)*entryPageSize)]
}

func encodeEntryPages(e *encoder, entries *vec.Vector) {
	for _, b := range [][]byte{entries.Data, entries.Heap} {
		for page := range entryPagesOf(len(b)) {
			e.word(checksum(entryPage(b, page)))
		}
	}
}

// entryPages is a dictionary that is verified as it is read.
type entryPages struct {
	column   *column
	dict     *vec.Dict
	sums     []byte
	verified []atomic.Bool // the pages of the slots, then those of the text
}

func (c *column) hasEntryPages() bool {
	_, ok := c.block(entryPagesBlock)
	return ok
}

func (c *column) readEntryPages() (*entryPages, error) {
	b, ok := c.block(entryPagesBlock)
	if !ok {
		return nil, nil
	}
	if err := c.verify(b); err != nil {
		return nil, err
	}
	n := entryPagesOf(c.entries.slots.size) + entryPagesOf(c.entries.text.size)
	if b.size != 8*n || !c.coded() || !c.typ.IsBytes() {
		return nil, c.seg.damaged("block %d of column %d is malformed", b.kind, c.number+1)
	}
	return &entryPages{column: c, dict: c.storedDict(), sums: b.in(c.seg.blocks), verified: make([]atomic.Bool, n)}, nil
}

func (p *entryPages) verify(code int) error {
	v := p.dict.Values
	if err := p.verifyRange(v.Data, 0, extent{code * vec.Spans.Size(), vec.Spans.Size()}); err != nil {
		return err
	}
	span := vec.Cast[vec.Span](v.Data)[code]
	return p.verifyRange(v.Heap, entryPagesOf(len(v.Data)), extent{int(span.Off), int(span.Len)})
}

func (p *entryPages) verifyRange(b []byte, first int, x extent) error {
	for page := x.off / entryPageSize; page*entryPageSize < x.off+x.size; page++ {
		if done := &p.verified[first+page]; !done.Load() {
			if checksum(entryPage(b, page)) != le.Uint64(p.sums[8*(first+page):]) {
				return p.column.damagedDictionary()
			}
			done.Store(true)
		}
	}
	return nil
}

// flatten returns the entries of v's rows, verified, so that no other can be reached.
func (p *entryPages) flatten(buf *vec.Buffer, v *vec.Vector) (*vec.Vector, error) {
	for i := range v.Len {
		_, code := v.Resolve(i)
		if err := p.verify(code); err != nil {
			return nil, err
		}
	}
	return buf.Flatten(v), nil
}

package session

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// pageSize is how many bytes a worker copies ahead of its turn.
const pageSize = 1 << 20

// A pager is a stage that copies batches to the Go heap, and delivers them.
type pager struct {
	acct    *mem.Account
	deliver func(*vec.Batch) error
	compact vec.Compactor
	flat    vec.Buffer

	pages   []*page
	used    int
	size    int
	scratch mem.Scratch
}

type page struct {
	bufs []vec.Buffer
	vec.Batch
}

func (p *pager) Add(b *vec.Batch) (full bool, err error) {
	if b = p.compact.Compact(b); b.Len == 0 {
		return false, nil
	}
	if p.used == len(p.pages) {
		p.pages = append(p.pages, &page{bufs: make([]vec.Buffer, len(b.Cols))})
	}
	g := p.pages[p.used]
	p.used++
	g.Len, g.Pos, g.Cols = b.Len, b.Pos, g.Cols[:0]
	for i, v := range b.Cols {
		v = p.flat.Flatten(v)
		size, err := copiedSize(v)
		if p.size += size; err == nil {
			err = p.scratch.Cover(p.acct, p.size)
		}
		if err != nil {
			return false, err
		}
		g.Cols = append(g.Cols, copyVector(&g.bufs[i], v))
	}
	return p.size >= pageSize, nil
}

func (p *pager) Flush() error {
	pages := p.pages[:p.used]
	p.used, p.size = 0, 0
	for _, g := range pages {
		if err := p.deliver(&g.Batch); err != nil {
			return err
		}
	}
	return nil
}

// copiedSize is about what copyVector needs for v.
func copiedSize(v *vec.Vector) (int, error) {
	const overhead = 256
	size := int64(overhead + len(v.Data) + v.TotalWeight(nil))
	if size > math.MaxUint32 {
		return 0, fault.New(fault.Limit, "%d rows of a %s column take over 4 GiB", v.Len, v.Type)
	}
	return int(size), nil
}

// copyVector returns a copy of the flat vector v that shares nothing with it.
func copyVector(buf *vec.Buffer, v *vec.Vector) *vec.Vector {
	out := buf.Reset(v.Type, v.Phys, v.Len)
	if v.Valid != nil {
		copy(buf.Validity(), v.Valid)
	}
	if v.Phys != vec.Spans {
		copy(out.Data, v.Data)
		return out
	}
	for i, s := range vec.Data[vec.Span](v) {
		switch {
		case !v.Valid.Has(i):
		case v.Child != nil:
			buf.Builder().Append(v, i)
			buf.SetBuilt(i)
		default:
			buf.SetBytes(i, v.Heap[s.Off:][:s.Len])
		}
	}
	return out
}

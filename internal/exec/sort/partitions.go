package sort

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/group"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// onePartition numbers the rows of a batch that has no partitions.
var onePartition [vec.BatchRows]uint32

// A partitioner numbers the partitions of one worker's rows.
type partitioner struct {
	keys    []logical.SortKey
	direct  *group.Direct
	scratch group.Scratch
	hash    *group.Hash
	cols    []*vec.Vector
	compact vec.Compactor
	ids     []uint32
}

// newPartitioner numbers by arithmetic if that gives at most limit numbers, and else by hashing.
func newPartitioner(env *flow.Env, in flow.Info, keys []logical.SortKey, limit int) *partitioner {
	p := &partitioner{keys: keys}
	if len(keys) == 0 {
		return p
	}
	var typs []types.Type
	var domains []flow.Domain
	for _, k := range keys {
		typs, domains = append(typs, in.Types[k.Column]), append(domains, in.Domain(k.Column))
	}
	if p.direct = group.NewDirect(typs, domains, limit); p.direct == nil || env.Tuning.Strategy == flow.Hash {
		p.direct, p.hash = nil, group.NewHash(env, key.New(keyColumns(in, keys)))
	}
	return p
}

// assign returns each row's partition, and a number above them all. An unselected
// row's is arbitrary.
func (p *partitioner) assign(b *vec.Batch) (ids []uint32, count int, err error) {
	p.cols = p.cols[:0]
	for _, k := range p.keys {
		p.cols = append(p.cols, b.Cols[k.Column])
	}
	switch {
	case p.direct != nil:
		return p.direct.IDs(&p.scratch, p.cols, b.Len), p.direct.Slots(), nil
	case p.hash == nil:
		return onePartition[:b.Len], 1, nil
	}
	selected := p.compact.Compact(&vec.Batch{Cols: p.cols, Len: b.Len, Sel: b.Sel})
	if ids, err = p.hash.IDs(selected.Cols, selected.Len); err != nil || b.Sel == nil {
		return ids, p.hash.Len(), err
	}
	p.ids = vec.Resize(p.ids, b.Len)
	clear(p.ids)
	for j, i := range p.compact.Rows {
		p.ids[i] = ids[j]
	}
	return p.ids, p.hash.Len(), nil
}

func (p *partitioner) free() {
	if p.hash != nil {
		p.hash.Free()
	}
}

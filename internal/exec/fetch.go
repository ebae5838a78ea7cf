package exec

import (
	"slices"

	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/vec"
)

// fetch appends to each row some columns of the row of a source that it names.
func fetch(env *flow.Env, n *physical.Fetch, in flow.Stream) (flow.Stream, error) {
	reader, domains, err := n.Source.Fetch(env, n.Columns)
	if err != nil {
		return nil, err
	}
	reader.Close()
	info, width := in.Info(), len(n.Input.Types())
	if !info.Domain(n.RowID).NoNulls {
		domains = seq.Map(domains, func(d flow.Domain) flow.Domain { return flow.Domain{Bounds: d.Bounds} })
	}
	info.Types, info.Domains = n.Types(), append(seq.Map(seq.Ints(width), info.Domain), domains...)
	return stream.Map(env, in, info, func() (stream.Step, func()) {
		f := &fetcher{node: n, width: width, bufs: make([]vec.Buffer, len(n.Columns))}
		if f.reader, _, f.failed = n.Source.Fetch(env, n.Columns); f.failed != nil {
			return f.step, func() {}
		}
		return f.step, f.reader.Close
	}), nil
}

type fetcher struct {
	node    *physical.Fetch
	width   int
	reader  format.RowReader
	failed  error
	compact vec.Compactor
	flat    vec.Buffer
	ids     []int64
	bufs    []vec.Buffer
	masks   []vec.Mask
	out     vec.Batch
}

func (f *fetcher) step(b *vec.Batch) (*vec.Batch, error) {
	if b = f.compact.Compact(b); b.Len == 0 || f.failed != nil {
		return nil, f.failed
	}
	ids := f.flat.Convert(b.Cols[f.node.RowID], vec.I64)
	f.out = vec.Batch{Cols: append(f.out.Cols[:0], b.Cols...), Len: b.Len, Pos: b.Pos}
	if ids.Valid.Count(b.Len) == 0 {
		for i, t := range f.node.Types()[f.width:] {
			f.out.Cols = append(f.out.Cols, f.bufs[i].Nulls(t, b.Len))
		}
		return &f.out, nil
	}
	f.ids = append(f.ids[:0], vec.Data[int64](ids)[:b.Len]...)
	if ids.Valid != nil { // a NULL reads any row that there is
		some := f.ids[slices.IndexFunc(seq.Ints(b.Len), ids.Valid.Has)]
		for i := range f.ids {
			if !ids.Valid.Has(i) {
				f.ids[i] = some
			}
		}
	}
	cols, err := f.reader.Read(f.ids)
	if err != nil {
		return nil, err
	}
	f.masks = vec.Resize(f.masks, len(cols))
	for i, v := range cols {
		if ids.Valid != nil {
			if v.Const {
				v = f.bufs[i].Inner().Flatten(v)
			}
			v = f.bufs[i].Slice(v, 0, b.Len)
			v.Valid = f.masks[i].And(v.Valid, ids.Valid, b.Len)
		}
		f.out.Cols = append(f.out.Cols, v)
	}
	return &f.out, nil
}

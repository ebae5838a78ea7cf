package stream

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Series returns start + i*step for i below count. Every value fits 64 bits,
// so the products may wrap on the way.
func Series(env *flow.Env, t types.Type, start, step, count int64) flow.Stream {
	bounds := func(first, n int64) vec.Bounds {
		last := first + max(0, n-1)*step
		return vec.Between(min(first, last), max(first, last))
	}
	info := flow.Info{Types: []types.Type{t}, Rows: count, Domains: []flow.Domain{{NoNulls: true, Bounds: bounds(start, count)}}}
	env.Progress.Total.Add(count)
	return flow.Generate(env, info, func() flow.Filler {
		var buf vec.Buffer
		cols := []*vec.Vector{buf.Vector()}
		return func(row int64, n int) ([]*vec.Vector, error) {
			v := Count(&buf, t, start+row*step, step, n)
			v.Bounds = bounds(start+row*step, int64(n))
			env.Progress.Done.Add(int64(n))
			return cols, nil
		}
	})
}

// Count returns n values that start at x and rise by step.
func Count(buf *vec.Buffer, t types.Type, x, step int64, n int) *vec.Vector {
	v := buf.Reset(t, vec.I64, n)
	data := vec.Data[int64](v)
	for i := range data {
		data[i] = x
		x += step
	}
	return v
}

// Constants returns the given rows.
func Constants(env *flow.Env, typs []types.Type, rows [][]vec.Value) flow.Stream {
	cols := make([]*vec.Vector, len(typs))
	values := make([]vec.Value, len(rows))
	for i, t := range typs {
		for r, row := range rows {
			values[r] = row[i]
		}
		cols[i] = vec.FromValues(t, values)
	}
	return flow.FromVectors(env, cols, len(rows), nil, nil)
}

// Number appends to each row its position.
func Number(env *flow.Env, in flow.Stream, typs []types.Type) flow.Stream {
	info, last := reshaped(in.Info(), typs), len(typs)-1
	copy(info.Domains, in.Info().Domains)
	info.Domains[last].NoNulls = true
	return Map(env, in, info, func() (Step, func()) {
		var buf vec.Buffer
		var out vec.Batch
		return func(b *vec.Batch) (*vec.Batch, error) {
			v := Count(&buf, typs[last], b.Pos, 1, b.Len)
			v.Bounds = vec.Between(b.Pos, b.Pos+int64(b.Len))
			out = vec.Batch{Cols: append(append(out.Cols[:0], b.Cols...), v), Len: b.Len, Sel: b.Sel, Pos: b.Pos}
			return &out, nil
		}, func() {}
	})
}

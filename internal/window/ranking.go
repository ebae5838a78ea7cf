package window

import (
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// ranking is the functions of a row's place in its partition.
type ranking struct {
	call *logical.WindowCall
	out  vec.Buffer
}

func (*ranking) open(*Sheet) error { return nil }

func (*ranking) free() {}

func (f *ranking) compute(r *stretch) (*vec.Vector, error) {
	parts, kind := r.partitions(), f.call.Kind
	if kind == logical.PercentRank || kind == logical.CumeDist {
		return f.fractions(r), nil
	}
	v := f.out.Reset(types.Of(types.BigInt), vec.I32, len(parts))
	out := vec.Data[int32](v)
	switch kind {
	case logical.RowNumber:
		for i, p := range parts {
			out[i] = int32(uint32(r.lo+i) - r.parts[p] + 1)
		}
	case logical.Rank:
		for i, q := range r.peerSets() {
			out[i] = int32(r.peers[q] - r.parts[parts[i]] + 1)
		}
	case logical.DenseRank:
		first, _ := slices.BinarySearch(r.peers, r.parts[parts[0]])
		for i, q := range r.peerSets() {
			if r.peers[q] == r.parts[parts[i]] {
				first = int(q)
			}
			out[i] = int32(int(q) - first + 1)
		}
	default:
		return v, f.tiles(r, out)
	}
	return v, nil
}

func (f *ranking) fractions(r *stretch) *vec.Vector {
	v := f.out.Reset(types.Of(types.Double), vec.F64, r.hi-r.lo)
	out, peers := vec.Data[float64](v), r.peerSets()
	for i, p := range r.partitions() {
		start, size := r.parts[p], r.parts[p+1]-r.parts[p]
		if f.call.Kind == logical.CumeDist {
			out[i] = float64(r.peers[peers[i]+1]-start) / float64(size)
		} else {
			out[i] = float64(r.peers[peers[i]]-start) / float64(max(1, size-1))
		}
	}
	return v
}

// tiles deals a partition into buckets, of which the first may have one row more.
func (f *ranking) tiles(r *stretch, out []int32) error {
	arg := r.cols[f.call.Args[0]]
	for i, p := range r.partitions() {
		if out[i] = 0; arg.IsNull(r.lo + i) {
			f.out.SetNull(i)
			continue
		}
		size, row := int64(r.parts[p+1]-r.parts[p]), int64(r.lo+i)-int64(r.parts[p])
		buckets := min(arg.Int64(r.lo+i), size)
		if buckets < 1 {
			return fault.New(fault.Value, "ntile takes a number of buckets above zero").At(f.call.Offset)
		}
		small, larger := size/buckets, size%buckets
		out[i] = int32(1 + max(row/(small+1), (row-larger)/small))
	}
	return nil
}

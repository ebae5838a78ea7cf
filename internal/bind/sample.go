package bind

import (
	"math"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// sample gives each row a lot, which follows from the seed and the row's position,
// and keeps the rows with the least. They stay in their order.
func (b *binder) sample(s *sql.Sample) (relation, error) {
	r, err := b.table(s.From)
	if err != nil {
		return r, err
	}
	size, err := b.constantAs(s.Size, types.Of(types.Double), "the size of a sample")
	seed := vec.IntOf(bigint, 0)
	if err == nil && s.Seed != nil {
		seed, err = b.constantAs(s.Seed, bigint, "the seed of a sample")
	}
	if err != nil {
		return r, err
	}
	if n := size.Float; size.Null || !(n >= 0) || s.Percent && n > 100 || !s.Percent && (n != math.Trunc(n) || n > 1<<53) {
		return r, fault.New(fault.Value, "a sample is a whole number of rows, or from 0 to 100 percent").At(s.Size.Offset)
	}
	position := b.New("position", bigint)
	site := expr.Site{Name: "lot", Offset: s.Offset, Args: []*expr.Expr{b.Col(position), expr.Const(seed)}}
	lot, err := site.Apply(bigint, &lots)
	if err != nil {
		return r, err
	}
	node := logical.Node(logical.NewRowNumber(r.node, position, nil, nil))
	if s.Percent {
		drawn, err := b.call("<", s.Offset, lot, expr.Const(vec.IntOf(bigint, int64(size.Float/100*(1<<lotBits)))))
		return relation{logical.NewFilter(node, drawn), r.fields}, err
	}
	node, ids := b.compute(node, []*expr.Expr{lot})
	node = &logical.Limit{Input: &logical.Sort{Input: node, Keys: []logical.SortKey{{Column: ids[0]}}, Limit: logical.None}, Count: int64(size.Float)}
	return relation{&logical.Sort{Input: node, Keys: []logical.SortKey{{Column: position}}, Limit: logical.None}, r.fields}, nil
}

const lotBits = 62

// lots is the SplitMix64 generator, at a position of the sequence that a seed starts.
var lots = expr.Pairwise((*expr.Operand).Ints, (*expr.Operand).Ints, (*expr.Invocation).Ints, "", func(position, seed int64) (int64, bool) {
	mix := func(z uint64) uint64 {
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return z ^ z>>31
	}
	return int64(mix(mix(uint64(seed))+uint64(position)*0x9e3779b97f4a7c15) >> (64 - lotBits)), true
})

package window

import (
	"cmp"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// allocation splits each partition's total among its rows by largest remainder.
type allocation struct {
	call  *logical.WindowCall
	parts *parts
	out   vec.Buffer
}

// parts is each row's part of a whole sheet, and while they are worked out, the scratch for that.
type parts struct {
	amounts []wide.Int128
	shares  []remainder
}

type remainder struct {
	left wide.Int128 // first the row's weight, then what its share has beyond whole units
	row  uint32
}

func (p *parts) free(acct *mem.Account) {
	mem.Free(acct, p.amounts)
	mem.Free(acct, p.shares)
	*p = parts{}
}

func (*allocation) free() {}

func (f *allocation) open(s *Sheet) (err error) {
	f.parts, err = share(s, f.call, "parts", func() (p *parts, err error) {
		p = new(parts)
		p.amounts, err = mem.Alloc[wide.Int128](s.env.Mem, s.Len())
		for k := 0; err == nil && k+1 < len(s.parts); k++ {
			err = f.split(s, p, int(s.parts[k]), int(s.parts[k+1]))
		}
		if err != nil {
			p.free(s.env.Mem)
		}
		return p, fault.Locate(err, f.call.Offset)
	})
	return err
}

func (f *allocation) compute(r *stretch) (*vec.Vector, error) {
	totals, weights := r.cols[f.call.Args[0]], r.cols[f.call.Args[1]]
	v := f.out.Reset(totals.Type, vec.PhysOf(totals.Type), r.hi-r.lo)
	for i, x := range f.parts.amounts[r.lo:r.hi] {
		if f.out.SetInt(i, x); totals.IsNull(r.lo+i) || weights.IsNull(r.lo+i) {
			f.out.SetNull(i)
		}
	}
	return v, nil
}

// split works out the parts of one partition. A negative total gets the mirror of its opposite's.
func (f *allocation) split(s *Sheet, p *parts, lo, hi int) (err error) {
	totals := s.cols[f.call.Args[0]]
	for row := lo + 1; row < hi; row++ {
		if totals.IsNull(row) != totals.IsNull(lo) || !totals.IsNull(lo) && totals.Int128(row) != totals.Int128(lo) {
			return fault.New(fault.Value, "allocate needs one total for a partition, and has both %s and %s", totals.Value(lo), totals.Value(row))
		}
	}
	if p.shares, err = mem.Extend(s.env.Mem, p.shares[:0], hi-lo); err != nil || totals.IsNull(lo) || totals.Int128(lo).IsZero() {
		return err
	}
	shares, sum, err := weigh(p.shares[:0], s.cols[f.call.Args[1]], lo, hi)
	if err != nil {
		return err
	} else if sum.IsZero() {
		return fault.New(fault.Value, "allocate has %s to split, and no weight above zero", totals.Value(lo))
	}
	total, unit := totals.Int128(lo), wide.From64(1)
	if total.Hi < 0 {
		unit = unit.Neg()
	}
	left := total
	for i, x := range shares {
		if i%vec.BatchRows == 0 && s.env.Ctx.Err() != nil {
			return s.env.Ctx.Err()
		}
		p.amounts[x.row], shares[i].left = proportion(total, x.left, sum)
		left = left.Sub(p.amounts[x.row])
	}
	slices.SortFunc(shares, func(a, b remainder) int { return cmp.Or(b.left.Cmp(a.left), cmp.Compare(a.row, b.row)) })
	for _, x := range shares[:left.Int64()*unit.Int64()] { // fewer than the rows, as each lost under one unit
		p.amounts[x.row] = p.amounts[x.row].Add(unit)
	}
	return nil
}

// proportion returns total × weight / sum, towards zero, and the size of the remainder.
func proportion(total, weight, sum wide.Int128) (part, rest wide.Int128) {
	if product, fits := total.MulCheck(weight); fits {
		part, rest = product.QuoRem(sum)
	} else {
		q, r := total.Big(), weight.Big()
		q.QuoRem(q.Mul(q, r), sum.Big(), r)
		part, _ = wide.FromBig(q) // no weight is above the sum
		rest, _ = wide.FromBig(r)
	}
	if rest.Hi < 0 {
		rest = rest.Neg()
	}
	return part, rest
}

// weigh appends the weights of rows lo to hi that are not NULL, as integers, and adds them up.
// Floats are scaled so that the greatest has floatBits bits, which leaves room for the sum of 2^31.
func weigh(shares []remainder, v *vec.Vector, lo, hi int) (_ []remainder, sum wide.Int128, err error) {
	const floatBits = 96
	var greatest float64
	for row := lo; row < hi && v.Type.IsFloat(); row++ {
		if !v.IsNull(row) {
			greatest = max(greatest, v.Float64(row))
		}
	}
	_, exponent := math.Frexp(greatest)
	for row := lo; row < hi; row++ {
		if v.IsNull(row) {
			continue
		}
		var weight wide.Int128
		var ok bool
		if !v.Type.IsFloat() {
			weight = v.Int128(row)
			ok = weight.Hi >= 0
		} else if x := v.Float64(row); x >= 0 && x <= math.MaxFloat64 {
			high, low := math.Modf(math.Ldexp(x, floatBits-exponent-64))
			weight, ok = wide.Int128{Hi: int64(high), Lo: uint64(math.Ldexp(low, 64))}, true
		}
		if !ok {
			return nil, sum, fault.New(fault.Value, "a weight of allocate must be finite and not negative, and one is %s", v.Value(row))
		}
		if sum, ok = sum.AddCheck(weight); !ok {
			return nil, sum, fault.New(fault.Value, "the weights of allocate add up to more than 38 digits")
		}
		shares = append(shares, remainder{weight, uint32(row)})
	}
	return shares, sum, nil
}

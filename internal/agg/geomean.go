package agg

import (
	"math"

	"github.com/sumac/sumac/internal/dmath"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

func bindGeomean(f *Func) error {
	if err := f.needNumbers(); err != nil {
		return err
	}
	f.Type, f.bounded = types.Of(types.Double), true
	f.Args[0] = f.Type
	f.newState = func(c Config) State { return &logSums{acct: c.Env.Mem} }
	return nil
}

// logSum has the logarithms of a group's positive, finite values, each rounded on
// its own to a fixed point, so that their sum is the same in any order.
type logSum struct {
	total wide.Int128
	rows  int64
	flags uint64 // hasZero, hasInfinity and hasNaN, which a negative value sets too
}

// maxLogRows keeps a total within 128 bits.
const maxLogRows = 1 << 47

func (s *logSum) add(t logSum) {
	s.total, s.rows, s.flags = s.total.Add(t.total), s.rows+t.rows, s.flags|t.flags
}

type logSums struct {
	acct   *mem.Account
	groups []logSum
}

func (s *logSums) Grow(n int) (err error) {
	s.groups, err = mem.Grow(s.acct, s.groups, n)
	return err
}

func (s *logSums) Update(in *Input) error {
	for i := range in.Len {
		if !in.Sel.Has(i) {
			continue
		}
		row := logSum{rows: 1}
		switch x := in.Args[0].Float64(i); {
		case x == 0:
			row.flags = hasZero
		case !(x > 0):
			row.flags = hasNaN
		case math.IsInf(x, 1):
			row.flags = hasInfinity
		default:
			row.total = dmath.FixedLog(x)
		}
		s.groups[in.Group(i)].add(row)
	}
	return nil
}

func (s *logSums) Merge(src State, from, to []uint32) error {
	for i, g := range from {
		s.groups[to[i]].add(src.(*logSums).groups[g])
	}
	return nil
}

// Encode writes the total, the rows and the flags as portable integers.
func (s *logSums) Encode(dst []byte, group uint32) ([]byte, error) {
	g := s.groups[group]
	return appendInt(appendInt(appendInt(dst, g.total), wide.From64(g.rows)), wide.Int128{Lo: g.flags}), nil
}

func (s *logSums) Decode(group uint32, src []byte, _ *Origin) error {
	var parts [3]wide.Int128
	for i := range parts {
		var ok bool
		if parts[i], src, ok = readInt(src); !ok {
			return errDamaged
		}
	}
	if len(src) > 0 || parts[1].Hi != 0 || parts[1].Lo > maxLogRows {
		return errDamaged
	}
	s.groups[group].add(logSum{parts[0], parts[1].Int64(), parts[2].Lo})
	return nil
}

func (s *logSums) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	v := out.Reset(types.Of(types.Double), vec.F64, hi-lo)
	for i, g := range s.groups[lo:hi] {
		x := 0.0
		switch {
		case g.rows == 0:
			out.SetNull(i)
		case g.rows > maxLogRows:
			return nil, fault.New(fault.Limit, "geomean takes at most 2^47 rows")
		case g.flags == 0:
			x = dmath.ExpMean(g.total, g.rows)
		case g.flags == hasInfinity:
			x = math.Inf(1)
		case g.flags != hasZero:
			x = vec.NaN
		}
		vec.Data[float64](v)[i] = x
	}
	return v, nil
}

func (s *logSums) Seal() error { return nil }

func (s *logSums) Reset() { s.groups = s.groups[:0] }

func (s *logSums) Free() { mem.Free(s.acct, s.groups) }

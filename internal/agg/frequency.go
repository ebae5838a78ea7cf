package agg

import (
	"bytes"
	"math"
	"slices"

	"github.com/sumac/sumac/internal/dmath"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// census is a bag for the functions of how often each value occurs.
type census struct {
	bag
	starts         []uint32
	value, current []byte
}

// eachValue calls fn with each distinct value of the open group, ascending, and
// its count. Values that are equal as keys count together, as the least of them.
func (c *census) eachValue(fn func(value []byte, count int) error) error {
	count := 0
	err := c.view.scan(func(values key.Keys) error {
		c.starts = append(values.Starts(append(c.starts[:0], 0)), uint32(values.Len()))
		for i, start := range c.starts[:len(c.starts)-1] {
			c.value = appendRecord(c.value[:0], values, int(start))
			if count > 0 && !sameKey(c.cfg.Func.Args[0], c.current, c.value) {
				if err := fn(c.current, count); err != nil {
					return err
				}
				count = 0
			}
			if count == 0 {
				c.current, c.value = c.value, c.current
			}
			count += int(c.starts[i+1] - start)
		}
		return nil
	})
	if err != nil || count == 0 {
		return err
	}
	return fn(c.current, count)
}

// sameKey reports whether two values in the portable form are equal as keys.
// Such values are neighbours in ascending order.
func sameKey(t types.Type, a, b []byte) bool {
	if !t.IsFloat() && t.Kind != types.Interval || a[0] == nullLast || b[0] == nullLast {
		return bytes.Equal(a, b)
	}
	x, _, _ := readInt(a)
	y, _, _ := readInt(b)
	isZero := func(rank wide.Int128) bool { return rankFloat(rank.Int64()) == 0 }
	return x == y || t.IsFloat() && isZero(x) && isZero(y)
}

// bindMode is the most frequent value. Of those that tie, the smallest is returned,
// or once Reversed has set a constant, the greatest.
func bindMode(f *Func) error {
	f.Type = f.Args[0]
	f.newState = func(cfg Config) State { return &modeState{census: census{bag: newBag(cfg)}} }
	return nil
}

type modeState struct {
	census
	best []byte
}

func (s *modeState) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	greatest := len(s.cfg.Func.Params) > 0
	return s.finishEach(out, lo, hi, func(row int) error {
		most := 0
		err := s.eachValue(func(value []byte, count int) error {
			if count > most || count == most && greatest {
				s.best, most = append(s.best[:0], value...), count
			}
			return nil
		})
		readValue(out, row, s.best)
		return err
	})
}

func bindCountDistinct(f *Func) error {
	f.distinct = true
	return bindCount(f)
}

func bindEntropy(f *Func) error {
	f.Type = types.Of(types.Double)
	f.newState = func(cfg Config) State { return &entropyState{census{bag: newBag(cfg)}} }
	return nil
}

type entropyState struct{ census }

// Finish adds the terms in the order of the values, so no order of rows can show.
func (s *entropyState) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	v, err := s.finishEach(out, lo, hi, func(row int) error {
		var e dmath.Entropy
		err := s.eachValue(func(_ []byte, count int) error {
			e.Add(count, s.view.n)
			return nil
		})
		vec.Data[float64](out.Vector())[row] = e.Bits()
		return err
	})
	if err == nil {
		v.Valid = nil // that of no values is 0
	}
	return v, err
}

// collection is a census whose result is a list or a map, which fill adds the open group's elements to.
type collection struct {
	census
	fill    func(*collection) error
	result  vec.Builder
	scratch mem.Scratch
}

func (f *Func) collects(t types.Type, fill func(*collection) error) {
	f.Type = t
	f.newState = func(cfg Config) State { return &collection{census: census{bag: newBag(cfg)}, fill: fill} }
}

func (s *collection) Finish(_ *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	defer s.view.close()
	s.result.Start(s.cfg.Func.Type)
	for group := lo; group < hi; group++ {
		if err := s.open(uint32(group)); err != nil {
			return nil, err
		}
		if s.view.n == 0 {
			s.result.Null()
			continue
		}
		if err := s.fill(s); err != nil {
			return nil, err
		}
		s.result.Close()
	}
	return s.result.Vector(), nil
}

// charge accounts for the results so far, which grow by doubling, and for extra bytes more.
func (s *collection) charge(extra int) error {
	size := s.result.Size() + extra
	if size > math.MaxInt32 {
		return fault.New(fault.Limit, "a batch of the results of %s is over 2 GiB", s.cfg.Func.Name)
	}
	return s.scratch.Cover(s.cfg.Env.Mem, 2*size)
}

func (s *collection) Free() {
	s.bag.Free()
	s.scratch.Release(s.cfg.Env.Mem)
}

// addCount adds an entry to a map.
func (s *collection) addCount(value []byte, count int) error {
	entries := s.result.Part(0)
	portable.Build(entries.Part(0), value)
	entries.Part(1).Int(wide.From64(int64(count)))
	entries.Close()
	return s.charge(0)
}

func bindMostFrequent(f *Func) error {
	if len(f.Params) == 0 {
		return fault.New(fault.Type, "%s takes a value and a constant count, as in %[1]s(x, 10)", f.Name)
	}
	n, err := f.keepCount()
	f.collects(types.ListOf(f.Args[0]), func(s *collection) error {
		type counted struct {
			value string
			count int
		}
		const overhead = 32
		var best []counted
		floor, held := 0, 0
		// Values come ascending and the sort is stable, so ties go to the least.
		prune := func() {
			seq.SortStableFunc(best, func(a, b counted) int { return b.count - a.count })
			for len(best) > n {
				last := best[len(best)-1]
				best, floor, held = best[:len(best)-1], last.count, held-overhead-len(last.value)
			}
		}
		err := s.eachValue(func(value []byte, count int) error {
			if count <= floor {
				return nil
			}
			if best, held = append(best, counted{string(value), count}), held+overhead+len(value); len(best) > 2*n {
				prune()
			}
			return s.charge(held)
		})
		prune()
		for _, x := range best {
			portable.Build(s.result.Part(0), []byte(x.value))
		}
		return err
	})
	return err
}

// bindHistogram counts each value, or given a list, the values up to or else equal to each of its own.
func bindHistogram(f *Func) error {
	t, exact := f.Args[0], f.Name == "histogram_exact"
	result := types.MapOf(t, types.Of(types.BigInt))
	if len(f.Params) == 0 && !exact {
		f.collects(result, func(s *collection) error { return s.eachValue(s.addCount) })
		return nil
	}
	bins, rest, err := f.bins()
	f.collects(result, func(s *collection) error {
		counts, bin := make([]int, len(bins)+1), 0
		err := s.eachValue(func(value []byte, count int) error {
			for bin < len(bins) && bytes.Compare(bins[bin], value) < 0 && !sameKey(t, bins[bin], value) {
				bin++
			}
			if bin < len(bins) && (!exact || sameKey(t, bins[bin], value)) {
				counts[bin] += count
			} else {
				counts[len(bins)] += count
			}
			return nil
		})
		others := counts[len(bins)]
		for i := 0; i < len(bins) && err == nil; i++ {
			if bytes.Equal(bins[i], rest) { // a map has each key once
				counts[i], others = counts[i]+others, 0
			}
			err = s.addCount(bins[i], counts[i])
		}
		if err == nil && others > 0 {
			err = s.addCount(rest, others)
		}
		return err
	})
	return err
}

// bins returns the listed values in the portable form, ascending and distinct, and
// the key that stands for all others: the type's greatest value, or empty text.
func (f *Func) bins() (bins [][]byte, rest []byte, err error) {
	t := f.Args[0]
	if t.IsNested() || t.Kind == types.Interval {
		return nil, nil, f.refuse("with a list, a number, text, a date or a time")
	}
	if len(f.Params) == 0 || f.Params[0].Type.Kind != types.List || f.Params[0].Null {
		return nil, nil, fault.New(fault.Type, "%s takes a value and a constant list, as in %[1]s(x, [10, 20])", f.Name)
	}
	for _, x := range f.Params[0].List {
		if x, err = expr.Convert(x, t); err != nil {
			return nil, nil, err
		} else if x.Null {
			return nil, nil, fault.New(fault.Value, "the list of %s has a NULL", f.Name)
		}
		bins = append(bins, portable.AppendKey(nil, vec.Constant(x, 1), 0))
	}
	slices.SortFunc(bins, bytes.Compare)
	greatest := vec.Value{Type: t}
	switch {
	case t.IsFloat():
		greatest.Float = math.Inf(1)
	case t.Kind == types.Time:
		greatest.Int = wide.From64(vec.MicrosPerDay)
	case vec.PhysOf(t).IsInt():
		_, greatest.Int = expr.Limits(t)
	}
	return slices.CompactFunc(bins, bytes.Equal), appendValue(nil, vec.Constant(greatest, 1), 0), nil
}

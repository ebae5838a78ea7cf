package store

import (
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/sumac/sumac/internal/vec"
)

const sketchBits = 10

// sketch is a HyperLogLog (Flajolet et al., 2007) of a column's values. It counts
// them to within about 3%. Files hold sketches, so the hashes never change.
type sketch [1 << sketchBits]uint8

func (s *sketch) addHash(h uint64) {
	r := &s[h>>(64-sketchBits)]
	if rank := uint8(bits.TrailingZeros64(h|1<<(64-sketchBits))) + 1; rank > *r {
		*r = rank
	}
}

func mix(x uint64) uint64 {
	x *= 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// add takes in the valid rows of a flat vector. An integer hashes alike at every
// width up to 64 bits.
func (s *sketch) add(v *vec.Vector) {
	switch v.Phys {
	case vec.I8:
		sketchInts(s, vec.Cast[int8](v.Data), v.Valid)
	case vec.I16:
		sketchInts(s, vec.Cast[int16](v.Data), v.Valid)
	case vec.I32, vec.F32:
		sketchInts(s, vec.Cast[int32](v.Data), v.Valid)
	case vec.I64, vec.F64:
		sketchInts(s, vec.Cast[int64](v.Data), v.Valid)
	default:
		for i := range v.Len {
			if v.Valid.Has(i) {
				s.addHash(xxh3.Hash(rawBytes(v, i)))
			}
		}
	}
}

func sketchInts[T vec.Int](s *sketch, slots []T, valid vec.Mask) {
	for i, x := range slots {
		if valid.Has(i) {
			s.addHash(mix(uint64(x)))
		}
	}
}

func (s *sketch) merge(other *sketch) {
	for i, r := range other {
		s[i] = max(s[i], r)
	}
}

func (s *sketch) count() float64 {
	const m = float64(len(s))
	sum, empty := 0.0, 0.0
	for _, r := range s {
		sum += math.Float64frombits(uint64(1023-int(r)) << 52) // 2^-r
		if r == 0 {
			empty++
		}
	}
	n := 0.7213 / (1 + 1.079/m) * m * m / sum
	if n <= 2.5*m && empty > 0 {
		return m * math.Log(m/empty)
	}
	return n
}

// profile is what the optimiser is told of one column of a segment.
type profile struct {
	distinct float64
	sketch   *sketch // of all the values or of a sample; nil if the column is coded
	text     float64 // bytes of text in all the rows
	extremes extremes
}

func (c *column) readProfile() (p profile, err error) {
	z, err := c.zones()
	if err != nil {
		return p, err
	}
	p.extremes = extremes{true, vec.NullOf(c.typ), vec.NullOf(c.typ)}
	for chunk := range z.states {
		p.text += float64(z.states[chunk].plainText)
		p.extremes.widen(z.extremesAt(chunk))
	}
	if c.coded() {
		p.distinct = float64(c.dictLen())
		p.text = float64(c.entries.text.size) / p.distinct * float64(c.seg.rows-c.nulls)
		return p, nil
	}
	p.sketch = new(sketch)
	b, ok := c.block(sketchBlock)
	if !ok || b.size != len(p.sketch) {
		p.distinct, err = c.sample(p.sketch)
		return p, err
	}
	if err := c.verify(b); err != nil {
		return p, err
	}
	copy(p.sketch[:], b.in(c.seg.blocks))
	p.distinct = p.sketch.count()
	return p, nil
}

// sample estimates the distinct values of a column that has no sketch, from a few
// chunks spread over it. The count is taken to go on growing by the same power of
// the rows as it did from half of those chunks to all of them.
func (c *column) sample(into *sketch) (float64, error) {
	r, err := c.open()
	if err != nil {
		return 0, err
	}
	chunks := c.seg.chunks()
	taken := min(chunks, 16)
	if c.phys == vec.Spans {
		taken = min(chunks, 4)
	}
	var buf vec.Buffer
	var halves [2]sketch
	rows := 0
	for i := range taken {
		v, err := r.chunk(&buf, i*chunks/taken)
		if err != nil {
			return 0, err
		}
		halves[i%2].add(v)
		rows += v.Len
	}
	into.merge(&halves[0])
	into.merge(&halves[1])
	n, half := into.count(), (halves[0].count()+halves[1].count())/2
	if taken == chunks || half == 0 {
		return n, nil
	}
	return n * math.Pow(float64(c.seg.rows)/float64(rows), min(1, math.Log2(n/half))), nil
}

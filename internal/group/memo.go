package group

import (
	"math"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	maxMemoSlots = 1 << 22
	// slotsPerRow is how many slots may be cleared for each row that has been seen.
	slotsPerRow = 16
	// memosPerShare bounds a memo's part of the statement's memory.
	memosPerShare = 64
	// restBatches is how many batches go unmeasured after one that is far too spread.
	restBatches = 31
)

// memo remembers the ids of keys that happen to be dictionary codes or close
// integers, though the stream promised nothing. Each combination is then hashed
// once, for as long as the dictionaries and ranges last.
type memo struct {
	direct  *Direct
	domains []flow.Domain
	ids     []uint32 // by slot: the id plus one, or 0
	credit  int
	rest    int // batches that are not worth looking at

	types   []types.Type
	next    []flow.Domain
	scratch Scratch
	out     []uint32
	missed  vec.Mask
	rows    []uint32
	bufs    []vec.Buffer
	cols    []*vec.Vector
}

// covers reports whether the memo can take a batch, and starts a new one for it
// if that is worth the cost.
func (m *memo) covers(acct *mem.Account, cols []*vec.Vector, n int) bool {
	m.credit += slotsPerRow * n
	if m.rest > 0 {
		m.rest--
		return false
	}
	m.types, m.next = m.types[:0], m.next[:0]
	holds := m.direct != nil
	for i, v := range cols {
		d, ok := domainOf(v, &m.scratch.flat)
		if !ok {
			return false
		}
		if m.direct != nil {
			old := m.domains[i]
			d.NoNulls = d.NoNulls && old.NoNulls
			if both := d.Bounds.Union(old.Bounds); both == old.Bounds && d.Dict == old.Dict {
				d.Bounds = both
			} else if both.Known {
				d.Bounds = padded(both)
			}
			holds = holds && d == old
		}
		m.types, m.next = append(m.types, v.Type), append(m.next, d)
	}
	if holds {
		return true
	}
	limit := min(m.credit, maxMemoSlots, int(acct.Share()/memosPerShare/4))
	if slots := slotsOf(m.next); slots > float64(limit) {
		if m.direct = nil; slots > maxMemoSlots {
			m.rest = restBatches
		}
		return false
	}
	var err error
	m.direct, m.domains, m.next = number(m.types, m.next, maxSlots), m.next, m.domains
	if m.ids, err = mem.Grow(acct, m.ids[:0], m.direct.slots); err != nil {
		m.direct = nil // the table can do without
		return false
	}
	m.credit -= len(m.ids)
	return true
}

// slotsOf is at least the number of combinations in the domains.
func slotsOf(domains []flow.Domain) float64 {
	slots := 1.0
	for _, d := range domains {
		if d.Dict != nil {
			slots *= float64(d.Dict.Values.Len + 1)
		} else {
			slots *= float64(uint64(d.Bounds.Max-d.Bounds.Min)) + 2
		}
	}
	return slots
}

// padded leaves room on both sides of a range that has had to grow.
func padded(b vec.Bounds) vec.Bounds {
	pad := int64(uint64(b.Max-b.Min) / 8)
	return vec.Between(max(b.Min, math.MinInt64+pad)-pad, min(b.Max, math.MaxInt64-pad)+pad)
}

// domainOf describes one vector, if it has codes or 64-bit integers.
func domainOf(v *vec.Vector, buf *vec.Buffer) (d flow.Domain, ok bool) {
	d.NoNulls = v.Valid == nil
	switch {
	case v.Dict != nil && !v.Const:
		d.Dict = v.Dict
	case v.Bounds.Known && uint64(v.Bounds.Max-v.Bounds.Min) < vec.BatchRows:
		d.Bounds = v.Bounds
	case v.ValuePhys() <= vec.I64:
		v = buf.Convert(v, vec.I64)
		lo, hi := simd.MinMax(vec.Data[int64](v), v.Valid)
		d.Bounds = vec.Between(min(lo, hi), hi)
	default:
		return d, false
	}
	return d, true
}

func (m *memo) lookUp(h *Hash, cols []*vec.Vector, n int) ([]uint32, error) {
	slots := m.direct.IDs(&m.scratch, cols, n)
	m.out = vec.Resize(m.out, n)
	known, out, signed := m.ids, m.out, vec.Cast[int32](m.out)
	simd.LookUp(signed, vec.Cast[int32](known), vec.Cast[int32](slots))
	simd.AddKeys(out, signed, 1, math.MaxUint32, 1, true) // takes one from each, which leaves -1 for a miss
	if least, _ := simd.Extremes(signed); least >= 0 {
		return out, nil
	}
	m.missed = vec.Resize(m.missed, vec.Words(n))
	simd.Within(m.missed, signed, -1, -1, false)
	m.rows = m.missed.Rows(m.rows, n)
	rows := m.rows
	m.bufs, m.cols = vec.Resize(m.bufs, len(cols)), m.cols[:0]
	for i, v := range cols {
		m.cols = append(m.cols, m.bufs[i].Gather(v, rows))
	}
	ids, err := h.lookUp(m.cols, len(rows))
	for k, id := range ids {
		out[rows[k]], known[slots[rows[k]]] = id, id+1
	}
	return out, err
}

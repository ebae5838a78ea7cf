package stream

import (
	"sync"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// Concat returns the rows of its parts, one part after another.
func Concat(parts ...flow.Stream) flow.Stream {
	first := parts[0].Info()
	info := reshaped(flow.Info{}, first.Types)
	copy(info.Domains, first.Domains)
	for _, p := range parts {
		in := p.Info()
		info.Morsels, info.Rows = addCounts(info.Morsels, in.Morsels), addCounts(info.Rows, in.Rows)
		for i, d := range info.Domains {
			other := in.Domain(i)
			if d.Dict != other.Dict {
				d.Dict = nil
			}
			info.Domains[i] = flow.Domain{NoNulls: d.NoNulls && other.NoNulls, Bounds: d.Bounds.Union(other.Bounds), Dict: d.Dict}
		}
	}
	return &union{info: info, parts: parts}
}

func addCounts[T int | int64](a, b T) T {
	if a == flow.Unknown || b == flow.Unknown || a+b < 0 {
		return flow.Unknown
	}
	return a + b
}

type union struct {
	info  flow.Info
	parts []flow.Stream

	// A part may not know how many morsels it has, so they are numbered as
	// they are claimed, and the lock spans the part's own Claim.
	mu         sync.Mutex
	part, next int
}

func (u *union) Info() flow.Info { return u.info }

func (u *union) Cursor() (flow.Cursor, error) { return &unionCursor{u: u}, nil }

func (u *union) Close() {
	for _, p := range u.parts {
		p.Close()
	}
}

type unionCursor struct {
	u    *union
	in   flow.Cursor // of parts[part], or nil
	part int
	pos  flow.Position
	out  vec.Batch
}

func (c *unionCursor) Claim() (int, error) {
	u := c.u
	u.mu.Lock()
	defer u.mu.Unlock()
	for ; u.part < len(u.parts); u.part++ {
		if morsel, err := c.claimIn(u.part); morsel != flow.Done || err != nil {
			u.next++
			c.pos.Start(u.next - 1)
			return u.next - 1, err
		}
	}
	return flow.Done, nil
}

func (c *unionCursor) claimIn(part int) (int, error) {
	if c.in == nil || c.part != part {
		c.Close()
		in, err := c.u.parts[part].Cursor()
		if err != nil {
			return flow.Done, err
		}
		c.in, c.part = in, part
	}
	return c.in.Claim()
}

func (c *unionCursor) Next() (*vec.Batch, error) {
	b, err := c.in.Next()
	if b == nil || err != nil {
		return nil, err
	}
	c.out = *b
	c.out.Pos = c.pos.Advance(b.Len)
	return &c.out, nil
}

func (c *unionCursor) Close() {
	if c.in != nil {
		c.in.Close()
		c.in = nil
	}
}

package flow

import "github.com/sumac/sumac/internal/vec"

// FromVectors returns a stream of whole columns of n rows each, without copying
// them. Domains may be nil. If release is not nil, Close calls it.
func FromVectors(env *Env, cols []*vec.Vector, n int, domains []Domain, release func()) Stream {
	s := &vectors{cols: cols, rows: n, batch: env.Tuning.Batch(), morsel: env.Tuning.Morsel(), release: release}
	s.info = Info{Domains: domains, Morsels: (n + s.morsel - 1) / s.morsel, Rows: int64(n)}
	for _, v := range cols {
		s.info.Types = append(s.info.Types, v.Type)
	}
	return s
}

type vectors struct {
	info                Info
	cols                []*vec.Vector
	rows, batch, morsel int
	next                Counter
	release             func()
}

func (s *vectors) Info() Info { return s.info }

func (s *vectors) Cursor() (Cursor, error) {
	n := len(s.cols)
	return &vectorCursor{s: s, bufs: make([]vec.Buffer, n), out: vec.Batch{Cols: make([]*vec.Vector, n)}}, nil
}

func (s *vectors) Close() {
	if s.release != nil {
		s.release()
	}
}

type vectorCursor struct {
	s       *vectors
	at, end int
	pos     int64
	bufs    []vec.Buffer
	out     vec.Batch
}

func (c *vectorCursor) Claim() (int, error) {
	m := c.s.next.Claim(c.s.info.Morsels)
	if m != Done {
		c.at, c.pos = m*c.s.morsel, Start(m)
		c.end = min(c.at+c.s.morsel, c.s.rows)
	}
	return m, nil
}

func (c *vectorCursor) Next() (*vec.Batch, error) {
	n := min(c.s.batch, c.end-c.at)
	if n == 0 {
		return nil, nil
	}
	for i, v := range c.s.cols {
		c.out.Cols[i] = c.bufs[i].Slice(v, c.at, c.at+n)
	}
	c.out.Len, c.out.Pos = n, c.pos
	c.at, c.pos = c.at+n, c.pos+int64(n)
	return &c.out, nil
}

func (c *vectorCursor) Close() {}

package session

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// A solo reads rows that have one worker, a step at a time, on the goroutine that asks for them.
// Starting another and taking turns with it would cost more than the rest of a lookup by key.
type solo struct {
	env      *flow.Env
	cursor   flow.Cursor // nil once it has ended
	inMorsel bool
	pager    pager
	ready    []*vec.Batch
}

func newSolo(env *flow.Env, rows flow.Stream) (*solo, error) {
	cursor, err := rows.Cursor()
	if err != nil {
		return nil, err
	}
	s := &solo{env: env, cursor: cursor}
	s.pager = pager{acct: env.Mem, deliver: func(b *vec.Batch) error {
		s.ready = append(s.ready, b)
		return nil
	}}
	return s, nil
}

// next returns a batch, or nil at the end.
func (s *solo) next() (*vec.Batch, error) {
	for len(s.ready) == 0 {
		if s.cursor == nil {
			return nil, nil
		}
		if err := s.env.Pool.Run(1, s.fill); err != nil {
			return nil, err
		}
	}
	b := s.ready[0]
	s.ready = s.ready[1:]
	return b, nil
}

// fill reads as far as a worker of flow.Ordered would before it flushes.
func (s *solo) fill(int) error {
	if !s.inMorsel {
		if morsel, err := s.cursor.Claim(); err != nil || morsel == flow.Done {
			s.close()
			return err
		}
	}
	for full := false; !full; {
		if err := s.env.Ctx.Err(); err != nil {
			return err
		}
		b, err := s.cursor.Next()
		if s.inMorsel, full = b != nil, b == nil; err == nil && b != nil {
			full, err = s.pager.Add(b)
		}
		if err != nil {
			return err
		}
	}
	return s.pager.Flush()
}

func (s *solo) close() {
	if s != nil && s.cursor != nil {
		s.cursor.Close()
		s.cursor = nil
	}
}

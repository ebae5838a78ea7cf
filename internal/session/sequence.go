package session

import (
	"math"
	"strings"
	"sync"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/sql"
	"github.com/sumac/sumac/internal/store"
)

// sequences is the numbers that a transaction has drawn ahead. Each drawing is a commit of
// its own, so a long transaction takes more at a time, and what it leaves is a gap.
type sequences struct {
	mu    sync.Mutex
	spare map[string][]int64
	drawn int
}

const patientDraws, mostAhead = 32, 1024

// Sequence completes the statement's scope to a bind.Catalog.
func (s *statement) Sequence(name string) (func(n int) ([]int64, error), error) {
	if s.Snapshot == nil {
		return nil, fault.New(fault.Unsupported, "a sequence cannot be used here")
	}
	o, ok := s.Snapshot.Object(store.SequenceObject, name)
	if !ok {
		return nil, fault.New(fault.Name, "there is no sequence %q%s", name, fault.Suggest(name, s.Snapshot.ObjectNames(store.SequenceObject)))
	}
	if err := s.session.allow(subject{own: o.Temp && o.Owner == s.session.names.User, rows: true}); err != nil {
		return nil, err
	}
	q, tx, within := &s.numbers, s.tx, s.within
	if within != nil {
		if q, tx = &within.numbers, within.tx; within.readOnly {
			return nil, fault.New(fault.Transaction, "the transaction is READ ONLY")
		}
		if s.tx == nil && !tx.Made(store.SequenceObject, name) {
			tx = nil // a query's rows may still be read while it commits
		}
	}
	key := strings.ToLower(name)
	return func(n int) (numbers []int64, err error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.spare == nil {
			q.spare = map[string][]int64{}
		}
		for len(q.spare[key]) < n {
			want := n - len(q.spare[key])
			if q.drawn++; within != nil && q.drawn > patientDraws {
				want = max(want, min(mostAhead, 4*q.drawn))
			}
			if numbers, err = s.engine.catalog.Store.Draw(s.env.Ctx, o.Owner, tx, name, want); err != nil {
				return nil, err
			}
			q.spare[key] = append(q.spare[key], numbers...)
		}
		numbers, q.spare[key] = q.spare[key][:n:n], q.spare[key][n:]
		return numbers, nil
	}, nil
}

func (s *statement) createSequence(c *sql.CreateSequence) error {
	if _, exists := s.tx.Object(store.SequenceObject, c.Name.Text); exists && c.IfNotExists {
		return nil
	} else if exists && !c.Replace {
		return fault.New(fault.Name, "there is already a sequence named %q", c.Name.Text)
	}
	given := func(n *int64, otherwise int64) int64 {
		if n == nil {
			return otherwise
		}
		return *n
	}
	q := store.Sequence{Step: given(c.Step, 1), Min: given(c.Min, 1), Max: given(c.Max, math.MaxInt64), Cycle: c.Cycle}
	if q.Next = given(c.Start, q.Min); q.Step < 0 {
		q.Min, q.Max = given(c.Min, math.MinInt64), given(c.Max, -1)
		q.Next = given(c.Start, q.Max)
	}
	switch {
	case q.Step == 0:
		return fault.New(fault.Value, "the INCREMENT of a sequence cannot be 0").At(c.Name.Offset)
	case q.Next < q.Min || q.Next > q.Max:
		return fault.New(fault.Value, "the sequence would start at %d, outside its range of %d to %d", q.Next, q.Min, q.Max).At(c.Name.Offset)
	}
	if s.within != nil {
		s.within.numbers.mu.Lock()
		delete(s.within.numbers.spare, strings.ToLower(c.Name.Text))
		s.within.numbers.mu.Unlock()
	}
	o := q.Object(c.Name.Text, c.Temp)
	o.Owner = s.owner(c.Temp)
	return s.tx.SetObject(o)
}

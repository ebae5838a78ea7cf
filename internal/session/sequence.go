package session

import (
	"math"
	"strings"
	"sync"

	"github.com/sumac/sumac/internal/bind"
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

// counter is a bind.Counter.
type counter struct {
	*sequences
	statement *statement
	tx        *store.Tx // may be nil
	object    store.Object
	key       string
}

// Sequence completes the statement's scope to a bind.Catalog.
func (s *statement) Sequence(name string, changes bool) (bind.Counter, error) {
	if s.Snapshot == nil {
		return nil, fault.New(fault.Unsupported, "a sequence cannot be used here")
	}
	o, ok := s.Snapshot.Object(store.SequenceObject, name)
	if !ok {
		return nil, fault.New(fault.Name, "there is no sequence %q%s", name, fault.Suggest(name, s.Snapshot.ObjectNames(store.SequenceObject)))
	}
	c := &counter{sequences: &s.numbers, statement: s, tx: s.tx, object: o, key: strings.ToLower(name)}
	if !changes {
		return c, nil
	}
	if err := s.session.allow(subject{temp: o.Temp, own: o.Temp && o.Owner == s.session.names.User, rows: true}); err != nil {
		return nil, err
	}
	if s.readOnly() {
		return nil, errReadOnly
	}
	if within := s.within; within != nil {
		c.sequences, c.tx = &within.numbers, within.tx
		if s.tx == nil && !c.tx.Made(o) {
			c.tx = nil // a query's rows may still be read while it commits
		}
	}
	return c, nil
}

func (c *counter) advance(step func(*store.Sequence) error) error {
	s := c.statement
	return s.engine.catalog.Store.Advance(s.env.Ctx, c.tx, c.object, step)
}

func (c *counter) Next(n int) (numbers []int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spare == nil {
		c.spare = map[string][]int64{}
	}
	for len(c.spare[c.key]) < n {
		want := n - len(c.spare[c.key])
		if c.drawn++; c.sequences != &c.statement.numbers && c.drawn > patientDraws {
			want = max(want, min(mostAhead, 4*c.drawn))
		}
		if err := c.advance(func(q *store.Sequence) error {
			numbers, err = q.Take(c.object.Name, want)
			return err
		}); err != nil {
			return nil, err
		}
		c.spare[c.key] = append(c.spare[c.key], numbers...)
	}
	if numbers, c.spare[c.key] = c.spare[c.key][:n:n], c.spare[c.key][n:]; n > 0 {
		c.statement.session.latest.Store(c.key, numbers[n-1])
	}
	return numbers, nil
}

func (c *counter) Current() (int64, error) {
	if number, ok := c.statement.session.latest.Load(c.key); ok {
		return number.(int64), nil
	}
	return 0, fault.New(fault.Value, "this session has taken no number from the sequence %q", c.object.Name)
}

func (c *counter) Set(number int64, taken bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.spare, c.key)
	err := c.advance(func(q *store.Sequence) (err error) {
		if number < q.Min || number > q.Max {
			return fault.New(fault.Value, "%d is outside the range of the sequence %q, which is %d to %d", number, c.object.Name, q.Min, q.Max)
		}
		if q.Next, q.Spent = number, false; taken {
			_, err = q.Take(c.object.Name, 1)
		}
		return err
	})
	if err == nil && taken {
		c.statement.session.latest.Store(c.key, number)
	}
	return err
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
	s.session.latest.Delete(strings.ToLower(c.Name.Text))
	o := q.Object(c.Name.Text, c.Temp)
	o.Owner = s.owner(c.Temp)
	return s.tx.SetObject(o)
}

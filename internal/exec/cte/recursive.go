// Package cte runs recursive WITH queries. Each round is kept in a spool, which can spill,
// and is one morsel of the result. Only the rows that a UNION has seen must fit in memory.
package cte

import (
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Recursive returns the rows of anchor, and then round by round those that step makes of
// the round before, until a round has none. With distinct, a row that equals an earlier one
// is dropped. A round is computed when its first row is asked for, so a LIMIT can end a query
// that has no end of its own. The stream owns anchor, and calls done when it is closed.
func Recursive(env *flow.Env, anchor flow.Stream, distinct bool, step func(last *spool.Spool) (flow.Stream, error), done func()) flow.Stream {
	r := &recursive{env: env, step: step, done: done, pending: anchor}
	r.info = flow.Info{Types: anchor.Info().Types, Morsels: flow.Unknown, Rows: flow.Unknown, Workers: 1}
	if distinct {
		r.seen = hashtable.New(env)
		r.codec = key.New(seq.Map(r.info.Types, func(t types.Type) key.Column { return key.Column{Type: t} }))
	}
	return r
}

type recursive struct {
	env  *flow.Env
	info flow.Info
	step func(*spool.Spool) (flow.Stream, error)
	done func()

	seen  *hashtable.Table // nil if repeats are kept
	codec *key.Codec

	mu      sync.Mutex
	pending flow.Stream // the anchor, until it is read
	last    *round      // nil before the first and after the last
	rounds  int
}

// A round is one morsel. It is freed once it has been read, and the next has been made of it.
type round struct {
	rows  *spool.Spool
	users atomic.Int32
}

func (r *round) release() {
	if r != nil && r.users.Add(-1) == 0 {
		r.rows.Close()
	}
}

func (r *recursive) Info() flow.Info { return r.info }

func (r *recursive) Cursor() (flow.Cursor, error) { return &cursor{recursive: r}, nil }

func (r *recursive) Close() {
	r.last.release()
	if r.pending != nil {
		r.pending.Close()
	}
	if r.seen != nil {
		r.seen.Free()
	}
	r.done()
}

// advance computes the next round, and returns it with its number, or nil after the last.
func (r *recursive) advance() (next *round, number int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	in, before := r.pending, r.last
	r.pending, r.last = nil, nil
	defer before.release()
	if before != nil {
		in, err = r.step(before.rows)
	}
	if in == nil || err != nil {
		return nil, r.rounds, err
	}
	// A round must not keep the one before it for the sake of a dictionary.
	info := in.Info()
	info.Domains = nil
	if in = stream.Described(in, info); r.seen != nil {
		in = r.unseen(in)
	}
	rows, err := spool.Collect(r.env, in, spool.Spec{})
	if err != nil {
		return nil, r.rounds, err
	}
	if rows.Info().Rows == 0 {
		rows.Close()
		return nil, r.rounds, nil
	}
	r.last = &round{rows: rows}
	r.last.users.Store(2)
	r.rounds++
	return r.last, r.rounds - 1, nil
}

// unseen keeps the first of each row that no round has had. One worker reads it, in order.
func (r *recursive) unseen(in flow.Stream) flow.Stream {
	info := in.Info()
	info.Workers = 1
	return stream.Map(r.env, in, info, func() (stream.Step, func()) {
		var compact vec.Compactor
		var buf key.Buffer
		var fresh vec.Mask
		var selector stream.Selector
		return func(b *vec.Batch) (*vec.Batch, error) {
			if b = compact.Compact(b); b.Len == 0 {
				return nil, nil
			}
			keys, err := r.codec.Encode(&buf, b.Cols, b.Len)
			if err != nil {
				return nil, err
			}
			next := uint32(r.seen.Len())
			ids, err := r.seen.Insert(keys)
			if err != nil {
				return nil, err
			}
			fresh.Fill(b.Len, false)
			for i, id := range ids {
				if id == next {
					fresh.Set(i)
					next++
				}
			}
			return selector.Keep(b, fresh), nil
		}, func() {}
	})
}

type cursor struct {
	*recursive
	round *round
	rows  flow.Stream
	in    flow.Cursor
	open  bool // a morsel of rows has been claimed
	pos   flow.Position
	out   vec.Batch
}

func (c *cursor) Claim() (number int, err error) {
	c.Close()
	if c.round, number, err = c.advance(); err != nil {
		return number, err
	}
	if c.round == nil {
		return flow.Done, nil
	}
	c.pos.Start(number)
	c.rows = c.round.rows.Stream(seq.Ints(len(c.info.Types)))
	c.in, err = c.rows.Cursor()
	return number, err
}

func (c *cursor) Next() (*vec.Batch, error) {
	for {
		if !c.open {
			if m, err := c.in.Claim(); m == flow.Done || err != nil {
				return nil, err
			}
		}
		b, err := c.in.Next()
		if c.open = b != nil; err != nil {
			return nil, err
		}
		if b != nil {
			c.out = *b
			c.out.Pos = c.pos.Advance(b.Len)
			return &c.out, nil
		}
	}
}

func (c *cursor) Close() {
	if c.in != nil {
		c.in.Close()
		c.rows.Close()
	}
	c.round.release()
	c.round, c.in, c.open = nil, nil, false
}

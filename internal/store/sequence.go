package store

import (
	"context"
	"math/big"
	"strconv"

	"github.com/sumac/sumac/internal/fault"
)

// Sequence is a counter that gives no number twice, unless it cycles.
type Sequence struct {
	Next, Step, Min, Max int64
	Cycle                bool
	Spent                bool // it has given its last number
}

// Object returns the sequence as it is stored.
func (q Sequence) Object(name string, temp bool) Object {
	o := Object{Kind: SequenceObject, Name: name, Temp: temp}
	flags := int64(0)
	if q.Cycle {
		flags = 1
	} else if q.Spent {
		flags = 2
	}
	for _, n := range []int64{q.Next, q.Step, q.Min, q.Max, flags} {
		o.Columns = append(o.Columns, strconv.FormatInt(n, 10))
	}
	return o
}

// Sequence is the inverse of Sequence.Object.
func (o *Object) Sequence() Sequence {
	var n [5]int64
	for i := range min(len(n), len(o.Columns)) {
		n[i], _ = strconv.ParseInt(o.Columns[i], 10, 64) // a checksum has vouched for it
	}
	return Sequence{Next: n[0], Step: n[1], Min: n[2], Max: n[3], Cycle: n[4] == 1, Spent: n[4] == 2}
}

// take appends up to n numbers.
func (q *Sequence) take(dst []int64, n int) []int64 {
	for ; n > 0 && !q.Spent; n-- {
		dst = append(dst, q.Next)
		next := new(big.Int).Add(big.NewInt(q.Next), big.NewInt(q.Step))
		switch {
		case next.IsInt64() && q.Min <= next.Int64() && next.Int64() <= q.Max:
			q.Next = next.Int64()
		case !q.Cycle:
			q.Spent = true
		case q.Step > 0:
			q.Next = q.Min
		default:
			q.Next = q.Max
		}
	}
	return dst
}

// Take returns up to n numbers, and at least one.
func (q *Sequence) Take(name string, n int) ([]int64, error) {
	if q.Spent {
		return nil, fault.New(fault.Value, "the sequence %q has given its last number, %d", name, q.Next)
	}
	return q.take(nil, n), nil
}

// Advance applies step to a sequence. That is for good at once, unless the transaction keeps
// other writers out or made the sequence: then with its commit. The transaction may be nil.
// Calls must not overlap.
func (db *DB) Advance(ctx context.Context, tx *Tx, sequence Object, step func(*Sequence) error) error {
	if tx == nil || !tx.writing && !tx.Made(sequence) {
		own, err := db.BeginTemp(ctx)
		if err != nil {
			return err
		}
		defer own.Close()
		if err := db.Advance(ctx, own, sequence, step); err != nil {
			return err
		}
		return own.Commit()
	}
	o := tx.get(sequence.name()).object
	if o != nil && !o.Temp && tx.writing && tx.lock == nil {
		// Another process may have drawn since the transaction began.
		latest, err := tx.lockFolder(ctx)
		if err != nil {
			return err
		}
		o = latest.get(sequence.name()).object
		latest.Close()
	}
	if o == nil {
		return fault.New(fault.Name, "there is no sequence %q", sequence.Name)
	}
	q := o.Sequence()
	if err := step(&q); err != nil {
		return err
	}
	drawn := q.Object(o.Name, o.Temp)
	drawn.Owner = o.Owner
	tx.set(o.name(), item{object: &drawn})
	return tx.mayChange(o.Temp)
}

// Made reports whether the transaction has set an object itself.
func (tx *Tx) Made(o Object) bool {
	tx.db.mu.Lock()
	defer tx.db.mu.Unlock()
	return tx.own[o.name()].exists()
}

package mem

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/sumac/sumac/internal/fault"
)

// Account is a part of a budget with one lifetime. It is safe for concurrent use.
type Account struct {
	budget     *Budget
	statement  bool
	ctx        context.Context
	used, peak atomic.Int64
	spilled    atomic.Int64

	mu     sync.Mutex
	blocks map[unsafe.Pointer]block
	files  map[*File]struct{}
}

// Open returns an account for data that stays, such as a table.
func (b *Budget) Open() *Account {
	return &Account{budget: b, ctx: context.Background(), blocks: map[unsafe.Pointer]block{}, files: map[*File]struct{}{}}
}

// Begin returns an account for one statement. Statements share evenly what the
// other accounts leave.
func (b *Budget) Begin() *Account {
	a := b.Open()
	a.statement = true
	for ; b != nil; b = b.parent {
		b.statements.Add(1)
	}
	return a
}

// Heed makes growing a very large slice fail with the error of ctx once that is
// done. It is called before the account is used.
func (a *Account) Heed(ctx context.Context) { a.ctx = ctx }

// Err is the error of the context that the account heeds.
func (a *Account) Err() error { return a.ctx.Err() }

// Budget returns the budget that a draws on.
func (a *Account) Budget() *Budget { return a.budget }

// Used is what the account holds now.
func (a *Account) Used() int64 { return a.used.Load() }

// Peak is the most that the account has held.
func (a *Account) Peak() int64 { return a.peak.Load() }

// Spilled is how many bytes its files have been written.
func (a *Account) Spilled() int64 { return a.spilled.Load() }

// Share is a statement's fair part of the budget, or as much of that as the others
// have left. It may take more while that is free.
func (a *Account) Share() int64 {
	share := a.budget.limit
	for b := a.budget; b != nil; b = b.parent {
		free := b.limit - b.used.Load()
		share = min(share, (free+b.working.Load())/max(1, b.statements.Load()), free+a.Used())
	}
	return share
}

// Tight reports whether whatever can spill should. It comes at half the share,
// because a growing array is briefly held twice, and spilling itself needs room.
func (a *Account) Tight() bool { return a.Used() > a.Share()/2 }

// Critical reports that so little of the share is left that even a small spill is worth making.
func (a *Account) Critical() bool { return a.Used() > a.Share()/8*5 }

func (a *Account) count(n int64) {
	for b := a.budget; a.statement && b != nil; b = b.parent {
		b.working.Add(n)
	}
	used := a.used.Add(n)
	for peak := a.peak.Load(); used > peak && !a.peak.CompareAndSwap(peak, used); {
		peak = a.peak.Load()
	}
}

// Reserve charges n bytes that the caller keeps on the Go heap.
func (a *Account) Reserve(n int64) error {
	if _, err := a.budget.charge(n, false); err != nil {
		return err
	}
	a.count(n)
	return nil
}

// Release gives back reserved bytes.
func (a *Account) Release(n int64) {
	a.count(-n)
	a.budget.refund(n, block{})
}

// Scratch is the charge for buffers on the Go heap that are reused and never
// shrink. The zero Scratch covers nothing.
type Scratch struct{ size int64 }

// Cover raises the charge to n bytes, unless it is that much already.
func (s *Scratch) Cover(a *Account, n int) error {
	if more := int64(n) - s.size; more > 0 {
		if err := a.Reserve(more); err != nil {
			return err
		}
		s.size += more
	}
	return nil
}

// Release gives the charge back.
func (s *Scratch) Release(a *Account) {
	a.Release(s.size)
	s.size = 0
}

// Close frees every block, reservation and file that is left. Nothing may be
// using them. Closing again does nothing.
func (a *Account) Close() {
	a.mu.Lock()
	blocks, files := a.blocks, a.files
	a.blocks, a.files = nil, nil
	a.mu.Unlock()
	if blocks == nil {
		return
	}
	for f := range files {
		f.Close()
	}
	for _, blk := range blocks {
		a.drop(blk)
	}
	a.Release(a.Used())
	for b := a.budget; a.statement && b != nil; b = b.parent {
		b.statements.Add(-1)
	}
	a.budget.trimLater()
}

func (a *Account) drop(blk block) {
	a.count(-int64(len(blk.data)))
	a.budget.refund(int64(len(blk.data)), blk)
}

// take returns at least size bytes, and whether they are known to be zero.
func (a *Account) take(size int) (data []byte, zero bool, err error) {
	size = roundUp(size)
	blk, err := a.budget.charge(int64(size), true)
	if err != nil {
		return nil, false, err
	}
	zero = blk.data == nil
	switch {
	case !zero:
	case size < mapFrom:
		blk.data = make([]byte, size)
	default:
		if blk, err = mapBlock(size); err != nil {
			a.budget.refund(int64(size), block{})
			return nil, false, fault.New(fault.Memory, "out of memory: the system refused %s (%w); lower --memory", Size(int64(size)), err)
		}
	}
	a.count(int64(size))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.blocks[unsafe.Pointer(&blk.data[0])] = blk
	return blk.data, zero, nil
}

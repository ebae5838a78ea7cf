// Package mem holds a database to its memory limit. A Budget is the limit; an
// Account is one statement's or one table's part of it, and gives back whatever
// it still holds when closed.
//
// Large blocks are mapped from the operating system, outside the Go heap, so
// that they get huge pages and are gone the moment they are freed. Hence elements
// must be free of pointers, and a slice must not be touched after Free or Close.
package mem

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sumac/sumac/internal/fault"
)

const (
	// mapFrom is the smallest block that is mapped.
	mapFrom = 64 << 10
	// copyStep is how many bytes are moved between looks at the context.
	copyStep = 8 << 20
	// maxSpare bounds the freed blocks kept for reuse, which saves clearing fresh pages.
	maxSpare = 2 << 30
	// Spare blocks are resident, so they stay out of the last 1/headroom of the
	// limit. That is left for what no account holds: code, stacks and garbage.
	headroom = 3
	// spareLife is how long they are kept after the last account closes.
	spareLife = 15 * time.Second
)

// Budget is a limit shared by accounts. It is safe for concurrent use.
type Budget struct {
	limit   int64
	tempDir string
	parent  *Budget      // unless nil, it is charged too, and keeps the spare blocks
	used    atomic.Int64 // raised under mu

	mu         sync.Mutex
	spare      map[int][]block // by size
	spareBytes int64
	trim       *time.Timer
	statements atomic.Int64
	working    atomic.Int64 // the part of used that statements hold
}

// NewBudget returns a budget of limit bytes that spills into tempDir. Zero is
// 80% of the machine's or the cgroup's memory; "" is the system's folder.
func NewBudget(limit int64, tempDir string) *Budget {
	if limit <= 0 {
		limit = machineMemory() / 5 * 4
	}
	return &Budget{limit: limit, tempDir: tempDir, spare: map[int][]block{}}
}

// Limit is the budget's size in bytes.
func (b *Budget) Limit() int64 { return b.limit }

// Used is what the accounts hold.
func (b *Budget) Used() int64 { return b.used.Load() }

// Trim returns the spare blocks to the operating system. Once every account is
// closed, that leaves nothing behind.
func (b *Budget) Trim() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.trim != nil {
		b.trim.Stop()
	}
	b.shed(0)
}

// spareRoom is how many bytes of spare blocks may be kept.
func (b *Budget) spareRoom() int64 {
	return max(0, min(maxSpare, b.limit-b.limit/headroom-b.used.Load()))
}

// shed unmaps spare blocks until at most keep bytes are left.
func (b *Budget) shed(keep int64) {
	if b.spareBytes <= keep {
		return
	}
	for size, list := range b.spare {
		for ; len(list) > 0 && b.spareBytes > keep; list = list[:len(list)-1] {
			unmap(list[len(list)-1])
			b.spareBytes -= int64(size)
		}
		b.spare[size] = list
	}
}

// charge takes n bytes, and a spare block of that size if one is wanted and there.
func (b *Budget) charge(n int64, wantSpare bool) (spare block, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > b.limit-b.used.Load() {
		format := "out of memory: %s more is needed with %s of the %s limit in use; raise --memory"
		if b.parent != nil {
			format = "out of memory: %s more is needed with %s of the session's %s limit in use"
		}
		return block{}, fault.New(fault.Memory, format, Size(n), Size(b.used.Load()), Size(b.limit))
	}
	if b.parent != nil {
		if spare, err = b.parent.charge(n, wantSpare); err == nil {
			b.used.Add(n)
		}
		return spare, err
	}
	b.used.Add(n)
	if list := b.spare[int(n)]; wantSpare && len(list) > 0 {
		spare, b.spare[int(n)] = list[len(list)-1], list[:len(list)-1]
		b.spareBytes -= n
	}
	b.shed(b.spareRoom())
	return spare, nil
}

// refund gives back n bytes, and the block that held them if there is one.
func (b *Budget) refund(n int64, blk block) {
	if b.parent != nil {
		b.used.Add(-n)
		b.parent.refund(n, blk)
		return
	}
	b.mu.Lock()
	b.used.Add(-n)
	keep := blk.mapping != nil && b.spareBytes+n <= b.spareRoom()
	if keep {
		b.spare[int(n)] = append(b.spare[int(n)], blk)
		b.spareBytes += n
	}
	b.mu.Unlock()
	if !keep && blk.mapping != nil {
		unmap(blk)
	}
}

func (b *Budget) trimLater() {
	for b.parent != nil {
		b = b.parent
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.spareBytes == 0:
	case b.trim == nil:
		b.trim = time.AfterFunc(spareLife, b.Trim)
	default:
		b.trim.Reset(spareLife)
	}
}

// block is the memory behind one allocation.
type block struct {
	data    []byte
	mapping []byte // what to unmap; nil on the Go heap
}

// roundUp returns the size class of n bytes: four classes to each doubling.
func roundUp(n int) int {
	step := 1 << max(6, bits.Len(uint(n-1))-3)
	return (n + step - 1) &^ (step - 1)
}

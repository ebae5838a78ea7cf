package store

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// fewestMerged is how many small parts it takes to make a merge worth while.
	fewestMerged = 4
	// largePart is the size from which a part is merged with no other.
	largePart = 1 << 22
	// closingPatience is how long Close lets a merge wait for another process's lock.
	closingPatience = 2 * time.Second
)

// due returns the parts that are next to be merged; none if lo is hi. It prefers
// the newest few, once they outweigh the oldest of them. A row's part thus at least
// doubles each time that the row is rewritten, and a table of n small inserts has
// O(log n) parts. Otherwise it takes one part that has worn out.
func due(parts []part, large int) interval {
	end := len(parts)
	if end > 0 && parts[end-1].growing() {
		end--
	}
	x, newer := interval{end, end}, 0
	for i := end - 1; i >= 0 && parts[i].live() < large; i-- {
		if end-i >= fewestMerged && parts[i].live() <= newer {
			x.lo = i
		}
		newer += parts[i].live()
	}
	if x.lo < x.hi {
		return x
	}
	for i := range parts[:end] {
		if p := &parts[i]; p.worn() && (large == largePart || p.live() < large) {
			return interval{i, i + 1}
		}
	}
	return x
}

// worn reports whether enough of a part's rows are deleted or patched to write it anew.
func (p *part) worn() bool {
	return p.deleted.count > max(p.data.db.looseRows, p.data.rows/4) || len(p.patches) > 0 && p.overPatched(p.patches.weight())
}

// mergeOwn merges the parts that a long transaction has added, which no one else can.
func (tx *Tx) mergeOwn(env *flow.Env, t *Table) error {
	first := len(t.parts)
	for base := tx.committed(t.name()).table; first > 0 && (base == nil || base.partWith(t.parts[first-1].id) < 0); {
		first--
	}
	x := due(t.parts[first:], largePart)
	if x.lo == x.hi || !tx.optimistic {
		return nil
	}
	merged, err := tx.rewrite(env, t, t.parts[first+x.lo:first+x.hi])
	if err == nil {
		tx.put(t.with(slices.Replace(slices.Clone(t.parts), first+x.lo, first+x.hi, merged)))
	}
	return err
}

// Vacuum writes a table anew as one part, so that no file keeps a deleted value, and
// none is of an older version.
func (tx *Tx) Vacuum(env *flow.Env, name string) error {
	t, err := tx.change(name)
	if err != nil {
		return err
	}
	tx.erases = !t.Temp
	for at := 0; at < len(t.parts); at++ {
		x := interval{at, at + 1}
		for rows := t.parts[at].live(); x.hi < len(t.parts) && rows+t.parts[x.hi].live() <= maxSegmentRows; x.hi++ {
			rows += t.parts[x.hi].live()
		}
		if p := &t.parts[at]; x.hi == at+1 && p.deleted.count == 0 && len(p.patches) == 0 && p.data.loose == nil && !p.data.outdated() {
			continue
		}
		merged, err := tx.rewrite(env, t, t.parts[x.lo:x.hi])
		if err != nil {
			return err
		}
		t = tx.put(t.merged(x, merged))
	}
	return nil
}

// merged returns a version with the same rows, of which some are in a new part.
func (v version) merged(x interval, p part) version {
	v.parts, v.stamp = slices.Replace(slices.Clone(v.parts), x.lo, x.hi, p), rand.Uint64()
	return v
}

// merger merges parts on one thread of its own, which runs while any are due. A merge
// is an optimistic transaction. If it fails, the table is only left as it was.
type merger struct {
	db      *DB
	waiting context.Context // ends a wait for the lock
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	queue  []name
	large  map[name]int // in place of largePart, for a table whose merge has failed
	busy   bool
	paused bool
}

func (m *merger) init(db *DB) {
	m.db, m.large = db, map[name]int{}
	m.waiting, m.cancel = context.WithCancel(context.Background())
}

func (m *merger) largeFor(n name) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if large, ok := m.large[n]; ok {
		return large
	}
	return largePart
}

// consider queues a table that was just committed, if it has parts to merge.
func (m *merger) consider(n name, t *Table) {
	var x interval
	if t != nil {
		x = due(t.parts, m.largeFor(n))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if t == nil {
		delete(m.large, n)
	}
	if x.lo == x.hi || m.paused || slices.Contains(m.queue, n) {
		return
	}
	if m.queue = append(m.queue, n); !m.busy {
		m.busy = true
		m.running.Go(m.work)
	}
}

func (m *merger) work() {
	for {
		m.mu.Lock()
		if m.busy = len(m.queue) > 0; !m.busy {
			m.mu.Unlock()
			return
		}
		n := m.queue[0]
		m.queue = m.queue[1:]
		m.mu.Unlock()
		rows, err := m.merge(n)
		if err != nil && rows > 0 {
			m.mu.Lock()
			m.large[n] = min(rows/2, largePart-1) // so that it is not tried again and again
			m.mu.Unlock()
		}
	}
}

// close finishes the work that is due, since a short process would otherwise never merge.
func (m *merger) close() {
	timer := time.AfterFunc(closingPatience, m.cancel)
	m.running.Wait()
	timer.Stop()
	m.cancel()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.paused = true
}

// merge does what is due in a table. If writing the new part fails, it returns
// how many rows that was to have.
func (m *merger) merge(n name) (rows int, err error) {
	db := m.db
	tx, err := db.BeginOptimistic()
	if err != nil {
		return 0, err
	}
	defer tx.Close()
	t := tx.get(n).table
	if t == nil {
		return 0, nil
	}
	x := due(t.parts, m.largeFor(n))
	if x.lo == x.hi {
		return 0, nil
	}
	old := t.parts[x.lo:x.hi]
	budget, release, err := db.budget.Part(min(db.budget.Limit()/4, mergeRoom(old)))
	if err != nil {
		return 0, err
	}
	defer release()
	acct := budget.Begin()
	defer acct.Close()
	env := flow.NewEnv(context.Background(), 1, acct)
	var merged part
	if err := tx.Verify(pool.Guard(func() (err error) {
		merged, err = tx.rewrite(env, t, old)
		return err
	})); err != nil {
		return int(countRows(old)), err
	}
	if err := tx.catchUp(m.patience(), !n.temp); err != nil {
		return 0, err
	}
	head := tx.get(n).table
	if head == nil || head.defined != t.defined {
		return 0, nil
	}
	if x.lo = head.partWith(old[0].id); x.lo < 0 || x.lo+len(old) > len(head.parts) {
		return 0, nil
	}
	x.hi = x.lo + len(old)
	if ok, err := carry(old, head.parts[x.lo:x.hi], &merged); !ok {
		return 0, err
	}
	tx.put(head.merged(x, merged))
	return 0, tx.Commit()
}

// patience is a context for taking the lock. A merge that outlasts Close's patience
// still gets a little of its own.
func (m *merger) patience() context.Context {
	if m.waiting.Err() == nil {
		return m.waiting
	}
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(closingPatience, cancel)
	return ctx
}

// mergeRoom is more memory than merging some parts could use.
func mergeRoom(parts []part) int64 {
	const base, perColumn, perRow, perByte = 16 << 20, 256 << 10, 256, 16
	room := int64(base + perColumn*len(parts[0].data.types))
	for i := range parts {
		s := parts[i].data
		room += int64(perRow*s.rows + perByte*len(s.file))
		if s.acct != nil {
			room += perByte * s.memory()
		}
	}
	return room
}

// carry gives a merged part the deletes and updates that its sources have had since
// they were read. It reports false if they have changed in any other way.
func carry(read, now []part, merged *part) (bool, error) {
	if !slices.EqualFunc(read, now, func(a, b part) bool { return a.id == b.id && a.data == b.data }) {
		return false, nil
	}
	m, err := newMove(read, merged)
	if err != nil {
		return false, err
	}
	marks := newMarks(merged.data.rows)
	for i := range read {
		for _, row := range now[i].deleted.minus(read[i].deleted).appendRows(nil) {
			marks.mark(m.place(i, int(row)))
		}
		for _, p := range now[i].patches.since(read[i].patches) {
			places := make([]uint32, len(p.rows))
			for j, row := range p.rows {
				places[j] = uint32(m.place(i, int(row)))
			}
			picks := sequence(0, len(places))
			slices.SortFunc(picks, func(a, b uint32) int { return int(places[a]) - int(places[b]) })
			slices.Sort(places)
			b := patcher{columns: []int{p.column}}
			b.add(places, picks, []*vec.Vector{p.values})
			merged.patches = merged.patches.with(b.flush())
		}
	}
	merged.deleted = marks.set()
	return true, nil
}

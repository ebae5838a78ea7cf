package store

import "sync"

// syncGroup lets one sync of a manifest serve all the commits that wait for it.
type syncGroup struct {
	generation uint64

	mu              sync.Mutex
	changed         sync.Cond
	written, synced int
	syncing         bool
	err             error // after a failed sync, nothing more in this file can be trusted to last
}

func newSyncGroup(generation uint64) *syncGroup {
	g := &syncGroup{generation: generation}
	g.changed.L = &g.mu
	return g
}

func (g *syncGroup) state() (written, synced int, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.written, g.synced, g.err
}

func (g *syncGroup) wrote(end int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.written = end
}

// await returns once the log is durable up to end. If sync is nil, it only waits
// for the commits that wrote that far.
func (g *syncGroup) await(end int, sync func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.synced < end {
		switch {
		case g.err != nil:
			return g.err
		case g.syncing || sync == nil:
			g.changed.Wait()
			continue
		}
		target := g.written
		g.syncing = true
		g.mu.Unlock()
		err := sync()
		g.mu.Lock()
		if g.syncing, g.err = false, err; err == nil {
			g.synced = target
		}
		g.changed.Broadcast()
	}
	return nil
}

func (g *syncGroup) trusted() bool {
	_, _, err := g.state()
	return err == nil
}

package text

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
)

// scan is one pass over the files.
type scan struct {
	src     *Source
	env     *flow.Env
	columns []*column // distinct; those that are read, for the batch or for evidence
	output  []int     // which of them each column of a batch is
	always  int       // how many of the first must be read even where they are empty
	used    map[*column]bool
	sizes

	// learning is set once batches are of no use, and only evidence is wanted.
	learning atomic.Bool
	quiet    bool // it was set from the start

	mu       sync.Mutex
	file     int    // the next to claim from
	chain    *chain // of that file, once started
	ticket   int
	morsel   int
	finished int // morsels read to their end
	cursors  int
	chains   []*chain
	tallies  map[*column]*tally
	remarks  Remarks
}

// Scan implements format.Source.
func (s *Source) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	used := s.pick(req.Columns)
	return s.newScan(env, used, s.advisers(used)), nil
}

func (s *Source) newScan(env *flow.Env, used, watched []*column) *scan {
	sc := &scan{src: s, env: env, used: map[*column]bool{}, tallies: map[*column]*tally{}}
	slots := map[*column]int{}
	for i, c := range slices.Concat(used, watched) {
		if _, ok := slots[c]; !ok {
			slots[c] = len(sc.columns)
			sc.columns = append(sc.columns, c)
		}
		if i < len(used) {
			sc.output = append(sc.output, slots[c])
			sc.used[c], sc.always = true, len(sc.columns)
		}
	}
	sc.sizes = s.sizeScan(env, len(sc.columns))
	return sc
}

// morsels returns how many morsels a file has, or flow.Unknown. A stream that is
// small, or one of many, is one morsel, so that several are decoded at once.
func (sc *scan) morsels(f *file) int {
	switch block := int64(sc.block); {
	case !f.serial:
		return int(max(1, (f.Size-f.start+block-1)/block))
	case f.Size <= block || len(sc.src.files) >= 4*min(sc.env.Pool.Threads(), sc.workers):
		return 1
	}
	return flow.Unknown
}

// Info implements flow.Stream.
func (sc *scan) Info() flow.Info {
	info := flow.Info{Rows: sc.src.rows, Workers: sc.workers}
	for _, slot := range sc.output {
		info.Types = append(info.Types, sc.columns[slot].reading.Type)
	}
	for i := range sc.src.files {
		n := sc.morsels(&sc.src.files[i])
		if n == flow.Unknown {
			info.Morsels = n
			break
		}
		info.Morsels += n
	}
	return info
}

// Cursor implements flow.Stream.
func (sc *scan) Cursor() (flow.Cursor, error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.cursors++; sc.cursors == 1 && sc.morsel == 0 {
		for i := range sc.src.files {
			sc.env.Progress.Total.Add(sc.src.files[i].Size)
		}
	}
	return sc.newCursor(), nil
}

// claim is a morsel: one ticket of a chain, or if whole, all of them.
type claim struct {
	chain          *chain
	morsel, ticket int
	whole          bool
}

func (sc *scan) claim() (c claim, ok bool) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.exhausted() {
		return claim{}, false
	}
	if sc.chain == nil {
		sc.chain, sc.ticket = sc.src.newChain(sc.env.Mem, sc.file, sc.block), 0
		sc.chains = append(sc.chains, sc.chain)
	}
	c = claim{sc.chain, sc.morsel, sc.ticket, sc.morsels(&sc.src.files[sc.file]) == 1}
	sc.morsel++
	sc.ticket++
	return c, true
}

// exhausted moves on from a file that has no morsel left, and reports whether
// it was the last.
func (sc *scan) exhausted() bool {
	if sc.chain != nil && (sc.ticket == sc.morsels(&sc.src.files[sc.file]) || sc.chain.ended.Load()) {
		sc.file, sc.chain = sc.file+1, nil
	}
	return sc.file == len(sc.src.files)
}

// tally is what one whole pass has counted of a column.
type tally struct {
	census infer.Census
	habits infer.Habits
}

func (t *tally) add(s *slot) {
	t.census.Merge(&s.reader.Census)
	t.habits.Merge(s.reader.Habits)
}

// leave takes in a cursor's counts. If it was the last one of a pass that
// missed nothing, the evidence of the columns read is now complete.
func (sc *scan) leave(c *cursor) {
	if sc.src.halted.Load() != nil {
		return
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	c.report(func(column *column, s *slot) {
		if sc.tallies[column] == nil {
			sc.tallies[column] = new(tally)
		}
		sc.tallies[column].add(s)
	})
	sc.remarks.merge(&c.remarks)
	sc.finished += c.finished
	if sc.cursors--; sc.cursors > 0 || !sc.exhausted() || sc.finished < sc.morsel {
		return
	}
	s := sc.src
	s.mu.Lock()
	defer s.mu.Unlock()
	for column, tally := range sc.tallies {
		column.tally, column.complete = *tally, true
	}
	for remark, seen := range sc.remarks.seen {
		// Every pass meets the same places.
		if _, ok := s.remarks.seen[remark]; !ok {
			s.remarks.add(remark, seen)
		}
	}
	s.scanned = true
}

// Close implements flow.Stream.
func (sc *scan) Close() {
	for _, c := range sc.chains {
		c.close()
	}
}

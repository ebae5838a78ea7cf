package agg

import (
	"cmp"
	"slices"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// A table takes rowsPerGroup rows for each group, and a few batches, before a tally is worth emptying.
	rowsPerGroup, leastRows = 32, 4 * vec.BatchRows
	// A tally takes at most maxTally bytes, and one part in talliesPerShare of the statement's memory.
	maxTally, talliesPerShare = 4 << 20, 256
	// A part has room for 2^headroom rows. Half of the least must exceed a batch.
	leastHeadroom, mostHeadroom = 13, 30
	// The size of a lane that has had no terms, and of one whose terms are whole digits.
	idle, wholeDigit = -1, 64
)

// A tally stands in front of a table's rows, and takes their terms in fewer lanes. Counts
// and small integers share one, and the lanes that have had no terms get none:
//
//	| rows seen · Σa · Σb | Σx: digit 0 | digit 1 |
//
// The count of rows tops the first lane, and makes it Full before any part can overflow.
// The group's parts then move to its row, as all do before the table is read.
type tally struct {
	rows   []int64 // nil while there is no tally
	stride int
	parts  []part // in the order of their words
	sizes  []int  // by lane of the table: the largest terms that it has room for
	waited int    // rows since a tally was last considered

	words  []simd.Lane
	terms  [][]int64
	spread []int64 // one group's parts, by lane of the table
}

// A part is some bits of a tally's word, which stand for a lane of the table.
type part struct {
	lane, word   int // the lane is uncounted for a count of rows that has none
	shift, width uint
}

const uncounted = -1

// of allows for the borrow that negative parts below it have made.
func (p part) of(words []int64) int64 {
	return (words[p.word] + int64(uint64(1)<<p.shift>>1)) << (64 - p.shift - p.width) >> (64 - p.width)
}

// termSize bounds the block's terms in one of measure m's lanes.
func (k *workspace) termSize(m, lane int) int {
	switch method := k.methods[m]; {
	case isZeroLane(k.terms[lane]):
		return idle
	case method == counting || method == oneDigit || method == smallProduct:
		return k.sizes[m]
	}
	return wholeDigit
}

// tallies reports whether a block of n rows should go to the tally, and starts or ends one as needed.
func (s *sums) tallies(n int) (bool, error) {
	t, k := &s.tally, s.work
	if t.waited += n; k.negate || t.rows == nil && t.waited < leastRows+rowsPerGroup*s.groups {
		return false, nil
	}
	if t.rows != nil {
		fits := s.groups*t.stride <= len(t.rows)
		for m := range s.windows {
			for w, d := &s.windows[m], 0; d < w.digits; d++ {
				fits = fits && k.termSize(m, w.at+d) <= t.sizes[w.at+d]
			}
		}
		if fits {
			return true, nil
		}
		return false, s.endTally()
	}
	if t.waited = 0; s.stride > crowd {
		return false, nil
	}
	t.sizes = vec.Resize(t.sizes, s.stride)
	for lane := range t.sizes {
		t.sizes[lane] = idle
	}
	for m := range s.windows {
		for w, d := &s.windows[m], 0; d < w.digits; d++ {
			t.sizes[w.at+d] = k.termSize(m, w.at+d)
		}
	}
	counter := s.windows[rowCount].at
	if s.uncounted {
		counter = uncounted
	}
	words := t.arrange(counter, leastHeadroom)
	// Packing pays where it halves the lanes, and saves more than one unless the rows are far away.
	if lanes := padded(len(trimmed(k.terms))); 2*padded(words) > lanes || lanes == 2 && len(s.rows) < 4*simd.FarRows {
		return false, nil
	}
	for headroom := uint(mostHeadroom); t.arrange(counter, headroom) > words; {
		headroom--
	}
	t.stride = padded(words)
	size := (s.groups + s.groups/8) * t.stride
	if 8*int64(size) > min(maxTally, s.acct.Share()/talliesPerShare) {
		return false, nil
	}
	seq.SortFunc(t.parts, func(a, b part) int { return cmp.Compare(a.word, b.word) })
	t.words, t.terms, t.spread = vec.Resize(t.words, words), vec.Resize(t.terms, words), vec.Resize(t.spread, s.stride)
	t.rows, _ = mem.Alloc[int64](s.acct, size) // the table can do without
	return t.rows != nil, nil
}

// arrange gives each lane the first word that has room for it, the widest first, and counts the words.
func (t *tally) arrange(counter int, headroom uint) int {
	t.parts = t.parts[:0]
	for lane, size := range t.sizes {
		if size != idle && lane != counter {
			t.parts = append(t.parts, part{lane: lane, width: min(64, uint(size)+headroom+1)})
		}
		for i := len(t.parts) - 1; i > 0 && t.parts[i].width > t.parts[i-1].width; i-- {
			t.parts[i], t.parts[i-1] = t.parts[i-1], t.parts[i]
		}
	}
	room := append(make([]uint, 0, crowd+1), 63-headroom)
	for i := range t.parts {
		p := &t.parts[i]
		if p.word = slices.IndexFunc(room, func(bits uint) bool { return bits >= p.width }); p.word < 0 {
			p.word, room = len(room), append(room, 64)
		}
		room[p.word] -= p.width
		p.shift = room[p.word]
	}
	t.parts = append(t.parts, part{lane: counter, shift: 63 - headroom, width: headroom + 1})
	return len(room)
}

// pack returns the terms of the tally's words, given those of the table's lanes.
func (t *tally) pack(terms [][]int64, n int) [][]int64 {
	for parts := t.parts; len(parts) > 0; {
		word := parts[0].word
		if parts[0].width == 64 {
			t.terms[word], parts = terms[parts[0].lane], parts[1:]
			continue
		}
		dst := t.words[word][:n]
		for first := 0; len(parts) > 0 && parts[0].word == word; first = 1 {
			cols, shifts := [3][]int64{dst, zeroLane[:], zeroLane[:]}, [3]uint64{}
			for c := first; c < len(cols) && len(parts) > 0 && parts[0].word == word; c, parts = c+1, parts[1:] {
				if cols[c], shifts[c] = onesLane[:], uint64(parts[0].shift); parts[0].lane != uncounted {
					cols[c] = terms[parts[0].lane]
				}
			}
			simd.PackInts(dst, &cols, &shifts)
		}
		t.terms[word] = dst
	}
	return t.terms
}

// relieveTally moves a group's parts to its row, if they are running out of room.
func (s *sums) relieveTally(group uint32) error {
	t := &s.tally
	if at := int(group) * t.stride; at < len(t.rows) && anyFull(t.rows[at:][:t.stride]) {
		return s.moveParts(group)
	}
	return nil
}

func anyFull(lanes []int64) bool {
	var full int64
	for _, x := range lanes {
		full |= x + 1<<62
	}
	return full < 0
}

func (s *sums) moveParts(group uint32) error {
	t, row := &s.tally, s.row(group)
	words := t.rows[int(group)*t.stride:][:t.stride]
	clear(t.spread)
	for _, p := range t.parts {
		if p.lane != uncounted {
			t.spread[p.lane] = p.of(words)
		}
	}
	clear(words)
	if anyFull(row) || anyFull(t.spread) { // their sum might overflow, so it goes in halves
		if err := s.relieve(group); err != nil {
			return err
		}
		for i, x := range t.spread {
			row[i], t.spread[i] = row[i]+x>>1, x-x>>1
		}
		if err := s.relieve(group); err != nil {
			return err
		}
	}
	if addLanes(row, t.spread) {
		return s.relieve(group)
	}
	return nil
}

// endTally moves every group's parts to its row.
func (s *sums) endTally() (err error) {
	t := &s.tally
	for g := 0; g < s.groups && g*t.stride < len(t.rows) && err == nil; g++ {
		err = s.moveParts(uint32(g))
	}
	t.free(s.acct)
	return err
}

func (t *tally) free(acct *mem.Account) {
	mem.Free(acct, t.rows)
	t.rows, t.waited = nil, 0
}

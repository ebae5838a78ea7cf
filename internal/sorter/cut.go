package sorter

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/vec"
)

// Result is the sorted rows, cut into pieces and morsels. Either may be empty.
type Result struct {
	s        *Sorter
	runs     []*run
	rows     int64
	bytes    int64   // that the rows would take if all were sorted at once
	cuts     []point // where each piece but the first starts
	morsels  []int   // the first piece of each, and then the number of pieces
	reserved int64
	// A result with long keys is one run, and has these in place of cuts.
	stretches []stretch
}

// Rows is the number of rows.
func (r *Result) Rows() int64 { return r.rows }

// Pieces is the number of pieces, at least one.
func (r *Result) Pieces() int { return max(len(r.cuts)+1, len(r.stretches)) }

// PieceBytes is about the memory that reading one piece takes.
func (r *Result) PieceBytes() int { return int(r.bytes / int64(r.Pieces())) }

// Morsels is the number of morsels, at least one.
func (r *Result) Morsels() int { return len(r.morsels) - 1 }

// Morsel returns the range of pieces that make morsel m. Rows whose leading
// columns are equal are in one morsel.
func (r *Result) Morsel(m int) (lo, hi int) { return r.morsels[m], r.morsels[m+1] }

func (r *Result) free() {
	r.s.env.Mem.Release(r.reserved)
	r.reserved = 0
}

// load is an amount of rows.
type load struct{ rows, bytes int }

// samples is some points of every run, each standing for the rows around it.
type samples struct {
	keys  *vec.Column
	ties  []int64
	loads []load
}

// cut plans how to read the rows of runs in order.
func (s *Sorter) cut(runs []*run) (*Result, error) {
	r := &Result{s: s, runs: runs, morsels: []int{0}}
	for _, run := range runs {
		r.rows += int64(run.rows)
	}
	limit := s.pieceRows(runs)
	all := samples{keys: vec.NewColumn(s.env.Mem, s.types[0])}
	defer all.keys.Free()
	for _, run := range runs {
		if err := all.add(s, run, limit, len(runs)); err != nil {
			return nil, err
		}
	}
	const sampleBytes = key.SortBytes + 24
	scratch := int64(len(all.ties)) * sampleBytes
	if err := s.env.Mem.Reserve(scratch); err != nil {
		return nil, err
	}
	defer s.env.Mem.Release(scratch)
	size := r.choose(&all, limit)
	if err := s.env.Mem.Reserve(size); err != nil {
		return nil, err
	}
	r.morsels, r.reserved = append(r.morsels, r.Pieces()), size
	return r, nil
}

// pieceRows is how many rows to aim for in a piece.
func (s *Sorter) pieceRows(runs []*run) int {
	if rows := s.env.Tuning.MorselRows; rows > 0 {
		return rows
	}
	const blocksPerRun = 6 // of which one is read in vain
	rows := 0
	for _, r := range runs {
		if r.file == nil {
			rows += sliceRows
		} else {
			rows += blocksPerRun * r.rows / len(r.entries)
		}
	}
	return max(minPieceRows, min(rows, maxPieceRows))
}

func (a *samples) add(s *Sorter, r *run, pieceRows, runs int) error {
	keys := r.block.keys.Vector()
	if r.file != nil {
		a.ties = append(a.ties, r.block.positions...)
		// A short block, as at the end of a run, is no sign that samples lie thick there.
		var before load
		for _, e := range r.entries {
			own := load{e.rows, e.extent.Len + e.rows*key.SortBytes}
			a.loads, before = append(a.loads, load{(own.rows + before.rows + 1) / 2, (own.bytes + before.bytes) / 2}), own
		}
		return a.keys.Append(&keys)
	}
	// Each run misjudges its part of a piece by up to a stride, and the errors
	// add up as the root of their number.
	rowBytes := len(r.data)/r.rows + key.SortBytes
	stride := 1 + min(pieceRows, s.quota/rowBytes)/(4*int(math.Sqrt(float64(runs))))
	var rows []uint32
	for at, next := 0, 1+r.stagger(stride); at < r.rows; at, next = next, next+stride {
		n := min(next, r.rows) - at
		rows, a.ties, a.loads = append(rows, uint32(at)), append(a.ties, r.block.tie(at)), append(a.loads, load{n, n * rowBytes})
	}
	return a.keys.Append(new(vec.Buffer).Gather(&keys, rows))
}

// choose makes a cut of each sample that ends a piece's load, and returns the
// memory that the cuts take.
func (r *Result) choose(all *samples, pieceRows int) (size int64) {
	const pointBytes = 48
	keys, order := new(key.Sorter).Sort(key.Of(all.keys.Vector()), all.ties)
	leading := r.s.spec.Codec.Leading(new(key.Buffer), keys)
	var sum load
	last := 0
	for i, sample := range order {
		if sum.rows >= pieceRows || sum.bytes >= r.s.quota*3/4 {
			cut := pointOf(keys, i, all.ties[sample])
			if leading.Compare(i, leading, last) != 0 {
				// Moving the cut back to where this group starts adds less than a piece to the next.
				cut = pointOf(leading, i, beforeAll)
				r.morsels = append(r.morsels, r.Pieces())
			}
			cut.bytes = slices.Clone(cut.bytes)
			size += pointBytes + int64(len(cut.bytes))
			r.cuts, sum, last = append(r.cuts, cut), load{}, i
		}
		sum.rows += all.loads[sample].rows
		sum.bytes += all.loads[sample].bytes
		r.bytes += int64(all.loads[sample].bytes)
	}
	return size
}

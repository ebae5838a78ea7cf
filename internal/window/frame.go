package window

import (
	"sort"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/vec"
)

// A frame is the rows of a sheet from lo up to hi. Neither end usually moves back
// from one row to the next, but a month before March 31 can precede a month
// before March 30, and a distance may vary.
type frame struct{ lo, hi uint32 }

// framer finds the frames of one call.
type framer struct {
	call     *logical.WindowCall
	order    []logical.SortKey
	codec    *key.Codec // of the ordering, for bounds by value
	keys     key.Keys
	enc      encoder
	edge     []uint32
	frames   []frame
	cuts     []cut
	distance [2]vec.Buffer
}

// whole reports whether every frame is all of its partition.
func (f *framer) whole() bool {
	fr := f.call.Frame
	allPeers := fr.Range && len(f.order) == 0
	return fr.Exclude == logical.ExcludeNone && (allPeers || fr.Start.Kind == logical.UnboundedPreceding && fr.End.Kind == logical.UnboundedFollowing)
}

func byValue(fr logical.Frame, b logical.Bound) bool {
	return fr.Range && (b.Kind == logical.Preceding || b.Kind == logical.Following)
}

func (f *framer) open(s *Sheet) error {
	fr := f.call.Frame
	if !byValue(fr, fr.Start) && !byValue(fr, fr.End) {
		return nil
	}
	by := f.order[0]
	v := s.cols[by.Column]
	domain := flow.Domain{NoNulls: v.Valid == nil, Bounds: boundsOf(v)}
	for _, b := range []logical.Bound{fr.Start, fr.End} {
		if byValue(fr, b) {
			domain.NoNulls = domain.NoNulls && s.cols[b.Column].Valid == nil
			domain.Bounds = domain.Bounds.Union(boundsOf(s.cols[b.Column]))
		}
	}
	f.codec = key.New([]key.Column{{Type: v.Type, Domain: domain, Desc: by.Desc, NullsFirst: by.NullsFirst}})
	keys, err := share(s, f.call, "order", func() (*keyColumn, error) { return s.keysOf(by.Column, f.codec) })
	if err == nil {
		f.keys = keys.keys
	}
	return err
}

// find returns the frame of each row.
func (f *framer) find(r *stretch) ([]frame, error) {
	f.frames = vec.Resize(f.frames, r.hi-r.lo)
	if err := f.findEdge(r, f.call.Frame.Start, 0); err != nil {
		return nil, err
	}
	for i, lo := range f.edge {
		f.frames[i].lo = lo
	}
	if err := f.findEdge(r, f.call.Frame.End, 1); err != nil {
		return nil, err
	}
	for i, hi := range f.edge {
		f.frames[i].hi = max(hi, f.frames[i].lo)
	}
	return f.frames, nil
}

// findEdge fills f.edge with the first row of a bound, or if past is 1, the row after its last.
func (f *framer) findEdge(r *stretch, b logical.Bound, past uint32) error {
	f.edge = vec.Resize(f.edge, r.hi-r.lo)
	edge, parts := f.edge, r.partitions()
	switch {
	case b.Kind == logical.UnboundedPreceding:
		for i, p := range parts {
			edge[i] = r.parts[p]
		}
	case b.Kind == logical.UnboundedFollowing:
		for i, p := range parts {
			edge[i] = r.parts[p+1]
		}
	case byValue(f.call.Frame, b):
		return f.search(r, b.Column, int(past))
	case f.call.Frame.Range:
		for i, q := range r.peerSets() {
			edge[i] = r.peers[q+past]
		}
	case f.call.Frame.Groups || b.Column != logical.None:
		f.count(r, b, int64(past))
	default:
		at := int64(r.lo) + int64(past)
		if distance := min(b.Rows, int64(r.Len())); b.Kind == logical.Preceding {
			at -= distance
		} else if b.Kind == logical.Following {
			at += distance
		}
		for i, p := range parts {
			edge[i] = uint32(min(max(at+int64(i), int64(r.parts[p])), int64(r.parts[p+1])))
		}
	}
	return nil
}

// count is findEdge for a distance in sets of peers, or one that varies.
func (f *framer) count(r *stretch, b logical.Bound, past int64) {
	distances, direction := []int64{b.Rows}, int64(b.Kind)-int64(logical.CurrentRow)
	if b.Column != logical.None {
		distances = vec.Data[int64](f.distance[1].Convert(f.distance[0].Slice(r.cols[b.Column], r.lo, r.hi), vec.I64))
	}
	for i, p := range r.partitions() {
		step, at := direction*min(distances[min(i, len(distances)-1)], int64(r.Len()))+past, int64(r.lo+i)
		if f.call.Frame.Groups {
			at = int64(r.peers[min(max(int64(r.peerSets()[i])+step, 0), int64(len(r.peers)-1))])
		} else {
			at += step
		}
		f.edge[i] = uint32(min(max(at, int64(r.parts[p])), int64(r.parts[p+1])))
	}
}

// A cut is what an exclusion leaves of a frame: the rows before those left out,
// the current row if it stays among them, and the rows after. Any may be empty.
type cut [3]frame

// exclude returns what is left of each row's frame, or nil if the call excludes nothing.
func (f *framer) exclude(r *stretch, frames []frame) []cut {
	how := f.call.Frame.Exclude
	if how == logical.ExcludeNone {
		return nil
	}
	f.cuts = vec.Resize(f.cuts, len(frames))
	for i, fr := range frames {
		row := uint32(r.lo + i)
		hole, kept := frame{row, row + 1}, frame{}
		if how != logical.ExcludeRow {
			hole = frame{r.peers[r.peerSets()[i]], r.peers[r.peerSets()[i]+1]}
		}
		if how == logical.ExcludeTies && fr.lo <= row && row < fr.hi {
			kept = frame{row, row + 1}
		}
		within := func(at uint32) uint32 { return min(max(at, fr.lo), fr.hi) }
		f.cuts[i] = cut{{fr.lo, within(hole.lo)}, kept, {within(hole.hi), fr.hi}}
	}
	return f.cuts
}

// search finds the first row of each partition whose key compares to the row's
// bound as at least least. A NULL bound so meets the NULL rows, which are its peers.
func (f *framer) search(r *stretch, col, least int) error {
	const steps = 4 // tried from the last answer before searching
	bounds, err := f.enc.encode(f.codec, r.cols[col], r.lo, r.hi)
	if err != nil {
		return err
	}
	at := 0
	for i, p := range r.partitions() {
		lo, hi := int(r.parts[p]), int(r.parts[p+1])
		reached := func(row int) bool { return row >= hi || f.keys.Compare(row, bounds, i) >= least }
		if at <= lo || reached(at-1) {
			at = lo
		}
		for limit := at + steps; !reached(at); at++ {
			if at == limit {
				at += sort.Search(hi-at, func(j int) bool { return reached(at + j) })
				break
			}
		}
		f.edge[i] = uint32(at)
	}
	return nil
}

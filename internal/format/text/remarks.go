package text

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/seq"
)

// Remark is a notice that may apply in many places, and is given once, at the
// first. Many has a %d for their count.
type Remark struct{ One, Many string }

// Remarks counts the places where remarks apply. The zero Remarks is empty.
type Remarks struct{ seen map[Remark]sightings }

type sightings struct {
	first infer.Place
	count int64
}

// Add counts one more place.
func (r *Remarks) Add(remark Remark, at infer.Place) { r.add(remark, sightings{at, 1}) }

func (r *Remarks) add(remark Remark, more sightings) {
	if r.seen == nil {
		r.seen = map[Remark]sightings{}
	}
	s := r.seen[remark]
	if s.count == 0 || more.first.Compare(s.first) < 0 {
		s.first = more.first
	}
	s.count += more.count
	r.seen[remark] = s
}

func (r *Remarks) merge(other *Remarks) {
	for remark, s := range other.seen {
		r.add(remark, s)
	}
}

// tell gives the remarks that have not been given, in the order of their places.
func (s *Source) tell(notice func(string), r *Remarks) {
	remarks := seq.SortedFunc(maps.Keys(r.seen), func(a, b Remark) int {
		return cmp.Or(r.seen[a].first.Compare(r.seen[b].first), cmp.Compare(a.One, b.One))
	})
	for _, remark := range remarks {
		if s.told[remark] {
			continue
		}
		s.told[remark] = true
		message, seen := remark.One, r.seen[remark]
		if seen.count > 1 && remark.Many != "" {
			message = fmt.Sprintf(remark.Many, seen.count)
		}
		notice(s.describe(seen.first, "", "%s", message))
	}
}

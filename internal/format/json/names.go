package json

import (
	"maps"
	"strconv"
	"sync"

	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/seq"
)

// names decides which spellings of keys are one column. Those that differ only
// in letter case are, unless some record has two of them: then each is a column,
// and all but the first to appear get a suffix, as in a header.
type names struct {
	renamed map[string]string // changes only between scans

	mu        sync.Mutex
	spellings map[string]infer.Place // where each was first met
	clashes   map[string]bool        // the keys of which a record had two spellings
}

// report takes in what one scanner has met.
func (n *names) report(spellings map[string]infer.Place, clashes map[string]bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.spellings == nil {
		n.spellings, n.clashes = map[string]infer.Place{}, map[string]bool{}
	}
	for name, at := range spellings {
		if first, ok := n.spellings[name]; !ok || at.Compare(first) < 0 {
			n.spellings[name] = at
		}
	}
	maps.Copy(n.clashes, clashes)
}

// Revise implements text.Reviser.
func (n *names) Revise() bool {
	if len(n.clashes) == 0 {
		return false
	}
	all := seq.SortedFunc(maps.Keys(n.spellings), func(a, b string) int { return n.spellings[a].Compare(n.spellings[b]) })
	taken := map[string]bool{}
	for _, name := range all {
		taken[text.Key(name)] = true
	}
	renamed, suffixes := map[string]string{}, map[string]int{}
	for _, name := range all {
		key := text.Key(name)
		suffix, repeated := suffixes[key]
		if repeated && n.clashes[key] {
			for suffix++; taken[key+"_"+strconv.Itoa(suffix)]; {
				suffix++
			}
			renamed[name] = name + "_" + strconv.Itoa(suffix)
		}
		suffixes[key] = suffix
	}
	changed := !maps.Equal(renamed, n.renamed)
	n.renamed = renamed
	return changed
}

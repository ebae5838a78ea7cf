package sorter

import (
	"bytes"
	"sort"

	"github.com/sumac/sumac/internal/key"
)

// Before returns how many of the ascending keys would fall in the morsels before
// m, which is at most Morsels. With it, other sorted keys are cut as the rows are.
func (r *Result) Before(m int, keys key.Keys) int {
	switch m {
	case 0:
		return 0
	case r.Morsels():
		return keys.Len()
	}
	cut := &r.cuts[r.morsels[m]-1]
	return sort.Search(keys.Len(), func(i int) bool {
		if keys.Words != nil {
			return keys.Words[i] >= cut.word
		}
		return bytes.Compare(keys.Bytes(i), cut.bytes) >= 0
	})
}

package sorter

import (
	"bytes"
	"sort"

	"github.com/sumac/sumac/internal/key"
)

// Before returns how many of the ascending keys would fall in the morsels before
// m, which is at most Morsels. With it, other sorted keys are cut as the rows are.
func (r *Result) Before(m int, keys key.Keys) (int, error) {
	var cut point
	switch {
	case m == 0:
		return 0, nil
	case m == r.Morsels() || keys.Len() == 0:
		return keys.Len(), nil
	case r.stretches == nil:
		cut = r.cuts[r.morsels[m]-1]
	default:
		reader := r.Reader()
		defer reader.Close()
		if err := reader.readBlock(r.runs[0], r.blocksOf(r.morsels[m])[0]); err != nil {
			return 0, err
		}
		cut = pointOf(r.s.spec.Codec.Leading(new(key.Buffer), reader.block.keys), 0, beforeAll)
	}
	return sort.Search(keys.Len(), func(i int) bool {
		if keys.Words != nil {
			return keys.Words[i] >= cut.word
		}
		return bytes.Compare(keys.Bytes(i), cut.bytes) >= 0
	}), nil
}

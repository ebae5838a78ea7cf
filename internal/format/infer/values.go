package infer

import (
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Values types a few strings, such as the values of a partition folder, as if
// they were a column. Those marked in null, which may be nil, are NULL. With no
// option to settle them, values that fit two readings stay text.
func Values(values []string, null []bool) (types.Type, []vec.Value) {
	var batches []*Fields
	for i, value := range values {
		if i%vec.BatchRows == 0 {
			batches = append(batches, &Fields{})
		}
		if null != nil && null[i] {
			value = ""
		}
		f := batches[len(batches)-1]
		f.Spans = append(f.Spans, vec.Span{Off: uint32(len(f.Heap)), Len: uint32(len(value))})
		f.Starts, f.Heap = append(f.Starts, uint32(i)), append(f.Heap, value...)
	}
	r := NewReader(Rules{}, &Evidence{}, Reading{})
	for _, f := range batches {
		r.Read(f)
	}
	verdict := r.Verdict(&Rules{}, Conventions{})
	if verdict.Doubt != "" {
		verdict = text(verdict.Cause)
	}
	r = NewReader(Rules{}, &r.Evidence, verdict.Reading)
	typed := make([]vec.Value, 0, len(values))
	for _, f := range batches {
		v, _ := r.Read(f)
		for i := range v.Len {
			typed = append(typed, v.Value(i))
		}
	}
	return verdict.Type, typed
}

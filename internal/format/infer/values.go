package infer

import "github.com/sumac/sumac/internal/vec"

// Values types a few strings, such as the values of a partition folder, as if
// they were a column. Those marked in null, which may be nil, are NULL. With no
// option to settle them, values that fit two readings stay text.
func Values(values []string, null []bool) (vec.Type, []vec.Value) {
	f := Fields{Spans: make([]vec.Span, len(values)), Starts: make([]uint32, len(values))}
	for i, value := range values {
		if f.Starts[i] = uint32(i); null == nil || !null[i] {
			f.Spans[i] = vec.Span{Off: uint32(len(f.Heap)), Len: uint32(len(value))}
			f.Heap = append(f.Heap, value...)
		}
	}
	r := NewReader(Rules{}, &Evidence{}, Reading{})
	r.Read(&f)
	verdict := r.Verdict(&Rules{}, Conventions{})
	if verdict.Doubt != "" {
		verdict = text(verdict.Cause)
	}
	v, _ := NewReader(Rules{}, &r.Evidence, verdict.Reading).Read(&f)
	typed := make([]vec.Value, len(values))
	for i := range typed {
		typed[i] = v.Value(i)
	}
	return verdict.Type, typed
}

package files

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/vec"
)

// Rows implements format.Source. Until a scan has said which partitions count,
// it is the sampled file's, scaled by the bytes of all.
func (s *source) Rows() int64 {
	switch {
	case s.reader != nil:
		return s.reader.Rows()
	case s.sample == nil || s.sample.Rows() == flow.Unknown:
		return flow.Unknown
	}
	var size int64
	for _, f := range s.files {
		size += f.Size
	}
	return int64(float64(s.sample.Rows()) * float64(size) / float64(max(1, s.sampleSize)))
}

// Statistics implements format.Described.
func (s *source) Statistics(column int) format.Statistics {
	field := s.fields[column]
	if key := s.key(field.Name); key != nil {
		return describe(key.values)
	}
	if field.Name == s.nameColumn {
		return format.Statistics{Distinct: float64(len(s.files)), Width: float64(len(s.files[0].Name))}
	}
	from := s.reader
	if from == nil {
		from = s.sample
	}
	d, ok := from.(format.Described)
	if !ok {
		return format.Statistics{}
	}
	c := fieldIndex(d.Schema(), field.Name)
	if c < 0 || d.Schema()[c].Type != field.Type {
		return format.Statistics{}
	}
	st := d.Statistics(c)
	if s.reader == nil {
		// One partition's range is not the others', and values that hardly repeat in it are new in them.
		st.Ranged = false
		if rows := float64(d.Rows()); st.Distinct > rows/4 {
			st.Distinct *= float64(s.Rows()) / rows
		}
	}
	return st
}

// describe gives the statistics of a column that has one of values in each file.
func describe(values []vec.Value) (st format.Statistics) {
	seen := map[identity]bool{}
	for _, x := range values {
		if x.Null {
			st.Nulls += 1 / float64(len(values))
			continue
		}
		seen[identityOf(x)] = true
		st.Width += float64(len(x.Text)) / float64(len(values))
		if !st.Ranged || x.Compare(st.Min) < 0 {
			st.Min = x
		}
		if !st.Ranged || x.Compare(st.Max) > 0 {
			st.Max = x
		}
		st.Ranged = true
	}
	st.Distinct = float64(len(seen))
	return st
}

package files

import (
	"strings"

	"github.com/sumac/sumac/internal/format"
)

var _ format.Advised = (*source)(nil)

// Advise keeps a column's uses by its name, since its reader may be yet to come.
func (s *source) Advise(column int, use format.Use) {
	if s.uses == nil {
		s.uses = map[string]format.Use{}
	}
	s.uses[strings.ToLower(s.fields[column].Name)] |= use
}

// adviseReader passes the uses on.
func (s *source) adviseReader() {
	if r, ok := s.reader.(format.Advised); ok && len(s.uses) > 0 {
		for i, c := range s.inReader() {
			if use := s.uses[strings.ToLower(s.fields[i].Name)] &^ format.DigitsAsText; use != 0 && c >= 0 {
				r.Advise(c, use)
			}
		}
	}
}

func (s *source) Dates() map[string]format.Dates {
	if r, ok := s.reader.(format.Advised); ok {
		return r.Dates()
	}
	return nil
}

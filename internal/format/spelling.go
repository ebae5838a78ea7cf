package format

import (
	"strings"

	"github.com/sumac/sumac/internal/fault"
)

// Spellings guards the matching of columns across files. Names match in any letter
// case, and a file's second a or A is another column than its first. A spelling
// must therefore have the same place among its likes in every file, or its values
// would land in the wrong column. The zero Spellings is ready.
type Spellings struct {
	first map[string]spelling
}

type spelling struct {
	place int
	file  string
}

// Add takes in the names of a file's columns, as it spells them.
func (s *Spellings) Add(file string, names []string) error {
	if s.first == nil {
		s.first = map[string]spelling{}
	}
	likes, seen := map[string]int{}, map[string]bool{}
	for _, name := range names {
		lower := strings.ToLower(name)
		place := likes[lower]
		if likes[lower]++; seen[name] {
			continue
		}
		seen[name] = true
		if first, ok := s.first[name]; !ok {
			s.first[name] = spelling{place, file}
		} else if first.place != place {
			return fault.New(fault.Input, "columns whose names differ only in letter case do not line up with those of %s; "+
				"read the files apart, rename the columns, and use UNION ALL", first.file).In(file, 0, name)
		}
	}
	return nil
}

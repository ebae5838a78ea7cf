package text

import (
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func (s *Source) pick(indexes []int) []*column {
	columns := make([]*column, len(indexes))
	for i, index := range indexes {
		columns[i] = s.schema[index]
	}
	return columns
}

// advisers returns the columns whose evidence the used ones need besides their
// own: all that are not yet text, if one of the used fits two readings.
func (s *Source) advisers(used []*column) []*column {
	if !slices.ContainsFunc(used, func(c *column) bool { return c.evidence.TwoWay(&c.rules) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.schema), func(c *column) bool { return c.complete || c.evidence.IsText() })
}

// Settle implements format.Guesser.
func (s *Source) Settle(env *flow.Env, indexes []int) (changed bool, err error) {
	before, used := s.Schema(), s.pick(indexes)
	// A second round is needed only if a column first fits two readings after
	// the sample, when no scan has been watching the others.
	for {
		needed := slices.DeleteFunc(append(s.advisers(used), used...), func(c *column) bool { return c.complete })
		if len(needed) == 0 && (s.scanned || !s.headless && !s.options.IgnoreErrors) {
			break
		}
		if err := s.learn(env, used, needed); err != nil {
			return false, err
		}
	}
	if err := s.checkWidth(); err != nil {
		return false, err
	}
	s.arrange()
	if err := s.checkDeclared(); err != nil {
		return false, err
	}
	conventions := s.conventions()
	for _, c := range s.schema {
		if !c.settled {
			reading := c.evidence.Verdict(&c.rules, conventions).Reading
			changed = changed || reading != c.reading
			c.reading = reading
		}
	}
	changed = changed || !slices.Equal(before, s.Schema())
	s.tell(env.Notice, &s.remarks)
	for _, c := range used {
		verdict := c.evidence.Verdict(&c.rules, conventions)
		if verdict.Doubt != "" {
			return changed, s.Locate(fault.New(fault.Input, "%s", verdict.Doubt), verdict.Cause.Place, c.Name)
		}
		if !c.settled && verdict.Type.Kind == types.Varchar && verdict.Cause.Found {
			s.warn(env.Notice, c, verdict.Cause)
		}
		c.settled = true
	}
	return changed, nil
}

// learn reads every record for the evidence of some columns.
func (s *Source) learn(env *flow.Env, used, columns []*column) error {
	scan := s.newScan(env, nil, columns)
	for _, c := range used {
		scan.used[c] = true
	}
	defer scan.Close()
	scan.learning.Store(true)
	scan.quiet = true
	return flow.Drain(env, scan, func(int, *vec.Batch) error { return nil })
}

// checkDeclared refuses a type given for a column that does not exist.
func (s *Source) checkDeclared() error {
	for _, declared := range s.options.types {
		if c := s.columns[Key(declared.Name)]; len(s.schema) > 0 && (c == nil || !c.listed) {
			var names []string
			for _, c := range s.schema {
				names = append(names, c.Name)
			}
			return fault.New(fault.Name, "types names an unknown column %q%s", declared.Name, fault.Suggest(declared.Name, names)).In(s.files[0].Name, 0, "")
		}
	}
	return nil
}

// warn gives the notices for a column that has turned out to be text.
func (s *Source) warn(notice func(string), c *column, cause infer.Witness) {
	if usual, strays, total := c.census.Strays(); strays > 0 {
		notice(s.describe(cause.Place, c.Name, "the column is text because %d of its %d values, such as %q, cannot be read as %s; give nullstr or types if that is wrong",
			strays, total, cause.Value, usual))
	}
	for _, other := range s.schema {
		if shared := c.evidence.Markers & other.evidence.Markers; shared != 0 && other.reading.Type.Kind != types.Varchar {
			marker := shared.First()
			notice(fault.New(fault.Input, "%s stays text here, but is NULL in column %q; give nullstr = '%s' to make it NULL everywhere",
				marker, other.Name, marker).In(s.files[c.First.File].Name, 0, c.Name).Error())
			return
		}
	}
}

// Conventions returns the options that a settled column's values depended on,
// whether they were given or guessed.
func (s *Source) Conventions(index int) map[string]string {
	c := s.schema[index]
	return c.evidence.Options(c.reading)
}

// WhyText implements format.Guesser.
func (s *Source) WhyText(index int) string {
	c := s.schema[index]
	verdict := c.evidence.Verdict(&c.rules, s.conventions())
	if verdict.Type.Kind != types.Varchar || !verdict.Cause.Found {
		return ""
	}
	return s.describe(verdict.Cause.Place, c.Name, "the value %q makes the column text", verdict.Cause.Value)
}

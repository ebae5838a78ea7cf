package text

import (
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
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
	for s.halted.Load() == nil {
		needed := slices.DeleteFunc(append(s.advisers(used), used...), func(c *column) bool { return c.complete })
		if len(needed) == 0 && (s.scanned || !s.headless && !s.options.IgnoreErrors) {
			break
		}
		if err := s.learn(env, used, needed); err != nil {
			return false, err
		}
	}
	if s.halted.Load() == nil && s.revise() {
		return true, s.guess()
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
		if c.settled && c.uses&(format.AsText|format.OnlyAsText) == 0 {
			continue
		}
		before := c.dates
		reading := s.verdict(c, conventions).Reading
		changed = changed || reading != c.reading || (before == nil) != (c.dates == nil) || before != nil && *before != *c.dates
		c.reading = reading
	}
	changed = changed || !slices.Equal(before, s.Schema())
	s.tell(env.Notice, &s.remarks)
	t := teller{s, env, conventions, map[infer.Markers]*column{}}
	for _, c := range used {
		verdict := s.verdict(c, conventions)
		if verdict.Doubt != "" {
			return changed, s.Locate(fault.New(fault.Input, "%s", verdict.Doubt), verdict.Cause.Place, c.Name)
		}
		if !c.settled {
			t.guesses(c, verdict)
		}
		c.settled = true
	}
	// If anything changed, the query is bound again, and may use its columns otherwise.
	for i := 0; i < len(used) && !changed && err == nil; i++ {
		err = t.heed(used[i])
	}
	return changed, err
}

// verdict resolves a column's evidence. Dates that a query uses as text may stay text.
func (s *Source) verdict(c *column, conventions infer.Conventions) infer.Verdict {
	v := c.evidence.Verdict(&c.rules, conventions)
	if c.dates = nil; c.uses&(format.AsText|format.OnlyAsText) == 0 || c.rules.Type.Kind != types.Null || !c.evidence.WasText(v.Reading) {
		return v
	}
	if c.uses&format.OnlyAsText != 0 || c.rules.Dates != nil {
		return infer.Verdict{Reading: infer.Text()}
	}
	c.dates = &format.Dates{Type: v.Type, MonthFirst: v.MonthFirst()}
	v.Reading = infer.Text()
	return v
}

// Dates implements format.Advised.
func (s *Source) Dates() map[string]format.Dates {
	dates := map[string]format.Dates{}
	for _, c := range s.schema {
		if c.dates != nil {
			dates[c.Name] = *c.dates
		}
	}
	return dates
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
	if len(s.options.typeList) > len(s.schema) && len(s.schema) > 0 {
		return fault.New(fault.Name, "types lists %d types, but there are %d columns", len(s.options.typeList), len(s.schema)).In(s.files[0].Name, 0, "")
	}
	for _, declared := range s.options.types {
		if c := s.columns[Key(declared.Name)]; len(s.schema) > 0 && (c == nil || !c.listed) {
			var names []string
			for _, c := range s.schema {
				names = append(names, c.Name)
			}
			return fault.New(fault.Name, "an option names an unknown column %q%s", declared.Name, fault.Suggest(declared.Name, names)).In(s.files[0].Name, 0, "")
		}
	}
	return nil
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
	verdict := s.verdict(c, s.conventions())
	if verdict.Type.Kind != types.Varchar || !verdict.Cause.Found || c.dates != nil {
		return ""
	}
	advice := ""
	if c.evidence.UnsortedDate().Found {
		advice = "; give dateformat if it holds dates"
	}
	return s.describe(verdict.Cause.Place, c.Name, "the value %q makes the column text%s", verdict.Cause.Value, advice)
}

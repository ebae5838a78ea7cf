package text

import (
	"fmt"
	"math"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
)

// Advise implements format.Advised.
func (s *Source) Advise(index int, use format.Use) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.schema[index].uses |= use
}

// maxNotices is how many notices one read gives about its columns. Each costs a
// search for its line, and no one reads a thousand.
const maxNotices = 20

// teller gives the notices about the settled columns of a source.
type teller struct {
	*Source
	env         *flow.Env
	conventions infer.Conventions
	nullIn      map[infer.Markers]*column // the first column in which each marker is NULL
}

func (t *teller) notice(c *column, at infer.Place, message string) {
	if t.admit() {
		t.env.Notice(t.describe(at, c.Name, "%s", message))
	}
}

func (t *teller) admit() bool {
	if t.notices++; t.notices == maxNotices+1 {
		t.env.Notice(fault.New(fault.Input, "the notices about further columns are left out").In(t.files[0].Name, 0, "").Error())
	}
	return t.notices <= maxNotices
}

// guesses gives the notices that hold however a column is used.
func (t *teller) guesses(c *column, verdict infer.Verdict) {
	if verdict.Notice != "" {
		t.notice(c, verdict.Cause.Place, verdict.Notice)
	}
	if verdict.Type.Kind != types.Varchar || !verdict.Cause.Found || c.dates != nil {
		return
	}
	if usual, strays, total := c.census.Strays(); strays > 0 {
		t.notice(c, verdict.Cause.Place, fmt.Sprintf("the column is text because %d of its %d values, such as %q, cannot be read as %s; give nullstr or types if that is wrong",
			strays, total, verdict.Cause.Value, usual))
	}
	for marker := range c.evidence.Markers.Each {
		if other := t.whereNull(marker); other != nil {
			if t.admit() {
				t.env.Notice(fault.New(fault.Input, "%s stays text here, but is NULL in column %q; give nullstr = '%[1]s' to make it NULL everywhere",
					marker, other.Name).In(t.files[c.First.File].Name, 0, c.Name).Error())
			}
			return
		}
	}
}

func (t *teller) whereNull(marker infer.Markers) *column {
	other, known := t.nullIn[marker]
	for i := 0; !known && other == nil && i < len(t.schema); i++ {
		if c := t.schema[i]; c.evidence.Markers&marker != 0 && c.reading.Type.Kind != types.Varchar {
			other = c
		}
	}
	t.nullIn[marker] = other
	return other
}

// heed answers, once, the uses that a column with a guessed type is put to.
func (t *teller) heed(c *column) error {
	if c.rules.Type.Kind != types.Null {
		return nil
	}
	uses := c.uses &^ c.heeded
	var date infer.Witness
	if uses&(format.AsDate|format.InOrder|format.Stored) != 0 && c.reading.Type.Kind == types.Varchar {
		date = c.evidence.UnsortedDate()
	}
	if date.Found {
		advice := "give dateformat, such as '%d/%m/%y', to read it as dates, or types to say that it is VARCHAR"
		if c.uses&format.OnlyAsText != 0 {
			advice = "it is text because the query also uses it as text; give dateformat and use strftime for that, or use strptime for this"
		}
		if uses&format.AsDate != 0 {
			return t.Locate(fault.New(fault.Input, "%q looks like a date, but the column would be compared as text; %s", date.Value, advice), date.Place, c.Name)
		}
		if uses&format.InOrder != 0 {
			t.notice(c, date.Place, fmt.Sprintf("%q looks like a date, but the column is ordered as text; %s", date.Value, advice))
		} else {
			t.notice(c, date.Place, fmt.Sprintf("%q looks like a date, but the table will hold it, and compare it, as text; %s", date.Value, advice))
		}
	}
	if c.heeded |= uses; uses&format.AsKey == 0 || t.notices > maxNotices {
		return nil
	}
	if message, cause := c.evidence.KeyNotice(c.reading, &c.rules, t.conventions); message != "" {
		t.notice(c, cause.Place, message)
	}
	if !c.evidence.MayMerge(c.reading, c.habits) {
		return nil
	}
	return t.findMerge(c)
}

// maxKeys is how many values are held in the search for two spellings of one.
const maxKeys = 1 << 17

// findMerge reads a column again, for the first value that it spells in a second way.
func (t *teller) findMerge(key *column) error {
	const keep = "give types to read the column as VARCHAR if they differ"
	const entryBytes = 96
	var held mem.Scratch
	defer held.Release(t.env.Mem)
	c := t.newScan(t.env, []*column{key}, nil).newCursor()
	defer c.release()
	spellings, size, done := map[wide.Int128]string{}, 0, false
	visit := func(s *slot) {
		for i := 0; s.vector != nil && i < s.vector.Len && !done; i++ {
			if s.vector.IsNull(i) {
				continue
			}
			var value wide.Int128
			if s.typ.IsFloat() {
				value.Lo = math.Float64bits(s.vector.Float64(i))
			} else {
				value = s.vector.Int128(i)
			}
			switch spelling := s.fields.Bytes(i); spellings[value] {
			case string(spelling):
			case "":
				spellings[value], size = string(spelling), size+entryBytes+len(spelling)
			default:
				done = true
				t.notice(key, s.fields.Place(i), fmt.Sprintf("%q and %q are one key, as they are the same %s; %s",
					infer.Shorten([]byte(spellings[value])), infer.Shorten(spelling), strings.Split(s.typ.String(), "(")[0], keep))
			}
		}
		if !done && (len(spellings) > maxKeys || held.Cover(t.env.Mem, size) != nil) {
			// So many doubles are measurements, not codes.
			if done = true; !s.typ.IsFloat() {
				t.notice(key, s.fields.Place(0), "the keys are not all written in one way, so two spellings may be one key; "+keep)
			}
		}
	}
	var failure error
	for file := 0; file < len(t.files) && !done && failure == nil; file++ {
		if err := t.Chunks(file, func(chunk *Chunk) bool {
			c.valid, failure = c.scanner.Reset(chunk)
			for n := 1; n > 0 && failure == nil && !done; {
				if n, failure = c.convert(t.env.Tuning.Batch()); n > 0 && failure == nil {
					visit(&c.slots[0])
				}
			}
			return !done && failure == nil
		}); err != nil {
			return err
		}
	}
	return failure
}

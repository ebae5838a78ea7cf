package infer

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Typing a column can make one value of two spellings, such as 1.1 and 1.10,
// which matters where it is a key. Finding that out takes a table of values. So
// a scan only checks that the column keeps to one habit of writing, under which
// each value has one spelling, and nearly every column does.

// habits is a set of ways to write decimals or booleans.
type habits uint8

const (
	shortest   habits = 1 << iota // 1.5 and 2; true
	fixed                         // 1.50 and 2.00; TRUE
	onePlace                      // 1.5 and 2.0; True
	everyHabit = shortest | fixed | onePlace
)

// Habits are the ways of writing that a key's values have broken with. The zero
// Habits has seen nothing.
type Habits struct{ broken habits }

// Merge adds what other rows have shown.
func (h *Habits) Merge(other Habits) { h.broken |= other.broken }

// watchHabits takes in a batch that v is the conversion of. It looks only at a
// key, and assumes the worst of any other column.
func (r *Reader) watchHabits(f *Fields, v *vec.Vector) {
	kind, mark := v.Type.Kind, byte(r.reading.form.style())
	if kind != types.Decimal && kind != types.Boolean {
		return
	}
	if !r.Key {
		r.Habits.broken = everyHabit
	}
	for i := 0; i < v.Len && r.Habits.broken != everyHabit; i++ {
		switch {
		case v.IsNull(i):
		case kind == types.Boolean:
			r.Habits.broken |= everyHabit &^ booleanHabits[f.text(i)]
		default:
			r.Habits.broken |= everyHabit &^ decimalHabits(f.text(i), mark, int(v.Type.Scale))
		}
	}
}

var booleanHabits = map[string]habits{"true": shortest, "false": shortest, "TRUE": fixed, "FALSE": fixed, "True": onePlace, "False": onePlace}

func decimalHabits(s string, mark byte, scale int) (kept habits) {
	at := strings.LastIndexByte(s, mark)
	if at < 0 {
		return shortest
	}
	places := len(s) - at - 1
	switch last := s[len(s)-1]; {
	case last != '0' && places > 0:
		kept = shortest | onePlace
	case places == 1:
		kept = onePlace
	}
	if places == scale {
		kept |= fixed
	}
	return kept
}

// MayMerge reports whether two spellings may have one value under a reading,
// given the habits of all the values.
func (e *Evidence) MayMerge(r Reading, h Habits) bool {
	switch class := classOf(r.Type); {
	case class == Missing:
		return false
	case e.spaced || r.Type.IsFloat() || h.broken == everyHabit && (r.Type.Kind == types.Decimal || class == Boolean):
		return true
	case class == Number:
		return e.ornaments != 0
	case class == Boolean:
		return false
	}
	return !textconv.OneSpelling(e.traits, ^e.lacking)
}

// KeyNotice says what else a reading has made of a key that could surprise, or is empty.
func (e *Evidence) KeyNotice(r Reading, rules *Rules, others Conventions) (message string, cause Witness) {
	const keep = "give types to read the column as VARCHAR"
	switch spellings := bits.OnesCount8(uint8(e.Markers)); {
	case r.Type.Kind == types.Varchar || r.Type.IsNested():
	case spellings > 0 && !e.valued:
		return fmt.Sprintf("the key %q is read as NULL; give nullstr = '%[1]s' if that is right, or else %s", e.marker.Value, keep), e.marker
	case spellings > 1 || spellings > 0 && e.empty:
		return fmt.Sprintf("%q and another spelling of a missing value are one key, NULL; give nullstr if that is right, or else %s", e.marker.Value, keep), e.marker
	case r.form == decimalComma && rules.Mark == 0 && !others.Continental && r.Type.Kind == types.Decimal && e.out.has(decimalPoint):
		cause = e.misfits[decimalPoint]
		return fmt.Sprintf("the comma in the key %q is read as a decimal mark; give decimal_separator = ',' if that is right, or else %s", cause.Value, keep), cause
	}
	return "", Witness{}
}

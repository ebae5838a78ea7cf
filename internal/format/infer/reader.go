package infer

import (
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Fields is one column of a batch of records, as text. An empty field is NULL
// unless it was quoted. A Reader may change Spans and Quoted.
type Fields struct {
	Heap   []byte
	Spans  []vec.Span
	Quoted vec.Mask // nil if none was
	Raw    vec.Mask // the fields that are JSON text, all quoted; nil if none is
	Base   Place    // the place of the chunk that holds the records
	Starts []uint32 // where each record starts in that chunk
}

// Bytes returns field i.
func (f *Fields) Bytes(i int) []byte {
	s := f.Spans[i]
	return f.Heap[s.Off : s.Off+s.Len]
}

// Place returns where record i starts.
func (f *Fields) Place(i int) Place {
	return Place{f.Base.File, f.Base.Offset + int64(f.Starts[i])}
}

func (f *Fields) text(i int) string { return textconv.Borrow(f.Bytes(i)) }
func (f *Fields) quoted(i int) bool { return f.Quoted != nil && f.Quoted.Has(i) }
func (f *Fields) null(i int) bool   { return f.Spans[i].Len == 0 && !f.quoted(i) }

// Reader converts one column for one worker, which gives it batches in input order.
type Reader struct {
	observer
	// Census counts the values read.
	Census Census
	// Habits are those of the values read. They are worth watching in a Key.
	Habits Habits
	Key    bool
	// Env is needed for a type that is read by a cast, and Err is a failure of
	// that which is no value's.
	Env *flow.Env
	Err error

	reading           Reading
	buffer, narrow    vec.Buffer
	text              vec.Vector
	valid, missedMask vec.Mask
	missed            []uint32 // rows left to the general path
	huge              []hugeValue
	learner           jsontext.Learner[leaf]
	caster            caster
	rejected          []int // rows that do not fit the reading
}

// NewReader returns a reader that starts from the evidence behind its reading.
func NewReader(rules Rules, known *Evidence, reading Reading) *Reader {
	r := &Reader{observer: observer{Evidence: *known, rules: rules}, reading: reading, learner: newLearner()}
	if rules.declared() && !known.valued {
		r.reading = r.Verdict(&rules, Conventions{}).Reading // a form that the type has
	}
	r.shape = nil
	r.mergeShape(known.shape)
	r.numeral = Witness{} // the rows before it may not have been read as text
	return r
}

// AllFit is what Read returns for the misfit when there is none.
const AllFit = -1

// Read converts a batch. If some value does not fit the reading it returns no
// vector but the first such row, and takes up the reading that its evidence now
// suggests, so that it can go on learning at full speed.
func (r *Reader) Read(f *Fields) (v *vec.Vector, misfit int) {
	r.applyNulls(f)
	r.rejected = r.rejected[:0]
	if r.rules.Strings && !r.rules.declared() && !r.shapeless {
		r.learnShapes(f)
	}
	switch t := r.reading.Type; {
	case t.Kind == types.Varchar && (!t.IsJSON() || r.rules.Strings):
		if v = r.readText(f); len(r.rejected) == 0 {
			return v, AllFit
		}
	case t.IsFloat():
		v = r.readFloats(f)
	case t.IsNumber():
		v = r.readExact(f)
	case t.IsNested() || t.IsBytes() || t.Kind == types.UUID || t.Kind == types.Interval:
		v = r.readByCast(f)
	default:
		v = r.readOthers(f)
	}
	if class := classOf(v.Type); class != Missing {
		r.Census.counts[class] += int64(v.Valid.Count(v.Len) - len(r.rejected))
	}
	if len(r.rejected) > 0 {
		r.Habits.broken = everyHabit
		r.reading = r.Verdict(&r.rules, Conventions{forms: 1 << r.reading.form}).Reading
		return nil, slices.Min(r.rejected)
	}
	r.watchHabits(f, v)
	return v, AllFit
}

func (r *Reader) reject(f *Fields, i int) {
	r.rejected = append(r.rejected, i)
	r.Census.add(classify(&r.rules, f.text(i), f.quoted(i)))
}

func (r *Reader) applyNulls(f *Fields) {
	for _, null := range r.rules.Nulls {
		for i, s := range f.Spans {
			if int(s.Len) == len(null) && f.text(i) == null && (!r.rules.QuotedValues || !f.quoted(i)) {
				f.Spans[i].Len = 0
				if f.Quoted != nil {
					f.Quoted.Clear(i)
				}
			}
		}
	}
}

func (r *Reader) readText(f *Fields) *vec.Vector {
	r.text = vec.Flat(r.reading.Type, vec.Spans, f.Spans)
	r.text.Heap = f.Heap
	if !r.rules.declared() && !r.Census.ended {
		for i := 0; i < len(f.Spans) && !r.Census.ended; i++ {
			r.Census.add(classify(&r.rules, f.text(i), f.quoted(i)))
			if !r.numeral.Found && strings.ContainsAny(f.text(i), "0123456789") {
				r.numeral.note(f.text(i), f.Place(i))
			}
		}
	}
	if !r.rules.declared() && !r.IsText() {
		for i := range f.Spans {
			r.general(f, i)
		}
	}
	for i, s := range f.Spans {
		switch {
		case s.Len > 4:
		case s.Len > 0:
			if c := f.Heap[s.Off]; c|0x20 == 'n' || c == '#' || c == '\\' {
				r.Markers |= markerOf(f.text(i))
			}
		case !f.quoted(i) && !r.rules.NotNull:
			if r.text.Valid == nil {
				r.text.Valid = r.valid.Fill(len(f.Spans), true)
			}
			r.text.Valid.Clear(i)
		}
	}
	return &r.text
}

// general observes field i, and returns its value, or nothing if it is NULL.
func (r *Reader) general(f *Fields, i int) string {
	if f.null(i) {
		r.empty = true
		return ""
	}
	return r.observe(f.text(i), f.quoted(i), f.Place(i))
}

// markSettled reports whether one decimal mark is ruled out. Until it is, any
// value with a mark may be news.
func (r *Reader) markSettled() bool { return r.open(&r.rules)&numberForms != numberForms }

// plainly reports whether the plain loops may see these fields.
func (r *Reader) plainly(f *Fields) bool {
	return r.valued && (f.Quoted == nil || !r.rules.Strings)
}

// readOthers converts booleans, dates and times, and checks that a column with
// no values so far still has none.
func (r *Reader) readOthers(f *Fields) *vec.Vector {
	t := r.reading.Type
	v := r.buffer.Reset(t, vec.I64, len(f.Spans))
	ints := vec.Data[int64](v)
	form, m := r.reading.form, &r.moment
	if t.Kind == types.Time {
		form = clock
	}
	for i := range ints {
		var x int64
		var ok bool
		switch {
		case !r.valued || t.Kind == types.Null:
		case t.Kind == types.Boolean:
			x, ok = r.convert(f.text(i), f.quoted(i), form)
		case r.rules.moment(m, f.text(i), form) && r.familiar(m):
			r.addReversible(m)
			x, ok = r.ticks(m)
		}
		if !ok {
			if value := r.general(f, i); value == "" {
				r.buffer.SetNull(i)
				ok = t.Kind != types.Null || !r.blank.Found
			} else {
				x, ok = r.convert(value, f.quoted(i), form)
			}
		}
		if ints[i] = x; !ok {
			r.reject(f, i)
		}
	}
	lo, hi := minMax(v)
	return r.bounded(v, lo, hi)
}

// familiar reports whether a moment adds next to nothing to the evidence.
func (r *Reader) familiar(m *textconv.Moment) bool {
	const near = 1 << 33 // seconds that surely fit TIMESTAMP_NS
	return m.Traits&^r.traits|^m.Traits&^r.lacking == 0 && (m.Traits&textconv.Ordered == 0 || r.out&dateForms != 0) &&
		(uint64(m.Seconds+near) < 2*near || r.distant.Found)
}

func (r *Reader) convert(value string, quoted bool, f form) (int64, bool) {
	switch r.reading.Type.Kind {
	case types.Null:
		return 0, false
	case types.Boolean:
		truth, ok := r.rules.boolean(value, quoted)
		if truth {
			return 1, ok
		}
		return 0, ok
	}
	ok := r.rules.moment(&r.moment, value, f)
	x, fits := r.ticks(&r.moment)
	return x, ok && fits
}

// ticks returns a moment in the unit of the reading's type. Only a declared
// type may cut it short.
func (r *Reader) ticks(m *textconv.Moment) (int64, bool) {
	switch r.reading.Type.Kind {
	case types.Date:
		if r.rules.Dates == nil && m.Traits&textconv.Timed == 0 {
			return int64(m.Days), true
		}
		return calendar.FloorDiv(m.Seconds, textconv.SecondsPerDay), m.Traits&textconv.Timed == 0 || r.rules.declared()
	case types.TimestampNS:
		return m.Seconds*nanosPerSecond + int64(m.Nanos), fitsNanos(m)
	}
	return m.Micros(), m.Traits&textconv.Precise == 0 || r.rules.declared()
}

package infer

import (
	"cmp"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// This file types the columns whose values are JSON arrays or objects.

const (
	// maxKeys is the most keys that objects may have between them and be a STRUCT.
	// More are data, such as ids, and make a MAP.
	maxKeys = 200
	// maxNesting leaves room below types.MaxDepth for what a query puts around a column.
	maxNesting = 24
)

type shape = jsontext.Shape[leaf]

// leaf is the evidence of the scalars at one place. Its strings are dates only in
// the standard spelling, so no guess is needed.
type leaf struct {
	digits         digitCounts
	boundless      bool // a number that no type holds
	wordy, precise bool
	timed          bool
}

func newLearner() jsontext.Learner[leaf] {
	return jsontext.Learner[leaf]{Scalar: (*leaf).add, MaxKeys: maxKeys, MaxDepth: maxNesting}
}

func (l *leaf) add(v jsontext.Value) (news bool) {
	if kind := v.Kind(); kind == jsontext.Boolean || kind == jsontext.String && l.wordy {
		return false
	}
	before := *l
	if v.Kind() == jsontext.Number {
		var n textconv.Number
		n.Parse(string(v), textconv.SQL)
		l.boundless = l.digits.add(&n) || l.boundless || n.WholeDigits() >= maxWholeDigits
		l.digits.special = l.digits.special || n.Special != 0
		return *l != before
	}
	var m textconv.Moment
	text := v.Text()
	l.wordy = len(text) < len("2025-03-04") || text[4] != '-' || !m.Parse(text, textconv.YearFirst)
	l.timed, l.precise = l.timed || m.Traits&textconv.Timed != 0, l.precise || m.Traits&textconv.Precise != 0
	return *l != before
}

func (l *leaf) merge(o *leaf) {
	l.digits.merge(&o.digits)
	l.boundless, l.wordy, l.precise, l.timed = l.boundless || o.boundless, l.wordy || o.wordy, l.precise || o.precise, l.timed || o.timed
}

// mergeShape adds a copy of another shape, which may be nil.
func (e *Evidence) mergeShape(other *shape) {
	if other != nil {
		learner := newLearner()
		e.shape = cmp.Or(e.shape, new(shape))
		learner.Merge(e.shape, other, (*leaf).merge)
	}
}

// typeOf returns the type of a shape, which is JSON wherever its values differ in kind.
func typeOf(s *shape, depth int) types.Type {
	switch l := &s.Leaf; {
	case s.Kinds == 0:
		return types.Type{}
	case s.Kinds.Only(jsontext.Boolean):
		return types.Of(types.Boolean)
	case s.Kinds.Only(jsontext.Number) && !l.boundless:
		return l.digits.numberType()
	case s.Kinds.Only(jsontext.String) && (l.wordy || l.precise):
		return types.Of(types.Varchar)
	case s.Kinds.Only(jsontext.String) && l.timed:
		return types.Of(types.Timestamp)
	case s.Kinds.Only(jsontext.String):
		return types.Of(types.Date)
	case depth == maxNesting:
	case s.Kinds.Only(jsontext.Array):
		return types.ListOf(typeOf(s.Element, depth+1))
	case s.Kinds.Only(jsontext.Object):
		var fields []types.Field
		for name, member := range s.Members {
			fields = append(fields, types.Field{Name: name, Type: typeOf(member, depth+1)})
		}
		if _, repeated := types.RepeatedName(append(fields, types.Field{})); !repeated && len(fields) > 0 {
			return types.StructOf(fields)
		}
		return types.MapOf(types.Of(types.Varchar), types.JSON())
	}
	return types.JSON()
}

// shapedType returns the type of a column of text. Arrays stay the text that they are written as.
func (e *Evidence) shapedType() types.Type {
	if e.shape != nil && !e.shapeless {
		switch t := typeOf(e.shape, 0); {
		case t.Kind == types.List:
			return types.JSONOf(t)
		case t.IsNested():
			return t
		}
	}
	return types.Of(types.Varchar)
}

// learnShapes takes in a batch, and rejects it if the column has another type for that.
func (r *Reader) learnShapes(f *Fields) {
	r.learner.News = false
	for i := 0; i < len(f.Spans) && !r.shapeless; i++ {
		switch at := f.Place(i); {
		case f.null(i):
		case f.Raw == nil || !f.Raw.Has(i):
			r.shapeless, r.learner.News = true, r.shape != nil
		default:
			if r.shape == nil {
				r.shape = new(shape)
			}
			r.learner.At = jsontext.Position{int64(at.File), at.Offset}
			r.learner.Add(r.shape, jsontext.Value(f.text(i)))
		}
	}
	if r.learner.News && r.shapedType() != r.reading.Type {
		r.rejected = append(r.rejected, 0)
	}
}

// Held is about how many bytes the reader keeps of shapes.
func (r *Reader) Held() int { return r.learner.Size }

// caster converts text to a type that only a cast knows.
type caster struct {
	to types.Type
	*expr.Evaluator
}

// readByCast converts nested types, and others that are only ever declared.
func (r *Reader) readByCast(f *Fields) *vec.Vector {
	t := r.reading.Type
	r.text = vec.Flat(types.Of(types.Varchar), vec.Spans, f.Spans)
	r.text.Heap, r.text.Valid = f.Heap, r.valid.Fill(len(f.Spans), true)
	for i := range f.Spans {
		if f.null(i) || t.Kind != types.Blob && (f.Raw == nil || !f.Raw.Has(i)) && r.general(f, i) == "" {
			r.text.Valid.Clear(i)
		}
	}
	if r.rules.Strings && t.IsNested() {
		r.text.Type = types.JSONOf(t)
	}
	if len(r.rejected) > 0 {
		return &r.text
	}
	if r.caster.to != t {
		r.Close()
		e, err := expr.Cast(expr.Col(0, r.text.Type), t, 0)
		var program *expr.Program
		if err == nil {
			program, err = expr.Compile(r.Env, flow.Info{Types: []types.Type{r.text.Type}}, e)
		}
		if r.Err = err; err != nil {
			return &r.text
		}
		r.caster = caster{t, program.Evaluator()}
	}
	out, err := r.caster.Project(&vec.Batch{Cols: []*vec.Vector{&r.text}, Len: r.text.Len})
	if fault.Is(err, fault.Value) {
		r.reject(f, out.Sel.Count(out.Len)) // the rows before the bad one are selected
	} else {
		r.Err = err
	}
	return out.Cols[0]
}

// Close releases what the reader holds of its Env.
func (r *Reader) Close() {
	if r.caster.Evaluator != nil {
		r.caster.Close()
	}
	r.caster = caster{}
}

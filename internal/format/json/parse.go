package json

import (
	"cmp"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/format/text"
	"github.com/sumac/sumac/internal/jsontext"
)

// member is one spelling of one key, at one place in the records' nesting.
type member struct {
	spelling string // with its quotes
	path     string // the keys down to it, joined by dots
	name     string // the path, with any suffix that sets it apart
	column   *column
	members  map[string]*member
	// Records mostly repeat their order, so each member remembers which came
	// first inside it and next after it, and one comparison finds those again.
	first, next *member
}

// The parsing methods return the position after what they read, or, having set
// the scanner's flaw, a negative number.

// flaw is what is wrong with a record.
type flaw struct {
	pos      int
	expected string // for bad syntax
	err      error  // for anything else
}

func (s *scanner) expect(pos int, what string) int {
	s.flaw = flaw{pos: pos, expected: what}
	return -1
}

func (s *scanner) refuse(err error) int {
	s.flaw = flaw{err: err}
	return -1
}

func (s *scanner) tooDeep(pos int) int {
	return s.refuse(s.src.Locate(fault.New(fault.Limit, "JSON is nested deeper than the limit of %d", jsontext.MaxDepth), s.chunk.At(pos), ""))
}

func (s *scanner) object(pos int, parent *member, depth int) int {
	data := s.data
	if depth > jsontext.MaxDepth {
		return s.tooDeep(pos)
	}
	if pos = jsontext.SkipSpace(data, pos+1); pos < len(data) && data[pos] == '}' {
		return pos + 1
	}
	guess := &parent.first
	for {
		m := *guess
		if m != nil && strings.HasPrefix(data[pos:], m.spelling) {
			pos += len(m.spelling)
		} else if m, pos = s.key(pos, parent); pos < 0 {
			return pos
		}
		*guess, guess = m, &m.next
		if c := m.column; c.by == m {
			c.record = s.records
		} else {
			s.noteSpelling(m)
		}
		if pos = jsontext.SkipSpace(data, pos); pos == len(data) || data[pos] != ':' {
			return s.expect(pos, jsontext.WantColon.String())
		}
		if pos = s.value(jsontext.SkipSpace(data, pos+1), m, depth); pos < 0 {
			return pos
		}
		switch pos = jsontext.SkipSpace(data, pos); {
		case pos < len(data) && data[pos] == ',':
			pos = jsontext.SkipSpace(data, pos+1)
		case pos < len(data) && data[pos] == '}':
			return pos + 1
		default:
			return s.expect(pos, jsontext.WantRestOfObject.String())
		}
	}
}

// skip only checks a value.
func (s *scanner) skip(pos, depth int) int {
	switch end, want := jsontext.Skip(s.data, pos, depth); want {
	case 0:
		return end
	case jsontext.TooDeep:
		return s.tooDeep(end)
	default:
		return s.expect(end, want.String())
	}
}

// key reads a key, and finds or adds its member.
func (s *scanner) key(pos int, parent *member) (*member, int) {
	data := s.data
	if pos == len(data) || data[pos] != '"' {
		return nil, s.expect(pos, jsontext.WantKey.String())
	}
	end, _ := jsontext.SkipString(data, pos)
	if end < 0 {
		return nil, s.expect(^end, jsontext.WantRestOfString.String())
	}
	if m := parent.members[data[pos:end]]; m != nil {
		return m, end
	}
	var name []byte
	if parent.column != nil {
		name = append([]byte(parent.name), '.')
	}
	name, recoded := text.Repair(name, jsontext.Unescape(nil, data[pos+1:end-1]))
	if recoded {
		s.remarks.Add(text.Recoded, s.chunk.At(pos))
	}
	m := &member{spelling: strings.Clone(data[pos:end]), path: cmp.Or(string(name), "column0")}
	m.name = cmp.Or(s.renamed[m.path], m.path)
	m.column = s.meet(m.name, pos)
	if _, met := s.met[m.path]; !met {
		s.met[m.path] = s.chunk.At(pos)
	}
	s.members++
	if s.nameBytes += len(name); s.members > format.MaxColumns || s.nameBytes > text.MaxRecord {
		return nil, s.refuse(s.src.TooWide(s.chunk.At(pos)))
	}
	if parent.members == nil {
		parent.members = map[string]*member{}
	}
	parent.members[m.spelling] = m
	return m, end
}

func (s *scanner) value(pos int, m *member, depth int) (end int) {
	data := s.data
	if pos == len(data) {
		return s.expect(pos, jsontext.WantValue.String())
	}
	var kind valueKind
	switch data[pos] {
	case '"':
		var hasEscape bool
		if end, hasEscape = jsontext.SkipString(data, pos); end < 0 {
			return s.expect(^end, jsontext.WantRestOfString.String())
		}
		if kind = plainString; hasEscape {
			kind = escapedString
		}
	case '{':
		if s.flatten && !m.column.verbatim {
			end, kind = s.object(pos, m, depth+1), objectText
			break
		}
		fallthrough
	case '[':
		end, kind = s.skip(pos, depth), rawText
	case 'n':
		if end = pos + len("null"); !strings.HasPrefix(data[pos:], "null") {
			return s.expect(pos, jsontext.WantValue.String())
		}
		return end
	default:
		if end = jsontext.SkipScalar(data, pos); end < 0 {
			return s.expect(^end, jsontext.WantValue.String())
		}
	}
	if end < 0 {
		return end
	}
	c := m.column
	if c.verbatim {
		kind = rawText
	}
	switch {
	case kind == objectText && !c.Object.Found:
		c.Object = infer.Witness{Place: s.chunk.At(pos), Value: infer.Shorten(s.chunk.Data[pos:end]), Found: true}
	case kind != objectText:
		c.Value = true
	}
	if c.slot != nil {
		if len(c.slot.Spans) == 0 {
			s.filled = append(s.filled, c.slot.number)
		}
		if !c.slot.set(len(s.starts)-1, pos, end, kind) && c.wanted && (!c.respelt || !s.clashed[text.Key(m.path)]) {
			return s.refuse(s.src.Locate(fault.New(fault.Input, "this record has the key twice"), s.chunk.At(pos), c.Name))
		}
	}
	return end
}

// noteSpelling finds the records that spell one column's key in two ways.
func (s *scanner) noteSpelling(m *member) {
	c := m.column
	if c.record == s.records && c.by.path != m.path {
		s.clashed[text.Key(m.path)], c.respelt = true, true
	}
	c.record, c.by = s.records, m
}

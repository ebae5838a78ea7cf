package parquet

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A nested column is stored as its flat values, each with two levels. The definition
// level counts the optional and repeated fields above it that are there, and the
// repetition level says in which of the lists above it a new element starts; 0
// starts a row. Melnik et al., "Dremel", 2010.

// nestedColumn reads the chunks under one node, and puts its values together again.
type nestedColumn struct {
	*scratch
	root    *node
	strands []*strand // in the order of root.chunks
	parts   []*part   // in the order that build visits the nodes
	// While building: the next of each.
	strand, part int
	step         int // rows in a batch
}

// A part is the storage of one node's vector.
type part struct {
	buf, keys vec.Buffer
	nulls     typed.Widener
	places    []uint32
	valid     vec.Mask
	fields    []*vec.Vector
	charged   mem.Scratch
}

// batchValues is about how many values a batch of long lists has.
const batchValues = 1 << 16

func (c *nestedColumn) start(file io.ReaderAt, f *file, g *rowGroup, root *node) {
	c.root = root
	values := g.Rows
	for k, chunk := range root.chunks(nil) {
		if k == len(c.strands) {
			c.strands = append(c.strands, &strand{column: column{pages: pages{scratch: c.scratch}}})
		}
		meta := &g.Columns[chunk].Meta
		c.strands[k].open(file, &f.stored[chunk], meta)
		values = max(values, meta.Values)
	}
	c.step = int(max(1, batchValues/(values/g.Rows)))
}

func (c *nestedColumn) free() {
	for _, s := range c.strands {
		s.release()
	}
	for _, p := range c.parts {
		p.charged.Release(c.acct)
	}
	c.strands, c.parts = nil, nil
}

// cut reports whether some time has lost digits.
func (c *nestedColumn) cut() (cut bool) {
	for _, s := range c.strands {
		cut = cut || s.cut()
	}
	return cut
}

// read returns the next n rows. Last says that the row group ends with them.
func (c *nestedColumn) read(n int, last bool) (*vec.Vector, error) {
	c.strand, c.part = 0, 0
	v, err := c.build(c.root, levels{}, n)
	for _, s := range c.strands[:c.strand] {
		if err == nil && last && s.left() {
			err = errors.New("the column has more rows than its row group")
		}
	}
	return v, err
}

var errLevels = errors.New("the levels of a nested column contradict each other")

// build returns a value of n for each element of the list whose entry is given, or for each of so many rows.
func (c *nestedColumn) build(n *node, within levels, rows int) (*vec.Vector, error) {
	if c.part == len(c.parts) {
		c.parts = append(c.parts, new(part))
	}
	p, s := c.parts[c.part], c.strands[c.strand]
	c.part++
	if !s.loaded {
		if err := s.load(rows); err != nil {
			return nil, err
		}
	}
	const levelBytes = 20 // a place and the widest slot
	if err := p.charged.Cover(c.acct, levelBytes*len(s.definitions)); err != nil {
		return nil, err
	}
	if n.children == nil {
		c.strand, s.loaded = c.strand+1, false
		return p.spread(s, within), nil
	}
	v, elements := p.shape(n, s, within)
	if elements < 0 {
		return nil, errLevels
	}
	if n.typ.Kind != types.Struct {
		within = n.entry
	}
	p.fields = p.fields[:0]
	for _, child := range n.children {
		field, err := c.build(child, within, rows)
		if err != nil {
			return nil, err
		}
		if p.fields = append(p.fields, field); field.Len != elements {
			return nil, errLevels
		}
	}
	if p.buf.SetChildren(p.fields, elements); n.typ.Kind == types.Map {
		return v, typed.CheckKeys(&p.keys, v)
	}
	return v, nil
}

// shape makes the spans and the validity of a nested node from the levels of a
// value under it. It returns how many rows its children have, or -1 if the levels are wrong.
func (p *part) shape(n *node, s *strand, within levels) (v *vec.Vector, elements int) {
	definitions, repetitions := s.definitions, s.repetitions[:len(s.definitions)]
	v = p.buf.Reset(n.typ, vec.Spans, len(definitions)+1)
	spans, valid := vec.Data[vec.Span](v), p.valid.Fill(len(definitions)+1, true)
	entry := n.entry
	if n.typ.Kind == types.Struct {
		entry = within
	}
	// Each level writes where a next value would start, and keeps that only if one
	// does. Lists are mostly short, so a branch on it would be mispredicted often.
	count, at := 0, uint32(0)
	for i, d := range definitions {
		r := repetitions[i]
		spans[count] = vec.Span{Off: at, Len: uint32(d)}
		count += reaches(d, r, within)
		at += uint32(reaches(d, r, entry))
	}
	spans[count].Off = at
	if spans[0].Off != 0 {
		return nil, -1
	}
	for i := range spans[:count] {
		d := uint8(spans[i].Len)
		if spans[i].Len = spans[i+1].Off - spans[i].Off; d < n.defined {
			valid.Clear(i)
			v.Valid = valid
		}
	}
	v.Len, v.Data = count, v.Data[:count*vec.Spans.Size()]
	return v, int(at)
}

// reaches is 1 if a value with the given levels starts an element of the list with that entry, and else 0.
func reaches(definition, repetition uint8, entry levels) int {
	return int(^(uint32(definition-entry.definition) | uint32(entry.repetition-repetition)) >> 7 & 1) // levels are below 128
}

// spread returns a flat node's values, with their NULLs among them.
func (p *part) spread(s *strand, within levels) *vec.Vector {
	values, defined := s.vector(), uint8(s.leaf.defined)
	if values.Len == len(s.definitions) {
		return values
	}
	count, taken := 0, 0
	p.places = vec.Resize(p.places, len(s.definitions)+1)
	valid := p.valid.Fill(len(p.places), false)
	for _, d := range s.definitions {
		has := reaches(d, 0, levels{definition: defined})
		p.places[count] = uint32(taken * has)
		valid[count>>6] |= uint64(has) << (count & 63)
		count, taken = count+reaches(d, 0, levels{definition: within.definition}), taken+has
	}
	switch values.Len {
	case count:
		return values
	case 0:
		return p.nulls.Nulls(s.leaf.Type, count)
	}
	v := p.buf.Gather(values, p.places[:count])
	v.Valid = valid
	return v
}

// A strand reads one chunk of a nested column, whole rows at a time. A row may
// cross pages, so it copies what it reads.
type strand struct {
	column
	unread                   int64      // levels of the chunk that are not decoded
	ahead                    [2][]uint8 // repetitions and definitions that are decoded and not taken
	room                     [2][vec.BatchRows]uint8
	repetitions, definitions []uint8 // of the batch
	loaded                   bool
	// The batch's values: as codes while the pages have a dictionary of text, and else as they are.
	taken, takenCodes *vec.Column
	view              vec.Vector
}

func (s *strand) open(file io.ReaderAt, l *leaf, m *chunkMeta) {
	if s.taken == nil || s.leaf.Type != l.Type {
		s.release()
		s.taken, s.takenCodes = vec.NewColumn(s.pages.acct, l.Type), vec.NewColumn(s.pages.acct, types.Of(types.Integer))
	}
	s.leaf, s.unread, s.ahead, s.loaded = l, m.Values, [2][]uint8{}, false
	s.start(file, m)
}

func (s *strand) release() {
	if s.taken != nil {
		s.taken.Free()
		s.takenCodes.Free()
	}
	mem.Free(s.pages.acct, s.repetitions)
	mem.Free(s.pages.acct, s.definitions)
	s.repetitions, s.definitions = nil, nil
	s.free()
}

func (s *strand) left() bool { return s.unread > 0 || len(s.ahead[0]) > 0 }

// load takes the levels and the values of the next n rows.
func (s *strand) load(n int) error {
	s.repetitions, s.definitions, s.loaded = s.repetitions[:0], s.definitions[:0], true
	s.taken.Reset()
	s.takenCodes.Reset()
	for s.left() {
		if len(s.ahead[0]) == 0 {
			if err := s.decodeLevels(); err != nil {
				return err
			}
		}
		repetitions, end := s.ahead[0], 0
		if len(s.repetitions) == 0 && repetitions[0] != 0 {
			return errLevels
		}
		for ; end < len(repetitions); end++ {
			if n -= int((uint32(repetitions[end]) - 1) >> 31); n < 0 {
				break
			}
		}
		if err := s.take(end); err != nil || n < 0 {
			return err
		}
	}
	if n > 0 {
		return errors.New("the column has fewer rows than its row group")
	}
	return nil
}

func (s *strand) decodeLevels() error {
	ready, err := s.ready(s.unread)
	if err != nil {
		return err
	}
	n := min(ready, vec.BatchRows)
	s.rows, s.unread = s.rows-n, s.unread-int64(n)
	for k, from := range [...]*levelReader{&s.repeats, &s.levels} {
		s.ahead[k] = s.room[k][:n]
		if err := from.read(s.ahead[k]); err != nil {
			return err
		}
	}
	return nil
}

// take moves n of the levels ahead to the batch, with their values.
func (s *strand) take(n int) (err error) {
	acct, definitions := s.pages.acct, s.ahead[1][:n]
	if len(s.definitions)+n >= math.MaxInt32 {
		return fault.New(fault.Limit, "a row has over 2^31 values")
	}
	if s.repetitions, err = mem.Append(acct, s.repetitions, s.ahead[0][:n]); err != nil {
		return err
	}
	if s.definitions, err = mem.Append(acct, s.definitions, definitions); err != nil {
		return err
	}
	s.ahead = [2][]uint8{s.ahead[0][n:], s.ahead[1][n:]}
	count := bytes.Count(definitions, []byte{byte(s.leaf.defined)})
	if count == 0 || s.leaf.Type.Kind == types.Null {
		return nil
	}
	v, err := s.readValues(count, nil)
	switch {
	case err != nil:
		return err
	case v.Dict != nil && s.taken.Len() == 0:
		s.view = *v
		s.view.Type, s.view.Dict = types.Of(types.Integer), nil
		return s.takenCodes.Append(&s.view)
	case s.takenCodes.Len() > 0:
		if err := s.taken.Append(s.vector()); err != nil {
			return err
		}
		s.takenCodes.Reset()
	}
	return s.taken.Append(v)
}

// vector returns the batch's values, without NULLs.
func (s *strand) vector() *vec.Vector {
	if s.takenCodes.Len() == 0 {
		return s.taken.Vector()
	}
	s.view = *s.takenCodes.Vector()
	s.view.Type, s.view.Dict = s.leaf.Type, s.dict
	return &s.view
}

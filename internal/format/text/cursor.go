package text

import (
	"cmp"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// slot is one worker's reader of one column.
type slot struct {
	name    string
	typ     types.Type
	used    bool // by the query, so that it may cause an error or a notice
	settled bool
	reader  *infer.Reader
	heap    []byte
	fields  *infer.Fields // of the batch
	vector  *vec.Vector
}

// cursor is one worker's part of a scan.
type cursor struct {
	scan    *scan
	src     *Source
	env     *flow.Env
	scanner Scanner
	slots   []slot
	remarks Remarks

	held     claim
	holding  bool // the held morsel has not been read to its end
	buf      []byte
	chunk    Chunk
	valid    bool // the chunk is UTF-8
	pos      int64
	finished int
	batch    vec.Batch
	scratch  mem.Scratch
	shapes   int // bytes that the readers hold
	longest  int // the most rows in a batch so far
}

var _ format.FileCursor = (*cursor)(nil)

func (sc *scan) newCursor() *cursor {
	c := &cursor{scan: sc, src: sc.src, env: sc.env, slots: make([]slot, len(sc.columns))}
	keys := make([]string, len(sc.columns))
	sc.src.mu.Lock()
	for i, column := range sc.columns {
		keys[i] = column.key
		c.slots[i] = slot{
			name: column.Name, typ: column.reading.Type, used: sc.used[column], settled: column.settled,
			reader: infer.NewReader(column.rules, &column.evidence, column.reading),
		}
		c.slots[i].reader.Key, c.slots[i].reader.Env = column.uses&format.AsKey != 0, sc.env
	}
	sc.src.mu.Unlock()
	c.scanner = sc.src.format.NewScanner(sc.src, keys, &c.remarks)
	c.batch.Cols = make([]*vec.Vector, len(sc.output))
	return c
}

// Claim implements flow.Cursor. It reads the morsel's chunk at once, because
// later morsels wait for what that leaves over.
func (c *cursor) Claim() (int, error) {
	if c.held, c.holding = c.scan.claim(); !c.holding {
		return flow.Done, nil
	}
	c.pos = flow.Start(c.held.morsel)
	return c.held.morsel, c.load()
}

func (c *cursor) load() (err error) {
	if c.chunk, err = c.held.chain.next(c.held.ticket, &c.buf); err == nil && len(c.chunk.Data) > 0 {
		c.env.Progress.Read.Add(int64(len(c.chunk.Data)))
		if f := &c.src.files[c.chunk.File]; !f.serial {
			c.env.Progress.Done.Add(int64(len(c.chunk.Data)))
		} else if c.chunk.Last {
			c.env.Progress.Done.Add(f.Size)
		}
		c.valid, err = c.scanner.Reset(&c.chunk)
	}
	c.holding = err == nil
	return err
}

// Next implements flow.Cursor.
func (c *cursor) Next() (*vec.Batch, error) {
	for c.holding && !c.scan.learning.Load() {
		n, err := c.advance()
		if err != nil {
			return nil, err
		}
		if n > 0 && !c.scan.learning.Load() {
			for i, slot := range c.scan.output {
				c.batch.Cols[i] = c.slots[slot].vector
			}
			c.batch.Len, c.batch.Pos = n, c.pos
			c.pos += int64(n)
			return &c.batch, nil
		}
	}
	if !c.scan.learning.Load() {
		return nil, nil
	}
	if err := c.finishMorsel(); err != nil || c.scan.quiet {
		return nil, err
	}
	// The driver will hand out no more morsels after this one fails, so the
	// cursors claim them. A flaw leaves the pass incomplete, for Settle to find.
	for {
		if morsel, err := c.Claim(); morsel == flow.Done || err != nil || c.finishMorsel() != nil {
			return nil, format.ErrRetype
		}
	}
}

func (c *cursor) finishMorsel() error {
	for c.holding {
		if err := c.env.Ctx.Err(); err != nil {
			return err
		}
		if _, err := c.advance(); err != nil {
			return err
		}
	}
	return nil
}

// advance converts the next records and returns their count, or moves on from
// the end of a chunk.
func (c *cursor) advance() (n int, err error) {
	if len(c.chunk.Data) > 0 {
		n, err = c.convert(c.env.Tuning.Batch())
	}
	switch {
	case err != nil:
		if c.holding = false; fault.Is(err, fault.Memory) {
			err = c.src.halt(err)
		}
	case n > 0:
	case c.held.whole && !c.held.chain.ended.Load():
		c.held.ticket++
		err = c.load()
	default:
		c.holding = false
		c.finished++
	}
	return n, err
}

func (c *cursor) convert(limit int) (int, error) {
	n, err := c.scanner.Next(min(limit, c.scan.rows))
	if n == 0 || err != nil {
		return 0, err
	}
	for _, name := range c.scanner.Added()[len(c.slots)-len(c.scan.columns):] {
		rules := c.src.options.rules(Key(name))
		c.slots = append(c.slots, slot{name: name, reader: infer.NewReader(rules, &infer.Evidence{}, infer.Reading{Type: rules.Type})})
		c.slots[len(c.slots)-1].reader.Env = c.env
	}
	c.longest = max(c.longest, n)
	added := len(c.slots) - len(c.scan.columns)
	if err := c.scratch.Cover(c.env.Mem, len(c.slots)*slotBytes+added*addedBytes+len(c.scan.columns)*c.longest*fieldBytes+c.scanner.Held()+c.shapes); err != nil {
		return 0, err
	}
	var earliest infer.Place
	var misfit error
	read := func(i int) error {
		s := &c.slots[i]
		if s.fields = c.scanner.Fields(i); !c.valid {
			if err := c.repair(s, s.fields); err != nil {
				return err
			}
		}
		var row int
		c.shapes -= s.reader.Held()
		s.vector, row = s.reader.Read(s.fields)
		switch c.shapes += s.reader.Held(); {
		case s.reader.Err != nil:
			return s.reader.Err
		case row == infer.AllFit || !s.used:
		case !s.settled || c.scan.quiet:
			c.scan.learning.Store(true)
		case misfit == nil || s.fields.Place(row).Compare(earliest) < 0:
			earliest = s.fields.Place(row)
			misfit = c.misfitError(s, s.fields.Bytes(row), earliest)
		}
		return nil
	}
	// Where records name their fields, most slots may be empty in most batches.
	filled, sparse := c.scanner.Filled()
	always := len(c.slots)
	if sparse {
		always = c.scan.always
	}
	for i := 0; i < always && err == nil; i++ {
		err = read(i)
	}
	for _, i := range filled {
		if i >= always && err == nil {
			err = read(i)
		}
	}
	return n, cmp.Or(err, misfit)
}

func (c *cursor) misfitError(s *slot, value []byte, at infer.Place) error {
	advice := "the file has changed while it was being read"
	if c.src.options.rules(Key(s.name)).Type.Kind != types.Null {
		advice = "change types, or give nullstr, decimal_separator or dateformat"
		if c.src.options.Columns != nil {
			advice = "change columns, or give nullstr, thousands, decimal_separator or dateformat"
		}
	}
	return c.src.Locate(fault.New(fault.Input, "%q cannot be read as %s; %s", infer.Shorten(value), s.typ, advice), at, s.name)
}

// sample learns from a chunk up to its first flaw, and returns the count of records.
func (c *cursor) sample(chunk *Chunk) (rows int64) {
	var err error
	c.valid, err = c.scanner.Reset(chunk)
	for n := 1; n > 0 && err == nil; rows += int64(n) {
		n, err = c.convert(sampleRows)
	}
	return rows
}

// report gives the source what the cursor has learnt, and calls each with every slot and its
// column. It is the cursor's last work. A slot is dropped as its column is made, so that
// thousands of new columns are not held twice.
func (c *cursor) report(each func(*column, *slot)) {
	s := c.src
	s.mu.Lock()
	defer s.mu.Unlock()
	met := c.scanner.Shapes()
	shapes := make(map[string]*Shape, len(met))
	for i := range met {
		shapes[Key(met[i].Name)] = &met[i]
	}
	c.scanner = nil
	for i := range c.slots {
		key := Key(c.slots[i].name)
		if shape, ok := shapes[key]; ok {
			s.addShape(*shape)
			delete(shapes, key)
		}
		s.columns[key].evidence.Merge(&c.slots[i].reader.Evidence)
		each(s.columns[key], &c.slots[i])
		c.slots[i].reader.Close()
		c.slots[i] = slot{}
	}
	for _, shape := range shapes {
		s.addShape(*shape)
	}
	c.slots = nil
	c.scratch.Release(c.env.Mem)
	if err := s.held.Cover(s.env.Mem, len(s.columns)*columnBytes); err != nil {
		_ = s.halt(err) // whoever settles the source gets it
	}
}

// File implements format.FileCursor.
func (c *cursor) File() int { return c.held.chain.file }

// Close implements flow.Cursor.
func (c *cursor) Close() {
	if c.scan.learning.Load() && !c.scan.quiet {
		_ = c.finishMorsel() // a failure leaves the pass incomplete, for Settle to find
	}
	c.scan.leave(c)
	c.release()
}

func (c *cursor) release() {
	mem.Free(c.env.Mem, c.buf)
	c.scratch.Release(c.env.Mem)
	for i := range c.slots {
		c.slots[i].reader.Close()
	}
}

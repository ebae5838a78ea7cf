package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// column reads the chunks of one column, and keeps its buffers from each to the next.
type column struct {
	leaf   *leaf // nil where the file lacks the column
	pages  pages
	inflow inflow

	page     []byte // decompressed
	rows     int    // left in the page
	encoding pq.Encoding
	body     []byte // the page's values, until the first is needed
	started  bool
	levels   levelReader
	repeats  levelReader
	codes    hybrid
	values   values

	dictionaryPage []byte
	dictionary     values
	entries        vec.Buffer
	dict           *vec.Dict // nil if the chunk has none
	reserved       int64     // for the largest dictionary so far

	places             []uint32
	valid              vec.Mask
	coded              vec.Vector
	words, spread, out vec.Buffer
	nulls              typed.Widener
}

func (c *column) start(file io.ReaderAt, m *chunkMeta) {
	c.inflow.close()
	c.pages.start(file, m)
	c.rows, c.dict = 0, nil
}

func (c *column) free() {
	acct := c.pages.acct
	for _, buf := range [][]byte{c.pages.window, c.page, c.dictionaryPage, c.inflow.buf} {
		mem.Free(acct, buf)
	}
	c.values.free()
	acct.Release(c.reserved)
	*c = column{pages: pages{scratch: c.pages.scratch}}
}

// ready moves to a page that has rows left, and returns how many. The row group
// has groupRows left.
func (c *column) ready(groupRows int64) (int, error) {
	for c.rows == 0 {
		if err := c.nextPage(); err != nil {
			return 0, err
		}
		if c.rows < 0 || int64(c.rows) > groupRows {
			return 0, errors.New("the column has more values than its row group has rows")
		}
		c.started = false
	}
	return c.rows, nil
}

func (c *column) nextPage() error {
	c.inflow.close()
	if err := c.pages.next(); err != nil {
		return err
	}
	if c.pages.mayFlow(c.leaf) {
		return c.loadLong()
	}
	stored, err := c.pages.body()
	if err != nil {
		return err
	}
	switch c.pages.header.Type {
	case pq.DictionaryPage:
		err = c.loadDictionary(stored)
	case pq.DataPage:
		err = c.loadV1(stored)
	case pq.DataPageV2:
		err = c.loadV2(stored)
	}
	return err
}

// loadLong is loadV1 through the inflow. The levels are set aside, as its window moves on.
func (c *column) loadLong() (err error) {
	c.rows, c.encoding = int(c.pages.header.V1.Values), pq.Plain
	if c.body, err = c.inflow.open(&c.pages); err != nil {
		return err
	}
	var levels []byte
	if c.leaf.defined > 0 {
		if c.body, err = c.inflow.more(c.body, 4); err == nil && len(c.body) >= 4 {
			c.body, err = c.inflow.more(c.body, 4+int(binary.LittleEndian.Uint32(c.body)))
		}
		if err != nil {
			return err
		}
		if levels, c.body, err = sized(c.body); err != nil {
			return err
		}
	}
	if c.page, err = padded(c.pages.acct, c.page[:0], len(levels)); err != nil {
		return err
	}
	c.repeats.begin(nil, 0)
	c.levels.begin(c.page[:copy(c.page, levels)], c.leaf.defined)
	return nil
}

func (c *column) loadDictionary(stored []byte) error {
	h := &c.pages.header
	data, err := c.pages.expand(&c.dictionaryPage, stored, int(h.Size))
	if err != nil {
		return err
	}
	n := int(h.Dictionary.Values)
	if e := h.Dictionary.Encoding; c.dict != nil || n < 0 || n > 8*len(data) || e != pq.Plain && e != plainDictionary {
		return errors.New("a dictionary page is invalid")
	}
	if n == 0 {
		return nil
	}
	const bytesPerEntry = 32
	if more := int64(n)*bytesPerEntry - c.reserved; more > 0 {
		if err := c.pages.acct.Reserve(more); err != nil {
			return err
		}
		c.reserved += more
	}
	if err := c.dictionary.reset(c.leaf, c.pages.acct, pq.Plain, data, new(inflow)); err != nil {
		return err
	}
	entries, err := c.dictionary.read(n)
	if err != nil {
		return err
	}
	if b := entries.Bounds; b.Known {
		entries = c.entries.Convert(entries, min(entries.Phys, vec.Narrowest(b.Min, b.Max)))
	}
	own := *entries
	c.dict = &vec.Dict{Values: &own}
	return nil
}

func (c *column) decompress(stored []byte, size int) ([]byte, error) {
	if c.pages.codec == pq.Uncompressed {
		return stored, nil
	}
	return c.pages.expand(&c.page, stored, size)
}

func (c *column) loadV1(stored []byte) (err error) {
	h := &c.pages.header
	c.rows, c.encoding = int(h.V1.Values), h.V1.Encoding
	if c.body, err = c.decompress(stored, int(h.Size)); err != nil || c.rows <= 0 {
		return err
	}
	if c.body, err = c.repeats.beginV1(c.body, h.V1.Repeats, c.leaf.repeated, c.rows); err != nil {
		return err
	}
	c.body, err = c.levels.beginV1(c.body, h.V1.Levels, c.leaf.defined, c.rows)
	return err
}

func (c *column) loadV2(stored []byte) (err error) {
	h := &c.pages.header
	c.rows, c.encoding = int(h.V2.Values), h.V2.Encoding
	start := int(h.V2.Repetitions)
	end := start + int(h.V2.Definitions)
	if start < 0 || end < start || end > len(stored) {
		return errShortPage
	}
	c.repeats.begin(stored[:start], c.leaf.repeated)
	c.levels.begin(stored[start:end], c.leaf.defined)
	if c.body = stored[end:]; !h.V2.Uncompressed {
		c.body, err = c.decompress(c.body, int(h.Size)-end)
	}
	return err
}

// definitions returns which of the next n rows have a value, and how many do.
// If some do not, places holds for each row the number of values before it.
func (c *column) definitions(n int) (valid vec.Mask, count int, err error) {
	defined := c.levels.stored(c.leaf.defined)
	if defined == 0 || c.levels.skipRun(n, defined) {
		return nil, n, nil
	}
	c.places = vec.Resize(c.places, n)
	if err := readPacked(&c.levels.hybrid, c.places); err != nil {
		return nil, 0, err
	}
	valid = c.valid.Fill(n, false)
	for w := range vec.Words(n) {
		var word uint64
		places := c.places[w<<6 : min(n, w<<6+64)]
		for i, level := range places {
			has := (uint64(level^defined) - 1) >> 63
			places[i] = uint32(count)
			word |= has << (i & 63)
			count += int(has)
		}
		valid[w] = word
	}
	if count == n {
		return nil, n, nil
	}
	// The NULLs after the last value need a place that exists.
	for i := n - 1; i >= 0 && int(c.places[i]) == count; i-- {
		c.places[i] = 0
	}
	return valid, count, nil
}

func (c *column) isCoded() bool {
	return c.encoding == pq.RLEDictionary || c.encoding == plainDictionary
}

// begin starts on a page's values. It waits until one is needed, since a page
// of NULLs may have no bytes for them at all.
func (c *column) begin() error {
	c.started = true
	switch {
	case !c.isCoded():
		return c.values.reset(c.leaf, c.pages.acct, c.encoding, c.body, &c.inflow)
	case c.dict == nil:
		return errors.New("a page needs a dictionary that is not there")
	case len(c.body) == 0 || c.body[0] > 32:
		return errors.New("the dictionary codes of a page have no valid width")
	}
	c.codes.reset(c.body[1:], int(c.body[0]))
	return nil
}

// read returns the next n rows of the page. Text keeps its dictionary.
func (c *column) read(n int) (*vec.Vector, error) {
	c.rows -= n
	valid, count, err := c.definitions(n)
	if err != nil {
		return nil, err
	}
	if count == 0 {
		return c.nulls.Nulls(c.leaf.Type, n), nil
	}
	return c.readValues(count, valid)
}

// cut reports whether some time has lost digits.
func (c *column) cut() bool { return c.values.ints.Cut || c.dictionary.ints.Cut }

// readValues returns the page's next values. If valid is not nil, they go to c.places among its NULLs.
func (c *column) readValues(count int, valid vec.Mask) (*vec.Vector, error) {
	if !c.started {
		if err := c.begin(); err != nil {
			return nil, err
		}
	}
	if !c.isCoded() {
		v, err := c.values.read(count)
		// That is how a page with levels reads if the schema wrongly says that it has none.
		if err == nil && c.rows == 0 && c.leaf.defined == 0 && !c.leaf.inStruct && c.leftOver() {
			return nil, errors.New("a page holds more than its values")
		}
		if err == nil && valid != nil {
			v = c.out.Gather(v, c.places)
			v.Valid = valid
		}
		return v, err
	}
	codes, err := c.readCodes(count, valid)
	if err != nil {
		return nil, err
	}
	c.coded = *codes
	c.coded.Valid, c.coded.Dict = valid, c.dict
	if c.leaf.Type.IsBytes() {
		return &c.coded, nil
	}
	return c.out.Flatten(&c.coded), nil
}

// leftOver reports whether a plain page with no levels holds more than was read from it. Some writers pad with zeros.
func (c *column) leftOver() bool {
	rest, err := c.values.data, error(nil)
	if c.inflow.left > 0 { // its window still holds the values just read
		rest, err = c.inflow.whole(&c.page, len(rest))
	}
	return c.encoding == pq.Plain && c.leaf.physical != pq.Boolean && (err != nil || len(bytes.TrimRight(rest, "\x00")) > 0)
}

// readCodes returns a code for each row, given how many rows have a value.
func (c *column) readCodes(count int, valid vec.Mask) (codes *vec.Vector, err error) {
	if c.codes.width < 8 {
		codes = c.words.Reset(c.leaf.Type, vec.I8, count)
		err = readPacked(&c.codes, codes.Data)
	} else {
		codes = c.words.Reset(c.leaf.Type, vec.I32, count)
		err = readPacked(&c.codes, vec.Cast[uint32](codes.Data))
	}
	if err != nil {
		return nil, err
	}
	if b := c.words.Measure(codes); b.Min < 0 || b.Max >= int64(c.dict.Values.Len) {
		return nil, errors.New("a code is outside its dictionary")
	}
	if valid != nil {
		codes = c.spread.Gather(codes, c.places)
	}
	return codes, nil
}

// plainDictionary is what older writers call both the dictionary and its codes.
const plainDictionary = pq.PlainDictionary //nolint:staticcheck // deprecated for writing only

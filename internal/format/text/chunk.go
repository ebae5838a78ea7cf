package text

import (
	"sync"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/mem"
)

// MaxRecord is the most bytes that one record may have.
const MaxRecord = 64 << 20

// slack is the spare capacity after a chunk's data, into which loops that work
// a word or a vector at a time may read.
const slack = 64

// Chunk is whole records of one file. A scanner may change the data, and append
// a byte to it.
type Chunk struct {
	infer.Place
	Data        []byte
	First, Last bool // of the file's chunks that hold anything
}

// At returns the place of a position in the data.
func (c *Chunk) At(pos int) infer.Place {
	return infer.Place{File: c.File, Offset: c.Offset + int64(pos)}
}

// chain deals one file out in chunks.
//
// Workers hold numbered tickets, and read the blocks of those numbers at the
// same time. Then each takes its turn: it puts in front of its block what the
// last one left over, finds where the last whole record ends, and leaves the
// rest over. So every chunk starts at a true record boundary, with no guess
// about quoted line ends, and only the search for that end is serial. A stream
// is also decoded in turn.
type chain struct {
	src   *Source
	acct  *mem.Account
	file  int
	block int

	opening sync.Once
	in      *input
	openErr error

	mu    sync.Mutex
	moved sync.Cond
	turn  int
	ended atomic.Bool

	// These belong to the worker whose turn it is.
	uncut   Chunk // here, since one on the stack would escape and be garbage
	rest    []byte
	offset  int64 // of rest
	retryAt int   // how long rest must get before it is worth searching again
}

func (s *Source) newChain(acct *mem.Account, file, block int) *chain {
	c := &chain{src: s, acct: acct, file: file, block: block, offset: s.files[file].start}
	c.moved.L = &c.mu
	return c
}

func (c *chain) open() {
	f := &c.src.files[c.file]
	if c.in, c.openErr = openInput(&f.File, c.src.options.encoding); c.openErr == nil && c.in.stream != nil {
		_, _, c.openErr = c.in.read(make([]byte, f.start), 0)
	}
}

// close releases the chain once no worker is in next. Closing again does nothing.
func (c *chain) close() {
	if c.in != nil {
		c.in.close()
	}
	mem.Free(c.acct, c.rest)
	c.in, c.rest = nil, nil
}

// next returns the chunk of a ticket, which may be empty, in storage that it
// keeps in buf. Every lower ticket must be in next already or on its way there.
func (c *chain) next(ticket int, buf *[]byte) (chunk Chunk, err error) {
	f := &c.src.files[c.file]
	size, headroom := c.block, min(c.block, 16<<10)
	from := f.start + int64(ticket)*int64(size)
	if !f.serial {
		size = int(min(int64(size), f.Size-from))
	}
	if ticket == 0 {
		headroom = 0
	}
	defer c.pass(ticket)
	var n int
	var end bool
	c.opening.Do(c.open)
	if err = c.openErr; err == nil {
		*buf, err = mem.Extend(c.acct, (*buf)[:0], headroom+size+slack)
	}
	if err == nil && !f.serial {
		n, end, err = c.in.read((*buf)[headroom:][:size], from)
	}
	c.await(ticket)
	if c.ended.Load() {
		return Chunk{}, nil
	}
	if err == nil && f.serial {
		n, end, err = c.in.read((*buf)[headroom:][:size], from)
	}
	if err == nil {
		chunk, err = c.cut(buf, headroom, n, end)
	}
	// After an error, later tickets may still be reading.
	if c.ended.Store(end || err != nil); end {
		c.close()
	}
	return chunk, err
}

func (c *chain) await(ticket int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.turn < ticket {
		c.moved.Wait()
	}
}

// pass ends a ticket's turn, also after a panic, so that no worker waits forever.
func (c *chain) pass(ticket int) {
	c.await(ticket)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn++
	c.moved.Broadcast()
}

// cut joins the rest to the n bytes at buf[at:], and splits off the new rest.
func (c *chain) cut(buf *[]byte, at, n int, end bool) (Chunk, error) {
	f := &c.src.files[c.file]
	chunk := Chunk{Place: infer.Place{File: c.file, Offset: c.offset}, First: c.offset == f.start, Last: end}
	var err error
	if kept := len(c.rest); kept <= at {
		chunk.Data = (*buf)[at-kept : at+n]
		copy(chunk.Data, c.rest)
	} else {
		// A long record grows where it is, and is searched only as it doubles.
		if c.rest, err = mem.Extend(c.acct, c.rest, kept+n+slack); err != nil {
			return Chunk{}, err
		}
		c.rest = append(c.rest[:kept], (*buf)[at:at+n]...)
		if len(c.rest) < c.retryAt && !end {
			return Chunk{}, nil
		}
		chunk.Data = c.rest
		*buf, c.rest = c.rest, *buf
	}
	if end {
		return chunk, nil
	}
	c.uncut = chunk
	whole := c.src.format.Cut(&c.uncut)
	rest := chunk.Data[whole:]
	chunk.Data = chunk.Data[:whole]
	if len(rest) > MaxRecord+slack {
		if whole == 0 {
			return Chunk{}, c.src.TooLong(chunk.Place)
		}
		c.retryAt = 0 // the records before it come first
	} else {
		c.retryAt = min(2*len(rest), MaxRecord+slack+1)
	}
	c.offset += int64(whole)
	if whole == 0 && len(rest) > at && &rest[0] == &(*buf)[0] {
		*buf, c.rest = c.rest, rest
		return Chunk{}, nil
	}
	if c.rest, err = mem.Extend(c.acct, c.rest[:0], len(rest)); err != nil {
		return Chunk{}, err
	}
	copy(c.rest, rest)
	return chunk, nil
}

// TooLong returns the error for a record that is past the limit.
func (s *Source) TooLong(at infer.Place) error {
	return s.Locate(fault.New(fault.Limit, "this record is longer than the limit of 64 MiB; is a quote left unclosed?"), at, "")
}

// Chunks calls fn with each chunk of one file that holds anything, until it
// returns false.
func (s *Source) Chunks(file int, fn func(*Chunk) bool) error {
	return s.chunks(file, defaultBlock, fn)
}

func (s *Source) chunks(file, block int, fn func(*Chunk) bool) error {
	c := s.newChain(s.env.Mem, file, block)
	defer c.close()
	var buf []byte
	defer func() { mem.Free(c.acct, buf) }()
	for ticket := 0; !c.ended.Load(); ticket++ {
		chunk, err := c.next(ticket, &buf)
		if err == nil {
			err = s.env.Ctx.Err()
		}
		if err != nil || len(chunk.Data) > 0 && !fn(&chunk) {
			return err
		}
	}
	return nil
}

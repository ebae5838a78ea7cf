package pyhost

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sumac/sumac/arrowio"
)

const (
	slotBytes = 4 << 20
	// readAhead is how many pieces a scan has asked for and not begun.
	readAhead = 5
)

// frame describes a table that Python holds. An ID of 0 stands for none.
type frame struct {
	Name   string
	ID     int64
	Rows   int64
	Schema []byte // an Arrow message
}

// transfers is the scans that are open, and the slots that they share.
type transfers struct {
	python *sender
	memory []byte

	mu     sync.Mutex
	free   []int // offsets of slots. The last one freed is taken first, as the cache may still have it
	scans  map[int64]*scan
	lastID int64
}

func (t *transfers) init(python *sender, memory []byte) {
	t.python, t.memory, t.scans = python, memory, map[int64]*scan{}
	for end := len(memory); end >= slotBytes; end -= slotBytes {
		t.free = append(t.free, end-slotBytes)
	}
}

// table returns a frame as data to register.
func (t *transfers) table(f frame) (any, error) {
	described, err := ipc.NewReader(bytes.NewReader(f.Schema))
	if err != nil {
		return nil, &failure{Kind: "unsupported", Text: fmt.Sprintf("the columns of %q cannot be read: %v", f.Name, err)}
	}
	defer described.Release()
	return arrowio.Lazy(f.Name, described.Schema(), f.Rows, func(ctx context.Context, columns []int) (array.RecordReader, error) {
		s := &scan{pieces: pieces{t: t, ctx: ctx, frame: f.ID, columns: columns, answers: make(chan *request, readAhead)}}
		t.mu.Lock()
		t.lastID++
		s.id, t.scans[t.lastID] = t.lastID, s
		t.mu.Unlock()
		var err error
		s.Reader, err = ipc.NewReaderFromMessageReader(&s.pieces, ipc.WithDelayReadSchema(true))
		return s, err
	}), nil
}

// deliver hands a piece to its scan, unless that has been closed.
func (t *transfers) deliver(r *request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.scans[r.ID]; s != nil {
		s.answers <- r
	}
}

// A lease is the use of a slot, or of none if they were all taken.
type lease struct {
	t            *transfers
	offset, room int
	users        atomic.Int64
}

func (t *transfers) lease() *lease {
	l := &lease{t: t}
	l.users.Store(1)
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := len(t.free); n > 0 {
		l.offset, l.room, t.free = t.free[n-1], slotBytes, t.free[:n-1]
	}
	return l
}

func (l *lease) release() {
	if l.users.Add(-1) == 0 && l.room > 0 {
		l.t.mu.Lock()
		defer l.t.mu.Unlock()
		l.t.free = append(l.t.free, l.offset)
	}
}

// A scan is a reader of record batches that lie in slots.
type scan struct {
	*ipc.Reader
	pieces
}

func (s *scan) RecordBatch() arrow.RecordBatch { return leased{s.Reader.RecordBatch(), s.current} }

func (s *scan) Retain() { s.Reader.Retain() }

func (s *scan) Release() { s.Reader.Release() }

// leased is a record batch that keeps its slot for as long as it is retained.
type leased struct {
	arrow.RecordBatch
	lease *lease
}

func (b leased) Retain() {
	b.lease.users.Add(1)
	b.RecordBatch.Retain()
}

func (b leased) Release() {
	b.RecordBatch.Release()
	b.lease.release()
}

// pieces is the messages of a scan's Arrow stream. A piece is whole record batches, each
// after the schema and any dictionaries that are new.
type pieces struct {
	t         *transfers
	ctx       context.Context
	id, frame int64
	columns   []int

	answers chan *request
	asked   []*lease // in the order of the answers to come
	current *lease
	rest    []byte // of the current piece
	last    bool
}

func (p *pieces) advance() error {
	if p.current != nil {
		p.current.release()
		p.current = nil
	}
	for len(p.asked) < readAhead {
		l := p.t.lease()
		p.asked = append(p.asked, l)
		p.t.python.send(reply{Op: "read", ID: p.id, Frame: p.frame, Columns: p.columns, Offset: l.offset, Room: l.room})
	}
	select {
	case <-p.ctx.Done():
		return p.ctx.Err()
	case r := <-p.answers:
		p.current, p.asked, p.rest, p.last = p.asked[0], p.asked[1:], r.body, r.Last
		if r.Error != "" {
			return &failure{Kind: "input", Text: r.Error}
		}
		if r.Size > 0 {
			p.rest = p.t.memory[p.current.offset:][:r.Size]
		}
		return nil
	}
}

// Message is for the library's reader, which recovers from a panic.
func (p *pieces) Message() (*ipc.Message, error) {
	for len(p.rest) == 0 {
		if p.last {
			return nil, io.EOF
		}
		if err := p.advance(); err != nil {
			return nil, err
		}
	}
	const prefix = 8 // a marker, and the length of the metadata
	end := prefix + int(binary.LittleEndian.Uint32(p.rest[4:]))
	meta := memory.NewBufferBytes(p.rest[prefix:end])
	header := ipc.NewMessage(meta, memory.NewBufferBytes(nil))
	body := p.rest[end:][:header.BodyLen()]
	p.rest = p.rest[end+len(body):]
	if header.Type() == ipc.MessageDictionaryBatch {
		body = bytes.Clone(body) // it outlasts the piece
	}
	return ipc.NewMessage(meta, memory.NewBufferBytes(body)), nil
}

// Retain does nothing: the library's reader is the only owner.
func (p *pieces) Retain() {}

// Release ends the scan. A slot that Python has yet to fill is free at once, because
// Python answers in order, and so fills it for its next user only afterwards.
func (p *pieces) Release() {
	p.t.mu.Lock()
	delete(p.t.scans, p.id)
	p.t.mu.Unlock()
	p.t.python.send(reply{Op: "stop", ID: p.id})
	if p.current != nil {
		p.current.release()
	}
	for _, l := range p.asked {
		l.release()
	}
}

package store

import (
	"sync"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/store/fsst"
	"github.com/sumac/sumac/internal/vec"
)

// A packed column is read in place, a batch or a row at a time. Once that has cost as
// much as unpacking all of it, it gets an unpacked copy, if there is memory to spare.
// So one query pays for no copy, and later ones run as on a table in memory.
const (
	// randomCost is how many rows are unpacked in order in the time of one at random.
	randomCost = 4
	// Copies take at most 1/copyShare of what the memory limit has above copyFloor.
	copyShare, copyFloor = 4, 1 << 30
)

// unpacker is a worker's room for reading a packed column.
type unpacker struct {
	frameScratch
	ends []int64
}

func (c *column) readSymbols() (*fsst.Table, error) {
	if !c.packed || c.phys != vec.Spans {
		return nil, nil
	}
	b, _ := c.block(symbolsBlock)
	if err := c.verify(b); err != nil {
		return nil, err
	}
	if t := fsst.Parse(b.in(c.seg.blocks)); t != nil {
		return t, nil
	}
	return nil, c.seg.damaged("the symbols of column %d are malformed", c.number+1)
}

// unpackRange returns rows lo to hi of a chunk of a packed column, in buf.
func (r *reader) unpackRange(buf *vec.Buffer, u *unpacker, chunk, lo, hi int) (*vec.Vector, error) {
	state, err := r.state(chunk)
	if err != nil {
		return nil, err
	}
	r.unpacked.Add(int64(hi - lo))
	out, f := buf.Reset(r.typ, r.phys, hi-lo), frames(state.slots.in(r.payload))
	if out.Dict, out.Bounds = r.whole.Dict, r.bounds; state.nulls > 0 {
		buf.Validity().CopyFrom(0, vec.Cast[uint64](state.valid.in(r.payload)), lo, hi-lo)
	}
	if r.phys != vec.Spans {
		u.unpack(out.Data, r.phys, f, lo)
		return out, nil
	}
	heap := vec.Resize(out.Heap, min(state.plainText+fsst.Room(0), fsst.Room(int(f.at(hi-1))-f.start(lo))))
	size := r.unpackText(u, vec.Data[vec.Span](out), heap, state, lo)
	last := vec.Data[vec.Span](out)[out.Len-1]
	out.Heap = heap[:last.Off]
	buf.SetTail(out.Len-1, heap[:size]) // so that the buffer keeps the heap
	return out, nil
}

// start is where a row's symbols begin, in frames of their ends.
func (f frames) start(row int) int {
	if row == 0 {
		return 0
	}
	return int(f.at(row - 1))
}

// unpackText fills spans with a chunk's rows from lo on, and returns the size of their text.
func (r *reader) unpackText(u *unpacker, spans []vec.Span, heap []byte, state *chunkState, lo int) (size int) {
	f, codes := frames(state.slots.in(r.payload)), state.text.in(r.payload)
	u.ends = vec.Resize(u.ends, len(spans))
	unpackInto(&u.frameScratch, u.ends, f, lo)
	from := int64(f.start(lo))
	for i, to := range u.ends {
		end := r.table.Decode(heap, size, codes[from:to])
		spans[i], size, from = vec.Span{Off: uint32(size), Len: uint32(end - size)}, end, to
	}
	return size
}

// unpackRows is gather for a packed column.
func (r *reader) unpackRows(buf *vec.Buffer, rows []uint32) (_ *vec.Vector, err error) {
	r.unpacked.Add(randomCost * int64(len(rows)))
	out := buf.Reset(r.typ, r.phys, len(rows))
	out.Dict, out.Bounds = r.whole.Dict, r.bounds
	var state *chunkState
	var valid vec.Mask
	var f frames
	lo, hi := 0, 0
	for i, number := range rows {
		row := int(number)
		if row < lo || row >= hi {
			chunk := r.seg.chunkOf(row)
			if state, err = r.state(chunk); err != nil {
				return nil, err
			}
			lo, hi = r.seg.starts[chunk], r.seg.starts[chunk+1]
			valid, f = vec.Cast[uint64](state.valid.in(r.payload)), state.slots.in(r.payload)
		}
		if row -= lo; !valid.Has(row) {
			buf.SetNull(i)
		}
		switch x := f.at(row); r.phys {
		case vec.I8:
			out.Data[i] = byte(x)
		case vec.I16:
			le.PutUint16(out.Data[2*i:], uint16(x))
		case vec.I32:
			le.PutUint32(out.Data[4*i:], uint32(x))
		case vec.I64:
			le.PutUint64(out.Data[8*i:], uint64(x))
		default:
			codes := state.text.in(r.payload)[f.start(row):x]
			heap := vec.Resize(out.Heap, len(out.Heap)+fsst.Room(len(codes)))
			if len(heap) > maxHeapBytes {
				return nil, errTooMuchText()
			}
			buf.SetTail(i, heap[:r.table.Decode(heap, len(out.Heap), codes)])
		}
	}
	return out, nil
}

// unpackValue is value for a packed column. The entry of a code is left to the caller.
func (r *reader) unpackValue(state *chunkState, row int) vec.Value {
	f := frames(state.slots.in(r.payload))
	if r.phys != vec.Spans {
		return vec.IntOf(r.typ, f.at(row))
	}
	codes := state.text.in(r.payload)[f.start(row):f.at(row)]
	text := make([]byte, fsst.Room(len(codes)))
	return vec.Value{Type: r.typ, Text: string(text[:r.table.Decode(text, 0, codes)])}
}

// plainCopy is a packed column in the layout of one that is not. A chunk is filled
// when it is first read, which is then what verifying it means.
type plainCopy struct {
	layout
	acct  *mem.Account
	size  int64
	locks []sync.Mutex // by chunk
}

// copyIfDue returns the column's copy, or nil if it has none and is not to get one now.
func (c *column) copyIfDue(states []chunkState) *plainCopy {
	if made := c.copy.Load(); made != nil || c.unpacked.Load() < int64(c.seg.rows) {
		return made
	}
	p := &plainCopy{layout: layout{states: make([]chunkState, len(states))}, locks: make([]sync.Mutex, len(states))}
	size := c.seg.rows * c.phys.Size()
	p.slots = extent{0, size}
	for i := range states {
		to := &p.states[i]
		to.nulls, to.valid = states[i].nulls, extent{alignUp(size, 8), states[i].valid.size}
		to.text = extent{to.valid.off + to.valid.size, states[i].plainText}
		if size = to.text.off + to.text.size; c.phys == vec.Spans {
			size += fsst.Room(0)
		}
		p.text = p.text.cover(to.text)
	}
	db := c.seg.db
	p.size, p.acct = int64(size), db.budget.Open()
	p.unverified.Store(int64(len(states)))
	if db.copies.Add(p.size) <= (db.budget.Limit()-copyFloor)/copyShare {
		var err error
		if p.payload, err = mem.Extend(p.acct, p.payload, size); err == nil && c.copy.CompareAndSwap(nil, p) {
			return p
		}
	}
	p.free(db)
	c.unpacked.Store(0)
	return c.copy.Load()
}

func (p *plainCopy) free(db *DB) {
	if p != nil {
		db.copies.Add(-p.size)
		p.acct.Close()
	}
}

var unpackers = sync.Pool{New: func() any { return new(unpacker) }}

// fill unpacks one chunk of the source into the copy.
func (p *plainCopy) fill(source *reader, chunk int) error {
	p.locks[chunk].Lock()
	defer p.locks[chunk].Unlock()
	to := &p.states[chunk]
	if to.verified.Load() {
		return nil
	}
	from, err := source.state(chunk)
	if err != nil {
		return err
	}
	u := unpackers.Get().(*unpacker)
	defer unpackers.Put(u)
	size, starts := source.phys.Size(), source.seg.starts
	slots := p.payload[starts[chunk]*size : starts[chunk+1]*size]
	if copy(to.valid.in(p.payload), from.valid.in(source.payload)); source.phys == vec.Spans {
		source.unpackText(u, vec.Cast[vec.Span](slots), p.payload[to.text.off:][:to.text.size+fsst.Room(0)], from, 0)
	} else {
		u.unpack(slots, source.phys, from.slots.in(source.payload), 0)
	}
	// The copy outlasts the statement, so it must not keep the zeros of a file cut short.
	if !source.seg.endsWell() {
		return source.seg.cutShort()
	}
	p.markVerified(chunk)
	return nil
}

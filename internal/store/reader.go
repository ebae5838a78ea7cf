package store

import (
	"sync/atomic"

	"github.com/sumac/sumac/internal/store/fsst"
	"github.com/sumac/sumac/internal/vec"
)

// layout is where a column's chunks are: in its segment, or in a plain copy.
type layout struct {
	payload    []byte
	slots      extent // of every row, unless they are packed
	text       extent // covers the text of every chunk
	states     []chunkState
	unverified atomic.Int64 // chunks
}

type chunkState struct {
	chunkLayout
	verified atomic.Bool
}

func (l *layout) markVerified(chunk int) {
	if !l.states[chunk].verified.Swap(true) {
		l.unverified.Add(-1)
	}
}

// reader is a column that is ready to be read. Its methods may fault.
type reader struct {
	*column
	*layout
	whole    vec.Vector // every slot, without the masks and text, which go by chunk
	inFrames bool       // whole has no slots, and rows must be unpacked
	table    *fsst.Table
	source   *reader     // of the packed column, if this reads its copy
	pages    *entryPages // if not nil, each entry must be verified before it is read
}

// open verifies the column's whole dictionary.
func (c *column) open() (*reader, error) {
	dict, err := c.dictionary()
	if err != nil {
		return nil, err
	}
	return c.openWith(dict, nil)
}

// openSparse is open for a reader of few rows, which verifies only their entries.
func (c *column) openSparse() (*reader, error) {
	if !c.hasEntryPages() || c.entriesVerified.Load() {
		return c.open()
	}
	pages, err := c.entryPages()
	if err != nil {
		return nil, err
	}
	return c.openWith(pages.dict, pages)
}

func (c *column) openWith(dict *vec.Dict, pages *entryPages) (*reader, error) {
	l, err := c.chunks()
	if err != nil {
		return nil, err
	}
	r := &reader{column: c, layout: l, inFrames: c.packed, pages: pages}
	if r.table, err = c.symbols(); err != nil {
		return nil, err
	}
	if c.packed {
		if p := c.copyIfDue(l.states); p != nil {
			r = &reader{column: c, layout: &p.layout, source: r, pages: pages}
		}
	}
	r.whole = vec.Vector{Type: c.typ, Phys: c.phys, Len: c.seg.rows, Data: r.slots.in(r.payload), Dict: dict, Bounds: c.bounds}
	return r, nil
}

// state returns where a chunk is, having verified it.
func (r *reader) state(chunk int) (*chunkState, error) {
	state := &r.states[chunk]
	if state.verified.Load() {
		return state, nil
	}
	if r.source != nil {
		return state, r.copy.Load().fill(r.source, chunk)
	}
	slots := state.slots.in(r.payload)
	if !r.inFrames {
		slots = r.whole.Data[r.seg.starts[chunk]*r.phys.Size() : r.seg.starts[chunk+1]*r.phys.Size()]
	}
	if checksum(slots, state.valid.in(r.payload), state.text.in(r.payload)) != state.sum {
		return nil, r.seg.damaged("the checksum of chunk %d of column %d does not match", chunk+1, r.number+1)
	}
	r.markVerified(chunk)
	return state, nil
}

// inPlace returns one chunk of a column that is not in frames, verified, without copying it.
func (r *reader) inPlace(chunk int) (vec.Vector, error) {
	state, err := r.state(chunk)
	if err != nil {
		return vec.Vector{}, err
	}
	v := r.whole.Slice(r.seg.starts[chunk], r.seg.starts[chunk+1])
	v.Valid, v.Heap = vec.Cast[uint64](state.valid.in(r.payload)), state.text.in(r.payload)
	return v, nil
}

// chunk returns one chunk, in buf if it must be unpacked.
func (r *reader) chunk(buf *vec.Buffer, chunk int) (*vec.Vector, error) {
	if r.inFrames {
		u := unpackers.Get().(*unpacker)
		defer unpackers.Put(u)
		return r.unpackRange(buf, u, chunk, 0, r.seg.chunkRows(chunk))
	}
	v, err := r.inPlace(chunk)
	return &v, err
}

// value returns a row's value. Text that is not packed is not copied.
func (r *reader) value(row int) (vec.Value, error) {
	chunk := r.seg.chunkOf(row)
	state, err := r.state(chunk)
	if err != nil {
		return vec.Value{}, err
	}
	at := row - r.seg.starts[chunk]
	if state.nulls > 0 && !vec.Mask(vec.Cast[uint64](state.valid.in(r.payload))).Has(at) {
		return vec.NullOf(r.typ), nil
	}
	var code int
	switch dict := r.whole.Dict; {
	case r.inFrames && dict == nil:
		return r.unpackValue(state, at), nil
	case r.inFrames:
		code = int(frames(state.slots.in(r.payload)).at(at))
	case dict != nil:
		_, code = r.whole.Resolve(row)
	case r.phys == vec.Spans:
		v := r.whole
		v.Heap = state.text.in(r.payload)
		return peek(&v, row), nil
	default:
		return peek(&r.whole, row), nil
	}
	if r.pages != nil {
		if err := r.pages.verify(code); err != nil {
			return vec.Value{}, err
		}
	}
	return peek(r.whole.Dict.Values, code), nil
}

// integral reports whether the column's slots are its values, of at most 64 bits.
func (r *reader) integral() bool { return r.phys <= vec.I64 && r.whole.Dict == nil }

// integer is value for an integral column.
func (r *reader) integer(row int) (x int64, valid bool, err error) {
	if r.inFrames || r.nulls > 0 || r.unverified.Load() > 0 {
		chunk := r.seg.chunkOf(row)
		state, err := r.state(chunk)
		if err != nil {
			return 0, false, err
		}
		at := row - r.seg.starts[chunk]
		if state.nulls > 0 && !vec.Mask(vec.Cast[uint64](state.valid.in(r.payload))).Has(at) {
			return 0, false, nil
		}
		if r.inFrames {
			return frames(state.slots.in(r.payload)).at(at), true, nil
		}
	}
	switch data := r.whole.Data; r.phys {
	case vec.I8:
		return int64(int8(data[row])), true, nil
	case vec.I16:
		return int64(int16(le.Uint16(data[2*row:]))), true, nil
	case vec.I32:
		return int64(int32(le.Uint32(data[4*row:]))), true, nil
	default:
		return int64(le.Uint64(data[8*row:])), true, nil
	}
}

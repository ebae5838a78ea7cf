package store

import (
	"bytes"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/store/fsst"
	"github.com/sumac/sumac/internal/vec"
)

// A stored column of more than a chunk is packed where that saves enough. Integers and
// codes become frames. Plain text becomes symbols, with frames of where each row's end.
// Either way a row can be read alone.

// mayPack reports whether the segment's columns are considered for packing.
func (m *image) mayPack() bool { return m.stored && !m.ofIndex && m.rows.Load() > int64(m.chunkRows) }

// packsIntegers reports whether frames would save a tenth of a column's slots.
func (m *image) packsIntegers(column int, c *columnLayout) bool {
	if !m.mayPack() || c.phys > vec.I64 {
		return false
	}
	var bits int64
	if dict := m.dictionary(column); dict != nil {
		bits = m.rows.Load() * int64(frameWidth(vec.Between(0, int64(dict.entries.n-1))))
	} else {
		for _, s := range m.stagers {
			bits += s.bits[column]
		}
	}
	return 10*bits < 9*8*int64(c.phys.Size())*m.rows.Load()
}

// learn trains symbols for a column of plain text, and keeps them if they save a
// quarter of other rows than those that they were learnt from.
func (w *chunkWriter) learn(column int) error {
	const places, bytesEach, longest = 32, 2 << 10, 512
	if !w.types[column].IsBytes() || w.dictionary(column) != nil {
		return nil
	}
	for _, group := range w.groups {
		size := 0
		for _, p := range group {
			size += int(p.cells[column].text)
		}
		if size > maxChunkBytes {
			return nil // very long texts are left where they can be read in place
		}
	}
	var samples [2][][]byte
	taken := min(places, len(w.pieces))
	for i := range taken {
		at := i * len(w.pieces) / taken
		if err := w.fetch(w.pieces[at : at+1]); err != nil {
			return err
		}
		p := w.pieces[at]
		cell := p.cells[column].vector(w.types[column], p.rows, w.data[0])
		v := w.plain(p, column, &cell)
		for row, size := 0, 0; row < v.Len && size < bytesEach*places/taken; row++ {
			if text := rawBytes(v, row); v.Valid.Has(row) {
				text = bytes.Clone(text[:min(longest, len(text))])
				samples[row%2], size = append(samples[row%2], text), size+len(text)
			}
		}
	}
	// Packed text also saves most of each row's span.
	const span, end = 8, 2
	symbols, before, after := fsst.Train(samples[0]), 0, 0
	var codes [2 * longest]byte
	for _, text := range samples[1] {
		before, after = before+span+len(text), after+end+symbols.Encode(codes[:], 0, text)
	}
	if 4*after < 3*before {
		w.symbols[column] = symbols
	}
	return nil
}

// pack returns the slots and the text of a chunk, packed.
func (w *chunkWriter) pack(v *vec.Vector, column int) (slots, text []byte, err error) {
	if w.packed[0], err = mem.Extend(w.env.Mem, w.packed[0][:0], framesRoom(v.Len)); err != nil {
		return nil, nil, err
	}
	if w.frame == nil {
		w.frame = new(frameScratch)
	}
	symbols := w.symbols[column]
	if symbols == nil {
		return w.frame.pack(w.packed[0], v), nil, nil
	}
	if w.packed[1], err = mem.Extend(w.env.Mem, w.packed[1][:0], 2*len(v.Heap)); err != nil {
		return nil, nil, err
	}
	// Each end takes the place of its span.
	spans, ends, at := vec.Data[vec.Span](v), vec.Cast[int64](v.Data), 0
	for i, span := range spans {
		at = symbols.Encode(w.packed[1], at, v.Heap[span.Off:][:span.Len])
		ends[i] = int64(at)
	}
	flat := vec.Flat(v.Type, vec.I64, ends)
	return w.frame.pack(w.packed[0], &flat), w.packed[1][:at], nil
}

// claim takes room at the end of the payload, for bytes whose size was not known ahead.
func (m *image) claim(size int) extent {
	if size == 0 {
		return extent{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.allot(size, 8)
}

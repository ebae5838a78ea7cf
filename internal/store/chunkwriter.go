package store

import (
	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// chunkWriter is one worker of the second pass.
type chunkWriter struct {
	*image
	staged   []byte    // spilled pieces, read back
	data     [][]byte  // of each piece in hand
	scratch  [3][]byte // for a file: one column's slots, mask and text
	packed   [2][]byte // its slots and text, packed
	frame    *frameScratch
	buf      vec.Buffer
	ranger   ranger
	sketches []*sketch // by column; nil for one that gets none
	summers  map[types.Type]*agg.Summarizer
}

// fetch sets data to that of the pieces.
func (w *chunkWriter) fetch(pieces []*piece) (err error) {
	size := 0
	for _, p := range pieces {
		size += p.spill.Len - len(p.data)
	}
	if w.staged, err = mem.Extend(w.env.Mem, w.staged[:0], size); err != nil {
		return err
	}
	w.data = w.data[:0]
	room := w.staged
	for _, p := range pieces {
		data := p.data
		if data == nil {
			data, room = room[:p.spill.Len], room[p.spill.Len:]
			if err := w.spillFile.Read(data, p.spill); err != nil {
				return err
			}
		}
		w.data = append(w.data, data)
	}
	return nil
}

// plain returns the values of a cell whose column has no dictionary in the end.
func (w *chunkWriter) plain(p *piece, column int, v *vec.Vector) *vec.Vector {
	if !p.cells[column].coded {
		return v
	}
	if int(p.cells[column].nulls) == p.rows {
		out := w.buf.Reset(v.Type, vec.PhysOf(v.Type), v.Len)
		clear(out.Data)
		return out
	}
	v.Dict = &vec.Dict{Values: w.stagers[p.worker].coders[column].entries.vector()}
	return w.buf.Flatten(v)
}

// measure sizes the text of a piece's cells that were coded in vain.
func (w *chunkWriter) measure(number int) error {
	p, fetched := w.pieces[number], false
	for column := range p.cells {
		c := &p.cells[column]
		if !c.coded || w.dictionary(column) != nil || !w.types[column].IsBytes() {
			continue
		}
		if !fetched {
			if err := w.fetch(w.pieces[number : number+1]); err != nil {
				return err
			}
			fetched = true
		}
		v := c.vector(w.types[column], p.rows, w.data[0])
		if err := c.measure(w.plain(p, column, &v)); err != nil {
			return err
		}
	}
	return nil
}

func (w *chunkWriter) writeChunk(chunk int) error {
	if err := w.fetch(w.groups[chunk]); err != nil {
		return err
	}
	for column := range w.cols {
		if err := w.writeColumn(chunk, column); err != nil {
			return err
		}
	}
	return nil
}

func (w *chunkWriter) writeColumn(chunk, column int) (err error) {
	c, result := &w.cols[column], &w.chunks[column][chunk]
	rows, size := w.starts[chunk+1]-w.starts[chunk], c.phys.Size()
	places := [...]extent{{c.array.off + w.starts[chunk]*size, rows * size}, result.valid, result.text}
	var parts [len(places)][]byte
	for i, x := range places {
		if w.file == nil {
			parts[i] = x.in(w.memory)
			continue
		}
		if w.scratch[i], err = mem.Extend(w.env.Mem, w.scratch[i][:0], x.size); err != nil {
			return err
		}
		parts[i] = w.scratch[i]
	}
	clear(parts[1])
	out := vec.Vector{
		Type: c.typ, Phys: c.phys, Len: rows, Bounds: c.bounds,
		Data: parts[0], Valid: vec.Cast[uint64](parts[1]), Heap: parts[2],
	}
	w.assemble(&out, chunk, column)
	if !w.ofIndex {
		result.extremes = w.ranger.extremes(&out)
		if result.sums, err = w.sum(&out); err != nil {
			return err
		}
	}
	if w.file == nil {
		return nil
	}
	if w.sketched(column) {
		if w.sketches == nil {
			w.sketches = make([]*sketch, len(w.cols))
		}
		if w.sketches[column] == nil {
			w.sketches[column] = new(sketch)
		}
		w.sketches[column].add(&out)
	}
	if c.packed {
		if parts[0], parts[2], err = w.pack(&out, column); err != nil {
			return err
		}
		result.slots, result.text = w.claim(len(parts[0])), w.claim(len(parts[2]))
		places[0], places[2] = result.slots, result.text
	}
	result.sum = checksum(parts[:]...)
	for i, x := range places {
		if err := w.put(parts[i], x); err != nil {
			return err
		}
	}
	return nil
}

// sum returns the exact sums of a chunk, or nil if its type has none.
func (w *chunkWriter) sum(v *vec.Vector) ([]byte, error) {
	if !agg.HasSums(v.Type) {
		return nil, nil
	}
	s := w.summers[v.Type]
	if s == nil {
		s = agg.NewSummarizer(w.env, v.Type)
		w.summers[v.Type] = s
	}
	for at := 0; at < v.Len; at += vec.BatchRows {
		if err := s.Add(w.buf.Slice(v, at, min(v.Len, at+vec.BatchRows))); err != nil {
			return nil, err
		}
	}
	return s.Flush(nil)
}

// assemble fills out from one column of the pieces in hand.
func (w *chunkWriter) assemble(out *vec.Vector, chunk, column int) {
	dict := w.dictionary(column)
	if dict != nil {
		out.Dict = &vec.Dict{Values: w.entriesOf(dict), Sorted: dict.sorted}
	}
	row, text := 0, 0
	for i, p := range w.groups[chunk] {
		v := p.cells[column].vector(out.Type, p.rows, w.data[i])
		if out.Valid != nil {
			out.Valid.CopyFrom(row, v.Valid, 0, p.rows)
		}
		slots := out.Data[row*out.Phys.Size():]
		switch {
		case dict != nil && dict.recode[p.worker] != nil:
			recode(slots, out.Phys, &v, dict.recode[p.worker])
		case out.Phys == vec.Spans:
			text = packText(vec.Cast[vec.Span](slots), out.Heap, text, w.plain(p, column, &v))
		case dict == nil && p.cells[column].coded:
			copy(slots, w.plain(p, column, &v).Data)
			v.Phys = out.Phys
			clearNulls(slots, &v)
		default:
			copy(slots, w.buf.Convert(&v, out.Phys).Data)
		}
		row += p.rows
	}
}

package agg

import (
	"encoding/binary"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/vec"
)

// Table holds the states of all of a Set's calls. Its methods and its life are
// those of a State.
type Table struct {
	set    *Set
	groups int
	sums   sums
	states []State // by call; nil for a formula

	cols    []*vec.Vector // the batch's columns, flattened on first use
	flat    []vec.Buffer
	masks   []vec.Mask // by selection
	maskBuf []vec.Mask
	input   Input
	results []vec.Buffer
	out     []*vec.Vector
	scratch []byte
	encoded [][]byte
}

// NewTable returns a table with no groups.
func (s *Set) NewTable() *Table {
	t := &Table{
		set: s, sums: newSums(s), states: make([]State, len(s.calls)),
		cols: make([]*vec.Vector, len(s.in.Types)), flat: make([]vec.Buffer, len(s.in.Types)),
		masks: make([]vec.Mask, len(s.selections)), maskBuf: make([]vec.Mask, len(s.selections)),
		results: make([]vec.Buffer, len(s.calls)), out: make([]*vec.Vector, len(s.calls)),
	}
	for i := range s.calls {
		t.states[i] = s.newState(i)
	}
	return t
}

// crowd is the number of calls above which their scratch space is worth saving.
const crowd = 64

func (s *Set) newState(call int) State {
	c := &s.calls[call]
	config := Config{Env: s.env, Func: c.Func, Order: c.Order, Crowded: len(s.calls) > crowd}
	if len(c.Args) > 0 {
		config.Bounds = s.in.Domain(c.Args[0]).Bounds
	}
	switch {
	case c.Distinct:
		return newDistinct(config)
	case c.measures == nil:
		return c.Func.newState(config)
	}
	return nil
}

// Dense promises that every group will receive a row, which saves noting those
// that do. It precedes Grow.
func (t *Table) Dense() { t.sums.dense = true }

// each calls fn with every State, and places its error at the call.
func (t *Table) each(fn func(i int, s State) error) error {
	for i, s := range t.states {
		if s == nil {
			continue
		}
		if err := fn(i, s); err != nil {
			return fault.Locate(err, t.set.calls[i].Offset)
		}
	}
	return nil
}

// Len is the number of groups.
func (t *Table) Len() int { return t.groups }

// OutlierBytes is what the sums of widely spread numbers take, or will once the table
// is sealed. Any group may come to need one, at many times its Set's GroupBytes.
func (t *Table) OutlierBytes() (size int64) {
	for m := range t.sums.windows {
		size += t.sums.windows[m].outliers.size(t.groups)
	}
	return size
}

// Grow raises the number of groups to n, if it is lower.
func (t *Table) Grow(n int) error {
	if n <= t.groups {
		return nil
	}
	t.groups = n
	if err := t.sums.grow(n); err != nil {
		return err
	}
	return t.each(func(_ int, s State) error { return s.Grow(n) })
}

// Update takes in b's selected rows. Groups and positions are as in an Input.
// The batch may be a long one if groups is nil.
func (t *Table) Update(b *vec.Batch, groups []uint32, positions []int64) error {
	t.prepare(b)
	if err := t.sums.update(t.cols, t.masks, groups, b.Len, false); err != nil {
		return err
	}
	in := &t.input
	in.Len, in.Groups, in.Pos, in.Positions = b.Len, groups, b.Pos, positions
	return t.each(func(i int, s State) error {
		c := &t.set.calls[i]
		in.Sel, in.Args, in.Order = t.masks[c.selection], in.Args[:0], in.Order[:0]
		for _, col := range c.Args {
			in.Args = append(in.Args, t.column(b, col))
		}
		if in.ends = nil; groups == nil && len(c.Args) > 0 {
			in.ends = t.sums.ends.of(c.Args[0], c.selection)
		}
		for _, o := range c.Order {
			in.Order = append(in.Order, t.column(b, o.Column))
		}
		return s.Update(in)
	})
}

// Retract subtracts b's selected rows from their groups, exactly. A group may
// hold a negative sum of rows until Accumulate. The Set must be one that Subtracts.
func (t *Table) Retract(b *vec.Batch, groups []uint32) error {
	t.prepare(b)
	return t.sums.update(t.cols, t.masks, groups, b.Len, true)
}

// Accumulate adds to each group all those before it. So if each row is added to
// the first frame that has it and retracted from the first that no longer does,
// each group becomes its frame. The Set must be one that Subtracts.
func (t *Table) Accumulate() error {
	if err := t.sums.settle(); err != nil {
		return err
	}
	return t.sums.accumulate()
}

func (t *Table) column(b *vec.Batch, col int) *vec.Vector {
	if t.cols[col] == nil {
		t.cols[col] = t.flat[col].Flatten(b.Cols[col])
	}
	return t.cols[col]
}

// prepare flattens the columns that are summed, and works out each selection.
func (t *Table) prepare(b *vec.Batch) {
	clear(t.cols)
	t.sums.ends.forget()
	for _, m := range t.set.measures {
		for _, col := range m.factors {
			t.column(b, col)
		}
	}
	for i, sel := range t.set.selections {
		mask, buf := b.Sel, &t.maskBuf[i]
		if sel.filter != NoFilter {
			v := t.column(b, sel.filter)
			truth := buf.Fill(b.Len, false)
			for row := range b.Len {
				truth[row>>6] |= uint64(v.Data[row*v.Phys.Size()]&1) << (row & 63)
			}
			mask = buf.And(buf.And(truth, v.Valid, b.Len), mask, b.Len)
		}
		for _, col := range sel.guards {
			v := b.Cols[col]
			if v.Const {
				v = t.column(b, col)
			}
			mask = buf.And(mask, v.Valid, b.Len)
		}
		t.masks[i] = mask
	}
}

// Merge takes group from[i] of the sealed src into group to[i].
func (t *Table) Merge(src *Table, from, to []uint32) error {
	if err := t.sums.merge(&src.sums, from, to); err != nil {
		return err
	}
	return t.each(func(i int, s State) error { return s.Merge(src.states[i], from, to) })
}

// Seal ends the filling.
func (t *Table) Seal() error {
	if err := t.sums.settle(); err != nil {
		return err
	}
	return t.each(func(_ int, s State) error { return s.Seal() })
}

// Rest drops the scratch space of updates, for a table that will have no more.
func (t *Table) Rest() { t.sums.rest() }

// Occupied returns, in mask, which of groups lo to hi, at most a batch, have received a row.
func (t *Table) Occupied(mask *vec.Mask, lo, hi int) vec.Mask { return t.sums.occupied(mask, lo, hi) }

// Encode appends a group's states: its number of rows, as a wide.Num, then each
// call's state, preceded by its length as an unsigned varint.
func (t *Table) Encode(dst []byte, group uint32) (_ []byte, err error) {
	dst = t.sums.encode(dst, rowCount, group)
	for i, c := range t.set.calls {
		t.scratch = t.scratch[:0]
		for _, m := range c.measures {
			t.scratch = t.sums.encode(t.scratch, m, group)
		}
		if s := t.states[i]; s != nil {
			if t.scratch, err = s.Encode(t.scratch, group); err != nil {
				return nil, fault.Locate(err, c.Offset)
			}
		}
		dst = appendState(dst, t.scratch)
	}
	return dst, nil
}

func appendState(dst, state []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(state))), state...)
}

// Decode takes what Encode wrote into a group. Here from.Tens, if not nil, has
// an entry for each column of the input.
func (t *Table) Decode(group uint32, src []byte, from *Origin) (err error) {
	if src, err = t.sums.decode(rowCount, group, src, from, true); err != nil {
		return err
	}
	for t.encoded = t.encoded[:0]; len(src) > 0; {
		size, used := binary.Uvarint(src)
		if used <= 0 || size > uint64(len(src)-used) {
			return errDamaged
		}
		t.encoded, src = append(t.encoded, src[used:][:size]), src[used+int(size):]
	}
	if from.Calls == nil && len(t.encoded) != len(t.set.calls) {
		return errDamaged
	}
	for i := 0; i < len(t.set.calls) && err == nil; i++ {
		own := i
		if from.Calls != nil {
			own = from.Calls[i]
		}
		if own >= len(t.encoded) && !t.set.calls[i].Optional {
			return errDamaged
		} else if own >= 0 && own < len(t.encoded) {
			err = t.decodeCall(i, group, t.encoded[own], from)
		} else if s, partial := t.states[i].(*fractionSums); partial && own >= 0 {
			s.abandon(group)
		}
	}
	return err
}

func (t *Table) decodeCall(i int, group uint32, src []byte, from *Origin) (err error) {
	c := &t.set.calls[i]
	if s := t.states[i]; s != nil {
		if from.Tens == nil {
			return s.Decode(group, src, from)
		}
		own := Origin{Foreign: from.Foreign, Pos: from.Pos}
		for _, col := range c.Args {
			own.Tens = append(own.Tens, from.Tens[col])
		}
		for _, o := range c.Order {
			own.Tens = append(own.Tens, from.Tens[o.Column])
		}
		return s.Decode(group, src, &own)
	}
	for k, m := range c.measures {
		if src, err = t.sums.decode(m, group, src, from, c.owns[k]); err != nil {
			return err
		}
	}
	if len(src) > 0 {
		return errDamaged
	}
	return nil
}

// Finish returns each call's results for groups lo to hi, at most a batch. They
// are valid until the table is next used.
func (t *Table) Finish(lo, hi int) (_ []*vec.Vector, err error) {
	for i := range t.set.calls {
		c := &t.set.calls[i]
		if s := t.states[i]; s != nil {
			t.out[i], err = s.Finish(&t.results[i], lo, hi)
		} else {
			t.out[i], err = t.sums.finish(c, &t.results[i], lo, hi)
		}
		if err != nil {
			return nil, fault.Locate(err, c.Offset)
		}
	}
	return t.out, nil
}

// Reset drops every group, and may keep the storage.
func (t *Table) Reset() {
	t.groups = 0
	t.sums.reset()
	for _, s := range t.states {
		if s != nil {
			s.Reset()
		}
	}
}

// Free drops every group and gives the storage back. The table can be used again.
func (t *Table) Free() {
	t.sums.free()
	for i, s := range t.states {
		if s != nil {
			s.Free()
			t.states[i] = t.set.newState(i)
		}
	}
	t.groups = 0
}

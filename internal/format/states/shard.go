package states

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Shard returns a sink that deals rows to sinks by a hash of their first keys
// columns. Keys that a merge takes for equal go to the same one, on any machine
// and whatever their types. Used reports afterwards whether a sink got a row.
func Shard(sinks []format.Sink, keys int) (sink format.Sink, used func(shard int) bool) {
	s := &sharder{sinks: sinks, keys: keys, used: make([]bool, len(sinks))}
	return s, func(shard int) bool { return s.used[shard] }
}

type sharder struct {
	sinks []format.Sink
	keys  int
	used  []bool
}

func (s *sharder) Encoder() flow.Stage {
	d := &dealer{sharder: s, rows: make([][]uint32, len(s.sinks)), pending: make([]bool, len(s.sinks))}
	for _, sink := range s.sinks {
		d.stages = append(d.stages, sink.Encoder())
	}
	return d
}

func (s *sharder) Finish() error {
	for _, sink := range s.sinks {
		if err := sink.Finish(); err != nil {
			return err
		}
	}
	return nil
}

type dealer struct {
	*sharder
	stages  []flow.Stage
	pending []bool
	rows    [][]uint32
	key     []byte
	bufs    []vec.Buffer
	out     vec.Batch
}

// Add always reports that the stage is full: it would otherwise hold as much as
// all its stages together.
func (d *dealer) Add(b *vec.Batch) (full bool, err error) {
	for row := range b.Len {
		d.key = d.key[:0]
		for _, v := range b.Cols[:d.keys] {
			d.key = append(appendKey(d.key, v, row), 0)
		}
		shard := xxh3.Hash(d.key) % uint64(len(d.stages))
		d.rows[shard] = append(d.rows[shard], uint32(row))
	}
	d.bufs = vec.Resize(d.bufs, len(b.Cols))
	for shard, rows := range d.rows {
		if len(rows) == 0 {
			continue
		}
		d.out = vec.Batch{Cols: d.out.Cols[:0], Len: len(rows)}
		for i, v := range b.Cols {
			d.out.Cols = append(d.out.Cols, d.bufs[i].Gather(v, rows))
		}
		if _, err := d.stages[shard].Add(&d.out); err != nil {
			return false, err
		}
		d.rows[shard], d.pending[shard] = rows[:0], true
	}
	return true, nil
}

func (d *dealer) Flush() error {
	for shard, stage := range d.stages {
		if d.pending[shard] {
			// A shard counts as used before its first byte, since those of the others are dropped.
			d.used[shard], d.pending[shard] = true, false
			if err := stage.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendKey appends a value's text form, less whatever can differ between equal
// keys. A grouping has already made one value of the zeros, and of the NaNs.
func appendKey(dst []byte, v *vec.Vector, row int) []byte {
	switch {
	case v.IsNull(row):
		return dst
	case v.Type.Kind == types.Interval:
		return v.Period(row).Length().Append(dst)
	case v.Type.Kind == types.Decimal && v.Type.Scale > 0:
		return bytes.TrimSuffix(bytes.TrimRight(vec.AppendText(dst, v, row), "0"), []byte("."))
	}
	return vec.AppendText(dst, v, row)
}

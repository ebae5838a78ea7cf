package window

import (
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// joined is the method for string_agg in the order of the window. The values under a batch
// of frames are joined once, and each result is a stretch of that text.
type joined struct {
	env       *flow.Env
	call      *logical.WindowCall
	separator string
	sheet     *Sheet
	present   rowList  // the rows that have a value
	starts    []uint32 // in text, of those under the frames; then the end
	text      []byte
	out       vec.Buffer
}

// newJoined returns nil if the call needs more than that.
func newJoined(env *flow.Env, call *logical.WindowCall) method {
	m := &joined{env: env, call: call, separator: ","}
	for _, p := range call.Func.Params {
		if m.separator = p.Text; p.Null {
			return nil
		}
	}
	return m
}

func (m *joined) open(s *Sheet) (err error) {
	m.sheet = s
	m.present, err = share(s, m.call, "present", func() (rowList, error) {
		rows, err := mem.Extend(m.env.Mem, rowList(nil), s.Len())
		if err != nil {
			return nil, err
		}
		rows = rows[:0]
		for row := range uint32(s.Len()) {
			if counts(s, m.call, row) {
				rows = append(rows, row)
			}
		}
		return rows, nil
	})
	return err
}

func (m *joined) over(frames []frame) (v *vec.Vector, err error) {
	under := frame{lo: math.MaxUint32}
	for i, fr := range frames {
		if fr = (frame{m.present.before(fr.lo), m.present.before(fr.hi)}); fr.lo < fr.hi {
			under = frame{min(under.lo, fr.lo), max(under.hi, fr.hi)}
		}
		frames[i] = fr
	}
	if err := m.join(m.present[min(under.lo, under.hi):under.hi]); err != nil {
		return nil, err
	}
	v = m.out.Reset(m.call.Func.Type, vec.PhysOf(m.call.Func.Type), len(frames))
	spans := vec.Data[vec.Span](v)
	for i, fr := range frames {
		if spans[i] = (vec.Span{}); fr.lo >= fr.hi {
			m.out.SetNull(i)
			continue
		}
		start := m.starts[fr.lo-under.lo]
		spans[i] = vec.Span{Off: start, Len: m.starts[fr.hi-under.lo] - start - uint32(len(m.separator))}
	}
	v.Heap = m.text
	return v, nil
}

func (m *joined) join(rows []uint32) (err error) {
	values, size := m.sheet.cols[m.call.Args[0]], 0
	for _, row := range rows {
		size += len(values.Bytes(int(row))) + len(m.separator)
	}
	if size > math.MaxUint32 {
		return fault.Locate(fault.New(fault.Limit, "string_agg would make over 4 GB of text at once"), m.call.Offset)
	}
	if m.starts, err = mem.Extend(m.env.Mem, m.starts[:0], len(rows)+1); err != nil {
		return err
	}
	if m.text, err = mem.Extend(m.env.Mem, m.text[:0], size); err != nil {
		return err
	}
	text := m.text[:0]
	for i, row := range rows {
		m.starts[i], text = uint32(len(text)), append(append(text, values.Bytes(int(row))...), m.separator...)
	}
	m.starts[len(rows)] = uint32(size)
	return m.env.Ctx.Err()
}

func (m *joined) free() {
	mem.Free(m.env.Mem, m.starts)
	mem.Free(m.env.Mem, m.text)
}

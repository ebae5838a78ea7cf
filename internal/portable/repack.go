package portable

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A container that holds only flat types keeps a nested column as a BLOB column of
// portable values, with a NULL as a NULL.

// Packed is the type that such a container holds for t.
func Packed(t types.Type) types.Type {
	if t.IsNested() {
		return types.Of(types.Blob)
	}
	return t
}

// Repacker packs or unpacks one column. A result is valid until the next call. The zero Repacker is ready.
type Repacker struct {
	buf     vec.Buffer
	scratch mem.Scratch
}

// As returns the selected rows of v as type t, one of which is the Packed form of the
// other. The other rows are NULL.
func (r *Repacker) As(acct *mem.Account, t types.Type, v *vec.Vector, sel vec.Mask) (*vec.Vector, error) {
	if t.IsNested() == v.Type.IsNested() {
		return v, nil
	}
	out := r.buf.Reset(t, vec.Spans, v.Len)
	for i := range v.Len {
		size := 0
		switch {
		case v.IsNull(i) || !sel.Has(i):
			r.buf.SetNull(i)
		case t.IsNested():
			if rest, ok := Read(&r.buf, i, v.Bytes(i)); !ok || len(rest) > 0 {
				return nil, fault.New(fault.Input, "a stored %s is damaged", t)
			}
			size = r.buf.Builder().Size()
		default:
			r.buf.SetTail(i, Append(out.Heap, v, i))
			size = len(out.Heap)
		}
		if size > math.MaxInt32 {
			return nil, fault.New(fault.Limit, "%d rows of a nested column take over 2 GiB", v.Len)
		}
		// Charging in steps spares the account a call for each row.
		const step = 64 << 10
		if err := r.scratch.Cover(acct, (size+size/4+step-1)/step*step); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Close gives back the memory.
func (r *Repacker) Close(acct *mem.Account) { r.scratch.Release(acct) }

// Pack returns in with its nested columns packed.
func Pack(env *flow.Env, in flow.Stream) flow.Stream {
	typs := slices.Clone(in.Info().Types)
	for i, t := range typs {
		typs[i] = Packed(t)
	}
	return Repack(env, in, typs)
}

// Repack returns in with its first columns packed or unpacked, to have the given types.
func Repack(env *flow.Env, in flow.Stream, typs []types.Type) flow.Stream {
	info := in.Info()
	if slices.EqualFunc(typs, info.Types[:len(typs)], func(a, b types.Type) bool { return a.IsNested() == b.IsNested() }) {
		return in
	}
	info.Types, info.Domains = slices.Clone(info.Types), slices.Clone(info.Domains)
	for i, t := range typs {
		if t.IsNested() == info.Types[i].IsNested() {
			continue
		}
		if info.Types[i] = t; info.Domains != nil {
			info.Domains[i].Dict = nil
		}
	}
	return &stream{Stream: in, acct: env.Mem, info: info}
}

type stream struct {
	flow.Stream
	acct *mem.Account
	info flow.Info
}

func (s *stream) Info() flow.Info { return s.info }

func (s *stream) Cursor() (flow.Cursor, error) {
	in, err := s.Stream.Cursor()
	if err != nil {
		return nil, err
	}
	return &cursor{Cursor: in, s: s, columns: make([]Repacker, len(s.info.Types))}, nil
}

type cursor struct {
	flow.Cursor
	s       *stream
	columns []Repacker
	out     vec.Batch
}

func (c *cursor) Next() (*vec.Batch, error) {
	b, err := c.Cursor.Next()
	if b == nil || err != nil {
		return nil, err
	}
	c.out = vec.Batch{Cols: c.out.Cols[:0], Len: b.Len, Sel: b.Sel, Pos: b.Pos}
	for i, v := range b.Cols {
		if v, err = c.columns[i].As(c.s.acct, c.s.info.Types[i], v, b.Sel); err != nil {
			return nil, err
		}
		c.out.Cols = append(c.out.Cols, v)
	}
	return &c.out, nil
}

func (c *cursor) Close() {
	for i := range c.columns {
		c.columns[i].Close(c.s.acct)
	}
	c.Cursor.Close()
}

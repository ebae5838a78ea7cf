package agg

import (
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// bindBitwise binds bit_and, bit_or and bit_xor.
func bindBitwise(f *Func) error {
	if !f.Args[0].IsInteger() {
		return f.refuse("integers")
	}
	f.Type, f.bounded, f.idempotent = f.Args[0], true, f.Name != "bit_xor"
	f.newState = func(c Config) State {
		b := &bitwise{acct: c.Env.Mem, t: f.Type}
		if f.Name != "bit_and" {
			b.either = -1
		}
		if f.Name != "bit_xor" {
			b.both = -1
		}
		return b
	}
	return nil
}

type bitwise struct {
	acct *mem.Account
	t    types.Type
	// All ones if a bit is kept when it is set in just one operand, and in both.
	either, both int64
	groups       []bitState
	wide         vec.Buffer
}

type bitState struct {
	x    wide.Int128
	seen bool
}

func (b *bitwise) add(group uint32, x wide.Int128) {
	s := &b.groups[group]
	if s.seen {
		x.Lo = (x.Lo^s.x.Lo)&uint64(b.either) | x.Lo&s.x.Lo&uint64(b.both)
		x.Hi = (x.Hi^s.x.Hi)&b.either | x.Hi&s.x.Hi&b.both
	}
	*s = bitState{x, true}
}

func (b *bitwise) Grow(n int) (err error) {
	b.groups, err = mem.Grow(b.acct, b.groups, n)
	return err
}

func (b *bitwise) Update(in *Input) error {
	for i, x := range vec.Data[wide.Int128](b.wide.Convert(in.Args[0], vec.I128))[:in.Len] {
		if in.Sel.Has(i) {
			b.add(in.Group(i), x)
		}
	}
	return nil
}

func (b *bitwise) Merge(src State, from, to []uint32) error {
	other := src.(*bitwise)
	for i, g := range from {
		if s := other.groups[g]; s.seen {
			b.add(to[i], s.x)
		}
	}
	return nil
}

func (b *bitwise) Seal() error { return nil }

// Encode writes the result so far, if there is one, as appendValue does.
func (b *bitwise) Encode(dst []byte, group uint32) ([]byte, error) {
	if s := b.groups[group]; s.seen {
		dst = appendInt(dst, s.x)
	}
	return dst, nil
}

func (b *bitwise) Decode(group uint32, src []byte, _ *Origin) error {
	if len(src) == 0 {
		return nil
	}
	x, rest, ok := readInt(src)
	if !ok || len(rest) > 0 || !fits(x, b.t) {
		return errDamaged
	}
	b.add(group, x)
	return nil
}

func (b *bitwise) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	v := out.Reset(b.t, vec.PhysOf(b.t), hi-lo)
	for i, s := range b.groups[lo:hi] {
		if out.SetInt(i, s.x); !s.seen {
			out.SetNull(i)
		}
	}
	return v, nil
}

func (b *bitwise) Reset() { b.groups = b.groups[:0] }

func (b *bitwise) Free() { mem.Free(b.acct, b.groups) }

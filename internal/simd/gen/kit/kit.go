// Package kit holds what the generators share.
package kit

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Ahead is how far past the current row a streaming kernel prefetches, in bytes.
const Ahead = 2048

// Text starts the AVX2 form of a kernel that keeps none of its pointers.
func Text(name, signature string) {
	build.TEXT(name+"AVX2", build.NOSPLIT, signature)
	build.Pragma("noescape")
}

// Arg loads an integer or pointer parameter.
func Arg(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// At addresses row i of an array whose elements are size bytes, plus disp bytes.
func At(base, i reg.Register, size uint8, disp int) operand.Mem {
	return operand.Mem{Base: base, Index: i, Scale: size, Disp: disp}
}

// Loop emits body for i = 0, step, ... below n, which must be positive.
func Loop(n operand.Op, step int, body func(i reg.Register)) {
	i := build.GP64()
	build.XORQ(i, i)
	build.Label("loop")
	body(i)
	build.ADDQ(operand.Imm(uint64(step)), i)
	build.CMPQ(i, n)
	build.JL(operand.LabelRef("loop"))
}

// Zero returns a new vector of zeros.
func Zero() reg.VecVirtual {
	v := build.YMM()
	build.VPXOR(v, v, v)
	return v
}

// Splat returns a new vector with the 64-bit x in each lane.
func Splat(x uint64) reg.VecVirtual {
	r, v := build.GP64(), build.YMM()
	build.MOVQ(operand.U64(x), r)
	build.VMOVQ(r, v.AsX())
	build.VPBROADCASTQ(v.AsX(), v)
	return v
}

// Fold combines the four 64-bit lanes of v by op, and returns the result.
func Fold(v reg.VecVirtual, op func(a, b reg.VecVirtual)) reg.Register {
	other, r := build.YMM(), build.GP64()
	for _, order := range []uint64{0x4e, 0xb1} {
		build.VPERMQ(operand.Imm(order), v, other)
		op(other, v)
	}
	build.VMOVQ(v.AsX(), r)
	return r
}

// Add is Fold's op for a sum.
func Add(a, b reg.VecVirtual) { build.VPADDQ(a, b, b) }

var nibbles operand.Mem

// Inverse is the offset from a lane mask to its complement.
const Inverse = 16 * 32

// Masks reads a byte mask, eight rows at a time.
type Masks struct{ mask, table reg.Register }

// NewMasks loads the parameter "mask".
func NewMasks() Masks {
	m := Masks{Arg("mask"), build.GP64()}
	build.LEAQ(nibbles, m.table)
	return m
}

// DeclareMasks emits the table that Masks uses. It precedes the first function.
func DeclareMasks() {
	nibbles = build.GLOBL("nibbles", build.RODATA|build.NOPTR)
	for i := range 16 * 4 {
		build.DATA(8*i, operand.U64(-uint64(i/4>>(i%4)&1)))
	}
	for i := range 16 * 4 {
		build.DATA(Inverse+8*i, operand.U64(uint64(i/4>>(i%4)&1)-1))
	}
}

// Next returns the lane masks of the next two vectors of 64-bit rows.
func (m Masks) Next() [2]operand.Mem {
	lo, hi := build.GP64(), build.GP64()
	build.MOVBQZX(operand.Mem{Base: m.mask}, hi)
	build.INCQ(m.mask)
	build.MOVQ(hi, lo)
	build.ANDQ(operand.Imm(0xf0), hi)
	build.ANDQ(operand.Imm(0x0f), lo)
	build.SHLQ(operand.Imm(5), lo)
	return [2]operand.Mem{At(m.table, lo, 1, 0), At(m.table, hi, 2, 0)}
}

// Return ends a function, with an optional 64-bit result.
func Return(result reg.Register) {
	if result != nil {
		build.Store(result, build.ReturnIndex(0))
	}
	build.VZEROUPPER()
	build.RET()
}

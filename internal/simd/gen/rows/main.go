// Command rows generates the kernels that pick rows out of a column.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

func main() {
	build.ConstraintExpr("!purego")
	setRows()
	compact(4)
	compact(8)
	touch()
	inBits()
	highBits()
	build.Generate()
}

func setRows() {
	kit.Text("setRows", "func(dst *uint32, mask *byte, n int, orders *[256][8]byte) int")
	dst, mask, orders, count := kit.Arg("dst"), kit.Arg("mask"), kit.Arg("orders"), build.GP64()
	base, step := kit.Zero(), kit.Splat(8<<32|8)
	build.XORQ(count, count)
	kit.Loop(kit.Arg("n"), 8, func(reg.Register) {
		bits, v := build.GP64(), build.YMM()
		build.MOVBQZX(operand.Mem{Base: mask}, bits)
		build.INCQ(mask)
		build.VPMOVZXBD(kit.At(orders, bits, 8, 0), v)
		build.VPADDD(base, v, v)
		build.VPADDD(step, base, base)
		build.VMOVDQU(v, kit.At(dst, count, 4, 0))
		build.POPCNTQ(bits, bits)
		build.ADDQ(bits, count)
	})
	kit.Return(count)
}

// compact moves 32-bit lanes, so for 8-byte rows it doubles each bit of the mask.
func compact(size uint8) {
	kit.Text(fmt.Sprint("compact", 8*size), "func(dst, src, mask *byte, n int, orders *[256][8]byte) int")
	dst, src, mask, orders, lanes := kit.Arg("dst"), kit.Arg("src"), kit.Arg("mask"), kit.Arg("orders"), build.GP64()
	doubled := build.GP64()
	if size == 8 {
		table := build.GLOBL("doubled", build.RODATA|build.NOPTR)
		for i := range 16 {
			build.DATA(i, operand.U8(3*(i&1|i&2<<1|i&4<<2|i&8<<3)))
		}
		build.LEAQ(table, doubled)
	}
	build.XORQ(lanes, lanes)
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		parts := []reg.GPVirtual{build.GP64()}
		build.PREFETCHT0(kit.At(src, i, size, kit.Ahead))
		build.MOVBQZX(operand.Mem{Base: mask}, parts[0])
		build.INCQ(mask)
		if size == 8 {
			parts = append(parts, build.GP64())
			build.MOVQ(parts[0], parts[1])
			build.ANDQ(operand.Imm(15), parts[0])
			build.SHRQ(operand.Imm(4), parts[1])
		}
		for k, bits := range parts {
			if size == 8 {
				build.MOVBQZX(kit.At(doubled, bits, 1, 0), bits)
			}
			v := build.YMM()
			build.VPMOVZXBD(kit.At(orders, bits, 8, 0), v)
			build.VPERMD(kit.At(src, i, size, 32*k), v, v)
			build.VMOVDQU(v, kit.At(dst, lanes, 4, 0))
			build.POPCNTQ(bits, bits)
			build.ADDQ(bits, lanes)
		}
	})
	if size == 8 {
		build.SHRQ(operand.Imm(1), lanes)
	}
	kit.Return(lanes)
}

func touch() {
	kit.Text("touch", "func(data *byte, n int)")
	data := kit.Arg("data")
	kit.Loop(kit.Arg("n"), 64, func(i reg.Register) { build.PREFETCHT1(kit.At(data, i, 1, 0)) })
	build.RET()
}

// inBits uses plain loads, as a gather is several times slower where its flaw has been patched.
func inBits() {
	kit.Text("inBits", "func(mask *byte, bitmap, offsets *uint32, n int)")
	mask, bitmap, offsets := kit.Arg("mask"), kit.Arg("bitmap"), kit.Arg("offsets")
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		bits := build.GP32()
		build.XORL(bits, bits)
		for row := 7; row >= 0; row-- {
			at, word := build.GP64(), build.GP64()
			build.MOVL(kit.At(offsets, i, 4, 4*row), at.As32())
			build.MOVL(at.As32(), word.As32())
			build.SHRL(operand.Imm(5), word.As32())
			build.MOVL(kit.At(bitmap, word, 4, 0), word.As32())
			build.BTL(at.As32(), word.As32())
			build.ADCL(bits, bits)
		}
		build.MOVB(bits.As8(), operand.Mem{Base: mask})
		build.INCQ(mask)
	})
	build.RET()
}

func highBits() {
	kit.Text("highBits", "func(text *byte, n int) (seen uint64)")
	text, seen, r := kit.Arg("text"), [2]reg.VecVirtual{kit.Zero(), kit.Zero()}, build.GP64()
	kit.Loop(kit.Arg("n"), 128, func(i reg.Register) {
		for k := range 4 {
			build.VPOR(kit.At(text, i, 1, 32*k), seen[k%2], seen[k%2])
		}
	})
	build.VPOR(seen[0], seen[1], seen[0])
	build.VPMOVMSKB(seen[0], r.As32())
	kit.Return(r)
}

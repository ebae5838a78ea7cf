package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

type instruction = func(...operand.Op)

// nextMask reads the selection of so many rows, eight or sixteen.
func nextMask(mask reg.Register, rows int) reg.OpmaskVirtual {
	k := build.K()
	map[int]func(from, to operand.Op){8: build.KMOVB, 16: build.KMOVW}[rows](operand.Mem{Base: mask}, k)
	build.ADDQ(operand.Imm(uint64(rows/8)), mask)
	return k
}

// count adds the number of rows that k selects to total.
func count(k reg.OpmaskVirtual, total reg.Register) {
	r := build.GP64()
	build.KMOVW(k, r.As32())
	build.POPCNTL(r.As32(), r.As32())
	build.ADDQ(r, total)
}

func addKeys(size uint8) {
	text(fmt.Sprint("addKeys", 8*size), "func(ids *uint32, x *byte, n int, c *[4]uint32)")
	ids, x, consts := kit.Arg("ids"), kit.Arg("x"), kit.Arg("c")
	var c [3]reg.VecVirtual
	for k := range c {
		c[k] = build.ZMM()
		build.VPBROADCASTD(operand.Mem{Base: consts, Disp: 4 * k}, c[k])
	}
	least, last, stride, keep := c[0], c[1], c[2], build.K()
	build.KMOVW(operand.Mem{Base: consts, Disp: 12}, keep)
	widen := map[uint8]instruction{1: build.VPMOVSXBD, 2: build.VPMOVSXWD, 4: build.VMOVDQU32}[size]
	kit.Loop(kit.Arg("n"), 64, func(i reg.Register) {
		for row := 0; row < 64; row += 16 {
			v, from, to := build.ZMM(), kit.At(x, i, size, row*int(size)), kit.At(ids, i, 4, 4*row)
			if from.Disp%64 == 0 {
				build.PREFETCHT0(from.Offset(kit.Ahead))
			}
			widen(from, v)
			build.VPSUBD(least, v, v)
			build.VPMINUD(last, v, v)
			build.VPMULLD(stride, v, v)
			build.VPADDD(to, v, keep, v)
			build.VMOVDQU32(v, to)
		}
	})
	kit.Return(nil)
}

func multiplyInts() {
	text("multiplyInts", "func(dst, x, y *int64, mask *byte, n int)")
	dst, x, y, mask := kit.Arg("dst"), kit.Arg("x"), kit.Arg("y"), kit.Arg("mask")
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		v := load(kit.At(x, i, 8, 0))
		build.VPMULDQ_Z(kit.At(y, i, 8, 0), v, nextMask(mask, 8), v)
		build.VMOVDQU64(v, kit.At(dst, i, 8, 0))
	})
	kit.Return(nil)
}

func minMaxInts() {
	text("minMaxInts", "func(x *int64, mask *byte, n int) (lo, hi int64)")
	x, mask, lo, hi := kit.Arg("x"), kit.Arg("mask"), splat(math.MaxInt64), splat(1<<63)
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		build.PREFETCHT0(kit.At(x, i, 8, kit.Ahead))
		v, k := load(kit.At(x, i, 8, 0)), nextMask(mask, 8)
		build.VPMINSQ(v, lo, k, lo)
		build.VPMAXSQ(v, hi, k, hi)
	})
	build.Store(fold(hi, build.VPMAXSQ), build.Return("hi"))
	kit.Return(fold(lo, build.VPMINSQ))
}

// within tests integers of a size for lo <= x <= lo + span.
func within(size int) {
	text(fmt.Sprint("withinInt", 8*size), "func(dst *uint64, x *byte, turns int, lo, span int64, flip uint64)")
	dst, x, flip, lo, span := kit.Arg("dst"), kit.Arg("x"), kit.Arg("flip"), build.ZMM(), build.ZMM()
	ops := map[int][3]instruction{
		2: {build.VPBROADCASTW, build.VPSUBW, build.VPCMPUW},
		4: {build.VPBROADCASTD, build.VPSUBD, build.VPCMPUD},
		8: {build.VPBROADCASTQ, build.VPSUBQ, build.VPCMPUQ},
	}[size]
	for i, name := range []string{"lo", "span"} {
		v := []reg.VecVirtual{lo, span}[i]
		build.VMOVQ(kit.Arg(name), v.AsX())
		ops[0](v.AsX(), v)
	}
	join := map[int]func(low, high, to operand.Op){16: build.KUNPCKBW, 32: build.KUNPCKWD, 64: build.KUNPCKDQ}
	var test func(first, rows int) reg.OpmaskVirtual
	test = func(first, rows int) reg.OpmaskVirtual {
		if rows*size > 64 {
			low := test(first, rows/2)
			join[rows](low, test(first+rows/2, rows/2), low)
			return low
		}
		const notAbove = 2
		build.PREFETCHT0(operand.Mem{Base: x, Disp: first*size + kit.Ahead})
		v, k := load(operand.Mem{Base: x, Disp: first * size}), build.K()
		ops[1](lo, v, v)
		ops[2](operand.Imm(notAbove), span, v, k)
		return k
	}
	kit.Loop(kit.Arg("turns"), 1, func(i reg.Register) {
		word := build.GP64()
		build.KMOVQ(test(0, 64), word)
		build.XORQ(flip, word)
		build.MOVQ(word, kit.At(dst, i, 8, 0))
		build.ADDQ(operand.U32(64*size), x)
	})
	kit.Return(nil)
}

func compact(size uint8) {
	text(fmt.Sprint("compact", 8*size), "func(dst, src, mask *byte, n int) int")
	dst, src, mask, total, rows := kit.Arg("dst"), kit.Arg("src"), kit.Arg("mask"), build.GP64(), 64/int(size)
	compress := map[uint8]instruction{4: build.VPCOMPRESSD, 8: build.VPCOMPRESSQ}[size]
	build.XORQ(total, total)
	kit.Loop(kit.Arg("n"), rows, func(i reg.Register) {
		build.PREFETCHT0(kit.At(src, i, size, kit.Ahead))
		v, k := load(kit.At(src, i, size, 0)), nextMask(mask, rows)
		compress(v, k, v)
		build.VMOVDQU64(v, kit.At(dst, total, size, 0))
		count(k, total)
	})
	kit.Return(total)
}

func setRows() {
	text("setRows", "func(dst *uint32, mask *byte, n int, first *[16]uint32) int")
	dst, mask, total := kit.Arg("dst"), kit.Arg("mask"), build.GP64()
	numbers, step := load(operand.Mem{Base: kit.Arg("first")}), splat(16<<32|16)
	build.XORQ(total, total)
	kit.Loop(kit.Arg("n"), 16, func(reg.Register) {
		v, k := build.ZMM(), nextMask(mask, 16)
		build.VMOVDQA64(numbers, v)
		build.VPCOMPRESSD(v, k, v)
		build.VMOVDQU64(v, kit.At(dst, total, 4, 0))
		build.VPADDD(step, numbers, numbers)
		count(k, total)
	})
	kit.Return(total)
}

// field cuts a bit field out of words, and stores it at a size.
func field(size uint8) {
	text(fmt.Sprint("field", 8*size), "func(dst *byte, words *uint64, n int, c *[3]uint64)")
	dst, words, consts := kit.Arg("dst"), kit.Arg("words"), kit.Arg("c")
	var c [3]reg.VecVirtual
	for k := range c {
		c[k] = build.ZMM()
		build.VPBROADCASTQ(operand.Mem{Base: consts, Disp: 8 * k}, c[k])
	}
	store := map[uint8]instruction{1: build.VPMOVQB, 2: build.VPMOVQW, 4: build.VPMOVQD, 8: build.VMOVDQU64}[size]
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		v := load(kit.At(words, i, 8, 0))
		build.VPSRLVQ(c[0], v, v)
		build.VPANDQ(c[1], v, v)
		build.VPSUBQ(c[2], v, v)
		store(v, kit.At(dst, i, size, 0))
	})
	kit.Return(nil)
}

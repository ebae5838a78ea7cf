// Command numerals generates the kernels that convert short numbers from text,
// one to each 64-bit lane. See numeral in package simd for the steps.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

const eachByte = 0x0101010101010101

// There are too many constants for the registers, so they are read from memory.
var constants = map[uint64]operand.Mem{}

var values = []uint64{
	0, 8, 64, 0xff, '-', 10000, 1<<64 - 1, '0' * eachByte, 8 * eachByte, 9 * eachByte,
	0x010a010a010a010a, 0x0001006400010064,
}

func main() {
	build.ConstraintExpr("!purego")
	table := build.GLOBL("numeralConstants", build.RODATA|build.NOPTR)
	for i, x := range values {
		constants[x] = table.Offset(32 * i)
		for lane := range 4 {
			build.DATA(32*i+8*lane, operand.U64(x))
		}
	}
	kernel("integersAVX2", false)
	kernel("decimalsAVX2", true)
	build.Generate()
}

// instruction is either of avo's signatures for one with three operands.
type instruction interface {
	func(...operand.Op) | func(a, b, c operand.Op)
}

// op emits x OP y, in that order, into a new vector.
func op[I instruction](emit I, x reg.VecVirtual, y operand.Op) reg.VecVirtual {
	result := build.YMM()
	switch emit := any(emit).(type) {
	case func(...operand.Op):
		emit(y, x, result)
	case func(a, b, c operand.Op):
		emit(y, x, result)
	}
	return result
}

func load(x uint64) reg.VecVirtual {
	v := build.YMM()
	build.VMOVDQU(constants[x], v)
	return v
}

// fetch loads the first and the second eight bytes of four fields. Plain loads
// are much faster than gather instructions on many CPUs.
func fetch(text reg.Register, fields operand.Mem) (first, second reg.VecVirtual) {
	at := func(k int) operand.Mem {
		offset := build.GP64()
		build.MOVL(fields.Offset(8*k), offset.As32())
		return kit.At(text, offset, 1, 0)
	}
	pairs := [2]reg.VecVirtual{build.YMM(), build.YMM()}
	for k, pair := range pairs {
		build.VMOVDQU(at(k), pair.AsX())
		build.VINSERTI128(operand.Imm(1), at(k+2), pair, pair)
	}
	return op(build.VPUNPCKLQDQ, pairs[0], pairs[1]), op(build.VPUNPCKHQDQ, pairs[0], pairs[1])
}

// lowBits keeps the given number of low bits of each lane.
func lowBits(v, count reg.VecVirtual) reg.VecVirtual {
	return op(build.VPANDN, op(build.VPSLLVQ, load(1<<64-1), count), v)
}

func eightDigits(v reg.VecVirtual) reg.VecVirtual {
	v = op(build.VPMADDUBSW, v, constants[0x010a010a010a010a])
	v = op(build.VPMADDWD, v, constants[0x0001006400010064])
	return op(build.VPADDQ, op(build.VPMULUDQ, v, constants[10000]), op(build.VPSRLQ, v, operand.Imm(32)))
}

func kernel(name string, decimals bool) {
	build.TEXT(name, build.NOSPLIT, "func(dst *int64, missed *byte, text *byte, fields *uint64, n int, c *[4][4]uint64)")
	build.Pragma("noescape")
	dst, missed, text, fields := kit.Arg("dst"), kit.Arg("missed"), kit.Arg("text"), kit.Arg("fields")
	c := operand.Mem{Base: kit.Arg("c")}
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		var good [2]reg.GPVirtual
		for half := range good {
			x, ok := convert(text, kit.At(fields, i, 8, 32*half), c, decimals)
			build.VMOVDQU(x, kit.At(dst, i, 8, 32*half))
			good[half] = build.GP32()
			build.VMOVMSKPD(ok, good[half])
		}
		build.SHLL(operand.Imm(4), good[1])
		build.ORL(good[1], good[0])
		build.NOTL(good[0])
		build.MOVB(good[0].As8(), operand.Mem{Base: missed})
		build.INCQ(missed)
	})
	kit.Return(nil)
}

func convert(text reg.Register, fields operand.Mem, c operand.Mem, decimals bool) (x, ok reg.VecVirtual) {
	field := build.YMM()
	build.VMOVDQU(fields, field)
	first, second := fetch(text, fields)
	minus := op(build.VPCMPEQQ, op(build.VPAND, first, constants[0xff]), constants['-'])
	sign := op(build.VPAND, minus, constants[8])
	w := op(build.VPXOR, op(build.VPSRLVQ, first, sign), constants['0'*eachByte])
	n := op(build.VPSLLQ, op(build.VPADDQ, op(build.VPSRLQ, field, operand.Imm(32)), minus), operand.Imm(3))

	// Adding one carries through just the leading digits.
	digits := op(build.VPCMPEQB, op(build.VPMINUB, w, constants[9*eachByte]), w)
	leading := lowBits(op(build.VPANDN, op(build.VPSUBQ, digits, constants[1<<64-1]), digits), n)
	whole := op(build.VPSADBW, op(build.VPAND, leading, constants[8*eachByte]), constants[0])
	padded := op(build.VPAND, op(build.VPCMPEQQ, op(build.VPAND, w, constants[0xff]), constants[0]), op(build.VPCMPGTQ, whole, constants[8]))
	ok = op(build.VPANDN, padded, op(build.VPCMPGTQ, whole, constants[0]))
	x = eightDigits(op(build.VPSLLVQ, w, op(build.VPSUBQ, load(64), whole)))
	bare := op(build.VPCMPEQQ, whole, n)

	if decimals {
		mark, scaleBits, align, unit := c, c.Offset(32), c.Offset(64), c.Offset(96)
		marked := op(build.VPCMPEQQ, op(build.VPAND, op(build.VPSRLVQ, w, whole), constants[0xff]), mark)
		// An empty field before a minus has a negative length, and so a negative frac.
		frac := op(build.VPANDN, bare, op(build.VPSUBQ, op(build.VPSUBQ, n, whole), constants[8]))
		ok = op(build.VPANDN, op(build.VPOR, frac, op(build.VPCMPGTQ, frac, scaleBits)), ok)
		before := op(build.VPADDQ, op(build.VPADDQ, sign, whole), constants[8])
		f := op(build.VPOR, op(build.VPSRLVQ, first, before), op(build.VPSLLVQ, second, op(build.VPSUBQ, load(64), before)))
		f = lowBits(op(build.VPXOR, f, constants['0'*eachByte]), frac)
		ok = op(build.VPAND, ok, op(build.VPCMPEQQ, op(build.VPSUBUSB, f, constants[9*eachByte]), constants[0]))
		x = op(build.VPADDQ, op(build.VPMULUDQ, x, unit), eightDigits(op(build.VPSLLVQ, f, align)))
		bare = op(build.VPOR, bare, marked)
	}
	return op(build.VPSUBQ, op(build.VPXOR, x, minus), minus), op(build.VPAND, ok, bare)
}

// Command scalars generates the comparison and arithmetic kernels of expressions.
package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

// stride is the rows in one turn of a loop, which is one word of a mask.
const stride = 64

// instruction takes its operands in Go's order: second, first, destination.
type instruction = func(...operand.Op)

func main() {
	build.ConstraintExpr("!purego")
	compare("Int8", 1, integers(build.VPCMPEQB, build.VPCMPGTB))
	compare("Int16", 2, integers(build.VPCMPEQW, build.VPCMPGTW))
	compare("Int32", 4, integers(build.VPCMPEQD, build.VPCMPGTD))
	compare("Int64", 8, integers(build.VPCMPEQQ, build.VPCMPGTQ))
	compare("Float32", 4, floats(build.VCMPPS))
	compare("Float64", 8, floats(build.VCMPPD))
	arithmetic("Int64", build.VPADDQ, build.VPSUBQ, multiply)
	arithmetic("Float64", build.VADDPD, build.VSUBPD, build.VMULPD, build.VDIVPD)
	toFloats()
	build.Generate()
}

// operands walks two arrays, each with its own step.
type operands struct{ dst, x, y reg.Register }

func (o operands) load(offset int) (x, y reg.VecVirtual) {
	if offset%64 == 0 {
		// Reaching into the next batch keeps memory busy while other kernels work on this one.
		build.PREFETCHT0(operand.Mem{Base: o.x, Disp: offset + kit.Ahead})
		build.PREFETCHT0(operand.Mem{Base: o.y, Disp: offset + kit.Ahead})
	}
	x, y = build.YMM(), build.YMM()
	build.VMOVDQU(operand.Mem{Base: o.x, Disp: offset}, x)
	build.VMOVDQU(operand.Mem{Base: o.y, Disp: offset}, y)
	return x, y
}

// kernel emits a function with a loop for each value of its last parameter.
func kernel(name, selector string, variants, written int, turn func(o operands, variant int)) {
	build.TEXT(name+"AVX2", build.NOSPLIT, "func(dst, x, y *byte, stepX, stepY, turns int, variant "+selector+")")
	build.Pragma("noescape")
	o := operands{kit.Arg("dst"), kit.Arg("x"), kit.Arg("y")}
	stepX, stepY, turns := kit.Arg("stepX"), kit.Arg("stepY"), kit.Arg("turns")
	variant := build.Load(build.Param("variant"), build.GP8())
	label := func(v int) string { return fmt.Sprint("loop", v) }
	for v := 1; v < variants; v++ {
		build.CMPB(variant, operand.Imm(uint64(v)))
		build.JE(operand.LabelRef(label(v)))
	}
	for v := range variants {
		build.Label(label(v))
		turn(o, v)
		build.ADDQ(operand.I32(written), o.dst)
		build.ADDQ(stepX, o.x)
		build.ADDQ(stepY, o.y)
		build.DECQ(turns)
		build.JNZ(operand.LabelRef(label(v)))
		kit.Return(nil)
	}
}

// test returns a vector whose lanes are all ones where x < y, or else where x = y.
type test func(x, y reg.VecVirtual, less bool) reg.VecVirtual

func integers(equal, greater instruction) test {
	return func(x, y reg.VecVirtual, less bool) reg.VecVirtual {
		if less {
			greater(x, y, x)
		} else {
			equal(x, y, x)
		}
		return x
	}
}

func floats(cmp instruction) test {
	const equal, unordered, ordered, notAtLeast = 0x00, 0x03, 0x07, 0x19
	return func(x, y reg.VecVirtual, less bool) reg.VecVirtual {
		r := build.YMM()
		if less {
			cmp(operand.Imm(notAtLeast), y, x, r)
			cmp(operand.Imm(ordered), x, x, x)
			build.VANDPD(x, r, r)
			return r
		}
		cmp(operand.Imm(equal), y, x, r)
		cmp(operand.Imm(unordered), x, x, x)
		cmp(operand.Imm(unordered), y, y, y)
		build.VANDPD(x, y, y)
		build.VORPD(y, r, r)
		return r
	}
}

func compare(name string, size int, t test) {
	kernel("compare"+name, "bool", 2, stride/8, func(o operands, variant int) {
		lanes := func(row int) reg.VecVirtual {
			x, y := o.load(row * size)
			return t(x, y, variant == 1)
		}
		word := build.GP64()
		build.XORL(word.As32(), word.As32())
		for row := 0; row < stride; {
			bits, v, rows := build.GP64(), lanes(row), 32/size
			switch size {
			case 1:
				build.VPMOVMSKB(v, bits.As32())
			case 2:
				// Packing works within halves; the permutation restores the order.
				build.VPACKSSWB(lanes(row+rows), v, v)
				build.VPERMQ(operand.Imm(0xd8), v, v)
				build.VPMOVMSKB(v, bits.As32())
				rows *= 2
			case 4:
				build.VMOVMSKPS(v, bits.As32())
			default:
				build.VMOVMSKPD(v, bits.As32())
			}
			if row > 0 {
				build.SHLQ(operand.Imm(uint64(row)), bits)
			}
			build.ORQ(bits, word)
			row += rows
		}
		build.MOVQ(word, operand.Mem{Base: o.dst})
	})
}

// multiply is the low half of a 64-bit product, from three 32-bit ones.
func multiply(ops ...operand.Op) {
	y, x, dst := ops[0], ops[1], ops[2]
	a, b := build.YMM(), build.YMM()
	build.VPSRLQ(operand.Imm(32), x, a)
	build.VPSRLQ(operand.Imm(32), y, b)
	build.VPMULUDQ(y, a, a)
	build.VPMULUDQ(x, b, b)
	build.VPADDQ(a, b, a)
	build.VPSLLQ(operand.Imm(32), a, a)
	build.VPMULUDQ(y, x, dst)
	build.VPADDQ(a, dst, dst)
}

func arithmetic(name string, ops ...instruction) {
	kernel("arithmetic"+name, "uint8", len(ops), stride*8, func(o operands, variant int) {
		for offset := 0; offset < stride*8; offset += 32 {
			x, y := o.load(offset)
			ops[variant](y, x, x)
			build.VMOVDQU(x, operand.Mem{Base: o.dst, Disp: offset})
		}
	})
}

// toFloats adds each integer to the bits of 1.5 × 2^52, whose unit is one, and takes that number away.
func toFloats() {
	build.TEXT("toFloatsAVX2", build.NOSPLIT, "func(dst *float64, src *int64, n int)")
	build.Pragma("noescape")
	dst, src, magic := kit.Arg("dst"), kit.Arg("src"), kit.Splat(math.Float64bits(0x1.8p52))
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for _, offset := range []int{0, 32} {
			v := build.YMM()
			build.VPADDQ(kit.At(src, i, 8, offset), magic, v)
			build.VSUBPD(magic, v, v)
			build.VMOVDQU(v, kit.At(dst, i, 8, offset))
		}
	})
	kit.Return(nil)
}

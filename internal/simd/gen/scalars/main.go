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
	withinInts(1, build.VPBROADCASTB, build.VPADDB, build.VPCMPGTB)
	withinInts(2, build.VPBROADCASTW, build.VPADDW, build.VPCMPGTW)
	withinInts(4, build.VPBROADCASTD, build.VPADDD, build.VPCMPGTD)
	withinInts(8, build.VPBROADCASTQ, build.VPADDQ, build.VPCMPGTQ)
	withinFloats()
	andBits()
	countBits()
	toFloats()
	build.Generate()
}

// prefetch reaches into the next batch, which keeps memory busy while other kernels work on this one.
func prefetch(array reg.Register, offset int) {
	if offset%64 == 0 {
		build.PREFETCHT0(operand.Mem{Base: array, Disp: offset + kit.Ahead})
	}
}

// operands walks two arrays, each with its own step.
type operands struct{ dst, x, y reg.Register }

func (o operands) load(offset int) (x, y reg.VecVirtual) {
	prefetch(o.x, offset)
	prefetch(o.y, offset)
	x, y = build.YMM(), build.YMM()
	build.VMOVDQU(operand.Mem{Base: o.x, Disp: offset}, x)
	build.VMOVDQU(operand.Mem{Base: o.y, Disp: offset}, y)
	return x, y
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

// compare emits a function with a loop for equal, and one for less.
func compare(name string, size int, t test) {
	kit.Text("compare"+name, "func(dst, x, y *byte, stepX, stepY, turns int, less bool)")
	o := operands{kit.Arg("dst"), kit.Arg("x"), kit.Arg("y")}
	stepX, stepY, turns := kit.Arg("stepX"), kit.Arg("stepY"), kit.Arg("turns")
	build.CMPB(build.Load(build.Param("less"), build.GP8()), operand.Imm(1))
	build.JE(operand.LabelRef("less"))
	for _, loop := range []string{"equal", "less"} {
		build.Label(loop)
		lanes := func(row int) reg.VecVirtual {
			x, y := o.load(row * size)
			return t(x, y, loop == "less")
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
		build.ADDQ(operand.I32(stride/8), o.dst)
		build.ADDQ(stepX, o.x)
		build.ADDQ(stepY, o.y)
		build.DECQ(turns)
		build.JNZ(operand.LabelRef(loop))
		kit.Return(nil)
	}
}

// multiply is the low half of a 64-bit product, from three 32-bit ones.
func multiply(ops ...operand.Op) {
	y, x, dst := ops[0], ops[1], ops[2]
	a, b := build.YMM(), build.YMM()
	build.VPSRLQ(operand.Imm(32), x, a)
	build.VPSHUFD(operand.Imm(0xf5), y, b) // unlike a shift, it can read memory
	build.VPMULUDQ(y, a, a)
	build.VPMULUDQ(x, b, b)
	build.VPADDQ(a, b, a)
	build.VPSLLQ(operand.Imm(32), a, a)
	build.VPMULUDQ(y, x, dst)
	build.VPADDQ(a, dst, dst)
}

// arithmetic has three loops for each operator: for two arrays, for a single x and for a single y.
func arithmetic(name string, ops ...instruction) {
	kit.Text("arithmetic"+name, "func(dst, x, y *byte, turns int, variant uint8)")
	dst, inputs, turns := kit.Arg("dst"), [2]reg.Register{kit.Arg("x"), kit.Arg("y")}, kit.Arg("turns")
	variant := build.Load(build.Param("variant"), build.GP8())
	for v := 1; v < 3*len(ops); v++ {
		build.CMPB(variant, operand.Imm(uint64(v)))
		build.JE(operand.LabelRef(fmt.Sprint("start", v)))
	}
	for v := range 3 * len(ops) {
		build.Label(fmt.Sprint("start", v))
		arrays, single := inputs[:], build.YMM()
		if v%3 != 0 {
			build.VPBROADCASTQ(operand.Mem{Base: inputs[v%3-1]}, single)
			arrays = []reg.Register{inputs[2-v%3]}
		}
		build.Label(fmt.Sprint("loop", v))
		for offset := 0; offset < stride*8; offset += 32 {
			for _, array := range arrays {
				prefetch(array, offset)
			}
			var x, y operand.Op = single, operand.Mem{Base: inputs[1], Disp: offset}
			if v%3 != 1 {
				x = build.YMM()
				build.VMOVDQU(operand.Mem{Base: inputs[0], Disp: offset}, x)
			}
			if v%3 == 2 {
				y = single
			}
			result := build.YMM()
			ops[v/3](y, x, result)
			build.VMOVDQU(result, operand.Mem{Base: dst, Disp: offset})
		}
		for _, array := range append([]reg.Register{dst}, arrays...) {
			build.ADDQ(operand.I32(stride*8), array)
		}
		build.DECQ(turns)
		build.JNZ(operand.LabelRef(fmt.Sprint("loop", v)))
		kit.Return(nil)
	}
}

// within emits a kernel that tests each vector of rows against the parameters a
// and b, and stores the bits of the results, flipped by a word.
func within(name string, size int, broadcast instruction, test func(x operand.Mem, a, b, result reg.VecVirtual)) {
	kit.Text("within"+name, "func(dst *uint64, x *byte, turns int, a, b int64, flip uint64)")
	dst, x, flip, a, b := kit.Arg("dst"), kit.Arg("x"), kit.Arg("flip"), build.YMM(), build.YMM()
	for i, v := range []reg.VecVirtual{a, b} {
		build.VMOVQ(kit.Arg("ab"[i:i+1]), v.AsX())
		broadcast(v.AsX(), v)
	}
	// Packing works within halves. However often it is done, the low half has the
	// first half of each input, so one interleaving at the end restores the order.
	var packed func(row, width int) reg.VecVirtual
	packed = func(row, width int) reg.VecVirtual {
		if width == size {
			result := build.YMM()
			prefetch(x, row*size)
			test(operand.Mem{Base: x, Disp: row * size}, a, b, result)
			return result
		}
		first := packed(row, 2*width)
		build.VPACKSSWB(packed(row+16/width, 2*width), first, first)
		return first
	}
	interleave := map[int][2]instruction{
		4: {build.VPUNPCKLDQ, build.VPUNPCKHDQ},
		8: {build.VPUNPCKLWD, build.VPUNPCKHWD},
	}[size]
	kit.Loop(kit.Arg("turns"), 1, func(i reg.Register) {
		halves := [2]reg.GPVirtual{build.GP64(), build.GP64()}
		for k, half := range halves {
			v := packed(32*k, 1)
			if size == 2 {
				build.VPERMQ(operand.Imm(0xd8), v, v)
			} else if size > 2 {
				upper, high := build.XMM(), build.XMM()
				build.VEXTRACTI128(operand.Imm(1), v, upper)
				interleave[1](upper, v.AsX(), high)
				interleave[0](upper, v.AsX(), v.AsX())
				build.VINSERTI128(operand.Imm(1), high, v, v)
			}
			build.VPMOVMSKB(v, half.As32())
		}
		build.SHLQ(operand.Imm(32), halves[1])
		build.ORQ(halves[1], halves[0])
		build.XORQ(flip, halves[0])
		build.MOVQ(halves[0], kit.At(dst, i, 8, 0))
		build.ADDQ(operand.I32(stride*size), x)
	})
	kit.Return(nil)
}

// withinInts finds the rows for which x + a > b.
func withinInts(size int, broadcast, add, greater instruction) {
	within(fmt.Sprint("Int", 8*size), size, broadcast, func(x operand.Mem, a, b, result reg.VecVirtual) {
		add(x, a, result)
		greater(b, result, result)
	})
}

// withinFloats finds the rows from a to b.
func withinFloats() {
	const atMost, atLeast = 0x12, 0x1d
	within("Float64", 8, build.VPBROADCASTQ, func(x operand.Mem, a, b, result reg.VecVirtual) {
		below := build.YMM()
		build.VCMPPD(operand.Imm(atMost), x, a, result)
		build.VCMPPD(operand.Imm(atLeast), x, b, below)
		build.VANDPD(below, result, result)
	})
}

func andBits() {
	kit.Text("andBits", "func(dst, a, b *uint64, n int)")
	dst, a, b := kit.Arg("dst"), kit.Arg("a"), kit.Arg("b")
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for _, offset := range []int{0, 32} {
			v := build.YMM()
			build.VMOVDQU(kit.At(a, i, 8, offset), v)
			build.VPAND(kit.At(b, i, 8, offset), v, v)
			build.VMOVDQU(v, kit.At(dst, i, 8, offset))
		}
	})
	kit.Return(nil)
}

func countBits() {
	kit.Text("countBits", "func(words *uint64, n int) int")
	words, count, bits := kit.Arg("words"), build.GP64(), build.GP64()
	build.XORQ(count, count)
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for offset := 0; offset < 64; offset += 8 {
			build.POPCNTQ(kit.At(words, i, 8, offset), bits)
			build.ADDQ(bits, count)
		}
	})
	kit.Return(count)
}

// toFloats adds each integer to the bits of 1.5 × 2^52, whose unit is one, and takes that number away.
func toFloats() {
	kit.Text("toFloats", "func(dst *float64, src *int64, n int)")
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

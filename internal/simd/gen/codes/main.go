// Command codes generates the kernels for dictionary codes and other narrow integers.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

// instruction takes its operands in Go's order: second, first, destination.
type instruction = func(...operand.Op)

func main() {
	build.ConstraintExpr("!purego")
	extremes(1, build.VPMINSB, build.VPMAXSB)
	extremes(2, build.VPMINSW, build.VPMAXSW)
	extremes(4, build.VPMINSD, build.VPMAXSD)
	for _, size := range []int{1, 2, 4} {
		lookUp(size)
		narrow(2 * size)
		moments(size)
	}
	translate()
	unpackBytes()
	build.Generate()
}

func load(from operand.Mem) reg.VecVirtual {
	v := build.YMM()
	build.VMOVDQU(from, v)
	return v
}

// extremes returns its results in the low bytes of words.
func extremes(size int, least, greatest instruction) {
	kit.Text(fmt.Sprint("extremes", 8*size), "func(x *byte, n int) (lo, hi int64)")
	x := kit.Arg("x")
	lo, hi := load(operand.Mem{Base: x}), load(operand.Mem{Base: x})
	kit.Loop(kit.Arg("n"), 32, func(i reg.Register) {
		for part := range size {
			v := load(kit.At(x, i, uint8(size), 32*part))
			least(v, lo, lo)
			greatest(v, hi, hi)
		}
	})
	fold := func(v reg.VecVirtual, op instruction) reg.Register {
		for bits := 32; bits >= 8*size; bits /= 2 {
			other := build.YMM()
			build.VPSRLQ(operand.Imm(uint64(bits)), v, other)
			op(other, v, v)
		}
		return kit.Fold(v, func(a, b reg.VecVirtual) { op(a, b, b) })
	}
	build.Store(fold(hi, greatest), build.Return("hi"))
	kit.Return(fold(lo, least))
}

// loadUnsigned and store move one integer of the given size.
func loadUnsigned(size int, from operand.Mem) reg.GPVirtual {
	r := build.GP64()
	switch size {
	case 1:
		build.MOVBQZX(from, r)
	case 2:
		build.MOVWQZX(from, r)
	case 4:
		build.MOVL(from, r.As32())
	default:
		build.MOVQ(from, r)
	}
	return r
}

func store(size int, r reg.GPVirtual, to operand.Mem) {
	switch size {
	case 1:
		build.MOVB(r.As8(), to)
	case 2:
		build.MOVW(r.As16(), to)
	case 4:
		build.MOVL(r.As32(), to)
	default:
		build.MOVQ(r, to)
	}
}

// variants emits a loop over n rows for each of some values of the parameter "variant".
func variants(values []int, step int, body func(value int, i reg.Register)) {
	variant, n, i := kit.Arg("variant"), kit.Arg("n"), build.GP64()
	build.XORQ(i, i)
	for _, v := range values[1:] {
		build.CMPQ(variant, operand.Imm(uint64(v)))
		build.JE(operand.LabelRef(fmt.Sprint("loop", v)))
	}
	for _, v := range values {
		build.Label(fmt.Sprint("loop", v))
		body(v, i)
		build.ADDQ(operand.Imm(uint64(step)), i)
		build.CMPQ(i, n)
		build.JL(operand.LabelRef(fmt.Sprint("loop", v)))
		kit.Return(nil)
	}
}

// lookUp uses plain loads, which outrun the gather instructions on many CPUs. The
// variant's two digits are the sizes of an entry and of a result.
func lookUp(size int) {
	kit.Text(fmt.Sprint("lookUp", 8*size), "func(dst, table, codes *byte, n, variant int)")
	dst, table, codes := kit.Arg("dst"), kit.Arg("table"), kit.Arg("codes")
	variants([]int{11, 22, 41, 42, 44, 88}, 8, func(v int, i reg.Register) {
		entry, result := v/10, v%10
		for row := range 8 {
			code := loadUnsigned(size, kit.At(codes, i, uint8(size), row*size))
			store(result, loadUnsigned(entry, kit.At(table, code, uint8(entry), 0)), kit.At(dst, i, uint8(result), row*result))
		}
	})
}

// translate looks bytes up in eight shuffles of sixteen entries. A shuffle gives
// zero for the codes below its part of the table and wraps for those above, so
// each part is kept as its difference from the one before.
func translate() {
	kit.Text("translate", "func(dst *byte, table *[128]int8, codes *byte, n int)")
	dst, table, codes, sixteen := kit.Arg("dst"), kit.Arg("table"), kit.Arg("codes"), kit.Splat(0x1010101010101010)
	var parts [8]reg.VecVirtual
	for k := range parts {
		parts[k] = build.YMM()
		build.VBROADCASTI128(operand.Mem{Base: table, Disp: 16 * k}, parts[k])
	}
	for k := len(parts) - 1; k > 0; k-- {
		build.VPXOR(parts[k-1], parts[k], parts[k])
	}
	kit.Loop(kit.Arg("n"), 32, func(i reg.Register) {
		code, sum, term := load(kit.At(codes, i, 1, 0)), build.YMM(), build.YMM()
		build.VPSHUFB(code, parts[0], sum)
		for _, part := range parts[1:] {
			build.VPSUBB(sixteen, code, code)
			build.VPSHUFB(code, part, term)
			build.VPXOR(term, sum, sum)
		}
		build.VMOVDQU(sum, kit.At(dst, i, 1, 0))
	})
	kit.Return(nil)
}

// narrow keeps the low bytes of each integer: as many as the variant.
func narrow(from int) {
	kit.Text(fmt.Sprint("narrow", 8*from), "func(dst, src *byte, n, variant int)")
	dst, src := kit.Arg("dst"), kit.Arg("src")
	lowBytes, lowWords := kit.Splat(0x00ff00ff00ff00ff), kit.Splat(0x0000ffff0000ffff)
	var rows func(i reg.Register, first, size int) reg.VecVirtual
	rows = func(i reg.Register, first, size int) reg.VecVirtual {
		if size == from {
			return load(kit.At(src, i, uint8(from), first*from))
		}
		a, b := rows(i, first, 2*size), rows(i, first+16/size, 2*size)
		switch size {
		case 1:
			build.VPAND(lowBytes, a, a)
			build.VPAND(lowBytes, b, b)
			build.VPACKUSWB(b, a, a)
		case 2:
			build.VPAND(lowWords, a, a)
			build.VPAND(lowWords, b, b)
			build.VPACKUSDW(b, a, a)
		default:
			build.VSHUFPS(operand.Imm(0x88), b, a, a)
		}
		// Packing works within halves; the permutation restores the order.
		build.VPERMQ(operand.Imm(0xd8), a, a)
		return a
	}
	var sizes []int
	for size := 1; size < from; size *= 2 {
		sizes = append(sizes, size)
	}
	variants(sizes, 32, func(size int, i reg.Register) {
		for part := range size {
			build.VMOVDQU(rows(i, part*32/size, size), kit.At(dst, i, uint8(size), 32*part))
		}
	})
}

// moments returns a sum, the wrapping sum of the squares, and the sum of their high halves.
func moments(size int) {
	kit.Text(fmt.Sprint("moments", 8*size), "func(x *byte, n int) (sum, squares, highs int64)")
	x, sum, squares, highs := kit.Arg("x"), kit.Zero(), kit.Zero(), kit.Zero()
	ones := kit.Splat(0x0001000100010001)
	kit.Loop(kit.Arg("n"), 32, func(i reg.Register) {
		// The sums of a batch of bytes fit lanes of 32 bits.
		for row := 0; row < 32 && size == 1; row += 16 {
			v, pairs := build.YMM(), build.YMM()
			build.VPMOVSXBW(kit.At(x, i, 1, row), v)
			build.VPMADDWD(ones, v, pairs)
			build.VPADDD(pairs, sum, sum)
			build.VPMADDWD(v, v, v)
			build.VPADDD(v, squares, squares)
		}
		for row := 0; row < 32 && size > 1; row += 4 {
			v := build.YMM()
			if size == 2 {
				build.VPMOVSXWQ(kit.At(x, i, 2, 2*row), v)
			} else {
				build.VPMOVSXDQ(kit.At(x, i, 4, 4*row), v)
			}
			build.VPADDQ(v, sum, sum)
			build.VPMULDQ(v, v, v)
			build.VPADDQ(v, squares, squares)
			if size == 4 {
				build.VPSRLQ(operand.Imm(32), v, v)
				build.VPADDQ(v, highs, highs)
			}
		}
	})
	for _, v := range []reg.VecVirtual{sum, squares} {
		if upper := build.YMM(); size == 1 {
			build.VEXTRACTI128(operand.Imm(1), v, upper.AsX())
			build.VPADDD(upper.AsX(), v.AsX(), v.AsX())
			build.VPMOVSXDQ(v.AsX(), v)
		}
	}
	build.Store(kit.Fold(highs, kit.Add), build.Return("highs"))
	build.Store(kit.Fold(squares, kit.Add), build.Return("squares"))
	kit.Return(kit.Fold(sum, kit.Add))
}

// unpackBytes puts the two bytes that hold each value in a lane, multiplies to
// bring the value to the top, and shifts it down.
func unpackBytes() {
	kit.Text("unpackBytes", "func(dst, src *byte, n, width int, plan *[2][16]uint16)")
	dst, src, width, plan := kit.Arg("dst"), kit.Arg("src"), kit.Arg("width"), kit.Arg("plan")
	places, factors := load(operand.Mem{Base: plan}), load(operand.Mem{Base: plan, Disp: 32})
	count, shift := build.GP64(), build.XMM()
	build.MOVQ(operand.U32(16), count)
	build.SUBQ(width, count)
	build.VMOVQ(count, shift)
	kit.Loop(kit.Arg("n"), 32, func(i reg.Register) {
		a, b := build.YMM(), build.YMM()
		build.VBROADCASTI128(operand.Mem{Base: src}, a)
		build.VBROADCASTI128(kit.At(src, width, 2, 0), b)
		for _, v := range []reg.VecVirtual{a, b} {
			build.VPSHUFB(places, v, v)
			build.VPMULLW(factors, v, v)
			build.VPSRLW(shift, v, v)
		}
		build.VPACKUSWB(b, a, a)
		build.VPERMQ(operand.Imm(0xd8), a, a)
		build.VMOVDQU(a, kit.At(dst, i, 1, 0))
		build.LEAQ(kit.At(src, width, 4, 0), src)
	})
	kit.Return(nil)
}

// Command hash generates the kernels of hash tables.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

func main() {
	build.ConstraintExpr("!purego")
	homes()
	probe("probe", false)
	probe("probeFar", true)
	build.Generate()
}

// place is where homes leaves row k of every eight. It is its own inverse.
var place = [8]int{0, 1, 4, 5, 2, 3, 6, 7}

// The selectors with which VSHUFPS takes the low or the high halves of the words of
// two vectors. They come out in the order of place.
const lowHalves, highHalves = 0x88, 0xdd

// homes stores the offset, in words, of each tag's home.
func homes() {
	kit.Text("homes", "func(dst *uint32, tags *uint64, n int, c *[3]uint64)")
	dst, tags, c := kit.Arg("dst"), kit.Arg("tags"), kit.Arg("c")
	seed, mix, shift := build.YMM(), build.YMM(), build.YMM()
	build.VPBROADCASTQ(operand.Mem{Base: c}, seed)
	build.VPBROADCASTD(operand.Mem{Base: c, Disp: 8}, mix)
	build.VPBROADCASTD(operand.Mem{Base: c, Disp: 16}, shift)
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		var products [2]reg.VecVirtual
		for half := range products {
			v, top := build.YMM(), build.YMM()
			build.VPXOR(kit.At(tags, i, 8, 32*half), seed, v)
			build.VPSRLQ(operand.Imm(32), v, top)
			build.VPMULUDQ(top, v, v)
			products[half] = v
		}
		lo, hi := build.YMM(), build.YMM()
		build.VSHUFPS(operand.Imm(lowHalves), products[1], products[0], lo)
		build.VSHUFPS(operand.Imm(highHalves), products[1], products[0], hi)
		build.VPXOR(hi, lo, lo)
		build.VPMULLD(mix, lo, lo)
		build.VPSRLVD(shift, lo, lo)
		build.VPSLLD(operand.Imm(2), lo, lo)
		build.VMOVDQU(lo, kit.At(dst, i, 4, 0))
	})
	kit.Return(nil)
}

// probe replaces what homes left in ids. A home is one vector: tag, value, tag, value.
func probe(name string, prefetch bool) {
	kit.Text(name, "func(slots *byte, tags *uint64, ids, extras *uint32, absent *byte, n int)")
	slots, tags, ids, extras, absent := kit.Arg("slots"), kit.Arg("tags"), kit.Arg("ids"), kit.Arg("extras"), kit.Arg("absent")
	n, zero, minusOne := kit.Arg("n"), kit.Zero(), kit.Splat(1<<64-1)
	kit.Loop(n, 8, func(i reg.Register) {
		if prefetch {
			// The last rows look at their own homes again, since none follow.
			const ahead = 48
			later := build.GP64()
			build.LEAQ(operand.Mem{Base: i, Disp: ahead}, later)
			build.CMPQ(later, n)
			build.CMOVQGE(i, later)
			for k := range 8 {
				at := build.GP64()
				build.MOVL(kit.At(ids, later, 4, 4*k), at.As32())
				build.PREFETCHT0(kit.At(slots, at, 8, 0))
			}
		}
		// matches returns the values of the first slots of rows k and k+1, and then of
		// their second slots, each cleared unless its tag is the row's.
		matches := func(k int) reg.VecVirtual {
			var home [2]reg.VecVirtual
			for r := range home {
				at := build.GP64()
				home[r] = build.YMM()
				build.MOVL(kit.At(ids, i, 4, 4*place[k+r]), at.As32())
				build.VMOVDQU(kit.At(slots, at, 8, 0), home[r])
			}
			held, wanted := build.YMM(), build.YMM()
			build.VPUNPCKLQDQ(home[1], home[0], held)
			build.VPUNPCKHQDQ(home[1], home[0], home[0])
			build.VBROADCASTI128(kit.At(tags, i, 8, 8*k), wanted)
			build.VPCMPEQQ(wanted, held, held)
			build.VPAND(held, home[0], held)
			return held
		}
		// With rows 0, 1, 4, 5 in one vector and the rest in the other, the halves come out in order.
		var values [2]reg.VecVirtual
		for half := range values {
			a, b := matches(2*half), matches(2*half+4)
			first, second, none := build.YMM(), build.YMM(), build.YMM()
			build.VINSERTI128(operand.Imm(1), b.AsX(), a, first)
			build.VPERM2I128(operand.Imm(0x31), b, a, second)
			build.VPCMPEQQ(zero, first, none)
			build.VPAND(none, second, second)
			build.VPOR(second, first, first)
			values[half] = first
		}
		v, signs := build.YMM(), build.GP32()
		build.VSHUFPS(operand.Imm(highHalves), values[1], values[0], v)
		build.VMOVDQU(v, kit.At(extras, i, 4, 0))
		build.VSHUFPS(operand.Imm(lowHalves), values[1], values[0], v)
		build.VPADDD(minusOne, v, v)
		build.VMOVDQU(v, kit.At(ids, i, 4, 0))
		build.VMOVMSKPS(v, signs)
		build.MOVB(signs.As8(), operand.Mem{Base: absent})
		build.INCQ(absent)
	})
	kit.Return(nil)
}

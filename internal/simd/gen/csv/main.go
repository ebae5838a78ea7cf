// Command csv generates the kernels that find the structure of delimited text.
package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

const eachByte = 0x0101010101010101

func main() {
	build.ConstraintExpr("!purego")
	// Entry b lists the set bits of the byte b.
	table := build.GLOBL("setBits", build.RODATA|build.NOPTR)
	for b := range 256 {
		var entry uint64
		for k, rest := 0, uint(b); rest != 0; k, rest = k+1, rest&(rest-1) {
			entry |= uint64(bits.TrailingZeros(rest)) << (8 * k)
		}
		build.DATA(8*b, operand.U64(entry))
	}
	classify()
	positions(table)
	build.Generate()
}

func classify() {
	build.TEXT("csvClassifyAVX2", build.NOSPLIT, "func(dst *uint64, data *byte, n int, delim uint64) uint64")
	build.Pragma("noescape")
	dst, data := kit.Arg("dst"), kit.Arg("data")
	delim := build.YMM()
	build.VMOVQ(kit.Arg("delim"), delim.AsX())
	build.VPBROADCASTB(delim.AsX(), delim)
	marks := []reg.VecVirtual{delim, kit.Splat('\n' * eachByte), kit.Splat('\r' * eachByte), kit.Splat('"' * eachByte)}
	space, tab := kit.Splat(' '*eachByte), kit.Splat('\t'*eachByte)
	quotes, spaces, high := kit.Zero(), kit.Zero(), kit.Zero()
	kit.Loop(kit.Arg("n"), 64, func(i reg.Register) {
		for half := range 2 {
			text, blank, other := build.YMM(), build.YMM(), build.YMM()
			build.VMOVDQU(kit.At(data, i, 1, 32*half), text)
			build.VPOR(text, high, high)
			build.VPCMPEQB(text, space, blank)
			build.VPCMPEQB(text, tab, other)
			build.VPOR(other, blank, blank)
			for k, mark := range marks {
				equal, mask := build.YMM(), build.GP32()
				build.VPCMPEQB(text, mark, equal)
				build.VPMOVMSKB(equal, mask)
				build.MOVL(mask, operand.Mem{Base: dst, Disp: 8*k + 4*half})
				switch k {
				case 0:
					build.VPANDN(blank, equal, blank)
					build.VPOR(blank, spaces, spaces)
				case 3:
					build.VPOR(equal, quotes, quotes)
				}
			}
		}
		build.ADDQ(operand.Imm(32), dst)
	})
	// NEG sets the carry unless its operand is zero, and ADC shifts that in.
	seen := build.GP64()
	build.XORQ(seen, seen)
	for _, v := range []reg.VecVirtual{high, spaces, quotes} {
		mask := build.GP32()
		build.VPMOVMSKB(v, mask)
		build.NEGL(mask)
		build.ADCQ(seen, seen)
	}
	kit.Return(seen)
}

// positions has no branch on the data: each byte of a word stores eight
// positions from the table, of which the next store overwrites the surplus.
func positions(table operand.Mem) {
	build.TEXT("positionsAVX2", build.NOSPLIT, "func(dst *uint32, words *uint64, n int, base uint64) int")
	build.Pragma("noescape")
	dst, words, entries := kit.Arg("dst"), kit.Arg("words"), build.GP64()
	build.LEAQ(table, entries)
	base, eight, count := build.YMM(), kit.Splat(8<<32|8), build.GP64()
	build.VMOVQ(kit.Arg("base"), base.AsX())
	build.VPBROADCASTD(base.AsX(), base)
	build.XORQ(count, count)
	kit.Loop(kit.Arg("n"), 1, func(i reg.Register) {
		for k := range 8 {
			b, v := build.GP64(), build.YMM()
			build.MOVBQZX(kit.At(words, i, 8, k), b)
			build.VPMOVZXBD(kit.At(entries, b, 8, 0), v)
			build.VPADDD(base, v, v)
			build.VMOVDQU(v, kit.At(dst, count, 4, 0))
			build.VPADDD(eight, base, base)
			build.POPCNTQ(b, b)
			build.ADDQ(b, count)
		}
	})
	kit.Return(count)
}

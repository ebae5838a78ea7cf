// Command avx512 generates the kernels that are much faster with AVX-512. No other
// generator may use its registers.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

func main() {
	build.ConstraintExpr("!purego")
	for t, name := range kit.TermNames {
		splitter("split"+name, kit.Term(t), false)
		splitter("total"+name, kit.Term(t), true)
	}
	idMasks()
	sumMasked()
	permute()
	partition()
	for _, size := range []uint8{1, 2, 4} {
		addKeys(size)
		field(size)
		within(2 * int(size))
	}
	field(8)
	compact(4)
	compact(8)
	setRows()
	multiplyInts()
	minMaxInts()
	build.Generate()
}

func text(name, signature string) {
	build.TEXT(name+"AVX512", build.NOSPLIT, signature)
	build.Pragma("noescape")
}

func zero() reg.VecVirtual {
	v := build.ZMM()
	build.VPXORQ(v, v, v)
	return v
}

func splat(x uint64) reg.VecVirtual {
	r, v := build.GP64(), build.ZMM()
	build.MOVQ(operand.U64(x), r)
	build.VPBROADCASTQ(r, v)
	return v
}

func load(from operand.Mem) reg.VecVirtual {
	v := build.ZMM()
	build.VMOVDQU64(from, v)
	return v
}

// fold combines the eight lanes of v by op, and returns the result.
func fold(v reg.VecVirtual, op func(...operand.Op)) reg.Register {
	other, r := build.ZMM(), build.GP64()
	for _, lanes := range []uint64{4, 2, 1} {
		build.VALIGNQ(operand.Imm(lanes), v, v, other)
		op(other, v, v)
	}
	build.VMOVQ(v.AsX(), r)
	return r
}

// idMasks sets a bit for each row that has the id.
func idMasks() {
	text("idMask", "func(mask *byte, ids *uint32, n int, id uint32) (found uint64)")
	mask, ids, id, found := kit.Arg("mask"), kit.Arg("ids"), build.ZMM(), build.GP64()
	build.VPBROADCASTD(build.Load(build.Param("id"), build.GP32()), id)
	build.XORQ(found, found)
	kit.Loop(kit.Arg("n"), 64, func(i reg.Register) {
		var k [4]reg.OpmaskVirtual
		for part := range k {
			k[part] = build.K()
			build.VPCMPEQD(kit.At(ids, i, 4, 64*part), id, k[part])
		}
		build.KUNPCKWD(k[0], k[1], k[0])
		build.KUNPCKWD(k[2], k[3], k[2])
		build.KUNPCKDQ(k[0], k[2], k[0])
		word := build.GP64()
		build.KMOVQ(k[0], word)
		build.MOVQ(word, operand.Mem{Base: mask})
		build.ORQ(word, found)
		build.ADDQ(operand.Imm(8), mask)
	})
	kit.Return(found)
}

// sumMasked sums each of four columns under each of four masks, all in registers.
func sumMasked() {
	text("sumMasked", "func(out *[4][4]int64, terms **int64, masks *[4][64]byte, n int, ahead [2]uintptr)")
	terms, masks := kit.Arg("terms"), kit.Arg("masks")
	var cols [4]reg.Register
	var sums [4][4]reg.VecVirtual
	for c := range cols {
		cols[c] = build.GP64()
		build.MOVQ(operand.Mem{Base: terms, Disp: 8 * c}, cols[c])
		for g := range sums {
			sums[g][c] = zero()
		}
	}
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		kit.FetchAhead(i)
		var x [4]reg.VecVirtual
		for c := range x {
			x[c] = load(kit.At(cols[c], i, 8, 0))
		}
		for g := range sums {
			k := build.K()
			build.KMOVB(operand.Mem{Base: masks, Disp: 64 * g}, k)
			for c, sum := range sums[g] {
				build.VPADDQ(x[c], sum, k, sum)
			}
		}
		build.INCQ(masks)
	})
	// Each step halves the lanes of two vectors, and puts them side by side.
	pair := func(a, b reg.VecVirtual) reg.VecVirtual {
		high := build.ZMM()
		build.VPUNPCKHQDQ(b, a, high)
		build.VPUNPCKLQDQ(b, a, a)
		build.VPADDQ(high, a, a)
		return a
	}
	quad := func(a, b reg.VecVirtual) reg.VecVirtual {
		high := build.ZMM()
		build.VSHUFI64X2(operand.Imm(0xdd), b, a, high)
		build.VSHUFI64X2(operand.Imm(0x88), b, a, a)
		build.VPADDQ(high, a, a)
		return a
	}
	row := func(g int) reg.VecVirtual {
		return quad(pair(sums[g][0], sums[g][1]), pair(sums[g][2], sums[g][3]))
	}
	out := kit.Arg("out")
	build.VMOVDQU64(quad(row(0), row(1)), operand.Mem{Base: out})
	build.VMOVDQU64(quad(row(2), row(3)), operand.Mem{Base: out, Disp: 64})
	kit.Return(nil)
}

// permute looks byte codes up in a table of sixteen words, which stays in registers.
func permute() {
	text("permute", "func(dst, table, codes *byte, n int)")
	dst, table, codes := kit.Arg("dst"), kit.Arg("table"), kit.Arg("codes")
	low, high := load(operand.Mem{Base: table}), load(operand.Mem{Base: table, Disp: 64})
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		v := build.ZMM()
		build.VPMOVZXBQ(kit.At(codes, i, 1, 0), v)
		build.VPERMI2Q(high, low, v)
		build.VMOVDQU64(v, kit.At(dst, i, 8, 0))
	})
	kit.Return(nil)
}

// partition packs the words below the pivot in place, and the others elsewhere.
func partition() {
	text("partition", "func(below, others, words *uint64, n int, pivot uint64) (count int)")
	below, others, words, pivot, count := kit.Arg("below"), kit.Arg("others"), kit.Arg("words"), build.ZMM(), build.GP64()
	build.VPBROADCASTQ(kit.Arg("pivot"), pivot)
	build.XORQ(count, count)
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		const less = 1
		v, packed, k, r := load(kit.At(words, i, 8, 0)), build.ZMM(), build.K(), build.GP64()
		build.VPCMPUQ(operand.Imm(less), pivot, v, k)
		build.VPCOMPRESSQ_Z(v, k, packed)
		build.VMOVDQU64(packed, kit.At(below, count, 8, 0))
		build.MOVQ(i, r)
		build.SUBQ(count, r)
		rest := build.K()
		build.KNOTB(k, rest)
		build.VPCOMPRESSQ_Z(v, rest, packed)
		build.VMOVDQU64(packed, kit.At(others, r, 8, 0))
		build.KMOVB(k, r.As32())
		build.POPCNTL(r.As32(), r.As32())
		build.ADDQ(r, count)
	})
	kit.Return(count)
}

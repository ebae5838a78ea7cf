// Command shorts generates the kernels that number short pieces of text.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

func main() {
	build.ConstraintExpr("!purego")
	hash()
	guess()
	confirm()
	sameEnds()
	build.Generate()
}

// bucketOf turns a tag into the offset of its bucket.
func bucketOf(tag reg.GPVirtual, shift reg.Register) {
	build.SHRXQ(shift, tag, tag)
	build.SHLQ(operand.Imm(6), tag)
}

// hash stops before the first value that is long or starts after last, and returns its row.
func hash() {
	kit.Text("hashShorts", "func(tags *uint32, shorts *byte, spans *uint64, n int, text *byte, last int, masks *[16][4]uint64, seed *[3]uint64, buckets *byte, shift uint64) int")
	tags, shorts, spans, text := kit.Arg("tags"), kit.Arg("shorts"), kit.Arg("spans"), kit.Arg("text")
	masks, seed, buckets, shift := kit.Arg("masks"), kit.Arg("seed"), kit.Arg("buckets"), kit.Arg("shift")
	last, _ := build.Param("last").Resolve()
	n, _ := build.Param("n").Resolve()
	i, off, hi, lo := build.GP64(), build.GP64(), build.GP64(), build.GP64()
	build.XORQ(i, i)
	build.Label("loop")
	build.MOVL(kit.At(spans, i, 8, 0), off.As32())
	build.MOVL(kit.At(spans, i, 8, 4), lo.As32())
	build.CMPQ(lo, operand.Imm(16))
	build.JAE(operand.LabelRef("done"))
	build.CMPQ(off, last.Addr)
	build.JG(operand.LabelRef("done"))
	build.SHLQ(operand.Imm(5), lo)
	v := build.XMM()
	build.VMOVDQU(kit.At(text, off, 1, 0), v)
	build.VPAND(kit.At(masks, lo, 1, 0), v, v)
	build.VPOR(kit.At(masks, lo, 1, 16), v, v)
	build.VMOVDQU(v, operand.Mem{Base: shorts})
	build.VPXOR(operand.Mem{Base: seed}, v, v)
	build.VMOVQ(v, reg.RDX)
	build.VPEXTRQ(operand.Imm(1), v, hi)
	build.MULXQ(hi, lo, hi)
	build.XORQ(lo, hi)
	build.IMULQ(operand.Mem{Base: seed, Disp: 16}, hi)
	build.SHRQ(operand.Imm(32), hi)
	build.ORL(operand.Imm(1), hi.As32())
	build.MOVL(hi.As32(), kit.At(tags, i, 4, 0))
	bucketOf(hi, shift)
	build.PREFETCHT0(kit.At(buckets, hi, 1, 0))
	build.ADDQ(operand.Imm(16), shorts)
	build.INCQ(i)
	build.CMPQ(i, n.Addr)
	build.JL(operand.LabelRef("loop"))
	build.Label("done")
	kit.Return(i)
}

func guess() {
	kit.Text("guessNumbers", "func(numbers *int32, tags *uint32, n int, buckets *byte, shift uint64, known *byte)")
	numbers, tags, buckets, shift, known := kit.Arg("numbers"), kit.Arg("tags"), kit.Arg("buckets"), kit.Arg("shift"), kit.Arg("known")
	none := build.GP32()
	build.MOVL(operand.I32(-1), none)
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for row := range 8 {
			bucket, place, v := build.GP64(), build.GP64(), build.YMM()
			build.MOVL(kit.At(tags, i, 4, 4*row), bucket.As32())
			build.VPBROADCASTD(kit.At(tags, i, 4, 4*row), v)
			bucketOf(bucket, shift)
			build.ADDQ(buckets, bucket)
			build.VPCMPEQD(operand.Mem{Base: bucket}, v, v)
			build.VPMOVMSKB(v, place.As32())
			// With no match this sets the carry, and gives 32: the place after the tags.
			build.TZCNTL(place.As32(), place.As32())
			build.LEAQ(kit.At(bucket, place, 1, 32), place)
			build.CMOVQCS(bucket, place)
			build.MOVL(operand.Mem{Base: place}, place.As32())
			build.CMOVLCS(none, place.As32())
			build.MOVL(place.As32(), kit.At(numbers, i, 4, 4*row))
			build.ADDL(place.As32(), place.As32())
			build.PREFETCHT0(kit.At(known, place, 8, 0))
		}
	})
	kit.Return(nil)
}

// confirm returns the first row whose short is not the one that its number has.
func confirm() {
	kit.Text("confirmShorts", "func(numbers *int32, shorts *byte, n int, known *byte, count int) int")
	numbers, shorts, n, known, count := kit.Arg("numbers"), kit.Arg("shorts"), kit.Arg("n"), kit.Arg("known"), kit.Arg("count")
	i, number, v := build.GP64(), build.GP64(), build.XMM()
	build.XORQ(i, i)
	build.Label("loop")
	build.MOVL(kit.At(numbers, i, 4, 0), number.As32())
	build.CMPQ(number, count)
	build.JAE(operand.LabelRef("done"))
	build.ADDQ(number, number)
	build.VMOVDQU(kit.At(known, number, 8, 0), v)
	build.VPXOR(operand.Mem{Base: shorts}, v, v)
	build.VPTEST(v, v)
	build.JNZ(operand.LabelRef("done"))
	build.ADDQ(operand.Imm(16), shorts)
	build.INCQ(i)
	build.CMPQ(i, n)
	build.JL(operand.LabelRef("loop"))
	build.Label("done")
	kit.Return(i)
}

func sameEnds() {
	kit.Text("sameEnds", "func(spans *uint64, n int, text *byte, offs *uint32, held *byte, size int) int")
	spans, n, text, offs, held, size := kit.Arg("spans"), kit.Arg("n"), kit.Arg("text"), kit.Arg("offs"), kit.Arg("held"), kit.Arg("size")
	i, a, b, tail, x, y := build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.GP64()
	build.XORQ(i, i)
	build.Label("loop")
	build.MOVL(kit.At(spans, i, 8, 4), tail.As32())
	build.SUBQ(operand.Imm(8), tail)
	build.CMPQ(tail, operand.Imm(8))
	build.JA(operand.LabelRef("done"))
	build.MOVL(kit.At(offs, i, 4, 0), b.As32())
	build.LEAQ(kit.At(b, tail, 1, 8), x)
	build.CMPQ(x, size)
	build.JA(operand.LabelRef("done"))
	build.MOVL(kit.At(spans, i, 8, 0), a.As32())
	build.ADDQ(text, a)
	build.ADDQ(held, b)
	build.MOVQ(operand.Mem{Base: a}, x)
	build.MOVQ(kit.At(a, tail, 1, 0), y)
	build.XORQ(operand.Mem{Base: b}, x)
	build.XORQ(kit.At(b, tail, 1, 0), y)
	build.ORQ(y, x)
	build.JNZ(operand.LabelRef("done"))
	build.INCQ(i)
	build.CMPQ(i, n)
	build.JL(operand.LabelRef("loop"))
	build.Label("done")
	kit.Return(i)
}

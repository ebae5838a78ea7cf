// Command snappy generates the kernel that expands the short elements of a Snappy block.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

// turn is the elements between checks of the room left. Each takes at most 64 bytes.
const turn = 4

func main() {
	build.ConstraintExpr("!purego")
	kit.Text("expandSnappy", "func(dst, src *byte, d, s, lastD, lastS int, tags *[2][256]uint32) (nextD, nextS int)")
	dst, out, in, lastOut, lastIn, tags := kit.Arg("dst"), kit.Arg("d"), kit.Arg("s"), kit.Arg("lastD"), kit.Arg("lastS"), kit.Arg("tags")
	src := kit.Arg("src")
	for _, pair := range [][2]reg.Register{{dst, out}, {dst, lastOut}, {src, in}, {src, lastIn}} {
		build.ADDQ(pair[0], pair[1])
	}
	tag, kind, length, offset, from, v := build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.YMM()
	label := func(name string, k int) operand.LabelRef { return operand.LabelRef(fmt.Sprint(name, k)) }
	move := func(at int) {
		build.VMOVDQU(operand.Mem{Base: from, Disp: at}, v)
		build.VMOVDQU(v, operand.Mem{Base: out, Disp: at})
	}
	build.INCQ(in) // it stays just past a tag
	build.Label("loop")
	for k := range turn {
		build.MOVBQZX(operand.Mem{Base: in, Disp: -1}, tag)
		build.MOVL(tag.As32(), kind.As32())
		build.ANDL(operand.Imm(3), kind.As32())
		build.MOVL(kit.At(tags, tag, 4, 0), length.As32())
		build.LEAL(operand.Mem{Base: kind, Index: kind, Scale: 1}, offset.As32())
		build.SHLL(operand.Imm(2), offset.As32())
		build.BZHIL(offset.As32(), operand.Mem{Base: in}, offset.As32())
		build.ADDL(kit.At(tags, tag, 4, 1024), offset.As32())
		build.SHRL(operand.Imm(2), tag.As32())
		build.MOVQ(out, from)
		build.SUBQ(offset, from)
		build.CMPQ(from, dst)
		build.JL(operand.LabelRef("done"))
		build.CMPL(offset.As32(), length.As32())
		build.JB(label("overlap", k))
		// A literal and a copy differ only in where they come from and how far they advance.
		build.INCL(tag.As32())
		build.TESTL(kind.As32(), kind.As32())
		build.CMOVQEQ(in, from)
		build.CMOVQEQ(tag, kind)
		move(0)
		build.CMPL(length.As32(), operand.Imm(32))
		build.JA(label("long", k))
		build.Label(string(label("next", k)))
		build.ADDQ(length, out)
		build.LEAQ(kit.At(in, kind, 1, 1), in)
	}
	build.CMPQ(out, lastOut)
	build.JG(operand.LabelRef("done"))
	build.CMPQ(in, lastIn)
	build.JLE(operand.LabelRef("loop"))
	build.Label("done")
	build.SUBQ(dst, out)
	build.SUBQ(kit.Arg("src"), in)
	build.DECQ(in)
	build.Store(in, build.Return("nextS"))
	kit.Return(out)

	for k := range turn {
		build.Label(string(label("long", k)))
		move(32)
		build.JMP(label("next", k))

		// A copy that overlaps itself repeats a pattern, of which each move doubles what is right.
		build.Label(string(label("overlap", k)))
		build.CMPL(length.As32(), operand.Imm(64))
		build.JA(operand.LabelRef("done"))
		build.TESTL(offset.As32(), offset.As32())
		build.JZ(operand.LabelRef("done"))
		build.Label(string(label("double", k)))
		second := build.YMM()
		build.VMOVDQU(operand.Mem{Base: from}, v)
		build.VMOVDQU(operand.Mem{Base: from, Disp: 32}, second)
		build.VMOVDQU(v, kit.At(from, offset, 1, 0))
		build.VMOVDQU(second, kit.At(from, offset, 1, 32))
		build.ADDQ(offset, offset)
		build.LEAQ(kit.At(from, offset, 1, 0), tag)
		build.SUBQ(out, tag)
		build.CMPQ(tag, length)
		build.JL(label("double", k))
		build.JMP(label("next", k))
	}
	build.Generate()
}

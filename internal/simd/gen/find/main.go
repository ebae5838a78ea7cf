// Command find generates the kernel that looks for a substring.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

func main() {
	build.ConstraintExpr("!purego")
	kit.Text("find", "func(data *byte, n int, needle *byte, middle int, last int) int")
	data, needle, middle, last := kit.Arg("data"), kit.Arg("needle"), kit.Arg("middle"), kit.Arg("last")
	starts, wanted := []reg.Register{data}, []reg.VecVirtual{build.YMM()}
	build.VPBROADCASTB(operand.Mem{Base: needle}, wanted[0])
	for _, offset := range []reg.Register{middle, last} {
		start, want := build.GP64(), build.YMM()
		build.LEAQ(kit.At(data, offset, 1, 0), start)
		build.VPBROADCASTB(kit.At(needle, offset, 1, 0), want)
		starts, wanted = append(starts, start), append(wanted, want)
	}
	n, at, hits := kit.Arg("n"), build.GP64(), build.GP32()
	build.XORQ(at, at)
	build.Label("next")
	all := build.YMM()
	build.VPCMPEQB(kit.At(data, at, 1, 0), wanted[0], all)
	for k := 1; k < len(starts); k++ {
		equal := build.YMM()
		build.VPCMPEQB(kit.At(starts[k], at, 1, 0), wanted[k], equal)
		build.VPAND(equal, all, all)
	}
	build.VPMOVMSKB(all, hits)
	build.TESTL(hits, hits)
	build.JNZ(operand.LabelRef("found"))
	build.ADDQ(operand.Imm(32), at)
	build.CMPQ(at, n)
	build.JL(operand.LabelRef("next"))
	kit.Return(n)
	build.Label("found")
	build.TZCNTL(hits, hits)
	build.ADDQ(hits.As64(), at)
	kit.Return(at)
	build.Generate()
}

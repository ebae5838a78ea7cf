package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

// splitter emits one function with a loop for each number of digits.
func splitter(name string, t kit.Term, total bool) {
	text(name, kit.SplitSignature(t, total))
	digits := kit.Arg("digits")
	for d := 1; d < kit.MaxDigits; d++ {
		next := fmt.Sprint("over", d)
		build.CMPQ(digits, operand.Imm(uint64(d)))
		build.JNE(operand.LabelRef(next))
		split(d, t, total)
		build.Label(next)
	}
	split(kit.MaxDigits, t, total)
}

// noteDifference sets in notes the bits in which a and b differ.
func noteDifference(notes, a, b reg.VecVirtual) { build.VPTERNLOGQ(operand.Imm(0xf6), b, a, notes) }

func split(digits int, t kit.Term, total bool) {
	out, x, n, magics, mask, ahead := kit.Arg("out"), kit.Arg("x"), kit.Arg("n"), kit.Arg("magic"), kit.Arg("mask"), kit.Arg("ahead")
	var y reg.Register
	if t == kit.Product {
		y = kit.Arg("y")
	}
	magic, sums := make([]reg.VecVirtual, digits), make([]reg.VecVirtual, digits)
	for d := range digits {
		magic[d] = build.ZMM()
		if build.VBROADCASTSD(operand.Mem{Base: magics, Disp: 32 * d}, magic[d]); total {
			sums[d] = zero()
		}
	}
	findsEnds := total && t == kit.Value
	var least, greatest reg.VecVirtual
	if findsEnds {
		least, greatest = splat(math.Float64bits(math.Inf(1))), splat(math.Float64bits(math.Inf(-1)))
	}
	// A value was too large if over has a bit in the sign or exponent, and too fine if left has any but the sign.
	over, left, nothing := zero(), zero(), zero()
	peel := func(rest reg.VecVirtual, d int) reg.VecVirtual {
		sum, part := build.ZMM(), build.ZMM()
		build.VADDPD(magic[d], rest, sum)
		if build.VSUBPD(magic[d], sum, part); d > 0 {
			build.VSUBPD(part, rest, rest)
		} else {
			noteDifference(left, part, rest)
		}
		if d == digits-1 {
			noteDifference(over, sum, magic[d])
		}
		return sum
	}

	i, loop := build.GP64(), fmt.Sprint("loop", digits)
	build.XORQ(i, i)
	build.Label(loop)
	build.PREFETCHT0(kit.At(ahead, i, 8, 0))
	selected, v := build.K(), build.ZMM()
	build.KMOVB(operand.Mem{Base: mask}, selected)
	build.INCQ(mask)
	build.VMOVUPD_Z(kit.At(x, i, 8, 0), selected, v)
	var low reg.VecVirtual
	switch {
	case t == kit.Square:
		v, low = twoProduct(v, v, nothing, left), v
	case t == kit.Product:
		low = build.ZMM()
		build.VMOVUPD_Z(kit.At(y, i, 8, 0), selected, low)
		v = twoProduct(v, low, nothing, left)
	case findsEnds:
		build.VMINPD(least, v, selected, least)
		build.VMAXPD(greatest, v, selected, greatest)
	}
	if low != nil && digits == 1 {
		build.VPORQ(low, left, left)
	}
	for d := digits - 1; d >= 0; d-- {
		digit, twice := peel(v, d), low != nil && d < digits-1
		if twice {
			build.VPADDQ(peel(low, d), digit, digit)
		}
		if total {
			build.VPADDQ(digit, sums[d], sums[d])
			continue
		}
		if build.VPSUBQ(magic[d], digit, digit); twice {
			build.VPSUBQ(magic[d], digit, digit)
		}
		build.VMOVDQU64(digit, kit.At(out, i, 8, d*kit.LaneBytes))
	}
	build.ADDQ(operand.Imm(8), i)
	build.CMPQ(i, n)
	build.JL(operand.LabelRef(loop))

	for d := 0; total && d < digits; d++ {
		kit.StoreTotal(out, magics, n, d, t != kit.Value && d < digits-1, fold(sums[d], build.VPADDQ))
	}
	if findsEnds {
		ends := operand.Mem{Base: kit.Arg("ends")}
		build.MOVQ(fold(least, build.VMINPD), ends)
		build.MOVQ(fold(greatest, build.VMAXPD), ends.Offset(8))
	}
	build.VPSRLQ(operand.Imm(52), over, over)
	build.VPADDQ(left, left, left)
	build.VPORQ(left, over, over)
	kit.Return(fold(over, build.VPORQ))
}

// twoProduct returns the rounded x × y and leaves its error in y, which may be x. A
// product that underflows to zero leaves no other trace, so it is noted in left.
func twoProduct(x, y, nothing, left reg.VecVirtual) reg.VecVirtual {
	p, vanished := build.ZMM(), build.K()
	build.VMULPD(x, y, p)
	if build.VCMPPD(operand.Imm(kit.Equal), nothing, p, vanished); x != y {
		build.VCMPPD(operand.Imm(kit.NotEqual), nothing, y, vanished, vanished)
	}
	build.VPORQ(x, left, vanished, left)
	build.VFMSUB213PD(p, x, y)
	return p
}

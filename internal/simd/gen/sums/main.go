// Command sums generates the kernels that split doubles into digits.
package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

// unmaskedDigits mirrors the constant of package simd.
const unmaskedDigits = 4

func main() {
	build.ConstraintExpr("!purego")
	kit.DeclareMasks()
	for t, name := range kit.TermNames {
		splitter("split"+name, kit.Term(t), false)
		splitter("total"+name, kit.Term(t), true)
	}
	cutLong()
	build.Generate()
}

// splitter emits one function with a loop for each number of digits.
func splitter(name string, t kit.Term, total bool) {
	kit.Text(name, kit.SplitSignature(t, total))
	digits := kit.Arg("digits")
	loops := func(most int, masked bool) {
		for d := 1; d < most; d++ {
			next := fmt.Sprintf("over%d%t", d, masked)
			build.CMPQ(digits, operand.Imm(uint64(d)))
			build.JNE(operand.LabelRef(next))
			split(d, t, total, masked)
			build.Label(next)
		}
		split(most, t, total, masked)
	}
	build.CMPQ(kit.Arg("mask"), operand.Imm(0))
	build.JNE(operand.LabelRef("masked"))
	loops(unmaskedDigits, false)
	build.Label("masked")
	loops(kit.MaxDigits, true)
}

// split emits a loop and what follows it. A total of values does not test each for
// being too large: it finds the least and greatest, for the caller to test.
func split(digits int, t kit.Term, total, masked bool) {
	out, x, n, magics, masks := kit.Arg("out"), kit.Arg("x"), kit.Arg("n"), kit.Arg("magic"), kit.NewMasks()
	ahead := kit.Arg("ahead")
	var y reg.Register
	if t == kit.Product {
		y = kit.Arg("y")
	}
	magic := make([]operand.Op, digits)
	sums := make([]reg.VecVirtual, digits)
	for d := range digits {
		magic[d] = operand.Mem{Base: magics, Disp: 32 * d}
		if digits <= 4 {
			r := build.YMM()
			build.VMOVUPD(magic[d], r)
			magic[d] = r
		}
		if total {
			sums[d] = kit.Zero()
		}
	}
	findsEnds := total && t == kit.Value
	var least, greatest, zero reg.VecVirtual
	if findsEnds {
		least, greatest = kit.Splat(math.Float64bits(math.Inf(1))), kit.Splat(math.Float64bits(math.Inf(-1)))
	} else if t != kit.Value {
		zero = kit.Zero()
	}
	// Any bit of missed in the sign or exponent field means that a value did not fit.
	missed := kit.Zero()
	// peel takes digit d off rest, and returns it plus the bits of its magic number.
	peel := func(rest reg.VecVirtual, d int) reg.VecVirtual {
		sum, part := build.YMM(), build.YMM()
		build.VADDPD(magic[d], rest, sum)
		build.VSUBPD(magic[d], sum, part)
		if d > 0 {
			build.VSUBPD(part, rest, rest)
		} else {
			build.VCMPPD(operand.Imm(kit.NotEqual), part, rest, part)
			build.VPOR(part, missed, missed)
		}
		if d == digits-1 && !findsEnds {
			build.VPXOR(magic[d], sum, part)
			build.VPOR(part, missed, missed)
		}
		return sum
	}

	i, loop := build.GP64(), fmt.Sprintf("loop%d%t", digits, masked)
	build.XORQ(i, i)
	build.Label(loop)
	build.PREFETCHT0(kit.At(ahead, i, 8, 0))
	var lanes [2]operand.Mem
	if masked {
		lanes = masks.Next()
	}
	load := func(from reg.Register, half int) reg.VecVirtual {
		v := build.YMM()
		if build.VMOVUPD(kit.At(from, i, 8, 32*half), v); masked {
			build.VPAND(lanes[half], v, v)
		}
		return v
	}
	for half := range lanes {
		v := load(x, half)
		var low reg.VecVirtual
		switch {
		case t == kit.Square:
			v, low = twoProduct(v, v, zero, missed), v
		case t == kit.Product:
			low = load(y, half)
			v = twoProduct(v, low, zero, missed)
		case findsEnds:
			candidate := v
			if masked { // an unselected row becomes a NaN, which loses to the other operand
				candidate = build.YMM()
				build.VPOR(lanes[half].Offset(kit.Inverse), v, candidate)
			}
			build.VMINPD(least, candidate, least)
			build.VMAXPD(greatest, candidate, greatest)
		}
		if low != nil && digits == 1 {
			build.VCMPPD(operand.Imm(kit.NotEqual), zero, low, low)
			build.VPOR(low, missed, missed)
		}
		for d := digits - 1; d >= 0; d-- {
			digit := peel(v, d)
			twice := low != nil && d < digits-1
			if twice {
				build.VPADDQ(peel(low, d), digit, digit)
			}
			if total {
				build.VPADDQ(digit, sums[d], sums[d])
				continue
			}
			build.VPSUBQ(magic[d], digit, digit)
			if twice {
				build.VPSUBQ(magic[d], digit, digit)
			}
			build.VMOVDQU(digit, kit.At(out, i, 8, d*kit.LaneBytes+32*half))
		}
	}
	build.ADDQ(operand.Imm(8), i)
	build.CMPQ(i, n)
	build.JL(operand.LabelRef(loop))

	for d := 0; total && d < digits; d++ {
		kit.StoreTotal(out, magics, n, d, t != kit.Value && d < digits-1, kit.Fold(sums[d], kit.Add))
	}
	if findsEnds {
		ends := operand.Mem{Base: kit.Arg("ends")}
		build.MOVQ(kit.Fold(least, func(a, b reg.VecVirtual) { build.VMINPD(a, b, b) }), ends)
		build.MOVQ(kit.Fold(greatest, func(a, b reg.VecVirtual) { build.VMAXPD(a, b, b) }), ends.Offset(8))
	}
	r := kit.Fold(missed, func(a, b reg.VecVirtual) { build.VPOR(a, b, b) })
	build.SHRQ(operand.Imm(52), r)
	kit.Return(r)
}

// twoProduct returns the rounded x × y and leaves its error in y, which may be x. A
// product that underflows to zero leaves no other trace, so it is flagged here.
func twoProduct(x, y, zero, missed reg.VecVirtual) reg.VecVirtual {
	p, excused, vanished := build.YMM(), build.YMM(), build.YMM()
	build.VMULPD(x, y, p)
	build.VCMPPD(operand.Imm(kit.Equal), zero, y, excused)
	build.VFMSUB213PD(p, x, y)
	if x != y {
		build.VCMPPD(operand.Imm(kit.Equal), zero, x, x)
		build.VPOR(x, excused, excused)
	}
	build.VCMPPD(operand.Imm(kit.Equal), zero, p, vanished)
	build.VPANDN(vanished, excused, vanished)
	build.VPOR(vanished, missed, missed)
	return p
}

func cutLong() {
	kit.Text("cutLong", "func(out *int64, offsets *uint32, x *float64, n int, bias uint64)")
	out, offsets, x := kit.Arg("out"), kit.Arg("offsets"), kit.Arg("x")
	bias := build.YMM()
	build.VMOVQ(kit.Arg("bias"), bias.AsX())
	build.VPBROADCASTQ(bias.AsX(), bias)
	zero, one, magnitude, low5, sixtyFour := kit.Zero(), kit.Splat(1), kit.Splat(1<<63-1), kit.Splat(31), kit.Splat(64)
	kit.Loop(kit.Arg("n"), 4, func(i reg.Register) {
		mant, sign, exp, t := build.YMM(), build.YMM(), build.YMM(), build.YMM()
		build.VMOVDQU(kit.At(x, i, 8, 0), mant)
		build.VPCMPGTQ(mant, zero, sign)
		build.VPAND(magnitude, mant, mant)
		// Taking away the exponent field less one leaves the hidden bit, if there is one.
		build.VPSRLQ(operand.Imm(52), mant, exp)
		build.VPSUBUSW(one, exp, exp)
		build.VPSLLQ(operand.Imm(52), exp, t)
		build.VPSUBQ(t, mant, mant)
		build.VPADDQ(bias, exp, exp)

		digits := [3]reg.VecVirtual{build.YMM(), build.YMM(), build.YMM()}
		build.VPAND(low5, exp, t)
		build.VPSLLVQ(t, mant, digits[0])
		build.VPSUBQ(t, sixtyFour, t)
		build.VPSRLVQ(t, mant, digits[2])
		build.VPSRLQ(operand.Imm(32), digits[0], digits[1])
		build.VPBLENDD(operand.Imm(0xaa), zero, digits[0], digits[0])
		for d, v := range digits {
			build.VPXOR(sign, v, v)
			build.VPSUBQ(sign, v, v)
			build.VMOVDQU(v, kit.At(out, i, 8, d*kit.LaneBytes))
		}

		build.VPSRLQ(operand.Imm(5), exp, exp)
		build.VPSHUFD(operand.Imm(0x88), exp, exp)
		build.VPERMQ(operand.Imm(0x08), exp, exp)
		sum := build.XMM()
		build.VPADDD(kit.At(offsets, i, 4, 0), exp.AsX(), sum)
		build.VMOVDQU(sum, kit.At(offsets, i, 4, 0))
	})
	kit.Return(nil)
}

// Command ints generates the integer kernels of grouping and aggregation.
package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

func main() {
	build.ConstraintExpr("!purego")
	kit.DeclareMasks()
	widen("widen8To32", 1, 4, build.VPMOVSXBD)
	widen("widen16To32", 2, 4, build.VPMOVSXWD)
	widen("widen8To64", 1, 8, build.VPMOVSXBQ)
	widen("widen16To64", 2, 8, build.VPMOVSXWQ)
	widen("widen32To64", 4, 8, build.VPMOVSXDQ)
	widen("widenFloats", 4, 8, build.VCVTPS2PD)
	for _, size := range []uint8{1, 2, 4, 8} {
		addKeys(size)
		addShifted(size)
	}
	masked("selectInts", false)
	masked("multiplyInts", true)
	sum()
	sumHalves()
	packInts()
	rankFloats()
	prefetch()
	prefetchAddresses()
	prefetchTexts()
	minMaxInts()
	minMaxFloats("minMaxFloats", false)
	minMaxFloats("minMaxSomeFloats", true)
	build.Generate()
}

func widen(name string, from, to uint8, op func(...operand.Op)) {
	kit.Text(name, "func(dst, src *byte, n int)")
	dst, src := kit.Arg("dst"), kit.Arg("src")
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		build.PREFETCHT0(kit.At(src, i, from, kit.Ahead))
		for k := 0; k < 8; k += 32 / int(to) {
			v, at := build.YMM(), kit.At(src, i, from, k*int(from))
			op(at, v)
			build.VMOVDQU(v, kit.At(dst, i, to, k*int(to)))
		}
	})
	kit.Return(nil)
}

func addKeys(size uint8) {
	kit.Text(fmt.Sprint("addKeys", 8*size), "func(ids *uint32, x *byte, n int, c *[4]uint32)")
	ids, x, consts := kit.Arg("ids"), kit.Arg("x"), kit.Arg("c")
	var c [4]reg.VecVirtual
	for k := range c {
		c[k] = build.YMM()
		build.VPBROADCASTD(operand.Mem{Base: consts, Disp: 4 * k}, c[k])
	}
	least, last, stride, keep := c[0], c[1], c[2], c[3]
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		v, old, at := build.YMM(), build.YMM(), kit.At(x, i, size, 0)
		build.PREFETCHT0(at.Offset(kit.Ahead))
		switch size {
		case 1:
			build.VPMOVSXBD(at, v)
		case 2:
			build.VPMOVSXWD(at, v)
		case 4:
			build.VMOVDQU(at, v)
		default:
			build.VMOVDQU(at, v)
			build.VSHUFPS(operand.Imm(0x88), at.Offset(32), v, v)
			build.VPERMQ(operand.Imm(0xd8), v, v)
		}
		build.VPSUBD(least, v, v)
		build.VPMINUD(last, v, v)
		build.VPMULLD(stride, v, v)
		build.VPAND(kit.At(ids, i, 4, 0), keep, old)
		build.VPADDD(old, v, v)
		build.VMOVDQU(v, kit.At(ids, i, 4, 0))
	})
	kit.Return(nil)
}

func masked(name string, multiply bool) {
	if multiply {
		kit.Text(name, "func(dst, x, y *int64, mask *byte, n int)")
	} else {
		kit.Text(name, "func(dst, x *int64, mask *byte, n int)")
	}
	dst, x, masks := kit.Arg("dst"), kit.Arg("x"), kit.NewMasks()
	var y reg.Register
	if multiply {
		y = kit.Arg("y")
	}
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for half, mask := range masks.Next() {
			v := build.YMM()
			build.VMOVDQU(kit.At(x, i, 8, 32*half), v)
			if multiply {
				build.VPMULDQ(kit.At(y, i, 8, 32*half), v, v)
			}
			build.VPAND(mask, v, v)
			build.VMOVDQU(v, kit.At(dst, i, 8, 32*half))
		}
	})
	kit.Return(nil)
}

func sum() {
	kit.Text("sumInts", "func(x *int64, mask *byte, n int) int64")
	x, masks := kit.Arg("x"), kit.NewMasks()
	total := kit.Zero()
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		build.PREFETCHT0(kit.At(x, i, 8, kit.Ahead))
		for half, mask := range masks.Next() {
			v := build.YMM()
			build.VMOVDQU(kit.At(x, i, 8, 32*half), v)
			build.VPAND(mask, v, v)
			build.VPADDQ(v, total, total)
		}
	})
	kit.Return(kit.Fold(total, kit.Add))
}

func sumHalves() {
	kit.Text("sumHalves", "func(x *int64, mask *byte, n int) (sum, highs int64)")
	x, masks, sign, total, highs := kit.Arg("x"), kit.NewMasks(), kit.Splat(1<<63), kit.Zero(), kit.Zero()
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		build.PREFETCHT0(kit.At(x, i, 8, 4*kit.Ahead))
		for half, mask := range masks.Next() {
			v := build.YMM()
			build.VMOVDQU(kit.At(x, i, 8, 32*half), v)
			build.VPAND(mask, v, v)
			build.VPADDQ(v, total, total)
			build.VPXOR(sign, v, v) // there is no signed shift
			build.VPSRLQ(operand.Imm(32), v, v)
			build.VPADDQ(v, highs, highs)
		}
	})
	build.Store(kit.Fold(highs, kit.Add), build.ReturnIndex(1))
	kit.Return(kit.Fold(total, kit.Add))
}

func packInts() {
	kit.Text("packInts", "func(dst, a, b, c *int64, n int, shifts *[3]uint64)")
	dst, consts, cols := kit.Arg("dst"), kit.Arg("shifts"), []reg.Register{kit.Arg("a"), kit.Arg("b"), kit.Arg("c")}
	var shifts [3]reg.VecVirtual
	for c := range shifts {
		shifts[c] = build.YMM()
		build.VPBROADCASTQ(operand.Mem{Base: consts, Disp: 8 * c}, shifts[c])
	}
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for half := range 2 {
			var v [3]reg.VecVirtual
			for c, col := range cols {
				v[c] = build.YMM()
				build.VMOVDQU(kit.At(col, i, 8, 32*half), v[c])
				if build.VPSLLVQ(shifts[c], v[c], v[c]); c > 0 {
					build.VPADDQ(v[c], v[0], v[0])
				}
			}
			build.VMOVDQU(v[0], kit.At(dst, i, 8, 32*half))
		}
	})
	kit.Return(nil)
}

func minMaxInts() {
	kit.Text("minMaxInts", "func(x *int64, mask *byte, n int) (lo, hi int64)")
	x, masks := kit.Arg("x"), kit.NewMasks()
	los := [2]reg.VecVirtual{kit.Splat(math.MaxInt64), kit.Splat(math.MaxInt64)}
	his := [2]reg.VecVirtual{kit.Splat(1 << 63), kit.Splat(1 << 63)}
	// take replaces best by v in the lanes where a > b, and the mask, if any, is set.
	take := func(best, v, a, b reg.VecVirtual, mask operand.Op) {
		better := build.YMM()
		build.VPCMPGTQ(b, a, better)
		if mask != nil {
			build.VPAND(mask, better, better)
		}
		build.VBLENDVPD(better, v, best, best)
	}
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		build.PREFETCHT0(kit.At(x, i, 8, kit.Ahead))
		for half, mask := range masks.Next() {
			v := build.YMM()
			build.VMOVDQU(kit.At(x, i, 8, 32*half), v)
			take(los[half], v, los[half], v, mask)
			take(his[half], v, v, his[half], mask)
		}
	})
	lower := func(v, best reg.VecVirtual) { take(best, v, best, v, nil) }
	higher := func(v, best reg.VecVirtual) { take(best, v, v, best, nil) }
	lower(los[1], los[0])
	higher(his[1], his[0])
	build.Store(kit.Fold(his[0], higher), build.ReturnIndex(1))
	kit.Return(kit.Fold(los[0], lower))
}

// minMaxFloats takes the value of a selected row in both lo and hi, and puts that
// in place of the unselected ones.
func minMaxFloats(name string, masked bool) {
	kit.Text(name, "func(x *float64, mask *byte, n int, ends *[2]float64) (nans uint64)")
	x, ends, fill, nans := kit.Arg("x"), kit.Arg("ends"), build.YMM(), kit.Zero()
	build.VBROADCASTSD(operand.Mem{Base: ends}, fill)
	var masks kit.Masks
	if masked {
		masks = kit.NewMasks()
	}
	lo, hi := build.YMM(), build.YMM()
	build.VMOVAPD(fill, lo)
	build.VMOVAPD(fill, hi)
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		build.PREFETCHT0(kit.At(x, i, 8, 4*kit.Ahead))
		a, b, t := build.YMM(), build.YMM(), build.YMM()
		if masked {
			for half, mask := range masks.Next() {
				v := []reg.VecVirtual{a, b}[half]
				build.VMOVUPD(mask, v)
				build.VBLENDVPD(v, kit.At(x, i, 8, 32*half), fill, v)
			}
		} else {
			build.VMOVUPD(kit.At(x, i, 8, 0), a)
			build.VMOVUPD(kit.At(x, i, 8, 32), b)
		}
		build.VCMPPD(operand.Imm(3), a, b, t) // unordered
		build.VPOR(t, nans, nans)
		build.VMINPD(a, b, t)
		build.VMINPD(t, lo, lo)
		build.VMAXPD(a, b, t)
		build.VMAXPD(t, hi, hi)
	})
	build.MOVQ(kit.Fold(lo, func(a, b reg.VecVirtual) { build.VMINPD(a, b, b) }), operand.Mem{Base: ends})
	build.MOVQ(kit.Fold(hi, func(a, b reg.VecVirtual) { build.VMAXPD(a, b, b) }), operand.Mem{Base: ends, Disp: 8})
	r := build.GP64()
	build.VMOVMSKPD(nans, r.As32())
	kit.Return(r)
}

func rankFloats() {
	kit.Text("rankFloats", "func(dst *int64, x *float64, n int)")
	dst, x, nan, zero := kit.Arg("dst"), kit.Arg("x"), kit.Splat(0x7ff8<<48), kit.Zero()
	kit.Loop(kit.Arg("n"), 4, func(i reg.Register) {
		v, unordered := build.YMM(), build.YMM()
		build.PREFETCHT0(kit.At(x, i, 8, kit.Ahead))
		build.VMOVDQU(kit.At(x, i, 8, 0), v)
		build.VCMPPD(operand.Imm(3), v, v, unordered)
		build.VBLENDVPD(unordered, nan, v, v)
		flip := build.YMM() // the low 63 bits of a negative number
		build.VPCMPGTQ(v, zero, flip)
		build.VPSRLQ(operand.Imm(1), flip, flip)
		build.VPXOR(flip, v, v)
		build.VMOVDQU(v, kit.At(dst, i, 8, 0))
	})
	kit.Return(nil)
}

func prefetch() {
	kit.Text("prefetch", "func(rows *byte, stride int, ids *uint32, n int)")
	rows, stride, ids := kit.Arg("rows"), kit.Arg("stride"), kit.Arg("ids")
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for k := range 8 {
			id := build.GP64()
			build.MOVL(kit.At(ids, i, 4, 4*k), id.As32())
			build.IMULQ(stride, id)
			build.PREFETCHT0(kit.At(rows, id, 1, 0))
		}
	})
	build.RET()
}

func prefetchAddresses() {
	kit.Text("prefetchAddresses", "func(addresses *uintptr, n int)")
	addresses := kit.Arg("addresses")
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for k := range 8 {
			address := build.GP64()
			build.MOVQ(kit.At(addresses, i, 8, 8*k), address)
			build.PREFETCHT0(operand.Mem{Base: address})
		}
	})
	build.RET()
}

// prefetchTexts takes the lines at the start of each text, at its end or 128 bytes on, and between those.
func prefetchTexts() {
	kit.Text("prefetchTexts", "func(heap *byte, spans *uint64, n int)")
	heap, spans, most := kit.Arg("heap"), kit.Arg("spans"), build.GP64()
	build.MOVQ(operand.U32(128), most)
	kit.Loop(kit.Arg("n"), 1, func(i reg.Register) {
		at, length := build.GP64(), build.GP64()
		build.MOVL(kit.At(spans, i, 8, 0), at.As32())
		build.MOVL(kit.At(spans, i, 8, 4), length.As32())
		build.CMPQ(length, most)
		build.CMOVQHI(most, length)
		build.ADDQ(heap, at)
		build.SHRQ(operand.Imm(1), length)
		build.PREFETCHT0(operand.Mem{Base: at})
		build.PREFETCHT0(kit.At(at, length, 1, 0))
		build.PREFETCHT0(kit.At(at, length, 2, 0))
	})
	build.RET()
}

func addShifted(size uint8) {
	kit.Text(fmt.Sprint("addShifted", 8*size), "func(dst *uint64, x *byte, n int, c *[3]uint64)")
	dst, x, consts := kit.Arg("dst"), kit.Arg("x"), kit.Arg("c")
	var c [3]reg.VecVirtual
	for k := range c {
		c[k] = build.YMM()
		build.VPBROADCASTQ(operand.Mem{Base: consts, Disp: 8 * k}, c[k])
	}
	flip, shift, offset := c[0], c[1], c[2]
	load := map[uint8]func(...operand.Op){
		1: build.VPMOVSXBQ, 2: build.VPMOVSXWQ, 4: build.VPMOVSXDQ,
		8: func(ops ...operand.Op) { build.VMOVDQU(ops[0], ops[1]) },
	}[size]
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		build.PREFETCHT0(kit.At(x, i, size, kit.Ahead))
		for k := 0; k < 8; k += 4 {
			v := build.YMM()
			load(kit.At(x, i, size, k*int(size)), v)
			build.VPXOR(flip, v, v)
			build.VPSLLVQ(shift, v, v)
			build.VPADDQ(offset, v, v)
			build.VPADDQ(kit.At(dst, i, 8, 8*k), v, v)
			build.VMOVDQU(v, kit.At(dst, i, 8, 8*k))
		}
	})
	kit.Return(nil)
}

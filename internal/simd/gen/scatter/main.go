// Command scatter generates the kernels that add digits to the rows of groups.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/sumac/sumac/internal/simd/gen/kit"
)

// A reach is where the rows of a scatter's table lie.
type reach string

const (
	small reach = "Small" // so few that checking them all afterwards beats checking each addition
	near  reach = ""
	far   reach = "Far" // out of the nearer caches
)

func main() {
	build.ConstraintExpr("!purego")
	for _, width := range []int{1, 2, 4, 6, 8} {
		for _, r := range []reach{small, near, far} {
			scatter(width, r)
		}
	}
	anyFull()
	scale()
	collect()
	build.Generate()
}

func scatter(width int, where reach) {
	kit.Text(fmt.Sprint("scatter", width, where), "func(rows *int64, stride int, ids, later *uint32, n int, terms *[8]*int64, ahead [2]uintptr) (full uint64)")
	rows, stride, ids, terms := kit.Arg("rows"), kit.Arg("stride"), kit.Arg("ids"), kit.Arg("terms")
	cols := make([]reg.Register, width)
	for c := range cols {
		cols[c] = build.GP64()
		build.MOVQ(operand.Mem{Base: terms, Disp: 8 * c}, cols[c])
	}
	// Eight columns leave no register for these.
	n, _ := build.Param("n").Resolve()
	later, _ := build.Param("later").Resolve()
	rowOf := func(id reg.GPVirtual, from operand.Mem) operand.Mem {
		if build.MOVL(from, id.As32()); where != small {
			build.IMULQ(stride, id)
		}
		return kit.At(rows, id, 8, 0)
	}
	prefetch := func(i reg.Register, k int) {
		if id := build.GP64(); where == far {
			build.MOVQ(later.Addr, id)
			row := rowOf(id, kit.At(id, i, 4, 4*k))
			build.PREFETCHT0(row)
			if width == 6 { // such rows straddle cache lines
				build.PREFETCHT0(row.Offset(40))
			}
		}
	}
	// A lane is full when adding 2^62 to it sets its sign.
	if width == 1 { // a sum passes from store to load sooner in a general register
		bias, full := build.GP64(), build.GP64()
		build.MOVQ(operand.U64(1<<62), bias)
		build.XORQ(full, full)
		kit.Loop(n.Addr, 8, func(i reg.Register) {
			kit.FetchAhead(i)
			for k := range 8 {
				prefetch(i, k)
				x, row := build.GP64(), rowOf(build.GP64(), kit.At(ids, i, 4, 4*k))
				if build.MOVQ(kit.At(cols[0], i, 8, 8*k), x); where == small {
					build.ADDQ(x, row)
					continue
				}
				build.ADDQ(row, x)
				build.MOVQ(x, row)
				build.ADDQ(bias, x)
				build.ORQ(x, full)
			}
		})
		build.SHRQ(operand.Imm(63), full)
		kit.Return(full)
		return
	}
	bias, full, halfFull := kit.Splat(1<<62), kit.Zero(), kit.Zero()
	kit.Loop(n.Addr, 8, func(i reg.Register) {
		kit.FetchAhead(i)
		for k := 0; k < 8; k += 2 {
			var parts [2][]reg.VecVirtual // of rows k and k+1, four lanes to a part
			for c := 0; c < width; c += 4 {
				for r, v := range transpose(cols[c:min(c+4, width)], i, k) {
					parts[r] = append(parts[r], v)
				}
			}
			for r, vectors := range parts {
				prefetch(i, k+r)
				row := rowOf(build.GP64(), kit.At(ids, i, 4, 4*(k+r)))
				for part, v := range vectors {
					build.VPADDQ(row.Offset(32*part), v, v)
					build.VMOVDQU(v, row.Offset(32*part))
					switch {
					case where == small:
					case v.Size() == 32:
						build.VPADDQ(bias, v, v)
						build.VPOR(v, full, full)
					default:
						build.VPADDQ(bias.AsX(), v, v)
						build.VPOR(v, halfFull.AsX(), halfFull.AsX())
					}
				}
			}
		}
	})
	r := build.GP64()
	build.VPOR(halfFull, full, full)
	build.VMOVMSKPD(full, r.As32())
	kit.Return(r)
}

func anyFull() {
	kit.Text("anyFull", "func(sums *int64, n int) (full uint64)")
	sums, bias, full := kit.Arg("sums"), kit.Splat(1<<62), kit.Zero()
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		for half := range 2 {
			v := build.YMM()
			build.VPADDQ(kit.At(sums, i, 8, 32*half), bias, v)
			build.VPOR(v, full, full)
		}
	})
	r := build.GP64()
	build.VMOVMSKPD(full, r.As32())
	kit.Return(r)
}

// transpose returns rows i+k and i+k+1 of two or four columns. It writes
// whole registers, since avo takes an unwritten upper half to be in use.
func transpose(cols []reg.Register, i reg.Register, k int) [2]reg.VecVirtual {
	vector := build.XMM
	if len(cols) == 4 {
		vector = build.YMM
	}
	pair := [2]reg.VecVirtual{vector(), vector()}
	for c, v := range pair {
		if len(cols) == 2 {
			build.VMOVDQU(kit.At(cols[c], i, 8, 8*k), v)
		} else {
			build.VBROADCASTI128(kit.At(cols[c], i, 8, 8*k), v)
			build.VINSERTI128(operand.Imm(1), kit.At(cols[c+2], i, 8, 8*k), v, v)
		}
	}
	first := vector()
	build.VPUNPCKLQDQ(pair[1], pair[0], first)
	build.VPUNPCKHQDQ(pair[1], pair[0], pair[1])
	return [2]reg.VecVirtual{first, pair[1]}
}

func scale() {
	kit.Text("scale", "func(dst, ids *uint32, n int, c *[5]uint32)")
	dst, ids, c, stride, starts := kit.Arg("dst"), kit.Arg("ids"), kit.Arg("c"), build.YMM(), build.YMM()
	build.VPBROADCASTD(operand.Mem{Base: c}, stride)
	build.VBROADCASTI128(operand.Mem{Base: c, Disp: 4}, starts)
	kit.Loop(kit.Arg("n"), 8, func(i reg.Register) {
		v := build.YMM()
		build.VPMULLD(kit.At(ids, i, 4, 0), stride, v)
		build.VPADDD(starts, v, v)
		build.VMOVDQU(v, kit.At(dst, i, 4, 0))
	})
	kit.Return(nil)
}

func collect() {
	kit.Text("collect", "func(rows, copies *int64, apart, n int)")
	rows, apart, zero := kit.Arg("rows"), kit.Arg("apart"), kit.Zero()
	copies := []reg.Register{kit.Arg("copies")}
	for k := range 3 {
		copies = append(copies, build.GP64())
		build.LEAQ(kit.At(copies[k], apart, 8, 0), copies[k+1])
	}
	kit.Loop(kit.Arg("n"), 4, func(i reg.Register) {
		v := build.YMM()
		build.VMOVDQU(kit.At(rows, i, 8, 0), v)
		for _, c := range copies {
			build.VPADDQ(kit.At(c, i, 8, 0), v, v)
			build.VMOVDQU(zero, kit.At(c, i, 8, 0))
		}
		build.VMOVDQU(v, kit.At(rows, i, 8, 0))
	})
	kit.Return(nil)
}

package kit

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These mirror the constants of package simd.
const (
	MaxDigits = 8
	LaneBytes = 8 * (512 + 8)
)

// The predicates of VCMPPD.
const Equal, NotEqual = 0, 4

// A Term is what a kernel splits for each row.
type Term int

// The terms.
const (
	Value   Term = iota // x
	Square              // x × x
	Product             // x × y
)

// TermNames ends the names of each term's kernels.
var TermNames = []string{Value: "", Square: "Squares", Product: "Products"}

// SplitSignature is that of a kernel which stores each row's digits, or their totals.
func SplitSignature(t Term, total bool) string {
	second := "y *float64"
	if total && t == Value {
		second = "ends *[2]float64"
	}
	return "func(out *int64, x *float64, " + second + ", mask *byte, n int, magic *[8][4]float64, digits int, ahead uintptr) (missed uint64)"
}

// StoreTotal stores the total of digit d, given a sum that also has the bits of its
// magic number for each of n rows, once or twice.
func StoreTotal(out, magics, n reg.Register, d int, twice bool, sum reg.Register) {
	bias := build.GP64()
	build.MOVQ(operand.Mem{Base: magics, Disp: 32 * d}, bias)
	build.IMULQ(n, bias)
	if build.SUBQ(bias, sum); twice {
		build.SUBQ(bias, sum)
	}
	build.MOVQ(sum, operand.Mem{Base: out, Disp: 8 * d})
}

// FetchAhead prefetches word i from each of the two addresses that lie in the parameter "ahead".
func FetchAhead(i reg.Register) {
	for stream := range 2 {
		from := build.Load(build.Param("ahead").Index(stream), build.GP64())
		build.PREFETCHT0(At(from, i, 8, 0))
	}
}

package wide

import "math/bits"

// A nat is a magnitude: 64-bit words, least first, with no zero word on top.
// Functions build their result in dst's storage, which must not overlap an
// operand unless they say so.
type nat = []uint64

func trim(x nat) nat {
	for len(x) > 0 && x[len(x)-1] == 0 {
		x = x[:len(x)-1]
	}
	return x
}

func zeros(dst nat, n int) nat {
	if n > cap(dst) {
		return make(nat, n, 2*n)
	}
	dst = dst[:n]
	clear(dst)
	return dst
}

func bitLen(x nat) int {
	if len(x) == 0 {
		return 0
	}
	return 64*len(x) - bits.LeadingZeros64(x[len(x)-1])
}

func compare(x, y nat) int {
	if len(x) != len(y) {
		return min(1, max(-1, len(x)-len(y)))
	}
	for i := len(x) - 1; i >= 0; i-- {
		if x[i] > y[i] {
			return 1
		} else if x[i] < y[i] {
			return -1
		}
	}
	return 0
}

func multiply(dst, x, y nat) nat {
	dst = zeros(dst, len(x)+len(y))
	for i, a := range x {
		var carry uint64
		row := dst[i:][:len(y)+1]
		for j, b := range y {
			hi, lo := bits.Mul64(a, b)
			lo, c := bits.Add64(lo, carry, 0)
			hi += c
			row[j], c = bits.Add64(row[j], lo, 0)
			carry = hi + c
		}
		row[len(y)] = carry
	}
	return trim(dst)
}

// addShifted adds x × 2^shift to z in place, or subtracts it, modulo z's width,
// which must exceed that of the shifted x by a word.
func addShifted(z, x nat, shift int, subtract bool) {
	z = z[shift>>6:]
	s := uint(shift & 63)
	var below, flip, carry uint64
	if subtract {
		flip, carry = ^flip, 1
	}
	for i := range z {
		var word uint64
		if i < len(x) {
			word = x[i]
		}
		z[i], carry = bits.Add64(z[i], (word<<s|below>>1>>(63-s))^flip, carry)
		below = word
	}
}

func shifted(dst, x nat, shift int) nat {
	dst = zeros(dst, len(x)+shift>>6+1)
	addShifted(dst, x, shift, false)
	return trim(dst)
}

// magnitude turns a two's-complement z into its magnitude, in place.
func magnitude(z nat) (mag nat, neg bool) {
	if neg = int64(z[len(z)-1]) < 0; neg {
		var borrow uint64
		for i := range z {
			z[i], borrow = bits.Sub64(0, z[i], borrow)
		}
	}
	return trim(z), neg
}

// top returns the leading 128 bits of x, which is not zero.
func top(x nat) (hi, lo uint64) {
	n := len(x)
	hi = x[n-1]
	var rest uint64
	if n > 1 {
		lo = x[n-2]
	}
	if n > 2 {
		rest = x[n-3]
	}
	s := uint(bits.LeadingZeros64(hi)) & 63
	return hi<<s | lo>>1>>(63-s), lo<<s | rest>>1>>(63-s)
}

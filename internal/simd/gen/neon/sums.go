package main

import (
	"fmt"
	"math"
)

// These mirror the constants of package simd.
const (
	maxDigits = 8
	laneBytes = 8 * (512 + 8)
)

// A term is what a kernel splits for each row: x, or x × y.
type term string

const value, product term = "", "Products"

// maskedRows returns a loop over the parameters n and mask. It gives its body the number of
// each pair of rows among eight, and all ones in the lanes of those that are selected.
func maskedRows() func(name string, body func(pair int, selected vector)) {
	n, mask := arg("n"), arg("mask")
	var rowBits [4]vector
	for pair := range rowBits {
		rowBits[pair] = constant(1<<(2*pair), 2<<(2*pair))
	}
	return func(name string, body func(int, vector)) {
		loop(name, n, 8, func() {
			emit("MOVBU.P 1(%s), %s", mask, scratch)
			eight := spread(scratch, 8)
			for pair, bits := range rowBits {
				scope(func() { body(pair, shareBits.of(8).on(eight, bits)) })
			}
		})
	}
}

// splitter emits one function with a loop for each number of digits. A total leaves the bits of
// the magic numbers in its sums, and one of values leaves the caller to test its ends.
func splitter(t term, total bool) {
	name, second := "split", "y *float64"
	if total {
		name = "total"
	}
	findsEnds := total && t == value
	if findsEnds {
		second = "ends *[2]float64"
	}
	text(name+string(t), "out *int64, x *float64, "+second+", mask *byte, n int, magic *[8][4]float64, digits int", "missed uint64")
	out, x, magics, count, each := arg("out"), arg("x"), arg("magic"), arg("digits"), maskedRows()
	s := split{out: out, x: x, total: total, missed: constant(0, 0)}
	if t == product {
		s.y = arg("y")
	}
	if findsEnds {
		inf, minusInf := math.Float64bits(math.Inf(1)), math.Float64bits(math.Inf(-1))
		s.ends = []vector{constant(inf, inf), constant(minusInf, minusInf)}
	}
	for digits := 1; digits <= maxDigits; digits++ {
		emit("MOVD %d(%s), %s", 32*(digits-1), magics, scratch)
		if s.magic = append(s.magic, spread(scratch, 8)); total {
			s.sums = append(s.sums, constant(0, 0))
		}
		more := fmt.Sprintf("over%d", digits)
		emit("CMP $%d, %s", digits, count)
		emit("BNE %s", more)
		each(fmt.Sprintf("loop%d", digits), s.pair)
		for d, sum := range s.sums {
			fold(sum, add.of(8))
			emit("MOVD %s, %d(%s)", scratch, 8*d, out)
		}
		emit("B done")
		label(more)
	}
	label("done")
	for i, end := range s.ends {
		ends := arg("ends")
		fold(end, []instruction{fLeast, fMost}[i])
		emit("MOVD %s, %d(%s)", scratch, 8*i, ends)
	}
	fold(s.missed, or)
	emit("LSR $52, %s", scratch)
	leave("missed", scratch)
}

type split struct {
	out, x, y         string
	total             bool
	magic, sums, ends []vector
	missed            vector // a bit in the sign or exponent field means that a value did not fit
}

func (s *split) pair(pair int, selected vector) {
	v, top := next(s.x), len(s.magic)-1
	if s.ends != nil {
		scope(func() {
			candidate := orNot.on(v, selected) // an unselected row becomes a NaN
			fLeast.into(s.ends[0], s.ends[0], candidate)
			fMost.into(s.ends[1], s.ends[1], candidate)
		})
	}
	rests := []vector{and.into(v, v, selected)}
	if s.y != "" {
		y := next(s.y)
		rests = s.twoProduct(v, and.into(y, y, selected), selected)
	}
	for d := top; d >= 0; d-- {
		scope(func() {
			digit := s.peel(rests[0], d)
			if d == top && s.ends == nil {
				scope(func() { or.into(s.missed, s.missed, xor.on(digit, s.magic[d])) })
			}
			if twice := len(rests) > 1 && d < top; twice {
				add.of(8).into(digit, digit, s.peel(rests[1], d))
				sub.of(8).into(digit, digit, s.magic[d])
			}
			if s.total {
				add.of(8).into(s.sums[d], s.sums[d], digit)
			} else {
				emit("FMOVQ F%d, %d(%s)", sub.of(8).into(digit, digit, s.magic[d]), d*laneBytes+16*pair, s.out)
			}
		})
	}
	for _, rest := range rests {
		add.of(8).into(rest, rest, rest) // drops the sign
		or.into(s.missed, s.missed, shareBits.of(8).into(rest, rest, rest))
	}
	if pair == 3 && !s.total {
		emit("ADD $64, %s", s.out)
	}
}

// peel takes digit d off rest, and returns it plus the bits of its magic number.
func (s *split) peel(rest vector, d int) vector {
	sum := fAdd.on(rest, s.magic[d])
	scope(func() { fSub.into(rest, rest, fSub.on(sum, s.magic[d])) })
	return sum
}

// twoProduct returns the rounded x × y and its error, in the registers of x and spare. A product
// that underflows to zero leaves no other trace, so it is flagged here.
func (s *split) twoProduct(x, y, spare vector) []vector {
	scope(func() {
		p, zero := fMul.on(x, y), fresh()
		xor.into(zero, zero, zero)
		fAddProduct.into(fSub.into(spare, zero, p), x, y)
		or.into(y, fEqual.into(x, x, zero), fEqual.into(y, y, zero))
		or.into(s.missed, s.missed, andNot.into(y, fEqual.into(x, p, zero), y))
		or.into(x, p, p)
	})
	taken &^= 1 << y
	return []vector{x, spare}
}

func sumInts() {
	text("sumInts", "x *int64, mask *byte, n int", "sum int64")
	x, sums := arg("x"), [2]vector{constant(0, 0), constant(0, 0)}
	maskedRows()("loop", func(pair int, selected vector) {
		add.of(8).into(sums[pair%2], sums[pair%2], and.on(next(x), selected))
	})
	fold(add.of(8).on(sums[0], sums[1]), add.of(8))
	leave("sum", scratch)
}

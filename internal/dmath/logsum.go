package dmath

import (
	"math"

	"github.com/sumac/sumac/internal/wide"
)

// LogUnit is the exponent of the unit of FixedLog. With it, 2^47 logarithms add up within 128 bits.
const LogUnit = -70

// FixedLog returns the natural logarithm of a finite, positive x as a whole number of
// units, within one of them. Sums of such are the same in any order.
func FixedLog(x float64) wide.Int128 {
	const lowBits = 32
	l := ln(x).times(1 << (-LogUnit - lowBits))
	whole := math.Round(l.hi)
	rest := math.Round(float64(l.plus(-whole).hi * (1 << lowBits)))
	return wide.Mul64(int64(whole), 1<<lowBits).Add(wide.From64(int64(rest)))
}

// ExpMean returns e to the mean of n results of FixedLog, given their sum.
func ExpMean(total wide.Int128, n int64) float64 {
	const lowBits = 40
	mean, _ := total.QuoRem(wide.From64(n))
	high, low := mean.QuoRem(wide.From64(1 << lowBits))
	return clamped(sum(math.Ldexp(float64(high.Int64()), lowBits+LogUnit), math.Ldexp(float64(low.Int64()), LogUnit)))
}

// Entropy adds up the information in the shares of a whole.
type Entropy struct{ nats pair }

// Add takes in the share that is count out of n.
func (e *Entropy) Add(count, n int) {
	inverse := pair{hi: float64(n)}.div(pair{hi: float64(count)})
	e.nats = e.nats.add(lnOf(inverse).div(inverse))
}

// Bits returns the entropy.
func (e *Entropy) Bits() float64 { return e.nats.mul(log2E).hi }

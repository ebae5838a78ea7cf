// Package exact sums, averages and measures the spread of numbers with no error
// but one final rounding, to nearest with ties to even. A result depends only on
// which values were given, never on their order or on how they were split up.
//
// These are the kernels of the SQL engine, so Sum, Mean, Variance and StdDev agree
// bit for bit with its sum, avg, var_samp and stddev_samp. Where SQL gives NULL
// for too few values, Sum gives 0 and the others NaN. Importing this package does
// not link the engine.
package exact

import (
	"slices"

	"github.com/sumac/sumac/internal/wide"
)

// Sum returns the sum of x. It is an infinity only if a value is one or the total
// itself is too large, and NaN if a value is NaN or both infinities occur.
func Sum(x []float64) float64 {
	var a Accumulator
	a.add(x, false)
	return a.Sum()
}

// Mean returns the arithmetic mean of x, which is finite if every value is.
func Mean(x []float64) float64 {
	var a Accumulator
	a.add(x, false)
	return a.Mean()
}

// Variance returns the sample variance of x, or NaN if a value is not finite.
func Variance(x []float64) float64 {
	var a Accumulator
	a.Add(x...)
	return a.Variance()
}

// StdDev returns the square root of the unrounded sample variance of x, or NaN if
// a value is not finite.
func StdDev(x []float64) float64 {
	var a Accumulator
	a.Add(x...)
	return a.StdDev()
}

// MeanInt64 returns the arithmetic mean of x. The sum cannot overflow.
func MeanInt64(x []int64) float64 {
	if len(x) == 0 {
		return nan
	}
	var total wide.Int128
	for part := range slices.Chunk(x, 1<<20) {
		var low, high int64
		for _, v := range part {
			low, high = low+v&(1<<32-1), high+v>>32
		}
		total = total.Add(wide.From64(low)).Add(wide.Mul64(high, 1<<32))
	}
	return wide.Mean(total, 0, int64(len(x)))
}

package exact_test

import (
	"fmt"
	"log"

	"github.com/sumac/sumac/exact"
)

func ExampleSum() {
	fmt.Println(exact.Sum([]float64{1e16, 1, -1e16}), exact.Sum([]float64{0.1, 0.2, 0.3}))
	// Output: 1 0.6
}

func ExampleMean() {
	fmt.Println(exact.Mean([]float64{0.1, 0.2, 0.3}))
	// Output: 0.2
}

func ExampleVariance() {
	fmt.Println(exact.Variance([]float64{1e15 + 1, 1e15 + 2, 1e15 + 4}))
	// Output: 2.3333333333333335
}

func ExampleStdDev() {
	fmt.Println(exact.StdDev([]float64{1e200, 3e200}))
	// Output: 1.414213562373095e+200
}

func ExampleMeanInt64() {
	fmt.Println(exact.MeanInt64([]int64{6e18, 7e18}))
	// Output: 6.5e+18
}

func ExampleAccumulator() {
	var monday, tuesday exact.Accumulator
	monday.Add(1e16, 1)
	tuesday.Add(-1e16, 2)

	saved, err := tuesday.MarshalBinary()
	if err != nil {
		log.Fatal(err)
	}
	var week exact.Accumulator
	if err := week.UnmarshalBinary(saved); err != nil {
		log.Fatal(err)
	}
	week.Merge(&monday)
	fmt.Println(week.Count(), week.Sum(), week.Mean())
	// Output: 4 3 0.75
}

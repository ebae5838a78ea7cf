package masked_test

import (
	"fmt"
	"math"
	"slices"

	"github.com/sumac/sumac/masked"
)

func ExampleSum() {
	mask := []uint64{0b1011} // rows 0, 1 and 3
	keys := []uint32{0, 1, 1, 0}
	values := []int32{10, 20, 30, 40}

	sums, counts := make([]int64, 2), make([]int64, 2)
	masked.Sum(mask, keys, values, sums)
	masked.Count(mask, keys, counts)
	fmt.Println(sums, counts)
	// Output: [50 20] [2 1]
}

func ExampleSumVia() {
	shopOfSale := []uint32{0, 1, 2, 7} // there is no shop 7
	regionOfShop := []uint32{1, 0, 1}
	amounts := []int32{10, 20, 30, 40}

	byRegion := make([]int64, 2)
	masked.SumVia([]uint64{0b1111}, shopOfSale, regionOfShop, amounts, byRegion)
	fmt.Println(byRegion)
	// Output: [20 40]
}

func ExampleMin() {
	least := slices.Repeat([]int64{math.MaxInt64}, 2)
	masked.Min([]uint64{0b1110}, []uint32{0, 0, 1, 1}, []int32{1, 2, 9, -3}, least)
	fmt.Println(least)
	// Output: [2 -3]
}

func ExampleSumSym() {
	monday := slices.Repeat([]int64{masked.SymEmpty}, 3)
	tuesday := slices.Clone(monday)
	masked.SumSym([]uint64{0b11}, []uint32{0, 1}, []int32{5, 8}, monday)
	masked.SumSym([]uint64{0b1}, []uint32{0}, []int32{-5}, tuesday)
	masked.MergeSym(monday, tuesday)

	// Group 0 cancelled to zero; group 2 never had a row.
	present := make([]uint64, 1)
	masked.ResolveSym(monday, present)
	fmt.Printf("%v %03b\n", monday, present[0])
	// Output: [0 8 0] 011
}

func ExampleMaxVia() {
	mask, shopOfSale, regionOfShop := []uint64{0b111}, []uint32{0, 1, 2}, []uint32{1, 0, 1}
	amounts := []int32{10, 20, 30}

	largest, sales := slices.Repeat([]int64{math.MinInt64}, 2), make([]int64, 2)
	masked.MaxVia(mask, shopOfSale, regionOfShop, amounts, largest)
	masked.CountVia(mask, shopOfSale, regionOfShop, sales)
	fmt.Println(largest, sales)
	// Output: [20 30] [1 2]
}

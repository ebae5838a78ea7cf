package seq

import (
	"iter"
	"slices"
	"sort"
)

// These are their namesakes in package slices, for sorts that are short or seldom. Those
// put about 10 kB into a program for each type of element, and these share one algorithm.

// SortFunc is slices.SortFunc.
func SortFunc[T any](items []T, compare func(a, b T) int) {
	if len(items) > 1 {
		sort.Slice(items, func(i, j int) bool { return compare(items[i], items[j]) < 0 })
	}
}

// SortStableFunc is slices.SortStableFunc.
func SortStableFunc[T any](items []T, compare func(a, b T) int) {
	if len(items) > 1 {
		sort.SliceStable(items, func(i, j int) bool { return compare(items[i], items[j]) < 0 })
	}
}

// SortedFunc is slices.SortedFunc.
func SortedFunc[T any](all iter.Seq[T], compare func(a, b T) int) []T {
	items := slices.Collect(all)
	SortFunc(items, compare)
	return items
}

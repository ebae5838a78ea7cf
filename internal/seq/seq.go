// Package seq has the few operations on slices that the standard library lacks.
// A slice that one of them returns is new, and nil if it is empty.
package seq

import "strings"

// Map returns f of each item.
func Map[T, U any](items []T, f func(T) U) []U {
	if len(items) == 0 {
		return nil
	}
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// MapErr is Map for a function that can fail. It stops at the first error.
func MapErr[T, U any](items []T, f func(T) (U, error)) ([]U, error) {
	var out []U
	if len(items) > 0 {
		out = make([]U, len(items))
	}
	for i, item := range items {
		var err error
		if out[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Keep returns the items that pass a test.
func Keep[T any](items []T, test func(T) bool) (pass []T) {
	for _, item := range items {
		if test(item) {
			pass = append(pass, item)
		}
	}
	return pass
}

// Partition separates the items that pass a test from the others.
func Partition[T any](items []T, test func(T) bool) (pass, fail []T) {
	for _, item := range items {
		if test(item) {
			pass = append(pass, item)
		} else {
			fail = append(fail, item)
		}
	}
	return pass, fail
}

// Pick returns the items at some indexes.
func Pick[T any](items []T, indexes []int) []T {
	return Map(indexes, func(i int) T { return items[i] })
}

// Ints returns 0 to n-1.
func Ints(n int) (s []int) {
	for i := range n {
		s = append(s, i)
	}
	return s
}

// Indexer returns the mapping from an item to its index, which is 0 if it has none.
func Indexer[T comparable](items []T) func(T) int {
	index := make(map[T]int, len(items))
	for i, item := range items {
		index[item] = i
	}
	return func(item T) int { return index[item] }
}

// Join returns the text of each item, with commas between.
func Join[T any](items []T, text func(T) string) string { return strings.Join(Map(items, text), ", ") }

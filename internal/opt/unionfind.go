package opt

import "github.com/sumac/sumac/internal/seq"

// unionFind keeps numbers in disjoint sets.
type unionFind []int

func newUnionFind(n int) unionFind { return seq.Ints(n) }

func (u unionFind) find(i int) int {
	for u[i] != i {
		u[i], i = u[u[i]], u[i]
	}
	return i
}

func (u unionFind) join(a, b int) { u[u.find(a)] = u.find(b) }

package expr

import "github.com/sumac/sumac/internal/simd"

// Holding returns those of the call's rows whose first argument has needle in it,
// in place of the list that Rows gave.
//
// Texts usually lie one after another in their heap. One search then runs on
// through as many rows as lack the needle, and each of those costs a comparison.
func (c *Invocation) Holding(needle string) []uint32 {
	rows, x := c.Rows(), c.Args[0].Texts()
	if len(rows) == 0 || needle == "" {
		return rows
	}
	found := rows[:0]
	end, together := x.extent(rows)
	next := -1 // the first match from the last search's start on, or else the end
	for _, i := range rows {
		s := x.spans.At(i)
		from, to := int(s.Off), int(s.Off)+int(s.Len)
		if next < from || !together {
			if !together {
				end = to
			}
			if next = from + simd.Index(x.heap[from:], end-from, needle); next < from {
				next = end
			}
		}
		if next+len(needle) <= to {
			found = append(found, i)
		}
	}
	return found
}

// extent reports whether the rows start in ascending order and fill much of
// the heap from the first of them on, and where the last of them ends.
func (t Texts) extent(rows []uint32) (end int, together bool) {
	const slack = 64 // bytes a row that take less time to search than a new search takes to start
	first := t.spans.At(rows[0]).Off
	previous, size := first, 0
	for _, i := range rows {
		s := t.spans.At(i)
		if s.Off < previous {
			return 0, false
		}
		previous, end, size = s.Off, max(end, int(s.Off)+int(s.Len)), size+int(s.Len)
	}
	return end, end-int(first) <= size+slack*len(rows)
}

// Matches gives true for the rows that hold needle and pass the test, if there is one.
func (c *Invocation) Matches(needle string, test func(string) bool) {
	x, out := c.Args[0].Texts(), c.Bools()
	clear(out)
	for _, i := range c.Holding(needle) {
		out[i] = test == nil || test(x.At(i))
	}
}

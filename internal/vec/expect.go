package vec

import "github.com/sumac/sumac/internal/mem"

// Expect makes room for the slots of n rows at the column's present width, which
// saves holding them twice as the column grows.
func (c *Column) Expect(n int) error {
	data, err := mem.Extend(c.acct, c.v.Data, max(n, c.v.Len)*c.v.Phys.Size())
	c.v.Data = data[:len(c.v.Data)]
	return err
}

// ExpectText makes room for so many bytes of text in all.
func (c *Column) ExpectText(size int) error {
	heap, err := mem.Extend(c.acct, c.v.Heap, max(size, len(c.v.Heap)))
	c.v.Heap = heap[:len(c.v.Heap)]
	return err
}

package vec

import "github.com/sumac/sumac/internal/mem"

// Expect makes room for the slots of n rows at the column's present width, which
// saves holding them twice as the column grows.
func (c *Column) Expect(n int) error {
	data, err := mem.Extend(c.acct, c.v.Data, max(n, c.v.Len)*c.v.Phys.Size())
	c.v.Data = data[:len(c.v.Data)]
	return err
}

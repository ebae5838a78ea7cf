package parquet

import (
	"cmp"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// rowIDs numbers the next n rows.
func (c *cursor) rowIDs(n int) *vec.Vector {
	v := c.ids.Reset(types.Of(types.BigInt), vec.I64, n)
	for i, ids := 0, vec.Data[int64](v); i < len(ids); i++ {
		ids[i] = c.row + int64(i)
	}
	v.Bounds = vec.Between(c.row, c.row+int64(n-1))
	return v
}

// Blocks implements format.BlockFetcher.
func (s *source) Blocks(column int) (groups int) {
	if _, err := s.Types([]int{column}); err != nil || s.Schema()[column].Type.IsNested() {
		return 0
	}
	for f := range s.files {
		groups += len(s.files[f].groups)
	}
	return groups
}

// Fetch implements format.Fetcher.
func (s *source) Fetch(env *flow.Env, columns []int) (format.RowReader, []flow.Domain, error) {
	quiet := *env
	quiet.Report = func(string, string) {}
	f := &fetcher{source: s, env: &quiet, columns: columns, ordered: make([]vec.Buffer, len(columns)), out: make([]*vec.Vector, len(columns))}
	f.found = seq.Map(columns, func(c int) *vec.Column { return vec.NewColumn(env.Mem, s.Schema()[c].Type) })
	return f, make([]flow.Domain, len(columns)), nil
}

// A fetcher scans the row groups that have the rows wanted, each only as far as the last of them.
type fetcher struct {
	*source
	env     *flow.Env
	columns []int
	found   []*vec.Column // in the order of the file
	ordered []vec.Buffer
	out     []*vec.Vector
}

func (f *fetcher) Read(ids []int64) ([]*vec.Vector, error) {
	wanted := slices.Compact(slices.Sorted(slices.Values(ids)))
	places := seq.Map(ids, func(id int64) uint32 { return uint32(before(wanted, id)) })
	groups := seq.Keep(f.morsels(), func(m morsel) bool { return before(wanted, m.first) < before(wanted, m.first+m.group.Rows) })
	return f.out, f.env.Pool.For(len(f.columns), f.env.Pool.Threads(), func(_, i int) error {
		f.found[i].Reset()
		err := f.collect(i, groups, wanted)
		if err == nil {
			f.out[i] = f.ordered[i].Gather(f.found[i].Vector(), places)
		}
		return err
	})
}

// before counts the ids below one.
func before(ids []int64, id int64) int {
	n, _ := slices.BinarySearch(ids, id)
	return n
}

func (f *fetcher) collect(column int, groups []morsel, wanted []int64) error {
	in, err := f.scan(f.env, format.Request{Columns: f.columns[column : column+1]}, groups)
	if err != nil {
		return err
	}
	defer in.Close()
	c, err := in.Cursor()
	if err != nil {
		return err
	}
	defer c.Close()
	var picked vec.Buffer
	for _, m := range groups {
		if _, err := c.Claim(); err != nil {
			return err
		}
		for row := m.first; len(wanted) > 0 && wanted[0] < m.first+m.group.Rows; {
			b, err := c.Next()
			if err := cmp.Or(err, f.env.Ctx.Err()); err != nil {
				return err
			}
			here := wanted[:before(wanted, row+int64(b.Len))]
			if len(here) > 0 {
				rows := seq.Map(here, func(id int64) uint32 { return uint32(id - row) })
				if err := f.found[column].Append(picked.Gather(b.Cols[0], rows)); err != nil {
					return err
				}
			}
			wanted, row = wanted[len(here):], row+int64(b.Len)
		}
	}
	return nil
}

func (f *fetcher) Close() {
	for _, c := range f.found {
		c.Free()
	}
}

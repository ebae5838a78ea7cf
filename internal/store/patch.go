package store

import (
	"maps"
	"slices"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// patch is the values that updates gave to one column in one page of a part. Scans
// lay it over the segment, so an updated row keeps its place. It is immutable.
type patch struct {
	rows   []uint32    // of the part, ascending; there is at least one
	values *vec.Vector // owned; its Bounds are set
}

func newPatch(rows []uint32, values *vec.Vector) *patch {
	if values.Phys.IsInt() {
		if values.Bounds = new(ranger).bounds(values); values.Valid.Count(values.Len) == 0 {
			values.Bounds = noValues
		}
	}
	return &patch{rows, values}
}

func (p *patch) page() int { return int(p.rows[0] >> pageBits) }

func (p *patch) size() int { return 4*len(p.rows) + ownedSize(p.values) }

// over returns p laid over an older patch of its page, which may be nil.
func (p *patch) over(old *patch) *patch {
	if old == nil {
		return p
	}
	n := len(old.rows) + len(p.rows)
	rows, picks := make([]uint32, 0, n), make([]uint32, 0, n)
	for i, j := 0, 0; i < len(old.rows) || j < len(p.rows); {
		if j == len(p.rows) || i < len(old.rows) && old.rows[i] < p.rows[j] {
			rows, picks, i = append(rows, old.rows[i]), append(picks, uint32(i)), i+1
			continue
		}
		if i < len(old.rows) && old.rows[i] == p.rows[j] {
			i++
		}
		rows, picks, j = append(rows, p.rows[j]), append(picks, uint32(len(old.rows)+j)), j+1
	}
	return newPatch(rows, ownRows(concat(old.values, p.values), picks))
}

// since returns what p has that an older patch of its page lacks, or nil. Either may be nil.
func (p *patch) since(old *patch) *patch {
	if p == old || p == nil {
		return nil
	}
	if old == nil {
		return p
	}
	var rows, picks []uint32
	for j, row := range p.rows {
		if i, ok := slices.BinarySearch(old.rows, row); !ok || !sameCell(old.values, i, p.values, j) {
			rows, picks = append(rows, row), append(picks, uint32(j))
		}
	}
	if rows == nil {
		return nil
	}
	return newPatch(rows, ownRows(p.values, picks))
}

// between returns the places of the rows from lo up to hi. The patch may be nil.
func (p *patch) between(lo, hi int) interval {
	if p == nil {
		return interval{}
	}
	from, _ := slices.BinarySearch(p.rows, uint32(lo))
	to, _ := slices.BinarySearch(p.rows, uint32(hi))
	return interval{from, to}
}

// patchPages is the patches of one column, by page; nil where there is none.
type patchPages []*patch

func (list patchPages) page(n int) *patch {
	if n < len(list) {
		return list[n]
	}
	return nil
}

// touches reports whether a row from lo up to hi is patched.
func (list patchPages) touches(lo, hi int) bool {
	for at := lo >> pageBits; at < len(list) && at<<pageBits < hi; at++ {
		if x := list[at].between(lo, hi); x.lo < x.hi {
			return true
		}
	}
	return false
}

// find returns the patch that has a row, or nil, and the row's place in it.
func (list patchPages) find(row int) (*patch, int) {
	if p := list.page(row >> pageBits); p != nil {
		if i, ok := slices.BinarySearch(p.rows, uint32(row)); ok {
			return p, i
		}
	}
	return nil, 0
}

// patches is all that is laid over a part, by column. It is not changed once shared.
type patches map[int]patchPages

// columnPatch is a patch, and the column that it is for.
type columnPatch struct {
	column int
	*patch
}

// with returns the patches with newer ones laid over them.
func (ps patches) with(newer []columnPatch) patches {
	if len(newer) == 0 {
		return ps
	}
	out, copied := patches{}, map[int]bool{}
	maps.Copy(out, ps)
	for _, p := range newer {
		list, at := out[p.column], p.page()
		if !copied[p.column] {
			list, copied[p.column] = slices.Clone(list), true
		}
		list = append(list, make(patchPages, max(0, at+1-len(list)))...)
		list[at], out[p.column] = p.over(list[at]), list
	}
	return out
}

// since lists what must be laid over older patches to give these.
func (ps patches) since(old patches) (newer []columnPatch) {
	if len(ps) == 0 {
		return nil
	}
	for _, column := range slices.Sorted(maps.Keys(ps)) {
		for at, p := range ps[column] {
			if p = p.since(old[column].page(at)); p != nil {
				newer = append(newer, columnPatch{column, p})
			}
		}
	}
	return newer
}

// weight returns the most rows that one column has patched, and the bytes of them all.
func (ps patches) weight() (rows, size int) {
	for _, list := range ps {
		n := 0
		for _, p := range list {
			if p != nil {
				n, size = n+len(p.rows), size+p.size()
			}
		}
		rows = max(rows, n)
	}
	return rows, size
}

// rowsOf returns, ascending, the rows in which any of some columns is patched.
func (ps patches) rowsOf(columns []int) (rows []uint32) {
	for _, column := range columns {
		for _, p := range ps[column] {
			if p != nil {
				rows = append(rows, p.rows...)
			}
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

func encodePatches(e *encoder, list []columnPatch) {
	e.count(len(list))
	for _, p := range list {
		e.count(p.column)
		e.ascending(p.rows)
		e.vector(p.values, 0)
	}
}

// decodePatches reads patches of the rows below limit.
func decodePatches(d *decoder, typs []types.Type, limit int) (list []columnPatch) {
	for range d.items() {
		column, rows := d.upTo(len(typs)-1), d.ascending(limit)
		if d.require(len(rows) > 0 && rows[0]>>pageBits == rows[len(rows)-1]>>pageBits); d.bad {
			return nil
		}
		list = append(list, columnPatch{column, newPatch(rows, d.vector(typs[column], len(rows)))})
	}
	return list
}

// patcher collects new values for some columns of one part, in ascending rows.
type patcher struct {
	columns []int
	done    []columnPatch
	size    int // of done and of the page in hand

	rows   []uint32        // of the page in hand
	values [][]*vec.Vector // likewise, by column
}

// add takes the rows picks of each vector as the values of the given rows.
func (b *patcher) add(rows, picks []uint32, cols []*vec.Vector) {
	if b.values == nil {
		b.values = make([][]*vec.Vector, len(b.columns))
	}
	for len(rows) > 0 {
		page := rows[0] >> pageBits
		if len(b.rows) > 0 && b.rows[0]>>pageBits != page {
			b.flush()
		}
		n, _ := slices.BinarySearch(rows, (page+1)<<pageBits)
		for i, v := range cols {
			v = ownRows(v, picks[:n])
			b.values[i], b.size = append(b.values[i], v), b.size+4*n+ownedSize(v)
		}
		b.rows, rows, picks = append(b.rows, rows[:n]...), rows[n:], picks[n:]
	}
}

// flush ends the page in hand, and returns all the patches so far.
func (b *patcher) flush() []columnPatch {
	for i := 0; len(b.rows) > 0 && i < len(b.columns); i++ {
		b.done = append(b.done, columnPatch{b.columns[i], newPatch(b.rows, concat(b.values[i]...))})
		b.values[i] = nil
	}
	b.rows = nil
	return b.done
}

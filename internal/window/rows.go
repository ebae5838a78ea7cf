package window

import (
	"math"
	"slices"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

// What stands for a row of a sheet when there is none to take.
const (
	noRow      = math.MaxUint32 // the result is NULL
	defaultRow = noRow - 1      // the result is the call's default
)

// picker gathers rows, some of which may be noRow.
type picker struct {
	buf   vec.Buffer
	valid vec.Mask
	out   vec.Vector
}

// pick overwrites rows.
func (p *picker) pick(v *vec.Vector, rows []uint32) *vec.Vector {
	var found vec.Mask
	for i, row := range rows {
		if row >= defaultRow {
			if found == nil {
				found = p.valid.Fill(len(rows), true)
			}
			found.Clear(i)
			rows[i] = 0
		}
	}
	p.out = *p.buf.Gather(v, rows)
	p.out.Valid = p.valid.And(found, p.out.Valid, len(rows))
	return &p.out
}

// rowList is numbers of rows, or a number for each row, as a resource of a sheet.
type rowList []uint32

func (l rowList) free(acct *mem.Account) { mem.Free(acct, l) }

// before returns how many of some ascending rows precede the given one.
func (l rowList) before(row uint32) uint32 {
	n, _ := slices.BinarySearch(l, row)
	return uint32(n)
}

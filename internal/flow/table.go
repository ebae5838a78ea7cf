package flow

import (
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Table is growing columns that keep what their domains guarantee: a column with
// a stream-wide dictionary is held as codes.
type Table struct {
	types   []types.Type
	domains []Domain
	cols    []*vec.Column
	views   []vec.Vector
	vectors []*vec.Vector
	in      vec.Vector
	gather  vec.Buffer
}

// NewTable returns an empty table. There is a domain for each type.
func NewTable(acct *mem.Account, typs []types.Type, domains []Domain) *Table {
	t := &Table{types: typs, domains: domains, views: make([]vec.Vector, len(typs))}
	for i, typ := range typs {
		t.cols, t.vectors = append(t.cols, vec.NewColumn(acct, domains[i].Stored(typ))), append(t.vectors, &t.views[i])
	}
	return t
}

// Stored is the type of what a Table holds for a column of type t.
func (d Domain) Stored(t types.Type) types.Type {
	if d.Dict != nil {
		return types.Of(types.Integer)
	}
	return t
}

// Append copies the given rows of v, or all if rows is nil, to column i. The
// vector may already be in the stored form.
func (t *Table) Append(i int, v *vec.Vector, rows []uint32) error {
	if d := t.domains[i]; d.Dict != nil {
		t.in = *v
		t.in.Type, t.in.Dict, v = d.Stored(v.Type), nil, &t.in
	}
	if rows != nil {
		v = t.gather.Gather(v, rows)
	}
	return t.cols[i].Append(v)
}

// Expect makes room for n rows at the present widths.
func (t *Table) Expect(n int) error {
	for _, c := range t.cols {
		if err := c.Expect(n); err != nil {
			return err
		}
	}
	return nil
}

// ExpectText makes room for so many bytes of text in column i.
func (t *Table) ExpectText(i, size int) error { return t.cols[i].ExpectText(size) }

// Len is the number of rows in the first column.
func (t *Table) Len() int { return t.cols[0].Len() }

// Size is the memory that the rows take, in bytes.
func (t *Table) Size() (size int) {
	for _, c := range t.cols {
		size += c.Size()
	}
	return size
}

// Vectors returns the whole columns, valid until the next change.
func (t *Table) Vectors() []*vec.Vector {
	for i, c := range t.cols {
		v := &t.views[i]
		*v = *c.Vector()
		v.Type, v.Dict, v.Bounds = t.types[i], t.domains[i].Dict, t.domains[i].Bounds
	}
	return t.vectors
}

// Reset empties the table and keeps its storage.
func (t *Table) Reset() {
	for _, c := range t.cols {
		c.Reset()
	}
}

// Free empties the table and gives its storage back.
func (t *Table) Free() {
	for _, c := range t.cols {
		c.Free()
	}
}

package store

import (
	"slices"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A nested column is stored as a BLOB column, in the form of package portable. It is
// packed as rows come in and unpacked as they leave, and nothing between knows of it.

func (s *Spec) isNested(column int) bool { return s.Fields[column].Type.IsNested() }

// checkNested refuses a nested column where the store would have to compare its values.
func (s *Spec) checkNested() error {
	columns := s.PartitionBy
	for _, x := range s.Indexes {
		columns = slices.Concat(columns, x.Columns)
	}
	if k := slices.IndexFunc(columns, s.isNested); k >= 0 {
		f := s.Fields[columns[k]]
		return fault.New(fault.Unsupported, "%q is a %s, which cannot be in a key, an index or PARTITION BY", f.Name, f.Type)
	}
	return nil
}

// flatOnly returns the predicates that zones and indexes can judge.
func (s *Spec) flatOnly(where []format.Predicate) []format.Predicate {
	nested := func(p format.Predicate) bool { return s.isNested(p.Column) }
	if !slices.ContainsFunc(where, nested) {
		return where
	}
	return slices.DeleteFunc(slices.Clone(where), nested)
}

// unpacked returns the types of some columns as the reading gives them, or nil if that is as they are stored.
func (v *Reading) unpacked(columns []int) (typs []types.Type) {
	if v.apart || !slices.ContainsFunc(columns, v.isNested) {
		return nil
	}
	for _, column := range columns {
		typs = append(typs, v.Fields[column].Type)
	}
	return typs
}

// unpackingReader is a fetcher of columns of which some are nested.
type unpackingReader struct {
	format.RowReader
	acct    *mem.Account
	types   []types.Type
	columns []portable.Repacker
}

func (r *unpackingReader) Read(ids []int64) ([]*vec.Vector, error) {
	cols, err := r.RowReader.Read(ids)
	for i := 0; err == nil && i < len(cols); i++ {
		cols[i], err = r.columns[i].As(r.acct, r.types[i], cols[i], nil)
	}
	return cols, err
}

func (r *unpackingReader) Close() {
	for i := range r.columns {
		r.columns[i].Close(r.acct)
	}
	r.RowReader.Close()
}

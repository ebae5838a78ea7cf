package sumac

import (
	"reflect"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Batch is some consecutive rows of a result, held by column.
type Batch struct {
	schema []types.Field
	batch  *vec.Batch
	buf    vec.Buffer
}

// Len is the number of rows.
func (b *Batch) Len() int { return b.batch.Len }

// IsNull reports whether a row of a column, both counted from 0, is NULL.
func (b *Batch) IsNull(column, row int) bool { return b.batch.Cols[column].IsNull(row) }

// Scan copies each column to the slice that its dest points at, reusing the
// slice's storage. Elements convert as by [Rows.Scan], except that NULL gives the
// zero value: see [Batch.IsNull]. A nil dest skips its column.
func (b *Batch) Scan(dest ...any) error {
	return scanColumns(b.schema, dest, func(column int) error {
		v := b.batch.Cols[column]
		if dest[column] == nil || b.copyColumn(dest[column], v) {
			return nil
		}
		p := reflect.ValueOf(dest[column])
		if p.Kind() != reflect.Pointer || p.Elem().Kind() != reflect.Slice {
			return fault.New(fault.Type, "the destination is %T, not a pointer to a slice", dest[column])
		}
		s := p.Elem()
		s.SetLen(0)
		s.Grow(v.Len)
		s.SetLen(v.Len)
		s.Clear()
		for i := range v.Len {
			if !v.IsNull(i) {
				if err := scanValue(s.Index(i).Addr().Interface(), v, i); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// copyColumn handles the destinations that need no check of each value.
func (b *Batch) copyColumn(dest any, v *vec.Vector) bool {
	switch d := dest.(type) {
	case *[]int64:
		if d == nil || !v.Type.IsInteger() || v.Phys > vec.I64 {
			return false
		}
		copySlots(d, b.buf.Convert(v, vec.I64))
	case *[]float64:
		if d == nil || !v.Type.IsFloat() {
			return false
		}
		copySlots(d, b.buf.Convert(v, vec.F64))
	case *[]string:
		if d == nil || !v.Type.IsBytes() {
			return false
		}
		heap := string(v.Heap) // one allocation for the column
		*d = vec.Resize(*d, v.Len)
		for i, s := range vec.Data[vec.Span](v) {
			(*d)[i] = heap[s.Off:][:s.Len]
		}
	default:
		return false
	}
	return true
}

func copySlots[T int64 | float64](dest *[]T, v *vec.Vector) {
	*dest = append((*dest)[:0], vec.Data[T](v)...)
	for i, x := range *dest {
		if !v.Valid.Has(i) {
			(*dest)[i] = 0
		} else if x != x {
			(*dest)[i] = T(vec.NaN)
		}
	}
}

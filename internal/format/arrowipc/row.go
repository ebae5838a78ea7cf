package arrowipc

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Row returns the values in one row of a record batch. It refuses to change any of them.
func Row(batch arrow.RecordBatch, row int) ([]vec.Value, error) {
	leaves := wholeLeaves(batch.Schema())
	values := make([]vec.Value, len(leaves))
	for i, l := range leaves {
		if l.Refusal != "" {
			return nil, fault.New(fault.Type, "%s has no SQL type", l.Refusal)
		}
		var c converter
		err := guard(shortArray, func() error {
			v, err := c.column(&l, types.Type{}, batch, row, 1)
			if err == nil {
				values[i] = v.Value(0)
			}
			return err
		})
		if err == nil && c.cut() {
			err = fault.New(fault.Value, "a time or an interval is finer than a microsecond")
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

package typed

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sumac/sumac/internal/fault"
)

// Place puts an error in a file, and maybe a column. An error that is not the
// engine's own comes from decoding, and so means that the file is damaged.
func Place(err error, title, file, column string) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if e, ok := errors.AsType[*fault.Error](err); ok {
		if e.File != "" {
			return err
		}
		placed := *e
		return placed.In(file, 0, column)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.New(fault.IO, "%w", e.Err).In(file, 0, column)
	}
	return fault.New(fault.Input, "damaged %s data: %v", title, err).In(file, 0, column)
}

// InColumn says which column of a result an error in writing it is about.
func InColumn(err error, name string) error {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Kind == fault.Value {
		return fault.New(fault.Value, "cannot write the column %q: %w", name, err)
	}
	return err
}

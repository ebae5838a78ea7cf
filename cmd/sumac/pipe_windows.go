package main

import (
	"errors"

	"golang.org/x/sys/windows"
)

// isClosedPipe reports whether the reader of our output has gone.
func isClosedPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}

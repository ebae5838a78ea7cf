// Package fault is the one error type of the engine. An error has a kind that
// programs can test, and a place: in the SQL text, in a file, or neither.
package fault

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Kind classifies an error.
type Kind uint8

// The kinds of error.
const (
	Internal    Kind = iota // a bug in the engine
	Syntax                  // SQL that does not parse
	Name                    // an unknown, ambiguous or duplicate name
	Type                    // operands or arguments of the wrong type
	Unsupported             // valid SQL, or a file format, that is refused by name
	Value                   // overflow, a failed cast, division by zero
	Input                   // a malformed, ambiguous or damaged file
	IO                      // the operating system refused
	Memory                  // the memory limit was reached
	Limit                   // another stated limit was passed
	Denied                  // file access is confined
	Constraint              // a row breaks a rule of its table
	Conflict                // another transaction changed the same thing first
	Transaction             // a statement that the state of the transaction does not allow
)

// Error is a failure with its place.
type Error struct {
	Kind   Kind
	Msg    string
	Offset int    // 1-based byte offset in the SQL text; 0 if none
	File   string // empty if none
	Line   int64  // 1-based line of File; 0 if none
	Column string // name of the column in File; empty if none
	Err    error  // the cause, for errors.Is; Msg already describes it
}

// New returns an error with no place. A %w verb records the cause.
func New(kind Kind, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Msg: err.Error(), Err: errors.Unwrap(err)}
}

// At places the error at a 1-based byte offset of the SQL text.
func (e *Error) At(offset int) *Error {
	e.Offset = offset
	return e
}

// In places the error in a file. Line and column may be zero and empty.
func (e *Error) In(file string, line int64, column string) *Error {
	e.File, e.Line, e.Column = file, line, column
	return e
}

// Error gives the place in a file, if any, and the cause. The place in the SQL
// is added by whoever holds the text.
func (e *Error) Error() string {
	if e.File == "" {
		return e.Msg
	}
	var b strings.Builder
	b.WriteString(e.File)
	if e.Line > 0 {
		b.WriteString(", line " + strconv.FormatInt(e.Line, 10))
	}
	if e.Column != "" {
		b.WriteString(", column " + strconv.Quote(e.Column))
	}
	return b.String() + ": " + e.Msg
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Is reports whether err is an Error of the given kind.
func Is(err error, kind Kind) bool {
	var e *Error
	return errors.As(err, &e) && e.Kind == kind
}

// Locate gives err the SQL offset if it is an Error that has no place yet.
func Locate(err error, offset int) error {
	var e *Error
	if !errors.As(err, &e) || e.Offset != 0 || e.File != "" {
		return err
	}
	placed := *e
	return placed.At(offset)
}

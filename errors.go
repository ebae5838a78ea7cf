package sumac

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/session"
)

// ErrClosed is the error of using a [DB], a [Session] or [Rows] after, or during, its Close.
var ErrClosed = session.ErrClosed

// ErrorKind classifies an [Error].
type ErrorKind int

// The kinds of error.
const (
	InternalError    = ErrorKind(fault.Internal)    // a bug in the engine
	SyntaxError      = ErrorKind(fault.Syntax)      // SQL that does not parse
	NameError        = ErrorKind(fault.Name)        // an unknown, ambiguous or duplicate name
	TypeError        = ErrorKind(fault.Type)        // operands or arguments of the wrong type
	UnsupportedError = ErrorKind(fault.Unsupported) // valid SQL, or a file format, that is refused
	ValueError       = ErrorKind(fault.Value)       // overflow, a failed cast, division by zero
	InputError       = ErrorKind(fault.Input)       // a malformed, ambiguous or damaged file
	IOError          = ErrorKind(fault.IO)          // the operating system refused
	MemoryError      = ErrorKind(fault.Memory)      // the memory limit was reached
	LimitError       = ErrorKind(fault.Limit)       // another stated limit was passed
	AccessError      = ErrorKind(fault.Denied)      // see [WithFileAccess], [WithReadOnly] and [WithTables]
	ConstraintError  = ErrorKind(fault.Constraint)  // a row breaks a key or another rule of its table
	ConflictError    = ErrorKind(fault.Conflict)    // another transaction changed the same rows first; try again
	TransactionError = ErrorKind(fault.Transaction) // a statement that the state of the transaction does not allow
)

var kindNames = map[ErrorKind]string{
	InternalError: "InternalError", SyntaxError: "SyntaxError", NameError: "NameError", TypeError: "TypeError",
	UnsupportedError: "UnsupportedError", ValueError: "ValueError", InputError: "InputError", IOError: "IOError",
	MemoryError: "MemoryError", LimitError: "LimitError", AccessError: "AccessError", ConstraintError: "ConstraintError",
	ConflictError: "ConflictError", TransactionError: "TransactionError",
}

// String returns the name of the kind's constant.
func (k ErrorKind) String() string {
	if name, ok := kindNames[k]; ok {
		return name
	}
	return fmt.Sprintf("ErrorKind(%d)", int(k))
}

// Error is a failure and its place. A cancelled statement instead returns its
// context's error as it is.
type Error struct {
	Kind    ErrorKind
	Message string // the cause, without the place

	// The place in the SQL text, counted from 1, the column in characters. Both
	// are 0 if the error has no such place.
	Line, Column int

	// The place in a file, as far as it is known.
	File       string
	FileLine   int64
	FileColumn string

	text  string
	cause error
}

// Error gives the place and the cause, and for a place in the SQL text, two more
// lines that point at it.
func (e *Error) Error() string { return e.text }

// Unwrap returns the error behind this one, such as the operating system's.
func (e *Error) Unwrap() error { return e.cause }

// publicError turns the engine's errors into an Error that points into query.
func publicError(err error, query string) error {
	var f *fault.Error
	if !errors.As(err, &f) {
		return err
	}
	e := &Error{
		Kind: ErrorKind(f.Kind), Message: format.Redact(f.Msg), File: f.File, FileLine: f.Line, FileColumn: f.Column,
		text: printable(format.Redact(err.Error())), cause: f.Err,
	}
	if query == "" || f.Offset < 1 || f.Offset > len(query)+1 {
		return e
	}
	query = format.Redact(query)
	before, after := query[:f.Offset-1], query[f.Offset-1:]
	e.Line = 1 + strings.Count(before, "\n")
	before = before[strings.LastIndexByte(before, '\n')+1:]
	after, _, _ = strings.Cut(after, "\n")
	e.Column = 1 + utf8.RuneCountInString(before)
	e.text += "\n" + pointAt(e.Line, e.Column, before, strings.TrimSuffix(after, "\r"))
	return e
}

// pointAt shows a line of SQL, shortened if long, with a caret where after begins.
func pointAt(line, column int, before, after string) string {
	const keep = 50
	if r := []rune(before); len(r) > keep {
		before = "..." + string(r[len(r)-keep:])
	}
	if r := []rune(after); len(r) > keep {
		after = string(r[:keep]) + "..."
	}
	before = fmt.Sprintf("line %d:%d: %s", line, column, printable(before))
	return before + printable(after) + "\n" + strings.Repeat(" ", uniseg.StringWidth(before)) + "^"
}

// printable keeps text that came from the user from steering a terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case r != '\n' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, s)
}

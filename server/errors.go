package server

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sumac/sumac"
)

// The SQLSTATEs of the server's own errors.
const (
	connectionFailure    = "08006"
	protocolViolation    = "08P01"
	unsupported          = "0A000"
	outOfRange           = "22003"
	invalidDatetime      = "22007"
	datetimeOverflow     = "22008"
	invalidEncoding      = "22021"
	invalidValue         = "22023"
	invalidText          = "22P02"
	invalidBinary        = "22P03"
	badCopyFormat        = "22P04"
	activeTransaction    = "25001"
	readOnlyTransaction  = "25006"
	noTransaction        = "25P01"
	failedTransaction    = "25P02"
	idleTimeout          = "25P03"
	unknownStatement     = "26000"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	unknownPortal        = "34000"
	unknownDatabase      = "3D000"
	syntaxError          = "42601"
	unknownColumn        = "42703"
	duplicatePortal      = "42P03"
	duplicateStatement   = "42P05"
	tooManyConnections   = "53300"
	limitExceeded        = "54000"
	wrongState           = "55000"
	cancelled            = "57014"
	shutdown             = "57P01"
	internalError        = "XX000"
)

// A failure is an error as a client is told of it.
type failure struct {
	code, message string
	fatal         bool   // it ends the connection
	position      int    // in the client's SQL, in characters from 1
	routine       string // by which JDBC knows to prepare a statement again
}

func (f *failure) Error() string { return f.message }

func failed(code, format string, args ...any) *failure {
	return &failure{code: code, message: fmt.Sprintf(format, args...)}
}

func fatal(code, format string, args ...any) *failure {
	return &failure{code: code, message: fmt.Sprintf(format, args...), fatal: true}
}

var (
	errGone      = fatal(connectionFailure, "the client has gone") // nobody is told of this one
	errShutdown  = fatal(shutdown, "the server is shutting down")
	errCancelled = failed(cancelled, "the statement was cancelled at the user's request")
	errTimedOut  = failed(cancelled, "the statement was cancelled at its time limit")
	errAborted   = failed(failedTransaction, "the transaction has failed, and only ROLLBACK can follow")
	errReshaped  = &failure{code: unsupported, routine: "RevalidateCachedQuery",
		message: "the columns of the result have changed since the statement was described; prepare it again, or cast its parameters"}
)

// within returns an error that says first what it is about.
func within(err error, format string, args ...any) *failure {
	f := *failureOf(err)
	f.message = fmt.Sprintf(format, args...) + ": " + f.message
	return &f
}

// A place is a piece of the SQL that a client sent, which is given to the engine by itself.
type place struct {
	source string
	offset int // of the piece, in bytes from 1; 0 for SQL that the server wrote
}

// locate turns an error that points into the piece into one that points into the whole.
func (p place) locate(err error) error {
	e, ok := errors.AsType[*sumac.Error](err)
	if !ok || e.Line == 0 || p.offset == 0 {
		return err
	}
	start := p.offset - 1
	for range e.Line - 1 {
		start += strings.IndexByte(p.source[start:], '\n') + 1
	}
	f := failureOf(err)
	f.position = utf8.RuneCountInString(p.source[:start]) + e.Column
	return f
}

// at points a failure at a byte of some SQL, counted from 1.
func (f *failure) at(source string, offset int) *failure {
	if offset > 0 {
		f.position = utf8.RuneCountInString(source[:min(offset-1, len(source))]) + 1
	}
	return f
}

// states has the SQLSTATE of each kind of error. Programs tell apart more than the kinds do, so
// the first pattern that a message matches decides. Each kind ends with one that matches any.
var states = map[sumac.ErrorKind][]struct{ code, pattern string }{
	sumac.SyntaxError: {{"42803", `^the aggregate \S+ cannot be used in`}, {syntaxError, ""}},
	sumac.NameError: {
		{"42P01", `^(unknown table "|there is no (table|view|sequence) |FROM has no table)`},
		{unknownColumn, `^(unknown column|there is no field)`},
		{"42883", `^(unknown (table function|aggregate)|there is no (function|aggregate|operator))`},
		{"42702", `^column ".*" is ambiguous`},
		{"42803", `^column ".*" must be in GROUP BY`},
		{"42701", `^(column ".*" is named twice|two columns are named|".*" already has a column)`},
		{"42P07", `^(there is already a (table|view|sequence)|index ".*" already exists)`},
		{"42P06", `^there is already a schema`},
		{"42710", `^there is already a`},
		{"3F000", `^there is no schema`},
		{"3B001", `^there is no savepoint`},
		{unknownStatement, `^there is no prepared statement`},
		{"42P02", `^(no value was given|the number of parameters)`},
		{"42P10", `^(ORDER|GROUP) BY \S+ is not a column number`},
		{"42809", `^".*" is a (table|view)`},
		{"42704", ""},
	},
	sumac.TypeError: {
		{"42883", `^(there is no operator|\S+ does not take \()`},
		{syntaxError, `^(INSERT into ".*" needs \d+ columns|the sides of .* have \d+ and \d+ columns)`},
		{"42804", ""},
	},
	sumac.UnsupportedError: {{"42704", `^the (setting|type) \S+ is not supported`}, {unsupported, ""}},
	sumac.ValueError: {
		{"22012", `division by zero`},
		{invalidDatetime, `not a valid (DATE|TIME|INTERVAL)`},
		{"2201B", `^the regular expression is not valid`},
		{"2201W", `^LIMIT cannot be negative`},
		{invalidValue, `is not a (timeout|memory limit|number of threads)|there is no such time zone`},
		{invalidText, `not (a )?valid |invalid JSON|does not spell`},
		{outOfRange, `out of range|overflow|does not fit|too large`},
		{"21000", `more than one row`},
		{"22000", ""},
	},
	sumac.InputError:  {{"22000", ""}},
	sumac.IOError:     {{"58030", ""}},
	sumac.MemoryError: {{"53200", ""}},
	sumac.LimitError:  {{limitExceeded, ""}},
	sumac.AccessError: {{readOnlyTransaction, `^the database is read-only`}, {"55P02", `^the setting \S+ cannot be changed`}, {"42501", ""}},
	sumac.ConstraintError: {
		{"23505", `^the .* allows only one row with`},
		{"23502", `^column ".*" of ".*" is NOT NULL`},
		{"23514", `CHECK`},
		{"21000", `^(ON CONFLICT DO UPDATE|MERGE) would`},
		{"2BP01", `drop that first$|CASCADE$|cannot be dropped`},
		{"23000", ""},
	},
	sumac.ConflictError: {{"40001", ""}},
	sumac.TransactionError: {
		{readOnlyTransaction, `READ ONLY`},
		{activeTransaction, `inside a transaction`},
		{noTransaction, `^there is no transaction`},
		{"25000", ""},
	},
}

// failureOf does not point into the SQL, of which the engine may have seen only a piece.
func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errTimedOut
	case errors.Is(err, context.Canceled): // a statement's own cause has been put in its place
		return errShutdown
	case errors.Is(err, sumac.ErrClosed):
		return fatal(shutdown, "the database has been closed")
	}
	e, ok := errors.AsType[*sumac.Error](err)
	if !ok {
		return failed(internalError, "%v", err)
	}
	f := &failure{code: stateOf(e.Kind, e.Message), message: e.Error()}
	for i := 0; e.Line > 0 && i < 2; i++ { // the client points at the place itself
		f.message = f.message[:strings.LastIndexByte(f.message, '\n')]
	}
	return f
}

func stateOf(kind sumac.ErrorKind, message string) string {
	for _, s := range states[kind] {
		if matches, _ := regexp.MatchString(s.pattern, message); matches {
			return s.code
		}
	}
	return internalError
}

func (f *failure) response(severity string) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: f.code,
		Message: cString(f.message), Position: int32(f.position), Routine: f.routine,
	}
}

// cString makes text fit for a field that a zero byte ends.
func cString(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Sumac answers SQL queries over CSV, JSON, Parquet and Arrow files and stored
// tables, with exact aggregates. Run "sumac --help" for its flags.
//
// The command runs SQL only through the public API, and shares some of the engine's
// helpers for paths, sizes and formats. Results go to standard output and everything
// else to standard error.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sumac/sumac/internal/objstore"
)

// Exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// stopGrace is how long an interrupted command may take to clean up. Only a
// read or write that blocks, as on an idle pipe, outlasts it.
const stopGrace = time.Second

func main() { os.Exit(run(os.Args[1:])) }

// run executes a command line and returns its exit status.
func run(args []string) int {
	// A closed pipe then shows as a write error, so that cleanup still runs.
	signal.Ignore(syscall.SIGPIPE)

	s := new(settings)
	root := newRootCommand(s)
	root.SetArgs(shieldComments(args))
	cmd, err := root.ExecuteC()
	var usage usageError
	switch {
	case err == nil, isClosedPipe(err):
		return 0
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.As(err, &usage), !s.started:
		report(err)
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	default:
		report(err)
		return exitFailed
	}
}

// usageError is a fault of the command line, not of a query.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func report(err error) { fmt.Fprintln(os.Stderr, "error:", printable(err.Error())) }

// stopSignals are an interrupt, a request to terminate and, unless nohup has had it
// ignored, the loss of the terminal.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// interruptible runs work with a context that one of the stopSignals
// cancels. If work then fails to return, the process ends, unless it is still taking
// back what it wrote. A second signal ends that too.
func interruptible(work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		time.Sleep(stopGrace)
		for stop(); objstore.Unsettled.Load() > 0; {
			time.Sleep(stopGrace)
		}
		os.Exit(exitInterrupted)
	})()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		// The interrupt also reaches whatever feeds our input, and the input
		// that it cuts short is no fault of its own.
		return ctx.Err()
	}
	return err
}

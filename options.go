package sumac

import (
	"io"
	"slices"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/session"
)

// Option configures [Open]. Package arrowio has one more, which adds the Arrow
// file format.
type Option func(*session.Config)

// WithThreads sets the number of workers, which may exceed the number of cores.
// The default, and the meaning of 0, is GOMAXPROCS.
func WithThreads(n int) Option { return func(c *session.Config) { c.Threads = n } }

// WithMemory limits the bytes that tables in memory and running statements hold
// together. Work that needs more spills to disk or fails with [MemoryError]. The
// default, and the meaning of 0, is 80% of the machine's or the cgroup's memory.
func WithMemory(bytes int64) Option { return func(c *session.Config) { c.Memory = bytes } }

// WithTempDir sets the folder to spill into. The default is the system's.
func WithTempDir(dir string) Option { return func(c *session.Config) { c.TempDir = dir } }

// WithFolder keeps tables in a folder, where later and concurrent processes find them.
func WithFolder(dir string) Option { return func(c *session.Config) { c.Folder = dir } }

// WithFileAccess confines the files that SQL may read and write to the given
// folders and what is below them, and likewise the files that [DB.Merge] reads.
// With no folders, SQL can name no file. Relative folders are resolved once, by
// [Open]. A URL is allowed only at or below one that is listed here.
// It does not restrict [WithFolder], [WithTempDir], or where [Rows] and
// [States] are written.
func WithFileAccess(folders ...string) Option {
	return func(c *session.Config) { c.Access = format.Access{Confined: true, Folders: slices.Clone(folders)} }
}

// WithStdin sets what FROM stdin reads. By default there is no such table.
func WithStdin(r io.Reader) Option { return func(c *session.Config) { c.Stdin = r } }

// WithNotices has fn told of what is worth knowing but is no error, such as that
// a file was read as Windows-1252. By default notices are dropped. Calls of fn
// come from any goroutine but never overlap, and fn must not use the database.
func WithNotices(fn func(message string)) Option { return func(c *session.Config) { c.Notice = fn } }

// WithProgress has fn told, ten times a second while a statement is open, what
// fraction of its input has been read. It is called as by [WithNotices].
func WithProgress(fn func(fraction float64)) Option {
	return func(c *session.Config) { c.Progress = fn }
}

package sumac

import (
	"io"
	"slices"
	"time"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/session"
)

// Option configures [Open] or [DB.Session]. The packages arrowio, remote and xlsx have
// more, which add formats and URLs.
type Option func(*session.Config)

func configOf(options []Option) (config session.Config) {
	for _, option := range options {
		option(&config)
	}
	return config
}

// WithThreads sets the number of workers, which may exceed the number of cores.
// The default, and the meaning of 0, is GOMAXPROCS. For a session it is a share of the
// database's workers, though each statement always has one.
func WithThreads(n int) Option { return func(c *session.Config) { c.Threads = n } }

// WithMemory limits the bytes that tables in memory and running statements hold
// together. Work that needs more spills to disk or fails with [MemoryError]. The
// default, and the meaning of 0, is 80% of the machine's or the cgroup's memory.
// For a session it limits its statements, TEMP tables and variables, and sets nothing aside.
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

// WithReadOnly refuses every change to tables and definitions with [AccessError], but for TEMP
// ones. A database's folder must exist, and nothing is written to it. COPY TO elsewhere is a
// matter for [WithFileAccess].
func WithReadOnly() Option { return func(c *session.Config) { c.ReadOnly = true } }

// WithTimeout stops each statement that is still running or being read after d, with
// [context.DeadlineExceeded]. The default, and the meaning of 0, is no limit.
func WithTimeout(d time.Duration) Option { return func(c *session.Config) { c.Timeout = d } }

// WithTables limits a session to the named tables, views, sequences and registered data. To it
// the others do not exist, though a listed view or a default may use them. It can change the rows of listed
// tables, but can make, alter and drop only TEMP things of its own. It has no EXPLAIN, and no files
// but those that it is given by [WithFileAccess]. With no names, it sees only what is its own.
func WithTables(names ...string) Option {
	return func(c *session.Config) { c.Tables = append([]string{}, names...) }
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

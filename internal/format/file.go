package format

import (
	"io"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/vec"
)

// File is bytes that a reader may open any number of times: a file on disk, a
// remote object, or a pipe that has been spooled. If they change after the File was
// made, Open or a read fails with an error that says so and has its place.
type File struct {
	Name string // as errors show it
	Size int64
	Open func() (Handle, error)
	// Remote says that each read waits for a network. Open then costs nothing, and
	// closing a Handle, which may be done twice, ends its reads.
	Remote bool
}

// Handle is an open File. It is safe for concurrent reads.
type Handle interface {
	io.ReaderAt
	io.Closer
}

// FileOf returns a File of bytes that someone else keeps open.
func FileOf(name string, data io.ReaderAt, size int64) File {
	return File{Name: name, Size: size, Open: func() (Handle, error) { return unclosed{data}, nil }}
}

type unclosed struct{ io.ReaderAt }

func (unclosed) Close() error { return nil }

// FileCursor is the cursor of a Source that reads a list of Files. No morsel
// spans two of them.
type FileCursor interface {
	flow.Cursor
	// File is the index of the file that the last batch came from.
	File() int
}

// WriteOptions are the choices of a format that states its types. The zero value
// leaves them to the format.
type WriteOptions struct {
	Compression string // in lower case
	GroupRows   int    // in a row group or a record batch
	Sheet       string // the name of a workbook's
	NoHeader    bool   // a workbook has no row of names
}

// Option is a `name = value` argument of a reader or a writer. A list is a
// Value of kind List; a struct such as {'a': 'DATE'} is a list with Keys.
type Option struct {
	Name   string // lower case
	Value  vec.Value
	Keys   []string // of a struct, one for each element of Value.List
	Offset int      // in the SQL text
}

// Package objstore is the one interface to the places where files live: the local
// disk, which is here, and the servers that package remote adds.
//
// Paths are as the user wrote them, with slashes. Errors are placed in their path,
// less any secret in it, and one for a path that does not exist is fs.ErrNotExist.
// Whatever is written appears whole, or not at all.
package objstore

import (
	"context"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
)

// Kind is what a path leads to.
type Kind uint8

// The kinds of entry.
const (
	Unknown Kind = iota // a listing does not say: ask Stat
	Regular
	Folder
	Stream // it can be read only once, in order
)

// Entry describes a path.
type Entry struct {
	Name    string // in a listing: the rest of the path, after the folder
	Kind    Kind
	Size    int64
	Version string                        // of a remote object: it changes whenever the bytes do
	Gzipped bool                          // the server says that it has compressed the bytes
	Open    func() (io.ReadCloser, error) // of a Stream
	info    fs.FileInfo                   // of a local file
}

// Store holds files. It is safe for concurrent use.
type Store interface {
	// Stat follows links.
	Stat(ctx context.Context, path string) (Entry, error)
	// List returns what is in dir, which is empty or ends in a separator. It may leave
	// out names that do not start with prefix. If deep is set, it may return the files
	// at every depth in place of the folders. A link is never a Folder.
	List(ctx context.Context, dir, prefix string, deep bool) ([]Entry, error)
	// File returns a Regular entry as it was when described.
	File(env *flow.Env, path string, e Entry) format.File
	// Create starts a file that will replace whatever is at path.
	Create(env *flow.Env, path string) (Draft, error)
	// Change starts to add files to dir, which need not exist, and to remove some of
	// the files and folders that are directly in it.
	Change(env *flow.Env, dir string, remove []string) (Change, error)
}

// Pending is work that readers see once it is published.
type Pending interface {
	Publish() error
	// Discard undoes whatever was not published. It is always called, and last.
	Discard()
}

// Unsettled counts the uploads and the changes to folders that have not been discarded yet. They
// take many steps to finish or to undo, so a process that is told to stop waits for them.
var Unsettled atomic.Int64

// Draft is a file that is being written.
type Draft interface {
	io.Writer
	Pending
	// Direct reports that this is a device, a pipe or a descriptor, so that what is
	// written cannot be taken back.
	Direct() bool
	// Terminal reports that a person is reading it.
	Terminal() bool
}

// Change is files that are being added to a folder.
type Change interface {
	Pending
	// Create starts a file at a path within the folder. Workers call it concurrently,
	// and close their files before Publish.
	Create(name string) (io.WriteCloser, error)
	// Reuses reports whether a new file may have the path of one that is removed.
	Reuses() bool
}

// Stores is what a database can reach. The zero Stores is the local disk.
type Stores struct {
	Access  format.Access
	Schemes map[string]Store // by lower-case scheme
}

// Of returns the store that holds a path. It does not check Access.
func (s Stores) Of(path string) (Store, error) {
	scheme := format.Scheme(path)
	switch store := s.Schemes[scheme]; {
	case scheme == "":
		return Local{}, nil
	case store != nil:
		return store, nil
	case scheme == "http" || scheme == "https" || scheme == "s3":
		return nil, fault.New(fault.Unsupported, "URLs are not read or written unless the database is opened with remote.WithURLs").In(format.Display(path), 0, "")
	}
	return nil, fault.New(fault.Unsupported, "%s:// URLs are not read or written; only http, https and s3 are", scheme).In(format.Display(path), 0, "")
}

// Close releases the connections of stores that keep any.
func (s Stores) Close() {
	for _, store := range s.Schemes {
		if c, ok := store.(io.Closer); ok {
			_ = c.Close() // nothing is under way
		}
	}
}

// Expand returns path with a leading ~ replaced by the home folder, unless access is confined.
func (s Stores) Expand(path string) string {
	if strings.HasPrefix(path, "~/") && !s.Access.Confined {
		if home, err := os.UserHomeDir(); err == nil {
			return home + path[1:]
		}
	}
	return path
}

// AsFolder returns a path that is not empty with a separator at its end.
func AsFolder(path string) string {
	if os.IsPathSeparator(path[len(path)-1]) {
		return path
	}
	return path + "/"
}

// Changed is the error of a file that is no longer what it was when a statement found it.
func Changed(path string) error {
	return fault.New(fault.IO, "the file changed while it was being read; run the statement again once it is complete").In(format.Display(path), 0, "")
}

package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/states"
)

// NewSink returns a writer of one file of partial states.
type NewSink func(w io.Writer) (format.Sink, error)

// States replaces a file by partial states, or leaves it as it was.
func (x Writer) States(path string, newSink NewSink, rows flow.Stream) error {
	path = x.Files.Expand(path)
	store, err := x.Files.Of(path)
	if err != nil {
		return err
	}
	d, err := store.Create(x.Env, path)
	if err != nil {
		return err
	}
	defer d.Discard()
	sink, err := newSink(d)
	if err == nil {
		_, err = x.Pour(sink, rows)
	}
	if err != nil {
		return err
	}
	return d.Publish()
}

// Shards makes the folder dir, and deals partial states to n files in it by their
// first columns. It keeps the first file, and those of the others that get a group.
func (x Writer) Shards(dir string, n, keys int, newSink NewSink, rows flow.Stream) error {
	dir = x.Files.Expand(dir)
	store, err := x.Files.Of(dir)
	if err != nil {
		return err
	}
	// A shard left by an earlier run would pass for one of this run's.
	if _, err := store.Stat(x.Env.Ctx, dir); err == nil {
		return fault.New(fault.IO, "cannot make a new folder for the shards: %w", fs.ErrExist).In(format.Display(dir), 0, "")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	change, err := store.Change(x.Env, dir, nil)
	if err != nil {
		return err
	}
	defer change.Discard()
	var used func(int) bool
	files, sinks := make([]io.WriteCloser, n), make([]format.Sink, n)
	for i := range sinks {
		sinks[i], err = newSink(writerFunc(func(p []byte) (_ int, err error) {
			if i > 0 && !used(i) {
				return len(p), nil
			}
			if files[i] == nil {
				if files[i], err = change.Create(fmt.Sprintf("%d.part", i)); err != nil {
					return 0, err
				}
			}
			return files[i].Write(p)
		}))
		if err != nil {
			return err
		}
	}
	sink := sinks[0]
	if n > 1 {
		sink, used = states.Shard(sinks, keys)
	}
	_, err = x.Pour(sink, rows)
	for _, f := range files {
		if f != nil {
			if closeErr := f.Close(); err == nil {
				err = closeErr
			}
		}
	}
	if err != nil {
		return err
	}
	return change.Publish()
}

type writerFunc func(p []byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

package files

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/fetch"
	"github.com/sumac/sumac/internal/objstore"
	"github.com/sumac/sumac/internal/seq"
)

// find lists the files that paths name, in the order of their paths.
func (s *source) find(env *flow.Env, paths []string) error {
	if len(paths) == 0 {
		return fault.New(fault.Value, "the list of files is empty")
	}
	for _, path := range paths {
		if err := s.add(env, path); err != nil && (!s.mayLack || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	seq.SortStableFunc(s.files, func(a, b format.File) int {
		return strings.Compare(filepath.ToSlash(a.Name), filepath.ToSlash(b.Name))
	})
	return nil
}

func (s *source) add(env *flow.Env, path string) error {
	switch {
	case path == "":
		return fault.New(fault.Value, "the file name is empty")
	case path == stdinPath && s.config.Stdin != nil:
		return s.addPipe(env, s.config.Stdin)
	}
	path = s.config.Expand(path)
	if err := s.config.Access.Check(path); err != nil {
		return err
	}
	store, err := s.config.Of(path)
	if err != nil {
		return err
	}
	w := newWalker(env, store, s.config.Access)
	w.keepEmpty = s.keepEmpty
	scheme := format.Scheme(path)
	e, err := store.Stat(env.Ctx, path)
	switch {
	case err != nil && isPattern(path) && !strings.HasPrefix(scheme, "http"):
		return s.addMatches(w, path)
	case errors.Is(err, fs.ErrNotExist) && scheme == "":
		return fault.New(fault.IO, "no such file or folder%s%.0w", w.nearest(path), fs.ErrNotExist).In(path, 0, "")
	case err != nil:
		return err
	case e.Kind == objstore.Folder:
		return s.addFolder(w, path)
	case e.Gzipped && IsBinary(cmp.Or(s.format, ByExtension(format.Display(path)))): // text is unpacked as it is read
		e.Open = unpacked(env, store, path, e)
	case e.Kind == objstore.Regular:
		s.files = append(s.files, store.File(env, path, e))
		return nil
	}
	pipe := &Pipe{name: format.Display(path), open: e.Open}
	s.pipes = append(s.pipes, pipe)
	return s.addPipe(env, pipe)
}

// unpacked opens a remote file without the compression that its server has added.
func unpacked(env *flow.Env, store objstore.Store, path string, e objstore.Entry) func() (io.ReadCloser, error) {
	type closing struct {
		io.Reader
		io.Closer
	}
	return func() (packed io.ReadCloser, err error) {
		if e.Kind == objstore.Stream {
			packed, err = e.Open()
		} else {
			var h format.Handle
			h, err = store.File(env, path, e).Open()
			packed = closing{io.NewSectionReader(h, 0, e.Size), h}
		}
		if err != nil {
			return nil, err
		}
		const requestBytes = 2 << 20
		r, err := gzip.NewReader(bufio.NewReaderSize(packed, requestBytes))
		if err != nil {
			_ = packed.Close() // it was only read
			return nil, err
		}
		return closing{r, packed}, nil
	}
}

func (s *source) addPipe(env *flow.Env, p *Pipe) error {
	f, err := p.file(env)
	s.files = append(s.files, f)
	return err
}

func (s *source) addMatches(w *walker, pattern string) error {
	// The walk starts in the last folder that is written out in full.
	dir, _ := filepath.Split(pattern[:strings.IndexAny(pattern, wildcards)])
	if strings.HasSuffix(dir, "://") {
		return fault.New(fault.Unsupported, "the name of a bucket cannot have a wildcard").In(format.Display(pattern), 0, "")
	}
	steps := strings.FieldsFunc(filepath.ToSlash(pattern[len(dir):]), func(r rune) bool { return r == '/' })
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(step, "[!", "[^")
		if _, err := filepath.Match(steps[i], ""); err != nil {
			return fault.New(fault.IO, "no such file, and not a valid pattern").In(format.Display(pattern), 0, "")
		}
	}
	if err := w.walk(pattern, dir, steps); err != nil {
		return err
	}
	if len(w.files) == 0 {
		return fault.New(fault.IO, "no file matches the pattern%s%.0w", w.hint(), fs.ErrNotExist).In(format.Display(pattern), 0, "")
	}
	s.files = append(s.files, w.files...)
	return nil
}

// addFolder takes the data files at any depth. If some have the extension of a
// format, the rest are taken for notes and left out, with a notice, unless they
// have that format's signature: Hive gives its files no extension.
func (s *source) addFolder(w *walker, dir string) error {
	if err := w.walk(dir, objstore.AsFolder(dir), []string{"**"}); err != nil {
		return err
	}
	// Beside other data, a workbook is likelier a report or a note.
	isData := func(name string) bool { return name != "" && name == cmp.Or(s.format, name) }
	others := slices.ContainsFunc(w.files, func(f format.File) bool { return isData(ByExtension(f.Name)) && ByExtension(f.Name) != Workbook })
	var data, rest []format.File
	for _, f := range w.files {
		if isIcebergLog(f.Name[len(dir):]) {
			return tableError(dir, "the folder holds", iceberg)
		}
		if name := ByExtension(f.Name); isData(name) && (name != Workbook || !others) {
			data = append(data, f)
		} else {
			rest = append(rest, f)
		}
	}
	if len(w.files) == 0 {
		return fault.New(fault.IO, "the folder holds no data files%s", w.hint()).In(dir, 0, "")
	}
	signed, rest, err := bySignature(w.env, rest, s.format)
	if err != nil {
		return err
	}
	switch data = append(data, signed...); {
	case len(data) == 0:
		data = rest
	case len(rest) > 0:
		w.env.Notice(fmt.Sprintf("%s: left out %d of %d files for their extension, such as %q", dir, len(rest), len(w.files), rest[0].Name))
	}
	s.files = append(s.files, data...)
	return nil
}

// bySignature picks out the files that have no extension, and are Parquet or Arrow.
func bySignature(env *flow.Env, files []format.File, want string) (signed, rest []format.File, err error) {
	found := make([]bool, len(files))
	err = fetch.Each(env, files, 64, func(i int) error {
		if filepath.Ext(files[i].Name) != "" {
			return nil
		}
		head, err := readHead(files[i])
		name, _ := byMark(head)
		found[i] = (name == Parquet || name == Arrow) && name == cmp.Or(want, name)
		return err
	})
	for i, f := range files {
		if found[i] {
			signed = append(signed, f)
		} else {
			rest = append(rest, f)
		}
	}
	return signed, rest, err
}

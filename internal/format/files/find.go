package files

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
)

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]+://`)

// find lists the files that paths name, in the order of their paths.
func (s *source) find(env *flow.Env, paths []string) error {
	if len(paths) == 0 {
		return fault.New(fault.Value, "the list of files is empty")
	}
	for _, path := range paths {
		if err := s.add(env, path); err != nil {
			return err
		}
	}
	slices.SortStableFunc(s.files, func(a, b format.File) int {
		return strings.Compare(filepath.ToSlash(a.Name), filepath.ToSlash(b.Name))
	})
	return nil
}

func (s *source) add(env *flow.Env, path string) error {
	switch {
	case path == "":
		return fault.New(fault.Value, "the file name is empty")
	case urlScheme.MatchString(path):
		return fault.New(fault.Unsupported, "URLs are not read; download the file, or pipe it to FROM stdin").In(path, 0, "")
	case path == stdinPath && s.config.Stdin != nil:
		return s.addPipe(env, s.config.Stdin)
	case strings.HasPrefix(path, "~/") && !s.config.Access.Confined:
		if home, err := os.UserHomeDir(); err == nil {
			path = home + path[1:]
		}
	}
	if err := s.config.Access.Check(path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil && isPattern(path):
		return s.addMatches(env, path)
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.IO, "no such file or folder%s%.0w", s.nearestFile(path), fs.ErrNotExist).In(path, 0, "")
	case err != nil:
		return ioError(path, err)
	case info.IsDir():
		return s.addFolder(env, path)
	case info.Mode().IsRegular():
		s.files = append(s.files, diskFile(path, info.Size()))
		return nil
	}
	pipe := &Pipe{name: path, open: func() (io.ReadCloser, error) { return os.Open(path) }}
	s.pipes = append(s.pipes, pipe)
	return s.addPipe(env, pipe)
}

func (s *source) addPipe(env *flow.Env, p *Pipe) error {
	f, err := p.file(env)
	s.files = append(s.files, f)
	return err
}

func (s *source) nearestFile(path string) string {
	dir, name := filepath.Split(path)
	if s.config.Access.Check(cmp.Or(dir, ".")) != nil {
		return ""
	}
	entries, _ := os.ReadDir(cmp.Or(dir, ".")) // without them there is just no suggestion
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return fault.Suggest(name, names)
}

func (s *source) addMatches(env *flow.Env, pattern string) error {
	// The walk starts in the last folder that is written out in full.
	dir, _ := filepath.Split(pattern[:strings.IndexAny(pattern, wildcards)])
	steps := strings.FieldsFunc(filepath.ToSlash(pattern[len(dir):]), func(r rune) bool { return r == '/' })
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(step, "[!", "[^")
		if _, err := filepath.Match(steps[i], ""); err != nil {
			return fault.New(fault.IO, "no such file, and not a valid pattern").In(pattern, 0, "")
		}
	}
	w := walker{env: env, access: s.config.Access, seen: map[string]bool{}}
	if err := w.match(dir, steps); err != nil {
		return err
	}
	if len(w.files) == 0 {
		return fault.New(fault.IO, "no file matches the pattern%.0w", fs.ErrNotExist).In(pattern, 0, "")
	}
	s.files = append(s.files, w.files...)
	return nil
}

// addFolder takes the data files at any depth. If some have the extension of a
// format, the rest are taken for notes and left out, with a notice.
func (s *source) addFolder(env *flow.Env, dir string) error {
	w := walker{env: env, access: s.config.Access, seen: map[string]bool{}}
	if err := w.match(asFolder(dir), []string{"**"}); err != nil {
		return err
	}
	var data, rest []format.File
	for _, f := range w.files {
		if table := tableFormat(f.Name[len(dir):]); table != "" {
			return fault.New(fault.Unsupported, "the folder holds %s table, whose files may include deleted rows%s", table, export).In(dir, 0, "")
		}
		if name := byExtension(f.Name); name != "" && name == cmp.Or(s.format, name) {
			data = append(data, f)
		} else {
			rest = append(rest, f)
		}
	}
	switch {
	case len(w.files) == 0:
		return fault.New(fault.IO, "the folder holds no data files").In(dir, 0, "")
	case len(data) == 0:
		data = rest
	case len(rest) > 0:
		env.Notice(fmt.Sprintf("%s: left out %d of %d files for their extension, such as %q", dir, len(rest), len(w.files), rest[0].Name))
	}
	s.files = append(s.files, data...)
	return nil
}

// tableFormat names the kind of table whose log a file within a folder belongs to.
func tableFormat(path string) string {
	switch folder := filepath.Base(filepath.Dir(path)); {
	case folder == "_delta_log":
		return "a Delta Lake"
	case folder == "metadata" && strings.HasSuffix(path, ".metadata.json"):
		return "an Iceberg"
	}
	return ""
}

const wildcards = "*?["

func isPattern(path string) bool { return strings.ContainsAny(path, wildcards) }

func asFolder(path string) string {
	if os.IsPathSeparator(path[len(path)-1]) {
		return path
	}
	return path + "/"
}

// walker collects the regular files that a pattern matches. Paths are joined
// and never cleaned, so they stay as the user wrote them.
type walker struct {
	env    *flow.Env
	access format.Access
	seen   map[string]bool // two ** steps can reach one file twice
	files  []format.File
}

// match follows steps from dir, which is empty or ends in a separator.
func (w *walker) match(dir string, steps []string) error {
	if err := w.env.Ctx.Err(); err != nil {
		return err
	}
	step, rest := steps[0], steps[1:]
	if !isPattern(step) {
		return w.visit(dir+step, rest)
	}
	entries, err := os.ReadDir(cmp.Or(dir, "."))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return ioError(dir, err)
	}
	if step == "**" && len(rest) > 0 {
		if err := w.match(dir, rest); err != nil {
			return err
		}
	}
	for _, e := range entries {
		path := dir + e.Name()
		switch matched, _ := filepath.Match(step, e.Name()); {
		case !matched || isBookkeeping(e.Name()) && step[0] != e.Name()[0]:
		case step == "**" && e.IsDir(): // not a link, which could lead in a circle
			err = w.match(path+"/", steps)
		case step != "**" || len(rest) == 0:
			err = w.visit(path, rest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visit goes on from a path that has matched so far.
func (w *walker) visit(path string, rest []string) error {
	if err := w.access.Check(path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return ioError(path, err)
	case len(rest) > 0 && info.IsDir():
		return w.match(path+"/", rest)
	case len(rest) == 0 && info.Mode().IsRegular() && !w.seen[path]:
		w.seen[path] = true
		w.files = append(w.files, diskFile(path, info.Size()))
	}
	return nil
}

// isBookkeeping reports whether a wildcard should pass over a name: hidden files
// and what cluster jobs leave beside their output. Other names that start with
// an underscore may well be data.
func isBookkeeping(name string) bool {
	switch name {
	case "_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_spark_metadata":
		return true
	}
	return name[0] == '.' || strings.HasPrefix(name, "_committed_") || strings.HasPrefix(name, "_started_")
}

func diskFile(path string, size int64) format.File {
	return format.File{Name: path, Size: size, Open: func() (format.Handle, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, ioError(path, err)
		}
		return f, nil
	}}
}

func ioError(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fault.New(fault.IO, "%w", err).In(path, 0, "")
}

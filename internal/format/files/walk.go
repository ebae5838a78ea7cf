package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/objstore"
)

const wildcards = "*?["

func isPattern(path string) bool { return strings.ContainsAny(path, wildcards) }

// walker collects the regular files that a pattern matches. Paths are joined
// and never cleaned, so they stay as the user wrote them.
type walker struct {
	env       *flow.Env
	store     objstore.Store
	access    format.Access
	listed    map[string][]objstore.Entry // the folders whose every entry is known
	seen      map[string]bool             // two ** steps can reach one file twice
	files     []format.File
	keepEmpty bool
	hidden    []string // passed over, though they are not known to be a tool's own
}

func newWalker(env *flow.Env, store objstore.Store, access format.Access) *walker {
	return &walker{env: env, store: store, access: access, listed: map[string][]objstore.Entry{}, seen: map[string]bool{}}
}

// walk finds the files of the path that the user wrote, which are at steps from dir.
func (w *walker) walk(path, dir string, steps []string) error {
	if err := w.match(dir, steps); err != nil {
		return err
	}
	if err := w.refuseTables(path); err != nil {
		return err
	}
	// Jobs leave empty files for the tasks that had no rows. One with the name of a
	// format that is never empty may also be a write that failed.
	isEmpty := func(f format.File) bool { return f.Size == 0 }
	if !w.keepEmpty && slices.ContainsFunc(w.files, func(f format.File) bool { return !isEmpty(f) }) {
		if i := slices.IndexFunc(w.files, func(f format.File) bool { return isEmpty(f) && IsBinary(ByExtension(f.Name)) }); i >= 0 {
			w.env.Notice(fmt.Sprintf("%s: passed over files of no bytes, such as %q", path, w.files[i].Name))
		}
		w.files = slices.DeleteFunc(w.files, isEmpty)
	}
	if len(w.files) > 0 && len(w.hidden) > 0 {
		w.env.Notice(fmt.Sprintf("%s: passed over %q, as Hadoop does with names that start with _; to read it, start that part of a pattern with _", path, w.hidden[0]))
	}
	return nil
}

// hint says why nothing was found, if that may be for a name that was passed over.
func (w *walker) hint() string {
	if len(w.hidden) == 0 {
		return ""
	}
	return fmt.Sprintf("; %q is passed over unless that part of a pattern starts with _", w.hidden[0])
}

// list returns at least the entries of dir that start with prefix. Asking a server
// for a whole tree at once saves a request for each folder.
func (w *walker) list(dir, prefix string, deep bool) ([]objstore.Entry, error) {
	if entries, ok := w.listed[dir]; ok {
		return entries, nil
	}
	found, err := w.store.List(w.env.Ctx, dir, prefix, deep)
	if err != nil {
		return nil, err
	}
	tree := map[string][]objstore.Entry{dir: nil}
	for _, e := range found {
		parent := dir
		for {
			name, rest, inside := strings.Cut(e.Name, "/")
			if !inside {
				break
			}
			if _, known := tree[parent+name+"/"]; !known {
				tree[parent], tree[parent+name+"/"] = append(tree[parent], objstore.Entry{Name: name, Kind: objstore.Folder}), nil
			}
			parent, e.Name = parent+name+"/", rest
		}
		if e.Name != "" { // otherwise it is an object that marks a folder
			tree[parent] = append(tree[parent], e)
		}
	}
	for folder, entries := range tree {
		if folder != dir || prefix == "" {
			w.listed[folder] = entries
		}
	}
	return tree[dir], nil
}

// match follows steps from dir, which is empty or ends in a separator.
func (w *walker) match(dir string, steps []string) error {
	if err := w.env.Ctx.Err(); err != nil {
		return err
	}
	step, rest := steps[0], steps[1:]
	entries, listed := w.listed[dir]
	if !isPattern(step) && (!listed || format.Scheme(dir) == "") {
		return w.visit(dir+step, objstore.Entry{}, rest)
	}
	if !listed {
		var err error
		entries, err = w.list(dir, step[:strings.IndexAny(step, wildcards+`\`)], step == "**" || len(rest) > 0)
		if errors.Is(err, fs.ErrNotExist) && format.Scheme(dir) == "" {
			return nil
		} else if err != nil {
			return err
		}
	}
	if step == "**" && len(rest) > 0 {
		if err := w.match(dir, rest); err != nil {
			return err
		}
	}
	for _, e := range entries {
		var err error
		switch matched, _ := filepath.Match(step, e.Name); {
		case !matched || w.passesOver(dir, e.Name, step):
		case step == "**" && e.Kind == objstore.Folder: // not a link, which could lead in a circle
			err = w.match(dir+e.Name+"/", steps)
		case step != "**" || len(rest) == 0:
			err = w.visit(dir+e.Name, e, rest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visit goes on from a path that has matched so far.
func (w *walker) visit(path string, e objstore.Entry, rest []string) (err error) {
	if err := w.access.Check(path); err != nil {
		return err
	}
	if e.Kind == objstore.Unknown {
		e, err = w.store.Stat(w.env.Ctx, path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case len(rest) > 0 && e.Kind == objstore.Folder:
		return w.match(path+"/", rest)
	case len(rest) == 0 && e.Kind == objstore.Regular && !w.seen[path]:
		w.seen[path] = true
		w.files = append(w.files, w.store.File(w.env, path, e))
	}
	return nil
}

// passesOver reports whether a wildcard skips a name: one that is hidden from
// Hadoop's readers, or that its tools give to a copy under way or to a folder's marker.
func (w *walker) passesOver(dir, name, step string) bool {
	switch {
	case name == "" || name == "..": // an object store allows any key
		return true
	case IsMarker(name):
		return step[len(step)-1] != name[len(name)-1]
	case strings.HasPrefix(name, "~$"): // Excel's mark of a workbook that is open
		return step[0] != '~'
	case !IsHidden(name) || step[0] == name[0]:
		return false
	case name[0] == '_' && !isBookkeeping(name):
		w.hidden = append(w.hidden, dir+name)
	}
	return true
}

// IsMarker reports whether a name ends as that of a copy under way, or of a folder's marker, does.
func IsMarker(name string) bool {
	return strings.HasSuffix(name, "._COPYING_") || strings.HasSuffix(name, "_$folder$")
}

// IsHidden reports whether the readers of a folder pass over a name in it.
func IsHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// isBookkeeping reports whether a name is one that cluster jobs leave beside their output.
func isBookkeeping(name string) bool {
	return slices.ContainsFunc([]string{
		"_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_spark_metadata", "_committed_", "_started_", "_impala_insert_staging", "_tmp.",
	}, func(start string) bool { return strings.HasPrefix(name, start) })
}

// nearest suggests a name for a path that does not exist.
func (w *walker) nearest(path string) string {
	dir, name := filepath.Split(path)
	if w.access.Check(dir+".") != nil {
		return ""
	}
	entries, _ := w.list(dir, "", false) // without them there is just no suggestion
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return fault.Suggest(name, names)
}

package function

import (
	"path"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
)

func (r *Registry) addPaths() {
	r.bound("parse_path", "(path VARCHAR, [separator VARCHAR]) VARCHAR[]", "the names in a path, after its root if it has one", bindParsePath)
	r.bound("path_join", "(path VARCHAR, ...) VARCHAR", "the parts joined by /, with . and .. resolved", bindPathJoin)
	r.fixed("parse_dirname", "(path VARCHAR, [separator VARCHAR]) VARCHAR", "the path's top folder", expr.Cuts(topFolder))
	r.fixed("parse_dirpath", "(path VARCHAR, [separator VARCHAR]) VARCHAR", "the path without its last name", expr.Cuts(folderOf))
	r.fixed("parse_filename", "(path VARCHAR, [separator VARCHAR]) VARCHAR", "the path's last name", expr.Cuts(func(a *row) string { return fileOf(a.S[0], slashes(a, 1), false) }))
	r.fixed("parse_filename", "(path VARCHAR, without_extension BOOLEAN, [separator VARCHAR]) VARCHAR", "the path's last name, perhaps without its extension",
		expr.Cuts(func(a *row) string { return fileOf(a.S[0], slashes(a, 2), a.N[1] != 0) }))
}

// slashes returns the separators that argument k names. The machine's own would differ between machines.
func slashes(a *row, k int) string {
	switch {
	case a.Count <= k:
	case a.S[k] == "forward_slash" || a.S[k] == "system":
		return "/"
	case a.S[k] == "backslash":
		return `\`
	}
	return `/\`
}

func bindParsePath(s *site) (*expr.Expr, error) {
	if err := s.texts(); err != nil {
		return nil, err
	}
	return s.Apply(textList, &expr.Function{Open: func() expr.Kernel {
		var p pieces
		split := func(_ uint32, a *row) string {
			separators := slashes(a, 1)
			if strings.IndexAny(a.S[0], separators) == 0 {
				p.add(a.S[0][:1])
			}
			for name := range strings.FieldsFuncSeq(a.S[0], func(r rune) bool { return strings.ContainsRune(separators, r) }) {
				p.add(name)
			}
			return ""
		}
		return func(c *call) { p.run(c, split) }
	}})
}

func topFolder(a *row) string {
	if at := strings.IndexAny(a.S[0], slashes(a, 1)); at >= 0 {
		return a.S[0][:max(at, 1)]
	}
	return ""
}

func folderOf(a *row) string {
	at := strings.LastIndexAny(a.S[0], slashes(a, 1))
	if at == 0 && len(a.S[0]) == 1 {
		return a.S[0]
	}
	return a.S[0][:max(at, 0)]
}

func fileOf(path, separators string, bare bool) string {
	name := path[strings.LastIndexAny(path, separators)+1:]
	if dot := strings.LastIndexByte(name, '.'); bare && dot >= 0 {
		return name[:dot]
	}
	return name
}

func bindPathJoin(s *site) (*expr.Expr, error) {
	if err := s.texts(); err != nil {
		return nil, err
	}
	return s.Apply(varchar, &expr.Function{Fails: true, Run: func(c *call) {
		heap, parts := c.Texts(), make([]string, len(c.Args))
		for _, i := range c.Rows() {
			for k := range parts {
				parts[k] = c.Args[k].Texts().At(i)
			}
			if slices.ContainsFunc(parts[1:], func(p string) bool { return path.IsAbs(p) || strings.Contains(p, "://") }) {
				c.Fail(i, "only the first part may be absolute")
				continue
			}
			if scheme, rest, isURL := strings.Cut(parts[0], "://"); isURL {
				heap, parts[0] = append(append(heap, scheme...), "://"...), rest
			}
			heap = append(heap, path.Clean(path.Join(parts...))...)
			if strings.HasSuffix(parts[len(parts)-1], "/") && heap[len(heap)-1] != '/' {
				heap = append(heap, '/')
			}
			heap = c.Put(i, heap)
		}
	}})
}

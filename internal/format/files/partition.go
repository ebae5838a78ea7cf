package files

import (
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// pathColumn is a column that has one value in each file.
type pathColumn struct {
	types.Field
	values []vec.Value
}

// partitionKeys returns a column for each key of the key=value folders that
// files are in. Values are typed as a column of text would be, over all the
// files, since pruning needs their type. The innermost folder of a key wins.
func partitionKeys(files []format.File) []pathColumn {
	type spelled struct {
		name  string
		texts []string
		null  []bool
	}
	var keys []spelled
	for i, f := range files {
		dir, _ := filepath.Split(f.Name)
		for folder := range strings.SplitSeq(filepath.ToSlash(dir), "/") {
			name, text, ok := strings.Cut(folder, "=")
			if !ok || name == "" {
				continue
			}
			name = unescape(name)
			k := slices.IndexFunc(keys, func(k spelled) bool { return strings.EqualFold(k.name, name) })
			if k < 0 {
				k = len(keys)
				keys = append(keys, spelled{name, make([]string, len(files)), slices.Repeat([]bool{true}, len(files))})
			}
			keys[k].texts[i] = unescape(text)
			keys[k].null[i] = text == "" || text == "__HIVE_DEFAULT_PARTITION__"
		}
	}
	columns := make([]pathColumn, len(keys))
	for k, key := range keys {
		columns[k].Name = key.name
		columns[k].Type, columns[k].values = infer.Values(key.texts, key.null)
	}
	return columns
}

// identity is equal for two values of one scalar type just if they are one key.
type identity struct {
	null  bool
	int   wide.Int128
	float float64
	text  string
}

func identityOf(x vec.Value) identity {
	switch {
	case x.Null:
		return identity{null: true}
	case math.IsNaN(x.Float):
		return identity{text: "NaN"}
	case x.Type.Kind == types.Interval:
		return identity{int: x.Period.Length()}
	}
	return identity{int: x.Int, float: x.Float, text: x.Text}
}

// unescape undoes the %XX escapes with which writers keep a value inside one
// folder name. A name that is not validly escaped is taken as it is.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil && plain == strings.ToValidUTF8(plain, "") {
		return plain
	}
	return s
}

// survivors lists the files whose folders do not rule out every row.
func (s *source) survivors(where []format.Predicate) []int {
	var files []int
	for f := range s.files {
		fails := func(p format.Predicate) bool {
			k := s.key(s.fields[p.Column].Name)
			if k == nil {
				return false
			}
			x := k.values[f]
			return !p.MayPass(x, x, x.Null)
		}
		if !slices.ContainsFunc(where, fails) {
			files = append(files, f)
		}
	}
	return files
}

func (s *source) key(name string) *pathColumn {
	for i := range s.keys {
		if strings.EqualFold(s.keys[i].Name, name) {
			return &s.keys[i]
		}
	}
	return nil
}

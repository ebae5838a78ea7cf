package files

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// NullFolder is the value in the name of a folder whose key is NULL.
const NullFolder = "__HIVE_DEFAULT_PARTITION__"

// pathColumn is a column that has one value in each file.
type pathColumn struct {
	types.Field
	values  []vec.Value
	spelled []vec.Value // the same as text
	whyText string
	padded  bool // some number has a leading zero
}

type hiveOptions struct {
	off   bool
	text  bool          // no type is guessed
	types format.Option // NULLs of the types of some keys
}

// partitionKeys returns a column for each key of the key=value folders that files
// are in. They are typed over all the files, since pruning needs their type. The
// innermost folder of a key wins.
func partitionKeys(files []format.File, options hiveOptions) (keys []pathColumn, err error) {
	varchar := types.Of(types.Varchar)
	index := map[string]int{}
	for i, f := range files {
		dir, _ := filepath.Split(f.Name)
		for folder := range strings.SplitSeq(filepath.ToSlash(dir), "/") {
			name, text, ok := strings.Cut(folder, "=")
			if !ok || name == "" || options.off {
				continue
			}
			name = Unescape(name)
			k, known := index[strings.ToLower(name)]
			if !known {
				k, index[strings.ToLower(name)] = len(keys), len(keys)
				keys = append(keys, pathColumn{Field: types.Field{Name: name, Type: varchar}, spelled: slices.Repeat([]vec.Value{vec.NullOf(varchar)}, len(files))})
			}
			if keys[k].spelled[i] = vec.TextOf(Unescape(text)); text == "" || text == NullFolder {
				keys[k].spelled[i] = vec.NullOf(varchar)
			}
		}
	}
	for i, name := range options.types.Keys {
		k, ok := index[strings.ToLower(name)]
		if !ok {
			return nil, fault.New(fault.Name, "hive_types names %q, but no folder has that key%s", name, fault.Suggest(name, slices.Sorted(maps.Keys(index)))).At(options.types.Offset)
		}
		if err := keys[k].cast(files, options.types.Value.List[i].Type); err != nil {
			return nil, err
		}
	}
	for k := range keys {
		if key := &keys[k]; key.values == nil {
			if key.values = key.spelled; !options.text {
				key.guess()
			}
		}
	}
	return keys, nil
}

// cast gives the key the type that the query asked for.
func (k *pathColumn) cast(files []format.File, t types.Type) error {
	k.Type, k.values = t, make([]vec.Value, len(files))
	for i, x := range k.spelled {
		var err error
		switch {
		case x.Null || x.Text == "NULL" && !t.IsBytes():
			k.values[i] = vec.NullOf(t)
		case i > 0 && !k.spelled[i-1].Null && x.Text == k.spelled[i-1].Text:
			k.values[i] = k.values[i-1]
		default:
			k.values[i], err = expr.Convert(x, t)
		}
		if err != nil {
			return fault.New(fault.Input, "the folder's value %q is not the %s that hive_types asks for", x.Text, t).In(files[i].Name, 0, k.Name)
		}
	}
	k.spelled = nil
	return nil
}

// guess types the key as a column of text would be, but only where no two folders
// become one and none loses its value. Writers pad months, days and hours to two
// digits, so those are numbers; a longer one with a leading zero is a code.
func (k *pathColumn) guess() {
	texts, null := make([]string, len(k.spelled)), make([]bool, len(k.spelled))
	for i, x := range k.spelled {
		if texts[i], null[i] = x.Text, x.Null; len(x.Text) == 2 && x.Text[0] == '0' && '0' <= x.Text[1] && x.Text[1] <= '9' {
			texts[i], k.padded = x.Text[1:], true
		}
	}
	t, values := infer.Values(texts, null)
	const remedy = "; give its type with hive_types"
	if k.whyText = "it comes from the names of folders" + remedy; t.Kind == types.Varchar {
		return
	}
	first := map[identity]vec.Value{}
	for i, x := range values {
		spelled := k.spelled[i]
		other, seen := first[identityOf(x)]
		switch {
		// DuckDB has written NULL for a missing key.
		case x.Null && !spelled.Null && (spelled.Text != "NULL" || t.Kind == types.Null):
			k.whyText = fmt.Sprintf("a folder has the value %q%s", spelled.Text, remedy)
			return
		case seen && other.Text != spelled.Text:
			k.whyText = fmt.Sprintf("the folders %q and %q would be one %s%s", other.Text, spelled.Text, t, remedy)
			return
		}
		first[identityOf(x)] = spelled
	}
	k.Type, k.values, k.whyText = t, values, ""
}

// respell makes text again of the padded keys that the query gives to a text function,
// which must see 09 rather than 9.
func (s *source) respell() {
	for i := range s.keys {
		if k := &s.keys[i]; k.padded && s.uses[strings.ToLower(k.Name)]&format.DigitsAsText != 0 {
			k.Type, k.values, k.whyText = types.Of(types.Varchar), k.spelled, "it is a folder's key that the query also uses as text; give its type with hive_types"
		}
	}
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

// Unescape undoes the %XX escapes with which writers keep a value inside one
// folder name. A name that is not validly escaped is taken as it is.
func Unescape(s string) string {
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

package files

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/objstore"
)

// Only its log knows which files of a table format count, so a folder or a pattern
// that reaches into one is refused. A file that is named in full is read.

const iceberg = "an Iceberg"

// TableLogs gives the kind of table that has a folder of each name at its root.
var TableLogs = map[string]string{"_delta_log": "a Delta Lake", ".hoodie": "a Hudi"}

func tableError(path, relation, table string) error {
	return fault.New(fault.Unsupported, "%s %s table, whose files may include deleted rows%s", relation, table, export).In(format.Display(path), 0, "")
}

func isIcebergLog(path string) bool {
	return filepath.Base(filepath.Dir(path)) == "metadata" && strings.HasSuffix(path, ".metadata.json")
}

// refuseTables looks for a log in every folder above the files that were found.
func (w *walker) refuseTables(path string) error {
	looked := map[string]bool{}
	for _, f := range w.files {
		dir, _ := filepath.Split(f.Name)
		if looked[dir] {
			continue
		}
		looked[dir] = true
		if format.Scheme(dir) == "" && (!filepath.IsAbs(dir) || strings.Contains(dir, "..")) {
			// The table's root may be above the working folder.
			if abs, err := filepath.Abs(dir); err == nil {
				dir = objstore.AsFolder(abs)
			}
		}
		for child := ""; dir != "" && !strings.HasSuffix(dir, "://") && TableLogs[child] == "" && !looked[dir+"\x00"+kindOf(child)]; {
			looked[dir+"\x00"+kindOf(child)] = true
			if table := w.tableAt(dir, child); table != "" {
				return tableError(path, "the files are in", table)
			}
			dir, child = filepath.Split(dir[:len(dir)-1])
		}
	}
	return w.env.Ctx.Err()
}

// kindOf tells apart the children of a folder that tableAt treats differently.
func kindOf(child string) string {
	if child == "data" {
		return child
	}
	return ""
}

// tableAt names the kind of table whose root is dir, for files under one of its
// children. A folder that cannot be looked at is taken for none.
func (w *walker) tableAt(dir, child string) string {
	has := func(name string) bool {
		if entries, ok := w.listed[dir]; ok {
			return slices.ContainsFunc(entries, func(e objstore.Entry) bool { return e.Name == name })
		}
		if w.access.Check(dir+name) != nil {
			return false
		}
		e, err := w.store.Stat(w.env.Ctx, dir+name+"/")
		return err == nil && e.Kind == objstore.Folder
	}
	for _, log := range []string{"_delta_log", ".hoodie"} {
		if has(log) {
			return TableLogs[log]
		}
	}
	if child == "data" && has("metadata") {
		entries, _ := w.list(dir+"metadata/", "", false)
		if slices.ContainsFunc(entries, func(e objstore.Entry) bool { return isIcebergLog("metadata/" + e.Name) }) {
			return iceberg
		}
	}
	return ""
}

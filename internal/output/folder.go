package output

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/files"
	"github.com/sumac/sumac/internal/objstore"
)

// What a folder already holds decides whether partitions may be written to it.

// inspect returns the partitions that a folder has, if the options allow for them.
// OVERWRITE removes nothing else, so that a slip in a path cannot cost other files.
func (p *partitioner) inspect(store objstore.Store, path string) (partitions []string, err error) {
	refuse := func(message string, args ...any) ([]string, error) {
		return nil, fault.New(fault.IO, message, args...).In(p.path, 0, "")
	}
	if strings.HasPrefix(format.Scheme(path), "http") {
		return nil, nil // the store refuses to write
	}
	switch e, err := store.Stat(p.Env.Ctx, path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case e.Kind != objstore.Folder:
		return refuse("PARTITION_BY writes a folder, but this is a file")
	}
	if format.Scheme(path) == "" {
		objstore.Recover(path)
	}
	entries, err := store.List(p.Env.Ctx, objstore.AsFolder(path), "", false)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		switch {
		case files.TableLogs[e.Name] != "":
			return refuse("the folder holds %s table, whose log would not know of the new files", files.TableLogs[e.Name])
		case isPassedOver(e):
		case !p.options.Overwrite && !p.options.Append:
			return refuse("the folder is not empty; add OVERWRITE to replace its partitions, or APPEND to add to them")
		case p.options.Overwrite && !isPartition(e):
			return refuse("the folder holds %q, which is not a partition; OVERWRITE replaces only key=value folders", e.Name)
		default:
			partitions = append(partitions, e.Name)
		}
	}
	if p.options.Append {
		err = p.checkLayout(store, objstore.AsFolder(path), entries)
	}
	return partitions, err
}

func isPassedOver(e objstore.Entry) bool {
	return e.Name == "" || files.IsHidden(e.Name) || files.IsMarker(e.Name)
}

func isPartition(e objstore.Entry) bool {
	return e.Kind == objstore.Folder && strings.Contains(e.Name, "=")
}

// checkLayout refuses to add to a folder whose data has other keys or another format, which no
// reader could take as one table. It goes down through the first partition at each level.
func (p *partitioner) checkLayout(store objstore.Store, dir string, entries []objstore.Entry) (err error) {
	refuse := func(message string, args ...any) error {
		return fault.New(fault.IO, message+"; APPEND keeps a folder's layout, and OVERWRITE replaces it", args...).In(p.path, 0, "")
	}
	var have, want []string
	for _, c := range p.keys {
		want = append(want, p.schema[c].Name)
	}
	for err == nil {
		entries = slices.DeleteFunc(entries, isPassedOver)
		i := slices.IndexFunc(entries, isPartition)
		if i < 0 {
			break
		}
		name, _, _ := strings.Cut(entries[i].Name, "=")
		have, dir = append(have, files.Unescape(name)), dir+entries[i].Name+"/"
		entries, err = store.List(p.Env.Ctx, dir, "", false)
	}
	if err != nil {
		return err
	}
	// Hive's files have no extension, so only at the top is one needed to tell data from notes.
	i := slices.IndexFunc(entries, func(e objstore.Entry) bool { return files.ByExtension(e.Name) != "" })
	if i < 0 && (have == nil || len(entries) == 0) {
		want = want[:min(len(want), len(have))]
	}
	switch own := files.ByExtension(p.options.extension()); {
	case have == nil && i >= 0:
		return refuse("the folder holds %q, which is in no partition", entries[i].Name)
	case !slices.EqualFunc(have, want, strings.EqualFold):
		return refuse("the folder is partitioned by (%s), not by (%s)", strings.Join(have, ", "), strings.Join(p.options.PartitionBy, ", "))
	case i >= 0 && files.ByExtension(entries[i].Name) != own:
		return refuse("the folder's files are %s, not %s", files.ByExtension(entries[i].Name), p.options.Format)
	}
	return nil
}

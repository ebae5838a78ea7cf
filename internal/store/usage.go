package store

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// usage is what one table holds, in all its versions that are still in use.
type usage struct {
	table                  string
	mappings, mapped, heap int64
}

func (db *DB) usage() []usage {
	db.mu.Lock()
	defer db.mu.Unlock()
	tables := map[string]*usage{}
	counted, latest := map[*segment]bool{}, map[string]int64{}
	for t := range db.versions {
		name := strings.TrimPrefix(t.Name, statesPrefix)
		u := tables[name]
		if u == nil {
			u = &usage{table: name}
			tables[name] = u
		}
		u.heap += t.shared.acct.Used()
		var edits int64
		for i := range t.parts {
			_, size := t.parts[i].patches.weight()
			edits += int64(size) + t.parts[i].deleted.size()
		}
		latest[name] = max(latest[name], edits) // versions share most of theirs
		for s := range t.segments() {
			if counted[s] {
				continue
			}
			counted[s] = true
			if u.heap += s.memory(); s.file != nil {
				u.mappings++
				u.mapped += int64(alignUp(len(s.file), os.Getpagesize()))
			}
		}
	}
	for name, edits := range latest {
		tables[name].heap += edits
	}
	var rows []usage
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		rows = append(rows, *tables[name])
	}
	return rows
}

// Memory returns the rows of sumac_memory(), as of now.
func (db *DB) Memory() format.Source { return usageSource(db.usage()) }

type usageSource []usage

func (usageSource) Schema() []types.Field {
	count := types.Of(types.BigInt)
	return []types.Field{
		{Name: "table_name", Type: types.Of(types.Varchar)},
		{Name: "mappings", Type: count}, {Name: "mapped_bytes", Type: count}, {Name: "heap_bytes", Type: count},
	}
}

func (s usageSource) Rows() int64 { return int64(len(s)) }

func (s usageSource) Scan(env *flow.Env, req format.Request) (flow.Stream, error) {
	var cols []*vec.Vector
	for _, column := range req.Columns {
		t := s.Schema()[column].Type
		values := make([]vec.Value, len(s))
		for i, u := range s {
			values[i] = [...]vec.Value{vec.TextOf(u.table), vec.IntOf(t, u.mappings), vec.IntOf(t, u.mapped), vec.IntOf(t, u.heap)}[column]
		}
		cols = append(cols, vec.FromValues(t, values))
	}
	return flow.FromVectors(env, cols, len(s), nil, nil), nil
}

func (usageSource) Close() {}

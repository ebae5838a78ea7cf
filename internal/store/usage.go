package store

import (
	"maps"
	"os"
	"slices"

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
	for t := range db.versions {
		if tables[t.Name] == nil {
			tables[t.Name] = &usage{table: t.Name}
		}
		tables[t.Name].heap += t.shared.acct.Used()
	}
	for s := range db.segments {
		u := tables[s.table]
		if u == nil {
			continue // its table is still being made
		}
		u.heap += s.parsed.Load()
		if s.acct != nil {
			u.heap += s.acct.Used()
		}
		for _, d := range s.dicts {
			if d != nil {
				u.heap += d.acct.Used()
			}
		}
		if s.file != nil {
			u.mappings++
			u.mapped += int64(alignUp(len(s.file), os.Getpagesize()))
		}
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

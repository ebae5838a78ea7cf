// Package parquet reads and writes Parquet files, a page at a time.
//
// The schema's structs, bit unpacking and codecs come from libraries. The streaming
// decoders are here, because nothing in a file is believed: every length is
// checked against the bytes that hold it, and what a page expands to is decoded
// a batch at a time.
package parquet

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/format/fetch"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
)

const title = "Parquet"

// file is what the footer says of one file.
type file struct {
	format.File
	leaves []leaf // its columns
	stored []leaf // by chunk
	groups []rowGroup
	orders []columnOrder
	// duckDB puts a whole chunk in one page, and has infinite timestamps of every unit.
	duckDB bool
}

type source struct {
	*typed.Union
	files    []file
	acct     *mem.Account
	reserved atomic.Int64
}

// Open reads the footers of files, and returns them as one source.
func Open(env *flow.Env, files []format.File) (format.Source, error) {
	s := &source{files: make([]file, len(files)), acct: env.Mem}
	columns := make([][]typed.Column, len(files))
	err := fetch.Each(env, files, 8, func(i int) error {
		f := &s.files[i]
		f.File = files[i]
		if err := s.load(f); err != nil {
			return typed.Place(err, title, f.Name, "")
		}
		for _, l := range f.leaves {
			columns[i] = append(columns[i], l.Column)
		}
		return nil
	})
	if err == nil {
		s.Union, err = typed.Unite(files, columns)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.Announce(env)
	return s, nil
}

func (s *source) load(f *file) error {
	data, err := readFooter(f.File)
	if err != nil {
		return err
	}
	const decodedPerByte = 4
	if err := s.acct.Reserve(decodedPerByte * int64(len(data))); err != nil {
		return err
	}
	s.reserved.Add(decodedPerByte * int64(len(data)))
	meta, err := decodeFooter(data)
	if err != nil {
		return fmt.Errorf("the footer does not decode: %w", err)
	}
	if meta.Encryption != nil {
		return errEncrypted
	}
	if f.leaves, f.stored, err = readSchema(meta.Schema); err != nil {
		return err
	}
	chunks := len(f.stored)
	if f.groups = meta.RowGroups; len(meta.ColumnOrders) == chunks {
		f.orders = meta.ColumnOrders
	}
	f.duckDB = bytes.HasPrefix(meta.CreatedBy, []byte("DuckDB"))
	for _, leaves := range [][]leaf{f.leaves, f.stored} {
		setCalendars(leaves, meta.Keys)
		for i := range leaves {
			leaves[i].unit.Endless = f.duckDB
		}
	}
	var rows int64
	for g := range f.groups {
		if err := f.checkGroup(&f.groups[g], chunks); err != nil {
			return fmt.Errorf("row group %d: %w", g, err)
		}
		rows += f.groups[g].Rows
	}
	// Some early writers left the total at zero, and the columns vouch for the groups.
	if rows != meta.Rows && meta.Rows != 0 {
		return fmt.Errorf("the row counts disagree: the footer says %d, and its row groups add up to %d", meta.Rows, rows)
	}
	return nil
}

// checkGroup holds a row group against the schema and the file's size. Counting
// rows reads no page, so this is all that vouches for the count.
func (f *file) checkGroup(g *rowGroup, chunks int) error {
	if len(g.Columns) != chunks || g.Rows < 0 || g.Rows >= flow.Start(1) {
		return fmt.Errorf("%d rows of %d columns, where the schema has %d", g.Rows, len(g.Columns), chunks)
	}
	for _, l := range f.stored {
		if l.Refusal != "" {
			continue
		}
		switch m := &g.Columns[l.chunk].Meta; {
		case g.Rows == 0 && m.Values == 0:
		case g.Columns[l.chunk].Elsewhere:
			return fault.New(fault.Unsupported, "this is a summary of other Parquet files; name those instead")
		case m.Values < g.Rows || m.Values > g.Rows && l.repeated == 0 || m.Type != l.physical:
			return fmt.Errorf("%q has %d values of type %s for %d rows of type %s", l.Name, m.Values, m.Type, g.Rows, l.physical)
		case l.defined == 0 && m.Statistics.Nulls.V > 0:
			return fmt.Errorf("%q cannot be NULL, but has %d NULLs", l.Name, m.Statistics.Nulls.V)
		case m.start() < int64(len(magic)) || m.Size <= 0 || m.Size > f.Size-m.start():
			return fmt.Errorf("%q lies outside the file", l.Name)
		}
	}
	return nil
}

func (s *source) Rows() (rows int64) {
	for _, f := range s.files {
		for _, g := range f.groups {
			rows += g.Rows
		}
	}
	return rows
}

func (s *source) Close() { s.acct.Release(s.reserved.Swap(0)) }

// leaf returns a file's own form of a column, or nil if it lacks it.
func (s *source) leaf(file, column int) *leaf {
	if i := s.Place(file, column); i >= 0 {
		return &s.files[file].leaves[i]
	}
	return nil
}

package parquet

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"
)

type rowGroup struct {
	Columns []columnChunk
	Rows    int64
}

func decodeRowGroup(r *compact) (g rowGroup) {
	// A chunk that is stored in less says nothing of its place.
	const shortestChunk = 8
	for f := r.begin(); r.next(&f, 1, 3); {
		switch f.id {
		case 1:
			n, start := r.structs(f), r.at
			g.Columns = make([]columnChunk, 0, min(n, (len(r.data)-r.at)/shortestChunk))
			for i := 0; i < n && r.err == nil; i++ {
				g.Columns = append(g.Columns, columnChunk{})
				if g.Columns[i].decode(r); r.at-start < shortestChunk*i {
					r.fail(errors.New("columns have no metadata"))
				}
			}
		case 3:
			integer(r, &f, &g.Rows)
		default:
			r.skip(f.kind)
		}
	}
	return g
}

type columnChunk struct {
	Elsewhere bool // in another file
	Meta      chunkMeta
}

func (c *columnChunk) decode(r *compact) {
	for f := r.begin(); r.next(&f); {
		switch f.id {
		case 1:
			c.Elsewhere = len(r.bytes(f)) > 0
		case 3:
			c.Meta.decode(r, f)
		default:
			r.skip(f.kind)
		}
	}
}

type chunkMeta struct {
	Type                   pq.Type
	Codec                  pq.CompressionCodec
	Values, Expanded, Size int64
	Data, Dictionary       int64
	Text                   int64 // the size of a byte array's values, decoded
	Statistics             statistics
}

func (m *chunkMeta) decode(r *compact, outer member) {
	for f := r.enter(outer); r.next(&f, 1, 4, 5, 7, 9); {
		switch f.id {
		case 1:
			integer(r, &f, &m.Type)
		case 4:
			integer(r, &f, &m.Codec)
		case 5:
			integer(r, &f, &m.Values)
		case 6:
			integer(r, &f, &m.Expanded)
		case 7:
			integer(r, &f, &m.Size)
		case 9:
			integer(r, &f, &m.Data)
		case 11:
			integer(r, &f, &m.Dictionary)
		case 12:
			m.Statistics.decode(r, f)
		case 16:
			for f := r.enter(f); r.next(&f); {
				if f.id == 1 {
					integer(r, &f, &m.Text)
				} else {
					r.skip(f.kind)
				}
			}
		default:
			r.skip(f.kind)
		}
	}
}

type statistics struct {
	SignedMin, SignedMax, Min, Max []byte
	Nulls, NaNs                    thrift.Null[int64]
	Distinct                       int64
}

func (s *statistics) decode(r *compact, outer member) {
	for f := r.enter(outer); r.next(&f); {
		switch f.id {
		case 1:
			s.SignedMax = r.bytes(f)
		case 2:
			s.SignedMin = r.bytes(f)
		case 3:
			s.Nulls.Valid = integer(r, &f, &s.Nulls.V)
		case 4:
			integer(r, &f, &s.Distinct)
		case 5:
			s.Max = r.bytes(f)
		case 6:
			s.Min = r.bytes(f)
		case 9:
			s.NaNs.Valid = integer(r, &f, &s.NaNs.V)
		default:
			r.skip(f.kind)
		}
	}
}

// start is the offset of a chunk's first page. Some writers put 0 for a
// dictionary that is absent, or that the data offset points to.
func (m *chunkMeta) start() int64 {
	if m.Dictionary > 0 && (m.Dictionary < m.Data || m.Data == 0) {
		return m.Dictionary
	}
	return m.Data
}

package parquet

import (
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"
)

type pageHeader struct {
	Type           pq.PageType
	Size, Stored   int32
	CRC            thrift.Null[int32]
	V1, Dictionary dataHeader
	V2             dataHeaderV2
}

func (h *pageHeader) decode(r *compact) {
	for f := r.begin(); r.next(&f, 1, 2, 3); {
		switch f.id {
		case 1:
			integer(r, &f, &h.Type)
		case 2:
			integer(r, &f, &h.Size)
		case 3:
			integer(r, &f, &h.Stored)
		case 4:
			h.CRC.Valid = integer(r, &f, &h.CRC.V)
		case 5:
			h.V1.decode(r, f)
		case 7:
			h.Dictionary.decode(r, f)
		case 8:
			h.V2.decode(r, f)
		default:
			r.skip(f.kind)
		}
	}
}

// dataHeader is also the start of a dictionary page's header.
type dataHeader struct {
	Values                    int32
	Encoding, Levels, Repeats pq.Encoding
}

func (h *dataHeader) decode(r *compact, outer member) {
	for f := r.enter(outer); r.next(&f, 1, 2); {
		switch f.id {
		case 1:
			integer(r, &f, &h.Values)
		case 2:
			integer(r, &f, &h.Encoding)
		case 3:
			integer(r, &f, &h.Levels)
		case 4:
			integer(r, &f, &h.Repeats)
		default:
			r.skip(f.kind)
		}
	}
}

type dataHeaderV2 struct {
	Values, Definitions, Repetitions int32
	Encoding                         pq.Encoding
	Uncompressed                     bool
}

func (h *dataHeaderV2) decode(r *compact, outer member) {
	for f := r.enter(outer); r.next(&f, 1, 4, 5, 6); {
		switch f.id {
		case 1:
			integer(r, &f, &h.Values)
		case 4:
			integer(r, &f, &h.Encoding)
		case 5:
			integer(r, &f, &h.Definitions)
		case 6:
			integer(r, &f, &h.Repetitions)
		default:
			h.Uncompressed = h.Uncompressed || f.id == 7 && f.kind == thrift.FALSE
			r.skip(f.kind)
		}
	}
}

package store

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sumac/sumac/internal/types"
)

// The manifest lists the stored tables and their files. Replacing it is the commit.
//
//	header | count | table record ... | count | object ... | checksum of all before it
const manifestMagic = "SUMACMAN"

// tableRecord is a table as the manifest has it.
type tableRecord struct {
	Spec
	indexes []indexSpec
	parts   []partRecord
	encoded []byte
}

// partRecord names a part's files: its data, then the rows and the keys of each
// lookup. A lookup without keys has an empty name for them.
type partRecord struct {
	rows  int
	files []string
}

func encodeManifest(tables []*Table, objects []Object) []byte {
	stored := slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return t.Temp })
	e := encoder{header(manifestMagic)}
	e.count(len(stored))
	for _, t := range stored {
		e.bytes(encodeTable(t))
	}
	objects = slices.DeleteFunc(slices.Clone(objects), func(o Object) bool { return o.Temp })
	e.count(len(objects))
	for i := range objects {
		objects[i].encode(&e)
	}
	e.word(xxh3.Hash(e.buf))
	return e.buf
}

func encodeTable(t *Table) []byte {
	var e encoder
	e.text(t.Name)
	e.count(len(t.Fields))
	for _, f := range t.Fields {
		e.text(f.Name)
		e.typ(f.Type)
	}
	e.count(len(t.PartitionBy))
	for _, column := range t.PartitionBy {
		e.count(column)
	}
	e.count(len(t.indexes))
	for _, x := range t.indexes {
		e.text(x.name)
		e.count(x.column)
	}
	e.count(len(t.parts))
	for _, p := range t.parts {
		e.count(p.data.rows)
		e.text(p.data.name)
		for _, l := range p.lookups {
			e.text(l.rows.name)
			if l.keys == nil {
				e.text("")
			} else {
				e.text(l.keys.name)
			}
		}
	}
	return e.buf
}

func decodeManifest(file []byte, path string) ([]tableRecord, []Object, error) {
	if err := checkHeader(file, manifestMagic, path); err != nil {
		return nil, nil, err
	}
	end := len(file) - 8
	if end < headerSize || xxh3.Hash(file[:end]) != le.Uint64(file[end:]) {
		return nil, nil, damaged(path, "its checksum does not match")
	}
	d := decoder{buf: file[headerSize:end]}
	records := make([]tableRecord, d.items())
	for i := range records {
		inner := decoder{buf: d.bytes()}
		records[i] = decodeTable(&inner)
		d.require(!inner.bad)
	}
	var objects []Object
	if le.Uint16(file[len(manifestMagic):]) > 1 {
		for range d.items() {
			objects = append(objects, decodeObject(&d))
		}
	}
	if d.bad {
		return nil, nil, damaged(path, "its list of tables is malformed")
	}
	return records, objects, nil
}

func decodeTable(d *decoder) tableRecord {
	r := tableRecord{encoded: d.buf}
	r.Name = d.text()
	for range d.items() {
		r.Fields = append(r.Fields, types.Field{Name: d.text(), Type: d.typ()})
	}
	for range d.items() {
		r.PartitionBy = append(r.PartitionBy, d.upTo(len(r.Fields)-1))
	}
	for range d.items() {
		r.indexes = append(r.indexes, indexSpec{name: d.text(), column: d.upTo(len(r.Fields) - 1)})
	}
	for n := d.items(); n > 0 && !d.bad; n-- {
		p := partRecord{rows: d.upTo(maxSegmentRows)}
		for i := range 1 + 2*len(r.indexes) {
			name := d.text()
			d.require(isSegmentName(name) || name == "" && i > 0 && i%2 == 0)
			p.files = append(p.files, name)
		}
		r.parts = append(r.parts, p)
	}
	return r
}

// tableOf returns a held version of the table that r describes: the current one
// if that has not changed. The caller holds db.mu.
func (db *DB) tableOf(r tableRecord) *Table {
	for _, t := range db.tables {
		if !t.Temp && t.Name == r.Name && !t.unopened() && bytes.Equal(encodeTable(t), r.encoded) {
			t.refs++
			return t
		}
	}
	parts, data := make([]part, len(r.parts)), r.shape()
	for i, p := range r.parts {
		parts[i].data = db.mapSegment(r.Name, p.files[0], p.rows, data)
		for j, x := range r.indexes {
			l := lookup{rows: db.mapSegment(r.Name, p.files[1+2*j], p.rows, rowsShape())}
			if keys := p.files[2+2*j]; keys != "" {
				l.keys = db.mapSegment(r.Name, keys, p.rows, keysShape(r.Fields[x.column].Type))
			}
			parts[i].lookups = append(parts[i].lookups, l)
		}
	}
	return db.newTable(r.Spec, r.indexes, parts)
}

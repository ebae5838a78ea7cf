package store

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// A record is a list of steps, each of which sets or drops a table or an object. A
// table is written as its difference from the version before. A checkpoint is a
// record that starts from nothing.

// How a step gives a part.
const (
	samePart   = iota // as it was
	editedPart        // its segments stay
	loosePart
	storedPart
)

// encodeStep writes how the item of a name has changed.
func encodeStep(e *encoder, kind ObjectKind, before, after item) {
	e.count(int(kind))
	if e.flag(after.exists()); !after.exists() {
		e.text(before.text())
		return
	}
	e.text(after.text())
	switch {
	case kind != tableKind:
		after.object.encode(e)
	case before.table == nil:
		encodeTable(e, new(version), &after.table.version)
	default:
		encodeTable(e, &before.table.version, &after.table.version)
	}
}

func encodeTable(e *encoder, before, after *version) {
	redefined := before.defined != after.defined || before.Fields == nil
	if e.flag(redefined); redefined {
		e.word(after.defined)
		after.encode(e)
	}
	e.word(after.content)
	e.word(after.stamp)
	places := make(map[uint64]int, len(before.parts))
	for i := range before.parts {
		places[before.parts[i].id] = i + 1
	}
	e.count(len(after.parts))
	for i := range after.parts {
		p, old := &after.parts[i], new(part)
		if e.count(places[p.id]); places[p.id] > 0 {
			old = &before.parts[places[p.id]-1]
		}
		encodePart(e, old, p, redefined)
	}
}

func encodePart(e *encoder, old, p *part, redefined bool) {
	under := old.patches
	if p.data.stored() && p.data != old.data {
		under = nil // a new segment has taken them in
	}
	patched := p.patches.since(under)
	switch kept := p.data == old.data && !redefined; {
	case kept && p.deleted.count == old.deleted.count && len(patched) == 0:
		e.count(samePart)
		return
	case kept:
		e.count(editedPart)
	case p.data.stored():
		e.count(storedPart)
		e.count(p.data.rows)
		e.text(p.data.name)
		for _, l := range p.lookups {
			e.text(l.rows.fileName())
			e.text(l.keys.fileName())
		}
	default:
		had := 0
		if old.data != nil {
			had = old.data.rows
		}
		e.count(loosePart)
		e.count(p.data.rows - had)
		for _, v := range p.data.loose {
			e.vector(v, had)
		}
	}
	p.deleted.minus(old.deleted).encode(e)
	encodePatches(e, patched)
}

// encodeCheckpoint writes the stored items.
func encodeCheckpoint(items map[name]item) []byte {
	var names []name
	for n, x := range items {
		if !n.temp && x.exists() {
			names = append(names, n)
		}
	}
	var e encoder
	e.count(len(names))
	for _, n := range names {
		encodeStep(&e, n.kind, item{}, items[n])
	}
	return e.buf
}

// replayer applies records to versions, which hold nothing: the files of all but
// the last may be gone. It works with db.mu held.
type replayer struct {
	db      *DB
	whole   bool
	tables  map[name]*version // nil if dropped
	objects map[name]*Object
}

// replay returns the items that some news changes, each with a count.
func (db *DB) replay(news logNews) (map[name]item, error) {
	r := replayer{db: db, whole: news.whole, tables: map[name]*version{}, objects: map[name]*Object{}}
	d := decoder{buf: news.legacy}
	if news.legacy != nil {
		r.legacy(&d)
	}
	for i := 0; i < len(news.records) && !d.bad; i++ {
		d.buf = news.records[i]
		for n := d.items(); n > 0 && !d.bad; n-- {
			r.step(&d)
		}
	}
	if d.bad {
		return nil, damaged(db.folder.path(manifestName), "its list of tables is malformed")
	}
	items := map[name]item{}
	if r.whole {
		for n := range db.current {
			if !n.temp {
				items[n] = item{}
			}
		}
	}
	for n, v := range r.tables {
		switch have := db.current[n].table; {
		case v == nil:
			items[n] = item{}
		case have != nil && have.stamp == v.stamp && !have.unopened():
			delete(items, n)
		default:
			items[n] = item{table: db.newTable(*v)}
		}
	}
	for n, o := range r.objects {
		if items[n] = (item{object: o}); o.equal(db.current[n].object) {
			delete(items, n)
		}
	}
	return items, nil
}

func (r *replayer) step(d *decoder) {
	kind, set, text := ObjectKind(d.upTo(int(SequenceObject))), d.flag(), d.text()
	switch n := nameOf(kind, false, text); {
	case kind != tableKind && set:
		r.objects[n] = decodeObject(d, kind, text)
	case kind != tableKind:
		r.objects[n] = nil
	case !set:
		r.tables[n] = nil
	default:
		before, seen := r.tables[n]
		if t := r.db.current[n].table; !seen && !r.whole && t != nil {
			before = &t.version
		}
		if before == nil {
			before = &version{epoch: new(epoch)}
		}
		r.tables[n] = r.table(d, text, before)
	}
}

func (r *replayer) table(d *decoder, text string, before *version) *version {
	v := *before
	if d.flag() {
		v.defined = d.word()
		v.Spec = decodeSpec(d, text)
	}
	d.require(len(v.Fields) > 0)
	v.content, v.stamp, v.parts = d.word(), d.word(), nil
	for n := d.items(); n > 0 && !d.bad; n-- {
		p := part{id: newPartID()}
		if from := d.upTo(len(before.parts)); from > 0 {
			p = before.parts[from-1]
		}
		r.part(d, &v.Spec, &p)
		v.parts = append(v.parts, p)
	}
	if !d.bad && v.content == before.content {
		r.db.noteMerge(before, &v)
	}
	return &v
}

func (r *replayer) part(d *decoder, spec *Spec, p *part) {
	form := d.upTo(storedPart)
	d.require(p.data == nil || slices.EqualFunc(p.data.types, spec.Fields, func(t types.Type, f types.Field) bool { return t == portable.Packed(f.Type) }))
	switch {
	case d.bad:
	case form == storedPart:
		old := p.data
		if r.files(d, spec, p); old != nil && old.name != p.data.name {
			p.patches = nil
		}
		d.require(old == nil || old.rows == p.data.rows)
	case form == loosePart:
		rows, cols := d.items(), make([]*vec.Vector, len(spec.Fields))
		for i := 0; i < len(cols) && !d.bad; i++ {
			cols[i] = d.vector(portable.Packed(spec.Fields[i].Type), rows)
		}
		if d.require(p.data == nil && rows > 0 || p.data != nil && !p.data.stored()); !d.bad {
			r.db.extend(spec, p, cols)
		}
	default:
		d.require(p.data != nil && len(p.lookups) == len(spec.Indexes))
	}
	if form != samePart && !d.bad {
		p.deleted = p.deleted.union(decodeRowSet(d, p.data.rows))
		p.patches = p.patches.with(decodePatches(d, p.data.types, p.data.rows))
	}
}

// files reads a part's count of rows, and the names of its segments.
func (r *replayer) files(d *decoder, spec *Spec, p *part) {
	rows := d.upTo(maxSegmentRows)
	segmentOf := func(sh shape) *segment {
		name := d.text()
		if d.require(name == "" || isSegmentName(name)); name == "" {
			return nil
		}
		return r.db.storedSegment(name, rows, sh)
	}
	if p.data, p.lookups = segmentOf(spec.shape()), nil; p.data == nil {
		p.data = new(segment)
		d.require(false)
	}
	for i := 0; i < len(spec.Indexes) && !d.bad; i++ {
		keys := keysShape(spec.Fields[spec.Indexes[i].Columns[0]].Type)
		p.lookups = append(p.lookups, lookup{rows: segmentOf(rowsShape()), keys: segmentOf(keys)})
	}
}

// legacy reads the tables of a manifest of version 1.
func (r *replayer) legacy(outer *decoder) {
	for range outer.items() {
		d := &decoder{buf: outer.bytes()}
		sum := xxh3.Hash(d.buf)
		v := &version{Spec: Spec{Name: d.text()}, defined: sum, content: sum, stamp: sum, epoch: new(epoch)}
		for range d.items() {
			v.Fields = append(v.Fields, types.Field{Name: d.text(), Type: d.typ()})
		}
		v.PartitionBy = d.counts(len(v.Fields) - 1)
		for range d.items() {
			v.Indexes = append(v.Indexes, Index{Name: d.text(), Columns: []int{d.upTo(len(v.Fields) - 1)}})
		}
		for n := d.items(); n > 0 && !d.bad; n-- {
			p := part{id: newPartID()}
			r.files(d, &v.Spec, &p)
			v.parts = append(v.parts, p)
		}
		outer.require(!d.bad)
		r.tables[v.name()] = v
	}
}

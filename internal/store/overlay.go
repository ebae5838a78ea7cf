package store

import "github.com/sumac/sumac/internal/vec"

// overlay is a worker's room for laying patches over a batch, which must then be copied.
type overlay struct {
	out, picked, wide vec.Buffer
	identity          []uint32
	places, picks     []uint32 // of the rows of one patch: in the batch, and in the patch
	started           bool
}

func (b *cursorColumn) startOverlay() *overlay {
	if b.overlay == nil {
		b.overlay = new(overlay)
	}
	b.overlay.started = false
	return b.overlay
}

// patchRange patches a vector of consecutive rows.
func (col *scanColumn) patchRange(buf *cursorColumn, v *vec.Vector, first int) (*vec.Vector, error) {
	o := buf.startOverlay()
	for page := first >> pageBits; page<<pageBits < first+v.Len; page++ {
		p := col.patches.page(page)
		x := p.between(first, first+v.Len)
		for i := x.lo; i < x.hi; i++ {
			o.places, o.picks = append(o.places, p.rows[i]-uint32(first)), append(o.picks, uint32(i))
		}
		if err := o.lay(col, v, p); err != nil {
			return nil, err
		}
	}
	return o.result(v), nil
}

// patchRows patches a vector of the given rows.
func (col *scanColumn) patchRows(buf *cursorColumn, v *vec.Vector, rows []uint32) (*vec.Vector, error) {
	o := buf.startOverlay()
	var last *patch
	for place, row := range rows {
		p, i := col.patches.find(int(row))
		if p == nil {
			continue
		}
		if p != last {
			if err := o.lay(col, v, last); err != nil {
				return nil, err
			}
		}
		o.places, o.picks, last = append(o.places, uint32(place)), append(o.picks, uint32(i)), p
	}
	if err := o.lay(col, v, last); err != nil {
		return nil, err
	}
	return o.result(v), nil
}

// lay writes the rows noted of a patch over the copy of v, and forgets them.
func (o *overlay) lay(col *scanColumn, v *vec.Vector, p *patch) error {
	places, picks := o.places, o.picks
	if o.places, o.picks = places[:0], picks[:0]; len(places) == 0 {
		return nil
	}
	if !o.started {
		if o.started = true; len(o.identity) < v.Len {
			o.identity = sequence(0, v.Len)
		}
		resetFor(&o.out, v.Type, col.domain, v.Len)
		if err := scatterRows(&o.out, o.identity[:v.Len], v, &o.wide); err != nil {
			return err
		}
	}
	values := p.values
	if col.domain.Dict != nil {
		codes := vec.Flat(v.Type, vec.I32, col.codes[p])
		codes.Valid, values = p.values.Valid, &codes
	}
	return scatterRows(&o.out, places, o.picked.Gather(values, picks), &o.wide)
}

func (o *overlay) result(v *vec.Vector) *vec.Vector {
	if o.started {
		return o.out.Vector()
	}
	return v
}

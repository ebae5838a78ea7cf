package store

import (
	"slices"
	"strings"
	"unicode"
)

// tableKind stands among the kinds of object for a table.
const tableKind ObjectKind = 0

// name is where a table or an object is in the catalog.
type name struct {
	kind   ObjectKind
	temp   bool
	folded string
	owner  *User
}

// nameOf gives the same name for texts that strings.EqualFold finds equal.
func nameOf(kind ObjectKind, temp bool, text string) name {
	return name{kind, temp, strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, text), nil}
}

func (n name) of(owner *User) name {
	n.owner = owner
	return n
}

func (s *Spec) name() name { return nameOf(tableKind, s.Temp, s.Name).of(s.Owner) }

func (o *Object) name() name { return nameOf(o.Kind, o.Temp, o.Name).of(o.Owner) }

// item is what has a name: a table, an object or, if it was dropped, neither.
type item struct {
	table  *Table
	object *Object
}

func (x item) exists() bool { return x != item{} }

func (x item) text() string {
	if x.table != nil {
		return x.table.Name
	}
	return x.object.Name
}

// entry is an item since the commit that made it. It holds a count of its table.
type entry struct {
	item
	born uint64
}

// pin is a commit that snapshots are reading. An entry that has been replaced is
// kept by the newest pin that can see it, so neither a snapshot nor a commit costs
// more for the tables that it does not touch.
type pin struct {
	commit uint64
	count  int
	kept   map[name]entry
}

// catalog is guarded by db.mu.
type catalog struct {
	commit  uint64
	current map[name]entry
	pins    []*pin // oldest first
}

func (c *catalog) pin() *pin {
	if n := len(c.pins); n == 0 || c.pins[n-1].commit != c.commit {
		c.pins = append(c.pins, &pin{commit: c.commit, kept: map[name]entry{}})
	}
	p := c.pins[len(c.pins)-1]
	p.count++
	return p
}

func (c *catalog) unpin(p *pin) {
	if p.count--; p.count > 0 {
		return
	}
	at := slices.Index(c.pins, p)
	c.pins = slices.Delete(c.pins, at, at+1)
	for n, e := range p.kept {
		c.retire(c.pins[:at], n, e)
	}
}

// retire hands an entry to the last of some pins, unless that is too old to see it.
func (c *catalog) retire(pins []*pin, n name, e entry) {
	if last := len(pins) - 1; last >= 0 && pins[last].commit >= e.born {
		pins[last].kept[n] = e
	} else {
		e.table.release()
	}
}

// install commits some items, whose counts pass to the catalog.
func (c *catalog) install(items map[name]item) {
	c.commit++
	for n, x := range items {
		if old, ok := c.current[n]; ok {
			c.retire(c.pins, n, old)
		}
		if delete(c.current, n); x.exists() {
			c.current[n] = entry{x, c.commit}
		}
	}
}

// at returns what had a name at a pin.
func (c *catalog) at(p *pin, n name) item {
	if e, ok := c.current[n]; ok && e.born <= p.commit {
		return e.item
	}
	for _, newer := range c.pins[slices.Index(c.pins, p):] {
		if e, ok := newer.kept[n]; ok && e.born <= p.commit {
			return e.item
		}
	}
	return item{}
}

// allAt returns every item at a pin.
func (c *catalog) allAt(p *pin) map[name]item {
	all := map[name]item{}
	add := func(entries map[name]entry) {
		for n, e := range entries {
			if e.born <= p.commit {
				all[n] = e.item
			}
		}
	}
	add(c.current)
	for _, newer := range c.pins[slices.Index(c.pins, p):] {
		add(newer.kept)
	}
	return all
}

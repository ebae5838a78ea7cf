package store

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/seq"
)

// Checked is what Check read.
type Checked struct {
	Tables, Files int
	Bytes         int64
}

// Check reads every byte of the database in dir, holds its rows to their keys, and changes nothing.
// Its error
// has a line for each damaged file.
func Check(env *flow.Env, dir string) (Checked, error) {
	f, err := newFolder(dir)
	if err != nil {
		return Checked{}, err
	}
	if err := f.using("read", manifestName, os.O_RDONLY, func(*os.File) error { return nil }); err != nil {
		return Checked{}, err
	}
	db := newDB(f, env.Mem.Budget())
	defer db.Close()
	snapshot, err := db.Snapshot()
	if err != nil {
		return Checked{}, err
	}
	defer snapshot.Close()
	var checked Checked
	var errs []error
	for _, x := range snapshot.items(tableKind) {
		t := snapshot.use(x.table)
		var damage []error
		for s := range t.files() {
			damage = append(damage, s.guard(func() error { return s.check(env) }))
			checked.Files++
			checked.Bytes += int64(len(s.file))
		}
		err := errors.Join(damage...)
		if err == nil {
			err = snapshot.Verify(pool.Guard(func() error { return t.check(env) }))
		}
		if snapshot.forget(); env.Ctx.Err() != nil {
			return checked, env.Ctx.Err()
		}
		checked.Tables, errs = checked.Tables+1, append(errs, err)
	}
	return checked, errors.Join(errs...)
}

// check verifies that the indexes are in order, and that the rows keep the rules.
func (t *Table) check(env *flow.Env) error {
	for i := range t.parts {
		p := &t.parts[i]
		for index := 0; p.data.loose == nil && index < len(t.Indexes); index++ {
			o, err := p.ordering(index, t.Indexes[index].Columns)
			if err == nil {
				err = o.verify(env, p.data)
			}
			if errors.Is(err, errUnordered) {
				return cmp.Or(p.lookups[index].rows, p.data).damaged("it is not in the order of the index %q", t.Indexes[index].Name)
			}
			if err != nil {
				return err
			}
		}
	}
	return t.enforce(env, t.everyRow(), nil)
}

func (s *segment) check(env *flow.Env) error {
	if err := s.load(); err != nil {
		return err
	}
	summed := []extent{{0, headerSize}, {len(s.payload), 0}}
	for i := range s.cols {
		c := &s.cols[i]
		if err := c.check(env); err != nil {
			return err
		}
		summed = append(summed, c.array, c.entries.slots, c.entries.text)
		l, _ := c.chunks() // check has read them
		for chunk := range l.states {
			summed = append(summed, l.states[chunk].slots, l.states[chunk].valid, l.states[chunk].text)
		}
	}
	seq.SortFunc(summed, func(a, b extent) int { return cmp.Compare(a.off, b.off) })
	end := 0
	for _, x := range summed {
		if end < x.off && slices.Max(s.payload[end:x.off]) != 0 {
			return s.damaged("the padding at byte %d is not zero", end)
		}
		end = max(end, x.off+x.size)
	}
	return nil
}

func (c *column) check(env *flow.Env) error {
	for _, b := range c.blocks {
		if err := c.verify(b); err != nil {
			return err
		}
	}
	if _, err := c.extremes(); err != nil {
		return err
	}
	if _, err := c.sums(); err != nil {
		return err
	}
	r, err := c.open()
	if err != nil {
		return err
	}
	r = cmp.Or(r.source, r)
	return env.Pool.For(c.seg.chunks(), env.Pool.Threads(), func(_, chunk int) error {
		_, err := r.state(chunk)
		return err
	})
}

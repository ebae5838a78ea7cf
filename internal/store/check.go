package store

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sumac/sumac/internal/flow"
)

// Checked is what Check read.
type Checked struct {
	Tables, Files int
	Bytes         int64
}

// Check reads every byte of the database in dir, and changes nothing. Its error
// has a line for each damaged file.
func Check(env *flow.Env, dir string) (Checked, error) {
	f, err := newFolder(dir)
	if err != nil {
		return Checked{}, err
	}
	if _, err := f.read(manifestName); err != nil {
		return Checked{}, err
	}
	db := newDB(f, env.Mem.Budget())
	defer db.Close()
	snapshot, err := db.Snapshot()
	if err != nil {
		return Checked{}, err
	}
	defer snapshot.Close()
	checked := Checked{Tables: len(snapshot.tables)}
	var errs []error
	for _, t := range snapshot.tables {
		for s := range t.files() {
			errs = append(errs, s.guard(func() error { return s.check(env) }))
			if err := env.Ctx.Err(); err != nil {
				return checked, err
			}
			checked.Files++
			checked.Bytes += int64(len(s.file))
		}
	}
	return checked, errors.Join(errs...)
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
		summed = append(summed, c.slots, c.entries.slots, c.entries.text)
		states, _ := c.chunks() // check has read them
		for chunk := range states {
			summed = append(summed, states[chunk].valid, states[chunk].text)
		}
	}
	slices.SortFunc(summed, func(a, b extent) int { return cmp.Compare(a.off, b.off) })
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
	return env.Pool.For(c.seg.chunks(), env.Pool.Threads(), func(_, chunk int) error {
		_, err := r.chunk(chunk)
		return err
	})
}

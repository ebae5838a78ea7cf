package window

import (
	"cmp"

	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// A state of the tree's lowest level covers 2^leafBits rows, and one of each
	// further level 2^fanBits states of the level below.
	leafBits, fanBits = 4, 2
	// treeFrom is the shortest frame that is quicker through the tree.
	treeFrom = 4 << leafBits
	// heldRows is about the most rows that a table of values is given at once.
	heldRows = 1 << 16
)

// general is the method that needs only the contract of every aggregate.
type general struct {
	in      *intake
	table   *agg.Table
	holds   bool // the states keep their rows
	slides  bool // frames overlap, so a tree can pay
	tree    tree
	results *vec.Column
	spare   *vec.Column
	last    frame // of the last of the results, if there are any
	cuts    []cut
	slice   vec.Buffer
	ids     [2]uint32
}

func newGeneral(env *flow.Env, in *intake, slides bool) *general {
	t := in.call.Func.Type
	m := &general{in: in, table: in.set.NewTable(), slides: slides, results: vec.NewColumn(env.Mem, t), spare: vec.NewColumn(env.Mem, t)}
	in.table, m.holds = m.table, m.table.HoldsValues()
	return m
}

func (m *general) open(s *Sheet) error {
	m.in.sheet, m.tree = s, nil
	m.results.Reset()
	return nil
}

func (m *general) free() {
	m.table.Free()
	m.results.Free()
	m.spare.Free()
}

func (m *general) over(frames []frame) (*vec.Vector, error) {
	before := m.results
	m.results, m.spare = m.spare, m.results
	m.results.Reset()
	// A frame that many batches share, such as a whole partition, is aggregated once.
	rest := frames
	if n := before.Len(); n > 0 && frames[0] == m.last {
		if err := m.results.Append(m.slice.Slice(before.Vector(), n-1, n)); err != nil {
			return nil, err
		}
		rest = frames[1:]
	}
	m.last = frames[len(frames)-1]
	m.cuts = m.cuts[:0]
	for _, fr := range rest {
		m.cuts = append(m.cuts, cut{fr})
	}
	return m.extend(m.cuts)
}

// overCuts is over for frames with rows left out.
func (m *general) overCuts(cuts []cut) (*vec.Vector, error) {
	m.results.Reset()
	return m.extend(cuts)
}

// extend appends the values of cuts to the results, and returns those.
func (m *general) extend(cuts []cut) (*vec.Vector, error) {
	for len(cuts) > 0 {
		n := 0
		for rows := 0; n < len(cuts) && (rows < heldRows || !m.holds); n++ {
			for _, fr := range cuts[n] {
				rows += int(fr.hi - fr.lo)
			}
		}
		if err := m.aggregate(cuts[:n]); err != nil {
			return nil, err
		}
		cuts = cuts[n:]
	}
	return m.results.Vector(), nil
}

// aggregate is extend for as many as one table takes at once.
func (m *general) aggregate(cuts []cut) error {
	t := m.table
	t.Reset()
	if err := t.Grow(len(cuts)); err != nil {
		return err
	}
	for i := range cuts {
		for _, fr := range cuts[i] {
			if m.holds || !m.slides || fr.hi-fr.lo < treeFrom {
				m.in.add(fr.lo, fr.hi, uint32(i))
			} else if err := m.climb(fr, uint32(i)); err != nil {
				return err
			}
		}
	}
	if err := cmp.Or(m.in.flush(), t.Seal()); err != nil {
		return err
	}
	values, err := t.Finish(0, len(cuts))
	if err != nil {
		return err
	}
	return m.results.Append(values[0])
}

// climb gives a group the rows of a frame: the ragged ends as they are, and the
// rest as the fewest states of the tree.
func (m *general) climb(fr frame, group uint32) (err error) {
	if m.tree == nil {
		if m.tree, err = share(m.in.sheet, m.in.call, "tree", m.buildTree); err != nil {
			return err
		}
	}
	lo, hi := (fr.lo+1<<leafBits-1)>>leafBits, fr.hi>>leafBits
	m.in.add(fr.lo, lo<<leafBits, group)
	m.in.add(hi<<leafBits, fr.hi, group)
	const ragged = 1<<fanBits - 1
	for level := 0; lo < hi; level, lo, hi = level+1, lo>>fanBits, hi>>fanBits {
		for lo < hi && (lo|hi)&ragged != 0 {
			if m.ids = [2]uint32{lo, group}; lo&ragged != 0 {
				lo++
			} else {
				hi--
				m.ids[0] = hi
			}
			if err := m.table.Merge(m.tree[level], m.ids[:1], m.ids[1:]); err != nil {
				return err
			}
		}
	}
	return nil
}

// tree has a sealed table for each level. Rows past its last whole leaf are in none.
type tree []*agg.Table

func (t tree) free(*mem.Account) {
	for _, level := range t {
		level.Free()
	}
}

func (m *general) buildTree() (t tree, err error) {
	in := m.in.sibling()
	for shift := leafBits; err == nil && in.sheet.Len()>>shift > 0; shift += fanBits {
		in.table = in.set.NewTable()
		t = append(t, in.table)
		if err = in.table.Grow(in.sheet.Len() >> shift); err == nil {
			for g := range uint32(in.table.Len()) {
				in.add(g<<shift, (g+1)<<shift, g)
			}
			err = cmp.Or(in.flush(), in.table.Seal())
		}
	}
	if err != nil {
		t.free(in.sheet.env.Mem)
	}
	return t, err
}

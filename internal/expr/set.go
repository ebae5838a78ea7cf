package expr

import (
	"slices"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/vec"
)

// A set is the constants of a long IN list. It is only read once it is made.
type set struct {
	codec   *key.Codec
	table   *hashtable.Table
	hasNull bool
}

func newSet(env *flow.Env, e *Expr) (*set, error) {
	t := e.Args[0].Type
	s := &set{codec: key.New([]key.Column{{Type: t, Domain: flow.Domain{NoNulls: true}}}), table: hashtable.New(env)}
	var values []vec.Value
	for _, a := range e.Args[1:] {
		if s.hasNull = s.hasNull || a.Value.Null; !a.Value.Null {
			values = append(values, a.Value)
		}
	}
	var buf vec.Buffer
	var keyBuf key.Buffer
	for part := range slices.Chunk(values, vec.BatchRows) {
		keys, err := s.codec.Encode(&keyBuf, []*vec.Vector{buf.Values(t, part)}, len(part))
		if err == nil {
			_, err = s.table.Insert(keys)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

var searching = &Function{SeesNulls: true}

func bindIn(s *Site) (*Expr, error) {
	if err := s.makeComparable(); err != nil {
		return nil, err
	}
	return s.Apply(boolean, searching)
}

// Up to these lengths, comparing with each member of a list is faster than hashing.
const (
	shortList     = 16
	shortTextList = 3
)

// prepareLists makes a set of each long list of constants in root.
func (p *Program) prepareLists(root *Expr) (err error) {
	root.Walk(func(e *Expr) bool {
		if e.Name != "in" || p.sets[e] != nil || p.env == nil || err != nil {
			return err == nil
		}
		t, list := e.Args[0].Type, e.Args[1:]
		short := len(list) <= shortTextList || len(list) <= shortList && !t.IsBytes()
		if !short && !slices.ContainsFunc(list, func(a *Expr) bool { return a.Op != OpConst }) && slices.ContainsFunc(list, func(a *Expr) bool { return !a.Value.Null }) {
			p.sets[e], err = newSet(p.env, e)
		}
		return err == nil
	})
	return err
}

func (b *builder) membership(e *Expr, exact bool) predicate {
	if s := b.ev.prog.sets[e]; s != nil {
		return &membership{ev: b.ev, input: b.value(e.Args[0]), set: s}
	}
	defer b.scope()()
	j := &junction{ev: b.ev, or: true, exact: exact}
	for _, a := range e.Args[1:] {
		j.parts = append(j.parts, b.comparison(comparisons["="], e.Args[0], a))
	}
	return j
}

type membership struct {
	*set
	ev               *Evaluator
	input            node
	yes, spare, live vec.Mask
	rows             []uint32
	gathered         vec.Buffer
	column           [1]*vec.Vector
	keys             key.Buffer
	probe            hashtable.Probe
}

func (m *membership) test(sel vec.Mask) (yes, known vec.Mask) {
	n, v := m.ev.batch.Len, m.input.eval(sel)
	yes, known = m.yes.Fill(n, false), Validity(v, &m.spare, n)
	m.rows = m.live.And(sel, known, n).Rows(m.rows, n)
	for rows := range slices.Chunk(m.rows, vec.BatchRows) {
		m.column[0] = m.gathered.Gather(v, rows)
		keys, err := m.codec.Encode(&m.keys, m.column[:], len(rows))
		if err != nil {
			m.ev.abort(err)
			break
		}
		for k, id := range m.table.Find(&m.probe, keys) {
			yes[rows[k]>>6] |= (uint64(id+1) + 1<<32 - 1) >> 32 << (rows[k] & 63) // Absent + 1 is 0
		}
	}
	if m.hasNull {
		return yes, yes
	}
	return yes, known
}

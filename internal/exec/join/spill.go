package join

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/sumac/sumac/internal/exec/sort"
	"github.com/sumac/sumac/internal/exec/spool"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/hashtable"
	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/pool"
	"github.com/sumac/sumac/internal/seq"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const (
	// partitionBits sets how finely a side that spills is cut. Neighbouring partitions are joined together while they fit.
	partitionBits = 12
	// roundsPerShare leaves most of the memory to the readers, and to whatever takes the join's rows.
	roundsPerShare = 8
)

// A hasher hashes some columns of batches, whatever their form and width.
type hasher struct {
	codec *key.Codec
	buf   key.Buffer
	cols  []*vec.Vector
}

func hashCodec(typs []types.Type) *key.Codec {
	return key.New(seq.Map(typs, func(t types.Type) key.Column { return key.Column{Type: t} }))
}

func (h *hasher) hash(b *vec.Batch, columns []int, hashes []uint64) error {
	h.cols = h.cols[:0]
	for _, column := range columns {
		h.cols = append(h.cols, b.Cols[column])
	}
	keys, err := h.codec.Encode(&h.buf, h.cols, b.Len)
	if err == nil {
		hashtable.Hash(hashes, keys)
	}
	return err
}

// partitioned deals the rows of one side out by the hash of their keys.
func partitioned(n *physical.Join, typs []types.Type, column func(physical.Key) int) spool.Spec {
	if len(n.Keys) == 0 {
		return spool.Spec{}
	}
	columns := seq.Map(n.Keys, column)
	return spool.Spec{Partitions: 1 << partitionBits, NewPartitioner: func() spool.Partitioner {
		h := hasher{codec: hashCodec(seq.Pick(typs, columns))}
		return func(b *vec.Batch, partitions []uint64) error {
			err := h.hash(b, columns, partitions)
			for i := range partitions {
				partitions[i] >>= 64 - partitionBits
			}
			return err
		}
	}}
}

// A round is some partitions of both sides, as ranks in their spools. It is one morsel,
// which one worker joins by itself.
type round struct{ buildLo, buildHi, probeLo, probeHi int64 }

// spilled is the stream of a join whose sides are both in spools. Its rows end with their
// position in each side, of which one may be NULL.
type spilled struct {
	*Build
	probeRows *spool.Spool
	info      flow.Info
	rounds    []round
	room      int64 // for the build rows of one round
	next      flow.Counter
}

func (b *Build) probeSpilled(in flow.Stream) (flow.Stream, error) {
	n, env := b.node, b.env
	spec := partitioned(n, n.Probe.Types(), func(k physical.Key) int { return k.Probe })
	spec.Spill = true
	probe, err := spool.Collect(env, in, spec)
	if err != nil {
		return nil, err
	}
	s := &spilled{Build: b, probeRows: probe, room: env.Mem.Share() / int64(roundsPerShare*env.Pool.Threads())}
	const indexBytes = 32
	most := max(1, s.room/2/(b.rows.RowBytes()+indexBytes))
	if env.Tuning.Spill {
		most, s.room = int64(env.Tuning.Morsel()), int64(env.Tuning.Morsel())*indexBytes
	}
	r := round{}
	for p, count := range b.rows.Counts() {
		if r.buildHi > r.buildLo && r.buildHi-r.buildLo+count > most {
			s.rounds, r = append(s.rounds, r), round{r.buildHi, r.buildHi, r.probeHi, r.probeHi}
		}
		r.buildHi, r.probeHi = r.buildHi+count, r.probeHi+probe.Counts()[p]
	}
	s.rounds = append(s.rounds, r)
	env.Report("strategy", fmt.Sprintf("spilled, in %d rounds", len(s.rounds)))

	width := len(n.Types())
	s.info = flow.Info{Types: append(slices.Clone(n.Types()), position, position), Morsels: len(s.rounds), Rows: flow.Unknown}
	var rows flow.Stream = s
	if n.Ordered {
		keys := []logical.SortKey{{Column: width}, {Column: width + 1}}
		if rows, err = sort.Rows(env, s, keys, physical.None, nil); err != nil {
			return nil, err
		}
	}
	return stream.Columns(env, rows, seq.Ints(width)), nil
}

var position = types.Of(types.BigInt)

func (s *spilled) Info() flow.Info { return s.info }

func (s *spilled) Close() { s.probeRows.Close() }

func (s *spilled) Cursor() (flow.Cursor, error) {
	return &roundCursor{spilled: s, build: s.rows.Reader(), probe: s.probeRows.Reader(), stop: func() {}}, nil
}

type roundCursor struct {
	*spilled
	build, probe *spool.Reader
	pull         func() (*vec.Batch, bool)
	stop         func()
	failed       error
	pos          flow.Position
	seen         []uint64 // by rank in the round: the probe rows that some block has matched
	nulls, mark  vec.Buffer
	out          vec.Batch
}

// errStopped unwinds a round whose rows are no longer wanted.
var errStopped = errors.New("the round was stopped")

func (c *roundCursor) Claim() (int, error) {
	c.stop()
	m := c.next.Claim(len(c.rounds))
	if c.pos.Start(m); m != flow.Done {
		c.pull, c.stop = iter.Pull(func(yield func(*vec.Batch) bool) {
			c.failed = pool.Guard(func() error { return c.run(c.rounds[m], yield) })
		})
	}
	return m, nil
}

func (c *roundCursor) Next() (*vec.Batch, error) {
	b, ok := c.pull()
	if !ok {
		return nil, c.failed
	}
	b.Pos = c.pos.Advance(b.Len)
	return b, nil
}

func (c *roundCursor) Close() {
	c.stop()
	c.build.Close()
	c.probe.Close()
	mem.Free(c.env.Mem, c.seen)
}

// run joins one round. If its build rows do not fit, as when they all have one key, it goes by
// blocks: each is probed by all the probe rows, and a last pass gives what depends on all of them.
func (c *roundCursor) run(r round, yield func(*vec.Batch) bool) error {
	if err := c.build.Open(r.buildLo, r.buildHi); err != nil {
		return err
	}
	n, info := c.node, withPositions(c.rows.Info())
	block := flow.NewTable(c.env.Mem, info.Types, info.Domains)
	defer block.Free()
	kind, blocks := n.Kind, false
	for left := r.buildHi - r.buildLo; ; block.Reset() {
		if err := c.load(block); err != nil {
			return err
		}
		if left -= int64(block.Len()); left > 0 && !blocks && !n.Flipped {
			var err error
			if c.seen, err = mem.Grow(c.env.Mem, c.seen[:0], vec.Words(int(r.probeHi-r.probeLo))); err != nil {
				return err
			}
			kind, blocks = matchesOnly[n.Kind], true
		}
		err := c.join(r, kind, block, nil, func(b *vec.Batch, ranks *vec.Vector) bool {
			for i := 0; blocks && i < b.Len; i++ {
				if b.Sel.Has(i) && !ranks.IsNull(i) {
					vec.Mask(c.seen).Set(int(ranks.Int64(i) - r.probeLo))
				}
			}
			return blocks && !kind.Pairs() || yield(b)
		})
		if err != nil || left == 0 && !blocks {
			return err
		}
		if left == 0 {
			block.Reset()
			return c.finishBlocks(r, block, yield)
		}
	}
}

// matchesOnly gives, for each kind of join, the one that leaves out unmatched probe rows.
var matchesOnly = [...]logical.JoinKind{
	logical.Inner: logical.Inner, logical.Left: logical.Inner, logical.Right: logical.Right, logical.Full: logical.Right,
	logical.Semi: logical.Semi, logical.Anti: logical.Semi, logical.Mark: logical.Semi,
}

// finishBlocks gives the probe rows that are settled once every block has been seen, by joining them to no rows.
func (c *roundCursor) finishBlocks(r round, empty *flow.Table, yield func(*vec.Batch) bool) error {
	kind, seen := c.node.Kind, func(rank int64) bool { return vec.Mask(c.seen).Has(int(rank - r.probeLo)) }
	wanted := func(rank int64) bool { return !seen(rank) }
	switch kind {
	case logical.Inner, logical.Right:
		return nil
	case logical.Semi:
		kind, wanted = logical.Anti, seen
	case logical.Mark:
		wanted = nil
	}
	return c.join(r, kind, empty, wanted, func(b *vec.Batch, ranks *vec.Vector) bool {
		if kind == logical.Mark {
			found := make(vec.Mask, vec.Words(b.Len))
			for i := range b.Len {
				if b.Sel.Has(i) && seen(ranks.Int64(i)) {
					found.Set(i)
				}
			}
			b.Cols[len(b.Cols)-3] = truth(&c.mark, found, b.Len)
		}
		return yield(b)
	})
}

func withPositions(info flow.Info) flow.Info {
	info.Types, info.Domains = append(slices.Clone(info.Types), position), append(slices.Clone(info.Domains), flow.Domain{NoNulls: true})
	return info
}

// load reads build rows until there is no more room. The nearest row of an ASOF join
// could be in any block, so that takes them all.
func (c *roundCursor) load(block *flow.Table) error {
	var rows []uint32
	for int64(block.Size()) < c.room || c.node.AsOf != nil {
		b, err := c.build.Next()
		if b == nil {
			return err
		}
		rows = b.Sel.Rows(rows, b.Len)
		for i, v := range b.Cols {
			if err := block.Append(i, v, rows); fault.Is(err, fault.Memory) && c.node.AsOf != nil {
				return fault.New(fault.Memory, "the right rows of one key of an ASOF join must fit in memory: %w", err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// join passes the round's probe rows, or those wanted, over one block. It gives emit
// each batch of the output, and the ranks of its probe rows.
func (c *roundCursor) join(r round, kind logical.JoinKind, block *flow.Table, wanted func(rank int64) bool, emit func(*vec.Batch, *vec.Vector) bool) error {
	n := *c.node
	probeWidth, buildWidth := len(n.Probe.Types()), len(n.Build.Types())
	if n.Kind, n.Ordered = kind, false; !n.Flipped {
		n.ProbeOut = append(slices.Clone(n.ProbeOut), probeWidth, probeWidth+1)
	}
	if n.Flipped || kind.Pairs() {
		n.BuildOut = append(slices.Clone(n.BuildOut), buildWidth)
	}
	env, info := *c.env, withPositions(c.rows.Info())
	env.Pool, info.Rows = pool.New(env.Ctx, 1), int64(block.Len())
	j, err := newJoiner(&env, 1, &n, info, block.Vectors(), nil)
	defer j.table.free()
	if err == nil {
		err = c.probe.Open(r.probeLo, r.probeHi)
	}
	if err != nil {
		return err
	}
	probe := withPositions(withPositions(c.probeRows.Info()))
	probe.Morsels = 1
	rows, err := j.probe(&rankedRows{info: probe, reader: c.probe, wanted: wanted})
	if err != nil {
		return err
	}
	defer rows.Close()
	return flow.Drain(&env, rows, func(_ int, b *vec.Batch) error {
		null := c.nulls.Nulls(position, b.Len)
		probePos, ranks, buildPos := null, null, null
		own, rest := b.Cols[:len(c.node.ProbeOut)], b.Cols[len(n.ProbeOut):]
		if !n.Flipped {
			probePos, ranks = b.Cols[len(own)], b.Cols[len(own)+1]
		}
		c.out = vec.Batch{Cols: append(append(c.out.Cols[:0], own...), rest[:len(c.node.BuildOut)]...), Len: b.Len, Sel: b.Sel}
		if len(n.BuildOut) > len(c.node.BuildOut) {
			buildPos = rest[len(c.node.BuildOut)]
		}
		if c.out.Cols = append(append(c.out.Cols, rest[len(n.BuildOut):]...), probePos, buildPos); !emit(&c.out, ranks) {
			return errStopped
		}
		return nil
	})
}

// rankedRows is a stream of one morsel: what a reader has open, with each row's rank appended.
type rankedRows struct {
	info   flow.Info
	reader *spool.Reader
	wanted func(rank int64) bool // nil for all
	next   flow.Counter
	ranks  vec.Buffer
	sel    vec.Mask
	out    vec.Batch
}

func (r *rankedRows) Info() flow.Info              { return r.info }
func (r *rankedRows) Cursor() (flow.Cursor, error) { return r, nil }
func (r *rankedRows) Claim() (int, error)          { return r.next.Claim(1), nil }
func (r *rankedRows) Close()                       {}

func (r *rankedRows) Next() (*vec.Batch, error) {
	b, err := r.reader.Next()
	if b == nil {
		return nil, err
	}
	r.out = vec.Batch{Cols: append(append(r.out.Cols[:0], b.Cols...), stream.Count(&r.ranks, position, b.Pos, 1, b.Len)), Len: b.Len, Sel: b.Sel, Pos: b.Pos}
	if r.wanted != nil {
		r.out.Sel = r.sel.Fill(b.Len, false)
		for i := range b.Len {
			if b.Sel.Has(i) && r.wanted(b.Pos+int64(i)) {
				r.sel.Set(i)
			}
		}
	}
	return &r.out, nil
}

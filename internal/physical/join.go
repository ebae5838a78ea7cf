package physical

import (
	"slices"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/seq"
)

// joinKeys is a join, and for each of its keys the identity of the build's column.
type joinKeys struct {
	join  *Join
	build []int
}

func (v visit) join(n *logical.Join) placed {
	j := &Join{Kind: n.Kind, Ordered: n.Order != logical.Unordered}
	probeSide, buildSide := n.Left, n.Right
	if n.BuildLeft {
		probeSide, buildSide, j.Flipped = n.Right, n.Left, !n.Kind.Pairs()
		if n.Kind == logical.Left || n.Kind == logical.Right {
			j.Kind = logical.Left + logical.Right - n.Kind
		}
	}
	inBuild := logical.Defined(buildSide)
	var guard, residual []*expr.Expr
	for _, cond := range n.Conds {
		c := logical.Across(cond, inBuild.Lacks, inBuild.Has)
		columns := c.Op != "" && c.Left.Op == expr.OpColumn && c.Right.Op == expr.OpColumn
		switch {
		case columns && c.IsKey():
			j.Keys = append(j.Keys, Key{c.Left.Column, c.Right.Column, c.Op != "="})
		case logical.ReadsOnly(cond, inBuild.Lacks) && !v.CanFail(cond):
			guard = append(guard, cond)
		default:
			if columns && c.IsRange() && !c.Left.Type.IsNested() && len(j.Ranges) < 2 {
				j.Ranges = append(j.Ranges, Inequality{c.Left.Column, c.Right.Column, c.Op[0] == '>'})
			}
			residual, j.Exhaustive = append(residual, cond), j.Exhaustive || v.CanFail(cond)
		}
	}
	if v.joins == nil {
		v.joins = map[*logical.Join]joinKeys{}
	}
	v.joins[n] = joinKeys{j, seq.Map(j.Keys, func(k Key) int { return k.Build })}
	probe, build := v.place(probeSide), v.trimmed(buildSide)
	inProbe, inHeld := seq.Indexer(probe.ids), seq.Indexer(build.ids)
	j.Probe, j.Build, j.Optional = probe.node, build.node, !v.TreeCanFail(probeSide)
	for i, k := range j.Keys {
		j.Keys[i].Probe, j.Keys[i].Build = inProbe(k.Probe), inHeld(k.Build)
	}
	for i, r := range j.Ranges {
		j.Ranges[i].Probe, j.Ranges[i].Build = inProbe(r.Probe), inHeld(r.Build)
	}
	if guard != nil {
		j.Guard = v.over(inProbe)(expr.And(guard...))
	}
	if failing, safe := seq.Partition(residual, v.CanFail); residual != nil {
		j.Residual = v.over(seq.Indexer(slices.Concat(probe.ids, build.ids)))(expr.And(append(safe, failing...)...))
	}
	if a := n.AsOf; a != nil {
		j.AsOf = &logical.AsOf{Left: inProbe(a.Left), Right: inHeld(a.Right), Forward: a.Forward, Strict: a.Strict}
	}
	j.ProbeOut, j.BuildOut = v.wantedAt(probe.ids), v.wantedAt(build.ids)
	ids := slices.Concat(seq.Pick(probe.ids, j.ProbeOut), seq.Pick(build.ids, j.BuildOut))
	if n.Kind == logical.Mark {
		ids = append(ids, n.Mark)
	}
	return v.done(j, ids)
}

// sieve goes after the cheap conditions on a scan, and before those that read text.
func (v visit) sieve(n *logical.Sieve) placed {
	var in placed
	var later []*expr.Expr
	s := &Sieve{}
	if f, ok := n.Input.(*logical.Filter); ok && !v.NodeCanFail(f) {
		var first []*expr.Expr
		later, first = seq.Partition(f.Conds, func(c *expr.Expr) bool { return logical.ReadsAny(c, v.isPlainText) })
		v.read(logical.References(later...)...)
		v.visits++
		below := visit{v.layout, v.visits, f}
		below.read(logical.References(first...)...)
		in = v.place(f.Input)
		s.Scan, _ = in.node.(*Scan)
		in = below.filter(in, first, f.Conds)
	} else {
		in = v.place(n.Input)
		s.Scan, _ = in.node.(*Scan)
	}
	if s.Scan != nil {
		s.Scan.Complete = false
	}
	s.Input = in.node
	tested := logical.SetOf(logical.References(later...))
	s.Columns = seq.Keep(seq.Ints(len(in.ids)), func(i int) bool { return v.wanted(in.ids[i]) || tested.Has(in.ids[i]) })
	for _, t := range n.Tests {
		j := v.joins[t.Join]
		s.Tests = append(s.Tests, SieveTest{Column: slices.Index(in.ids, t.Column), Join: j.join, Key: slices.Index(j.build, t.Key)})
	}
	return v.filter(v.done(s, seq.Pick(in.ids, s.Columns)), later, nil)
}

// isPlainText reports whether a column is text that does not come as the codes of a dictionary.
func (v visit) isPlainText(id int) bool {
	c := v.Columns[id]
	described, ok := c.Source.(format.Described)
	return c.Type.IsBytes() && (!ok || !described.Statistics(c.Index).Coded)
}

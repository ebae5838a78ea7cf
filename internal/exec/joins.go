package exec

import (
	"github.com/sumac/sumac/internal/exec/join"
	"github.com/sumac/sumac/internal/exec/stream"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
	"github.com/sumac/sumac/internal/physical"
)

// join builds first, so that the sieves of the probe side have its keys.
func (o *opener) join(env *flow.Env, n *physical.Join) (flow.Stream, error) {
	build, release := o.kept[n], func() {}
	if build == nil {
		in, err := o.open(n.Build)
		if err == nil {
			build, err = join.NewBuild(env, n, in, o.grouped[n])
		}
		if err != nil {
			return nil, err
		}
		if o.kept != nil && !iterates(n.Build) {
			o.kept[n] = build
		} else {
			release = build.Close
		}
	}
	if build.Empty() && n.Optional {
		release()
		return stream.Constants(env, n.Types(), nil), nil
	}
	put(&o.builds, n, build)
	rows, err := o.open(n.Probe)
	if delete(o.builds, n); err == nil {
		rows, err = build.Probe(rows)
	}
	if err != nil {
		release()
		return nil, err
	}
	return stream.OnClose(rows, release), nil
}

func (o *opener) sieve(env *flow.Env, n *physical.Sieve) (flow.Stream, error) {
	var tests []join.Test
	var where []format.Predicate
	for _, t := range n.Tests {
		f, err := o.builds[t.Join].Filter(t.Key)
		if err != nil {
			return nil, err
		}
		if f == nil {
			continue
		}
		if tests = append(tests, join.Test{Column: t.Column, Filter: f}); n.Scan != nil {
			where = append(where, f.Predicates(n.Scan.Columns[t.Column], n.Input.Types()[t.Column])...)
		}
	}
	put(&o.sieved, n.Scan, where)
	in, err := o.open(n.Input)
	if err != nil {
		return nil, err
	}
	return join.Sieve(env, in, tests, n.Columns), nil
}

package window

import (
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/physical"
	"github.com/sumac/sumac/internal/vec"
)

// A method aggregates frames.
type method interface {
	open(s *Sheet) error
	// over returns a value for each frame, valid until the next call. It may overwrite frames.
	over(frames []frame) (*vec.Vector, error)
	free()
}

// aggregate is an aggregate function over each row's frame.
type aggregate struct {
	framer
	method method
	which  []uint32 // each row's place among the distinct frames
	out    vec.Buffer
}

func newAggregate(env *flow.Env, n *physical.Window, call *logical.WindowCall) *aggregate {
	f := &aggregate{framer: framer{call: call, order: n.OrderBy}}
	in := newIntake(env, n.Input.Types(), call, false)
	// The methods that slide take each frame to be one stretch, near the one before.
	slides := !f.whole() && call.Frame.Exclude == logical.ExcludeNone
	subtracts := in.set.Subtracts() && (!call.Distinct || tallies(call)) && slides && (!call.Frame.Varies || call.Distinct)
	if call.Distinct && !subtracts {
		in = newIntake(env, n.Input.Types(), call, true)
	}
	name := call.Func.Name
	switch {
	case !slides:
	case subtracts:
		f.method = newSliding(in)
	case (name == "min" || name == "max") && len(call.Func.Params) == 0 && !call.Frame.Varies:
		f.method = &extreme{call: call}
	case call.Distinct:
	case name == "mode" && len(call.Func.Params) == 0 && !call.Func.Type.IsNested() && !call.Func.Type.IsEnum():
		f.method = newMode(env, call)
	case name == "string_agg" && len(call.OrderBy) == 0 && !call.Frame.Varies:
		f.method = newJoined(env, call)
	default:
		f.method = newQuantiles(env, call)
	}
	if f.method == nil {
		f.method = newGeneral(env, in, !f.whole())
	}
	return f
}

func (f *aggregate) open(s *Sheet) error {
	if err := f.framer.open(s); err != nil {
		return err
	}
	return f.method.open(s)
}

func (f *aggregate) free() { f.method.free() }

func (f *aggregate) compute(r *stretch) (*vec.Vector, error) {
	frames, err := f.find(r)
	if err != nil {
		return nil, err
	}
	if cuts := f.exclude(r, frames); cuts != nil {
		return f.method.(*general).overCuts(cuts)
	}
	f.which = vec.Resize(f.which, len(frames))
	last, previous := uint32(0), frames[0]
	for i, fr := range frames {
		if fr != previous {
			last++
		}
		frames[last], f.which[i], previous = fr, last, fr
	}
	v, err := f.method.over(frames[:last+1])
	if err != nil || v.Len == len(frames) {
		return v, err
	}
	return f.out.Gather(v, f.which), nil
}

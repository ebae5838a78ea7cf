package window

import (
	"github.com/sumac/sumac/internal/agg"
	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/logical"
	"github.com/sumac/sumac/internal/vec"
)

// quantiles is the method for functions that read a few values by rank.
type quantiles struct {
	rankedFrame
	state  agg.State
	frames []frame
	out    vec.Buffer
}

// newQuantiles returns nil if the call is of another kind.
func newQuantiles(env *flow.Env, call *logical.WindowCall) method {
	m := &quantiles{rankedFrame: rankedFrame{env: env, call: call}}
	if m.state = agg.OverRanks(agg.Config{Env: env, Func: call.Func}, m); m.state == nil {
		return nil
	}
	return m
}

func (m *quantiles) free() {
	m.state.Free()
	m.rankedFrame.free()
}

func (m *quantiles) over(frames []frame) (*vec.Vector, error) {
	m.frames = frames
	v, err := m.state.Finish(&m.out, 0, len(frames))
	return v, fault.Locate(err, m.call.Offset)
}

// Open makes the set that of frame i.
func (m *quantiles) Open(i int) (int, error) {
	err := m.moveTo(m.frames[i])
	return m.set.size, err
}

// At returns the open frame's value of the given rank.
func (m *quantiles) At(rank int) (*vec.Vector, int) {
	return m.sheet.cols[m.call.Args[0]], int(m.order.rowOf[m.set.nth(rank)])
}

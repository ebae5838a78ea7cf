package function

import (
	"cmp"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// series binds range, or if inclusive, generate_series, as a list.
func series(inclusive bool) binder {
	return func(s *site) (*expr.Expr, error) {
		if len(s.Args) == 3 && (s.Args[0].Type.IsTemporal() || s.Args[2].Type.IsTemporal()) {
			return bindTimeSeries(s, inclusive)
		}
		if !s.wholes(0, 3) {
			return nil, nil
		}
		if len(s.Args) == 1 {
			s.Args = []*expr.Expr{wholeConstant(0), s.Args[0]}
		}
		if len(s.Args) == 2 {
			s.Args = append(s.Args, wholeConstant(1))
		}
		return s.Apply(types.ListOf(bigint), &expr.Function{Fails: true, Run: building(func(c *call, b *vec.Builder, i uint32) bool {
			return evenSteps(c, b, i, c.Args[2].Int64(int(i)), inclusive)
		})})
	}
}

func evenSteps(c *call, b *vec.Builder, i uint32, step int64, inclusive bool) bool {
	at, stop := c.Args[0].Int64(int(i)), c.Args[1].Int64(int(i))
	distance, stride := uint64(stop-at), uint64(step)
	if step < 0 {
		distance, stride = -distance, -stride
	}
	if step == 0 || at == stop && !inclusive || at != stop && (at < stop) != (step > 0) {
		return true
	}
	if !inclusive {
		distance--
	}
	n := min(distance/stride, maxElements) + 1
	if !willHold(c, i, n, 0) {
		return false
	}
	for ; n > 0; n, at = n-1, at+step {
		b.Int(wide.From64(at))
	}
	return true
}

// SeriesType is the type of a series between two moments.
func SeriesType(start, stop types.Type) types.Type {
	for _, t := range []types.Type{start, stop} {
		if t.IsZoned() {
			return types.Of(types.Timestamp).WithZone(t.Zone())
		}
	}
	return types.Of(types.Timestamp)
}

func bindTimeSeries(s *site, inclusive bool) (*expr.Expr, error) {
	stamp := SeriesType(s.Args[0].Type, s.Args[1].Type)
	for k, t := range []types.Type{stamp, stamp, types.Of(types.Interval)} {
		if !expr.Passes(s.Args[k].Type, t.Kind) && !s.Args[k].IsText() {
			return nil, nil
		}
		if err := s.Coerce(k, t); err != nil {
			return nil, err
		}
	}
	return s.Apply(types.ListOf(stamp), &expr.Function{Fails: true, Run: building(func(c *call, b *vec.Builder, i uint32) bool {
		step := c.Args[2].Period(int(i))
		direction := step.Length().Sign()
		switch {
		case min(int64(step.Months), int64(step.Days), step.Micros) < 0 && max(int64(step.Months), int64(step.Days), step.Micros) > 0:
			c.Fail(i, "the parts of the step must all have one sign")
			return false
		case stamp.IsZoned() && stamp.Zone() != types.UnsetZone && (step.Months != 0 || step.Days != 0):
			c.Fail(i, "in a time zone, steps of days or months are supported only in FROM, with constant arguments")
			return false
		case step.Months == 0 && step.Length().IsInt64():
			return evenSteps(c, b, i, step.Length().Int64(), inclusive)
		}
		// The step is added over and over, so a series from 31 January stays on the 28th or 29th after February.
		at, stop := c.Args[0].Int64(int(i)), c.Args[1].Int64(int(i))
		for ok := true; ok && (cmp.Compare(stop, at) == direction || at == stop && inclusive); at, ok = calendar.Shift(at, step, 1) {
			b.Int(wide.From64(at))
		}
		return true
	})})
}

package agg

import (
	"bytes"

	"github.com/sumac/sumac/internal/key"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// bindMode is the most frequent value. Values that are equal as keys count
// together, and of those that tie, the smallest is returned, or once Reversed
// has set a constant, the greatest.
func bindMode(f *Func) error {
	f.Type = f.Args[0]
	f.newState = func(cfg Config) State { return &modeState{bag: newBag(cfg), greatest: len(cfg.Func.Params) > 0} }
	return nil
}

type modeState struct {
	bag
	greatest             bool
	starts               []uint32
	value, current, best []byte
}

func (s *modeState) Finish(out *vec.Buffer, lo, hi int) (*vec.Vector, error) {
	return s.finishEach(out, lo, hi, func(row int) error {
		count, most := 0, 0
		err := s.view.scan(func(values key.Keys) error {
			s.starts = append(values.Starts(append(s.starts[:0], 0)), uint32(values.Len()))
			for i, start := range s.starts[:len(s.starts)-1] {
				s.value = appendRecord(s.value[:0], values, int(start))
				if count == 0 || !sameKey(s.cfg.Func.Args[0], s.current, s.value) {
					s.current, s.value, count = s.value, s.current, 0
				}
				if count += int(s.starts[i+1] - start); count > most || count == most && s.greatest {
					s.best, most = append(s.best[:0], s.current...), count
				}
			}
			return nil
		})
		readValue(out, row, s.best)
		return err
	})
}

// sameKey reports whether two values in the portable form are equal as keys.
// Such values are neighbours in ascending order.
func sameKey(t types.Type, a, b []byte) bool {
	if !t.IsFloat() && t.Kind != types.Interval || a[0] == nullLast || b[0] == nullLast {
		return bytes.Equal(a, b)
	}
	x, _, _ := readInt(a)
	y, _, _ := readInt(b)
	isZero := func(rank wide.Int128) bool { return rankFloat(rank.Int64()) == 0 }
	return x == y || t.IsFloat() && isZero(x) && isZero(y)
}

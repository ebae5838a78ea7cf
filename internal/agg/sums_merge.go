package agg

import (
	"encoding/binary"
	"slices"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/wide"
)

func (s *sums) merge(src *sums, from, to []uint32) error {
	for m := range s.windows {
		w, sw := &s.windows[m], &src.windows[m]
		if sw.digits > 0 {
			if _, err := s.cover(m, sw.low, sw.high()); err != nil {
				return err
			}
		}
		if sw.special && !w.special {
			if err := s.reshape(m, w.low, w.digits, true); err != nil {
				return err
			}
		}
		if err := w.outliers.merge(&sw.outliers, from, to); err != nil {
			return err
		}
	}
	aligned := true
	for m := range s.windows {
		w, sw := &s.windows[m], &src.windows[m]
		aligned = aligned && w.low == sw.low && w.digits == sw.digits && w.special == sw.special && w.room == sw.room
	}
	s.touched = true
	for i := 0; s.uncounted && !s.dense && i < len(from); i++ {
		s.seen[to[i]] |= src.seen[from[i]]
	}
	for i := 0; i < len(from) && src.stride > 0; i++ {
		full := false
		if aligned {
			// It stops at a row that has become full.
			if i += addRows(s.rows, src.rows, s.stride, from[i:], to[i:]); i == len(from) {
				break
			}
		} else if err := s.mergeShifted(src, from[i], to[i], &full); err != nil {
			return err
		}
		if aligned || full {
			if err := s.relieve(to[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// addRows adds row from[i] of src to row to[i] of dst, and returns the first i at which a lane becomes full.
func addRows(dst, src []int64, stride int, from, to []uint32) int {
	to = to[:len(from)]
	for i, g := range from {
		if i%simd.PrefetchRows == 0 {
			simd.Prefetch(src, stride, from[i:])
		}
		a, b := int(to[i])*stride, int(g)*stride
		var full int64
		if stride == 1 {
			dst[a] += src[b]
			full = dst[a] + 1<<62
		}
		for end := b + stride - 1; b < end; a, b = a+2, b+2 {
			x, y := (*[2]int64)(dst[a:a+2]), (*[2]int64)(src[b:b+2])
			first, second := x[0]+y[0], x[1]+y[1]
			x[0], x[1], full = first, second, full|(first+1<<62)|(second+1<<62)
		}
		if full < 0 {
			return i
		}
	}
	return len(from)
}

// addLanes adds src to dst, and reports whether a lane became full.
func addLanes(dst, src []int64) bool {
	dst = dst[:len(src)]
	var full int64
	for i, x := range src {
		dst[i] += x
		full |= dst[i] + 1<<62
	}
	return full < 0
}

// mergeShifted merges one group of a table whose windows are not the same.
func (s *sums) mergeShifted(src *sums, from, to uint32, full *bool) error {
	for m := range s.windows {
		w, sw := &s.windows[m], &src.windows[m]
		dst, lanes := s.row(to)[w.at:], src.row(from)[sw.at:]
		for d, x := range lanes[:sw.digits] {
			switch exp := sw.low + d*digitBits; {
			case x == 0:
			case exp >= w.low && exp < w.high():
				at := (exp - w.low) / digitBits
				dst[at] += x
				*full = *full || simd.Full(dst[at])
			default:
				if err := w.outliers.add(to, x, exp); err != nil {
					return err
				}
			}
		}
		addLanes(dst[w.digits:], lanes[sw.digits:sw.lanes()])
	}
	return nil
}

func (s *sums) accumulate() error {
	for g := uint32(1); int(g) < s.groups; g++ {
		if !addLanes(s.row(g), s.row(g-1)) {
			continue
		}
		// An outlier would be copied to every later group; another digit is cheaper.
		for m := range s.windows {
			if w := &s.windows[m]; w.digits > 0 && simd.Full(s.row(g)[w.at+w.digits-1]) {
				if _, err := s.cover(m, w.low, w.high()+1); err != nil {
					return err
				}
			}
		}
		if err := s.relieve(g); err != nil {
			return err
		}
	}
	for m := range s.windows {
		if err := s.windows[m].outliers.accumulate(s.groups); err != nil {
			return err
		}
	}
	return nil
}

// encode appends a sum as a wide.Num. A sum of floats goes on with a byte: 0, or
// 1 and then the counts of NaNs, +∞s and -∞s as unsigned varints.
func (s *sums) encode(dst []byte, m int, group uint32) []byte {
	dst = s.value(&s.c, m, group).Append(dst)
	if !s.measures[m].floats {
		return dst
	}
	return appendSpecials(dst, s.specials(m, group))
}

func appendSpecials(dst []byte, counts [specialLanes]int64) []byte {
	if isZero(counts[:]) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	for _, n := range counts {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

// decode reads what encode wrote, and if keep is set, adds it to a group.
func (s *sums) decode(m int, group uint32, src []byte, from *Origin, keep bool) (rest []byte, err error) {
	var sum wide.Encoded
	src, ok := sum.Parse(src)
	if ok && s.measures[m].floats {
		if len(src) > 0 && src[0] == 0 {
			src = src[1:]
		} else if src, err = s.takeSpecials(m, group, src, keep); err != nil {
			return nil, err
		}
	}
	switch {
	case !ok:
		return nil, errDamaged
	case !keep || sum.Sign() == 0:
		return src, nil
	}
	w, meas, scaled := &s.windows[m], s.measures[m], false
	for _, col := range meas.factors {
		scaled = scaled || from.tens(col) > 0
	}
	if lo, hi := sum.Span(); scaled || lo < w.low || hi > w.high() || !meas.allows(sum.Sign(), lo, hi) {
		return src, s.depositScaled(m, group, s.c.SetEncoded(&sum), from)
	}
	// Nearly every sum is inside the window, and goes from its bytes straight to the lanes.
	lanes, full := s.change(group)[w.at:][:w.digits], false
	for d := range lanes {
		lanes[d] += sum.Digit(w.low+d*digitBits, digitBits)
		full = full || simd.Full(lanes[d])
	}
	if full {
		return src, s.relieve(group)
	}
	return src, nil
}

// allows reports whether a sum of the measure can have this sign and span.
func (m *measure) allows(sign, lo, hi int) bool {
	return lo >= m.low && hi <= m.high && (sign > 0 || len(m.factors) > 0)
}

// depositScaled adds a decoded sum, which is not zero, at the scale of this table's columns.
func (s *sums) depositScaled(m int, group uint32, x *wide.Num, from *Origin) error {
	for _, col := range s.measures[m].factors {
		if tens := from.tens(col); tens > 0 {
			x.Mul(s.a.Set(x), s.b.SetInt(wide.Pow10[tens]))
		}
	}
	if lo, hi := x.Span(); !s.measures[m].allows(x.Sign(), lo, hi) {
		return errDamaged
	}
	return s.deposit(m, group, x)
}

// takeSpecials is decode for the counts of terms that are not finite.
func (s *sums) takeSpecials(m int, group uint32, src []byte, keep bool) (rest []byte, err error) {
	counts, rest, ok := decodeSpecials(src)
	if !ok {
		return nil, errDamaged
	}
	for kind, n := range counts {
		if n != 0 && keep {
			if err := s.depositSpecial(m, group, kind, n); err != nil {
				return nil, err
			}
		}
	}
	return rest, nil
}

func decodeSum(x *wide.Num, src []byte, floats bool) (counts [specialLanes]int64, rest []byte, ok bool) {
	if src, ok = x.Decode(src); !ok || !floats {
		return counts, src, ok
	}
	return decodeSpecials(src)
}

func decodeSpecials(src []byte) (counts [specialLanes]int64, rest []byte, ok bool) {
	if len(src) == 0 || src[0] > 1 {
		return counts, nil, false
	}
	rest = src[1:]
	for kind := range specialLanes * int(src[0]) {
		n, used := binary.Uvarint(rest)
		if used <= 0 {
			return counts, nil, false
		}
		counts[kind], rest = int64(n), rest[used:]
	}
	return counts, rest, slices.Min(counts[:]) >= 0
}

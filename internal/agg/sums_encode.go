package agg

import (
	"encoding/binary"
	"slices"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/wide"
)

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

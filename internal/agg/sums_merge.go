package agg

import (
	"github.com/sumac/sumac/internal/simd"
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

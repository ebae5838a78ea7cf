package store

import (
	"math"
	"math/bits"

	"github.com/parquet-go/bitpack"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// frames is the integers of a chunk, packed. Each frame of rows holds their
// distances from a base, in as few bits as the greatest needs.
//
//	base | offset of its bits (4 bytes) | width (4 bytes)      for each frame
//	bits                                                       for each frame
//	zeros, since unpacking reads ahead
type frames []byte

const (
	frameRows = 1024
	frameHead = 16
	// Distances that need more than narrowBits take a whole word.
	narrowBits = 32
)

func framesOf(rows int) int { return (rows + frameRows - 1) / frameRows }

// frameWidth is the bits that a frame takes for each of some integers.
func frameWidth(b vec.Bounds) int {
	if width := bits.Len64(uint64(b.Max - b.Min)); width <= narrowBits {
		return width
	}
	return 64
}

// framesRoom is the most bytes that so many rows take.
func framesRoom(rows int) int { return framesOf(rows)*frameHead + 8*rows + bitpack.PaddingInt64 }

// frameScratch is a worker's room for one frame.
type frameScratch struct {
	wide      vec.Buffer
	bases     [1]int64
	distances [frameRows]int32
}

// pack writes the integers or codes of v to dst, which has room, and returns the part used.
func (s *frameScratch) pack(dst []byte, v *vec.Vector) frames {
	at := framesOf(v.Len) * frameHead
	for frame := range framesOf(v.Len) {
		part := v.Slice(frame*frameRows, min(v.Len, (frame+1)*frameRows))
		part.Dict = nil
		values := vec.Data[int64](s.wide.Convert(&part, vec.I64))
		b := vec.Between(simd.MinMax(values, part.Valid))
		if b.Min > b.Max {
			b = vec.Between(0, 0)
		}
		width := frameWidth(b)
		if width == 64 || b.Min >= 0 && b.Max <= math.MaxInt32 && width == frameWidth(vec.Between(0, b.Max)) {
			b.Min = 0 // which is quicker to unpack
		}
		head := dst[frame*frameHead:]
		le.PutUint64(head, uint64(b.Min))
		le.PutUint32(head[8:], uint32(at))
		le.PutUint32(head[12:], uint32(width))
		packed := dst[at:][:alignUp(len(values)*width, 64)/8]
		if at += len(packed); width == 64 {
			copy(packed, vec.Cast[byte](values))
			continue
		}
		for i, x := range values {
			if s.distances[i] = int32(x - b.Min); !part.Valid.Has(i) {
				s.distances[i] = 0
			}
		}
		if clear(packed); width > 0 {
			bitpack.Pack(packed, s.distances[:len(values)], uint(width))
		}
	}
	clear(dst[at:][:bitpack.PaddingInt64])
	return dst[:at+bitpack.PaddingInt64]
}

func (f frames) frame(number int) (base int64, packed []byte, width int) {
	head := f[number*frameHead:][:frameHead]
	return int64(le.Uint64(head)), f[le.Uint32(head[8:]):], int(le.Uint32(head[12:]))
}

// at returns the integer of one row.
func (f frames) at(row int) int64 {
	base, packed, width := f.frame(row / frameRows)
	bit := row % frameRows * width
	return base + int64(le.Uint64(packed[bit>>3:])>>(bit&7)&(1<<width-1))
}

// unpack fills slots, of an integer layout, with the rows from lo on.
func (s *frameScratch) unpack(slots []byte, p vec.Phys, f frames, lo int) {
	switch p {
	case vec.I8:
		unpackInto(s, vec.Cast[int8](slots), f, lo)
	case vec.I16:
		unpackInto(s, vec.Cast[int16](slots), f, lo)
	case vec.I32:
		unpackInto(s, vec.Cast[int32](slots), f, lo)
	default:
		unpackInto(s, vec.Cast[int64](slots), f, lo)
	}
}

func unpackInto[T vec.Int](s *frameScratch, dst []T, f frames, lo int) {
	for len(dst) > 0 {
		base, packed, width := f.frame(lo / frameRows)
		first := lo % frameRows
		out := dst[:min(len(dst), frameRows-first)]
		dst, lo = dst[len(out):], lo+len(out)
		if width == 64 {
			for i, x := range vec.Cast[int64](packed[8*first:][:8*len(out)]) {
				out[i] = T(x)
			}
			continue
		}
		skip := first % 8 // unpacking starts on a whole byte
		distances := s.distances[:skip+len(out)]
		if width == 0 {
			clear(distances)
		} else {
			bitpack.Unpack(distances, packed[first/8*width:], uint(width))
		}
		if base < 0 || base > math.MaxInt32+1-1<<width {
			for i, d := range distances[skip:] {
				out[i] = T(base) + T(uint32(d))
			}
			continue
		}
		if base != 0 { // every sum fits 31 bits, so two are added as one word with no carry between them
			pairs := vec.Cast[int64](s.distances[:alignUp(len(distances), 2)])
			s.bases[0] = base<<32 | base
			simd.Arithmetic(simd.Plus, pairs, pairs, s.bases[:])
		}
		switch size := len(vec.Cast[byte](out[:1])); {
		case size < 4:
			simd.Narrow(out, distances[skip:])
		case size == 4:
			copy(vec.Cast[int32](out), distances[skip:])
		default:
			simd.Convert(out, distances[skip:])
		}
	}
}

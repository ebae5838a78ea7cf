package parquet

import (
	"errors"
	"fmt"
	"math/bits"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

// levelReader decodes a page's definition levels, or its repetition levels.
type levelReader struct {
	hybrid
	most     uint32 // if 0, none are stored
	reversed bool   // each comes with its bits in the opposite order
}

func (l *levelReader) begin(data []byte, most uint32) {
	l.most, l.reversed = most, false
	l.reset(data, bits.Len32(most))
}

// beginV1 starts on the n levels at the start of a page of version 1, and returns the rest.
func (l *levelReader) beginV1(page []byte, encoding pq.Encoding, most uint32, n int) (rest []byte, err error) {
	if l.begin(nil, most); most == 0 {
		return page, nil
	}
	switch encoding {
	case pq.RLE:
		l.data, rest, err = sized(page)
		return rest, err
	case pq.BitPacked:
		// The oldest form of levels is packed from the high bit down. Reversing
		// the bytes leaves each level reversed.
		size := (n*int(l.width) + 7) / 8
		if size > len(page) {
			return nil, errShortPage
		}
		l.data, l.packed, l.reversed = page[:size], n, true
		for i, b := range l.data {
			l.data[i] = bits.Reverse8(b)
		}
		return page[size:], nil
	}
	return nil, fmt.Errorf("levels in the encoding %s", encoding)
}

// stored returns a level as the hybrid gives it, or the reverse.
func (l *levelReader) stored(level uint32) uint32 {
	if l.reversed {
		return bits.Reverse32(level) >> (32 - l.width)
	}
	return level
}

// read fills dst with levels, none of which is above the greatest.
func (l *levelReader) read(dst []uint8) error {
	if l.most == 0 {
		clear(dst)
		return nil
	}
	if err := readPacked(&l.hybrid, dst); err != nil {
		return err
	}
	for i := 0; l.reversed && i < len(dst); i++ {
		dst[i] = uint8(l.stored(uint32(dst[i])))
	}
	if lo, hi := simd.Extremes(vec.Cast[int8](dst)); lo < 0 || hi > int64(l.most) {
		return errors.New("a level is higher than its column allows")
	}
	return nil
}

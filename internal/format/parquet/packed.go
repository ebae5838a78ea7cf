package parquet

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/parquet-go/bitpack"

	"github.com/sumac/sumac/internal/simd"
	"github.com/sumac/sumac/internal/vec"
)

var errShortPage = errors.New("a page ends before its values do")

// hybrid decodes the mix of runs and bit-packed groups of eight that holds
// levels, dictionary codes and some booleans.
type hybrid struct {
	data   []byte
	width  uint
	run    int // how many more times value repeats
	value  uint32
	packed int // how many values are packed at the start of data
	group  [8]uint32
	spare  int // how many at the end of group are still to come
}

func (h *hybrid) reset(data []byte, width int) { *h = hybrid{data: data, width: uint(width)} }

// resetPacked starts on bare packed bits.
func (h *hybrid) resetPacked(data []byte) { *h = hybrid{data: data, width: 1, packed: 8 * len(data)} }

// advance reads the header of the next run or groups.
func (h *hybrid) advance() error {
	header, n := binary.Uvarint(h.data)
	if n <= 0 || header>>33 != 0 {
		return errShortPage
	}
	h.data = h.data[n:]
	count := int(header >> 1)
	switch size := int(h.width+7) / 8; {
	case header&1 != 0 && h.width == 0:
		h.run, h.value = 8*count, 0
	case header&1 != 0:
		// Writers may leave out the padding of the last group.
		h.packed = min(8*count, 8*len(h.data)/int(h.width))
	case len(h.data) < size:
		return errShortPage
	default:
		var value [4]byte
		copy(value[:], h.data[:size])
		h.run, h.value, h.data = count, binary.LittleEndian.Uint32(value[:]), h.data[size:]
	}
	return nil
}

// skipRun skips n values if they are all within a run of value, and reports that.
func (h *hybrid) skipRun(n int, value uint32) bool {
	// A failure here happens again in readPacked, which reports it.
	if h.run == 0 && h.packed == 0 && h.spare == 0 {
		if before := *h; h.advance() != nil {
			*h = before
		}
	}
	if h.run < n || h.value != value {
		return false
	}
	h.run -= n
	return true
}

// readPacked fills dst from h. Bytes will do only if h is no wider.
func readPacked[T byte | uint32](h *hybrid, dst []T) error {
	for len(dst) > 0 {
		n := 0
		switch {
		case h.spare > 0:
			n = min(h.spare, len(dst))
			for i, x := range h.group[8-h.spare:][:n] {
				dst[i] = T(x)
			}
			h.spare -= n
		case h.run > 0:
			n = min(h.run, len(dst))
			fill(dst[:n], T(h.value))
			h.run -= n
		case min(h.packed, len(dst)) >= 8:
			n = min(h.packed, len(dst)) &^ 7
			unpack(h, dst[:n])
		case h.packed > 0:
			h.spare = min(h.packed, 8)
			unpack(h, h.group[8-h.spare:])
		default:
			if err := h.advance(); err != nil {
				return err
			}
		}
		dst = dst[n:]
	}
	return nil
}

func fill[T byte | uint32](dst []T, x T) {
	const byHand = 32
	for i := range dst[:min(byHand, len(dst))] {
		dst[i] = x
	}
	for n := byHand; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

func unpack[T byte | uint32](h *hybrid, dst []T) {
	size := bitpack.ByteCount(uint(len(dst)) * h.width)
	if unsafe.Sizeof(dst[0]) == 1 {
		simd.UnpackBytes(vec.Cast[byte](dst), h.data, int(h.width))
	} else {
		// Its plain Go form reads whole words, and only within the length of the slice.
		bitpack.Unpack(vec.Cast[uint32](dst), h.data[:size+bitpack.PaddingInt32], h.width)
	}
	h.data, h.packed = h.data[size:], h.packed-len(dst)
}

// deltaGroup divides the length of every miniblock.
const deltaGroup = 32

// delta decodes DELTA_BINARY_PACKED: a first value, then blocks of a least
// difference and miniblocks that hold the rest of each difference. Sums wrap, so
// the low half of each value is right for 32-bit columns too.
type delta struct {
	data       []byte
	miniblocks int   // in a block
	length     int   // of a miniblock
	left       int   // values not yet unpacked
	last       int64 // the last value unpacked
	least      int64
	widths     []byte // of the block's coming miniblocks
	packed     []byte // the rest of the current one
	width      uint
	inside     int // how many values packed holds
	group      [deltaGroup]int64
	at, end    int // the part of group still to come
}

func (d *delta) reset(data []byte) error {
	var header [4]uint64
	for i := range header {
		var n int
		if header[i], n = binary.Uvarint(data); n <= 0 {
			return errShortPage
		}
		data = data[n:]
	}
	block, miniblocks, count := header[0], header[1], header[2]
	if max(block, miniblocks, count)>>31 != 0 || block == 0 || miniblocks == 0 || block%(miniblocks*deltaGroup) != 0 {
		return errors.New("the header of a delta-encoded page is invalid")
	}
	first := int64(header[3]>>1) ^ -int64(header[3]&1)
	*d = delta{data: data, miniblocks: int(miniblocks), length: int(block / miniblocks), last: first}
	if count > 0 {
		d.group[0], d.end, d.left = first, 1, int(count-1)
	}
	return nil
}

func (d *delta) nextMiniblock() error {
	if len(d.widths) == 0 {
		var n int
		if d.least, n = binary.Varint(d.data); n <= 0 || len(d.data)-n < d.miniblocks {
			return errShortPage
		}
		d.widths, d.data = d.data[n:n+d.miniblocks], d.data[n+d.miniblocks:]
	}
	d.width, d.widths, d.inside = uint(d.widths[0]), d.widths[1:], min(d.length, d.left)
	if d.width > 64 || len(d.data) < bitpack.ByteCount(uint(d.inside)*d.width) {
		return errShortPage
	}
	size := min(len(d.data), d.length/8*int(d.width))
	d.packed, d.data = d.data[:size], d.data[size:]
	return nil
}

// after returns the bytes that follow the values of a decoder just reset.
func (d delta) after() ([]byte, error) {
	for ; d.left > 0; d.left -= d.inside {
		if err := d.nextMiniblock(); err != nil {
			return nil, err
		}
	}
	return d.data, nil
}

func (d *delta) read(dst []int64) error {
	for {
		n := copy(dst, d.group[d.at:d.end])
		if d.at, dst = d.at+n, dst[n:]; len(dst) == 0 {
			return nil
		}
		if d.left == 0 {
			return errShortPage
		}
		if d.inside == 0 {
			if err := d.nextMiniblock(); err != nil {
				return err
			}
		}
		group := d.group[:min(deltaGroup, d.inside)]
		if size := bitpack.ByteCount(uint(len(group)) * d.width); size == 0 {
			clear(group)
		} else {
			bitpack.Unpack(group, d.packed[:size+bitpack.PaddingInt64], d.width)
			d.packed = d.packed[size:]
		}
		last := d.last
		for i, x := range group {
			last += d.least + x
			group[i] = last
		}
		d.last, d.at, d.end, d.inside, d.left = last, 0, len(group), d.inside-len(group), d.left-len(group)
	}
}

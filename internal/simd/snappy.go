package simd

import "encoding/binary"

const (
	// snappyRoom is what a turn of the assembly may touch: four elements, and what the last spills.
	snappyRoom = 5*64 + 8
	// snappyStretch bounds the output of one call, which cannot be preempted.
	snappyStretch = 64 << 10
)

// snappyTags has each tag's length, and the bits of its offset that the tag holds.
// A literal has an offset that passes the checks of a copy. The elements that the
// assembly leaves alone have a length that fails them.
var snappyTags = func() (tags [2][256]uint32) {
	for tag := range uint32(256) {
		length, offset := tag>>2+1, uint32(0)
		switch kind := tag & 3; {
		case kind == 3 || kind == 0 && length > 60:
			length = 1 << 31
		case kind == 0:
			offset = length
		case kind == 1:
			length, offset = tag>>2&7+4, tag>>5<<8
		}
		tags[0][tag], tags[1][tag] = length, offset
	}
	return tags
}()

// ExpandsSnappy reports whether ExpandSnappy does anything.
func ExpandsSnappy() bool { return hasAVX2 }

// ExpandSnappy expands elements of a Snappy block from src to dst[d:], and returns how far it
// got in each. It has no branch on whether an element is a literal, as that is what a CPU cannot
// predict in a column. It stops at one that is invalid, or not wholly in both slices.
func ExpandSnappy(dst []byte, d int, src []byte) (end, s int) {
	for hasAVX2 && s < len(src) {
		if lastD, lastS := len(dst)-snappyRoom, len(src)-snappyRoom; d <= lastD && s < lastS {
			d, s = expandSnappyAVX2(&dst[0], &src[0], d, s, min(lastD, d+snappyStretch), lastS, &snappyTags)
		}
		made, used := snappyElement(dst, d, src[s:])
		if used == 0 {
			break
		}
		d, s = d+made, s+used
	}
	return d, s
}

// SnappyLiteral returns the lengths of the literal that src starts with and of its tag, or zeros.
func SnappyLiteral(src []byte) (length, tag int) {
	if len(src) == 0 || src[0]&3 != 0 {
		return 0, 0
	}
	if length, tag = int(src[0]>>2), 1+max(0, int(src[0]>>2)-59); tag > len(src) {
		return 0, 0
	}
	if tag > 1 {
		var field [4]byte
		copy(field[:], src[1:tag])
		length = int(binary.LittleEndian.Uint32(field[:]))
	}
	return length + 1, tag
}

// snappyElement expands the first element of src to dst[d:]. It uses none of an invalid one.
func snappyElement(dst []byte, d int, src []byte) (made, used int) {
	tag := src[0]
	if tag&3 == 0 {
		if made, used = SnappyLiteral(src); made > min(len(dst)-d, len(src)-used) {
			return 0, 0
		}
		return copy(dst[d:], src[used:used+made]), used + made
	}
	if used = 1 + 1<<(tag&3)>>1; used > len(src) {
		return 0, 0
	}
	var field [4]byte
	copy(field[:], src[1:used])
	number, length := int(binary.LittleEndian.Uint32(field[:])), int(tag>>2)+1
	if tag&3 == 1 {
		length, number = int(snappyTags[0][tag]), number+int(snappyTags[1][tag])
	}
	if number == 0 || number > d || length > len(dst)-d {
		return 0, 0
	}
	for at := d; at < d+length; {
		at += copy(dst[at:d+length], dst[d-number:at])
	}
	return length, used
}

package parquet

import (
	"encoding/binary"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/simd"
)

// Sizes in bytes.
const (
	// A page of longPage would leave the cache between being expanded and being read.
	longPage = 256 << 10
	// history is how far back the usual Snappy encoders look.
	history = 64 << 10
	// A gulp is read from the file, or expanded, at once.
	gulp = 64 << 10
	// A literal of longLiteral goes from the file straight to its place.
	longLiteral = 8 << 10
	// A window that outgrows longBatch gets room for the whole page, as doubling would take more.
	longBatch = 1 << 20
	// longestTag is that of any element.
	longestTag = 5
)

// inflow expands a long Snappy page as it is read, in a window that stays in the cache.
// At anything unusual it expands the whole page after all, and leaves any error to that.
type inflow struct {
	*pages
	place   int64  // of the page's stored bytes
	stored  int    // how many of them are left
	left    int    // bytes yet to be made
	literal int    // those of them that are the next stored bytes
	buf     []byte // the latest bytes made
}

// mayFlow reports whether the page whose header has been read should be read through an inflow.
func (p *pages) mayFlow(l *leaf) bool {
	const bestRatio = 22
	h := &p.header
	return p.codec == pq.Snappy && simd.ExpandsSnappy() && p.local && !h.CRC.Valid && h.Size >= longPage && h.Size/bestRatio < h.Stored &&
		h.Type == pq.DataPage && h.V1.Encoding == pq.Plain && l.physical != pq.Boolean && l.repeated == 0 && (l.defined == 0 || h.V1.Levels == pq.RLE)
}

// open starts on the page whose header has been read.
func (f *inflow) open(p *pages) ([]byte, error) {
	*f = inflow{pages: p, place: p.position(), stored: int(p.header.Stored), left: int(p.header.Size), buf: f.buf[:0]}
	src, err := f.peek(longestTag)
	if err != nil {
		return nil, err
	}
	size, n := binary.Uvarint(src[:min(len(src), longestTag)])
	if size != uint64(f.left) {
		return f.whole(&f.buf, 0)
	}
	f.take(n)
	return nil, nil
}

func (f *inflow) take(n int) { f.at, f.stored = f.at+n, f.stored-n }

// close moves past what is left of the page, if one is open.
func (f *inflow) close() {
	if f.pages != nil && f.stored > 0 {
		f.seek(f.position() + int64(f.stored))
	}
	f.stored, f.left = 0, 0
}

// more returns unread, which is the last that was made, and what follows it: at least
// need bytes in all, if the page has so many. What came before is no longer valid.
func (f *inflow) more(unread []byte, need int) (_ []byte, err error) {
	have := len(unread)
	if have >= need || f.left == 0 {
		return unread, nil
	}
	goal := min(need-have, f.left)
	room := min(f.left, goal+gulp) + longestTag
	if len(f.buf)+room+padding > cap(f.buf) {
		keep := min(len(f.buf), max(have, history))
		copy(f.buf, f.buf[len(f.buf)-keep:])
		size := keep + max(room, min(f.left, 4*gulp))
		if size > longBatch {
			size = keep + f.left + longestTag
		}
		if f.buf, err = padded(f.acct, f.buf[:keep], size); err != nil {
			return nil, err
		}
		f.buf = f.buf[:keep]
	}
	start := len(f.buf) - have
	for end, limit := len(f.buf)+goal, len(f.buf)+room-longestTag; len(f.buf) < end; {
		before := len(f.buf)
		if err := f.advance(limit); err != nil {
			return nil, err
		}
		if f.left -= len(f.buf) - before; len(f.buf) == before || f.left == 0 && f.stored+f.literal > 0 {
			return f.whole(&f.buf, len(f.buf)-start)
		}
	}
	return f.buf[start:], nil
}

// advance lengthens buf, to at most limit, unless the page is unusual.
func (f *inflow) advance(limit int) (err error) {
	if length, tag := simd.SnappyLiteral(f.window[f.at:]); f.literal == 0 && length >= longLiteral && tag+length <= f.stored {
		f.literal = length
		f.take(tag)
	}
	if f.literal > 0 {
		return f.copyLiteral(min(f.literal, limit-len(f.buf)))
	}
	src := f.window[f.at:]
	if len(src) < longLiteral+longestTag {
		if src, err = f.peek(gulp); err != nil {
			return err
		}
	}
	made, used := simd.ExpandSnappy(f.buf[:limit], len(f.buf), src[:min(len(src), f.stored)])
	if length, tag := simd.SnappyLiteral(src); used == 0 && length >= longLiteral && tag+length <= f.stored {
		return f.advance(limit)
	}
	f.buf = f.buf[:made]
	f.take(used)
	return nil
}

// copyLiteral takes the next n stored bytes as they are. The tag after them comes with the same read.
func (f *inflow) copyLiteral(n int) error {
	end := len(f.buf) + n
	near := copy(f.buf[len(f.buf):end], f.window[f.at:])
	if f.take(near); near < n {
		rest := f.buf[end-(n-near) : end+min(longestTag, f.stored-(n-near))]
		if err := readAt(f.file, rest, f.off); err != nil {
			return err
		}
		f.off, f.stored = f.off+int64(len(rest)), f.stored-(n-near)
		f.window, f.at = append(f.window[:0], rest[n-near:]...), 0
	}
	f.buf, f.literal = f.buf[:end], f.literal-n
	return nil
}

// whole expands the page into *buf. It returns the last unread bytes that had been made, and all that follow.
func (f *inflow) whole(buf *[]byte, unread int) ([]byte, error) {
	read := int(f.header.Size) - f.left - unread
	f.seek(f.place)
	f.stored, f.left = 0, 0
	src, err := f.body()
	if err != nil {
		return nil, err
	}
	page, err := f.expand(buf, src, int(f.header.Size))
	if err != nil {
		return nil, err
	}
	return page[read:], nil
}

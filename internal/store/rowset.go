package store

import (
	"math/bits"
	"sync/atomic"

	"github.com/sumac/sumac/internal/vec"
)

// What changes in a part is kept by pages of row numbers. A change copies only the
// pages that it touches, and versions share the others.
const (
	pageBits = 16
	pageRows = 1 << pageBits
)

func pagesOf(rows int) int { return (rows + pageRows - 1) >> pageBits }

// rowSet is an immutable set of the rows of a part. The zero rowSet is empty.
type rowSet struct {
	pages []*rowPage // nil where a page has no row
	count int
}

type rowPage struct {
	words [pageRows / 64]uint64
	count int
}

func (s rowSet) page(n int) *rowPage {
	if n < len(s.pages) {
		return s.pages[n]
	}
	return nil
}

func (s rowSet) has(row int) bool {
	p := s.page(row >> pageBits)
	return p != nil && vec.Mask(p.words[:]).Has(row%pageRows)
}

// within counts the rows from lo up to hi.
func (s rowSet) within(lo, hi int) (n int) {
	for at := lo >> pageBits; at < len(s.pages) && at<<pageBits < hi; at++ {
		p, from, to := s.pages[at], max(0, lo-at<<pageBits), min(pageRows, hi-at<<pageBits)
		switch {
		case p == nil:
		case to-from == pageRows:
			n += p.count
		default:
			words := vec.Mask(p.words[from>>6:])
			n += words.Count(to-from&^63) - words.Count(from&63)
		}
	}
	return n
}

// others fills m with which of the n rows from lo on are not in the set.
func (s rowSet) others(m *vec.Mask, lo, n int) vec.Mask {
	out := m.Fill(n, false)
	for at := 0; at < n; {
		offset := (lo + at) % pageRows
		k := min(n-at, pageRows-offset)
		if p := s.page((lo + at) >> pageBits); p != nil {
			out.CopyFrom(at, p.words[:], offset, k)
		}
		at += k
	}
	for i := range out {
		out[i] = ^out[i]
	}
	return out
}

// appendRows appends the rows, ascending.
func (s rowSet) appendRows(dst []uint32) []uint32 {
	for at, p := range s.pages {
		for w := 0; p != nil && w < len(p.words); w++ {
			for word := p.words[w]; word != 0; word &= word - 1 {
				dst = append(dst, uint32(at<<pageBits+w<<6+bits.TrailingZeros64(word)))
			}
		}
	}
	return dst
}

func (s rowSet) union(t rowSet) rowSet {
	if t.count == 0 {
		return s
	}
	out := rowSet{pages: make([]*rowPage, max(len(s.pages), len(t.pages)))}
	for at := range out.pages {
		a, b := s.page(at), t.page(at)
		switch {
		case a == nil:
			out.put(at, b)
		case b == nil:
			out.put(at, a)
		default:
			p := new(rowPage)
			for w := range p.words {
				p.words[w] = a.words[w] | b.words[w]
			}
			out.put(at, p.counted())
		}
	}
	return out
}

func (s rowSet) minus(t rowSet) rowSet {
	out := rowSet{pages: make([]*rowPage, len(s.pages))}
	for at, a := range s.pages {
		switch b := t.page(at); {
		case a == nil || a == b:
		case b == nil:
			out.put(at, a)
		default:
			p := new(rowPage)
			for w := range p.words {
				p.words[w] = a.words[w] &^ b.words[w]
			}
			out.put(at, p.counted())
		}
	}
	return out
}

// counted sets the count, and returns nil if it is zero.
func (p *rowPage) counted() *rowPage {
	if p == nil {
		return nil
	}
	if p.count = vec.Mask(p.words[:]).Count(pageRows); p.count == 0 {
		return nil
	}
	return p
}

func (s *rowSet) put(at int, p *rowPage) {
	if s.pages[at] = p; p != nil {
		s.count += p.count
	}
}

// size is the memory that the set takes.
func (s rowSet) size() (n int64) {
	for _, p := range s.pages {
		if p != nil {
			n += pageRows / 8
		}
	}
	return n
}

// rowMarks is a rowSet in the making. Workers may mark rows at once.
type rowMarks []atomic.Pointer[rowPage]

func newMarks(rows int) rowMarks { return make(rowMarks, pagesOf(rows)) }

func (m rowMarks) mark(row int) {
	page := &m[row>>pageBits]
	if page.Load() == nil {
		page.CompareAndSwap(nil, new(rowPage))
	}
	atomic.OrUint64(&page.Load().words[row%pageRows>>6], 1<<(row&63))
}

// set ends the marking.
func (m rowMarks) set() rowSet {
	s := rowSet{pages: make([]*rowPage, len(m))}
	for at := range m {
		s.put(at, m[at].Load().counted())
	}
	return s
}

// densePage is the count from which a page is written as a mask, and not as a list.
const densePage = pageRows / 8

func (s rowSet) encode(e *encoder) {
	used := 0
	for _, p := range s.pages {
		if p != nil {
			used++
		}
	}
	e.count(used)
	for at, p := range s.pages {
		if p == nil {
			continue
		}
		e.count(at)
		if e.flag(p.count >= densePage); p.count >= densePage {
			e.buf = append(e.buf, vec.Cast[byte](p.words[:])...)
		} else {
			e.ascending(rowSet{pages: []*rowPage{p}}.appendRows(nil))
		}
	}
}

// decodeRowSet reads a set of the rows below limit.
func decodeRowSet(d *decoder, limit int) (s rowSet) {
	for n := d.items(); n > 0 && !d.bad; n-- {
		at, p := d.upTo(pagesOf(limit)-1), new(rowPage)
		if d.flag() {
			copy(vec.Cast[byte](p.words[:]), d.take(pageRows/8))
		} else {
			for _, row := range d.ascending(pageRows) {
				vec.Mask(p.words[:]).Set(int(row))
			}
		}
		d.require(at >= len(s.pages))
		s.pages = append(s.pages, make([]*rowPage, max(0, at+1-len(s.pages)))...)
		s.put(at, p.counted())
	}
	d.require(s.within(0, limit) == s.count)
	return s
}

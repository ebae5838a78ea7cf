package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/bitpack"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/simd"
)

// padding is the spare capacity behind all page data: unpacking bits reads that far on.
const padding = max(bitpack.PaddingInt64, simd.UnpackPadding)

// scratch is what the columns of one cursor share.
type scratch struct {
	acct   *mem.Account
	local  bool // the file is not remote, so reading again costs little
	codecs codecs
	// readAhead is the least that one read fetches, so that small pages share it.
	readAhead int
}

// pages reads the pages of one column chunk.
type pages struct {
	*scratch
	file     io.ReaderAt
	codec    pq.CompressionCodec
	off, end int64  // the part of the chunk not yet fetched
	window   []byte // what has been fetched
	at       int    // how much of window is used up
	header   pageHeader
}

func (p *pages) start(file io.ReaderAt, m *chunkMeta) {
	p.file, p.codec, p.off, p.end = file, m.Codec, m.start(), m.start()+m.Size
	p.window, p.at = p.window[:0], 0
}

// peek returns the next n bytes or more, or all that the chunk has left.
func (p *pages) peek(n int) ([]byte, error) {
	have := len(p.window) - p.at
	if have >= n || p.off == p.end {
		return p.window[p.at:], nil
	}
	more := int(min(int64(n-have+p.readAhead), p.end-p.off))
	copy(p.window, p.window[p.at:])
	var err error
	if p.window, err = padded(p.acct, p.window[:have], have+more); err != nil {
		return nil, err
	}
	p.at, p.off = 0, p.off+int64(more)
	return p.window, readAt(p.file, p.window[have:], p.off-int64(more))
}

// padded returns buf with length n and padding behind it.
func padded(acct *mem.Account, buf []byte, n int) ([]byte, error) {
	buf, err := mem.Extend(acct, buf, n+padding)
	if err != nil {
		return buf, err
	}
	return buf[:n], nil
}

// position is the place in the file of the next byte.
func (p *pages) position() int64 { return p.off - int64(len(p.window)-p.at) }

func (p *pages) seek(position int64) { p.off, p.window, p.at = position, p.window[:0], 0 }

// next reads a page's header.
func (p *pages) next() error {
	if err := p.readHeader(); err != nil {
		return err
	}
	if h := &p.header; h.Size < 0 || h.Stored < 0 || int64(h.Stored) > p.end-p.position() {
		return errors.New("a page runs past the end of its column")
	}
	return nil
}

// body returns the stored bytes that follow the header, valid until the next is read.
func (p *pages) body() ([]byte, error) {
	h := &p.header
	data, err := p.peek(int(h.Stored))
	if err != nil {
		return nil, err
	}
	data = data[:h.Stored]
	p.at += len(data)
	if h.CRC.Valid && crc32.ChecksumIEEE(data) != uint32(h.CRC.V) {
		return nil, errors.New("a page does not match its checksum")
	}
	return data, nil
}

// readHeader looks further until the header decodes: it does not state its own
// length, and its statistics can be long.
func (p *pages) readHeader() error {
	const usual, longest = 256, 16 << 20
	for want := usual; ; want *= 16 {
		data, err := p.peek(want)
		if err != nil {
			return err
		}
		if len(data) == 0 {
			return errors.New("the column has fewer values than its row group has rows")
		}
		p.header = pageHeader{}
		r := compact{data: data}
		if p.header.decode(&r); r.err == nil {
			p.at += r.at
			return nil
		}
		if p.off == p.end || want >= longest {
			return fmt.Errorf("a page header does not decode: %w", r.err)
		}
	}
}

// expand decompresses src, which holds size bytes, into *buf.
func (p *pages) expand(buf *[]byte, src []byte, size int) (_ []byte, err error) {
	// No codec in use does better, and so a damaged size claims no great memory.
	const bestRatio = 1 << 20
	if size < 0 || int64(size) > bestRatio*int64(len(src)) {
		return nil, fmt.Errorf("a page of %d bytes claims to hold %d", len(src), size)
	}
	if *buf, err = padded(p.acct, (*buf)[:0], size); err != nil || size == 0 {
		return *buf, err
	}
	return *buf, p.codecs.decode(p.codec, *buf, src)
}

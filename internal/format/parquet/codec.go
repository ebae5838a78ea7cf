package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr" // parquet-go's choice would link net/http
	pq "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/simd"
)

// zstdDecoders never grow their output past the capacity that they are given.
var zstdDecoders = sync.Pool{New: func() any {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // the options are valid
	return d
}}

// codecs holds the decompressors that are worth reusing.
type codecs struct {
	input  bytes.Reader
	gzip   gzip.Reader
	brotli *brotli.Reader
}

// decode fills dst from src. It is an error if src holds any other amount.
func (c *codecs) decode(codec pq.CompressionCodec, dst, src []byte) (err error) {
	var n int
	c.input.Reset(src)
	switch codec {
	case pq.Uncompressed:
		n = len(src)
		copy(dst, src)
	case pq.Snappy:
		if n, err = s2.DecodedLen(src); err == nil && n == len(dst) {
			_, header := binary.Uvarint(src)
			if made, used := simd.ExpandSnappy(dst, 0, src[header:]); made < n || header+used < len(src) {
				_, err = s2.Decode(dst, src)
			}
		}
	case pq.Zstd:
		d := zstdDecoders.Get().(*zstd.Decoder)
		defer zstdDecoders.Put(d)
		var out []byte
		out, err = d.DecodeAll(src, dst[:0])
		if n = len(out); n > 0 && &out[0] != &dst[0] {
			copy(dst, out)
		}
	case pq.Gzip:
		if err = c.gzip.Reset(&c.input); err == nil {
			n, err = readAll(dst, &c.gzip)
		}
	case pq.Brotli:
		if c.brotli == nil {
			c.brotli = brotli.NewReader(nil)
		}
		c.brotli.Reset(&c.input)
		n, err = readAll(dst, c.brotli)
	case pq.Lz4, pq.Lz4Raw:
		// Writers have used the older name both with Hadoop's frames and without.
		if codec == pq.Lz4 && decodeHadoop(dst, src) {
			return nil
		}
		n, err = lz4.UncompressBlock(src, dst)
	default:
		return fault.New(fault.Unsupported, "the compression %s cannot be read", codec)
	}
	if err == nil && n != len(dst) {
		err = errors.New("it has another size than its header says")
	}
	if err != nil {
		return fmt.Errorf("a page does not decompress as %s: %w", codec, err)
	}
	return nil
}

// readAll fills dst, and reads on to the end, where a stream has its checksum.
func readAll(dst []byte, r io.Reader) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	extra, err := io.ReadFull(r, make([]byte, 1))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n + extra, err
}

// decodeHadoop reads frames of a big-endian size and then blocks, each after its
// stored size. It reports whether src is just that, and fills dst.
func decodeHadoop(dst, src []byte) bool {
	number := func() int {
		if len(src) < 4 {
			return -1
		}
		n := int(binary.BigEndian.Uint32(src))
		src = src[4:]
		return n
	}
	for len(src) > 0 {
		size := number()
		if size < 0 || size > len(dst) {
			return false
		}
		for size > 0 {
			stored := number()
			if stored <= 0 || stored > len(src) {
				return false
			}
			n, err := lz4.UncompressBlock(src[:stored], dst[:size])
			if err != nil {
				return false
			}
			dst, src, size = dst[n:], src[stored:], size-n
		}
	}
	return len(dst) == 0
}

// writtenCodecs are those of COPY's COMPRESSION. The default is Zstandard, whose
// output, unlike that of the Snappy encoder, is the same on every CPU.
var writtenCodecs = map[string]pq.CompressionCodec{
	"": pq.Zstd, "zstd": pq.Zstd, "snappy": pq.Snappy, "gzip": pq.Gzip, "brotli": pq.Brotli,
	"lz4": pq.Lz4Raw, "lz4_raw": pq.Lz4Raw, "none": pq.Uncompressed,
}

// zstdEncoders outlive a file, since making one costs more than a small file does.
var zstdEncoders = sync.Pool{New: func() any {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), // the options are valid
		zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	return e
}}

// compressorBytes is about what the tables of a compressor take.
const compressorBytes = 512 << 10

// compressor holds the compressors that are worth reusing.
type compressor struct {
	lz4    *lz4.Compressor
	stream interface {
		io.WriteCloser
		Reset(io.Writer)
	}
}

// encode overwrites dst with src compressed. It is always given the same codec.
func (c *compressor) encode(codec pq.CompressionCodec, dst, src []byte) (_ []byte, err error) {
	switch codec {
	case pq.Uncompressed:
		return append(dst[:0], src...), nil
	case pq.Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src), nil
	case pq.Zstd:
		e := zstdEncoders.Get().(*zstd.Encoder)
		defer zstdEncoders.Put(e)
		return e.EncodeAll(src, dst[:0]), nil
	case pq.Lz4Raw:
		if c.lz4 == nil {
			c.lz4 = new(lz4.Compressor)
		}
		dst = slices.Grow(dst[:0], lz4.CompressBlockBound(len(src)))
		n, err := c.lz4.CompressBlock(src, dst[:cap(dst)])
		return dst[:n], err
	}
	if c.stream == nil && codec == pq.Gzip {
		c.stream = gzip.NewWriter(nil)
	} else if c.stream == nil {
		c.stream, _ = brotli.NewWriterOptions(nil, 4, brotli.WriterOptions{LGWin: 18}) // the options are valid
	}
	out := bytes.NewBuffer(dst[:0])
	c.stream.Reset(out)
	if _, err = c.stream.Write(src); err == nil {
		err = c.stream.Close()
	}
	return out.Bytes(), err
}

package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/mem"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// pageRows is a multiple of the batch, so that pages cut none short when read.
const pageRows = 16 * vec.BatchRows

// pageText ends a page of long text early. Writers and readers hold a page both
// plain and compressed.
const pageText = 1 << 20

// encoder is one worker's scratch, which holds one page.
type encoder struct {
	compressor               compressor
	definitions, repetitions []uint32
	present, codes           []uint32
	gathered, canonical      vec.Buffer
	page, compressed         []byte
	scratch                  mem.Scratch
}

// add appends a chunk's part of a block's column to it, as pages.
func (e *encoder) add(c *chunk, v *vec.Vector) error {
	end := c.route.end(v)
	// A level has its two numbers, a row and a code, and its slot four times over.
	levelBytes := 16 + 4*max(4, vec.PhysOf(end.Type).Size())
	for lo := 0; lo < v.Len; {
		hi, text := e.shred(&c.route, v, lo)
		if err := e.scratch.Cover(c.acct, compressorBytes+len(e.definitions)*levelBytes+2*text); err != nil {
			return err
		}
		dense := e.gathered.Gather(end, e.present)
		dense.Valid = nil
		if err := e.addValues(c, dense); err != nil {
			return err
		}
		lo = hi
	}
	return nil
}

// addValues appends one page, of the levels that shred set and their values.
func (e *encoder) addValues(c *chunk, dense *vec.Vector) (err error) {
	p := layouts[c.meta.Type]
	if c.meta.Type == pq.FixedLenByteArray {
		p = vec.PhysOf(typed.Stored(dense.Type))
	}
	if dense, err = typed.Canonical(&e.canonical, dense, p); err != nil {
		return err
	}
	header := pq.DataPageHeader{NumValues: int32(len(e.definitions)), Encoding: pq.Plain, DefinitionLevelEncoding: pq.RLE, RepetitionLevelEncoding: pq.RLE}
	header.Statistics.NullCount = int64(len(e.definitions) - dense.Len)
	c.meta.Values += int64(len(e.definitions))
	c.meta.Statistics.Nulls += header.Statistics.NullCount
	c.note(dense)

	e.page = e.page[:0]
	if c.route.repetition > 0 {
		e.page = appendLevels(e.page, e.repetitions, bits.Len8(c.route.repetition))
	}
	e.page = appendLevels(e.page, e.definitions, bits.Len8(c.route.definition))
	e.codes = vec.Resize(e.codes, dense.Len)
	coded, err := c.dictionary.encode(c.acct, dense, e.codes)
	if coded {
		header.Encoding = pq.RLEDictionary
		width := max(1, bits.Len(uint(c.dictionary.entries-1)))
		e.page = appendHybrid(append(e.page, byte(width)), e.codes, width)
	} else if err == nil {
		e.page, err = appendPlain(e.page, *dense)
	}
	if err != nil {
		return err
	}
	return e.addPage(c, &c.data, e.page, pq.PageHeader{Type: pq.DataPage, DataPageHeader: thrift.New(header)})
}

// finish gives a chunk its dictionary page, if any page needs one.
func (e *encoder) finish(c *chunk) error {
	d := &c.dictionary
	if d.entries == 0 {
		return nil
	}
	c.meta.Encodings = append(c.meta.Encodings, pq.RLEDictionary)
	header := pq.DictionaryPageHeader{NumValues: int32(d.entries), Encoding: pq.Plain}
	return e.addPage(c, &c.head, d.page, pq.PageHeader{Type: pq.DictionaryPage, DictionaryPageHeader: thrift.New(header)})
}

// addPage compresses a page of c, and appends it to dst.
func (e *encoder) addPage(c *chunk, dst *[]byte, page []byte, h pq.PageHeader) (err error) {
	if e.compressed, err = e.compressor.encode(c.meta.Codec, e.compressed[:0], page); err != nil {
		return err
	}
	if max(len(page), len(e.compressed)) > math.MaxInt32 {
		return fault.New(fault.Value, "a Parquet page cannot hold over 2 GiB")
	}
	h.UncompressedPageSize, h.CompressedPageSize = int32(len(page)), int32(len(e.compressed))
	h.CRC = int32(crc32.ChecksumIEEE(e.compressed))
	header, err := thrift.Marshal(new(thrift.CompactProtocol), &h)
	if err != nil {
		return err
	}
	c.meta.Expanded += int64(len(header) + len(page))
	c.meta.Size += int64(len(header) + len(e.compressed))
	if *dst, err = mem.Append(c.acct, *dst, header); err == nil {
		*dst, err = mem.Append(c.acct, *dst, e.compressed)
	}
	return err
}

func appendSized(dst, b []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(b))), b...)
}

func appendLevels(dst []byte, levels []uint32, width int) []byte {
	at := len(dst)
	dst = appendHybrid(append(dst, 0, 0, 0, 0), levels, width)
	binary.LittleEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
	return dst
}

// appendHybrid writes one run if the values are all alike, and otherwise packs
// them, leaving shorter runs to the compressor.
func appendHybrid(dst []byte, values []uint32, width int) []byte {
	n := len(values)
	if n == 0 {
		return dst
	}
	if slices.Equal(values[1:], values[:n-1]) {
		dst = binary.AppendUvarint(dst, uint64(n)<<1)
		return binary.LittleEndian.AppendUint32(dst, values[0])[:len(dst)+(width+7)/8]
	}
	groups := (n + 7) / 8
	dst = binary.AppendUvarint(dst, uint64(groups)<<1|1)
	at := len(dst)
	dst = append(dst, make([]byte, groups*width+padding)...)
	bitpack.Pack(dst[at:], values, uint(width))
	return dst[:at+groups*width]
}

func appendPlain(dst []byte, v vec.Vector) ([]byte, error) {
	switch {
	case v.Type.Kind == types.Boolean:
		for group := range slices.Chunk(v.Data, 8) {
			var packed byte
			for i, bit := range group {
				packed |= bit << i
			}
			dst = append(dst, packed)
		}
	case v.Phys == vec.Spans:
		for _, s := range vec.Data[vec.Span](&v) {
			dst = appendSized(dst, v.Heap[s.Off:][:s.Len])
		}
	case v.Phys == vec.I128:
		for _, x := range vec.Data[wide.Int128](&v) {
			if v.Type.Kind == types.UUID {
				x = typed.FlipUUID(x)
			}
			dst = typed.AppendBigEndian(dst, x)
		}
	case v.Phys == vec.Periods:
		for i, p := range vec.Data[vec.Period](&v) {
			if p.Months < 0 || p.Days < 0 || p.Micros%1000 != 0 || uint64(p.Micros/1000) > math.MaxUint32 {
				return nil, fault.New(fault.Value, "Parquet's intervals are whole milliseconds, under 1,193 hours and never negative, so %s does not fit; use epoch(), or write Arrow", v.Value(i))
			}
			for _, part := range [...]int64{int64(p.Months), int64(p.Days), p.Micros / 1000} {
				dst = binary.LittleEndian.AppendUint32(dst, uint32(part))
			}
		}
	default:
		dst = append(dst, v.Data...)
	}
	return dst, nil
}

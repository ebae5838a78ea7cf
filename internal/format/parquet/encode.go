package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/typed"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// pageRows is a multiple of the batch, so that pages cut none short when read.
const pageRows = 16 * vec.BatchRows

// pageText ends a page of long text early. Writers and readers hold a page both
// plain and compressed.
const pageText = 1 << 20

// chunk is one column of a row group, ready to write. Its offsets count from its start.
type chunk struct {
	meta pq.ColumnMetaData
	data []byte
}

// encoder is one worker's scratch. It compresses with Zstandard, whose output,
// unlike that of the Snappy encoder, is the same on every CPU.
type encoder struct {
	zstd                     *zstd.Encoder
	definitions, repetitions []uint32
	present, codes, firsts   []uint32
	index                    map[string]uint32
	gathered, canonical      vec.Buffer
	page, compressed         []byte
}

func (e *encoder) encode(c *chunk, f vec.Field, v *vec.Vector) (err error) {
	if e.zstd == nil {
		e.index = map[string]uint32{}
		e.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		if err != nil {
			return err
		}
	}
	path := elements(f)
	physical := path[len(path)-1].Type.V
	*c = chunk{data: c.data[:0], meta: pq.ColumnMetaData{Type: physical, Codec: pq.Zstd, Encoding: []pq.Encoding{pq.Plain, pq.RLE}}}
	for _, step := range path {
		c.meta.PathInSchema = append(c.meta.PathInSchema, step.Name)
	}
	dense, defined := e.shred(v)
	p := layouts[physical]
	if physical == pq.FixedLenByteArray {
		p = typed.Stored(dense.Type).Phys()
	}
	if dense, err = typed.Canonical(&e.canonical, dense, p); err != nil {
		return err
	}
	c.meta.NumValues = int64(len(e.definitions))
	c.meta.Statistics.NullCount = c.meta.NumValues - int64(dense.Len)
	c.meta.Statistics.MinValue, c.meta.Statistics.MaxValue = extremes(dense)

	encoding := pq.Plain
	if dense.Type.IsBytes() && e.buildDictionary(dense) {
		encoding = pq.RLEDictionary
		c.meta.Encoding = append(c.meta.Encoding, encoding)
		e.page = e.page[:0]
		for _, row := range e.firsts {
			e.page = appendSized(e.page, dense.Bytes(int(row)))
		}
		header := pq.DictionaryPageHeader{NumValues: int32(len(e.firsts)), Encoding: pq.Plain}
		if err := e.addPage(c, pq.PageHeader{Type: pq.DictionaryPage, DictionaryPageHeader: thrift.New(header)}); err != nil {
			return err
		}
		c.meta.DataPageOffset = int64(len(c.data))
	}
	return e.addDataPages(c, dense, defined, encoding)
}

// shred sets the levels of v, and returns the values that are not NULL with the
// definition level that marks one.
func (e *encoder) shred(v *vec.Vector) (dense *vec.Vector, defined uint32) {
	const nullList, emptyList, nullElement, element = 0, 1, 2, 3
	e.definitions, e.repetitions, e.present = e.definitions[:0], e.repetitions[:0], e.present[:0]
	if v.Type.Kind != vec.List {
		e.definitions = vec.Resize(e.definitions, v.Len)
		clear(e.definitions)
		e.present = v.Valid.Rows(e.present, v.Len)
		for _, row := range e.present {
			e.definitions[row] = 1
		}
		return e.gather(v), 1
	}
	add := func(repetition, definition uint32) {
		e.repetitions, e.definitions = append(e.repetitions, repetition), append(e.definitions, definition)
	}
	for row, s := range vec.Data[vec.Span](v) {
		if v.IsNull(row) {
			add(0, nullList)
		} else if s.Len == 0 {
			add(0, emptyList)
		}
		for i := range s.Len {
			if v.Child.IsNull(int(s.Off + i)) {
				add(min(i, 1), nullElement)
			} else {
				add(min(i, 1), element)
				e.present = append(e.present, s.Off+i)
			}
		}
	}
	return e.gather(v.Child), element
}

func (e *encoder) gather(v *vec.Vector) *vec.Vector {
	dense := e.gathered.Gather(v, e.present)
	dense.Valid = nil
	return dense
}

// buildDictionary numbers the distinct values in order of appearance, and
// reports whether they repeat enough for that to pay.
func (e *encoder) buildDictionary(v *vec.Vector) bool {
	clear(e.index)
	e.codes, e.firsts = vec.Resize(e.codes, v.Len), e.firsts[:0]
	for i := range e.codes {
		code, ok := e.index[string(v.Bytes(i))]
		if !ok {
			if code = uint32(len(e.firsts)); int(code) >= v.Len/8 {
				return false
			}
			e.index[string(v.Bytes(i))] = code
			e.firsts = append(e.firsts, uint32(i))
		}
		e.codes[i] = code
	}
	return v.Len > 0
}

func (e *encoder) addDataPages(c *chunk, dense *vec.Vector, defined uint32, encoding pq.Encoding) (err error) {
	for lo, first := 0, 0; lo < len(e.definitions); {
		hi := min(lo+pageRows, len(e.definitions))
		if dense.Phys == vec.Spans && encoding == pq.Plain {
			hi = lo + textLevels(e.definitions[lo:hi], defined, vec.Data[vec.Span](dense)[first:])
		}
		for hi < len(e.repetitions) && e.repetitions[hi] != 0 {
			hi++ // a page holds whole rows
		}
		end := first
		for _, level := range e.definitions[lo:hi] {
			end += int(level / defined)
		}
		e.page = e.page[:0]
		if len(e.repetitions) > 0 {
			e.page = appendLevels(e.page, e.repetitions[lo:hi], 1)
		}
		e.page = appendLevels(e.page, e.definitions[lo:hi], bits.Len32(defined))
		if encoding == pq.RLEDictionary {
			width := max(1, bits.Len(uint(len(e.firsts)-1)))
			e.page = appendHybrid(append(e.page, byte(width)), e.codes[first:end], width)
		} else if e.page, err = appendPlain(e.page, dense.Slice(first, end)); err != nil {
			return err
		}
		header := pq.DataPageHeader{NumValues: int32(hi - lo), Encoding: encoding, DefinitionLevelEncoding: pq.RLE, RepetitionLevelEncoding: pq.RLE}
		header.Statistics.NullCount = int64(hi - lo - (end - first))
		if err := e.addPage(c, pq.PageHeader{Type: pq.DataPage, DataPageHeader: thrift.New(header)}); err != nil {
			return err
		}
		lo, first = hi, end
	}
	return nil
}

// textLevels returns how many of the levels it takes to reach pageText, or all of them.
func textLevels(levels []uint32, defined uint32, values []vec.Span) int {
	size := 0
	for i, level := range levels {
		if level == defined {
			if size, values = size+int(values[0].Len), values[1:]; size >= pageText {
				return i + 1
			}
		}
	}
	return len(levels)
}

func (e *encoder) addPage(c *chunk, h pq.PageHeader) error {
	e.compressed = e.zstd.EncodeAll(e.page, e.compressed[:0])
	if max(len(e.page), len(e.compressed)) > math.MaxInt32 {
		return fault.New(fault.Value, "a Parquet page cannot hold over 2 GiB")
	}
	h.UncompressedPageSize, h.CompressedPageSize = int32(len(e.page)), int32(len(e.compressed))
	h.CRC = int32(crc32.ChecksumIEEE(e.compressed))
	header, err := thrift.Marshal(new(thrift.CompactProtocol), &h)
	c.data = append(append(c.data, header...), e.compressed...)
	c.meta.TotalUncompressedSize += int64(len(header) + len(e.page))
	c.meta.TotalCompressedSize = int64(len(c.data))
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
	case v.Type.Kind == vec.Boolean:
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
			if v.Type.Kind == vec.UUID {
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

// extremes returns the statistics of values that are not NULL, where it is easy
// for every reader to use them safely.
func extremes(v *vec.Vector) (lo, hi []byte) {
	const longest = 256
	switch {
	case v.Len == 0:
	case v.Phys == vec.I32:
		return numberExtremes(vec.Data[int32](v))
	case v.Phys == vec.I64:
		return numberExtremes(vec.Data[int64](v))
	case v.Phys == vec.F32:
		return numberExtremes(vec.Data[float32](v))
	case v.Phys == vec.F64:
		return numberExtremes(vec.Data[float64](v))
	case v.Phys == vec.Spans:
		lo, hi = v.Bytes(0), v.Bytes(0)
		for _, s := range vec.Data[vec.Span](v) {
			if b := v.Heap[s.Off:][:s.Len]; bytes.Compare(b, lo) < 0 {
				lo = b
			} else if bytes.Compare(b, hi) > 0 {
				hi = b
			}
		}
		if len(lo) > 0 && max(len(lo), len(hi)) <= longest {
			return bytes.Clone(lo), bytes.Clone(hi)
		}
	}
	return nil, nil
}

// numberExtremes gives none if there is a NaN, which min and max pass on. The
// format asks that a zero minimum be -0, and a zero maximum +0.
func numberExtremes[T int32 | int64 | float32 | float64](values []T) (lo, hi []byte) {
	least, most := slices.Min(values), slices.Max(values)
	if least != least {
		return nil, nil
	}
	var zero T
	if least == 0 {
		least = -zero
	}
	if most == 0 {
		most = zero
	}
	return vec.Cast[byte]([]T{least}), vec.Cast[byte]([]T{most})
}

package text

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format"
)

// maxWindow is the most history that a zstd file may ask its reader to keep.
const maxWindow = 128 << 20

// input is an open file's decoded text. A plain file can be read anywhere, by
// several workers at once; one that is compressed or transcoded, only in order.
type input struct {
	file   *format.File
	handle format.Handle
	stream io.Reader // nil for a plain file
	zstd   *zstd.Decoder
	held   int // about what the stream's decoder keeps
}

// openInput opens a file. A nil encoding is UTF-16 if the text looks so, and
// otherwise leaves the bytes as they are.
func openInput(file *format.File, enc encoding.Encoding) (*input, error) {
	handle, err := file.Open()
	if err != nil {
		return nil, err
	}
	in := &input{file: file, handle: handle}
	if err := in.decode(enc); err != nil {
		in.close()
		return nil, in.failure(err)
	}
	return in, nil
}

func (in *input) decode(enc encoding.Encoding) error {
	start := make([]byte, min(in.file.Size, zstd.HeaderMaxSize))
	if n, err := in.handle.ReadAt(start, 0); n < len(start) {
		return err
	}
	var err error
	raw := io.NewSectionReader(in.handle, 0, in.file.Size)
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		in.held = 128 << 10
		in.stream, err = gzip.NewReader(bufio.NewReaderSize(raw, int(min(in.file.Size, 64<<10))))
	case isZstd(start):
		in.zstd, err = zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		in.stream = in.zstd
		var frame zstd.Header
		_ = frame.Decode(start) // the reader reports a bad one
		if frame.SingleSegment {
			frame.WindowSize = frame.FrameContentSize
		}
		in.held = 1<<20 + 2*int(min(frame.WindowSize, maxWindow))
	}
	if err != nil {
		return err
	}
	if in.stream != nil {
		buffered := bufio.NewReaderSize(in.stream, 16)
		in.stream = buffered
		if start, err = buffered.Peek(4); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	if wide := utf16Of(start); wide != nil {
		if enc = wide; in.stream == nil && in.file.Size&1 != 0 {
			return io.ErrUnexpectedEOF
		}
	}
	if enc != nil && enc != unicode.UTF8 {
		if in.stream == nil {
			in.stream = raw
		}
		in.stream = enc.NewDecoder().Reader(in.stream)
	}
	return nil
}

// isZstd recognises a frame, or the skippable frame that parallel compressors
// put first.
func isZstd(start []byte) bool {
	return len(start) >= 4 && (string(start[:4]) == "\x28\xb5\x2f\xfd" || start[0]>>4 == 5 && string(start[1:4]) == "\x2a\x4d\x18")
}

// utf16Of recognises UTF-16 by its byte order mark, or by two Latin letters.
func utf16Of(start []byte) encoding.Encoding {
	latin := func(i int) bool {
		return len(start) >= 4 && start[i] != 0 && start[i+2] != 0 && start[1-i] == 0 && start[3-i] == 0
	}
	switch {
	case bytes.HasPrefix(start, []byte("\xff\xfe")) || latin(0):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(start, []byte("\xfe\xff")) || latin(1):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// read fills p from the given offset, which a stream must be at, and reports
// whether the text has ended.
func (in *input) read(p []byte, offset int64) (n int, end bool, err error) {
	if in.stream == nil {
		p = p[:min(int64(len(p)), in.file.Size-offset)]
		if n, err = in.handle.ReadAt(p, offset); n < len(p) {
			return n, false, in.failure(err)
		}
		return n, offset+int64(n) == in.file.Size, nil
	}
	// io.ReadFull would make a cut-off stream look like a short one.
	for n < len(p) && err == nil {
		var k int
		k, err = in.stream.Read(p[n:])
		n += k
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, false, in.failure(err)
	}
	return n, err != nil, nil
}

func (in *input) failure(err error) error {
	if placed := (*fault.Error)(nil); errors.As(err, &placed) {
		return placed
	}
	kind, what := fault.IO, "cannot be read"
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		kind, what = fault.Input, "is cut short"
	case in.stream != nil:
		kind, what = fault.Input, "is damaged"
	}
	return fault.New(kind, "the file %s: %w", what, err).In(in.file.Name, 0, "")
}

func (in *input) close() {
	if in.zstd != nil {
		in.zstd.Close()
	}
	_ = in.handle.Close() // nothing was written, so nothing can be lost
}

const byteOrderMark = "\ufeff"

// Peek returns up to the first n bytes of a file's text, decompressed, decoded
// from UTF-16 and without a byte order mark.
func Peek(file format.File, n int) ([]byte, error) {
	in, err := openInput(&file, nil)
	if err != nil {
		return nil, err
	}
	defer in.close()
	head := make([]byte, n)
	n, _, err = in.read(head, 0)
	return bytes.TrimPrefix(head[:n], []byte(byteOrderMark)), err
}

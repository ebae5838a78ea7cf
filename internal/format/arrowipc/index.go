package arrowipc

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/format"
)

// A stream is messages, and a file is a stream with a list of where they are:
//
//	message  FF FF FF FF  metadata length (4 bytes)  metadata  body
//	stream   schema, then dictionaries and record batches, then FF FF FF FF 00 00 00 00
//	file     "ARROW1" 00 00  stream  footer  footer length (4 bytes)  "ARROW1"
//
// Before Arrow 0.15 a message had no FF FF FF FF.
//
// The library decodes messages. They are found here, so that workers can share
// the batches of a stream, and their metadata is checked here, since the library
// allocates whatever a count in it asks for.
const (
	continuation = 0xFFFFFFFF
	wordSize     = 4
	maxMetadata  = 64 << 20
)

// message locates one message.
type message struct {
	kind          ipc.MessageType
	meta, body    int64 // offsets
	metaLen       int
	bodyLen, rows int64
	compressed    bool
}

// index is where a file's messages are.
type index struct {
	schema   []byte // the metadata of the schema message
	messages []message
}

var (
	errCutShort = errors.New("the file is cut short")
	errNotArrow = errors.New("not an Arrow IPC file or stream")
)

func readAt(r io.ReaderAt, p []byte, off int64) error {
	n, err := r.ReadAt(p, off)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return errCutShort
	}
	return err
}

// indexer reads metadata, and panics where its offsets lead outside it.
type indexer struct {
	index
	env  *flow.Env
	file format.Handle
	size int64
	buf  []byte
	// marked is whether messages start with the continuation, once one has been read.
	marked, begun bool
}

func (x *indexer) read(off, n int64) ([]byte, error) {
	if off < 0 || n > x.size-off {
		return nil, errCutShort
	}
	if n > maxMetadata {
		return nil, fmt.Errorf("metadata of %d bytes", n)
	}
	if int64(cap(x.buf)) < n {
		x.buf = make([]byte, n)
	}
	return x.buf[:n:n], readAt(x.file, x.buf[:n], off)
}

func (x *indexer) build() error {
	head, err := x.read(0, min(x.size, int64(len(ipc.Magic))))
	switch {
	case err != nil:
		return err
	case bytes.Equal(head, ipc.Magic):
		return x.fromFooter()
	case !bytes.HasPrefix(head, []byte{0xFF, 0xFF, 0xFF, 0xFF}):
		// Only a schema that decodes shows that this is the older form.
		if guard("", func() error { _, _, err := x.message(0); return err }) != nil || x.size == wordSize {
			return cmp.Or(x.env.Ctx.Err(), error(fault.New(fault.Input, "%w", errNotArrow)))
		}
	}
	for off := int64(0); off < x.size; {
		m, meta, err := x.message(off)
		switch {
		case err != nil:
			return err
		case (m.kind == ipc.MessageSchema) != (off == 0):
			return errors.New("a stream has one schema, at its start")
		case m.kind == ipc.MessageSchema:
			x.schema = bytes.Clone(meta)
		case m.metaLen > 0:
			x.messages = append(x.messages, m)
		case m.body < x.size:
			return errors.New("more bytes follow the end of the stream")
		}
		off = m.body + m.bodyLen
	}
	return nil
}

// message reads the message at off. The end of a stream has no metadata.
func (x *indexer) message(off int64) (m message, meta []byte, err error) {
	if err := x.env.Ctx.Err(); err != nil {
		return m, nil, err
	}
	if !x.begun {
		first, err := x.read(off, wordSize)
		if err != nil {
			return m, nil, err
		}
		x.marked, x.begun = binary.LittleEndian.Uint32(first) == continuation, true
	}
	prefixSize := int64(wordSize)
	if x.marked {
		prefixSize += wordSize
	}
	prefix, err := x.read(off, prefixSize)
	if err != nil {
		return m, nil, err
	}
	if x.marked && binary.LittleEndian.Uint32(prefix) != continuation {
		return m, nil, errors.New("a message does not start with its marker")
	}
	m.meta, m.metaLen = off+prefixSize, int(binary.LittleEndian.Uint32(prefix[prefixSize-wordSize:]))
	m.body = m.meta + int64(m.metaLen)
	if meta, err = x.read(m.meta, int64(m.metaLen)); err != nil || m.metaLen == 0 {
		return m, nil, err
	}
	m.kind, m.bodyLen, m.rows = checkMessage(meta)
	header := root(meta).child(messageHeader)
	m.compressed = m.kind == ipc.MessageRecordBatch && header.Offset(slot(batchCompression)) != 0
	switch {
	case m.bodyLen < 0 || m.bodyLen > x.size-m.body:
		err = errCutShort
	case m.rows < 0 || m.rows >= flow.Start(1):
		err = fmt.Errorf("a batch of %d rows", m.rows)
	}
	return m, meta, err
}

// fromFooter goes by a file's footer alone: the stream inside need not be valid,
// since a file may keep its dictionaries after the batches that use them.
func (x *indexer) fromFooter() error {
	tailLen := int64(4 + len(ipc.Magic))
	tail, err := x.read(x.size-tailLen, tailLen)
	if err != nil {
		return err
	}
	if !bytes.Equal(tail[4:], ipc.Magic) {
		return errCutShort
	}
	size := int64(binary.LittleEndian.Uint32(tail))
	data, err := x.read(x.size-tailLen-size, size)
	if err != nil {
		return err
	}
	footer := root(bytes.Clone(data))
	x.schema = schemaMessage(footer)
	checkMessage(x.schema)
	for _, list := range []struct {
		field int
		kind  ipc.MessageType
	}{{footerDictionaries, ipc.MessageDictionaryBatch}, {footerBatches, ipc.MessageRecordBatch}} {
		const blockSize = 24
		start, n := footer.vector(list.field, blockSize)
		for i := range n {
			m, _, err := x.message(footer.GetInt64(start + flatbuffers.UOffsetT(i*blockSize)))
			if err != nil {
				return err
			}
			if m.kind != list.kind {
				return errors.New("the footer points to the wrong kind of message")
			}
			x.messages = append(x.messages, m)
		}
	}
	return nil
}

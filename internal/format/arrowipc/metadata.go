package arrowipc

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// The numbers of the fields of Arrow's metadata tables that are looked at here.
const (
	messageVersion, messageKind, messageHeader, messageBodyLen, messageCustom = 0, 1, 2, 3, 4

	footerSchema, footerDictionaries, footerBatches = 1, 2, 3
	schemaFields, schemaCustom                      = 1, 2
	fieldChildren, fieldCustom                      = 5, 6
	batchRows, batchCompression, batchVariadic      = 0, 3, 4
	dictionaryData                                  = 1
)

// table is a FlatBuffers table. Its methods panic if the bytes are damaged.
type table struct{ flatbuffers.Table }

func root(data []byte) table {
	return table{flatbuffers.Table{Bytes: slices.Clip(data), Pos: flatbuffers.GetUOffsetT(data)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

// at follows the offset stored at pos.
func (t table) at(pos flatbuffers.UOffsetT) table {
	t.Pos = t.Indirect(pos)
	return t
}

func (t table) child(field int) table {
	off := t.Offset(slot(field))
	if off == 0 {
		panic("a table is missing")
	}
	return t.at(t.Pos + flatbuffers.UOffsetT(off))
}

// vector returns where the elements of a vector start, and how many there are.
func (t table) vector(field, size int) (start flatbuffers.UOffsetT, n int) {
	off := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if off == 0 {
		return 0, 0
	}
	start, n = t.Vector(off), t.VectorLen(off)
	if n*size > len(t.Bytes[start:]) {
		panic("a list is longer than its message")
	}
	return start, n
}

// checkMessage panics unless every count that the library would allocate by is
// in proportion to the metadata's size.
func checkMessage(meta []byte) (kind ipc.MessageType, bodyLen, rows int64) {
	m := root(meta)
	m.vector(messageCustom, 4)
	kind, bodyLen = ipc.MessageType(m.GetByteSlot(slot(messageKind), 0)), m.GetInt64Slot(slot(messageBodyLen), 0)
	header := m.child(messageHeader)
	switch kind {
	case ipc.MessageSchema:
		budget := len(meta) / 4
		checkFields(header, schemaFields, schemaCustom, 0, &budget)
		return kind, bodyLen, 0
	case ipc.MessageDictionaryBatch:
		header = header.child(dictionaryData)
	case ipc.MessageRecordBatch:
	default:
		panic("a message holds no rows")
	}
	start, n := header.vector(batchVariadic, 8)
	for i := range n {
		if uint64(header.GetInt64(start+flatbuffers.UOffsetT(8*i))) > uint64(len(meta)) {
			panic("an array has more buffers than its message")
		}
	}
	return kind, bodyLen, header.GetInt64Slot(slot(batchRows), 0)
}

// checkFields walks the fields of a schema or the children of a field. Tables
// can be shared, so only a budget for the whole walk bounds it.
func checkFields(t table, fields, custom, depth int, budget *int) {
	const maxDepth = 64
	_, pairs := t.vector(custom, 4)
	start, n := t.vector(fields, 4)
	if *budget -= pairs + n; *budget < 0 || depth > maxDepth {
		panic("a schema is larger than its message")
	}
	for i := range n {
		checkFields(t.at(start+flatbuffers.UOffsetT(4*i)), fieldChildren, fieldCustom, depth+1, budget)
	}
}

// schemaMessage returns a message that holds a whole footer, and has that
// footer's schema for its header.
func schemaMessage(footer table) []byte {
	b := flatbuffers.NewBuilder(len(footer.Bytes))
	// A builder counts back from the end, and a vector starts with its length.
	schema := b.CreateByteVector(footer.Bytes) - flatbuffers.SizeUOffsetT - footer.child(footerSchema).Pos
	b.StartObject(messageHeader + 1)
	b.PrependUOffsetTSlot(messageHeader, schema, 0)
	b.PrependByteSlot(messageKind, byte(ipc.MessageSchema), 0)
	b.PrependInt16Slot(messageVersion, int16(ipc.MetadataV5), 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

package text

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/format/infer"
	"github.com/sumac/sumac/internal/vec"
)

// Recoded is the remark on text that Repair changed.
var Recoded = Remark{One: "this text is not UTF-8, and was read as Windows-1252; if that is wrong, give encoding = '...'"}

// Repair appends text to dst, as Windows-1252 if it is not UTF-8, and reports
// whether it was so. Deciding value by value needs no look at the rest of the
// file, and also suits one that was joined from parts in both encodings.
func Repair(dst, text []byte) ([]byte, bool) {
	if utf8.Valid(text) {
		return append(dst, text...), false
	}
	for _, c := range text {
		r := charmap.Windows1252.DecodeByte(c)
		if r == utf8.RuneError {
			r = rune(c) // one of five unassigned bytes, which must stay distinct
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, true
}

// repair moves a column's fields to its own heap, as UTF-8.
func (c *cursor) repair(slot *slot, f *infer.Fields) error {
	heap := slot.heap[:0]
	for i := range f.Spans {
		start, changed := len(heap), false
		if heap, changed = Repair(heap, f.Bytes(i)); changed && slot.used {
			if c.src.options.encoding != nil {
				return c.src.Locate(fault.New(fault.Input, "this text is not UTF-8, which the encoding option says it is"), f.Place(i), slot.name)
			}
			c.remarks.Add(Recoded, f.Place(i))
		}
		f.Spans[i] = vec.Span{Off: uint32(start), Len: uint32(len(heap) - start)}
	}
	slot.heap, f.Heap = heap, heap
	return nil
}

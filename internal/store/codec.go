package store

import (
	"encoding/binary"
	"math"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Every file starts with eight bytes of magic and these two numbers. A minor
// version adds only what older readers can skip.
const (
	majorVersion = 2
	minorVersion = 0
	headerSize   = 12
)

var le = binary.LittleEndian

func header(magic string) []byte {
	return le.AppendUint16(le.AppendUint16([]byte(magic), majorVersion), minorVersion)
}

// checkHeader comes before any checksum, whose form a later version may change.
func checkHeader(file []byte, magic, path string) error {
	if len(file) < headerSize || string(file[:len(magic)]) != magic {
		return damaged(path, "it does not start as a Sumac file does")
	}
	if major := le.Uint16(file[len(magic):]); major > majorVersion {
		return fault.New(fault.Unsupported, "the file has table format version %d, and this Sumac reads only up to version %d; use a newer Sumac",
			major, majorVersion).In(path, 0, "")
	}
	return nil
}

func damaged(path, format string, args ...any) error {
	return fault.New(fault.Input, "the file is damaged: "+format, args...).In(path, 0, "")
}

// encoder appends the primitives of which all metadata is made.
type encoder struct{ buf []byte }

func (e *encoder) count(n int)   { e.buf = binary.AppendUvarint(e.buf, uint64(n)) }
func (e *encoder) word(x uint64) { e.buf = le.AppendUint64(e.buf, x) }

func (e *encoder) flag(b bool) {
	n := 0
	if b {
		n = 1
	}
	e.count(n)
}

func (e *encoder) bytes(b []byte) {
	e.count(len(b))
	e.buf = append(e.buf, b...)
}

func (e *encoder) text(s string) { e.bytes([]byte(s)) }

func (e *encoder) texts(list []string) {
	e.count(len(list))
	for _, s := range list {
		e.text(s)
	}
}

func (e *encoder) counts(list []int) {
	e.count(len(list))
	for _, n := range list {
		e.count(n)
	}
}

// ascending writes distinct, ascending numbers as the gaps between them.
func (e *encoder) ascending(list []uint32) {
	e.count(len(list))
	var next uint32
	for _, n := range list {
		e.count(int(n - next))
		next = n + 1
	}
}

// spelledType stands in the place of a kind, before a type that is written as SQL.
const spelledType = int(types.Interval) + 1

func (e *encoder) typ(t types.Type) {
	if t.Kind > types.Interval || t != (types.Type{Kind: t.Kind, Precision: t.Precision, Scale: t.Scale}) {
		e.count(spelledType)
		e.text(t.String())
		return
	}
	e.count(int(t.Kind))
	e.count(int(t.Precision))
	e.count(int(t.Scale))
}

func (e *encoder) extent(x extent) {
	e.count(x.off)
	e.count(x.size)
}

func (e *encoder) value(x vec.Value) {
	e.flag(!x.Null)
	switch {
	case x.Null:
	case x.Type.IsFloat():
		e.word(math.Float64bits(x.Float))
	case x.Type.IsBytes():
		e.text(x.Text)
	case x.Type.Kind == types.Interval:
		e.word(uint64(uint32(x.Period.Months)) | uint64(x.Period.Days)<<32)
		e.word(uint64(x.Period.Micros))
	default:
		e.word(x.Int.Lo)
		e.word(uint64(x.Int.Hi))
	}
}

// extent is a range of bytes.
type extent struct{ off, size int }

func (x extent) in(b []byte) []byte { return b[x.off:][:x.size:x.size] }

// cover returns the least extent that holds both.
func (x extent) cover(y extent) extent {
	switch {
	case x.size == 0:
		return y
	case y.size == 0:
		return x
	}
	off := min(x.off, y.off)
	return extent{off, max(x.off+x.size, y.off+y.size) - off}
}

// decoder reads what encoder wrote. After a failure it sets bad and returns zeros.
type decoder struct {
	buf []byte
	bad bool
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.buf, d.bad = nil, true
	}
}

// upTo reads a count that is at most limit.
func (d *decoder) upTo(limit int) int {
	x, n := binary.Uvarint(d.buf)
	if d.require(n > 0 && limit >= 0 && x <= uint64(limit)); d.bad {
		return 0
	}
	d.buf = d.buf[n:]
	return int(x)
}

// items reads the length of a list whose items take at least a byte each.
func (d *decoder) items() int { return d.upTo(len(d.buf) - 1) }

func (d *decoder) flag() bool { return d.upTo(1) == 1 }

func (d *decoder) take(n int) []byte {
	if d.require(n <= len(d.buf)); d.bad {
		return make([]byte, n)
	}
	b := d.buf[:n:n]
	d.buf = d.buf[n:]
	return b
}

func (d *decoder) word() uint64  { return le.Uint64(d.take(8)) }
func (d *decoder) bytes() []byte { return d.take(d.items()) }
func (d *decoder) text() string  { return string(d.bytes()) }

func (d *decoder) texts() (list []string) {
	for range d.items() {
		list = append(list, d.text())
	}
	return list
}

// counts reads a list of counts that are at most limit.
func (d *decoder) counts(limit int) (list []int) {
	for range d.items() {
		list = append(list, d.upTo(limit))
	}
	return list
}

// ascending reads numbers that are below limit.
func (d *decoder) ascending(limit int) []uint32 {
	list, next := make([]uint32, d.items()), 0
	for i := range list {
		next += d.upTo(limit - 1 - next)
		if d.bad {
			return nil
		}
		list[i], next = uint32(next), next+1
	}
	return list
}

func (d *decoder) typ() types.Type {
	kind := d.upTo(spelledType)
	if kind == spelledType {
		t, err := types.Parse(d.text())
		d.require(err == nil)
		return t
	}
	return types.Type{
		Kind:      types.Kind(kind),
		Precision: uint8(d.upTo(wide.MaxDigits)),
		Scale:     uint8(d.upTo(wide.MaxDigits)),
	}
}

// extent reads a range of the first limit bytes.
func (d *decoder) extent(limit int) extent {
	off := d.upTo(limit)
	return extent{off, d.upTo(limit - off)}
}

func (d *decoder) value(t types.Type) vec.Value {
	x := vec.Value{Type: t, Null: !d.flag()}
	switch {
	case x.Null:
	case t.IsFloat():
		x.Float = math.Float64frombits(d.word())
	case t.IsBytes():
		x.Text = d.text()
	case t.Kind == types.Interval:
		w := d.word()
		x.Period = vec.Period{Months: int32(w), Days: int32(w >> 32), Micros: int64(d.word())}
	default:
		x.Int = wide.Int128{Lo: d.word(), Hi: int64(d.word())}
	}
	return x
}

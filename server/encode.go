package server

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/calendar"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/types/pg"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

var order = binary.BigEndian

// PostgreSQL counts from 2000.
const (
	epochDays   = 10957
	epochMicros = epochDays * vec.MicrosPerDay
)

// An encoder writes values in PostgreSQL's forms.
type encoder struct {
	nanoseconds bool // text keeps them
	cut         bool // some have been lost
}

// fits reports whether values of a type can be sent as those of the type that was described, which
// can differ because the engine settles types by the parameters' values.
func fits(t types.Type, described pg.OID) bool {
	own, _ := pg.Of(t)
	if own == described || t.Kind == types.Null {
		return true
	}
	if element, array := pg.Find(described); array {
		return t.Kind == types.List && !t.ElemType().IsNested() && fits(t.ElemType(), element.OID)
	}
	switch described {
	case pg.Int2, pg.Int4, pg.Int8:
		return t.IsInteger()
	case pg.Numeric:
		return t.IsNumber()
	case pg.Int2Vector:
		return t.ElemType().Kind == types.SmallInt
	case pg.Float8:
		return t.IsFloat()
	}
	return described == pg.Text
}

// counted appends row i of v after its length, which is -1 for NULL.
func (e *encoder) counted(dst []byte, oid pg.OID, inBinary bool, v *vec.Vector, i int) (_ []byte, err error) {
	if dst = append(dst, 0xff, 0xff, 0xff, 0xff); v.IsNull(i) {
		return dst, nil
	}
	start := len(dst)
	if !inBinary {
		if dst = e.text(dst, v, i); oid == pg.Int2Vector {
			dst = append(dst[:start], bytes.ReplaceAll(dst[start+1:len(dst)-1], []byte(","), []byte(" "))...)
		}
	} else if dst, err = e.binary(dst, oid, v, i); err != nil {
		return nil, err
	}
	order.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, nil
}

// text appends a value that is not NULL.
func (e *encoder) text(dst []byte, v *vec.Vector, i int) []byte {
	switch t := v.Type; t.Kind {
	case types.Boolean:
		return append(dst, "ft"[v.Int64(i)])
	case types.TinyInt, types.SmallInt, types.Integer, types.BigInt:
		return strconv.AppendInt(dst, v.Int64(i), 10)
	case types.Blob:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes(i))
	case types.Date, types.Timestamp, types.TimestampNS:
		return e.moment(dst, v, i)
	case types.Interval:
		return appendInterval(dst, v.Period(i))
	case types.List, types.Struct, types.Map:
		if t.Kind == types.List && !t.ElemType().IsNested() {
			return e.array(dst, v, i)
		}
		return jsontext.Append(dst, v, i)
	}
	return vec.AppendText(dst, v, i)
}

// era is how the engine marks a date before year 1. PostgreSQL puts its mark last.
const era = " (BC)"

func (e *encoder) moment(dst []byte, v *vec.Vector, i int) []byte {
	if v.Type.Kind == types.TimestampNS && !e.nanoseconds && v.Int64(i)%1000 != 0 {
		v, i = vec.Constant(vec.IntOf(types.Of(types.Timestamp).WithZone(v.Type.Zone()), e.micros(v, i)), 1), 0
	}
	start := len(dst)
	if dst = vec.AppendText(dst, v, i); v.Type.Zone() == types.UnsetZone {
		dst = append(dst, "+00"...)
	}
	if at := bytes.IndexByte(dst[start:], '('); at >= 0 {
		at += start - 1
		dst = append(append(dst[:at], dst[at+len(era):]...), " BC"...)
	}
	return dst
}

func (e *encoder) micros(v *vec.Vector, i int) int64 {
	if v.Type.Kind != types.TimestampNS {
		return v.Int64(i)
	}
	e.cut = e.cut || v.Int64(i)%1000 != 0
	return calendar.FloorDiv(v.Int64(i), 1000)
}

// appendInterval writes the IntervalStyle postgres, in which a part after a negative one has its sign.
func appendInterval(dst []byte, p vec.Period) []byte {
	start, afterNegative := len(dst), false
	for k, n := range [...]int32{p.Months / 12, p.Months % 12, p.Days} {
		if n == 0 {
			continue
		} else if n > 0 && afterNegative {
			dst = append(dst, '+')
		}
		if dst = append(strconv.AppendInt(dst, int64(n), 10), [...]string{" year", " mon", " day"}[k]...); n != 1 {
			dst = append(dst, 's')
		}
		dst, afterNegative = append(dst, ' '), n < 0
	}
	if p.Micros == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	} else if p.Micros > 0 && afterNegative {
		dst = append(dst, '+')
	}
	clock := vec.Flat(types.Of(types.Interval), vec.Periods, []vec.Period{{Micros: p.Micros}})
	return vec.AppendText(dst, &clock, 0)
}

func (e *encoder) array(dst []byte, v *vec.Vector, row int) []byte {
	elements, lo, hi := v.List(row)
	dst = append(dst, '{')
	for i := lo; i < hi; i++ {
		if i > lo {
			dst = append(dst, ',')
		}
		if elements.IsNull(i) {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = e.text(dst, elements, i)
		if text := dst[start:]; len(text) == 0 || bytes.ContainsAny(text, "{},\"\\"+spaces) || bytes.EqualFold(text, []byte("NULL")) {
			dst = appendQuoted(dst[:start], string(text), '"', '\\')
		}
	}
	return append(dst, '}')
}

// appendQuoted puts an escape before each quote and escape in the text.
func appendQuoted(dst []byte, text string, quote, escape byte) []byte {
	dst = append(dst, quote)
	for _, b := range []byte(text) {
		if b == quote || b == escape {
			dst = append(dst, escape)
		}
		dst = append(dst, b)
	}
	return append(dst, quote)
}

// binary appends a value that is not NULL, of a type that fits.
func (e *encoder) binary(dst []byte, oid pg.OID, v *vec.Vector, i int) ([]byte, error) {
	switch oid {
	case pg.Bool:
		return append(dst, byte(v.Int64(i))), nil
	case pg.Int2:
		return appendInteger(dst, v.Int128(i), 2)
	case pg.Int4:
		return appendInteger(dst, v.Int128(i), 4)
	case pg.Int8, pg.Time:
		return appendInteger(dst, v.Int128(i), 8)
	case pg.Float4:
		return order.AppendUint32(dst, math.Float32bits(float32(oneNaN(v.Float64(i))))), nil
	case pg.Float8:
		return order.AppendUint64(dst, math.Float64bits(oneNaN(v.Float64(i)))), nil
	case pg.Numeric:
		return appendNumeric(dst, v, i), nil
	case pg.Text, pg.JSON:
		return e.text(dst, v, i), nil
	case pg.Bytea:
		return append(dst, v.Bytes(i)...), nil
	case pg.UUID:
		x := v.Int128(i)
		return order.AppendUint64(order.AppendUint64(dst, uint64(x.Hi)^1<<63), x.Lo), nil
	case pg.Date:
		return appendInteger(dst, wide.From64(v.Int64(i)-epochDays), 4)
	case pg.Timestamp, pg.TimestampTZ:
		return appendInteger(dst, wide.From64(e.micros(v, i)).Sub(wide.From64(epochMicros)), 8)
	case pg.Int2Vector:
		return e.binaryArray(dst, pg.Int2, v, i)
	case pg.Interval:
		p := v.Period(i)
		return order.AppendUint32(order.AppendUint32(order.AppendUint64(dst, uint64(p.Micros)), uint32(p.Days)), uint32(p.Months)), nil
	}
	return e.binaryArray(dst, oid, v, i)
}

func oneNaN(x float64) float64 {
	if x != x {
		return vec.NaN
	}
	return x
}

func appendInteger(dst []byte, x wide.Int128, size int) ([]byte, error) {
	n, unused := x.Int64(), 64-8*size
	if !x.IsInt64() || n<<unused>>unused != n {
		return nil, failed(outOfRange, "a value is out of range for the %d bytes of its binary form", size)
	}
	return order.AppendUint64(dst, uint64(n<<unused))[:len(dst)+size], nil
}

// The signs of a numeric.
const (
	numericNegative      = 0x4000
	numericNaN           = 0xc000
	numericInfinity      = 0xd000
	numericMinusInfinity = 0xf000
)

// appendNumeric writes a count of digits in base 10,000, the power of the first, the sign, the scale and the digits.
func appendNumeric(dst []byte, v *vec.Vector, i int) []byte {
	decimals, scale := make([]byte, 0, 48), int(v.Type.Scale)
	if !v.Type.IsFloat() {
		decimals = v.Int128(i).Append(decimals)
	} else { // a parameter was one of the numerics that only a DOUBLE holds
		text := strconv.FormatFloat(v.Float64(i), 'f', -1, 64)
		if sign, ok := map[string]uint64{"NaN": numericNaN, "+Inf": numericInfinity, "-Inf": numericMinusInfinity}[text]; ok {
			return order.AppendUint64(dst, sign<<16)
		}
		whole, fraction, _ := strings.Cut(text, ".")
		decimals, scale = append(decimals, whole+fraction...), len(fraction)
	}
	decimals, negative := bytes.CutPrefix(decimals, []byte("-"))
	decimals = append(bytes.TrimLeft(decimals, "0"), "000"[:-scale&3]...) // so that the point falls between two digits
	n := (len(decimals) + 3) / 4
	digits := append(make([]uint16, 0, 12), make([]uint16, n)...)
	for k, d := range decimals {
		at := (k + 4*n - len(decimals)) / 4
		digits[at] = 10*digits[at] + uint16(d-'0')
	}
	weight, sign := n-(scale+3)/4-1, 0
	for n > 0 && digits[n-1] == 0 {
		n--
	}
	if n == 0 {
		weight = 0
	} else if negative {
		sign = numericNegative
	}
	for _, field := range [...]int{n, weight, sign, scale} {
		dst = order.AppendUint16(dst, uint16(field))
	}
	for _, d := range digits[:n] {
		dst = order.AppendUint16(dst, d)
	}
	return dst
}

func (e *encoder) binaryArray(dst []byte, oid pg.OID, v *vec.Vector, row int) (_ []byte, err error) {
	element, _ := pg.Find(oid)
	elements, lo, hi := v.List(row)
	dst = order.AppendUint32(dst, uint32(min(hi-lo, 1))) // dimensions
	hasNulls := len(dst) + 3
	if dst = order.AppendUint32(order.AppendUint32(dst, 0), element.OID); lo < hi {
		dst = order.AppendUint32(order.AppendUint32(dst, uint32(hi-lo)), 1)
	}
	for i := lo; err == nil && i < hi; i++ {
		if elements.IsNull(i) {
			dst[hasNulls] = 1
		}
		dst, err = e.counted(dst, element.OID, true, elements, i)
	}
	return dst, err
}

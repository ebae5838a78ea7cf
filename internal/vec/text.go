package vec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/wide"
	"github.com/sumac/sumac/internal/zone"
)

// AppendText appends the text form of row i, with no quoting; NULL is "NULL".
func AppendText(dst []byte, v *Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, "NULL"...)
	}
	switch v.Type.Kind {
	case types.Boolean:
		return strconv.AppendBool(dst, v.Int64(i) != 0)
	case types.Float:
		return AppendFloat(dst, v.Float64(i), 32)
	case types.Double:
		return AppendFloat(dst, v.Float64(i), 64)
	case types.Varchar:
		return append(dst, v.Bytes(i)...)
	case types.Blob:
		return appendBlob(dst, v.Bytes(i))
	case types.UUID:
		return appendUUID(dst, v.Int128(i))
	case types.Date:
		return appendDate(dst, v.Int64(i))
	case types.Time:
		return appendClock(dst, uint64(v.Int64(i)), 1e6)
	case types.Timestamp:
		return appendTimestamp(dst, v.Int64(i), 1e6, v.Type.Zone())
	case types.TimestampNS:
		return appendTimestamp(dst, v.Int64(i), 1e9, v.Type.Zone())
	case types.Interval:
		return appendPeriod(dst, v.Period(i))
	case types.List:
		return appendList(dst, v, i)
	case types.Struct:
		return appendStruct(dst, v, i)
	case types.Map:
		return appendMap(dst, v, i)
	}
	return AppendDecimal(dst, v.Int128(i), int(v.Type.Scale))
}

// AppendFloat appends the fewest digits that read back as x at the given width.
func AppendFloat(dst []byte, x float64, bitSize int) []byte {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return append(dst, "NaN"...)
	case math.IsInf(x, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(x, -1):
		return append(dst, "-Infinity"...)
	case x != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.AppendFloat(dst, x, 'e', -1, bitSize)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, bitSize)
}

// AppendDecimal appends x / 10^scale with scale digits after the point.
func AppendDecimal(dst []byte, x wide.Int128, scale int) []byte {
	if scale == 0 {
		return x.Append(dst)
	}
	var buf [40]byte
	digits := x.Append(buf[:0])
	if x.Hi < 0 {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := len(digits) - scale
	if whole > 0 {
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func appendBlob(dst, b []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range b {
		if c < ' ' || c > '~' || c == '\\' || c == '\'' || c == '"' {
			dst = append(dst, '\\', 'x', digits[c>>4], digits[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func appendUUID(dst []byte, x wide.Int128) []byte {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], uint64(x.Hi)^1<<63)
	binary.BigEndian.PutUint64(b[8:], x.Lo)
	dst = hex.AppendEncode(dst, b[:4])
	for _, part := range [][]byte{b[4:6], b[6:8], b[8:10], b[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

// appendPadded appends x with zeros in front, up to as many digits as limit has zeros.
func appendPadded(dst []byte, x, limit uint64) []byte {
	for limit /= 10; limit > max(x, 1); limit /= 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, x, 10)
}

func appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*86400, 0).UTC().Date()
	era := ""
	if year <= 0 {
		year, era = 1-year, " (BC)"
	}
	dst = appendPadded(dst, uint64(year), 10000)
	dst = appendPadded(append(dst, '-'), uint64(month), 100)
	return append(appendPadded(append(dst, '-'), uint64(day), 100), era...)
}

func appendClock(dst []byte, ticks, perSecond uint64) []byte {
	seconds := ticks / perSecond
	dst = appendPadded(dst, seconds/3600, 100)
	dst = appendPadded(append(dst, ':'), seconds/60%60, 100)
	dst = appendPadded(append(dst, ':'), seconds%60, 100)
	if fraction := ticks % perSecond; fraction != 0 {
		dst = bytes.TrimRight(appendPadded(append(dst, '.'), fraction, perSecond), "0")
	}
	return dst
}

func appendTimestamp(dst []byte, ticks, perSecond int64, z types.Zone) []byte {
	perDay, offset := 86400*perSecond, int64(0)
	if z > types.UnsetZone {
		offset = (&zone.Clock{Zone: zone.Of(z)}).Offset(ticks/perSecond + ticks%perSecond>>63)
	}
	rest := ticks%perDay + offset*perSecond + 2*perDay // which is not negative
	dst = appendDate(dst, ticks/perDay+rest/perDay-2)
	if dst = appendClock(append(dst, ' '), uint64(rest%perDay), uint64(perSecond)); z > types.UnsetZone {
		dst = zone.AppendOffset(dst, offset)
	}
	return dst
}

func appendPeriod(dst []byte, p Period) []byte {
	start := len(dst)
	for i, n := range [...]int32{p.Months / 12, p.Months % 12, p.Days} {
		if n == 0 {
			continue
		}
		dst = append(strconv.AppendInt(dst, int64(n), 10), [...]string{" year", " month", " day"}[i]...)
		if n != 1 && n != -1 {
			dst = append(dst, 's')
		}
		dst = append(dst, ' ')
	}
	if p.Micros == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	micros := uint64(p.Micros)
	if p.Micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	return appendClock(dst, micros, 1e6)
}

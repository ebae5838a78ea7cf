package jsontext

import (
	"bytes"
	"math"
	"strconv"

	"github.com/sumac/sumac/internal/textconv"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

// Append appends row i of a vector as JSON. A struct or a map is an object, a
// list or a tuple an array, and what JSON has no literal for is a string.
func Append(dst []byte, v *vec.Vector, i int) []byte {
	switch t := v.Type; {
	case v.IsNull(i):
		return append(dst, "null"...)
	case t.IsJSON():
		return Trust(textconv.Borrow(v.Bytes(i))).AppendCompact(dst)
	case t.IsFloat():
		return appendFloat(dst, v.Float64(i))
	case t.IsNumber() || t.Kind == types.Boolean:
		return vec.AppendText(dst, v, i)
	case t.Kind == types.Struct:
		fields, row := v.Struct(i)
		brackets := "{}"
		if t.IsTuple() {
			brackets = "[]"
		}
		dst = append(dst, brackets[0])
		for k, f := range t.Fields() {
			if dst = startChild(dst, ""); !t.IsTuple() {
				dst = append(AppendString(dst, f.Name), ':')
			}
			dst = Append(dst, fields[k], row)
		}
		return append(dst, brackets[1])
	case t.Kind == types.Map:
		return AppendEntries(dst, v, i)
	case t.Kind == types.List:
		child, lo, hi := v.List(i)
		for dst = append(dst, '['); lo < hi; lo++ {
			dst = Append(startChild(dst, ""), child, lo)
		}
		return append(dst, ']')
	}
	return AppendKey(dst, v, i)
}

// AppendEntries appends a list of pairs as an object.
func AppendEntries(dst []byte, v *vec.Vector, i int) []byte {
	entries, lo, hi := v.List(i)
	for dst = append(dst, '{'); lo < hi; lo++ {
		pair, row := entries.Struct(lo)
		dst = Append(append(AppendKey(startChild(dst, ""), pair[0], row), ':'), pair[1], row)
	}
	return append(dst, '}')
}

// AppendKey appends the text form of row i as a string.
func AppendKey(dst []byte, v *vec.Vector, i int) []byte {
	if v.Type.Kind == types.Varchar {
		return AppendString(dst, textconv.Borrow(v.Bytes(i)))
	}
	// The text goes where the string will, and the string is moved over it.
	start := len(dst)
	dst = vec.AppendText(dst, v, i)
	end := len(dst)
	dst = AppendString(dst, textconv.Borrow(dst[start:]))
	return dst[:start+copy(dst[start:], dst[end:])]
}

// appendFloat always writes a point or an exponent, so that a float reads back as one.
func appendFloat(dst []byte, x float64) []byte {
	start := len(dst)
	switch size := math.Abs(x); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return vec.AppendFloat(dst, x, 64)
	case x != 0 && (size < 1e-6 || size >= 1e21):
		dst = strconv.AppendFloat(dst, x, 'e', -1, 64)
		e := bytes.LastIndexByte(dst, 'e') + 1
		exponent, _ := strconv.Atoi(textconv.Borrow(dst[e:]))
		return strconv.AppendInt(dst[:e], int64(exponent), 10)
	}
	if dst = strconv.AppendFloat(dst, x, 'f', -1, 64); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

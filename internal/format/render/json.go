package render

import (
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/flow"
	"github.com/sumac/sumac/internal/jsontext"
	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

const hexDigits = "0123456789abcdef"

func newJSON(env *flow.Env, w io.Writer, schema []types.Field) *stream {
	return &stream{env: env, w: w, layout: objectLayout(schema, ",\n{", "}"), joint: len(","), head: []byte("["), foot: "\n]\n"}
}

func newJSONLines(env *flow.Env, w io.Writer, schema []types.Field) *stream {
	return &stream{env: env, w: w, layout: objectLayout(schema, "{", "}\n")}
}

func objectLayout(schema []types.Field, start, end string) layout {
	before := separated(start, ",", len(schema))
	for c, key := range distinctKeys(schema) {
		before[c] += string(appendJSONString(nil, []byte(key))) + ":"
	}
	return layout{before: before, end: end, null: "null", escaping: asJSON}
}

// distinctKeys numbers repeated names, since most readers keep only one value of a key.
func distinctKeys(schema []types.Field) []string {
	taken, repeats := map[string]bool{}, map[string]int{}
	for _, field := range schema {
		taken[field.Name] = true
	}
	keys := make([]string, len(schema))
	for c, field := range schema {
		key := field.Name
		n, repeated := repeats[key]
		for repeated && taken[key] {
			n++
			key = field.Name + "_" + strconv.Itoa(n)
		}
		keys[c], taken[key], repeats[field.Name] = key, true, n
	}
	return keys
}

// appendJSON writes a value of any type. What JSON has no literal for, NaN and
// the infinities included, is a string. It is not jsontext.Append, which to_json uses:
// here a float is spelled as in every other format.
func (e *encoder) appendJSON(dst []byte, v *vec.Vector, i int) []byte {
	switch t := v.Type; {
	case v.IsNull(i):
		return append(dst, "null"...)
	case t == types.JSON():
		return jsontext.Append(dst, v, i)
	case t.Kind == types.Struct:
		return e.appendObject(dst, v, i)
	case t.Kind == types.Map:
		entries, lo, hi := v.List(i)
		dst = append(dst, '{')
		for j := lo; j < hi; j++ {
			if j > lo {
				dst = append(dst, ',')
			}
			pair, row := entries.Struct(j)
			e.cell = vec.AppendText(e.cell[:0], pair[0], row)
			dst = e.appendJSON(append(appendJSONString(dst, e.cell), ':'), pair[1], row)
		}
		return append(dst, '}')
	case t.Kind == types.List:
		child, lo, hi := v.List(i)
		dst = append(dst, '[')
		for j := lo; j < hi; j++ {
			if j > lo {
				dst = append(dst, ',')
			}
			dst = e.appendJSON(dst, child, j)
		}
		return append(dst, ']')
	case t.Kind == types.Boolean, t.IsNumber() && (!t.IsFloat() || isFinite(v.Float64(i))):
		return vec.AppendText(dst, v, i)
	}
	e.cell = vec.AppendText(e.cell[:0], v, i)
	return appendJSONString(dst, e.cell)
}

// appendObject writes a struct, or a tuple as an array.
func (e *encoder) appendObject(dst []byte, v *vec.Vector, i int) []byte {
	fields, row := v.Struct(i)
	brackets := "{}"
	if v.Type.IsTuple() {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for k, f := range v.Type.Fields() {
		if k > 0 {
			dst = append(dst, ',')
		}
		if f.Name != "" {
			dst = append(appendJSONString(dst, []byte(f.Name)), ':')
		}
		dst = e.appendJSON(dst, fields[k], row)
	}
	return append(dst, brackets[1])
}

// appendJSONString is written out because encoding/json would allocate for each value.
func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(text[i:])
			dst = utf8.AppendRune(dst, r)
			i += size - 1
		case c >= ' ':
			dst = append(dst, c)
		case shortEscapes[c] != 0:
			dst = append(dst, '\\', shortEscapes[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	return append(dst, '"')
}

var shortEscapes = [' ']byte{'\n': 'n', '\r': 'r', '\t': 't'}

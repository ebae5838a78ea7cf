package vec

import "bytes"

func appendList(dst []byte, v *Vector, row int) []byte {
	child, lo, hi := v.List(row)
	dst = append(dst, '[')
	for i := lo; i < hi; i++ {
		if i > lo {
			dst = append(dst, ", "...)
		}
		if child.Type.IsJSON() {
			dst = AppendText(dst, child, i) // its own quotes and brackets set it apart
		} else {
			dst = appendMember(dst, child, i)
		}
	}
	return append(dst, ']')
}

func appendStruct(dst []byte, v *Vector, i int) []byte {
	fields, row := v.Struct(i)
	brackets, tuple := "{}", v.Type.IsTuple()
	if tuple {
		brackets = "()"
	}
	dst = append(dst, brackets[0])
	for k, f := range v.Type.Fields() {
		if k > 0 {
			dst = append(dst, ", "...)
		}
		if !tuple {
			dst = append(appendQuoted(dst, f.Name), ": "...)
		}
		dst = appendMember(dst, fields[k], row)
	}
	if tuple && len(fields) == 1 {
		dst = append(dst, ',')
	}
	return append(dst, brackets[1])
}

func appendMap(dst []byte, v *Vector, row int) []byte {
	entries, lo, hi := v.List(row)
	dst = append(dst, '{')
	for i := lo; i < hi; i++ {
		if i > lo {
			dst = append(dst, ", "...)
		}
		pair, at := entries.Struct(i)
		dst = appendMember(append(appendMember(dst, pair[0], at), '='), pair[1], at)
	}
	return append(dst, '}')
}

// appendMember quotes a value that could be mistaken for the syntax around it, or for NULL.
func appendMember(dst []byte, v *Vector, i int) []byte {
	start := len(dst)
	dst = AppendText(dst, v, i)
	if v.IsNull(i) || v.Type.IsNested() {
		return dst
	}
	text := dst[start:]
	if len(text) > 0 && len(bytes.TrimSpace(text)) == len(text) &&
		!bytes.ContainsAny(text, `"'(),:=[]{}`) && !bytes.EqualFold(text, []byte("NULL")) {
		return dst
	}
	return appendQuoted(dst[:start], string(text))
}

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '\'')
	for _, c := range []byte(text) {
		if c == '\'' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '\'')
}

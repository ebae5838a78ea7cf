package function

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"unicode/utf8"

	"github.com/sumac/sumac/internal/expr"
)

func (r *Registry) addEncodings() {
	r.fixed("md5", "(s VARCHAR|BLOB) VARCHAR", "the MD5 digest, in hex", appends(md5Hex))
	r.fixed("sha256", "(s VARCHAR|BLOB) VARCHAR", "the SHA-256 digest, in hex", appends(sha256Hex))
	r.fixed("encode", "(s VARCHAR) BLOB", "the text's bytes in UTF-8", expr.Function{Run: (*call).Pass})
	r.fixed("decode", "(bytes BLOB) VARCHAR", "the text that the bytes are in UTF-8", expr.Builds(true, decode))
}

func md5Hex(dst []byte, s string) []byte {
	sum := md5.Sum([]byte(s))
	return hex.AppendEncode(dst, sum[:])
}

func sha256Hex(dst []byte, s string) []byte {
	sum := sha256.Sum256([]byte(s))
	return hex.AppendEncode(dst, sum[:])
}

func decode(dst []byte, a *row) ([]byte, string) {
	if !utf8.ValidString(a.S[0]) {
		return nil, "the bytes are not UTF-8"
	}
	return append(dst, a.S[0]...), ""
}

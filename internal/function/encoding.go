package function

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/portable"
	"github.com/sumac/sumac/internal/wide"
)

func (r *Registry) addEncodings() {
	r.fixed("md5", "(s VARCHAR|BLOB) VARCHAR", "the MD5 digest, in hex", appends(md5Hex))
	r.fixed("md5_number_upper", "(s VARCHAR|BLOB) HUGEINT", "the first 8 bytes of the MD5 digest, least first, as a number", md5Half(0))
	r.fixed("md5_number_lower", "(s VARCHAR|BLOB) HUGEINT", "the last 8 bytes of the MD5 digest, least first, as a number", md5Half(8))
	r.fixed("sha1", "(s VARCHAR|BLOB) VARCHAR", "the SHA-1 digest, in hex", appends(sha1Hex))
	r.bound("hash", "(x ANY, ...) HUGEINT", "a number below 2^64 that is the same for equal values, NULL included", bindHash)
	r.fixed("sha256", "(s VARCHAR|BLOB) VARCHAR", "the SHA-256 digest, in hex", appends(sha256Hex))
	r.fixed("encode", "(s VARCHAR) BLOB", "the text's bytes in UTF-8", expr.Function{Run: (*call).Pass})
	r.fixed("decode", "(bytes BLOB) VARCHAR", "the text that the bytes are in UTF-8", expr.Builds(true, decode))
	r.fixed("hex,to_hex", "(s VARCHAR|BLOB) VARCHAR", "two hex digits for each byte", spells(4))
	r.bound("hex,to_hex", "(n INTEGER) VARCHAR", "n in hex; a negative one as two's complement", bindDigits(4))
	r.fixed("bin,to_binary", "(s VARCHAR|BLOB) VARCHAR", "eight binary digits for each byte", spells(1))
	r.bound("bin,to_binary", "(n INTEGER) VARCHAR", "n in binary; a negative one as two's complement", bindDigits(1))
	r.fixed("unhex,from_hex", "(s VARCHAR) BLOB", "the bytes that hex digits spell", reads(4))
	r.fixed("unbin,from_binary", "(s VARCHAR) BLOB", "the bytes that binary digits spell", reads(1))
	r.fixed("to_base", "(n BIGINT, base BIGINT, [width BIGINT]) VARCHAR", "n in a base from 2 to 36, with zeros in front up to the width", expr.Builds(true, toBase))
	r.fixed("base64,to_base64", "(bytes BLOB) VARCHAR", "the bytes in Base64", appends(toBase64))
	r.fixed("from_base64", "(s VARCHAR) BLOB", "the bytes that Base64 text spells", expr.Builds(true, fromBase64))
	r.fixed("url_encode", "(s VARCHAR) VARCHAR", "s with %HH for every byte but letters, digits and -._~", appends(urlEncode))
	r.fixed("url_decode", "(s VARCHAR) VARCHAR", "s with each %HH turned into its byte; + stays", expr.Builds(true, urlDecode))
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

func sha1Hex(dst []byte, s string) []byte {
	sum := sha1.Sum([]byte(s))
	return hex.AppendEncode(dst, sum[:])
}

func md5Half(at int) expr.Function {
	return expr.Measures((*call).Wides, func(a *row) wide.Int128 {
		sum := md5.Sum([]byte(a.S[0]))
		return wide.Int128{Lo: binary.LittleEndian.Uint64(sum[at:])}
	})
}

// bindHash hashes the portable form, which files keep, so a hash is the same in every release.
func bindHash(s *site) (*expr.Expr, error) {
	return s.Apply(hugeint, &expr.Function{SeesNulls: true, Open: func() expr.Kernel {
		var key []byte
		return func(c *call) {
			out := c.Wides()
			for _, i := range c.Rows() {
				key = key[:0]
				for k := range c.Args {
					key = portable.AppendKey(key, c.Args[k].Vector, int(i))
				}
				out[i] = wide.Int128{Lo: xxh3.Hash(key)}
			}
		}
	}})
}

const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// digitValue is above any base for a byte that is no digit.
func digitValue(c byte) byte {
	switch {
	case c-'0' < 10:
		return c - '0'
	case isAlphanumeric(c):
		return (c | 0x20) - 'a' + 10
	}
	return math.MaxUint8
}

// appendDigits appends the last n digits of x, of the given bits each.
func appendDigits(dst []byte, x uint64, n, bits int) []byte {
	for shift := (n - 1) * bits; shift >= 0; shift -= bits {
		dst = append(dst, digits[x>>shift&(1<<bits-1)])
	}
	return dst
}

// spells writes bytes in digits of the given bits.
func spells(bits int) expr.Function {
	return expr.Builds(true, func(dst []byte, a *row) ([]byte, string) {
		dst, reason, ok := a.Grow(dst, int64(len(a.S[0])*8/bits))
		for i := 0; ok && i < len(a.S[0]); i++ {
			dst = appendDigits(dst, uint64(a.S[0][i]), 8/bits, bits)
		}
		return dst, reason
	})
}

// reads is the reverse of spells. The first byte may lack its leading zeros.
func reads(bits int) expr.Function {
	return expr.Builds(true, func(dst []byte, a *row) ([]byte, string) {
		var b byte
		for i, c := range []byte(a.S[0]) {
			if digitValue(c) >= 1<<bits {
				return nil, "the text has a character that is no such digit"
			}
			if b = b<<bits | digitValue(c); (len(a.S[0])-1-i)%(8/bits) == 0 {
				dst, b = append(dst, b), 0
			}
		}
		return dst, ""
	})
}

func bindDigits(width int) binder {
	return func(s *site) (*expr.Expr, error) {
		if !s.Args[0].Type.IsInteger() {
			return nil, nil
		}
		huge := s.Args[0].Type == hugeint
		return s.Apply(varchar, &expr.Function{Run: func(c *call) {
			needed := func(x uint64) int { return max(1, (bits.Len64(x)+width-1)/width) }
			x, heap := c.Args[0].Wides(), c.Texts()
			for _, i := range c.Rows() {
				v, low := x.At(i), needed(x.At(i).Lo)
				if huge && v.Hi != 0 {
					heap, low = appendDigits(heap, uint64(v.Hi), needed(uint64(v.Hi)), width), 64/width
				}
				heap = c.Put(i, appendDigits(heap, v.Lo, low, width))
			}
		}})
	}
}

func toBase(dst []byte, a *row) ([]byte, string) {
	n, base, width := a.N[0], a.N[1], a.N[2]
	if n < 0 || base < 2 || base > int64(len(digits)) || width < 0 || width > 64 {
		return nil, "the number must not be negative, the base must be from 2 to 36, and the width from 0 to 64"
	}
	start := len(dst)
	for width = max(width, 1); n > 0 || width > 0; n, width = n/base, width-1 {
		dst = append(dst, digits[n%base])
	}
	slices.Reverse(dst[start:])
	return dst, ""
}

func toBase64(dst []byte, s string) []byte { return base64.StdEncoding.AppendEncode(dst, []byte(s)) }

func fromBase64(dst []byte, a *row) ([]byte, string) {
	dst, err := base64.StdEncoding.AppendDecode(dst, []byte(a.S[0]))
	if err != nil {
		return nil, "the text is not Base64, in groups of four characters"
	}
	return dst, ""
}

func urlEncode(dst []byte, s string) []byte {
	for _, c := range []byte(s) {
		if isAlphanumeric(c) || strings.IndexByte("-._~", c) >= 0 {
			dst = append(dst, c)
		} else {
			dst = appendDigits(append(dst, '%'), uint64(c), 2, 4)
		}
	}
	return dst
}

// urlDecode leaves a % that starts no escape as it is, since logs are full of them.
func urlDecode(dst []byte, a *row) ([]byte, string) {
	start := len(dst)
	for s := a.S[0]; s != ""; {
		if len(s) >= 3 && s[0] == '%' && digitValue(s[1]) < 16 && digitValue(s[2]) < 16 {
			dst, s = append(dst, digitValue(s[1])<<4|digitValue(s[2])), s[3:]
		} else {
			dst, s = append(dst, s[0]), s[1:]
		}
	}
	if !utf8.Valid(dst[start:]) {
		return nil, "the decoded bytes are not UTF-8; try(url_decode(s)) gives NULL instead"
	}
	return dst, ""
}

package function

import (
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"golang.org/x/text/unicode/norm"

	"github.com/sumac/sumac/internal/chars"
	"github.com/sumac/sumac/internal/expr"
)

func (r *Registry) addUnicode() {
	r.fixed("nfc_normalize", "(s VARCHAR) VARCHAR", "s in Unicode's composed normal form", appends(norm.NFC.AppendString))
	r.fixed("strip_accents", "(s VARCHAR) VARCHAR", "s without its combining marks", appends(stripAccents))
	r.fixed("length_grapheme", "(s VARCHAR) BIGINT", "the number of graphemes: what a reader takes for characters", counts(func(a *row) int64 { return graphemes.length(a.S[0]) }))
	r.fixed("left_grapheme", "(s VARCHAR, n BIGINT) VARCHAR", "left, counting graphemes", expr.Cuts(graphemes.left))
	r.fixed("right_grapheme", "(s VARCHAR, n BIGINT) VARCHAR", "right, counting graphemes", expr.Cuts(graphemes.right))
	r.fixed("substring_grapheme", "(s VARCHAR, start BIGINT, [n BIGINT]) VARCHAR", "substring, counting graphemes", expr.Cuts(graphemes.substring))
}

func stripAccents(dst []byte, s string) []byte {
	if chars.IsASCII(s) {
		return append(dst, s...)
	}
	return norm.NFC.AppendString(dst, strings.Map(func(r rune) rune {
		if unicode.IsMark(r) {
			return -1
		}
		return r
	}, norm.NFD.String(s)))
}

func graphemeCount(s string) int64 { return int64(uniseg.GraphemeClusterCount(s)) }

// graphemeBoundary is chars.Boundary for graphemes.
func graphemeBoundary(s string, n int64) int {
	if n < 0 {
		n += graphemeCount(s)
	}
	rest, state := s, -1
	for ; n > 0 && rest != ""; n-- {
		_, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state)
	}
	return len(s) - len(rest)
}

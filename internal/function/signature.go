package function

import (
	"math"
	"slices"
	"strings"

	"github.com/sumac/sumac/internal/expr"
	"github.com/sumac/sumac/internal/types"
)

// Parts returns the parameters of the entry's signature, and its result.
func (e *Entry) Parts() (params []string, result string) {
	end := strings.LastIndex(e.Signature, ") ")
	if end > 1 {
		params = strings.Split(e.Signature[1:end], ", ")
	}
	return params, e.Signature[end+2:]
}

// Arity returns the fewest and the most arguments that the entry takes.
func (e *Entry) Arity() (least, most int) {
	params, _ := e.Parts()
	for _, p := range params {
		switch {
		case p == "...":
			return least, math.MaxInt
		case p[0] != '[':
			least++
		}
	}
	return least, len(params)
}

// signatures spells out the choices in a fixed entry's signature.
func (e *Entry) signatures() (all []expr.Signature) {
	params, result := e.Parts()
	var extend func(chosen kinds)
	extend = func(chosen kinds) {
		n := len(chosen)
		if n == len(params) || params[n][0] == '[' {
			all = append(all, signature(chosen, kindNamed(result), e.fn))
		}
		if n < len(params) {
			_, choices, _ := strings.Cut(strings.Trim(params[n], "[]"), " ")
			for name := range strings.SplitSeq(choices, "|") {
				extend(append(slices.Clip(chosen), kindNamed(name)))
			}
		}
	}
	extend(nil)
	return all
}

func kindNamed(name string) types.Kind {
	for _, k := range [...]types.Kind{types.Varchar, types.BigInt, types.Double, types.Boolean, types.Timestamp, types.Date, types.Time, types.Interval,
		types.TimestampNS, types.Blob, types.TinyInt, types.SmallInt, types.Integer, types.HugeInt, types.Float, types.UUID} {
		if types.Of(k).String() == name {
			return k
		}
	}
	panic("function: a signature has the unknown type " + name)
}

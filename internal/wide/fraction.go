package wide

import (
	"encoding/binary"
	"math"
	"math/big"
)

// A fraction is an exact quotient, kept in a BLOB on its way to being rounded. Its first
// byte says what follows. It need not be in lowest terms.
const (
	narrowFraction = iota // numerator and denominator, 8 bytes each, least first
	wideFraction          // the same, 16 bytes each
	longFraction          // text: "numerator/denominator"
)

// AppendFraction appends num / den. A den of zero makes an infinity, or NaN.
func AppendFraction(dst []byte, num, den Int128) []byte {
	word := binary.LittleEndian.AppendUint64
	if num.IsInt64() && den.IsInt64() {
		return word(word(append(dst, narrowFraction), num.Lo), den.Lo)
	}
	return word(word(word(word(append(dst, wideFraction), num.Lo), uint64(num.Hi)), den.Lo), uint64(den.Hi))
}

// ReadFraction returns the terms of a fraction, and false if they are too long.
func ReadFraction(b []byte) (num, den Int128, ok bool) {
	word := binary.LittleEndian.Uint64
	switch {
	case len(b) == 17 && b[0] == narrowFraction:
		return From64(int64(word(b[1:]))), From64(int64(word(b[9:]))), true
	case len(b) == 33 && b[0] == wideFraction:
		return Int128{word(b[1:]), int64(word(b[9:]))}, Int128{word(b[17:]), int64(word(b[25:]))}, true
	}
	return num, den, false
}

// Real is a rational number of any length or, where Rat is nil, an infinity or NaN.
type Real struct {
	Rat     *big.Rat
	Special float64
}

// RealOf returns the value of a double.
func RealOf(x float64) Real { return Real{new(big.Rat).SetFloat64(x), x} }

// ReadReal returns the value of any fraction, and NaN for bytes that are none.
func ReadReal(b []byte) Real {
	switch num, den, ok := ReadFraction(b); {
	case ok && den.IsZero():
		return Real{Special: float64(num.Sign()) * math.Inf(1)}
	case ok:
		return Real{Rat: new(big.Rat).SetFrac(num.Big(), den.Big())}
	case len(b) > 0 && b[0] == longFraction:
		if x, ok := new(big.Rat).SetString(string(b[1:])); ok {
			return Real{Rat: x}
		}
	}
	return Real{Special: math.NaN()}
}

// Append appends x as a fraction.
func (x Real) Append(dst []byte) []byte {
	switch {
	case x.Rat != nil:
	case math.IsNaN(x.Special):
		return AppendFraction(dst, Int128{}, Int128{})
	default:
		return AppendFraction(dst, From64(int64(math.Copysign(1, x.Special))), Int128{})
	}
	num, numFits := FromBig(x.Rat.Num())
	if den, denFits := FromBig(x.Rat.Denom()); numFits && denFits {
		return AppendFraction(dst, num, den)
	}
	return append(append(dst, longFraction), x.Rat.String()...)
}

// Float returns the double nearest to x.
func (x Real) Float() float64 {
	if x.Rat == nil {
		return x.Special
	}
	f, _ := x.Rat.Float64()
	return f
}

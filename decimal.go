package sumac

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/sumac/sumac/internal/fault"
	"github.com/sumac/sumac/internal/vec"
	"github.com/sumac/sumac/internal/wide"
)

// Decimal is a value of type DECIMAL: up to 38 digits, some of them after the
// point. The zero Decimal is 0. Since 1.5 and 1.50 differ by ==, compare values
// through [Decimal.Rat].
type Decimal struct {
	unscaled wide.Int128
	scale    uint8
}

// ParseDecimal reads a number such as -12.50, keeping its digits after the point.
func ParseDecimal(s string) (Decimal, error) {
	whole, fraction, _ := strings.Cut(s, ".")
	if n, ok := new(big.Int).SetString(whole+fraction, 10); ok && !strings.ContainsAny(fraction, "+-") {
		if x, ok := wide.FromBig(n); ok && x.FitsDigits(wide.MaxDigits) && len(fraction) <= wide.MaxDigits {
			return Decimal{x, uint8(len(fraction))}, nil
		}
	}
	return Decimal{}, publicError(fault.New(fault.Value, "%q is not a decimal number of up to %d digits", s, wide.MaxDigits), "")
}

// String returns every digit, those after the point included.
func (d Decimal) String() string { return string(vec.AppendDecimal(nil, d.unscaled, int(d.scale))) }

// Rat returns the exact value.
func (d Decimal) Rat() *big.Rat {
	return new(big.Rat).SetFrac(d.unscaled.Big(), wide.Pow10[d.scale].Big())
}

// Float64 returns the nearest float64.
func (d Decimal) Float64() float64 {
	x, _ := strconv.ParseFloat(d.String(), 64) // 38 digits are always in range
	return x
}

// MarshalText returns the digits of [Decimal.String], which encoding/json quotes.
func (d Decimal) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText is [ParseDecimal].
func (d *Decimal) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDecimal(string(text))
	return err
}

// Scan lets package database/sql fill d from an integer or DECIMAL column.
func (d *Decimal) Scan(src any) (err error) {
	switch x := src.(type) {
	case int64:
		*d = Decimal{unscaled: wide.From64(x)}
	case string:
		*d, err = ParseDecimal(x)
	default:
		err = publicError(fault.New(fault.Type, "a Decimal cannot hold %T", src), "")
	}
	return err
}

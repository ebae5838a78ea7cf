package textconv

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sumac/sumac/internal/wide"
)

func TestNumbersAgreeWithPackageBig(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(most int) string {
		var b strings.Builder
		for range random.IntN(1 + random.IntN(most)) {
			b.WriteByte("00012345678999"[random.IntN(14)])
		}
		return b.String()
	}
	for range 30_000 {
		text := "-"[:random.IntN(2)] + digits(45) + "0"[:random.IntN(2)] + "." + digits(30) + "5"
		if random.IntN(4) == 0 {
			text += "e" + strconv.Itoa(random.IntN(80)-40)
		}
		want, _ := new(big.Rat).SetString(text)
		style, spelling := SQL, text
		if random.IntN(2) == 0 {
			style, spelling = DecimalComma, strings.Replace(text, ".", ",", 1)
		}
		var n Number
		if !n.Parse(spelling, style) {
			t.Fatalf("%s was refused", spelling)
		}
		double, _ := want.Float64()
		single, _ := want.Float32()
		x64, _ := n.Float(64)
		if x32, finite := n.Float(32); x64 != double || x32 != float64(single) || finite == math.IsInf(x32, 0) {
			t.Fatalf("%s was read as %v and %v", spelling, x64, x32)
		}
		scale := random.IntN(39)
		want.Mul(want, new(big.Rat).SetInt(wide.Pow10[scale].Big()))
		rounded, _ := new(big.Int).SetString(want.FloatString(0), 10)
		fitted, fits := wide.FromBig(rounded)
		if x, exact, ok := n.Scaled(scale); ok != fits || ok && (x != fitted || exact != want.IsInt()) {
			t.Fatalf("%s at scale %d gave %s, exact %v, ok %v", spelling, scale, x, exact, ok)
		}
	}
}

func TestPlainAgreesWithNumber(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		text := make([]byte, random.IntN(23))
		for i := range text {
			text[i] = "0123456789000"[random.IntN(13)]
		}
		for range min(random.IntN(3), len(text)) {
			text[random.IntN(1+random.IntN(len(text)))] = "-..,e"[random.IntN(5)]
		}
		var n Number
		parsed := n.Parse(string(text), DecimalPoint) && n.Ornaments == 0
		p, ok := ParsePlain(string(text), DecimalPoint)
		if ok && (!parsed || n.Digits > wordDigits || p != Plain{n.mantissa, n.Frac, n.Negative}) || !ok && parsed && len(text) <= wordDigits {
			t.Fatalf("%s is %+v (%v), and %+v", text, p, ok, n)
		}
	}
}

func TestStylesOfNumbers(t *testing.T) {
	for text, want := range map[string][3]string{ // in SQL, with a point, with a comma
		"1_000.2_5e1_0": {"1.00025e+13"},
		"1__0":          {},
		"1._5":          {},
		"_1":            {},
		"1e_1":          {},
		"+.5":           {"0.5", "0.5"},
		"1,250":         {"", "1250", "1.25"},
		"1.250":         {"1.25", "1.25", "1250"},
		"12,34,567":     {"", "1.234567e+06"},
		"1,250e1":       {"", "", "12.5"},
		"($5)":          {"", "-5", "-5"},
		"5-":            {"", "-5", "-5"},
		"-Inf":          {"-Inf", "-Inf", "-Inf"},
		"-0":            {"-0", "-0", "-0"},
		"+-1":           {},
		"-":             {},
		"0e9999999999":  {"0", "0", "0"},
	} {
		for i, style := range []Style{SQL, DecimalPoint, DecimalComma} {
			var n Number
			got := ""
			if n.Parse(text, style) {
				x, _ := n.Float(64)
				got = strconv.FormatFloat(x, 'g', -1, 64)
			}
			if got != want[i] {
				t.Errorf("%s in style %d is %q, want %q", text, i, got, want[i])
			}
		}
	}
}

func TestStandardMomentsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		layout := []string{time.DateOnly, time.DateTime, time.RFC3339, "2006-01-02T15:04:05.000Z07:00"}[random.IntN(4)]
		text := []byte(time.Unix(random.Int64N(3e11)-6e10, random.Int64N(1e9)).UTC().Format(layout))
		text[random.IntN(len(text))] = "0123456789x"[random.IntN(11)]
		want, err := time.Parse(layout, string(text))
		var m Moment
		if ok := m.parseStandard(string(text)); ok && err == nil && m.Micros() != want.UnixMicro() || ok != (err == nil) && len(layout) <= len(time.RFC3339) {
			t.Fatalf("%s: %+v, %v; want %v, %v", text, m, ok, want, err)
		}
	}
}

func TestOneSpellingIsNeverWrong(t *testing.T) {
	layouts := []string{
		"2006-01-02", "2006-1-2", "2006/01/02", "02/01/2006", "2/1/2006", "2/01/2006", "02-01-2006", "02.01.2006", "02/01/06", "2 Jan 2006", "2 January 2006",
		"2006-01-02 15:04", "2006-01-02 15:04:05", "2006-01-02T15:04:05", "2006-01-02t15:04:05", "2006-01-02  15:04:05", "2006-01-02, 15:04:05", "2006-01-02 15:04:05.0",
		"2006-01-02 15:04:05Z", "2006-01-02 15:04:05 UTC", "2006-01-02 3:04:05", "2006-01-02 03:04 PM", "2006-01-02 3:04 PM", "2006-01-02 3:04 pm", "2006-01-02 3:04PM",
	}
	for _, at := range []time.Time{time.Date(2025, 3, 4, 0, 0, 0, 0, time.UTC), time.Date(2025, 11, 24, 5, 6, 0, 0, time.UTC)} {
		for _, first := range layouts {
			for _, second := range layouts {
				x, y := at.Format(first), at.Format(second)
				var a, b Moment
				ok := a.Parse(x, DayFirst) && b.Parse(y, DayFirst)
				if !ok || x != y && a.Seconds == b.Seconds && OneSpelling(a.Traits|b.Traits, a.Traits&b.Traits) {
					t.Errorf("%q (read: %v) and %q", x, ok, y)
				}
			}
		}
	}
}

package infer

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sumac/sumac/internal/types"
	"github.com/sumac/sumac/internal/vec"
)

func randomDigits(random *rand.Rand, n int) string {
	digits := make([]byte, n)
	for i := range digits {
		digits[i] = "0123456789990"[random.IntN(13)]
	}
	return string(digits)
}

func TestExactNumbersKeepTheirDigits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 26 * 13 {
		mostWhole, scale := 1+trial/13, trial%13
		texts := []string{"0"}
		if scale > 0 {
			texts[0] = "0." + randomDigits(random, scale)
		}
		for range 100 {
			whole, _ := new(big.Int).SetString(randomDigits(random, 1+random.IntN(mostWhole)), 10)
			text := "-"[:random.IntN(2)] + whole.String() + "." + randomDigits(random, random.IntN(scale+1))
			texts = append(texts, strings.TrimSuffix(text, "."))
		}
		spelled := slices.Clone(texts)
		if trial&1 == 1 {
			for i := range spelled {
				spelled[i] = strings.Replace(spelled[i], ".", ",", 1)
			}
		}
		typ, values := Values(spelled, nil)
		if !typ.IsNumber() || typ.IsFloat() || int(typ.Scale) != scale {
			t.Fatalf("%q: type %s", spelled, typ)
		}
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
		for i, text := range texts {
			if want, _ := new(big.Rat).SetString(text); want.Cmp(new(big.Rat).SetFrac(values[i].Int.Big(), unit)) != 0 {
				t.Fatalf("%s was read as %s", spelled[i], values[i])
			}
		}
	}
}

func TestDoublesRoundOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"9007199254740993", "9007199254740992.999", "9999999999999999999", "0.0000000000000000001", "-0", "5.", "2.2250738585072011e-308"}
	for range 10_000 {
		if x := math.Float64frombits(random.Uint64()); !math.IsNaN(x) && !math.IsInf(x, 0) {
			texts = append(texts, strconv.FormatFloat(x, 'g', -1, 64))
		}
		texts = append(texts, strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(24)-6), 'f', random.IntN(24)-1, 64))
	}
	for _, mark := range []string{".", ","} {
		spelled := strings.Fields(strings.ReplaceAll(strings.Join(texts, " "), ".", mark))
		typ, values := Values(spelled, nil)
		for i, text := range texts {
			exact, _ := new(big.Rat).SetString(text)
			want, _ := exact.Float64()
			if got := values[i].Float; typ.Kind != types.Double || got != want || math.Signbit(got) != (text[0] == '-') {
				t.Fatalf("%s was read as the %s %s", spelled[i], typ, values[i])
			}
		}
	}
}

func TestNearNumbersAreText(t *testing.T) {
	for _, odd := range []string{"1e", "1e+", "1e1_0", "1_0", "0x10", "1.2.3", "--1", "-", ".", "1 2", "e5", "1e5.0", "5%", "$", "()", "$NaN", "١٢"} {
		for _, usual := range []string{"1", "0.5", "1e-20"} {
			r := NewReader(Rules{}, &Evidence{}, Reading{})
			for _, value := range []string{usual, odd} {
				r.Read(&Fields{Heap: []byte(value), Spans: slices.Repeat([]vec.Span{{Len: uint32(len(value))}}, 8), Starts: make([]uint32, 8)})
			}
			if typ := r.Verdict(&Rules{}, Conventions{}).Type; typ.Kind != types.Varchar {
				t.Errorf("%q after %q gives %s", odd, usual, typ)
			}
		}
	}
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, layout := range []string{
		time.DateOnly, time.DateTime, "2006-01-02T15:04:05.999999Z07:00", "2006/1/2 15:04", "02.01.2006", "2/1/2006 3:04:05 PM",
		"01/02/2006 15:04:05.000 -0700", "2 Jan 2006", "January 2, 2006",
	} {
		var texts []string
		for range 3000 {
			zone := time.FixedZone("", 900*(random.IntN(97)-48))
			texts = append(texts, time.Date(random.IntN(9999), 1, 1+random.IntN(366), 0, 0, random.IntN(86400), random.IntN(1e9), zone).Format(layout))
		}
		typ, values := Values(texts, nil)
		for i, text := range texts {
			want, err := time.Parse(layout, text)
			got := values[i].Int.Int64()
			if typ.Kind == types.Date {
				got *= vec.MicrosPerDay
			}
			if err != nil || got != want.UnixMicro() {
				t.Fatalf("%s was read as the %s %s", text, typ, values[i])
			}
		}
	}
}

func TestVerdictDoesNotDependOnOrderOrSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	families := [][]string{
		{"1", "NA", "1.250", "1,250", "0.5", "0,5", "$1", "€1", "£1", "1e30", "0.000000001", strings.Repeat("9", 20), strings.Repeat("9", 40), "NaN", "x"},
		{"1", "0", "-7", "980", "1.250", "+442079460000", "+5", "123456.123456789012", "0.1234567890123", "1e-19", "$1,250"},
		{"10/22/12", "9/9/12", "22/10/12", "15/01/13", "13/01/25", "03/04/25", "14.03.25", "2025-03-04", "4 Mar 25"},
		{"2025-03-04", "03/04/2025", "13/04/2025", "04/13/2025", "2025-03-04 10:00", "2025-03-04 10:00:00.000000001", "1000-01-01", " ", "true", "10:00"},
	}
	for trial := range 8000 {
		family := families[trial%len(families)]
		whole, parts := NewReader(Rules{}, &Evidence{}, Reading{}), make([]*Reader, 3)
		for i := range parts {
			parts[i] = NewReader(Rules{}, &Evidence{}, Reading{})
		}
		var seen []string
		for row := range uint32(1 + random.IntN(5)) {
			value := family[random.IntN(len(family))]
			seen = append(seen, value)
			for _, r := range []*Reader{whole, parts[random.IntN(len(parts))]} {
				r.Read(&Fields{Heap: []byte(value), Spans: []vec.Span{{Len: uint32(len(value))}}, Starts: []uint32{row}})
			}
		}
		var merged Evidence
		for _, part := range parts {
			merged.Merge(&part.Evidence)
		}
		got, want := merged.Verdict(&Rules{}, Conventions{}), whole.Verdict(&Rules{}, Conventions{})
		if got.Reading != want.Reading || got.Doubt != want.Doubt || got.Notice != want.Notice {
			t.Fatalf("%q: merged %+v, whole %+v", seen, got, want)
		}
	}
}

package simd

import (
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestCSVClassify(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const alphabet = "a,\t\n\r\" \x80\xac\x00"
	for length := range 300 {
		data, delim := make([]byte, length), ",\t"[length&1]
		want, wantSeen := make([]CSVMasks, (length+63)/64), CSVSeen(0)
		for i, kinds := 0, 1+random.IntN(len(alphabet)); i < length; i++ {
			data[i] = alphabet[random.IntN(kinds)]
			switch m, bit := &want[i/64], uint64(1)<<(i%64); data[i] {
			case delim:
				m.Delim |= bit
			case '\n':
				m.LF |= bit
			case '\r':
				m.CR |= bit
			case '"':
				m.Quote, wantSeen = m.Quote|bit, wantSeen|CSVQuote
			case ' ', '\t':
				wantSeen |= CSVSpace
			case 0x80, 0xac:
				wantSeen |= CSVHigh
			}
		}
		for _, classify := range []func([]CSVMasks, []byte, byte) ([]CSVMasks, CSVSeen){CSVClassify, csvClassifyGo} {
			if got, seen := classify(make([]CSVMasks, 5), data, delim); !slices.Equal(got, want) || seen != wantSeen {
				t.Fatalf("%q: got %x, %b; want %x, %b", data, got, seen, want, wantSeen)
			}
		}
	}
}

func TestPositions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for length := range 100 {
		words := make([]uint64, length)
		var want []uint32
		for i := range 64 * length {
			if random.IntN(4) < length%5 {
				words[i/64] |= 1 << (i % 64)
				want = append(want, uint32(1000+i))
			}
		}
		for _, positions := range []func([]uint32, []uint64, uint32) int{Positions, positionsGo} {
			got := make([]uint32, 64*length+1)
			if n := positions(got, words, 1000); !slices.Equal(got[:n], want) || got[64*length] != 0 {
				t.Fatalf("%x: got %v", words, got)
			}
		}
	}
}

func TestNumerals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	plain := regexp.MustCompile(`^(-?(?:0|[1-9]\d*))(\.\d*)?$`)
	for trial := range 900 {
		scale := trial % (MaxNumeralScale + 1)
		var text []byte
		fields := make([]uint64, random.IntN(70))
		for i := range fields {
			start := len(text)
			for k := range random.IntN(19) {
				const common, rare = "0123456789", "..-.-/:e \xb0"
				if random.IntN(7) == 0 || k == 0 && random.IntN(3) == 0 {
					text = append(text, rare[random.IntN(len(rare))])
				} else {
					text = append(text, common[random.IntN(len(common))])
				}
			}
			fields[i] = uint64(start) | uint64(len(text)-start)<<32
		}
		got, missed := make([]int64, len(fields)), make([]uint64, 2)
		Numerals(got, missed, slices.Grow(text, NumeralSlack), fields, '.', scale)
		for i, field := range fields {
			s := string(text[uint32(field):][:field>>32])
			parts := plain.FindStringSubmatch(s)
			short := parts != nil && (len(s) <= 8 && parts[2] == "" || len(parts[1]) < 8 && scale > 0 && len(parts[2]) <= scale+1)
			if taken := missed[i/64]>>(i%64)&1 == 0; taken != short {
				t.Fatalf("%q at scale %d: taken is %v", s, scale, taken)
			}
			if short {
				want, _ := new(big.Rat).SetString(s)
				unit, _ := new(big.Rat).SetString("1" + strings.Repeat("0", scale))
				if want.Mul(want, unit).Cmp(big.NewRat(got[i], 1)) != 0 {
					t.Fatalf("%q at scale %d: got %d", s, scale, got[i])
				}
			}
		}
	}
}
